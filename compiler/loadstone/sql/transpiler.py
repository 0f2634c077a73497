"""Users' own SQL, respelled for an engine, and what of it may not mean the same there."""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import ClassVar

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from loadstone.core.errors import closest
from loadstone.model.divisions import guard_divisions, guarded_text, zero_divisor_test
from loadstone.model.job import DEFAULT_GRAMMAR, Sql
from loadstone.model.user_sql import (
    DEFAULT,
    GRAMMARS,
    ROW_ALIAS,
    own_columns,
    parse_sql,
    parse_statements,
    row_columns,
    row_word,
)
from loadstone.sql.functions import Functions
from loadstone.sql.generator import Query, UnsupportedError, finish, indent, protect
from loadstone.sql.portable import kinds
from loadstone.sql.portable.forms import proof_for, statement_options
from loadstone.sql.portable.kinds import Tables, Types, annotate, kind_of
from loadstone.sql.portable.mending import ORIGIN, Mender
from loadstone.sql.statement import Statement
from loadstone.sql.trees import Node, parenthesized, raw

_MOST_SHOWN = 200
_SPELLED_DIFFERENTLY = (kinds.BOOLEAN, kinds.DOUBLE, kinds.TIMESTAMP, kinds.TIMESTAMPTZ)


@dataclass(frozen=True)
class Reading:
    """What is known of the names in some SQL, and what is asked of it."""

    types: Types = field(default_factory=dict)
    tables: Tables = field(default_factory=dict)
    as_text: bool = False  # its value, as text
    tests_divisors: bool = False  # not its value, but whether it divides by zero


_PLAIN = Reading()


