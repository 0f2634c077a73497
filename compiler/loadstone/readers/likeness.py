"""Whether a row of a text file or sheet is like the records below it, or like their names."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loadstone.model.job import ReadOptions

# A number, an amount, a date or a time: what a column holds, and is seldom called.
FIGURE = re.compile(r"[\s(+$€£-]*\.?\d[\d\s.,:/%)+TZ€-]*")
_YEAR = re.compile(r" *(19|20)\d\d *")
_NO_VALUE = re.compile(r" *(#?n/?a|nan|null|none|\\N|[-?.]*) *", re.IGNORECASE)
# The parts of a value that differ from record to record, in a code, an address or a flag.
_VARYING = re.compile(r"\d+|[^\s@]+(?=@)|(?<=@)\S+|(?<=://)\S+|^(?:true|false|yes|no)$", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: Sequence[str]  # an empty cell is ""
    lines: int = 1  # the physical lines that it takes


def reach(row: Row) -> int:
    """The position, from 1, of the last cell that is filled."""
    position = len(row.cells)
    while position and not row.cells[position - 1].strip(" "):
        position -= 1
    return position


def filled_cells(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell.strip(" ")]


def looks_like_record(row: Row, records: Sequence[Row], options: ReadOptions) -> bool:
    """Whether some cell is like those below it, and none is a word above figures."""
    if not records:
        return not may_be_header(row)
    if has_word_above_figures(row, records, options):
        return False
    return any(_is_like(cell, values) for cell, values in _cells_above_values(row, records, options))


def has_word_above_figures(row: Row, records: Sequence[Row], options: ReadOptions) -> bool:
    """The surest sign that a row is not one of these records."""
    columns = _cells_above_values(row, records, options)
    return any(not FIGURE.fullmatch(cell) and _are_mostly_figures(values) for cell, values in columns)


def may_be_header(row: Row) -> bool:
    """Years are the only figures that commonly name columns."""
    return all(_YEAR.fullmatch(cell) or not FIGURE.fullmatch(cell) for cell in row.cells)


def count_words(row: Row) -> int:
    return sum(not FIGURE.fullmatch(cell) for cell in filled_cells(row))


def _cells_above_values(
    row: Row, records: Sequence[Row], options: ReadOptions
) -> Iterator[tuple[str, list[str]]]:
    """Each cell that has a value, with the values in its column."""
    nulls = options.null_values or ()
    for at, cell in enumerate(row.cells):
        column = (cell, *(record.cells[at] for record in records if at < len(record.cells)))
        texts = [text.strip(" ") for text in column]
        if texts[0] not in nulls and not _NO_VALUE.fullmatch(texts[0]):
            yield (
                texts[0],
                [text for text in texts[1:] if text not in nulls and not _NO_VALUE.fullmatch(text)],
            )


def _are_mostly_figures(values: Sequence[str]) -> bool:
    return 2 * sum(1 for value in values if FIGURE.fullmatch(value)) > len(values)


def _is_like(cell: str, values: Sequence[str]) -> bool:
    if _YEAR.fullmatch(cell):
        return any(values) and all(map(_YEAR.fullmatch, values))
    if FIGURE.fullmatch(cell):
        return _are_mostly_figures(values)
    pattern = _VARYING.sub("0", cell)
    if pattern == cell:
        return values.count(cell) >= max(2, len(values) / 2)
    return 2 * sum(_VARYING.sub("0", value) == pattern for value in values) > len(values)
