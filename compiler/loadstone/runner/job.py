"""One job: what it owes from earlier runs, whether it has work and may do it, its load, and its hooks."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from loadstone.core.errors import JobError, LoadstoneError, ReadError, WarehouseError, local_failure
from loadstone.core.stopping import StoppedError
from loadstone.engines.base import Connection
from loadstone.engines.commit import committer_of
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.runner import hooks, refresh
from loadstone.runner.artifacts import Transcript
from loadstone.runner.continuity import Continuity
from loadstone.runner.freshness import check_freshness
from loadstone.runner.scope import JobRun, RunScope
from loadstone.sources.feeds import open_feed
from loadstone.sql.ledger import Owner
from loadstone.state import upkeep
from loadstone.state.journal import Journal
from loadstone.state.records import read_records


def run_job(
    scope: RunScope,
    job: Job,
    connection: Connection,
    report_step: Callable[[str], None],
    notify: Callable[[str], None],
) -> JobRun:
    """A failure is a result. Only a fault in Loadstone itself raises."""
    workspace, options = scope.workspace, scope.options
    transcript = Transcript(None if options.dry_run else workspace.target_path / "run" / f"{job.name}.sql")
    session = Session(connection, scope.stop, transcript.add, notify)
    feed = open_feed(
        workspace,
        job,
        full_refresh=options.full_refresh,
        in_place=scope.task is None,
        scratch=scope.scratch,
        report=report_step,
    )
    journal = Journal(job.name, scope.command)
    run = JobRun(scope, job, session, journal, feed, report_step, is_recorded=options.dry_run)
    try:
        _run(run)
    except LoadstoneError as error:
        is_interrupt = session.stop.is_set() and isinstance(error, WarehouseError | ReadError)
        journal.fail(str(StoppedError() if is_interrupt else error))
        run.is_session_used = True
    except OSError as error:
        journal.fail(local_failure(error, scope.scratch))
        run.is_session_used = True
    result = journal.with_alarm(journal.result)
    if options.dry_run and job.pre_sql and result.status == "failed":
        run.warn(["a dry run leaves out pre_sql, and so whatever that creates"])
    if not run.is_recorded and result.status != "failed":
        _record_without_data(run)
    feed.close()
    result.seconds, result.sql = journal.seconds, result.sql or str(transcript)
    result.warnings = list(dict.fromkeys([*result.warnings, *filter(None, [transcript.problem])]))
    return run


def _run(run: JobRun) -> None:
    _check_ledger(run)
    is_done = _finish_stopped_runs(run)
    _read_records(run)
    if task := run.scope.task:
        _refuse_in_debt(run)
        task.do(run)
        return
    is_done = _pay_old_debt(run) or is_done
    if not run.options.dry_run and run.feed.settle(run.session, run.project):
        _read_records(run)
        run.feed.settle(run.session, run.project)
    has_work = not is_done and _choose(run)
    _warn_of_targets(run, has_work=has_work)
    if has_work and _run_pre_sql(run):
        _read_records(run)
        has_work = _choose(run)
    run.warn([*run.job.warnings, *run.feed.warnings])
    if not has_work:
        _find_nothing_new(run)
        return
    from loadstone.runner.loading import load  # Most runs on a schedule never need it.

    outcome = load(run)
    if not outcome.has_read:
        _find_nothing_new(run)
    if outcome.debt and (failure := _payment(run, run.job, outcome.debt).pay()):
        run.journal.result.status, run.journal.result.message = "failed", failure


def _check_ledger(run: JobRun) -> None:
    if damage := run.scope.ledger.damage:
        raise damage
    run.warn(filter(None, [run.scope.ledger.warning]))


def _finish_stopped_runs(run: JobRun) -> bool:
    """True if one was this job's, and reading again would double its rows."""
    if run.options.dry_run:
        return False
    job = run.job
    finished = committer_of(run.session).recover(run.session, job, full_refresh=run.options.full_refresh)
    run.warn(
        f"finished the writes of run {each.run_id} of {each.job}, which had stopped halfway"
        for each in finished
    )
    is_own = any((each.project, each.job) == (run.project, job.name) for each in finished)
    return is_own and run.feed.is_read_whole and job.target.write_mode.doubles_rows


def _read_records(run: JobRun) -> None:
    job, session, options = run.job, run.session, run.options
    run.report_step(run.feed.activity)
    whole = options.full_refresh or job.reads_all_files  # They ask which files are gone.
    records = read_records(session, run.project, job, whole=whole)
    may_lag = session.connection.may_lag
    if not options.dry_run and any(
        record.damage or (may_lag and record.lacks_last_files) for record in records
    ):
        # Another run's commit may have come between two of the reads, or have shown in only one.
        with session.after_writers(target.table for target in job.targets) as later:
            records = read_records(later, run.project, job, whole=whole or later is not session)
    if not options.dry_run and any(record.former for record in records):
        upkeep.carry_over(session, run.project, job, records)
        records = read_records(session, run.project, job, whole=whole)
    run.feed.records = records
    if not (options.full_refresh and options.force):
        _continuity(run).refuse_damage()
    if not (options.full_refresh or options.force):
        _continuity(run).refuse_to_misread()


