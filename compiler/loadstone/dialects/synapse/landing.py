"""Work tables are the session's temporary tables. Synapse fills the first with COPY INTO."""

from dataclasses import replace

from loadstone.dialects.landing import LandingSql, landed_columns
from loadstone.dialects.statement import Statement, placeholder
from loadstone.dialects.synapse.layout import UNORDERED
from loadstone.dialects.synapse.natives import without_collation
from loadstone.schema.model import TableColumn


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
            for name, datatype in landed_columns(self.plan).items()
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
