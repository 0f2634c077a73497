"""DuckDB, which scans local files itself and has transactional DDL."""

from loadstone.dialects.base import Capabilities, Dialect
from loadstone.dialects.duckdb.conversions import DuckDbConversions
from loadstone.dialects.duckdb.functions import DuckDbFunctions, DuckDbSpelling
from loadstone.dialects.duckdb.judge import DuckDbJudge
from loadstone.dialects.duckdb.landing import DuckDbLanding
from loadstone.dialects.duckdb.row_steps import DuckDbRowSteps
from loadstone.dialects.duckdb.tables import DuckDbTables
from loadstone.dialects.ledger import LedgerSql
from loadstone.dialects.transpiler import Transpiler

_sql = DuckDbSpelling()
_functions = DuckDbFunctions(_sql)

DIALECT = Dialect(
    name="duckdb",
    capabilities=Capabilities(
        default_schema="main",
        max_columns=10_000,
        max_name_length=10_000,
        scans_local_files=True,
        transactional_ddl=True,
        keeps_varchar_length=False,
    ),
    conversions=DuckDbConversions(_functions),
    row_steps=DuckDbRowSteps(_functions),
    transpiler=Transpiler("duckdb", _sql),
    ledger=LedgerSql(DuckDbTables(_sql)),
    landing=DuckDbLanding,
    judge=DuckDbJudge,
)
