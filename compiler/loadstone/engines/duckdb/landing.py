"""Landing on DuckDB. Where each row is judged alone, landing and judging are one scan of the files.

Numbering rows inside a scan would hold it to one thread. So rows land in order, each with its line less
its position, and a view adds the `rowid` that the first work table gave it.
"""

from pathlib import PurePath

from loadstone.core.datatypes import TEXT
from loadstone.engines.duckdb.scans import Batch, BatchFile, Scan, ScannedFile, ScanSql, Staged
from loadstone.plan.model import FILE_NUMBER
from loadstone.readers.base import CsvScan, FileColumn
from loadstone.sql.expressions import not_true
from loadstone.sql.generator import Query
from loadstone.sql.landing import LandingSql
from loadstone.sql.statement import Statement, placeholder
from loadstone.sql.trees import STAR, Node, any_of, binary, call, number, raw, select

_SCANNED_SUFFIXES = {"", ".csv", ".tsv", ".txt"}


class DuckDbLanding(LandingSql):
    @property
    def scanned(self) -> str:
        return self.work_table("scanned")

    @property
    def _is_one_scan(self) -> bool:
        # A column named rowid would hide DuckDB's own.
        return self.plan.reads_files and self.plan.is_row_by_row and "rowid" not in self.plan.types

    @property
    def _is_extra_row(self) -> Node | None:
        """In `scanned`: an explode or a split has added this row to its record's first."""
        if not (self._is_one_scan and self.plan.positions):
            return None
        return any_of(*(binary(self.sql.column(name), ">", number(0)) for name in self.plan.positions))

    def land_files(self) -> list[Statement]:
        return self.land_batch(self._typical_batch())

    def land_batch(self, batch: Batch) -> list[Statement]:
        query = Query("", ScanSql(self.plan, self.functions).batch(batch))
        comment = "The day's files as text: scanned where that is provably right, else read by Python."
        if self._is_one_scan:
            return [self.sql.statement("create_view", comment, view=self.landed, query=query)]
        return [self.create(self.scanned, query, comment), self._numbered(self.landed)]

    def judge(self, query: Query) -> list[Statement]:
        if not self._is_one_scan:
            return super().judge(query)
        return [
            self.create(self.scanned, query, "Convert and check every row."),
            self._numbered(self.judged, self._is_extra_row),
        ]

    def count_landed(self) -> Statement:
        if not self.plan.reads_files:
            return super().count_landed()
        counts = {"rows": STAR, "records": self.sql.column(FILE_NUMBER)}
        is_first = not_true(self._is_extra_row) if self._is_extra_row else None
        query = select(
            (self.sql.alias(call("COUNT", value), name) for name, value in counts.items()),
            self.scanned,
            is_first,
        )
        return self.sql.selection(query, "A scan must give a row for each line. Blank rows are not records.")

    def clean(self) -> list[Statement]:
        if not self.plan.reads_files:
            return super().clean()
        views = [self.judged, self.landed] if self._is_one_scan else [self.landed]
        tables = [self.winners] if self.plan.picks_winners else []
        tables += [self.scanned] if self._is_one_scan else [self.judged, self.scanned]
        return [*(self.sql.statement("drop_view", view=view) for view in views), *map(self.drop, tables)]

    def probe(self, scan: Scan) -> Statement:
        """Counts the rows of a scan and reads every field, which for Parquet a COUNT of it would not."""
        rows = select(
            [self.sql.alias(call("COUNT", STAR), "rows"), raw("MAX(HASH(COLUMNS(*)))")],
            f"({self.sql.print(ScanSql(self.plan, self.functions).scan(scan))})",
        )
        return self.sql.selection(rows)

    def export(self, path: str, first_row: int, rows: int) -> Statement:
        """Writes a stretch of the rows that landed as a table to a Parquet part, for another engine."""
        destination = self.sql.print(self.sql.text(path))
        return self.sql.statement(
            "export", table=self.scanned, path=destination, first=first_row, end=first_row + rows
        )

    def _numbered(self, view: str, is_extra_row: Node | None = None) -> Statement:
        comment = "Give each row its line, and drop blank rows."
        extra = is_extra_row and self.sql.print(is_extra_row)
        return self.sql.statement("number_lines", comment, view=view, table=self.scanned, is_extra=extra)

    def _typical_batch(self) -> Batch:
        """One file that has every column, to show in compiled SQL."""
        source, file = self.plan.job.source, BatchFile(0, placeholder("file"), placeholder("lacks"))
        suffix = PurePath(source.files[0].lower().removesuffix(".gz")).suffix
        if source.format != "csv" and (source.format or suffix not in _SCANNED_SUFFIXES):
            return Batch(Staged([placeholder("staged_part")], 0, [file]), [])
        columns = {name: FileColumn(column.header, TEXT) for name, column in self.plan.schema.source.items()}
        skip = source.header_offset + source.header + source.offset
        null_values = ("",) if source.null_values is None else source.null_values
        separator = source.separator or placeholder("separator")
        options = CsvScan(len(columns), separator, source.quotechar or "", skip, source.trim, null_values)
        return Batch(
            None,
            [Scan(options, columns, [ScannedFile(file, placeholder("file"), skip + 1)], range(len(columns)))],
        )
