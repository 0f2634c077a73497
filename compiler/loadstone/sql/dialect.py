"""A dialect: an engine's capabilities as data, and the parts that spell its SQL."""

from collections.abc import Collection
from dataclasses import dataclass

from loadstone.core.errors import Place
from loadstone.plan.model import Plan
from loadstone.sql.calls import Calls, Definitions
from loadstone.sql.commit import CommitSql
from loadstone.sql.conversions import Conversions
from loadstone.sql.expressions import Expressions
from loadstone.sql.functions import Functions
from loadstone.sql.generator import SqlGenerator
from loadstone.sql.judge import JudgeSql
from loadstone.sql.landing import LandingSql
from loadstone.sql.ledger import LedgerSql
from loadstone.sql.row_steps import RowSteps
from loadstone.sql.statement import ROLLBACK, Statement
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.writes import WriteSql


@dataclass(frozen=True)
class Capabilities:
    default_schema: str
    max_columns: int
    max_name_length: int
    max_name_bytes: int | None = None  # where the engine would cut a table's or a column's name
    reserved_columns: frozenset[str] = frozenset()  # that every table has
    is_local: bool = False  # it runs in this process and scans files; else they are uploaded as Parquet
    streams_rows: bool = False  # or sent as they are read
    transactions: bool = True  # else each statement stands alone, and a run records its intent first
    transactional_ddl: bool = False
    keeps_varchar_length: bool = True


@dataclass(frozen=True)
class Dialect:
    name: str
    capabilities: Capabilities
    conversions: Conversions
    definitions: Definitions
    row_steps: type[RowSteps]
    transpiler: Transpiler
    ledger: LedgerSql
    landing: type[LandingSql]
    writes: type[WriteSql] = WriteSql
    judge: type[JudgeSql] = JudgeSql
    rollback: Statement = ROLLBACK
    commit: type[CommitSql] = CommitSql

    @property
    def sql(self) -> SqlGenerator:
        return self.conversions.sql

    @property
    def functions(self) -> Functions:
        return self.conversions.functions

    def expressions(self, place: Place, called: Collection[str] | None = ()) -> Expressions:
        """They call only the functions in `called`, and expand the others. None calls them all."""
        return Expressions(self.conversions, self.transpiler, place, Calls(self.definitions, called))

    def sql_of(self, plan: Plan, called: Collection[str] | None = ()) -> WriteSql:
        """What spells a plan's writes. It has that plan's `judge`, `landing` and `expressions`."""
        expressions = self.expressions(plan.job.place(), called)
        judge = self.judge(plan, expressions, self.row_steps)
        return self.writes(judge, self.landing(plan, expressions), self.ledger.tables)
