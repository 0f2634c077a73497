"""What a text would be as a number or a date, under other marks or another format than the job's.

These follow the engines' conversions, and err toward no reading.
"""

import calendar
import re
from collections.abc import Mapping
from datetime import datetime, time
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

from loadstone.core.datatypes import ISO, DataType, Kind

_LONGEST = 80
_CLOCK = re.compile(
    r"(?:^|(?<=[ T]))\d{1,2}:\d\d(?P<seconds>:[0-5]\d(?P<fraction>[.,]\d{1,6})?)?(?P<half> ?[AaPp][Mm])?"
    r"(?P<zone>Z| ?[+-](?:0\d|1[0-4]):?[0-5]\d)?$"
)
_IS_ISO = re.compile(r"(\d{4}-\d\d-\d\d([T ]|$))?(\d\d:\d\d(:\d\d(\.\d+)?)?(Z| ?[+-][\d:]+)?)?")
_THREE_FIELDS = re.compile(r"(?:([A-Za-z]+)(,? ))??([^\W_]+)([/.-]|\.? )([^\W_]+)([/.-]|,? )(\d+)(,? |T)?")
_PACKED = re.compile(r"(?:19|20)\d{6}([ T]?)")
_NAMES = {
    name.lower(): directive
    for directive, names in (
        ("%B", calendar.month_name),
        ("%b", calendar.month_abbr),
        ("%A", calendar.day_name),
        ("%a", calendar.day_abbr),
    )
    for name in names
}
# By what the three fields look like: n is one or two digits, Y four, and b a month's name.
_ORDERS = {
    "nnY": ("dmY", "mdY"),
    "nnn": ("dmy", "mdy"),
    "Ynn": ("Ymd",),
    "nbY": ("dbY",),
    "nbn": ("dby",),
    "bnY": ("bdY",),
    "Ybn": ("Ybd",),
}


class Marks(NamedTuple):
    decimal: str
    thousands: str | None


def number_under(text: str, marks: Marks) -> Decimal | None:
    match = _number_shape(marks).fullmatch(text) if len(text) <= _LONGEST else None
    if match is None or not (match["whole"] or match["fraction"]):
        return None
    whole, fraction = re.sub(r"\D", "", match["whole"]), match["fraction"] or ""
    return Decimal(f"{match['sign']}{whole}.{fraction}{match['exponent'] or ''}")


@cache
def _number_shape(marks: Marks) -> re.Pattern[str]:
    group = "[ \u00a0\u202f]" if marks.thousands == " " else re.escape(marks.thousands or "")
    grouped = rf"|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}" if group else ""
    fraction = rf"(?:{re.escape(marks.decimal)}(?P<fraction>\d*))?"
    return re.compile(
        rf"(?P<sign>[+-]?)(?P<whole>\d*{grouped}){fraction}(?P<exponent>[eE][+-]?\d\d?)?", re.ASCII
    )


def fits(number: Decimal, datatype: DataType) -> bool:
    """Whether the type keeps every digit."""
    if datatype.kind is Kind.DOUBLE:
        return Decimal(repr(float(number))) == number
    lowest, highest = datatype.bounds
    is_unrounded = (Fraction(number) * 10**datatype.scale).denominator == 1
    return is_unrounded and lowest <= int(number) <= highest


@lru_cache(maxsize=512)
def moments_of(text: str) -> Mapping[str, datetime]:
    """What the text is under each format that reads it. There are two where day and month could swap."""
    if len(text) > _LONGEST or not text.isascii():
        return {}
    clock = _CLOCK.search(text)
    day = text[: clock.start()] if clock else text
    found = {}
    for start in _day_patterns(day) if day else [""] if clock else []:
        pattern = start + (_clock_pattern(clock) if clock else "")
        try:
            found[pattern] = datetime.strptime(text, pattern)
        except ValueError:
            continue
    return found


def _day_patterns(day: str) -> list[str]:
    if packed := _PACKED.fullmatch(day):
        return [f"%Y%m%d{packed[1]}"]
    if not (match := _THREE_FIELDS.fullmatch(day)):
        return []
    weekday, gap, first, left, second, right, third, end = match.groups("")
    if weekday and _NAMES.get(weekday.lower()) not in ("%a", "%A"):
        return []
    start, fields = weekday and _NAMES[weekday.lower()] + gap, (first, second, third)
    month = next((_NAMES.get(field.lower(), "") for field in fields if not field.isdigit()), None)
    shape = "".join("b" if not field.isdigit() else "Y" if len(field) == 4 else "n" for field in fields)
    # Digits with spaces between them, and 1.2.10, are seldom dates.
    is_doubtful = left != right or left == " " or (shape == "nnn" and left == "." and len(day.strip()) < 8)
    if month not in ("%b", "%B") and (month is not None or is_doubtful):
        return []
    patterns = (f"%{a}{left}%{b}{right}%{c}" for a, b, c in map(tuple, _ORDERS.get(shape, ())))
    return [start + pattern.replace("%b", month or "") + end for pattern in patterns]


def _clock_pattern(clock: re.Match[str]) -> str:
    seconds, fraction, half, zone = clock.groups("")
    pattern = ("%I:%M" if half else "%H:%M") + (seconds and ":%S") + (fraction and f"{fraction[0]}%f")
    return pattern + re.sub(r"\w+", "%p", half) + re.sub(r"[+-].*", "%z", zone)


def narrowest_kind(pattern: str) -> Kind:
    """The type that takes whatever this format reads."""
    if "%d" not in pattern:
        return Kind.TIME
    if pattern.endswith(("%z", "Z")):
        return Kind.TIMESTAMPTZ
    return Kind.TIMESTAMP if "%M" in pattern else Kind.DATE


def keeps(kind: Kind, pattern: str, moment: datetime) -> bool:
    """Whether a type loses nothing of what this format has read."""
    own = narrowest_kind(pattern)
    if Kind.TIME in (kind, own):
        return kind is own and not pattern.endswith(("%z", "Z"))
    if kind is Kind.DATE:
        return own is not Kind.TIMESTAMPTZ and moment.time() == time()
    return kind is Kind.TIMESTAMPTZ or own is not Kind.TIMESTAMPTZ


def as_listed(text: str, pattern: str) -> str:
    """How `format` would list a pattern that reads this text."""
    return ISO if _IS_ISO.fullmatch(text) else pattern
