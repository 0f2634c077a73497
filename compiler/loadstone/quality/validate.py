"""Holds each data file against the metadata of the table that it is named after."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from loadstone.core.errors import JobError, ReadError, StartError, closest, listing
from loadstone.core.names import natural_order
from loadstone.project.metadata import TableMetadata, find_metadata, read_metadata
from loadstone.quality.batches import examine
from loadstone.quality.findings import FileFindings, Finding
from loadstone.quality.intake import Intake, OpenFile
from loadstone.quality.judging import judge
from loadstone.readers.formats import extension

# Past this many pairs, looking for a misspelt name would take longer than validating.
_MOST_NAMES_COMPARED = 10_000


class Validation:
    """Making one reads the metadata and finds the files, or raises StartError."""

    def __init__(self, intake: Intake, metadata: Sequence[str]) -> None:
        self._intake = intake
        paths = _metadata_paths(intake.root, metadata)
        tables = {_folded(name): table for name, table in read_metadata(paths, intake.root).items()}
        if not tables:
            raise StartError(f"{listing(metadata)} describes no table")
        self.files = [name for name in intake.find() if not _is_metadata(intake.root / name, paths)]
        self._tables = {name: table for name in self.files if (table := tables.get(_folded(_stem(name))))}
        delivered = {table.name for table in self._tables.values()}
        self._absent = [table for table in tables.values() if table.name not in delivered]

    def run(self, advance: Callable[[], None] = lambda: None) -> list[FileFindings]:
        """The files by name, then the tables that have none. `advance` is called for each file."""
        results: list[FileFindings] = []

        def add(result: FileFindings) -> None:
            results.append(result)
            advance()

        def opened() -> Iterator[OpenFile]:
            for name in self.files:
                if name not in self._tables:
                    add(self._without_metadata(name))
                    continue
                try:
                    yield self._intake.open(name, [column.name for column in self._tables[name].columns])
                except ReadError as error:
                    add(self._unreadable(name, error))

        options = self._intake.job.source
        for file, found in examine(self._intake, opened(), lambda batch: judge(batch, self._tables, options)):
            add(self._unreadable(file.name, found) if isinstance(found, JobError) else found)
        results.sort(key=lambda result: natural_order(result.label))
        _warn_of_shared_tables(results, self._tables)
        return [*results, *map(_without_file, self._absent)]

    def _unreadable(self, name: str, error: JobError) -> FileFindings:
        finding = Finding("unreadable", None, message=str(error))
        return FileFindings(name, self._tables[name].name, findings=[finding])

    def _without_metadata(self, name: str) -> FileFindings:
        message = f"the metadata has no table `{_stem(name)}`"
        if len(self._absent) * (len(self.files) - len(self._tables)) <= _MOST_NAMES_COMPARED:
            absent = {_folded(table.name): table.name for table in self._absent}
            if similar := closest(_folded(_stem(name)), absent):
                message += f"; the closest that has no file is `{absent[similar]}`"
        return FileFindings(name, None, findings=[Finding("missing_metadata", None, message=message)])


def _without_file(table: TableMetadata) -> FileFindings:
    message = f"{table.file} describes `{table.name}`, but no data file has that name"
    return FileFindings(None, table.name, findings=[Finding("missing_file", None, message=message)])


def _warn_of_shared_tables(results: Sequence[FileFindings], tables: Mapping[str, TableMetadata]) -> None:
    by_table: dict[str, list[FileFindings]] = defaultdict(list)
    for result in results:
        if result.label in tables:
            by_table[tables[result.label].name].append(result)
    for table, (first, *others) in by_table.items():
        for other in others:
            other.warnings.append(
                f"{first.file} also belongs to the table `{table}`; keys are compared within each file only"
            )


def _metadata_paths(root: Path, patterns: Sequence[str]) -> list[Path]:
    """Globs are expanded here. Files and folders, present or not, are the metadata reader's to judge."""
    paths = (path for pattern in patterns for path in find_metadata(root, pattern) or [root / pattern])
    return [Path(os.path.normpath(path)) for path in paths]


def _is_metadata(file: Path, metadata: Sequence[Path]) -> bool:
    """Metadata often lies among the data."""
    if extension(file) != "json":
        return False
    path = Path(os.path.normpath(file))
    return not {path, *path.parents}.isdisjoint(metadata)


def _stem(name: str) -> str:
    path = Path(name)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
