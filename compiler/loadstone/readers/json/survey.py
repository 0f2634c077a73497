"""Makes a JSON Lines file ready for DuckDB to scan at one row for each line, with no digit changed."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from loadstone.core.datatypes import VARIANT
from loadstone.readers.base import NUMBER_GUARDS, JsonLinesScan, Record, Survey
from loadstone.readers.json.key_stats import BLOCK_BYTES, KeyStats
from loadstone.readers.json.records import Parsed, as_records, parse_line
from loadstone.readers.spool import Spool, new_file
from loadstone.readers.streams import Encoding, decode_utf8, open_bytes

_BLANK_ROW = b"{}\n"


def survey_file(path: Path, census: KeyStats, encoding: Encoding, scratch: Path) -> Survey | None:
    """None where the keys cannot be DuckDB's column names."""
    guarded = census.has_fragile_fractions
    names = [column.name for column in census.columns]
    if len({name.lower() for name in names if name and "\0" not in name}) < len(names):
        return None
    keys = tuple(_guard(name.encode()).decode() if guarded else name for name in names)
    scan = JsonLinesScan(keys, tuple(column.type == VARIANT for column in census.columns), guarded)
    if not (guarded or census.odd_lines or census.is_packed):
        return Survey(scan, path, 1, census.lines)

    records: Spool[Record] = Spool(scratch)
    copy_path = new_file(scratch, ".jsonl")
    with copy_path.open("wb") as copy:
        for record in as_records(_mend(path, census, encoding, copy), census.columns, None):
            records.append(record, sum(len(text or "") + 16 for text in (record.raw, *record.values)))
    return Survey(scan, copy_path, 1, census.lines, records if census.odd_lines else ())


def _mend(path: Path, census: KeyStats, encoding: Encoding, copy: BinaryIO) -> Iterator[Parsed]:
    """Writes the copy, and gives the records that it leaves out."""
    odd_lines = deque(census.odd_lines)
    first = 1
    for lines in _blocks(path):
        while odd_lines and odd_lines[0] < first + len(lines):
            line = odd_lines.popleft()
            if parsed := parse_line(line, decode_utf8(lines[line - first]), encoding):
                yield parsed
            lines[line - first] = _BLANK_ROW
        first += len(lines)
        block = b"".join(lines)
        copy.write(_guard(block) if census.has_fragile_fractions else block)


def _blocks(path: Path) -> Iterator[list[bytes]]:
    with open_bytes(path) as stream:
        while lines := stream.readlines(BLOCK_BYTES):
            yield lines


def _guard(text: bytes) -> bytes:
    for spelling, guard in NUMBER_GUARDS:
        text = text.replace(spelling.encode(), guard.encode())
    return text
