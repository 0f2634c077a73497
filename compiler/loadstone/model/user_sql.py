"""Parses the SQL that users write in a job."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from loadstone.core.names import normalize

# sqlglot logs each statement that it passes through unread, and with no handler that reaches the terminal.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

# A formula is an expression that may aggregate.
SqlKind = Literal["expression", "formula", "query", "statements"]

DEFAULT = "default"
ROW_ALIAS = "_row"  # `_row.id` is the row's own column, also inside a subquery

# Which of sqlglot's grammars reads the SQL that is written for each engine.
GRAMMARS = {
    "duckdb": "duckdb",
    "snowflake": "snowflake",
    "synapse": "tsql",
    "azuresql": "tsql",
    "spark": "spark",
    "postgres": "postgres",
}

_QUERY_START = re.compile(r"\s*(select|with|from)\b", re.IGNORECASE)
_TOO_DEEP = "is nested too deeply", "split it into simpler parts"
_AGGREGATES = (exp.Sum, exp.Count, exp.Avg, exp.Min, exp.Max)
_TESTS = (exp.Where, exp.Join, exp.Having)
_NO_VALUES = (exp.Alias, exp.Aliases, exp.Star, exp.Tuple, exp.Select, exp.SetOperation, exp.Table)


@lru_cache(maxsize=4096)
def parse_sql(text: str, grammar: str) -> exp.Expr:
    """One expression or query. The tree is shared: copy it before changing it."""
    if not _QUERY_START.match(text):
        with suppress(SqlglotError):
            if expression := _parse_expression(text, grammar):
                return expression
    statements = parse_statements(text, grammar)
    if len(statements) != 1:
        raise ParseError(f"expected one statement, found {len(statements)}")
    return statements[0]


@lru_cache(maxsize=4096)
def parse_statements(text: str, grammar: str) -> tuple[exp.Expr, ...]:
    """The statements of a script, less the empty ones. The trees are shared."""
    trees = sqlglot.parse(text, read=grammar)
    return tuple(tree for tree in trees if tree is not None and not isinstance(tree, exp.Semicolon))


@lru_cache(maxsize=4096)
def _parse_expression(text: str, grammar: str) -> exp.Expr | None:
    # In brackets, a first word such as `comment` or `replace` cannot be taken for the start of a statement.
    tree = sqlglot.parse_one(f"({text.rstrip().removesuffix(';')}\n)", read=grammar)
    if isinstance(tree, exp.Subquery) and isinstance(tree.this, exp.Subquery):
        tree = exp.Paren(this=tree.this)
    if not isinstance(tree, exp.Paren) or isinstance(tree.this, _NO_VALUES):
        return None
    expression: exp.Expr = tree.this.pop()
    return expression


def parse_each(text: str | Mapping[str, str], grammar: str) -> Iterator[exp.Expr]:
    """A tree for each dialect that the SQL is given in."""
    for dialect, sql in ({DEFAULT: text} if isinstance(text, str) else text).items():
        yield parse_sql(sql, GRAMMARS.get(dialect, grammar))


def own_nodes(tree: exp.Expr) -> Iterator[exp.Expr]:
    """The nodes of an expression, less those inside its subqueries, which belong to other tables."""
    return tree.walk(prune=lambda node: isinstance(node, exp.Query))


def own_columns(tree: exp.Expr) -> list[exp.Column]:
    return [node for node in own_nodes(tree) if isinstance(node, exp.Column)]


def row_columns(tree: exp.Expr) -> list[exp.Column]:
    return [column for column in tree.find_all(exp.Column) if _is_of_row(column)]


def _is_of_row(column: exp.Column) -> bool:
    return len(column.parts) > 1 and column.parts[0].name.lower() == ROW_ALIAS


def row_word(column: exp.Column) -> str:
    """The one name that stands for `_row.name` while an expression is translated."""
    return f"{ROW_ALIAS}__{column.parts[1].name.encode().hex()}"


def column_words(tree: exp.Expr) -> list[str]:
    # In `payload.key`, the first part is the column.
    bare = [column.parts[0].name for column in own_columns(tree) if not _is_of_row(column)]
    return [*bare, *(column.parts[1].name for column in row_columns(tree))]


def unsure_words(tree: exp.Expr, known: Iterable[str]) -> list[str]:
    """Those of the row's names that stand bare in a subquery's condition, where its own tables come first."""
    names, own = set(map(normalize, known)), set(map(id, own_columns(tree)))
    inner = (column for column in tree.find_all(exp.Column) if id(column) not in own and not column.table)
    tested = (
        c for c in inner if isinstance(c.find_ancestor(exp.Where, exp.Join, exp.Having, exp.Select), _TESTS)
    )
    return list(dict.fromkeys(column.name for column in tested if normalize(column.name) in names))


def sql_fault(text: str, grammar: str, kind: SqlKind) -> tuple[str, str] | None:
    """What is wrong with this SQL, and the fix."""
    if not text.strip():
        return "is empty", "write the SQL, or remove the key"
    try:
        if kind in ("expression", "formula"):
            return _expression_fault(text, grammar, may_aggregate=kind == "formula")
        statements = parse_statements(text, grammar)
    except RecursionError:
        return _TOO_DEEP
    except SqlglotError as error:
        if isinstance(error.__context__, RecursionError):
            return _TOO_DEEP
        return f"does not parse as {grammar} SQL: {_cause(error)}", _syntax_fix(error)
    if kind == "query" and (len(statements) != 1 or not _is_query(statements[0])):
        return "must be one SELECT", "name a table under `table`; put other statements in `pre_sql`"
    if not statements or any(isinstance(tree, exp.Alias | exp.Binary | exp.Literal) for tree in statements):
        return "is no SQL statement", "write whole statements, with `;` between them"
    return None


def _expression_fault(text: str, grammar: str, *, may_aggregate: bool) -> tuple[str, str] | None:
    try:
        if tree := _parse_expression(text, grammar):
            return None if may_aggregate else _aggregate_fault(tree)
    except SqlglotError:
        parse_statements(text, grammar)  # Raises with places in the user's own text, if that is the cause.
    return "must be one SQL expression", "leave out WHERE, AS and `;`; put a subquery in brackets"


def _aggregate_fault(tree: exp.Expr) -> tuple[str, str] | None:
    nodes = tree.walk(prune=lambda node: isinstance(node, exp.Query | exp.Window))
    if found := next((node for node in nodes if isinstance(node, _AGGREGATES)), None):
        fix = "add `over ()`, or group in `source.query`; `greatest` and `least` compare within a row"
        return f"is computed for each row, and `{found.key}` gathers many", fix
    return None


def _is_query(tree: exp.Expr) -> bool:
    return isinstance(tree, exp.Query | exp.Values | exp.Pivot) and not tree.args.get("into")


def _cause(error: SqlglotError) -> str:
    if not isinstance(error, ParseError) or not error.errors:
        return "a quote or comment is not closed"
    first = error.errors[0]
    line = f" on its line {first['line']}" if first["line"] > 1 else ""
    return f"it breaks at `{first['highlight']}`{line}"


def _syntax_fix(error: SqlglotError) -> str:
    if isinstance(error, ParseError) and error.errors and error.errors[0]["highlight"].upper() == "WHERE":
        return "a condition is written without WHERE, and in a query WHERE needs one"
    if "Expecting )" in str(error):
        return "close the bracket"
    return (
        "mend the SQL, and quote a name that is a reserved word; `dialect` in loadstone.yml sets the grammar"
    )
