"""Users' SQL on Snowflake: its words for what DuckDB's SQL means, and its upper-case names."""

import re
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import ClassVar

from sqlglot import exp

from loadstone.engines.snowflake.generator import SnowflakeFunctions
from loadstone.engines.snowflake.patterns import Posix, as_posix, format_model, input_model
from loadstone.model.user_sql import own_columns
from loadstone.sql import formats
from loadstone.sql.portable import kinds
from loadstone.sql.portable.kinds import kind_of, of_kind
from loadstone.sql.portable.mending import Mender, from_generator, is_at_least
from loadstone.sql.portable.queries import filter_by_case
from loadstone.sql.portable.synonyms import bare
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import Node, binary, call, number

# Reserved in Snowflake, though other engines take them as names.
_RESERVED = {
    *("ACCOUNT", "CONNECT", "CONNECTION", "CURRENT", "FOLLOWING", "INCREMENT", "ISSUE", "MINUS"),
    *("ORGANIZATION", "REGEXP", "REVOKE", "RLIKE", "ROW", "ROWS", "SAMPLE", "START", "TRIGGER", "VALUES"),
    *("ALTER", "DELETE", "DROP", "INSERT", "OF", "QUALIFY", "SET", "UPDATE", "WHENEVER"),
}
_PASSED_THROUGH = {"JSON_VALID": "(CHECK_JSON(a) IS NULL)", "JSON_ARRAY_LENGTH": "ARRAY_SIZE(PARSE_JSON(a))"}
_MATCHES = (exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch)
# `b` has the digits, perhaps with an exponent of any width.
_DOUBLE_TEXT = r"""CASE WHEN a = 0 OR ABS(a) >= 1e-4 AND ABS(a) < 1e16
    THEN REGEXP_REPLACE(CAST(CAST(b AS DECIMAL(38, 21)) AS VARCHAR), '([0-9])0+$', '\\1')
    ELSE REPLACE(REGEXP_REPLACE(REGEXP_REPLACE(b, '[.]?0*[Ee][+]?', 'e+'),
      '-(.)$', '-0\\1'), '+-', '-') END"""
_SECONDS = "RTRIM(RTRIM(TO_VARCHAR({}, 'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.')"
_DAY_NAME = "DECODE(DAYOFWEEKISO(a), {})".format(
    ", ".join(f"{day}, '{name}'" for day, name in enumerate(formats.WEEKDAYS, start=1))
)
_NOT_IN_A_MODEL = {"%A": _DAY_NAME, "%j": "LPAD(CAST(DAYOFYEAR(a) AS VARCHAR), 3, '0')"}
_BITS = {exp.DataType.Type.SMALLINT: 16, exp.DataType.Type.INT: 32, exp.DataType.Type.BIGINT: 64}
_TYPES = {kinds.TEXT: "VARCHAR", kinds.INTEGER: "BIGINT"}


