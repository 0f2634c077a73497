"""PostgreSQL's tables: how they are created and altered, and described as logical types."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from loadstone.core import datatypes as types
from loadstone.core.datatypes import DataType
from loadstone.core.names import Exact, TableName
from loadstone.engines.postgres.generator import IS_LENIENT
from loadstone.plan.model import Write
from loadstone.schema.model import HOLDS_ANY_NUMBER, TableColumn
from loadstone.sql.ledger import LedgerSql, ledger_table
from loadstone.sql.statement import Statement
from loadstone.sql.tables import TableSql


class PostgresTables(TableSql):
    add_syntax = "ADD COLUMN IF NOT EXISTS {definition}"
    retype_syntax = "ALTER COLUMN {name} TYPE {type} USING NULL"

    def create_schema(self, table: TableName) -> Statement:
        """A session has one database, and this statement takes no name of it."""
        return super().create_schema(TableName(table.parts[-2:]))

    def lines(self, columns: Mapping[str, DataType], *, is_compact: bool = False) -> list[str]:
        lines = super().lines(columns, is_compact=is_compact)
        return [*lines, "PRIMARY KEY (table_name)"] if is_compact and "cleared_version" in columns else lines

    def before_replacing(self, write: Write) -> list[Statement]:
        return []  # The ALTER is in the transaction.


class PostgresLedger(LedgerSql):
    commits_may_be_under_way = True

    def register(self, table: TableName) -> Statement:
        comment = "One run at a time changes a table, so this waits for any other."
        return self.sql.statement("register", comment, table=self._targets, name=self._key(table))

    def wait_for_writers(self, table: TableName) -> list[Statement]:
        # A first run's row cannot be seen yet, so only its lock can be waited for.
        lock = self.sql.statement("wait_for_writers", name=self._key(table))
        return [replace(lock, subject=self._targets), *super().wait_for_writers(table)]

    def _key(self, table: TableName) -> str:
        return self.sql.print(self.sql.text(table.key))

    @property
    def _targets(self) -> str:
        return self.sql.table(ledger_table("targets"))


_NAMED = {
    "text": types.TEXT,
    "character varying": types.TEXT,
    "smallint": types.SMALLINT,
    "integer": types.INTEGER,
    "bigint": types.BIGINT,
    "double precision": types.DOUBLE,
    "boolean": types.BOOLEAN,
    "date": types.DATE,
    "time without time zone": types.TIME,
    "timestamp without time zone": types.TIMESTAMP,
    "timestamp with time zone": types.TIMESTAMPTZ,
    "jsonb": types.VARIANT,
}
_NARROWER = {"real": types.DOUBLE, "json": types.VARIANT}
_SIZE = re.compile(r"\((\d+)(?:,(-?\d+))?\)")
_MICROSECONDS = 6
_ANY_NUMBER = types.decimal(types.MAX_PRECISION, 18)


def table_column(row: Mapping[str, Any]) -> TableColumn:
    """`row` has the `name`, the `native` type as FORMAT_TYPE spells it, a `default` and `is_lenient`."""
    native, traits = row["native"], {IS_LENIENT} if row["is_lenient"] else set()
    size, scale = (int(each or 0) for each in found.groups()) if (found := _SIZE.search(native)) else (0, 0)
    name, is_narrower = _SIZE.sub("", native), False
    if name.endswith("[]"):
        datatype, is_narrower = types.VARIANT, True
    elif name == "numeric":
        # A value that this type does not hold is rejected when it is read, and never rounded.
        fits = 0 <= scale <= size <= types.MAX_PRECISION and size
        datatype = types.decimal(size, scale) if fits else replace(_ANY_NUMBER, scale=min(max(scale, 0), 18))
        if not found:
            datatype, traits = _ANY_NUMBER, {HOLDS_ANY_NUMBER}
        is_narrower = bool(found) and not 0 <= scale <= size
    elif name in ("character varying", "character") and size:
        datatype, is_narrower = types.varchar(size), name == "character"
        native = f"CHAR({size})" if is_narrower else native
    elif name in _NAMED:
        datatype, is_narrower = _NAMED[name], bool(found) and size < _MICROSECONDS
    else:
        datatype, is_narrower = _NARROWER.get(name, types.TEXT), True
    return TableColumn(
        Exact(row["name"]),
        datatype,
        native,
        is_narrower,
        row["default"],
        traits=frozenset(traits),
        comment=row["comment"] or "",
    )
