"""Snowflake's descriptions of columns, as logical types."""

import re
from collections.abc import Mapping
from typing import Any

from loadstone.core import datatypes as types
from loadstone.core.datatypes import DataType
from loadstone.core.names import Exact
from loadstone.engines.snowflake.generator import MAY_BE_COLLATED
from loadstone.engines.snowflake.tables import range_note
from loadstone.schema.model import TableColumn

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
    return TableColumn(Exact(row["name"]), datatype, row["type"], is_narrower, default, traits=traits)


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
