"""Drafts a job from a sample of its source."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from loadstone.authoring.column_readings import (
    Readings,
    Settings,
    fixed_point,
    moment_readings,
    number_readings,
)
from loadstone.core.advice import SourceAdvice, as_yaml
from loadstone.core.datatypes import TEXT, VARIANT, DataType
from loadstone.model.job import Job
from loadstone.runner.preview import JudgedRow
from loadstone.schema.guess import Sample
from loadstone.schema.hints import NULL_WORD, null_rule
from loadstone.schema.model import SourceColumn
from loadstone.schema.spellings import Marks
from loadstone.sources.base import Source
from loadstone.sources.guessing import guess_types

_DIGITS = re.compile(r"(\d+(?:[-_.]\d+)*)")
_PERIOD = re.compile(r"(?:^|\D)(?:19|20)\d\d")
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
        for name in guesses:
            if source.columns[name].lacked_by:  # A file that lacks a listed column would fail.
                continue
            if readings[name].doubt:
                self.columns[name] = {"type": str(TEXT)}
            elif readings[name].ways:
                self.columns[name] = readings[name].ways[0]
            elif name in ruled:
                self.columns[name] = {"type": str(guesses[name])}
        if job.source.header is False:  # There the list names them all, in their order.
            self.columns = {name: self.columns.get(name, {}) for name in source.columns}
        self.guessed = {name: str(guesses[name]) for name in guesses if not self.columns.get(name)}
        if any(column.type == VARIANT for column in source.columns.values()):
            self.offers[""] = ["flatten: true  # gives each nested value a column"]

    def _readings(
        self, job: Job, source: Source, texts: Mapping[str, Sequence[str]], guesses: Mapping[str, DataType]
    ) -> dict[str, Readings]:
        marks = Marks(job.source.decimal, job.source.thousands)
        readings = {}
        for name, guess in guesses.items():
            if guess.is_number:
                datatype = fixed_point(texts[name], marks)
                readings[name] = Readings([{"type": str(datatype)}] if datatype else ())
            elif guess != TEXT:
                readings[name] = Readings()
            elif (moments := moment_readings(texts[name])) != Readings():
                readings[name] = moments
            else:
                readings[name] = _disguised(texts[name], marks, source.columns[name])
        # 1.234 may be a whole number, unless it is typed or another column shows what a point is.
        if not (source.has_typed_dates or self.source.keys() & {"decimal", "thousands"}):
            plain = {
                name: number_readings(texts[name], marks)
                for name, guess in guesses.items()
                if guess.is_number and source.columns[name].has_marks and "." in "".join(texts[name])
            }
            if all(found.ways[1:] for found in plain.values()) or _has_decimal_comma(readings):
                readings |= {name: found for name, found in plain.items() if found.ways[1:]}
        if source.has_typed_dates and "decimal" not in self.source and _has_decimal_comma(readings):
            raise SheetMarkError
        for name, found in readings.items():
            if found.ways and guesses[name] == TEXT and source.columns[name].lacked_by:
                readings[name] = Readings(
                    found.ways, "not every file has it, and a file must have each listed column"
                )
            elif source.has_typed_dates and any("decimal" in way for way in found.ways):
                readings[name] = Readings(
                    doubt="its decimal mark may not be the sheet's, which is source.decimal"
                )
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


def _has_decimal_comma(readings: Mapping[str, Readings]) -> bool:
    return any(way.get("decimal") == "," for each in readings.values() if not each.doubt for way in each.ways)


def _disguised(texts: Sequence[str], marks: Marks, column: SourceColumn) -> Readings:
    """Numbers that need a setting. Others that the guess has left as text are codes."""
    found = number_readings(texts, marks)
    if found.ways and not column.has_marks:
        return Readings(doubt="it has JSON numbers beside numbers that are written as text")
    return Readings() if any([*way] == ["type"] for way in found.ways) else found
