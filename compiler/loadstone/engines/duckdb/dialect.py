"""DuckDB, which scans local files itself and has transactional DDL."""

from collections.abc import Mapping

from loadstone.engines.duckdb.conversions import DuckDbConversions
from loadstone.engines.duckdb.generator import DuckDbFunctions, DuckDbGenerator
from loadstone.engines.duckdb.landing import DuckDbLanding
from loadstone.engines.duckdb.row_steps import DuckDbRowSteps
from loadstone.model.job import Target
from loadstone.plan.model import ERRORS, TEXTS
from loadstone.schema.model import TargetLayout
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.judge import JudgeSql
from loadstone.sql.ledger import LedgerSql
from loadstone.sql.tables import Obstacle, TableSql
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import Node, call, is_present, number, when


class DuckDbJudge(JudgeSql):
    def keep(self, texts: Mapping[str, Node]) -> list[Node]:
        # One list: even a column of NULLs takes time to write.
        packed = when(is_present(self.sql.column(ERRORS)), call("LIST_VALUE", *texts.values()))
        return [self.sql.alias(packed, TEXTS)] if texts else []

    def kept(self, name: str) -> Node:
        position = list(self.texts_of_bad_rows).index(name) + 1
        return self.sql.phrase("{}[{}]", self.sql.column(TEXTS), number(position))


class DuckDbTables(TableSql):
    def retype_obstacle(self, target: Target, layout: TargetLayout) -> Obstacle:
        quote, table = self.sql.quote, target.table
        query = self.sql.statement(
            "indexes",
            database=quote(table.database) if table.database else "CURRENT_DATABASE()",
            schema=quote(table.parts[-2]),
            table=quote(table.name),
            columns=[quote(layout.columns[name].name) for name in layout.retyped],
        )
        return Obstacle(query, "DuckDB changes no type under an index or a constraint")


_sql = DuckDbGenerator()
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
