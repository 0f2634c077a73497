"""Reads JSON Lines, with an object on each line, and JSON documents, where the records are in an array.

No benchmark covers the scan of a large array, and it gains little. But the scan stores nested values without
spaces, so reading such a file in Python would change their text.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loadstone.core.datatypes import JsonKind
from loadstone.core.errors import ReadError, closest, listing
from loadstone.core.names import EACH, SourcePath, parse_path, spell_path
from loadstone.model.reading import ReadOptions
from loadstone.readers.base import (
    MAX_COLUMNS,
    MAX_RECORD_BYTES,
    DocumentReader,
    FileColumn,
    Head,
    Record,
    Survey,
    TooLongError,
    one_record_warnings,
)
from loadstone.readers.footer import Cut, Tail
from loadstone.readers.json.cursor import BrokenJsonError, JsonCursor
from loadstone.readers.json.records import (
    KeyStats,
    Parsed,
    as_records,
    examine,
    parse_line,
    unindented,
)
from loadstone.readers.spool import new_file
from loadstone.readers.streams import UNDECODED, Encoding, open_text, size_of

if TYPE_CHECKING:
    from loadstone.readers.json.survey import LineStats

_SAMPLE_LINES = 1000
# Python reads a smaller file in the time that DuckDB takes to start.
NATIVE_FROM_BYTES = 128 * 1024

_BARE_COLUMN = "value"  # holds the elements of an array that has no objects
_SLASH_OUTSIDE_QUOTES = re.compile(r'/(?=[^"]*(?:"[^"]*"[^"]*)*$)')

Element = tuple[int, str, Any]  # its line, its text and its parsed value


class _JsonBase(DocumentReader):
    def _has_text(self, column: FileColumn) -> bool:
        return JsonKind.TEXT in column.kinds

    @staticmethod
    def allows_scan(options: ReadOptions) -> bool:
        return options.limit is None and not options.null_values

    @property
    def _is_worth_scanning(self) -> bool:
        return self.allows_scan(self.options) and size_of(self.path) >= NATIVE_FROM_BYTES

    @property
    def _scan_would_differ(self) -> bool:
        has_variants = any(column.type for column in self.head.columns)
        return bool(self._variants) or (self.expected.compares_variants and has_variants)


class JsonLinesReader(_JsonBase):
    """A broken line costs only itself."""

    @cached_property
    def _cut(self) -> Cut:
        if not self.options.footer:
            return Cut(self.path, ())
        return Tail(self.path, self.encoding, self.options, "").cut()

    @cached_property
    def footer(self) -> Sequence[str]:
        return self._cut.footer

    @cached_property
    def _own_head(self) -> Head:
        self._refuse_document()
        if self._line_stats:
            return Head(self._line_stats.keys.columns(), self.encoding.warnings)
        keys = KeyStats(self.options.null_values)
        for parsed in islice(self._parsed(), self.head_limit):
            keys.count(parsed.fields)
        return Head(keys.columns(), self.encoding.warnings)

    def records(self) -> Iterator[Record]:
        parsed = islice(self._parsed(), self.options.limit)
        return as_records(parsed, self.head.columns, self.options.null_values)

    def survey(self, scratch: Path) -> Survey | None:
        stats = self._line_stats if self.head.columns and not self._scan_would_differ else None
        return stats.survey(scratch) if stats else None

    def survey_closely(self, scratch: Path) -> Survey | None:
        stats = None if self._scan_would_differ else self._look(closely=True)
        return stats.survey(scratch) if stats and stats.keys.columns() == self.head.columns else None

    @cached_property
    def _line_stats(self) -> "LineStats | None":
        return self._look(closely=False)

    def _look(self, *, closely: bool) -> "LineStats | None":
        if not (self.encoding.is_utf8 and self._is_worth_scanning):
            return None
        from loadstone.readers.json.survey import line_stats

        return line_stats(self._cut.body, self.encoding, closely=closely)

    def _refuse_document(self) -> None:
        if self.options.records:
            raise ReadError(
                "each line of JSON Lines is one record, so `records` does not apply; "
                "set `format: json` to read that array from every line"
            )
        first = next(self._parsed(), None)
        if first and first.problem and (first.text == "{" or first.text.startswith("[")):
            sample = list(islice(self._parsed(), _SAMPLE_LINES))
            if 2 * sum(1 for parsed in sample if parsed.problem) > len(sample):
                raise ReadError("the file is a JSON document, not one object a line; set `format: json`")

    def _parsed(self) -> Iterator[Parsed]:
        with open_text(self._cut.body, self.encoding) as stream:
            lines = iter(partial(stream.readline, MAX_RECORD_BYTES + 2), "")
            for line, text in enumerate(lines, 1):
                if parsed := parse_line(line, text, self.encoding):
                    yield parsed


class JsonReader(_JsonBase):
    @property
    def _own_head(self) -> Head:
        return self._contents[0]

    def records(self) -> Iterator[Record]:
        parse = _examine_bare if self._contents[1] else examine
        parsed = (parse(*element, self.encoding) for element in islice(self._elements(), self.options.limit))
        return as_records(parsed, self.head.columns, self.options.null_values)

    def survey(self, scratch: Path) -> Survey | None:
        """A large array is copied as JSON Lines, in which each record's position is its line."""
        head, bare = self._contents
        if bare or not self._is_worth_scanning or self._scan_would_differ:
            return None
        copy = new_file(scratch, ".jsonl")
        with copy.open("w", encoding="utf-8", newline="\n") as lines:
            for count, (position, text, _) in enumerate(self._elements(), 1):
                if position != count or UNDECODED in text:
                    return None
                lines.write(unindented(text) + "\n")
        from loadstone.readers.json.survey import line_stats

        stats = line_stats(copy, self.encoding)
        return stats.survey(scratch) if stats and stats.keys.columns() == head.columns else None

    @cached_property
    def _contents(self) -> tuple[Head, bool]:
        """The head, and whether the records are bare values rather than objects."""
        keyed, bare = KeyStats(self.options.null_values), KeyStats(self.options.null_values)
        has_objects = False
        count, value = 0, None
        for line, text, value in islice(self._elements(), self.head_limit):
            count += 1
            if type(value) is tuple:
                has_objects = True
                keyed.count(examine(line, text, value, self.encoding).fields)
            elif not has_objects:
                bare.count({_BARE_COLUMN: value})
        is_whole = count == 1 and type(value) is tuple and not self.options.records
        arrays = list(_object_arrays(value, ())) if is_whole else []
        warnings = self.encoding.warnings + one_record_warnings("document", "an array", arrays)
        return Head((keyed if has_objects else bare).columns(), warnings), not has_objects

    def _elements(self) -> Iterator[Element]:
        steps = _steps(self.options.records or "")
        with open_text(self.path, self.encoding) as stream:
            walk = _Walk(JsonCursor(stream))
            try:
                yield from walk.documents(steps)
            except TooLongError as error:
                if steps or walk.opening != "{":
                    raise
                raise ReadError(f"{error}; {self._advice()}") from None
        if not walk.found:
            raise ReadError(f"there is no array or object at `{self.options.records}`; {self._advice()}")

    def _advice(self) -> str:
        arrays: dict[str, None] = {}
        with open_text(self.path, self.encoding) as stream:
            cursor = JsonCursor(stream)
            top_is_array = cursor.peek() == "["
            _list_arrays(cursor, (), arrays)
        near = closest(self.options.records or "", arrays)
        ways = [f"did you mean `{near}`?"] if near else []
        if top_is_array:
            ways.append("The document is itself an array, which needs no `records`.")
        if arrays:
            ways.append(f"`records` can be: {listing(arrays)}")
        return " ".join(ways) or "the document holds no array for `records` to name"


