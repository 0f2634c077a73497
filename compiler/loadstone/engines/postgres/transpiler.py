"""Users' SQL on PostgreSQL: its words for what DuckDB's SQL means."""

import re
from collections.abc import Mapping
from typing import ClassVar

from sqlglot import exp

from loadstone.core.datatypes import TIMESTAMP
from loadstone.engines.postgres.conversions import PostgresConversions
from loadstone.engines.postgres.generator import BY_CODE_POINT, BY_UNICODE
from loadstone.engines.postgres.patterns import Regex, as_advanced, format_model
from loadstone.model.user_sql import own_columns
from loadstone.sql import formats
from loadstone.sql.portable import kinds
from loadstone.sql.portable.kinds import DATE, DOUBLE, INTEGER, TEXT, kind_of, of_kind
from loadstone.sql.portable.mending import Mender, Operand, from_generator
from loadstone.sql.portable.synonyms import bare
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import Node, call, raw

# It has an exponent from 1e15, and no point in a whole number.
_DOUBLE_TEXT = """CASE WHEN ABS(a) >= 1e15 AND ABS(a) < 1e16 THEN CAST(CAST(a AS BIGINT) AS TEXT) || '.0'
    ELSE REGEXP_REPLACE(CAST(a AS TEXT), '^-?[0-9]+$', '\\&.0') END"""
_HALF_AWAY = "TRUNC(a) + TRUNC((a - TRUNC(a)) * 2)"  # Its ROUND takes a double's half to the even number.
_COUNTED = {"left": (1,), "right": (1,), "substring": (1, 2), "rest": (1,), "lpad": (1,), "date + days": (1,)}
_SECONDS = {"HOUR": 3600, "MINUTE": 60, "SECOND": 1}
_PERIODS = {"QUARTER": 4, "MONTH": 12}


