"""Plans jobs with no remote connection: from local files, a local DuckDB file and upstream jobs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import Diagnostic, JobError, LoadstoneError, ProjectError
from loadstone.core.names import TableName
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.registry import dialect_of, get_dialect, open_connection
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.output import Output
from loadstone.planning.catalog import LiveCatalog, columns_after, query_columns, query_inputs
from loadstone.planning.planner import plan_job, prior_schema
from loadstone.project.loader import Workspace
from loadstone.project.options import ProjectOptions
from loadstone.schema.matching import find_name, listed_name
from loadstone.schema.model import TableColumn
from loadstone.sources.base import Catalog, PriorSchema, Source, unknown_source
from loadstone.sources.declared import assumed_columns
from loadstone.sources.feeds import open_feed
from loadstone.sources.tables import TableSource
from loadstone.sql.dialect import Dialect
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.preflight import refusals
from loadstone.sql.script import Script
from loadstone.state.records import read_records


class OfflinePlanner(ExitStack):
    """`local` finds a DuckDB output to look at. For another dialect it is only a last resort."""

    def __init__(self, workspace: Workspace, local: Callable[[], Output | None]) -> None:
        super().__init__()
        self._workspace = workspace
        self._dialect: Dialect = dialect_of(workspace.output)
        self._find_local = local
        self._is_own = self._dialect.capabilities.is_local
        self._scripts: dict[str, Script] = {}
        self._planning: set[str] = set()
        self._writers = {
            target.table.key: job for job in reversed(list(workspace.jobs.values())) for target in job.targets
        }

    def script(self, job: Job) -> Script:
        if job.name not in self._scripts:
            self._planning.add(job.name)
            try:
                self._scripts[job.name] = self._compile(job)
            finally:
                self._planning.remove(job.name)
        return self._scripts[job.name]

    @cached_property
    def _local_output(self) -> Output | None:
        return self._find_local()

    @cached_property
    def _local(self) -> Session | None:
        output = self._local_output
        if output is None or not Path(output.settings().get("path", "")).is_file():
            return None
        return Session(
            self.enter_context(
                open_connection(ConnectionOptions(output, self._workspace.root, read_only=True))
            )
        )

    def _compile(self, job: Job) -> Script:
        workspace, own = self._workspace, self._local if self._is_own else None
        prior = prior_schema(workspace, job, read_records(own, workspace.name, job) if own else ())
        feed = open_feed(workspace, job, in_place=True)
        feed.choose_at_hand(prior)
        catalog = _OfflineCatalog(self, self._dialect, own, job, prior)
        return plan_job(workspace.name, feed, catalog, prior).script()

    def source(self, job: Job, prior: PriorSchema) -> Source:
        if self._is_own and self._local:
            with suppress(JobError):
                return LiveCatalog(self._local).source(job, prior)
        described = self._planned_source(job)
        inputs = query_inputs(job, self._workspace.output, self._dialect, self.describe)
        needs_sample = job.flatten is not None and not prior.saved
        if (described is None or needs_sample) and not prior.saved and self._local:
            with suppress(JobError, UnsupportedError):
                local = LiveCatalog(self._local).source(self._as_local(job), prior)
                return local.moved_to(job.source.table).reading(inputs)
        if described is None:
            columns = assumed_columns(job, prior.expected, "the columns of its source, which is not at hand")
            described = [(table, columns) for table in job.source.table or (None,)]
        return TableSource(job, described, prior.columns, None).reading(inputs)

    def _planned_source(self, job: Job) -> list[tuple[TableName | None, Sequence[TableColumn]]] | None:
        if job.source.query is not None:
            columns = self._query_columns(job)
            return None if columns is None else [(None, columns)]
        found = [(table, self._planned(table)) for table in job.source.table]
        return [(table, columns) for table, columns in found if columns] if all(c for _, c in found) else None

    def _planned(self, table: TableName) -> list[TableColumn] | None:
        writer = self._writers.get(table.key)
        if writer is None or writer.name in self._planning:
            return None
        try:
            layouts = self.script(writer).plan.schema.targets
        except LoadstoneError:
            return None
        layout = next(layout for layout in layouts if layout.table.key == table.key)
        return columns_after(layout, self._dialect)

    def describe(self, table: TableName) -> list[TableColumn] | None:
        columns = self._planned(table)
        if columns is None and self._local:
            described = self._local.connection.describe(self._local_name(table))
            return described and [column.on_any_engine() for column in described]
        return columns

    def _query_columns(self, job: Job) -> list[TableColumn] | None:
        if not self._is_own and job.name in self._workspace.saved:
            return None
        return query_columns(job, self._workspace, self._dialect, self.describe)

    def _local_name(self, table: TableName) -> TableName:
        if self._local_output and table.schema == self._workspace.output.schema:
            return TableName((self._local_output.schema, table.name))
        return table

    def _as_local(self, job: Job) -> Job:
        tables = tuple(map(self._local_name, job.source.table))
        return job.model_copy(update={"source": job.source.model_copy(update={"table": tables})})


@dataclass
class _OfflineCatalog(Catalog):
    """One job's view. With no session, its own tables are taken to be absent, unless it inherits from one."""

    planner: OfflinePlanner
    dialect: Dialect
    session: Session | None
    job: Job
    prior: PriorSchema

    def describe(self, table: TableName) -> Sequence[TableColumn] | None:
        job, columns = self.job, self.session.connection.describe(table) if self.session else None
        if columns or table != job.target.table or job.inherits_from != "target":
            return columns
        if self.prior.saved:
            return saved_target(job, self.prior)
        if (columns := self.planner.describe(table)) is None:
            raise unknown_source(job, f"the columns of {table}")
        return columns

    def source(self, job: Job, prior: PriorSchema) -> Source:
        return self.planner.source(job, prior)

    def parent(self, table: TableName) -> Sequence[TableColumn] | None:
        return self.planner.describe(table)

    def check_inherited_target(self, job: Job) -> None:
        """It may exist by the time that the job runs."""


