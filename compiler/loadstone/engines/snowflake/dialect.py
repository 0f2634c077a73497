"""Snowflake, which takes files through a stage, and commits at any DDL."""

from collections.abc import Sequence

from loadstone.core.names import Exact
from loadstone.engines.snowflake.conversions import SnowflakeConversions
from loadstone.engines.snowflake.functions import SnowflakeFunctions
from loadstone.engines.snowflake.generator import SnowflakeGenerator, SnowflakeTables, temporary
from loadstone.engines.snowflake.row_steps import SnowflakeRowSteps
from loadstone.engines.snowflake.transpiler import SnowflakeTranspiler
from loadstone.plan.model import PlannedColumn, Write
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.generator import indent
from loadstone.sql.landing import LandingSql, Relation, landed_columns
from loadstone.sql.ledger import LedgerSql, ledger_table
from loadstone.sql.statement import Statement, placeholder
from loadstone.sql.tables import TableSql
from loadstone.sql.trees import Node, all_of, binary, cast, exists, negate, number, select
from loadstone.sql.writes import SOURCE, TARGET, WriteSql


class SnowflakeWrites(WriteSql):
    functions: SnowflakeFunctions

    def overwrite(self, write: Write) -> tuple[list[Statement], list[Statement]]:
        comment = "Replace the target's rows with the good rows."
        return [], [self.insert_rows(write, comment, template="insert_overwrite")]

    def is_wanted(self, write: Write) -> Node | None:
        wanted, is_current = super().is_wanted(write), self.is_current(write)
        if wanted is None or is_current is None or not write.target.write_mode.updates_rows:
            return wanted
        # Snowflake may refuse a subquery that is correlated by more than equality, so a join compares order.
        column, key = self.sql.column, self.plan.key
        joined = (
            f"{self.source}\nJOIN {self.name(write)} AS {TARGET}\n  ON {self.sql.print(self.same_key(write))}"
        )
        is_stale = all_of(self.is_incoming(write), negate(is_current))
        stale = self.sql.print(select((column(name, SOURCE) for name in key), joined, is_stale))
        same_key = all_of(*(binary(column(name, "stale"), "=", column(name, SOURCE)) for name in key))
        return negate(exists(select([number(1)], f"(\n  {indent(stale)}\n) AS stale", same_key)))

    def in_target(self, write: Write, name: str, table: str = TARGET) -> Node:
        return self.functions.uncollated(super().in_target(write, name, table), write.layout.columns[name])

    def stored(self, write: Write, column: PlannedColumn) -> Node:
        value, in_target = super().stored(write, column), write.layout.columns[column.name]
        # An INSERT does not turn one kind of timestamp into another by itself.
        is_local = in_target.native.startswith("TIMESTAMP_LTZ") and not in_target.is_narrower
        return cast(value, in_target.native) if is_local else value


PARTS = "parts"  # the placeholder for the local parts, as a pattern


class SnowflakeLanding(LandingSql):
    def work_table(self, role: str) -> str:
        return temporary(self.sql, self.work_name(role))

    def land_files(self) -> list[Statement]:
        sql, columns, stage = self.sql, landed_columns(self.plan), self.work_table("stage")
        fields = [(sql.name(Exact(name)), sql.type_name(datatype)) for name, datatype in columns.items()]
        return [
            self._create_schema(),
            sql.statement("create_stage", "It ends with the session, and its files with it.", stage=stage),
            sql.statement(
                "put",
                "Upload the day's files, which were read into Parquet parts of text.",
                files=sql.print(sql.text(f"file://{placeholder(PARTS)}")),
                stage=stage,
            ),
            sql.statement(
                "create_landed",
                "Every value lands as text, with its file and line.",
                table=self.landed,
                columns=TableSql(sql).definitions(columns),
            ),
            sql.statement(
                "copy_into",
                "NULL_IF names a text that never occurs, so that \\N stays text.",
                table=self.landed,
                fields=fields,
                stage=stage,
            ),
        ]

    def land_tables(self, relations: Sequence[Relation]) -> list[Statement]:
        return [self._create_schema(), *super().land_tables(relations)]

    def clean(self) -> list[Statement]:
        stage = self.sql.statement("drop_stage", stage=self.work_table("stage"))
        return [*super().clean(), *([stage] if self.plan.reads_files else [])]

    def _create_schema(self) -> Statement:
        return SnowflakeTables(self.sql).create_schema(ledger_table(self.work_name("landed")))


_sql = SnowflakeGenerator()
_conversions = SnowflakeConversions(SnowflakeFunctions(_sql))

DIALECT = Dialect(
    name="snowflake",
    capabilities=Capabilities(default_schema="public", max_columns=10_000, max_name_length=255),
    conversions=_conversions,
    row_steps=SnowflakeRowSteps(_conversions),
    transpiler=SnowflakeTranspiler("snowflake", _sql),
    ledger=LedgerSql(SnowflakeTables(_sql)),
    landing=SnowflakeLanding,
    writes=SnowflakeWrites,
)
