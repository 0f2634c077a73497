"""Plans a job's load, lands and judges its source, and commits it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

from loadstone.core.advice import setting
from loadstone.core.errors import JobError, OutOfMemoryError, ProjectError, WarehouseError
from loadstone.core.names import SourcePath, natural_order
from loadstone.engines.commit import Committer, Entry, committer_of
from loadstone.model.results import FileResult
from loadstone.plan.model import Plan
from loadstone.planning.catalog import DryRunCatalog, LiveCatalog
from loadstone.planning.planner import PlannedJob, plan_job, prior_schema
from loadstone.planning.restrictions import check_frozen, check_tables_may_be_created
from loadstone.planning.untyped import (
    LateValuesError,
    check_no_late_values,
    check_still_untyped,
    computed_with,
    retyping_warnings,
    without_idle_retyping,
)
from loadstone.runner import hooks, refresh
from loadstone.runner.continuity import kept_by
from loadstone.runner.freshness import check_freshness
from loadstone.runner.lots import FileOrder, PriorLots
from loadstone.runner.reasons import commonest_reasons, read_reasons, text_advice
from loadstone.runner.scope import JobRun
from loadstone.runner.verdicts import Judged, judge_counts
from loadstone.schema.model import EffectiveColumn
from loadstone.sources.base import Landed, PriorSchema, Receipt, Source
from loadstone.sources.files import NoReadableFileError
from loadstone.sources.tables import watermark_column
from loadstone.sql.ledger import REJECTS_FORMAT
from loadstone.sql.lots import Lot
from loadstone.sql.printing import whole_text
from loadstone.sql.replay import ReplaySql, partition_of
from loadstone.sql.script import Form, Script
from loadstone.sql.statement import Value
from loadstone.sql.steps import Role
from loadstone.state.deliveries import Effect, holders
from loadstone.state.records import Load, TargetRecord, encode_columns
from loadstone.state.reject_layout import RejectLayout

_REASONS_SHOWN = 5
_MOST_STREAMED_COLUMNS, _MOST_SLOW_COLUMNS = 100, 30


@dataclass
class Outcome:
    has_read: bool = True  # under a watermark, there may be nothing new
    debt: hooks.Debt | None = None  # the post_sql that the commit owes


def load(run: JobRun) -> Outcome:
    if run.feed.is_read_whole and run.job.target.write_mode.doubles_rows:
        run.warn(["each run appends this source's rows again: set source.watermark, or another mode"])
    if not run.options.dry_run:
        run.feed.prefetch(run.session.stop)
    try:
        return Loading(run, {}).load()
    except LateValuesError as late:
        return Loading(run, late.columns).load()


class Loading:
    def __init__(self, run: JobRun, late: Mapping[str, SourcePath]) -> None:
        """`late` are the columns whose first values lay past the sample."""
        self._run = run
        self._late = late
        self._job, self._feed, self._session, self._journal = run.job, run.feed, run.session, run.journal
        self._suspects: Sequence[EffectiveColumn] = ()  # their new types may keep the rows from being judged
        self._committer: Committer | None = None
        self._outcome = Outcome()
        self._earlier = PriorLots(run)
        self._catalog = LiveCatalog(run.session)
        if run.options.dry_run:
            self._catalog = DryRunCatalog(run.session, run.scope.workspace, run.scope.foreseen)

    def load(self) -> Outcome:
        try:
            self._plan_and_load(frozenset())
        except (ProjectError, WarehouseError) as error:
            suspects = self._suspects
            as_text = frozenset(column.name for column in suspects)
            if not suspects or self._is_final(error) or not self._can_judge(as_text):
                raise
            for column in suspects:
                if self._can_judge(as_text - {column.name}):
                    as_text -= {column.name}
            self._run.warn(
                f"`{column.name}` stays text, as this job's SQL or checks fail where it is {column.type}, "
                f"the type of its first values. To settle that, give the column {setting('type', 'text')}"
                for column in suspects
                if column.name in as_text
            )
            self._plan_and_load(as_text)
        return self._outcome

    def _is_final(self, error: Exception) -> bool:
        return isinstance(error, OutOfMemoryError) or self._session.stop.is_set()

    def _can_judge(self, as_text: frozenset[str]) -> bool:
        """A trial that writes nothing, with these untyped columns left as text."""
        try:
            planned, script = self._plan(as_text, [])
            if not self._run.options.dry_run:
                try:
                    self._land(script, planned.source)
                finally:
                    self._session.tidy(script.clean)
        except (ProjectError, WarehouseError) as error:
            if self._is_final(error):
                raise
            return False
        return True

    def _plan_and_load(self, as_text: frozenset[str]) -> None:
        result = self._journal.result
        try:
            planned, script = self._plan(as_text, result.warnings)
        except NoReadableFileError as error:
            self._journal.count([FileResult(*each) for each in error.failures.items()], lists_files=True)
            if not self._job.source.partial_load:
                raise
            result.status, result.message = "warning", str(error)
            check_freshness(self._run)
            return
        if isinstance(self._catalog, DryRunCatalog):
            self._catalog.note(planned.schema)
            result.sql = whole_text(script, Form.SENT, alters=True)
            result.files = [
                FileResult(name, planned.source.failures.get(name)) for name in planned.source.names
            ]
            return
        try:
            self._load_with_memory_cap(planned, script)
        finally:
            if self._committer and self._committer.is_unfinished:
                self._run.is_recorded = True  # by the run that finishes it
            else:
                self._session.tidy(script.clean)

    def _plan(self, as_text: frozenset[str], warnings: list[str]) -> tuple[PlannedJob, Script]:
        job, feed, workspace = self._job, self._feed, self._run.scope.workspace
        prior = replace(self._prior(), late=self._late, as_text=as_text)
        with self._session.stop.breaking():
            planned = plan_job(workspace.name, feed, self._catalog, prior)
            if self._run.options.frozen:
                warnings += check_frozen(job, planned.resolved, prior)
            warnings += [*planned.source.warnings, *planned.schema.warnings]
            check_tables_may_be_created(job, planned.schema)
            self._suspects = computed_with(job, planned.schema, self._late)
            script = planned.script(feed.resume(planned.plan))
            warnings += script.sql_warnings
            return planned, script

    def _prior(self) -> PriorSchema:
        return prior_schema(self._run.scope.workspace, self._job, self._feed.records)

    def _load_with_memory_cap(self, planned: PlannedJob, script: Script) -> None:
        """A load that only streams rows gains little from memory. If it runs out, it starts over."""
        plan, threads = script.plan, self._run.options.threads or self._run.scope.workspace.output.threads
        streams = plan.source.is_sent and plan.is_row_by_row and not plan.key
        if streams and len(plan.columns) <= _MOST_STREAMED_COLUMNS and threads == 1:
            is_parsed_here = plan.source.lands_as_text and not any(
                f.reader.has_scan for f in planned.source.files
            )
            is_slow = is_parsed_here and len(plan.columns) <= _MOST_SLOW_COLUMNS
            try:
                with self._session.connection.sparing_memory(is_slow=is_slow):
                    return self._load(planned, script)
            except OutOfMemoryError:
                self._session.tidy(script.clean)
        return self._load(planned, script)

    def _load(self, planned: PlannedJob, script: Script) -> None:
        run, session, journal = self._run, self._session, self._journal
        run.report_step("reading and checking")
        judged = self._judge(script, planned.source)
        if self._feed.is_resumed and not journal.result.read:
            self._outcome.has_read, journal.result.status = False, "up_to_date"
            if not self._feed.must_record:
                return
        if script.plan.full_refresh and not run.options.force and not judged.failure:
            refresh.check_rows(session, script, self._feed, journal.result.read)
        run.report_step("writing")
        plan = self._earlier.with_migrated_rejects(script.plan)
        if not judged.failure:
            plan = without_idle_retyping(
                session, plan, [at for at, file in enumerate(judged.files) if file.message]
            )
        script = script if plan is script.plan else planned.script(plan)
        journal.makes_rejects = plan.schema.rejects is None
        journal.reject_format = REJECTS_FORMAT if session.dialect.ledger.tables.closes_rejects(plan) else 1
        committer = self._committer = committer_of(session)(session, script, judged.files, journal.row)
        if judged.failure:
            journal.fail(judged.failure)
            committer.closed = self._earlier.rejects_to_close(plan, None)
            committer.write_rejects_only()
        else:
            self._commit(committer, judged, planned.source)
        run.is_recorded = True
        if journal.result.rejected or journal.result.flagged:
            with suppress(JobError):  # The job has committed; its summary can do without.
                job, run_id, columns = self._job, str(session.values["run_id"]), planned.schema.inherited
                journal.result.reasons = read_reasons(
                    session, job.reject_table, job, run_id, columns, _REASONS_SHOWN
                )

    def _judge(self, script: Script, source: Source) -> Judged:
        session, plan = self._session, script.plan
        records, warnings = self._land(script, source)
        self._run.warn(warnings)
        if not self._late and plan.source.lands_as_text:
            check_no_late_values(session, plan)
        (count,) = script.statements(Role.COUNT_VERDICTS)
        rows = session.execute(count).rows
        self._suspects = ()
        reasons = partial(commonest_reasons, session, plan)
        judged = judge_counts(plan, rows, records, source, reasons, is_resumed=self._feed.is_resumed)
        self._journal.count(judged.files, lists_files=bool(source.names))
        return judged

    def _land(self, script: Script, source: Source) -> tuple[int, list[str]]:
        def land() -> Landed:
            with self._session.stop.breaking():
                try:
                    return source.land(self._session, script, self._run.scope.scratch)
                except WarehouseError as error:
                    if advice := text_advice(script.plan, str(error)):
                        raise WarehouseError(f"{error}\n{advice}") from error
                    raise

        return self._feed.land(self._session, script, source, land)

    def _commit(self, committer: Committer, judged: Judged, source: Source) -> None:
        feed, journal, plan = self._feed, self._journal, committer.script.plan
        receipts = feed.receipts(self._session, plan, judged.files, judged.watermark)
        entries = [self._entry(plan, source, position, receipt) for position, receipt in enumerate(receipts)]
        committer.closed = self._rejects_to_close(plan, receipts[0])
        check_freshness(self._run, judged.watermark)
        debt = None
        if self._job.post_sql and self._outcome.has_read:
            debt = hooks.Debt(
                feed.records[0].version + 1, self._run.scope.project_options.spelled_variables()
            )
            entries[0] = replace(entries[0], debt=[debt.row()])
        committer.write(entries, partial(check_still_untyped, self._session, plan))
        self._outcome.debt = debt
        journal.result = journal.settled(committer.settled(), committer.deleted)
        journal.result.added_columns = {
            str(layout.table): [layout.columns[name].name for name in layout.added]
            for layout in plan.schema.targets
            if layout.added
        }
        self._run.warn([*retyping_warnings(plan.schema), *feed.conclude()])

    def _rejects_to_close(self, plan: Plan, receipt: Receipt) -> Sequence[Lot]:
        # A file that is read only for another target has its rejects open already.
        files, run_id = self._journal.result.files, str(self._session.values["run_id"])
        repeated = [
            Lot(run_id, files[number].file) for number in receipt.files_in_target if files[number].rejected
        ]
        return [*self._earlier.rejects_to_close(plan, receipt.outdated), *repeated]

    def _entry(self, plan: Plan, source: Source, position: int, receipt: Receipt) -> Entry:
        record, mode = self._feed.records[position], plan.write_mode
        is_replacing = mode.deletes_rows or plan.full_refresh or (plan.replaces_files and receipt.outdated)
        has_rejects = position == 0 and self._journal.result.rejected
        load = replace(
            self._load_row(plan, record, receipt),
            effect=Effect.DELETED if is_replacing else Effect.UPDATED if mode.updates_rows else Effect.ADDED,
            has_provenance=int(plan.job.target.provenance),
            kept_by=kept_by(plan.job.target),
            reject_layout=self._reject_layout(plan, source).encode() if has_rejects else None,
        )
        values: dict[str, Value] = {"loaded_at": self._journal.started}
        if plan.orders_by_file:
            values |= self._file_order(source, self._earlier.marked_rows(plan, position), position, receipt)
        return Entry(
            record.version,
            record.cleared_version,
            record.damage is not None,
            receipt.files_in_target,
            receipt.files,
            asdict(load),
            replaced=self._earlier.rows_to_replace(plan, position, receipt.outdated),
            values=values,
        )

    def _file_order(
        self, source: Source, held: Collection[Lot], position: int, receipt: Receipt
    ) -> dict[str, Value]:
        """What is read today wins over its own earlier versions, and under `read: all` over all else."""
        containers, earlier = source.carried_containers(), {each.name for each in receipt.outdated}
        own = earlier.union(containers.values())
        others = {lot.file for lot in held if own.isdisjoint(holders(lot.file))}
        order = FileOrder(lambda name: containers.get(name, name), [*containers])
        return {"file_order": order.spell(containers, () if self._job.reads_all_files else others)}

    def _reject_layout(self, plan: Plan, source: Source) -> RejectLayout:
        layout = RejectLayout.of(plan, {file.name: file.delivered_as or file.name for file in source.files})
        members = [name for name, container in source.carried_containers().items() if name != container]
        partitions = {
            write.target.table.key: [
                partition_of(row)
                for row in self._session.read(ReplaySql(plan, self._session.dialect).partitions(write)).rows
            ]
            for write in plan.writes
            if write.partition_by
        }
        is_sorted = members == sorted(members, key=natural_order)
        return replace(layout, members=() if is_sorted else members, partitions=partitions)

    def _load_row(self, plan: Plan, record: TargetRecord, receipt: Receipt) -> Load:
        job, inherited, hashes = plan.job, plan.schema.inherited, self._feed.hashes
        names = {column.name for column in inherited}
        # Names that today's files lack are kept, so that no suffix is ever given to another column.
        columns = [*inherited, *(column for column in record.columns if column.name not in names)]
        return Load(
            job_hash=hashes.job,
            rules_hash=hashes.rules,
            watermark_column=watermark_column(job),
            watermark=receipt.watermark,
            boundary_columns=receipt.boundary_columns,
            column_paths=encode_columns(columns),
            total_files=receipt.total_files,
            total_rows=0 if plan.write_mode.deletes_rows or plan.full_refresh else record.load.total_rows,
            newest_file=receipt.newest_file,
        )
