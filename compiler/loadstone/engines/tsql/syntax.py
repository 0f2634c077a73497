"""T-SQL's names, literals and types, and short builders for the expressions that its modules share."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from typing import ClassVar

from sqlglot import exp

from loadstone.core.datatypes import DataType, Kind
from loadstone.core.names import free_name
from loadstone.sql.generator import SqlGenerator
from loadstone.sql.trees import Node, binary, call, cast, number, raw, when

MAX_TEXT = "NVARCHAR(MAX)"
MOST_UNITS = 4000  # of UTF-16, in any NVARCHAR but MAX
UNITS_A_CHARACTER = 2
TO_THE_END = number(2**31 - 1)  # SUBSTRING demands a length

BINARY = "Latin1_General_100_BIN2"  # every code unit counts, and ranges in LIKE are by code
BY_CODE_POINT = "Latin1_General_100_CI_AS_SC"  # a surrogate pair is one character
UTF8 = "Latin1_General_100_CI_AS_SC_UTF8"


class TsqlGenerator(SqlGenerator):
    grammar = "tsql"
    template_folders: ClassVar[tuple[str, ...]] = ("synapse",)
    type_names: ClassVar[Mapping[Kind, str]] = {
        Kind.TEXT: MAX_TEXT,
        Kind.SMALLINT: "SMALLINT",
        Kind.INTEGER: "INT",
        Kind.BIGINT: "BIGINT",
        Kind.DECIMAL: "DECIMAL({precision}, {scale})",
        Kind.DOUBLE: "FLOAT",
        Kind.BOOLEAN: "BIT",
        Kind.DATE: "DATE",
        Kind.TIME: "TIME(6)",
        Kind.TIMESTAMP: "DATETIME2(6)",
        Kind.TIMESTAMPTZ: "DATETIMEOFFSET(6)",
        Kind.VARIANT: MAX_TEXT,
    }

    def type_name(self, datatype: DataType) -> str:
        if datatype.kind is not Kind.VARCHAR:
            return super().type_name(datatype)
        units = datatype.length * UNITS_A_CHARACTER
        return f"NVARCHAR({units})" if units <= MOST_UNITS else MAX_TEXT

    def text(self, value: str) -> Node:
        return text(value)

    def boolean(self, value: bool) -> Node:
        return cast(number(int(value)), "BIT")


def text(value: str) -> Node:
    # T-SQL drops a backslash and the line break after it, even inside a literal. So it gets a pair to drop.
    return exp.National(this=re.sub(r"\\(\r?\n)", r"\\\\\1\1", value))


def plus(*parts: Node | str | int) -> Node:
    """A sum, or texts joined; NULL if any part is."""
    return reduce(lambda left, right: binary(left, "+", right), map(_node, parts))


def minus(left: Node, right: Node | int) -> Node:
    return binary(left, "-", _node(right))


def apply(function: str, *arguments: Node | str | int) -> Node:
    """A call, in which a string is a literal."""
    return call(function, *map(_node, arguments))


def collated(value: Node, collation: str = BINARY) -> Node:
    return exp.Collate(this=value, expression=raw(collation))


def uncollated(value: Node) -> Node:
    """Two columns of different collations cannot meet in an expression, so ours never leaves a function."""
    return collated(value, "DATABASE_DEFAULT")


def like(value: Node, pattern: str) -> Node:
    return exp.Like(this=value, expression=text(pattern))


def unlike(value: Node, pattern: str) -> Node:
    return exp.Like(this=value, expression=text(pattern), negate=True)


def before(value: Node, pattern: str, sentinel: str) -> Node:
    """The position before the first match. `sentinel` must match, so that this is never negative."""
    return minus(apply("PATINDEX", f"%{pattern}%", plus(value, sentinel)), 1)


def replaced(value: Node, replacements: Mapping[str, str]) -> Node:
    return reduce(lambda inner, pair: apply("REPLACE", inner, *pair), replacements.items(), value)


def convert(value: Node, style: int, type_name: str = MAX_TEXT, function: str = "CONVERT") -> Node:
    return call(function, raw(type_name), value, number(style))


def _node(part: Node | str | int) -> Node:
    return text(part) if isinstance(part, str) else number(part) if isinstance(part, int) else part


USERS_VALUE = "value"  # the only named value that may raise an error
_NAME = "loadstone_name"


def named(name: str, value: Node) -> Node:
    """The same expression. Outside a plan's steps, nothing lifts it, and it is printed where it is used."""
    marked = type(value)(**value.args)
    marked.meta[_NAME] = name
    return marked


class Layers:
    """Lifts the named values out of columns. A layer's columns read only those of the layers before it."""

    def __init__(self, sql: SqlGenerator, columns: Mapping[str, Node]) -> None:
        self._sql = sql
        self._columns = columns
        self._taken = set(columns)
        self._layers: dict[int, dict[str, Node]] = defaultdict(dict)
        self._lifted: dict[int, tuple[Node, int]] = {}
        self.last = {name: self._lift(value, name)[0] for name, value in columns.items()}
        self.earlier = [self._layers[depth] for depth in sorted(self._layers)]

    def _lift(self, node: Node, owner: str) -> tuple[Node, int]:
        """The node without its named values, and how many layers must come before it."""
        if id(node) not in self._lifted:
            args, depth = dict(node.args), 0
            for key, arg in node.args.items():
                children = arg if isinstance(arg, list) else [arg]
                if children and isinstance(children[0], Node):
                    lifted, depths = zip(*(self._lift(child, owner) for child in children), strict=True)
                    args[key], depth = (
                        list(lifted) if isinstance(arg, list) else lifted[0],
                        max(depth, *depths),
                    )
            rebuilt = type(node)(**args) if depth else node
            if word := node.meta.get(_NAME):
                column = self._columns[owner]
                if word == USERS_VALUE and isinstance(column, exp.Case):  # It stays behind its rule's `when`.
                    rebuilt = when(column.args["ifs"][0].this, rebuilt)
                name = free_name(f"{owner}__{word}", self._taken)
                self._taken.add(name)
                self._layers[depth][name] = rebuilt
                rebuilt, depth = self._sql.column(name), depth + 1
            self._lifted[id(node)] = rebuilt, depth
        return self._lifted[id(node)]
