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
from loadstone.model.output import Output
from loadstone.plan.pipeline import parsed
from loadstone.project.loader import Workspace
from loadstone.schema.model import Schema, TableColumn, TargetLayout
from loadstone.sources.base import Catalog, PriorSchema
from loadstone.sources.tables import TableSource
from loadstone.sql.dialect import Dialect
from loadstone.sql.generator import UnsupportedError, finish
from loadstone.sql.portable.kinds import Tables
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
            inputs = query_inputs(job, connection.options.output, self.dialect, self.describe)
            text = session.dialect.transpiler.query(job.source.query, job.sql_dialect, inputs)
            columns = connection.describe_query(session.bind(Statement(finish(text))))
            return TableSource(job, [(None, columns)], prior.columns, session).reading(inputs)
        described = []
        for table in job.source.table:
            if (found := connection.describe(table)) is None:
                raise JobError(f"the source table {table} does not exist")
            described.append((table, found))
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
            if layout.added or layout.retyped or layout.changed or not layout.exists:
                self._foreseen[layout.table.key] = columns_after(layout, self.dialect)

    def describe(self, table: TableName) -> Sequence[TableColumn] | None:
        return self._foreseen.get(table.key) or super().describe(table)

    def awaited_by(self, job: Job) -> list[TableName]:
        """The tables that the job reads, and that are still to be created or widened."""
        tables = map(self._workspace.output.qualify, tables_read_by(job))
        return [table for table in tables if table.key in self._foreseen]

    def source(self, job: Job, prior: PriorSchema) -> TableSource:
        if not self.awaited_by(job):
            return super().source(job, prior)
        workspace = self._workspace
        described: list[tuple[TableName | None, Sequence[TableColumn]]]
        described = [(table, self.describe(table) or ()) for table in job.source.table]
        if job.source.query is not None:
            try:
                described = [(None, _described_locally(job, workspace, self.dialect, self.describe))]
            except UnsupportedError:
                return super().source(job, prior)
            except WarehouseError as error:
                # The query may need more than empty tables. If not, the warehouse would blame their absence.
                try:
                    return super().source(job, prior)
                except WarehouseError:
                    if self.dialect.capabilities.is_local:
                        raise error from None
                    raise
        if not all(columns for _, columns in described):
            return super().source(job, prior)
        inputs = query_inputs(job, workspace.output, self.dialect, self.describe)
        return TableSource(job, described, prior.columns, None).reading(inputs)


def columns_after(layout: TargetLayout, dialect: Dialect) -> list[TableColumn]:
    """The table as the job that writes it will leave it."""
    columns = {column.name: column for column in layout.existing}
    for name in (*layout.retyped, *layout.changed, *layout.added) if layout.exists else layout.columns:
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
    with suppress(WarehouseError, UnsupportedError):
        return _described_locally(job, workspace, dialect, describe)
    return None


def _described_locally(
    job: Job,
    workspace: Workspace,
    dialect: Dialect,
    describe: Callable[[TableName], Sequence[TableColumn] | None],
) -> list[TableColumn]:
    """Asks an empty local engine, given empty copies of the tables that the query reads."""
    with local_engine(root=workspace.root) as engine:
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
        is_own = dialect.capabilities.is_local
        return described if is_own else [column.on_any_engine() for column in described]


def tables_read_by(job: Job) -> list[TableName]:
    return [*job.source.own_tables, *(() if job.source.own_query is None else _tables_in(job))]


def query_inputs(
    job: Job, output: Output, dialect: Dialect, describe: Callable[[TableName], Sequence[TableColumn] | None]
) -> Tables:
    """The types in the tables that a job's query reads, where it is translated by them."""
    if job.source.query is None or not dialect.transpiler.translates(job.source.query, job.sql_dialect):
        return {}
    inputs = {}
    for table in _tables_in(job):
        with suppress(WarehouseError):  # The query itself will say what is wrong.
            columns = [each for each in describe(output.qualify(table)) or () if not each.is_padded]
            inputs[tuple(part.lower() for part in table.parts)] = {each.name: each.type for each in columns}
    return inputs


def _tables_in(job: Job) -> list[TableName]:
    trees = parsed(job.source.query or "", job)
    tables = (
        table
        for tree in trees
        for table in tree.find_all(exp.Table)
        if isinstance(table.this, exp.Identifier)
    )
    return list(dict.fromkeys(TableName(tuple(part.name for part in table.parts)) for table in tables))
