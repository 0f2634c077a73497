"""All that commands print. Text passes through `printable`, so it holds no secret or terminal escape."""

import json
import os
import re
import sys
import traceback
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from shutil import get_terminal_size
from textwrap import TextWrapper
from typing import Any, TextIO

import click

from loadstone.core.errors import shortened
from loadstone.core.secrets import mask, mask_all

_HANG = 4
# Control characters but the tab and line feed, marks that turn text around, and halves of characters.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Coloured:
    text: str
    colour: str | None  # as click names it


Cell = Coloured | str | int | float | None


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], mask(text))


def one_line(text: str, most: int | None = None) -> str:
    """Masked before it is cut, so that no part of a secret is left."""
    line = printable(text).replace("\n", "\\n").replace("\t", "\\t")
    return line if most is None else shortened(line, most)


def say(*parts: Coloured | str, hang: int = _HANG) -> None:
    """On standard output. `hang` indents what a terminal has no room for."""
    _write_lines(sys.stdout, parts, hang)


def warn(text: str) -> None:
    _write_lines(sys.stderr, [Coloured("warning: ", "yellow"), text], _HANG)


def error(text: str) -> None:
    _write_lines(sys.stderr, [Coloured("error: ", "red"), text], _HANG)


def print_traceback(fault: BaseException) -> None:
    _write(sys.stderr, printable("".join(traceback.format_exception(fault))))


def print_json(document: Any) -> None:
    text = json.dumps(mask_all(document), indent=2, ensure_ascii=False, default=lambda odd: mask(str(odd)))
    print_file(_UNPRINTABLE.sub(lambda match: json.dumps(match[0])[1:-1], text) + "\n")


def print_file(text: str) -> None:
    """Text that a program may read: in a pipe it is exact, and UTF-8 in any locale."""
    if sys.stdout.isatty():
        _write(sys.stdout, printable(text))
    else:
        _write(sys.stdout, text.encode(errors="backslashreplace"))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], indent: str = "") -> None:
    """Columns of numbers are right-aligned. No row is wrapped, so each can be found with grep."""
    body = list(rows)
    is_number = [any(isinstance(row[at], int | float) for row in body) for at in range(len(headers))]
    heading: list[Cell] = [Coloured(header, "cyan") for header in headers]
    lines = [[_spelled(cell) for cell in row] for row in (heading, *body)]
    widths = [max(_width(line[at].text) for line in lines) for at in range(len(headers))]
    for line in lines:
        cells = []
        for cell, width, is_right in zip(line, widths, is_number, strict=True):
            text, padding = _painted(cell, sys.stdout), " " * (width - _width(cell.text))
            cells.append(padding + text if is_right else text + padding)
        _write(sys.stdout, f"{indent}{'  '.join(cells)}".rstrip() + "\n")


def _spelled(cell: Cell) -> Coloured:
    if isinstance(cell, Coloured):
        return Coloured(one_line(cell.text), cell.colour)
    if isinstance(cell, int | float):
        return Coloured(f"{cell:,}" if isinstance(cell, int) else f"{cell:,.1f}", None)
    return Coloured(one_line(cell or ""), None)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)


def _painted(part: Coloured | str, stream: TextIO) -> str:
    if isinstance(part, str):
        return printable(part)
    is_wanted = part.text and part.colour and stream.isatty() and not os.environ.get("NO_COLOR")
    return click.style(printable(part.text), fg=part.colour) if is_wanted else printable(part.text)


def _write_lines(stream: TextIO, parts: Sequence[Coloured | str], hang: int) -> None:
    """A terminal would break a long line anywhere, so there it is broken at spaces. A log keeps it whole."""
    lines = "".join(_painted(part, stream) for part in parts).split("\n")
    if stream.isatty():
        wrapper = TextWrapper(
            get_terminal_size().columns,
            subsequent_indent=" " * hang,
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines = [*map(wrapper.fill, lines)]
    _write(stream, "\n".join(lines) + "\n")


def _write(stream: TextIO, content: str | bytes) -> None:
    try:
        click.echo(content, stream, nl=False)
    except BrokenPipeError:
        # The reader has left, as `head` does. The work goes on, and its exit code stays true.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
