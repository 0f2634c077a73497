"""CREATE and ALTER for targets, reject tables and the ledger."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

from loadstone.core.datatypes import BIGINT, TEXT, DataType
from loadstone.core.errors import listing
from loadstone.core.names import TableName
from loadstone.model.job import Target
from loadstone.plan.model import LINE, REJECT_COLUMNS, RESOLVED_BY, Plan, Write
from loadstone.schema.evolving import is_widening
from loadstone.schema.model import PROVENANCE, TableColumn, TargetLayout
from loadstone.schema.targets import ExistingTable
from loadstone.sql.generator import SqlGenerator, UnsupportedError, command, indent
from loadstone.sql.statement import Statement, StatementKind

RETYPING = "This column has had no value, and gets its type now."
WIDENING = "The job's type is wider, and holds every value."
REPLACING = "A full refresh gives this column another type."
_ADDED = {*REJECT_COLUMNS, RESOLVED_BY, *PROVENANCE}


class Obstacle(NamedTuple):
    """What can keep a table's columns from changing their type."""

    query: Statement  # it gives a row where that is so
    reason: str


class Refusal(NamedTuple):
    """Why a run does not widen a column, and what a person can do."""

    reason: str
    fix: str

    @classmethod
    def by_hand(cls, reason: str, statements: Iterable[Statement]) -> "Refusal":
        spelled = " ".join(f"{each.shown().rstrip(';')};" for each in statements)
        return cls(reason, f"use --full-refresh, or run: {spelled}")


