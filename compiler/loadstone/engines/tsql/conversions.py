"""Conversions with no regular expression, in which no part raises an error, whatever is evaluated first."""

from loadstone.core.datatypes import FALSE_WORDS, TEXT, TIMESTAMP, TIMESTAMPTZ, TRUE_WORDS, DataType
from loadstone.engines.tsql import dates, numbers
from loadstone.engines.tsql.generator import TsqlFunctions, printed
from loadstone.engines.tsql.syntax import MAX_TEXT, collated, named, plus, short, text, uncollated
from loadstone.engines.tsql.types import CHARACTER_TYPES, base_of, without_collation
from loadstone.plan.operations import Convert
from loadstone.sql import formats
from loadstone.sql.conversions import DOUBLE_DIGITS, Conversions
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.trees import (
    Node,
    all_of,
    any_of,
    binary,
    call,
    case,
    cast,
    is_in,
    is_present,
    number,
    try_cast,
    when,
)


class TsqlConversions(Conversions):
    functions: TsqlFunctions

    def try_cast(self, value: Node, datatype: DataType) -> Node:
        return super().try_cast(short(value), datatype)

    def convert_column(self, conversion: Convert) -> Node:
        # It stays a tree, so that its named parts can be lifted out.
        return self.convert(self.sql.column(conversion.value), conversion)

    def text(self, value: Node, datatype: DataType) -> Node:
        type_name, fitting = self.sql.type_name(datatype), super().text(value, datatype)
        return fitting if type_name == MAX_TEXT else cast(fitting, type_name)

    def exact_number(self, value: Node, datatype: DataType) -> Node:
        return numbers.exact_number(value, datatype, self.sql.type_name(datatype))

    def double(self, value: Node, *, keeps_digits: bool) -> Node:
        value = short(value)
        converted = when(numbers.is_number(value), try_cast(value, "FLOAT"))
        if not keeps_digits:
            return converted
        converted = named("nearest", converted)
        return when(all_of(self.is_finite(converted), self.keeps_digits(value, converted)), converted)

    def is_finite(self, double: Node) -> Node:
        return is_present(double)  # T-SQL has no infinity

    def scientific(self, double: Node, digits: int) -> Node:
        return collated(printed(double, digits))

    def keeps_digits(self, value: Node, converted: Node) -> Node:
        digits = named("digits", numbers.digits(value))
        count = call("LEN", digits)
        is_no_underflow = any_of(binary(converted, "<>", number(0)), binary(count, "=", number(0)))
        restored = (numbers.digits(self.scientific(converted, length)) for length in (16, 17))
        return any_of(
            all_of(binary(count, "<=", number(DOUBLE_DIGITS)), is_no_underflow), is_in(digits, restored)
        )

    def plain_number(self, value: Node, decimal: str, thousands: str | None) -> Node:
        return numbers.plain_number(value, decimal, thousands)

    def boolean(self, value: Node) -> Node:
        lowered = call("LOWER", collated(value))
        bits = (
            (is_in(lowered, map(text, words)), number(bit))
            for words, bit in ((TRUE_WORDS, 1), (FALSE_WORDS, 0))
        )
        return cast(case(*bits), "BIT")

    def iso_moment(self, value: Node, datatype: DataType) -> Node:
        return dates.iso_moment(value, datatype, self.sql.type_name(datatype))

    def formatted_moment(self, value: Node, datatype: DataType, pattern: str) -> Node:
        return self.parse_formatted(value, datatype, pattern)  # which checks the shape as it cuts

    def parse_formatted(self, value: Node, datatype: DataType, pattern: str) -> Node:
        return dates.parse(value, datatype, pattern, self.sql.type_name(datatype))

    def reformat(self, value: Node, source: str, result: str) -> Node:
        datatype = TIMESTAMPTZ if "%z" in formats.tokens(source) else TIMESTAMP
        return dates.spell(self.formatted_moment(value, datatype, source), result)

    def variant(self, value: Node) -> Node:
        return when(all_of(is_json(value), binary(collated(value), "<>", text("null"))), value)

    def narrowed(self, converted: Node, datatype: DataType, native: str) -> Node:
        value, (type_name, collation) = named("wide", converted), without_collation(native)
        if not datatype.is_text:
            stored = self.functions.native_text(named("narrow", try_cast(value, native)), datatype, native)
            return when(binary(self.try_cast(stored, datatype), "=", value), value)
        if base_of(native) == "UNIQUEIDENTIFIER":
            return when(is_present(try_cast(value, native)), value)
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
    return all_of(*(binary(call("ISJSON", wrapped), "=", number(1)) for wrapped in wrappings))
