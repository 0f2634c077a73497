"""T-SQL's words for what DuckDB's SQL means."""

from collections.abc import Mapping
from typing import ClassVar

from sqlglot import exp

from loadstone.core.datatypes import DOUBLE
from loadstone.engines.tsql import patterns, syntax
from loadstone.engines.tsql.comparisons import ComparisonMender, is_unicode
from loadstone.engines.tsql.syntax import BINARY, MAX_TEXT, TO_THE_END, call, collated, uncollated
from loadstone.sql import formats
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.portable import kinds
from loadstone.sql.portable.kinds import TEXT, kind_of, of_kind
from loadstone.sql.portable.mending import Mender, from_generator
from loadstone.sql.portable.synonyms import bare
from loadstone.sql.trees import Node, binary, cast, flag, raw

_NOW = "SYSUTCDATETIME()"
_CHARACTERS = "COLLATE Latin1_General_100_CI_AS_SC"  # a surrogate pair is one character
_EXACT = f"COLLATE {BINARY}"
_PLAIN = "COLLATE DATABASE_DEFAULT"
_MOMENT = "CAST(a AS DATETIME2(6))"
_MIDNIGHT = "CAST(CAST(a AS DATE) AS DATETIME2(6))"
_SINCE_MONDAY = "DATEDIFF(DAY, CAST('0001-01-01' AS DATE), a) % 7"  # DATEPART would follow DATEFIRST
_SECONDS = "FORMAT({}, 'yyyy-MM-dd HH:mm:ss.FFFFFF', 'en-US')"
_WHOLE_DOUBLE = f"""CASE WHEN a = ROUND(a, 0) AND ABS(a) < 1e16
    THEN CAST(CAST(a AS BIGINT) AS {MAX_TEXT}) + '.0' ELSE LOWER(b) END"""
_TEXT_TYPES = (*exp.DataType.TEXT_TYPES, exp.DataType.Type.JSON)
_MOST_PARTS = 4  # each one doubles the SQL of `split_part`
_NET_FORMATS = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "MM",
    "%b": "MMM",
    "%B": "MMMM",
    "%d": "dd",
    "%a": "ddd",
    "%A": "dddd",
    "%H": "HH",
    "%I": "hh",
    "%M": "mm",
    "%S": "ss",
    "%f": "ffffff",
    "%p": "tt",
}
# AT TIME ZONE knows only the names of Windows.
_ZONES = {
    "UTC": "UTC Etc/UTC",
    "GMT Standard Time": "Europe/London Europe/Dublin Europe/Lisbon",
    "Romance Standard Time": "Europe/Paris Europe/Brussels Europe/Madrid Europe/Copenhagen",
    "W. Europe Standard Time": "Europe/Berlin Europe/Amsterdam Europe/Rome Europe/Vienna Europe/Zurich",
    "Central European Standard Time": "Europe/Warsaw",
    "Eastern Standard Time": "America/New_York America/Toronto",
    "Central Standard Time": "America/Chicago",
    "Mountain Standard Time": "America/Denver",
    "Pacific Standard Time": "America/Los_Angeles America/Vancouver",
    "India Standard Time": "Asia/Kolkata",
    "Singapore Standard Time": "Asia/Singapore",
    "China Standard Time": "Asia/Shanghai",
    "Tokyo Standard Time": "Asia/Tokyo",
    "AUS Eastern Standard Time": "Australia/Sydney",
}


