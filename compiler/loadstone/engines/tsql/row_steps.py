"""JSON paths and split, with OPENJSON, which unlike JSON_VALUE gives values of any length and their kinds.

A document is its JSON text inside `[` and `]`, since T-SQL's functions take no scalar at the root.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping

from sqlglot import exp

from loadstone.core.datatypes import JsonKind
from loadstone.core.names import SourcePath, free_name
from loadstone.engines.tsql.conversions import is_json
from loadstone.engines.tsql.syntax import (
    LIFTED_AS,
    MAX_TEXT,
    USERS_VALUE,
    call,
    collated,
    like,
    plus,
    text,
    uncollated,
)
from loadstone.plan.model import Explode, Leaf, Pick, Split
from loadstone.sql.generator import Cte, SqlGenerator
from loadstone.sql.row_steps import RowSteps, leaf_columns
from loadstone.sql.trees import Node, all_of, binary, case, cast, raw, select, try_cast, when

# OPENJSON's `type`.
_TYPES = {JsonKind.TEXT: 1, JsonKind.NUMBER: 2, JsonKind.BOOLEAN: 3, JsonKind.ARRAY: 4, JsonKind.OBJECT: 5}
_KIND_BRANCHES = " ".join(f"WHEN {code} THEN N'{kind}'" for kind, code in _TYPES.items())
_PARENT = "parent"  # an alias
_CUT = raw("NCHAR(64978)")  # a character that Unicode keeps out of texts, for a program's own use


class TsqlRowSteps(RowSteps):
    def derive(self, name: str, comment: str, source: str, columns: Mapping[str, Node]) -> list[Cte]:
        layers, ctes = Layers(self.sql, columns), []
        for position, layer in enumerate(layers.earlier, start=1):
            part = f"before_{name}_{position}"
            comment_of_part = f"Values that `{name}` reads more than once."
            ctes.append(self.adding(part, comment_of_part, source, layer.items()))
            source = self.sql.cte_name(part)
        return [*ctes, self.adding(name, comment, source, layers.last.items())]

    def document(self, value: Node) -> Node:
        return when(is_json(value), plus("[", cast(value, MAX_TEXT), "]"))

    def pick(self, step: Pick, source: str) -> list[Cte]:
        document = self.sql.column(step.document, _PARENT)
        applied: dict[str, str] = {}
        columns: dict[str, Node] = {}
        for position, leaf in enumerate(step.leaves, start=1):
            applied[f"leaf_{position}"] = self._find(document, leaf.steps)
            columns |= self._aspects(leaf, f"leaf_{position}")
        return [self._applying(step, source, applied, columns)]

    def explode(self, step: Explode, source: str) -> list[Cte]:
        array = call("JSON_QUERY", self.sql.column(step.document, _PARENT), _path((0, *step.steps)))
        elements = self.sql.print(call("OPENJSON", when(like(array, "[[]%"), array)))
        value = self.sql.column("value", "element")
        element = case((self._is(JsonKind.TEXT, "element"), _as_array(value)), default=plus("[", value, "]"))
        position = try_cast(self.sql.column("key", "element"), "BIGINT")
        columns = {step.element: element, step.position: position}
        return [self._applying(step, source, {"element": elements}, columns)]

    def split(self, step: Split, source: str) -> list[Cte]:
        # STRING_SPLIT takes one character and gives no positions, so the text becomes a JSON array.
        marked = call("REPLACE", collated(self.sql.column(step.value, _PARENT)), step.separator, _CUT)
        array = uncollated(call("REPLACE", collated(_as_array(uncollated(marked))), _CUT, '","'))
        pieces = self.sql.render("pieces", array=self.sql.print(array))
        piece = self.sql.column("value", "piece")
        columns = {
            step.piece: call("TRIM", piece) if step.trim else piece,
            step.position: self.sql.column("position", "piece"),
        }
        return [self._applying(step, source, {"piece": pieces}, columns)]

    def _find(self, document: Node, steps: SourcePath) -> str:
        """The value and type at a path. Of a key that occurs twice, the first counts."""
        *parents, last = (0, *steps)
        path, key, column = _path(tuple(parents)), str(last), self.sql.column("key")
        conditions = [binary(column, "=", text(key))]
        if isinstance(last, str):
            units = len(key.encode("utf-16-le"))
            conditions.append(binary(call("DATALENGTH", column), "=", units))
        if steps and key.isdecimal():  # OPENJSON gives an array's positions as keys
            opening = "{%" if isinstance(last, str) else "[[]%"
            conditions.append(like(call("JSON_QUERY", document, path), opening))
        members = self.sql.print(call("OPENJSON", document, path))
        return self.sql.render("leaf", members=members, condition=self.sql.print(all_of(*conditions)))

    def _aspects(self, leaf: Leaf, alias: str) -> list[tuple[str, Node]]:
        value = self.sql.column("value", alias)
        listed = _as_array(value)
        quoted = call("SUBSTRING", listed, 2, binary(call("LEN", listed), "-", 2))
        kind = self.sql.phrase(f"CASE {{}} {_KIND_BRANCHES} END", self.sql.column("type", alias))
        return leaf_columns(leaf, value, case((self._is(JsonKind.TEXT, alias), quoted), default=value), kind)

    def _is(self, kind: JsonKind, alias: str) -> Node:
        return binary(self.sql.column("type", alias), "=", _TYPES[kind])

    def _applying(
        self,
        step: Pick | Explode | Split,
        source: str,
        applied: Mapping[str, str],
        columns: Mapping[str, Node],
    ) -> Cte:
        joins = "".join(f"\nOUTER APPLY {rows} AS {alias}" for alias, rows in applied.items())
        added = (self.sql.alias(value, name) for name, value in columns.items())
        query = select([raw(f"{_PARENT}.*"), *added], f"{source} AS {_PARENT}{joins}")
        return Cte(step.name, step.comment, query)


def _as_array(value: Node) -> Node:
    """A JSON array of this one string. Synapse has no STRING_ESCAPE."""
    return call("JSON_MODIFY", cast(text("[]"), MAX_TEXT), "append $", value)


def _path(steps: SourcePath) -> str:
    def spelled(step: str | int) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        is_word = re.fullmatch(r"[A-Za-z]\w*", step, re.ASCII)
        return f".{step if is_word else json.dumps(step, ensure_ascii=False)}"

    return "$" + "".join(map(spelled, steps))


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
                name = free_name(f"{owner}__{word}", self._taken)
                self._taken.add(name)
                self._layers[depth][name] = rebuilt
                rebuilt, depth = self._sql.column(name), depth + 1
            self._lifted[id(node)] = rebuilt, depth
        return self._lifted[id(node)]
