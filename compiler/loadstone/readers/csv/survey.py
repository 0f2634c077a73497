"""One quick pass over a CSV file, after which DuckDB can scan it at one row for each line.

A clean line is valid UTF-8 with no NUL, has the file's usual line end and number of fields, and has quotes
only around whole fields, or doubled inside them. Unnamed fields at its end are empty.

Benchmarks justify its shortcuts: `load` the skeletons, the quick look at a large file and trimming only the
`spaced` fields; `damaged` the mended copy; and `untidy` the tidied and the unpacked ones.
"""

import codecs
import io
import os
import re
import shutil
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from loadstone.core.errors import ReadError
from loadstone.model.reading import ReadOptions
from loadstone.readers.base import CsvScan, Record, Survey
from loadstone.readers.csv.layout import Layout
from loadstone.readers.csv.lines import CTRL_Z, LONGEST_READ, TAIL, Splitter
from loadstone.readers.csv.records import RecordMaker
from loadstone.readers.csv.syntax import Syntax, repeated
from loadstone.readers.rows import null_texts
from loadstone.readers.spool import Spool, new_file
from loadstone.readers.streams import Content, decode, is_packed, open_bytes, open_text

# A longer line counts as damaged, so none comes near the scan's limit of 2 MB.
BLOCK_BYTES = 256 * 1024
# A smaller file is always looked at closely, as that costs less than a second attempt might.
LARGE_FILE_BYTES = 8 << 20
# Past this many damaged lines, and a quarter of all, reading the whole file in Python is as quick.
_DAMAGE_ALWAYS_WORTH_MENDING = 1000
# A blank line is a whole row to the scan. Past this many fields for each byte of text, Python is quicker.
_MOST_FIELDS_A_BYTE = 2
_FIELDS_ALWAYS_WORTH_SCANNING = 100_000
_MOST_SKELETONS = 2_000
_MOST_TIDIED_FIELDS = 8 << 20  # at once


class _CleanLines:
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
            rf"(?>(?:[{sep} ]*+|{body})(?:\r\n?+|\n)){{0,{max(1, _MOST_TIDIED_FIELDS // width)}}}+".encode()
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
        if not self._are_good(marks):
            return None
        # A skeleton does not show whether two marks touch.
        if self._end != b"\n" and block.count(self._end) != lines:
            return None
        if self._width == 1 and b"\n" + self._newline in b"\n" + block:
            return None
        if self._whole_quotes and self._quote in marks and not self._whole_quotes.fullmatch(b"\n" + block):
            return None
        return lines if _end_of_utf8(block, 0) == len(block) else None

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
        row = b"\n" + self.blank_row.removesuffix(self._newline)
        return row.join(re.split(self._blank_line, b"\n" + lines))[1:].replace(b"\n", self._newline)

    def are_blank(self, lines: bytes) -> bool:
        return not lines.lstrip(self._blanks + b"\r\n")

    def note_spaces(self, lines: bytes) -> None:
        """For clean lines that have not been counted."""
        if b" " in lines:
            self._are_good(lines.translate(None, self._unmarked))

    def can_skip(self, line: bytes) -> bool:
        """Whether the scan counts a title or header as one line: its `skip` looks at quotes."""
        return bool(self._any_line.fullmatch(line)) and _end_of_utf8(line, 0) == len(line)

    def _are_good(self, marks: bytes) -> bool:
        """Also notes the fields that hold a space."""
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


def _end_of_utf8(block: bytes, start: int) -> int:
    """The first position from `start` that does not decode, or else the end."""
    try:
        if not block.isascii():
            block[start:].decode()
    except UnicodeDecodeError as error:
        return start + error.start
    return len(block)


def survey_file(
    path: Content, layout: Layout, options: ReadOptions, scratch: Path, *, closely: bool
) -> Survey | None:
    """None where the scan cannot take these marks, or the file is empty, mostly damaged or mostly blank."""
    if not _scan_takes_marks(layout.syntax):
        return None
    plain = _as_plain_utf8(path, layout, scratch)
    with ExitStack() as files:
        survey = _Surveyor(plain, layout, options, scratch, files, closely=closely).survey()
    if plain != path and (survey is None or survey.path != plain):
        plain.unlink()
    return survey


def _scan_takes_marks(syntax: Syntax) -> bool:
    marks = syntax.separator + syntax.quote
    return len(syntax.separator) == 1 and marks.isascii() and " " not in marks and "\0" not in marks


