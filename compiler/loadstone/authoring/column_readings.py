"""How a sample of a column's texts can be read: the settings of each way that fits."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from loadstone.core.datatypes import BIGINT, ISO, MAX_PRECISION, DataType, Kind, decimal
from loadstone.schema.guess import CODE, is_most
from loadstone.schema.hints import MARKS, date_readings, examined, in_one_order
from loadstone.schema.spellings import Marks, as_listed, moments_of, narrowest_kind, number_under

Settings = dict[str, object]  # of a column in a job

_SYMBOL = re.compile(
    r"(?:R|US|[ACS])?\$|[£¥€₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|[SND][EOK]K|PLN|CZK|kr|zł|Kč"
)
_NEGATIVE = re.compile(r"\((.*)\)|(.*)-")
_ADDRESS = re.compile(r"(?:[12]?\d?\d\.){3}[12]?\d?\d")
_SPACES = " \u00a0\u202f"
_ANY_CURRENCY = "¤"
_YEARS_AHEAD = 10
_USUAL_PRECISION = 18
_FINEST_FIXED_SCALE = 4


@dataclass(frozen=True)
class Readings:
    """With one way and no doubt, that is the column's type. Otherwise a person must choose."""

    ways: Sequence[Settings] = ()
    doubt: str = ""


def number_readings(texts: Sequence[str], current: Marks) -> Readings:
    """Under every pair of marks, and with the commonest currency symbol. `current` are the source's."""
    if all(map(_ADDRESS.fullmatch, texts)):
        return Readings()
    symbols = Counter(match[0] for text in texts if (match := _SYMBOL.search(text)))
    currency = next((symbol for symbol, _ in symbols.most_common(1)), None)
    has_odd_signs = not currency and any(map(_NEGATIVE.fullmatch, texts))
    bare = Counter(_unsigned(text, currency or "") if currency or has_odd_signs else text for text in texts)
    spread = examined([*bare])
    if 2 * sum(any(number_under(text, marks) is not None for marks in MARKS) for text in spread) < len(
        spread
    ):
        return Readings()
    best: dict[Marks, dict[str, Decimal]] = {}
    most = 0
    for marks in MARKS:
        numbers = {text: number for text in bare if (number := number_under(text, marks)) is not None}
        if (count := sum(bare[text] for text in numbers)) > most:
            best, most = {marks: numbers}, count
        elif count == most and numbers not in best.values():
            best[marks] = numbers
    if not is_most(most, len(texts)) or any(re.fullmatch(CODE, text) for text in bare):
        return Readings(doubt="it has several currencies" if len(symbols) > 1 and most else "")
    currency = _ANY_CURRENCY if has_odd_signs else currency
    ways = [
        way
        for marks, numbers in best.items()
        if (way := _as_number(marks, [*numbers.values()], currency, current.decimal))
    ]
    if has_odd_signs:
        return Readings(ways, "numbers such as (1.50) or 1.50- are negative only with a `currency`")
    first, *others = best.values()
    if others:
        example = next(text for text in first if others[0].get(text) != first[text])
        return Readings(ways, f"{example} can be read in two ways")
    # Groups of digits that are always as long may be a telephone number or an address.
    is_code = ways and ways[0]["type"] == str(BIGINT) and len({*map(len, first)}) == 1
    return Readings(ways, f"{next(iter(first))} may be a code" if is_code else "")


def _unsigned(text: str, currency: str) -> str:
    """No sign decides a type."""
    text = text.replace(currency, "", 1).strip(_SPACES)
    if negative := _NEGATIVE.fullmatch(text):
        text = negative[1] or negative[2] or ""
    return text.removeprefix("-").strip(_SPACES)


def _as_number(marks: Marks, numbers: Sequence[Decimal], currency: str | None, mark: str) -> Settings | None:
    if (datatype := _holding(numbers, 2 if currency else 0)) is None:
        return None
    settings = {"type": str(datatype), **marks._asdict(), "currency": currency}
    return {key: value for key, value in settings.items() if value and (key, value) != ("decimal", mark)}


def _holding(numbers: Sequence[Decimal], least_scale: int) -> DataType | None:
    scale = max(least_scale, *(-int(number.as_tuple().exponent) for number in numbers))
    digits = max(number.adjusted() + 1 for number in numbers) + scale
    if digits > MAX_PRECISION:
        return None
    precision = _USUAL_PRECISION if max(digits, scale) < _USUAL_PRECISION - 2 else MAX_PRECISION
    return (
        BIGINT if (precision, scale) == (_USUAL_PRECISION, 0) else decimal(precision, min(scale, precision))
    )