class Transpiler:
    mender: ClassVar[type[Mender] | None] = None  # None on the engine that defines what SQL means
    hook_options: ClassVar[Set[str]] = frozenset()  # those of `statement_options` that the engine has

    def __init__(self, dialect: str, functions: Functions) -> None:
        self.dialect = dialect
        self.functions = functions
        self.sql = functions.sql

    @cached_property
    def known_functions(self) -> frozenset[str]:
        """Upper-case names, from the `functions.txt` among the dialect's templates."""
        listing = files("loadstone.templates") / "sql" / self.dialect / "functions.txt"
        lines = listing.read_text("utf-8").splitlines()
        return frozenset(name.upper() for line in lines if not line.startswith("#") for name in line.split())

    def rename(self, tree: exp.Expr, grammar: str, *, is_expression: bool) -> None:
        """Makes the names in the tree, which was parsed in `grammar`, find the engine's own."""

    def adapt(self, tree: exp.Expr, grammar: str, *, is_value: bool) -> exp.Expr:
        """The last step, which is also for the engine's own SQL. It may raise UnsupportedError.

        The tree may be changed. `is_value` is false for predicates and statements.
        """
        return tree

    def finished(self, printed: Node, kind: str | None) -> Node:
        return printed

    def column_name(self, value: str) -> str:
        """What the engine calls a selected value that has no alias."""
        return value

    def expression(
        self,
        text: Sql,
        grammar: str,
        columns: Mapping[str, Node],
        *,
        is_value: bool,
        reading: Reading = _PLAIN,
    ) -> Node:
        """`columns` holds what each name in the expression stands for."""
        written, grammar, is_trusted = self._pick(text, grammar)
        root = self._read(parse_sql(written, grammar), grammar, reading)
        kind = kind_of(root.this)
        self._translate(root, grammar, is_value=is_value, is_expression=True)
        for column in own_columns(root):
            first, *keys = column.parts
            if first.name in columns:
                bound = exp.Column(this=columns[first.name].copy())
                column.replace(exp.Dot.build([bound, *keys]) if keys else bound)
        for column in list(root.find_all(exp.Column)):
            # An engine may have changed the letter case of a name inside a subquery.
            if (word := column.name.lower()).startswith(f"{ROW_ALIAS}__") and word in columns:
                column.replace(exp.Column(this=columns[word].copy()))
        printed = raw(self._print(root.this, is_trusted=is_trusted))
        is_atom = isinstance(root.this, exp.Column | exp.Literal | exp.Paren)
        return self.finished(printed if is_atom or is_value else parenthesized(printed), kind)

    def query(self, text: Sql, grammar: str, tables: Tables | None = None) -> str:
        written, grammar, is_trusted = self._pick(text, grammar)
        reading = Reading(tables=tables or {})
        printed = self._statement(parse_sql(written, grammar), grammar, reading, is_trusted=is_trusted)
        return self._own(written, is_trusted=is_trusted)[0] if grammar == self.sql.grammar else printed

    def as_source(self, text: Sql, grammar: str, tables: Tables | None = None) -> Query:
        """A job's query as something to select from, and the CTEs that must stand before that SELECT."""
        return self.subquery(self.query(text, grammar, tables))

    def subquery(self, query: str) -> Query:
        return Query("", f"(\n  {indent(query)}\n) AS source_query")

    def statements(self, text: Sql, grammar: str) -> list[str]:
        """Hooks. In the engine's own dialect they may call what the user has made."""
        written, grammar, is_trusted = self._pick(text, grammar)
        if grammar == self.sql.grammar:
            return self._own(written, is_trusted=is_trusted)
        return [self._statement(tree, grammar) for tree in parse_statements(written, grammar)]

    def translates(self, text: Sql, grammar: str) -> bool:
        """Whether the SQL is respelled for this engine, for which the types of its values count."""
        return (
            bool(self.mender)
            and grammar != self.sql.grammar
            and (isinstance(text, str) or self.dialect not in text)
        )

    def doubts(
        self, text: Sql, grammar: str, reading: Reading = _PLAIN, *, is_script: bool = False
    ) -> Iterator[str]:
        """A sentence for each part that may not mean on this engine what it means where it was written."""
        written, grammar, _ = self._pick(text, grammar)
        is_ambiguous = grammar != DEFAULT_GRAMMAR and grammar in GRAMMARS.values()
        if grammar == self.sql.grammar or not (self.mender or is_ambiguous):
            return
        proof = proof_for(self.dialect, grammar)
        for tree in parse_statements(written, grammar) if is_script else [parse_sql(written, grammar)]:
            root = self._read(tree, grammar, reading, is_guarded=False)
            nodes = list(root.this.walk())
            for position, node in enumerate(nodes):
                node.meta[ORIGIN] = position
            unsure = self._mend(root.copy(), grammar)
            found = {id(node): how for node in nodes if (how := proof.doubt(node)) is not None}
            for node, why in ((nodes[position], why) for position, why in unsure.items()):
                # A part that has no row has no known type either, and is the one to name.
                if not any(id(part) in found for part in node.walk() if part is not node):
                    found[id(node)] = why
            if self.mender and statement_options(root.this) - self.hook_options:
                found[id(root.this)] = "it may not have this form of the statement"
            named: set[int] = set()
            for node in nodes:
                if id(node) in found and id(node.parent) not in named:
                    yield self._doubt(node, grammar, found[id(node)])
                if id(node) in found or id(node.parent) in named:
                    named.add(id(node))

    def _doubt(self, node: Node, grammar: str, how: str) -> str:
        # A clause cannot be printed alone, so it is shown in the value or the statement that has it.
        while not isinstance(node, exp.Condition | exp.Query) and node.parent and node.parent.parent:
            node = node.parent
        root, written, became = exp.Paren(this=node.copy()), node.key, ""
        guard_divisions(root)
        with suppress(SqlglotError, ValueError):
            written = _brief(node.sql(grammar, normalize_functions="lower", comments=False))
        with suppress(UnsupportedError):
            is_value = isinstance(node, exp.Condition | exp.AtTimeZone) and kind_of(node) != kinds.BOOLEAN
            self._translate(root, grammar, is_value=is_value, is_expression=not node.find_ancestor(exp.Query))
            printed = _brief(self._print(root.this, is_trusted=True))
            became = ", where it stays as it is" if printed == written else f", where it becomes `{printed}`"
        return f"`{written}` may not mean the same on {self.dialect}{became}" + (how and f": {how}")

    def _read(self, tree: exp.Expr, grammar: str, reading: Reading, *, is_guarded: bool = True) -> exp.Paren:
        """A copy to work on, in brackets. Unless it is the engine's own SQL, its values have their kinds."""
        if reading.tests_divisors:
            tree = zero_divisor_test(tree, grammar) or exp.false()
        root = exp.Paren(this=tree.copy())
        for column in row_columns(root):
            if (word := row_word(column)) in reading.types:
                keys = column.parts[2:]
                column.replace(exp.Dot.build([exp.column(word), *keys]) if keys else exp.column(word))
        if is_guarded:
            guard_divisions(root)
        if grammar != self.sql.grammar and (self.mender or not is_guarded):
            annotate(root, reading.types, reading.tables)
            if reading.as_text and kind_of(root.this) in _SPELLED_DIFFERENTLY:
                text = exp.Cast(this=root.this, to=exp.DataType.build("text"))
                root.set("this", kinds.of_kind(text, kinds.TEXT))
        return root

    def _mend(self, root: Node, grammar: str) -> dict[int, str]:
        if self.mender is None or grammar == self.sql.grammar:
            return {}
        mender = self.mender(self.functions)
        try:
            mender.mend(root)
        except UnsupportedError as error:
            raise UnsupportedError(str(error), error.fix or self.own_text) from None
        return mender.unsure

    def _translate(self, root: Node, grammar: str, *, is_value: bool, is_expression: bool) -> None:
        self.rename(root, grammar, is_expression=is_expression)
        self._mend(root, grammar)
        root.set("this", self.adapt(root.this.pop(), grammar, is_value=is_value))

    def _statement(
        self, tree: exp.Expr, grammar: str, reading: Reading = _PLAIN, *, is_trusted: bool = False
    ) -> str:
        root = self._read(tree, grammar, reading)
        self._translate(root, grammar, is_value=False, is_expression=False)
        return self._print(root.this.pop(), is_trusted=is_trusted, pretty=True)

    def _own(self, written: str, *, is_trusted: bool) -> list[str]:
        """Statements in the engine's own dialect. Where other engines run them too, they divide alike."""
        return [
            protect(each if is_trusted else guarded_text(each, self.sql.grammar, self.column_name))
            for each in self._split(written)
        ]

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
        return [written[tokens[0].start : tokens[-1].end + 1] for tokens in statements if tokens]

    def _print(self, tree: exp.Expr, *, is_trusted: bool = False, pretty: bool = False) -> str:
        generator = sqlglot.Dialect.get_or_raise(self.sql.grammar).generator(
            pretty=pretty, comments=False, unsupported_level=ErrorLevel.RAISE
        )
        try:
            printed = generator.generate(tree, copy=False)
        except (SqlglotError, ValueError) as error:
            raise UnsupportedError(
                f"this SQL cannot be written for {self.dialect}: {error}", self.own_text
            ) from None
        if not is_trusted:
            self._check_functions(printed)
        if pretty and not any("\n" in str(node.this) for node in tree.find_all(exp.Literal, exp.Identifier)):
            return printed
        return protect(printed)

    def _check_functions(self, printed: str) -> None:
        for name in called_functions(printed, self.sql.grammar):
            if name not in self.known_functions:
                # Among hundreds of names, some other is always a little alike.
                similar = closest(name, self.known_functions, cutoff=0.75)
                guess = f"did you mean `{similar.lower()}`? Otherwise " if similar else ""
                raise UnsupportedError(
                    f"{self.dialect} has no function `{name.lower()}`", guess + self.own_text
                )

    @property
    def own_text(self) -> str:
        return f"give this engine its own text, as in {{{self.dialect}: ..., default: ...}}"


def _brief(sql: str) -> str:
    line = " ".join(Statement(finish(sql)).shown().split())
    return line if len(line) <= _MOST_SHOWN else line[:_MOST_SHOWN] + "..."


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
