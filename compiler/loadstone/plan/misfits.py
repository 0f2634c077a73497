"""When a text does not convert, and the words for that: written for a reject, and read back for a hint."""

import re
from collections.abc import Sequence
from typing import Literal

from loadstone.core.datatypes import (
    DOUBLE,
    TEXT,
    VARIANT,
    DataType,
    Kind,
    parse_type,
)
from loadstone.model.reading import ReadOptions
from loadstone.plan.operations import (
    Compare,
    Condition,
    Constant,
)
from loadstone.schema.hints import Expected
from loadstone.schema.model import EffectiveColumn

_EXPECTED = {
    Kind.BOOLEAN: "not a boolean: true/false, t/f, yes/no, y/n, on/off or 1/0",
    Kind.VARIANT: "not valid JSON",
    Kind.DOUBLE: "not a finite number",
    Kind.DATE: "not a date like 2024-01-31",
    Kind.TIME: "not a time like 13:45:00.123456",
    Kind.TIMESTAMP: "not a timestamp like 2024-01-31 13:45:00.123456, with no offset",
    Kind.TIMESTAMPTZ: "not a timestamp like 2024-01-31 13:45:00.123456+01:00",
}
_GUESSED_DOUBLE = "not a number, or has more digits than the guessed double keeps"
_IN_TARGET = "does not fit the target's type"
_NAMES_ITS_TYPE = re.compile(
    r"not a (?:whole )?number that fits (?P<number>\w+(?:\(\d+,\d+\))?)"
    r"|not a (?P<moment>date|time|timestamp|timestamptz) in the format (?P<formats>.+)",
    re.DOTALL,
)


# `profile` and `validate` convert many files in one query, and take these four rules from here.
def ignores_spaces(datatype: DataType) -> bool:
    return not datatype.is_text


def drops_marks(datatype: DataType, source: ReadOptions, *, has_marks: bool) -> bool:
    """Whether a text becomes a `PlainNumber` before it converts."""
    return datatype.is_number and has_marks and (source.decimal != "." or bool(source.thousands))


def json_null(datatype: DataType, text: str) -> Condition | None:
    """A text that converts to NULL, and yet fits."""
    return Compare(text, "=", Constant("null", TEXT)) if datatype == VARIANT else None


def misfit_rule(datatype: DataType, stored_as: str | None = None) -> Literal["length", "type"] | None:
    """The rule that a value breaks if it does not convert. None where every text does."""
    if datatype.kind is Kind.TEXT and not stored_as:
        return None
    return "length" if datatype.kind is Kind.VARCHAR else "type"


def misfit(column: EffectiveColumn, formats: Sequence[str], source: ReadOptions, *, has_marks: bool) -> str:
    """What the reject table says of a value that does not convert. Advice is left to hints."""
    if not column.stored_as:
        return _own_misfit(column, formats, source, has_marks=has_marks)
    in_target = f"{_IN_TARGET} {column.stored_as}"
    if column.type.kind is Kind.TEXT or (column.type.is_text and column.origin == "target"):
        return in_target
    # One conversion holds the value to both types, so either may be the cause.
    return f"{_own_misfit(column, formats, source, has_marks=has_marks)}, or {in_target}"


def _own_misfit(
    column: EffectiveColumn, formats: Sequence[str], source: ReadOptions, *, has_marks: bool
) -> str:
    datatype = column.type
    if datatype.kind is Kind.VARCHAR:
        return f"longer than {datatype.length} {'bytes' if datatype.in_bytes else 'characters'}"
    if formats:
        return f"not a {datatype} in the format {' or '.join(formats)}"
    if column.keeps_digits:
        cause = _GUESSED_DOUBLE
    elif datatype.is_integer:
        cause = f"not a whole number that fits {datatype}"
    else:
        cause = _EXPECTED.get(datatype.kind, f"not a number that fits {datatype} without rounding")
    if column.refused:
        cause += ", or a code that the guessed type would change"
    if currency := column.settings.currency:
        cause += f", in {currency} or with no symbol"
    if datatype.is_number and has_marks and (source.decimal != "." or source.thousands):
        return f"{cause}, where numbers look like 1{source.thousands or ''}234{source.decimal}5"
    return cause


def expected_by(message: str) -> Expected | None:
    """What a `misfit` message says that the value had to be. The reject table keeps nothing else of that."""
    cause, narrower, _ = message.partition(f", or {_IN_TARGET}")
    is_narrowed = bool(narrower)
    if cause.startswith(_GUESSED_DOUBLE):
        return Expected(DOUBLE, keeps_digits=True, is_narrowed=is_narrowed)
    if match := _NAMES_ITS_TYPE.match(cause):
        formats = tuple(match["formats"].split(" or ")) if match["formats"] else ()
        return Expected(parse_type(match["number"] or match["moment"]), formats, is_narrowed=is_narrowed)
    kinds = (kind for kind, words in _EXPECTED.items() if cause.startswith(words))
    return next((Expected(DataType(kind), is_narrowed=is_narrowed) for kind in kinds), None)
