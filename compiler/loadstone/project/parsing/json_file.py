"""Reads a project's JSON files. Lines are worked out only when a mistake needs one."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from loadstone.core.errors import Diagnostic, KeyPath, Place, ProjectError
from loadstone.project.parsing.yaml_file import FileText

_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[\[\]{}]|[^\s\[\]{},"]+')
_MOST_LEVELS = 20  # No mistake points deeper.
_SHOWN_AROUND = 70


class Number(str):
    """A JSON number, with the digits that were written."""

    __slots__ = ()


@dataclass
class JsonFile:
    name: str
    text: str
    data: Any = None
    repeats: list[Diagnostic] = field(default_factory=list)  # keys that one object has twice

    def place(self, path: KeyPath) -> Place:
        """The line of a key or item, or of the nearest one above it that is written."""
        starts = self._starts
        while path not in starts:
            path = path[:-1]
        return self.place_at(*starts[path][-1])

    def place_at(self, line: int, offset: int) -> Place:
        # A program may write the whole file on one line, so the excerpt starts near the spot.
        before = self.text[max(0, offset - _SHOWN_AROUND) : offset]
        is_cut = offset > _SHOWN_AROUND and "\n" not in before
        shown = "..." * is_cut + before.rpartition("\n")[2] + self.text[offset : offset + 200]
        return Place(self.name, line, FileText(self.name, shown).place(1).excerpt)

    def repeated_keys(self) -> list[Diagnostic]:
        repeated = {path for path, starts in self._starts.items() if len(starts) > 1}
        return [
            Diagnostic(f"the key `{path[-1]}` is repeated", self.place(path), "keep one")
            for path in self._starts
            if path in repeated and path[:-1] not in repeated
        ]

    @cached_property
    def _starts(self) -> dict[KeyPath, list[tuple[int, int]]]:
        """The line and offset of each key and item."""
        starts: dict[KeyPath, list[tuple[int, int]]] = {}
        path: list[str | int] = []
        line, counted = 1, 0
        for token in _TOKEN.finditer(self.text):
            line += self.text.count("\n", counted, token.start())
            counted = token.start()
            if token[0] in ("]", "}"):
                path.pop()
                continue
            if token[2]:
                path[-1] = json.loads(token[1], strict=False)
            elif path and isinstance(path[-1], int):
                path[-1] += 1
            if len(path) <= _MOST_LEVELS and (token[2] or not path or isinstance(path[-1], int)):
                starts.setdefault(tuple(path), []).append((line, counted))
            if token[0] in ("[", "{"):
                path.append(-1 if token[0] == "[" else "")
        return starts


def parse_json(text: str, name: str) -> JsonFile:
    """Raises ProjectError where the text is no JSON."""
    file = JsonFile(name, text.removeprefix("\ufeff"))
    has_repeats = False

    def build(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal has_repeats
        built = dict(pairs)
        has_repeats |= len(built) < len(pairs)
        return built

    try:
        file.data = json.loads(
            file.text,
            object_pairs_hook=build,
            parse_int=Number,
            parse_float=Number,
            parse_constant=str,
            strict=False,
        )
    except json.JSONDecodeError as error:
        cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
        message = f"not valid JSON at line {error.lineno}, column {error.colno}: {cause}"
        fix = "write names and text in double quotes, with commas only between items, and no comments"
        if not file.text.strip():
            message, fix = "the file is empty", "fill it in, or remove it"
        raise ProjectError([Diagnostic(message, file.place_at(error.lineno, error.pos), fix)]) from None
    except RecursionError:
        raise ProjectError([Diagnostic("the JSON is nested too deeply", Place(name, 1))]) from None
    if has_repeats:
        file.repeats = file.repeated_keys()
    return file
