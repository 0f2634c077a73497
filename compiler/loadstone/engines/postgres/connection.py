"""A session on PostgreSQL, through psycopg."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import TableName
from loadstone.engines.base import PAUSES, Connection, Reply, import_driver
from loadstone.engines.postgres.profile import PostgresProfile
from loadstone.engines.postgres.tables import table_column
from loadstone.schema.model import TableColumn
from loadstone.sql.statement import StatementKind, Value

_OLDEST_VERSION = 16  # the first with PG_INPUT_IS_VALID
_ROWS_A_FETCH = 2_048
# Verdicts and locks depend on these, so no default of a server, a database or a role may decide them.
_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "bytea_output": "hex",
    "extra_float_digits": "1",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": "read committed",
    "jit": "off",  # It takes longer to compile a job's checks than they take to run.
}
_LOOKUPS = {StatementKind.ENSURE_SCHEMA: "TO_REGNAMESPACE", StatementKind.ENSURE_TABLE: "TO_REGCLASS"}
_MADE_MEANWHILE = ("23505", "42P06", "42P07", "42710")
_ADVICE = {
    "55P03": "Run again once the other transaction has ended, or raise `lock_timeout` in the profile",
    "42501": "docs/engines/postgres.md lists the privileges that a load needs",
}
_NEVER_CANCELLED = (StatementKind.COMMIT, StatementKind.ROLLBACK, StatementKind.DROP)


def cause(error: Any) -> str:
    """Without the excerpt of our own SQL, or the row of a COPY."""
    parts = (error.diag.message_primary or str(error), error.diag.message_detail, _ADVICE.get(error.sqlstate))
    return ". ".join(" ".join(part.split()).rstrip(".") for part in parts if part)


class PostgresConnection(Connection):
    profile: PostgresProfile

    def _prepare(self) -> None:
        self._driver = import_driver("psycopg", "postgres")

    def _connect(self) -> None:
        self._running: StatementKind | None = None
        self._batches: Iterator[Any] = iter(())
        try:
            self._connection = self._open()
            self._configure()
        except (self._driver.Error, WarehouseError) as error:
            reason = error if isinstance(error, WarehouseError) else cause(error)
            raise StartError(f"cannot connect to PostgreSQL: {reason}") from error

    def _open(self) -> Any:
        arguments = self.profile.arguments(self.options.root)
        arguments |= {"autocommit": True, "prepare_threshold": None, "client_encoding": "UTF8"}
        for attempt in range(self.profile.retries):
            try:
                return self._driver.connect(**arguments)
            except self._driver.OperationalError as error:
                if "authentication failed" in str(error):  # Trying again could lock the user out.
                    raise
            time.sleep(PAUSES[min(attempt, len(PAUSES) - 1)])
        return self._driver.connect(**arguments)

    def _configure(self) -> None:
        info, sql, profile = self._connection.info, self.dialect.sql, self.profile
        version, encoding = info.server_version // 10_000, info.parameter_status("server_encoding")
        if version < _OLDEST_VERSION or encoding != "UTF8":
            self.close()
            raise WarehouseError(
                f"it is version {version} with the encoding {encoding}, and Loadstone needs "
                f"{_OLDEST_VERSION} or later, with UTF8"
            )
        # In users' SQL, a bare table is in the output's schema.
        path = f"{sql.name(self.options.output.schema)}, {profile.search_path or 'public'}"
        settings = _SETTINGS | {"search_path": path, "lock_timeout": f"{profile.lock_timeout}s"}
        for name, value in (settings | ({"role": profile.role} if profile.role else {})).items():
            self._connection.execute("SELECT SET_CONFIG(%s, %s, FALSE)", (name, value))

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        if "\0" in sql:  # The driver would send only what stands before it.
            raise WarehouseError("a statement holds a NUL character, which PostgreSQL takes in no text")
        with self._running_as(kind):
            if kind is StatementKind.BULK_INSERT:
                return self._copy(sql)
            if kind in _LOOKUPS and subject:
                return self._ensure(sql, kind, subject)
            cursor = self._connection.execute(sql)
            if kind is StatementKind.COMMIT and cursor.statusmessage != "COMMIT":
                raise WarehouseError("the transaction had failed, and was rolled back")
            if kind is StatementKind.WRITE:
                return Reply(changed=max(cursor.rowcount, 0))
            names = [column.name.lower() for column in cursor.description or ()]
            return Reply([dict(zip(names, row, strict=True)) for row in cursor] if names else [])

    @contextmanager
    def _running_as(self, kind: StatementKind) -> Iterator[None]:
        self._running = kind
        try:
            yield
        except self._driver.Error as error:
            raise WarehouseError(cause(error)) from error
        finally:
            self._running = None

    def _ensure(self, sql: str, kind: StatementKind, subject: str) -> Reply:
        """IF NOT EXISTS needs the privilege to create, and fails where another session is creating it too."""
        ((found,),) = self._connection.execute(f"SELECT {_LOOKUPS[kind]}(%s)", (subject,))
        try:
            if not found:
                with self._connection.transaction():  # A savepoint, inside a load's.
                    self._connection.execute(sql)
        except self._driver.Error as error:
            if error.sqlstate not in _MADE_MEANWHILE:
                raise
            self._connection.execute(sql)
        return Reply()

    def _copy(self, sql: str) -> Reply:
        from loadstone.engines.postgres.copying import as_csv

        with self._connection.cursor() as cursor:
            with cursor.copy(sql) as copy:
                for block in map(as_csv, self._batches):
                    if self._running is None:
                        raise WarehouseError("the COPY was cancelled")
                    copy.write(block)
            return Reply(changed=cursor.rowcount)

    def streamed(self, batches: Iterator[Any]) -> AbstractContextManager[Mapping[str, Value]]:
        self._batches = batches
        return nullcontext({})

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        with self._running_as(StatementKind.QUERY), self._connection.cursor() as cursor:
            in_chunks = self._driver.capabilities.has_stream_chunked()
            yield from cursor.stream(query, size=_ROWS_A_FETCH if in_chunks else 1)

    def batches(self, query: str) -> Iterator[Any]:
        """COPY spares making a Python object of each value."""
        from loadstone.engines.postgres.copying import from_csv

        session = self._connection
        with self._running_as(StatementKind.QUERY), session.transaction(), session.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            with cursor.copy(f"COPY (\n{query}\n) TO STDOUT (FORMAT csv)") as copy:
                yield from from_csv(copy, cursor.pgresult.nfields)

    def describe(self, table: TableName) -> list[TableColumn] | None:
        sql = self.dialect.sql
        return self._describe(table=sql.quote(sql.table(table))) or None

    def describe_query(self, query: str) -> list[TableColumn]:
        with self._running_as(StatementKind.QUERY):
            # Asked for binary rows, the server takes one statement only.
            cursor = self._connection.execute(
                f"SELECT * FROM (\n{query}\n) AS described LIMIT 0", binary=True
            )
        quote, result = self.dialect.sql.quote, cursor.pgresult
        fields = [
            f"({at}, {quote(column.name)}, {result.ftype(at)}, {result.fmod(at)})"
            for at, column in enumerate(cursor.description)
        ]
        return self._describe(table=None, fields=fields)

    def _describe(self, **context: object) -> list[TableColumn]:
        return [*map(table_column, self.execute(self.dialect.sql.statement("describe", **context).sql).rows)]

    def interrupt(self) -> None:
        if self._running and self._running not in _NEVER_CANCELLED:
            self._running = None
            with suppress(self._driver.Error):
                self._connection.cancel_safe(timeout=self.profile.connect_timeout or 10)

    def writing(self) -> AbstractContextManager[object]:
        """Sessions can write side by side."""
        return nullcontext()

    def close(self) -> None:
        self._connection.close()
