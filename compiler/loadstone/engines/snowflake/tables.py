"""Snowflake's tables: how columns are defined, described as logical types, and given another type."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from loadstone.core import datatypes as types
from loadstone.core.datatypes import TEXT, DataType
from loadstone.core.names import Exact, TableName
from loadstone.engines.snowflake.generator import MAY_BE_COLLATED
from loadstone.plan.model import Write
from loadstone.schema.model import TableColumn, TargetLayout
from loadstone.sql.ledger import SCHEMA
from loadstone.sql.statement import Statement
from loadstone.sql.tables import RETYPING, WIDENING, Refusal, TableSql


def range_note(datatype: DataType) -> str:
    """Every integer type is NUMBER(38, 0), so a column's comment tells the next run which one it was."""
    return f"loadstone: {datatype}"


class SnowflakeTables(TableSql):
    comment_syntax = "ALTER TABLE {table} ALTER COLUMN {name} COMMENT {text}"

    def noted(self, description: str, datatype: DataType) -> str:
        return f"{description} ({range_note(datatype)})" if datatype.is_integer else description

    def create_schema(self, table: TableName) -> Statement:
        # The connection tells this from a hook's by the quotes in its subject.
        subject = ".".join(map(self.sql.quoted, table.parts[:-1]))
        statement = replace(super().create_schema(table), subject=subject)
        if table.schema != SCHEMA:
            return statement
        # Work tables and the ledger compare text exactly, whatever collation the database gives new tables.
        return replace(statement, sql=f"{statement.sql} DEFAULT_DDL_COLLATION = ''")

    def retype(self, write: Write) -> list[Statement]:
        """Snowflake turns no text column into another type, so each is dropped and added again."""
        layout, table = write.layout, write.layout.table
        new = {layout.columns[name].name: layout.columns[name].type for name in layout.retyped}
        names = [column.name for column in layout.existing]
        moved = names[min(map(names.index, new)) :]
        if not set(moved) <= set(layout.untyped):  # Else all that follow go too, which keeps their order.
            moved = [name for name in moved if name in new]
        statements = [
            statement
            for name in moved
            for statement in (
                self.drop_column(table, name),
                self.add_column(table, name, new.get(name, TEXT)),
            )
        ]
        if len(names) == 1:  # A table's last column cannot be dropped.
            spare = f"{names[0]}_spare"
            statements = [self.add_column(table, spare, TEXT), *statements, self.drop_column(table, spare)]
        return [replace(statements[0], comment=RETYPING), *statements[1:]]

    def widening_refusal(self, write: Write, name: str) -> Refusal | None:
        table, column, sql = write.layout.table, write.layout.columns[name], self.sql
        if column.type.scale == write.layout.before(name).type.scale:
            return None
        old, spare = sql.name(column.name), f"{column.name.lower()}_wider"
        statements = [
            self.add_column(table, spare, column.type),
            Statement(f"UPDATE {sql.table(table)} SET {sql.name(spare)} = {old}"),
            self.drop_column(table, column.name),
            self.alter(table, f"RENAME COLUMN {sql.name(spare)} TO {old}"),
        ]
        return Refusal.by_hand("Snowflake does not change a number's scale", statements)

    def widen(self, layout: TargetLayout, name: str) -> list[Statement]:
        before, datatype = layout.before(name), layout.columns[name].type
        actions = []
        # An integer column has all 38 digits already.
        if not (before.type.is_integer and datatype.is_integer):
            collation = "".join(before.native.partition(" COLLATE ")[1:])
            actions.append(f"SET DATA TYPE {self.sql.type_name(datatype)}{collation}")
        if datatype.is_integer or before.type.is_integer:
            note = range_note(before.type)
            written = before.comment.replace(f"({note})", "").replace(note, "").strip()
            comment = self.noted(written, datatype) if written else range_note(datatype) * datatype.is_integer
            actions.append(f"COMMENT {self.sql.quote(comment)}" if comment else "UNSET COMMENT")
        column = self.sql.name(before.name)
        return [self.alter(layout.table, f"ALTER COLUMN {column} {action}", WIDENING) for action in actions]

    def definitions(self, columns: Mapping[str, DataType]) -> list[str]:
        return [
            f"{line} COMMENT {self.sql.quote(range_note(datatype))}" if datatype.is_integer else line
            for line, datatype in zip(super().definitions(columns), columns.values(), strict=True)
        ]


_UNLIMITED = 16_777_216  # the length that a plain VARCHAR is given, at least
_MICROSECONDS = 6
_INTEGERS = (types.SMALLINT, types.INTEGER, types.BIGINT)
_NAMED = {
    "FLOAT": types.DOUBLE,
    "BOOLEAN": types.BOOLEAN,
    "DATE": types.DATE,
    "TIME": types.TIME,
    "TIMESTAMP_NTZ": types.TIMESTAMP,
    "TIMESTAMP_LTZ": types.TIMESTAMPTZ,
    "TIMESTAMP_TZ": types.TIMESTAMPTZ,
    "VARIANT": types.VARIANT,
}
_NESTED = ("OBJECT", "ARRAY", "MAP", "VECTOR")
_SPELLING = re.compile(r"(\w+)(?:\((\d+)(?:, ?(\d+))?\))?")


def table_column(row: Mapping[str, Any]) -> TableColumn:
    """`row` is from DESCRIBE TABLE."""
    datatype, is_narrower = _logical_type(row["type"], row["comment"] or "")
    # A column that numbers itself has no expression to stand for its default.
    is_counter = (row["default"] or "").startswith(("IDENTITY", "AUTOINCREMENT"))
    default = None if is_counter else row["default"]
    traits = frozenset([MAY_BE_COLLATED] if " COLLATE " in row["type"] else [])
    return TableColumn(
        Exact(row["name"]),
        datatype,
        row["type"],
        is_narrower,
        default,
        traits=traits,
        comment=row["comment"] or "",
    )


def result_column(field: Any, type_name: str) -> TableColumn:
    """`field` is from a cursor's description, and `type_name` is the connector's word for its type."""
    native = {
        "FIXED": f"NUMBER({field.precision},{field.scale})",
        "REAL": "FLOAT",
        "TEXT": f"VARCHAR({field.internal_size or _UNLIMITED})",
    }.get(type_name, type_name)
    datatype, is_narrower = _logical_type(native, "")
    # A result keeps its columns' collations, but its description does not name them.
    traits = frozenset([MAY_BE_COLLATED] if type_name == "TEXT" else [])
    return TableColumn(Exact(field.name), datatype, native, is_narrower, traits=traits)


def _logical_type(native: str, comment: str) -> tuple[DataType, bool]:
    """The closest type, and whether the column holds only some of its values."""
    spelling = _SPELLING.match(native)
    name, size, scale = spelling.groups() if spelling else (native, None, None)
    if name == "NUMBER":
        exact = types.decimal(int(size or types.MAX_PRECISION), int(scale or 0))
        noted = (integer for integer in _INTEGERS if range_note(integer) in comment and exact.holds(integer))
        return next(noted, exact), False
    if name == "VARCHAR":
        return types.varchar(int(size)) if size and int(size) < _UNLIMITED else types.TEXT, False
    if name in _NAMED:
        return _NAMED[name], size is not None and int(size) < _MICROSECONDS
    return types.VARIANT if name in _NESTED else types.TEXT, True
