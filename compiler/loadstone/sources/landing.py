"""Lands a job's source in the warehouse and judges it, proving that no record was lost on the way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from loadstone.core.errors import JobError, OutOfMemoryError, WarehouseError
from loadstone.engines.duckdb.batching import Batcher
from loadstone.engines.duckdb.landing import DuckDbLanding
from loadstone.engines.duckdb.scans import Batch
from loadstone.engines.session import Session, local_engine
from loadstone.plan.model import Plan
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
        files = LocalFiles(script.plan, source, Path(folder))
        if script.dialect.capabilities.scans_local_files:
            return files.scan(session, script.judge)
        records, parts = files.export(session)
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

    def __init__(self, plan: Plan, source: FileSource, folder: Path) -> None:
        self._plan = plan
        self._source = source
        self._folder = folder
        self._rows = 0

    def scan(self, session: Session, judge: Sequence[Statement]) -> int:
        """A file whose scan raises, or gives other than one row a line, is read again with more care."""
        landing, failed_scans = self._landing(session, self._plan), Counter[str]()
        while True:
            batcher = Batcher(self._plan, self._source, self._folder, session.check_not_stopped)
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
                culprits = _misread_files(session, landing, batch, batcher)
                if not culprits:
                    raise
                failed_scans.update(culprits)
                session.tidy(landing.clean())
            else:
                self._rows = batcher.rows
                return int(counted["records"])

    def export(self, remote: Session) -> tuple[int, list[Path]]:
        """The number of records, and the Parquet parts that hold them: always one at least."""
        self._plan = replace(self._plan, is_row_by_row=False)
        size, folder = self._plan.job.load_batch_size or _ROWS_A_PART, self._folder / "parts"
        folder.mkdir()
        with local_engine(self._folder) as engine:
            local = Session(engine, remote.stop)
            records, parts = self.scan(local, []), list[Path]()
            for first_row in range(0, max(self._rows, 1), size):
                parts.append(folder / f"part_{len(parts):05}.parquet")
                local.execute(self._landing(local, self._plan).export(str(parts[-1]), first_row, size))
        return records, parts

    @staticmethod
    def _landing(session: Session, plan: Plan) -> DuckDbLanding:
        return DuckDbLanding(plan, session.dialect.expressions(plan.job.place()))


def _misread_files(session: Session, landing: DuckDbLanding, batch: Batch, batcher: Batcher) -> set[str]:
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
