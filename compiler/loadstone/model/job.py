"""The job model: what a job file says once Jinja is rendered and defaults are filled in."""

import re
from collections.abc import Mapping
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    WithJsonSchema,
)

from loadstone.core.addresses import is_plain
from loadstone.core.advice import FLAGS
from loadstone.core.errors import KeyPath, Mistake, Origin, Place, plural
from loadstone.core.names import TableName
from loadstone.core.secrets import MASK, is_url, mask_urls, remember_secret
from loadstone.model.fields import (
    SCALAR,
    ByName,
    Choice,
    Flag,
    Many,
    Model,
    OneOrMore,
    Percent,
    Positive,
    ShapeError,
    TableSpelling,
    Text,
    TypeSpelling,
    as_mapping,
    as_text,
    option,
)
from loadstone.model.modes import DEFAULT_MODE, MODES, Mode, WriteMode
from loadstone.model.reading import OptionalMark, ReadOptions
from loadstone.model.testing import JobTest

DEFAULT_GRAMMAR = "duckdb"  # the dialect that users write SQL in, unless their project names another
CONTROL_ROWS = "rows"  # the group of a control pattern that counts the records

TableFormat = Literal["delta", "parquet"]
DialectName = Literal["duckdb", "snowflake", "synapse", "azuresql", "spark", "postgres"]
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

OnMisfit = Literal["reject", "null", "fail"]
ROW_ACTIONS = ("keep", "skip", "fail")


_SqlKey = Literal[DialectName, "default"]
_SQL_BY_DIALECT = TypeAdapter(
    dict[Annotated[_SqlKey, BeforeValidator(str.lower)], Text], config=ConfigDict(defer_build=True)
)
_SQL_BY_DIALECT_SCHEMA = {
    "type": "object",
    "properties": {key: {"anyOf": [SCALAR, {"type": "null"}]} for key in get_args(_SqlKey)},
    "additionalProperties": False,
}


