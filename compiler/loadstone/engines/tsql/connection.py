"""A session of Microsoft's driver, which Synapse and Azure SQL share."""

import copy
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, ClassVar, Self

from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.engines.base import Connection, ConnectionOptions, Reply, import_driver, with_backoff
from loadstone.engines.tsql.errors import cause, explain, is_transient, lost_a_race_to_create
from loadstone.engines.tsql.profile import Login
from loadstone.engines.tsql.types import HASHED, IDENTITY, IN_COLUMNSTORE, base_of, describe_type
from loadstone.engines.tsql.writes import CHANGED
from loadstone.schema.model import TableColumn
from loadstone.sql.dialect import Dialect
from loadstone.sql.statement import StatementKind

_TRAITS = {"distribution_ordinal": HASHED, "is_identity": IDENTITY, "columnstore_id": IN_COLUMNSTORE}
_ROWS_A_FETCH = 10_000


class TsqlConnection(Connection):
    is_distributed: ClassVar[bool] = False
    # In some languages, a DATETIME would take 2024-01-02 for the first of February.
    session_settings: ClassVar[tuple[str, ...]] = ("SET DATEFORMAT mdy",)

    def __init__(self, access: ConnectionOptions, dialect: Dialect) -> None:
        super().__init__(access, dialect)
        self.login = Login(dialect.name, access.output.settings())
        self._driver = import_driver("mssql_python", dialect.name)
        # A pooled connection would keep its temporary tables, and perhaps a transaction, after close.
        self._driver.pooling(enabled=False)
        self._write_lock = threading.Lock()
        self._connect()

    def _connect(self) -> None:
        self._running: Any = None
        self._interrupted = threading.Event()
        arguments, query_seconds = self.login.arguments(), self.login.seconds("query_timeout")
        try:
            # Synapse allows no DDL in a transaction, and without autocommit one is always open.
            self._connection = with_backoff(
                lambda: self._driver.connect(autocommit=True, **arguments), is_transient
            )
            self._connection.timeout = query_seconds
            for setting in self.session_settings:
                self.execute(setting)
        except (self._driver.Error, RuntimeError, WarehouseError) as error:
            raise StartError(f"cannot connect to {self.login.server}: {cause(error)}") from None

    @contextmanager
    def cursor(self, kind: StatementKind) -> Iterator[Any]:
        """For running one statement. The driver's error is not chained, as it may quote a secret."""
        try:
            self._running = self._connection.cursor()
            yield self._running
        except (self._driver.Error, RuntimeError, ValueError, OSError) as error:
            if not lost_a_race_to_create(kind, error):
                raise WarehouseError(explain(kind, error)) from None
        finally:
            running, self._running = self._running, None
            if running is not None:
                with suppress(self._driver.Error, RuntimeError):
                    running.close()

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        rows: list[dict[str, Any]] = []
        changed = 0
        with self.cursor(kind) as cursor:
            # With no parameters it runs directly, so temporary tables outlive it. MERGE needs the `;`.
            cursor.execute(f"{sql}\n;")
            changed = max(cursor.rowcount, 0)
            while True:  # A batch's later statements run, and report their errors, only as it is read.
                if cursor.description:
                    names = [column[0].lower() for column in cursor.description]
                    rows = [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
                if not cursor.nextset():
                    break
        return (
            Reply(changed=rows[0][CHANGED]) if rows and list(rows[0]) == [CHANGED] else Reply(rows, changed)
        )

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        with self.cursor(StatementKind.QUERY) as cursor:
            cursor.execute(query)
            while rows := cursor.fetchmany(_ROWS_A_FETCH):
                yield from map(tuple, rows)

    def describe(self, table: TableName) -> list[TableColumn] | None:
        sql = self.dialect.sql
        query = sql.statement(
            "describe", name=sql.quote(sql.table(table)), is_distributed=self.is_distributed
        )
        return [*map(_column, self.execute(query.sql).rows)] or None

    def describe_query(self, query: str) -> list[TableColumn]:
        sql = self.dialect.sql
        rows = self.execute(sql.statement("describe_query", query=sql.quote(query)).sql).rows
        if not all(row["name"] for row in rows):
            raise WarehouseError("a column of the query has no name: give each expression one with AS")
        return [*map(_column, rows)]

    def writing(self) -> AbstractContextManager[object]:
        # The ledger's locks would make this run's threads wait anyway, or deadlock.
        return self._write_lock

    def another_session(self) -> Self:
        session = copy.copy(self)
        session._connect()
        return session

    def reconnect(self, *, wholly: bool = False) -> None:
        self.close()
        self._connect()

    def check_not_interrupted(self) -> None:
        """For the work between statements, which the driver cannot cancel."""
        if self._interrupted.is_set():
            raise WarehouseError("interrupted before its commit, so nothing was loaded")

    def interrupt(self) -> None:
        self._interrupted.set()
        # The driver has no public way to ODBC's SQLCancel.
        with suppress(AttributeError, RuntimeError, self._driver.Error):
            self._running.hstmt._cancel()

    def close(self) -> None:
        with suppress(self._driver.Error, RuntimeError):
            self._connection.close()


def _column(row: Mapping[str, Any]) -> TableColumn:
    datatype, native, is_narrower = describe_type(
        base_of(row["system_type_name"]),
        row["max_length"],
        row["precision"],
        row["scale"],
        collation=row["collation_name"],
        mark=row.get("default_name") or "",
    )
    default = row.get("default_value")
    return TableColumn(
        Exact(row["name"]),
        datatype,
        native,
        is_narrower,
        default=None if default is None or default.strip("()").upper() == "NULL" else default,
        traits=frozenset(trait for key, trait in _TRAITS.items() if row.get(key)),
    )
