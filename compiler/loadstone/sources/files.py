"""The files of one run: their columns under the job's names, and samples of their values."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from loadstone.core.datatypes import VARIANT, JsonKind
from loadstone.core.errors import JobError, ReadError
from loadstone.core.names import EACH, SourcePath, normalize, parse_path
from loadstone.engines.local import LocalFiles
from loadstone.engines.session import Session
from loadstone.model.job import Job, split_order
from loadstone.model.reading import ReadOptions
from loadstone.model.results import spell_failures
from loadstone.model.saved import SavedColumn
from loadstone.plan.pipeline import words_in
from loadstone.readers.base import DataFile, ExpectedColumns, Reader
from loadstone.readers.footer import ShortFileError
from loadstone.readers.formats import Member, members_of
from loadstone.schema.effective import LackedColumnError
from loadstone.schema.fields import find_source_column
from loadstone.schema.guess import SAMPLE_ROWS, Sample
from loadstone.schema.matching import HeaderMatcher, is_whole_column, later_names
from loadstone.schema.model import Schema, SourceColumn
from loadstone.sources.base import Landed, Source, stack
from loadstone.sources.control import Stated, from_control_file, from_trailer
from loadstone.sources.paths import Archive, partition_warnings, path_headers, path_values
from loadstone.sql.script import Script
from loadstone.storage.files import Storage

_ROWS_AT_A_TIME = 200  # a wide file's whole sample would take gigabytes as separate cells


class NoReadableFileError(JobError):
    def __init__(self, failures: Mapping[str, str]) -> None:
        self.failures = failures
        super().__init__(spell_failures(failures))


class FileSource(Source):
    def __init__(
        self, job: Job, storage: Storage, names: Sequence[str], known: Sequence[SavedColumn]
    ) -> None:
        super().__init__()
        self.files: list[DataFile] = []
        self._matcher = HeaderMatcher(known, job.alternatives)
        self._headers: dict[tuple[object, ...], list[SourceColumn]] = {}
        self._flattened = _flattened_before(job, known)
        self._job, self._storage, self._known = job, storage, known
        self._archive = Archive(job, storage) if job.source.archive else None
        self._trailers: list[Stated] = []
        self._variants: set[str] = set()
        self._listed = _listed_headers(job, [*map(self._delivered_as, names)])
        readers = self._open(names)
        extents = (reader.extent for reader in readers.values())
        leftmost = min(filter(None, extents), key=lambda extent: (extent.left, -extent.right), default=None)
        for number, name in enumerate(self.names):
            if reader := readers.get(name):
                reader.expected = reader.expected._replace(leftmost=leftmost)
                with self._failing(name):
                    self.files.append(self._data_file(number, name, reader))
        self.has_typed_dates = any(file.reader.has_typed_dates for file in self.files)
        self._stack()
        self.warnings += partition_warnings(job.source, names, [*self.columns, *job.columns])

    def fit_to(self, schema: Schema) -> None:
        """Or the text `123` would become a number, in a file that has nothing nested beside it."""
        nested = {column.name for column in schema.inherited if column.was_nested}
        self._spell_as_json({name for name in nested if _stays_json(name, schema)})

    def _spell_as_json(self, names: set[str]) -> None:
        self._variants = names
        for file in self.files if names else ():
            headers = frozenset(file.columns[name].name for name in names & file.columns.keys())
            file.reader.expected = file.reader.expected._replace(variants=headers)

    def _open(self, names: Sequence[str]) -> dict[str, Reader]:
        """A reader for each table of these files."""
        job, readers = self._job, {}
        source, headerless = job.source, _headerless_names(job, self._listed)
        if source.control and source.control.trailer is not None:
            source = source.model_copy(update={"footer": max(source.footer, 1)})
        own = {
            name: source.model_copy(update=options)
            for entry, options in job.file_options.items()
            for name in self._storage.find([entry]).files
        }
        expected = _knowledge(self._listed, self._known, headerless)
        expected = expected._replace(
            headers=expected.headers | later_names(job.alternatives),
            arrays=_expected_arrays(job, self._known),
            compares_variants=job.target.write_mode.keeps_versions,
        )
        self._storage.fetch(names)
        for name in names:
            members: Sequence[Member] = ()
            with self._failing(name):
                members = self._members(name, own.get(name, source))
            self.containers |= {} if members else {name: name}
            for member in members:
                self.containers[table := f"{name}/{member.name}" if member.name else name] = name
                with self._failing(table):
                    reader = member.open(headerless)
                    reader.expected = expected
                    reader.extent  # noqa: B018 - it may find the file unreadable
                    readers[table] = reader
        self.names = tuple(self.containers)
        return readers

    def _members(self, name: str, options: ReadOptions) -> Sequence[Member]:
        return members_of(self._storage.path(name), options, lambda: Path(self._scratch.name))

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="loadstone-")

    @contextmanager
    def _failing(self, name: str) -> Iterator[None]:
        try:
            yield
        except ReadError as error:
            is_for_trailer = isinstance(error, ShortFileError) and not self._job.source.footer
            self.failures[name] = (
                "it has no trailer, so it may be cut short" if is_for_trailer else str(error)
            )

    def _delivered_as(self, name: str) -> str:
        return self._archive.delivered_as(name) if self._archive else name

    def _data_file(self, number: int, name: str, reader: Reader) -> DataFile:
        source, delivered_as = self._job.source, self._delivered_as(name)
        in_path, head = path_values(source, delivered_as), reader.head
        if source.control and source.control.trailer is not None:
            self._trailers.append(from_trailer(source, reader.footer, name))
        headers = [column.name for column in head.columns]
        # A file's own column wins, as a partition's folder only repeats it.
        own = set(map(normalize, headers)) if in_path else set()
        in_path = {header: value for header, value in in_path.items() if normalize(header) not in own}
        matched = self._matcher.match([*headers, *in_path])
        self.warnings += [f"{name}: {warning}" for warning in head.warnings]
        return DataFile(
            number,
            name,
            reader,
            dict(zip(matched, head.columns, strict=False)),
            dict(zip(matched[len(headers) :], in_path.values(), strict=True)),
            delivered_as,
        )

    def carried_containers(self) -> dict[str, str]:
        return {
            self._delivered_as(file.name): self._delivered_as(self.containers[file.name])
            for file in self.files
        }

    def stated_totals(self) -> list[Stated]:
        source = self._job.source
        if not source.control or source.control.trailer is not None:
            return self._trailers
        members: dict[str, list[str]] = {}
        for name, container in self.containers.items():
            members.setdefault(container, []).append(name)
        stated = []
        for container, names in members.items():
            with self._failing(names[0]):
                stated.append(from_control_file(source, self._storage, container, names))
        return stated

    def check_readable(self) -> None:
        if not self.files:
            raise NoReadableFileError(self.failures)

    def drop_lacking(self, error: LackedColumnError) -> None:
        self._drop({file.name: error.column for file in self.files})

    def drop_incomplete(self, schema: Schema) -> bool:
        lacking = {
            name: column.settings.alternatives or column.settings.source or column.listed_as
            for column in schema.columns
            # A missing array keeps its row, also where no record of a file has it.
            if column.listed_as and column.field and not column.field.is_element
            for name in self.columns[column.field.column].lacked_by
        }
        if lacking:
            self._drop(lacking)
        return bool(lacking)

    def _drop(self, lacking: Mapping[str, str | tuple[str, ...]]) -> None:
        """Fails each of these files for the column that it lacks, and leaves out its other columns."""
        headers = {file.name: [column.name for column in file.columns.values()] for file in self.files}
        self.failures |= {name: str(LackedColumnError(word, headers[name])) for name, word in lacking.items()}
        self.files = [file for file in self.files if file.name not in lacking]
        self._stack()

    def _stack(self) -> None:
        # A JSON file with no records has no columns, and lacks none.
        parts = [(file.name, self._source_columns(file)) for file in self.files if file.columns]
        self.columns = columns = stack(parts)
        everyone = tuple(part for part, _ in parts)
        # A key that no record has today is a column of NULLs, as it is where only some records lack it.
        for header in self._flattened:
            if parts and find_source_column(header, columns) is None:
                name = normalize(header)
                columns[name] = SourceColumn(name, header, VARIANT, lacked_by=everyone)
        # So is an inherited column that the job names: a file's fate must not depend on its company.
        lacked = [column for column in self._known if is_whole_column(column) and column.name not in columns]
        for column in _named_by(self._job, lacked) if parts and lacked else ():
            own_type = VARIANT if column.type == VARIANT else None
            lacking = SourceColumn(column.name, str(column.path[0]), own_type, lacked_by=everyone)
            columns.setdefault(column.name, lacking)

    def _source_columns(self, file: DataFile) -> list[SourceColumn]:
        key = (*file.reader.head.columns, *file.from_path)
        if key not in self._headers:
            self._headers[key] = [
                SourceColumn(name, self._matcher.header_of(name), column.type, column.kinds)
                for name, column in file.columns.items()
                if not self._matcher.is_passed_over(name)
            ] + [
                SourceColumn(name, self._matcher.header_of(name), is_from_path=True)
                for name in file.from_path
                if not self._matcher.is_passed_over(name)
            ]
        return self._headers[key]

    def samples(self, names: Sequence[str], late: Collection[str] = ()) -> dict[str, Sample]:
        """Each from the first file that has values in it, with `later` ones up to the sample's size."""
        samples, rows_left = super().samples(names), SAMPLE_ROWS
        for file in self.files:
            present = [name for name in names if name in file.columns]
            first = {name: Sample((), file.columns[name].kinds) for name in present if not samples[name]}
            later = {name: _later(samples[name]) for name in present if samples[name] and rows_left > 0}
            rows_left -= _fill(first | later, file, SAMPLE_ROWS if first else rows_left)
            _search({name: sample for name, sample in first.items() if name in late and not sample}, file)
            samples |= first
        for name in (name for name in names if not samples[name]):
            if values := [value for file in self.files if (value := file.from_path.get(name))]:
                samples[name].add(values[:SAMPLE_ROWS])
        for file in self.files:
            for name, sample in samples.items():
                if name in file.columns and (scale := file.columns[name].scale) is not None:
                    sample.declared_scale = max(scale, sample.declared_scale or 0)
        return samples

    def documents(self, names: Sequence[str], records: int) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in names}
        for file in self.files:
            if records > 0 and (present := [name for name in names if name in file.columns]):
                rows = list(_rows(file, records))
                records -= len(rows)
                for name, values in _columns_of(rows, file, present).items():
                    found[name] += values
        return found

    def all_documents(self, name: str) -> Iterator[str]:
        for file in (file for file in self.files if name in file.columns):
            position = [*file.columns].index(name)
            yield from filter(None, (row[position] for row in _rows(file, None)))

    def first(self, records: int, inherited: Sequence[SavedColumn]) -> Source:
        job, names, left = self._job, [], records
        for file in self.files:
            names.append(self.containers[file.name])
            with suppress(ReadError):  # Landing it gives the cause.
                left -= sum(1 for _ in islice(file.reader.records(), left))
            if not left:
                break
        limit = records if job.source.limit is None else min(records, job.source.limit)
        bounded = job.model_copy(update={"source": job.source.model_copy(update={"limit": limit})})
        cut = FileSource(bounded, self._storage, [*dict.fromkeys(names)], inherited)
        cut._spell_as_json(self._variants)
        return cut

    def land(self, session: Session, script: Script, scratch: Path) -> Landed:
        with TemporaryDirectory(dir=scratch) as folder:
            return Landed(LocalFiles(script.plan.landing, self, Path(folder)).land(session, script))


