"""Users' SQL on T-SQL: what it refuses, and where a query's CTEs must stand."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from loadstone.engines.tsql.functions import IS_TEXT
from loadstone.engines.tsql.rewrites import gives_text, respell, separate_predicates
from loadstone.model.job import Sql
from loadstone.model.user_sql import parse_sql
from loadstone.sql.generator import PROTECTED_BREAK, Query, UnsupportedError, finish, indent
from loadstone.sql.statement import placeholder
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import Node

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
            tree = respell(tree)
            _qualify_tables(tree)
        for node in tree.walk():
            if lacked := self.lacked(node):
                raise UnsupportedError(f"{self.dialect} does not have {lacked}", self._own_text)
        return separate_predicates(tree, is_value=is_value)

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
        printed.meta[IS_TEXT] = gives_text(parse_sql(written, grammar))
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
        if PROTECTED_BREAK in query:
            ctes, select = (part.replace("\n", PROTECTED_BREAK) for part in (ctes, select))
        return Query(f"{ctes}\n" if ctes else "", f"(\n  {indent(select)}\n) AS source_query")

    def statements(self, text: Sql, grammar: str) -> list[str]:
        """A hook in T-SQL is one batch, since its variables and blocks span semicolons."""
        written, own_grammar, _ = self._pick(text, grammar)
        if own_grammar != self.sql.grammar:
            return super().statements(text, grammar)
        return [written.strip().removesuffix(";").replace("\n", PROTECTED_BREAK)]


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
