"""Compiled SQL, held in files so that a change shows in review. `--refresh-golden` rewrites them.

The example's SQL is committed for DuckDB, Snowflake and Synapse. Files here show only what those lack.
"""

from typing import get_args

import pytest

from loadstone.model.job import DialectName
from tests.sql.golden.cases import CASES, GOLDEN, compiled, files

KEPT = {
    # Every type and check. The calls are alike on every engine.
    "append": ("duckdb", "spark"),
    # Another database's rows, sent by COPY.
    "copied": ("postgres",),
    # COPY from the user's own stage, and Spark's read of it.
    "stage": ("snowflake", "synapse", "spark"),
    # A change feed with soft deletes. The example has a history.
    "feed": ("duckdb",),
    # A watermark and two targets, whose steps are the same everywhere.
    "insert_new": ("duckdb",),
    # Delta's MERGE; Azure SQL's bulk insert and SELECT INTO.
    "merge": ("spark", "azuresql"),
    # Hooks, and a guessed double.
    "overwrite": ("duckdb",),
    # Spark's dynamic partition overwrite.
    "partitions": ("spark",),
    # The rules that mend text, and a split.
    "rules": ("duckdb",),
    # Paths and explodes on Spark. The example has them for the others.
    "variants": ("spark",),
    # DELETE with the job's condition; Delta's REPLACE WHERE.
    "where": ("duckdb", "spark"),
}
WITH_SHARED = ("append", "spark")  # the example has the others' functions
FILES = {
    f"{case}/{dialect}{suffix}.sql": (case, dialect, suffix or case)
    for case, dialects in KEPT.items()
    for dialect in dialects
    for suffix in ("", *["_loadstone"] * ((case, dialect) == WITH_SHARED))
}


@pytest.mark.parametrize("path", FILES)
def test_golden(path, request):
    case, dialect, name = FILES[path]
    if request.config.getoption("--refresh-golden"):
        (GOLDEN / path).write_bytes(files(case, dialect)[name].encode())
    assert files(case, dialect)[name] == (GOLDEN / path).read_text("utf-8")


def test_no_file_is_left_unchecked():
    assert {path.relative_to(GOLDEN).as_posix() for path in GOLDEN.glob("*/*.sql")} == set(FILES)


@pytest.mark.parametrize("dialect", get_args(DialectName))
@pytest.mark.parametrize("case", CASES)
def test_each_case_compiles_for_each_dialect(case, dialect):
    assert compiled(case, dialect).startswith(f"-- {case}, for {dialect}.")
