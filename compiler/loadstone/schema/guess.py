"""Chooses a type from counts of what a sample's values convert to."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from loadstone.core import datatypes
from loadstone.core.datatypes import MAX_PRECISION, DataType, JsonKind

SAMPLE_ROWS = 10_000
_PERCENT_THAT_MUST_FIT = 95
_ROOMY_SCALE = 9  # as BigQuery's NUMERIC has

# Texts that convert to a number, but say more than it does: `007`, `+442071234567`.
CODE = "[+-]?0[0-9].*|[+][0-9]{7,}"
# And those that are a measurement only beside fractions: `12E3`, the ordinal `1.`, `-0`.
CODE_AMONG_WHOLE_NUMBERS = "[0-9]+[eE][0-9]+|[0-9]+[.]|-0"


@dataclass(frozen=True)
class TypeCounts:
    """How many of a column's values, NULLs aside, fit each candidate."""

    values: int = 0
    boolean_words: int = 0
    bigints: int = 0
    doubles: int = 0
    doubles_losing_digits: int = 0
    fractions: int = 0
    codes: int = 0
    codes_among_whole_numbers: int = 0
    pluses: int = 0
    minuses: int = 0
    dates: int = 0
    timestamps: int = 0
    timestamptzs: int = 0
    whole_digits: int = 0  # the most digits before the point
    scale: int = 0  # the most digits after it

    @property
    def has_codes(self) -> bool:
        """Whether a number type would drop what some value says. `+44` is a code, but not beside `-3`."""
        is_doubtful = self.codes_among_whole_numbers or (self.pluses and not self.minuses)
        return bool(self.codes or (is_doubtful and not self.fractions))


class Sample:
    """A column's first values. They are kept as one text, as a wide file has millions."""

    def __init__(self, values: Sequence[str | None] = (), kinds: frozenset[JsonKind] = frozenset()) -> None:
        self.kinds = kinds  # where the values came from JSON
        self.later: Sample | None = None  # from further files: they choose no type, but may rule numbers out
        self.declared_scale: int | None = None  # where the file says that they are decimals
        self._parts: list[str] = []
        self.add(values)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, values: Sequence[str | None]) -> None:
        try:
            joined = "\0".join(cast(Iterable[str], values))
        except TypeError:  # Quicker than a look for NULLs first, as the `guess` benchmark shows.
            values = [value for value in values if value is not None]
            joined = "\0".join(cast(Iterable[str], values))
        if values:
            self._parts.append(joined)

    @property
    def text(self) -> str:
        """The values, with NUL before and after each."""
        return "\0".join(["", *self._parts, ""]) if self._parts else "\0"

    @property
    def values(self) -> list[str]:
        return self.text.split("\0")[1:-1]

    @property
    def is_json_numbers(self) -> bool:
        return self.kinds == {JsonKind.NUMBER}


Guesser = Callable[[Mapping[str, Sample]], dict[str, DataType]]


def is_most(fitting: int, values: int, percent: int = _PERCENT_THAT_MUST_FIT) -> bool:
    return fitting > 0 and fitting * 100 >= values * percent


def guess_type(counts: TypeCounts, kinds: frozenset[JsonKind] = frozenset()) -> DataType:
    """The narrowest type that nearly all values fit. JSON strings are never numbers or booleans."""
    # JSON says that each of these is a number, so none is a code, or a typing mistake to leave behind.
    is_json_numbers = kinds == {JsonKind.NUMBER}
    percent = 100 if is_json_numbers else _PERCENT_THAT_MUST_FIT

    def most(fitting: int) -> bool:
        return is_most(fitting, counts.values, percent)

    if kinds != {JsonKind.TEXT}:
        if most(counts.boolean_words):
            return datatypes.BOOLEAN
        if most(counts.doubles):
            if counts.has_codes and not is_json_numbers:
                return datatypes.TEXT
            return _number_type(counts, is_whole=most(counts.bigints) and not counts.fractions)
    moments = (
        (counts.dates, datatypes.DATE),
        (counts.timestamps, datatypes.TIMESTAMP),
        (counts.timestamptzs, datatypes.TIMESTAMPTZ),
    )
    return next((datatype for fitting, datatype in moments if most(fitting)), datatypes.TEXT)


def wide_decimal_type(counts: TypeCounts, declared_scale: int) -> DataType:
    """For a decimal that is wider than any type. Later values may have more of a fraction than these."""
    room = MAX_PRECISION - counts.whole_digits
    if counts.doubles < counts.values or room < max(counts.scale, min(declared_scale, 1)):
        return datatypes.TEXT
    return datatypes.decimal(MAX_PRECISION, max(counts.scale, min(declared_scale, _ROOMY_SCALE, room)))


def code_pattern(datatype: DataType) -> str:
    """The texts that a guessed number type refuses, as one of them in the sample would have ruled it out."""
    is_whole = datatype.is_exact_number and not datatype.scale
    return f"{CODE}|{CODE_AMONG_WHOLE_NUMBERS}" if is_whole else CODE


def _number_type(counts: TypeCounts, *, is_whole: bool) -> DataType:
    if is_whole:
        return datatypes.BIGINT
    if not counts.doubles_losing_digits:
        return datatypes.DOUBLE
    if counts.whole_digits + counts.scale > MAX_PRECISION:
        return datatypes.TEXT
    return datatypes.decimal(MAX_PRECISION, counts.scale)
