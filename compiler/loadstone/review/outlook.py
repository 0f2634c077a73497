"""What the next run of a job would do to its tables, by the steps of a dry run."""

from dataclasses import dataclass, field

from loadstone.core.errors import JobError, LoadstoneError, ProjectError, WarehouseError, listing
from loadstone.core.stopping import StoppedError
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.results import spell_failures
from loadstone.planning.catalog import DryRunCatalog
from loadstone.planning.planner import PlannedJob, plan_job, prior_schema
from loadstone.planning.restrictions import check_tables_may_be_created
from loadstone.project.loader import Workspace
from loadstone.review.file_sample import spread
from loadstone.review.trial import said
from loadstone.runner import refresh
from loadstone.runner.continuity import Continuity
from loadstone.sources.base import Feed
from loadstone.sources.feeds import open_feed
from loadstone.sql.preflight import refusals
from loadstone.sql.statement import StatementKind
from loadstone.sql.steps import Role
from loadstone.state.records import read_records


@dataclass
class Outlook:
    creates: list[str] = field(default_factory=list)
    alters: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    kept_types: dict[str, str] = field(default_factory=dict)  # by column: where a table's type is another
    awaited: list[str] = field(default_factory=list)  # tables that it reads, and that are still to change
    is_idle: bool = False  # it has nothing new to read, so a run leaves its tables alone
    keeps_old_rows: bool = False  # that another version of the job loaded
    updates_old_rows: bool = False  # those that it still accepts
    refresh_refusal: str | None = None  # why a full refresh would need --force


class Forecast:
    """Takes a project's jobs in their order, each on the tables as those before it would leave them."""

    def __init__(self, session: Session, workspace: Workspace) -> None:
        self._session = session
        self._workspace = workspace
        self._catalog = DryRunCatalog(session, workspace, {})
        self._next_run = DryRunCatalog(session, workspace, {})  # without what the idle jobs would do

    def lacks_tables(self, job: Job) -> bool:
        return any(self._catalog.describe(target.table) is None for target in job.targets)

    def of(self, job: Job) -> Outlook:
        """Also where the job has nothing new to read: then as when more of the same data arrives."""
        feed = open_feed(self._workspace, job)
        outlook = Outlook(awaited=[*map(str, self._catalog.awaited_by(job))])
        has_data = True
        try:
            if mistakes := refusals(job, self._session.dialect):
                raise ProjectError(mistakes)
            feed.records = read_records(self._session, self._workspace.name, job)
            has_data = feed.is_in_warehouse or bool(feed.at_hand())
            self._choose(feed, outlook, has_data=has_data)
            self._plan(feed, outlook)
        except LoadstoneError as error:
            if self._session.stop.is_set():
                raise StoppedError from error
            if not has_data and not isinstance(error, ProjectError):
                outlook.warnings.append(f"with no file at hand, its tables were not checked: {said(error)}")
            elif job.pre_sql and isinstance(error, JobError):
                outlook.warnings.append(f"unless pre_sql mends it, which was not run: {said(error)}")
            elif outlook.awaited and isinstance(error, WarehouseError) and not self._is_local:
                # Only the warehouse can tell whether the query is good, and it lacks these tables.
                awaited = listing(outlook.awaited)
                outlook.warnings.append(f"it was not checked, as a job upstream must first write {awaited}")
            else:
                outlook.failures.append(said(error))
        finally:
            feed.close()
        return outlook

    @property
    def _is_local(self) -> bool:
        return self._session.dialect.capabilities.is_local

    def _choose(self, feed: Feed, outlook: Outlook, *, has_data: bool) -> None:
        job, continuity = feed.job, Continuity(self._session, self._workspace, feed)
        continuity.refuse_damage()
        continuity.refuse_to_misread()
        reads_all = feed.is_read_whole if feed.is_in_warehouse else job.reads_all_files
        is_rewritten = reads_all and job.target.write_mode.deletes_rows
        outlook.keeps_old_rows = any(continuity.changed_rules()) and not is_rewritten
        outlook.updates_old_rows = reads_all and job.target.write_mode.updates_rows
        if not has_data:
            feed.choose_at_hand(prior_schema(self._workspace, job, feed.records))
            return
        has_work = False
        try:
            outlook.is_idle = not (has_work := feed.choose())
            if has_work:
                Continuity(self._session, self._workspace, feed).refuse_to_double()
                feed.check_beside(self._workspace.jobs.values())
        except JobError as error:
            outlook.failures.append(said(error))
        try:
            refresh.check_records(self._workspace, feed)
        except JobError as error:
            outlook.refresh_refusal = said(error)
        outlook.warnings += feed.warnings
        if not has_work:
            feed.choose_among(spread(feed.at_hand()))

    def _plan(self, feed: Feed, outlook: Outlook) -> None:
        job, workspace = feed.job, self._workspace
        planned = plan_job(workspace.name, feed, self._catalog, prior_schema(workspace, job, feed.records))
        self._try_next_run(feed, outlook)
        self._catalog.note(planned.schema)
        if not outlook.is_idle:
            self._next_run.note(planned.schema)
        outlook.warnings += planned.schema.warnings
        if planned.source.failures:
            listed = outlook.warnings if job.source.partial_load else outlook.failures
            listed.append(spell_failures(planned.source.failures))
        check_tables_may_be_created(job, planned.schema)
        self._note_tables(planned, outlook)
        feed.resume(planned.plan)

    def _try_next_run(self, feed: Feed, outlook: Outlook) -> None:
        """A job upstream makes its new table or column only once it has data to load."""
        job, workspace = feed.job, self._workspace
        ready = self._next_run.awaited_by(job)
        if late := [str(table) for table in self._catalog.awaited_by(job) if table not in ready]:
            prior = prior_schema(workspace, job, feed.records)
            try:
                plan_job(workspace.name, open_feed(workspace, job), self._next_run, prior)
            except LoadstoneError as error:
                outlook.warnings.append(
                    f"it fails until {listing(late)} gets new data or a full refresh: {said(error)}"
                )

    def _note_tables(self, planned: PlannedJob, outlook: Outlook) -> None:
        layouts = planned.schema.targets
        types = {column.name: column.type for column in planned.schema.columns}
        alters = planned.script().statements(Role.ALTER)
        # An engine may also note the new columns in the ledger.
        outlook.alters = [each.shown() for each in alters if each.kind is not StatementKind.WRITE]
        outlook.creates = [str(layout.table) for layout in layouts if not layout.exists]
        outlook.creates += [str(planned.feed.job.reject_table)] if planned.schema.rejects is None else []
        for layout in (layout for layout in layouts if layout.exists):
            for name, column in layout.columns.items():
                if (
                    name in types
                    and column.type != types[name]
                    and not (column.type.is_text and types[name].is_text)
                ):
                    kept = f"{layout.table}.{column.name} stays {column.native or column.type}"
                    outlook.kept_types[name] = f"{kept}, which holds every {types[name]}"
