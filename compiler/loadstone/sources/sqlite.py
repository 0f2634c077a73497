"""A SQLite file as a source. It does not enforce its columns' types, so a value may be rejected."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loadstone.core import datatypes as types
from loadstone.core.datatypes import DataType, TypeSpellingError, parse_type
from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.engines.base import text_batches
from loadstone.model.output import Output
from loadstone.schema.model import TableColumn
from loadstone.sources.databases import Database, Reading

if TYPE_CHECKING:
    from pyarrow import RecordBatch

SQLITE = "sqlite"

_QUERY = "temp.loadstone_query"
_ROWS_SAMPLED = 10_000
# The first word that a declared type holds decides, much as it does for SQLite itself.
_DECLARED = {
    "BOOL": types.BOOLEAN,
    r"(?<!PO)INT(?!ERVAL)": types.BIGINT,
    "CHAR|CLOB|TEXT|BLOB": types.TEXT,
    "JSON": types.VARIANT,
    "REAL|FLOA|DOUB": types.DOUBLE,
    "TIMESTAMPTZ|WITH TIME ZONE": types.TIMESTAMPTZ,
    "DATETIME|TIMESTAMP": types.TIMESTAMP,
    "DATE": types.DATE,
    "TIME": types.TIME,
}


class SqliteDatabase(Database):
    def __init__(self, output: Output, root: Path, query: str) -> None:
        super().__init__(output, root, query)
        if not (written := output.settings().get("path")):
            raise StartError("it needs `path`")
        if not (path := root / Path(str(written)).expanduser()).is_file():
            raise StartError(f"there is no file {path}")
        with _translated():
            address = f"{path.resolve().as_uri()}?mode=ro"
            self._connection = sqlite3.connect(address, uri=True, timeout=60, check_same_thread=False)
            if self.query:  # A view tells the declared types of its columns.
                self._connection.execute(f"CREATE VIEW {_QUERY} AS {self.query}")

    def describe(self, table: TableName | None) -> Sequence[TableColumn] | None:
        schema, _, name = _QUERY.rpartition(".") if table is None else ("main", "", table.name)
        if table and (table.schema or "main").lower() != "main":
            return None
        with _translated():
            query = "SELECT name, type FROM pragma_table_xinfo(?, ?) WHERE hidden <> 1"
            return [
                TableColumn(Exact(column), _declared(native.upper()) or self._sampled(table, column), native)
                for column, native in self._connection.execute(query, (name, schema)).fetchall()
            ] or None

    def _sampled(self, table: TableName | None, column: str) -> DataType:
        first = f"SELECT {_quoted(column)} AS value FROM {_named(table)} LIMIT {_ROWS_SAMPLED}"
        kinds = {
            kind for (kind,) in self._connection.execute(f"SELECT DISTINCT typeof(value) FROM ({first})")
        }
        if not (kinds := kinds - {"null"}) or kinds - {"integer", "real"}:
            return types.TEXT
        if "real" not in kinds:
            return types.BIGINT
        # One integer that no double holds, in any row, would change.
        name = _quoted(column)
        is_long = f"typeof({name}) = 'integer' AND {name} NOT BETWEEN -{2**53} AND {2**53}"
        found = self._connection.execute(f"SELECT 1 FROM {_named(table)} WHERE {is_long} LIMIT 1").fetchall()
        return types.TEXT if found else types.DOUBLE

    def fetch(self, readings: Sequence[Reading]) -> Iterator["RecordBatch"]:
        selects, values = [], []
        for number, reading in enumerate(readings):
            columns = "".join(f", {_quoted(column.name) if column else 'NULL'}" for column in reading.columns)
            query = f"SELECT {number}{columns} FROM {_named(reading.table)}"
            # Its dates are text, in whichever spelling they were written.
            if reading.since and reading.since[0].type.is_integer:
                query += f" WHERE {_quoted(reading.since[0].name)} >= ?"
                values.append(int(reading.since[1]))
            selects.append(query if reading.rows is None else f"SELECT * FROM ({query} LIMIT {reading.rows})")
        with _translated():
            rows = self._connection.execute("\nUNION ALL\n".join(selects), values)
            yield from text_batches([*map(_text, row)] for row in rows)

    def interrupt(self) -> None:
        with suppress(sqlite3.Error):
            self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()


def _declared(native: str) -> DataType | None:
    if sized := re.fullmatch(r"(?:DECIMAL|NUMERIC)\s*(\(.*\))", native):
        with suppress(TypeSpellingError):
            return parse_type(f"decimal{sized[1]}")
    return next((datatype for words, datatype in _DECLARED.items() if re.search(words, native)), None)


def _text(value: Any) -> str | None:
    """SQLite's own cast would keep 15 digits of a double."""
    if value is None or type(value) is str:
        return value
    return f"\\x{value.hex()}" if type(value) is bytes else repr(value)


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"  # In double quotes, a name that is gone would be a text.


def _named(table: TableName | None) -> str:
    return f"main.{_quoted(table.name)}" if table else _QUERY


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise WarehouseError(str(error)) from error
