"""A sheet's merged cells. Only the first cell of each range holds its value."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from openpyxl.utils.cell import column_index_from_string, get_column_letter

from loadstone.readers.rows import Row, is_blank

_MERGE = re.compile(
    r"""<(?:[^\s<>/:]+:)?mergeCell\s[^<>]*?\bref\s*=\s*["']"""
    r"\$?([A-Z]{1,3})\$?(\d{1,9}):\$?([A-Z]{1,3})\$?(\d{1,9})"
)
_LONGEST_TAG = 1000


class Merge(NamedTuple):
    """Rows count from 1, and columns from 0."""

    top: int
    left: int
    bottom: int
    right: int

    def __str__(self) -> str:
        return (
            f"{get_column_letter(self.left + 1)}{self.top}:{get_column_letter(self.right + 1)}{self.bottom}"
        )

    def value_in(self, row: Row) -> str:
        return row.cells[self.left] if self.left < len(row.cells) else ""


def find_merges(blocks: Iterable[str], first_line: int, width: int) -> Iterator[Merge]:
    """Those among the records, cut to the table's width.

    They are listed after the last row, and searching the text gets there far sooner than parsing it.
    """
    held = ""
    for block in blocks:
        text = held + block
        end = text.rfind(">") + 1
        held = text[end:][-_LONGEST_TAG:]
        for left, top, right, bottom in _MERGE.findall(text, 0, end) if "mergeCell" in text else ():
            last = min(column_index_from_string(right), width) - 1
            merge = Merge(int(top), column_index_from_string(left) - 1, int(bottom), last)
            has_others = merge.top < merge.bottom or merge.left < merge.right
            if merge.top >= first_line and merge.left <= merge.right and has_others:
                yield merge


def first_with_value(merges: Iterable[Merge], sample: Iterable[Row], sampled: int) -> Merge | None:
    """Forms often merge empty cells below their table. Past line `sampled`, a range is taken to be filled."""
    rows = {row.line: row for row in sample}
    for merge in merges:
        if merge.top > sampled or (merge.top in rows and merge.value_in(rows[merge.top]).strip(" ")):
            return merge
    return None


def fill(rows: Iterable[Row], merges: Iterable[Merge], problems: dict[int, str]) -> Iterator[Row]:
    """Repeats each range's value in its empty cells. A row with no value of its own stays blank.

    `problems` says by line what is wrong with a formula, and a row that repeats that formula shares it.
    """
    waiting = sorted(merges, reverse=True)
    active: list[tuple[Merge, str, str | None]] = []
    for row in rows:
        if is_blank(row.cells):
            continue
        active = [entry for entry in active if entry[0].bottom >= row.line]
        while waiting and waiting[-1].top <= row.line:
            merge = waiting.pop()
            if merge.top == row.line and (value := merge.value_in(row)):
                active.append((merge, value, problems.get(row.line) if value.startswith("=") else None))
        cells = list(row.cells)
        for merge, value, problem in active:
            cells += [""] * (merge.right + 1 - len(cells))
            for at in range(merge.left, merge.right + 1):
                cells[at] = cells[at] or value
            if problem:
                problems.setdefault(row.line, problem)
        yield row._replace(cells=cells)
