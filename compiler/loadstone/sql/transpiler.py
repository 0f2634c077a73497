"""Users' own SQL, respelled for an engine and held against the functions that the engine has."""

from collections.abc import Mapping
from functools import cached_property
from importlib.resources import files

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from loadstone.core.errors import closest
from loadstone.model.job import Sql
from loadstone.model.user_sql import DEFAULT, own_columns, parse_sql
from loadstone.sql.generator import Query, SqlGenerator, UnsupportedError, indent, protect
from loadstone.sql.trees import Node, parenthesized, raw


class Transpiler:
    def __init__(self, dialect: str, sql: SqlGenerator) -> None:
        self.dialect = dialect
        self.sql = sql

    @cached_property
    def known_functions(self) -> frozenset[str]:
        """Upper-case names, from the `functions.txt` among the dialect's templates."""
        listing = files("loadstone.templates") / "sql" / self.dialect / "functions.txt"
        lines = listing.read_text("utf-8").splitlines()
        return frozenset(name.upper() for line in lines if not line.startswith("#") for name in line.split())

    def adapt(self, tree: exp.Expr, grammar: str, *, is_value: bool) -> exp.Expr:
        """Mends what sqlglot would write wrongly for this engine, or raises UnsupportedError.

        The tree, parsed in `grammar`, may be changed. `is_value` is false for predicates and statements.
        """
        return tree

    def expression(self, text: Sql, grammar: str, columns: Mapping[str, Node], *, is_value: bool) -> Node:
        """`columns` holds what each name in the expression stands for."""
        written, grammar, is_trusted = self._pick(text, grammar)
        root = exp.Paren(this=parse_sql(written, grammar).copy())
        root.set("this", self.adapt(root.this, grammar, is_value=is_value))
        for column in own_columns(root):
            first, *keys = column.parts
            if first.name in columns:
                bound = exp.Column(this=columns[first.name].copy())
                column.replace(exp.Dot.build([bound, *keys]) if keys else bound)
        printed = raw(self._print(root.this, is_trusted=is_trusted))
        is_atom = isinstance(root.this, exp.Column | exp.Literal | exp.Paren)
        return printed if is_atom or is_value else parenthesized(printed)

    def query(self, text: Sql, grammar: str) -> str:
        written, grammar, is_trusted = self._pick(text, grammar)
        tree = self.adapt(parse_sql(written, grammar).copy(), grammar, is_value=False)
        printed = self._print(tree, is_trusted=is_trusted, pretty=True)
        return self._split(written)[0] if grammar == self.sql.grammar else printed

    def as_source(self, text: Sql, grammar: str) -> Query:
        """A job's query as something to select from, and the CTEs that must stand before that SELECT."""
        return Query("", f"(\n  {indent(self.query(text, grammar))}\n) AS source_query")

    def statements(self, text: Sql, grammar: str) -> list[str]:
        """Hooks. In the engine's own dialect they run as written, so they may call what the user has made."""
        written, grammar, _ = self._pick(text, grammar)
        if grammar == self.sql.grammar:
            return self._split(written)
        trees = filter(None, sqlglot.parse(written, read=grammar))
        return [self._print(self.adapt(tree, grammar, is_value=False), pretty=True) for tree in trees]

    def _pick(self, text: Sql, grammar: str) -> tuple[str, str, bool]:
        """The text for this engine, its grammar, and whether the user wrote it for this very engine."""
        if isinstance(text, str):
            return text, grammar, False
        if self.dialect in text:
            return text[self.dialect], self.sql.grammar, True
        if DEFAULT in text:
            return text[DEFAULT], grammar, False
        raise UnsupportedError(
            f"this SQL has no text for {self.dialect}", f"add `{self.dialect}:` or `default:`"
        )

    def _split(self, written: str) -> list[str]:
        """Each statement exactly as written, less the comments around it and its semicolon."""
        statements: list[list[Token]] = [[]]
        for token in sqlglot.tokenize(written, read=self.sql.grammar):
            if token.token_type is TokenType.SEMICOLON:
                statements.append([])
            else:
                statements[-1].append(token)
        return [protect(written[tokens[0].start : tokens[-1].end + 1]) for tokens in statements if tokens]

    def _print(self, tree: exp.Expr, *, is_trusted: bool = False, pretty: bool = False) -> str:
        generator = sqlglot.Dialect.get_or_raise(self.sql.grammar).generator(
            pretty=pretty, comments=False, unsupported_level=ErrorLevel.RAISE
        )
        try:
            printed = generator.generate(tree, copy=False)
        except (SqlglotError, ValueError) as error:
            raise UnsupportedError(
                f"this SQL cannot be written for {self.dialect}: {error}", self._own_text
            ) from None
        if not is_trusted:
            self._check_functions(printed)
        if pretty and not any("\n" in str(node.this) for node in tree.find_all(exp.Literal, exp.Identifier)):
            return printed
        return protect(printed)

    def _check_functions(self, printed: str) -> None:
        for name in called_functions(printed, self.sql.grammar):
            if name not in self.known_functions:
                similar = closest(name, self.known_functions)
                guess = f"did you mean `{similar.lower()}`? Otherwise " if similar else ""
                raise UnsupportedError(
                    f"{self.dialect} has no function `{name.lower()}`", guess + self._own_text
                )

    @property
    def _own_text(self) -> str:
        return f"give this engine its own text, as in {{{self.dialect}: ..., default: ...}}"


def called_functions(sql: str, grammar: str) -> list[str]:
    """The upper-case names that are called, less those with a schema: they are the user's own."""
    tokens = sqlglot.tokenize(sql, read=grammar)
    names = []
    for position, token in enumerate(tokens[:-1]):
        if token.token_type is TokenType.VAR and tokens[position + 1].token_type is TokenType.L_PAREN:
            before = tokens[position - 1].token_type if position else None
            if before not in _NOT_BEFORE_A_CALL and not _names_columns(tokens, position):
                names.append(token.text.upper())
    return names


_NOT_BEFORE_A_CALL = {
    TokenType.DOT,
    TokenType.ALIAS,
    TokenType.DCOLON,
    TokenType.R_PAREN,
    TokenType.TABLE,
    TokenType.INTO,
    TokenType.EXISTS,
}


def _names_columns(tokens: list[Token], position: int) -> bool:
    """Whether `name(` starts a CTE's list of columns: `name(a, b) AS (`."""
    kinds = [token.token_type for token in tokens[position : position + 200]]
    end = kinds.index(TokenType.R_PAREN) if TokenType.R_PAREN in kinds else len(kinds)
    return kinds[end + 1 : end + 3] == [TokenType.ALIAS, TokenType.L_PAREN]
