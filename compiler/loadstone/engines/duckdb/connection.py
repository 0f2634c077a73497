"""A session on a DuckDB file, which one process holds at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import duckdb

from loadstone.core.errors import OutOfMemoryError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.engines.base import Connection, Reply
from loadstone.engines.duckdb.database import ORDER_KEEPING, DuckDbFile, cause
from loadstone.engines.duckdb.engine import DuckDbProfile
from loadstone.engines.duckdb.landing import PARTS
from loadstone.readers.native import literal_glob, logical_type
from loadstone.schema.model import TableColumn
from loadstone.sql.statement import StatementKind, Value

# The search for common subexpressions takes time in the square of the columns: minutes for thousands.
_FOR_LONG_STATEMENTS = "SET disabled_optimizers = 'in_clause,common_subexpressions'"
_LONG_STATEMENT = 100_000
# Left alone, DuckDB holds a work table in memory up to 80% of the machine's.
_SPARING_MIB_A_THREAD, _SLOW_MIB_A_THREAD = 360, 64
_SPARING_LIMIT = """
SELECT GREATEST(current_setting('threads'), 2) * {mib} * 1024 * 1024 AS bytes
WHERE bytes < parse_formatted_bytes(current_setting('memory_limit'))
  AND NOT EXISTS (FROM duckdb_tables() WHERE index_count > 0)  -- an index cannot spill
"""
# An update in place has DuckDB compress each touched row group again. To delete and insert costs only the
# rows themselves, whole, but a foreign key forbids it, and that needs an index.
_REINSERTS = "debug_force_update_to_del_and_insert"
_IS_WORTH_REINSERTING = """
SELECT 1 AS found FROM duckdb_tables()
WHERE database_name = current_database() AND lower(schema_name || '.' || table_name) = lower({name})
  AND index_count = 0 AND estimated_size > GREATEST(4 * {rows}, {row_group}) AND column_count <= 2 * {columns}
