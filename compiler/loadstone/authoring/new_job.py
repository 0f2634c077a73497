"""Drafts a job from a sample of its source."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

from loadstone.authoring.column_readings import (
    Readings,
    Settings,
    exact_type,
    fixed_point,
    moment_readings,
    number_readings,
    wider_readings,
)
from loadstone.core.advice import SourceAdvice, as_yaml
from loadstone.core.datatypes import BIGINT, DOUBLE, TEXT, VARIANT, DataType
from loadstone.model.job import Job
from loadstone.runner.preview import JudgedRow
from loadstone.schema.guess import Sample
from loadstone.schema.hints import NULL_WORD, null_rule
from loadstone.schema.model import SourceColumn
from loadstone.schema.spellings import Marks, number_under
from loadstone.sources.base import Source
from loadstone.sources.guessing import guess_types

_DIGITS = re.compile(r"(\d+(?:[-_.]\d+)*)")
_PERIOD = re.compile(r"(?:^|\D)(?:19|20)\d\d")
_NO_LEADING_ZERO = "-?0|-?[1-9][^eE]*"
_KEY_NAME = re.compile(r"(?:^|_)(?:id|no|nr|number|key|code|sku|uuid)$")


def glob_of(names: Sequence[str]) -> str | None:
    """For names that differ only in their numbers, or that hold a date."""
    split = [_DIGITS.split(name) for name in names]
    if len({tuple(parts[::2]) for parts in split}) > 1 or any(set("*?[") & set(name) for name in names):
        return None
    host = re.match(r"(?:\w+://[^/]*)?", names[0])
    glob = ""
    for at, texts in enumerate(zip(*split, strict=True)):
        is_in_path = at % 2 and host and len(glob) >= host.end()
        is_dated = is_in_path and _PERIOD.search(texts[0]) and "/" not in "".join(split[0][at:])
        glob += "*" if len({*texts}) > 1 or is_dated else texts[0]
    return glob if "*" in glob else None


class SheetMarkError(Exception):
    """A workbook's texts have decimal commas, so its number cells must be read again with that mark."""


@dataclass
class Draft:
    source: dict[str, Any]
    target: dict[str, Any]
    columns: dict[str, Settings] = field(default_factory=dict)
    rules: list[dict[str, object]] = field(default_factory=list)
    open_questions: dict[str, Readings] = field(default_factory=dict)  # by column
    guessed: dict[str, str] = field(default_factory=dict)  # the types of the columns that are not listed
    has_sheet_mark: bool = False  # `decimal` is ours, for a workbook, and so shows nothing of other columns
    offers: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # comments, by section

    def as_data(self) -> dict[str, Any]:
        """As its file is read, where a `default` of null becomes SQL."""
        rules = [rule | {"action": "sql", "args": ["NULL"]} for rule in self.rules]
        return self.sections() | ({"rules": rules} if rules else {})

    def sections(self) -> dict[str, Any]:
        sections = {
            "source": self.source,
            "columns": self.columns,
            "rules": self.rules,
            "target": self.target,
        }
        return {key: value for key, value in sections.items() if value}

    def confirm_reading(self, source: Source) -> None:
        """Sets what the readers have had to assume, where they assumed the same of every file."""
        advised = [
            {(a.key, a.value, a.confirms) for a in file.reader.head.warnings if isinstance(a, SourceAdvice)}
            for file in source.files
        ]
        for key, value, confirms in sorted(set.intersection(*advised)) if advised else ():
            if confirms:
                self.source[key] = value
            else:
                offer = f"{key}: {as_yaml(value, in_job=True)}  # gives a row for each element of that array"
                self.offers["source"].append(offer)

    def type_columns(self, job: Job, source: Source) -> None:
        """Lists only what a guess would miss. Unlike a listed number, a guessed one refuses `007`."""
        untyped = [name for name, column in source.columns.items() if column.type in (None, TEXT)]
        samples = source.samples(untyped)
        cells = {
            name: [*each.values, *(each.later.values if each.later else ())] for name, each in samples.items()
        }
        texts = {name: [cell for cell in cells[name] if not NULL_WORD.fullmatch(cell)] for name in cells}
        filled = {name: Sample(texts[name], samples[name].kinds) for name in texts if texts[name]}
        guesses = guess_types(filled, job.source)
        readings = self._readings(job, source, texts, guesses)
        self.open_questions = {name: found for name, found in readings.items() if found.doubt}
        typed = {name for name, guess in guesses.items() if guess != TEXT or readings[name].ways} - {
            *self.open_questions
        }
        self._take_null_words(job, {name: {*cells[name]} - {*texts[name]} for name in cells}, typed)
        ruled = {rule["column"] for rule in self.rules}
        # A run guesses from the first file alone.
        firsts = {
            name: Sample([*filterfalse(NULL_WORD.fullmatch, samples[name].values)], samples[name].kinds)
            for name in filled
            if samples[name].later
        }
        misled = {name for name, guess in guess_types(firsts, job.source).items() if guess != guesses[name]}
        for name in guesses:
            if source.columns[name].lacked_by:  # A file that lacks a listed column would fail.
                continue
            if readings[name].doubt:
                self.columns[name] = {"type": str(TEXT)}
            elif readings[name].ways:
                self.columns[name] = readings[name].ways[0]
            elif name in ruled or name in misled:
                self.columns[name] = _as_guessed(guesses[name], texts[name], job, source.columns[name])
        if job.source.header is False:  # There the list names them all, in their order.
            self.columns = {name: self.columns.get(name, {}) for name in source.columns}
        self.guessed = {name: str(guesses[name]) for name in guesses if not self.columns.get(name)}
        if any(column.type == VARIANT for column in source.columns.values()):
            self.offers[""] = ["flatten: true  # gives each nested value a column"]

    def _readings(
        self, job: Job, source: Source, texts: Mapping[str, Sequence[str]], guesses: Mapping[str, DataType]
    ) -> dict[str, Readings]:
        marks = Marks(job.source.decimal, job.source.thousands)
        readings = {
            name: _own_readings(texts[name], guess, marks, source.columns[name])
            for name, guess in guesses.items()
        }
        if self.has_sheet_mark or not self.source.keys() & {"decimal", "thousands"}:
            numbers = {
                name: texts[name]
                for name, guess in guesses.items()
                if guess.is_number and source.columns[name].has_marks
            }
            if not source.has_typed_dates:  # A sheet's number cells show nothing of its texts' marks.
                wider = {name: wider_readings(each, marks) for name, each in numbers.items()}
                readings |= {name: found for name, found in wider.items() if found.ways}
            readings |= _maybe_whole(numbers, marks, readings, is_sheet=source.has_typed_dates)
        if source.has_typed_dates and "decimal" not in self.source and _has_decimal_comma(readings):
            raise SheetMarkError
        for name, found in readings.items():
            if found.ways and guesses[name] == TEXT and source.columns[name].lacked_by:
                readings[name] = Readings(
                    found.ways, "not every file has it, and a file must have each listed column"
                )
            elif source.has_typed_dates and any("decimal" in way for way in found.ways):
                doubt = found.doubt or "it has another decimal mark"
                readings[name] = Readings(doubt=f"{doubt}, and a sheet has one mark, source.decimal")
        return readings

    def _take_null_words(self, job: Job, words: Mapping[str, set[str]], typed: set[str]) -> None:
        """In a text, `NA` may be Namibia."""
        meant = {word for name in typed for word in words[name]}
        if any(meant & words[name] for name in words.keys() - typed):
            self.rules = [
                null_rule(name, sorted(own)) for name, own in words.items() if own and name in typed
            ]
        elif meant:
            self.source["null_values"] = [*(job.source.null_values or [""]), *sorted(meant)]

    def offer_path_pattern(self, glob: str) -> None:
        folder, _, name = glob.rpartition("/")
        if name.count("*") == 1 and not name.startswith("*") and "*" not in folder:
            pattern = "(?P<period>.+)".join(map(re.escape, name.split("*")))
            offer = f"path_pattern: {as_yaml(pattern, in_job=True)}  # makes that part of the name a column"
            self.offers["source"].append(offer)

    def offer_key(self, rows: Sequence[JudgedRow]) -> None:
        values = [row.values for row in rows if not row.errors]
        for name in filter(_KEY_NAME.search, values[0] if values[1:] else ()):
            if len({row[name] for row in values} - {None}) == len(values):
                self.offers["target"] += [
                    f"No two rows that were read have the same {name}. For one row for each, in "
                    "place of `mode`:",
                    "mode: merge",
                    f"key: {as_yaml([name], in_job=True)}",
                ]
                return


