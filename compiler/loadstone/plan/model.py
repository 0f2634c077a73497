"""A plan: the steps that judge each row, and the writes that follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from loadstone.core.datatypes import DataType
from loadstone.core.names import SourcePath
from loadstone.model.job import Job, SourceConfig, Target
from loadstone.model.modes import WriteMode
from loadstone.plan.operations import Convert, Operation, PlainNumber, UserSql
from loadstone.schema.model import Parent, Schema, TargetLayout

# Landed with every row of a file.
FILE = "_file"
FILE_NUMBER = "_file_number"  # the file's position among this run's files, by name
LINE = "_line"
RAW = "_raw"
PROBLEM = "_problem"  # why the record is malformed, as a JSON string
LACKS = "_lacks"  # the source columns that the row's file or table lacks, each between bars
WATERMARK = "_watermark"

# The verdict. Flags are 0 or 1, and a plan has only those that can be 1.
ERRORS = "_errors"
REJECTED = "_rejected"
FILTERED = "_filtered"
NULLED = "_nulled"
DELETES = "_deletes"  # the row stands for the delete of its key
FATAL = "_fatal"  # why this row fails the whole job

RANK = "_rank"  # among the good rows of one key
TEXTS = "_texts"  # a bad row's texts, on an engine that packs them
# In the work tables of a history.
HISTORY_COLUMNS = ("_is_new", "_starts", "_differs", "_closes", "_version", "_is_held", "_is_written")

RUN = "_run_id"
REJECT_COLUMNS = (RUN, "_job", FILE, LINE, ERRORS, RAW)
RESOLVED_BY = "_resolved_by"  # the run that closed a reject. A reject table of format 1 lacks it
RESERVED = {
    *REJECT_COLUMNS,
    RESOLVED_BY,
    FILE_NUMBER,
    PROBLEM,
    LACKS,
    WATERMARK,
    REJECTED,
    FILTERED,
    NULLED,
    FATAL,
    RANK,
    TEXTS,
}


def text_column(name: str) -> str:
    """The column that holds a value's text: as landed in the source, and as it was to be converted."""
    return f"{name}__text"


@dataclass(frozen=True)
class Derive:
    """Adds columns to each row."""

    name: str
    comment: str
    columns: Mapping[str, Operation]


@dataclass(frozen=True)
class Open:
    """Adds `document`: the JSON text of `value`, in the form that the engine reads paths from.

    It is NULL where the text is NULL or no valid JSON.
    """

    name: str
    comment: str
    value: str
    document: str


@dataclass(frozen=True)
class Leaf:
    """What to take from one path. Each is NULL where the path is missing or holds JSON null."""

    steps: SourcePath  # keys and array positions below the document; empty for the document itself
    text: str | None = None  # a string's content, a number's digits, true or false, or a container's JSON
    json: str | None = None  # the value as JSON text
    kind: str | None = None  # a `JsonKind`'s value


@dataclass(frozen=True)
class Pick:
    """Adds columns for paths inside a document."""

    name: str
    comment: str
    document: str
    leaves: tuple[Leaf, ...]


@dataclass(frozen=True)
class Explode:
    """Gives a row for each element of an array, adding `element` (a document) and `position` (from 0).

    Where the path holds no array or an empty one, the row stays, with both NULL.
    """

    name: str
    comment: str
    document: str
    steps: SourcePath
    element: str
    position: str


@dataclass(frozen=True)
class Split:
    """Gives a row for each piece of a text that is not blank, adding `piece` and `position` (from 0).

    Where there is no such piece, the row stays, with both NULL.
    """

    name: str
    comment: str
    value: str
    separator: str
    trim: bool
    piece: str
    position: str


@dataclass(frozen=True)
class Lookup:
    """Adds `found`, which is NULL unless the parent has a row with this row's values."""

    name: str
    comment: str
    parent: Parent
    found: str


Step = Derive | Open | Pick | Explode | Split | Lookup


@dataclass(frozen=True)
class Watermark:
    column: str  # a source column's name
    convert: Convert | None  # where the source holds it as text, which would sort 10 before 9
    identity: tuple[str, ...]  # the source columns that tell the rows at one value apart
    last_identity: tuple[str, ...]  # those that did so in the last run
    plain: PlainNumber | None = None  # before it converts
    typed_by: str | None = None  # it is compared as text, although this `sql` column makes a value of it


