"""A session on Snowflake, through its connector, and what the connector's errors mean."""

import glob
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.engines.base import PAUSES, Connection, Reply, import_driver, with_backoff
from loadstone.engines.snowflake.engine import PARTS
from loadstone.engines.snowflake.profile import SnowflakeProfile
from loadstone.engines.snowflake.tables import result_column, table_column
from loadstone.schema.model import TableColumn
from loadstone.sql.statement import StatementKind, Value

# By name, because the connector is imported only when it is needed.
_TRANSIENT = {
    *("OperationalError", "ConnectionError", "TimeoutError", "RequestTimeoutError", "TooManyRequests"),
    *("InternalServerError", "BadGatewayError", "ServiceUnavailableError", "GatewayTimeoutError"),
    *("OtherHTTPRetryableError", "RequestExceedMaxRetryError"),
}
_NOT_FOUND = (2003, 2043)  # from DESCRIBE and from SHOW. Or not authorized: Snowflake does not say which
_TOO_MANY_WAITERS = 625  # for a lock. The statement is refused before it changes anything

_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
# What each kind of statement needs, on its subject or on the schema that holds that.
_GRANTS = {
    StatementKind.CREATE_WORK_TABLE: "USAGE ON SCHEMA {parent}",
    StatementKind.CREATE_STAGE: "USAGE ON SCHEMA {parent}",
    StatementKind.CREATE_TABLE: "USAGE, CREATE TABLE ON SCHEMA {parent}",
    StatementKind.ENSURE_TABLE: "USAGE, CREATE TABLE ON SCHEMA {parent}",
    StatementKind.CREATE_FUNCTION: "USAGE, CREATE FUNCTION ON SCHEMA {parent}",
    StatementKind.ALTER_TABLE: "OWNERSHIP ON TABLE {subject}",
    StatementKind.WRITE: "SELECT, INSERT, UPDATE, DELETE ON TABLE {subject}",
}
_LOCKED = re.compile(r"has locked table '.+?' in transaction (-?\d+)")
_UNSEEN = {"Database": "USAGE ON DATABASE", "Schema": "USAGE ON SCHEMA"}


def is_transient(error: Exception) -> bool:
    """A refused sign-in is not: trying it again could lock the user out."""
    # From 5.0, only its text tells an unreachable host from a wrong password.
    is_unreachable = "HTTP request failed" in str(error)
    return is_unreachable or any(kind.__name__ in _TRANSIENT for kind in type(error).__mro__)


def is_not_found(error: BaseException | None) -> bool:
    return getattr(error, "errno", None) in _NOT_FOUND


def cause(error: Exception) -> str:
    return " ".join(str(getattr(error, "raw_msg", None) or error).split())


def parent_of(name: str) -> str:
    """A qualified name less its last part; nothing for a bare one."""
    return ".".join(re.findall(_NAME, name)[:-1])


def explain(error: Exception, kind: StatementKind, subject: str, profile: SnowflakeProfile) -> str:
    """The cause and, where a lock is held or the role lacks something, what would mend it."""
    text = cause(error)
    if locked := _LOCKED.search(text):
        return (
            f"{text.rstrip('.')}. Run again once that transaction has ended, or raise `lock_timeout` in the "
            f"profile from {profile.seconds_for_a_lock} seconds. If its run is dead, end it with: "
            f"SELECT SYSTEM$ABORT_TRANSACTION({locked[1]})"
        )
    needed = _needed(text, kind, subject, profile.database or "<database>")
    if needed is None:
        return text
    advice, grant = needed
    return f"{text.rstrip('.')}. {advice}: GRANT {grant} TO ROLE {profile.role or '<role>'}"


def _needed(text: str, kind: StatementKind, subject: str, database: str) -> tuple[str, str] | None:
    if "No active warehouse" in text:
        return (
            "Set `warehouse` in the profile, and have an administrator run",
            "USAGE ON WAREHOUSE <warehouse>",
        )
    if "does not have a current database" in text:
        return "Set `database` in the profile, and have an administrator run", f"USAGE ON DATABASE {database}"
    if unseen := re.search(r"(Database|Schema|Table|Object) '(.+?)' does not exist or not authorized", text):
        grant = f"{_UNSEEN.get(unseen[1], 'SELECT ON TABLE')} {unseen[2]}"
        return "If it exists, have an administrator run", grant
    denied = re.search(r"Insufficient privileges to operate on (table|view) '(.+?)'", text)
    if denied and kind in (StatementKind.CREATE_WORK_TABLE, StatementKind.QUERY):
        return "Have an administrator run", f"SELECT ON {denied[1].upper()} {denied[2]}"
    if "Insufficient privileges" not in text and "has no privileges on it" not in text:
        return None
    parent = parent_of(subject)
    if kind in (StatementKind.CREATE_SCHEMA, StatementKind.ENSURE_SCHEMA):
        return "Have an administrator run", f"CREATE SCHEMA ON DATABASE {parent or database}"
    grant = _GRANTS.get(kind, "")
    is_known = parent if "{parent}" in grant else grant and subject
    return ("Have an administrator run", grant.format(subject=subject, parent=parent)) if is_known else None