def _stays_json(name: str, schema: Schema) -> bool:
    """Whether all that read this source column take a path from it, or store it as a variant."""
    readers = [column for column in schema.columns if column.field and column.field.column == name]
    whole = [column for column in readers if column.field and not column.field.is_nested]
    stored = (layout.columns[c.name] for layout in schema.targets for c in whole if c.name in layout.columns)
    return bool(readers) and {*(each.type for each in whole), *(each.type for each in stored)} <= {VARIANT}


def _later(sample: Sample) -> Sample:
    sample.later = sample.later or Sample()
    return sample.later


def _fill(samples: Mapping[str, Sample], file: DataFile, records: int) -> int:
    """Adds the values of the file's first records to these samples. Gives the number of rows."""
    count, width, positions = 0, len(file.columns), {name: at for at, name in enumerate(file.columns)}
    rows = _rows(file, records)
    while samples and (cells := list(chain.from_iterable(islice(rows, _ROWS_AT_A_TIME)))):
        count += len(cells) // width
        for name, sample in samples.items():
            sample.add(cells[positions[name] :: width])
    return count


def _search(samples: Mapping[str, Sample], file: DataFile) -> None:
    """Fills these samples from wherever in the file their values are."""
    found: dict[int, list[str]] = {at: [] for at, name in enumerate(file.columns) if name in samples}
    wanting = dict(found)
    for row in _rows(file, None) if samples else ():
        for position, values in tuple(wanting.items()):
            if (value := row[position]) is not None:
                values.append(value)
                if len(values) == SAMPLE_ROWS:
                    del wanting[position]
        if not wanting:
            break
    for position, name in enumerate(file.columns):
        if position in found:
            samples[name].add(found[position])


