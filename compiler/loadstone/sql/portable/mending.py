"""Respells a user's SQL so that an engine gives what DuckDB gives. Each engine supplies its own words."""

import re
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any, ClassVar

import sqlglot
from sqlglot import exp

from loadstone.sql.functions import Functions
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.portable import kinds
from loadstone.sql.portable.forms import is_usual
from loadstone.sql.portable.kinds import DATE, DECIMAL, DOUBLE, INTEGER, TEXT, kind_of, of_kind
from loadstone.sql.portable.queries import inline_aliases
from loadstone.sql.portable.synonyms import bare, unit_of
from loadstone.sql.trees import Node, call, number, raw

Operand = Node | int | str  # a string is a text constant

ORIGIN = "loadstone_origin"  # in a node's meta: the position of the user's own node that it stands for
_LEAST = "loadstone_least"  # in a number's meta: it is never below this
_IS_WHOLE = "loadstone_is_whole"  # and: it has no fraction
_UNITS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND")
_PRINTF = re.compile(r"%%|%s|%(?P<fill>0?)(?P<width>[1-9][0-9]?)?[di]|%\.(?P<places>[0-9])f|(?P<other>%)")
_BRACES = re.compile(r"\{\}|(?P<other>[{}])")
_WHOLE = (exp.Floor, exp.Ceil, exp.Trunc, exp.Round)
_DASHED = "REPLACE(TRIM(a), '/', '-')"
_CALLED = "called_"
_UNTYPED = "it depends on a type that is not known here, so cast the operands"
_NO_ALIAS = "an alias cannot stand there, so repeat its expression, or put a column's table before it"


