"""Runs jobs in dependency order, on as many threads as asked."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime
from queue import SimpleQueue

from loadstone.core.errors import LoadstoneError
from loadstone.core.secrets import mask
from loadstone.core.stopping import noted_interrupts
from loadstone.engines.base import Connection
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.results import JobResult
from loadstone.runner.hooks import changes_settings
from loadstone.runner.job import run_job
from loadstone.runner.scope import RunScope
from loadstone.runner.sessions import SessionPool
from loadstone.state.upkeep import record_results

_SECONDS_BETWEEN_LOOKS = 0.1


class Progress:
    """Told what a run is doing, from any thread. This one ignores it."""

    def begin(self, jobs: Sequence[str]) -> None: ...

    def step(self, job: str, step: str) -> None: ...

    def note(self, job: str, text: str) -> None:
        """Why a job is held up."""

    def done(self, result: JobResult) -> None: ...


class Scheduler:
    def __init__(self, scope: RunScope, connection: Connection, progress: Progress) -> None:
        self._scope = scope
        self._workspace = scope.workspace
        self._options = scope.options
        self._stop = scope.stop
        self._connection = connection
        self._progress = progress
        self._threads = scope.options.threads or scope.workspace.output.threads
        self._started: dict[str, datetime] = {}
        self._recorded: set[str] = set()
        self._sessions = SessionPool(connection)
        self._notes: SimpleQueue[tuple[str, str]] = SimpleQueue()
        self._results: dict[str, JobResult] = {}
        self._skips: dict[str, str] = {}
        self.faults: list[Exception] = []  # in Loadstone itself

    def run(self, names: Sequence[str]) -> list[JobResult]:
        """After Ctrl-C, running jobs roll back and the rest are skipped."""
        self._progress.begin(names)
        waiting, running = list(names), dict[Future[JobResult], Job]()
        try:
            with noted_interrupts() as interrupts, ThreadPoolExecutor(self._threads) as pool:
                while waiting or running:
                    if interrupts:
                        self._stop.set()
                        self._skips |= dict.fromkeys(waiting, "the run was interrupted")
                    self._start_ready(waiting, running, lambda job: pool.submit(self._run_job, job))
                    self._collect(running)
        finally:
            self._sessions.close()
        results = [self._results.get(name) or JobResult(name, "failed", "interrupted") for name in names]
        with suppress(KeyboardInterrupt):
            self._record(self._connection, results)
        return results

    def _record(self, connection: Connection, results: Sequence[JobResult]) -> None:
        """Lists the jobs that could not list themselves, or an earlier run would pass for their last."""
        now, workspace = datetime.now(UTC), self._workspace
        unlisted = [
            (each, self._started.get(each.job, now)) for each in results if each.job not in self._recorded
        ]
        if unlisted and not self._options.dry_run:
            with suppress(LoadstoneError), Session(connection, self._stop).unstopped() as session:
                self._sessions.refresh(connection, {result.job for result, _ in unlisted})
                record_results(session, workspace.name, workspace.jobs, unlisted, self._scope.command)
                self._recorded.update(result.job for result in results)

    def _start_ready(
        self,
        waiting: list[str],
        running: dict[Future[JobResult], Job],
        start: Callable[[Job], Future[JobResult]],
    ) -> None:
        graph = self._workspace.graph
        blocked = {other for job in running.values() for other in graph.descendants(job.name)}
        busy = {table for job in running.values() for table in _tables(job)}
        for name in list(waiting):
            job = self._workspace.jobs[name]
            if name in self._skips:
                waiting.remove(name)
                self._finish(JobResult(name, "skipped", self._skips[name]))
                continue
            if len(running) >= self._threads or any(map(self._runs_alone, running.values())):
                return
            if name not in blocked and busy.isdisjoint(_tables(job)):
                if running and self._runs_alone(job):
                    return
                waiting.remove(name)
                running[start(job)] = job
            # A job that waits holds its place, so that jobs sharing a table keep their order.
            blocked.update(graph.descendants(name))
            busy.update(_tables(job))

    def _runs_alone(self, job: Job) -> bool:
        return self._connection.shares_settings and changes_settings(job, self._connection.dialect)

    def _collect(self, running: dict[Future[JobResult], Job]) -> None:
        if self._stop.is_set():
            self._sessions.interrupt()
            self._stop.break_off()
        done = wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done
        while not self._notes.empty():
            self._progress.note(*self._notes.get())
        for future in done:
            result = future.result()
            self._finish(result)
            del running[future]
            if result.status == "failed":
                others = self._workspace.jobs if self._options.fail_fast else ()
                self._skips = (
                    dict.fromkeys(others, f"{result.job} failed, and --fail-fast is on") | self._skips
                )
                after = self._workspace.graph.descendants(result.job)
                self._skips |= dict.fromkeys(after, f"it depends on {result.job}, which failed")

    def _finish(self, result: JobResult) -> None:
        self._results[result.job] = result
        self._progress.done(result)

    def _run_job(self, job: Job) -> JobResult:
        self._started[job.name] = datetime.now(UTC)
        try:
            connection = self._sessions.take(self._before(job))
        except LoadstoneError as error:
            return JobResult(job.name, "failed", str(error))
        is_used = True
        try:
            job_run = run_job(
                self._scope,
                job,
                connection,
                lambda step: self._progress.step(job.name, step),
                lambda text: self._notes.put((job.name, text)),
            )
            result, is_used = job_run.journal.result, job_run.is_session_used
            self._recorded.update([job.name] if job_run.is_recorded else [])
        except Exception as error:  # One job's fault must not stop the others.
            self.faults.append(error)
            message = mask(f"an unexpected {type(error).__name__}: {error}. --debug shows where it arose")
            result = JobResult(job.name, "failed", message)
        self._sessions.note_end(connection, job.name)
        if is_used:
            with suppress(LoadstoneError):  # The next job tries again.
                self._sessions.renew(connection)
        if not self._stop.is_set():
            self._record(connection, [result])
        self._sessions.give_back(connection)
        return result

    def _before(self, job: Job) -> set[str]:
        """The jobs whose writes this one builds on: those upstream, and those that share a table with it."""
        if not self._connection.may_lag:
            return set()
        jobs, tables = self._workspace.jobs, _tables(job)
        sharing = (name for name in list(self._started) if not tables.isdisjoint(_tables(jobs[name])))
        return {*self._workspace.graph.ancestors(job.name), *sharing}


def _tables(job: Job) -> set[str]:
    return {
        table.key
        for table in (job.reject_table, *job.source.own_tables, *(target.table for target in job.targets))
    }
