"""Gathers what the project's page shows. Whatever cannot be had is said, and the rest is still shown."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from loadstone.core.advice import as_yaml
from loadstone.core.errors import LoadstoneError, WarehouseError
from loadstone.core.names import TableName, spell_path
from loadstone.engines.registry import get_dialect
from loadstone.engines.session import Session
from loadstone.model.job import Job, Reference
from loadstone.model.results import Reason
from loadstone.plan.model import ERRORS, FILE, LINE, RAW
from loadstone.planning.offline import OfflinePlanner
from loadstone.planning.read_only import read_only_session
from loadstone.project.loader import Workspace
from loadstone.runner.freshness import lateness
from loadstone.runner.reasons import only_flags, past_reasons
from loadstone.schema.matching import find_name
from loadstone.schema.model import EffectiveColumn, Schema
from loadstone.schema.targets import ExistingTable
from loadstone.sources.feeds import open_feed
from loadstone.sql.printing import whole_text
from loadstone.sql.rejects import first_rejects
from loadstone.state.history import PastRun, read_history
from loadstone.state.records import read_records

_MOST_REASONS = 50
_MOST_ROWS = 20
_LONGEST_VALUE = 200


@dataclass(frozen=True)
class Failure:
    """Of one row."""

    file: str | None
    line: int | None
    is_loaded: bool  # the row was only flagged
    column: str | None
    message: str
    value: str | None


@dataclass
class JobOverview:
    job: Job
    parents: Sequence[str]
    schema: Schema | None = None
    sql: str = ""
    problem: str | None = None  # why it cannot be compiled
    last_run: PastRun | None = None
    last_load: PastRun | None = None  # the last run that had something to do
    reasons: Sequence[Reason] = ()
    failures: Sequence[Failure] = ()  # of the first rows that have any
    stale: str | None = None  # why its deliveries are overdue
    rejects_problem: str | None = None

    @property
    def status(self) -> str:
        return self.last_run.status if self.last_run else "not_run"

    def value_of(self, column: EffectiveColumn) -> str:
        settings = column.settings
        if column.field and self.schema:
            return spell_path((self.schema.source[column.field.column].header, *column.field.path[1:]))
        if settings.sql is not None:
            return settings.sql if isinstance(settings.sql, str) else "SQL by dialect"
        return "NULL" if settings.value is None else f"the constant {settings.value}"

    def checks_of(self, column: EffectiveColumn) -> list[str]:
        checks = [_spelled(*each) for each in column.settings.checks.items()]
        checks += ["a failure only flags the row"] * (column.settings.on_fail == "warn")
        return ["key", *checks] if find_name(column.name, self.job.target.key) else checks

    def only_flags(self, reason: Reason) -> bool:
        return only_flags(self.job, reason.column, reason.rule)


def _spelled(check: str, value: object) -> str:
    if isinstance(value, Reference):
        return f"found in {value.table}"
    return check if value is True else f"{check} {value if isinstance(value, str) else as_yaml(value)}"


@dataclass
class Overview:
    name: str
    engine: str
    jobs: dict[str, JobOverview]  # in dependency order
    runs: list[PastRun] = field(default_factory=list)  # the newest first
    problem: str | None = None  # why the warehouse cannot be read

    @property
    def latest(self) -> list[PastRun]:
        """Each job's part in the latest run."""
        return [run for run in self.runs if run.run_id == self.runs[0].run_id]


def gather(workspace: Workspace, names: Sequence[str]) -> Overview:
    """Changes nothing in the warehouse."""
    output = workspace.output
    jobs = {name: JobOverview(workspace.jobs[name], workspace.graph.parents(name)) for name in names}
    overview = Overview(workspace.name, output.type, jobs)
    try:
        with read_only_session(workspace) as session:
            _add_runs(overview, workspace, session)
            for entry in (entry for entry in jobs.values() if entry.job.source.freshness and entry.last_run):
                with suppress(LoadstoneError):  # Its last run says what is wrong with its record.
                    entry.stale = _staleness(workspace, entry.job, session)
    except LoadstoneError as error:
        overview.problem = str(error)
    is_at_hand = overview.problem is None and get_dialect(output.type).capabilities.is_local
    with OfflinePlanner(workspace, lambda: output if is_at_hand else None) as planner:
        for entry in jobs.values():
            try:
                script = planner.script(entry.job)
            except LoadstoneError as error:
                entry.problem = str(error)
            else:
                entry.schema, entry.sql = script.plan.schema, whole_text(script)
    return overview


def _add_runs(overview: Overview, workspace: Workspace, session: Session) -> None:
    entries = {
        name: entry for entry in overview.jobs.values() for name in entry.job.previous_names
    } | overview.jobs
    for recorded in read_history(session, workspace):
        if (entry := entries.get(recorded.job)) is None:
            continue
        run = replace(recorded, job=entry.job.name)
        overview.runs.append(run)
        entry.last_run = entry.last_run or run
        if entry.last_load is None and run.is_load:
            entry.last_load = run
            if run.rejected or run.flagged:
                try:
                    entry.reasons = past_reasons(session, workspace.name, entry.job, recorded, _MOST_REASONS)
                    entry.failures = [*_failures(session, entry.job, recorded)]
                except WarehouseError as error:
                    entry.rejects_problem = str(error)


def _staleness(workspace: Workspace, job: Job, session: Session) -> str | None:
    """By what runs have recorded, so that a feed whose runs have stopped shows too."""
    feed = open_feed(workspace, job)
    feed.records = read_records(session, workspace.name, job, whole=False)
    if (newest := feed.newest_recorded()) is None and feed.records[0].load.version:
        return None  # Format 1 kept no such time.
    return late[1] if (late := lateness(job, newest)) else None


def _failures(session: Session, job: Job, run: PastRun) -> Iterator[Failure]:
    table = TableName.parse(run.reject_table)
    existing = ExistingTable(described := session.connection.describe(table) or ())
    names = [column.name for column in described]

    def cell(row: dict[str, Any], name: str) -> Any:
        return row[f"c{names.index(column.name)}"] if (column := existing.find(name)) else None

    for row in session.read(
        first_rejects(session.dialect, table, run.job, run.run_id, names, _MOST_ROWS)
    ).rows:
        errors = json.loads(cell(row, ERRORS))
        is_loaded = all(only_flags(job, error["column"], error["rule"]) for error in errors)
        for error in errors:
            value = cell(row, error["column"] or RAW)
            yield Failure(
                cell(row, FILE),
                cell(row, LINE),
                is_loaded,
                error["column"],
                error["message"],
                value and value[:_LONGEST_VALUE],
            )
