"""What the ledger has recorded of a job and its targets."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from loadstone.core.datatypes import JsonKind, parse_type
from loadstone.core.errors import WarehouseError
from loadstone.core.names import TableName
from loadstone.engines.commit import ledger_format
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.saved import SavedColumn
from loadstone.sql.ledger import OWNED, Owner, tables_of
from loadstone.state.ledger import explained


@dataclass(frozen=True)
class FileRecord:
    version: int
    content_hash: str
    stamp: str
    location: str | None = None  # its real path when it was recorded
    had_other_content: bool = False  # which was loaded too


@dataclass(frozen=True)
class Load:
    """A job's last commit to a table: its row in `loads`. What format 1 did not record is None."""

    version: int = 0
    run_id: str = ""
    job_hash: str | None = None
    rules_hash: str | None = None
    watermark_column: str | None = None
    watermark: str | None = None
    boundary_columns: str | None = None
    column_paths: str = "[]"
    total_files: int | None = 0
    total_rows: int | None = 0  # written since the job last deleted any


@dataclass(frozen=True)
class Writer:
    """Another job that has written the table."""

    owner: Owner
    version: int  # its last
    holders: frozenset[Owner]  # whose records hold that commit: its own, and those that have carried it over


@dataclass(frozen=True)
class TargetRecord:
    version: int = 0
    cleared_version: int = 0
    is_registered: bool = False  # the ledger knows of the table
    exists: bool = False
    load: Load = Load()
    job_hashes: frozenset[str] = frozenset()  # each that the last commit is known to stand for
    files: Mapping[str, FileRecord] = field(default_factory=dict)
    stamps: frozenset[tuple[str, str]] = frozenset()  # each path, with every stamp that its recorded hash had
    columns: tuple[SavedColumn, ...] = ()
    others: tuple[Writer, ...] = ()
    former: tuple[Owner, ...] = ()  # the job's previous names, where their records are not carried over yet
    damage: str | None = None


def read_records(session: Session, project: str, job: Job) -> list[TargetRecord]:
    """One for each target. A target that does not exist has no record but its version."""
    try:
        reader = RecordReader(session)
        return [reader.read(project, job, target.table) for target in job.targets]
    except WarehouseError as error:
        raise explained(session, error) from error


def remembered_columns(records: Sequence[TargetRecord]) -> Sequence[SavedColumn]:
    return next((record.columns for record in records if record.columns), ())


