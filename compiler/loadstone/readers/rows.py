"""What text files and sheets share: the header among the first rows, and cells as values.

The `guess` benchmark justifies the shortcut in `cell_cleaner`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from loadstone.core.advice import assumed
from loadstone.core.errors import ReadError
from loadstone.model.reading import ReadOptions
from loadstone.readers.base import FileColumn, Head, check_column_count
from loadstone.readers.footer import ShortFileError
from loadstone.readers.titles import Row, count_titles, count_words, filled_cells, header_doubts, reach

SAMPLE_ROWS = 30


@dataclass(frozen=True)
class Header:
    head: Head
    width: int  # cells in a row: more than the columns where rows end with separators
    first_line: int  # where the records start
    line: int = 0  # where the header stands, if there is one


@dataclass(frozen=True)
class Table:
    """The first rows that are not blank, sorted by what they are."""

    titles: Sequence[Row]
    header: Row | None
    skipped: Sequence[Row]  # by `offset`
    records: Sequence[Row]  # without the rows that repeat one of the above
    first_line: int


def is_blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip(" ")


def null_texts(options: ReadOptions) -> tuple[str, ...]:
    return ("",) if options.null_values is None else options.null_values


def cell_cleaner(options: ReadOptions) -> Callable[[Sequence[str]], list[str | None]]:
    """A function that applies `trim` and `null_values` to a row's cells."""
    nulls = frozenset(null_texts(options))
    padding = " " if options.trim else ""
    words = nulls - {""}

    def clean(cells: Sequence[str]) -> list[str | None]:
        # Most rows need nothing, which takes a fraction of the time to see.
        bare: list[str | None] = [*map(str.strip, cells)]
        if all(bare) and bare == cells and (not words or words.isdisjoint(cells)):
            return bare
        return [None if (text := cell.strip(padding)) in nulls else text for cell in cells]

    return clean


def lines_to_skip(options: ReadOptions) -> int:
    """The lines above the header, or above the records of a file that has none."""
    return options.header_offset + (0 if options.header else options.offset)


def find_table(rows: Iterable[Row], options: ReadOptions, *, sheet: bool = False) -> Table:
    """Takes only the first rows. In a `sheet`, a row may leave out the empty cells at its end."""
    start = lines_to_skip(options)
    sample = list(islice((row for row in rows if row.line > start and not is_blank(row.cells)), SAMPLE_ROWS))
    if sheet:
        width = max((reach(row) for row in sample), default=0)
        sample = [Row(row.line, [*row.cells[:width], *[""] * (width - len(row.cells))]) for row in sample]
    if not options.header:
        return Table([], None, [], sample, start + 1)
    if not sample and options.footer:
        raise ShortFileError(options.footer)
    if not sample:
        where = (
            f" below line {start}; check `source.header_offset`" if start else ": it holds only blank lines"
        )
        raise ReadError(f"the file has no header{where}")

    titles = count_titles(sample, options)
    header, below = sample[titles], sample[titles + 1 :]
    first_line = header.line + header.lines + options.offset
    skipped = [row for row in below if row.line < first_line]
    top = [*sample[: titles + 1], *skipped]
    return Table(sample[:titles], header, skipped, without_copies(below[len(skipped) :], top), first_line)


def header_of(table: Table, options: ReadOptions, names: Sequence[str], *, sheet: bool = False) -> Header:
    if table.header is None:
        return _without_header(table, options, names, sheet=sheet)
    header = table.header if sheet else _widened(table.header, table.records, options)
    names_all = options.unnamed_fields == "last" and not sheet
    count = len(header.cells) if names_all else _count_columns(header, table.records)
    check_column_count(count)
    columns = tuple(FileColumn(cell.strip(" ") if options.trim else cell) for cell in header.cells[:count])
    warnings = (*title_warnings(table), *header_doubts(header, table.records, options))
    return Header(Head(columns, warnings), len(header.cells), table.first_line, header.line)


def title_warnings(table: Table) -> Iterator[str]:
    if table.titles and table.header:
        line = table.header.line
        yield assumed(f"skipped the title above the header on line {line}", "header_offset", line - 1)


def spelling(cells: Sequence[str]) -> tuple[str, ...]:
    """What a row says, whatever its padding."""
    return tuple(cell.strip(" ") for cell in cells[: reach(Row(0, cells))])


def is_distinctive(header: Row) -> bool:
    """Whether a record would hardly equal it: it has several names, and a word among them."""
    return len(filled_cells(header)) > 1 and count_words(header) > 0


def repeat_problem(what: str) -> str:
    return f"the line repeats {what}, as where files were joined; it is not a record"


def without_copies(rows: Sequence[Row], originals: Sequence[Row]) -> list[Row]:
    """The rows that do not repeat one of the `originals`, in any case."""
    starts = {row.cells[0].strip(" ").lower() for row in originals}
    known = {"\0".join(spelling(row.cells)).lower() for row in originals}
    return [
        row
        for row in rows
        if row.cells[0].strip(" ").lower() not in starts
        or "\0".join(spelling(row.cells)).lower() not in known
    ]


def usual_width(widths: Iterable[int]) -> int:
    """The most common, and in a tie the greatest. 0 where there are none."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _count_columns(header: Row, records: Sequence[Row]) -> int:
    """Unnamed columns at the end count only as far as most records fill them."""
    reaches = sorted(reach(row) for row in records if len(row.cells) == len(header.cells))
    return max(reach(header), reaches[(len(reaches) - 1) // 2] if reaches else 0)


def _widened(header: Row, records: Sequence[Row], options: ReadOptions) -> Row:
    """The header with an empty cell for each field that the records have and it lacks."""
    named = len(header.cells)
    widths = [len(row.cells) for row in records if len(row.cells) >= named]
    if options.unnamed_fields == "last" and options.short_records == "pad":
        width = max(widths, default=0)
    elif options.unnamed_fields:
        width = usual_width(widths)
    else:
        width = _width_with_empty_ends(named, records)
    unnamed = [""] * (width - named)
    cells = [*unnamed, *header.cells] if options.unnamed_fields == "first" else [*header.cells, *unnamed]
    return header._replace(cells=cells)


def _width_with_empty_ends(named: int, records: Sequence[Row]) -> int:
    """Where all records end with empty fields that the header lacks, their greatest width; else 0.

    A few damaged records, such as a footer, do not count against that.
    """
    widths = [len(row.cells) for row in records if reach(row) <= named < len(row.cells)]
    others = {len(row.cells) for row in records if not reach(row) <= named < len(row.cells)}
    is_habit = 2 * len(widths) > len(records) and not others & {named, usual_width(widths)}
    return max(widths) if is_habit else 0


def _without_header(table: Table, options: ReadOptions, names: Sequence[str], *, sheet: bool) -> Header:
    sample = table.records
    widths = Counter(len(row.cells) for row in sample)
    if not widths and not names:
        raise ReadError("the file has no rows to count its columns by; list them under `columns`")
    if len(names) in widths or not widths:
        width = len(names)
    else:
        width = max(
            max(widths) if options.short_records == "pad" else widths.most_common(1)[0][0], len(names)
        )
    leading = width - len(names) if options.unnamed_fields == "first" and not sheet else 0
    ends_with_separators = (
        names and not options.unnamed_fields and all(reach(r) <= len(names) for r in sample)
    )
    count = len(names) if ends_with_separators else width
    check_column_count(count)
    numbered = [f"column_{number}" for number in range(1, count + 1)]
    columns = (*numbered[:leading], *names, *numbered[leading + len(names) :])
    return Header(Head(tuple(map(FileColumn, columns))), width, table.first_line)
