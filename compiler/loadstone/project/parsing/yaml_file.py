"""Reads YAML with the line of each entry, and each scalar as typed: `no`, `007` and `1.50` stay so."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from loadstone.core.errors import Diagnostic, KeyPath, Origin, Place, ProjectError
from loadstone.core.globbing import ABSENT, is_broken_link
from loadstone.core.secrets import mask_urls
from loadstone.model.fields import BROKEN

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


MAX_BYTES = 1 << 20
MAX_DEPTH = 100
SUFFIXES = (".yml", ".yaml")

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_TOO_DEEP = f"the file is nested over {MAX_DEPTH} levels deep"
_QUOTE_JINJA = "quote a value that holds Jinja, as in \"{{ var('name') }}\""


@dataclass(frozen=True)
class YamlFile:
    file: FileText
    data: Any

    @property
    def origin(self) -> Origin:
        return origin_of(self.data, self.file)


def find_yaml(folder: Path, stem: str) -> Path | None:
    """Also gives a file that may be there, behind a broken link or in a closed folder. Reading says why."""
    return next(filter(_may_be_file, (folder / f"{stem}{suffix}" for suffix in SUFFIXES)), None)


def _may_be_file(path: Path) -> bool:
    try:
        return not stat.S_ISDIR(path.lstat().st_mode)
    except OSError as error:
        return error.errno not in ABSENT or is_broken_link(path.parent)


def resolve_path(root: Path, text: str) -> Path:
    """A path as a project file spells it. Unlike pathlib, this raises nothing at `~nobody` or a link loop."""
    return Path(os.path.realpath(root / os.path.expanduser(text)))  # noqa: PTH111


def shown_path(path: Path, root: Path) -> str:
    return path.as_posix().removeprefix(f"{root.as_posix()}/")


def read_text(path: Path, name: str, most: int = MAX_BYTES) -> str:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise ProjectError([Diagnostic("cannot be read: it is no regular file", Place(name))])
        if status.st_size > most:
            raise ProjectError([_too_large(Place(name), most)])
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        place = Place(name, error.object.count(b"\n", 0, error.start) + 1)
        raise ProjectError([Diagnostic("the file is not UTF-8", place, "save it as UTF-8")]) from None
    except OSError as error:
        cause = (
            f"a link to {path.readlink()}, which does not exist" if is_broken_link(path) else error.strerror
        )
        raise ProjectError([Diagnostic(f"cannot be read: {cause}", Place(name))]) from None


def read_yaml(path: Path, root: Path, diagnostics: list[Diagnostic], *, is_secret: bool = False) -> YamlFile:
    name = shown_path(path, root)
    return parse_yaml(read_text(path, name), name, diagnostics, is_secret=is_secret)


def parse_yaml(
    text: str, name: str, diagnostics: list[Diagnostic], *, is_secret: bool = False, most: int = MAX_BYTES
) -> YamlFile:
    """Adds the mistakes that it can read past to `diagnostics`, and raises ProjectError at any other."""
    file = FileText(name, "" if is_secret else text)
    notes: list[Diagnostic] = []
    try:
        data = _Composer(file, notes, most).compose(text)
    except yaml.MarkedYAMLError as error:
        fatal = _syntax_diagnostic(error, file, text)
        raise ProjectError([*(note for note in notes if note.place != fatal.place), fatal]) from None
    except (yaml.YAMLError, UnicodeEncodeError):
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        place = file.place(text.count("\n", 0, control.start() if control else 0) + 1)
        message = "the file holds a NUL or another control character"
        raise ProjectError([Diagnostic(message, place, "remove it, and save the file as UTF-8")]) from None
    diagnostics += notes
    return YamlFile(file, data)


def _too_large(place: Place, most: int) -> Diagnostic:
    message = f"the file is over the limit of {most >> 20} MiB, with its aliases expanded"
    return Diagnostic(message, place, "split it, or keep long lists in a table")


def _syntax_diagnostic(error: yaml.MarkedYAMLError, file: FileText, text: str) -> Diagnostic:
    problem = f"{error.problem} {error.context or ''}".strip()
    mark = error.problem_mark
    # An open quote or bracket is noticed far below the line that opened it.
    if error.context_mark and re.search("flow|quoted|simple key", error.context or ""):
        mark = error.context_mark
    number = min(mark.line, text.rstrip().count("\n")) + 1 if mark else 1
    line = "".join(text.split("\n")[number - 1 : number])
    if "\t" in line[: len(line) - len(line.lstrip())]:
        problem, fix = "the line is indented with a tab", "indent with spaces"
    elif "depth" in problem:
        problem, fix = _TOO_DEEP, "flatten it"
    elif "escape" in problem or "hexdecimal" in problem:
        fix = "put a value that holds a backslash in single quotes"
    elif re.search(r"\{[{%]", re.sub(r"\"[^\"]*\"", "", line)):
        fix = _QUOTE_JINJA
    else:
        fix = "check indentation and brackets; quote a value that starts with punctuation or holds `: `"
    return Diagnostic(f"this is not valid YAML: {problem}", file.place(number), fix)


class _Composer:
    """Builds the tree from the parser's events, which keeps depth and size in hand."""

    def __init__(self, file: FileText, diagnostics: list[Diagnostic], most: int) -> None:
        self.file = file
        self.diagnostics = diagnostics
        self.most = most
        self.size = 0
        self.deepest = 0
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # The value, its size and its depth.

    def compose(self, text: str) -> Any:
        self.next_event = LOADER(text).get_event
        self.next_event()
        if isinstance(self.next_event(), yaml.StreamEndEvent):
            return None
        first = self.next_event()
        data = None if _is_null(first) else self._node(first, 0)
        self.next_event()
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and not _is_null(event):
                raise self._error(event, "the file holds a second YAML document", "give each its own file")
        return data

    def _error(self, event: Any, message: str, fix: str) -> ProjectError:
        return ProjectError([Diagnostic(message, self.file.place(event.start_mark.line + 1), fix)])

    def _note(self, event: Any, message: str, fix: str) -> None:
        self.diagnostics.extend(self._error(event, message, fix).diagnostics)

    def _node(self, event: Any, depth: int) -> Any:
        kind, start = type(event), self.size
        value: Any
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            self._note(event, "YAML reads a word that starts with `!` as a tag", "quote the value")
        if kind is yaml.ScalarEvent:
            self.size += len(event.value) + 1
            value, levels = Plain(event.value) if event.implicit[0] else event.value, 0
        else:
            self._check_depth(event, depth + 1)
            self.size += 1
            outer_deepest, self.deepest = self.deepest, depth + 1
            value = (
                self._mapping(event, depth + 1) if kind is yaml.MappingStartEvent else self._list(depth + 1)
            )
            levels, self.deepest = self.deepest - depth, max(outer_deepest, self.deepest)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - start, levels
        return value

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP, "flatten it")

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self._error(
                event, "this alias has no anchor above it", "quote a value that starts with `*`"
            )
        value, size, levels = self.anchors[event.anchor]
        self._check_depth(event, depth + levels)
        self.deepest = max(self.deepest, depth + levels)
        self.size += size
        if self.size > self.most:
            raise ProjectError([_too_large(self.file.place(event.start_mark.line + 1), self.most)])
        return value

    def _list(self, depth: int) -> Seq:
        items = Seq()
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.marks[len(items)] = Mark(self.file, event.start_mark.line + 1)
            items.append(self._node(event, depth))
        return items

    def _mapping(self, start: Any, depth: int) -> Any:
        entries = Map()
        merged: set[str] = set()  # Keys that came by `<<`, which the mapping's own may still replace.
        is_broken = False
        cut_key = None  # The key whose value a comma has cut inside brackets.
        while type(key_event := self.next_event()) is not yaml.MappingEndEvent:
            key = self._node(key_event, depth)
            value = self._node(value_event := self.next_event(), depth)
            is_null = is_null_word(value)
            mark = Mark(self.file, key_event.start_mark.line + 1, str(value) if is_null else None)
            if not isinstance(key, str):
                self._note(key_event, "YAML reads this as a mapping inside a mapping", _QUOTE_JINJA)
                is_broken = True
            elif cut_key is not None and mark.null_spelling == "":
                cut_key = self._rejoin(entries, cut_key, key, key_event)
            elif key == "<<" and type(key) is Plain:
                merged.update(self._merge(entries, value, value_event))
            elif key in entries and key not in merged:
                message = f"the key `{key}` is repeated; it is also on line {entries.marks[key].line}"
                self._note(key_event, message, "keep one, or join the two")
            else:
                merged.discard(key)
                entries.put(str(key), None if is_null else value, mark)
                cut_key = str(key) if start.flow_style and _has_open_bracket(value) else None
        return BROKEN if is_broken else entries

    def _rejoin(self, entries: Map, cut_key: str, piece: str, event: Any) -> str | None:
        whole = entries[cut_key] = Plain(f"{entries[cut_key]},{piece}")
        if _has_open_bracket(whole):
            return cut_key
        shown = f': {cut_key}: "{whole}"' if self.file.text else ""
        self._note(
            event, f"inside {{ }}, YAML splits the value of `{cut_key}` at its comma", f"quote it{shown}"
        )
        return None

    def _merge(self, entries: Map, value: Any, event: Any) -> Iterator[str]:
        for other in value if isinstance(value, list) else [value]:
            if not isinstance(other, Map):
                self._note(event, "`<<` takes a mapping, or a list of them", "write `<<: *anchor`")
                continue
            for key, each in other.items():
                if key not in entries:
                    entries.put(key, each, other.marks[key])
                    yield key


def is_null_word(value: Any) -> bool:
    return type(value) is Plain and value in _NULLS


def _is_null(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and event.implicit[0] and event.value in _NULLS


def _has_open_bracket(value: Any) -> bool:
    return type(value) is Plain and value.count("(") > value.count(")")
