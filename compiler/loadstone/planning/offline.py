"""Plans jobs with no remote connection: from local files, a local DuckDB file and upstream jobs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import Diagnostic, JobError, LoadstoneError, ProjectError
from loadstone.core.names import TableName
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.registry import dialect_of, get_dialect, open_warehouse
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.output import Output
from loadstone.plan.planner import make_plan
from loadstone.planning.dry_run import columns_after, query_columns
from loadstone.planning.online import table_source
from loadstone.planning.resolve import PriorSchema, resolve
from loadstone.project.loader import Workspace
from loadstone.project.options import ProjectOptions
from loadstone.schema.matching import find_name, listed_name
from loadstone.schema.model import TableColumn
from loadstone.sources.base import SourceFacts, TableSource, unknown_source
from loadstone.sources.declared import DeclaredSource, assumed_columns
from loadstone.sources.discover import UnreachableError, find_files
from loadstone.sources.files import FileSource
from loadstone.sql.dialect import Dialect
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.preflight import refusals
from loadstone.sql.script import Script, compile_script
from loadstone.state.records import read_records


class OfflinePlanner(ExitStack):
    """`local` finds a DuckDB output to look at. For another dialect it is only a last resort."""

    def __init__(self, workspace: Workspace, local: Callable[[], Output | None]) -> None:
        super().__init__()
        self._workspace = workspace
        self._dialect: Dialect = dialect_of(workspace.output)
        self._find_local = local
        self._is_own = self._dialect.capabilities.scans_local_files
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
                open_warehouse(ConnectionOptions(output, self._workspace.root, read_only=True))
            )
        )

    def _compile(self, job: Job) -> Script:
        workspace, own = self._workspace, self._local if self._is_own else None
        remembered = read_records(own, workspace.name, job)[0].columns if own else ()
        known = PriorSchema(workspace.saved.get(job.name, ()), remembered)
        source = self._files(job, known) if job.source.files else self._tables(job, known)
        tables = {} if own is None else self._own_tables(own, job)
        if job.inherit.startswith("target") and not tables.get(job.target.table) and not known.saved:
            tables[job.target.table] = self._elsewhere(job.target.table)
            if tables[job.target.table] is None:
                raise unknown_source(job, f"the columns of {job.target.table}")
        elif job.inherit.startswith("target") and not tables.get(job.target.table):
            tables[job.target.table] = _saved_target(job, known)
        schema = resolve(job, source, tables.get, known, own).schema
        return compile_script(make_plan(workspace.name, job, schema), self._dialect, source.relations)

    @staticmethod
    def _own_tables(session: Session, job: Job) -> dict[TableName, Sequence[TableColumn] | None]:
        tables = (*(target.table for target in job.targets), job.reject_table)
        return {table: session.warehouse.describe(table) for table in tables}

    def _files(self, job: Job, known: PriorSchema) -> SourceFacts:
        root = self._workspace.root
        try:
            names = find_files(root, job.source.files).files
        except UnreachableError:
            # A checkout whose link to the data leads nowhere still compiles, as one with no data does.
            if not known.columns and job.inherit != "none":
                raise
            names = ()
        if names:
            source = FileSource(job, root, names, known.columns)
            if source.columns or source.failures:
                return source
        return DeclaredSource(job, known.expected)

    def _tables(self, job: Job, known: PriorSchema) -> SourceFacts:
        if self._is_own and self._local:
            with suppress(JobError):
                return table_source(job, known, self._local)
        described = self._planned_source(job)
        needs_sample = job.flatten is not None and not known.saved
        if (described is None or needs_sample) and not known.saved and self._local:
            with suppress(JobError, UnsupportedError):
                return table_source(self._as_local(job), known, self._local).moved_to(job.source.table)
        if described is None:
            columns = assumed_columns(job, known.expected, "the columns of its source, which is not at hand")
            described = [(table, columns) for table in job.source.table or (None,)]
        return TableSource(job, described, known.columns, None)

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

    def _elsewhere(self, table: TableName) -> list[TableColumn] | None:
        columns = self._planned(table)
        if columns is None and self._local:
            described = self._local.warehouse.describe(self._local_name(table))
            return described and [column.on_any_engine() for column in described]
        return columns

    def _query_columns(self, job: Job) -> list[TableColumn] | None:
        if not self._is_own and job.name in self._workspace.saved:
            return None
        return query_columns(job, self._workspace, self._dialect, self._elsewhere)

    def _local_name(self, table: TableName) -> TableName:
        if self._local_output and table.schema == self._workspace.output.schema:
            return TableName((self._local_output.schema, table.name))
        return table

    def _as_local(self, job: Job) -> Job:
        tables = tuple(map(self._local_name, job.source.table))
        return job.model_copy(update={"source": job.source.model_copy(update={"table": tables})})


def _saved_target(job: Job, known: PriorSchema) -> list[TableColumn]:
    """The table that a job inherits from, as its schema file describes it. It must have the keys, too."""
    types = {column.name: column.type for column in known.saved if not column.skip}
    keys = [listed_name(word) for word in (*job.target.key, *job.target.partition_by)]
    for word, column in job.columns.items():
        if (name := find_name(word, types) or find_name(word, keys)) is not None:
            types[name] = column.type or types.get(name, TEXT)
    partitions = {find_name(word, types) for word in job.target.partition_by}
    return [TableColumn(name, datatype, is_partition=name in partitions) for name, datatype in types.items()]


def compile_jobs(opening: ProjectOptions, workspace: Workspace, names: Sequence[str]) -> dict[str, Script]:
    scripts: dict[str, Script] = {}
    mistakes: list[Diagnostic] = []
    dialect = get_dialect(workspace.output.type)
    with OfflinePlanner(workspace, lambda: _local_output(opening, workspace)) as planner:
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


def _local_output(opening: ProjectOptions, workspace: Workspace) -> Output | None:
    """The project's own output, where that is a local file."""
    outputs = [workspace.output]
    if not _is_local(workspace.output):
        with suppress(ProjectError):
            outputs.append(opening.load().output)
    return next(filter(_is_local, outputs), None)


def _is_local(output: Output) -> bool:
    return get_dialect(output.type).capabilities.scans_local_files
