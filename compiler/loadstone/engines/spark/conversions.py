"""The parts of conversion that Spark spells its own way."""

from loadstone.core.datatypes import MAX_PRECISION, TIMESTAMPTZ, DataType, Kind, decimal
from loadstone.engines.spark.generator import SparkFunctions
from loadstone.engines.spark.patterns import java_date_pattern
from loadstone.sql import formats
from loadstone.sql.conversions import Conversions
from loadstone.sql.trees import Node, all_of, binary, call, case, cast, negate, raw, when, when_all

# Possessive, or Java would run out of stack on a long string.
JSON_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_WEEKDAY = "(?i)(Mon|Tues?|Wed(nes)?|Thu(rs)?|Fri|Sat(ur)?|Sun)(day)?"
_FIRST_YEAR_OF_1900S = 2069  # as strptime reads %y; Java puts every such year after 2000
_UNKEPT_NUMBER = "[0-9]{39}|[0-9.]{40}|[eE][+]?0*(309|3[1-9][0-9]|[4-9][0-9]{2}|[1-9][0-9]{3})"


class SparkConversions(Conversions):
    functions: SparkFunctions

    def try_cast(self, value: Node, datatype: DataType) -> Node:
        if datatype.is_integer:  # Only a decimal reads `12.0` and `1e3`.
            value = super().try_cast(value, decimal(MAX_PRECISION, 0))
        return super().try_cast(value, datatype)

    def digits(self, value: Node) -> Node:
        mantissa = self.functions.substitute(value, "[.]|[eE].*", "")
        return call("BTRIM", mantissa, self.sql.text(" +-0"))

    def parse_iso(self, value: Node, datatype: DataType) -> Node:
        if datatype.kind is Kind.DATE:
            return self.try_cast(call("LEFT", value, 10), datatype)
        if datatype.kind is Kind.TIME:
            return self._time(call("LEFT", self._with_seconds(value, 5), 15))
        return self.try_cast(self._with_seconds(value, 16), datatype)

    def _with_seconds(self, value: Node, minutes_end: int) -> Node:
        """Spark reads an offset only after seconds."""
        return self.functions.substitute(value, f"^(.{{{minutes_end}}})( ?[Z+-]|$)", "$1:00$2")

    def _time(self, text: Node) -> Node:
        """One spelling for each time: no zero ends its fraction."""
        return self.functions.substitute(text, "[.]0*$|([.][0-9]*[1-9])0+$", "$1")

    def parse_formatted(self, value: Node, datatype: DataType, pattern: str) -> Node:
        text, directives = self.sql.text, set(formats.tokens(pattern))
        if directives & {"%a", "%A"}:
            value = self.functions.substitute(value, _WEEKDAY, "")
        if not directives & {"%Y", "%y"} and datatype.kind is not Kind.TIME:
            value, pattern = self.functions.concat(text("1900 "), value), f"%Y {pattern}"
        parsed = call("TRY_TO_TIMESTAMP", value, text(java_date_pattern(pattern, parses=True)))
        if datatype.kind is Kind.TIME:
            return self._time(call("DATE_FORMAT", parsed, text("HH:mm:ss.SSSSSS")))
        conditions = [binary(call("YEAR", parsed), ">", 0)] if "%Y" in directives else []
        if "%y" in directives:
            is_past = binary(call("YEAR", parsed), ">=", _FIRST_YEAR_OF_1900S)
            parsed = case((is_past, binary(parsed, "-", raw("INTERVAL 100 YEARS"))), default=parsed)
        if datatype.kind is Kind.DATE and directives & formats.TIME_DIRECTIVES:
            conditions.append(binary(parsed, "=", call("DATE_TRUNC", text("DAY"), parsed)))
        converted = parsed if datatype == TIMESTAMPTZ else cast(parsed, self.sql.type_name(datatype))
        return when_all(conditions, converted)

    def reformat(self, value: Node, source: str, result: str) -> Node:
        pattern = self.sql.text(java_date_pattern(result, parses=False))
        return call("DATE_FORMAT", self.formatted_moment(value, TIMESTAMPTZ, source), pattern)

    def is_finite(self, double: Node) -> Node:
        return binary(call("ABS", double), "<", cast(self.sql.text("Infinity"), "DOUBLE"))

    def scientific(self, double: Node, digits: int) -> Node:
        return call("FORMAT_STRING", self.sql.text(f"%.{digits - 1}e"), double)

    def variant(self, value: Node) -> Node:
        # A variant would round a number that no decimal holds, and make one past every double infinite.
        outside_strings = self.functions.substitute(value, JSON_STRING, "")
        changes = call("REGEXP_LIKE", outside_strings, self.sql.text(_UNKEPT_NUMBER))
        is_kept = all_of(binary(value, "<>", self.sql.text("null")), negate(changes))
        return when(all_of(is_kept, self.functions.is_json(value)), call("TRY_PARSE_JSON", value))
