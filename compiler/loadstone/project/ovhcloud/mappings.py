"""`params.schema`: where each destination attribute comes from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlglot import exp

from loadstone.core.names import TableName
from loadstone.model.user_sql import own_nodes
from loadstone.project.ovhcloud.document import Node
from loadstone.project.ovhcloud.expressions import Operand, parse_formula, write_formula
from loadstone.project.ovhcloud.perimeter import plain_name, table_sql

_TYPES = ("default", "replace", "sql")
_OPERATIONS = ("SELECT", "SUM", "MIN", "MAX", "AVG", "COUNT")
_KEYS = ("type", "table", "attribute", "operation", "value", "sql")


@dataclass(frozen=True)
class Mapped:
    """A copy of `attribute`, a `formula`, or with neither the constant `value`. `node` is its JSON key."""

    name: str
    node: Node
    attribute: str | None = None
    formula: exp.Expr | None = None
    value: str | None = None

    @property
    def aggregates(self) -> bool:
        found = own_nodes(self.formula) if self.formula else ()
        return any(isinstance(node, exp.AggFunc) and not node.find_ancestor(exp.Window) for node in found)


def read_mappings(schema: Node, source_names: Collection[str]) -> list[Mapped]:
    schema.becomes("columns")
    if not schema:
        example = '"schema": {"id": {"type": "default", "attribute": "id"}}'
        schema.refuse("`schema` maps no attribute, so nothing would be written", f"add {example}")
    names = schema.value if schema and schema.is_object() else ()
    return [_read(name, schema[name], source_names) for name in names if schema[name].is_object()]


def _read(name: str, entry: Node, source_names: Collection[str]) -> Mapped:
    entry.becomes("columns", name)
    entry.pass_over(besides=_KEYS)
    implied = "sql" if entry["sql"] else "replace" if entry["value"] and not entry["attribute"] else "default"
    kind = entry["type"].choice(_TYPES, implied)
    if kind == "replace":
        node = entry["value"]
        if not node.is_written:
            node.refuse(f"{node.title} is missing", 'add "value", or null for none')
        return Mapped(name, node, value=None if node.value is None else node.text())
    if kind == "sql":
        node = entry["sql"]
        text = node.required_text("<expression>")
        return Mapped(name, node, formula=parse_formula(node, text, source_names) if text else None)
    node = entry["attribute"]
    attribute = (node.required_text(name) if node.is_written else name) if kind else name
    operation = entry["operation"].choice(_OPERATIONS, "SELECT")
    if operation in ("SELECT", None):
        return Mapped(name, node, attribute)
    argument = exp.Star() if attribute == "*" else exp.column(attribute)
    return Mapped(name, entry["operation"], formula=exp.Paren(this=exp.func(str(operation), argument)))


class Grouping:
    """The query of an action that aggregates. `find` notes each attribute that it reads."""

    def __init__(self, tables: Sequence[TableName]) -> None:
        self._tables = tables
        self._attributes: dict[str, str] = {}

    def find(self, name: str) -> Operand:
        return Operand(self._attributes.setdefault(name.lower(), plain_name(name)))

    def query(self, mappings: Sequence[Mapped], predicates: Sequence[str]) -> str:
        selected, groups = [], []
        for mapped in mappings:
            if mapped.formula:
                sql = write_formula(mapped.formula, self.find, as_column=True)
            elif mapped.attribute:
                sql = self.find(mapped.attribute).sql
            else:
                continue
            selected.append(f"{sql} AS {plain_name(mapped.name)}")
            if not mapped.aggregates and (mapped.formula is None or mapped.formula.find(exp.Column)):
                groups.append(sql)
        query = f"SELECT {', '.join(selected)} FROM {self._rows()}"
        if predicates:
            query += " WHERE " + " AND ".join(f"({predicate})" for predicate in predicates)
        return f"{query} GROUP BY {', '.join(dict.fromkeys(groups))}" if groups else query

    def _rows(self) -> str:
        if len(self._tables) == 1:
            return table_sql(self._tables[0])
        columns = ", ".join(self._attributes.values()) or "1 AS one"
        stacked = " UNION ALL ".join(f"SELECT {columns} FROM {table_sql(table)}" for table in self._tables)
        return f"({stacked}) AS stacked"
