"""Rows of text in Arrow's form, to and from the CSV of a COPY."""

import json
from collections.abc import Iterable, Iterator
from functools import reduce

import pyarrow as pa
from pyarrow import csv

from loadstone.core.errors import WarehouseError
from loadstone.plan.model import FILE, PROBLEM

_BYTES_A_BLOCK, _FIRST_LINE = 4 << 20, b"-\n"
_NUL_PROBLEM = json.dumps("holds a NUL character, shown as \u2400, which PostgreSQL takes in no text")


def as_csv(rows: pa.RecordBatch) -> bytes:
    """Each text is in quotes, so that none is taken for NULL or for the end of the data."""
    block = _spelled(rows)
    return _spelled(_without_nul(rows)) if b"\0" in block else block


def from_csv(rows: Iterable[memoryview], width: int) -> Iterator[pa.RecordBatch]:
    names = [*map(str, range(width))]
    parsing = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    for block in _blocks(rows):
        # A first line of its own keeps a value that starts with a byte order mark whole.
        reading = csv.ReadOptions(
            use_threads=False, block_size=len(block) + 1, column_names=names, skip_rows=1
        )
        yield from csv.read_csv(pa.BufferReader(block), reading, parsing, as_text).to_batches()


def _blocks(rows: Iterable[memoryview]) -> Iterator[bytearray]:
    block = bytearray(_FIRST_LINE)
    for row in rows:
        block += row
        if len(block) > _BYTES_A_BLOCK:
            yield block
            block = bytearray(_FIRST_LINE)
    if block != _FIRST_LINE:
        yield block


def _spelled(rows: pa.RecordBatch) -> bytes:
    block = pa.BufferOutputStream()
    csv.write_csv(rows, block, csv.WriteOptions(include_header=False))
    return bytes(block.getvalue())


def _without_nul(rows: pa.RecordBatch) -> pa.RecordBatch:
    """One NUL would fail the whole COPY, so its row becomes a malformed one."""
    from pyarrow import compute

    if rows[FILE].null_count:  # Only a file's row can be malformed.
        raise WarehouseError("a text of the source holds a NUL character, which PostgreSQL takes in no text")
    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    texts = {name: column for name, column in columns.items() if pa.types.is_string(column.type)}
    has_nul = reduce(compute.or_kleene, (compute.match_substring(each, "\0") for each in texts.values()))
    columns |= {name: compute.replace_substring(each, "\0", "\u2400") for name, each in texts.items()}
    columns[PROBLEM] = compute.coalesce(columns[PROBLEM], compute.if_else(has_nul, _NUL_PROBLEM, None))
    return pa.RecordBatch.from_pydict(columns)