@dataclass(frozen=True)
class SourceTraits:
    """What a source's rows bring with them. Plans and SQL ask this, and never what kind it is."""

    has_deliveries: bool = False  # rows carry FILE_NUMBER; each delivery is counted, and may fail, by itself
    has_lines: bool = False  # rows carry FILE, LINE and RAW, and so have an order
    may_be_malformed: bool = False  # rows carry PROBLEM
    lands_as_text: bool = False  # a reader lands it, so no value arrives in its own type
    is_copied: bool = False  # from another database into a work table of texts, which is then read as a table

    @property
    def is_sent(self) -> bool:
        """Its rows reach the warehouse through this process, as text."""
        return self.lands_as_text or self.is_copied

    @staticmethod
    def of(source: SourceConfig) -> "SourceTraits":
        if source.files:
            return SourceTraits(
                has_deliveries=True, has_lines=True, may_be_malformed=True, lands_as_text=True
            )
        return SourceTraits(is_copied=source.is_elsewhere)


@dataclass(frozen=True)
class Landing:
    """The source columns that the steps read."""

    texts: Mapping[str, str]  # source column, and the name that its text lands under
    typed: Mapping[str, str]  # the same for values of a table that users' SQL reads as they are
    marks_lacking: bool  # rows carry LACKS
    watermark: Watermark | None = None
    is_in_place: bool = False  # the warehouse reads the files itself


@dataclass(frozen=True)
class Verdict:
    failures: tuple[str, ...]  # columns of listed failures that reject the row
    warnings: tuple[str, ...]  # and of those that only flag it
    flags: tuple[str, ...]  # those of FILTERED, NULLED and FATAL that the steps add

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of a judged row that tell its verdict."""
        return (ERRORS, *self.flags, *([REJECTED] if self.warnings and self.failures else []))


@dataclass(frozen=True)
class PlannedColumn:
    name: str
    type: DataType
    text: Operation | None  # what the reject table shows, where that is not the value itself
    lacked_as: str | None = None  # its source column, where some files have it and others do not


@dataclass(frozen=True)
class Order:
    column: str
    descending: bool


@dataclass(frozen=True)
class Write:
    target: Target
    layout: TargetLayout
    columns: tuple[PlannedColumn, ...]  # those that are written
    partition_by: tuple[str, ...]
    where: UserSql | None  # over the target's own columns
    tracked: tuple[str, ...] = ()  # for a history: the columns whose change makes a version


@dataclass(frozen=True)
class Plan:
    project: str
    job: Job
    source: SourceTraits
    schema: Schema
    landing: Landing
    steps: tuple[Step, ...]
    verdict: Verdict
    columns: tuple[PlannedColumn, ...]
    positions: tuple[str, ...]  # columns that number the rows made from one record
    key: tuple[str, ...]
    order_by: tuple[Order, ...]
    picks_winners: bool  # good rows may share a key, and the last one wins
    writes: tuple[Write, ...]
    is_row_by_row: bool  # each landed row is judged alone, whatever the other rows hold
    full_refresh: bool = False
    totals: Mapping[str, str] = field(default_factory=dict)  # by control group, the column that is summed
    is_replay: bool = False  # its rows are rejects of earlier runs
    is_settled: bool = False  # its rows are those of a work table, each of which is to be written as it is
    has_origin: bool = True  # else they were a table's, and land with a file and line that mean nothing

    @property
    def names_lines(self) -> bool:
        """Each row can say which file and line it is from."""
        return self.source.has_lines and self.has_origin

    @property
    def keeps_lines(self) -> bool:
        """Good rows too keep their FILE and LINE until they are written."""
        target = self.job.target
        return self.names_lines and (target.provenance or self.is_replay or target.change_log is not None)

    @property
    def orders_by_file(self) -> bool:
        """A row may lose to the target's, for being from an earlier file."""
        mode, target = self.write_mode, self.job.target
        is_marked = target.provenance and mode.updates_rows and not mode.keeps_versions
        has_files = is_marked or target.change_log is not None
        return self.names_lines and has_files and not self.is_settled

    def compares_files(self, write: Write) -> bool:
        """The table's rows name their files, by whose order a row may lose."""
        return self.orders_by_file and FILE in write.layout.columns

    @property
    def moment(self) -> str | None:
        """The column at whose value a version starts."""
        return (
            self.order_by[0].column if self.order_by and self.job.target.write_mode.keeps_versions else None
        )

    @property
    def replaces_files(self) -> bool:
        return self.job.replaces_files and not (self.full_refresh or self.is_replay)

    @property
    def types(self) -> dict[str, DataType]:
        return {column.name: column.type for column in self.columns}

    @property
    def write_mode(self) -> WriteMode:
        """How this run writes its first target."""
        return self.mode_of(self.job.target)

    def mode_of(self, target: Target) -> WriteMode:
        """Targets share their `mode`, but each has its own variant. A full refresh starts afresh in any."""
        mode = target.write_mode
        return mode.for_refresh() if self.full_refresh else mode.for_replay() if self.is_replay else mode

    @property
    def replaces_all_rows(self) -> bool:
        return self.full_refresh or self.write_mode.replaces_all_rows
