"""Numbers from text. T-SQL may evaluate any part before its guard, so no part can raise an error."""

from loadstone.core.datatypes import DataType
from loadstone.engines.tsql.patterns import one_of
from loadstone.engines.tsql.syntax import (
    apply,
    before,
    like,
    minus,
    named,
    plus,
    replaced,
    short,
    text,
    uncollated,
    unlike,
)
from loadstone.sql.trees import Node, all_of, any_of, binary, call, case, number, try_cast, when

_DIGIT = "[0-9]"


def exact_number(value: Node, datatype: DataType, type_name: str) -> Node:
    """TRY_CAST rounds, and takes no exponent. So the digits are moved to the type's scale as text."""
    value = short(value)
    mantissa = named("mantissa", _mantissa(value))
    written = apply("SUBSTRING", value, apply("PATINDEX", "%[Ee]%", plus(value, "E")), 5)
    exponent = named("exponent", apply("ISNULL", try_cast(apply("SUBSTRING", written, 2, 4), "INT"), 0))
    spaced = named("spaced", _spaced(mantissa))
    # LEN stops at the last digit that is not zero. If that lies past the scale, REPLICATE gives NULL.
    places = plus(before(mantissa, ".", "."), exponent, *([datatype.scale] if datatype.scale else []))
    zeros = apply("REPLICATE", "0", minus(places, call("LEN", spaced)))
    is_zero = binary(call("LEN", spaced), "=", number(0))
    scaled = named("scaled", case((is_zero, text("0")), default=plus(_significant(spaced), zeros)))
    conditions = [is_number(value), unlike(value, f"%[Ee]%{_DIGIT * 4}")]
    unsigned = scaled
    if datatype.scale:
        conditions.append(binary(call("LEN", scaled), "<=", number(datatype.precision)))
        padded = apply("RIGHT", plus(apply("REPLICATE", "0", datatype.precision), scaled), datatype.precision)
        unsigned = apply("STUFF", padded, datatype.precision - datatype.scale + 1, 0, ".")
    sign = case((like(value, "-%"), text("-")), default=text(""))
    return when(all_of(*conditions), try_cast(plus(sign, unsigned), type_name))


def digits(value: Node) -> Node:
    """A number's significant digits."""
    return _significant(_spaced(_mantissa(value)))


def plain_number(value: Node, decimal: str, thousands: str | None) -> Node:
    """Refuses only misplaced marks. What else is no number is left to the conversion that follows."""
    value = short(value)
    marks = " \u00a0\u202f" if thousands == " " else thousands or ""
    conditions = [] if "." in decimal + marks else [unlike(value, "%.%")]
    if marks:
        group, end = one_of(marks), one_of(f"{decimal}Ee")
        is_grouped = all_of(
            any_of(like(value, "[1-9]%"), like(value, "[-+][1-9]%")),
            like(plus(value, "E"), f"%{group}{_DIGIT * 3}{end}%"),
            unlike(value, f"%{end}%{group}%"),
            unlike(value, f"%{_DIGIT * 4}%{group}%"),
            unlike(value, f"%{group}{group}%"),
            unlike(value, f"%{group}_{group}%"),
        )
        conditions.append(any_of(unlike(value, f"%{group}%"), is_grouped))
    plain = replaced(value, dict.fromkeys(marks, "") | ({} if decimal == "." else {decimal: "."}))
    return when(all_of(*conditions), uncollated(plain))


def is_number(value: Node) -> Node:
    """Only these characters; a sign only first or after the E; one point, before the one E; digits."""
    return all_of(
        unlike(value, "%[^-+.0-9Ee]%"),
        unlike(value, "%[^Ee][-+]%"),
        unlike(value, "%[.Ee]%.%"),
        unlike(value, "%[Ee]%[Ee]%"),
        like(value, "%[0-9]%"),
        any_of(unlike(value, "%[Ee]%"), like(value, "%[0-9]%[Ee]%[0-9]")),
    )


def _mantissa(value: Node) -> Node:
    return replaced(call("LEFT", value, before(value, "[Ee]", "E")), {"-": "", "+": ""})


def _spaced(mantissa: Node) -> Node:
    """The digits, with spaces for zeros, since only spaces can be trimmed."""
    return replaced(mantissa, {".": "", "0": " "})


def _significant(spaced: Node) -> Node:
    return replaced(call("TRIM", spaced), {" ": "0"})
