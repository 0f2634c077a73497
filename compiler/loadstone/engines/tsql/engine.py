"""A dedicated SQL pool of Azure Synapse Analytics, and Azure SQL Database: their landings and dialects.

Azure SQL has Synapse's T-SQL with no distributions, a plain MERGE and the driver's bulk insert.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from loadstone.engines.base import Engine
from loadstone.engines.tsql.conversions import TsqlConversions
from loadstone.engines.tsql.generator import TsqlFunctions, TsqlGenerator
from loadstone.engines.tsql.layers import TsqlDefinitions, cut
from loadstone.engines.tsql.layout import UNORDERED
from loadstone.engines.tsql.profile import TsqlProfile
from loadstone.engines.tsql.row_steps import TsqlRowSteps
from loadstone.engines.tsql.syntax import convert
from loadstone.engines.tsql.tables import AzureSqlTables, SynapseLedger, SynapseTables, TsqlLedger, TsqlTables
from loadstone.engines.tsql.transpiler import SynapseTranspiler, TsqlTranspiler
from loadstone.engines.tsql.types import HEX_STYLE, ROWVERSION, base_of, without_collation
from loadstone.engines.tsql.writes import SynapseWrites, TsqlWrites
from loadstone.plan.model import LACKS, WATERMARK
from loadstone.schema.model import TableColumn
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.generator import Cte, UnsupportedError, command
from loadstone.sql.in_place import Alike, Arrival, InPlaceLanding
from loadstone.sql.landing import LandingSql, Relation, landed_columns
from loadstone.sql.ledger import ledger_table
from loadstone.sql.statement import ROLLBACK, Statement, StatementKind, placeholder
from loadstone.sql.tables import bracketed, in_rows
from loadstone.sql.trees import STAR, Node, cast, raw, select


class TsqlLanding(LandingSql):
    _stages: Sequence[str] = ()

    def judge(self, ctes: Sequence[Cte], last: Node) -> list[Statement]:
        sql, landing = self.sql, self.plan.landing
        origin = landed_columns(landing) if self.plan.source.lands_as_text else [LACKS, WATERMARK]
        statements, start, first = list[Statement](), 0, list[Cte]()
        for end, columns in cut(sql, ctes, last, [*origin, *landing.texts.values(), *landing.typed.values()]):
            if len(columns) > _CAPABILITIES.max_columns:
                most = _CAPABILITIES.max_columns
                raise UnsupportedError(
                    f"judging these columns takes {len(columns):,} at once, and T-SQL allows {most:,}",
                    "list those that you need, under `inherit: none`",
                )
            table, name = self.work_table(f"stage_{len(statements) + 1}"), ctes[end - 1].name
            kept = select(map(raw, in_rows(columns)), sql.name(name))
            query = sql.query([*first, *ctes[start:end]], kept)
            statements.append(
                self.create(table, query, "Store the rows so far: one query would grow too large.")
            )
            start, first = end, [Cte(name, "", select([STAR], table))]
            self._stages = [*self._stages, table]
        return [*statements, *super().judge([*first, *ctes[start:]], last)]

    def clean_stages(self) -> list[Statement]:
        return [*map(self.drop, self._stages)]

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
        comment = self.lands_as_text
        return self.sql.statement(
            "create_table", comment, name="", table=self.landed, columns=columns, options=options
        )

    def watermark(self, relation: Relation) -> tuple[Node, Node]:
        """The ledger keeps the highest value as text, which must give that very value back."""
        value, last = super().watermark(relation)
        watermark = self.plan.landing.watermark
        if watermark is None or watermark.convert:
            return value, last
        native = relation.columns[watermark.column].native
        if base_of(native) in ("MONEY", "SMALLMONEY"):  # Their text has only two decimals.
            return cast(value, "DECIMAL(19, 4)"), last
        if native == ROWVERSION:  # A work table could hold only one such column, and no union of them.
            native = "BINARY(8)"
            value = cast(value, native)
        if "BINARY" in native:  # CAST would take the text's own bytes.
            last = convert(self.sql.placeholder("watermark"), HEX_STYLE, native)
        return value, last

    def _type_in_cast(self, column: TableColumn) -> str:
        return super()._type_in_cast(replace(column, native=without_collation(column.native)[0]))


class SynapseLanding(TsqlLanding, InPlaceLanding):
    # COPY tells neither a row's file nor its number, and matches columns by position.
    most_files, reads_every_column, reads_nested = 1, True, False

    def arrive(self, alike: Alike, stage: str) -> Arrival:
        sql, table = self.sql, self.work_table("arriving")
        if not stage.startswith("https://") or "?" in stage:
            fix = "write it as in https://account.blob.core.windows.net/container/orders"
            raise UnsupportedError("synapse reads a stage by its https address, with no query", fix)
        if re.search("[*,]", path := alike.files[0].path):
            raise UnsupportedError(
                f"COPY would take the name {path} for a pattern or a list", "rename the file"
            )
        own = {
            name: TableColumn(f"c{at}", column.type, sql.type_name(column.type))
            for at, (name, column) in enumerate(alike.columns.items(), start=1)
        }
        columns = [f"{column.name} {column.native} NULL" for column in own.values()]
        address = sql.print(sql.text(f"{stage.rstrip('/')}/{path}")).removeprefix("N")
        statements = [
            sql.statement("create_table", name="", table=table, columns=columns, options=UNORDERED),
            command(
                StatementKind.LOAD_PARTS,
                f"COPY INTO {table}\nFROM {address}\nWITH (FILE_TYPE = 'PARQUET')",
                "The pool reads each file where it is.",
            ),
        ]
        return Arrival(statements, table, None, None, own, [self.drop(table)])

    def clean(self) -> list[Statement]:
        return [*super().clean(), *[self.drop(self.work_table("arriving"))] * self.plan.landing.is_in_place]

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
        if role == ("landed" if self.plan.source.lands_as_text else "copied"):
            return self.sql.table(ledger_table(self.work_name(role)))
        return super().work_table(role)

    def land_files(self) -> list[Statement]:
        comment = "The driver's bulk insert sends the rows, on a connection of its own."
        columns = TsqlTables(self.sql).definitions(landed_columns(self.plan.landing))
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
    connection = "loadstone.engines.tsql.connection:SynapseConnection"
    dialect = Dialect(
        name="synapse",
        capabilities=_CAPABILITIES,
        conversions=TsqlConversions(_synapse),
        definitions=TsqlDefinitions(_synapse.sql),
        row_steps=TsqlRowSteps,
        transpiler=SynapseTranspiler("synapse", _synapse),
        ledger=SynapseLedger(SynapseTables(_synapse.sql)),
        landing=SynapseLanding,
        writes=SynapseWrites,
        rollback=_ROLLBACK,
    )


class AzureSqlEngine(Engine):
    profile = TsqlProfile
    connection = "loadstone.engines.tsql.connection:AzureSqlConnection"
    dialect = Dialect(
        name="azuresql",
        capabilities=_CAPABILITIES,
        conversions=TsqlConversions(_azure),
        definitions=TsqlDefinitions(_azure.sql),
        row_steps=TsqlRowSteps,
        transpiler=TsqlTranspiler("azuresql", _azure),
        ledger=TsqlLedger(AzureSqlTables(_azure.sql)),
        landing=AzureSqlLanding,
        writes=TsqlWrites,
        rollback=_ROLLBACK,
    )
