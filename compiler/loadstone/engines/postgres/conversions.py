"""Conversions on PostgreSQL, which has no TRY_CAST, and whose regular expressions are slow."""

from loadstone.core.datatypes import DATE, MAX_PRECISION, TIMESTAMP, DataType, Kind, decimal
from loadstone.engines.postgres import patterns
from loadstone.engines.postgres.generator import PostgresFunctions
from loadstone.sql import formats
from loadstone.sql.conversions import SCIENTIFIC, Conversions, plain_number_shape
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.trees import Node, all_of, any_of, binary, call, case, cast, is_in, raw, when

_CANONICAL_LENGTHS = {Kind.DATE: len("2026-01-31"), Kind.TIMESTAMP: len("2026-01-31 13:45:00")}
_SHORT_MANTISSA = "([0-9]{1,255}[.]?|[0-9]{0,255}[.][0-9]+)"
_WIDTHS = {"%Y": 4, "%m": 2, "%d": 2}


class PostgresConversions(Conversions):
    functions: PostgresFunctions

    def try_cast(self, value: Node, datatype: DataType) -> Node:
        return self._tried(value, self.sql.type_name(datatype))

    def _tried(self, value: Node, type_name: str) -> Node:
        # The cast stands outside, or the planner would try it on a constant whatever the test says.
        return cast(when(self._is_valid(value, type_name), value), type_name)

    def _is_valid(self, value: Node, type_name: str) -> Node:
        return call("PG_INPUT_IS_VALID", value, self.sql.text(type_name))

    def _is_canonical(self, value: Node, datatype: DataType) -> Node:
        """The text is just how the server prints its value. Most are, and so need no regular expression."""
        type_name = self.sql.type_name(datatype)
        # CONCAT, which the planner does not work out beforehand, stands in for that guard at less cost.
        is_same = binary(cast(cast(call("CONCAT", value), type_name), "TEXT"), "=", value)
        return when(self._is_valid(value, type_name), is_same)

    def _quickly(self, text: Node, is_sound: Node | None, datatype: DataType, otherwise: Node) -> Node:
        quick = all_of(is_sound, self._is_canonical(text, datatype))
        return case((quick, cast(call("CONCAT", text), self.sql.type_name(datatype))), default=otherwise)

    def exact_number(self, value: Node, datatype: DataType) -> Node:
        matches, type_name = self.functions.matches, self.sql.type_name(datatype)
        has_shape = any_of(matches(value, plain_number_shape(datatype.scale)), matches(value, SCIENTIFIC))
        wide = self.try_cast(value, decimal(MAX_PRECISION, datatype.scale))
        is_unrounded = binary(wide, "=", self._tried(value, "NUMERIC"))
        exact = self._tried(cast(wide, "TEXT") if datatype.is_integer else value, type_name)
        is_number = None if datatype.is_integer else binary(value, "<>", self.sql.text("NaN"))
        return self._quickly(value, is_number, datatype, when(all_of(has_shape, is_unrounded), exact))

    def double(self, value: Node, *, keeps_digits: bool) -> Node:
        converted = super().double(value, keeps_digits=keeps_digits)
        # Longer numbers, and those with an exponent, are left to the full test.
        is_short = self.sql.phrase("OCTET_LENGTH({}) <= 15 AND BTRIM({}, '-.0123456789') = ''", value, value)
        if not keeps_digits:  # The server refuses a number whose nearest double is zero.
            is_tiny = self.functions.matches(value, f"[+-]?{_SHORT_MANTISSA}[eE]-[0-9]+")
            converted = call("COALESCE", converted, when(is_tiny, 0))
        return case((is_short, self._tried(value, "DOUBLE PRECISION")), default=converted)

    def text(self, value: Node, datatype: DataType) -> Node:
        if datatype.kind is Kind.TEXT or datatype.in_bytes:
            return super().text(value, datatype)
        lengths = (self.functions.byte_length(value), self.functions.length(value))  # The first is free.
        return when(any_of(*(binary(length, "<=", datatype.length) for length in lengths)), value)

    def boolean(self, value: Node) -> Node:
        true, false = self.sql.text("true"), self.sql.text("false")
        slow = super().boolean(self.functions.collated(value))
        return case((is_in(value, [true, false]), binary(value, "=", true)), default=slow)

    def iso_moment(self, value: Node, datatype: DataType) -> Node:
        guarded = super().iso_moment(value, datatype)
        if datatype.kind not in _CANONICAL_LENGTHS:
            return guarded
        # The length rules out `infinity`, years past 9999 and those before 1.
        has_length = binary(self.functions.byte_length(value), "=", _CANONICAL_LENGTHS[datatype.kind])
        return self._quickly(value, has_length, datatype, guarded)

    def formatted_moment(self, value: Node, datatype: DataType, pattern: str) -> Node:
        parsed, tokens = self.parse_formatted(value, datatype, pattern), formats.tokens(pattern)
        directives = [token for token in tokens if formats.is_directive(token)]
        if datatype != DATE or sorted(directives) != sorted(_WIDTHS):
            return parsed
        like, pieces = "", {}
        for token in tokens:
            pieces[token] = self.functions.substring(value, len(like), _WIDTHS.get(token, 1))
            like += "_" * _WIDTHS[token] if token in _WIDTHS else token
        if any(token in "%_\\" for token in tokens):
            return parsed
        dash = self.sql.text("-")
        iso = self.functions.concat(pieces["%Y"], dash, pieces["%m"], dash, pieces["%d"])
        return self._quickly(iso, self.sql.phrase("{} LIKE {}", value, self.sql.text(like)), DATE, parsed)

    def parse_formatted(self, value: Node, datatype: DataType, pattern: str) -> Node:
        """It holds the text to the pattern's shape itself."""
        text, tokens, value = self.sql.text, formats.tokens(pattern), self.functions.collated(value)
        branches = []
        for century in ("19", "20") if "%y" in tokens else ("",):
            shape, order = patterns.in_iso_order(
                pattern, has_day=datatype.kind is not Kind.TIME, century=century
            )
            reordered = call("REGEXP_REPLACE", value, text(shape), text(order))
            branches.append((call("REGEXP_LIKE", value, text(shape)), reordered))
        iso = case(*branches)
        if "%j" in tokens:
            iso = call("REGEXP_REPLACE", iso, text("[.]0*([0-9]{3}) "), text(r".\1 "))
        has_time = datatype == DATE and not formats.TIME_DIRECTIVES.isdisjoint(tokens)
        type_name, given = self.sql.type_name(TIMESTAMP if has_time else datatype), raw("iso")
        parsed, tests = self._tried(given, type_name), []
        if has_time:
            tests.append(self.sql.phrase("CAST({} AS TIME) = '00:00'", parsed))
        if "%j" in tokens:  # The day 366 of a common year would be the next one's first.
            day = self._tried(call("LEFT", given, 8), "DATE")
            tests.append(self.sql.phrase("TO_CHAR({}, 'YYYY') = LEFT(iso, 4)", day))
        if not tests:
            return self._tried(iso, type_name)
        converted = when(all_of(*tests), cast(parsed, self.sql.type_name(datatype)))
        return self.sql.phrase("(SELECT {} FROM (VALUES ({})) AS respelled(iso))", converted, iso)

    def reformat(self, value: Node, source: str, result: str) -> Node:
        moment, model = (
            self.formatted_moment(value, TIMESTAMP, source),
            patterns.format_model(formats.tokens(result)),
        )
        return call("TO_CHAR", moment, self.sql.text(model or '""'))

    def is_finite(self, double: Node) -> Node:
        return binary(call("ABS", double), "<", self.sql.text("Infinity"))

    def scientific(self, double: Node, digits: int) -> Node:
        return call("TO_CHAR", double, self.sql.text(f"9.{'9' * (digits - 1)}EEEE"))

    def variant(self, value: Node) -> Node:
        return call("NULLIF", self._tried(value, "JSONB"), self.sql.text("null"))

    def narrowed(self, converted: Node, datatype: DataType, native: str) -> Node:
        if native.endswith("[]") or (datatype.kind is Kind.VARIANT and native != "json"):
            fix = "make it a jsonb column, or leave it out of the job"
            raise UnsupportedError(f"values cannot be checked against a column of type {native}", fix)
        text = self.functions.as_text(converted, datatype)
        stored = self._tried(text, native)
        if native == "json":
            return when(self._is_valid(text, native), converted)
        if native == "uuid" or native.startswith("CHAR("):  # In one spelling, so that equal keys are seen.
            return cast(stored, "TEXT")
        if datatype.is_text:  # Such as an interval, which rounds, or a name, which is cut.
            return when(binary(call("CONCAT", stored), "=", converted), converted)
        return when(binary(self.try_cast(cast(stored, "TEXT"), datatype), "=", converted), converted)
