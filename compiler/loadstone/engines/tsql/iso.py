"""ISO 8601 dates and times. TRY_CAST sees only the one spelling that no language setting reads otherwise."""

from loadstone.core.datatypes import DataType, Kind
from loadstone.engines.tsql.numbers import LONGEST, short
from loadstone.engines.tsql.syntax import apply, before, like, named, plus, text, unlike
from loadstone.sql.trees import Node, all_of, any_of, binary, call, case, is_in, number, try_cast, when

UTC = "+00:00"
_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
_MINUTE = "[0-2][0-9]:[0-5][0-9]"
_SECOND = f"{_MINUTE}:[0-5][0-9]"
_HOURS = "[-+][01][0-9]"
_DATE_LENGTH, _TIME_LENGTH = len("2024-01-31"), len("13:45:00.123456")


def iso_moment(value: Node, datatype: DataType, type_name: str) -> Node:
    value = short(value)
    if datatype.kind is Kind.TIME:
        return when(_is_time(value), try_cast(apply("LEFT", value, _TIME_LENGTH), type_name))
    day = apply("LEFT", value, _DATE_LENGTH)
    clock = case(
        (like(value, _DATE), text("00:00")), (like(value, f"{_DATE}[T ]%"), after(value, _DATE_LENGTH + 1))
    )
    offset = None
    if datatype.kind is Kind.TIMESTAMPTZ:
        rest = named("rest", clock)
        length = before(rest, "[-+Z ]", "Z")
        clock, zone = call("LEFT", rest, length), apply("SUBSTRING", rest, plus(length, 1), LONGEST)
        zone = named("zone", zone)
        unspaced = named("unspaced", case((like(zone, " %"), after(zone, 1)), default=zone))
        is_utc = is_in(zone, [text(""), text("Z")])
        offset = case((is_utc, text(UTC)), default=full_offset(unspaced))
    clock = named("clock", clock)
    if datatype.kind is Kind.DATE:
        return when(all_of(_is_time(clock), unlike(clock, "%[1-9]%")), try_cast(day, type_name))
    return when(_is_time(clock), moment(day, apply("LEFT", clock, _TIME_LENGTH), offset, type_name))


def moment(day: Node, clock: Node, offset: Node | None, type_name: str) -> Node:
    """With an offset, it is stored in UTC."""
    if offset is None:
        return try_cast(plus(day, " ", clock), type_name)
    return apply("SWITCHOFFSET", try_cast(plus(day, " ", clock, " ", offset), type_name), UTC)


def full_offset(zone: Node) -> Node:
    """`+02` and `+0200` as `+02:00`; NULL for what is no offset."""
    return case(
        (like(zone, _HOURS), plus(zone, ":00")),
        (like(zone, f"{_HOURS}[0-5][0-9]"), apply("STUFF", zone, 4, 0, ":")),
        (like(zone, f"{_HOURS}:[0-5][0-9]"), zone),
    )


def after(value: Node, length: int) -> Node:
    return apply("SUBSTRING", value, length + 1, LONGEST) if length else value


def _is_time(clock: Node) -> Node:
    has_fraction = all_of(
        like(clock, f"{_SECOND}.[0-9]%"),
        unlike(clock, "%.%[^0-9]%"),
        binary(apply("PATINDEX", "%[^0]%", after(clock, _TIME_LENGTH)), "=", number(0)),
    )
    return any_of(like(clock, _MINUTE), like(clock, _SECOND), has_fraction)
