"""Opens files as a job would, and lands them in the local engine a bounded batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from loadstone.core.errors import JobError, ReadError, StartError, WarehouseError, listing
from loadstone.engines.base import Connection
from loadstone.engines.local import CellSql, LocalFiles, local_engine
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.planning.read_only import interruptibly
from loadstone.readers.base import DataFile, ExpectedColumns, FileColumn
from loadstone.readers.formats import Member, members_of, unreadable
from loadstone.readers.streams import size_of
from loadstone.schema.matching import HeaderMatcher
from loadstone.schema.model import SourceColumn
from loadstone.sources.files import FileSource, last_position
from loadstone.sql.statement import Statement
from loadstone.storage.files import Storage

_BYTES_A_BATCH = 16 << 20
_FILES_A_BATCH = 200

Row = dict[str, Any]
Result = TypeVar("Result")


@dataclass(frozen=True)
class OpenFile:
    data: DataFile
    columns: Mapping[str, SourceColumn]  # in the file's order
    warnings: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.data.name


@dataclass(frozen=True)
class Intake:
    storage: Storage
    job: Job  # holds the paths and the reading options, and is never run

    @property
    def root(self) -> Path:
        return self.storage.root

    def find(self) -> tuple[str, ...]:
        try:
            found = self.storage.find(self.job.source.files)
            self.storage.fetch(found.files)
        except JobError as error:
            raise StartError(str(error)) from None
        if found.missing:
            raise StartError(f"no such file or folder: {listing(found.missing)}")
        return found.files

    def tables(self, files: Iterable[str]) -> dict[str, str]:
        """Each table's name, with its file's. An archive or a workbook may hold several."""
        return {name: file for file in files for name in self.openers(file)}

    def openers(self, file: str) -> dict[str, Callable[[Sequence[str]], OpenFile]]:
        """By a table's name, what opens it, given the columns that it has if it has no header."""
        folder = cache(partial(TemporaryDirectory, prefix="loadstone-"))
        try:
            members = members_of(self.storage.path(file), self.job.source, lambda: Path(folder().name))
        except ReadError as error:
            members = [unreadable(error)]
        named = {f"{file}/{member.name}" if member.name else file: member for member in members}
        return {name: partial(self._open, name, member) for name, member in named.items()}

    def _open(self, name: str, member: Member, listed: Sequence[str]) -> OpenFile:
        listed = () if self.job.source.header else listed
        # As in a job, a name such as column_3 picks a field by its position.
        last = last_position(listed)
        reader = member.open(() if last else listed)
        reader.expected = ExpectedColumns(listed=last or len(listed))
        head, matcher = reader.head, HeaderMatcher(())
        own = dict(zip(matcher.match([column.name for column in head.columns]), head.columns, strict=True))
        columns = {
            key: SourceColumn(key, matcher.header_of(key), column.type, column.kinds)
            for key, column in own.items()
        }
        return OpenFile(DataFile(0, name, reader, own), columns, head.warnings)


@dataclass(frozen=True)
class LandedBatch:
    """A batch that is ready for queries. Files are known by their number in it."""

    session: Session
    sql: CellSql
    files: dict[int, OpenFile]
    width: int

    def column_id(self, file: int, position: int) -> int:
        return file * self.width + position

    def read(self, statement: Statement, key: str) -> dict[int, Row]:
        return {row[key]: row for row in self.session.read(statement).rows}


Examiner = Callable[[LandedBatch], dict[int, Result]]


def examine(
    intake: Intake, files: Mapping[str, str], listed: Mapping[str, Sequence[str]], examiner: Examiner[Result]
) -> Iterator[tuple[str, Result | JobError]]:
    """What the examiner found in each file, or why it could not be read. Not in the files' order.

    `listed` has each table's name, and the columns that it has if it has no header. `files` says where it is.
    """
    unopened: dict[str, JobError] = {}

    def opened() -> Iterator[OpenFile]:
        # Each file is listed again here, so that only a batch of them is held.
        for file, names in groupby(listed, files.__getitem__):
            openers = intake.openers(file)
            for name in names:
                try:
                    if name not in openers:
                        raise ReadError("the file changed while it was read; run again once it is complete")
                    yield openers[name](listed[name])
                except ReadError as error:
                    unopened[name] = error

    with TemporaryDirectory(prefix="loadstone-") as scratch, local_engine(Path(scratch)) as engine:
        for batch in _batches(opened()):
            yield from _examine_batch(intake, batch, examiner, engine, Path(scratch))
    yield from unopened.items()


def _batches(files: Iterable[OpenFile]) -> Iterator[list[OpenFile]]:
    """Files of about one width go together, as each is padded to the widest."""
    waiting: dict[int, list[OpenFile]] = {}
    sizes: dict[int, int] = {}
    for file in files:
        band = len(file.columns).bit_length()
        waiting.setdefault(band, []).append(file)
        with suppress(OSError):  # Reading it will say why.
            sizes[band] = sizes.get(band, 0) + size_of(file.data.reader.path)
        if len(waiting[band]) >= _FILES_A_BATCH or sizes.get(band, 0) >= _BYTES_A_BATCH:
            sizes[band] = 0
            yield waiting.pop(band)
    yield from waiting.values()


def _examine_batch(
    intake: Intake, files: Sequence[OpenFile], examiner: Examiner[Result], engine: Connection, scratch: Path
) -> list[tuple[str, Result | JobError]]:
    width = max(1, *(len(file.columns) for file in files))
    session, sql = Session(engine), CellSql(intake.job, width)
    source = FileSource(intake.job, intake.storage, (), ())
    source.names = tuple(file.name for file in files)
    source.files = [_by_position(number, file.data) for number, file in enumerate(files)]
    try:
        with TemporaryDirectory(dir=scratch) as folder:
            local = LocalFiles(sql.landing.columns, source, Path(folder))
            interruptibly(session, partial(local.scan, session, sql.landing))
        readable = {number: file for number, file in enumerate(files) if file.name not in source.failures}
        found = interruptibly(session, partial(examiner, LandedBatch(session, sql, readable, width)))
    except WarehouseError as error:
        if len(files) == 1:
            return [(files[0].name, error)]
    else:
        return [
            (file.name, found[number] if number in readable else ReadError(source.failures[file.name]))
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
