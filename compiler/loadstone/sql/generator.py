"""How an engine spells names, values and types, and how trees and templates become its text."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Any, ClassVar

import jinja2
from sqlglot import exp
from sqlglot.generator import Generator

from loadstone.core.datatypes import DataType, Kind
from loadstone.core.names import Exact, TableName
from loadstone.plan.operations import Constant
from loadstone.sql.statement import Statement, StatementKind, placeholder, repeated, shown_length
from loadstone.sql.trees import NULL, STACKED, Node, cast, number, raw, select

# Where `sqlglotc` is installed, sqlglot's generator and nodes cannot be subclassed. So a marker keeps its
# indenting out of literals, and what it lacks is a `phrase`, or in `trees` another node that prints alike.
_PROTECTED_BREAK = Generator().SENTINEL_LINE_BREAK  # only an instance has it, when compiled
WIDTH = 120  # of a compiled file's lines
_EXPRESSION_WIDTH = 100
_ROW_WIDTH = WIDTH - 6  # what is left inside a CTE
_NAMES_KEPT = 20_000
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ANY_VALUE = placeholder("column_value")  # as wide as a typical name, so that lines wrap as with one

STANDARD_TYPES = {
    Kind.TEXT: "VARCHAR",
    Kind.VARCHAR: "VARCHAR({length})",
    Kind.SMALLINT: "SMALLINT",
    Kind.INTEGER: "INTEGER",
    Kind.BIGINT: "BIGINT",
    Kind.DECIMAL: "DECIMAL({precision}, {scale})",
    Kind.DOUBLE: "DOUBLE",
    Kind.BOOLEAN: "BOOLEAN",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.TIMESTAMPTZ: "TIMESTAMPTZ",
    Kind.VARIANT: "VARIANT",
}


class UnsupportedError(Exception):
    """The engine cannot do this with the same verdict as the others. The text says why."""

    def __init__(self, reason: str, fix: str = "") -> None:
        super().__init__(reason)
        self.fix = fix


@dataclass(frozen=True)
class Cte:
    name: str
    comment: str
    query: Node


@dataclass(frozen=True)
class Query:
    """Printed apart, because engines differ on where WITH may stand in a statement."""

    ctes: str  # `WITH ...` and a line break, or nothing
    select: str

    def __str__(self) -> str:
        return self.ctes + self.select


class SqlGenerator:
    grammar: ClassVar[str]  # sqlglot's dialect
    template_folders: ClassVar[tuple[str, ...]]  # under templates/sql, searched before `common`
    type_names: ClassVar[Mapping[Kind, str]]  # may use {length}, {precision} and {scale}

    @property
    def quoting(self) -> str:
        """The grammar in which names and literals are printed."""
        return self.grammar

    def fold(self, name: str) -> str:
        """The letter case in which the engine stores a name that was not quoted."""
        return name

    def identifier(self, name: str) -> Node:
        return _spelled(self, name)[0]

    def name(self, name: str) -> str:
        """In quotes only where the engine needs them."""
        return _spelled(self, name)[1]

    def quoted(self, name: str) -> str:
        return _quoted(self.quoting, self.stored(name))

    def stored(self, name: str) -> str:
        return name if isinstance(name, Exact) else self.fold(name)

    def bare(self, stored: str) -> str | None:
        """The name with no quotes, if the engine reads that as this very name."""
        is_plain = _PLAIN_NAME.fullmatch(stored) and stored.lower() not in reserved_words(
            self.template_folders[-1]
        )
        return stored if is_plain else None

    def column(self, name: str, table: str | None = None) -> Node:
        """`table` is printed SQL: an alias or a table."""
        return raw(f"{table}.{self.name(name)}") if table else self.identifier(name)

    def table(self, table: TableName) -> str:
        return ".".join(map(self.name, table.parts))

    def alias(self, value: Node, name: str) -> Node:
        return exp.Alias(this=value, alias=self.name(name))

    def text(self, value: str) -> Node:
        return exp.Literal(this=value, is_string=True)

    def quote(self, value: str) -> str:
        """A finished string literal."""
        return finish(self.print(self.text(value)))

    def placeholder(self, name: str) -> Node:
        return self.text(placeholder(name))

    def type_name(self, datatype: DataType) -> str:
        return self.type_names[datatype.kind].format_map(vars(datatype))

    def boolean(self, value: bool) -> Node:
        return exp.Boolean(this=value)

    def constant(self, constant: Constant) -> Node:
        text, datatype = constant.text, constant.type
        if text is None:
            return cast(NULL, self.type_name(datatype))
        if datatype.is_text:
            return self.text(text)
        if datatype.is_exact_number:
            return number(text)
        if datatype.kind is Kind.BOOLEAN:
            return self.boolean(text == "true")
        return cast(self.text(text), self.type_name(datatype))

    def print(self, node: Node) -> str:
        # The plain generator with the engine's quoting: the engine's own generator would rewrite our SQL.
        if type(node) is exp.Var:
            return str(node.args["this"]).strip()
        if type(node) is exp.Identifier:
            name: str = node.args["this"]
            return _quoted(self.quoting, name) if node.args["quoted"] else name
        if type(node) is exp.Literal and node.args["is_string"] and len(node.args["this"]) <= WIDTH:
            return _literal(self.quoting, node.args["this"])
        if type(node) is exp.Alias:
            return f"{self.print(node.args['this'])} AS {node.args['alias']}"
        if type(node) is exp.Select:
            return self._select(node)
        return _generator(self.quoting).sql(node).strip()

    def _select(self, node: Node) -> str:
        """On one line if it fits. Else a line a clause, and if need be a line a column."""
        args, head = node.args, "SELECT DISTINCT" if node.args["distinct"] else "SELECT"
        columns = [*map(self.print, node.expressions)]
        if columns[0].endswith("*") and node.meta.get(STACKED):
            head, columns = f"{head} {columns[0]}{',' * (len(columns) > 1)}", columns[1:]
        if not node.meta.get(STACKED) and _fits(line := f"{head} {', '.join(columns)}"):
            clauses = [line]
        else:
            clauses = [head + ",".join(f"\n  {indent(column)}" for column in columns)]
        clauses += [f"FROM {self.print(args['from_'].this)}"] if args["from_"] else []
        clauses += [f"WHERE {indent(self.print(args['where'].this))}"] if args["where"] else []
        clauses += (
            [f"GROUP BY {indent(self.print(self.row(args['group'].expressions)))}"] if args["group"] else []
        )
        return line if _fits(line := " ".join(clauses)) else "\n".join(clauses)

    def row(self, values: Iterable[Node]) -> Node:
        """Items of a list that share a line, if they fit on one."""
        printed = [*map(self.print, values)]
        return raw(line if _fits(line := ", ".join(printed)) else ",\n".join(printed))

    def stacked(self, start: str, values: Iterable[Node], end: str) -> Node:
        """A list with a line for each item, so that a new item changes one line."""
        return raw(start + ",".join(f"\n  {indent(self.print(value))}" for value in values) + f"\n{end}")

    def subquery(self, query: Node) -> str:
        printed = self.print(query)
        return (
            f"(\n  {indent(printed)}\n)" if "\n" in printed or len(printed) > WIDTH - 20 else f"({printed})"
        )

    def exists(self, query: Node) -> Node:
        return raw(f"EXISTS {self.subquery(query)}")

    def no_row(self, source: str, condition: Node) -> Node:
        return self.phrase("NOT {}", self.exists(select([number(1)], source, condition)))

    def stenciled(self, key: Hashable, build: Callable[[Node], Node], value: Node) -> Node:
        """`build(value)`, built and printed only once for each key: most columns repeat a few expressions."""
        if key not in self._stencils:
            self._stencils[key] = self.print(build(raw(_ANY_VALUE)))
        return raw(self._stencils[key].replace(_ANY_VALUE, self.print(value)))

    @cached_property
    def _stencils(self) -> dict[Hashable, str]:
        return {}

    def phrase(self, syntax: str, *parts: Node) -> Node:
        """Syntax that sqlglot has no plain node for, such as `{} DESC NULLS LAST`."""
        return raw(syntax.format(*map(self.print, parts)))

    def query(self, ctes: Sequence[Cte], last: Node) -> Query:
        named = [(self.name(cte.name), " ".join(cte.comment.split()), self.print(cte.query)) for cte in ctes]
        return Query(self.render("with", ctes=named) + "\n" if ctes else "", self.print(last))

    def render(self, template: str, **context: Any) -> str:
        return _templates(self.template_folders).get_template(f"{template}.sql.j2").render(context).strip()

    def statement(self, template: str, comment: str = "", /, **context: Any) -> Statement:
        """The template sets its `kind`, and its `subject` where that is not `table`."""
        made = _templates(self.template_folders).get_template(f"{template}.sql.j2").make_module(context)
        kind = StatementKind(getattr(made, "kind", StatementKind.OTHER))
        subject = getattr(made, "subject", context.get("table", ""))
        return command(kind, str(made).strip(), comment, subject)

    def union(self, selects: Sequence[Node]) -> Node:
        return self.phrase("\nUNION ALL\n".join(["{}"] * len(selects)), *selects)

    def selection(self, query: Node | Query, comment: str = "") -> Statement:
        sql = str(query) if isinstance(query, Query) else self.print(query)
        return command(StatementKind.QUERY, sql, comment)


def command(kind: StatementKind, sql: str, comment: str = "", subject: str = "") -> Statement:
    """A statement from printed parts, where it is too short to need a template."""
    return Statement(finish(sql), comment, kind, subject)


def drop_view(view: str, comment: str = "") -> Statement:
    return command(StatementKind.DROP, f"DROP VIEW IF EXISTS {view}", comment)


def protect(sql: str) -> str:
    """Until the statement is finished, no indenting changes these lines."""
    return sql.replace("\n", _PROTECTED_BREAK)


def finish(sql: str) -> str:
    return sql.replace(_PROTECTED_BREAK, "\n")


def indent(sql: object, width: int = 2) -> str:
    # Not Jinja's own filter, which also breaks lines at characters that a literal may hold.
    return str(sql).replace("\n", "\n" + " " * width)


def listing(head: str, items: Sequence[str]) -> str:
    """`head (a, b)`: on one line if it fits, or else with a line for each item."""
    head = f"{head} " if head else ""
    if _fits(line := f"{head}({', '.join(items)})"):
        return line
    inside = row if _fits(row := ", ".join(items)) else ",\n".join(items)
    return f"{head}(\n  {indent(inside)}\n)"


def _fits(line: str) -> bool:
    return shown_length(line) <= _ROW_WIDTH and "\n" not in line


@cache
def reserved_words(folder: str) -> frozenset[str]:
    words = files("loadstone.templates") / "sql" / folder / "reserved.txt"
    return frozenset(words.read_text("utf-8").partition("\n")[2].split())


@lru_cache(maxsize=_NAMES_KEPT, typed=True)  # A script spells each name some twenty times.
def _spelled(sql: SqlGenerator, name: str) -> tuple[Node, str]:
    stored = sql.stored(name)
    bare = sql.bare(stored)
    identifier = exp.Identifier(this=bare or str(stored), quoted=not bare)
    return identifier, sql.print(identifier)


@lru_cache(maxsize=_NAMES_KEPT)
def _literal(grammar: str, text: str) -> str:
    return _generator(grammar).sql(exp.Literal(this=text, is_string=True))


@cache
def _quoted(grammar: str, name: str) -> str:
    return _generator(grammar).sql(exp.Identifier(this=name, quoted=True))


@cache
def _generator(grammar: str) -> Generator:
    return Generator(
        dialect=grammar, pretty=True, max_text_width=_EXPRESSION_WIDTH, normalize_functions=False
    )


@cache
def _templates(folders: tuple[str, ...]) -> jinja2.Environment:
    root = files("loadstone.templates") / "sql"
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([str(root / folder) for folder in (*folders, "common")]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(indent=indent, listing=listing, repeated=repeated)
    # Copying Jinja's globals for each statement takes longer than rendering it.
    environment.globals.clear()
    return environment