_NEVER_CANCELLED = (StatementKind.COMMIT, StatementKind.ROLLBACK, StatementKind.DROP)


class SnowflakeConnection(Connection):
    may_lag = True  # unless the whole account has READ_CONSISTENCY_MODE = 'GLOBAL'
    profile: SnowflakeProfile

    def _prepare(self) -> None:
        self.profile.stop_metadata_probe()
        self._driver = import_driver("snowflake.connector", "snowflake")

    def _connect(self) -> None:
        self._running: StatementKind | None = None
        self._interrupted = threading.Event()
        self._schemas: set[str] = set()  # known to exist
        arguments = self.profile.arguments(self.options.root, self._driver.__version__)
        try:
            self._connection = with_backoff(lambda: self._driver.connect(**arguments), is_transient)
        except (self._driver.Error, OSError, ValueError, TypeError) as error:  # The last three: a bad key.
            where = self.profile.account or self.profile.connection_name
            raise StartError(f"cannot sign in to Snowflake ({where}): {cause(error)}") from error
        self._use_own_schema()

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        # Our own subject is always quoted. A hook that names its schema plainly is left to move into it.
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
        def may_repeat(error: Exception) -> bool:
            # An upload overwrites its own earlier attempt, so it alone is safe to repeat.
            return kind is StatementKind.UPLOAD and is_transient(error)

        self._interrupted.clear()
        self._running = kind
        try:
            with self._translated(kind, subject):
                if kind is StatementKind.WRITE:
                    return self._write(sql)
                return with_backoff(lambda: self._send(sql, kind), may_repeat)
        finally:
            self._running = None

    def _write(self, sql: str) -> Reply:
        """Tries a lock's full queue again, for as long as it would have waited in it."""
        left, pauses = float(self.profile.seconds_for_a_lock), chain(PAUSES, repeat(PAUSES[-1]))
        while True:
            try:
                return self._send(sql, StatementKind.WRITE)
            except self._driver.Error as error:
                left -= (pause := next(pauses))
                if error.errno != _TOO_MANY_WAITERS or left < 0 or self._interrupted.wait(pause):
                    raise

    def _send(self, sql: str, kind: StatementKind) -> Reply:
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            if kind is StatementKind.WRITE:
                return Reply(changed=cursor.rowcount or 0)
            names = [field.name.lower() for field in cursor.description or ()]
            return Reply([dict(zip(names, row, strict=True)) for row in cursor.fetchall()])

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        with self._translated(StatementKind.QUERY), self._connection.cursor() as cursor:
            cursor.execute(query)
            yield from cursor

    @contextmanager
    def _translated(self, kind: StatementKind, subject: str = "") -> Iterator[None]:
        try:
            yield
        except (self._driver.Error, OSError) as error:
            raise WarehouseError(explain(error, kind, subject, self.profile)) from error

    def _use_own_schema(self) -> None:
        """In users' SQL, a bare table is in the output's schema."""
        with suppress(WarehouseError):  # The schema does not exist before the first load.
            self.execute(f"USE SCHEMA {self.dialect.sql.name(self.options.output.schema)}")

    def describe(self, table: TableName) -> list[TableColumn] | None:
        rows = self._rows_if_found(f"DESCRIBE TABLE {self.dialect.sql.table(table)}")
        return None if rows is None else [*map(table_column, rows)]

    def describe_query(self, query: str) -> list[TableColumn]:
        self._use_own_schema()
        with self._translated(StatementKind.QUERY), self._connection.cursor() as cursor:
            fields = cursor.describe(f"SELECT * FROM (\n{query}\n)")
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
        self._interrupted.set()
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
        # Its finalizer sets a context variable, which crashes Python 3.11 if another is being set just then.
        self._connection.auto_cleanup = False
