"""Tables that are created unless they exist, with indexes and notes of their types; and the ledger's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from loadstone.core.datatypes import DataType, Kind, varchar
from loadstone.core.names import TableName
from loadstone.engines.tsql.layout import UNORDERED, refuse_what_columnstore_cannot_hold, table_options
from loadstone.engines.tsql.syntax import BINARY, MAX_TEXT, MOST_UNITS, UNITS_A_CHARACTER
from loadstone.engines.tsql.types import HASHED, IN_COLUMNSTORE, NOT_NULL
from loadstone.plan.model import FILE, RESOLVED_BY, Plan, Write
from loadstone.schema.matching import find_name
from loadstone.schema.model import TargetLayout
from loadstone.sql.generator import UnsupportedError, command
from loadstone.sql.ledger import SCHEMA, TABLES, LedgerSql, Owner, ledger_table
from loadstone.sql.statement import Statement, StatementKind
from loadstone.sql.tables import REPLACING, RETYPING, WIDENING, Refusal, TableSql, in_rows, target_types
from loadstone.sql.trees import all_of, binary, select

# NVARCHAR alone tells neither JSON from text, nor characters from UTF-16 units. So the ledger notes which
# columns are a `variant` or a `varchar`. A pool has no extended properties and no CHECK to say so.
COLUMN_TYPES = "column_types"
COLUMN_TYPES_COLUMNS = {"table_name": varchar(400), "column_name": varchar(128), "type": varchar(20)}

# Texts whose length is known, as NVARCHAR. A table's name has up to three parts of 128 units.
_RUN_ID, _JOB, _TABLE_NAME, _LONGEST = varchar(20), varchar(400), varchar(200), varchar(MOST_UNITS // 2)
_IN_REJECTS = {"_run_id": _RUN_ID, "_job": _JOB, FILE: _LONGEST, RESOLVED_BY: _RUN_ID}
_IN_LEDGER = {"run_id": _RUN_ID, "table_name": _TABLE_NAME} | dict.fromkeys(
    ("path", "location", "loaded_as", "message"), _LONGEST
)
# The first that a table has is the one that it is read by.
_LEDGER_KEYS = ("table_name", "run_id", "project", "job", "version", "column_name", "path")

_CLUSTERED_BYTES, _INDEX_BYTES, _INDEX_COLUMNS = 900, 1700, 16
_BYTES_A_CHARACTER, _WIDEST_NUMBER = 2 * UNITS_A_CHARACTER, 17


class TsqlTables(TableSql):
    options = ""  # of a table that is no target
    comment_syntax = ""

    def create_schema(self, table: TableName) -> Statement:
        name, text = table.parts[-2], self.sql.quote
        create = text(f"CREATE SCHEMA {self.sql.name(name)}")
        statement = command(StatementKind.ENSURE_SCHEMA, f"IF SCHEMA_ID({text(name)}) IS NULL EXEC({create})")
        return replace(statement, schema_of=table)

    def create_table(
        self,
        table: TableName,
        columns: Mapping[str, DataType],
        comment: str = "",
        *,
        is_compact: bool = False,
    ) -> Statement:
        keys = [name for name in _LEDGER_KEYS if name in columns] if _is_ledgers(table) else []
        columns = {name: _sized(table, name, datatype) for name, datatype in columns.items()}
        lines = self._lines(table, columns, keys)
        index = self.index({name: columns[name] for name in keys[:1]})
        return self._create(
            table, [*(in_rows(lines) if is_compact else lines), *index], comment, self.options
        )

    def create_target(self, plan: Plan, write: Write) -> Statement:
        table, types = write.target.table, target_types(plan, write)
        key = {name: types[name] for name in plan.key}
        lines = [*self._lines(table, types, key), *self.index(key)]
        return self._create(table, lines, self.target_comment(key), self.target_options(plan, write))

    def create_rejects(self, plan: Plan, comment: str) -> Statement:
        table = plan.job.reject_table
        types = {name: _IN_REJECTS.get(name, datatype) for name, datatype in self.reject_types(plan).items()}
        lines = self._lines(table, types, ("_run_id", "_job"))
        return self._create(table, lines, comment, self.options)

    def index(self, key: Mapping[str, DataType]) -> list[str]:
        """Its line in CREATE TABLE, if any."""
        return []

    def target_comment(self, key: Mapping[str, DataType]) -> str:
        return ""

    def target_options(self, plan: Plan, write: Write) -> str:
        return self.options

    def add_column(self, table: TableName, name: str, datatype: DataType) -> Statement:
        (line,) = self._lines(table, {name: _sized(table, name, datatype)}, ())
        return self.alter(table, f"ADD {line}")

    def retype(self, write: Write) -> list[Statement]:
        return self._altering(write.layout, _types(write.layout, write.layout.retyped), RETYPING)

    def widen(self, layout: TargetLayout, name: str) -> list[Statement]:
        types = _types(layout, [name])
        return [*self._altering(layout, types, WIDENING), *self._notes(layout.table, types, only=[*types])]

    def widening_refusal(self, write: Write, name: str) -> Refusal | None:
        if (reason := self.why_fixed(write, name)) is None:
            return None
        return Refusal(reason, self.way_round(write, name))

    def why_fixed(self, write: Write, name: str) -> str | None:
        """Why ALTER COLUMN would be refused."""
        return None

    def way_round(self, write: Write, name: str) -> str:
        table = self.sql.table(write.layout.table)
        return (
            "copy the table by CREATE TABLE AS SELECT with a CAST of that column, and swap the two by RENAME "
            f"OBJECT. Or run DROP TABLE {table}; and the next run loads all of its source again"
        )

    def replace_columns(self, write: Write, names: Sequence[str]) -> list[Statement]:
        layout, types = write.layout, _types(write.layout, names)
        for name in names:
            if reason := self.why_fixed(write, name):
                fix = f"run DROP TABLE {self.sql.table(layout.table)}; and then the job again"
                raise UnsupportedError(f"{layout.table}.{name} cannot change its type: {reason}", fix)
        # Even an empty column changes only to a type that it converts to, and all convert through text.
        return [
            *self.before_replacing(write),
            *self._altering(layout, dict.fromkeys(types, _LONGEST), REPLACING),
            *self._altering(layout, types, ""),
            *self._notes(layout.table, types, only=[*types]),
        ]

    def _altering(self, layout: TargetLayout, types: Mapping[str, DataType], comment: str) -> list[Statement]:
        required = [column.name for column in layout.existing if NOT_NULL in column.traits]
        lines = self._lines(layout.table, types, required)
        return [self.alter(layout.table, f"ALTER COLUMN {line}", comment) for line in lines]

    def prepare_target(self, plan: Plan, write: Write) -> list[Statement]:
        statements = super().prepare_target(plan, write)
        if statements and not write.layout.exists:
            # Before the CREATE, so that a run which stops between the two leaves no table without them.
            statements[-1:-1] = self.note_types(write.target.table, target_types(plan, write))
        return statements

    def alter_target(self, write: Write) -> list[Statement]:
        layout = write.layout
        changed = [layout.columns[name] for name in (*layout.retyped, *layout.added)]
        types = {column.name: column.type for column in changed}
        notes = self._notes(layout.table, types, only=[*types]) if types else []
        return [*notes, *super().alter_target(write)]

    def note_types(self, table: TableName, columns: Mapping[str, DataType]) -> list[Statement]:
        return self._notes(table, columns)

    def read_types(self, table: TableName) -> Statement:
        sql = self.sql
        is_own = binary(sql.column("table_name"), "=", sql.text(table.key))
        columns = [sql.column("column_name"), sql.column("type")]
        return sql.selection(select(columns, sql.table(ledger_table(COLUMN_TYPES)), is_own))

    def _notes(
        self, table: TableName, columns: Mapping[str, DataType], only: Sequence[str] = ()
    ) -> list[Statement]:
        """They replace those of a table that had this name before, or `only` of some columns."""
        sql, text = self.sql, self.sql.quote
        notes, where = sql.table(ledger_table(COLUMN_TYPES)), f"{sql.name('table_name')} = {text(table.key)}"
        if only:
            where += f" AND {sql.name('column_name')} IN ({', '.join(map(text, only))})"
        comment = "Only where columns are made: note afresh the types that NVARCHAR does not tell."
        statements = [command(StatementKind.WRITE, f"DELETE FROM {notes} WHERE {where}", comment)]
        rows = [
            f"SELECT {text(table.key)}, {text(name)}, {text(datatype.kind)}"
            for name, datatype in columns.items()
            if datatype.kind is Kind.VARIANT or (datatype.is_text and sql.type_name(datatype) != MAX_TEXT)
        ]
        if rows:
            insert = f"INSERT INTO {notes}\n" + "\nUNION ALL ".join(rows)
            statements.append(command(StatementKind.WRITE, insert))
        return statements

    def _lines(
        self, table: TableName, columns: Mapping[str, DataType], required: Collection[str]
    ) -> list[str]:
        # In the ledger, names and paths that differ in letter case are different.
        collation = f" COLLATE {BINARY}" if table.schema == SCHEMA else ""
        return [
            f"{line}{collation * datatype.is_text} {'NOT NULL' if name in required else 'NULL'}"
            for line, (name, datatype) in zip(self.definitions(columns), columns.items(), strict=True)
        ]

    def _create(self, table: TableName, lines: Sequence[str], comment: str, options: str) -> Statement:
        name = self.sql.table(table)
        return self.sql.statement(
            "create_table", comment, name=self.sql.quote(name), table=name, columns=lines, options=options
        )


class SynapseTables(TsqlTables):
    options = UNORDERED

    def target_options(self, plan: Plan, write: Write) -> str:
        return table_options(plan, write, self.sql)

    def why_fixed(self, write: Write, name: str) -> str | None:
        traits = write.layout.before(name).traits
        if HASHED in traits:
            return "the table is distributed by it"
        is_long = self.sql.type_name(write.layout.columns[name].type) == MAX_TEXT
        return f"a columnstore cannot hold {MAX_TEXT}" if is_long and IN_COLUMNSTORE in traits else None

    def alter_target(self, write: Write) -> list[Statement]:
        refuse_what_columnstore_cannot_hold(write, self.sql)
        return super().alter_target(write)


class AzureSqlTables(TsqlTables):
    def index(self, key: Mapping[str, DataType]) -> list[str]:
        """Never unique: every collation takes `a` and `a ` for one key, and the job's mode may change."""
        sizes = _indexable(key)
        kind = "CLUSTERED" if sum(sizes.values()) <= _CLUSTERED_BYTES else "NONCLUSTERED"
        return [f"INDEX ix_key {kind} ({', '.join(map(self.sql.name, sizes))})"] if sizes else []

    def why_fixed(self, write: Write, name: str) -> str | None:
        layout = write.layout
        key = [each for word in write.target.key if (each := find_name(word, layout.columns))]
        before, after = layout.before(name).type, layout.columns[name].type
        # An index allows a text to grow, and no other change.
        grows = before.is_text and after.is_text and self.sql.type_name(after) != MAX_TEXT
        is_indexed = name in _indexable(
            {each: layout.before(each).type for each in key if each not in layout.added}
        )
        return "the key's index is on it" if is_indexed and not grows else None

    def way_round(self, write: Write, name: str) -> str:
        layout = write.layout
        (alter,) = self._altering(layout, _types(layout, [name]), "")
        drop = f"DROP INDEX ix_key ON {self.sql.table(layout.table)}"
        return f"run: {drop}; {alter.shown().rstrip(';')}; and create that index again"

    def target_comment(self, key: Mapping[str, DataType]) -> str:
        if len(_indexable(key)) == len(key):
            return ""
        most = _INDEX_BYTES // _BYTES_A_CHARACTER
        return f"Not all of the key is indexed: that takes varchar(n) of {most} characters in all."


