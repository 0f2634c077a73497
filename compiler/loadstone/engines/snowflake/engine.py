"""Snowflake, which takes files through a stage, and commits at any DDL: its landing and its dialect."""

import re
from collections.abc import Mapping, Sequence

from loadstone.core.datatypes import BIGINT, TEXT
from loadstone.core.names import Exact
from loadstone.engines.base import Engine
from loadstone.engines.snowflake.conversions import SnowflakeConversions
from loadstone.engines.snowflake.generator import SnowflakeFunctions, SnowflakeGenerator, temporary
from loadstone.engines.snowflake.profile import SnowflakeProfile
from loadstone.engines.snowflake.row_steps import SnowflakeRowSteps
from loadstone.engines.snowflake.tables import SnowflakeTables
from loadstone.engines.snowflake.transpiler import SnowflakeTranspiler
from loadstone.engines.snowflake.writes import SnowflakeWrites
from loadstone.plan.model import LINE
from loadstone.schema.model import TableColumn
from loadstone.sql.calls import Definitions, Function
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.generator import WIDTH, UnsupportedError, command, finish, indent
from loadstone.sql.in_place import PATH, Alike, Arrival, InPlaceLanding
from loadstone.sql.landing import Relation, landed_columns
from loadstone.sql.ledger import LedgerSql, ledger_table
from loadstone.sql.statement import Statement, StatementKind, placeholder
from loadstone.sql.tables import TableSql, bracketed
from loadstone.sql.trees import call
from loadstone.sql.wrapping import wrapped

PARTS = "parts"  # the placeholder for the local parts, as a pattern
_STAGE = re.compile(r'(?:[\w$]+|"[^"/]+")(?:\.(?:[\w$]+|"[^"/]+")){0,2}(?:/.*)?')


class SnowflakeLanding(InPlaceLanding):
    def work_table(self, role: str) -> str:
        return temporary(self.sql, self.work_name(role))

    def land_files(self) -> list[Statement]:
        sql, columns, stage = self.sql, landed_columns(self.plan.landing), self.work_table("stage")
        fields = [(sql.name(Exact(name)), sql.type_name(datatype)) for name, datatype in columns.items()]
        files = sql.print(sql.text(f"file://{placeholder(PARTS)}"))
        return [
            self._create_schema(),
            command(
                StatementKind.CREATE_STAGE,
                f"CREATE TEMPORARY STAGE {stage}",
                "It ends with the session, and its files with it.",
                stage,
            ),
            command(
                StatementKind.UPLOAD,
                f"PUT {files} @{stage}\n  AUTO_COMPRESS = FALSE\n  OVERWRITE = TRUE",
                "Upload the records, which were read into Parquet parts of text.",
            ),
            command(
                StatementKind.CREATE_WORK_TABLE,
                f"CREATE TEMPORARY TABLE {self.landed} {bracketed(TableSql(sql).definitions(columns))}",
                self.lands_as_text,
                self.landed,
            ),
            sql.statement(
                "copy_into",
                "NULL_IF names a text that never occurs, so that \\N stays text.",
                table=self.landed,
                fields=fields,
                stage=stage,
            ),
        ]

    def arrive(self, alike: Alike, stage: str) -> Arrival:
        sql, table = self.sql, self.work_table("arriving")
        if not _STAGE.fullmatch(stage := stage.removeprefix("@").rstrip("/")):
            raise UnsupportedError(
                f"`{stage}` names no external stage", "write it as in raw.vendor or raw.vendor/orders"
            )
        own = {
            name: TableColumn(f"c{at}", column.type)
            for at, (name, column) in enumerate(alike.columns.items(), start=1)
        }
        types = {PATH: TEXT, LINE: BIGINT} | {column.name: column.type for column in own.values()}
        definitions = bracketed(TableSql(sql).definitions(types))
        copy = sql.statement(
            "copy_in_place",
            "Snowflake reads the files where they are, and leaves them there.",
            table=table,
            fields=[
                (sql.quoted(column.name), sql.type_name(column.type)) for column in alike.columns.values()
            ],
            stage=f"@{stage}/" if re.fullmatch(r"[\w.$/=-]+", stage) else sql.print(sql.text(f"@{stage}/")),
            files=[sql.print(sql.text(file.path)) for file in alike.files],
        )
        create = command(
            StatementKind.CREATE_WORK_TABLE, f"CREATE TEMPORARY TABLE {table} {definitions}", subject=table
        )
        # Its name for a file starts at the top of the bucket.
        last_steps = sql.text("[^/]*/" * (alike.depth - 1) + "[^/]*$")
        path = call("REGEXP_SUBSTR", sql.column(PATH, "arriving"), last_steps)
        statements = [self._create_schema(), create, copy]
        return Arrival(statements, f"{table} AS arriving", path, sql.column(LINE), own, [self.drop(table)])

    def land_tables(self, relations: Sequence[Relation]) -> list[Statement]:
        return [*dict.fromkeys([self._create_schema(), *super().land_tables(relations)])]

    def clean(self) -> list[Statement]:
        stage = command(StatementKind.DROP, f"DROP STAGE IF EXISTS {self.work_table('stage')}")
        if self.plan.landing.is_in_place:
            stage = self.drop(self.work_table("arriving"))
        return [*super().clean(), *([stage] if self.plan.source.is_sent else [])]

    def _create_schema(self) -> Statement:
        return SnowflakeTables(self.sql).create_schema(ledger_table(self.work_name("landed")))


class SnowflakeLedger(LedgerSql):
    commits_may_be_under_way = True
    may_register_twice = True


class SnowflakeDefinitions(Definitions):
    why_expanded = "defining functions would need a grant"
    needs_schema = True

    def body(self, function: Function) -> Mapping[str, object]:
        body = wrapped(str(super().body(function)["body"]), self.sql.grammar, WIDTH - 2)
        return {"body": self.sql.quote(finish(body)) if "$$" in body else f"$$\n  {indent(body)}\n$$"}


_sql = SnowflakeGenerator()
_functions = SnowflakeFunctions(_sql)


class SnowflakeEngine(Engine):
    profile = SnowflakeProfile
    connection = "loadstone.engines.snowflake.connection:SnowflakeConnection"
    dialect = Dialect(
        name="snowflake",
        capabilities=Capabilities(default_schema="public", max_columns=10_000, max_name_length=255),
        conversions=SnowflakeConversions(_functions),
        definitions=SnowflakeDefinitions(_sql),
        row_steps=SnowflakeRowSteps,
        transpiler=SnowflakeTranspiler("snowflake", _functions),
        ledger=SnowflakeLedger(SnowflakeTables(_sql)),
        landing=SnowflakeLanding,
        writes=SnowflakeWrites,
    )