def saved_target(job: Job, prior: PriorSchema) -> list[TableColumn]:
    """The table that a job inherits from, as its schema file describes it. It must have the keys, too."""
    types = {column.name: column.type for column in prior.saved if not column.skip}
    keys = [listed_name(word) for word in (*job.target.key, *job.target.partition_by)]
    for word, column in job.columns.items():
        if (name := find_name(word, types) or find_name(word, keys)) is not None:
            types[name] = column.type or types.get(name, TEXT)
    partitions = {find_name(word, types) for word in job.target.partition_by}
    return [TableColumn(name, datatype, is_partition=name in partitions) for name, datatype in types.items()]


def compile_jobs(
    project_options: ProjectOptions, workspace: Workspace, names: Sequence[str]
) -> dict[str, Script]:
    scripts: dict[str, Script] = {}
    mistakes: list[Diagnostic] = []
    dialect = get_dialect(workspace.output.type)
    with OfflinePlanner(workspace, lambda: _local_output(project_options, workspace)) as planner:
        for job in (workspace.jobs[name] for name in names):
            try:
                scripts[job.name] = planner.script(job)
            except ProjectError as error:
                mistakes += [*error.diagnostics, *refusals(job, dialect)]
            except JobError as error:
                mistakes += [Diagnostic(str(error), job.place("source")), *refusals(job, dialect)]
    if mistakes:
        raise ProjectError(mistakes)
    return scripts


def _local_output(project_options: ProjectOptions, workspace: Workspace) -> Output | None:
    """The project's own output, where that is a local file."""
    outputs = [workspace.output]
    if not _is_local(workspace.output):
        with suppress(ProjectError):
            outputs.append(project_options.load().output)
    return next(filter(_is_local, outputs), None)


def _is_local(output: Output) -> bool:
    return get_dialect(output.type).capabilities.is_local