def wider_readings(texts: Sequence[str], current: Marks) -> Readings:
    """For numbers under the `current` marks, where other marks read more of them."""
    numbers = _numbers(texts, current)
    if len(numbers) == len({*texts}) or not (found := number_readings(texts, current)).ways:
        return Readings()
    way = found.ways[0]
    thousands = str(way["thousands"]) if "thousands" in way else None
    others = _numbers(texts, Marks(str(way.get("decimal", current.decimal)), thousands))
    if others.keys() <= numbers.keys() and "currency" not in way:
        return Readings()
    changed = next((text for text in numbers if others.get(text, numbers[text]) != numbers[text]), None)
    if changed is None or found.doubt:
        return found
    # A few odd values are too little to give all the others another meaning.
    own = _as_number(current, [*numbers.values()], None, current.decimal)
    return Readings([way, *filter(None, [own])], f"{changed} can be read in two ways")


def _numbers(texts: Sequence[str], marks: Marks) -> dict[str, Decimal]:
    found = ((text, number_under(text, marks)) for text in dict.fromkeys(texts))
    return {text: number for text, number in found if number is not None}


def exact_type(texts: Sequence[str], marks: Marks) -> DataType | None:
    """One that holds these numbers. Unlike a listed double, it rounds no later one."""
    numbers = [*_numbers(texts, marks).values()]
    return _holding(numbers, 0) if numbers else None


def fixed_point(texts: Sequence[str], marks: Marks) -> DataType | None:
    """For numbers that all have the same few decimals, as prices do."""
    numbers = [*_numbers(texts, marks).values()]
    scales = {-int(number.as_tuple().exponent) for number in numbers}
    return _holding(numbers, 0) if len(scales) == 1 and 2 <= min(scales) <= _FINEST_FIXED_SCALE else None


def moment_readings(texts: Sequence[str]) -> Readings:
    spread = examined(texts)
    if 2 * sum(bool(moments_of(text)) for text in spread) < len(spread):
        return Readings()
    counts = Counter(texts)
    kinds = {narrowest_kind(pattern) for text in counts for pattern in moments_of(text)}
    kind = next((kind for kind in (Kind.TIMESTAMPTZ, Kind.TIMESTAMP, Kind.DATE) if kind in kinds), Kind.TIME)
    found, conflict = in_one_order(date_readings([*counts], kind), ())
    if conflict:
        return Readings(doubt=conflict)
    if not is_most(sum(counts[text] for text in found), len(texts)):
        return Readings()
    sides = (dict.fromkeys(as_listed(text, [*found[text]][side]) for text in found) for side in (0, -1))
    choices = [*dict.fromkeys(map(tuple, sides))]
    choices += _year_first(choices[0][0], [*found])
    ways: list[Settings] = [
        {"type": kind.value} | ({} if each == (ISO,) else {"format": each if each[1:] else each[0]})
        for each in choices
    ]
    example = max(found, key=lambda text: len({*found[text].values()}))
    if ways[1:]:
        return Readings(ways, f"{example} can be read in more than one way")
    years = {text: found[text][each].year for text in found for each in found[text] if "%y" in each}
    # Beside years of the last century, as in dates of birth, none is expected to lie ahead.
    latest = date.today().year + (_YEARS_AHEAD if min(years.values(), default=2000) >= 2000 else 0)
    late = next((text for text, year in years.items() if year > latest), None)
    return Readings(ways, f"{late} would be in {years[late]}" if late else "")


def _year_first(pattern: str, texts: Sequence[str]) -> list[tuple[str, ...]]:
    """26/01/15 may start with its year.

    Not if the first fields differ more than the last ones, unless the dates would otherwise lie years ahead.
    """
    swapped = re.sub(r"^%[dm](\W)%[dm]\W%y", r"%y\1%m\1%d", pattern)
    try:
        days = [datetime.strptime(text, swapped) for text in texts] if swapped != pattern else []
    except ValueError:
        return []
    years, last_fields = {day.year for day in days}, {day.day for day in days}
    next_year = date.today().year + 1
    is_nearer = days and max(years) <= next_year < 2000 + max(last_fields)
    return [(swapped,)] if days and (is_nearer or len(years) <= len(last_fields)) else []
