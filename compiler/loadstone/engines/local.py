"""The engine inside this process, which reads local files and counts values whatever the warehouse is.

Other packages reach it only through this module.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from loadstone.core.errors import JobError, OutOfMemoryError, WarehouseError
from loadstone.core.stopping import on_break
from loadstone.engines.base import Connection, ConnectionOptions
from loadstone.engines.duckdb.batching import Batcher, OpenFiles
from loadstone.engines.duckdb.engine import DuckDbEngine
from loadstone.engines.duckdb.landing import DuckDbLanding, TextLanding
from loadstone.engines.duckdb.quality_sql import BINS, CellSql, TypedColumn, type_counts_query
from loadstone.engines.duckdb.scans import Batch
from loadstone.engines.session import Session
from loadstone.plan.model import Landing
from loadstone.readers.native import connect
from loadstone.schema.guess import TypeCounts
from loadstone.sql.script import Script
from loadstone.sql.statement import Statement
from loadstone.sql.steps import Phase, Role

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

__all__ = ["BINS", "CellSql", "LocalFiles", "TextLanding", "TypedColumn", "local_engine", "type_counts"]


_ROWS_A_PART = 1_000_000


def local_engine(scratch: Path | None = None, run_id: str = "local", root: Path | None = None) -> Connection:
    """An empty database in memory."""
    duckdb = DuckDbEngine()
    engine = duckdb.connect(ConnectionOptions(duckdb.output("local"), root or Path.cwd(), run_id, scratch))
    on_break(engine.interrupt)
    return engine


def type_counts(columns: Sequence[object], decimal: str, thousands: str | None) -> dict[str, TypeCounts]:
    """Which types each column's texts convert to. A column is `{"name", "has_marks", "texts", "counts"}`."""
    document = json.dumps(columns, ensure_ascii=False).encode(errors="replace").decode()
    with _shared_connection().cursor() as cursor:
        rows = cursor.execute(type_counts_query(decimal, thousands), [document]).fetchall()
    return {name: TypeCounts(*counts) for name, *counts in rows}


@cache
def _shared_connection() -> "DuckDBPyConnection":
    return connect()


class LocalFiles:
    """Reads files with DuckDB: the warehouse itself, or one that writes parts for another engine."""

    def __init__(self, columns: Landing, source: OpenFiles, folder: Path) -> None:
        self._columns = columns
        self._source = source
        self._folder = folder
        self._rows = 0

    def land(self, session: Session, script: Script) -> int:
        """Executes `script.landing`. Gives the number of records."""
        plan, judge = script.plan, script.statements(Phase.JUDGE)
        if script.dialect.capabilities.is_local:
            # The script holds the scan of one typical file, which gives way to that of the day's files.
            session.execute_all(script.statements(Role.DEFINE))
            expressions = session.dialect.expressions(plan.job.place(), script.functions)
            return self.scan(session, DuckDbLanding(plan, expressions), judge)
        send = self._stream if script.dialect.capabilities.streams_rows else self._upload
        records = send(session, script)
        session.execute_all(judge)
        (count,) = script.statements(Role.COUNT_LANDED)
        if (landed := int(session.execute(count).rows[0]["records"])) != records:
            raise JobError(f"the reader found {records:,} records, but the warehouse landed {landed:,}")
        return records

    def scan(
        self, session: Session, landing: DuckDbLanding | TextLanding, judge: Sequence[Statement] = ()
    ) -> int:
        """A file whose scan raises, or gives other than one row a line, is read again with more care."""
        text, failed_scans = TextLanding(self._columns, session.dialect.functions), Counter[str]()
        while True:
            batcher = Batcher(self._columns, self._source, self._folder, session.check_not_stopped)
            batch = batcher.batch(failed_scans)
            try:
                session.execute_all([*landing.land_batch(batch), *judge])
                counted = session.execute(landing.count_landed()).rows[0]
                if counted["rows"] != batcher.rows:
                    raise WarehouseError(
                        f"the reader found {batcher.rows:,} rows, but {counted['rows']:,} landed"
                    )
            except OutOfMemoryError:
                raise
            except WarehouseError:
                culprits = _misread_files(session, text, batch, batcher)
                if not culprits:
                    raise
                failed_scans.update(culprits)
                session.tidy(landing.clean())
            else:
                self._rows = batcher.rows
                return int(counted["records"])

    def _upload(self, remote: Session, script: Script) -> int:
        records, parts = self._export(remote, script.plan.job.load_batch_size or _ROWS_A_PART)
        with remote.connection.staged(parts, self._folder.name) as values:
            remote.values |= values
            remote.execute_all(script.statements(Phase.LAND))
        return records

    def _stream(self, remote: Session, script: Script) -> int:
        with local_engine(self._folder) as engine:
            landing = TextLanding(self._columns, engine.dialect.functions)
            records = self.scan(Session(engine, remote.stop), landing)
            with remote.connection.streamed(engine.batches(f"SELECT * FROM {landing.landed}")):
                remote.execute_all(script.statements(Phase.LAND))
        return records

    def _export(self, remote: Session, size: int) -> tuple[int, list[Path]]:
        """The number of records, and the Parquet parts of `size` rows that hold them: always one at least."""
        folder = self._folder / "parts"
        folder.mkdir()
        with local_engine(self._folder) as engine:
            local = Session(engine, remote.stop)
            landing = TextLanding(self._columns, local.dialect.functions)
            records, parts = self.scan(local, landing), list[Path]()
            for first_row in range(0, max(self._rows, 1), size):
                parts.append(folder / f"part_{len(parts):05}.parquet")
                local.execute(landing.export(str(parts[-1]), first_row, size))
        return records, parts


def _misread_files(session: Session, landing: TextLanding, batch: Batch, batcher: Batcher) -> set[str]:
    misread = set()
    for scan in batch.scans:
        for scanned in scan.files:
            try:
                rows = session.read(landing.probe(replace(scan, files=[scanned]))).rows[0]["rows"]
            except WarehouseError:
                rows = None
            if rows != batcher.surveys[scanned.file.name].rows:
                misread.add(scanned.file.name)
    return misread
