"""Guarded conversions. TRY_CAST rounds and guesses, so it only sees text that it cannot change."""

from abc import ABC, abstractmethod

from loadstone.core.datatypes import DOUBLE, FALSE_WORDS, ISO, TEXT, TRUE_WORDS, DataType, Kind
from loadstone.plan.operations import Convert
from loadstone.sql import formats
from loadstone.sql.functions import Functions
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.trees import (
    Node,
    all_of,
    any_of,
    binary,
    call,
    case,
    is_in,
    is_present,
    negate,
    try_cast,
    when,
)

_MANTISSA = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)"
NUMBER = f"{_MANTISSA}([eE][+-]?[0-9]+)?"
SCIENTIFIC = f"{_MANTISSA}[eE][+-]?[0-9]{{1,3}}"
DOUBLE_DIGITS = 15  # every number of this many digits survives a double

SYMBOL, _LONGEST_AMOUNT = "~", 100
# By sign: how money may be written, with 9 for the number and no spaces.
_FRAMES = {
    "": ("9", "~9", "9~", "+9", "+~9", "~+9", "+9~"),
    "-": ("-9", "-~9", "~-9", "-9~", "9-", "~9-", "9~-", "9-~", "(9)", "(~9)", "(9~)", "~(9)", "(9)~"),
}

_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?"
_OFFSET = "Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?"
ISO_SHAPES = {
    Kind.DATE: f"{_DATE}([T ]00:00(:00([.]0+)?)?)?",
    Kind.TIME: _TIME,
    Kind.TIMESTAMP: f"{_DATE}([T ]{_TIME})?",
    Kind.TIMESTAMPTZ: f"{_DATE}([T ]{_TIME}({_OFFSET})?)?",
}


