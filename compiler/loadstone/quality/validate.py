"""Holds each data file against the metadata of the table that it is named after."""

import json
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from loadstone.core.errors import JobError, StartError, closest, listing
from loadstone.core.names import natural_order, normalize
from loadstone.engines.local import TypedColumn
from loadstone.model.job import Column, SourceConfig
from loadstone.plan.misfits import misfit, misfit_rule
from loadstone.project.metadata import ColumnMetadata, TableMetadata, find_metadata, read_metadata
from loadstone.quality.batches import Intake, LandedBatch, OpenFile, Row, examine
from loadstone.quality.findings import FileFindings, Finding, Rule
from loadstone.readers.formats import extension, is_data_file, stem
from loadstone.schema.fields import find_source_column
from loadstone.schema.hints import Expected, reject_hint
from loadstone.schema.model import EffectiveColumn
from loadstone.sources.context import HintSample

# Past this many pairs, looking for a misspelt name would take longer than validating.
_MOST_NAMES_COMPARED = 10_000
# A file that lacks more columns is not one with a misspelt header, and comparing names is slow.
_MOST_MISSPELT = 10
_KEY_MESSAGES = {
    "key_null": "is empty, and a key cannot be",
    "key_duplicate": "another row of this file has the same key",
}


class Validation:
    """Making one reads the metadata and finds the files, or raises StartError."""

    def __init__(self, intake: Intake, metadata: Sequence[str]) -> None:
        self._intake = intake
        paths = _metadata_paths(intake.root, metadata)
        tables = {_folded(name): table for name, table in read_metadata(paths, intake.root).items()}
        if not tables:
            raise StartError(f"{listing(metadata)} describes no table")
        self.files = intake.tables(
            name for name in intake.find() if not _is_metadata(intake.root / name, paths)
        )
        self._tables = {
            name: table
            for name, file in self.files.items()
            if (table := next(filter(None, (tables.get(_folded(each)) for each in _stems(name, file))), None))
        }
        delivered = {table.name for table in self._tables.values()}
        self._absent = [table for table in tables.values() if table.name not in delivered]

    def run(self, advance: Callable[[], None] = lambda: None) -> list[FileFindings]:
        """The files by name, then the tables that have none. `advance` is called for each file."""
        results: list[FileFindings] = []
        for result in self._check_files():
            results.append(result)
            advance()
        results.sort(key=lambda result: natural_order(result.label))
        _warn_of_shared_tables(results, self._tables)
        is_one_file = [*self.files] == [
            *map(os.path.normpath, self._intake.job.source.files)
        ] and not results[1:]
        return results if is_one_file else [*results, *map(_without_file, self._absent)]

    def _check_files(self) -> Iterator[FileFindings]:
        yield from (self._without_metadata(name) for name in self.files if name not in self._tables)
        listed = {name: [column.name for column in table.columns] for name, table in self._tables.items()}
        judge = partial(_judge, tables=self._tables, options=self._intake.job.source)
        for name, found in examine(self._intake, self.files, listed, judge):
            if isinstance(found, JobError):
                finding = Finding("unreadable", None, message=str(found))
                found = FileFindings(name, self._tables[name].name, findings=[finding])
            yield found

    def _without_metadata(self, name: str) -> FileFindings:
        stems = _stems(name, self.files[name])
        message = f"the metadata has no table `{'` or `'.join(dict.fromkeys(stems))}`"
        if len(self._absent) * (len(self.files) - len(self._tables)) <= _MOST_NAMES_COMPARED:
            absent = {_folded(table.name): table.name for table in self._absent}
            if similar := closest(_folded(stems[0]), absent):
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


