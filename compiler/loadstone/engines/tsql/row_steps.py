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
    apply,
    collated,
    like,
    plus,
    text,
    uncollated,
)
from loadstone.plan.model import Explode, Leaf, Open, Pick, Split
from loadstone.sql.generator import Cte, SqlGenerator
from loadstone.sql.row_steps import RowSteps
from loadstone.sql.trees import Node, all_of, binary, call, case, cast, number, raw, select, try_cast, when

# OPENJSON's `type`.
_TYPES = {JsonKind.TEXT: 1, JsonKind.NUMBER: 2, JsonKind.BOOLEAN: 3, JsonKind.ARRAY: 4, JsonKind.OBJECT: 5}
_PARENT = "parent"  # an alias
_CUT = raw("NCHAR(64978)")  # a character that Unicode keeps out of texts, for a program's own use


class TsqlRowSteps(RowSteps):
    def derive(self, name: str, comment: str, source: str, columns: Mapping[str, Node]) -> list[Cte]:
        layers, ctes = Layers(self.sql, columns), []
        for position, layer in enumerate(layers.earlier, start=1):
            part = f"before_{name}_{position}"
            ctes.append(
                self.adding(part, f"Values that `{name}` reads more than once.", source, layer.items())
            )
            source = self.sql.cte_name(part)
        return [*ctes, self.adding(name, comment, source, layers.last.items())]

    def open(self, step: Open, source: str) -> list[Cte]:
        value = self.sql.column(step.value)
        document = when(is_json(value), plus("[", cast(value, MAX_TEXT), "]"))
        return [self.adding(step.name, step.comment, source, [(step.document, document)])]

    def pick(self, step: Pick, source: str) -> list[Cte]:
        document = self.sql.column(step.document, _PARENT)
        applied: dict[str, str] = {}
        columns: dict[str, Node] = {}
        for position, leaf in enumerate(step.leaves, start=1):
            applied[f"leaf_{position}"] = self._find(document, leaf.steps)
            columns |= self._aspects(leaf, f"leaf_{position}")
        return [self._applying(step, source, applied, columns)]

    def explode(self, step: Explode, source: str) -> list[Cte]:
        array = apply("JSON_QUERY", self.sql.column(step.document, _PARENT), _path((0, *step.steps)))
        elements = self.sql.print(call("OPENJSON", when(like(array, "[[]%"), array)))
        value = self.sql.column("value", "element")
        columns = {
            step.element: case(
                (self._is(JsonKind.TEXT, "element"), _as_array(value)), default=plus("[", value, "]")
            ),
            step.position: try_cast(self.sql.column("key", "element"), "BIGINT"),
        }
        return [self._applying(step, source, {"element": elements}, columns)]

    def split(self, step: Split, source: str) -> list[Cte]:
        # STRING_SPLIT takes one character and gives no positions, so the text becomes a JSON array.
        marked = apply("REPLACE", collated(self.sql.column(step.value, _PARENT)), step.separator, _CUT)
        array = uncollated(apply("REPLACE", collated(_as_array(uncollated(marked))), _CUT, '","'))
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
            conditions.append(binary(call("DATALENGTH", column), "=", number(units)))
        if steps and key.isdecimal():  # OPENJSON gives an array's positions as keys
            opening = "{%" if isinstance(last, str) else "[[]%"
            conditions.append(like(apply("JSON_QUERY", document, path), opening))
        members = self.sql.print(apply("OPENJSON", document, path))
        return self.sql.render("leaf", members=members, condition=self.sql.print(all_of(*conditions)))

    def _aspects(self, leaf: Leaf, alias: str) -> dict[str, Node]:
        value, aspects = self.sql.column("value", alias), {}
        if leaf.text:
            aspects[leaf.text] = value
        if leaf.json:
            listed = _as_array(value)
            quoted = apply("SUBSTRING", listed, 2, binary(call("LEN", listed), "-", number(2)))
            aspects[leaf.json] = case((self._is(JsonKind.TEXT, alias), quoted), default=value)
        if leaf.kind:
            branches = " ".join(f"WHEN {code} THEN N'{kind}'" for kind, code in _TYPES.items())
            aspects[leaf.kind] = self.sql.phrase(f"CASE {{}} {branches} END", self.sql.column("type", alias))
        return aspects

    def _is(self, kind: JsonKind, alias: str) -> Node:
        return binary(self.sql.column("type", alias), "=", number(_TYPES[kind]))

    def _applying(
        self,
        step: Pick | Explode | Split,
        source: str,
        applied: Mapping[str, str],
        columns: Mapping[str, Node],
    ) -> Cte:
        joins = "".join(f"\nOUTER APPLY {rows} AS {alias}" for alias, rows in applied.items())
        added = (self.sql.alias(value, name) for name, value in columns.items())
        return Cte(
            step.name, step.comment, select([raw(f"{_PARENT}.*"), *added], f"{source} AS {_PARENT}{joins}")
        )


def _as_array(value: Node) -> Node:
    """A JSON array of this one string. Synapse has no STRING_ESCAPE."""
    return apply("JSON_MODIFY", cast(text("[]"), MAX_TEXT), "append $", value)


def _path(steps: SourcePath) -> str:
    def spelled(step: str | int) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        return (
            f".{step}"
            if re.fullmatch(r"[A-Za-z]\w*", step, re.ASCII)
            else f".{json.dumps(step, ensure_ascii=False)}"
        )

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
                    args[key], depth = (
                        list(lifted) if isinstance(arg, list) else lifted[0],
                        max(depth, *depths),
                    )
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
