"""Writes on Snowflake, where they differ from the standard ones."""

from loadstone.engines.snowflake.generator import SnowflakeFunctions
from loadstone.plan.model import PlannedColumn, Write
from loadstone.sql.generator import indent
from loadstone.sql.statement import Statement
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
