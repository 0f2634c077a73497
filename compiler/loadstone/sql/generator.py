"""How an engine spells names, values and types, and how trees and templates become its text."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, ClassVar

import jinja2
from sqlglot import exp
from sqlglot.generator import Generator

from loadstone.core.datatypes import DataType, Kind
from loadstone.core.names import Exact, TableName
from loadstone.plan.operations import Constant
from loadstone.sql.statement import Statement, StatementKind, placeholder, repeated
from loadstone.sql.trees import NULL, Node, cast, number, raw

# Where `sqlglotc` is installed, sqlglot's generator and nodes cannot be subclassed. So a marker keeps its
# indenting out of literals, and what it lacks is a `phrase`, or in `trees` another node that prints alike.
_PROTECTED_BREAK = Generator().SENTINEL_LINE_BREAK  # only an instance has it, when compiled
_WIDTH = 100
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
    grammar: ClassVar[str]  # sqlglot's dialect, which does all quoting
    template_folders: ClassVar[tuple[str, ...]]  # under templates/sql, searched before `common`
    type_names: ClassVar[Mapping[Kind, str]]  # may use {length}, {precision} and {scale}

    def fold(self, name: str) -> str:
        """The letter case in which the engine stores a name that was not quoted."""
        return name

    def identifier(self, name: str) -> Node:
        return exp.Identifier(this=name if isinstance(name, Exact) else self.fold(name), quoted=True)

    def name(self, name: str) -> str:
        return _quoted(self.grammar, name if isinstance(name, Exact) else self.fold(name))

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
        return _generator(self.grammar).sql(node).strip()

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

    def query(self, ctes: Sequence[Cte], select: Node) -> Query:
        named = [
            (self.cte_name(cte.name), " ".join(cte.comment.split()), self.print(cte.query)) for cte in ctes
        ]
        return Query(self.render("with", ctes=named) + "\n" if ctes else "", self.print(select))

    def cte_name(self, name: str) -> str:
        return name if name.isascii() else self.name(name)

    def render(self, template: str, **context: Any) -> str:
        return _templates(self.template_folders).get_template(f"{template}.sql.j2").render(context).strip()

    def statement(self, template: str, comment: str = "", /, **context: Any) -> Statement:
        """The template sets its `kind`, and its `subject` where that is not `table`."""
        made = _templates(self.template_folders).get_template(f"{template}.sql.j2").make_module(context)
        kind = StatementKind(getattr(made, "kind", StatementKind.OTHER))
        subject = getattr(made, "subject", context.get("table", ""))
        return command(kind, str(made).strip(), comment, subject)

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


@cache
def _quoted(grammar: str, name: str) -> str:
    return _generator(grammar).sql(exp.Identifier(this=name, quoted=True))


@cache
def _generator(grammar: str) -> Generator:
    return Generator(dialect=grammar, pretty=True, max_text_width=_WIDTH, normalize_functions=False)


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
    environment.filters.update(indent=indent, repeated=repeated)
    # Copying Jinja's globals for each statement takes longer than rendering it.
    environment.globals.clear()
    return environment
