"""Reads delimited text."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path

from loadstone.model.reading import ReadOptions
from loadstone.readers.base import Extent, Head, Reader, Record, Survey
from loadstone.readers.csv.layout import SEPARATORS, Layout, read_layout
from loadstone.readers.csv.lines import Lines, Piece, Splitter
from loadstone.readers.csv.records import RecordMaker, check_some_record_fits
from loadstone.readers.csv.survey import survey_file
from loadstone.readers.csv.syntax import custom_terminator, spelled_mark
from loadstone.readers.footer import Cut, Tail
from loadstone.readers.rows import lines_to_skip
from loadstone.readers.streams import open_text


class CsvReader(Reader):
    @cached_property
    def _cut(self) -> Cut:
        options = self.options
        if not options.footer:
            return Cut(self.path, ())
        tail, above = (
            Tail(self.path, self.encoding, options, custom_terminator(options)),
            lines_to_skip(options),
        )
        cut = tail.cut(above, spelled_mark(options.separator) or SEPARATORS)
        if options.separator or cut == tail.cut(above):
            return cut
        # A line of marks is blank only if they are the separator, which the lines above it show.
        layout = read_layout(cut.body, options, self.names, self.expected.headers)
        return tail.cut(above, layout.syntax.separator)

    @cached_property
    def footer(self) -> Sequence[str]:
        return self._cut.footer

    @cached_property
    def _layout(self) -> Layout:
        layout = read_layout(self._cut.body, self.options, self.names, self.expected.headers)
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

    @staticmethod
    def allows_scan(options: ReadOptions) -> bool:
        has_escape = options.escapechar and options.escapechar != options.quotechar
        is_usual = options.doublequote and not (has_escape or custom_terminator(options))
        return is_usual and options.limit is None and (options.trim or not options.skipinitialspace)

    def survey(self, scratch: Path) -> Survey | None:
        return self._survey(scratch, closely=False)

    def survey_closely(self, scratch: Path) -> Survey | None:
        return self._survey(scratch, closely=True)

    def _survey(self, scratch: Path, *, closely: bool) -> Survey | None:
        if not self.allows_scan(self.options):
            return None
        return survey_file(self._cut.body, self._layout, self.options, scratch, closely=closely)

    def _pieces(self, layout: Layout) -> Generator[Piece, None, None]:
        first_line = layout.header.first_line
        with open_text(self._cut.body, layout.encoding) as text:
            lines = Lines(text, layout.syntax.terminator)
            next(islice(lines, first_line - 1, first_line - 1), None)
            yield from Splitter(layout.syntax, layout.widths).pieces(lines, first_line)