class _Walk:
    """One pass over a file, to the records that a path leads to."""

    def __init__(self, cursor: JsonCursor) -> None:
        self._cursor = cursor
        self._position = 0
        self.opening = ""
        self.found = False

    def documents(self, steps: SourcePath) -> Iterator[Element]:
        """Reads one document, or several in a row as JSON Lines and `jq` write them."""
        cursor = self._cursor
        self.opening = cursor.peek()
        if not self.opening:
            raise ReadError("the file holds only blank lines")
        if self.opening not in "[{":
            raise cursor.broken("a document starts with '[' or '{'")
        first = True
        while cursor.peek():
            try:
                if cursor.peek() != self.opening:
                    raise cursor.broken("there is more text after the document's end")
                if self.opening == "{" and not steps:
                    self._position = max(self._position, cursor.line - 1)
                yield from self._follow(steps)
            except BrokenJsonError as error:
                if self.opening == "{" and not first:
                    raise ReadError(f"{error}. If each line is one record, set `format: jsonl`") from None
                raise
            first = False

    def _follow(self, steps: SourcePath) -> Iterator[Element]:
        cursor = self._cursor
        opening = cursor.peek()
        if opening == "[":
            yield from self._follow_array(steps)
        elif opening != "{":
            value, text = cursor.value()
            if not steps and value is None:  # An API with nothing to list often gives null for its array.
                self.found = True
            elif not steps:  # Where other pages have records, this one is a reject.
                self._position += 1
                yield self._position, text, value
        elif not steps:
            yield self._element()
        else:
            for key in cursor.members():
                if key == steps[0]:
                    yield from self._follow(steps[1:])
                else:
                    cursor.skip()

    def _follow_array(self, steps: SourcePath) -> Iterator[Element]:
        cursor = self._cursor
        if not steps:
            self.found = True
            for _ in cursor.elements():
                yield self._element()
            return
        step = str(steps[0])
        index = -1
        for index in cursor.elements():
            if not step.isdecimal():
                yield from self._follow(steps)
            elif step == str(index):
                yield from self._follow(steps[1:])
            else:
                cursor.skip()
        self.found |= index < 0  # an empty list on the way has no records, but is no mistake

    def _element(self) -> Element:
        value, text = self._cursor.value()
        self.found = True
        self._position += 1
        return self._position, text, value


