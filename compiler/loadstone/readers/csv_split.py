"""Groups physical lines into records, so that a broken quote costs one line."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from loadstone.readers.base import MAX_RECORD_BYTES
from loadstone.readers.csv_lines import Lines, check_size, too_long
from loadstone.readers.csv_spool import Spool
from loadstone.readers.csv_syntax import Ending, Syntax


class Piece(NamedTuple):
    """The text of one record, before it is judged."""

    line: int
    lines: int
    text: str
    cells: list[str] | None  # None where a quote is broken


class Splitter:
    """Splits one file, from top to bottom. `widths` are the numbers of cells that a good record has."""

    def __init__(self, syntax: Syntax, widths: range) -> None:
        self._syntax = syntax
        self._widths = widths
        # A quote that opens above this line would run into the same fault as the last one did.
        self._searched_to = 0

    def pieces(self, source: Iterable[str], number: int) -> Iterator[Piece]:
        """The records in these lines, of which the first is line `number`. Blank rows may be left out."""
        pending = lines = iter(source)
        while (line := next(pending, None)) is not None:
            if pending is not lines and number > self._searched_to:
                pending = lines
            piece = self.single(number, line)
            if piece.cells is None and self.may_continue(piece):
                # No search starts inside the stretch of another, so `pending` has nothing left to replay.
                seen: Spool[str] = Spool()
                piece = self.continued(piece, line, _recorded(lines, seen))
                pending = lines if piece.lines > 1 else chain(seen, lines)
            yield piece
            number += piece.lines
            # A record that starts with an empty field may be blank, and the first of many.
            if (
                piece.cells
                and not piece.cells[0].strip(" ")
                and pending is lines
                and isinstance(source, Lines)
            ):
                number += source.skip(self._syntax.blank_lines)

    def single(self, number: int, line: str) -> Piece:
        body = self._syntax.body(line)
        check_size(body, number)
        return Piece(number, 1, body, self._syntax.split(body))

    def may_continue(self, piece: Piece) -> bool:
        return piece.line >= self._searched_to and self._syntax.ending(piece.text) is not Ending.BROKEN

    def continued(self, start: Piece, line: str, following: Iterable[str]) -> Piece:
        """The record of several lines that begins with `line`, or `start` where its quote is just open."""
        syntax = self._syntax
        ending = syntax.ending(start.text)
        held = io.StringIO(newline="")
        size = held.write(line)
        last = start.line
        for more in following:
            last += 1
            body = syntax.body(more)
            check_size(body, last)
            ending = syntax.ending(body, ending)
            size += len(body if ending is Ending.COMPLETE else more)
            if size <= MAX_RECORD_BYTES:
                held.write(body if ending is Ending.COMPLETE else more)
            if ending is Ending.COMPLETE or ending is Ending.BROKEN:
                break
        else:
            last += 1
        self._searched_to = last
        if ending is not Ending.COMPLETE:
            return start
        if size > MAX_RECORD_BYTES:
            if self._are_records(held.getvalue()[len(line) :]):
                return start
            raise too_long(start.line)
        text = held.getvalue()
        if not self._is_record(text) and self._are_records(text[len(line) :]):
            return start
        check_size(text, start.line)
        return Piece(start.line, last - start.line + 1, text, syntax.split(text))

    def _is_record(self, text: str) -> bool:
        cells = self._syntax.split(text)
        if cells is None or len(cells) not in self._widths:
            return False
        return not (self._syntax.quote in "".join(cells) and self._syntax.has_stray_quote(text))

    def _are_records(self, text: str) -> bool:
        """Whether most of these lines are good records: then two unrelated quotes enclose them."""
        bodies = map(self._syntax.body, Lines(io.StringIO(text, newline=""), self._syntax.terminator))
        return sum(1 if self._is_record(body) else -1 for body in bodies if body) > 0


def _recorded(lines: Iterator[str], seen: Spool[str]) -> Iterator[str]:
    for line in lines:
        seen.append(line, len(line))
        yield line
