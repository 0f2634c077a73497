"""The warehouse that a command works on: one output of a profile."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from loadstone.core.names import TableName


@dataclass(frozen=True)
class Output:
    name: str
    type: str
    schema: str
    database: str | None = None
    threads: int = 1
    # Renders every key of the output. Only connecting calls it, so compiling needs no credentials.
    settings: Callable[[], Mapping[str, Any]] = field(default=dict, repr=False)
    format: str | None = None  # of the tables that name none, on an engine that has several

    def qualify(self, table: TableName) -> TableName:
        """The table's name in this output."""
        table, own = table.in_schema(self.schema), (self.database or "").lower()
        if (
            self.type == "duckdb"
            and self.database
            and len(table.parts) == 2
            and table.parts[0].lower() == own
        ):
            # DuckDB takes `sales.orders` in sales.duckdb for ambiguous.
            table = TableName((self.database, *table.parts))
        return TableName(table.parts, names_own_database=bool(own) and (table.database or "").lower() == own)