def _as_plain_utf8(path: Content, layout: Layout, scratch: Path) -> Path:
    """The file itself, or a copy that is unpacked, in UTF-8 and without a footer or a final Ctrl-Z."""
    with open_bytes(path) as stream:
        is_plain = layout.encoding.is_utf8 and not is_packed(stream)
        if is_plain and isinstance(path, Path) and not _length_from_final_ctrl_z(stream):
            return path
    copy = new_file(scratch, ".csv")
    if layout.encoding.is_utf8:
        with copy.open("wb") as unpacked, open_bytes(path) as stream:
            shutil.copyfileobj(stream, unpacked)
    else:
        # What did not decode is written as a byte that is no UTF-8, and so is found again.
        with (
            copy.open("w", encoding="utf-8", errors="surrogateescape", newline="") as recoded,
            open_text(path, layout.encoding) as text,
        ):
            shutil.copyfileobj(text, recoded)
    with copy.open("r+b") as file:
        file.truncate(copy.stat().st_size - _length_from_final_ctrl_z(file))
    return copy


def _length_from_final_ctrl_z(file: BinaryIO) -> int:
    length = _length_of_tail(file, TAIL.encode())
    file.seek(-length, os.SEEK_END)
    while (block := file.read(BLOCK_BYTES)) and CTRL_Z.encode() not in block:
        length -= len(block)
    return length - block.index(CTRL_Z.encode()) if block else 0


def _length_of_tail(file: BinaryIO, marks: bytes) -> int:
    """How many bytes at the end of a file are among these."""
    size = end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - io.DEFAULT_BUFFER_SIZE))
        end = start + len(file.read(end - start).rstrip(marks))
        if end > start:
            break
    return size - end