def _sql(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return as_text(value)
    if not value:
        raise ShapeError("is empty", "write the SQL, or remove the key")
    return _SQL_BY_DIALECT.validate_python(as_mapping(value))


# One text in the project's dialect, or a text for each dialect with a `default`.
Sql = Annotated[
    dict[str, str] | str, BeforeValidator(_sql), WithJsonSchema({"anyOf": [SCALAR, _SQL_BY_DIALECT_SCHEMA]})
]


def _without_credentials(entry: str) -> str:
    """A URL with credentials fails its job, but the manifest and the report would still show it."""
    if not is_url(entry) or is_plain(entry):
        return entry
    masked = mask_urls("%20".join(entry.split()))
    if MASK in masked:
        remember_secret(entry)
    return masked


def _origin(value: Any) -> Any:
    """A list of one is its text, so that both spellings are the same job to the ledger."""
    if not isinstance(value, list | tuple):
        return as_text(value)
    if not value:
        raise ShapeError("is empty", "name a source column")
    names = tuple(dict.fromkeys(map(as_text, value)))
    return names if names[1:] else names[0]


SourceNames = Annotated[
    str | tuple[str, ...],
    BeforeValidator(_origin),
    WithJsonSchema({"anyOf": [SCALAR, {"type": "array", "items": SCALAR}]}),
]


def _switched(value: Any) -> Any:
    """`true` stands for a section with no keys, and `false` for none."""
    if isinstance(value, str | bool) and (is_on := FLAGS.get(str(value).lower())) is not None:
        return {} if is_on else None
    return value


class Rule(Model):
    action: Choice[Action] = option(..., "What the rule does.")
    column: Text | None = option(None, "The column that it changes.")
    args: Many[Text] = option((), "The action's arguments.")
    when: Sql | None = option(None, "A SQL predicate that picks the rows.")
    otherwise: Text | None = option(
        None, "The column's value in the rows that `when` does not pick.", alias="else"
    )
    name: Text | None = option(None, "A label for messages.")

    @property
    def acts_on_rows(self) -> bool:
        """It changes no value."""
        return self.action in ROW_ACTIONS


class Control(Model):
    trailer: Text | None = option(None, "A regular expression for the file's last line, which is no record.")
    suffix: Text | None = option(None, "The extension of a control file beside the data, such as .ctl.")
    pattern: Text | None = option(None, "A regular expression that is searched in that control file.")

    @property
    def regex(self) -> str:
        return self.trailer or self.pattern or ""

    @property
    def summed(self) -> list[str]:
        """The groups that name a column."""
        return [name for name in re.compile(self.regex).groupindex if name != CONTROL_ROWS]


class Age(Model):
    count: Positive = option(..., "How many periods.")
    period: Choice[Literal["minute", "hour", "day"]] = option(..., "The unit of `count`.")

    @property
    def length(self) -> timedelta:
        return timedelta(**{f"{self.period}s": min(self.count, timedelta.max.days)})

    def __str__(self) -> str:
        return plural(self.count, self.period)


class Freshness(Model):
    warn_after: Age | None = option(None, "Warns when the newest delivery is older than this.")
    error_after: Age | None = option(None, "Fails the job when the newest delivery is older than this.")


class SourceConfig(ReadOptions):
    files: Many[Annotated[Text, AfterValidator(_without_credentials)]] = option(
        (), "A path or glob from the project's folder, a URL, or a list of them."
    )
    connection: Text | None = option(None, "The profile's connection that has the files, table or query.")
    stage: Annotated[Text, AfterValidator(_without_credentials)] | None = option(
        None, "Where the warehouse itself finds these Parquet files."
    )
    table: Many[TableSpelling] = option((), "A table, or a list of tables that are stacked by column name.")
    query: Sql | None = option(None, "One SELECT.")
    infer: Flag = option(True, "Whether to guess types. False makes them text.")
    read: Choice[Literal["new", "all", "latest"]] | None = option(
        None,
        "`new` reads new and changed files; `all` every file when any has changed; `latest` the "
        "last by name.",
    )
    on_change: Choice[Literal["fail", "append", "skip", "replace"]] = option(
        "fail", "What an append does with a loaded file that has changed."
    )
    partial_load: Flag = option(False, "Whether the other files still load when one fails.")
    path_pattern: Text | None = option(
        None, "A regular expression that is searched in each path. Its named groups are source columns."
    )
    hive_partitions: Flag | None = option(None, "Whether folders such as day=2026-01-31 give source columns.")
    control: Control | None = option(None, "Where a file's count of records and its sums are stated.")
    archive: Annotated[Text, AfterValidator(_without_credentials)] | None = option(
        None, "The folder that loaded files are moved to."
    )
    freshness: Freshness | None = option(None, "How old the newest file, or the watermark, may be.")
    watermark: Text | None = option(
        None, "A column of a table or query. Only new rows from its highest value so far are read."
    )
    rules: Many[Rule] = option((), "Changes to source columns, applied in order before mapping.")

    @property
    def is_remote(self) -> bool:
        return any(map(is_url, self.files))

    @property
    def is_elsewhere(self) -> bool:
        """Its table or query is in another database than the warehouse."""
        return self.connection is not None and not self.files

    @property
    def own_query(self) -> Sql | None:
        """One that runs in the warehouse. Another database's is sent as it is written."""
        return None if self.is_elsewhere else self.query

    @property
    def own_tables(self) -> tuple[TableName, ...]:
        return () if self.is_elsewhere else self.table

    @property
    def label(self) -> str:
        """What a listing says that the job reads."""
        what = ", ".join(map(str, self.files or self.table)) or "a query"
        return f"{what} on {self.connection}" if self.is_elsewhere else what


class Reference(Model):
    short_for = "table"

    table: TableSpelling = option(..., "The parent table.")
    column: Text | None = option(
        None, "Its column that must hold the value. By default the one of this name."
    )
    others: ByName[Text] = option(
        {},
        "For a key of several columns: each other column of the job, and the parent's for it.",
        alias="with",
    )


class Column(Model):
    """Constants (`value`, `accepted`, `min`, `max`) are text, spelled as the user spelled them."""

    short_for = "type"

    description: Text = option("", "What it holds. It becomes the column's comment.")
    type: TypeSpelling | None = option(
        None, "The column's type. By default the inherited type, or else text."
    )
    sources: SourceNames | None = option(
        None,
        "The source column, a path into a variant, or a list of columns of which the first that a file has "
        "is read. By default the column of this name.",
        alias="from",
    )
    value: Text | None = option(None, "A constant.")
    sql: Sql | None = option(None, "A SQL expression that computes the column.")
    format: Many[Text] = option(
        (), "The strftime pattern of a date or time, or a list of patterns that are tried in order."
    )
    decimal: Text | None = option(None, "The decimal mark in this column's numbers. By default the source's.")
    thousands: OptionalMark = option(None, "The mark between its groups of digits. By default the source's.")
    currency: Text | None = option(
        None, "A symbol that may stand before or after a number. With it, (20.00) and 7.25- are negative."
    )
    validated: Flag = option(
        True, "False turns a value that does not convert into NULL, and loads the row.", alias="validate"
    )
    required: Flag = option(False, "Whether NULL fails.")
    unique: Flag = option(False, "Whether rows of one batch that share a value all fail.")
    accepted: Many[Text] | None = option(None, "The values that pass.")
    min: Text | None = option(None, "The lowest value that passes.")
    max: Text | None = option(None, "The highest value that passes.")
    pattern: Text | None = option(None, "A regular expression that the whole value must match.")
    check: Sql | None = option(None, "A SQL predicate that the row must meet.")
    references: Reference | None = option(None, "The table and column in which the value must be found.")
    on_fail: Choice[Literal["reject", "warn"]] = option(
        "reject", "`warn` loads a row that fails this column's checks, and also writes it to the rejects."
    )

    @property
    def checks(self) -> dict[str, object]:
        """Those that are set, by their keys."""
        keys = ("required", "unique", "accepted", "min", "max", "pattern", "check", "references")
        return {key: value for key in keys if (value := getattr(self, key)) not in (None, False)}

    @property
    def spells_numbers(self) -> bool:
        """It has a way of its own to write them."""
        return bool(self.decimal or self.currency) or "thousands" in self.model_fields_set

    def marked(self, source: ReadOptions) -> ReadOptions:
        """The source's options, with this column's marks. Its own mark is not also the source's other one."""
        decimal = self.decimal or source.decimal
        inherited = None if source.thousands == decimal else source.thousands
        thousands = self.thousands if "thousands" in self.model_fields_set else inherited
        if (decimal, thousands) == (source.decimal, source.thousands):
            return source
        return source.model_copy(update={"decimal": decimal, "thousands": thousands})

    @property
    def source(self) -> str | None:
        """What it reads. Whichever of a list a file has goes by the first name."""
        return self.sources[0] if isinstance(self.sources, tuple) else self.sources

    @property
    def alternatives(self) -> tuple[str, ...]:
        """The names in `from`, where that is a list."""
        return self.sources if isinstance(self.sources, tuple) else ()

    @property
    def is_constant(self) -> bool:
        # `value: null` is a constant too.
        return "value" in self.model_fields_set


class Flatten(Model):
    columns: Many[Text] | None = option(None, "The variant columns to flatten. By default all.")
    explode: Many[Text] = option((), "Paths of arrays that give a row for each element.")
    sample: Positive = option(100, "How many records are read to infer the paths.")
    cast: Choice[Literal["reject", "try", "strict"]] = option(
        "reject", "A value that does not fit: `reject` the row, `try` for NULL, or `strict` to fail the job."
    )
    keep: Flag = option(True, "Whether the variant column itself is written too.")

    @property
    def on_misfit(self) -> OnMisfit:
        return "reject" if self.cast == "reject" else "null" if self.cast == "try" else "fail"


class Target(Model):
    short_for = "table"

    table: TableSpelling = option(..., "table, schema.table or database.schema.table.")
    mode: Choice[Mode] = option(DEFAULT_MODE, "How rows are written.")
    key: Many[Text] = option((), "The columns that identify a row, for merge, insert_new and history.")
    partition_by: Many[Text] = option(
        (), "Overwrites only the combinations of these columns that the accepted rows hold."
    )
    where: Sql | None = option(None, "Overwrites only the rows that match this SQL predicate.")
    order_by: Many[Text] = option(
        (), "Columns, each with an optional asc or desc. Among rows with one key the last wins."
    )
    on_duplicate: Choice[Literal["last", "reject"]] = option(
        "last", "Whether the last of several rows with one key wins, or all are rejected."
    )
    on_missing: Choice[Literal["keep", "delete"]] = option(
        "keep", "What a merge or history does with keys that the source lacks."
    )
    track: Many[Text] = option((), "For history: the columns whose change makes a version. By default all.")
    delete_when: Sql | None = option(None, "A SQL predicate that marks a row as the delete of its key.")
    soft_delete: Flag = option(False, "Whether a merge sets _deleted_at in place of deleting a row.")
    on_new_column: Choice[Literal["add", "ignore", "fail"]] | None = option(
        None, "What to do with a column that the table lacks."
    )
    on_type_change: Choice[Literal["widen", "fail"]] = option(
        "widen", "What to do with a column whose type in the job is wider than in the table."
    )
    provenance: Flag = option(False, "Whether each row gets _file, _line, _run_id and _loaded_at.")
    allow_empty: Flag = option(False, "Whether a run with no accepted row may empty the table.")
    create: Flag = option(True, "Whether a missing table is created.")
    distribution: Text | None = option(None, "On Synapse, the distribution of a new table.")
    index: Text | None = option(None, "On Synapse, the index of a new table.")
    format: Choice[TableFormat] | None = option(None, "On Spark, the storage format of a new table.")

    @property
    def write_mode(self) -> WriteMode:
        return MODES[self.mode].for_target(self)

    @property
    def change_log(self) -> TableName | None:
        """The table that remembers what a late row must be held against, where the target cannot."""
        return self.table.with_suffix("__changes") if self.write_mode.keeps_change_log(self) else None


def split_order(entry: str) -> tuple[str, bool]:
    """The column of an `order_by` entry, and whether it descends."""
    word, _, direction = entry.rpartition(" ")
    if word and direction.lower() in ("asc", "desc"):
        return word, direction.lower() == "desc"
    return entry, False


class Rejects(Model):
    table: TableSpelling | None = option(None, "The reject table. By default <first target>_rejects.")
    max_percent: Percent | None = option(
        None, "A file fails when more than this percentage of its rows is rejected."
    )
    create: Flag = option(True, "Whether a missing reject table is created.")


class ForEach(Model):
    metadata: OneOrMore[Text] = option(..., "A metadata file, folder or glob, or a list of them.")


class JobSettings(Model):
    """The keys of a job file."""

    description: Text = option("", "What the job is for.")
    tags: Many[Text] = option((), "Labels for `--select tag:name`.")
    depends_on: Many[Text] = option((), "Jobs that run first, besides those named in ref().")
    previous_names: Many[Text] = option(
        (), "The job's earlier names, whose record of loaded files it carries on."
    )
    source: SourceConfig = option(..., "What to read: files, a table or a query.")
    inherit: Choice[Inherit] = option(
        "source", "Where the columns that are not listed come from, and whether they are validated."
    )
    flatten: Annotated[Flatten | None, BeforeValidator(_switched)] = option(
        None, "Turns the leaves of variant columns into columns."
    )
    columns: ByName[Column] = option(
        {}, "Types, origins and checks by column name. A bare value is the type."
    )
    rules: Many[Rule] = option((), "Changes to mapped columns, applied in order before conversion.")
    filter: Sql | None = option(None, "A SQL predicate on converted values. Other rows count as filtered.")
    checks: ByName[Sql] = option({}, "SQL predicates by name. A row that fails one is rejected.")
    targets: OneOrMore[Target] = option(
        ..., "The table to write, or a list of tables that are written in one transaction.", alias="target"
    )
    rejects: Rejects = option(Rejects.model_construct(), "Where rejected rows go, and how many are too many.")
    load_batch_size: Positive | None = option(None, "The most rows in one staged part. It changes no result.")
    pre_sql: Many[Sql] = option((), "Statements that run before reading, outside the job's transaction.")
    post_sql: Many[Sql] = option((), "Statements that run after the commit.")
    tests: ByName[JobTest] = option({}, "Examples of rows and their outcome, by name, for `loadstone test`.")


KEY_WITHOUT_ELEMENT = Mistake(
    ("target", 0, "key"),
    "each record gives several rows, and this key would keep only one of them",
    "add a column of the element to the key: its index, or the column that is split",
)


class Job(JobSettings):
    """A job of a project. `depends_on` includes the jobs that it names in `ref()`."""

    name: str
    origin: Annotated[Origin, PlainValidator(lambda value: value)] = Field(exclude=True)
    sql_dialect: str = DEFAULT_GRAMMAR  # sqlglot's name for the dialect that this job's own SQL is written in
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
    def inherits_from(self) -> str:
        """`source`, `target` or `none`."""
        return self.inherit.removesuffix("_unchecked")

    @property
    def inherits_unchecked(self) -> bool:
        return self.inherit != self.inherits_from

    @property
    def all_rules(self) -> list[tuple[KeyPath, Rule]]:
        """Every rule with its key, in the order in which a row meets them."""
        sections = {("source", "rules"): self.source.rules, ("rules",): self.rules}
        return [((*keys, at), rule) for keys, rules in sections.items() for at, rule in enumerate(rules)]

    @property
    def expressions(self) -> list[tuple[KeyPath, Sql, bool]]:
        """Each SQL expression, with its keys and whether it is a value rather than a predicate."""
        found: list[tuple[KeyPath, Sql | None, bool]] = [(("filter",), self.filter, False)]
        found += [(("checks", name), text, False) for name, text in self.checks.items()]
        for position, target in enumerate(self.targets):
            found.append((("target", position, "where"), target.where, False))
            found.append((("target", position, "delete_when"), target.delete_when, False))
        for name, column in self.columns.items():
            found.append((("columns", name, "sql"), column.sql, True))
            found.append((("columns", name, "check"), column.check, False))
        for keys, rule in self.all_rules:
            found.append(((*keys, "when"), rule.when, False))
            if rule.action == "sql" and len(rule.args) == 1:
                found.append(((*keys, "args"), rule.args[0], True))
        return [(keys, text, is_value) for keys, text, is_value in found if text is not None]

    @property
    def alternatives(self) -> list[tuple[str, ...]]:
        """Each list of names in a `from`."""
        return [column.alternatives for column in self.columns.values() if column.alternatives]

    @property
    def parents(self) -> list[TableName]:
        """The tables that its columns reference."""
        return [column.references.table for column in self.columns.values() if column.references]

    @property
    def all_names(self) -> list[str]:
        return list(dict.fromkeys([self.name, *self.previous_names]))

    @property
    def reject_table(self) -> TableName:
        return self.rejects.table or self.target.table.with_suffix("_rejects")

    @property
    def reads_all_files(self) -> bool:
        """What a run reads takes the place of all that was read before."""
        source, target = self.source, self.target
        is_by_delivery = source.read == "new" or bool(source.archive and target.partition_by)
        return source.read == "all" or (target.write_mode.deletes_rows and not is_by_delivery)

    @property
    def replaces_files(self) -> bool:
        return self.source.on_change == "replace"

    def rendered(self) -> dict[str, Any]:
        """The keys that differ from their defaults, as JSON values."""
        values: dict[str, Any] = _settings_adapter().dump_python(
            self, mode="json", by_alias=True, exclude_defaults=True
        )
        for name, column in self.columns.items():
            if column.is_constant:
                values["columns"][name]["value"] = column.value
        return values


@cache
def _settings_adapter() -> TypeAdapter[JobSettings]:
    """It shares the schema that validation has built, where `Job` would build its own."""
    return TypeAdapter(JobSettings)
