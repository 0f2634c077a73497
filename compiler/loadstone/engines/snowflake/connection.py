"""A session on Snowflake, through its connector."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.engines.base import Connection, Reply, import_driver, with_backoff
from loadstone.engines.snowflake.engine import PARTS
from loadstone.engines.snowflake.errors import cause, explain, is_not_found, is_transient, parent_of
from loadstone.engines.snowflake.profile import SnowflakeProfile
from loadstone.engines.snowflake.types import result_column, table_column
from loadstone.schema.model import TableColumn
from loadstone.sql.statement import StatementKind, Value

_NEVER_CANCELLED = (StatementKind.COMMIT, StatementKind.ROLLBACK, StatementKind.DROP)


class SnowflakeConnection(Connection):
    profile: SnowflakeProfile

    def _prepare(self) -> None:
        self.profile.stop_metadata_probe()
        self._driver = import_driver("snowflake.connector", "snowflake")

    def _connect(self) -> None:
        self._running: StatementKind | None = None
        self._schemas: set[str] = set()  # known to exist
        arguments = self.profile.arguments(self.access.root)
        try:
            self._connection = with_backoff(lambda: self._driver.connect(**arguments), is_transient)
        except (self._driver.Error, OSError, ValueError, TypeError) as error:  # The last three: a bad key.
            where = self.profile.account or self.profile.connection_name
            raise StartError(f"cannot sign in to Snowflake ({where}): {cause(error)}") from error
        self._use_own_schema()

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        # Our names are always quoted. A hook that names its schema plainly is left to move into it.
        if kind is not StatementKind.ENSURE_SCHEMA or not subject.startswith('"'):
            return self._execute(sql, kind, subject)
        # Creating a schema moves the session into it, and so perhaps away from the ledger's database.
        home = parent_of(subject) and self.execute("SELECT CURRENT_DATABASE() AS name").rows[0]["name"]
        reply = self._execute(sql, kind, subject)
        if home:
            self.execute(f"USE DATABASE {self.dialect.sql.name(Exact(home))}")
        self._use_own_schema()
        return reply

    def _execute(self, sql: str, kind: StatementKind, subject: str) -> Reply:
        self._running = kind
        try:
            # An upload overwrites its own earlier attempt, so it alone is safe to repeat.
            is_upload = kind is StatementKind.UPLOAD
            return with_backoff(
                lambda: self._send(sql, kind), lambda error: is_upload and is_transient(error)
            )
        except (self._driver.Error, OSError) as error:
            raise self._refusal(error, kind, subject) from error
        finally:
            self._running = None

    def _send(self, sql: str, kind: StatementKind) -> Reply:
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            if kind is StatementKind.WRITE:
                return Reply(changed=cursor.rowcount or 0)
            names = [field.name.lower() for field in cursor.description or ()]
            return Reply([dict(zip(names, row, strict=True)) for row in cursor.fetchall()])

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        try:
            with self._connection.cursor() as cursor:
                cursor.execute(query)
                yield from cursor
        except (self._driver.Error, OSError) as error:
            raise self._refusal(error, StatementKind.QUERY) from error

    def _refusal(self, error: Exception, kind: StatementKind, subject: str = "") -> WarehouseError:
        return WarehouseError(explain(error, kind, subject, self.profile.role, self.profile.database))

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
            raise self._refusal(error, StatementKind.QUERY) from error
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
        if running and running not in _NEVER_CANCELLED:
            with suppress(self._driver.Error, OSError):
                self._send(
                    f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(self._connection.session_id)})",
                    StatementKind.OTHER,
                )

    def writing(self) -> AbstractContextManager[object]:
        """Snowflake's sessions can write side by side."""
        return nullcontext()

    def close(self) -> None:
        # Snowflake ends an abandoned session by itself, and drops its temporary objects then.
        with suppress(self._driver.Error, OSError):
            self._connection.close()
