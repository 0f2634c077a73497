"""Finds the lines that DuckDB's scan and the Python reader are sure to read alike.

A clean line is valid UTF-8 with no NUL, has the file's usual line end and number of fields, and has quotes
only around whole fields, or doubled inside them. Unnamed fields at its end are empty.
"""

import re

from loadstone.readers.csv.syntax import repeated

_MOST_SKELETONS = 2_000
MOST_FIELDS = 8 << 20  # in the lines that are tidied at once


class CleanLines:
    """Unless it looks `closely`, it passes a quote in the middle of a field: the scan reads that as
    Python does, or raises."""

    def __init__(
        self, separator: str, quote: str, newline: str, columns: int, width: int, *, closely: bool
    ) -> None:
        self.spaced: set[int] = set()  # the fields that hold a space in some line, and so may need trimming
        self._good: set[bytes] = set()
        self._newline = newline.encode()
        self._quote = quote.encode()
        self._end = (separator * (width - columns) + newline).encode()
        self._width = width
        self._blanks = f"{separator} ".encode()
        self.blank_row = ((separator * (width - 1) or " ") + newline).encode()
        marks = f"{separator}{quote} \r\n\0".encode()
        self._unmarked = bytes(byte for byte in range(256) if byte not in marks)

        sep, q = re.escape(separator), re.escape(quote)
        field = rf"[^{sep}{q}\r\n\0]*+"
        if quote:
            quoted = rf"{q}[^{q}\r\n\0]*+{q}"
            field = f"(?>{quoted}{repeated(quoted)}|{field})"
        # The scan drops an empty line without counting it.
        body = rf"(?![\r\n]){field}(?>{sep}{field}){{{columns - 1}}}{sep * (width - columns)}"
        self._run = re.compile(repeated(body + newline).encode())
        # Compiled on first use. The scan's rows for a run of these must fit in memory.
        self._untidy_run = (
            rf"(?>(?:[{sep} ]*+|{body})(?:\r\n?+|\n)){{0,{max(1, MOST_FIELDS // width)}}}+".encode()
        )
        self._blank_line = rf"\n[{sep} ]*+(?=\n)".encode()
        self._field = re.compile(f"({field})(?:{sep}|\\r?\\n)".encode())
        self._any_line = re.compile(f"{field}{repeated(sep + field)}{newline}".encode())
        edge = rf"[{sep}{q}\r\n]"
        whole_quotes = f"[^{q}]*+" + repeated(f"(?<={edge}){q}[^{q}]*+{q}(?={edge})[^{q}]*+")
        self._whole_quotes = re.compile(whole_quotes.encode()) if quote and closely else None

    def count(self, block: bytes) -> int | None:
        """The lines of a block that ends with a line end, or None unless it is sure that all are clean.

        This is several times as quick as `end_of_run`. It looks at skeletons: lines cut down to their marks.
        """
        marks = block.translate(None, self._unmarked)
        lines = marks.count(b"\n")
        if not self._are_good(marks, lines):
            return None
        # A skeleton does not show whether two marks touch.
        if self._end != b"\n" and block.count(self._end) != lines:
            return None
        if self._width == 1 and b"\n" + self._newline in b"\n" + block:
            return None
        if self._whole_quotes and self._quote in marks and not self._whole_quotes.fullmatch(b"\n" + block):
            return None
        return lines if end_of_utf8(block, 0) == len(block) else None

    def end_of_run(self, block: bytes, start: int, stop: int) -> int:
        """Where the clean lines from `start` end. The caller has seen that all before `stop` is UTF-8."""
        run = self._run.match(block, start, stop)
        end = run.end() if run else start
        self.note_spaces(block[start:end])
        return end

    def end_of_untidy_run(self, block: bytes, start: int, stop: int) -> int:
        """Where the lines from `start` end that are clean once they are `tidied`."""
        run = re.compile(self._untidy_run).match(block, start, stop)
        return run.end() if run else start

    def tidied(self, lines: bytes) -> bytes:
        """The same number of lines, each with the usual end, and with a blank row for each blank line."""
        if b"\r" in lines:
            lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self.are_blank(lines):
            return self.blank_row * lines.count(b"\n")
        row, lines = b"\n" + self.blank_row.removesuffix(self._newline), b"\n" + lines
        if any(mark in lines and bytes([mark]) + b"\n" in lines for mark in self._blanks):
            lines = row.join(re.split(self._blank_line, lines))
        else:
            # Quicker, where all blank lines are empty. One pass fills every other line of a run.
            lines = lines.replace(b"\n\n", row + b"\n").replace(b"\n\n", row + b"\n")
        return lines[1:].replace(b"\n", self._newline)

    def are_blank(self, lines: bytes) -> bool:
        return not lines.lstrip(self._blanks + b"\r\n")

    def note_spaces(self, lines: bytes) -> None:
        """For clean lines that have not been counted."""
        if b" " in lines:
            marks = lines.translate(None, self._unmarked)
            self._are_good(marks, marks.count(b"\n"))

    def can_skip(self, line: bytes) -> bool:
        """Whether the scan counts a title or header as one line: its `skip` looks at quotes."""
        return bool(self._any_line.fullmatch(line)) and end_of_utf8(line, 0) == len(line)

    def _are_good(self, marks: bytes, lines: int) -> bool:
        """Also notes the fields that hold a space."""
        first = marks[: marks.index(b"\n") + 1]
        if len(first) * lines == len(marks) and marks == first * lines:
            marks = first
        if len(self._good) > _MOST_SKELETONS and self._width > 1:
            self.spaced.update(range(self._width))
            return bool(self._run.fullmatch(marks))
        for skeleton in set(marks.splitlines(keepends=True)) - self._good:
            if not (self._run.fullmatch(skeleton) or (self._width == 1 and skeleton == self._newline)):
                return False
            if len(self._good) <= _MOST_SKELETONS:
                self._good.add(skeleton)
            self.spaced.update(at for at, field in enumerate(self._field.findall(skeleton)) if b" " in field)
        return True


def end_of_utf8(block: bytes, start: int) -> int:
    """The first position from `start` that does not decode, or else the end."""
    try:
        if not block.isascii():
            block[start:].decode()
    except UnicodeDecodeError as error:
        return start + error.start
    return len(block)
