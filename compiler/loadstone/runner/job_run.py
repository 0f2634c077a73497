"""One job, from choosing its files to its commit."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from loadstone.dialects.ledger import Owner
from loadstone.dialects.script import Script, compile_script
from loadstone.errors import (
    JobError,
    LoadstoneError,
    OutOfMemoryError,
    ReadError,
    WarehouseError,
    local_failure,
)
from loadstone.facts.files import FileSource
from loadstone.facts.foreseen import ForeseenTables
from loadstone.facts.frozen import check_frozen
from loadstone.facts.ledger import LedgerState
from loadstone.facts.online import check_inherited_target, check_tables_may_be_created
from loadstone.facts.records import TargetRecord, read_records
from loadstone.facts.resolve import Known, NoReadableFileError, resolve
from loadstone.facts.sources import SourceFacts
from loadstone.facts.untyped import LateValuesError, check_no_late_values
from loadstone.names import SourcePath
from loadstone.plan.model import Plan
from loadstone.plan.planner import make_plan
from loadstone.project.job import Job
from loadstone.project.loader import Workspace
from loadstone.runner import hooks, refresh, upkeep
from loadstone.runner.advice import text_advice
from loadstone.runner.commit import Committer
from loadstone.runner.continuity import Continuity
from loadstone.runner.entries import ledger_entries
from loadstone.runner.fingerprints import JobHashes
from loadstone.runner.journal import Journal
from loadstone.runner.landing import land_and_judge
from loadstone.runner.reasons import commonest_reasons, read_reasons
from loadstone.runner.results import FileResult, JobResult
from loadstone.runner.selection import Selection, refuse_changed_files, repeated_content, select_files
from loadstone.runner.stepwise import committer_of
from loadstone.runner.transcript import Transcript
from loadstone.runner.verdicts import TABLE, Judged, judge_counts
from loadstone.runner.watermarks import Boundary, resume
from loadstone.stopping import Stop, StoppedError
from loadstone.warehouses.base import Warehouse
from loadstone.warehouses.session import Session

_REASONS_SHOWN = 5
_MOST_STREAMED_COLUMNS = 100


@dataclass(frozen=True)
class RunOptions:
    dry_run: bool = False
    full_refresh: bool = False
    force: bool = False
    frozen: bool = False
    fail_fast: bool = False
    threads: int | None = None


@dataclass(frozen=True)
class RunScope:
    """What all the jobs of a run share."""

    workspace: Workspace
    options: RunOptions
    scratch: Path
    foreseen: ForeseenTables
    stop: Stop
    ledger: LedgerState


class JobRun:
    def __init__(
        self, scope: RunScope, job: Job, warehouse: Warehouse, report_step: Callable[[str], None]
    ) -> None:
        self._scope = scope
        self._workspace = workspace = scope.workspace
        self._options = options = scope.options
        self._job = job
        self._report_step = report_step
        self._transcript = Transcript(
            None if options.dry_run else workspace.target_path / "run" / f"{job.name}.sql"
        )
        self._session = Session(warehouse, scope.stop, self._transcript.add)
        self._journal = Journal(self._session, job.name)
        self._saved = workspace.saved.get(job.name, ())
        self._hashes = JobHashes(job, self._saved)
        self._records: list[TargetRecord] = []
        self._selection: Selection | None = None
        self._boundary = Boundary(job)
        self._committing = committer_of(warehouse.dialect)
        self._committer: Committer | None = None
        self._late: Mapping[str, SourcePath] = {}  # columns whose first values lay past the sample
        self._has_paid = False  # the post_sql of an earlier run
        self.is_recorded = options.dry_run
        self.is_session_used = False  # a hook or a failure may have left anything in it

    def run(self) -> JobResult:
        """A failure is a result. Only a fault in Loadstone itself raises."""
        journal = self._journal
        try:
            self._run()
        except LoadstoneError as error:
            is_interrupt = self._session.stop.is_set() and isinstance(error, WarehouseError | ReadError)
            journal.fail(str(StoppedError() if is_interrupt else error))
            self.is_session_used = True
        except OSError as error:
            journal.fail(local_failure(error, self._scope.scratch))
            self.is_session_used = True
        if self._options.dry_run and self._job.pre_sql and journal.result.status == "failed":
            journal.result.warnings.append("a dry run leaves out pre_sql, and so whatever that creates")
        if not self.is_recorded and journal.result.status != "failed":
            self._record_without_data()
        result = journal.result
        result.seconds, result.sql = journal.seconds, result.sql or str(self._transcript)
        result.warnings = list(dict.fromkeys([*result.warnings, *filter(None, [self._transcript.problem])]))
        return result

    def _run(self) -> None:
        job, options, result = self._job, self._options, self._journal.result
        if damage := self._scope.ledger.damage:
            raise damage
        result.warnings += filter(None, [self._scope.ledger.warning])
        is_done = self._is_done_by_recovery()
        self._read_records()
        has_work = not self._is_done_by_paying() and not is_done and self._choose()
        if not (options.full_refresh or (has_work and (job.reads_all_files or self._reads_whole_source()))):
            result.warnings += self._continuity().emptied_targets()
        if has_work and job.pre_sql and not options.dry_run:
            self._report_step("pre_sql")
            self.is_session_used = True
            hooks.run_pre_sql(self._session, job)
            self._read_records()
            has_work = self._choose()
        result.warnings += [*job.warnings, *(self._selection.warnings if self._selection else ())]
        if not has_work:
            return self._find_nothing_new()
        try:
            self._read()
        except LateValuesError as late:
            self._late = late.columns
            self._read()

    def _read(self) -> None:
        job, result = self._job, self._journal.result
        try:
            with self._session.stop.breaking():
                script, source = self._plan()
        except NoReadableFileError as error:
            self._journal.count(
                [FileResult(*failure) for failure in error.failures.items()], lists_files=True
            )
            if not job.source.partial_load:
                raise
            result.status, result.message = "warning", str(error)
            return
        if self._options.dry_run:
            self._scope.foreseen.note(script.plan.schema, script.dialect)
            result.sql = script.text(alters=True)
            result.files = [FileResult(name, source.failures.get(name)) for name in source.names]
            return
        try:
            self._load_sparingly(script, source)
        finally:
            if self._committer and self._committer.is_unfinished:
                self.is_recorded = True  # by the run that finishes it
            else:
                self._session.tidy(script.clean)
        result = self._journal.result
        is_owed = (
            self._committer and self._committer.script.targets[0].owe_post_sql and result.status != "failed"
        )
        if is_owed and (failure := self._pay(hooks.Debt(self._records[0].version + 1))):
            result.status, result.message = "failed", failure

    def _is_done_by_recovery(self) -> bool:
        """Finishes stopped runs. True if one was this job's, and reading again would double its rows."""
        job, options = self._job, self._options
        if options.dry_run:
            return False
        finished = self._committing.recover(self._session, job, full_refresh=options.full_refresh)
        self._journal.result.warnings += [
            f"finished the writes of run {intent.run_id} of {intent.job}, which had stopped halfway"
            for intent in finished
        ]
        is_own = any((intent.project, intent.job) == (self._workspace.name, job.name) for intent in finished)
        return is_own and self._reads_whole_source() and job.target.mode == "append"

    def _reads_whole_source(self) -> bool:
        """Each run has work, so no record tells a repeat from new rows."""
        source = self._job.source
        return not (source.files or source.watermark or self._options.full_refresh)

    def _read_records(self) -> None:
        job, session, options, project = self._job, self._session, self._options, self._workspace.name
        self._report_step("choosing files" if job.source.files else "planning")
        self._records = read_records(session, project, job)
        if not options.dry_run and any(record.damage for record in self._records):
            # Another run's commit may have come between two of the reads.
            for target in job.targets:
                session.execute_all(session.dialect.ledger.wait_for_writers(target.table))
            self._records = read_records(session, project, job)
        if not options.dry_run and any(record.former for record in self._records):
            upkeep.carry_over(session, project, job, self._records)
            self._records = read_records(session, project, job)
        if not (options.full_refresh and options.force):
            self._continuity().refuse_damage()

    def _continuity(self) -> Continuity:
        return Continuity(self._session, self._workspace, self._job, self._hashes, self._records)

    def _is_done_by_paying(self) -> bool:
        """Runs the post_sql that an earlier run owes. True if reading on would load that run's rows again."""
        job, record, warnings = self._job, self._records[0], self._journal.result.warnings
        debt = (
            None
            if self._options.full_refresh
            else hooks.read_debt(self._session, self._workspace.name, job, record)
        )
        if debt is None:
            return False
        owed = f"the post_sql that run {record.load.run_id} owes"
        if self._options.dry_run:
            warnings.append(f"a run would first try {owed}")
            return self._reads_whole_source()
        if failure := self._pay(debt, is_late=True):
            raise JobError(failure)
        self._has_paid = True
        rest = ", and read nothing: the next run reads the source again" if self._reads_whole_source() else ""
        warnings.append(f"ran {owed}{rest}")
        if self._hashes.has_same_rules(record):  # Mending a hook is no reason to load the rows again.
            self._records = [
                replace(each, job_hashes=frozenset([self._hashes.job])) for each in self._records
            ]
        return self._reads_whole_source()

    def _pay(self, debt: hooks.Debt, *, is_late: bool = False) -> str | None:
        self._report_step("post_sql")
        project, writing = self._workspace.name, self._committing.writing
        self.is_session_used = False
        return hooks.pay(self._session, project, self._job, debt, writing, is_late=is_late)

    def _choose(self) -> bool:
        """Whether there is anything to read."""
        job, options = self._job, self._options
        if job.source.files:
            with self._session.stop.breaking():
                self._selection = select_files(
                    job, self._workspace.root, self._records, self._hashes, full_refresh=options.full_refresh
                )
            self._records = self._selection.records
        has_work = self._selection is None or bool(self._selection.names)
        if self._selection and not options.full_refresh:
            refuse_changed_files(job, self._selection)
        if options.full_refresh and not options.force:
            refresh.check_records(self._workspace, job, self._records, self._selection)
        elif has_work and not options.force:
            with self._session.stop.breaking():
                self._continuity().refuse_to_double(self._selection)
        return has_work

    def _find_nothing_new(self) -> None:
        result = self._journal.result
        result.status = "success" if self._has_paid else "up_to_date"
        if not self._reads_whole_source():
            result.warnings += self._continuity().changed_rules()

    def _plan(self) -> tuple[Script, SourceFacts]:
        job, session, warnings = self._job, self._session, self._journal.result.warnings
        known = Known(
            self._saved,
            next((record.columns for record in self._records if record.columns), ()),
            late=self._late,
        )
        describe = partial(self._scope.foreseen.describe, session)
        check_inherited_target(job, describe)
        source: SourceFacts
        if self._selection:
            if not self._options.dry_run:
                self._selection.fingerprints.hash_meanwhile(self._selection.names, session.stop)
            source = FileSource(job, self._workspace.root, self._selection.names, known.columns)
        else:
            source = self._scope.foreseen.source(job, known, session)
            if self._reads_whole_source() and job.target.mode == "append":
                warnings.append(
                    "each run appends this source's rows again: set source.watermark, or another mode"
                )
        resolved = resolve(job, source, describe, known, session)
        if self._options.frozen:
            warnings += check_frozen(job, resolved, known)
        warnings += [*source.warnings, *resolved.schema.warnings]
        check_tables_may_be_created(job, resolved.schema)
        plan = make_plan(self._workspace.name, job, resolved.schema, full_refresh=self._options.full_refresh)
        plan, self._boundary = resume(plan, self._records)
        return compile_script(plan, session.dialect, source.relations), source

    def _load_sparingly(self, script: Script, source: SourceFacts) -> None:
        """A load that only streams rows gains little from memory. If it runs out, it starts over."""
        plan, threads = script.plan, self._options.threads or self._workspace.output.threads
        streams = plan.reads_files and plan.is_row_by_row and not plan.key
        if streams and len(plan.columns) <= _MOST_STREAMED_COLUMNS and threads == 1:
            try:
                with self._session.warehouse.sparing_memory():
                    return self._load(script, source)
            except OutOfMemoryError:
                self._session.tidy(script.clean)
        return self._load(script, source)

    def _load(self, script: Script, source: SourceFacts) -> None:
        job, session, journal, boundary = self._job, self._session, self._journal, self._boundary
        self._report_step("reading and checking")
        judged = self._judge(script, source)
        if boundary.watermark is not None and not journal.result.read:
            self._find_nothing_new()
            if boundary.version or not boundary.ties:
                return
            # The rows at the watermark were not known. A commit of no rows makes today's stand for them.
            script = replace(script, targets=[replace(each, owe_post_sql=None) for each in script.targets])
        if script.plan.full_refresh and not self._options.force and not judged.failure:
            refresh.check_rows(session, script, self._records, journal.result.read)
        self._report_step("writing")
        journal.makes_rejects = script.plan.schema.rejects is None
        committer = self._committer = self._committing(session, script, judged, journal)
        if judged.failure:
            journal.fail(judged.failure)
            committer.write_rejects_only()
        else:
            selection, reached = self._selection, judged.watermark or boundary.watermark
            committer.write(
                ledger_entries(script.plan, self._records, selection, judged, self._hashes, reached)
            )
            journal.result = journal.settled(committer.settled())
            journal.result.warnings += repeated_content(job, selection) if selection else []
        self.is_recorded = True
        if journal.result.rejected or journal.result.flagged:
            with suppress(JobError):  # The job has committed; its summary can do without.
                run_id = str(session.values["run_id"])
                journal.result.reasons = read_reasons(session, job.reject_table, job, run_id, _REASONS_SHOWN)

    def _judge(self, script: Script, source: SourceFacts) -> Judged:
        session, journal, plan = self._session, self._journal, script.plan
        session.values |= self._boundary.values
        if script.lands_from_ledger and not self._has_ledger:
            with self._committing.writing(session):
                upkeep.create_ledger(session)
        with session.stop.breaking():
            try:
                records = land_and_judge(session, script, source, self._scope.scratch)
            except WarehouseError as error:
                if advice := text_advice(self._job, str(error)):
                    raise WarehouseError(f"{error}\n{advice}") from error
                raise
        if selection := self._selection:
            changed = filter(selection.fingerprints.has_changed, selection.names)
            source.failures |= dict.fromkeys(
                changed, "it changed while it was being read; run again once it is whole"
            )
        if script.count_ties:
            journal.result.warnings += self._boundary.count(session.execute(script.count_ties).rows[0])
        if not self._late:
            check_no_late_values(session, script.plan)
        rows = session.execute(script.count).rows
        names, reasons = source.names or [TABLE], partial(commonest_reasons, session, plan)
        judged = judge_counts(self._as_judged(plan), rows, records, names, source.failures, reasons)
        journal.count(judged.files, lists_files=bool(source.names))
        return judged

    def _as_judged(self, plan: Plan) -> Plan:
        """A few changed keys may all be rejects. Failing on them would reject them again in every run."""
        job = self._job
        if (
            self._boundary.watermark is None
            or not job.target.matches_keys
            or job.rejects.max_percent is not None
        ):
            return plan
        rejects = job.rejects.model_copy(update={"max_percent": 100})
        return replace(plan, job=job.model_copy(update={"rejects": rejects}))

    @property
    def _has_ledger(self) -> bool:
        return any(record.is_registered for record in self._records)

    def _record_without_data(self) -> None:
        """Lists a run that wrote no row. What this leaves out, the end of the run lists."""
        job, project, hashes = self._job, self._workspace.name, self._hashes
        session = Session(self._session.warehouse, self._session.stop)
        owners = [Owner(project, job.name, target.table) for target in job.targets]
        with suppress(JobError), self._committing.writing(session):
            if not self._has_ledger:
                upkeep.create_ledger(session)
            session.insert(
                session.dialect.ledger.record_run(project, job.name, job.reject_table), [self._journal.row()]
            )
            self.is_recorded = True
            if self._selection and self._selection.touched:
                upkeep.record_touched(session, owners[0], self._selection)
            for owner, record in zip(owners, self._records, strict=True):
                if (
                    record.load.version
                    and hashes.is_same_job(record)
                    and (self._has_paid or not record.load.rules_hash)
                ):
                    upkeep.restate(
                        session, owner, replace(record.load, job_hash=hashes.job, rules_hash=hashes.rules)
                    )