class PostgresMender(Mender):
    spellings: ClassVar[Mapping[str, str]] = {
        **Mender.spellings,
        "as double": "CAST(a AS DOUBLE PRECISION)",
        "text": "CAST(a AS TEXT)",
        "text of double": _DOUBLE_TEXT,
        "substring": "SUBSTR(a, b, c)",
        "rest": "SUBSTR(a, b)",
        "upper": f"UPPER(REPLACE(a, 'ß', 'ẞ') COLLATE {BY_UNICODE}) COLLATE {BY_CODE_POINT}",
        "//": "CAST(DIV(a, b) AS BIGINT)",
        "log10": "LOG10(CAST(a AS DOUBLE PRECISION))",
        "log": "LN(CAST(b AS DOUBLE PRECISION)) / LN(CAST(a AS DOUBLE PRECISION))",
        "round to even": "ROUND(a)",
        "to scale": "(TRUNC(a * b) + TRUNC((a * b - TRUNC(a * b)) * 2)) / b",
        "list length": "CARDINALITY(a)",
        "date text or error": "REPLACE(a, '/', '-')",
        "date + days": "a + b",
        "as timestamp": "CAST(a AS TIMESTAMP)",
        "from epoch": "TO_TIMESTAMP(a)",
        "SECOND": "CAST(FLOOR(DATE_PART('second', a)) AS BIGINT)",
        "EPOCH": "DATE_PART('epoch', a)",
        **{
            unit: f"CAST(DATE_PART('{unit.lower()}', a) AS BIGINT)"
            for unit in ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE")
        },
        **{
            unit: f"CAST(DATE_PART('{unit.lower()}', a) AS BIGINT)"
            for unit in ("ISOYEAR", "DOY", "DOW", "ISODOW")
        },
        "start": "DATE_TRUNC(c, a)",
        "timestamp at zone": "TIMEZONE(b, a)",
        "timestamptz at zone": "TIMEZONE(b, a)",
    }
    aliasless = ("expressions", "where", "having")

    def spell(self, need: str, *operands: Operand) -> Node:
        if need == "start" and isinstance(operands[0], exp.Expr) and kind_of(operands[0]) == DATE:
            operands = (
                self.spell("as timestamp", operands[0]),
                *operands[1:],
            )  # Else it gives a timestamptz.
        counts = _COUNTED.get(need, ())
        return super().spell(need, *(self._count(o) if at in counts else o for at, o in enumerate(operands)))

    def _count(self, value: Operand) -> Operand:
        """Its functions take no bigint."""
        return (
            value
            if isinstance(value, int | str) or value.is_int
            else self.fill("CAST(a AS INT)", bare(value))
        )

    def _counting(self, node: Node, *keys: str) -> None:
        for key in keys:
            if node.args.get(key):
                node.set(key, self._count(node.args[key]))

    def prepare(self, root: Node) -> None:
        for group in list(root.find_all(exp.Group)):
            if group.args.get("all") and not group.expressions and isinstance(group.parent, exp.Select):
                plain = (at for at, each in enumerate(group.parent.selects, 1) if not each.find(exp.AggFunc))
                places = [*map(exp.Literal.number, plain)]
                group.replace(exp.Group(expressions=places) if places else None)
        super().prepare(root)

    # Numbers

    def on_round(self, node: Node) -> Node | None:
        value, places = bare(node.this), node.args.get("decimals")
        if self.decisive(node.this) != DOUBLE:
            rounded = self.fill("ROUND(CAST(a AS NUMERIC), b)", value, self._count(places or 0))
            return self.fill("CAST(a AS BIGINT)", rounded) if kind_of(node.this) == INTEGER else rounded
        if not places:
            return self.fill(_HALF_AWAY, value)
        exact = f"CAST(TO_CHAR(a, '9.{'9' * 40}EEEE') AS NUMERIC)"  # A cast would keep 15 digits.
        return self.spell("as double", self.fill(f"ROUND({exact}, b)", value, self._count(places)))

    def on_mod(self, node: Node) -> Node | None:
        if DOUBLE not in (kind_of(node.this), kind_of(node.expression)):
            return self.fill("a % b", node.this, node.expression)
        return self.fill("a - b * TRUNC(a / b)", node.this, node.expression)

    def _in_doubles(self, node: Node) -> None:
        """With a NUMERIC, these would keep only about 16 decimals."""
        node.set("this", self.double(node.this))

    on_sqrt = on_ln = on_exp = on_pow = on_stddev = on_stddevsamp = _in_doubles

    def on_trunc(self, node: Node) -> Node | None:
        """It would make a double of an integer."""
        return self.fill("a", node.this) if kind_of(node.this) == INTEGER else None

    def on_sign(self, node: Node) -> Node | None:
        return self.fill("CAST(SIGN(a) AS INT)", node.this)

    def cast(self, value: Node, to: exp.DataType, *, is_try: bool) -> Node:
        own, to = kind_of(value), exp.DataType.build("jsonb") if to.is_type("json") else to
        if own == INTEGER and to.is_type("boolean"):
            return self.fill("a <> 0", value)
        if own == kinds.BOOLEAN and to.is_type(*exp.DataType.NUMERIC_TYPES):
            value = self.fill("CAST(a AS INT)", value)
        if is_try and (own == TEXT or to.is_type(*exp.DataType.NUMERIC_TYPES) or own is None):
            text = value if own == TEXT else self.spell("text", value)
            valid = "CASE WHEN PG_INPUT_IS_VALID(a, b) THEN a END"
            value = self.fill(valid, text, to.sql(self.sql.grammar))
        return exp.Cast(this=value, to=to)

    # Text

    def _by_code_point(self, value: Node) -> Node:
        if kind_of(value) != TEXT or isinstance(value, exp.Collate):
            return value
        enclosed = exp.Paren(this=value) if isinstance(value, exp.Binary) else value
        return of_kind(exp.Collate(this=enclosed, expression=raw(BY_CODE_POINT)), TEXT)

    def _ordering(self, node: Node) -> None:
        """Most databases sort by a language's rules."""
        other = node.args.get("expression") or node.args.get("low")
        if (other is None or kind_of(other) == TEXT) and not _is_alias(node):
            node.set("this", self._by_code_point(node.this))

    on_lt = on_lte = on_gt = on_gte = on_between = on_min = on_max = on_least = on_greatest = _ordering
    on_ordered = _ordering

    def on_lower(self, node: Node) -> Node | None:
        return self.fill(f"LOWER(a COLLATE {BY_UNICODE}) COLLATE {BY_CODE_POINT}", node.this)

    def on_like(self, node: Node) -> Node | None:
        """A backslash escapes, unless another character is named."""
        if isinstance(node, exp.ILike):
            for key in ("this", "expression"):
                node.set(key, self.fill(f"LOWER(a COLLATE {BY_UNICODE})", node.args[key]))
        pattern = node.expression
        if isinstance(node.parent, exp.Escape) or (pattern.is_string and "\\" not in pattern.name):
            return None
        return exp.Paren(this=exp.Escape(this=node.copy(), expression=exp.Literal.string("")))

    on_ilike = on_like

    def on_concatws(self, node: Node) -> Node | None:
        return call("CONCAT_WS", *map(self.text, node.expressions))

    def on_pad(self, node: Node) -> None:
        self._counting(node, "expression")

    def on_repeat(self, node: Node) -> None:
        self._counting(node, "times")

    def on_splitpart(self, node: Node) -> None:
        self._counting(node, "part_index")

    def on_contains(self, node: Node) -> Node | None:
        return (
            self.fill("STRPOS(a, b) > 0", node.this, node.expression) if kind_of(node.this) == TEXT else None
        )

    def on_startswith(self, node: Node) -> Node | None:
        return call("STARTS_WITH", node.this, node.expression)

    def on_endswith(self, node: Node) -> Node | None:
        return self.fill("RIGHT(a, LENGTH(b)) = b", node.this, node.expression)

    def on_sha2(self, node: Node) -> Node | None:
        return self.fill(from_generator(self.functions, self.functions.digest), node.this)

    def _regex(self, node: Node, *option_keys: str, is_whole: bool = False) -> tuple[Node, Regex] | None:
        """The text in the collation that a constant pattern needs, and that pattern."""
        if not node.expression.is_string:
            return None
        flags = re.sub("[^ims]", "", "".join(map(node.text, option_keys)))
        regex = as_advanced(node.expression.name, is_whole=is_whole, flags=flags)
        return self.fill(f"a COLLATE {BY_UNICODE if regex.ignores_case else BY_CODE_POINT}", node.this), regex

    def on_regexplike(self, node: Node) -> Node | None:
        found = self._regex(node, "flag", "options", is_whole=not isinstance(node, exp.RegexpLike))
        return found and self.fill("REGEXP_LIKE(a, b)", found[0], found[1].pattern)

    on_regexpfullmatch = on_similarto = on_regexplike

    def on_regexpextract(self, node: Node) -> Node | None:
        if not (found := self._regex(node, "parameters")) or not node.args["group"].is_int:
            return None
        part = f"REGEXP_SUBSTR(a, b, 1, 1, '', {node.args['group'].name})"
        spelling = f"COALESCE({part}, LEFT(a, 0)) COLLATE {BY_CODE_POINT}"
        return self.fill(spelling, found[0], found[1].pattern)

    def on_regexpreplace(self, node: Node) -> Node | None:
        if not (found := self._regex(node, "modifiers")) or not node.args["replacement"].is_string:
            return None
        value, regex = found
        is_first = node.args.get("single_replace") and "g" not in node.text("modifiers")
        spelling = f"REGEXP_REPLACE(a, b, c, '{'' if is_first else 'g'}') COLLATE {BY_CODE_POINT}"
        return self.fill(spelling, value, regex.pattern, regex.replacement(node.text("replacement")))

    def on_split(self, node: Node) -> Node | None:
        pieces = self.fill("STRING_TO_ARRAY(a, b)", node.this, node.expression)
        return self.fill("CASE WHEN a = '' THEN ARRAY[''] ELSE b END", node.this, pieces)

    def element(self, items: Node, index: Node, kind: str | None) -> Node | None:
        if not (index.is_int and index.to_py() > 0):
            index = self.fill("CASE WHEN b < 0 THEN CARDINALITY(a) + b + 1 ELSE b END", items, index)
        return exp.Bracket(this=exp.Paren(this=items), expressions=[index], offset=1)

    def on_jsonextractscalar(self, node: Node) -> Node | None:
        parts = node.expression.expressions[1:] if isinstance(node.expression, exp.JSONPath) else ()
        if not parts or not all(isinstance(part.this, str | int) for part in parts):
            return None
        document = (
            node.this if kind_of(node.this) == kinds.VARIANT else self.fill("CAST(a AS JSONB)", node.this)
        )
        return call("JSONB_EXTRACT_PATH_TEXT", document, *(exp.Literal.string(part.this) for part in parts))

    # Dates

    def shifted(self, moment: Node, unit: str, amount: Node) -> Node:
        step = "3 MONTH" if unit == "QUARTER" else f"1 {unit}"
        return self.fill("a + b * CAST(c AS INTERVAL)", moment, amount, step)

    def boundaries(self, unit: str, start: Node, end: Node) -> Node:
        def count(moment: Node) -> Node:
            if unit == "DAY":
                return self.fill("CAST(a AS DATE)", moment)
            if unit in _SECONDS:
                epoch = self.spell("EPOCH", moment)
                return self.fill("CAST(FLOOR(a / b) AS BIGINT)", epoch, _SECONDS[unit])
            year = self.spell("YEAR", moment)
            return (
                self.fill("a * b + c", year, _PERIODS[unit], self.spell(unit, moment))
                if unit in _PERIODS
                else year
            )

        return self.fill("a - b", count(end), count(start))

    def on_lastday(self, node: Node) -> Node | None:  # type: ignore[override]
        return self.fill("CAST(DATE_TRUNC('month', a) + CAST('1 month' AS INTERVAL) AS DATE) - 1", node.this)

    def on_datefromparts(self, node: Node) -> None:
        self._counting(node, "year", "month", "day")

    def on_timetostr(self, node: Node) -> Node | None:
        if (tokens := formats.directives(node)) is None:
            return None
        return self.fill("TO_CHAR(a, b)", node.this, format_model(tokens))

    def on_strtotime(self, node: Node) -> Node | None:
        if (tokens := formats.directives(node)) is None or "%z" in tokens:
            return None
        conversions, pattern = PostgresConversions(self.functions), node.text("format")
        spelling = from_generator(
            self.functions, lambda a: conversions.parse_formatted(a, TIMESTAMP, pattern)
        )
        parsed = self.fill(spelling, node.this)
        if node.args.get("safe"):
            return parsed
        return self.fill(
            "COALESCE(a, CAST(CAST(b AS TEXT) || ' has another format' AS TIMESTAMP))", parsed, node.this
        )

    def unordered(self, window: Node) -> Node | None:
        return None


class PostgresTranspiler(Transpiler):
    mender = PostgresMender
    hook_options = frozenset({"from", "using", "replace view"})

    def rename(self, tree: exp.Expr, grammar: str, *, is_expression: bool) -> None:
        """Makes `payload.key` a path, where `payload` is a variant."""
        own = own_columns(tree) if is_expression else []
        for column in own:
            if column.table:
                first, *keys = column.parts
                path = (exp.Literal.string(key.name) for key in keys)
                column.replace(call("JSONB_EXTRACT_PATH", exp.Column(this=first), *path))


def _is_alias(node: Node) -> bool:
    """ORDER BY takes a selected value's name only where it stands alone."""
    return isinstance(node, exp.Ordered) and bool(node.this.meta.get(kinds.IS_ALIAS))
