"""A session on Snowflake, through its connector."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.engines.base import Connection, ConnectionOptions, Reply, import_driver, with_backoff
from loadstone.engines.snowflake.dialect import PARTS
from loadstone.engines.snowflake.errors import cause, explain, is_not_found, is_transient
from loadstone.engines.snowflake.profile import login_arguments, stop_metadata_probe
from loadstone.engines.snowflake.types import result_column, table_column
from loadstone.schema.model import TableColumn
from loadstone.sql.dialect import Dialect
from loadstone.sql.statement import Value

_CHANGING_ROWS = ("INSERT", "UPDATE", "DELETE", "MERGE")
_NEVER_CANCELLED = ("COMMIT", "ROLLBACK", "DROP")
_SCHEMA_CREATION = re.compile(r'CREATE SCHEMA IF NOT EXISTS "(?:[^"]|"")+"(?P<in_database>[.])?')


class SnowflakeConnection(Connection):
    def __init__(self, access: ConnectionOptions, dialect: Dialect) -> None:
        super().__init__(access, dialect)
        self._settings = access.output.settings()
        stop_metadata_probe(self._settings)
        self._driver = import_driver("snowflake.connector", "snowflake")
        self._running: str | None = None
        self._connect()

    def _connect(self) -> None:
        self._schemas: set[str] = set()  # known to exist
        arguments = login_arguments(self._settings, self.access.root)
        try:
            self._connection = with_backoff(lambda: self._driver.connect(**arguments), is_transient)
        except (self._driver.Error, OSError, ValueError, TypeError) as error:  # The last three: a bad key.
            where = arguments.get("account") or arguments["connection_name"]
            raise StartError(f"cannot sign in to Snowflake ({where}): {cause(error)}") from error
        self._use_own_schema()

    def execute(self, sql: str) -> Reply:
        creation = _SCHEMA_CREATION.match(sql)
        if not creation:
            return self._execute(sql)
        # Creating a schema moves the session into it, and so perhaps away from the ledger's database.
        home = creation["in_database"] and self._execute("SELECT CURRENT_DATABASE() AS name").rows[0]["name"]
        reply = self._execute(sql)
        if home:
            self._execute(f"USE DATABASE {self.dialect.sql.name(Exact(home))}")
        self._use_own_schema()
        return reply

    def _execute(self, sql: str) -> Reply:
        self._running = sql
        try:
            # An upload overwrites its own earlier attempt, so it alone is safe to repeat.
            is_upload = sql.startswith("PUT ")
            return with_backoff(lambda: self._send(sql), lambda error: is_upload and is_transient(error))
        except (self._driver.Error, OSError) as error:
            raise self._refusal(error, sql) from error
        finally:
            self._running = None

    def _send(self, sql: str) -> Reply:
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            if sql.startswith(_CHANGING_ROWS):
                return Reply(changed=cursor.rowcount or 0)
            names = [field.name.lower() for field in cursor.description or ()]
            return Reply([dict(zip(names, row, strict=True)) for row in cursor.fetchall()])

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        try:
            with self._connection.cursor() as cursor:
                cursor.execute(query)
                yield from cursor
        except (self._driver.Error, OSError) as error:
            raise self._refusal(error, query) from error

    def _refusal(self, error: Exception, sql: str) -> WarehouseError:
        role, database = self._settings.get("role"), self._settings.get("database")
        return WarehouseError(explain(error, sql, role, database))

    def _use_own_schema(self) -> None:
        """In users' SQL, a bare table is in the output's schema."""
        with suppress(WarehouseError):  # The schema does not exist before the first load.
            self.execute(f"USE SCHEMA {self.dialect.sql.name(self.access.output.schema)}")

    def describe(self, table: TableName) -> list[TableColumn] | None:
        rows = self._rows_if_found(f"DESCRIBE TABLE {self.dialect.sql.table(table)}")
        return None if rows is None else [*map(table_column, rows)]

    def describe_query(self, query: str) -> list[TableColumn]:
        self._use_own_schema()
        try:
            with self._connection.cursor() as cursor:
                fields = cursor.describe(f"SELECT * FROM (\n{query}\n)")
        except (self._driver.Error, OSError) as error:
            raise self._refusal(error, query) from error
        type_names = self._driver.constants.FIELD_ID_TO_NAME
        return [result_column(field, type_names[field.type_code]) for field in fields]

    def has_schema(self, table: TableName) -> bool:
        sql, name = self.dialect.sql, table.schema or ""
        path, stored = (
            sql.table(TableName(table.parts[:-1])),
            name if isinstance(name, Exact) else sql.fold(name),
        )
        if path not in self._schemas:
            database = f" {sql.name(table.database)}" if table.database else ""
            rows = self._rows_if_found(f"SHOW TERSE SCHEMAS LIKE {sql.quote(stored)} IN DATABASE{database}")
            # LIKE ignores case, and takes `_` for any character.
            if any(row["name"] == stored for row in rows or ()):
                self._schemas.add(path)
        return path in self._schemas

    def _rows_if_found(self, sql: str) -> list[dict[str, Any]] | None:
        try:
            return self.execute(sql).rows
        except WarehouseError as error:
            if is_not_found(error.__cause__):
                return None
            raise

    def staged(self, parts: Sequence[Path], name: str) -> AbstractContextManager[Mapping[str, Value]]:
        """The script itself uploads the parts, and drops their stage."""
        return nullcontext({PARTS: f"{glob.escape(parts[0].parent.resolve().as_posix())}/*.parquet"})

    def interrupt(self) -> None:
        running = self._running
        if running and not running.startswith(_NEVER_CANCELLED):
            with suppress(self._driver.Error, OSError):
                self._send(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(self._connection.session_id)})")

    def reconnect(self, *, wholly: bool = False) -> None:
        self.close()
        self._connect()

    def close(self) -> None:
        # Snowflake ends an abandoned session by itself, and drops its temporary objects then.
        with suppress(self._driver.Error, OSError):
            self._connection.close()


WAREHOUSE = SnowflakeConnection
