"""Makes a JSON Lines file ready for DuckDB to scan at one row for each line, with no digit changed."""

import os
import re
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, TypeVar

import duckdb

from loadstone.core.datatypes import VARIANT, JsonKind
from loadstone.readers.base import (
    MAX_NESTING,
    MAX_RECORD_BYTES,
    NUMBER_GUARD,
    NUMBER_GUARDS,
    FileColumn,
    JsonLinesScan,
    Record,
    Survey,
)
from loadstone.readers.json.records import KeyStats, Parsed, as_records, parse_line
from loadstone.readers.native import connect, literal_glob
from loadstone.readers.spool import Spool, new_file
from loadstone.readers.streams import Encoding, decode_utf8, is_gzip, open_bytes

_Item = TypeVar("_Item")

BLOCK_BYTES = 1 << 21
_LONGEST_LINE = MAX_RECORD_BYTES // 2
_UNREADABLE = "\ufffd"
_WORKERS = min(os.cpu_count() or 1, 4)
# Past this many odd lines, and a quarter of all, reading the whole file in Python is as quick.
_ODD_LINES_ALWAYS_WORTH_MENDING = 1000

# What DuckDB takes although it is no JSON, or gives back in another spelling, or would confuse with a guard.
_ODD = "|".join(
    [
        r"^\s*([^{\s]|$)",
        _UNREADABLE,
        r",\s*[\]}]",
        r"[:,\[]\s*(-0|-?[\d.]+[eE][-+]?\d+|-?(?i:nan|inf|infinity))\s*[,\]}]",
        r"\\u(...0\.|003\d|002[eE])",
        NUMBER_GUARD,
    ]
)
# A fraction that ends in 0, is tiny, or may pass 15 digits in all. A double gives any other back as it was.
_FRAGILE_FRACTION = re.compile(rb"\.(?:\d+0|\d{9,}|0000\d+|(?<=\d{7}\.)\d+)[\s,\]}]")
_BRACKETS = bytes.maketrans(b"{[}]", b"(())")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"{[}]\n"))
_KINDS = {
    "VARCHAR": JsonKind.TEXT,
    "BOOLEAN": JsonKind.BOOLEAN,
    "ARRAY": JsonKind.ARRAY,
    "OBJECT": JsonKind.OBJECT,
    "NULL": None,
}
_LAYOUTS = """
WITH lines AS (
    SELECT ordinality - 1 AS position, CASE WHEN NOT regexp_matches(text, $odd) THEN text END AS record
    FROM read_csv(
        $path, columns = {text: 'VARCHAR'}, header = false, auto_detect = false, hive_partitioning = false,
        delim = chr(1), quote = '', max_line_size = $size, buffer_size = $size
    ) WITH ORDINALITY
)
SELECT try(json_keys(record)), try(json_type(record, '$.*')), list(position) FROM lines GROUP BY ALL
"""

# The keys of some records, the types of their values, and their lines in the block. A broken one has no keys.
_Layout = tuple[list[str] | None, list[str], list[int]]


@dataclass(frozen=True)
class LineStats:
    columns: tuple[FileColumn, ...]
    lines: int
    odd_lines: Sequence[int]  # blank ones too, in order
    has_fragile_fractions: bool
    is_packed: bool


class _LineCounter:
    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self.keys = KeyStats(None)
        self.lines = 0
        self.odd_lines = array("q")
        self.odd_records = 0
        self.is_fragile = False

    def add(self, block: bytes, layouts: Sequence[_Layout]) -> None:
        """Counts keys in the order of the lines, which becomes that of the columns."""
        firsts: dict[int, Iterable[tuple[str, JsonKind | None]]] = {}
        odd: list[int] = []
        for keys, types, positions in layouts:
            # With no value, a record would seem a blank line.
            if keys is None or len(set(keys)) < len(keys) or set(types) <= {"NULL"}:
                odd += positions
            else:
                kinds = (_KINDS.get(name, JsonKind.NUMBER) for name in types)
                firsts[min(positions)] = zip(keys, kinds, strict=True)
        texts = block.split(b"\n") if odd else []
        for position in sorted([*firsts, *odd]):
            if position in firsts:
                self.keys.add(firsts[position])
            else:
                self._add_odd(self.lines + position + 1, texts[position])
        self.lines += sum(len(positions) for _, _, positions in layouts)
        self.is_fragile = self.is_fragile or bool(_FRAGILE_FRACTION.search(block))

    def _add_odd(self, line: int, text: bytes) -> None:
        self.odd_lines.append(line)
        if parsed := parse_line(line, decode_utf8(text), self._encoding):
            self.odd_records += 1
            self.keys.count(parsed.fields)


