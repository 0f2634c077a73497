"""The job model: what a job file says once Jinja is rendered and defaults are filled in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema

from loadstone.core.datatypes import DataType, parse_type
from loadstone.core.errors import Diagnostic, Place
from loadstone.core.names import TableName
from loadstone.model.modes import DEFAULT_MODE, MODES, Mode, WriteMode

TableFormat = Literal["delta", "parquet"]
DialectName = Literal["duckdb", "snowflake", "synapse", "azuresql", "spark"]
FileFormat = Literal["csv", "xlsx", "json", "jsonl", "xml", "parquet"]
Inherit = Literal["source", "source_unchecked", "target", "target_unchecked", "none"]
Action = Literal[
    "date_replace",
    "replace",
    "regexp_replace",
    "substring",
    "default",
    "sql",
    "keep",
    "skip",
    "split",
    "fail",
]

# One text in the project's dialect, or a text for each dialect with a `default`.
Sql = str | dict[str, str]
KeyPath = tuple[str | int, ...]

TypeSpelling = Annotated[
    DataType,
    PlainValidator(lambda value: value if isinstance(value, DataType) else parse_type(str(value))),
    PlainSerializer(str),
    WithJsonSchema({"type": "string"}),
]
TableSpelling = Annotated[
    TableName,
    PlainValidator(lambda value: value if isinstance(value, TableName) else TableName.parse(str(value))),
    PlainSerializer(str),
    WithJsonSchema({"type": "string"}),
]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    # The key that a bare value stands for, as in `name: varchar(40)`.
    short_for: ClassVar[str | None] = None


class Rule(Model):
    action: Action
    column: str | None = None
    args: tuple[str, ...] = ()
    when: Sql | None = None
    otherwise: str | None = Field(None, alias="else")
    name: str | None = None


class ReadOptions(Model):
    """How a file becomes records."""

    format: FileFormat | None = None
    encoding: str | None = None
    separator: str | None = None
    quotechar: str | None = '"'
    escapechar: str | None = None
    doublequote: bool = True
    skipinitialspace: bool = False
    lineterminator: str | None = None
    header: bool = True
    header_offset: int = Field(0, ge=0)
    offset: int = Field(0, ge=0)
    limit: int | None = Field(None, ge=0)
    unnamed_fields: Literal["first", "last"] | None = None
    short_records: Literal["reject", "pad"] = "reject"
    worksheet: str | None = None
    merged_cells: Literal["keep", "fill"] | None = None
    records: str | None = None
    trim: bool = True
    null_values: tuple[str, ...] | None = None
    decimal: str = "."
    thousands: str | None = None
    extract_chunk_size: int | None = Field(None, gt=0)


class Source(ReadOptions):
    files: tuple[str, ...] = ()
    table: tuple[TableSpelling, ...] = ()
    query: Sql | None = None
    infer: bool = True
    read: Literal["new", "all"] | None = None
    on_change: Literal["fail", "append", "skip"] = "fail"
    partial_load: bool = False
    watermark: str | None = None
    rules: tuple[Rule, ...] = ()


class Column(Model):
    """Constants (`value`, `accepted`, `min`, `max`) are text, spelled as the user spelled them."""

    short_for = "type"

    type: TypeSpelling | None = None
    source: str | None = Field(None, alias="from")
    value: str | None = None
    sql: Sql | None = None
    format: tuple[str, ...] = ()
    validated: bool = Field(True, alias="validate")
    required: bool = False
    unique: bool = False
    accepted: tuple[str, ...] | None = None
    min: str | None = None
    max: str | None = None
    pattern: str | None = None
    check: Sql | None = None
    on_fail: Literal["reject", "warn"] = "reject"

    @property
    def is_constant(self) -> bool:
        # `value: null` is a constant too.
        return "value" in self.model_fields_set


class Flatten(Model):
    columns: tuple[str, ...] | None = None
    explode: tuple[str, ...] = ()
    sample: int = Field(100, gt=0)
    cast: Literal["reject", "try", "strict"] = "reject"
    keep: bool = True


class Target(Model):
    short_for = "table"

    table: TableSpelling
    mode: Mode = DEFAULT_MODE
    key: tuple[str, ...] = ()
    partition_by: tuple[str, ...] = ()
    where: Sql | None = None
    order_by: tuple[str, ...] = ()
    on_duplicate: Literal["last", "reject"] = "last"
    on_missing: Literal["keep", "delete"] = "keep"
    on_new_column: Literal["add", "ignore", "fail"] | None = None
    allow_empty: bool = False
    create: bool = True
    distribution: str | None = None
    index: str | None = None
    format: TableFormat | None = None

    @property
    def write_mode(self) -> WriteMode:
        return MODES[self.mode].for_target(self)


def split_order(entry: str) -> tuple[str, bool]:
    """The column of an `order_by` entry, and whether it descends."""
    word, _, direction = entry.rpartition(" ")
    if word and direction.lower() in ("asc", "desc"):
        return word, direction.lower() == "desc"
    return entry, False


class Rejects(Model):
    table: TableSpelling | None = None
    max_percent: float | None = Field(None, ge=0, le=100)
    create: bool = True


class ForEach(Model):
    metadata: tuple[str, ...]


class JobSettings(Model):
    """The keys of a job file."""

    description: str = ""
    tags: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    previous_names: tuple[str, ...] = ()
    source: Source
    inherit: Inherit = "source"
    flatten: Flatten | None = None
    columns: dict[str, Column] = {}
    rules: tuple[Rule, ...] = ()
    filter: Sql | None = None
    checks: dict[str, Sql] = {}
    targets: tuple[Target, ...] = Field(alias="target", min_length=1)
    rejects: Rejects = Field(default_factory=lambda: Rejects.model_validate({}))
    load_batch_size: int | None = Field(None, gt=0)
    pre_sql: tuple[Sql, ...] = ()
    post_sql: tuple[Sql, ...] = ()


@dataclass(frozen=True)
class Origin:
    """Where a job was written, so that a later mistake can point at its line."""

    file: str
    locate: Callable[[KeyPath], Place] | None = None

    def place(self, keys: KeyPath) -> Place:
        return self.locate(keys) if self.locate else Place(self.file)


class Mistake(NamedTuple):
    """Something wrong at a key of a file, before its line is known."""

    path: KeyPath
    message: str
    fix: str = ""

    def at(self, origin: Origin) -> Diagnostic:
        return Diagnostic(self.message, origin.place(self.path), self.fix)


def spell_key(path: KeyPath) -> str:
    return "`" + ".".join(key for key in path if isinstance(key, str)) + "`"


KEY_WITHOUT_ELEMENT = Mistake(
    ("target", 0, "key"),
    "each record gives several rows, and this key would keep only one of them",
    "add a column of the element to the key: its index, or the column that is split",
)


class Job(JobSettings):
    """A job of a project. `depends_on` includes the jobs that it names in `ref()`."""

    name: str
    origin: Annotated[Origin, PlainValidator(lambda value: value)] = Field(exclude=True)
    sql_dialect: str = "duckdb"  # sqlglot's name for the dialect that this job's own SQL is written in
    previous_projects: tuple[str, ...] = ()  # its project's `previous_names`
    warnings: tuple[str, ...] = ()
    # By entry of `source.files`, the reading keys that a Load action sets for that source alone.
    file_options: dict[str, dict[str, Any]] = Field(default_factory=dict)

    def place(self, *keys: str | int) -> Place:
        """The line of a key as the job file spells it, or of the nearest key above it that is written."""
        return self.origin.place(keys)

    @property
    def target(self) -> Target:
        """The first target. All targets share its mode and key."""
        return self.targets[0]

    @property
    def all_rules(self) -> list[tuple[KeyPath, Rule]]:
        """Every rule with its key, in the order in which a row meets them."""
        sections = {("source", "rules"): self.source.rules, ("rules",): self.rules}
        return [((*keys, at), rule) for keys, rules in sections.items() for at, rule in enumerate(rules)]

    @property
    def reject_table(self) -> TableName:
        return self.rejects.table or self.target.table.with_suffix("_rejects")

    @property
    def reads_all_files(self) -> bool:
        return self.source.read == "all" or (self.source.read is None and self.target.write_mode.deletes_rows)

    def rendered(self) -> dict[str, Any]:
        """The keys that differ from their defaults, as JSON values."""
        keys = set(JobSettings.model_fields)
        values = self.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=keys)
        for name, column in self.columns.items():
            if column.is_constant:
                values["columns"][name]["value"] = column.value
        return values
