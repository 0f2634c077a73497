"""Azure SQL Database: Synapse's T-SQL with no distributions, a plain MERGE and the driver's bulk insert."""

from dataclasses import replace

from loadstone.engines.tsql.conversions import TsqlConversions
from loadstone.engines.tsql.dialect import DIALECT as SYNAPSE
from loadstone.engines.tsql.dialect import TsqlLanding
from loadstone.engines.tsql.generator import TsqlFunctions, TsqlGenerator
from loadstone.engines.tsql.row_steps import TsqlRowSteps
from loadstone.engines.tsql.tables import TsqlLedger, TsqlTables
from loadstone.engines.tsql.transpiler import TsqlTranspiler
from loadstone.engines.tsql.writes import TsqlWrites
from loadstone.sql.landing import landed_columns
from loadstone.sql.ledger import ledger_table
from loadstone.sql.statement import Statement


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
        return [
            TsqlTables(self.sql).create_schema(ledger_table("landed")),
            self.create_landed(""),
            self.sql.statement("insert_bulk", comment, table=self.landed, columns=columns),
        ]


_sql = AzureSqlGenerator()
_functions = TsqlFunctions(_sql)

DIALECT = replace(
    SYNAPSE,
    name="azuresql",
    conversions=TsqlConversions(_functions),
    row_steps=TsqlRowSteps(_functions),
    transpiler=TsqlTranspiler("azuresql", _sql),
    ledger=TsqlLedger(TsqlTables(_sql)),
    landing=AzureSqlLanding,
    writes=TsqlWrites,
)
