"""The warehouse that a command works on: one output of a profile."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from loadstone.core.names import TableName

IN_MEMORY = ":memory:"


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
    path: str | None = None  # of a database that is a local file, or IN_MEMORY
    database_hides_schema: bool = False  # a schema of the database's own name needs the database before it

    def qualify(self, table: TableName) -> TableName:
        """The table's name in this output."""
        table, own = table.in_schema(self.schema), (self.database or "").lower()
        if (
            self.database_hides_schema
            and self.database
            and len(table.parts) == 2
            and table.parts[0].lower() == own
        ):
            table = TableName((self.database, *table.parts))
        return TableName(table.parts, names_own_database=bool(own) and (table.database or "").lower() == own)
