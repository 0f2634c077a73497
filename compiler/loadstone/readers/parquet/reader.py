"""Parquet, whose columns have types of their own. DuckDB reads those that it reads exactly.

The `small-parquet` benchmark justifies the scan, and one engine for all files.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from loadstone.core.errors import ReadError
from loadstone.readers.base import Head, ParquetScan, Reader, Record, Survey, check_column_count
from loadstone.readers.native import connect, literal_glob
from loadstone.readers.parquet.schema import (
    DECRYPT,
    SCHEMA_QUERY,
    Column,
    Leaf,
    Node,
    Unreadable,
    columns_of,
    refusal,
)
from loadstone.readers.spool import UnpackedFile
from loadstone.readers.streams import open_bytes, printable

_MAGIC, _ENCRYPTED_MAGIC = b"PAR1", b"PARE"
_SCAN = "read_parquet(?, hive_partitioning = false)"
_INT96_SCAN = "read_parquet(?, hive_partitioning = false, int96_as = 'struct')"
_VALUES_AT_ONCE = 50_000
_ENGINE_ERRORS = (duckdb.Error, UnicodeError)

_Row = Sequence[str | None]


class _Footer(NamedTuple):
    columns: tuple[Column, ...]
    rows: int


@cache
def _engine() -> duckdb.DuckDBPyConnection:
    """One for all files: opening it takes far longer than reading a small file does."""
    return connect(threads=1, enable_external_file_cache=False)


def _fetch(sql: str, path: Path) -> list[tuple[Any, ...]]:
    with _engine().cursor() as cursor:
        return cursor.execute(sql, [literal_glob(path)]).fetchall()


class ParquetReader(Reader):
    @cached_property
    def head(self) -> Head:
        return Head(tuple(column.file_column for column in self._footer.columns))

    @property
    def row_count(self) -> int:
        return self._footer.rows

    @property
    def native_types(self) -> list[str | None]:
        """As DuckDB spells them. None for one that it would not read exactly."""
        return [None if column.is_changed else column.native for column in self._footer.columns]

    def records(self) -> Iterator[Record]:
        nulls = frozenset(self.options.null_values or ())
        for line, row in enumerate(islice(self._rows(), self.options.limit), 1):
            if Unreadable in map(type, row):
                yield self._malformed(line, row)
            else:
                yield Record(line, [None if text in nulls else text for text in row] if nulls else row)

    def survey(self, scratch: Path) -> Survey | None:
        path = self._file.path
        if self.options.limit is not None or self._changed_by_duckdb(path):
            return None
        columns, rows = self._footer
        types = tuple(column.native for column in columns)
        texts = tuple(column.text_sql for column in columns)
        return Survey(ParquetScan(self.options.null_values or (), types, texts), path, 1, rows)

    def _malformed(self, line: int, row: _Row) -> Record:
        problem = next(
            f"column `{column.name}` holds {value.cause}"
            for column, value in zip(self._footer.columns, row, strict=True)
            if isinstance(value, Unreadable)
        )
        return Record(line, (), printable(",".join(text or "" for text in row)), problem)

    def _rows(self) -> Iterator[_Row]:
        """Where DuckDB meets an encoding or a value that it cannot decode, pyarrow takes over."""
        columns, done = self._footer.columns, 0
        path = self._file.path
        by_arrow = self._changed_by_duckdb(path)
        if torn := [column.name for column in by_arrow if column.needs_duckdb]:
            reason = "a variant, an interval or a geometry beside a value that DuckDB would round"
            raise refusal(reason, torn, is_valid=True)
        try:
            for row in self._read(path, by_arrow):
                yield row
                done += 1
            return
        except _ENGINE_ERRORS:
            by_arrow = [column for column in columns if not column.needs_duckdb]
        try:
            yield from islice(self._read(path, by_arrow), done, None)
        except _ENGINE_ERRORS as error:
            by_duckdb = [column.name for column in columns if column.needs_duckdb]
            raise refusal(self._reason(error, path), by_duckdb) from error

    def _read(self, path: Path, by_arrow: Sequence[Column]) -> Iterator[_Row]:
        columns, count = self._footer
        batch = self.options.extract_chunk_size or _VALUES_AT_ONCE // len(columns)
        numbers = {column.number for column in by_arrow}
        by_duckdb = [column for column in columns if column.number not in numbers]
        with ExitStack() as stack:
            rows: Iterator[_Row] = repeat((), count)
            if by_duckdb:
                cursor = stack.enter_context(_engine().cursor())
                texts = ", ".join(column.text_sql for column in by_duckdb)
                cursor.execute(f"SELECT {texts} FROM {_SCAN}", [literal_glob(path)])
                rows = chain.from_iterable(iter(partial(cursor.fetchmany, batch), []))
            if not by_arrow:
                yield from rows
                return
            # Loading pyarrow takes 0.3 s, and few files need it.
            from loadstone.readers.parquet.arrow import open_columns

            others = stack.enter_context(open_columns(path, by_arrow, batch))
            read = [*by_duckdb, *by_arrow]
            order = sorted(range(len(read)), key=lambda at: read[at].number)
            for row, more in _side_by_side(rows, others):
                values = (*row, *more)
                yield [values[at] for at in order]

    def _changed_by_duckdb(self, path: Path) -> list[Column]:
        """INT96 may hold nanoseconds, but Spark, which writes most of it, has none: so its values decide."""
        columns = self._footer.columns
        cut = {column.number: True for column in columns if Leaf.INT96 in column.leaves}
        if cut:
            tests = ", ".join(columns[number - 1].has_nanoseconds_sql for number in cut)
            with suppress(*_ENGINE_ERRORS):  # Then pyarrow reads them all, or gives the cause.
                cut = dict(zip(cut, _fetch(f"SELECT {tests} FROM {_INT96_SCAN}", path)[0], strict=True))
        return [column for column in columns if column.is_changed or cut.get(column.number)]

    @cached_property
    def _footer(self) -> _Footer:
        path = self._file.path
        try:
            nodes = tuple(map(Node._make, _fetch(SCHEMA_QUERY, path)))
            columns = columns_of(nodes)
            check_column_count(len(columns))
            if empty := [column.name for column in columns if not column.leaves]:
                raise refusal("a struct with no fields", empty, is_valid=True)
            [(rows,)] = _fetch(f"SELECT count(*) FROM {_SCAN}", path)
        except _ENGINE_ERRORS as error:
            raise self._footer_refusal(error, path) from error
        return _Footer(columns, rows)

    def _footer_refusal(self, error: Exception, path: Path) -> ReadError:
        with path.open("rb") as file:
            file.seek(-len(_MAGIC), os.SEEK_END)
            if file.read() != _MAGIC:
                return ReadError("the Parquet file is cut short, or is still being written; fetch it again")
        from loadstone.readers.parquet.arrow import footer_refusal

        return footer_refusal(path, self._reason(error, path))

    def _reason(self, error: Exception, path: Path) -> str:
        return str(error).replace(str(path.absolute()), self.path.name)

    @cached_property
    def _file(self) -> UnpackedFile:
        with open_bytes(self.path) as stream:
            start = stream.read(len(_MAGIC))
        if start == _ENCRYPTED_MAGIC:
            raise ReadError(f"the Parquet file is encrypted; {DECRYPT}")
        if start != _MAGIC:
            raise ReadError("the file is not Parquet; check `source.format`")
        return UnpackedFile(self.path)


def _side_by_side(
    rows: Iterator[_Row], columns: Sequence[Iterator[str | None]]
) -> Iterator[tuple[_Row, _Row]]:
    try:
        yield from zip(rows, zip(*columns, strict=True), strict=True)
    except UnicodeError:  # It is a ValueError too, but comes from DuckDB.
        raise
    except ValueError as error:
        raise refusal("its columns differ in length") from error
