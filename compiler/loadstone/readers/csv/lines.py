"""Groups physical lines into records. A broken quote costs little, and no line is held past the limit.

The `blank-lines` benchmark justifies `Lines.skip`.
"""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, TextIO

from loadstone.core.errors import ReadError
from loadstone.readers.base import MAX_RECORD_BYTES, is_too_long
from loadstone.readers.csv.syntax import Ending, Syntax
from loadstone.readers.spool import Spool

# A line that is cut at this length is over the limit, whatever its line end.
LONGEST_READ = MAX_RECORD_BYTES + 1024
BOM = "\ufeff"
CTRL_Z = "\x1a"  # DOS programs end a file with it
JOINTS = (BOM, CTRL_Z)  # what is left at the start of a line where one file was appended to another
TAIL = CTRL_Z + "\r\n"  # a Ctrl-Z is final where only these follow it
_BLOCK_CHARACTERS = 16 * 1024


@dataclass
class _Block:
    """Apart from `Lines`, which would otherwise be in a cycle that keeps a block of each file in memory."""

    text: str = ""
    unread: io.StringIO = field(default_factory=io.StringIO)


class Lines:
    """Each line with its end, once. A byte-order mark that the codec left and a final Ctrl-Z are dropped."""

    def __init__(self, text: TextIO, terminator: str) -> None:
        self._current = _Block()
        blocks = _cut_at(text, terminator) if terminator else _blocks(text, self._current)
        self._lines = chain.from_iterable(blocks)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def skip(self, lines: re.Pattern[str]) -> int:
        """Passes over the next lines as far as they match and are already in memory. Returns their number."""
        match = lines.match(self._current.text, self._current.unread.tell())
        if not (match and match[0]):
            return 0
        self._current.unread.seek(match.end())
        return match[0].count("\n") + match[0].count("\r") - match[0].count("\r\n")


def _blocks(text: TextIO, current: _Block) -> Iterator[Iterable[str]]:
    """A line that a block cuts is read on its own: a StringIO takes four bytes for each character."""
    block = text.read(_BLOCK_CHARACTERS).removeprefix(BOM)
    while block:
        end = max(block.rfind("\n"), block.rfind("\r", 0, -1)) + 1
        whole, last, block = block[:end], block[end:], ""
        if not last.endswith("\r"):
            last += text.readline(LONGEST_READ)
        elif (block := text.read(1)) == "\n":
            last, block = last + block, ""
        if (CTRL_Z in whole or CTRL_Z in last) and (cut := _final_ctrl_z(whole + last)) is not None:
            block = _read_past_tail(text, block)
            if not block.strip(TAIL):
                whole, last, block = whole[:cut], last[: max(0, cut - len(whole))], ""
        current.text, current.unread = whole, io.StringIO(whole, newline="")
        yield current.unread
        if last:
            yield [last]
        block += text.read(_BLOCK_CHARACTERS)


def _final_ctrl_z(text: str) -> int | None:
    position = text.find(CTRL_Z, len(text.rstrip(TAIL)))
    return position if position >= 0 else None


def _read_past_tail(text: TextIO, start: str) -> str:
    """Reads on to the first block that has data, or to the end."""
    blocks = [start]
    while not blocks[-1].strip(TAIL) and (block := text.read(_BLOCK_CHARACTERS)):
        blocks.append(block)
    return "".join(blocks)


def without_joint(text: str) -> str:
    return text.lstrip(BOM + CTRL_Z)


def check_size(text: str, line: int) -> None:
    if is_too_long(text):
        raise _too_long(line)


def _too_long(line: int) -> ReadError:
    return ReadError(
        f"the record on line {line} is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB; "
        "check `source.format`, `source.quotechar` and `source.lineterminator`"
    )


def _cut_at(text: TextIO, terminator: str) -> Iterator[list[str]]:
    rest = text.read(1).removeprefix(BOM)
    # Reads grow with the unfinished line, so that it is not searched again and again.
    while len(rest) < LONGEST_READ and (block := text.read(max(_BLOCK_CHARACTERS, len(rest) // 2))):
        *lines, rest = (rest + block).split(terminator)
        yield [line + terminator for line in lines]
    # Editors end a file with a line end, whatever ends its records.
    if rest.strip(TAIL):
        yield [rest[: _final_ctrl_z(rest)]]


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
            may_be_blank = piece.cells and not piece.cells[0].strip(" ")
            if may_be_blank and pending is lines and isinstance(source, Lines):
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
            kept = body if ending is Ending.COMPLETE else more
            size += len(kept)
            if size <= MAX_RECORD_BYTES:
                held.write(kept)
            if ending is Ending.COMPLETE or ending is Ending.BROKEN:
                break
        else:
            last += 1
        self._searched_to = last
        if ending is not Ending.COMPLETE:
            return start
        text, is_cut = held.getvalue(), size > MAX_RECORD_BYTES
        if (is_cut or not self._is_record(text)) and self._are_records(text[len(line) :]):
            return start
        if is_cut:
            raise _too_long(start.line)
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
