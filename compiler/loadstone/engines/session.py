"""Executes statements on a warehouse: fills their placeholders, and keeps what was sent."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from loadstone.core.errors import WarehouseError
from loadstone.core.secrets import mask
from loadstone.core.stopping import Stop
from loadstone.engines.base import Connection, Reply
from loadstone.sql.statement import Statement, Value, as_text

_ROWS_A_STATEMENT = 500
_SECONDS_TO_RECORD = 5


class Session:
    def __init__(
        self, connection: Connection, stop: Stop | None = None, log: Callable[[str], object] | None = None
    ) -> None:
        """`log` is given each statement before it is sent."""
        self.connection = connection
        self.dialect = connection.dialect
        options = connection.options
        self.values: dict[str, Value] = {"run_id": options.run_id, "schema": options.output.schema}
        self.stop = stop or Stop()
        self._log = log

    def check_not_stopped(self) -> None:
        self.stop.check()

    @contextmanager
    def unstopped(self) -> Iterator["Session"]:
        """For recording how a job ended. After a stop, that has a few seconds."""
        session = Session(self.connection, log=self._log)
        deadline = threading.Timer(_SECONDS_TO_RECORD, session.stop.set)
        if self.stop.is_set():
            deadline.start()
        else:
            session.stop = self.stop
        try:
            yield session
        finally:
            deadline.cancel()

    def execute(self, statement: Statement, **values: Value) -> Reply:
        self.check_not_stopped()
        if statement.schema_of and self.connection.has_schema(statement.schema_of):
            return Reply()
        return self._send(statement, self.bind(statement, **values), values)

    def execute_all(self, statements: Iterable[Statement], **values: Value) -> int:
        """The rows that they changed."""
        return sum(self.execute(statement, **values).changed for statement in statements)

    def insert(self, statement: Statement, rows: Sequence[Mapping[str, Value]], **values: Value) -> None:
        for sql in self.bind_rows(statement, rows, **values):
            self.check_not_stopped()
            self._send(statement, sql, values)

    def bind_rows(
        self, statement: Statement, rows: Sequence[Mapping[str, Value]], **values: Value
    ) -> list[str]:
        batches = (rows[at : at + _ROWS_A_STATEMENT] for at in range(0, len(rows), _ROWS_A_STATEMENT))
        return [statement.bind(self.dialect.sql.quote, self.values | values, batch) for batch in batches]

    def read(self, statement: Statement) -> Reply:
        """A look at the warehouse that is no part of the job's script."""
        self.check_not_stopped()
        return self.connection.execute(self.bind(statement), statement.kind, statement.subject)

    def tidy(self, statements: Iterable[Statement], **values: Value) -> None:
        """Runs each one even after a failure or an interrupt, whose own error is the one to report."""
        for statement in statements:
            with suppress(WarehouseError):
                self._send(statement, self.bind(statement, **values), values)

    def bind(self, statement: Statement, **values: Value) -> str:
        return statement.bind(self.dialect.sql.quote, self.values | values)

    def _send(self, statement: Statement, sql: str, values: dict[str, Value]) -> Reply:
        if self._log:
            self._log(mask(as_text(sql, statement.comment)))
        subject = self.bind(Statement(statement.subject), **values)
        return self.connection.execute(sql, statement.kind, subject)
