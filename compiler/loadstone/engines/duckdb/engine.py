"""DuckDB, which scans local files itself and has transactional DDL: its profile and its dialect."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from loadstone.core.datatypes import DataType
from loadstone.core.errors import StartError
from loadstone.engines.base import Engine, Flag, Profile, Text
from loadstone.engines.duckdb.conversions import DuckDbConversions
from loadstone.engines.duckdb.generator import DuckDbFunctions, DuckDbGenerator, DuckdbTranspiler
from loadstone.engines.duckdb.landing import DuckDbLanding
from loadstone.engines.duckdb.row_steps import DuckDbRowSteps
from loadstone.model.job import Target
from loadstone.model.output import IN_MEMORY, Output
from loadstone.plan.model import ERRORS, FILE_NUMBER, LINE, TEXTS, Write
from loadstone.schema.evolving import is_widening
from loadstone.schema.model import TargetLayout
from loadstone.sql.calls import Definitions
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.judge import JudgeSql
from loadstone.sql.ledger import LedgerSql
from loadstone.sql.statement import Statement
from loadstone.sql.tables import Obstacle, TableSql
from loadstone.sql.trees import Node, cast, number, raw, select
from loadstone.sql.writes import MERGING, SOURCE, WriteSql


class Attachment(Profile):
    path: Text
    alias: Annotated[str, BeforeValidator(lambda alias: str(alias or ""))] = ""
    read_only: Flag = False


class DuckDbProfile(Profile):
    """dbt-duckdb's keys. Its others have no effect."""

    path: Text = IN_MEMORY
    settings: dict[str, Any] = Field(default_factory=dict)
    config_options: dict[str, Any] = Field(default_factory=dict)
    extensions: tuple[Text, ...] = ()
    attach: tuple[Attachment, ...] = ()

    @classmethod
    def given(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if value}

    @field_validator("extensions", mode="before")
    @classmethod
    def _names(cls, listed: Any) -> Any:
        if not isinstance(listed, list | dict):
            return listed
        return [each.get("name") if isinstance(each, dict) else each for each in listed]


class DuckDbJudge(JudgeSql):
    def keep(self, names: Sequence[str], texts: Mapping[str, Node]) -> list[Node]:
        sql = self.sql
        # One list: even a column of NULLs takes time to write.
        listed = sql.stacked("CASE WHEN _errors IS NOT NULL THEN [", [sql.row(texts.values())], "] END")
        columns = [sql.row(map(sql.column, [*names, *self.plan.types]))]
        return [*columns, sql.alias(listed, TEXTS)] if texts else columns

    def kept(self, name: str) -> Node:
        if name not in self.texts_of_bad_rows:
            return super().kept(name)
        position = list(self.texts_of_bad_rows).index(name) + 1
        return self.sql.phrase("{}[{}]", self.sql.column(TEXTS), number(position))

    def laid_out(self, shown: Sequence[Node]) -> Sequence[Node]:
        return [self.sql.row(shown)]

    def watermark_text(self, value: Node, datatype: DataType | None) -> Node:
        # A UUID or a BLOB is text to a job, but not to the driver.
        return cast(value, "VARCHAR")


