"""The paths found in a sample of JSON documents, with every kind of value seen at each."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce

from loadstone.core.datatypes import JsonKind
from loadstone.core.errors import JobError
from loadstone.core.names import EACH, SourcePath, Step
from loadstone.readers.base import MAX_NESTING


class _Number(str):
    """A JSON number, with its digits as they were written."""

    __slots__ = ()


def _first_of_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Of a key that is repeated, a path reads the first value."""
    return dict(pairs) | dict(reversed(pairs))


_parse = json.JSONDecoder(parse_int=_Number, parse_float=_Number, object_pairs_hook=_first_of_each).decode


@dataclass
class PathNode:
    counts: Counter[JsonKind] = field(default_factory=Counter)
    texts: dict[JsonKind, list[str]] = field(default_factory=lambda: defaultdict(list))
    children: dict[Step, "PathNode"] = field(default_factory=dict)  # keys, and EACH for an array's elements

    def at(self, steps: SourcePath) -> "PathNode | None":
        node: PathNode | None = self
        for step in steps:
            node = node.children.get(step) if node else None
        return node

    def walk(self, path: SourcePath) -> Iterator[tuple[SourcePath, "PathNode"]]:
        yield path, self
        for step, child in self.children.items():
            yield from child.walk((*path, step))

    def _add(self, value: object, depth: int) -> None:
        if depth > MAX_NESTING:
            raise RecursionError
        if isinstance(value, dict):
            self.counts[JsonKind.OBJECT] += 1
            for key, item in value.items():
                self._child(key)._add(item, depth + 1)
        elif isinstance(value, list):
            self.counts[JsonKind.ARRAY] += 1
            for item in value:
                self._child(EACH)._add(item, depth + 1)
        elif isinstance(value, bool):
            self.counts[JsonKind.BOOLEAN] += 1
        elif isinstance(value, str):
            kind = JsonKind.NUMBER if isinstance(value, _Number) else JsonKind.TEXT
            self.counts[kind] += 1
            self.texts[kind].append(str(value))

    def _child(self, step: Step) -> "PathNode":
        if step not in self.children:
            self.children[step] = PathNode()
        return self.children[step]


def find_paths(column: str, documents: Iterable[str]) -> PathNode:
    """The tree of a variant column. Text that is no JSON is left out here, and rejected by the load."""
    root = PathNode()
    for document in documents:
        try:
            root._add(_parse(document), depth=0)
        except ValueError:
            continue
        except RecursionError:
            raise JobError(f"column `{column}` nests deeper than the limit of {MAX_NESTING} levels") from None
    return root


def search_paths(tree: PathNode, paths: Iterable[SourcePath], documents: Iterable[str], records: int) -> None:
    """Adds to the tree what stands at these paths, from the first records that have a value there."""
    wanted = dict.fromkeys(paths, records)
    for document in documents:
        try:
            parsed = _parse(document)
        except (ValueError, RecursionError):
            continue
        for steps in [*wanted]:
            if values := [value for value in _at(parsed, steps) if value is not None]:
                node = reduce(PathNode._child, steps, tree)
                for value in values:
                    with suppress(RecursionError):
                        node._add(value, len(steps))
                wanted[steps] -= 1
                if not wanted[steps]:
                    del wanted[steps]
        if not wanted:
            break


def _at(value: object, steps: SourcePath) -> Iterator[object]:
    if not steps:
        yield value
    elif isinstance(value, dict):
        yield from _at(value.get(steps[0]), steps[1:])
    elif isinstance(value, list) and steps[0] == EACH:
        yield from (found for item in value for found in _at(item, steps[1:]))