class Mender:
    """One for each piece of SQL. It works from the leaves up, on a tree whose kinds are known."""

    # The engine's SQL for each need, with `a`, `b` and `c` for operands. With none, sqlglot's is right.
    spellings: ClassVar[Mapping[str, str]] = {
        "as double": "CAST(a AS DOUBLE)",
        "text": "CAST(a AS VARCHAR)",
        "length": "LENGTH(a)",
        "left": "LEFT(a, b)",
        "right": "RIGHT(a, b)",
        "substring": "SUBSTRING(a, b, c)",
        "rest": "SUBSTRING(a, b)",
        "lpad": "LPAD(a, b, c)",
        "upper": "UPPER(REPLACE(a, 'ß', 'ẞ'))",
        "round": "ROUND(a)",
        "round to even": "CASE WHEN ABS(a - ROUND(a, 0)) = 0.5 THEN 2 * ROUND(a / 2, 0) ELSE ROUND(a, 0) END",
        "to scale": "ROUND(a * b, 0) / b",
        "rounded text": "ROUND(a, 0)",
        "date text": f"CASE WHEN {_DASHED} LIKE '____-%-%' THEN {_DASHED} END",
    }

    aliasless: ClassVar[tuple[str, ...]] = ()  # the clauses that cannot name a selected value

    def __init__(self, functions: Functions) -> None:
        self.functions = functions
        self.sql = functions.sql
        self.unsure: dict[int, str] = {}  # why, by the origin of each node that hangs on something unknown
        self._origin = 0

    def mend(self, root: Node) -> None:
        """`root` only holds the SQL."""
        self.prepare(root)
        nodes = list(root.this.dfs())
        usual = {id(node) for node in nodes if is_usual(node)}
        for node in reversed(nodes):
            node.meta[_LEAST] = _least(node)
        for node in reversed(nodes):
            holder, key, index = node.parent, node.arg_key, node.index
            self._origin = node.meta.get(ORIGIN, 0)
            mended = self.respelled(node) if id(node) in usual else None
            if mended is None:
                mended = self.lacked(node)
            if mended is not None and holder is not None and key:
                # A copy, because builders share nodes.
                mended = mended.copy()
                is_loose = isinstance(mended, exp.Binary) and type(mended) is not type(node)
                mended = _enclosed(mended, holder) if is_loose else mended
                mended.meta.update({name: value for name, value in node.meta.items() if "loadstone" in name})
                holder.set(key, mended, index)

    def prepare(self, root: Node) -> None:
        """Rewrites whole clauses, before their parts are mended."""
        self.unsure |= {name.meta.get(ORIGIN, 0): _NO_ALIAS for name in inline_aliases(root, self.aliasless)}

    def lacked(self, node: Node) -> Node | None:
        """Respells what the engine has no such words for, whichever grammar it was written in."""
        return None

    def respelled(self, node: Node) -> Node | None:
        mend: Callable[[Node], Node | None] | None = getattr(self, f"on_{node.key}", None)
        return mend(node) if mend else None

    def spell(self, need: str, *operands: Operand) -> Node:
        return self.fill(self.spellings[need], *operands)

    def spell_if_needed(self, need: str, *operands: Operand) -> Node | None:
        return self.spell(need, *operands) if need in self.spellings else None

    def fill(self, spelling: str, *operands: Operand) -> Node:
        root = exp.Tuple(expressions=[_template(spelling, self.sql.grammar).copy()])
        for column in list(root.find_all(exp.Column)):
            operand = operands["abc".index(column.name)]
            column.replace(_enclosed(_node(operand).copy(), column.parent))
        filled: Node = root.expressions[0].pop()
        return filled

    def decisive(self, operand: Node) -> str | None:
        """The kind of an operand on which the translation hangs."""
        if (kind := kind_of(operand)) in (None, kinds.NUMBER):
            self.unsure[self._origin] = _UNTYPED
            return None
        return kind

    # Numbers

    def double(self, value: Node) -> Node:
        return value if kind_of(value) == DOUBLE else of_kind(self.spell("as double", bare(value)), DOUBLE)

    def on_div(self, node: Node) -> Node | None:
        """Always in doubles: other engines divide integers as integers, or keep only a few decimals."""
        left, right = node.this, node.expression
        if kind_of(left) == kinds.INTERVAL:
            return None
        return self.fill("a / b", left if kind_of(right) == DOUBLE else self.double(left), right)

    def on_intdiv(self, node: Node) -> Node | None:
        if {kind_of(node.this), kind_of(node.expression)} & {DECIMAL, DOUBLE}:
            return self.on_div(node)
        self.decisive(node)
        return self.spell("//", node.this, node.expression)

    def on_avg(self, node: Node) -> Node | None:
        holder = node.this if isinstance(node.this, exp.Distinct) else None
        value = holder.expressions[0] if holder else node.this
        if kind_of(value) not in (*kinds.NUMBERS, None):
            return None
        return call("AVG", exp.Distinct(expressions=[self.double(value)]) if holder else self.double(value))

    def on_log(self, node: Node) -> Node | None:
        base, value = (node.this, node.expression) if node.expression else (number(10), node.this)
        return self.spell("log10", value) if base.name == "10" else self.spell_if_needed("log", base, value)

    def on_cast(self, node: Node) -> Node | None:
        assert isinstance(node, exp.Cast)
        value, wanted, is_try = node.this, kind_of(node), isinstance(node, exp.TryCast)
        if wanted == TEXT:
            return self.text(value, is_cast=True)
        if wanted in (INTEGER, DECIMAL):
            value = self._rounded(node, value)
        elif wanted in kinds.MOMENTS and kind_of(value) == TEXT and not kinds.is_iso(value):
            read = self.spell_if_needed("date text" if is_try else "date text or error", value)
            value = of_kind(read or value, TEXT)
        elif wanted in (DATE, kinds.TIMESTAMP):
            value = self.in_utc(value)
        return self.cast(value, node.to, is_try=is_try)

    on_trycast = on_cast

    def cast(self, value: Node, to: exp.DataType, *, is_try: bool) -> Node:
        return exp.TryCast(this=value, to=to, safe=True) if is_try else exp.Cast(this=value, to=to)

    def _rounded(self, cast: exp.Cast, value: Node) -> Node:
        """A cast rounds: a double to an even integer, and all else away from zero."""
        own, inner = self.decisive(value), bare(value)
        if kind_of(cast) == DECIMAL:
            scale = int(cast.to.expressions[1].name) if cast.to.expressions[1:] else 0
            scaled = self.spell("to scale", value, 10**scale)
            return of_kind(scaled, DOUBLE) if own == DOUBLE else value
        if own == TEXT and "rounded text" in self.spellings:
            wide = self.cast(
                value, exp.DataType.build("decimal(38, 18)"), is_try=isinstance(cast, exp.TryCast)
            )
            return of_kind(self.spell("rounded text", wide), DECIMAL)
        if own not in (DECIMAL, DOUBLE) or inner.meta.get(_IS_WHOLE):
            return value
        return of_kind(self.spell("round to even" if own == DOUBLE else "round", inner), own)

    # Text

    def text(self, value: Node, *, is_cast: bool = False) -> Node:
        """A value of any kind, in DuckDB's spelling."""
        kind = self.decisive(value)
        if kind == TEXT and not is_cast:
            return value
        spelled = self.spell_if_needed(f"text of {kind}", bare(value))
        return of_kind(spelled or self.spell("text", bare(value)), TEXT)

    def joined(self, parts: list[Node]) -> Node:
        """Of texts. NULL if any of them is."""
        enclosed = (part if isinstance(part, exp.DPipe) else _enclosed(part, exp.DPipe()) for part in parts)
        return of_kind(reduce(lambda a, b: exp.DPipe(this=a, expression=b), enclosed), TEXT)

    def on_dpipe(self, node: Node) -> Node | None:
        return (
            self.joined([self.text(node.this), self.text(node.expression)]) if kind_of(node) == TEXT else None
        )

    def on_concat(self, node: Node) -> Node | None:
        if (kind_of(node.expressions[0]) or "").startswith(kinds.LIST_OF):
            return None
        texts = [self.text(part) for part in node.expressions if kind_of(part) != kinds.NULL] or [_node("")]
        return self.joined([text if text.is_string else self.fill("COALESCE(a, '')", text) for text in texts])

    def on_upper(self, node: Node) -> Node | None:
        return self.spell("upper", node.this)

    def on_length(self, node: Node) -> Node | None:
        is_list = (kind_of(node.this) or "").startswith(kinds.LIST_OF)
        return self.spell_if_needed("list length" if is_list else "length", node.this)

    def on_left(self, node: Node) -> Node | None:
        """A negative count leaves out so many at the other end."""
        value, count = node.this, node.expression
        if not is_at_least(count, 0):
            rest = self.not_below(0, self.sum(self.spell("length", value), count))
            count = rest if count.is_int else self.fill("CASE WHEN a < 0 THEN b ELSE a END", count, rest)
        return self.spell(node.key, value, count)

    on_right = on_left

    def on_substring(self, node: Node) -> Node | None:
        """A negative start counts from the end, and a negative length backwards. What lies outside is cut."""
        value, start, length = node.this, node.args["start"], node.args.get("length")
        if length is None and start.is_int and start.to_py() < 0:
            return self.spell("right", value, -start.to_py())
        if not is_at_least(start, 0):
            from_end = self.sum(self.spell("length", value), self.sum(start, number(1)))
            start = (
                from_end if start.is_int else self.fill("CASE WHEN a < 0 THEN b ELSE a END", start, from_end)
            )
        if length is None:
            return self.spell("rest", value, self.not_below(1, start))
        if start.is_int and start.to_py() == 1:
            return self.spell("substring", value, 1, self.not_below(0, length))
        if length.is_int and length.to_py() < 0:
            start, length = self.sum(start, length), number(-length.to_py())
        elif not is_at_least(length, 0):
            before = self.sum(start, length)
            start = self.fill("CASE WHEN a < 0 THEN b ELSE c END", length, before, start)
            length = self.fill("ABS(a)", length)
        if is_at_least(start, 1):
            return self.spell("substring", value, start, length)
        head = self.spell(
            "left", value, self.not_below(0, self.sum(start, self.sum(length, exp.Literal.number(-1))))
        )
        return head if start.is_int else self.spell("rest", head, self.not_below(1, start))

    def not_below(self, least: int, value: Node) -> Node:
        if value.is_int:
            return number(max(least, value.to_py()))
        is_known = is_at_least(value, least)
        return value if is_known else self.fill("CASE WHEN a < b THEN b ELSE a END", value, least)

    def sum(self, left: Node, right: Node) -> Node:
        if not right.is_int:
            return self.fill("a + b", left, right)
        added = right.to_py()
        if left.is_int:
            return exp.Literal.number(left.to_py() + added)
        if isinstance(left, exp.Add | exp.Sub) and left.expression.is_int:
            own = left.expression.to_py() * (-1 if isinstance(left, exp.Sub) else 1)
            return self.sum(left.this, exp.Literal.number(own + added))
        return self.fill("a - b" if added < 0 else "a + b", left, abs(added)) if added else left

    def on_format(self, node: Node) -> Node | None:
        """`printf` and `format`, with a constant pattern."""
        pattern, values = node.this, list(node.expressions)
        directives = list((_BRACES if node.args.get("is_fmt") else _PRINTF).finditer(pattern.name))
        wanted = [match for match in directives if match[0] != "%%"]
        if not pattern.is_string or len(wanted) != len(values) or any(match["other"] for match in wanted):
            return self.other_format(node)
        parts, position = list[Node](), 0
        for match in directives:
            parts.append(_node(pattern.name[position : match.start()]))
            parts.append(
                _node("%") if match[0] == "%%" else self._formatted(values.pop(0), match.groupdict())
            )
            position = match.end()
        parts.append(_node(pattern.name[position:]))
        return self.joined([part for part in parts if not part.is_string or part.name] or [_node("")])

    def other_format(self, node: Node) -> Node | None:
        raise UnsupportedError("`printf` is translated only for a constant with %s, %d, %5d, %05d and %.2f")

    def _formatted(self, value: Node, directive: Mapping[str, str | None]) -> Node:
        if places := directive.get("places"):
            return self.spell("text", self.fill(f"CAST(a AS DECIMAL(38, {places}))", value))
        text = self.text(value)
        if not (width := int(directive.get("width") or 0)):
            return text
        fill = directive["fill"] or " "
        padded = self.spell("lpad", text, width, fill)
        if fill == "0":
            digits = self.spell("lpad", self.spell("text", self.fill("-a", value)), width - 1, fill)
            padded = self.fill(
                "CASE WHEN a < 0 THEN b ELSE c END", value, self.joined([_node("-"), digits]), padded
            )
        return self.fill(f"CASE WHEN a < {width} THEN b ELSE c END", self.spell("length", text), padded, text)

    def on_bracket(self, node: Node) -> Node | None:
        """From 1, or if negative from the end. NULL outside the list."""
        items, index = node.this, node.expressions[0]
        if not (self.decisive(items) or "").startswith(kinds.LIST_OF) or kind_of(index) != INTEGER:
            return None
        return self.element(items, index, kind_of(node))

    def element(self, items: Node, index: Node, kind: str | None) -> Node | None:
        return None

    # Dates

    def in_utc(self, moment: Node) -> Node:
        """Some engines keep a value's own offset, and count its days there."""
        is_zoned = kind_of(moment) == kinds.TIMESTAMPTZ and not isinstance(moment, exp.CurrentTimestamp)
        return (is_zoned and self.spell_if_needed("in utc", moment)) or moment

    def having(self, unit: str, moment: Node) -> Node:
        """Some engines' dates have no hours, and stay dates where DuckDB computes a timestamp from them."""
        is_computed = kind_of(moment) == kinds.TIMESTAMP and not isinstance(moment, exp.Column | exp.Cast)
        if unit in ("HOUR", "MINUTE", "SECOND") and (is_computed or kind_of(moment) == DATE):
            return self.spell_if_needed("as timestamp", moment) or moment
        return self.in_utc(moment)

    def on_add(self, node: Node) -> Node | None:
        left, right, is_back = node.this, bare(node.expression), isinstance(node, exp.Sub)
        if not is_back and (kind_of(right) in kinds.MOMENTS or isinstance(left, exp.Interval)):
            left, right = right, left
        if isinstance(right, exp.Interval):
            unit, amount = unit_of(right), bare(right.this)
            if amount.is_string and re.fullmatch(r"-?[0-9]+", amount.name):
                amount = exp.Literal.number(int(amount.name))
            if unit not in _UNITS or amount.is_string:
                return None
            return self.shifted(left, unit, self._signed(amount, is_back=is_back))
        if kind_of(left) == DATE and kind_of(right) == INTEGER:
            return self.spell_if_needed("date + days", left, self._signed(right, is_back=is_back))
        if kind_of(left) == DATE and kind_of(right) == DATE:
            return self.spell_if_needed("date - date", left, right)
        if kind_of(node) is None and ("date - date" if is_back else "date + days") in self.spellings:
            self.decisive(node)
        return None

    on_sub = on_add

    def _signed(self, amount: Node, *, is_back: bool) -> Node:
        if not is_back:
            return amount
        return exp.Literal.number(-amount.to_py()) if amount.is_int else self.fill("-a", amount)

    def shifted(self, moment: Node, unit: str, amount: Node) -> Node:
        return self.spell("shifted", moment, raw(unit), amount)

    def on_extract(self, node: Node) -> Node | None:
        unit = unit_of(node)
        moment = self.having(unit, node.expression)
        if unit in self.spellings:
            return self.spell(unit, moment)
        return self.spell("part", moment, raw(unit)) if unit in _UNITS else None

    def on_timestamptrunc(self, node: Node) -> Node | None:
        unit = unit_of(node)
        moment = self.having(unit, node.this)
        if unit not in _UNITS:
            return None
        return self.spell_if_needed(f"start of {unit}", moment) or self.spell(
            "start", moment, raw(unit), unit
        )

    def on_datediff(self, node: Node) -> Node | None:
        """Counts the boundaries between the two, but for weeks, which are seven days."""
        unit, end, start = unit_of(node), self.in_utc(node.this), self.in_utc(node.expression)
        if unit == "WEEK":
            return self.spell("//", self.boundaries("DAY", start, end), 7)
        return self.boundaries(unit, start, end) if unit in _UNITS else None

    def boundaries(self, unit: str, start: Node, end: Node) -> Node:
        return call("DATEDIFF", raw(unit), start, end)

    def on_attimezone(self, node: Node) -> Node | None:
        """A timestamp is read as that zone's time. A timestamptz becomes it."""
        if (kind := self.decisive(node.this)) not in (kinds.TIMESTAMP, kinds.TIMESTAMPTZ):
            return None
        return self.spell(f"{kind} at zone", node.this, node.args["zone"])

    def on_unixtotime(self, node: Node) -> Node | None:
        return self.spell("from epoch", node.this) if self.decisive(node.this) == INTEGER else None

    def on_lastday(self, node: Node) -> None:
        node.set("this", self.in_utc(node.this))

    def on_window(self, node: Node) -> Node | None:
        if isinstance(node.this, exp.RowNumber) and not node.args.get("order") and not node.alias:
            return self.unordered(node)
        return None

    def unordered(self, window: Node) -> Node | None:
        window.set("order", exp.Order(expressions=[raw("(SELECT NULL)")]))
        return window


