"""Landing on DuckDB. Where each row is judged alone, landing and judging are one scan of the files.

Numbering rows inside a scan would hold it to one thread. So rows land in order, each with its line less
its position, and a view adds the `rowid` that the first work table gave it.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loadstone.core.datatypes import TEXT, VARIANT
from loadstone.engines.duckdb.scans import Batch, BatchFile, Scan, ScannedFile, ScanSql, Staged
from loadstone.model.reading import FileFormat
from loadstone.plan.model import FILE_NUMBER, Landing, Plan
from loadstone.readers.base import CsvScan, FileColumn, JsonLinesScan, ParquetScan
from loadstone.readers.formats import FORMATS, extension, format_name
from loadstone.sql.calls import Calls, Definitions
from loadstone.sql.expressions import Expressions, not_true
from loadstone.sql.functions import Functions
from loadstone.sql.generator import Cte, Query, command, drop_view
from loadstone.sql.landing import LandingSql
from loadstone.sql.statement import Statement, StatementKind, placeholder
from loadstone.sql.trees import STAR, Node, any_of, binary, call, number, raw, select

PARTS = "parts"  # the placeholder for local parts, as a pattern
_LANDING_COMMENT = "The records as text: scanned where that is provably right, else read by Python."
_UNSCANNED_COMMENT = (
    "No scan has this job's options, so Python reads the records, into the same columns as this."
)


class TextLanding:
    """Lands files as text in the table `scanned`, and numbers their lines in the view `landed`."""

    def __init__(
        self,
        columns: Landing,
        functions: Functions,
        scanned: str = "scanned",
        landed: str = "landed",
        calls: Calls | None = None,
    ) -> None:
        """With no `calls`, its statements need no function to be defined."""
        self.columns = columns
        self.sql = functions.sql
        self.calls = calls or Calls(Definitions(self.sql))
        self.scans = ScanSql(columns, self.calls, functions)
        self.scanned = scanned
        self.landed = landed

    def land_batch(self, batch: Batch) -> list[Statement]:
        query = Query("", self.scans.batch(batch))
        table = self.sql.statement("create_work_table", _LANDING_COMMENT, table=self.scanned, query=query)
        return [table, self.numbered(self.landed)]

    def numbered(self, view: str, is_extra_row: Node | None = None) -> Statement:
        comment = "Give each row its line, and drop blank rows."
        extra = is_extra_row and self.sql.print(is_extra_row)
        return self.sql.statement("number_lines", comment, view=view, table=self.scanned, is_extra=extra)

    def count_landed(self, is_extra_row: Node | None = None) -> Statement:
        counts = {"rows": STAR, "records": self.sql.column(FILE_NUMBER)}
        columns = [self.sql.alias(call("COUNT", value), name) for name, value in counts.items()]
        comment = "A scan must give a row for each line. Blank rows are not records."
        if is_extra_row:
            return self.sql.selection(select(columns, self.scanned, not_true(is_extra_row)), comment)
        return self.calls.query("count_scanned", comment, lambda table: select(columns, table), self.scanned)

    def clean(self) -> list[Statement]:
        return [drop_view(self.landed), command(StatementKind.DROP, f"DROP TABLE IF EXISTS {self.scanned}")]

    def probe(self, scan: Scan) -> Statement:
        """Counts the rows of a scan and reads every field, which for Parquet a COUNT of it would not."""
        rows = select(
            [self.sql.alias(call("COUNT", STAR), "rows"), raw("MAX(HASH(COLUMNS(*)))")],
            f"({self.sql.print(self.scans.scan(scan))})",
        )
        return self.sql.selection(rows)

    def export(self, path: str, first_row: int, rows: int) -> Statement:
        """Writes a stretch of the landed rows to a Parquet part, for another engine."""
        destination = self.sql.print(self.sql.text(path))
        return self.sql.statement(
            "export", table=self.scanned, path=destination, first=first_row, end=first_row + rows
        )


class DuckDbLanding(LandingSql):
    def __init__(self, plan: Plan, expressions: Expressions) -> None:
        super().__init__(plan, expressions)
        self.scanned = self.work_table("scanned")
        self._text_landing = TextLanding(
            plan.landing, self.functions, self.scanned, self.landed, expressions.calls
        )

    @property
    def shared_landing(self) -> str:
        return ""

    @property
    def shared_cleaning(self) -> str:
        is_landed_first = self.plan.source.lands_as_text and not self._is_one_scan
        return super().shared_cleaning + "_landed" * is_landed_first

    @property
    def _is_one_scan(self) -> bool:
        # A column named rowid would hide DuckDB's own.
        return self.plan.source.lands_as_text and self.plan.is_row_by_row and "rowid" not in self.plan.types

    @property
    def _is_extra_row(self) -> Node | None:
        """In `scanned`: an explode or a split has added this row to its record's first."""
        if not (self._is_one_scan and self.plan.positions):
            return None
        return any_of(*(binary(self.sql.column(name), ">", number(0)) for name in self.plan.positions))

    def land_files(self) -> list[Statement]:
        first, *rest = self.land_batch(batch := self._typical_batch())
        source = self.plan.job.source
        if self._format and batch.scans and not FORMATS[self._format].reader_class.allows_scan(source):
            first = replace(first, comment=_UNSCANNED_COMMENT)
        return [first, *rest]

    @property
    def _format(self) -> FileFormat | None:
        source = self.plan.job.source
        return format_name(pattern := Path(source.files[0]), source) or (
            None if extension(pattern) else "csv"
        )

    def land_copy(self) -> list[Statement]:
        parts = self.sql.print(self.sql.placeholder(PARTS))
        view = (
            f"CREATE TEMPORARY VIEW {self.copied} AS\nSELECT * FROM read_parquet({parts}, "
            "hive_partitioning = false)"
        )
        return [command(StatementKind.OTHER, view, "The source's rows, fetched into Parquet parts of text.")]

    def drop(self, table: str) -> Statement:
        return drop_view(table) if table == self.copied else super().drop(table)

    def land_batch(self, batch: Batch) -> list[Statement]:
        if not self._is_one_scan:
            return self._text_landing.land_batch(batch)
        query = Query("", self._text_landing.scans.batch(batch))
        return [
            command(StatementKind.OTHER, f"CREATE TEMPORARY VIEW {self.landed} AS\n{query}", _LANDING_COMMENT)
        ]

    def judge(self, ctes: Sequence[Cte], last: Node) -> list[Statement]:
        if not self._is_one_scan:
            return super().judge(ctes, last)
        return [
            self.create(self.scanned, self.sql.query(ctes, last), ""),
            self._text_landing.numbered(self.judged, self._is_extra_row),
        ]

    def count_landed(self) -> Statement:
        if not self.plan.source.lands_as_text:
            return super().count_landed()
        return self._text_landing.count_landed(self._is_extra_row)

    def clean(self) -> list[Statement]:
        if not self.plan.source.lands_as_text:
            return super().clean()
        views = [self.judged, self.landed] if self._is_one_scan else [self.landed]
        tables = [self.winners] if self.plan.picks_winners else []
        tables += [self.scanned] if self._is_one_scan else [self.judged, self.scanned]
        return [*map(drop_view, views), *map(self.drop, tables)]

    def _typical_batch(self) -> Batch:
        """One file that has every column, read as its format is where nothing is amiss."""
        source, offered = self.plan.job.source, self.plan.schema.source
        read = {name: column for name, column in offered.items() if not column.is_from_path}
        from_path = {name: placeholder(f"{name}_in_path") for name in offered if name not in read}
        file = BatchFile(0, placeholder("file"), placeholder("lacks"), from_path)
        columns = {name: FileColumn(column.header, TEXT) for name, column in read.items()}
        nested = tuple(column.type == VARIANT for column in read.values())
        first_line = 1
        staged = [Staged([placeholder("staged_part")], 0, [file])]
        options: CsvScan | JsonLinesScan | ParquetScan
        match self._format:
            case "csv":
                skip = source.header_offset + source.header + source.offset
                null_values = ("",) if source.null_values is None else source.null_values
                separator, first_line = source.separator or placeholder("separator"), skip + 1
                options = CsvScan(
                    len(columns), separator, source.quotechar or "", skip, source.trim, null_values
                )
            case "json" | "jsonl":
                options = JsonLinesScan(
                    tuple(column.name for column in columns.values()), nested, guarded=False
                )
            case "parquet" if source.limit is None:
                values = (f"TO_JSON(#{at})" if each else f"#{at}" for at, each in enumerate(nested, 1))
                texts = tuple(f"CAST({value} AS VARCHAR)" for value in values)
                options = ParquetScan(source.null_values or (), (), texts)
            case _:
                return Batch(staged, [])
        scanned = ScannedFile(file, placeholder("file"), first_line)
        # Python reads small JSON files and DuckDB large ones, so a job's SQL shows both ways.
        is_by_size = isinstance(options, JsonLinesScan)
        return Batch(staged if is_by_size else [], [Scan(options, columns, [scanned], range(len(columns)))])
