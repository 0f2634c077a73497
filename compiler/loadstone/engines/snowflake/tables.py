"""Snowflake's tables: their definitions, and how a column changes its type."""

from collections.abc import Mapping
from dataclasses import replace

from loadstone.core.datatypes import TEXT, DataType
from loadstone.core.names import TableName
from loadstone.plan.model import Write
from loadstone.sql.ledger import SCHEMA
from loadstone.sql.statement import Statement
from loadstone.sql.tables import RETYPING, TableSql, in_rows


def range_note(datatype: DataType) -> str:
    """Every integer type is NUMBER(38, 0), so a column's comment tells the next run which one it was."""
    return f"loadstone: {datatype}"


class SnowflakeTables(TableSql):
    def create_schema(self, table: TableName) -> Statement:
        statement = super().create_schema(table)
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

    def definitions(self, columns: Mapping[str, DataType], *, is_compact: bool = False) -> list[str]:
        lines = super().definitions(columns)
        if is_compact:
            return in_rows(lines)
        return [
            f"{line} COMMENT {self.sql.quote(range_note(datatype))}" if datatype.is_integer else line
            for line, datatype in zip(lines, columns.values(), strict=True)
        ]
