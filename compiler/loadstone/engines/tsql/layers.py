"""Stages of a T-SQL query: the values that a conversion reads twice, and the tables that bound its size.

T-SQL expands each CTE into its users, and refuses a SELECT list of over 65,535 names and constants (error
8632). So a long chain of CTEs is cut into statements, with a temporary table between them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlglot import exp

from loadstone.core.names import free_name
from loadstone.engines.tsql.syntax import BINARY, LIFTED_AS, LIFTED_TYPE, MAX_TEXT, USERS_VALUE, collated
from loadstone.sql.calls import Definitions, Function
from loadstone.sql.generator import Cte, SqlGenerator
from loadstone.sql.trees import Node, call, raw, when

_MOST_TERMS = 30_000  # the engine adds some of its own, as for NULLIF
_TERM = re.compile(
    r"N?'(?:[^']|'')*'|\[(?:[^\]]|\]\])*\]|\b(?!(?:CASE|WHEN|THEN|ELSE|END|AND|OR|NOT|IS|LIKE|AS|COLLATE)\b)\w+"
)


def cut(
    sql: SqlGenerator, ctes: Sequence[Cte], last: Node, landed: Iterable[str]
) -> Iterator[tuple[int, list[str]]]:
    """Before which CTE to store the rows, and those of their columns that are still to be read.

    `landed` are the columns that the first CTE reads. A cut before `last` is at `len(ctes)`.
    """
    queries = [_terms(sql, query) for query in (*(cte.query for cte in ctes), last)]
    last_read = {term: at for at, query in enumerate(queries) for _, terms in query for term in terms}
    sizes, total = dict.fromkeys(map(sql.name, landed), 1), 0

    def expanded(query: Sequence[tuple[str, list[str]]]) -> list[tuple[str, int]]:
        return [(name, sum(sizes.get(term, 1) for term in terms)) for name, terms in query]

    for position, query in enumerate(queries):
        if total and total + sum(size for _, size in expanded(query)) > _MOST_TERMS:
            sizes, total = {name: 1 for name in sizes if last_read.get(name, -1) >= position}, 0
            yield position, [*sizes]
        added = expanded(query)
        sizes |= {name: size for name, size in added if name}
        total += sum(size for _, size in added)


def _terms(sql: SqlGenerator, query: Node) -> list[tuple[str, list[str]]]:
    """The names and constants of each part of a SELECT, after the name of the column that it adds, if any."""
    parts = [*query.expressions, query.args["from_"].this]
    named = (
        (str(part.args["alias"]), part.this) if isinstance(part, exp.Alias) else ("", part) for part in parts
    )
    return [(name, _TERM.findall(sql.print(value))) for name, value in named]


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
                    args[key] = list(lifted) if isinstance(arg, list) else lifted[0]
                    depth = max(depth, *depths)
            rebuilt = type(node)(**args) if depth else node
            if word := node.meta.get(LIFTED_AS):
                column = self._columns[owner]
                if word == USERS_VALUE and isinstance(column, exp.Case):  # It stays behind its rule's `when`.
                    rebuilt = when(column.args["ifs"][0].this, rebuilt)
                name = free_name(self._name(owner, word), self._taken)
                self._taken.add(name)
                self._layers[depth][name] = rebuilt
                rebuilt, depth = self._reference(name, node), depth + 1
            self._lifted[id(node)] = rebuilt, depth
        return self._lifted[id(node)]

    def _name(self, owner: str, word: str) -> str:
        return f"{owner}__{word}"

    def _reference(self, name: str, value: Node) -> Node:
        return self._sql.column(name)


class _Variables(Layers):
    """In a function, a named value is a variable."""

    def __init__(self, sql: SqlGenerator, body: Node) -> None:
        self.types: dict[str, str] = {}
        super().__init__(sql, {"": body})

    def _name(self, owner: str, word: str) -> str:
        return f"@{word}"

    def _reference(self, name: str, value: Node) -> Node:
        self.types[name] = value.meta[LIFTED_TYPE]
        # A variable has the database's collation, whatever that of its value was.
        is_exact = any(each.expression.name == BINARY for each in value.find_all(exp.Collate))
        return collated(raw(name)) if is_exact and self.types[name] == MAX_TEXT else raw(name)


class TsqlDefinitions(Definitions):
    why_expanded = "T-SQL has no temporary functions"
    needs_schema = True
    batch_end = "GO\n"

    def body(self, function: Function) -> Mapping[str, object]:
        variables = _Variables(self.sql, function.body(*(raw(f"@{name}") for name in function.parameters)))

        def printed(value: Node) -> str:
            return self.sql.print(value).replace(f" COLLATE {BINARY} COLLATE ", " COLLATE ")

        return {
            "returns": self.sql.type_name(function.returns),
            "variables": [
                (name, variables.types[name], printed(value))
                for layer in variables.earlier
                for name, value in layer.items()
            ],
            "body": printed(variables.last[""]),
        }

    def call(self, name: str, arguments: Sequence[Node]) -> Node:
        has_named = any(LIFTED_AS in node.meta for argument in arguments for node in argument.walk())
        return call(name, *arguments) if has_named else super().call(name, arguments)

    def expand(self, function: Function, arguments: Sequence[Node]) -> Node:
        # It stays a tree, so that its named parts can be lifted out.
        return function.body(*arguments)