def _rows(file: DataFile, records: int | None) -> Iterator[Sequence[str | None]]:
    # A file that breaks further down fails when it is loaded, with the cause.
    with suppress(ReadError):
        yield from (
            record.values for record in islice(file.reader.records(), records) if record.problem is None
        )


def _columns_of(
    rows: Sequence[Sequence[str | None]], file: DataFile, names: Sequence[str]
) -> dict[str, list[str]]:
    positions = {name: position for position, name in enumerate(file.columns)}
    return {name: [value for row in rows if (value := row[positions[name]]) is not None] for name in names}


def _flattened_before(job: Job, known: Sequence[SavedColumn]) -> list[str]:
    """The headers of the columns that `flatten` names, and that an earlier run has seen."""
    if job.flatten is None:
        return []
    words = [*(job.flatten.columns or ()), *(parse_path(path)[0] for path in job.flatten.explode)]
    named = {normalize(str(word)) for word in words}
    headers = dict.fromkeys(str(column.path[0]) for column in known)
    return [header for header in headers if normalize(header) in named]


def _named_by(job: Job, columns: Sequence[SavedColumn]) -> list[SavedColumn]:
    """Those of these inherited columns that the job's keys, rules or SQL name."""
    words = [rule.column or "" for _, rule in job.all_rules]
    words += [
        word for column in job.columns.values() if column.references for word in column.references.others
    ]
    for target in job.targets:
        words += [*target.key, *target.partition_by, *(split_order(entry)[0] for entry in target.order_by)]
        words += target.track
    words += [word for _, text, _ in job.expressions for word in words_in(text, job)]
    if job.target.write_mode.keeps_versions:  # A new version keeps the values that its file lacks.
        words += [column.name for column in columns]
    named = set(map(normalize, words)) - set(map(normalize, job.columns)) if job.inherit != "none" else set()
    return [column for column in columns if not column.skip and normalize(column.name) in named]


