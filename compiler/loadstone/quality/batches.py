"""Lands files in a local DuckDB, a bounded batch at a time, with their columns by position."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from loadstone.core.errors import JobError, ReadError, WarehouseError
from loadstone.engines.base import Connection
from loadstone.engines.local import CellSql, LocalFiles, TextLanding, local_engine
from loadstone.engines.session import Session
from loadstone.plan.model import Landing
from loadstone.planning.read_only import interruptibly
from loadstone.quality.intake import Intake, OpenFile
from loadstone.readers.base import DataFile, FileColumn
from loadstone.sources.files import FileSource
from loadstone.sql.statement import Statement

_BYTES_A_BATCH = 16 << 20
_FILES_A_BATCH = 200

Row = dict[str, Any]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Landed:
    """A batch that is ready for queries. Files are known by their number in it."""

    session: Session
    sql: CellSql
    files: dict[int, OpenFile]
    width: int

    def column_id(self, file: int, position: int) -> int:
        return file * self.width + position

    def read(self, statement: Statement, key: str) -> dict[int, Row]:
        return {row[key]: row for row in self.session.read(statement).rows}


Examiner = Callable[[Landed], dict[int, Result]]


def examine(
    intake: Intake, files: Iterable[OpenFile], examiner: Examiner[Result]
) -> Iterator[tuple[OpenFile, Result | JobError]]:
    """What the examiner found in each file, or why it could not be read. Not in the files' order."""
    with TemporaryDirectory(prefix="loadstone-") as scratch, local_engine(Path(scratch)) as engine:
        for batch in _batches(files):
            yield from _examine_batch(intake, batch, examiner, engine, Path(scratch))


def _batches(files: Iterable[OpenFile]) -> Iterator[list[OpenFile]]:
    """Files of about one width go together, as each is padded to the widest."""
    waiting: dict[int, list[OpenFile]] = {}
    sizes: dict[int, int] = {}
    for file in files:
        band = len(file.columns).bit_length()
        waiting.setdefault(band, []).append(file)
        with suppress(OSError):  # Reading it will say why.
            sizes[band] = sizes.get(band, 0) + file.data.reader.path.stat().st_size
        if len(waiting[band]) >= _FILES_A_BATCH or sizes.get(band, 0) >= _BYTES_A_BATCH:
            sizes[band] = 0
            yield waiting.pop(band)
    yield from waiting.values()


def _examine_batch(
    intake: Intake, files: Sequence[OpenFile], examiner: Examiner[Result], engine: Connection, scratch: Path
) -> list[tuple[OpenFile, Result | JobError]]:
    width = max(1, *(len(file.columns) for file in files))
    columns = Landing({f"c{at}": f"text_{at}" for at in range(width)}, {}, marks_lacking=False)
    session = Session(engine)
    landing = TextLanding(columns, session.dialect.functions)
    sql = CellSql(landing, session.dialect.expressions(intake.job.place()), intake.job.source)
    source = FileSource(intake.job, intake.root, (), ())
    source.names = tuple(file.name for file in files)
    source.files = [_by_position(number, file.data) for number, file in enumerate(files)]
    try:
        with TemporaryDirectory(dir=scratch) as folder:
            interruptibly(session, partial(LocalFiles(columns, source, Path(folder)).scan, session, landing))
        readable = {number: file for number, file in enumerate(files) if file.name not in source.failures}
        found = interruptibly(session, partial(examiner, Landed(session, sql, readable, width)))
    except WarehouseError as error:
        if len(files) == 1:
            return [(files[0], error)]
    else:
        return [
            (file, found[number] if number in readable else ReadError(source.failures[file.name]))
            for number, file in enumerate(files)
        ]
    finally:
        session.tidy(sql.clean())
    return [
        outcome for file in files for outcome in _examine_batch(intake, [file], examiner, engine, scratch)
    ]


def _by_position(number: int, file: DataFile) -> DataFile:
    """Without their headers, text files of different tables share one scan. Parquet is read by name."""
    columns = (column if column.type else FileColumn("") for column in file.columns.values())
    return replace(file, number=number, columns={f"c{at}": column for at, column in enumerate(columns)})
