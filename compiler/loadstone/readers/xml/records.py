"""What the records of an XML file hold between them, and each as columns or JSON.

A flat record is kept as its texts alone, not as a node. The `xml` benchmark justifies that.
"""

import json
import marshal
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from operator import attrgetter, itemgetter
from tempfile import SpooledTemporaryFile
from typing import Any

from lxml import etree

from loadstone.core.datatypes import NESTED_KINDS, VARIANT
from loadstone.core.errors import ReadError
from loadstone.core.names import free_name, normalize
from loadstone.model.reading import ReadOptions
from loadstone.readers.base import (
    MAX_COLUMNS,
    MAX_NESTING,
    FileColumn,
    Record,
    TooDeepError,
    check_column_count,
)
from loadstone.readers.rows import null_texts
from loadstone.readers.spool import close_with
from loadstone.readers.xml.runs import INDENT, MOST_FIELDS, TEXT, VALUE, Run, record_pattern
from loadstone.readers.xml.stream import Batch, Element, local_name

SPACE = " \t\r\n"
_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_NIL = f"{_INSTANCE}nil"
_NOT_DATA = frozenset({_NIL, f"{_INSTANCE}schemaLocation", f"{_INSTANCE}noNamespaceSchemaLocation"})
_MOST_PATHS = 25 * MAX_COLUMNS
as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

# An element as plain values that `marshal` can store: its text, attributes, and children by name.
Node = tuple[str | None, dict[str, str], dict[str, list["Node"]]]
Clean = Callable[[str | None], str | None]
_ABSENT: Node = (None, {}, {})

_IN_MEMORY_BYTES = 1 << 18
_MOST_LAYOUTS = 1000
# What an entry holds, where that is not the texts of flat records in the layout of that number.
_NODE, _PROBLEM = -1, -2
_TAG = attrgetter("tag")
_IS_NOT_FLAT = etree.XPath("boolean(*[not(*)]/text() | */text()[normalize-space()] | */*/* | */*/@*)")
# Not `<a-->`, which ends a comment. Nor `</é>`, whose columns the parser counts in bytes.
_PLAIN_NAME = re.compile(r"[\w.-]*\w", re.ASCII)

Entry = tuple[list[int], int, Any]  # the lines of records, their layout's number and their content
Layout = tuple[str, ...]  # a flat record's attributes, an empty name, and its children's tags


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


class _NodeBuilder:
    """Turns elements into nodes, and learns their shape on the way."""

    def __init__(self) -> None:
        self.shape = Shape()
        self._paths = 0

    def node(self, element: Element, shape: Shape, line: int, level: int = 1) -> Node:
        text = element.text or ""
        attributes = {}
        check_column_count(len(element.keys()))  # before `items`, whose time is quadratic
        for key, value in element.items():
            if key not in _NOT_DATA:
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
            children.setdefault(name, []).append(self.node(child, inner, line, level + 1))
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
    keys = _keys(shape, record_name)
    found = tuple(
        FileColumn(name, VARIANT, NESTED_KINDS) if nested else FileColumn(name) for name, nested in keys
    )
    check_column_count(len(found))
    return found


def _holds_text(shape: Shape) -> bool:
    return shape.has_text or not (shape.attributes or shape.children)


def _keys(shape: Shape, text_key: str) -> Iterator[tuple[str, bool]]:
    """The name of each value that `_Renderer.values` gives, and whether it is nested."""
    if _holds_text(shape):
        yield text_key, False
    for name in shape.attributes.values():
        yield name, False
    for name, child in shape.children.items():
        yield name, child.is_nested
        if not child.is_nested:
            for attribute in child.attributes.values():
                yield f"{name}_{attribute}", False