"""
_ROW_GROUP = 122_880
_OF_FILES = (duckdb.IOException, duckdb.InvalidInputException)
_ROWS_A_FETCH = 2_048
_WIDER = ("TIMESTAMP_NS", "TIME_NS", "TIMESTAMPTZ_NS", "HUGEINT", "VARIANT")


class DuckDbConnection(Connection):
    shares_settings = True
    profile: DuckDbProfile

    def _prepare(self) -> None:
        self._file = DuckDbFile(self.options, self.profile, self.dialect.sql)
        self._owns_file = True
        given = {*self.profile.settings, *self.profile.config_options}
        self._may_limit_memory = not given & {"memory_limit", "max_memory"}

    def _connect(self, *, detaches: bool = False) -> None:
        self._connection = self._file.connection(detaches=detaches)
        self._was_long = False
        self._wanted = {"preserve_insertion_order": True, _REINSERTS: False}
        self._in_force = dict(self._wanted)
        self._set_search_paths()

    def reconnect(self, *, wholly: bool = False) -> None:
        self._connection.close()
        self._connect(detaches=wholly)

    def _set_search_paths(self) -> None:
        """In users' SQL, a bare table is in the output's schema and a file's path starts at the project."""
        sql = self.dialect.sql
        self.execute(f"SET file_search_path = {sql.quote(str(self.options.root))}")
        with suppress(WarehouseError):  # The schema does not exist before the first load.
            self.execute(f"SET search_path = {sql.quote(sql.name(self.options.output.schema) + ',main')}")

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        try:
            if kind is not StatementKind.ROLLBACK:  # A failed transaction takes nothing else.
                self._tune(sql)
            cursor = self._connection.execute(sql)
            names, rows = [column[0] for column in cursor.description or ()], cursor.fetchall()
        except duckdb.OutOfMemoryException as error:
            raise OutOfMemoryError(cause(error)) from error
        except duckdb.Error as error:
            raise WarehouseError(cause(error)) from error
        if names == ["Count"]:
            return Reply(changed=rows[0][0] if rows else 0)
        return Reply([dict(zip(map(str.lower, names), row, strict=True)) for row in rows])

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        try:
            self._tune(query)
            cursor = self._connection.execute(query)
            while rows := cursor.fetchmany(_ROWS_A_FETCH):
                yield from rows
        except duckdb.Error as error:
            raise WarehouseError(cause(error)) from error

    def staged(self, parts: Sequence[Path], name: str) -> AbstractContextManager[Mapping[str, Value]]:
        return nullcontext({PARTS: f"{literal_glob(parts[0].parent)}/*.parquet"})

    def batches(self, query: str) -> Iterator[Any]:
        try:
            self._tune(query)
            yield from self._connection.sql(query).to_arrow_reader(2 * _ROWS_A_FETCH)
        except (duckdb.Error, OSError) as error:
            raise WarehouseError(str(error)) from error

    def _tune(self, sql: str) -> None:
        if (is_long := len(sql) > _LONG_STATEMENT) or self._was_long:
            self._connection.execute(_FOR_LONG_STATEMENTS if is_long else ORDER_KEEPING)
        for name, value in self._wanted.items() - self._in_force.items():
            self._connection.execute(f"SET SESSION {name} = {value}")
        self._was_long, self._in_force = is_long, dict(self._wanted)

    def describe(self, table: TableName) -> list[TableColumn] | None:
        try:
            return self._describe(self.dialect.sql.table(table))
        except WarehouseError as error:
            if "does not exist" in str(error) and isinstance(error.__cause__, duckdb.CatalogException):
                return None
            # Where no table has a name such as raw."json", DuckDB looks for a file of that name.
            if isinstance(error.__cause__, _OF_FILES) and not self._is_in_catalog(table):
                return None
            raise

    def _is_in_catalog(self, table: TableName) -> bool:
        name = self.dialect.sql.quote(f"{table.schema}.{table.name}".lower())
        where = f"lower(table_schema || '.' || table_name) = {name}"
        return bool(self.execute(f"SELECT 1 AS found FROM information_schema.tables WHERE {where}").rows)

    def describe_query(self, query: str) -> list[TableColumn]:
        self._set_search_paths()
        return self._describe(f"SELECT * FROM (\n{query}\n)")

    def _describe(self, relation: str) -> list[TableColumn]:
        return [self._column(row) for row in self.execute(f"DESCRIBE {relation}").rows]

    def _column(self, row: Mapping[str, Any]) -> TableColumn:
        native = row["column_type"]
        datatype = logical_type(native)
        own = self.dialect.sql.type_name(datatype).replace(" ", "")
        is_own = native in (own, *_WIDER) or native == "TIMESTAMP WITH TIME ZONE"
        return TableColumn(Exact(row["column_name"]), datatype, native, not is_own, row["default"])

    @contextmanager
    def sparing_memory(self, *, is_slow: bool = False) -> Iterator[None]:
        query = _SPARING_LIMIT.format(mib=_SLOW_MIB_A_THREAD if is_slow else _SPARING_MIB_A_THREAD)
        limits = self.execute(query).rows if self._may_limit_memory else []
        if limits:
            self.execute(f"SET memory_limit = '{limits[0]['bytes']} bytes'")
        try:
            yield
        finally:
            if limits:
                with suppress(WarehouseError):
                    self.execute("RESET memory_limit")

    def in_any_order(self) -> AbstractContextManager[None]:
        """Rows in order can leave row groups half full, which the next checkpoint writes all over again."""
        return self._setting("preserve_insertion_order", value=False)

    def updating(self, table: TableName, rows: int, columns: int) -> AbstractContextManager[None]:
        name = self.dialect.sql.quote(f"{table.schema}.{table.name}")
        query = _IS_WORTH_REINSERTING.format(name=name, rows=rows, columns=columns, row_group=_ROW_GROUP)
        return self._setting(_REINSERTS, value=bool(self.execute(query).rows))

    @contextmanager
    def _setting(self, name: str, *, value: bool) -> Iterator[None]:
        """Sent with the next statement, as a failed transaction takes no SET."""
        before, self._wanted[name] = self._wanted[name], value
        try:
            yield
        finally:
            self._wanted[name] = before

    def another_session(self) -> Self:
        session = super().another_session()
        session._owns_file = False
        return session

    def interrupt(self) -> None:
        with suppress(duckdb.ConnectionException):
            self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()
        if self._owns_file:
            self._file.close()
