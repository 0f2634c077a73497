"""A dedicated SQL pool of Azure Synapse Analytics."""

from dataclasses import replace

from loadstone.engines.tsql.conversions import TsqlConversions
from loadstone.engines.tsql.generator import TsqlFunctions, TsqlGenerator
from loadstone.engines.tsql.layout import UNORDERED
from loadstone.engines.tsql.row_steps import TsqlRowSteps
from loadstone.engines.tsql.tables import SynapseTables, TsqlLedger
from loadstone.engines.tsql.transpiler import SynapseTranspiler
from loadstone.engines.tsql.types import without_collation
from loadstone.engines.tsql.writes import SynapseWrites
from loadstone.schema.model import TableColumn
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.landing import LandingSql, landed_columns
from loadstone.sql.statement import Statement, placeholder


class TsqlLanding(LandingSql):
    def work_table(self, role: str) -> str:
        return f"[#{self.work_name(role)}]"

    def drop(self, table: str) -> Statement:
        name = f"tempdb..{table}" if table.startswith("[#") else table
        return self.sql.statement("drop_work_table", name=self.sql.quote(name), table=table)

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
        copy = self.sql.statement(
            "copy_into", comment, table=self.landed, folder=placeholder("staged_folder")
        )
        return [self.create_landed(UNORDERED), copy]


_sql = TsqlGenerator()
_functions = TsqlFunctions(_sql)

DIALECT = Dialect(
    name="synapse",
    # Of a name's 128 characters, the work query needs some for its suffixes.
    capabilities=Capabilities(default_schema="dbo", max_columns=1024, max_name_length=100),
    conversions=TsqlConversions(_functions),
    row_steps=TsqlRowSteps(_functions),
    transpiler=SynapseTranspiler("synapse", _sql),
    ledger=TsqlLedger(SynapseTables(_sql)),
    landing=SynapseLanding,
    writes=SynapseWrites,
)
