"""T-SQL's types and text functions. Its own ignore case and trailing spaces, and count UTF-16 units."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from sqlglot import exp

from loadstone.core.datatypes import TEXT, DataType, Kind
from loadstone.engines.tsql import patterns
from loadstone.engines.tsql.syntax import (
    MAX_TEXT,
    MOST_UNITS,
    TO_THE_END,
    UNITS_A_CHARACTER,
    USERS_VALUE,
    call,
    collated,
    convert,
    like,
    minus,
    named,
    plus,
    replaced,
    text,
    uncollated,
    unlike,
)
from loadstone.engines.tsql.types import HEX_STYLE, base_of, decimals_of
from loadstone.schema.model import TableColumn
from loadstone.sql.calls import Function
from loadstone.sql.functions import Functions
from loadstone.sql.generator import STANDARD_TYPES, SqlGenerator, UnsupportedError
from loadstone.sql.trees import (
    Node,
    all_of,
    any_of,
    binary,
    case,
    cast,
    flag,
    is_in,
    is_null,
    number,
    parenthesized,
    try_cast,
    when,
)

IS_TEXT = "loadstone_is_text"  # in the meta of a user's expression that can only be text

_BY_CODE_POINT = "Latin1_General_100_CI_AS_SC"  # a surrogate pair is one character
_UTF8 = "Latin1_General_100_CI_AS_SC_UTF8"

# CONVERT's styles. 126 is ISO 8601 for a date, and four decimals for money.
_ISO_STYLE, _BARE_HEX_STYLE = 126, 2
_FLOAT_STYLES = (2, 3)  # 16 and 17 digits
_FLOAT_DIGITS = {"FLOAT": (15, 16, 17), "REAL": (7, 8, 9)}
_MOST_JOINED = 250  # CONCAT_WS takes 254 arguments
_MOST_REPLACED = 16


class TsqlGenerator(SqlGenerator):
    grammar = "tsql"
    template_folders: ClassVar[tuple[str, ...]] = ("synapse",)
    type_names = STANDARD_TYPES | {
        Kind.TEXT: MAX_TEXT,
        Kind.INTEGER: "INT",
        Kind.DOUBLE: "FLOAT",
        Kind.BOOLEAN: "BIT",
        Kind.TIME: "TIME({scale})",
        Kind.TIMESTAMP: "DATETIME2({scale})",
        Kind.TIMESTAMPTZ: "DATETIMEOFFSET({scale})",
        Kind.VARIANT: MAX_TEXT,
    }

    def type_name(self, datatype: DataType) -> str:
        if datatype.is_temporal:
            return self.type_names[datatype.kind].format(scale=decimals_of(datatype))
        if datatype.kind is not Kind.VARCHAR:
            return super().type_name(datatype)
        units = datatype.length * UNITS_A_CHARACTER
        return f"NVARCHAR({units})" if units <= MOST_UNITS else MAX_TEXT

    def text(self, value: str) -> Node:
        return text(value)

    def boolean(self, value: bool) -> Node:
        return cast(number(int(value)), "BIT")


class TsqlFunctions(Functions):
    clocks: ClassVar[Mapping[str, str]] = {
        "today": "CONVERT(NVARCHAR(10), SYSUTCDATETIME(), 120)",
        "yesterday": "CONVERT(NVARCHAR(10), DATEADD(DAY, -1, SYSUTCDATETIME()), 120)",
        "now": "CONVERT(NVARCHAR(19), SYSUTCDATETIME(), 120)",
    }

    def matches(self, value: Node, pattern: str) -> Node:
        return patterns.matches(value, pattern)

    def regexp_replace(self, value: Node, pattern: str, replacement: str) -> Node:
        """Only of one plain text, or of a few characters that are each replaced alone."""
        (sequence, *others), is_anchored = patterns.read(pattern), pattern[:1] == "^" or pattern[-1:] == "$"
        if not (others or is_anchored or "\\" in replacement or any(item.is_negated for item in sequence)):
            if sequence and all(len(item.listed) == 1 and not item.is_run for item in sequence):
                return self.replace(value, "".join(min(item.listed) for item in sequence), replacement)
            sets = {item.listed for item in sequence}
            is_deleted_run = not replacement and sum(not item.is_run for item in sequence) <= 1
            if len(sets) == 1 and (is_deleted_run or (len(sequence) == 1 and not sequence[0].is_run)):
                (listed,) = sets
                if len(listed) <= _MOST_REPLACED and not listed & set(replacement):
                    return self.replace_each(value, sorted(listed), replacement)
        raise UnsupportedError(
            "T-SQL has no regular expressions, and REPLACE cannot do what this one does",
            "use `replace` or `substring`, or a `sql` column with a text for this engine",
        )

    def byte_length(self, value: Node) -> Node:
        return call("DATALENGTH", cast(collated(value, _UTF8), "VARCHAR(MAX)"))

    def as_text(self, value: Node, datatype: DataType | None, wanted: DataType = TEXT) -> Node:
        if datatype is None:
            return cast(value, MAX_TEXT) if value.meta.get(IS_TEXT) else self._any_as_text(value)
        if datatype.is_text or datatype.kind is Kind.VARIANT:
            return value
        if datatype.kind is Kind.BOOLEAN:
            is_false, is_true = binary(value, "=", 0), binary(value, "=", 1)
            return cast(case((is_false, text("false")), (is_true, text("true"))), MAX_TEXT)
        if datatype.kind is Kind.DOUBLE:
            return _shortest(value, "FLOAT")
        if datatype.kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
            return replaced(convert(value, _ISO_STYLE), {"T": " "})
        return convert(value, _ISO_STYLE) if datatype.is_temporal else cast(value, MAX_TEXT)

    def _any_as_text(self, value: Node) -> Node:
        """Valid for a value of any type."""
        value = value if isinstance(value, exp.Identifier) else named(USERS_VALUE, parenthesized(value))
        rounded, precise = (convert(value, style, "NVARCHAR(40)", "TRY_CONVERT") for style in _FLOAT_STYLES)
        exact = self.calls(_FLOAT_TEXT, rounded, precise)
        return call("ISNULL", exact, convert(value, _ISO_STYLE))

    def column_text(self, column: TableColumn) -> Node:
        value = self.sql.column(column.name)
        return (
            self.native_text(value, column.type, column.native) if column.native else self._any_as_text(value)
        )

    def native_text(self, value: Node, datatype: DataType, native: str) -> Node:
        """A value of one of the engine's types, as Unicode text."""
        match base_of(native):
            case "REAL":
                return _shortest(value, "REAL")
            case "MONEY" | "SMALLMONEY":
                return convert(value, _ISO_STYLE)
            case "BINARY" | "VARBINARY" | "TIMESTAMP":
                return convert(cast(value, "VARBINARY(MAX)"), HEX_STYLE)
            case "CHAR" | "NCHAR":
                return call("RTRIM", cast(value, MAX_TEXT))
        if datatype.is_text or datatype.kind is Kind.VARIANT:
            return value if native == MAX_TEXT else cast(value, MAX_TEXT)
        return self.as_text(value, datatype)

    def length(self, value: Node) -> Node:
        return code_points(value)

    def trim(self, value: Node) -> Node:
        # Not NULLIF: in the usual collation, an emoji equals the empty text.
        return when(binary(call("LEN", value), ">", 0), call("TRIM", value))

    def concat(self, *parts: Node) -> Node:
        return plus(*parts)

    def join_present(self, parts: Sequence[Node]) -> Node:
        if len(parts) > _MOST_JOINED:
            starts = range(0, len(parts), _MOST_JOINED)
            parts = [self.join_present(parts[at : at + _MOST_JOINED]) for at in starts]
        return super().join_present(parts)

    def _joining(self) -> tuple[str, str]:
        # With no MAX among its arguments, the result would be cut at 4,000 characters.
        return f"CONCAT_WS(CAST(N', ' AS {MAX_TEXT}),", ")"

    def contains(self, text: Node, part: Node) -> Node:
        return binary(self.position(text, part), ">", 0)

    def position(self, text: Node, part: Node) -> Node:
        return call("CHARINDEX", part, collated(text))

    def replace(self, value: Node, old: str, new: str) -> Node:
        return self.replace_each(value, [old], new)

    def replace_each(self, value: Node, olds: Iterable[str], new: str) -> Node:
        return uncollated(replaced(collated(value), dict.fromkeys(olds, new)))

    def substring(self, value: Node, start: int, length: int | None) -> Node:
        value = collated(value, _BY_CODE_POINT)
        if start >= 0 and length is None:
            return uncollated(call("SUBSTRING", value, start + 1, TO_THE_END))
        return uncollated(super().substring(value, start, length))

    def digest(self, value: Node) -> Node:
        return convert(call("HASHBYTES", "SHA2_256", value), _BARE_HEX_STYLE, "NVARCHAR(64)")

    def identity(self, value: Node, datatype: DataType) -> list[Node]:
        is_text = datatype.is_text or datatype.kind is Kind.VARIANT
        return [collated(value), call("DATALENGTH", value)] if is_text else [value]

    def same_or_both_null(self, left: Node, right: Node, datatype: DataType) -> Node:
        return any_of(self.same(left, right, datatype), all_of(is_null(left), is_null(right)))

    def one_of(self, value: Node, choices: Sequence[Node], datatype: DataType) -> Node:
        if not datatype.is_text:
            return is_in(value, choices)
        if any(choice.name.endswith(" ") for choice in choices):
            return parenthesized(any_of(*(self.same(value, choice, datatype) for choice in choices)))
        return all_of(is_in(collated(value), choices), unlike(collated(value), "% "))

    def sortable(self, value: Node, datatype: DataType) -> Node:
        return collated(value) if datatype.is_text else value

    def nulls_last(self, value: Node, *, descending: bool) -> list[Node]:
        # NULL is the lowest value.
        return [self.sql.phrase("{} DESC", value)] if descending else [flag(is_null(value)), value]

    def count(self, value: Node) -> Node:
        return call("COUNT_BIG", value)


def code_points(value: Node) -> Node:
    return minus(call("LEN", plus(collated(value, _BY_CODE_POINT), ".")), 1)


def printed(value: Node, digits: int) -> Node:
    return call("FORMAT", value, f"G{digits}", "en-US")


def _shortest(value: Node, native: str) -> Node:
    """The fewest digits that give the same number back. CAST would keep six."""
    *shorter, longest = (printed(value, digits) for digits in _FLOAT_DIGITS[native])
    tries = ((binary(try_cast(attempt, native), "=", value), attempt) for attempt in shorter)
    return cast(case(*tries, default=longest), MAX_TEXT)


def _float_text(rounded: Node, precise: Node) -> Node:
    """Only a float has an exponent, and gains a digit in another style."""
    has_exponent = like(precise, "%[0-9]e[-+][0-9]%")
    is_float = all_of(has_exponent, binary(call("LEN", precise), "=", plus(call("LEN", rounded), 1)))
    return _shortest(named("float", when(is_float, try_cast(precise, "FLOAT")), "FLOAT"), "FLOAT")


_FLOAT_TEXT = Function(
    "float_text",
    "A float with every digit, from its texts of 16 and 17 digits. NULL for any other value.",
    _float_text,
    parameters=("rounded", "precise"),
)
