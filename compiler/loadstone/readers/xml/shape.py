"""What the records of an XML file hold between them, and one record as columns or JSON."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from loadstone.core.datatypes import VARIANT
from loadstone.core.errors import ReadError
from loadstone.core.names import free_name, normalize
from loadstone.readers.base import MAX_COLUMNS, MAX_NESTING, FileColumn, TooDeepError
from loadstone.readers.rows import check_column_count
from loadstone.readers.xml.stream import Element, local_name

SPACE = " \t\r\n"
_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_NIL = f"{_INSTANCE}nil"
NOT_DATA = frozenset({_NIL, f"{_INSTANCE}schemaLocation", f"{_INSTANCE}noNamespaceSchemaLocation"})
_MOST_PATHS = 25 * MAX_COLUMNS
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

# An element as plain values that `marshal` can store: its text, attributes, and children by name.
Node = tuple[str | None, dict[str, str], dict[str, list["Node"]]]
Clean = Callable[[str | None], str | None]
_ABSENT: Node = (None, {}, {})


@dataclass
class Shape:
    """All the elements at one path. One that repeats in any record is an array in every record."""

    attributes: dict[str, str] = field(default_factory=dict)  # each full name, and its local name
    children: dict[str, "Shape"] = field(default_factory=dict)
    has_text: bool = False
    repeats: bool = False

    @property
    def is_nested(self) -> bool:
        return self.repeats or bool(self.children)

    def expect_array(self, keys: Sequence[str], *, is_certain: bool) -> None:
        """Makes the elements at this path a list, even if no record has more than one of them."""
        shape = next(
            (child for name, child in self.children.items() if normalize(name) == normalize(keys[0])), None
        )
        for key in keys[1:]:
            shape = shape.children.get(key) if shape else None
        # A path that stops at a list's wrapper is a mistake, whose message names the list.
        if shape and (is_certain or not shape.is_only_a_list):
            shape.repeats = True

    @property
    def is_only_a_list(self) -> bool:
        return len(self.children) == 1 and any(child.repeats for child in self.children.values())


class NodeBuilder:
    """Turns elements into nodes, and learns their shape on the way."""

    def __init__(self) -> None:
        self.shape = Shape()
        self._paths = 0

    def node(self, element: Element, line: int) -> Node:
        return self._node(element, self.shape, line, 1)

    def _node(self, element: Element, shape: Shape, line: int, level: int) -> Node:
        text = element.text or ""
        attributes = {}
        check_column_count(len(element.keys()))  # before `items`, whose time is quadratic
        for key, value in element.items():
            if key not in NOT_DATA:
                attributes[key] = value
                if key not in shape.attributes:
                    shape.attributes[key] = local_name(key)
                    self._count_path()
            elif key == _NIL and value in ("true", "1") and not text:
                text = None
        children: dict[str, list[Node]] = {}
        is_mixed = False
        for child in element:
            if level > MAX_NESTING:
                raise TooDeepError(f"the record at line {line}")
            name = local_name(child.tag)
            if name not in shape.children:
                shape.children[name] = Shape()
                self._count_path()
            inner = shape.children[name]
            if name in children:
                inner.repeats = True
            children.setdefault(name, []).append(self._node(child, inner, line, level + 1))
            is_mixed = is_mixed or bool((child.tail or "").strip(SPACE))
        has_text = bool(text and text.strip(SPACE))
        if children:
            # Text around children is a sentence with markup, which reads right only whole.
            text = "".join(element.itertext()) if is_mixed or has_text else None
        shape.has_text |= has_text or is_mixed
        return text, attributes, children

    def _count_path(self) -> None:
        self._paths += 1
        check_column_count(len(self.shape.attributes) + len(self.shape.children))
        if self._paths > _MOST_PATHS:
            raise ReadError(f"the records hold more than {_MOST_PATHS:,} different paths, which is the limit")


def columns(shape: Shape, record_name: str) -> tuple[FileColumn, ...]:
    found = tuple(FileColumn(name, VARIANT if nested else None) for name, nested in _keys(shape, record_name))
    check_column_count(len(found))
    return found


def _holds_text(shape: Shape) -> bool:
    return shape.has_text or not (shape.attributes or shape.children)


def _keys(shape: Shape, text_key: str) -> Iterator[tuple[str, bool]]:
    """The name of each value that `Renderer.values` gives, and whether it is nested."""
    if _holds_text(shape):
        yield text_key, False
    for name in shape.attributes.values():
        yield name, False
    for name, child in shape.children.items():
        yield name, child.is_nested
        if not child.is_nested:
            for attribute in child.attributes.values():
                yield f"{name}_{attribute}", False


class Renderer:
    """Gives the values of the nodes of one shape, once that shape is known in full."""

    def __init__(self, shape: Shape, clean: Clean) -> None:
        self._shape = shape
        self._clean = clean
        self._holds_text = _holds_text(shape)
        self._children = [(name, child, Renderer(child, clean)) for name, child in shape.children.items()]
        keys: dict[str, None] = {}
        for key, _ in _keys(shape, "value"):
            keys[free_name(key, keys)] = None
        self._keys = list(keys)

    def row(self, node: Node) -> list[str | None]:
        return [
            value if value is None or type(value) is str else _as_json(value) for value in self.values(node)
        ]

    def values(self, node: Node) -> list[Any]:
        text, attributes, children = node
        clean = self._clean
        values: list[Any] = [clean(text)] if self._holds_text else []
        values += [clean(attributes.get(key)) for key in self._shape.attributes]
        for name, shape, renderer in self._children:
            nodes = children.get(name)
            if not shape.is_nested:
                text, attributes, _ = nodes[0] if nodes else _ABSENT
                values.append(clean(text))
                for key in shape.attributes:
                    values.append(clean(attributes.get(key)))
            elif not nodes:
                values.append(None)
            elif shape.repeats:
                values.append([renderer.nested(inner) for inner in nodes])
            else:
                values.append(renderer.nested(nodes[0]))
        return values

    def nested(self, node: Node) -> Any:
        if not (self._children or self._shape.attributes):
            return self._clean(node[0])
        pairs = zip(self._keys, self.values(node), strict=True)
        return {key: value for key, value in pairs if value is not None} or None
