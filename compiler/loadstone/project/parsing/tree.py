"""Mappings and lists that remember the line of each entry, through merging and rendering."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from loadstone.core.errors import Place
from loadstone.core.secrets import mask_urls
from loadstone.model.job import KeyPath, Origin

_LONGEST_EXCERPT = 160


@dataclass(frozen=True)
class FileText:
    name: str
    text: str = ""  # Empty where no line may be shown.

    @cached_property
    def _lines(self) -> list[str]:
        return re.split("\r\n|[\n\r\x85\u2028\u2029]", self.text)

    def place(self, line: int) -> Place:
        text = self._lines[line - 1] if line <= len(self._lines) else ""
        excerpt = mask_urls(text)[: _LONGEST_EXCERPT + 1].rstrip()
        if len(excerpt) > _LONGEST_EXCERPT:
            excerpt = excerpt[:_LONGEST_EXCERPT] + "..."
        return Place(self.name, line, "".join(each if each.isprintable() else " " for each in excerpt))


class Mark(NamedTuple):
    file: FileText
    line: int
    null_spelling: str | None = None  # How a null was typed: `null`, `NULL`, `~` or nothing.

    @property
    def place(self) -> Place:
        return self.file.place(self.line)


class Plain(str):
    """A scalar that was typed without quotes, so it may also be read as a number or a flag."""

    __slots__ = ()


class Map(dict[str, Any]):
    __slots__ = ("marks",)

    def __init__(self) -> None:
        self.marks: dict[Any, Mark] = {}

    def put(self, key: str, value: Any, mark: Mark | None) -> None:
        self[key] = value
        if mark:
            self.marks[key] = mark


class Seq(list[Any]):
    __slots__ = ("marks",)

    def __init__(self, items: Iterable[Any] = (), like: object = None) -> None:
        super().__init__(items)
        self.marks: dict[Any, Mark] = like.marks if isinstance(like, Seq) else {}


def mark_of(node: object, key: str | int) -> Mark | None:
    return node.marks.get(key) if isinstance(node, Map | Seq) else None


def find_mark(tree: Any, path: KeyPath) -> Mark | None:
    """The mark of a key, or of the nearest key above it that is written."""
    mark = None
    for key in path:
        if isinstance(key, int) and not isinstance(tree, list):
            continue  # One value stands for a list of one.
        if not (
            key in tree if isinstance(tree, dict) else isinstance(tree, list) and key in range(len(tree))
        ):
            break
        mark, tree = mark_of(tree, key) or mark, tree[key]
    return mark


def origin_of(tree: Any, file: FileText) -> Origin:
    return Origin(file.name, lambda path: (find_mark(tree, path) or Mark(file, 1)).place)
