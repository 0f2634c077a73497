"""The rows that a job's test spells in YAML: their names, their values as text, and their types."""

import json
import re
from collections.abc import Mapping, Sequence
from decimal import MAX_PREC, Context, Decimal
from typing import Any

from loadstone.core.datatypes import TEXT, VARIANT, DataType
from loadstone.core.errors import JobError, suggest
from loadstone.core.names import TableName
from loadstone.model.job import Job, split_order
from loadstone.model.reading import ReadOptions
from loadstone.project.parsing.yaml_file import Plain
from loadstone.schema.guess import Sample
from loadstone.schema.matching import find_name, listed_name
from loadstone.schema.model import VALID_FROM
from loadstone.sources.guessing import guess_types

_EXACT = Context(prec=MAX_PREC)
_JSON_WORD = re.compile(r"true|false|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][+-]?[0-9]+)?")


def as_version(job: Job, row: Mapping[str, Any]) -> Mapping[str, Any]:
    """A history's row starts at its `order_by` value or, with none, before any run."""
    named = {listed_name(word): value for word, value in row.items()}
    if not job.target.write_mode.keeps_versions or VALID_FROM in named:
        return row
    moments = (named.get(listed_name(split_order(entry)[0])) for entry in job.target.order_by)
    return {**row, VALID_FROM: next(moments, None) or "1970-01-01"}


def by_name(row: Mapping[str, Any], columns: Mapping[str, DataType], table: TableName) -> dict[str, Any]:
    named = {}
    for word, value in row.items():
        if (name := find_name(word, columns)) is None:
            raise JobError(f"{table} has no column `{word}`; {suggest(word, columns)}")
        if name in named:
            raise JobError(f"a row of the test names the column `{name}` twice")
        named[name] = value
    return named


def words_of(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    return [*dict.fromkeys(word for row in rows for word in row)]


def text_of(value: Any, datatype: DataType = TEXT) -> str | None:
    if value is None or (isinstance(value, str) and datatype != VARIANT):
        return value and str(value)
    return value if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") else _as_json(value)


def _as_json(value: Any) -> str:
    """A number keeps the digits that were typed."""
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(f"{json.dumps(str(key))}: {_as_json(each)}" for key, each in value.items()) + "}"
        )
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_json, value))}]"
    return (
        str(value)
        if isinstance(value, Plain) and _JSON_WORD.fullmatch(value)
        else json.dumps(value, default=str)
    )


def canonical(text: str | None, datatype: DataType) -> str | None:
    """Spacing, the order of keys and a number's spelling do not count in a variant."""
    if text is None or datatype != VARIANT:
        return text

    def number(digits: str) -> Plain:
        return Plain(f"{Decimal(digits).normalize(_EXACT):f}")

    def in_order(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return dict(sorted(pairs, key=lambda pair: pair[0]))

    return _as_json(json.loads(text, parse_float=number, parse_int=number, object_pairs_hook=in_order))


def guessed_types(rows: Sequence[Mapping[str, Any]]) -> dict[str, DataType]:
    rows = [{listed_name(word): value for word, value in row.items()} for row in rows]
    samples = {word: Sample([text_of(row.get(word)) for row in rows]) for word in words_of(rows)}
    guesses = guess_types(
        {word: each for word, each in samples.items() if each}, ReadOptions.model_construct()
    )
    quoted = {word for row in rows for word, value in row.items() if type(value) is str}
    guesses = {word: each for word, each in guesses.items() if not (each.is_number and word in quoted)}
    return {word: guesses.get(word, TEXT) for word in samples}
