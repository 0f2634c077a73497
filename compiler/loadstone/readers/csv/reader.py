"""Reads delimited text."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path

from loadstone.readers.base import Extent, Head, Reader, Record, Survey
from loadstone.readers.csv.layout import Layout, read_layout
from loadstone.readers.csv.lines import Lines, Piece, Splitter
from loadstone.readers.csv.records import RecordMaker, check_some_record_fits
from loadstone.readers.csv.survey import survey_file
from loadstone.readers.streams import open_text


class CsvReader(Reader):
    @cached_property
    def _layout(self) -> Layout:
        layout = read_layout(self.path, self.options, self.names, self.expected.headers)
        if layout.has_no_fit:
            with closing(self._pieces(layout)) as pieces:
                check_some_record_fits(pieces, layout, self.options)
        return layout

    @property
    def head(self) -> Head:
        return self._layout.header.head

    @property
    def extent(self) -> Extent | None:
        return None if self.options.header else Extent(0, len(self.head.columns))

    def records(self) -> Iterator[Record]:
        layout = self._layout
        with closing(self._pieces(layout)) as pieces:
            records = filter(None, map(RecordMaker(layout, self.options).record, pieces))
            yield from islice(records, self.options.limit)

    def survey(self, scratch: Path) -> Survey | None:
        return survey_file(self.path, self._layout, self.options, scratch, closely=False)

    def survey_closely(self, scratch: Path) -> Survey | None:
        return survey_file(self.path, self._layout, self.options, scratch, closely=True)

    def _pieces(self, layout: Layout) -> Generator[Piece, None, None]:
        first_line = layout.header.first_line
        with open_text(self.path, layout.encoding) as text:
            lines = Lines(text, layout.syntax.terminator)
            next(islice(lines, first_line - 1, first_line - 1), None)
            yield from Splitter(layout.syntax, layout.widths).pieces(lines, first_line)
