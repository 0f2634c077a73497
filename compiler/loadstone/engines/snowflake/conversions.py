"""The parts of conversion that Snowflake spells its own way."""

from itertools import groupby

from sqlglot import exp

from loadstone.core.datatypes import DATE, TIMESTAMP, DataType, Kind
from loadstone.engines.snowflake import patterns
from loadstone.engines.snowflake.generator import SnowflakeFunctions
from loadstone.sql import formats
from loadstone.sql.conversions import Conversions
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.trees import (
    Node,
    any_of,
    binary,
    call,
    case,
    cast,
    is_present,
    negate,
    number,
    when,
    when_all,
)

# Up to the microseconds. The shape allows only zeros after them, and for a date only midnight.
_ISO_LENGTHS = {Kind.DATE: 10, Kind.TIME: 15, Kind.TIMESTAMP: 26}
_PARSERS = {Kind.DATE: "TRY_TO_DATE", Kind.TIME: "TRY_TO_TIME", Kind.TIMESTAMPTZ: "TRY_TO_TIMESTAMP_TZ"}


class SnowflakeConversions(Conversions):
    functions: SnowflakeFunctions

    def in_range(self, converted: Node, datatype: DataType) -> Node | None:
        if not datatype.is_integer:
            return None
        low, high = map(number, datatype.bounds)
        return exp.Between(this=converted, low=low, high=high)

    def is_finite(self, double: Node) -> Node:
        return binary(call("ABS", double), "<", cast(self.sql.text("inf"), "DOUBLE"))

    def scientific(self, double: Node, digits: int) -> Node:
        return self.functions.scientific(double, digits)

    def variant(self, value: Node) -> Node:
        return call("STRIP_NULL_VALUE", self.functions.document(value))

    def narrowed(self, converted: Node, datatype: DataType, native: str) -> Node:
        if datatype.is_temporal:
            return when(binary(cast(converted, native), "=", converted), converted)
        if native in ("ARRAY", "OBJECT"):
            return when(call(f"IS_{native}", converted), converted)
        # TRY_CAST takes neither of these types.
        if native == "UUID":
            return cast(call("TRY_TO_UUID", converted), "VARCHAR")
        if native.startswith("BINARY("):
            size = self.functions.byte_length(call("TRY_TO_BINARY", converted, self.sql.text("HEX")))
            return when(binary(size, "<=", number(native.removeprefix("BINARY(")[:-1])), converted)
        raise UnsupportedError(
            f"values cannot be checked against a column of type {native}",
            "load a VARCHAR or VARIANT column, and convert it in `post_sql`",
        )

    def parse_iso(self, value: Node, datatype: DataType) -> Node:
        parsed = self._cast_iso(value, datatype)
        if datatype.kind is Kind.TIME:
            return parsed
        # Snowflake warns that a parser may turn February 31 into a day of March.
        day = call("LEFT", value, _ISO_LENGTHS[Kind.DATE])
        return when(binary(self.functions.as_text(self.try_cast(day, DATE), DATE), "=", day), parsed)

    def _cast_iso(self, value: Node, datatype: DataType) -> Node:
        """The shape has ruled out all else that a cast would read, such as 01/02/2024 or an epoch."""
        if datatype.kind in _ISO_LENGTHS:
            return self.try_cast(call("LEFT", value, _ISO_LENGTHS[datatype.kind]), datatype)
        # Only an offset spelled +02:00 is read after every form of time. With none, the session's UTC holds.
        text = self.sql.text
        local = call("REGEXP_SUBSTR", value, text("^.{10}(.[0-9:.]{5,15})?"))
        zone = call("REGEXP_SUBSTR", value, text("[+-][0-9:]+$"), 11)
        given = self.functions.replace(zone, ":", "")
        offset = call("INSERT", call("RPAD", given, 5, text("0")), 4, 0, text(":"))
        respelled = self.functions.concat(local, call("COALESCE", offset, text("")))
        return self.functions.in_utc(self.try_cast(respelled, datatype))

    def parse_formatted(self, value: Node, datatype: DataType, pattern: str) -> Node:
        tokens, conditions = formats.tokens(pattern), []
        has_time = datatype.kind is Kind.DATE and not formats.TIME_DIRECTIVES.isdisjoint(tokens)
        parsed = self._parse(value, TIMESTAMP if has_time else datatype, pattern)
        if "%B" in tokens:
            conditions.append(self.functions.matches(value, f".*({'|'.join(formats.MONTHS)}).*", "i"))
        if "%Y" in tokens:
            conditions.append(binary(call("YEAR", parsed), ">", 0))
        if "%d" in tokens:
            is_late = self.functions.matches(value, patterns.late_day_shape(tokens))
            conditions.append(any_of(binary(call("DAY", parsed), ">", 3), negate(is_late)))
        if has_time:
            conditions.append(binary(call("DATE_TRUNC", self.sql.text("DAY"), parsed), "=", parsed))
        if has_time or datatype.kind is not Kind.DATE:
            parsed = cast(parsed, self.sql.type_name(datatype))
        if datatype.kind is Kind.TIMESTAMPTZ:
            parsed = self.functions.in_utc(parsed)
        return when_all(conditions, parsed)

    def _parse(self, value: Node, datatype: DataType, pattern: str) -> Node:
        text, tokens = value, formats.tokens(pattern)
        read = [token for token in tokens if token not in ("%a", "%A")]
        if read != tokens:
            # A weekday says nothing that the date does not.
            names = (name if "%A" in tokens else name[:3] for name in formats.WEEKDAYS)
            text = call("TRIM", self.functions.regexp_replace(text, f"(?i){'|'.join(names)}", ""))
        if datatype.kind is not Kind.TIME and {"%Y", "%y"}.isdisjoint(tokens):
            # With no year, strptime gives 1900, and Snowflake 1970.
            text, read = self.functions.concat(self.sql.text("1900 "), text), ["%Y", " ", *read]

        def parse(offset: str = "") -> Node:
            model = self.sql.text(patterns.input_model(read, offset).strip())
            return call(_PARSERS.get(datatype.kind, "TRY_TO_TIMESTAMP_NTZ"), text, model)

        if "%z" not in tokens:
            return parse()
        shape, any_offset = formats.shape(pattern), formats.shape("%z")
        shapes = {offset: shape.replace(any_offset, own) for offset, own in patterns.OFFSETS.items()}
        return case(*((self.functions.matches(value, own), parse(offset)) for offset, own in shapes.items()))

    def reformat(self, value: Node, source: str, result: str) -> Node:
        moment, parts = self.formatted_moment(value, TIMESTAMP, source), []
        runs = groupby(formats.tokens(result), lambda token: token in ("%A", "%j", "%z"))
        for has_no_element, run in runs:
            if has_no_element:
                parts += [self._printed(moment, token) for token in run]
            else:
                parts.append(self.functions.formatted(moment, patterns.format_model(run)))
        return self.functions.concat(*parts) if parts else when(is_present(moment), self.sql.text(""))

    def _printed(self, moment: Node, token: str) -> Node:
        text = self.sql.text
        if token == "%j":
            return call("LPAD", cast(call("DAYOFYEAR", moment), "VARCHAR"), 3, text("0"))
        if token == "%A":
            names = (text(word) for name in formats.WEEKDAYS for word in (name[:3], name))
            return call("DECODE", call("DAYNAME", moment), *names)
        return when(is_present(moment), text("+00"))
