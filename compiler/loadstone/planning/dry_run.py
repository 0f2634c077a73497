"""Tables as earlier jobs will leave them, so that later jobs can be planned before any has run."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from sqlglot import exp

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import WarehouseError
from loadstone.core.names import TableName
from loadstone.engines.local import local_engine
from loadstone.engines.registry import get_dialect
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.plan.pipeline import parsed
from loadstone.planning.online import table_source
from loadstone.planning.resolve import PriorSchema
from loadstone.project.loader import Workspace
from loadstone.schema.model import Schema, TableColumn, TargetLayout
from loadstone.sources.base import TableSource
from loadstone.sql.dialect import Dialect
from loadstone.sql.generator import UnsupportedError, finish


class DryRunCatalog:
    """The tables that a dry run would have created or widened so far. A real run notes none."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._tables: dict[str, list[TableColumn]] = {}

    def note(self, schema: Schema, dialect: Dialect) -> None:
        for layout in schema.targets:
            if layout.added or layout.retyped or not layout.exists:
                self._tables[layout.table.key] = columns_after(layout, dialect)

    def describe(self, session: Session, table: TableName) -> list[TableColumn] | None:
        return self._tables.get(table.key) or session.warehouse.describe(table)

    def source(self, job: Job, known: PriorSchema, session: Session) -> TableSource:
        if job.source.query is not None:
            columns = self._query_columns(job, session) if self._tables else None
            if columns is None:
                return table_source(job, known, session)
            return TableSource(job, [(None, columns)], known.columns, None)
        if self._tables.keys().isdisjoint(table.key for table in job.source.table):
            return table_source(job, known, session)
        described = [(table, self.describe(session, table) or ()) for table in job.source.table]
        if not all(columns for _, columns in described):
            return table_source(job, known, session)
        return TableSource(job, described, known.columns, None)

    def _query_columns(self, job: Job, session: Session) -> list[TableColumn] | None:
        workspace = self._workspace
        if self._tables.keys().isdisjoint(workspace.output.qualify(table).key for table in _tables_in(job)):
            return None
        return query_columns(job, workspace, session.dialect, lambda table: self.describe(session, table))


def columns_after(layout: TargetLayout, dialect: Dialect) -> list[TableColumn]:
    """The table as the job that writes it will leave it."""
    columns = {column.name: column for column in layout.existing}
    for name in (*layout.retyped, *layout.added) if layout.exists else layout.columns:
        column = layout.columns[name]
        is_plain = column.type.is_text and not dialect.capabilities.keeps_varchar_length
        datatype = TEXT if is_plain else column.type
        columns[column.name] = TableColumn(column.name, datatype, dialect.sql.type_name(datatype))
    return list(columns.values())


def query_columns(
    job: Job,
    workspace: Workspace,
    dialect: Dialect,
    describe: Callable[[TableName], Sequence[TableColumn] | None],
) -> list[TableColumn] | None:
    """Asks an empty DuckDB, given empty copies of the tables that the query reads."""
    duckdb = get_dialect("duckdb")
    with local_engine(root=workspace.root) as engine, suppress(WarehouseError, UnsupportedError):
        session, tables = Session(engine), duckdb.ledger.tables
        for written in _tables_in(job):
            if columns := describe(workspace.output.qualify(written)):
                if written.database:
                    engine.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {duckdb.sql.name(written.database)}")
                session.execute_all([tables.create_schema(written)] if written.schema else [])
                session.execute(
                    tables.create_table(written, {column.name: column.type for column in columns})
                )
        described = engine.describe_query(
            finish(duckdb.transpiler.query(job.source.query or "", job.sql_dialect))
        )
        is_own = dialect.capabilities.scans_local_files
        return described if is_own else [column.on_any_engine() for column in described]
    return None


def _tables_in(job: Job) -> list[TableName]:
    trees = parsed(job.source.query or "", job)
    tables = (
        table
        for tree in trees
        for table in tree.find_all(exp.Table)
        if isinstance(table.this, exp.Identifier)
    )
    return list(dict.fromkeys(TableName(tuple(part.name for part in table.parts)) for table in tables))
