"""A `Feed` chooses what a job reads, and opens it as a `Source`, which describes and lands it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from loadstone.core.datatypes import TEXT, VARIANT, DataType
from loadstone.core.errors import JobError
from loadstone.core.names import SourcePath, TableName
from loadstone.core.secrets import is_url
from loadstone.core.stopping import Stop
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.results import FileResult
from loadstone.model.saved import SavedColumn
from loadstone.plan.model import Plan
from loadstone.readers.base import DataFile
from loadstone.schema.effective import LackedColumnError
from loadstone.schema.guess import Sample
from loadstone.schema.model import Schema, SourceColumn, TableColumn
from loadstone.sources.control import Stated
from loadstone.sql.dialect import Dialect
from loadstone.sql.landing import Relation
from loadstone.sql.ledger import Owner
from loadstone.sql.script import Script
from loadstone.sql.statement import Value
from loadstone.sql.steps import Role
from loadstone.state.deliveries import Delivery
from loadstone.state.hashes import JobHashes
from loadstone.state.records import TargetRecord
from loadstone.storage.files import Storage


@dataclass(frozen=True)
class PriorSchema:
    """What was learned of a job's columns before today."""

    saved: Sequence[SavedColumn] = ()  # its schema file
    remembered: Sequence[SavedColumn] = ()  # the ledger's record of its last load
    takes_new_paths: bool = False  # as `infer` does; a run gives a column only to those of a schema file
    # Where each column is read from that has values, although its sample had none.
    late: Mapping[str, SourcePath] = field(default_factory=dict)
    as_text: frozenset[str] = frozenset()  # untyped columns that the job's SQL or checks need as text

    @property
    def columns(self) -> list[SavedColumn]:
        return [*self.saved, *self.remembered]

    @property
    def expected(self) -> list[SavedColumn]:
        """Each column once, for a source that is not at hand. The schema file may have renamed one."""
        names = {column.name for column in self.saved} & {column.name for column in self.remembered}
        renamed = {_read_from(column) for column in self.saved if column.name not in names}
        others = (column for column in self.remembered if column.name not in names)
        return [*self.saved, *(column for column in others if _read_from(column) not in renamed)]


def _read_from(column: SavedColumn) -> tuple[object, ...]:
    return (*column.path, column.kind, column.is_index)


@dataclass(frozen=True)
class Landed:
    records: int  # that the verdicts must account for
    ties: Mapping[str, Any] | None = None  # the counts of the rows at a watermark


class Source(ABC):
    """What one run reads: its columns, samples of their values, and the way into the warehouse."""

    columns: Mapping[str, SourceColumn]
    relations: Sequence[Relation] = ()
    files: Sequence[DataFile] = ()
    has_typed_dates = False

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = tuple(names)  # of the files
        self.containers: dict[str, str] = {}  # for each name, the file on disk that it is or lies in
        self.failures: dict[str, str] = {}  # why a file cannot be loaded
        self.warnings: list[str] = []
        self.sampled: Collection[str] = ()  # the files of which it has only some records

    def samples(self, names: Sequence[str], late: Collection[str] = ()) -> dict[str, Sample]:
        """Values to guess each column's type from. Those of `late` columns may be anywhere in a file."""
        return {name: Sample() for name in names}

    @abstractmethod
    def documents(self, names: Sequence[str], records: int) -> dict[str, list[str]]:
        """The values of these variant columns in the first records."""

    def all_documents(self, name: str) -> Iterator[str]:
        """Every value of a variant column, where the source can be read through."""
        return iter(())

    def check_readable(self) -> None:
        """Raises where no part is left to read."""
        return

    def drop_lacking(self, error: LackedColumnError) -> None:
        """No part has a listed column. A source whose parts can fail alone fails each."""
        raise error

    def drop_incomplete(self, schema: Schema) -> bool:
        """Fails the parts that lack a listed column. True if there were any."""
        return False

    def fit_to(self, schema: Schema) -> None:
        """The schema is settled, and may say how a value is to be spelled."""
        return

    def carried_containers(self) -> dict[str, str]:
        """For the name that each part's rows carry, the name by which its file came."""
        return {}

    def stated_totals(self) -> Sequence[Stated]:
        """What its parts are said to hold. One that should have such figures, and has none, fails."""
        return ()

    def first(self, records: int, inherited: Sequence[SavedColumn]) -> "Source":
        """The same source, cut to so many records."""
        cut = copy(self)
        cut.relations = [replace(relation, rows=records) for relation in self.relations]
        return cut

    def land(self, session: Session, script: Script, scratch: Path) -> Landed:
        """Executes `script.landing`, and proves that no record was lost on the way."""
        replies = {step.role: session.execute(step.statement).rows for step in script.landing}
        ties = replies.get(Role.COUNT_TIES)
        return Landed(int(replies[Role.COUNT_LANDED][0]["records"]), ties[0] if ties else None)


