"""Where the table starts in a sheet with no header, whose empty first column looks just like a margin."""

from collections.abc import Iterable

from openpyxl.utils.cell import get_column_letter

from loadstone.errors import ReadError
from loadstone.readers.base import Extent, Known
from loadstone.readers.likeness import Row, reach
from loadstone.readers.rows import SAMPLE_ROWS


def find_extent(rows: Iterable[Row]) -> Extent | None:
    """Reads all the rows, unless column A has a value. None where all are blank."""
    extent = None
    for count, row in enumerate(filter(reach, rows), start=1):
        left, right = leading_blanks(row.cells), reach(row)
        extent = Extent(min(left, extent.left), max(right, extent.right)) if extent else Extent(left, right)
        if not extent.left and count >= SAMPLE_ROWS:
            break
    return extent


def leading_blanks(cells: Iterable[str]) -> int:
    return next((position for position, cell in enumerate(cells) if cell.strip(" ")), 0)


def find_margin(own: Extent, known: Known) -> int:
    """The number of columns to drop. Raises where a guess could put values into the wrong columns."""
    lead, width = known.leftmost or own, known.width
    if not own.left:
        return 0
    if lead.left and lead.right <= width:
        lead = Extent(0, width)
    if not lead.left or width in (0, lead.width):
        width = max(width, lead.width)
        if own.right <= lead.left + width:
            return lead.left
    if own.width == known.width:
        return own.left
    first, last = get_column_letter(own.left + 1), get_column_letter(own.right)
    raise ReadError(
        f"the sheet has no header and its values are in columns {first} to {last}, but the job's table has "
        f"a width of {width}, so it is not clear where it starts; move it to column A, or list all its "
        f"`columns`: {own.right} if it starts in column A, or {own.width} if in column {first}"
    )
