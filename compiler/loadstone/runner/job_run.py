"""One job: what it owes from earlier runs, whether it has work and may do it, and its hooks."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from loadstone.core.errors import JobError, LoadstoneError, ReadError, WarehouseError, local_failure
from loadstone.core.stopping import StoppedError
from loadstone.engines.base import Connection
from loadstone.engines.session import Session
from loadstone.engines.spark.commit import committer_of
from loadstone.model.job import Job
from loadstone.model.results import JobResult
from loadstone.runner import hooks, refresh, upkeep
from loadstone.runner.artifacts import Transcript
from loadstone.runner.continuity import Continuity
from loadstone.runner.loading import Loading
from loadstone.runner.scope import RunScope
from loadstone.sources.selection import Selection, refuse_changed_files, select_files
from loadstone.sql.ledger import Owner
from loadstone.state.hashes import JobHashes
from loadstone.state.journal import Journal
from loadstone.state.records import TargetRecord, read_records


class JobRun:
    def __init__(
        self, scope: RunScope, job: Job, warehouse: Connection, report_step: Callable[[str], None]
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
        self._hashes = JobHashes(job, workspace.saved.get(job.name, ()))
        self._records: list[TargetRecord] = []
        self._selection: Selection | None = None
        self._committing = committer_of(warehouse.dialect)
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
        if has_work:
            self._load()
        else:
            self._find_nothing_new()

    def _load(self) -> None:
        job, journal = self._job, self._journal
        if self._reads_whole_source() and job.target.write_mode.doubles_rows:
            journal.result.warnings.append(
                "each run appends this source's rows again: set source.watermark, or another mode"
            )
        loading = Loading(
            self._scope,
            job,
            self._session,
            journal,
            self._hashes,
            self._records,
            self._selection,
            self._report_step,
        )
        try:
            loading.run()
        finally:
            self.is_recorded |= loading.is_recorded
        if not loading.has_read:
            self._find_nothing_new()
        if loading.owes and (failure := self._pay(job, loading.owes)):
            journal.result.status, journal.result.message = "failed", failure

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
        return is_own and self._reads_whole_source() and job.target.write_mode.doubles_rows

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
        if self._options.full_refresh or not (
            debt := hooks.read_debt(self._session, self._workspace.name, job, record)
        ):
            return False
        has_same_rules = self._hashes.has_same_rules(record)
        is_repeat = self._scope.is_retry or job.target.write_mode.doubles_rows
        is_done = (
            self._reads_whole_source() and is_repeat and (has_same_rules or debt.is_with(self._scope.opening))
        )
        owed = f"the post_sql that run {record.load.run_id} owes"
        if self._options.dry_run:
            warnings.append(f"a run would first try {owed}")
            return is_done
        failure = self._pay(hooks.as_owed(job, debt, self._scope.opening), debt, is_late=True)
        if failure and (not self._options.force or self._session.stop.is_set()):
            raise JobError(failure)
        self._has_paid = True
        warnings.append(f"gave up {owed}: {failure}" if failure else f"ran {owed}")
        warnings += ["the source was not read again, as that run has loaded it"] if is_done else []
        if has_same_rules:  # Mending a hook is no reason to load the rows again.
            self._records = [
                replace(each, job_hashes=frozenset([self._hashes.job])) for each in self._records
            ]
        return is_done

    def _pay(self, job: Job, debt: hooks.Debt, *, is_late: bool = False) -> str | None:
        self._report_step("post_sql")
        self.is_session_used = False
        payment = hooks.Payment(self._session, self._workspace.name, job, debt, self._committing.writing)
        return payment.pay_late(gives_up=self._options.force) if is_late else payment.pay()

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

    def _record_without_data(self) -> None:
        """Lists a run that wrote no row. What this leaves out, the end of the run lists."""
        job, project, hashes = self._job, self._workspace.name, self._hashes
        session = Session(self._session.warehouse, self._session.stop)
        with suppress(JobError):
            upkeep.ensure_ledger(session, self._records)
            with self._committing.writing(session):
                session.insert(
                    session.dialect.ledger.record_run(project, job.name, job.reject_table),
                    [self._journal.row()],
                )
                self.is_recorded = True
                if self._selection and self._selection.touched:
                    upkeep.record_touched(
                        session, Owner(project, job.name, job.target.table), self._selection
                    )
                for target, record in zip(job.targets, self._records, strict=True):
                    is_outdated = record.load.version and (self._has_paid or not record.load.rules_hash)
                    if is_outdated and hashes.is_same_job(record):
                        load = replace(record.load, job_hash=hashes.job, rules_hash=hashes.rules)
                        upkeep.restate(session, Owner(project, job.name, target.table), load)