class _Surveyor:
    """Walks a UTF-8 file by blocks. From the first damaged line on, it also writes the mended copy."""

    def __init__(
        self,
        path: Path,
        layout: Layout,
        options: ReadOptions,
        scratch: Path,
        files: ExitStack,
        *,
        closely: bool,
    ) -> None:
        self._path, self._layout, self._options = path, layout, options
        self._scratch, self._files = scratch, files
        self._file = files.enter_context(path.open("rb"))
        self._size = os.fstat(self._file.fileno()).st_size
        # Latin-1 gives one character a byte, so positions stay exact while any line end ends a line.
        self._text = files.enter_context(io.TextIOWrapper(path.open("rb"), "latin-1", newline=""))
        self._splitter = Splitter(layout.syntax, layout.widths)
        self._maker = RecordMaker(layout, options)
        self._records: Spool[Record] = Spool(scratch)
        self._rows = self._damaged = self._start = 0
        self._copy: BinaryIO | None = None

        first = next(self._lines_from(0), b"")
        self._newline = b"\r\n" if first.endswith(b"\r\n") else b"\n"
        self._clean = _CleanLines(
            layout.syntax.separator,
            layout.syntax.quote,
            self._newline.decode(),
            min(len(layout.header.head.columns), layout.width),
            layout.width,
            closely=closely or self._size < LARGE_FILE_BYTES,
        )
        # The last line with text ends here, before its line end.
        self._end = self._size - _length_of_tail(self._file, b"\r\n")
        self._most_text = self._end  # in bytes: less those that tidying has shown to be none

    def survey(self) -> Survey | None:
        position = self._skip_to_records()
        while position < self._end and self._is_worth_scanning:
            position += self._take_block(position)
        if not (self._rows and self._is_worth_scanning):
            if self._copy:
                self._copy.close()
                Path(self._copy.name).unlink()
            return None
        if not (self._copy or self._scan_drops_tail()):
            self._copy_up_to(self._end).write(self._newline)
        syntax, header, width = self._layout.syntax, self._layout.header, self._layout.width
        path, skip = (Path(self._copy.name), 1) if self._copy else (self._path, header.first_line - 1)
        trim, nulls = self._options.trim, null_texts(self._options)
        scan = CsvScan(width, syntax.separator, syntax.quote, skip, trim, nulls)
        records = self._records if self._damaged else ()
        # In the copy of a file of one column, a blank row is a space.
        spaced = {0} if self._copy and width == 1 else self._clean.spaced
        return Survey(scan, path, header.first_line, self._rows, records, frozenset(spaced))

    @property
    def _is_worth_scanning(self) -> bool:
        most_fields = max(_FIELDS_ALWAYS_WORTH_SCANNING, _MOST_FIELDS_A_BYTE * self._most_text)
        most_damaged = max(_DAMAGE_ALWAYS_WORTH_MENDING, self._rows // 4)
        return self._damaged <= most_damaged and self._rows * self._layout.width <= most_fields

    def _skip_to_records(self) -> int:
        self._file.seek(0)
        start = len(codecs.BOM_UTF8) if self._file.read(3) == codecs.BOM_UTF8 else 0
        self._text.seek(start)
        lines = iter(partial(self._text.readline, LONGEST_READ), "")
        size = sum(map(len, islice(lines, self._layout.header.first_line - 1)))
        self._start = start + size
        self._file.seek(start)
        if size > BLOCK_BYTES or not all(map(self._clean.can_skip, self._file.read(size).splitlines(True))):
            self._copy_up_to(self._start)
        return self._start

    def _take_block(self, position: int) -> int:
        """Returns the bytes taken: whole lines, and more than a block where a record runs past its end."""
        self._file.seek(position)
        block = self._file.read(min(BLOCK_BYTES, self._end - position))
        if not block:
            raise ReadError("the file changed while it was read; run again once it is complete")
        if position + len(block) == self._end:
            block += self._newline
        # A last CR may be half a CRLF.
        block = block[: (block.rfind(b"\n") + 1) or block.rfind(b"\r", 0, -1) + 1]
        if not block:
            return self._take_damaged(position)
        suspects = self._layout.repeats.suspects(block, self._layout.syntax)
        if not suspects and block.endswith(b"\n") and (lines := self._clean.count(block)) is not None:
            self._keep(block, lines)
            return len(block)
        return self._take_by_runs(block, position, suspects)

    def _take_by_runs(self, block: bytes, position: int, suspects: Sequence[int]) -> int:
        """Python reads the `suspects` too, whether they are clean or not."""
        taken, decodes_to = 0, -1
        while taken < len(block) and position + taken < self._end and self._is_worth_scanning:
            if decodes_to < taken:
                decodes_to = _end_of_utf8(block, taken)
            following = bisect_left(suspects, taken)
            stop = min(decodes_to, *suspects[following : following + 1], len(block))
            if (end := self._clean.end_of_run(block, taken, stop)) > taken:
                self._keep(block[taken:end], block.count(b"\n", taken, end))
            elif (end := self._clean.end_of_untidy_run(block, taken, stop)) > taken:
                self._keep_tidied(block[taken:end], position + taken)
            else:
                end += self._take_damaged(position + taken)
            taken = end
        return taken

    def _scan_drops_tail(self) -> bool:
        """Empty lines at the end need no copy: the scan drops them, unless they can be a row of one field."""
        size = self._size - self._end
        if size > (BLOCK_BYTES if self._layout.width > 1 else len(self._newline)):
            return False
        self._file.seek(self._end)
        return self._file.read(size) == self._newline * (size // len(self._newline))

    def _keep_tidied(self, lines: bytes, position: int) -> None:
        tidied = self._clean.tidied(lines)
        self._clean.note_spaces(tidied)
        count = tidied.count(b"\n")
        if not self._copy:
            self._copy_up_to(position)
        self._keep(tidied, count)
        self._most_text -= len(lines) if self._clean.are_blank(lines) else count

    def _keep(self, lines: bytes, count: int) -> None:
        self._rows += count
        if self._copy:
            self._copy.write(lines)

    def _take_damaged(self, position: int) -> int:
        """Reads one record in Python, leaves blank rows in its place, and returns its length in bytes."""
        copy = self._copy or self._copy_up_to(position)
        lines = self._lines_from(position)
        first = next(lines, b"")
        line = decode(first)
        piece = self._splitter.single(self._layout.header.first_line + self._rows, line)
        if piece.cells is None and self._splitter.may_continue(piece):
            piece = self._splitter.continued(piece, line, map(decode, lines))
        if record := self._maker.record(piece):
            self._records.append(record, len(piece.text) + 16 * len(record.values))
        copy.write(self._clean.blank_row * piece.lines)
        self._rows += piece.lines
        self._damaged += piece.lines
        if piece.lines == 1:
            return len(first)
        return sum(map(len, islice(self._lines_from(position), piece.lines)))

    def _copy_up_to(self, position: int) -> BinaryIO:
        """Starts the copy: one line for the scan to skip, then the clean lines so far."""
        self._copy = copy = self._files.enter_context(new_file(self._scratch, ".csv").open("wb"))
        copy.write(self._clean.blank_row)
        self._file.seek(self._start)
        for done in range(self._start, position, BLOCK_BYTES):
            copy.write(self._file.read(min(BLOCK_BYTES, position - done)))
        return copy

    def _lines_from(self, position: int) -> Iterator[bytes]:
        self._text.seek(position)
        while line := self._text.readline(LONGEST_READ):
            yield line.encode("latin-1")
