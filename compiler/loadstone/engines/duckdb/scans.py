"""The SELECTs that read a batch of local files as landed rows."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from loadstone.plan.model import FILE, FILE_NUMBER, LACKS, LINE, PROBLEM, RAW, Landing
from loadstone.readers.base import NUMBER_GUARDS, CsvScan, FileColumn, JsonLinesScan, ParquetScan
from loadstone.sql.functions import Functions
from loadstone.sql.generator import indent
from loadstone.sql.landing import landed_columns
from loadstone.sql.tables import in_rows
from loadstone.sql.trees import NULL, Node, call, case, cast, is_in, is_present, number, raw, select, when


@dataclass(frozen=True)
class BatchFile:
    number: int
    name: str
    lacks: str


@dataclass(frozen=True)
class ScannedFile:
    file: BatchFile
    path: str  # a pattern that matches only this file
    line_offset: int  # a row's line, less its position in the whole batch


@dataclass(frozen=True)
class Scan:
    """Files that share their options and columns, and so one call to the engine's reader."""

    options: CsvScan | JsonLinesScan | ParquetScan
    columns: Mapping[str, FileColumn]  # by source column name, in the files' order
    files: Sequence[ScannedFile]
    spaced: Container[int]  # only these fields of a CSV file, from 0, can need trimming


@dataclass(frozen=True)
class Staged:
    """Records that Python read, each a JSON list: file number, line offset, raw, problem, then the texts."""

    paths: Sequence[str]
    longest_line: int
    files: Sequence[BatchFile]  # all files of the batch, by number


@dataclass(frozen=True)
class Batch:
    """Rows land in this order: the staged ones, then each scan's."""

    staged: Staged | None
    scans: Sequence[Scan]


_MOST_BYTES_A_CHARACTER = 4
_SMALLEST_JSON_BUFFER = 1 << 20
_FILE_INDEX = raw("file_index")
_NO_TEXT = cast(NULL, "VARCHAR")

# What to select from, the text of each field, and the values of which a row that is not blank has one.
_Reading = tuple[str, Sequence[Node], Sequence[Node]]


