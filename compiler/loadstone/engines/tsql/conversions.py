"""Conversions with no regular expression, in which no part raises an error, whatever is evaluated first."""

from loadstone.core.datatypes import FALSE_WORDS, TEXT, TIMESTAMP, TIMESTAMPTZ, TRUE_WORDS, DataType
from loadstone.engines.tsql import dates
from loadstone.engines.tsql.generator import TsqlFunctions, printed
from loadstone.engines.tsql.patterns import one_of
from loadstone.engines.tsql.syntax import (
    MAX_TEXT,
    before,
    call,
    collated,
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
from loadstone.engines.tsql.types import CHARACTER_TYPES, base_of, without_collation
from loadstone.sql import formats
from loadstone.sql.conversions import DOUBLE_DIGITS, Conversions, group_marks
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.trees import Node, all_of, any_of, binary, case, cast, is_in, is_present, try_cast, when

_DIGIT = "[0-9]"


class TsqlConversions(Conversions):
    functions: TsqlFunctions

    def try_cast(self, value: Node, datatype: DataType) -> Node:
        return super().try_cast(short(value), datatype)

    def text(self, value: Node, datatype: DataType) -> Node:
        type_name, fitting = self.sql.type_name(datatype), super().text(value, datatype)
        return fitting if type_name == MAX_TEXT else cast(fitting, type_name)

    def exact_number(self, value: Node, datatype: DataType) -> Node:
        """TRY_CAST rounds, and takes no exponent. So the digits are moved to the type's scale as text."""
        value = short(value)
        mantissa = named("mantissa", _mantissa(value))
        written = call("SUBSTRING", value, call("PATINDEX", "%[Ee]%", plus(value, "E")), 5)
        exponent = named(
            "exponent", call("ISNULL", try_cast(call("SUBSTRING", written, 2, 4), "INT"), 0), "INT"
        )
        spaced = named("spaced", _spaced(mantissa))
        # LEN stops at the last digit that is not zero. If that lies past the scale, REPLICATE gives NULL.
        places = plus(before(mantissa, ".", "."), exponent, *([datatype.scale] if datatype.scale else []))
        zeros = call("REPLICATE", "0", minus(places, call("LEN", spaced)))
        is_zero = binary(call("LEN", spaced), "=", 0)
        scaled = named("scaled", case((is_zero, text("0")), default=plus(_significant(spaced), zeros)))
        conditions = [_is_number(value), unlike(value, f"%[Ee]%{_DIGIT * 4}")]
        unsigned = scaled
        if datatype.scale:
            conditions.append(binary(call("LEN", scaled), "<=", datatype.precision))
            padding = call("REPLICATE", "0", datatype.precision)
            padded = call("RIGHT", plus(padding, scaled), datatype.precision)
            unsigned = call("STUFF", padded, datatype.precision - datatype.scale + 1, 0, ".")
        sign = case((like(value, "-%"), text("-")), default=text(""))
        return when(all_of(*conditions), try_cast(plus(sign, unsigned), self.sql.type_name(datatype)))

    def double(self, value: Node, *, keeps_digits: bool) -> Node:
        value = short(value)
        converted = when(_is_number(value), try_cast(value, "FLOAT"))
        if not keeps_digits:
            return converted
        converted = named("nearest", converted, "FLOAT")
        return when(all_of(self.is_finite(converted), self.keeps_digits(value, converted)), converted)

    def is_finite(self, double: Node) -> Node:
        return is_present(double)  # T-SQL has no infinity

    def scientific(self, double: Node, digits: int) -> Node:
        return collated(printed(double, digits))

    def keeps_digits(self, value: Node, converted: Node) -> Node:
        digits = named("digits", self.digits(value))
        count = call("LEN", digits)
        is_no_underflow = any_of(binary(converted, "<>", 0), binary(count, "=", 0))
        restored = (self.digits(self.scientific(converted, length)) for length in (16, 17))
        is_short = all_of(binary(count, "<=", DOUBLE_DIGITS), is_no_underflow)
        return any_of(is_short, is_in(digits, restored))

    def digits(self, value: Node) -> Node:
        return _significant(_spaced(_mantissa(value)))

    def plain_number(self, value: Node, decimal: str, thousands: str | None) -> Node:
        """Refuses only misplaced marks. What else is no number is left to the conversion that follows."""
        value = short(value)
        marks = group_marks(thousands or "")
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

    def boolean(self, value: Node) -> Node:
        lowered = call("LOWER", collated(value))
        is_true, is_false = (is_in(lowered, map(text, words)) for words in (TRUE_WORDS, FALSE_WORDS))
        return cast(case((is_true, 1), (is_false, 0)), "BIT")

    def iso_moment(self, value: Node, datatype: DataType) -> Node:
        return dates.iso_moment(value, datatype, self.sql.type_name(datatype))

    def formatted_moment(self, value: Node, datatype: DataType, pattern: str) -> Node:
        return self.parse_formatted(value, datatype, pattern)  # which checks the shape as it cuts

    def parse_formatted(self, value: Node, datatype: DataType, pattern: str) -> Node:
        return dates.formatted_moment(value, datatype, pattern, self.sql.type_name(datatype))

    def reformat(self, value: Node, source: str, result: str) -> Node:
        datatype = TIMESTAMPTZ if "%z" in formats.tokens(source) else TIMESTAMP
        return dates.format_moment(
            self.formatted_moment(value, datatype, source), self.sql.type_name(datatype), result
        )

    def variant(self, value: Node) -> Node:
        return when(all_of(is_json(value), binary(collated(value), "<>", text("null"))), value)

    def narrowed(self, converted: Node, datatype: DataType, native: str) -> Node:
        value = named("wide", converted, self.sql.type_name(datatype))
        type_name, collation = without_collation(native)
        if not datatype.is_text:
            stored = self.functions.native_text(
                named("narrow", try_cast(value, native), native), datatype, native
            )
            return when(binary(self.try_cast(stored, datatype), "=", value), value)
        if base_of(native) == "UNIQUEIDENTIFIER":
            return call("LOWER", cast(try_cast(value, native), "NVARCHAR(36)"))
        if base_of(native) not in CHARACTER_TYPES:
            raise UnsupportedError(
                f"text cannot be proved to survive in a column of type {native}",
                "leave the column out, or load it into an NVARCHAR column",
            )
        # CAST cuts what is too long, and turns what the code page lacks into `?`.
        stored = cast(collated(value, collation) if collation else value, type_name)
        restored = named("restored", uncollated(self.functions.native_text(stored, datatype, native)))
        return when(self.functions.same(restored, value, TEXT), value)


def is_json(value: Node) -> Node:
    """ISJSON takes only arrays and objects. One value of any kind is all that is valid inside both."""
    wrappings = (plus("[", value, "]"), plus('{"":', value, "}"))
    return all_of(*(binary(call("ISJSON", wrapped), "=", 1) for wrapped in wrappings))


def _is_number(value: Node) -> Node:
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
