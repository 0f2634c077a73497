"""Drafts a job from a sample of its source, and spells it as a commented file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from loadstone.authoring.column_readings import (
    Readings,
    Settings,
    fixed_point,
    moment_readings,
    number_readings,
)
from loadstone.core.advice import as_yaml, without_jinja
from loadstone.core.datatypes import DOUBLE, TEXT, VARIANT
from loadstone.model.job import Job
from loadstone.project.parsing.yaml_file import Plain
from loadstone.runner.preview import JudgedRow
from loadstone.schema.guess import Sample
from loadstone.schema.hints import NULL_WORD, null_rule
from loadstone.schema.spellings import Marks
from loadstone.sources.base import Source
from loadstone.sources.guessing import guess_types

_CONFIRMED = re.compile(r"set `source\.(\w+): ([^`]+)` to confirm")
_DIGITS = re.compile(r"(\d+(?:[-_.]\d+)*)")
_PERIOD = re.compile(r"(?:^|\D)(?:19|20)\d\d")
_KEY_NAME = re.compile(r"(?:^|_)(?:id|no|nr|number|key|code|sku|uuid)$")
_MOST_LISTED = 40  # columns, beyond which only those with settings are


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


@dataclass
class Draft:
    source: dict[str, Any]
    target: dict[str, Any]
    columns: dict[str, Settings] = field(default_factory=dict)
    rules: list[dict[str, object]] = field(default_factory=list)
    open_questions: dict[str, Readings] = field(default_factory=dict)  # by column
    offers: dict[str, list[str]] = field(default_factory=dict)  # comments, by section

    def as_data(self) -> dict[str, Any]:
        """As its file is read, where a null among `args` is a word with no quotes."""
        rules = [rule | {"args": [Plain("null")]} for rule in self.rules]
        return self._sections() | ({"rules": rules} if rules else {})

    def _sections(self) -> dict[str, Any]:
        sections = {
            "source": self.source,
            "columns": self.columns,
            "rules": self.rules,
            "target": self.target,
        }
        return {key: value for key, value in sections.items() if value}

    def confirm_reading(self, source: Source) -> None:
        """Sets what the readers have had to assume, where they assumed the same of every file."""
        assumed = [
            {match.groups() for match in map(_CONFIRMED.search, file.reader.head.warnings) if match}
            for file in source.files
        ]
        for key, value in sorted(set.intersection(*assumed)) if assumed else ():
            self.source[key] = yaml.safe_load(value)

    def type_columns(self, job: Job, source: Source) -> None:
        untyped = [name for name, column in source.columns.items() if column.type in (None, TEXT)]
        samples = source.samples(untyped)
        cells = {
            name: [*each.values, *(each.later.values if each.later else ())] for name, each in samples.items()
        }
        texts = {name: [cell for cell in cells[name] if not NULL_WORD.fullmatch(cell)] for name in cells}
        filled = {name: Sample(texts[name], samples[name].kinds) for name in texts if texts[name]}
        guesses = guess_types(filled, job.source)
        readings = {name: moment_readings(texts[name]) for name in guesses if guesses[name] == TEXT}
        for name in (name for name in readings if readings[name] == Readings()):
            readings[name] = _disguised(texts[name])
        # Beside 7,50 in another column, 1.234 may well be a whole number.
        if any(
            way.get("decimal") == "," for each in readings.values() for way in each.ways if not each.doubt
        ):
            plain = {name: number_readings(texts[name]) for name in guesses if guesses[name] == DOUBLE}
            readings |= {name: each for name, each in plain.items() if each.ways[1:]}
        marks, typed = Marks(job.source.decimal, job.source.thousands), set()
        for name, guess in guesses.items():
            column, found = source.columns[name], readings.get(name, Readings())
            # A file that lacks a listed column fails, and a listed double rounds where a guessed one rejects.
            is_steady = not column.kinds and len(source.columns) <= _MOST_LISTED
            datatype = fixed_point(texts[name], marks) if guess == DOUBLE else guess
            if found.ways and column.lacked_by:
                found = Readings(found.ways, "not every file has it, and a file must have each listed column")
            if found.doubt:
                self.open_questions[name] = found
            elif found.ways or guess != TEXT:
                typed.add(name)
            if not column.lacked_by and (found.doubt or found.ways or (is_steady and datatype)):
                self.columns[name] = (
                    found.ways[0]
                    if name in typed and found.ways
                    else {"type": str(TEXT if found.doubt else datatype)}
                )
        if job.source.header is False:  # There the list names them all, in their order.
            self.columns = {name: self.columns.get(name, {}) for name in source.columns}
        self._take_null_words(job, {name: {*cells[name]} - {*texts[name]} for name in cells}, typed)
        if any(column.type == VARIANT for column in source.columns.values()):
            self.offers[""] = ["flatten: true  # gives each nested value a column"]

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
            offer = f"path_pattern: {_spelled(pattern)}  # makes that part of the name a column"
            self.offers.setdefault("source", []).append(offer)

    def offer_key(self, rows: Sequence[JudgedRow]) -> None:
        values = [row.values for row in rows if not row.errors]
        for name in filter(_KEY_NAME.search, values[0] if values[1:] else ()):
            if len({row[name] for row in values} - {None}) == len(values):
                self.offers["target"] = [
                    f"No two rows that were read have the same {name}. For one row for each, in "
                    "place of `mode`:",
                    "mode: merge",
                    f"key: {_spelled([name])}",
                ]
                return

    def lines(self) -> Iterator[str]:
        for section, content in self._sections().items():
            yield f"{section}:"
            if section == "rules":
                yield "  # These words stand for no value."
                yield from (f"  - {_spelled(rule)}" for rule in content)
            elif section == "columns":
                yield "  # From a sample. A column that is not listed gets a guessed type."
                yield from self._column_lines()
            else:
                yield from (f"  {key}: {_spelled(value)}" for key, value in content.items())
            yield from (f"  # {offer}" for offer in self.offers.get(section, ()))
            yield ""
        yield from (f"# {offer}" for offer in self.offers.get("", ()))

    def _column_lines(self) -> Iterator[str]:
        for name in {**self.columns, **self.open_questions}:
            if name in self.open_questions:
                yield from (f"  # {line}" for line in self.question(name))
            if (settings := self.columns.get(name)) is not None:
                short = settings["type"] if [*settings] == ["type"] else settings
                yield f"  {as_yaml(name)}: {_spelled(short) if short else ''}".rstrip()

    def question(self, name: str) -> list[str]:
        found = self.open_questions[name]
        choose = " To convert it, write:" if found.ways else ""
        ways = (f"  {as_yaml(name)}: {_spelled(way)}" for way in found.ways)
        return [
            f"{name} stays text, as "
            f"{found.doubt}.{choose.replace(':', ' one of:') if found.ways[1:] else choose}",
            *ways,
        ]


def _disguised(texts: Sequence[str]) -> Readings:
    """Numbers that need a setting. Others that the guess has left as text are codes."""
    found = number_readings(texts)
    return Readings() if any([*way] == ["type"] for way in found.ways) else found


def _spelled(value: object) -> str:
    """As one line of a job, which Jinja leaves as it is."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key)}: {_spelled(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    text = as_yaml(without_jinja(value) if isinstance(value, str) else value)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
