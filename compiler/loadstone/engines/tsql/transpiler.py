"""Users' SQL on T-SQL: what is refused, where predicates may stand, and where CTEs must."""

from collections.abc import Callable, Iterator
from functools import cached_property

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from loadstone.engines.tsql import syntax
from loadstone.engines.tsql.generator import IS_TEXT
from loadstone.engines.tsql.mending import TsqlMender
from loadstone.model.job import Sql
from loadstone.sql.generator import Query, UnsupportedError, finish, indent, protect, reserved_words
from loadstone.sql.portable import kinds
from loadstone.sql.statement import placeholder
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import Node, binary, case, cast, number

_PREDICATES = (exp.Predicate, exp.Not, exp.And, exp.Or, exp.Escape)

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
    mender = TsqlMender
    hook_options = frozenset({"from", "replace view"})

    @cached_property
    def known_functions(self) -> frozenset[str]:
        """Azure SQL lists only what it has besides Synapse's."""
        return super().known_functions | Transpiler("synapse", self.functions).known_functions

    def rename(self, tree: exp.Expr, grammar: str, *, is_expression: bool) -> None:
        """Words such as `top` and `percent` are plain names elsewhere."""
        for name in tree.find_all(exp.Identifier) if grammar != self.sql.grammar else ():
            if name.name.lower() in reserved_words(self.sql.template_folders[-1]):
                name.set("quoted", True)

    def adapt(self, tree: exp.Expr, grammar: str, *, is_value: bool) -> exp.Expr:
        if grammar != self.sql.grammar:
            _qualify_tables(tree)
        for node in tree.walk():
            if lacked := self.lacked(node):
                raise UnsupportedError(f"{self.dialect} does not have {lacked}", self.own_text)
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

    def finished(self, printed: Node, kind: str | None) -> Node:
        printed.meta[IS_TEXT] = kind == kinds.TEXT
        return printed

    def subquery(self, query: str) -> Query:
        """A subquery can hold no WITH, and no ORDER BY unless that picks its rows."""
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
    hook_options = frozenset({"from"})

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
        if isinstance(parent, exp.Update) and node.arg_key == "expressions":  # an assignment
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
