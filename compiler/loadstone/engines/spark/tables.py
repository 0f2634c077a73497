"""CREATE TABLE with a storage format and partitions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from loadstone.core.datatypes import DataType, Kind
from loadstone.core.names import TableName
from loadstone.engines.spark.generator import PARQUET, TIME_COMMENT
from loadstone.model.job import Target
from loadstone.plan.model import Plan, Write
from loadstone.schema.model import TargetLayout
from loadstone.sql.generator import SqlGenerator
from loadstone.sql.statement import Statement
from loadstone.sql.tables import RETYPING, Obstacle, Refusal, TableSql, target_types
from loadstone.sql.trees import NULL, cast, select


class SparkTables(TableSql):
    add_syntax = "ADD COLUMNS ({definition})"
    comment_syntax = "ALTER TABLE {table} ALTER COLUMN {name} COMMENT {text}"

    def noted(self, description: str, datatype: DataType) -> str:
        return f"{description} ({TIME_COMMENT})" if datatype.kind is Kind.TIME else description

    def __init__(self, sql: SqlGenerator, default_format: str) -> None:
        super().__init__(sql)
        self.default_format = default_format

    def create_table(
        self,
        table: TableName,
        columns: Mapping[str, DataType],
        comment: str = "",
        *,
        is_compact: bool = False,
    ) -> Statement:
        return self._create(table, self.lines(columns, is_compact=is_compact), comment)

    def create_target(self, plan: Plan, write: Write) -> Statement:
        columns = self.definitions(target_types(plan, write))
        return self._create(write.target.table, columns, "", write.target.format, write.partition_by)

    def retype(self, write: Write) -> list[Statement]:
        """Neither format changes a column's type, so the table is made again: Delta in one commit."""
        sql, layout, table = self.sql, write.layout, write.layout.table
        new = {layout.columns[name].name: layout.columns[name].type for name in layout.retyped}
        partition_by = [column.name for column in layout.existing if column.is_partition]
        if self._is_parquet(write.target):
            columns = [
                f"{sql.name(column.name)} {column.native}"
                if column.is_narrower and column.name not in new
                else self.definitions({column.name: new.get(column.name, column.type)})[0]
                for column in layout.existing
            ]
            return [self.drop_table(table, RETYPING), self._create(table, columns, "", PARQUET, partition_by)]
        values = (
            sql.alias(cast(NULL, sql.type_name(new[name])), name) if name in new else sql.column(name)
            for name in (column.name for column in layout.existing)
        )
        query, parts = sql.print(select(values, sql.table(table))), [*map(sql.name, partition_by)]
        return [
            sql.statement("replace_table", RETYPING, table=sql.table(table), partition_by=parts, query=query)
        ]

    def retype_obstacle(self, target: Target, layout: TargetLayout) -> Obstacle | None:
        if not self._is_parquet(target):
            return None
        query = self.sql.statement(
            "first_rows", ctes="", columns=["1"], source=self.sql.table(target.table), rows=1
        )
        return Obstacle(query, "a Parquet table that holds rows cannot change a type")

    def widening_refusal(self, write: Write, name: str) -> Refusal:
        layout = write.layout
        if self._is_parquet(write.target):
            return Refusal("a Parquet table cannot change a type", "use --full-refresh")
        enable = self.alter(layout.table, "SET TBLPROPERTIES ('delta.enableTypeWidening' = 'true')")
        reason = "Delta does that only with a table feature that shuts out older readers"
        return Refusal.by_hand(reason, [enable, *self.widen(layout, name)])

    def replace_columns(self, write: Write, names: Sequence[str]) -> list[Statement]:
        # The table is made again from `existing`, so that must have the types which this run just gave.
        layout = write.layout
        typed = {layout.columns[name].name: layout.columns[name] for name in layout.retyped}
        existing = tuple(typed.get(column.name, column) for column in layout.existing)
        return super().replace_columns(replace(write, layout=replace(layout, existing=existing)), names)

    def before_replacing(self, write: Write) -> list[Statement]:
        return [] if self._is_parquet(write.target) else super().before_replacing(write)

    def changes_rows(self, table_format: str | None = None) -> bool:
        return (table_format or self.default_format) != PARQUET

    def _is_parquet(self, target: Target) -> bool:
        return not self.changes_rows(target.format)

    def definitions(self, columns: Mapping[str, DataType]) -> list[str]:
        return [
            f"{line} COMMENT {self.sql.quote(TIME_COMMENT)}" if datatype.kind is Kind.TIME else line
            for line, datatype in zip(super().definitions(columns), columns.values(), strict=True)
        ]

    def _create(
        self,
        table: TableName,
        columns: list[str],
        comment: str,
        table_format: str | None = None,
        partition_by: Sequence[str] = (),
    ) -> Statement:
        return self.sql.statement(
            "create_table",
            comment,
            table=self.sql.table(table),
            columns=columns,
            format=table_format or self.default_format,
            partition_by=[*map(self.sql.name, partition_by)],
        )