class RecordReader:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ledger = session.dialect.ledger
        self.format = ledger_format(session)

    def read(self, project: str, job: Job, table: TableName) -> TargetRecord:
        # The version comes first: if anything below is newer than it, the claim fails and the run rolls back.
        rows = self._session.read(self._ledger.read_target(table)).rows if self.format else []
        version = max((int(row["version"]) for row in rows), default=0)
        cleared = max((int(row["cleared_version"]) for row in rows), default=0)
        record = TargetRecord(
            version, cleared, bool(rows), self._session.connection.describe(table) is not None
        )
        if not self.format:
            return record
        writers = self._writers(table, "loads")
        record = self._checked(record, table, max(writers.values(), default=0))
        writers = {owner: last for owner, last in writers.items() if last > cleared}
        if not record.exists or not writers:
            return record
        own = Owner(project, job.name, table)
        names = product((project, *job.previous_projects), (job.name, *job.previous_names))
        aliases = [owner for owner in (Owner(*name, table) for name in names) if owner in writers]
        others = self._others(own, writers)
        former = tuple(other.owner for other in others if other.owner in aliases)
        record = replace(record, others=tuple(o for o in others if o.owner not in former), former=former)
        if not aliases:
            return record
        latest = max(aliases, key=writers.__getitem__)
        return self.with_commit(record, latest, writers[latest])

    def with_commit(self, record: TargetRecord, owner: Owner, version: int) -> TargetRecord:
        rows = self._session.read(self._ledger.read_commit("loads", owner, version)).rows
        # A commit that has been restated has several rows, of which the fullest is the latest.
        fullest = max(rows, key=lambda row: sum(value is not None for value in row.values()))
        values: dict[str, Any] = {name: fullest.get(name) for name in Load.__annotations__}
        load = Load(**values)
        found = self._session.read(self._ledger.read_files(owner, self.format)).rows
        files, stamps = _files(row for row in found if row["version"] > record.cleared_version)
        damage = "`files` has lost the files of this job" if load.total_files and not files else None
        return replace(
            record,
            load=load,
            job_hashes=frozenset(row["job_hash"] for row in rows),
            files=files,
            stamps=stamps,
            columns=tuple(map(_decode_column, json.loads(load.column_paths))),
            damage=record.damage or damage,
        )

    def summarize_runs(self, **wanted: str) -> dict[str, int]:
        if not self.format:
            return {"loaded": 0, "made_rejects": 0}
        (row,) = self._session.read(self._ledger.summarize_runs(self.format, **wanted)).rows
        return {name: int(value or 0) for name, value in row.items()}

    def _writers(self, table: TableName, source: str) -> dict[Owner, int]:
        rows = self._session.read(self._ledger.read_writers(table, source)).rows
        return {Owner(row["project"], row["job"], table): int(row["version"]) for row in rows}

    def _others(self, own: Owner, writers: Mapping[Owner, int]) -> list[Writer]:
        others = {owner: last for owner, last in writers.items() if owner != own}
        holders: dict[int, set[Owner]] = {last: set() for last in others.values()}
        for row in self._session.read(self._ledger.read_holders(own.table, holders)).rows if others else ():
            holders[int(row["version"])].add(Owner(row["project"], row["job"], own.table))
        return [
            Writer(owner, last, frozenset(holders[last]))
            for owner, last in sorted(others.items(), key=lambda item: item[1])
            if own not in holders[last]
        ]

    def _checked(self, record: TargetRecord, table: TableName, last: int) -> TargetRecord:
        """Each commit raises the table's version, and adds a row to `loads` that has it."""
        if record.version > max(last, record.cleared_version):
            return replace(record, damage=f"`loads` has lost the commits to {table}")
        if not record.is_registered:
            owned = [name for name in OWNED if name in tables_of(self.format)]
            last = max(
                (version for name in owned for version in self._writers(table, name).values()), default=0
            )
        # With no transactions, the version is raised last.
        if last > record.version + (not self._session.dialect.capabilities.transactions):
            return replace(record, version=last, damage=f"`targets` has lost the version of {table}")
        return record


def _files(rows: Iterable[Mapping[str, Any]]) -> tuple[dict[str, FileRecord], frozenset[tuple[str, str]]]:
    ordered = sorted(rows, key=lambda row: (row["version"], row.get("location") is not None))
    files: dict[str, FileRecord] = {}
    for row in ordered:
        before = files.get(row["path"])
        differs = before is not None and (
            before.had_other_content or before.content_hash != row["content_hash"]
        )
        files[row["path"]] = FileRecord(
            int(row["version"]), row["content_hash"], row["stamp"], row.get("location"), differs
        )
    stamps = (
        (row["path"], row["stamp"])
        for row in ordered
        if row["content_hash"] == files[row["path"]].content_hash
    )
    return files, frozenset(stamps)


def encode_columns(columns: Sequence[SavedColumn]) -> str:
    def entry(column: SavedColumn) -> dict[str, Any]:
        optional: dict[str, Any] = {"kind": column.kind, "index": column.is_index, "seen": dict(column.seen)}
        optional |= {"guessed": column.is_guessed, "untyped_in": column.untyped_in}
        given = {key: value for key, value in optional.items() if value}
        return {"name": column.name, "type": str(column.type), "path": column.path, **given}

    return json.dumps([*map(entry, columns)], ensure_ascii=False)


def _decode_column(entry: dict[str, Any]) -> SavedColumn:
    return SavedColumn(
        entry["name"],
        parse_type(entry["type"]),
        tuple(entry["path"]),
        JsonKind(entry["kind"]) if "kind" in entry else None,
        entry.get("index", False),
        seen={JsonKind(kind): count for kind, count in entry.get("seen", {}).items()},
        is_untyped="untyped_in" in entry,
        untyped_in=tuple(entry.get("untyped_in", ())),
        is_guessed=entry.get("guessed", False),
    )
