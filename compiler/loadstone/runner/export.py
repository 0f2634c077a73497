"""Writes a run's rejects to a file for a spreadsheet, in which no cell can run as a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from loadstone.core.errors import JobError, StartError
from loadstone.core.names import TableName
from loadstone.engines.session import Session
from loadstone.plan.model import LINE, REJECT_COLUMNS, RESOLVED_BY
from loadstone.sources.mended import FORMULA, LONGEST_CELL, as_in_workbook
from loadstone.sql.rejects import read_all_rejects

SUFFIXES = (".csv", ".xlsx")
MOST_ROWS = 1_000_000  # A sheet holds little more.

Row = Sequence[str | int | None]

_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")


def export_rejects(session: Session, table: TableName, job: str, run_id: str, rows: int, path: Path) -> int:
    """The file appears whole or not at all. Gives the number of cells that were too long for it, and cut."""
    if rows > MOST_ROWS:
        raise JobError(f"an export holds up to {MOST_ROWS:,} rows, and this run has {rows:,}: query {table}")
    described = {column.name.lower(): column.name for column in session.connection.describe(table) or ()}
    header = list(dict.fromkeys([*REJECT_COLUMNS, *(name for name in described if name != RESOLVED_BY)]))
    body: Iterable[Row] = ()
    if rows:
        columns = [described.get(name, name) for name in header]
        statement = read_all_rejects(session.dialect, table, job, run_id, columns)
        body = (
            [_cell(name, value) for name, value in zip(header, row, strict=True)]
            for row in session.connection.stream(session.bind(statement))
        )
    write = _write_csv if path.suffix.lower() == ".csv" else _write_workbook
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".export_") as folder:
            cut = write(Path(folder, path.name), header, body)
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise StartError(f"cannot write {path}: {error.strerror}") from error
    return cut


def _cell(name: str, value: object) -> str | int | None:
    return None if value is None else int(str(value)) if name == LINE else str(value)


def _write_csv(path: Path, header: Row, body: Iterable[Row]) -> int:
    def as_text(cell: str | int | None) -> str | int | None:
        is_formula = isinstance(cell, str) and FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if is_formula else cell

    # Excel takes a file for UTF-8 only if it has the mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in body)
    return 0


def _write_workbook(path: Path, header: Row, body: Iterable[Row]) -> int:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book, cut = Workbook(write_only=True), 0
    sheet = book.create_sheet("rejects")
    sheet.freeze_panes = "A2"

    def as_text(value: str | int | None) -> object:
        nonlocal cut
        if not isinstance(value, str):
            return value
        text = as_in_workbook(value)
        cut += len(text) > LONGEST_CELL
        cell = WriteOnlyCell(sheet, text[:LONGEST_CELL])
        cell.data_type = "s"
        return cell

    sheet.append([*map(as_text, header)])
    for row in body:
        sheet.append([*map(as_text, row)])
    book.save(path)
    return cut