def line_stats(path: Path, encoding: Encoding) -> LineStats | None:
    """None where DuckDB cannot read this file as Python does, which then gives any refusal too."""
    counter = _LineCounter(encoding)
    with (
        open_bytes(path) as stream,
        TemporaryDirectory() as folder,
        connect(threads=1) as engine,
        ThreadPoolExecutor(_WORKERS) as pool,
    ):
        is_packed = is_gzip(stream)
        started = (
            (block, pool.submit(_layouts, engine, block, Path(folder, str(number))))
            for number, block in enumerate(_blocks(stream))
        )
        for block, work in _ahead(started):
            if (layouts := work.result()) is None:
                return None
            counter.add(block, layouts)
            if counter.odd_records > max(_ODD_LINES_ALWAYS_WORTH_MENDING, counter.lines // 4):
                return None
    return LineStats(counter.keys.columns(), counter.lines, counter.odd_lines, counter.is_fragile, is_packed)


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    while block := stream.read(BLOCK_BYTES):
        yield block + stream.readline(_LONGEST_LINE)


def _ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Asks for a few items early, so that each worker has a block and memory stays flat."""
    waiting = deque(islice(items, _WORKERS))
    while waiting:
        waiting.extend(islice(items, 1))
        yield waiting.popleft()


def _layouts(engine: duckdb.DuckDBPyConnection, block: bytes, scratch: Path) -> list[_Layout] | None:
    """DuckDB numbers the lines of a file on one thread only, so each block is a file of its own."""
    outline = block.translate(_BRACKETS, _NOT_BRACKETS).split(b"\n")
    if len(block) == BLOCK_BYTES + _LONGEST_LINE or _has_lone_return(block) or _is_too_deep(outline):
        return None
    try:
        size = scratch.write_bytes(_as_one_column(block))
        values = {"path": literal_glob(scratch), "size": size + BLOCK_BYTES, "odd": _ODD}
        with engine.cursor() as cursor:
            layouts: list[_Layout] = cursor.execute(_LAYOUTS, values).fetchall()
        scratch.unlink()
    except (OSError, duckdb.Error):
        return None
    lines = len(outline) - block.endswith(b"\n")
    return layouts if sum(len(positions) for _, _, positions in layouts) == lines else None


def _as_one_column(block: bytes) -> bytes:
    """What `read_csv` would refuse, skip or split at becomes a character that makes its line odd."""
    if not block.isascii():
        block = block.decode(errors="replace").replace("\ufeff", _UNREADABLE).encode()
    block = block.replace(b"\1", _UNREADABLE.encode())
    return block.replace(b"\r\n", b"\n") if b"\r" in block else block


def _has_lone_return(block: bytes) -> bool:
    return b"\r" in block and block.count(b"\r") != block.count(b"\r\n")


def _is_too_deep(outline: Iterable[bytes]) -> bool:
    # Most lines have the same brackets as some other.
    brackets = b"\n".join(set(outline))
    for _ in range(MAX_NESTING):
        if b"()" not in brackets:
            break
        brackets = brackets.replace(b"()", b"")
    return b"()" in brackets


_BLANK_ROW = b"{}\n"


def survey_file(path: Path, stats: LineStats, encoding: Encoding, scratch: Path) -> Survey | None:
    """None where the keys cannot be DuckDB's column names."""
    guarded = stats.has_fragile_fractions
    names = [column.name for column in stats.columns]
    if len({name.lower() for name in names if name and "\0" not in name}) < len(names):
        return None
    keys = tuple(_guard(name.encode()).decode() if guarded else name for name in names)
    scan = JsonLinesScan(keys, tuple(column.type == VARIANT for column in stats.columns), guarded)
    if not (guarded or stats.odd_lines or stats.is_packed):
        return Survey(scan, path, 1, stats.lines)

    records: Spool[Record] = Spool(scratch)
    copy_path = new_file(scratch, ".jsonl")
    with copy_path.open("wb") as copy:
        for record in as_records(_mend(path, stats, encoding, copy), stats.columns, None):
            records.append(record, sum(len(text or "") + 16 for text in (record.raw, *record.values)))
    return Survey(scan, copy_path, 1, stats.lines, records if stats.odd_lines else ())


def _mend(path: Path, stats: LineStats, encoding: Encoding, copy: BinaryIO) -> Iterator[Parsed]:
    """Writes the copy, and gives the records that it leaves out."""
    odd_lines = deque(stats.odd_lines)
    first = 1
    for lines in _line_blocks(path):
        while odd_lines and odd_lines[0] < first + len(lines):
            line = odd_lines.popleft()
            if parsed := parse_line(line, decode_utf8(lines[line - first]), encoding):
                yield parsed
            lines[line - first] = _BLANK_ROW
        first += len(lines)
        block = b"".join(lines)
        copy.write(_guard(block) if stats.has_fragile_fractions else block)


def _line_blocks(path: Path) -> Iterator[list[bytes]]:
    with open_bytes(path) as stream:
        while lines := stream.readlines(BLOCK_BYTES):
            yield lines


def _guard(text: bytes) -> bytes:
    for spelling, guard in NUMBER_GUARDS:
        text = text.replace(spelling.encode(), guard.encode())
    return text
