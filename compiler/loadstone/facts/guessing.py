"""Guesses types by counting, in DuckDB, which values of a sample convert.

DuckDB takes microseconds for each distinct text. So one text stands in for all the plain ones of its kind.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING

from loadstone.datatypes import TEXT, DataType, JsonKind, Kind
from loadstone.dialects.duckdb.tally import tally_query
from loadstone.project.job import ReadOptions
from loadstone.readers.duckdb_engine import connect
from loadstone.schema.guess import Sample, Tally, guess_type

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# No number or date is this long, so the rest of a long text need not be sent.
_LONGEST = 400
_TEXTS_A_QUERY = 50_000
_DAY = (
    "[12][0-9]{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])"
    "|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_TIME = r"[T ](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,6})?)?"


def guess_types(samples: Mapping[str, Sample], options: ReadOptions) -> dict[str, DataType]:
    guesses = {
        name: guess_type(counts, samples[name].kinds) for name, counts in tally(samples, options).items()
    }
    # Stand-ins do not show how many digits a decimal needs.
    decimals = {name: samples[name] for name, datatype in guesses.items() if datatype.kind is Kind.DECIMAL}
    for name, counts in tally(decimals, options, measures=True).items():
        guesses[name] = guess_type(counts, samples[name].kinds)
    numbers = {
        name: _with_later(samples[name])
        for name, datatype in guesses.items()
        if datatype.is_number and not samples[name].is_json_numbers
    }
    longer = tally({name: sample for name, sample in numbers.items() if samples[name].later}, options)
    for name, sample in numbers.items():
        if (name in longer and longer[name].has_codes) or _has_twins(sample, _marks(sample, options)[0]):
            guesses[name] = TEXT
    return guesses


def tally(samples: Mapping[str, Sample], options: ReadOptions, *, measures: bool = False) -> dict[str, Tally]:
    """Only with `measures` are the most digits before and after the point counted."""
    tallies = dict.fromkeys(samples, Tally())
    for entries in _batches(samples, options, measures=measures):
        document = json.dumps(entries, ensure_ascii=False).encode(errors="replace").decode()
        with _engine().cursor() as cursor:
            rows = cursor.execute(tally_query(options.decimal, options.thousands), [document]).fetchall()
        tallies |= {name: Tally(*counts) for name, *counts in rows}
    return tallies


@cache
def _engine() -> "DuckDBPyConnection":
    return connect()


def _batches(
    samples: Mapping[str, Sample], options: ReadOptions, *, measures: bool
) -> Iterator[list[object]]:
    entries: list[object] = []
    size = 0
    for name, sample in samples.items():
        copies = _count(sample.values) if measures else _condensed(sample.text, *_marks(sample, options))
        has_marks = JsonKind.NUMBER not in sample.kinds
        entries.append(
            {"name": name, "has_marks": has_marks, "texts": [*copies], "counts": [*copies.values()]}
        )
        if (size := size + len(copies)) >= _TEXTS_A_QUERY:
            yield entries
            entries, size = [], 0
    if size:
        yield entries


def _marks(sample: Sample, options: ReadOptions) -> tuple[str, str | None]:
    return (".", None) if JsonKind.NUMBER in sample.kinds else (options.decimal, options.thousands)


def _count(values: Iterable[str]) -> Counter[str]:
    return Counter(text if len(text) <= _LONGEST else "long" for text in values)


def _condensed(text: str, decimal: str, thousands: str | None) -> Counter[str]:
    """A sample's `text`, with the values that count alike in a Tally counted as one of them."""
    copies: Counter[str] = Counter()
    first, left = text[: text.find("\0", 1) + 1], text.count("\0")
    # Most columns are of one kind, and then nothing is left for the others to search.
    for stand_in, run in sorted(
        _plain_kinds(decimal, thousands).items(), key=lambda kind: not kind[1].match(first)
    ):
        text = run.sub("", text)
        if taken := left - text.count("\0"):
            copies[stand_in], left = taken, left - taken
    for value, count in _count(text.split("\0")[1:-1]).items():
        is_plain = decimal == "." and _is_printed_fraction(value)
        copies[("-0.5" if value[0] == "-" else "0.5") if is_plain else value] += count
    return copies


@cache
def _plain_kinds(decimal: str, thousands: str | None) -> dict[str, re.Pattern[str]]:
    """Each stand-in, with the pattern of a run of its values."""
    point, others = re.escape(decimal), re.escape(f"{decimal}{thousands or ''} \u00a0\u202f")
    whole = "(?:[1-9][0-9]{0,8}|0)"
    if thousands:
        whole = f"(?:[1-9][0-9]{{0,2}}(?:{re.escape(thousands)}[0-9]{{3}}){{1,2}}|{whole})"
    fraction = f"{whole}{point}(?=0*+[1-9])[0-9]{{1,6}}+"
    patterns = {
        "1": rf"[1-9][0-9]{{0,14}}+(?![^\0])|{whole}(?:{point}0+)?",
        "-1": rf"-(?!0){whole}(?:{point}0+)?",
        "1" * 17: "[1-9][0-9]{15,17}",
        "01": "0[0-9]{1,14}",
        f"0{decimal}5": fraction,
        f"-0{decimal}5": f"-{fraction}",
        "2000-01-01": _DAY,
        "2000-01-01 10:00": rf"{_DAY}(?![T ]00:00[0:.]*\0){_TIME}",
        "2000-01-01 10:00Z": f"{_DAY}{_TIME}(?:Z|[+-](?:0[0-9]|1[0-4]):[03]0)",
        "true": "true|false|True|False|TRUE|FALSE",
        "word": rf"(?! *+(?i:true|false) *\0)[-+:.0-9eETZ{others}]*+[^\0]++",
    }
    return {text: re.compile(rf"\0(?:{one})(?:\0(?:{one})(?=\0))*+(?=\0)") for text, one in patterns.items()}


def _is_printed_fraction(value: str) -> bool:
    """Just as a program prints a double, which therefore keeps all its digits."""
    try:
        return "." in value and "e" not in value and repr(number := float(value)) == value and number % 1 > 0
    except ValueError:
        return False


def _with_later(sample: Sample) -> Sample:
    return Sample(sample.values + sample.later.values, sample.kinds) if sample.later else sample


def _has_twins(sample: Sample, decimal: str) -> bool:
    """Whether two values differ only by zeros after their decimals, as the versions 1.1 and 1.10 do."""
    text, point = sample.text, re.escape(decimal)
    first = re.search(rf"{point}([0-9]+)", text)
    if first is None or not re.search(rf"{point}(?![0-9]{{{len(first[1])}}}(?![0-9]))", text):
        return False  # All have as many decimals.
    values = {value.strip(" ") for value in sample.values}
    is_padded = re.compile(rf"[^eE]*{point}0*[1-9][0-9]*0").fullmatch
    padded = [value.rstrip("0") for value in values if value.endswith("0") and is_padded(value)]
    return len(set(padded)) < len(padded) or not values.isdisjoint(padded)
