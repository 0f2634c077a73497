"""One sheet of an Excel workbook, new or old.

openpyxl tells which formats are dates, and converts those. The rest of an .xlsx is read here, because it
looks for parts by their usual names, passes long numbers through a double, and keeps a little of every row.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import filterfalse, islice, takewhile

from loadstone.core.advice import assumed
from loadstone.core.errors import ReadError, listing
from loadstone.core.globbing import is_glob
from loadstone.model.reading import ReadOptions
from loadstone.readers.base import Extent, FileColumn, Head, Opener, Reader, Record
from loadstone.readers.rows import SAMPLE_ROWS, Header, find_table, header_of, is_blank, lines_to_skip
from loadstone.readers.streams import Content, open_bytes
from loadstone.readers.titles import Row, reach
from loadstone.readers.xlsx.book import Book, Sheet
from loadstone.readers.xlsx.layout import (
    Merge,
    above_footer,
    among_records,
    fill,
    find_extent,
    find_margin,
    footer_rows,
    leading_blanks,
    sheet_records,
)
from loadstone.readers.xlsx.sheet import XlsxBook

_LINES_FOR_MERGES = 1000  # that are read to tell whether a merged range is empty
# With or without a container.
_XLS_MAGIC = re.compile(rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04-\x10]\x00")


def _open_book(content: Content, decimal: str) -> Book:
    """By its content, as programs give a workbook either extension."""
    with open_bytes(content) as stream:
        start = stream.read(64)
    if start.startswith(b"PK"):
        return XlsxBook(content, decimal)
    if _XLS_MAGIC.match(start):
        from loadstone.readers.xlsx.xls import XlsBook

        return XlsBook(content, decimal)
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"MIME-")):
        raise ReadError(
            "the file is no workbook, but a web page or XML; open it in Excel and save it as .xlsx"
        )
    raise ReadError(
        "the file is no workbook, as it is not a zip archive or an .xls file; "
        "if it is delimited text, set `source.format: csv`"
    )


class XlsxReader(Reader):
    has_typed_dates = True
    _notes: Sequence[str] = ()  # warnings about the choice of sheets

    @classmethod
    def tables(cls, path: Content, options: ReadOptions) -> list[tuple[str, Opener]]:
        wanted = options.worksheet
        if wanted is None or (isinstance(wanted, str) and not is_glob(wanted)):
            return super().tables(path, options)
        book = _open_book(path, options.decimal)
        sheets, notes = book.chosen([wanted] if isinstance(wanted, str) else wanted)

        def open_sheet(sheet: Sheet, names: Sequence[str]) -> Reader:
            reader = cls(path, options, names)
            reader._workbook, reader._sheet, reader._notes = book, sheet, notes if sheet is sheets[0] else ()
            return reader

        is_one_name = isinstance(wanted, str) and book.named(wanted)
        return [("" if is_one_name else sheet.name, partial(open_sheet, sheet)) for sheet in sheets]

    @cached_property
    def head(self) -> Head:
        head = self._header.head
        return Head(head.columns[self._margin :], (*head.warnings, *self._notes, *self._warnings()))

    @cached_property
    def extent(self) -> Extent | None:
        if self.options.header:
            return None
        skipped = lines_to_skip(self.options)
        return find_extent(row for row in self._rows() if row.line > skipped)

    @cached_property
    def footer(self) -> Sequence[str]:
        return tuple(",".join(row.cells[: reach(row)]) for row in self._footer_rows)

    @cached_property
    def _footer_rows(self) -> Sequence[Row]:
        return footer_rows(self._workbook.rows(self._sheet, {}), self.options) if self.options.footer else ()

    def _warnings(self) -> Iterator[str]:
        lead = self.expected.leftmost
        if self.extent and lead and lead.left > self._margin and self.expected.saved > self.expected.listed:
            yield (
                f"column A is empty, and is read as the first of the job's {self.expected.width} columns; "
                "list them all under `columns` to confirm"
            )
        others = [sheet.name for sheet in self._workbook.sheets if sheet.visible and sheet != self._sheet]
        if others and self.options.worksheet is None:
            more = f", or name another: {listing(others)}"
            yield assumed("read only the first sheet", "worksheet", self._sheet.name, more)
        if self._workbook.lacks_styles:
            yield "the workbook's styles are missing, so any date in it is read as a number"
        if self.options.merged_cells is None and (merge := self._first_merge()):
            yield (
                f"merged cells, such as {merge}, have their value only in the first cell; set "
                "`source.merged_cells: fill` to repeat it, or `source.merged_cells: keep` to confirm"
            )

    def records(self) -> Iterator[Record]:
        uncalculated: dict[int, str] = {}
        margin = self._margin
        rows = self._rows(uncalculated)
        if self.options.merged_cells == "fill":
            rows = fill(rows, self._merges(), uncalculated)
        for record in sheet_records(rows, self._header, self.options):
            problem = uncalculated.pop(record.line, None)
            if margin and any(value and value.strip(" ") for value in record.values[:margin]):
                problem = "the record has a value left of where the header starts; give that column a name"
            if problem:
                raw = record.raw or ",".join(value or "" for value in record.values)
                yield Record(record.line, (), raw, problem)
            else:
                yield record._replace(values=record.values[margin:]) if margin else record

    @cached_property
    def _margin(self) -> int:
        """The empty columns to the left of a table that does not start in column A."""
        if not self.options.header:
            return find_margin(self.extent, self.expected) if self.extent else 0
        names = [column.name for column in self._header.head.columns]
        if not leading_blanks(names):
            return 0
        rows = (row.cells for row in self._rows() if row.line >= self._header.first_line)
        sample = islice(filterfalse(is_blank, rows), SAMPLE_ROWS)
        return min(map(leading_blanks, (names, *sample)))

    @cached_property
    def _workbook(self) -> Book:
        return _open_book(self.path, self.options.decimal)

    @cached_property
    def _sheet(self) -> Sheet:
        wanted = self.options.worksheet
        assert not isinstance(wanted, tuple), "`tables` gives each reader of a list its sheet"
        return self._workbook.sheet(wanted)

    @cached_property
    def _header(self) -> Header:
        sheet, sheets = self._sheet, self._workbook.sheets
        try:
            return self._find_header()
        except ReadError as error:
            if len(sheets) == 1:
                raise
            names = listing(other.name for other in sheets)
            raise ReadError(f"sheet `{sheet.name}`: {error}. `source.worksheet` can be: {names}") from error

    def _find_header(self) -> Header:
        rows, names, options = self._rows(), self.names, self.options
        if not (self.extent and self.extent.left):
            return header_of(find_table(rows, options, sheet=True), options, names, sheet=True)
        # The sheet has no header. As in one that has, the margin's columns have no name.
        margin = self._margin
        rows = (row._replace(cells=row.cells[margin:]) for row in rows)
        names += tuple(f"column_{at + 1}" for at in range(len(names), self.extent.right - margin))
        header = header_of(find_table(rows, options, sheet=True), options, names, sheet=True)
        columns = (*[FileColumn("")] * margin, *header.head.columns)
        return replace(header, head=Head(columns), width=margin + header.width)

    def _rows(self, uncalculated: dict[int, str] | None = None) -> Iterator[Row]:
        rows = self._workbook.rows(self._sheet, {} if uncalculated is None else uncalculated)
        return above_footer(rows, self.options) if self.options.footer else rows

    def _merges(self) -> Iterator[Merge]:
        return among_records(self._workbook.merges(self._sheet), self._header)

    def _first_merge(self) -> Merge | None:
        """Forms often merge empty cells below their table. Past the sample, a range is taken to be filled."""
        last = self._header.first_line + _LINES_FOR_MERGES
        rows = None
        for merge in self._merges():
            if self._footer_rows and merge.top >= self._footer_rows[0].line:
                continue
            if rows is None:
                rows = {row.line: row for row in takewhile(lambda row: row.line <= last, self._rows())}
            if merge.top > last or (merge.top in rows and merge.value_in(rows[merge.top]).strip(" ")):
                return merge
        return None
