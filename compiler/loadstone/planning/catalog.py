"""A warehouse's tables: as they are, or as the earlier jobs of a dry run will leave them."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from sqlglot import exp

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import JobError, WarehouseError
from loadstone.core.names import TableName
from loadstone.engines.local import local_engine
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.plan.pipeline import parsed
from loadstone.project.loader import Workspace
from loadstone.schema.model import Schema, TableColumn, TargetLayout
from loadstone.sources.base import Catalog, PriorSchema
from loadstone.sources.tables import TableSource
from loadstone.sql.dialect import Dialect
from loadstone.sql.generator import UnsupportedError, finish
from loadstone.sql.statement import Statement


class LiveCatalog(Catalog):
    session: Session

    def __init__(self, session: Session) -> None:
        self.session = session
        self.dialect = session.dialect

    def describe(self, table: TableName) -> Sequence[TableColumn] | None:
        return self.session.connection.describe(table)

    def source(self, job: Job, prior: PriorSchema) -> TableSource:
        session, connection = self.session, self.session.connection
        if job.source.query is not None:
            query = session.bind(
                Statement(finish(session.dialect.transpiler.query(job.source.query, job.sql_dialect)))
            )
            return TableSource(job, [(None, connection.describe_query(query))], prior.columns, session)
        described = []
        for table in job.source.table:
            if (columns := connection.describe(table)) is None:
                raise JobError(f"the source table {table} does not exist")
            described.append((table, columns))
        return TableSource(job, described, prior.columns, session)


class DryRunCatalog(LiveCatalog):
    def __init__(
        self, session: Session, workspace: Workspace, foreseen: dict[str, list[TableColumn]]
    ) -> None:
        """`foreseen` are the tables that the run would have created or widened so far, by their keys."""
        super().__init__(session)
        self._workspace = workspace
        self._foreseen = foreseen

    def note(self, schema: Schema) -> None:
        for layout in schema.targets:
            if layout.added or layout.retyped or not layout.exists:
                self._foreseen[layout.table.key] = columns_after(layout, self.dialect)

    def describe(self, table: TableName) -> Sequence[TableColumn] | None:
        return self._foreseen.get(table.key) or super().describe(table)

    def source(self, job: Job, prior: PriorSchema) -> TableSource:
        workspace, described = self._workspace, list[tuple[TableName | None, Sequence[TableColumn]]]()
        if job.source.query is not None:
            if any(workspace.output.qualify(table).key in self._foreseen for table in _tables_in(job)):
                described = [(None, query_columns(job, workspace, self.dialect, self.describe) or ())]
        elif any(table.key in self._foreseen for table in job.source.table):
            described = [(table, self.describe(table) or ()) for table in job.source.table]
        if described and all(columns for _, columns in described):
            return TableSource(job, described, prior.columns, None)
        return super().source(job, prior)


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
    """Asks an empty local engine, given empty copies of the tables that the query reads."""
    with local_engine(root=workspace.root) as engine, suppress(WarehouseError, UnsupportedError):
        session, local = Session(engine), engine.dialect
        tables = local.ledger.tables
        for written in _tables_in(job):
            if columns := describe(workspace.output.qualify(written)):
                if written.database:
                    engine.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {local.sql.name(written.database)}")
                session.execute_all([tables.create_schema(written)] if written.schema else [])
                session.execute(
                    tables.create_table(written, {column.name: column.type for column in columns})
                )
        described = engine.describe_query(
            finish(local.transpiler.query(job.source.query or "", job.sql_dialect))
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