def _pay_old_debt(run: JobRun) -> bool:
    """Runs the post_sql that an earlier run owes. True if reading on would load that run's rows again."""
    job, feed, options, project_options = run.job, run.feed, run.options, run.scope.project_options
    record = feed.records[0]
    if options.full_refresh or not (debt := hooks.read_debt(run.session, run.project, job, record)):
        return False
    has_same_rules = feed.hashes.has_same_rules(record)
    is_repeat = run.scope.is_retry or job.target.write_mode.doubles_rows
    is_done = feed.is_read_whole and is_repeat and (has_same_rules or debt.is_with(project_options))
    owed = f"the post_sql that run {record.load.run_id} owes"
    if options.dry_run:
        run.warn([f"a run would first try {owed}"])
        return is_done
    failure = _payment(run, hooks.as_owed(job, debt, project_options), debt).pay_late(gives_up=options.force)
    if failure and (not options.force or run.session.stop.is_set()):
        raise JobError(failure)
    run.has_paid = True
    run.warn([f"gave up {owed}: {failure}" if failure else f"ran {owed}"])
    if is_done:
        run.warn(["the source was not read again, as that run has loaded it"])
    if has_same_rules:  # Mending a hook is no reason to load the rows again.
        feed.records = [replace(each, job_hashes=frozenset([feed.hashes.job])) for each in feed.records]
    return is_done


def _refuse_in_debt(run: JobRun) -> None:
    """The debt goes with the last commit, so another would hide it."""
    if hooks.read_debt(run.session, run.project, run.job, record := run.feed.records[0]):
        raise JobError(f"run {record.load.run_id} still owes its post_sql. Use `loadstone run` first")


def _payment(run: JobRun, job: Job, debt: hooks.Debt) -> hooks.Payment:
    run.report_step("post_sql")
    run.is_session_used = False
    return hooks.Payment(run.session, run.project, job, debt)


def _choose(run: JobRun) -> bool:
    """Whether there is anything to read."""
    with run.session.stop.breaking():
        has_work = run.feed.choose()
        if run.options.full_refresh and not run.options.force:
            refresh.check_records(run.scope.workspace, run.feed)
        elif has_work and not run.options.force:
            _continuity(run).refuse_to_double()
        if has_work:
            run.feed.check_beside(run.scope.workspace.jobs.values())
    return has_work


def _warn_of_targets(run: JobRun, *, has_work: bool) -> None:
    """Of those that do not hold what the ledger says."""
    if run.options.full_refresh:
        return
    run.warn(_continuity(run).doubled_targets())
    if not (has_work and (run.job.reads_all_files or run.feed.is_read_whole)):
        run.warn(_continuity(run).emptied_targets())


def _run_pre_sql(run: JobRun) -> bool:
    """True if any ran, which may have changed both the source and the tables."""
    if not run.job.pre_sql or run.options.dry_run:
        return False
    run.report_step("pre_sql")
    run.is_session_used = True
    hooks.run_pre_sql(run.session, run.job)
    return True


def _find_nothing_new(run: JobRun) -> None:
    run.journal.result.status = "success" if run.has_paid else "up_to_date"
    if not run.feed.is_read_whole:
        run.warn(_continuity(run).changed_rules())
    check_freshness(run)


def _record_without_data(run: JobRun) -> None:
    """Lists a run that wrote no row. What this leaves out, the end of the run lists."""
    job, feed, hashes = run.job, run.feed, run.feed.hashes
    session = Session(run.session.connection, run.session.stop)
    with suppress(JobError):
        upkeep.ensure_ledger(session, feed.records)
        with committer_of(session).writing(session):
            listing = session.dialect.ledger.record_run(run.project, job.name, job.reject_table)
            session.insert(listing, [run.journal.row()])
            run.is_recorded = True
            feed.record_unread(session, Owner(run.project, job.name, job.target.table))
            for target, record in zip(job.targets, feed.records, strict=True):
                is_outdated = record.load.version and (run.has_paid or not record.load.rules_hash)
                if is_outdated and not run.scope.task and hashes.is_same_job(record):
                    restated = replace(record.load, job_hash=hashes.job, rules_hash=hashes.rules)
                    upkeep.restate(session, Owner(run.project, job.name, target.table), restated)


def _continuity(run: JobRun) -> Continuity:
    return Continuity(run.session, run.scope.workspace, run.feed)
