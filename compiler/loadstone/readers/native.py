"""The embedded DuckDB that scans local files: how it is opened, and its type names as logical types."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loadstone.core import datatypes as types
from loadstone.core.datatypes import DataType, decimal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    # Otherwise a missing table is looked for among this program's variables.
    "python_enable_replacements": False,
    # Other tools that open the same warehouse file are often on an older DuckDB.
    "storage_compatibility_version": "v1.5.0",
}


def connect(database: str = ":memory:", read_only: bool = False, /, **config: Any) -> "DuckDBPyConnection":
    """A connection that downloads nothing, draws nothing, and is in UTC on all its cursors."""
    import duckdb

    connection = duckdb.connect(database, read_only=read_only, config=_SETTINGS | config)
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def literal_glob(path: Path) -> str:
    """The pattern that matches just this file, as DuckDB takes every path for a pattern."""
    return re.sub(r"[*?\[]", r"[\g<0>]", path.absolute().as_posix())


_NAMED = {
    "BOOLEAN": types.BOOLEAN,
    "TINYINT": types.SMALLINT,
    "UTINYINT": types.SMALLINT,
    "SMALLINT": types.SMALLINT,
    "USMALLINT": types.INTEGER,
    "INTEGER": types.INTEGER,
    "UINTEGER": types.BIGINT,
    "BIGINT": types.BIGINT,
    "UBIGINT": decimal(20, 0),
    # What SUM gives, so it must stay a number. A 39-digit value is rejected, not changed.
    "HUGEINT": decimal(types.MAX_PRECISION, 0),
    "UHUGEINT": decimal(types.MAX_PRECISION, 0),
    "FLOAT": types.DOUBLE,
    "DOUBLE": types.DOUBLE,
    "DATE": types.DATE,
    "TIME": types.TIME,
    "TIME_NS": types.TIME,
    "TIMESTAMP": types.TIMESTAMP,
    "TIMESTAMP_S": types.TIMESTAMP,
    "TIMESTAMP_MS": types.TIMESTAMP,
    "TIMESTAMP_NS": types.TIMESTAMP,
    "TIMESTAMP WITH TIME ZONE": types.TIMESTAMPTZ,
    "TIMESTAMPTZ": types.TIMESTAMPTZ,
    "TIMESTAMPTZ_NS": types.TIMESTAMPTZ,
    "JSON": types.VARIANT,
    "VARIANT": types.VARIANT,
}
_NESTED = ("STRUCT", "TUPLE", "MAP(", "UNION(")
_DECIMAL = re.compile(r"DECIMAL\((\d+), ?(\d+)\)")


def logical_type(native: str) -> DataType:
    """The closest type that loses nothing: `variant` for nested types, and `text` where none is closer."""
    name = native.upper()
    if name.endswith("]") or name.startswith(_NESTED):
        return types.VARIANT
    if match := _DECIMAL.fullmatch(name):
        return decimal(int(match[1]), int(match[2]))
    return _NAMED.get(name, types.TEXT)
