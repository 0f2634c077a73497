"""What JSON documents and JSON Lines share: how parsed records become columns and text values."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from loadstone.core.datatypes import NESTED_KINDS, VARIANT, JsonKind
from loadstone.readers.base import (
    MAX_NESTING,
    FileColumn,
    Record,
    TooDeepError,
    TooLongError,
    check_column_count,
    is_too_long,
)
from loadstone.readers.streams import UNDECODED, Encoding, printable

# Numbers stay as the bytes that spell them, so no digit is lost and they differ from strings by type.
# Objects stay tuples of pairs, so that a repeated key can be seen.
DECODER = json.JSONDecoder(
    parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode, object_pairs_hook=tuple
)
KINDS = {
    bytes: JsonKind.NUMBER,
    str: JsonKind.TEXT,
    bool: JsonKind.BOOLEAN,
    list: JsonKind.ARRAY,
    tuple: JsonKind.OBJECT,
}
SPACE = " \t\r\n"

_UP_TO_VALUE = re.compile(r'\s*[{,]\s*"[^"\\]*(?:\\.[^"\\]*)*"\s*:\s*')
_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE)


class Parsed(NamedTuple):
    """A record's text, and either its keys with their values or the reason that it has none."""

    line: int
    text: str
    fields: dict[str, Any]
    problem: str | None = None


def examine(line: int, text: str, value: Any, encoding: Encoding) -> Parsed:
    """The record that `DECODER` read as `value`."""
    if text.count("{") + text.count("[") > MAX_NESTING and _is_too_deep(value):
        raise TooDeepError(f"record {line}")
    if type(value) is not tuple:
        return Parsed(line, text, {}, f"the record is {_describe(value)}, not a JSON object")
    if problem := _unstorable(text, encoding):
        return Parsed(line, text, {}, problem)
    fields = dict(value)
    if len(fields) < len(value):
        return Parsed(line, text, {}, f"the key `{_repeated_key(value)}` occurs more than once in the record")
    return Parsed(line, text, fields)


def parse_line(line: int, text: str, encoding: Encoding) -> Parsed | None:
    """The record on a line, or None where it is blank."""
    if is_too_long(text.rstrip("\r\n")):
        raise TooLongError(f"the record at line {line}")
    # Files that were joined keep each one's byte-order mark.
    body = text.lstrip(SPACE + "\ufeff")
    indent, body = len(text) - len(body), body.rstrip(SPACE)
    if not body:
        return None
    try:
        value, end = DECODER.raw_decode(body)
    except RecursionError:
        raise TooDeepError(f"record {line}") from None
    except json.JSONDecodeError as error:
        end, reason = error.pos, cause(error)
    else:
        if end == len(body):
            return examine(line, body, value, encoding)
        reason = "there is more text after the record's end"
    return Parsed(line, body, {}, f"not valid JSON at column {indent + end + 1}: {reason}")


def cause(error: json.JSONDecodeError) -> str:
    """Python's reason, without the dangling `at` that leads to its position."""
    reason = error.msg.removesuffix(" at").removesuffix(" starting")
    return reason[0].lower() + reason[1:]


def _describe(value: Any) -> str:
    kind = KINDS.get(type(value))
    return "null" if kind is None else f"a JSON {'string' if kind is JsonKind.TEXT else kind}"


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        inner = [item for outer in level if type(outer) is list for item in outer]
        inner += [item for outer in level if type(outer) is tuple for _, item in outer]
        level = [item for item in inner if type(item) in (list, tuple)]
        if not level:
            return False
    return True


def _repeated_key(pairs: Iterable[tuple[str, Any]]) -> str:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            break
        seen.add(key)
    return printable(key)


def _unstorable(text: str, encoding: Encoding) -> str | None:
    """Why no warehouse could store this text, if none could."""
    if UNDECODED in text:
        return encoding.problem
    if "\\ud" in text or "\\uD" in text:
        for escape in _ESCAPE.finditer(text):
            if escape[1]:
                return f"`{escape[0]}` is half of a surrogate pair, which is no character"
    return None


class KeyStats:
    """The keys of a file's records in order of first use, with the kinds of value that each holds."""

    def __init__(self, null_values: Iterable[str] | None) -> None:
        self._nulls = _spellings(null_values)
        self._kinds: dict[str, set[JsonKind]] = {}

    def count(self, fields: dict[str, Any]) -> None:
        self.add((key, KINDS.get(type(value))) for key, value in _without_nulls(fields, self._nulls).items())

    def add(self, record: Iterable[tuple[str, JsonKind | None]]) -> None:
        for key, kind in record:
            kinds = self._kinds.setdefault(key, set())
            if kind:
                kinds.add(kind)
        check_column_count(len(self._kinds))

    def columns(self) -> tuple[FileColumn, ...]:
        return tuple(
            FileColumn(key, VARIANT if kinds & NESTED_KINDS else None, frozenset(kinds))
            for key, kinds in self._kinds.items()
        )


def _spellings(null_values: Iterable[str] | None) -> frozenset[str | bytes]:
    """Each text that means NULL, as a parsed string and as a parsed number."""
    return frozenset(spelling for text in null_values or () for spelling in (text, text.encode()))


def _without_nulls(fields: dict[str, Any], nulls: frozenset[str | bytes]) -> dict[str, Any]:
    if not nulls:
        return fields
    return fields | {
        key: None for key, value in fields.items() if type(value) in (str, bytes) and value in nulls
    }


def as_records(
    parsed: Iterable[Parsed], columns: tuple[FileColumn, ...], null_values: Iterable[str] | None
) -> Iterator[Record]:
    names = [column.name for column in columns]
    variants = {column.name for column in columns if column.type == VARIANT}
    nulls = _spellings(null_values)
    for line, text, fields, problem in parsed:
        if problem:
            yield Record(line, (), printable(text), problem)
            continue
        fields = _without_nulls(fields, nulls)
        if variants:
            fields = fields | _as_written(text, fields, variants)
        yield Record(line, [_as_text(fields.get(name)) for name in names])


def _as_text(value: str | bytes | bool | None) -> str | None:
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.decode() if isinstance(value, bytes) else value


def _as_written(text: str, fields: dict[str, Any], wanted: set[str]) -> dict[str, str]:
    """The wanted values cut from the record's own text, which keeps every digit inside them."""
    pieces = {}
    end = 0
    for key, value in fields.items():
        lead = _UP_TO_VALUE.match(text, end)
        assert lead, "the text has been parsed as an object with these keys"
        start = lead.end()
        end = DECODER.raw_decode(text, start)[1]
        if value is not None and key in wanted:
            pieces[key] = unindented(text[start:end])
    return pieces


def unindented(text: str) -> str:
    # No JSON string holds a raw line end, so the spaces beside one are only layout.
    if "\n" not in text:
        return text
    return "".join([line.strip(SPACE) for line in text.split("\n")])
