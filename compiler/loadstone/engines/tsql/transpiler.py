"""Users' SQL on T-SQL: what is refused, what sqlglot would write wrongly, and where CTEs must stand."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from loadstone.engines.tsql import patterns, syntax
from loadstone.engines.tsql.generator import IS_TEXT, code_points
from loadstone.engines.tsql.syntax import MAX_TEXT, TO_THE_END, call, collated, plus
from loadstone.model.job import Sql
from loadstone.model.user_sql import parse_sql
from loadstone.sql.generator import Query, UnsupportedError, finish, indent, protect
from loadstone.sql.statement import placeholder
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import Node, all_of, any_of, binary, case, cast, flag, is_null, number, raw

_TEXT_FUNCTIONS = (exp.DPipe, exp.Concat, exp.ConcatWs, exp.Upper, exp.Lower, exp.Trim, exp.Replace)
_SLICES = (exp.Substring, exp.Left, exp.Right, exp.TimeToStr)
_PREDICATES = (exp.Predicate, exp.Not, exp.And, exp.Or, exp.Escape)
_DATE_PARTS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND")
_TRUNCATED = ("YEAR", "MONTH", "DAY")
_TEXT_TYPES = (*exp.DataType.TEXT_TYPES, exp.DataType.Type.JSON)
_NOW = "SYSUTCDATETIME()"

# What sqlglot would pass on as it is, or with another meaning.
_LACKED: dict[type[exp.Expr], str] = {
    exp.Interval: "an interval that is not added to or taken from a date",
    exp.Lambda: "a lambda",
    exp.Array: "a list",
    exp.Struct: "a struct",
    exp.Bracket: "an index in brackets",
    exp.Unnest: "UNNEST",
    exp.Filter: "FILTER",
    exp.MD5: "a hash of UTF-8 text",
    exp.SHA: "a hash of UTF-8 text",
    exp.SHA2: "a hash of UTF-8 text",
}


class TsqlTranspiler(Transpiler):
    @cached_property
    def known_functions(self) -> frozenset[str]:
        """Azure SQL lists only what it has besides Synapse's."""
        return super().known_functions | Transpiler("synapse", self.sql).known_functions

    def adapt(self, tree: exp.Expr, grammar: str, *, is_value: bool) -> exp.Expr:
        if grammar != self.sql.grammar:
            tree = _respell(tree)
            _qualify_tables(tree)
        for node in tree.walk():
            if lacked := self.lacked(node):
                raise UnsupportedError(f"{self.dialect} does not have {lacked}", self._own_text)
        return _separate_predicates(tree, is_value=is_value)

    def lacked(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Join() if node.args.get("using") or node.method == "NATURAL":
                return "a join without ON"
            case exp.Group() if node.args.get("all"):
                return "GROUP BY ALL"
            case exp.Star() if any(node.args.values()):
                return "a `*` with exceptions"
            case exp.Delete() | exp.Update() if node.this and node.this.alias:
                return "an alias on the table that a DELETE or UPDATE changes"
            case exp.Tuple() if isinstance(node.parent, exp.Predicate):
                return "a comparison of several values at once"
        return _LACKED.get(type(node))

    def expression(self, text: Sql, grammar: str, columns: Mapping[str, Node], *, is_value: bool) -> Node:
        printed = super().expression(text, grammar, columns, is_value=is_value)
        written, grammar, _ = self._pick(text, grammar)
        tree = parse_sql(written, grammar).unnest()
        printed.meta[IS_TEXT] = tree.is_string or isinstance(tree, _TEXT_FUNCTIONS + _SLICES)
        return printed

    def as_source(self, text: Sql, grammar: str) -> Query:
        """A subquery can hold no WITH, and no ORDER BY unless that picks its rows."""
        query = self.query(text, grammar)
        plain = finish(query)
        tokens = list(_outermost(sqlglot.tokenize(plain, read=self.sql.grammar)))
        starts = {token.token_type: token.start for token in reversed(tokens)}
        is_limited = any(token.text.upper() in ("TOP", "OFFSET") for token in tokens)
        start = starts.get(TokenType.SELECT, 0) if TokenType.WITH in starts else 0
        end = None if is_limited else starts.get(TokenType.ORDER_BY)
        ctes, select = plain[:start].strip(), plain[start:end].strip()
        if plain != query:
            ctes, select = protect(ctes), protect(select)
        return Query(f"{ctes}\n" if ctes else "", f"(\n  {indent(select)}\n) AS source_query")

    def statements(self, text: Sql, grammar: str) -> list[str]:
        """A hook in T-SQL is one batch, since its variables and blocks span semicolons."""
        written, own_grammar, _ = self._pick(text, grammar)
        if own_grammar != self.sql.grammar:
            return super().statements(text, grammar)
        return [protect(written.strip().removesuffix(";"))]


class SynapseTranspiler(TsqlTranspiler):
    def lacked(self, node: exp.Expr) -> str | None:
        match node:
            case exp.Offset():
                return "OFFSET"
            case exp.Values() if len(node.expressions) > 1 or not isinstance(node.parent, exp.Insert):
                return "a table of VALUES"
            case exp.With() if node.recursive:
                return "a recursive CTE"
            case exp.Escape():
                return "ESCAPE"
            case exp.Drop() if node.args.get("exists"):
                return "DROP ... IF EXISTS"
        return super().lacked(node)


def _respell(tree: Node) -> Node:
    """For SQL that was written in another engine's dialect."""
    return _bottom_up(tree, lambda node: _test(node) or _date(node) or _value(node))


def _separate_predicates(tree: Node, *, is_value: bool) -> Node:
    """In T-SQL a predicate is no value, and a value no predicate. Literals become Unicode on the way."""
    is_statement = not is_value and not isinstance(tree, exp.Condition | exp.Subquery)

    def mend(node: Node) -> Node | None:
        parent = node.parent
        assert parent is not None
        if node.is_string and not isinstance(parent, exp.TimeToStr | exp.StrToTime | exp.DataType):
            return syntax.text(node.name)
        if isinstance(parent, exp.Paren | exp.Escape) or isinstance(node, exp.Any | exp.All):
            return None
        inner = node
        while isinstance(inner, exp.Paren):
            inner = inner.this
        is_wanted = not (is_value or is_statement) if parent.parent is None else _takes_predicate(node)
        if isinstance(inner, exp.Boolean) and not isinstance(parent, exp.Is):
            bit = number(int(inner.this))
            return binary(bit, "=", 1) if is_wanted else cast(bit, "BIT")
        if isinstance(inner, _PREDICATES) == is_wanted:
            return None
        if is_wanted:
            return binary(node.copy(), "<>", 0)
        refuted = exp.Not(this=exp.Paren(this=inner.copy()))
        return cast(case((inner.copy(), 1), (refuted, 0)), "BIT")

    return _bottom_up(tree, mend)


def _takes_predicate(node: Node) -> bool:
    parent, key = node.parent, node.arg_key
    if isinstance(parent, exp.If):
        is_simple_case = isinstance(parent.parent, exp.Case) and parent.parent.this is not None
        return key == "this" and not is_simple_case
    return isinstance(parent, exp.Where | exp.Having | exp.Qualify | exp.And | exp.Or | exp.Not) or (
        key in ("on", "condition") and isinstance(parent, exp.Join | exp.Merge | exp.When)
    )


def _bottom_up(tree: Node, mend: Callable[[Node], Node | None]) -> Node:
    root = exp.Tuple(expressions=[tree])
    for node in reversed(list(tree.dfs())):
        holder, key, index = node.parent, node.arg_key, node.index
        if (mended := mend(node)) is not None and holder is not None and key:
            # A copy, because our builders share nodes, and users' trees are changed in place.
            holder.set(key, mended.copy(), index)
    mended_tree: Node = root.expressions[0].pop()
    return mended_tree


def _test(node: Node) -> Node | None:
    left, right = node.this, node.expression
    match node:
        case exp.NullSafeEQ() | exp.NullSafeNEQ():
            same = flag(any_of(binary(left, "=", right), all_of(is_null(left), is_null(right))))
            return binary(same, "=", int(isinstance(node, exp.NullSafeEQ)))
        case exp.Is() if isinstance(right, exp.Boolean):
            holds = left if right.this else exp.Not(this=exp.Paren(this=left))
            return binary(flag(holds), "=", int(not node.args.get("negate")))
        case exp.Like() | exp.ILike():
            # In T-SQL's LIKE, `[` opens a class.
            escaped = syntax.text(right.name.replace("[", "[[]"))
            right = escaped if right.is_string else call("REPLACE", right, "[", "[[]")
            if isinstance(node, exp.ILike):
                left, right = call("LOWER", left), call("LOWER", right)
            return exp.Like(this=left, expression=right, negate=node.args.get("negate"))
        case exp.RegexpLike() | exp.RegexpFullMatch() if right.is_string and not node.args.get("flag"):
            is_whole = isinstance(node, exp.RegexpFullMatch) or bool(node.args.get("full_match"))
            return exp.Paren(this=patterns.matches(_unicode(left), right.name, is_whole=is_whole))
        case exp.Contains() | exp.StartsWith() | exp.EndsWith() if right.is_string:
            start, end = ("" if isinstance(node, kind) else "%" for kind in (exp.StartsWith, exp.EndsWith))
            return syntax.like(collated(_unicode(left)), start + patterns.literal(right.name) + end)
    return None


def _date(node: Node) -> Node | None:
    match node:
        case exp.CurrentDate():
            return cast(raw(_NOW), "DATE")
        case exp.CurrentTimestamp():
            return cast(raw(_NOW), "DATETIME2(6)")
        case exp.Anonymous() if node.name.upper() == "NOW":
            return cast(raw(_NOW), "DATETIME2(6)")
        case exp.Add() | exp.Sub() if isinstance(interval := node.expression, exp.Interval):
            unit, amount = interval.text("unit").upper().removesuffix("S"), interval.this
            if unit in _DATE_PARTS and (not amount.is_string or amount.name.lstrip("-").isdecimal()):
                amount = number(amount.name) if amount.is_string else amount
                amount = exp.Neg(this=exp.Paren(this=amount)) if isinstance(node, exp.Sub) else amount
                start = node.this if unit in _DATE_PARTS[:5] else cast(node.this, "DATETIME2(6)")
                return call("DATEADD", raw(unit), amount, start)
        case exp.DateTrunc() | exp.TimestampTrunc() if (unit := node.text("unit").upper()) in _TRUNCATED:
            year, month, day = (call(part, node.this) for part in ("YEAR", "MONTH", "DAY"))
            return call("DATEFROMPARTS", year, 1 if unit == "YEAR" else month, day if unit == "DAY" else 1)
    return None


def _value(node: Node) -> Node | None:
    match node:
        case exp.DPipe():  # `+` would add where a side is a number
            return plus(_unicode(node.this), _unicode(node.expression))
        case exp.Length() if not node.args.get("binary"):
            return exp.Paren(this=code_points(_unicode(node.this)))
        case exp.Round() if node.args.get("decimals") is None:
            return call("ROUND", node.this, 0)
        case exp.Substring() if node.args.get("length") is None:
            return call("SUBSTRING", node.this, node.args.get("start") or 1, TO_THE_END)
        case exp.Cast() if isinstance(node.to, exp.DataType) and node.to.is_type(*_TEXT_TYPES):
            return cast(node.this, MAX_TEXT)
        case exp.Literal() if node.is_int and isinstance(node.parent, exp.Group | exp.Ordered):
            query = node.parent_select
            if query and 0 < int(node.name) <= len(query.expressions) and not node.find_ancestor(exp.Window):
                listed: Node = query.expressions[int(node.name) - 1].unalias().copy()
                return _respell(listed)
    return None


def _unicode(value: Node) -> Node:
    return value if value.is_string else cast(value, MAX_TEXT)


def _qualify_tables(tree: exp.Expr) -> None:
    """A session has no search path, so a bare table is given the output's schema."""
    ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    for table in tree.find_all(exp.Table):
        is_bare = isinstance(table.this, exp.Identifier) and not table.db
        if is_bare and table.name.lower() not in ctes and not tree.find(exp.TemporaryProperty):
            table.set("db", exp.to_identifier(placeholder("schema"), quoted=True))


def _outermost(tokens: list[Token]) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if not depth:
            yield token
