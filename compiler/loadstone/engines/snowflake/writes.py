"""Writes on Snowflake, where they differ from the standard ones."""

from dataclasses import replace

from loadstone.engines.snowflake.generator import SnowflakeFunctions
from loadstone.plan.model import PlannedColumn, Write
from loadstone.sql.generator import indent
from loadstone.sql.trees import Node, all_of, binary, cast, negate, select
from loadstone.sql.writes import SOURCE, TARGET, Changes, TargetWrites, WriteSql


class SnowflakeWrites(WriteSql):
    functions: SnowflakeFunctions

    def completed(self, write: Write, writes: TargetWrites) -> TargetWrites:
        if not self.plan.mode_of(write.target).replaces_all_rows:
            return writes
        return replace(
            writes, count_deleted=self.count_rows(self.name(write), None, "The rows that are replaced.")
        )

    def overwrite(self, write: Write) -> Changes:
        comment = "Replace the target's rows with the good rows."
        return [], [self.insert_rows(write, comment, template="insert_overwrite")]

    def is_not_superseded(self, write: Write, among: Node | None = None) -> Node | None:
        is_current = self.is_current(write)
        if is_current is None:
            return None
        # Snowflake may refuse a subquery that is correlated by more than equality, so a join compares order.
        column, key = self.sql.column, self.plan.key
        joined = f"{self.source}\nJOIN {self.aliased(write)}\n  ON {self.sql.print(self.same_key(write))}"
        is_stale = self.is_incoming(write, all_of(among, negate(is_current)))
        stale = self.sql.print(select((column(name, SOURCE) for name in key), joined, is_stale))
        same_key = all_of(*(binary(column(name, "stale"), "=", column(name, SOURCE)) for name in key))
        return self.sql.no_row(f"(\n  {indent(stale)}\n) AS stale", same_key)

    def in_target(self, write: Write, name: str, table: str = TARGET) -> Node:
        return self.functions.uncollated(super().in_target(write, name, table), write.layout.columns[name])

    def stored(self, write: Write, column: PlannedColumn) -> Node:
        value, in_target = super().stored(write, column), write.layout.columns[column.name]
        # An INSERT does not turn one kind of timestamp into another by itself.
        is_local = in_target.native.startswith("TIMESTAMP_LTZ") and not in_target.is_narrower
        return cast(value, in_target.native) if is_local else value
