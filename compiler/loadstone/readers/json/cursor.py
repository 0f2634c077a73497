"""Walks a JSON text of any size while holding little more than one value of it."""

import re
from collections.abc import Iterator
from json import JSONDecodeError
from typing import Any, TextIO

from loadstone.core.errors import ReadError
from loadstone.readers.base import (
    MAX_NESTING,
    MAX_RECORD_BYTES,
    TooDeepError,
    TooLongError,
    is_too_long,
)
from loadstone.readers.json.records import (
    DECODER,
    cause,
)

_BLOCK = 1 << 18
# Longer than any token that may look whole or broken only because the buffer cuts it, such as `-Infinity`.
_MARGIN = 16
_SPACE = re.compile(r"[ \t\r\n]*")


class BrokenJsonError(ReadError):
    """The text is not JSON."""


class JsonCursor:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._buffer = ""
        self._at = 0
        self._ended = False
        self._depth = 0
        # Lines are counted only when asked for: up to `_counted`, where the line began at `_line_start`.
        self._counted = 0
        self._line = 1
        self._line_start = 0

    @property
    def line(self) -> int:
        if breaks := self._buffer.count("\n", self._counted, self._at):
            self._line += breaks
            self._line_start = self._buffer.rindex("\n", self._counted, self._at) + 1
        self._counted = self._at
        return self._line

    def broken(self, reason: str) -> BrokenJsonError:
        line = self.line
        if self._ended and self._at >= len(self._buffer):
            reason = "the file ends too early, so it may be cut short"
        column = self._at - self._line_start + 1
        return BrokenJsonError(f"not valid JSON at line {line}, column {column}: {reason}")

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            spaces = _SPACE.match(self._buffer, self._at)
            self._at = spaces.end() if spaces else self._at
            if self._at < len(self._buffer) or self._ended:
                return self._buffer[self._at : self._at + 1]
            self._read_more()

    def value(self) -> tuple[Any, str]:
        """The next value, parsed and as text."""
        self.peek()
        while not (found := self._buffered_value()):
            if len(self._buffer) - self._at > MAX_RECORD_BYTES + _MARGIN:
                raise TooLongError(f"the record at line {self.line}")
            self._read_more()
        value, end = found
        text = self._buffer[self._at : end]
        if is_too_long(text):
            raise TooLongError(f"the record at line {self.line}")
        self._at = end
        return value, text

    def skip(self) -> None:
        """Passes the next value, which may be larger than a record."""
        opening = self.peek()
        if opening not in ("{", "["):
            self.value()
        elif found := self._buffered_value():
            self._at = found[1]
        else:
            for _ in self.members() if opening == "{" else self.elements():
                self.skip()

    def elements(self) -> Iterator[int]:
        """Stops before each element of the array ahead. The caller reads or skips it."""
        return self._items("]")

    def members(self) -> Iterator[str]:
        """Stops before each value of the object ahead, with its key. The caller reads or skips it."""
        for _ in self._items("}"):
            if self.peek() != '"':
                raise self.broken("expecting a key in double quotes")
            key, _ = self.value()
            if self.peek() != ":":
                raise self.broken("expecting ':'")
            self._at += 1
            yield key

    def _items(self, closing: str) -> Iterator[int]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise TooDeepError(f"the value at line {self.line}")
        self._at += 1
        position = 0
        while (character := self.peek()) != closing:
            if position:
                if character != ",":
                    raise self.broken(f"expecting ',' or '{closing}'")
                self._at += 1
            yield position
            position += 1
        self._at += 1
        self._depth -= 1

    def _buffered_value(self) -> tuple[Any, int] | None:
        """The value ahead and its end, unless the buffer may stop before it does."""
        certain = len(self._buffer) - _MARGIN
        try:
            value, end = DECODER.raw_decode(self._buffer, self._at)
        except RecursionError:
            raise TooDeepError(f"the value at line {self.line}") from None
        except JSONDecodeError as error:
            if not self._ended and (error.pos >= certain or error.msg.startswith("Unterminated")):
                return None
            self._at = error.pos
            raise self.broken(cause(error)) from None
        return (value, end) if self._ended or end < certain else None

    def _read_more(self) -> None:
        self._line, self._counted = self.line, 0
        self._line_start -= self._at
        kept = self._buffer[self._at :]
        # Growing by a factor keeps the parses of one long value linear in all.
        more = self._stream.read(max(_BLOCK, min(7 * len(kept), MAX_RECORD_BYTES + _BLOCK - len(kept))))
        self._buffer, self._at, self._ended = kept + more, 0, not more