def _expected_arrays(job: Job, known: Sequence[SavedColumn]) -> dict[tuple[str, ...], bool]:
    def keys(path: SourcePath) -> tuple[str, ...]:
        return tuple(str(step) for step in path if step != EACH)

    exploded = {keys(parse_path(path)): False for path in (job.flatten.explode if job.flatten else ())}
    seen = (column.path for column in known if column.is_index or JsonKind.ARRAY in column.seen)
    return exploded | dict.fromkeys(map(keys, seen), True)


def _knowledge(
    listed: Sequence[str], known: Sequence[SavedColumn], headerless_names: Sequence[str]
) -> ExpectedColumns:
    saved = [str(column.path[0]) for column in known]
    # A column that has had no value may come from a wrong guess at a file with only a header.
    proven = (str(column.path[0]) for column in known if not column.is_untyped)
    headers = frozenset(map(normalize, (*listed, *proven)))
    return ExpectedColumns(headers, len(headerless_names) or last_position(listed), last_position(saved))


def _headerless_names(job: Job, listed: list[str]) -> list[str]:
    """The listed columns, in order, unless the job picks its columns by position."""
    return [] if job.source.header or last_position(listed) else listed


def _listed_headers(job: Job, names: Sequence[str]) -> list[str]:
    """Those that the job expects inside these files."""
    in_path = set(map(normalize, path_headers(job.source, names)))
    read = (
        column.source or name
        for name, column in job.columns.items()
        if column.sql is None and not column.is_constant
    )
    return [header for header in dict.fromkeys(read) if normalize(header) not in in_path]


def last_position(headers: Sequence[str]) -> int:
    """The greatest N of a `column_N` among these, or 0."""
    matches = (re.fullmatch(r"column_(\d{1,9})", normalize(header)) for header in headers)
    return max((int(match[1]) for match in matches if match), default=0)
