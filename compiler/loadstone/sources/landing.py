"""Lands a job's source in the warehouse and judges it, proving that no record was lost on the way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from loadstone.core.errors import JobError, OutOfMemoryError, WarehouseError
from loadstone.engines.duckdb.batching import Batcher
from loadstone.engines.duckdb.landing import DuckDbLanding, TextLanding
from loadstone.engines.duckdb.scans import Batch
from loadstone.engines.local import local_engine
from loadstone.engines.session import Session
from loadstone.plan.model import Landing
from loadstone.sources.base import SourceFacts
from loadstone.sources.files import FileSource
from loadstone.sql.script import Script
from loadstone.sql.statement import Statement

_ROWS_A_PART = 1_000_000


def land_and_judge(session: Session, script: Script, source: SourceFacts, scratch: Path) -> int:
    """The number of records that the verdicts must account for."""
    if not isinstance(source, FileSource):
        session.execute_all([*script.land, *script.judge])
        return _count_landed(session, script)
    with TemporaryDirectory(dir=scratch) as folder:
        files = LocalFiles(script.plan.landing, source, Path(folder))
        if script.dialect.capabilities.scans_local_files:
            landing = DuckDbLanding(script.plan, session.dialect.expressions(script.plan.job.place()))
            return files.scan(session, landing, script.judge)
        records, parts = files.export(session, script.plan.job.load_batch_size or _ROWS_A_PART)
        with session.warehouse.staged(parts, Path(folder).name) as values:
            session.values |= values
            session.execute_all(script.land)
    if (landed := _count_landed(session, script)) != records:
        raise JobError(f"the reader found {records:,} records, but the warehouse landed {landed:,}")
    session.execute_all(script.judge)
    return records


def _count_landed(session: Session, script: Script) -> int:
    return int(session.execute(script.count_landed).rows[0]["records"])


class LocalFiles:
    """Reads files with DuckDB: the warehouse itself, or one that writes parts for another engine."""

    def __init__(self, columns: Landing, source: FileSource, folder: Path) -> None:
        self._columns = columns
        self._source = source
        self._folder = folder
        self._rows = 0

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

    def export(self, remote: Session, size: int) -> tuple[int, list[Path]]:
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
