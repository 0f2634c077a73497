"""Azure SQL Database, which takes files through the driver's bulk insert."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loadstone.engines.base import Reply
from loadstone.engines.tsql.connection import TsqlConnection
from loadstone.engines.tsql.writes import CHANGED
from loadstone.readers.native import connect, literal_glob
from loadstone.sql.statement import StatementKind, Value

_ROWS_A_FETCH = 2048
_ROWS_A_BATCH = 50_000  # each is committed alone, which keeps the log small


class AzureSqlConnection(TsqlConnection):
    # A cancelled statement must end its transaction.
    session_settings = (*TsqlConnection.session_settings, "SET XACT_ABORT ON")
    _parts: Sequence[Path] = ()

    @contextmanager
    def staged(self, parts: Sequence[Path], name: str) -> Iterator[Mapping[str, Value]]:
        self._parts = parts
        try:
            yield {}
        finally:
            self._parts = ()

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        if kind is StatementKind.BULK_INSERT:
            return self._insert_bulk(subject)
        if kind is StatementKind.WRITE:
            # The driver's own count would be a trigger's, or under NOCOUNT none.
            sql = f"{sql}\n;\nSELECT ROWCOUNT_BIG() AS {CHANGED}"
        return super().execute(sql, kind)

    def _insert_bulk(self, table: str) -> Reply:
        """The driver writes this statement itself, and follows it with the rows."""
        with self.cursor(StatementKind.BULK_INSERT) as cursor:
            copied = cursor.bulkcopy(
                table, self._rows(), batch_size=_ROWS_A_BATCH, timeout=0, keep_nulls=True, table_lock=True
            )
        self.check_not_interrupted()
        return Reply(changed=copied["rows_copied"])

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        with connect() as engine:
            for part in self._parts:
                engine.execute("FROM read_parquet(?, hive_partitioning = false)", [literal_glob(part)])
                while not self._interrupted.is_set() and (rows := engine.fetchmany(_ROWS_A_FETCH)):
                    yield from rows


WAREHOUSE = AzureSqlConnection
