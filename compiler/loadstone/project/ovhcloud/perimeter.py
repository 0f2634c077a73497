"""`perimeter` and `segmentation`, as predicates on the source's rows."""

from collections.abc import Callable, Collection, Iterator, Mapping

from sqlglot import exp

from loadstone.core.names import TableName
from loadstone.project.ovhcloud.document import Node
from loadstone.project.ovhcloud.endpoints import is_address, split_address, table_name
from loadstone.project.ovhcloud.expressions import GRAMMAR, Operand, parse_formula, quoted_name, write_formula
from loadstone.project.ovhcloud.rules import is_one_of

SECTIONS = ("perimeter", "segmentation")
# The batch's size, under both of the platform's spellings, changes no row.
_KEYS = (
    "active",
    "type",
    "var_name",
    "values",
    "attribute",
    "attribute_type",
    "object",
    "chunksize",
    "chuncksize",
)
_ONLY_BATCHING = ("lines", "auto", "automatic")
_ADDRESS = "dwh/<database>/<table>/<attribute>"


def plain_name(name: str) -> str:
    """Quoted only where it must be, so that it matches in the engine's own letter case."""
    return exp.to_identifier(name).sql(GRAMMAR)


def table_sql(table: TableName) -> str:
    return ".".join(map(plain_name, table.parts))


def perimeters(
    homes: Collection[Node],
    source_names: Collection[str],
    folders: Mapping[str, str],
    find: Callable[[str], Operand],
) -> Iterator[tuple[str, Node]]:
    for section in (home[key] for home in homes for key in SECTIONS):
        if not section or not section.is_object() or not section["active"].flag(default=True):
            continue
        kind = section["type"].required_text("predefined_set").lower()
        if kind in _ONLY_BATCHING and section.path[-1] == "segmentation":
            section.ignore()
        elif kind in ("predefined_set", "dwh_attributes"):
            section.pass_over(besides=_KEYS)
            name = section["var_name"]
            value = _value(name, name.required_text("<attribute>"), source_names, find)
            values = section["values"]
            is_list = isinstance(values.value, list)
            addresses = [item for item in values.items() if is_list and is_address(item.text())]
            if kind == "predefined_set" or (is_list and not addresses):
                yield _in_set(value, values), section
                continue
            nodes = values.items() if is_list else [values]
            queries = (_reference(section, node, folders, as_text=value.is_text) for node in nodes)
            if tests := [f"{value.sql} IN ({query})" for query in queries if query]:
                yield " OR ".join(tests), section
        elif kind:
            message = f"{section.title} of type `{kind}` would change the rows, and is not supported"
            section["type"].refuse(message, "use predefined_set or dwh_attributes, or set `active` to false")


def _value(node: Node, text: str, source_names: Collection[str], find: Callable[[str], Operand]) -> Operand:
    """An attribute's name, or a formula."""
    formula = text if {"(", "."} & set(text) else quoted_name(text or "_")
    root = parse_formula(node, formula, source_names)
    if root is None or isinstance(root.this, exp.Column):
        return find(root.this.name if root else text)
    return Operand(f"({write_formula(root, find)})")


def _in_set(value: Operand, values: Node) -> str:
    if not values:
        values.refuse(
            f"{values.title} is empty, so no row would load", "list the values, or set `active` to false"
        )
    return is_one_of(value, [item.text() for item in values.items()])


def _reference(section: Node, node: Node, folders: Mapping[str, str], *, as_text: bool) -> str | None:
    """The query that lists the allowed values."""
    if not node and section["object"]:
        node = section["object"]
        database, _, table = node.text().removeprefix("dwh/").replace("/", ".", 1).partition(".")
        attribute = section["attribute"].text()
    elif address := split_address(node, _ADDRESS):
        database, (table, _, attribute) = address[0], address[1].partition("/")
        attribute = attribute or section["attribute"].text()
    else:
        return None
    if database in folders:
        node.refuse(f"{node.title} names a file", "load that file into a table first, and name the table")
    elif not table or not attribute:
        node.refuse(f"{node.title} names no table and attribute", f'write "values": "{_ADDRESS}"')
    else:
        value = _value(node, attribute, (table.lower(),), lambda name: Operand(plain_name(name)))
        return f"SELECT {value.text if as_text else value.sql} FROM {table_sql(table_name(database, table))}"
    return None
