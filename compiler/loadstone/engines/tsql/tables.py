"""Tables that are created unless they exist, and the ledger's statements that differ on T-SQL."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from loadstone.core.datatypes import DataType, Kind
from loadstone.core.names import TableName
from loadstone.engines.tsql.layout import UNORDERED, refuse_what_columnstore_cannot_hold, table_options
from loadstone.engines.tsql.syntax import BINARY, MAX_TEXT
from loadstone.engines.tsql.types import MARK
from loadstone.plan.model import Plan, Write
from loadstone.schema.model import TableColumn
from loadstone.sql.generator import command
from loadstone.sql.ledger import SCHEMA, LedgerSql, ledger_table
from loadstone.sql.statement import RUN_ID, Statement, StatementKind
from loadstone.sql.tables import RETYPING, TableSql, in_rows, target_types


class TsqlTables(TableSql):
    options = ""  # of a table that is no target
    retype_syntax = "ALTER COLUMN {name} {type} NULL"

    def create_schema(self, table: TableName) -> Statement:
        name, text = table.parts[-2], self.sql.quote
        create = text(f"CREATE SCHEMA {self.sql.name(name)}")
        statement = command(StatementKind.ENSURE_SCHEMA, f"IF SCHEMA_ID({text(name)}) IS NULL EXEC({create})")
        return replace(statement, schema_of=table)

    def create_table(
        self,
        table: TableName,
        columns: Mapping[str, DataType],
        comment: str = "",
        *,
        is_compact: bool = False,
        options: str | None = None,
    ) -> Statement:
        lines = [self._definition(table, name, datatype) for name, datatype in columns.items()]
        return self.sql.statement(
            "create_table",
            comment,
            name=self.sql.quote(self.sql.table(table)),
            table=self.sql.table(table),
            columns=in_rows(lines) if is_compact else lines,
            options=self.options if options is None else options,
        )

    def add_column(self, table: TableName, name: str, datatype: DataType) -> Statement:
        return self.alter(table, f"ADD {self._definition(table, name, datatype)}")

    def retype_column(self, table: TableName, column: TableColumn) -> list[Statement]:
        if column.type.kind is not Kind.VARIANT:
            return super().retype_column(table, column)
        # Only a new column can be given the default that marks it.
        dropped = replace(self.drop_column(table, column.name), comment=RETYPING)
        return [dropped, self.add_column(table, column.name, column.type)]

    def _definition(self, table: TableName, name: str, datatype: DataType) -> str:
        type_name = self.sql.type_name(datatype)
        definition = f"{self.sql.name(name)} {type_name}"
        if table.schema == SCHEMA:  # Names and paths that differ in letter case are different.
            return f"{definition} COLLATE {BINARY} NULL" if datatype.is_text else f"{definition} NULL"
        if datatype.kind is Kind.VARIANT or (datatype.is_text and type_name != MAX_TEXT):
            # A constraint's name must be free in the database, even after a table was renamed.
            digest = hashlib.sha256(f"{table}.{name}".encode()).hexdigest()[:12]
            return f"{definition} NULL CONSTRAINT [{MARK}{datatype.kind}_{digest}_{RUN_ID}] DEFAULT NULL"
        return f"{definition} NULL"


class SynapseTables(TsqlTables):
    options = UNORDERED

    def create_target(self, plan: Plan, write: Write) -> Statement:
        types = target_types(plan, write)
        comment = "The target, from the effective schema."
        options = table_options(plan, write, self.sql)
        return self.create_table(write.target.table, types, comment, options=options)

    def alter_target(self, write: Write) -> list[Statement]:
        refuse_what_columnstore_cannot_hold(write, self.sql)
        return super().alter_target(write)


class TsqlLedger(LedgerSql):
    def wait_for_writers(self, table: TableName) -> list[Statement]:
        # A read may see uncommitted rows, or miss those being committed. An UPDATE waits for their lock.
        version, where = self.sql.name("version"), self.sql.print(self._is("table_name", table.key))
        targets = self.sql.table(ledger_table("targets"))
        return [self.sql.statement("update", table=targets, column=version, value=version, where=where)]
