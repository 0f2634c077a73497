"""Landed text, as the CSV that COPY reads."""

import json
from functools import reduce

import pyarrow as pa
from pyarrow import csv

from loadstone.plan.model import PROBLEM

_NUL_PROBLEM = json.dumps("holds a NUL character, shown as \u2400, which PostgreSQL takes in no text")


def as_csv(rows: pa.RecordBatch) -> bytes:
    """Each text is in quotes, so that none is taken for NULL or for the end of the data."""
    block = _spelled(rows)
    return _spelled(_without_nul(rows)) if b"\0" in block else block


def _spelled(rows: pa.RecordBatch) -> bytes:
    block = pa.BufferOutputStream()
    csv.write_csv(rows, block, csv.WriteOptions(include_header=False))
    return bytes(block.getvalue())


def _without_nul(rows: pa.RecordBatch) -> pa.RecordBatch:
    """One NUL would fail the whole COPY, so its row becomes a malformed one."""
    from pyarrow import compute

    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    texts = {name: column for name, column in columns.items() if pa.types.is_string(column.type)}
    has_nul = reduce(compute.or_kleene, (compute.match_substring(each, "\0") for each in texts.values()))
    columns |= {name: compute.replace_substring(each, "\0", "\u2400") for name, each in texts.items()}
    columns[PROBLEM] = compute.coalesce(columns[PROBLEM], compute.if_else(has_nul, _NUL_PROBLEM, None))
    return pa.RecordBatch.from_pydict(columns)