class _Renderer:
    """Gives the values of the nodes of one shape, once that shape is known in full."""

    def __init__(self, shape: Shape, clean: Clean) -> None:
        self._shape = shape
        self._clean = clean
        self._holds_text = _holds_text(shape)
        self._children = [(name, child, _Renderer(child, clean)) for name, child in shape.children.items()]
        keys: dict[str, None] = {}
        for key, _ in _keys(shape, "value"):
            keys[free_name(key, keys)] = None
        self._keys = list(keys)

    def row(self, node: Node) -> list[str | None]:
        return [
            value if value is None or type(value) is str else as_json(value) for value in self.values(node)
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


class RecordStore:
    """Keeps the records in a temporary file, as the columns are known only at the end of the XML."""

    def __init__(self) -> None:
        self._builder = _NodeBuilder()
        self.shape = self._builder.shape
        self.count = 0
        self._layouts: dict[Layout, int] = {}
        self._widest: Layout = ("",)  # of those that a pattern can spell
        self._entries: list[Entry] = []
        self._sizes: list[int] = []
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        close_with(self, self._file)

    def add(self, line: int, element: Element) -> None:
        self._entries.append(([line], _NODE, self._builder.node(element, self.shape, line)))

    def add_malformed(self, line: int, raw: str, problem: str) -> None:
        self._entries.append(([line], _PROBLEM, (raw, problem)))

    def run_pattern(self, name: str, *, indented: bool) -> re.Pattern[str] | None:
        """For the runs of the next batch."""
        return _pattern(name, self._widest, INDENT if indented else "")

    def add_batch(self, batch: Batch) -> None:
        """Takes the records out of their document, to ask of all at once whether they are flat."""
        first, run_layout = batch[0][1], self._widest
        holder = first.makeelement("_", nsmap=first.nsmap)  # type: ignore[union-attr]
        holder.extend(record for _, record in batch if type(record) is not Run)
        add = self.add if _IS_NOT_FLAT(holder) else self._add_flat
        for line, record in batch:
            if type(record) is Run:
                self._entries.append((record.lines, self._layouts[run_layout], record.groups))
            else:
                add(line, record)

    def _add_flat(self, line: int, element: Element) -> None:
        """For a record with no text of its own, whose children hold nothing but text."""
        children = element[:]
        layout = (*element.keys(), "", *map(_TAG, children))
        if (number := self._layouts.get(layout)) is None:
            self.add(line, element)
            self._learn(layout)
            return
        if not self._entries or self._entries[-1][1] != number:
            self._entries.append(([], number, []))
        lines, _, texts = self._entries[-1]
        lines.append(line)
        texts += element.values()
        texts += [child.text or "" for child in children]

    def _learn(self, layout: Layout) -> None:
        children = [local_name(tag) for tag in layout[layout.index("") + 1 :]]
        is_plain = len(set(children)) == len(children) and _NOT_DATA.isdisjoint(layout)
        if is_plain and len(self._layouts) < _MOST_LAYOUTS:
            self._layouts[layout] = len(self._layouts)
            for name in children:
                self.shape.children[name].has_text = True
            names = (*layout[: layout.index("")], *children)
            if len(self._widest) <= len(names) <= MOST_FIELDS and all(map(_PLAIN_NAME.fullmatch, names)):
                self._widest = layout

    def flush(self) -> None:
        if self._entries:
            self._sizes.append(self._file.write(marshal.dumps(self._entries)))
            self.count += sum(len(lines) for lines, _, _ in self._entries)
            self._entries = []

    def replay(self, options: ReadOptions) -> Iterator[Record]:
        clean, clean_all = _cleaners(options)
        renderer = _Renderer(self.shape, clean)
        layouts = list(self._layouts)
        pickers = [self._picker(layout) for layout in layouts]
        for lines, number, content in self._stored():
            if number == _PROBLEM:
                yield Record(lines[0], (), *content)
            elif number == _NODE:
                yield Record(lines[0], renderer.row(content))
            elif pick := pickers[number]:
                yield from map(Record, lines, map(pick, _rows(layouts[number], clean_all(content))))
            else:
                for line, row in zip(lines, _rows(layouts[number], content), strict=False):
                    yield Record(line, renderer.row(_node(layouts[number], row[:-1])))

    def _picker(self, layout: Layout) -> Callable[[Sequence[str | None]], Sequence[str | None]] | None:
        """Puts a layout's texts, then a NULL, in column order. None where one belongs in a nested column."""
        null = len(layout) - 1
        places = _Renderer(self.shape, lambda place: place).values(_node(layout, range(null)))
        if len(places) < 2 or not all(place is None or type(place) is int for place in places):
            return None
        return itemgetter(*(null if place is None else place for place in places))

    def _stored(self) -> Iterator[Entry]:
        offset = 0
        for size in self._sizes:
            self._file.seek(offset)
            offset += size
            yield from marshal.loads(self._file.read(size))


def _cleaners(options: ReadOptions) -> tuple[Clean, Callable[[list[Any]], list[str | None]]]:
    """Functions that apply `trim` and `null_values` to one text, and to many."""
    nulls = frozenset(null_texts(options))
    padding = SPACE if options.trim else ""
    words = nulls - {""}

    def clean(text: str | None) -> str | None:
        return None if text is None or (text := text.strip(padding)) in nulls else text

    def clean_all(texts: list[Any]) -> list[str | None]:
        # Most need nothing, which takes a fraction of the time to see.
        if all(texts) and [*map(str.strip, texts)] == texts and (not words or words.isdisjoint(texts)):
            return texts
        return [*map(clean, texts)]

    return clean, clean_all


def _node(layout: Layout, texts: Sequence[Any]) -> Node:
    cut = layout.index("")
    children = zip(layout[cut + 1 :], texts[cut:], strict=True)
    attributes = dict(zip(layout[:cut], texts[:cut], strict=True))
    return None, attributes, {local_name(tag): [(text, {}, {})] for tag, text in children if text is not None}


def _rows(layout: Layout, texts: list[str | None]) -> Iterator[tuple[str | None, ...]]:
    """The texts of each record, then a NULL."""
    return zip(*[iter(texts)] * (len(layout) - 1), repeat(None))


@lru_cache(maxsize=16)
def _pattern(name: str, layout: Layout, indent: str) -> re.Pattern[str] | None:
    """For a flat record with no prefixes: all of a layout's attributes, and one or more of its children."""
    cut = layout.index("")
    if not (layout[cut + 1 :] and _PLAIN_NAME.fullmatch(name)):
        return None
    record, tags = re.escape(name), (re.escape(local_name(tag)) for tag in layout[cut + 1 :])
    attributes = "".join(f' {re.escape(key)}="({VALUE}*+)"' for key in layout[:cut])
    # An empty tag gives an empty text, and a child that is left out gives None.
    children = "".join(f"(?><{tag}(?:>| ?/>)((?<!/>){TEXT}*+|)(?:(?<=/>)|</{tag}>){indent}|)" for tag in tags)
    return record_pattern(f"<{record}{attributes}>{indent}(?!</){children}</{record}>")
