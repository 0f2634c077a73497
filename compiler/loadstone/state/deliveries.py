"""Which delivery each lot of rows or rejects is from, by the ledger's commits and files."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from loadstone.core.errors import JobError
from loadstone.core.names import TableName
from loadstone.engines.session import Session
from loadstone.sql.ledger import Owner
from loadstone.sql.lots import Lot, LotSql
from loadstone.sql.trees import Node
from loadstone.state.files import FileRecord
from loadstone.state.records import RecordReader, TargetRecord


class Effect(StrEnum):
    """The most that a commit did to its target's rows."""

    ADDED = auto()
    UPDATED = auto()
    DELETED = auto()


@dataclass(frozen=True)
class Commit:
    """What format 1 did not record is None."""

    version: int
    run_id: str
    effect: str | None
    has_provenance: int | None
    undoes: int | None
    read_in: int | None

    @property
    def is_replay(self) -> bool:
        return self.read_in is not None and not self.undoes


@dataclass(frozen=True)
class Delivery:
    """One load of one file."""

    name: str
    loaded_in: int
    content_hash: str
    paths: tuple[str, ...] = field(default=(), compare=False)  # that it is recorded under
    until: float = field(default=math.inf, compare=False)  # the version that loaded another in its place

    @classmethod
    def of(cls, file: FileRecord) -> "Delivery":
        return cls(file.loaded_as, file.loaded_in, file.content_hash)


class Deliveries:
    def __init__(self, session: Session, owner: Owner, record: TargetRecord) -> None:
        """The record is as the ledger has it, with no file followed to a new name."""
        read = session.dialect.ledger.read_commits(owner, record.cleared_version)
        commits = [Commit(**row) for row in session.read(read).rows] if record.load.version else []
        self._session, self._record = session, record
        commits.sort(key=lambda commit: (commit.version, commit.effect or ""))
        self.undone = {commit.undoes: commit for commit in commits if commit.undoes}
        self.all_commits = {commit.run_id: commit for commit in commits}
        # Those whose work stands, the oldest first.
        self.commits = {c.run_id: c for c in commits if not c.undoes and c.version not in self.undone}
        found: dict[Delivery, Delivery] = {}
        for path, last in record.whole().files.items():
            loads = (*last.earlier, last)
            for file, until in zip(loads, (*(later.loaded_in for later in loads[1:]), math.inf), strict=True):
                seen = found.get(delivery := Delivery.of(file)) or replace(delivery, until=until)
                found[delivery] = replace(seen, paths=(*seen.paths, path), until=max(seen.until, until))
        self.all = [*found.values()]
        self._named: dict[str, list[Delivery]] = {}
        self._loaded: dict[tuple[str, int], list[Delivery]] = {}
        for delivery in sorted(self.all, key=lambda delivery: delivery.loaded_in):
            self._named.setdefault(delivery.name, []).append(delivery)
            self._loaded.setdefault((delivery.name, delivery.loaded_in), []).append(delivery)

    def named(self, file: str) -> list[Delivery]:
        """Of the file that has this name, or that holds a member of this name. The oldest first."""
        return next(filter(None, map(self._named.get, holders(file))), [])

    def container_of(self, file: str) -> str:
        return next((each.name for each in self.named(file)), file)

    def check_own(self, lots: Collection[Lot], what: str) -> None:
        """Jobs share a run's id. Raises where another has written rows of one of these lots to this table."""
        for writer in self._record.others if lots else ():
            reader = RecordReader(self._session, whole=True)
            other = Deliveries(
                self._session, writer.owner, reader.with_commit(self._record, writer.owner, writer.version)
            )
            for lot in lots:
                if other.of(lot) if lot.file else lot.run_id in other.commits and not other.all:
                    raise JobError(
                        f"run {lot.run_id} also loaded {lot.file or 'a table or query'} into "
                        f"{writer.owner.table} for the job "
                        f"{writer.owner.job}, whose rows would be {what} too. Such jobs need runs of their "
                        "own, or one job"
                    )

    def of(self, lot: Lot) -> list[Delivery]:
        """Several only where one name came more than once, and a replay or a full refresh has mixed them."""
        commit, named = self.commits.get(lot.run_id), self.named(lot.file)
        if commit is None or not named:
            return []
        if commit.is_replay:
            return [each for each in named if each.loaded_in < commit.version < each.until]
        return self._loaded.get((named[0].name, commit.version), [])

    def stands(self, lot: Lot, without: Collection[Delivery] = ()) -> bool:
        """Whether its file counts as loaded, with the content that it had then."""
        if not lot.file:
            return lot.run_id in self.commits
        return any(each.until == math.inf and each not in without for each in self.of(lot))

    def is_among(self, lot: Lot, going: Collection[Delivery]) -> bool:
        """Raises where only some of its rows are."""
        owners = {each in going for each in self.of(lot)}
        if len(owners) > 1:
            raise JobError(
                f"{lot.file} came more than once, and the rows of run {lot.run_id} do not tell which "
                "delivery each is from. If that was a replay, undo it first; else use --full-refresh"
            )
        return owners == {True}


def holders(name: str) -> Iterator[str]:
    """A name, and then each file that it could be a member of."""
    while name:
        yield name
        name = name.rpartition("/")[0]


def count_lots(session: Session, table: TableName, where: Node | None = None) -> dict[Lot, int]:
    """The rows of each. Those that no run has marked are left out."""
    rows = session.read(LotSql(session.dialect.functions).count(table, where)).rows
    return {Lot(row["run_id"], row["file"] or ""): int(row["rows"]) for row in rows if row["run_id"]}
