"""The logical types, which mean the same on every engine."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from loadstone.core.errors import suggest

MAX_PRECISION = 38
TRUE_WORDS = ("true", "t", "yes", "y", "on", "1")
FALSE_WORDS = ("false", "f", "no", "n", "off", "0")
ISO = "iso"  # among a column's formats: all that it takes with no format


class Kind(StrEnum):
    TEXT = "text"
    VARCHAR = "varchar"
    SMALLINT = "smallint"
    INTEGER = "integer"
    BIGINT = "bigint"
    DECIMAL = "decimal"
    DOUBLE = "double"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    TIMESTAMPTZ = "timestamptz"
    VARIANT = "variant"


class JsonKind(StrEnum):
    """What a JSON value is. JSON null is no kind: it is NULL."""

    NUMBER = "number"
    TEXT = "text"
    BOOLEAN = "boolean"
    ARRAY = "array"
    OBJECT = "object"


_INTEGER_BITS = {Kind.SMALLINT: 16, Kind.INTEGER: 32, Kind.BIGINT: 64}
_DOUBLE_DIGITS = 15
_ALIASES = {"string": "text", "int": "integer", "json": "variant"}
_SPELLING = re.compile(r"([a-z_0-9 ]+?)\s*(?:\(\s*(\d{1,9})\s*(?:,\s*(\d{1,9})|(byte))?\s*\))?")


@dataclass(frozen=True)
class DataType:
    kind: Kind
    length: int = 0
    precision: int = 0
    scale: int = 0  # of a time, only where an engine describes more decimals than six. No job spells that
    in_bytes: bool = False  # `length` counts UTF-8 bytes, not characters

    def __str__(self) -> str:
        if self.kind is Kind.VARCHAR:
            return f"varchar({self.length}{' byte' if self.in_bytes else ''})"
        if self.kind is Kind.DECIMAL:
            return f"decimal({self.precision},{self.scale})"
        return self.kind.value

    @property
    def is_text(self) -> bool:
        return self.kind in (Kind.TEXT, Kind.VARCHAR)

    @property
    def is_integer(self) -> bool:
        return self.kind in _INTEGER_BITS

    @property
    def is_exact_number(self) -> bool:
        return self.is_integer or self.kind is Kind.DECIMAL

    @property
    def is_number(self) -> bool:
        return self.is_exact_number or self.kind is Kind.DOUBLE

    @property
    def is_temporal(self) -> bool:
        return self.kind in (Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)

    @property
    def bounds(self) -> tuple[int, int]:
        """The lowest and highest whole number of an integer or decimal type."""
        if self.is_integer:
            half = 1 << (_INTEGER_BITS[self.kind] - 1)
            return -half, half - 1
        highest = 10 ** (self.precision - self.scale) - 1
        return -highest, highest

    def holds(self, other: "DataType") -> bool:
        """Whether every value of `other` is stored in this type unchanged."""
        if self == other:
            return True
        if self.is_text and other.is_text:
            if self.kind is Kind.TEXT or other.kind is Kind.TEXT:
                return self.kind is Kind.TEXT
            widest_character = 4 if self.in_bytes and not other.in_bytes else 1
            return self.length >= other.length * widest_character
        if self.is_exact_number and other.is_exact_number:
            return self.scale >= other.scale and self.bounds[1] >= other.bounds[1]
        if self.kind is Kind.DOUBLE and other.is_exact_number:
            return len(str(other.bounds[1])) + other.scale <= _DOUBLE_DIGITS
        if self.is_temporal and self.kind is other.kind:
            return self.scale >= other.scale
        return self.kind is Kind.TIMESTAMP and other.kind is Kind.DATE


TEXT = DataType(Kind.TEXT)
SMALLINT = DataType(Kind.SMALLINT)
INTEGER = DataType(Kind.INTEGER)
BIGINT = DataType(Kind.BIGINT)
DOUBLE = DataType(Kind.DOUBLE)
BOOLEAN = DataType(Kind.BOOLEAN)
DATE = DataType(Kind.DATE)
TIME = DataType(Kind.TIME)
TIMESTAMP = DataType(Kind.TIMESTAMP)
TIMESTAMPTZ = DataType(Kind.TIMESTAMPTZ)
VARIANT = DataType(Kind.VARIANT)


def varchar(length: int, *, in_bytes: bool = False) -> DataType:
    return DataType(Kind.VARCHAR, length=length, in_bytes=in_bytes)


def decimal(precision: int, scale: int) -> DataType:
    return DataType(Kind.DECIMAL, precision=precision, scale=scale)


class TypeSpellingError(ValueError):
    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


@lru_cache(maxsize=256)
def parse_type(spelling: str) -> DataType:
    """The type that a job file spells, in any letter case."""
    match = _SPELLING.fullmatch(spelling.strip().lower())
    word = match[1] if match else spelling.partition("(")[0].strip().lower()
    word = _ALIASES.get(word, word)
    names = [kind.value for kind in Kind]
    if word not in names:
        raise TypeSpellingError(f"unknown type `{spelling}`", suggest(word, names))
    size, scale, in_bytes = match.groups()[1:] if match else (None, None, None)
    if word == Kind.VARCHAR:
        if size is None or scale is not None or int(size) < 1:
            raise TypeSpellingError(f"`{spelling}` needs one length above 0", "write varchar(40), or text")
        return varchar(int(size), in_bytes=bool(in_bytes))
    if word == Kind.DECIMAL:
        if size is None or in_bytes or not (0 < int(size) <= MAX_PRECISION and int(scale or 0) <= int(size)):
            raise TypeSpellingError(
                f"`{spelling}` needs a precision from 1 to {MAX_PRECISION}, and a scale no larger",
                'write "decimal(12,2)"',
            )
        return decimal(int(size), int(scale or 0))
    if not match or size is not None:
        raise TypeSpellingError(f"`{word}` takes no size", f"write {word}")
    return DataType(Kind(word))


NESTED_KINDS = frozenset({JsonKind.ARRAY, JsonKind.OBJECT})
