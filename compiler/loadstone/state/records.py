"""What the ledger has recorded of a job and its targets."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from math import inf
from typing import Any

from loadstone.core.datatypes import JsonKind, parse_type
from loadstone.core.errors import WarehouseError
from loadstone.core.names import TableName
from loadstone.engines.commit import ledger_format
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.saved import SavedColumn
from loadstone.sql.ledger import OWNED, Owner, tables_of
from loadstone.sql.recorded_files import RecordedFilesSql
from loadstone.sql.statement import BEGIN
from loadstone.state.files import FileRecord, LongRecord, fold
from loadstone.state.ledger import explained

# Looking files up takes several queries, so it pays only where they are a small part of many.
_MOST_FILES_READ_WHOLE = 2_000
_LARGEST_PART_LOOKED_UP = 0.25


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
    effect: str | None = None  # an `Effect`
    has_provenance: int | None = None
    undoes: int | None = None  # the version that it took back
    read_in: int | None = None  # for a replay or an undo: the last version that read the source
    newest_file: int | None = None  # the latest modification time of any that was loaded, in nanoseconds
    reject_layout: str | None = None  # what the values in its rejects are
    kept_by: str | None = None  # the settings that its versions or its change log depend on, as JSON

    @property
    def last_read(self) -> int:
        return self.read_in or self.version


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
    long: LongRecord | None = None  # where there is one, `files` and `stamps` hold only what it has read
    files_read: int = 0  # how many of a long record's paths that is, before any move is followed
    files_version: int = 0  # the last of any file; 0 where there is none
    columns: tuple[SavedColumn, ...] = ()
    others: tuple[Writer, ...] = ()
    former: tuple[Owner, ...] = ()  # the job's previous names, where their records are not carried over yet
    damage: str | None = None
    rivals: tuple[str, ...] = ()  # runs that committed the same version, each unaware of the other

    @property
    def lacks_last_files(self) -> bool:
        """No file is of the last commit. It loaded none, or this session does not see them yet."""
        return bool(self.load.total_files) and self.files_version < self.load.last_read

    def with_paths(self, paths: Collection[str]) -> "TargetRecord":
        """With at least the files that were recorded under these paths."""
        if self.long and len(paths) > (self.load.total_files or inf) * _LARGEST_PART_LOOKED_UP:
            self.long.read_all()
        elif self.long:
            self.long.read_paths(paths)
        return self.as_read()

    def whole(self) -> "TargetRecord":
        """With all files, under their recorded names."""
        if self.long:
            self.long.read_all()
        return self.as_read()

    def as_read(self) -> "TargetRecord":
        """With the files that have been read so far, under their recorded names."""
        if not self.long:
            return self
        files, stamps = fold(self.long.rows)
        return replace(self, files=files, stamps=stamps, files_read=len(files))

    def count_unread(self) -> int:
        """The recorded paths that `files` leaves out."""
        return max(self.long.count_paths() - self.files_read, 0) if self.long else 0


def read_records(session: Session, project: str, job: Job, *, whole: bool = True) -> list[TargetRecord]:
    """One for each target. A target that does not exist has no record but its version.

    Unless `whole`, the files of a long record are read when they are asked for, on this session.
    """
    try:
        reader = RecordReader(session, whole=whole)
        return [reader.read_committed(project, job, target.table) for target in job.targets]
    except WarehouseError as error:
        raise explained(session, error) from error


def remembered_columns(records: Sequence[TargetRecord]) -> Sequence[SavedColumn]:
    return next((record.columns for record in records if record.columns), ())


class RecordReader:
    def __init__(self, session: Session, *, whole: bool) -> None:
        self._session = session
        self._whole = whole
        self._ledger = session.dialect.ledger
        self.format = ledger_format(session)

    def read_committed(self, project: str, job: Job, table: TableName) -> TargetRecord:
        with self._committed(table):
            return self.read(project, job, table)

    @contextmanager
    def _committed(self, table: TableName) -> Iterator[None]:
        """A claim cannot tell that a record was read from writes which were then rolled back."""
        connection = self._session.connection
        if not (self._ledger.reads_uncommitted and self.format) or connection.options.read_only:
            yield
            return
        try:
            for statement in (BEGIN, *self._ledger.wait_for_writers(table)):
                self._session.read(statement)
            yield
        finally:
            Session(connection).tidy([connection.dialect.rollback])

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
        if len(rows) > 1 and self._session.dialect.capabilities.transactions:
            record = replace(record, rivals=self._rivals(table, cleared))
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
        sql = RecordedFilesSql(self._session.dialect, owner, self.format, record.cleared_version)
        # Format 1 kept no total.
        is_short = load.total_files is not None and load.total_files <= _MOST_FILES_READ_WHOLE
        long = None
        if self._whole or is_short:
            found = self._session.read(sql.read()).rows
            files, stamps = fold(found)
        else:
            found = self._session.read(sql.last_version()).rows
            files, stamps = fold([])
            long = LongRecord(self._session, sql, partial(self._committed, owner.table))
        last = max((int(row["version"] or 0) for row in found), default=0)
        damage = "`files` has lost the files of this job" if load.total_files and not last else None
        return replace(
            record,
            load=load,
            job_hashes=frozenset(row["job_hash"] for row in rows),
            files=files,
            stamps=stamps,
            long=long,
            files_version=last,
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

    def _rivals(self, table: TableName, cleared: int) -> tuple[str, ...]:
        """Only a target that was registered twice can have any."""
        rows = self._session.read(self._ledger.read_committers(table)).rows
        twice = (row for row in rows if row["version"] > cleared and row["first_run"] != row["last_run"])
        return tuple(sorted({row[run] for row in twice for run in ("first_run", "last_run")}))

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


def encode_columns(columns: Sequence[SavedColumn]) -> str:
    def entry(column: SavedColumn) -> dict[str, Any]:
        optional: dict[str, Any] = {"kind": column.kind, "index": column.is_index, "seen": dict(column.seen)}
        optional |= {
            "guessed": column.is_guessed,
            "untyped_in": column.untyped_in,
            "nested": column.was_nested,
        }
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
        was_nested=entry.get("nested", False),
    )
