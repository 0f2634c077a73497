"""Keeps an XML file's records in a temporary file, as its columns are known only at its end."""

import marshal
import weakref
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter
from tempfile import SpooledTemporaryFile
from typing import Any

from lxml import etree

from loadstone.model.job import ReadOptions
from loadstone.readers.base import Record
from loadstone.readers.rows import null_texts
from loadstone.readers.xml.shape import NOT_DATA, SPACE, Node, NodeBuilder, Renderer
from loadstone.readers.xml.stream import Element, local_name

_IN_MEMORY_BYTES = 1 << 18
_MOST_LAYOUTS = 1000
# What an entry holds, where that is not the texts of a flat record in the layout of that number.
_NODE, _PROBLEM = -1, -2
_TAG = attrgetter("tag")
_IS_NOT_FLAT = etree.XPath("boolean(*/text() | */*/* | */*/@*)")

Entry = tuple[int, int, Any]  # a record's line, its layout's number and its content
Layout = tuple[str, ...]  # a flat record's attributes, an empty name, and its children's tags


class Spool:
    def __init__(self) -> None:
        self.nodes = NodeBuilder()
        self.count = 0
        self._layouts: dict[Layout, int] = {}
        self._entries: list[Entry] = []
        self._sizes: list[int] = []
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, line: int, element: Element) -> None:
        self._entries.append((line, _NODE, self.nodes.node(element, line)))

    def add_malformed(self, line: int, raw: str, problem: str) -> None:
        self._entries.append((line, _PROBLEM, (raw, problem)))

    def add_batch(self, batch: Sequence[tuple[int, Element]]) -> None:
        """Takes the records out of their document, to ask of all at once whether they are flat."""
        first = batch[0][1]
        holder = first.makeelement("_", nsmap=first.nsmap)
        holder.extend(element for _, element in batch)
        add = self.add if _IS_NOT_FLAT(holder) else self._add_flat
        for line, element in batch:
            add(line, element)

    def _add_flat(self, line: int, element: Element) -> None:
        """For a record with no text of its own, whose children hold nothing but text."""
        children = element[:]
        layout = (*element.keys(), "", *map(_TAG, children))
        if (number := self._layouts.get(layout)) is None:
            self.add(line, element)
            self._learn(layout)
        else:
            texts = [*element.values(), *[child.text or "" for child in children]]
            self._entries.append((line, number, texts))

    def _learn(self, layout: Layout) -> None:
        children = [local_name(tag) for tag in layout[layout.index("") + 1 :]]
        is_plain = len(set(children)) == len(children) and NOT_DATA.isdisjoint(layout)
        if is_plain and len(self._layouts) < _MOST_LAYOUTS:
            self._layouts[layout] = len(self._layouts)
            for name in children:
                self.nodes.shape.children[name].has_text = True

    def flush(self) -> None:
        if self._entries:
            self._sizes.append(self._file.write(marshal.dumps(self._entries)))
            self.count += len(self._entries)
            self._entries = []

    def replay(self, options: ReadOptions) -> Iterator[Record]:
        nulls = frozenset(null_texts(options))
        padding = SPACE if options.trim else ""
        renderer = Renderer(
            self.nodes.shape,
            lambda text: None if text is None or (text := text.strip(padding)) in nulls else text,
        )
        layouts, paddings = list(self._layouts), repeat(padding)
        pickers = [self._picker(layout) for layout in layouts]
        for line, number, content in self._stored():
            if number == _PROBLEM:
                yield Record(line, (), *content)
            elif number == _NODE:
                yield Record(line, renderer.row(content))
            elif pick := pickers[number]:
                texts = [*map(str.strip, content, paddings), None]
                if not nulls.isdisjoint(texts):
                    texts = [None if text in nulls else text for text in texts]
                yield Record(line, pick(texts))
            else:
                yield Record(line, renderer.row(_node(layouts[number], content)))

    def _picker(self, layout: Layout) -> Callable[[list[str | None]], Sequence[str | None]] | None:
        """Puts a layout's texts, then a NULL, in column order. None where one belongs in a nested column."""
        null = len(layout) - 1
        places = Renderer(self.nodes.shape, lambda place: place).values(_node(layout, range(null)))
        if len(places) < 2 or not all(place is None or type(place) is int for place in places):
            return None
        return itemgetter(*(null if place is None else place for place in places))

    def _stored(self) -> Iterator[Entry]:
        offset = 0
        for size in self._sizes:
            self._file.seek(offset)
            offset += size
            yield from marshal.loads(self._file.read(size))


def _node(layout: Layout, texts: Sequence[Any]) -> Node:
    cut = layout.index("")
    children = zip(layout[cut + 1 :], texts[cut:], strict=True)
    attributes = dict(zip(layout[:cut], texts[:cut], strict=True))
    return None, attributes, {local_name(tag): [(text, {}, {})] for tag, text in children}