class DuckDbWrites(WriteSql):
    def first_ranked(self, names: Sequence[str], rank: Node, where: Node | None) -> Node:
        # A window copies every column that it is given.
        unwanted = [
            ERRORS,
            *[LINE] * (self.plan.source.has_lines and not self.plan.keeps_lines),
            *[TEXTS] * bool(self.judge.texts_of_bad_rows),
        ]
        rows = select([raw(f"* EXCLUDE ({', '.join(unwanted)})")], self.landing.judged, where)
        return self.sql.phrase("{}\nQUALIFY {} = 1", rows, rank)

    def merge_parts(self, write: Write) -> dict[str, Any]:
        parts = super().merge_parts(write)
        if self.unchanged:  # Each column of an UPDATE costs, and a text most.
            test, names = self.unchanged
            same = {self.sql.name(write.layout.columns[name].name) for name in names}
            updates = [(column, value) for column, value in parts["updates"] if column not in same]
            parts["lesser"] = {"test": self.sql.print(test), "updates": updates}
        return parts

    def merge(self, write: Write) -> list[Statement]:
        """By name where the winners' columns are just the target's, which spares two lists of them."""
        plan, sql, parts = self.plan, self.sql, self.merge_parts(write)
        as_they_are = [sql.print(sql.column(name, SOURCE)) for name in plan.types]
        has_only_these = not (
            plan.verdict.flags or plan.verdict.warnings or plan.positions or plan.landing.marks_lacking
        ) and not (plan.keeps_lines or plan.totals or plan.is_settled)
        is_by_name = parts["values"] == as_they_are and parts["columns"] == [*map(sql.name, plan.types)]
        if not (plan.picks_winners and plan.source.has_deliveries and has_only_these and is_by_name):
            return super().merge(write)
        rows = select([raw(f"* EXCLUDE ({FILE_NUMBER})")], self.table, self.is_incoming(write, table=None))
        return [sql.statement("merge", MERGING, source=sql.subquery(rows), **parts | {"columns": []})]


class DuckDbTables(TableSql):
    add_syntax = "ADD COLUMN IF NOT EXISTS {definition}"
    retype_syntax = "ALTER COLUMN {name} TYPE {type} USING NULL"

    def retype_obstacle(self, target: Target, layout: TargetLayout) -> Obstacle:
        return self._obstacle(layout, layout.retyped)

    def change_obstacle(self, layout: TargetLayout) -> Obstacle:
        keeps_values = all(is_widening(layout.before(n), layout.columns[n].type) for n in layout.changed)
        return self._obstacle(layout, layout.changed, "NOT NULL" if keeps_values else "")

    def before_replacing(self, write: Write) -> list[Statement]:
        return []  # The ALTER is in the transaction.

    def _obstacle(self, layout: TargetLayout, names: Sequence[str], spared: str = "") -> Obstacle:
        """`spared` is a kind of constraint that is not in the way."""
        quote, table = self.sql.quote, layout.table
        query = self.sql.statement(
            "indexes",
            database=quote(table.database) if table.database else "CURRENT_DATABASE()",
            schema=quote(table.parts[-2]),
            table=quote(table.name),
            columns=[quote(layout.columns[name].name) for name in names],
            spared=quote(spared),
        )
        return Obstacle(query, "DuckDB changes no type under an index or a constraint")


class DuckDbDefinitions(Definitions):
    has_table_functions = True


_sql = DuckDbGenerator()
_functions = DuckDbFunctions(_sql)

DIALECT = Dialect(
    name="duckdb",
    capabilities=Capabilities(
        default_schema="main",
        max_columns=10_000,
        max_name_length=10_000,
        is_local=True,
        transactional_ddl=True,
        keeps_varchar_length=False,
    ),
    conversions=DuckDbConversions(_functions),
    definitions=DuckDbDefinitions(_sql),
    row_steps=DuckDbRowSteps,
    transpiler=DuckdbTranspiler("duckdb", _functions),
    ledger=LedgerSql(DuckDbTables(_sql)),
    landing=DuckDbLanding,
    writes=DuckDbWrites,
    judge=DuckDbJudge,
)


class DuckDbEngine(Engine):
    profile = DuckDbProfile
    connection = "loadstone.engines.duckdb.connection:DuckDbConnection"
    dialect = DIALECT
    default_file = "warehouse.duckdb"
    reads_files_as_tables = True

    def in_file(self, output: Output, path: str) -> Output:
        stem = "memory" if path == IN_MEMORY else Path(path).name.lstrip(".").partition(".")[0]
        name = f"{stem}_db" if stem in ("main", "temp", "system") else stem  # as DuckDB calls it
        # DuckDB takes `sales.orders` in sales.duckdb for ambiguous.
        return replace(super().in_file(output, path), database=name, database_hides_schema=True)

    def database_files(self, output: Output) -> list[str]:
        files = [output.path] if output.path else []
        with suppress(StartError):  # Connecting will report it.
            files += [each.path for each in DuckDbProfile.read(output.settings()).attach]
        return files