class Catalog(ABC):
    """What planning may learn of a warehouse's tables."""

    dialect: Dialect
    session: Session | None  # only with one can it look at their rows

    @abstractmethod
    def describe(self, table: TableName) -> Sequence[TableColumn] | None:
        """None where the table does not exist."""

    @abstractmethod
    def source(self, job: Job, prior: PriorSchema) -> Source:
        """The job's source tables, or its query."""

    def parent(self, table: TableName) -> Sequence[TableColumn] | None:
        """A table that a column references. None where there is no telling what it holds."""
        if (columns := self.describe(table)) is None:
            raise JobError(
                f"`references` names {table}, which does not exist. If a job writes it, name it with ref(), "
                "and run that job too"
            )
        return columns

    def check_inherited_target(self, job: Job) -> None:
        if job.inherits_from == "target" and self.describe(job.target.table) is None:
            raise JobError(
                f"`inherit: {job.inherit}` takes its columns from {job.target.table}, which does not exist. "
                "Create it, or use `inherit: source`"
            )


@dataclass(frozen=True)
class Receipt:
    """What the ledger is to record of a feed, for one target."""

    files: Sequence[Mapping[str, Value]] = ()
    total_files: int = 0
    files_in_target: frozenset[int] = frozenset()  # by number: read for another target, as this one has them
    watermark: str | None = None
    boundary_columns: str | None = None
    newest_file: int | None = None
    outdated: frozenset[Delivery] = frozenset()  # the earlier content of the files that were loaded again


