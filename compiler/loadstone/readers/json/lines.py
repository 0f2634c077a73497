"""JSON Lines: one object on each line. A broken line costs only itself."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from loadstone.core.errors import ReadError
from loadstone.model.job import ReadOptions
from loadstone.readers.base import MAX_RECORD_BYTES, Head, Reader, Record, Survey
from loadstone.readers.json.records import KeyStats, Parsed, as_records, parse_line
from loadstone.readers.streams import Encoding, find_encoding, open_text

if TYPE_CHECKING:
    from loadstone.readers.json.survey import LineStats

_SAMPLE_LINES = 1000
# Python reads a smaller file in the time that DuckDB takes to start.
NATIVE_FROM_BYTES = 128 * 1024


def is_worth_scanning(path: Path, options: ReadOptions) -> bool:
    return options.limit is None and not options.null_values and path.stat().st_size >= NATIVE_FROM_BYTES


class JsonLinesReader(Reader):
    @cached_property
    def head(self) -> Head:
        self._refuse_document()
        if self._line_stats:
            return Head(self._line_stats.columns, self._encoding.warnings)
        keys = KeyStats(self.options.null_values)
        limit = self.options.limit
        for parsed in islice(self._parsed(), None if limit is None else limit or 1):
            keys.count(parsed.fields)
        return Head(keys.columns(), self._encoding.warnings)

    def records(self) -> Iterator[Record]:
        parsed = islice(self._parsed(), self.options.limit)
        return as_records(parsed, self.head.columns, self.options.null_values)

    def survey(self, scratch: Path) -> Survey | None:
        if not (self.head.columns and self._line_stats):
            return None
        from loadstone.readers.json.survey import survey_file

        return survey_file(self.path, self._line_stats, self._encoding, scratch)

    @cached_property
    def _line_stats(self) -> "LineStats | None":
        if not (self._encoding.is_utf8 and is_worth_scanning(self.path, self.options)):
            return None
        from loadstone.readers.json.survey import line_stats

        return line_stats(self.path, self._encoding)

    @cached_property
    def _encoding(self) -> Encoding:
        return find_encoding(self.path, self.options.encoding)

    def _refuse_document(self) -> None:
        if self.options.records:
            raise ReadError(
                "each line of JSON Lines is one record, so `records` does not apply; "
                "set `format: json` to read that array from every line"
            )
        first = next(self._parsed(), None)
        if first and first.problem and (first.text == "{" or first.text.startswith("[")):
            sample = list(islice(self._parsed(), _SAMPLE_LINES))
            if 2 * sum(1 for parsed in sample if parsed.problem) > len(sample):
                raise ReadError("the file is a JSON document, not one object a line; set `format: json`")

    def _parsed(self) -> Iterator[Parsed]:
        encoding = self._encoding
        with open_text(self.path, encoding) as stream:
            lines = iter(partial(stream.readline, MAX_RECORD_BYTES + 2), "")
            for line, text in enumerate(lines, 1):
                if parsed := parse_line(line, text, encoding):
                    yield parsed