class Conversions(ABC):
    """Each method takes trimmed text, and gives NULL where the text is not exactly such a value."""

    def __init__(self, functions: Functions) -> None:
        self.functions = functions
        self.sql = functions.sql

    def convert(self, value: Node, conversion: Convert) -> Node:
        converted = self._convert(value, conversion)
        if conversion.refused:
            converted = self.unless_spelled(value, conversion.refused, converted, conversion.type)
        if conversion.stored_as:
            return self.narrowed(converted, conversion.type, conversion.stored_as)
        return converted

    def _convert(self, value: Node, conversion: Convert) -> Node:
        datatype = conversion.type
        if datatype.is_text:
            return self.text(value, datatype)
        if datatype.is_exact_number:
            return self.exact_number(value, datatype)
        if datatype.kind is Kind.DOUBLE:
            return self.double(value, keeps_digits=conversion.keeps_digits)
        if datatype.kind is Kind.BOOLEAN:
            return self.boolean(value)
        if datatype.kind is Kind.VARIANT:
            return self.variant(value)
        readings = [self._moment(value, datatype, pattern) for pattern in conversion.formats or (ISO,)]
        return call("COALESCE", *readings) if len(readings) > 1 else readings[0]

    def unless_spelled(self, value: Node, pattern: str, converted: Node, datatype: DataType) -> Node:
        """`converted`, where the text does not match. No number matches as an engine would print it."""
        return when(negate(self.functions.matches(value, pattern)), converted)

    def _moment(self, value: Node, datatype: DataType, pattern: str) -> Node:
        if pattern == ISO:
            return self.iso_moment(value, datatype)
        directives = set(formats.tokens(pattern))
        if "%z" in directives and datatype.kind is not Kind.TIMESTAMPTZ:
            raise UnsupportedError(
                f"a {datatype} would lose the offset that %z reads", "use `type: timestamptz`"
            )
        if datatype.kind is Kind.TIME and directives & {"%Y", "%y", "%m", "%d", "%j", "%b", "%B"}:
            raise UnsupportedError(
                "a time would lose the date that this format reads", "use `type: timestamp`"
            )
        return self.formatted_moment(value, datatype, pattern)

    def try_cast(self, value: Node, datatype: DataType) -> Node:
        """The engine's own reading of text that a guard has passed; NULL where it is out of range."""
        return try_cast(value, self.sql.type_name(datatype))

    def text(self, value: Node, datatype: DataType) -> Node:
        if datatype.kind is Kind.TEXT:
            return value
        length = self.functions.byte_length(value) if datatype.in_bytes else self.functions.length(value)
        return when(binary(length, "<=", datatype.length), value)

    def exact_number(self, value: Node, datatype: DataType) -> Node:
        converted = self.try_cast(value, datatype)
        # Rounding always changes the significant digits, wherever the exponent puts the point.
        restored = self.functions.as_text(converted, datatype)
        is_unrounded = binary(self.digits(value), "=", self.digits(restored))
        is_exact = any_of(
            self.functions.matches(value, plain_number_shape(datatype.scale)),
            all_of(self.functions.matches(value, SCIENTIFIC), is_unrounded),
        )
        return when(all_of(is_exact, self.in_range(converted, datatype)), converted)

    def in_range(self, converted: Node, datatype: DataType) -> Node | None:
        """None where the engine's type has the range of ours, so that TRY_CAST has checked it."""
        return None

    def double(self, value: Node, *, keeps_digits: bool) -> Node:
        converted = self.try_cast(value, DOUBLE)
        kept = self.keeps_digits(value, converted) if keeps_digits else None
        return when(all_of(self.functions.matches(value, NUMBER), self.is_finite(converted), kept), converted)

    def keeps_digits(self, value: Node, converted: Node) -> Node:
        """Up to 15 digits always survive; 16 or 17 do if the double, printed to as many, gives them back."""
        digits = self.digits(value)
        printed = [self.digits(self.scientific(converted, count)) for count in (16, 17)]
        is_short = binary(self.functions.length(digits), "<=", DOUBLE_DIGITS)
        underflows = all_of(binary(converted, "=", 0), binary(digits, "<>", self.sql.text("")))
        is_plain = self.functions.matches(value, f"[+-]?[0-9.]{{1,{DOUBLE_DIGITS}}}")
        return any_of(is_plain, all_of(is_short, negate(underflows)), is_in(digits, printed))

    def digits(self, value: Node) -> Node:
        """A number's significant digits: `-0.0120e5` gives `12`."""
        text = self.sql.text
        mantissa = call("SPLIT_PART", call("UPPER", value), text("E"), 1)
        return call("TRIM", self.functions.replace(mantissa, ".", ""), text(" +-0"))

    def boolean(self, value: Node) -> Node:
        lowered = call("LOWER", value)
        return case(
            (is_in(lowered, map(self.sql.text, TRUE_WORDS)), self.sql.boolean(True)),
            (is_in(lowered, map(self.sql.text, FALSE_WORDS)), self.sql.boolean(False)),
        )

    def iso_moment(self, value: Node, datatype: DataType) -> Node:
        has_year = None if datatype.kind is Kind.TIME else binary(value, ">=", self.sql.text("0001"))
        has_shape = self.functions.matches(value, ISO_SHAPES[datatype.kind])
        return when(all_of(has_shape, has_year), self.parse_iso(value, datatype))

    def formatted_moment(self, value: Node, datatype: DataType, pattern: str) -> Node:
        has_shape = self.functions.matches(value, formats.shape(pattern))
        return when(has_shape, self.parse_formatted(value, datatype, pattern))

    def plain_number(self, value: Node, decimal: str, thousands: str | None) -> Node:
        """The text with a point and no digit groups. NULL where a mark is misplaced: `1,5` is not 15."""
        point, plain, whole = formats.escape(decimal), value, "[0-9]*"
        if thousands:
            marks = group_marks(thousands)
            group = f"[{marks}]" if len(marks) > 1 else formats.escape(marks)
            whole = f"([0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
            plain = self.functions.replace_each(plain, marks, "")
        if decimal != ".":
            plain = self.functions.replace(plain, decimal, ".")
        return when(self.functions.matches(value, f"[+-]?{whole}({point}[0-9]*)?([eE][+-]?[0-9]+)?"), plain)

    def marked_amount(self, value: Node, currency: str) -> Node:
        """One mark for every currency, so that one `signed_amount` serves them all."""
        functions = self.functions
        is_sound = all_of(
            binary(functions.length(value), "<=", _LONGEST_AMOUNT),
            binary(functions.position(value, self.sql.text(SYMBOL)), "=", 0),
        )
        marked = functions.replace(value, currency, SYMBOL)
        return when(is_sound, functions.replace_each(marked, group_marks(" ")[1:], " "))

    def signed_amount(self, marked: Node) -> Node:
        """With no regular expression, which not every engine has. What stands around the number tells."""
        functions, text = self.functions, self.sql.text
        # Without its `e`, a number with an exponent is not found in the text, and so has no frame.
        digits = call("TRIM", functions.replace_each(marked, f"{SYMBOL}()+-eE", ""))
        frame = functions.replace(call("REPLACE", marked, digits, text("9")), " ", "")
        signs = (
            (functions.one_of(frame, [*map(text, frames)], TEXT), text(sign))
            for sign, frames in _FRAMES.items()
        )
        return functions.concat(case(*signs), digits)

    def narrowed(self, converted: Node, datatype: DataType, native: str) -> Node:
        """The value, if a target column of a narrower native type stores it unchanged."""
        stored = try_cast(self.functions.as_text(converted, datatype), native)
        if native == "UUID":  # In one spelling, so that equal keys are seen.
            return self.functions.as_text(stored, None, TEXT)
        if datatype.is_text:
            return when(is_present(stored), converted)
        restored = self.try_cast(self.functions.as_text(stored, None, TEXT), datatype)
        return when(binary(restored, "=", converted), converted)

    def parse_iso(self, value: Node, datatype: DataType) -> Node:
        """Text of the type's ISO shape; NULL where there is no such day. No offset means UTC."""
        return self.try_cast(value, datatype)

    @abstractmethod
    def parse_formatted(self, value: Node, datatype: DataType, pattern: str) -> Node:
        """Text of the pattern's shape; NULL where there is no such day, or a date has a time of day."""

    @abstractmethod
    def reformat(self, value: Node, source: str, result: str) -> Node:
        """A date's text in another pattern; NULL where it does not match `source`."""

    @abstractmethod
    def is_finite(self, double: Node) -> Node: ...

    @abstractmethod
    def scientific(self, double: Node, digits: int) -> Node:
        """Text with this many significant digits, such as 1.50e+02 for three."""

    @abstractmethod
    def variant(self, value: Node) -> Node:
        """Parsed JSON; NULL where the text is invalid or is JSON null."""


def plain_number_shape(scale: int) -> str:
    """A number with no exponent, and only zeros after this many decimals."""
    if scale == 0:
        return "[+-]?([0-9]+([.]0*)?|[.]0+)"
    return f"[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{{1,{scale}}}0*)"


def group_marks(thousands: str) -> str:
    """Spreadsheets write a no-break space where people type a space."""
    return " \u00a0\u202f" if thousands == " " else thousands
