"""A dedicated SQL pool of Azure Synapse Analytics, and Azure SQL Database: their landings and dialects.

Azure SQL has Synapse's T-SQL with no distributions, a plain MERGE and the driver's bulk insert.
"""

from dataclasses import replace

from loadstone.engines.base import Connection, ConnectionOptions, Engine
from loadstone.engines.tsql.conversions import TsqlConversions
from loadstone.engines.tsql.generator import TsqlFunctions, TsqlGenerator
from loadstone.engines.tsql.layout import UNORDERED
from loadstone.engines.tsql.profile import TsqlProfile
from loadstone.engines.tsql.row_steps import TsqlRowSteps
from loadstone.engines.tsql.tables import SynapseTables, TsqlLedger, TsqlTables
from loadstone.engines.tsql.transpiler import SynapseTranspiler, TsqlTranspiler
from loadstone.engines.tsql.types import without_collation
from loadstone.engines.tsql.writes import SynapseWrites, TsqlWrites
from loadstone.schema.model import TableColumn
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.generator import command
from loadstone.sql.landing import LandingSql, landed_columns
from loadstone.sql.ledger import ledger_table
from loadstone.sql.statement import ROLLBACK, Statement, StatementKind, placeholder
from loadstone.sql.tables import bracketed


class TsqlLanding(LandingSql):
    def work_table(self, role: str) -> str:
        return f"[#{self.work_name(role)}]"

    def drop(self, table: str) -> Statement:
        name = f"tempdb..{table}" if table.startswith("[#") else table
        return command(
            StatementKind.DROP, f"IF OBJECT_ID({self.sql.quote(name)}) IS NOT NULL DROP TABLE {table}"
        )

    def create_landed(self, options: str) -> Statement:
        columns = [
            f"{self.sql.name(name)} {self.sql.type_name(datatype)}"
            + (" COLLATE DATABASE_DEFAULT NULL" if datatype.is_text else " NULL")
            for name, datatype in landed_columns(self.plan.landing).items()
        ]
        comment = "The day's files as text, with each record's file and line."
        return self.sql.statement(
            "create_table", comment, name="", table=self.landed, columns=columns, options=options
        )

    def _type_in_cast(self, column: TableColumn) -> str:
        return super()._type_in_cast(replace(column, native=without_collation(column.native)[0]))


class SynapseLanding(TsqlLanding):
    def land_files(self) -> list[Statement]:
        comment = "Parts are matched by position. The profile's credential is added only as this is sent."
        copy = (
            f"COPY INTO {self.landed}\n"
            f"FROM '{placeholder('staged_folder')}/*.parquet'\n"
            "WITH (FILE_TYPE = 'PARQUET', COMPRESSION = 'Snappy')"
        )
        return [self.create_landed(UNORDERED), command(StatementKind.LOAD_PARTS, copy, comment)]


class AzureSqlGenerator(TsqlGenerator):
    template_folders = ("azuresql", "synapse")


class AzureSqlLanding(TsqlLanding):
    def work_table(self, role: str) -> str:
        # The bulk insert opens a connection of its own, which cannot see a temporary table.
        if role == "landed" and self.plan.source.lands_as_text:
            return self.sql.table(ledger_table(self.work_name(role)))
        return super().work_table(role)

    def land_files(self) -> list[Statement]:
        comment = "The driver's bulk insert sends the rows, on a connection of its own."
        columns = TsqlTables(self.sql).definitions(landed_columns(self.plan.landing), is_compact=True)
        insert = f"INSERT BULK {self.landed} {bracketed(columns)}"
        return [
            TsqlTables(self.sql).create_schema(ledger_table("landed")),
            self.create_landed(""),
            command(StatementKind.BULK_INSERT, insert, comment, self.landed),
        ]


# Of a name's 128 characters, the work query needs some for its suffixes.
_CAPABILITIES = Capabilities(default_schema="dbo", max_columns=1024, max_name_length=100)
_ROLLBACK = replace(ROLLBACK, sql="IF @@TRANCOUNT > 0 ROLLBACK")
_synapse, _azure = TsqlFunctions(TsqlGenerator()), TsqlFunctions(AzureSqlGenerator())


class SynapseEngine(Engine):
    profile = TsqlProfile
    dialect = Dialect(
        name="synapse",
        capabilities=_CAPABILITIES,
        conversions=TsqlConversions(_synapse),
        row_steps=TsqlRowSteps(_synapse),
        transpiler=SynapseTranspiler("synapse", _synapse.sql),
        ledger=TsqlLedger(SynapseTables(_synapse.sql)),
        landing=SynapseLanding,
        writes=SynapseWrites,
        rollback=_ROLLBACK,
    )

    def connect(self, options: ConnectionOptions) -> Connection:
        from loadstone.engines.tsql.connection import SynapseConnection

        return SynapseConnection(options, self.dialect, self.profile.read(options.output.settings()))


class AzureSqlEngine(Engine):
    profile = TsqlProfile
    dialect = Dialect(
        name="azuresql",
        capabilities=_CAPABILITIES,
        conversions=TsqlConversions(_azure),
        row_steps=TsqlRowSteps(_azure),
        transpiler=TsqlTranspiler("azuresql", _azure.sql),
        ledger=TsqlLedger(TsqlTables(_azure.sql)),
        landing=AzureSqlLanding,
        writes=TsqlWrites,
        rollback=_ROLLBACK,
    )

    def connect(self, options: ConnectionOptions) -> Connection:
        from loadstone.engines.tsql.connection import AzureSqlConnection

        return AzureSqlConnection(options, self.dialect, self.profile.read(options.output.settings()))