def _steps(records: str) -> SourcePath:
    """The path, without what JSONPath and XPath add to it. A list on the way is always walked."""
    dotted = re.sub(r"^\$(?=[./\[]|$)", "", _SLASH_OUTSIDE_QUOTES.sub(".", records.strip())).strip(".")
    try:
        # `parse_path` wants a key first, and a path here may start with a position.
        steps = parse_path(f"_{'.' if dotted[:1].strip('[') else ''}{dotted}")[1:]
    except ValueError:
        raise ReadError(f'`records: {records}` is no path; write data.items, or data."odd.key"') from None
    return tuple(step for step in steps if step != EACH)


def _examine_bare(line: int, text: str, value: Any, encoding: Encoding) -> Parsed:
    parsed = examine(line, f'{{"{_BARE_COLUMN}": {text}}}', ((_BARE_COLUMN, value),), encoding)
    return parsed._replace(text=text) if parsed.problem else parsed


def _spelled(path: SourcePath) -> str:
    return spell_path(path).encode(errors="replace").decode()


def _object_arrays(value: Any, path: SourcePath) -> Iterator[str]:
    if type(value) is tuple:
        for key, inner in value:
            yield from _object_arrays(inner, (*path, key))
    elif type(value) is list and value and type(value[0]) is tuple:
        yield _spelled(path)


def _list_arrays(cursor: JsonCursor, path: SourcePath, arrays: dict[str, None]) -> None:
    """Adds the paths of arrays, looking into only the first elements of each."""
    opening = cursor.peek()
    if opening == "{" and len(arrays) < MAX_COLUMNS:
        for key in cursor.members():
            _list_arrays(cursor, (*path, key), arrays)
    elif opening == "[" and len(arrays) < MAX_COLUMNS:
        if path:
            arrays[_spelled(path)] = None
        for index in cursor.elements():
            if index < 100:
                _list_arrays(cursor, path, arrays)
            else:
                cursor.skip()
    else:
        cursor.skip()
