"""PostgreSQL, which takes files through COPY, and has transactional DDL: its landing, writes and dialect."""

from collections.abc import Mapping
from dataclasses import replace

from loadstone.engines.base import Engine
from loadstone.engines.postgres.conversions import PostgresConversions
from loadstone.engines.postgres.generator import LONGEST_NAME, PostgresFunctions, PostgresGenerator
from loadstone.engines.postgres.profile import PostgresProfile
from loadstone.engines.postgres.row_steps import PostgresRowSteps
from loadstone.engines.postgres.tables import PostgresLedger, PostgresTables
from loadstone.engines.postgres.transpiler import PostgresTranspiler
from loadstone.plan.model import Lookup, Write
from loadstone.sql.calls import Definitions, Function
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.generator import WIDTH, Query, command
from loadstone.sql.landing import LandingSql, landed_columns
from loadstone.sql.statement import Statement, StatementKind
from loadstone.sql.tables import TableSql, bracketed
from loadstone.sql.trees import Node, all_of, cast
from loadstone.sql.wrapping import wrapped
from loadstone.sql.writes import TARGET, WriteSql

_LONGEST_PREFIX = 20  # with a role and a run's id, a name must fit


class PostgresLanding(LandingSql):
    def work_prefix(self, job: str) -> str:
        return super().work_prefix(job)[:_LONGEST_PREFIX]

    def land_files(self) -> list[Statement]:
        columns = bracketed(TableSql(self.sql).definitions(landed_columns(self.plan.landing)))
        return [
            command(
                StatementKind.CREATE_WORK_TABLE,
                f"CREATE TEMPORARY TABLE {self.landed} {columns}",
                self.lands_as_text,
                self.landed,
            ),
            command(
                StatementKind.BULK_INSERT,
                f"COPY {self.landed} FROM STDIN (FORMAT csv)",
                "The records, as Loadstone has read them.",
                self.landed,
            ),
        ]

    @property
    def shared_landing(self) -> str:
        return ""

    def create(self, table: str, query: Query, comment: str) -> Statement:
        """Nothing else gathers statistics of a temporary table, and a join planned without them can crawl."""
        plan, statement = self.plan, super().create(table, query, comment)
        is_joined = plan.key or plan.landing.watermark or any(isinstance(s, Lookup) for s in plan.steps)
        return replace(statement, sql=f"{statement.sql};\nANALYZE {table}") if is_joined else statement


class PostgresWrites(WriteSql):
    functions: PostgresFunctions

    def in_target(self, write: Write, name: str, table: str = TARGET) -> Node:
        value, column = super().in_target(write, name, table), write.layout.columns[name]
        return value if column.is_narrower else self.functions.exact(value, column)

    def as_planned(self, write: Write, name: str, stored: Node | None = None) -> Node:
        value, column = super().as_planned(write, name, stored), write.layout.columns[name]
        if not column.is_narrower:
            return value
        text = cast(value, "TEXT")
        return text if column.type.is_text else cast(text, self.sql.type_name(column.type))

    def holds(self, write: Write, values: dict[str, Node], table: str = TARGET) -> Node:
        """A join on IS NOT DISTINCT FROM tries every pair of rows. In arrays too, NULL equals NULL."""
        tests = []
        for name, value in values.items():
            column = write.layout.columns[name]
            type_name = column.native or self.sql.type_name(column.type)
            sides = (cast(each, type_name) for each in (self.in_target(write, name, table), value))
            tests.append(self.sql.phrase("ARRAY[{}] = ARRAY[{}]", *sides))
        return all_of(*tests)


class PostgresDefinitions(Definitions):
    def qualified(self, name: str) -> str:
        return f"pg_temp.{self.sql.name(name)}"

    def body(self, function: Function) -> Mapping[str, object]:
        return {
            "body": wrapped(str(super().body(function)["body"]), self.sql.grammar, WIDTH - len("RETURN "))
        }


_sql = PostgresGenerator()
_functions = PostgresFunctions(_sql)


class PostgresEngine(Engine):
    profile = PostgresProfile
    connection = "loadstone.engines.postgres.connection:PostgresConnection"
    database_keys = ("database", "dbname")
    dialect = Dialect(
        name="postgres",
        capabilities=Capabilities(
            default_schema="public",
            max_columns=1_000,  # of its 1,664 in a query, as the steps between add more
            max_name_length=10_000,
            max_name_bytes=LONGEST_NAME,
            reserved_columns=frozenset(("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")),
            streams_rows=True,
            transactional_ddl=True,
        ),
        conversions=PostgresConversions(_functions),
        definitions=PostgresDefinitions(_sql),
        row_steps=PostgresRowSteps,
        transpiler=PostgresTranspiler("postgres", _functions),
        ledger=PostgresLedger(PostgresTables(_sql)),
        landing=PostgresLanding,
        writes=PostgresWrites,
    )
