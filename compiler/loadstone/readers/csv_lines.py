"""Physical lines of text, none of them held beyond the limit on a record."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TextIO

from loadstone.errors import ReadError
from loadstone.readers.base import MAX_RECORD_BYTES

# A line that is cut at this length is over the limit, whatever its line end.
LONGEST_READ = MAX_RECORD_BYTES + 1024
# UTF-8 takes at most four bytes a character, so shorter texts need no measuring.
SURELY_SHORT = MAX_RECORD_BYTES // 4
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
    if len(text) > SURELY_SHORT and len(text.encode(errors="replace")) > MAX_RECORD_BYTES:
        raise too_long(line)


def too_long(line: int) -> ReadError:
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
