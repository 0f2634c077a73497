"""The values around a rejected one, which a hint's setting must leave as they are."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, filterfalse, islice
from pathlib import Path

from loadstone.core.errors import JobError, ReadError
from loadstone.core.secrets import is_url
from loadstone.model.job import Job
from loadstone.model.reading import ReadOptions
from loadstone.readers.base import DataFile
from loadstone.readers.formats import format_of
from loadstone.readers.rows import null_texts
from loadstone.schema.fields import find_source_column
from loadstone.schema.hints import Context
from loadstone.schema.matching import find_name
from loadstone.schema.model import SourceColumn
from loadstone.schema.spellings import Marks
from loadstone.sources.files import FileSource
from loadstone.storage.discover import find_files
from loadstone.storage.files import Storage

_MOST_ROWS = 10_000
_MOST_CELLS = 100_000  # of each file


class HintSample:
    """The first rows of some files, read when they are first needed."""

    def __init__(
        self, files: Sequence[DataFile], columns: Mapping[str, SourceColumn], options: ReadOptions
    ) -> None:
        self._files = files
        self.columns = columns
        self.options = options

    def context(self, word: str) -> Context:
        """For the column that `word` names. No reading key reaches a path inside one."""
        options, name = self.options, find_source_column(word, self.columns)
        if name is None:
            return Context()
        file_format = format_of(self._files[0].reader.path, options)
        others = {other: cells for other, cells in self._cells.items() if other != name}
        return Context(
            Marks(options.decimal, options.thousands) if self.columns[name].has_marks else None,
            options.null_values or () if file_format and file_format.has_nulls else null_texts(options),
            self._cells.get(name, ()),
            others,
            [cells for other, cells in others.items() if self.columns[other].has_marks],
        )

    @cached_property
    def _cells(self) -> dict[str, set[str]]:
        cells: dict[str, set[str]] = {}
        for file in self._files:
            most = min(_MOST_ROWS, _MOST_CELLS // max(1, len(file.columns)))
            with suppress(ReadError):
                rows = [record.values for record in islice(file.reader.records(), most) if not record.problem]
                for name, values in zip(file.columns, zip(*rows, strict=True), strict=False):
                    cells.setdefault(name, set()).update(filter(None, values))
        return cells


class JobContexts:
    """Samples the file that a reject came from, and the first and last of the job's files."""

    def __init__(self, job: Job, root: Path, guessed: Collection[str]) -> None:
        self.guessed = guessed  # the columns whose type was only guessed
        self._job = job
        self._root = root
        self._samples: dict[str, HintSample | None] = {}
        self._sources: dict[str, FileSource] = {}  # by the file on disk, whose members share one

    def is_computed(self, name: str) -> bool:
        listed = self._job.columns.get(self._listed_as(name))
        return listed is not None and listed.sql is not None

    def context(self, name: str, file: str | None) -> Context:
        job = self._job
        listed = job.columns.get(self._listed_as(name))
        if listed and (listed.sql is not None or listed.is_constant or listed.spells_numbers):
            return Context()
        word = (listed.source if listed else None) or name
        if file is None or (sample := self._sample(file)) is None:
            is_nested = job.flatten is not None or "." in word or "[" in word
            return Context(None if is_nested else Marks(job.source.decimal, job.source.thousands))
        context = sample.context(word)
        # The reject table shows what the rules made of a value, and null_values sees it before them.
        is_rewritten = any(find_name(rule.column or "", [name, word]) for _, rule in job.all_rules)
        return replace(context, null_values=None) if is_rewritten else context

    def _listed_as(self, name: str) -> str:
        return next((word for word in self._job.columns if find_name(word, [name])), "")

    def _sample(self, file: str) -> HintSample | None:
        if is_url(file):  # A hint is not worth a second download.
            return None
        if file not in self._samples:
            self._samples[file] = None
            with suppress(JobError):
                source = self._source(self._on_disk(file))
                # An archive or a workbook may hold many tables, so one stands for each file on disk.
                picked: dict[str, DataFile] = {}
                for each in sorted(source.files, key=lambda each: each.name != file):
                    picked.setdefault(source.containers[each.name], each)
                if files := [*picked.values()]:
                    self._samples[file] = HintSample(files, source.columns, self._job.source)
        return self._samples[file]

    def _on_disk(self, file: str) -> str:
        """The file that has this name, or that holds the member of this name."""
        names = accumulate(file.split("/"), "{}/{}".format)
        return next((name for name in names if os.path.isfile(self._root / name)), file)  # noqa: PTH113 - it raises nothing

    def _source(self, name: str) -> FileSource:
        if name not in self._sources:
            job = self._job
            limit = min(job.source.limit or _MOST_ROWS, _MOST_ROWS)
            bounded = job.model_copy(update={"source": job.source.model_copy(update={"limit": limit})})
            present = find_files(self._root, [*filterfalse(is_url, job.source.files)]).files
            names = [*dict.fromkeys([name, *present[:1], *present[-1:]])]
            self._sources[name] = FileSource(bounded, Storage(self._root), names, ())
        return self._sources[name]
