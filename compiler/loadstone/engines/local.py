"""The engine inside this process, which reads local files and counts values whatever the warehouse is.

Other packages reach it only through this module.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from loadstone.core.stopping import on_break
from loadstone.engines.base import Connection, ConnectionOptions
from loadstone.engines.duckdb.cells import BINS, CellSql, TypedColumn
from loadstone.engines.duckdb.dialect import DIALECT
from loadstone.engines.duckdb.landing import TextLanding
from loadstone.engines.duckdb.type_counts import type_counts_query
from loadstone.engines.registry import open_warehouse
from loadstone.model.output import Output
from loadstone.readers.native import connect
from loadstone.schema.guess import TypeCounts

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

__all__ = ["BINS", "CellSql", "TextLanding", "TypedColumn", "local_engine", "type_counts"]


def local_engine(scratch: Path | None = None, run_id: str = "local", root: Path | None = None) -> Connection:
    """An empty database in memory."""
    output = Output("local", DIALECT.name, DIALECT.capabilities.default_schema)
    engine = open_warehouse(ConnectionOptions(output, root or Path.cwd(), run_id, scratch))
    on_break(engine.interrupt)
    return engine


def type_counts(columns: Sequence[object], decimal: str, thousands: str | None) -> dict[str, TypeCounts]:
    """Which types each column's texts convert to. A column is `{"name", "has_marks", "texts", "counts"}`."""
    document = json.dumps(columns, ensure_ascii=False).encode(errors="replace").decode()
    with _shared_connection().cursor() as cursor:
        rows = cursor.execute(type_counts_query(decimal, thousands), [document]).fetchall()
    return {name: TypeCounts(*counts) for name, *counts in rows}


@cache
def _shared_connection() -> "DuckDBPyConnection":
    return connect()