class Feed(ABC):
    """What has arrived for a job, held against the ledger's record of it. It lasts for one run."""

    activity = "planning"  # what a run shows while it chooses
    is_in_warehouse = False  # only a connection can describe it
    why_no_sample: str | None = None  # for `plan`, which judges a sample with the old job and the new
    storage_type = Storage
    is_in_place = False  # the warehouse reads its files itself
    is_tracked = True  # the ledger can tell its new rows from those that were read before
    is_resumed = False  # it is read from where the last run stopped, so it may turn out to have nothing
    must_record = False  # even then, the ledger has something to learn

    def __init__(
        self, job: Job, storage: Storage, saved: Sequence[SavedColumn], *, full_refresh: bool
    ) -> None:
        self.job = job
        self.storage = storage
        self._saved = saved
        self.full_refresh = full_refresh
        self.records: list[TargetRecord] = []  # one for each target
        self.recorded: list[TargetRecord] = []  # the same, before any file is followed to a new name
        self.present: Sequence[str] = ()  # the files that are there today
        self.changed: Sequence[str] = ()  # those of them that were loaded with other content
        self.warnings: list[str] = []

    @cached_property
    def hashes(self) -> JobHashes:
        return JobHashes(self.job, self._saved)

    @property
    def is_read_whole(self) -> bool:
        """Each run has work, as no record tells a repeat from new rows."""
        return not (self.is_tracked or self.full_refresh)

    def settle(self, session: Session, project: str) -> bool:
        """Does what earlier runs have left undone. True if that has changed the record."""
        return False

    def reach(self) -> None:
        """Signs in where its rows come from, or raises. It reads none."""
        self.storage.find([*filter(is_url, self.job.source.files)])

    def choose(self) -> bool:
        """Chooses what a run reads. False if that is nothing."""
        return True

    def check_beside(self, jobs: Iterable[Job]) -> None:
        """Raises where loading what is chosen would keep it from another of these jobs."""
        return

    def choose_present(self, *, prefers_new: bool = False) -> None:
        """Chooses what to look at: all there is or, if there is any, what is new."""
        return

    def choose_at_hand(self, prior: PriorSchema) -> None:
        """Chooses what to compile from. With nothing, the schema file must do."""
        return

    def at_hand(self) -> Sequence[str]:
        """The files that are there today, loaded or not."""
        return ()

    def loadable(self) -> Sequence[str]:
        """Those at hand that wait for nothing."""
        return self.at_hand()

    def choose_among(self, names: Sequence[str]) -> None:
        """Chooses these of the files at hand."""
        return

    def prefetch(self, stop: Stop) -> None:
        """Starts what the commit will need, while the job is planned."""
        return

    @abstractmethod
    def open(self, prior: PriorSchema, catalog: Catalog) -> Source:
        """What was chosen."""

    def resume(self, plan: Plan) -> Plan:
        """The plan that goes on from where the last run stopped."""
        return plan

    def land(
        self, session: Session, script: Script, source: Source, land: Callable[[], Landed]
    ) -> tuple[int, list[str]]:
        """Calls `land`, for the rows that were not read before. Gives their number, and warnings."""
        return land().records, []

    @abstractmethod
    def receipts(
        self, session: Session, plan: Plan, files: Sequence[FileResult], watermark: str | None
    ) -> list[Receipt]:
        """One for each target. `files` and `watermark` are what judging found."""

    def reads(self, file: str) -> bool:
        """Whether this run reads the file that a reject names."""
        return True

    def conclude(self) -> list[str]:
        """After the commit. Gives warnings, as of what was loaded although it seems to have come before."""
        return []

    def set_aside(self, paths: Iterable[str]) -> None:
        """The load of these files is being undone."""
        return

    def newest_recorded(self) -> datetime | None:
        """The time of the newest delivery that the ledger knows of."""
        return self.newest_delivery(None)

    def newest_delivery(self, watermark: str | None) -> datetime | None:
        """Its own time, loaded or not. `watermark` is what this run has reached."""
        return None

    def close(self) -> None:
        """Ends its connections, and removes what it has downloaded."""
        self.storage.close()

    def record_unread(self, session: Session, owner: Owner) -> None:
        """What a run that loaded nothing has learned all the same."""
        return

    def shared_with(self, other: Owner, theirs: TargetRecord, own: TargetRecord, project: str) -> str | None:
        """What this run would read that another job has loaded."""
        return None


def stack(parts: Sequence[tuple[str, Sequence[SourceColumn]]]) -> dict[str, SourceColumn]:
    """The columns of several files or tables, each given with its name, matched by column name."""
    stacked: dict[str, SourceColumn] = {}
    # Many files share one header, and so one sequence of columns.
    distinct = {id(columns): columns for _, columns in parts}
    for columns in distinct.values():
        for column in columns:
            first = stacked.setdefault(column.name, column)
            if first is not column:
                stacked[column.name] = replace(
                    first,
                    type=_common_type(first.type, column.type),
                    kinds=first.kinds | column.kinds,
                    stacked_types=frozenset(
                        filter(None, [*(first.stacked_types or [first.type]), column.type])
                    ),
                )
    names = {key: {column.name for column in columns} for key, columns in distinct.items()}
    return {
        name: replace(
            column, lacked_by=tuple(part for part, columns in parts if name not in names[id(columns)])
        )
        for name, column in stacked.items()
    }


def _common_type(one: DataType | None, other: DataType | None) -> DataType | None:
    if one is None or other is None or VARIANT in (one, other):
        return VARIANT if VARIANT in (one, other) else one or other
    return one if one.holds(other) else other if other.holds(one) else TEXT


def unknown_source(job: Job, what: str) -> JobError:
    return JobError(
        f"compiling needs {what}. Run `loadstone infer {job.name}` where the source is at hand, "
        f"and commit schemas/{job.name}.yml"
    )