def _stems(name: str, file: str) -> list[str]:
    """What its table may be called: after a sheet or a member itself, or else after what holds it."""
    *holders, own = name.removeprefix(file).split("/")
    inner = [stem(Path(own)) if is_data_file(Path(own)) else own, stem(Path(own))] if own else []
    inner += [stem(Path(holder)) for holder in holders[::-1] if is_data_file(Path(holder))]
    return [*inner, stem(Path(file))]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _judge(
    batch: LandedBatch, tables: Mapping[str, TableMetadata], options: SourceConfig
) -> dict[int, FileFindings]:
    """`tables` gives each file's, by the file's name."""
    results: dict[int, FileFindings] = {}
    described: dict[int, tuple[int, ColumnMetadata, str]] = {}
    checked: dict[int, TypedColumn] = {}
    keys: dict[int, TypedColumn] = {}
    records = batch.read(batch.sql.records(), "file")
    for number, file in batch.files.items():
        table = tables[file.name]
        names = _matched(table, file)
        result = results[number] = FileFindings(file.name, table.name, warnings=list(file.warnings))
        result.findings += _header_findings(file, names)
        if row := records.get(number):
            result.rows = row["records"]
            result.findings += [_finding("malformed", None, row, row["problem"])] if row["count"] else []
        positions = {name: position for position, name in enumerate(file.columns)}
        has_key = all(names[name] for name in table.key)
        for column in table.columns:
            if name := names[column.name]:
                key = batch.column_id(number, positions[name])
                described[key] = number, column, name
                typed = TypedColumn(column.type, file.columns[name].has_marks)
                if misfit_rule(column.type):
                    checked[key] = typed
                if column.is_key and has_key:
                    keys[key] = replace(typed, key_part=table.key.index(column.name) + 1)

    misfits = batch.read(batch.sql.misfits(checked), "id") if checked else {}
    for number, keys_of_file in groupby(
        filter(misfits.__contains__, described), lambda key: described[key][0]
    ):
        sample = HintSample([batch.files[number].data], batch.files[number].columns, options)
        results[number].findings += [
            _misfit_finding(*described[key][1:], misfits[key], sample) for key in keys_of_file
        ]
    faults = batch.session.read(batch.sql.key_faults(keys)).rows if keys else []
    for row in sorted(faults, key=lambda row: row["rule"] == "key_duplicate"):
        results[row["file"]].findings.append(_key_finding(tables[batch.files[row["file"]].name], row))
    return results


def _matched(table: TableMetadata, file: OpenFile) -> dict[str, str | None]:
    """The file's column for each of the table's. Searching for one that is absent would be slow."""
    present = {normalize(word) for name, column in file.columns.items() for word in (name, column.header)}
    listed = (column.name for column in table.columns)
    return {
        name: find_source_column(name, file.columns) if normalize(name) in present else None
        for name in listed
    }


def _header_findings(file: OpenFile, names: Mapping[str, str | None]) -> Iterator[Finding]:
    matched = set(names.values())
    unexpected = [column.header for name, column in file.columns.items() if name not in matched]
    missing = [listed for listed, name in names.items() if name is None]
    headers = {normalize(header): header for header in unexpected} if len(missing) <= _MOST_MISSPELT else {}
    for listed in missing:
        near = closest(normalize(listed), headers)
        hint = f"; the closest header is `{headers[near]}`" if near else ""
        yield Finding("missing_column", listed, message=f"the file has no such column{hint}")
    for header in unexpected:
        yield Finding("unexpected_column", header, message="the metadata does not list this column")


def _misfit_finding(column: ColumnMetadata, name: str, row: Row, sample: HintSample) -> Finding:
    effective = EffectiveColumn(column.name, column.type, "job", Column.model_validate({}))
    cause = misfit(effective, (), sample.options, has_marks=sample.columns[name].has_marks)
    rule = misfit_rule(column.type)
    assert rule is not None
    context = partial(sample.context, name)
    hint = None if rule == "length" else reject_hint(name, row["examples"], Expected(column.type), context)
    message = f"{column.physical}: {cause}" + (f"; {hint}" if hint else "")
    return _finding(rule, column.name, row, message)


def _key_finding(table: TableMetadata, row: Row) -> Finding:
    keys = (parts[: len(table.key)] for parts in row["examples"])
    examples = [
        (parts[0] if len(parts) == 1 else json.dumps(parts, ensure_ascii=False)) if any(parts) else None
        for parts in keys
    ]
    return _finding(
        row["rule"], ",".join(table.key), row | {"examples": examples}, _KEY_MESSAGES[row["rule"]]
    )


def _finding(rule: Rule, column: str | None, row: Row, message: str) -> Finding:
    texts = row["examples"] or ()
    examples = tuple(dict.fromkeys(text for text in texts if text is not None))
    on_lines = tuple(text or "" for text in texts)
    return Finding(rule, column, row["count"], tuple(row["lines"]), examples, message, on_lines)