class ScanSql:
    def __init__(self, landing: Landing, functions: Functions) -> None:
        self._landing = landing
        self._functions = functions
        self._sql = functions.sql

    def batch(self, batch: Batch) -> str:
        selects = [self._staged(batch.staged)] if batch.staged else []
        selects += [self.scan(scan) for scan in batch.scans]
        return "\nUNION ALL\n".join(map(self._sql.print, selects or [self._nothing()]))

    def scan(self, scan: Scan) -> Node:
        paths = self._list([self._sql.text(file.path) for file in scan.files])
        match scan.options:
            case CsvScan():
                source, fields, filled = self._csv(scan, scan.options, paths)
            case JsonLinesScan():
                source, fields, filled = self._json_lines(scan.options, paths)
            case ParquetScan():
                source, fields, filled = self._parquet(scan.options, paths)
        file_number = self._lookup([number(file.file.number) for file in scan.files], _FILE_INDEX)
        line = self._lookup([number(file.line_offset) for file in scan.files], _FILE_INDEX)
        by_name = dict(zip(scan.columns, fields, strict=False))
        columns = {
            FILE_NUMBER: when(is_present(call("COALESCE", *filled)), file_number) if filled else file_number,
            LINE: cast(line, "BIGINT"),
            RAW: _NO_TEXT,
            PROBLEM: _NO_TEXT,
            **self._file_facts([file.file for file in scan.files], _FILE_INDEX),
            **{landed: by_name.get(name, _NO_TEXT) for name, landed in self._landing.texts.items()},
        }
        return self._landed_row(columns, source)

    def _csv(self, scan: Scan, options: CsvScan, paths: str) -> _Reading:
        names = [f"c{at}" for at in range(1, options.width + 1)]
        fields = [*map(raw, names)]
        source = self._sql.render(
            "scan_csv",
            paths=paths,
            columns=in_rows([f"{name}: 'VARCHAR'" for name in names], width=80),
            separator=self._sql.print(self._sql.text(options.separator)),
            quote=self._sql.print(self._sql.text(options.quote)),
            skip=options.skip,
        )
        # The scan has made the empty fields NULL, and trimming does that for the blank ones.
        filled = [
            self._sql.stenciled("trim", self._functions.trim, field) if at in scan.spaced else field
            for at, field in enumerate(fields)
        ]
        if options.trim:
            named = (
                self._sql.phrase(f"{{}} AS {name}", value) for name, value in zip(names, filled, strict=True)
            )
            source = f"(\n  {indent(self._sql.print(select([_FILE_INDEX, *named], source)))}\n)"
            filled = fields
        if "" not in options.null_values:
            fields = [call("COALESCE", field, self._sql.text("")) for field in fields]
        return source, self._with_nulls(fields, [*filter(None, options.null_values)]), filled

    def _json_lines(self, options: JsonLinesScan, paths: str) -> _Reading:
        names = [f"c{at}" for at in range(1, len(options.keys) + 1)]
        columns = [
            f"{self._sql.name(key)}: '{'JSON' if nested else 'VARCHAR'}'"
            for key, nested in zip(options.keys, options.nested, strict=True)
        ]
        source = self._sql.render("scan_jsonl", paths=paths, columns=in_rows(columns, width=80), names=names)
        texts = [cast(raw(name), "VARCHAR") for name in names]
        return source, [*map(self._unguarded, texts)] if options.guarded else texts, texts

    def _parquet(self, options: ParquetScan, paths: str) -> _Reading:
        fields = self._with_nulls([*map(raw, options.texts)], options.null_values)
        return f"read_parquet({paths}, hive_partitioning = false)", fields, ()

    def _staged(self, staged: Staged) -> Node:
        def cell(position: int) -> Node:
            return raw(f"cells[{position}]")

        file_number = cast(cell(1), "INTEGER")
        origin = {FILE_NUMBER: file_number, LINE: cast(cell(2), "BIGINT"), RAW: cell(3), PROBLEM: cell(4)}
        texts = {landed: cell(at) for at, landed in enumerate(self._landing.texts.values(), start=5)}
        source = self._sql.render(
            "scan_staged",
            paths=self._list([*map(self._sql.text, staged.paths)]),
            longest=max(staged.longest_line * _MOST_BYTES_A_CHARACTER, _SMALLEST_JSON_BUFFER),
        )
        return self._landed_row(origin | self._file_facts(staged.files, file_number) | texts, source)

    def _nothing(self) -> Node:
        types = landed_columns(self._landing).items()
        nulls = (self._sql.alias(cast(NULL, self._sql.type_name(datatype)), name) for name, datatype in types)
        return select(nulls, where=raw("FALSE"))

    def _unguarded(self, text: Node) -> Node:
        for spelling, guard in NUMBER_GUARDS:
            text = call("REPLACE", text, self._sql.text(guard), self._sql.text(spelling))
        return text

    def _with_nulls(self, fields: list[Node], null_values: Sequence[str]) -> list[Node]:
        texts = [*map(self._sql.text, null_values)]
        return [case((is_in(field, texts), NULL), default=field) for field in fields] if texts else fields

    def _file_facts(self, files: Sequence[BatchFile], index: Node) -> dict[str, Node]:
        return {
            FILE: self._lookup([self._sql.text(file.name) for file in files], index),
            LACKS: self._lookup([self._sql.text(file.lacks) for file in files], index),
        }

    def _lookup(self, values: Sequence[Node], index: Node) -> Node:
        """The value for each row's file."""
        if len({value.this for value in values}) == 1:
            return values[0]
        return raw(f"{self._list(values)}[CAST({self._sql.print(index)} AS BIGINT) + 1]")

    def _list(self, values: Sequence[Node]) -> str:
        return f"[{', '.join(map(self._sql.print, values))}]"

    def _landed_row(self, columns: dict[str, Node], source: str) -> Node:
        return select(
            (self._sql.alias(columns[name], name) for name in landed_columns(self._landing)), source
        )