class SnowflakeMender(Mender):
    """What hangs on WEEK_START and WEEK_OF_YEAR_POLICY is avoided."""

    spellings: ClassVar[Mapping[str, str]] = {
        **{need: sql for need, sql in Mender.spellings.items() if need != "rounded text"},
        "//": "TRUNC((a - a % b) / b)",  # The quotient is rounded to six decimals, so it must be whole.
        "round": "a",  # as a cast does
        "log10": "LOG(10, a)",
        "text of timestamp": _SECONDS.format("CAST(a AS TIMESTAMP_NTZ)"),
        "text of timestamptz": _SECONDS.format("CONVERT_TIMEZONE('UTC', a)") + " || '+00'",
        "list length": "ARRAY_SIZE(a)",
        # Digits alone would be read as seconds since 1970.
        "date text or error": "IFF(REGEXP_LIKE(TRIM(a), '-?[0-9]+'), 'no date: ' || a, REPLACE(a, '/', '-'))",
        "in utc": "CONVERT_TIMEZONE('UTC', a)",
        "from epoch": "DATEADD(SECOND, a, CAST('1970-01-01' AS TIMESTAMP_TZ))",  # TO_TIMESTAMP guesses units
        "as timestamp": "CAST(a AS TIMESTAMP_NTZ)",
        "shifted": "DATEADD(b, c, a)",
        **{unit: f"{unit}(a)" for unit in ("YEAR", "QUARTER", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")},
        "WEEK": "WEEKISO(a)",
        "ISOYEAR": "YEAROFWEEKISO(a)",
        "DOY": "DAYOFYEAR(a)",
        "DOW": "DAYOFWEEKISO(a) % 7",
        "ISODOW": "DAYOFWEEKISO(a)",
        "EPOCH": "CAST(DATE_PART(EPOCH_MICROSECOND, CAST(a AS TIMESTAMP_NTZ)) AS DOUBLE) / 1000000",
        "start": "DATE_TRUNC(c, a)",
        "start of WEEK": "DATEADD(DAY, 1 - DAYOFWEEKISO(a), DATE_TRUNC('DAY', a))",
        "timestamp at zone": "CAST(CONVERT_TIMEZONE(b, 'UTC', a) AS TIMESTAMP_TZ)",
        "timestamptz at zone": "CAST(CONVERT_TIMEZONE(b, a) AS TIMESTAMP_NTZ)",
    }
    functions: SnowflakeFunctions

    def prepare(self, root: Node) -> None:
        super().prepare(root)
        filter_by_case(root)  # sqlglot would write COUNT_IF, which gives NULL for no rows.

    def text(self, value: Node, *, is_cast: bool = False) -> Node:
        if kind_of(value) != kinds.DOUBLE:
            return super().text(value, is_cast=is_cast)
        exact = self._ours(self.functions.double_text, bare(value))
        return of_kind(self.fill(_DOUBLE_TEXT, bare(value), exact), kinds.TEXT)

    def cast(self, value: Node, to: exp.DataType, *, is_try: bool) -> Node:
        if to.is_type("json"):
            return call("TRY_PARSE_JSON" if is_try else "PARSE_JSON", _text(value))
        if not is_try:
            return exp.Cast(this=value, to=to)
        # Snowflake's takes only text, and sqlglot would write CAST for what may not be.
        if kind_of(value) != kinds.TEXT and to.is_type(*exp.DataType.NUMERIC_TYPES):
            value = self._ours(self.functions.number_text, value)
        elif kind_of(value) != kinds.TEXT:
            value = _text(value)
        tried = exp.TryCast(this=value, to=to, requires_string=True)
        if bits := _BITS.get(to.this):  # Each of its integer types has 38 digits.
            half = 1 << bits - 1
            return self.fill("CASE WHEN a BETWEEN b AND c THEN a END", tried, -half, half - 1)
        return tried

    def _ours(self, build: Callable[[Node], Node], value: Node) -> Node:
        return self.fill(from_generator(self.functions, build), value)

    def on_concatws(self, node: Node) -> Node | None:
        separator, *parts = node.expressions
        return call("ARRAY_TO_STRING", call("ARRAY_CONSTRUCT_COMPACT", *map(self.text, parts)), separator)

    def element(self, items: Node, index: Node, kind: str | None) -> Node | None:
        position = self.sum(index, exp.Literal.number(-1))
        if not is_at_least(index, 1):
            # GET refuses a negative index.
            from_end = self.fill("CASE WHEN a >= 0 THEN a END", self.sum(call("ARRAY_SIZE", items), index))
            either = self.fill("CASE WHEN a > 0 THEN b WHEN a < 0 THEN c END", index, position, from_end)
            position = from_end if index.is_int and index.to_py() else either
        found = call("GET", items, position)
        return self.fill(f"CAST(a AS {_TYPES[kind]})", found) if kind in _TYPES else found

    def on_timetostr(self, node: Node) -> Node | None:
        if (tokens := formats.directives(node)) is None or "%z" in tokens:
            return None
        moment, parts = self.in_utc(node.this), list[Node]()
        for is_apart, run in groupby(tokens, _NOT_IN_A_MODEL.__contains__):
            if is_apart:
                parts += (self.fill(_NOT_IN_A_MODEL[token], moment) for token in run)
            else:
                parts.append(self.fill("TO_VARCHAR(a, b)", moment, format_model(run)))
        return self.joined(parts) if parts else None

    def on_strtotime(self, node: Node) -> Node | None:
        if (tokens := formats.directives(node)) is None or "%A" in tokens:
            return None
        function = "TRY_TO_TIMESTAMP_NTZ" if node.args.get("safe") else "TO_TIMESTAMP_NTZ"
        return call(function, node.this, self.sql.text(input_model(tokens, "TZH:TZM")))

    def unordered(self, window: Node) -> Node | None:
        return None

    def lacked(self, node: Node) -> Node | None:
        match node:
            case exp.Cast():
                return self.cast(node.this, node.to, is_try=isinstance(node, exp.TryCast))
            case exp.ConcatWs():
                return self.on_concatws(node)
            case exp.RegexpReplace():
                return _replace(node)
            case exp.RegexpExtract():
                return _extract(node)
            case exp.Is() if isinstance(node.expression, exp.Boolean):
                is_so = call("EQUAL_NULL", node.this, node.expression)
                return exp.Paren(this=exp.Not(this=is_so)) if node.args.get("negate") else is_so
            case exp.JSONExtractScalar():
                return _text(exp.JSONExtract(this=node.this, expression=node.expression))
            case exp.Anonymous() if node.name.upper() in _PASSED_THROUGH and len(node.expressions) == 1:
                return self.fill(_PASSED_THROUGH[node.name.upper()], *node.expressions)
        return _match(node) if isinstance(node, _MATCHES) else None


class SnowflakeTranspiler(Transpiler):
    mender = SnowflakeMender
    hook_options = frozenset({"from", "using", "replace table", "replace view"})

    def rename(self, tree: exp.Expr, grammar: str, *, is_expression: bool) -> None:
        # The job's own columns are bound by their names later, so those must stay as they were written.
        own = own_columns(tree) if is_expression else []
        if grammar != self.sql.grammar:
            self._fold_names(tree, own)
        for column in own:
            if column.table:
                column.replace(_path(column))

    def _fold_names(self, tree: exp.Expr, own: list[exp.Column]) -> None:
        """Other engines ignore a column's case, even in quotes. A quoted table is exact, as in a job."""
        ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
        tables = [table for table in tree.find_all(exp.Table) if table.db or table.name.lower() not in ctes]
        quoted = [part for table in tables for part in table.parts if part.args.get("quoted")]
        exact = {part.name for part in quoted} - {table.alias for table in tables}
        columns = tree.find_all(exp.Column)
        qualifiers = [part for column in columns for part in column.parts[:-1] if part.name in exact]
        kept = {id(part) for part in (*quoted, *qualifiers, *(part for one in own for part in one.parts))}
        for name in tree.find_all(exp.Identifier):
            is_plain = not name.quoted and name.name.isascii() and name.name.upper() not in _RESERVED
            if id(name) not in kept and not is_plain:
                name.set("this", self.sql.fold(name.name))
                name.set("quoted", True)


def _path(column: exp.Column) -> Node:
    """`payload.key`, where `payload` is a variant."""
    first, *keys = column.parts
    path: Node = exp.Column(this=first)
    for key in keys:
        path = call("GET", path, exp.Literal.string(key.name))
    return path


def _text(value: Node) -> Node:
    return value if value.is_string else exp.Cast(this=value, to=exp.DataType.build("varchar"))


def _pattern(node: exp.Expr, options: Node | None, *, is_yes_or_no: bool) -> tuple[Node, Node, Posix | None]:
    """A function's pattern, its flags, and how its groups are numbered where the pattern is a constant."""
    given = node.expression
    letters = "i" if isinstance(node, exp.RegexpILike) else options.name if options else ""
    flags = re.sub("[^ims]", "", letters)
    if not given.is_string:
        return given, exp.Literal.string(flags or "c"), None
    posix = as_posix(given.name, is_yes_or_no=is_yes_or_no)
    return exp.Literal.string(posix.pattern), exp.Literal.string(flags + posix.flags or "c"), posix


def _match(node: exp.Expr) -> Node:
    """Snowflake's REGEXP_LIKE matches the whole value, and the others' match anywhere."""
    pattern, flags, _ = _pattern(node, node.args.get("flag") or node.args.get("options"), is_yes_or_no=True)
    if isinstance(node, exp.RegexpFullMatch) or node.args.get("full_match"):
        return call("REGEXP_LIKE", node.this, pattern, flags)
    found = call("REGEXP_INSTR", node.this, pattern, 1, 1, 0, flags)
    return exp.Paren(this=binary(found, ">", 0))


def _replace(node: exp.RegexpReplace) -> Node:
    options, new = node.args.get("modifiers"), node.args.get("replacement") or exp.Literal.string("")
    pattern, flags, posix = _pattern(node, options, is_yes_or_no=False)
    if posix and new.is_string:
        new = exp.Literal.string(posix.replacement(new.name))
    only_first = node.args.get("single_replace") and not (options and "g" in options.name)
    occurrence = node.args.get("occurrence") or number(1 if only_first else 0)
    start = node.args.get("position") or number(1)
    return call("REGEXP_REPLACE", node.this, pattern, new, start, occurrence, flags)


def _extract(node: exp.RegexpExtract) -> Node:
    pattern, flags, posix = _pattern(node, node.args.get("parameters"), is_yes_or_no=False)
    group = node.args.get("group") or number(0)
    if posix and group.is_int and int(group.name) < len(posix.groups):
        group = number(posix.groups[int(group.name)])
    start, occurrence = (node.args.get(key) or number(1) for key in ("position", "occurrence"))
    groups = [] if group.name == "0" else [group]
    found = call("REGEXP_SUBSTR", node.this, pattern, start, occurrence, flags, *groups)
    # With no match the others give '', and Snowflake NULL.
    return call("COALESCE", found, call("LEFT", node.this.copy(), 0))