class TsqlMender(ComparisonMender):
    spellings: ClassVar[Mapping[str, str]] = {
        **Mender.spellings,
        "as double": "CAST(a AS FLOAT)",
        "//": "a / b",
        "log10": "LOG10(a)",
        "log": "LOG(b) / LOG(a)",  # Synapse's takes no base.
        "round": "ROUND(a + 0, 0)",  # as in `on_round`
        "text": f"CAST(a AS {MAX_TEXT})",
        "text of boolean": "CASE WHEN a THEN 'true' WHEN NOT (a) THEN 'false' END",
        "text of timestamp": _SECONDS.format(_MOMENT),
        "text of timestamptz": _SECONDS.format("SWITCHOFFSET(a, 0)") + " + '+00'",
        "length": f"LEN(CAST(a AS {MAX_TEXT}) {_CHARACTERS} + '.') - 1",
        "left": f"LEFT(a {_CHARACTERS}, b) {_PLAIN}",
        "right": f"RIGHT(a {_CHARACTERS}, b) {_PLAIN}",
        "substring": f"SUBSTRING(a {_CHARACTERS}, b, c) {_PLAIN}",
        "rest": f"SUBSTRING(a {_CHARACTERS}, b, {TO_THE_END}) {_PLAIN}",
        "lpad": "RIGHT(REPLICATE(c, b) + a, b)",  # of digits that fit
        "upper": f"UPPER(REPLACE(a {_EXACT}, 'ß', 'ẞ')) {_PLAIN}",
        # The empty text would be 1900-01-01.
        "date text or error": "CASE WHEN LEN(a) = 0 THEN 'no date' ELSE REPLACE(a, '/', '-') END",
        "in utc": "SWITCHOFFSET(a, 0)",
        "date + days": "DATEADD(DAY, b, a)",
        "date - date": "DATEDIFF(DAY, b, a)",
        "from epoch": "DATEADD(SECOND, a % 60, DATEADD(MINUTE, a / 60, CAST('1970-01-01' AS DATETIME2(6))))",
        "as timestamp": _MOMENT,
        "shifted": "DATEADD(b, c, a)",
        "part": "DATEPART(b, a)",
        "WEEK": "DATEPART(ISO_WEEK, a)",
        "ISOYEAR": f"YEAR(DATEADD(DAY, 3 - {_SINCE_MONDAY}, a))",
        "DOY": "DATEPART(DAYOFYEAR, a)",
        "DOW": f"({_SINCE_MONDAY} + 1) % 7",
        "ISODOW": f"{_SINCE_MONDAY} + 1",
        "EPOCH": f"DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATE), {_MOMENT}) / 1e6",
        "start": f"DATEADD(b, DATEDIFF(b, {_MIDNIGHT}, {_MOMENT}), {_MIDNIGHT})",
        "start of YEAR": "DATEFROMPARTS(YEAR(a), 1, 1)",
        "start of QUARTER": "DATEFROMPARTS(YEAR(a), DATEPART(QUARTER, a) * 3 - 2, 1)",
        "start of MONTH": "DATEFROMPARTS(YEAR(a), MONTH(a), 1)",
        "start of WEEK": f"DATEADD(DAY, -({_SINCE_MONDAY}), CAST(a AS DATE))",
        "start of DAY": "CAST(a AS DATE)",
        "timestamp at zone": f"SWITCHOFFSET({_MOMENT} AT TIME ZONE b, 0)",
        "timestamptz at zone": "CAST(CAST(a AS DATETIMEOFFSET) AT TIME ZONE b AS DATETIME2(6))",
    }

    def lacked(self, node: Node) -> Node | None:
        return self._test(node) or self._value(node)

    def _test(self, node: Node) -> Node | None:
        left, right = node.this, node.expression
        match node:
            case exp.Is() if isinstance(right, exp.Boolean):
                holds = left if right.this else exp.Not(this=exp.Paren(this=left))
                return binary(flag(holds), "=", int(not node.args.get("negate")))
            case exp.RegexpLike() | exp.RegexpFullMatch() if right.is_string and not node.args.get("flag"):
                is_whole = isinstance(node, exp.RegexpFullMatch) or bool(node.args.get("full_match"))
                return exp.Paren(this=patterns.matches(_unicode(left), right.name, is_whole=is_whole))
            case exp.Contains() | exp.StartsWith() | exp.EndsWith() if right.is_string:
                start, end = (
                    "" if isinstance(node, kind) else "%" for kind in (exp.StartsWith, exp.EndsWith)
                )
                return syntax.like(collated(_unicode(left)), start + patterns.literal(right.name) + end)
            case exp.Contains() | exp.StartsWith() | exp.EndsWith():
                raise UnsupportedError("T-SQL looks only for a constant in a text", "use `strpos`")
        return None

    def _value(self, node: Node) -> Node | None:
        match node:
            case exp.CurrentDate():
                return cast(raw(_NOW), "DATE")
            case exp.CurrentTimestamp():
                return cast(raw(_NOW), "DATETIME2(6)")
            case exp.Length() if not node.args.get("binary"):
                return self.spell("length", node.this)
            case exp.Round() if node.args.get("decimals") is None:
                return call("ROUND", node.this, 0)
            case exp.Substring() if node.args.get("length") is None:
                return call("SUBSTRING", node.this, node.args.get("start") or 1, TO_THE_END)
            case exp.Cast() if isinstance(node.to, exp.DataType) and node.to.is_type(*_TEXT_TYPES):
                return cast(node.this, MAX_TEXT)
        return None

    # Numbers

    def on_mod(self, node: Node) -> Node | None:
        is_double = kind_of(node) == kinds.DOUBLE
        return self.fill("a - b * ROUND(a / b, 0, 1)", node.this, node.expression) if is_double else None

    def on_pow(self, node: Node) -> Node | None:
        return call("POWER", self.double(node.this), node.expression)

    def on_sign(self, node: Node) -> Node | None:
        return cast(node, "INT")

    def on_stddevsamp(self, node: Node) -> Node | None:
        return call("STDEV", node.this)

    def on_sum(self, node: Node) -> Node | None:
        if kind_of(node) == kinds.INTEGER:
            value = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
            value.replace(cast(value.copy(), "BIGINT"))
        return None

    def on_round(self, node: Node) -> Node | None:
        """ROUND keeps a decimal's precision, in which 9.6 cannot become 10. A sum has a digit more."""
        if kind_of(node) == kinds.DECIMAL and not isinstance(bare(node.this), exp.Binary):
            node.set("this", self.fill("a + 0", node.this))
        return None

    def cast(self, value: Node, to: exp.DataType, *, is_try: bool) -> Node:
        if to.is_type(*_TEXT_TYPES):
            return cast(value, MAX_TEXT)
        if to.is_type("double") and kind_of(value) == TEXT and not value.is_string:
            value = self.fill("CASE WHEN LEN(a) = 0 THEN 'no number' ELSE a END", value)  # not 0
        return super().cast(value, to, is_try=is_try)

    # Text

    def text(self, value: Node, *, is_cast: bool = False) -> Node:
        if kind_of(value) != kinds.DOUBLE:
            return super().text(value, is_cast=is_cast)
        shortest = from_generator(self.functions, lambda double: self.functions.as_text(double, DOUBLE))
        return of_kind(self.fill(_WHOLE_DOUBLE, bare(value), self.fill(shortest, bare(value))), TEXT)

    def joined(self, parts: list[Node]) -> Node:
        """With no MAX among the first parts, the result would be cut at 4,000 characters."""
        parts = [bare(part) if isinstance(bare(part), exp.Add) else part for part in parts]
        first = next((at for at, part in enumerate(parts) if not part.is_string), 0)
        if not isinstance(parts[first], exp.Add):
            parts[first] = _unicode(parts[first])
        return of_kind(syntax.plus(*parts), TEXT)

    def on_concatws(self, node: Node) -> Node | None:
        separator, *parts = map(self.text, node.expressions)
        return call("CONCAT_WS", cast(separator, MAX_TEXT), *parts, *([] if parts[1:] else [exp.Null()]))

    def on_replace(self, node: Node) -> Node | None:
        return uncollated(call("REPLACE", *map(self._collated_unless_constant, node.iter_expressions())))

    def _collated_unless_constant(self, value: Node) -> Node:
        return value if value.is_string and value.arg_key != "this" else self.collated(value)

    def on_regexpreplace(self, node: Node) -> Node | None:
        pattern, new = node.expression, node.args["replacement"]
        if pattern.is_string and new.is_string and node.text("modifiers") == "g":
            return self.functions.regexp_replace(_unicode(node.this), pattern.name, new.name)
        return None

    def on_trim(self, node: Node) -> Node | None:
        """LEADING and TRAILING are recent. A mark keeps the other end as it is."""
        value, characters, side = node.this, node.expression, node.text("position").upper()
        if not characters or not characters.is_string:
            return None
        mark = next(chr(code) for code in range(ord("|"), 0xD000) if chr(code) not in characters.name)
        if side in ("", "BOTH"):
            return uncollated(exp.Trim(this=self.collated(value), expression=characters))
        value = call("REVERSE", value) if side == "LEADING" else value
        marked = exp.Trim(this=self.fill("a + b", mark, self.collated(value)), expression=characters)
        trimmed = call("SUBSTRING", marked, 2, TO_THE_END)
        return uncollated(call("REVERSE", trimmed) if side == "LEADING" else trimmed)

    def on_strposition(self, node: Node) -> Node | None:
        """CHARINDEX is exact only where it counts UTF-16 units, and finds no empty text."""
        value, part = node.this, node.args["substr"]
        spelling = f"LEFT(a {_EXACT}, CHARINDEX(b, a {_EXACT}))"
        found = self.spell("length", self.fill(spelling, value, self._collated_unless_constant(part)))
        if part.is_string and part.name:
            return found
        return self.fill(
            "CASE WHEN DATALENGTH(b) = 0 AND a IS NOT NULL THEN 1 ELSE c END", value, part, found
        )

    def on_splitpart(self, node: Node) -> Node | None:
        mark, index = node.args["delimiter"], node.args["part_index"]
        if not (mark.is_string and mark.name and index.is_int and 0 < abs(index.to_py()) <= _MOST_PARTS):
            raise UnsupportedError(
                f"T-SQL splits only at a constant, and within {_MOST_PARTS} parts of an end"
            )
        is_backwards = index.to_py() < 0
        rest = call("REVERSE", self.collated(node.this)) if is_backwards else self.collated(node.this)
        text = mark.name[::-1] if is_backwards else mark.name
        for _ in range(abs(index.to_py()) - 1):
            rest = self.fill(f"SUBSTRING(a, CHARINDEX(b, a + b) + c, {TO_THE_END})", rest, text, len(text))
        part = self.fill("LEFT(a, CHARINDEX(b, a + b) - 1)", rest, text)
        return uncollated(call("REVERSE", part) if is_backwards else part)

    def on_pad(self, node: Node) -> Node | None:
        value, width, fill = node.this, node.expression, node.args["fill_pattern"]
        lacking = self.not_below(0, self.fill("a - b", width, self.spell("length", value)))
        parts = [
            self.spell("left", call("REPLICATE", fill, width), lacking),
            self.spell("left", value, width),
        ]
        return syntax.plus(*(parts if node.args.get("is_left") else reversed(parts)))

    def on_repeat(self, node: Node) -> Node | None:
        return call("REPLICATE", cast(node.this, MAX_TEXT), self.not_below(0, node.args["times"]))

    def on_reverse(self, node: Node) -> Node | None:
        return self.fill(f"REVERSE(a {_CHARACTERS}) {_PLAIN}", node.this)

    # Dates

    def shifted(self, moment: Node, unit: str, amount: Node) -> Node:
        is_of_a_day = unit in ("HOUR", "MINUTE", "SECOND") and kind_of(moment) != kinds.TIMESTAMPTZ
        return super().shifted(self.fill(_MOMENT, moment) if is_of_a_day else moment, unit, amount)

    def boundaries(self, unit: str, start: Node, end: Node) -> Node:
        return call("DATEDIFF_BIG" if unit == "SECOND" else "DATEDIFF", raw(unit), start, end)

    def on_timetostr(self, node: Node) -> Node | None:
        if (tokens := formats.directives(node)) is None or {"%j", "%z"} & {*tokens}:
            return None
        pattern = "".join(_NET_FORMATS.get(token) or _net_literal(token) for token in tokens)
        return call("FORMAT", self.in_utc(node.this), pattern, "en-US")

    def on_attimezone(self, node: Node) -> Node | None:
        zone = node.args["zone"]
        if zone.is_string and "/" in zone.name:
            if not (
                own := next((name for name, zones in _ZONES.items() if zone.name in zones.split()), None)
            ):
                raise UnsupportedError(f"T-SQL has its own name for the time zone {zone.name}")
            node.set("zone", exp.Literal.string(own))
        return super().on_attimezone(node)


def _unicode(value: Node) -> Node:
    return value if value.is_string or is_unicode(value) else cast(value, MAX_TEXT)


def _net_literal(character: str) -> str:
    return character if character in "-/:., " else f"\\{character}"
