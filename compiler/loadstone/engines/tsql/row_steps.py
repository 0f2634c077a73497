"""JSON paths and split, with OPENJSON, which unlike JSON_VALUE gives values of any length and their kinds.

A document is its JSON text inside `[` and `]`, since T-SQL's functions take no scalar at the root.
"""

import json
import re
from collections.abc import Mapping

from loadstone.core.datatypes import JsonKind
from loadstone.core.names import SourcePath
from loadstone.engines.tsql.conversions import is_json
from loadstone.engines.tsql.layers import Layers
from loadstone.engines.tsql.syntax import (
    MAX_TEXT,
    call,
    collated,
    like,
    plus,
    text,
    uncollated,
)
from loadstone.plan.model import Explode, Leaf, Pick, Split
from loadstone.sql.generator import Cte
from loadstone.sql.row_steps import RowSteps, leaf_columns
from loadstone.sql.trees import Node, all_of, binary, case, cast, raw, select, try_cast, when

# OPENJSON's `type`.
_TYPES = {JsonKind.TEXT: 1, JsonKind.NUMBER: 2, JsonKind.BOOLEAN: 3, JsonKind.ARRAY: 4, JsonKind.OBJECT: 5}
_KIND_BRANCHES = " ".join(f"WHEN {code} THEN N'{kind}'" for kind, code in _TYPES.items())
_COLUMNS_AT_A_TIME = 20
_PARENT = "parent"  # an alias
_CUT = raw("NCHAR(64978)")  # a character that Unicode keeps out of texts, for a program's own use


class TsqlRowSteps(RowSteps):
    def derive(self, name: str, comment: str, source: str, columns: Mapping[str, Node]) -> list[Cte]:
        """A few columns at a time, so that a stage between two CTEs is never too wide for a table."""
        layers = Layers(self.sql, columns)
        if not layers.earlier:
            return [self.adding(name, comment, source, columns.items())]
        items, parts = [*columns.items()], list[tuple[str, Mapping[str, Node]]]()
        for at in range(0, len(items), _COLUMNS_AT_A_TIME):
            layers = Layers(self.sql, dict(items[at : at + _COLUMNS_AT_A_TIME]))
            parts += [(f"Values that `{name}` reads more than once.", layer) for layer in layers.earlier]
            parts.append((comment, layers.last))
        names = [*(f"before_{name}_{position}" for position in range(1, len(parts))), name]
        sources = [source, *map(self.sql.name, names)]
        return [
            self.adding(each, words, read, part.items())
            for each, read, (words, part) in zip(names, sources, parts, strict=False)
        ]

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
