"""Parquet files that the warehouse reads in place. Of each, only the footer comes to this process."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from loadstone.core.addresses import address_of
from loadstone.core.datatypes import TEXT
from loadstone.core.errors import CHANGED, JobError, ReadError
from loadstone.core.globbing import KeyPattern
from loadstone.core.names import Exact
from loadstone.engines.session import Session
from loadstone.model.reading import ReadOptions
from loadstone.model.saved import SavedColumn
from loadstone.readers.base import DataFile, Reader
from loadstone.readers.formats import Member, members_of
from loadstone.readers.parquet.reader import ParquetReader
from loadstone.schema.guess import Sample
from loadstone.schema.model import TableColumn
from loadstone.sources.base import Landed, Source
from loadstone.sources.file_feed import FileFeed
from loadstone.sources.files import FileSource
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.in_place import Alike, InPlaceLanding, StagedFile
from loadstone.sql.script import Script
from loadstone.sql.steps import Phase, Role
from loadstone.storage.files import Storage

_MAGIC = b"PAR1"
_PATTERN_MARK = re.compile(r"[\\*?\[\]{},]")
_USUAL_FOOTER = 64 << 10
# The types that every such engine reads, and spells, as the local reader does.
_EXACT = r"VARCHAR|BOOLEAN|(?:TINY|SMALL|BIG)INT|INTEGER"
_SCALAR = re.compile(rf"{_EXACT}|DOUBLE|DECIMAL\(.*\)|DATE|TIMESTAMP(?:_MS| WITH TIME ZONE|TZ)?")


class StagedStorage(Storage):
    """It downloads no data."""

    def fetch(self, names: Iterable[str]) -> None:
        pass

    def fitting(self, names: Sequence[str]) -> Sequence[str]:
        return names

    def digest(self, name: str) -> str:
        entry = self.remote.entry(name)
        return f"listed:{entry.size}:{entry.tag or entry.modified}" if entry else "unreadable"

    def footer(self, name: str) -> Path:
        """A file that has the same columns and count of rows, and no values."""
        tail = self.remote.tail(name, _USUAL_FOOTER)
        if not tail.endswith(_MAGIC):
            raise ReadError("`stage` is for Parquet, and this is no whole Parquet file")
        size = int.from_bytes(tail[-8:-4], "little") + 8
        if size > self.remote.size(name):
            raise ReadError("the Parquet file is damaged")
        path = self.remote.new_path("footer.parquet")
        path.write_bytes(_MAGIC + (tail[-size:] if size <= len(tail) else self.remote.tail(name, size)))
        return path


class StagedSource(FileSource):
    _storage: StagedStorage

    def _open(self, names: Sequence[str]) -> dict[str, Reader]:
        def footer(name: str) -> Path | ReadError:
            try:
                return self._storage.footer(name)
            except ReadError as error:
                return error

        self._footers = dict(zip(names, self._storage.remote.each(footer, names), strict=True))
        return super()._open(names)

    def _members(self, name: str, options: ReadOptions) -> Sequence[Member]:
        if isinstance(footer := self._footers[name], ReadError):
            raise footer
        return members_of(footer, options, lambda: footer.parent)

    def samples(self, names: Sequence[str], late: Collection[str] = ()) -> dict[str, Sample]:
        samples = Source.samples(self, names)
        for name, sample in samples.items():
            sample.add([value for file in self.files if (value := file.from_path.get(name))])
        return samples

    def documents(self, names: Sequence[str], records: int) -> dict[str, list[str]]:
        if names and not any(len(column.path) > 1 for column in self._known):
            raise JobError(
                "with `stage`, a run reads no value here, and so cannot find the paths to flatten. "
                f"Run `loadstone infer {self._job.name}`, and commit its schema file"
            )
        return {name: [] for name in names}

    def all_documents(self, name: str) -> Iterator[str]:
        return iter(())

    def land(self, session: Session, script: Script, scratch: Path) -> Landed:
        landing = script.dialect.sql_of(script.plan).landing
        assert isinstance(landing, InPlaceLanding)
        self.files = [file for file in self.files if self._is_readable(file, landing)]
        self.check_readable()
        session.execute_all(script.statements(Role.DEFINE))
        for position, alike in enumerate(self._groups(landing.most_files)):
            try:
                session.execute_all(landing.land_alike(alike, is_first=not position))
            except UnsupportedError as error:
                raise JobError(f"{error}: {error.fix}") from None
        session.execute_all(script.statements(Phase.JUDGE))
        (count,) = script.statements(Role.COUNT_LANDED)
        records = sum(_parquet(file).row_count for file in self.files)
        changed = self._storage.remote.changed(self._job.source.files[0], [file.name for file in self.files])
        if changed:
            raise JobError(f"{changed[0]}: {CHANGED}")
        if (landed := int(session.execute(count).rows[0]["records"])) != records:
            raise JobError(
                f"the files hold {records:,} rows, but the warehouse read {landed:,}. `stage` must "
                "be its name "
                f"for {self._folder}"
            )
        return Landed(records)

    def _is_readable(self, file: DataFile, landing: InPlaceLanding) -> bool:
        for (name, column), native in zip(file.columns.items(), _parquet(file).native_types, strict=True):
            is_read = landing.reads_every_column or name in landing.plan.landing.texts
            if is_read and not (
                native and (_SCALAR.fullmatch(native) or (landing.reads_nested and _is_plain(native)))
            ):
                self.failures[file.name] = (
                    f"its column `{column.name}` is of a type that the warehouse may not read exactly"
                    f"{f' ({native})' if native else ''}. Remove `stage`, so that Loadstone reads it"
                )
                return False
        return True

    @property
    def _folder(self) -> str:
        """The one that the stage stands for."""
        address = address_of(self._job.source.files[0])
        assert address is not None
        folder = KeyPattern(address.key, bool).folder
        folder = folder.rpartition("/")[0] if self.names == (str(address),) else folder
        return address.origin + (folder and f"{folder}/")

    def _groups(self, most: int) -> Iterator[Alike]:
        groups: dict[object, list[DataFile]] = {}
        for file in self.files:
            # In a list, not every engine takes a name with such a mark for itself.
            place = file.name if _PATTERN_MARK.search(file.name) else file.name.count("/")
            groups.setdefault((*file.columns.items(), *file.from_path, place), []).append(file)
        for files in groups.values():
            columns = {
                name: TableColumn(Exact(each.name), each.type or TEXT)
                for name, each in files[0].columns.items()
            }
            staged = [
                StagedFile(f.number, f.name, f.name.removeprefix(self._folder), f.from_path) for f in files
            ]
            yield from (Alike(columns, staged[at : at + most]) for at in range(0, len(staged), most))


def _parquet(file: DataFile) -> ParquetReader:
    assert isinstance(file.reader, ParquetReader)
    return file.reader


def _is_plain(nested: str) -> bool:
    """Its lists and structs hold only what JSON spells in one way."""
    unnamed = re.sub(r'(?:(?<=\()|(?<=, ))(?:"(?:[^"]|"")*"|\w+) ', "", nested)
    return not re.sub(rf"\b(?:STRUCT|{_EXACT})\b|[][(), ]", "", unnamed)


class StagedFeed(FileFeed):
    is_in_place = True
    storage_type = StagedStorage

    def _source(self, names: Sequence[str], known: Sequence[SavedColumn]) -> FileSource:
        return StagedSource(self.job, self.storage, names, known)
