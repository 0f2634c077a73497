"""Finds and opens the files to examine, as a job would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from loadstone.core.errors import JobError, ReadError, StartError, listing
from loadstone.model.job import Column, Job
from loadstone.readers.base import DataFile
from loadstone.schema.model import SourceColumn
from loadstone.sources.discover import find_files
from loadstone.sources.files import FileSource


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
    root: Path
    job: Job  # holds the paths and the reading options, and is never run

    def find(self) -> tuple[str, ...]:
        try:
            found = find_files(self.root, self.job.source.files)
        except JobError as error:
            raise StartError(str(error)) from None
        if found.missing:
            raise StartError(f"no such file or folder: {listing(found.missing)}")
        return found.files

    def open(self, name: str, listed: Sequence[str] = ()) -> OpenFile:
        """`listed` names the columns of a file that has no header."""
        job = self.job
        if not job.source.header:
            job = job.model_copy(update={"columns": dict.fromkeys(listed, Column.model_validate({}))})
        source = FileSource(job, self.root, [name], ())
        if source.failures:
            raise ReadError(source.failures[name])
        (data,) = source.files
        return OpenFile(data, source.columns, data.reader.head.warnings)