class TableSql:
    # What follows ALTER TABLE and its name.
    add_syntax: ClassVar[str] = "ADD COLUMN {definition}"
    retype_syntax: ClassVar[str] = "ALTER COLUMN {name} TYPE {type}"
    comment_syntax: ClassVar[str] = "COMMENT ON COLUMN {table}.{name} IS {text}"  # empty where it has none

    def __init__(self, sql: SqlGenerator) -> None:
        self.sql = sql

    def create_schema(self, table: TableName) -> Statement:
        schema = self.sql.table(TableName(table.parts[:-1]))
        statement = command(
            StatementKind.ENSURE_SCHEMA, f"CREATE SCHEMA IF NOT EXISTS {schema}", subject=schema
        )
        return replace(statement, schema_of=table)

    def create_table(
        self,
        table: TableName,
        columns: Mapping[str, DataType],
        comment: str = "",
        *,
        is_compact: bool = False,
    ) -> Statement:
        """If it does not exist. `is_compact` puts several columns on a line."""
        definitions = self.lines(columns, is_compact=is_compact)
        return self.sql.statement("create_table", comment, table=self.sql.table(table), columns=definitions)

    def note_types(self, table: TableName, columns: Mapping[str, DataType]) -> list[Statement]:
        """For a table about to be created: writes to the ledger what the engine's catalog will not tell."""
        return []

    def definitions(self, columns: Mapping[str, DataType]) -> list[str]:
        return [f"{self.sql.name(name)} {self.sql.type_name(datatype)}" for name, datatype in columns.items()]

    def lines(self, columns: Mapping[str, DataType], *, is_compact: bool = False) -> list[str]:
        """A line for each of a job's columns. Those that Loadstone adds share one."""
        if is_compact:
            return in_rows(TableSql.definitions(self, columns))
        lines, own = self.definitions(columns), sum(name not in _ADDED for name in columns)
        return [*lines[:own], *in_rows(lines[own:], width=114)]

    def add_column(self, table: TableName, name: str, datatype: DataType) -> Statement:
        (definition,) = self.definitions({name: datatype})
        return self.alter(table, self.add_syntax.format(definition=definition))

    def drop_column(self, table: TableName, name: str) -> Statement:
        return self.alter(table, f"DROP COLUMN {self.sql.name(name)}")

    def alter(self, table: TableName, action: str, comment: str = "") -> Statement:
        name = self.sql.table(table)
        return command(StatementKind.ALTER_TABLE, f"ALTER TABLE {name} {action}", comment, name)

    def drop_table(self, table: TableName, comment: str = "") -> Statement:
        return command(StatementKind.DROP, f"DROP TABLE {self.sql.table(table)}", comment)

    def drop_schema(self, schema: str) -> Statement:
        return command(StatementKind.DROP, f"DROP SCHEMA {self.sql.name(schema)}")

    def retype_column(self, table: TableName, column: TableColumn) -> list[Statement]:
        """For a column that holds only NULL."""
        name, type_name = self.sql.name(column.name), self.sql.type_name(column.type)
        return [self.alter(table, self.retype_syntax.format(name=name, type=type_name), RETYPING)]

    def retype(self, write: Write) -> list[Statement]:
        layout = write.layout
        return [
            each for name in layout.retyped for each in self.retype_column(layout.table, layout.columns[name])
        ]

    def retype_obstacle(self, target: Target, layout: TargetLayout) -> Obstacle | None:
        return None

    def change_types(self, write: Write) -> list[Statement]:
        """Widens the layout's `changed` columns. Where that cannot be done, a full refresh replaces them."""
        layout, statements, replaced = write.layout, list[Statement](), list[str]()
        for name in layout.changed:
            before, datatype = layout.before(name), layout.columns[name].type
            if not is_widening(before, datatype):
                replaced.append(name)
            elif (refusal := self.widening_refusal(write, name)) is None:
                statements += self.widen(layout, name)
            elif layout.is_refreshed:
                replaced.append(name)
            else:
                change = f"{layout.table}.{before.name} is {before.native or before.type}"
                raise UnsupportedError(
                    f"{change}, and cannot be widened to {datatype}: {refusal.reason}", refusal.fix
                )
        if replaced and not layout.is_refreshed:
            message = f"{layout.table} needs another type for {listing(replaced)}"
            raise UnsupportedError(message, "use --full-refresh")
        return [*statements, *(self.replace_columns(write, replaced) if replaced else ())]

    def widening_refusal(self, write: Write, name: str) -> Refusal | None:
        return None

    def change_obstacle(self, layout: TargetLayout) -> Obstacle | None:
        return None

    def widen(self, layout: TargetLayout, name: str) -> list[Statement]:
        column = layout.columns[name]
        action = f"ALTER COLUMN {self.sql.name(column.name)} TYPE {self.sql.type_name(column.type)}"
        return [self.alter(layout.table, action, WIDENING)]

    def replace_columns(self, write: Write, names: Sequence[str]) -> list[Statement]:
        """Gives them their new types, and keeps none of their values."""
        as_empty = replace(write.layout, untyped=(), retyped=tuple(names))
        statements = self.retype(replace(write, layout=as_empty))
        renamed = (replace(each, comment=each.comment and REPLACING) for each in statements)
        return [*self.before_replacing(write), *renamed]

    def before_replacing(self, write: Write) -> list[Statement]:
        """Where DDL commits, a run that fails next must leave no rows that have lost a value."""
        table = self.sql.table(write.layout.table)
        return [self.sql.statement("delete", "Its rows are loaded again.", table=table, where=None)]

    def create_target(self, plan: Plan, write: Write) -> Statement:
        return self.create_table(write.target.table, target_types(plan, write))

    def prepare_target(self, plan: Plan, write: Write) -> list[Statement]:
        must_exist = write is plan.writes[0] and plan.job.inherits_from == "target"
        if must_exist or not write.target.create:
            return []
        return [self.create_schema(write.target.table), self.create_target(plan, write)]

    def alter_target(self, write: Write) -> list[Statement]:
        layout = write.layout
        added = [self.add_column(layout.table, name, layout.columns[name].type) for name in layout.added]
        return [*(self.retype(write) if layout.retyped else ()), *self.change_types(write), *added]

    def comment_columns(self, plan: Plan, write: Write) -> list[Statement]:
        """Only those that differ, as a comment may need the table's owner."""
        statements = []
        for column in plan.schema.columns if self.comment_syntax else ():
            text, held = column.settings.description.strip(), write.layout.columns.get(column.name)
            if text and held and (comment := self.noted(text, held.type)) != held.comment:
                table, literal = self.sql.table(write.target.table), self.sql.print(self.sql.text(comment))
                sql = self.comment_syntax.format(table=table, name=self.sql.name(held.name), text=literal)
                statements.append(command(StatementKind.ALTER_TABLE, sql, subject=table))
        return statements

    def noted(self, description: str, datatype: DataType) -> str:
        """With what the engine must find in a comment to know the column's type."""
        return description

    def prepare_rejects(self, plan: Plan) -> list[Statement]:
        if not plan.job.rejects.create:
            return []
        comment = "Bad rows of every run, as text, with their place and reasons."
        return [self.create_schema(plan.job.reject_table), self.create_rejects(plan, comment)]

    def create_rejects(self, plan: Plan, comment: str) -> Statement:
        return self.create_table(plan.job.reject_table, self.reject_types(plan), comment)

    def changes_rows(self, table_format: str | None = None) -> bool:
        """Whether a table of this format takes an UPDATE or a DELETE."""
        return True

    def closes_rejects(self, plan: Plan) -> bool:
        """Whether the reject table has `_resolved_by`, or is created with it."""
        rejects = plan.schema.rejects
        return self.changes_rows() and (rejects is None or RESOLVED_BY in ExistingTable(rejects).columns)

    def reject_types(self, plan: Plan) -> dict[str, DataType]:
        names = [*(column.name for column in plan.schema.columns), *REJECT_COLUMNS]
        names += [RESOLVED_BY] if self.closes_rejects(plan) else []
        return {name: BIGINT if name == LINE else TEXT for name in names}

    def alter_rejects(self, plan: Plan) -> list[Statement]:
        if plan.schema.rejects is None:
            return []
        existing = ExistingTable(plan.schema.rejects).columns
        lacking = {
            name: datatype for name, datatype in self.reject_types(plan).items() if name not in existing
        }
        return [self.add_column(plan.job.reject_table, name, datatype) for name, datatype in lacking.items()]


def in_rows(items: list[str], width: int = 96) -> list[str]:
    """The items, joined by commas into lines of about this width."""
    rows: list[str] = []
    for item in items:
        if rows and len(rows[-1]) + len(item) < width:
            rows[-1] += f", {item}"
        else:
            rows.append(item)
    return rows


def bracketed(lines: list[str]) -> str:
    return "(\n  " + indent(",\n".join(lines)) + "\n)"


def target_types(plan: Plan, write: Write) -> dict[str, DataType]:
    """Only the columns that the table has or gets, so that a script shows none that a run leaves out."""
    types = {column.name: column.type for column in plan.schema.columns}
    types |= {name: column.type for name, column in write.layout.columns.items() if name not in types}
    return {name: datatype for name, datatype in types.items() if name in write.layout.columns}