def _own_readings(texts: Sequence[str], guess: DataType, marks: Marks, column: SourceColumn) -> Readings:
    if guess.is_number:
        datatype = fixed_point(texts, marks)
        return Readings([{"type": str(datatype)}] if datatype else ())
    if guess != TEXT:
        return Readings()
    moments = moment_readings(texts)
    return moments if moments != Readings() else _disguised(texts, marks, column)


def _maybe_whole(
    numbers: Mapping[str, Sequence[str]], marks: Marks, readings: Mapping[str, Readings], *, is_sheet: bool
) -> dict[str, Readings]:
    """1.200 may be a whole number, unless another column shows what a point is.

    A sheet's number cells are in no doubt. But none ends with a zero, so such a one is text.
    """
    doubtful = re.compile(re.escape(marks.decimal) + (r"\d\d0$" if is_sheet else ""))
    found = {
        name: number_readings(texts, marks)
        for name, texts in numbers.items()
        if any(map(doubtful.search, texts))
    }
    is_shown = not is_sheet and not all(each.ways[1:] for each in found.values())
    if is_shown and not _has_decimal_comma(readings):
        return {}
    return {name: each for name, each in found.items() if each.ways[1:]}


def _as_guessed(guess: DataType, texts: Sequence[str], job: Job, column: SourceColumn) -> Settings:
    """What to list. Like the guess, a whole number refuses a later code, and a decimal rounds nothing."""
    marks = Marks(job.source.decimal, job.source.thousands) if column.has_marks else Marks(".", None)
    if guess == BIGINT and column.has_marks:
        numbers = (text for text in texts if number_under(text, marks) is not None)
        if all(re.fullmatch(_NO_LEADING_ZERO, text) for text in numbers):
            return {"type": str(guess), "pattern": _NO_LEADING_ZERO}
    return {"type": str((guess == DOUBLE and exact_type(texts, marks)) or guess)}


def _has_decimal_comma(readings: Mapping[str, Readings]) -> bool:
    return any(way.get("decimal") == "," for each in readings.values() if not each.doubt for way in each.ways)


def _disguised(texts: Sequence[str], marks: Marks, column: SourceColumn) -> Readings:
    """Numbers that need a setting. Others that the guess has left as text are codes."""
    found = number_readings(texts, marks)
    if found.ways and not column.has_marks:
        return Readings(doubt="it has JSON numbers beside numbers that are written as text")
    return Readings() if any([*way] == ["type"] for way in found.ways) else found
