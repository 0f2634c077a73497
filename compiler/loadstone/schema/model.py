"""What is known of a job's source and targets, and the effective schema that follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from loadstone.core.datatypes import BIGINT, TIMESTAMP, DataType, JsonKind, varchar
from loadstone.core.names import EACH, SourcePath, TableName
from loadstone.model.job import Column, OnMisfit, Target
from loadstone.model.saved import SavedColumn

TypeOrigin = Literal["job", "schema file", "source", "target", "guess", "default"]

# What `target.provenance` adds. The texts have a length, as Synapse's columnstores hold no other.
PROVENANCE = {"_file": varchar(2000), "_line": BIGINT, "_run_id": varchar(40), "_loaded_at": TIMESTAMP}
VALID_FROM, VALID_TO, DELETED_AT = "_valid_from", "_valid_to", "_deleted_at"
PRESENT = "_columns"  # in a change log: those that a row's file had, each between bars
ADOPTED = "_adopted"  # among those: the row was a version before there was a log, and stays one
HOLDS_ANY_NUMBER = "any number"  # a column's trait: it has no limit of digits, whatever its `type` says


def system_columns(target: Target, moment: DataType = TIMESTAMP) -> dict[str, DataType]:
    """Those that Loadstone adds to a target. `moment` is the type of a history's `order_by`."""
    own = dict.fromkeys((VALID_FROM, VALID_TO), moment) if target.write_mode.keeps_versions else {}
    return (
        own
        | ({DELETED_AT: TIMESTAMP} if target.soft_delete else {})
        | (PROVENANCE if target.provenance else {})
    )


@dataclass(frozen=True)
class TableColumn:
    """A column as a warehouse describes it."""

    name: str
    type: DataType  # the closest logical type
    native: str = ""  # the engine's own spelling; empty where no engine was asked
    is_narrower: bool = False  # it holds only some values of `type`, as TINYINT does of smallint
    default: str | None = None  # SQL in the engine's dialect
    is_partition: bool = False  # the table's storage is divided by it
    traits: frozenset[str] = frozenset()  # what else its own dialect must know of it
    comment: str = ""  # where its engine tells

    @property
    def is_padded(self) -> bool:
        return self.native.upper().startswith(("CHAR(", "NCHAR("))

    def narrows(self, datatype: DataType) -> bool:
        """Whether it takes this type's values, once each is tried against the native type."""
        return self.is_narrower and (self.type.holds(datatype) if datatype.is_text else self.type == datatype)

    def on_any_engine(self) -> "TableColumn":
        """Without what only the describing engine means: its type's spelling, and the name's letter case."""
        return TableColumn(self.name[:], self.type)


@dataclass(frozen=True)
class SourceColumn:
    name: str
    header: str  # as the source spells it
    type: DataType | None = None  # the source's own type, where it has one
    kinds: frozenset[JsonKind] = frozenset()
    lacked_by: tuple[str, ...] = ()  # the files or tables of this run that do not have it
    is_from_path: bool = False
    stacked_types: frozenset[DataType] = frozenset()  # those of its files or tables, where it has several

    @property
    def has_marks(self) -> bool:
        """Its numbers are text, written with the source's decimal and thousands marks."""
        return (self.type is None or self.type.is_text) and JsonKind.NUMBER not in self.kinds


@dataclass(frozen=True)
class Field:
    """A value that the source offers: one of its columns, or something at a path inside one."""

    name: str
    path: SourcePath  # starts with a source column's name
    type: DataType | None = None
    origin: TypeOrigin = "guess"
    kind: JsonKind | None = None  # filled only where the value is of this kind
    is_index: bool = False
    seen: Mapping[JsonKind, int] = field(default_factory=dict)
    formats: tuple[str, ...] = ()
    is_flattened: bool = False  # made by `flatten`, so `flatten.cast` decides what a misfit does

    @property
    def column(self) -> str:
        return str(self.path[0])

    @property
    def is_nested(self) -> bool:
        return len(self.path) > 1 or self.is_flattened

    @property
    def is_element(self) -> bool:
        return EACH in self.path


@dataclass(frozen=True)
class EffectiveColumn:
    name: str
    type: DataType
    origin: TypeOrigin
    settings: Column
    field: Field | None = None  # None for a constant, an expression, or a column that the source lacks
    listed_as: str | None = None  # its key under `columns`
    on_misfit: OnMisfit = "reject"
    keeps_digits: bool = False  # a double that refuses a value whose digits it would lose
    stored_as: str | None = None  # the target's narrower native type, which each value must fit too
    is_guessed: bool = False  # today or by an earlier run
    is_untyped: bool = False  # it has had no value, and is text only until one comes
    refused: str | None = None  # a pattern for the texts that convert, but that its guessed type would change

    @property
    def is_absent(self) -> bool:
        return self.field is None and self.settings.sql is None and not self.settings.is_constant


@dataclass(frozen=True)
class TargetLayout:
    """How the effective schema meets one target table."""

    table: TableName
    exists: bool
    columns: Mapping[str, TableColumn]  # by effective name: those that the table has or will have
    added: tuple[str, ...] = ()
    existing: tuple[TableColumn, ...] = ()  # all that the table has now, in its order
    untyped: tuple[str, ...] = ()  # as `existing` names them: text only as they have had no value
    retyped: tuple[str, ...] = ()  # by effective name: those of them that get their type now
    log: "ChangeLog | None" = None
    changed: tuple[str, ...] = ()  # by effective name: those whose type in `columns` replaces the table's
    is_refreshed: bool = False  # all its rows are replaced, so such a change need keep no value

    def before(self, name: str) -> TableColumn:
        """A column as the table has it now."""
        return next(column for column in self.existing if column.name == self.columns[name].name)


@dataclass(frozen=True)
class ChangeLog:
    table: TableName
    existing: tuple[TableColumn, ...] | None = None
    complete: frozenset[str] | None = None  # the columns that each of its rows had. None where it has no row
    has_adopted: bool = False  # some of its rows are versions that the target had before it


@dataclass(frozen=True)
class Parent:
    """The table that a column references."""

    table: TableName
    pairs: tuple[tuple[str, TableColumn], ...]  # each column of the job, and the table's that must equal it


@dataclass(frozen=True)
class Schema:
    columns: tuple[EffectiveColumn, ...]
    source: Mapping[str, SourceColumn]
    fields: Mapping[str, Field]
    explodes: tuple[SourcePath, ...]  # each ends in EACH, outermost first
    targets: tuple[TargetLayout, ...]
    rejects: tuple[TableColumn, ...] | None  # the reject table's columns, where it exists
    inherited: tuple[SavedColumn, ...]  # what `infer` saves, and the ledger remembers
    has_typed_dates: bool = False  # dates may arrive as cells, which land as ISO text whatever `format` says
    warnings: tuple[str, ...] = ()
    parents: Mapping[str, Parent] = field(default_factory=dict)  # by the column that has `references`