def _types(layout: TargetLayout, names: Sequence[str]) -> dict[str, DataType]:
    return {column.name: column.type for column in map(layout.columns.__getitem__, names)}


def _indexable(key: Mapping[str, DataType]) -> dict[str, int]:
    """The most bytes of each column, for as many as are sure to fit: a longer entry would fail its row."""
    sizes: dict[str, int] = {}
    for name, datatype in key.items():
        if datatype.kind not in (Kind.TEXT, Kind.VARIANT) and len(sizes) < _INDEX_COLUMNS:
            size = datatype.length * _BYTES_A_CHARACTER or _WIDEST_NUMBER
            if sum(sizes.values()) + size <= _INDEX_BYTES:
                sizes[name] = size
    return sizes


def _is_ledgers(table: TableName) -> bool:
    """Saved profiles lie in its schema too."""
    return table.schema == SCHEMA and table.name in (*TABLES, COLUMN_TYPES)


def _sized(table: TableName, name: str, datatype: DataType) -> DataType:
    return _IN_LEDGER.get(name, datatype) if _is_ledgers(table) else datatype


class TsqlLedger(LedgerSql):
    own_tables = (COLUMN_TYPES,)
    commits_may_be_under_way = True

    def create(self) -> list[Statement]:
        schema, *others = super().create()
        types = self.tables.create_table(ledger_table(COLUMN_TYPES), COLUMN_TYPES_COLUMNS, is_compact=True)
        return [schema, types, *others]


class SynapseLedger(TsqlLedger):
    may_register_twice = True
    reads_uncommitted = True

    def forget_boundary(self, owner: Owner) -> Statement:
        # An overlapping run reads the last commit's rows, and would miss them even if this one rolled back.
        is_earlier = binary(self.sql.column("version"), "<", self.sql.placeholder("last_version"))
        where = self.sql.print(all_of(self.is_of(owner), is_earlier))
        return self.sql.statement("delete", table=self._table("boundary"), where=where)