def is_at_least(value: Node, bound: int) -> bool:
    least = value.to_py() if value.is_int else value.meta.get(_LEAST)
    return least is not None and bool(least >= bound)


def _least(node: Node) -> int | None:
    if isinstance(node, _WHOLE) and not (node.args.get("decimals") and node.args["decimals"].name != "0"):
        node.meta[_IS_WHOLE] = True
    if node.is_int:
        return int(node.to_py())
    if isinstance(node, exp.Length | exp.StrPosition):
        return 0
    parts: list[Any] = [each.meta.get(_LEAST) for each in node.iter_expressions()]
    return sum(parts) if isinstance(node, exp.Add | exp.Paren) and None not in parts else None


def _node(operand: Operand) -> Node:
    if isinstance(operand, str):
        return of_kind(exp.Literal.string(operand), TEXT)
    return exp.Literal.number(operand) if isinstance(operand, int) else operand


def _enclosed(operand: Node, holder: Node | None) -> Node:
    """In brackets, where the operator that holds it might bind tighter than its own."""
    is_operator = isinstance(holder, exp.Binary | exp.Unary | exp.Between | exp.In | exp.AtTimeZone)
    is_loose = isinstance(operand, exp.Binary | exp.Not | exp.Between | exp.In | exp.AtTimeZone)
    if isinstance(holder, exp.Predicate) and isinstance(operand, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return operand
    if isinstance(holder, exp.Add | exp.Sub) and isinstance(operand, exp.Mul | exp.Div):
        return operand
    if isinstance(holder, exp.Neg) and isinstance(operand, exp.Neg):
        is_loose = True
    if (
        is_operator
        and is_loose
        and not isinstance(holder, exp.Paren)
        and not isinstance(operand, exp.Collate)
    ):
        return of_kind(exp.Paren(this=operand), kind_of(operand))
    return operand


@cache
def _template(spelling: str, grammar: str) -> Node:
    """Calls and words stay as they are written: sqlglot would respell those that it knows."""
    disguised = re.sub(
        r"'[^']*'|\b(?!(?:CAST|DECIMAL|NVARCHAR|DATETIME2)\b)(?=[A-Z_0-9]+\()", _disguise, spelling
    )
    root = exp.Tuple(expressions=[sqlglot.parse_one(disguised, read=grammar)])
    for node in list(root.walk()):
        if isinstance(node, exp.Anonymous):
            node.set("this", node.name.removeprefix(_CALLED))
        elif isinstance(node, exp.Column) and node.name not in ("a", "b", "c"):
            node.replace(raw(node.name))
        elif isinstance(node, exp.Div):
            node.set("safe", False)
    tree: Node = root.expressions[0].pop()
    return tree


def _disguise(match: re.Match[str]) -> str:
    return match[0] or _CALLED


def from_generator(functions: Functions, build: Callable[[Node], Node]) -> str:
    """One of the engine's own expressions, as a spelling."""
    return " ".join(functions.sql.print(build(raw("a"))).split())
