"""Writes on an engine with no transactions: under a lock, the intent first, then one table at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile

from loadstone.core.errors import JobError, WarehouseError
from loadstone.engines.commit import Amendment, Committer, Recovered, ledger_format, lost_race
from loadstone.engines.session import Session
from loadstone.engines.spark.intents import (
    IntendedWrite,
    Intent,
    count_rows,
    drop_intent,
    finish_unfinished,
    refresh_ledger,
    remove_leftovers,
    unfinished,
)
from loadstone.engines.spark.stepwise import INTENT, audit_of, count_where, record_intent
from loadstone.engines.spark.write_lock import WriteLock, stepwise_connection
from loadstone.model.job import Job
from loadstone.sql.ledger import SCHEMA, ledger_table
from loadstone.sql.lots import listed, listed_rejects
from loadstone.sql.statement import RUN_ID, Statement
from loadstone.sql.steps import Phase, Role, Step

# By these the load is whole, so a run that has lost its lock has succeeded all the same.
_AFTER_THE_CLAIMS = (Role.RECORD_RUN, Role.DROP_INTENT, Role.LOCK)
_FIRST_READS = (Role.STAGE, Role.COUNT_LOADED, Role.COUNT_DELETED, Role.COUNT_BEFORE)


class StepwiseCommitter(Committer):
    _lock: WriteLock
    _counts: dict[Statement, int]  # from before the writes
    _mismatches: list[str]  # it goes on past a count that is not as it must be, or a rerun would double rows
    _refreshed: tuple[int, ...] = ()  # the targets of which this session has seen others' writes
    _has_written = False

    @staticmethod
    @contextmanager
    def writing(session: Session) -> Iterator[WriteLock]:
        with session.connection.writing(), WriteLock(session) as lock:
            refresh_ledger(session)
            yield lock

    @classmethod
    def recover(cls, session: Session, job: Job, *, full_refresh: bool) -> list[Recovered]:
        finished = []
        if unfinished(session, job):
            with cls.writing(session) as lock:
                finished = finish_unfinished(session, lock, job, replaces=full_refresh)
        remove_leftovers(session)
        refresh_ledger(session)
        return [Recovered(intent.run_id, intent.project, intent.job) for intent in finished]

    @classmethod
    def amend(cls, session: Session, amendment: Amendment) -> None:
        ledger, job, project = session.dialect.ledger, amendment.job, amendment.project
        run_id, tables = str(session.values["run_id"]), [target.table for target in job.targets]
        claimed = [
            (table, version) for table, version in zip(tables, amendment.versions, strict=True) if version
        ]
        statements = [
            sql for statement, rows in amendment.writes for sql in session.bind_rows(statement, rows)
        ]
        statements += [
            session.bind(ledger.claim(table), new_version=version + 1) for table, version in claimed
        ]
        run = session.bind_rows(ledger.record_run(project, job.name, job.reject_table), [amendment.run])
        writes = [IntendedWrite(SCHEMA, statements), _listing(session, project, job, run)]
        intent = Intent(run_id, project, job.name, [str(table.shortest) for table in tables], writes, [])
        with cls.writing(session) as lock:
            finish_unfinished(session, lock, job, replaces=False)
            for table, version in claimed:
                if any(row["version"] > version for row in session.read(ledger.read_target(table)).rows):
                    raise lost_race(table)
            work_table = session.dialect.sql.table(ledger_table(f"amend_{INTENT}_{run_id}"))
            session.execute(record_intent(session.dialect.sql, work_table), intent=intent.encode())
            finish_unfinished(session, lock, job, replaces=False)

    def commit(self, steps: Sequence[Step]) -> None:
        session, plan = self.session, self.script.plan
        self._counts, self._mismatches = {}, []
        with self.writing(session) as self._lock:
            if self.entries:
                finish_unfinished(session, self._lock, plan.job, replaces=plan.full_refresh)
            if ledger_format(session):
                steps = [step for step in steps if step.phase is not Phase.LEDGER]
            before = list(takewhile(lambda step: step.role is not Role.RECORD_INTENT, steps))
            self.execute(before)
            if self.entries:
                record, *intended = steps[len(before) :]
                self._carry_out(record.statement, intended)
        if self._mismatches:
            raise JobError(
                f"{'; '.join(self._mismatches)}. The write cannot be rolled back, and is recorded as loaded: "
                "if nothing else wrote there meanwhile, reload with --full-refresh"
            )

    def _carry_out(self, record: Statement, steps: Sequence[Step]) -> None:
        session, plan, intent = self.session, self.script.plan, self._intend(steps)
        stuck = unfinished(session, plan.job) if plan.full_refresh else {}
        self._lock.check()
        session.check_not_stopped()
        self.is_unfinished = True
        step = None
        try:
            session.execute(record, intent=intent.encode())
            # Only now: had the refresh failed sooner, a plain run would load their rows again.
            for name, replaced in stuck.items():
                drop_intent(session, name, replaced)
            for step in steps:
                if step.role not in _AFTER_THE_CLAIMS:
                    self._lock.check()
                self.execute([step])
        except JobError as error:
            if step is None or step.role is not Role.DROP_INTENT:
                raise self._after_failure(error) from error
            self._check_dropped(intent, error)

    def _check_dropped(self, intent: Intent, error: JobError) -> None:
        """Only the reply may have been lost. With no intent left, a rerun would not know itself for one."""
        with suppress(JobError):
            left = unfinished(self.session, self.script.plan.job).values()
            if not any((each.run_id, each.job) == (intent.run_id, intent.job) for each in left):
                self.is_unfinished = False
                return
        raise JobError(f"{error}. The rows are written and recorded, so this run needs no repeat") from error

    def execute_for_job(self, role: Role, statements: Sequence[Statement]) -> None:
        match role:
            case Role.LOCK:
                pass  # `writing` sends these, and waits its turn.
            case Role.WRITE_REJECTS | Role.COUNT_REJECTS if not self.rejects:
                pass
            case Role.WRITE_REJECTS:
                self.session.execute_all(statements)
            case Role.COUNT_REJECTS:
                if (written := count_rows(self.session, statements[0])) != self.rejects:
                    self._mismatches.append(self.rejects_mismatch(written))
                    if not self.entries:
                        raise JobError(self._mismatches[0])
            case Role.RECORD_RUN if self._mismatches:
                pass
            case _:
                super().execute_for_job(role, statements)

    def execute_for_target(self, role: Role, statements: Sequence[Statement], position: int) -> None:
        session, values = self.session, self.values(position)
        table, audit = self.script.plan.writes[position].target.table, audit_of(self.script.targets[position])
        if role in _FIRST_READS and position not in self._refreshed:
            self._refreshed += (position,)
            for each in filter(None, (table, self.script.plan.writes[position].target.change_log)):
                stepwise_connection(session).refresh(each)
        match role:
            case Role.READ_VERSION:
                version = self.entries[position].version
                if any(row["version"] > version for row in session.execute(statements[0]).rows):
                    raise lost_race(table)
            case Role.COUNT_BEFORE:
                self._counts |= {query: count_rows(session, query, **values) for query in statements}
                if (
                    self.script.plan.write_mode.deletes_rows
                    and not self.script.targets[position].count_deleted
                ):
                    self.note_deleted(
                        position, self._counts[audit.size] - (self._counts[audit.kept] if audit.kept else 0)
                    )
            case Role.CLEAR:
                session.execute_all(statements, **values)
            case Role.WRITE | Role.CLAIM:  # The engine does not say how many rows these change.
                session.execute_all(statements, **values)
                self._has_written = True
            case Role.COUNT_AFTER:
                held = self.written(position) + (self._counts[audit.kept] if audit.kept else 0)
                held -= sum(self.entries[position].replaced.values())
                if (rows := count_rows(session, statements[0], **values)) != held:
                    self._mismatches.append(f"{held:,} rows were to be in {table}, but {rows:,} are")
            case Role.DROP_INTENT:
                session.execute_all(statements)
                self.is_unfinished = False
            case _:
                super().execute_for_target(role, statements, position)

    def replace(self, statement: Statement, position: int) -> None:
        """The count after the writes tells whether the rows went."""
        self._has_written |= bool(lots := self.entries[position].replaced)
        self.session.insert(statement, listed(lots))

    def _intend(self, steps: Sequence[Step]) -> Intent:
        """The writes among these steps, with their placeholders filled."""
        session, plan, bind = self.session, self.script.plan, self.session.bind
        job, statements = plan.job, self.script.statements
        writes = [
            write for position in range(len(plan.writes)) for write in self._intend_target(steps, position)
        ]
        if self.rejects:
            (write,), (count,) = statements(Role.WRITE_REJECTS), statements(Role.COUNT_REJECTS)
            writes.append(IntendedWrite(str(job.reject_table), [bind(write)], bind(count), 0, self.rejects))
        closing = [
            sql
            for each in statements(Role.CLOSE_REJECTS)
            for sql in session.bind_rows(each, listed_rejects(self.closed, job))
        ]
        closing += map(bind, statements(Role.RESOLVE_REJECTS))
        writes += [IntendedWrite(str(job.reject_table), closing)] if closing else []
        records = [
            sql
            for step in steps
            if step.phase is Phase.RECORD and step.target is not None and step.role is not Role.DROP_INTENT
            for sql in session.bind_rows(step.statement, self.rows(step.role, step.target))
        ]
        run_id = str(session.values["run_id"])
        run = session.bind_rows(statements(Role.RECORD_RUN)[0], [self.run_row()])
        writes += [IntendedWrite(SCHEMA, records), _listing(session, plan.project, job, run)]
        tables = [str(target.table.shortest) for target in job.targets]
        return Intent(run_id, plan.project, job.name, tables, writes, [*map(bind, self.script.clean)])

    def _intend_target(self, steps: Sequence[Step], position: int) -> list[IntendedWrite]:
        bind, values, audit = (
            self.session.bind,
            self.values(position),
            audit_of(self.script.targets[position]),
        )
        own = (step for step in steps if step.phase is Phase.WRITE_APART and step.target == position)
        statements = [
            bind(step.statement, **values)
            for step in own
            if step.role not in (Role.COUNT_AFTER, Role.REPLACE)
        ]
        replaced, delete = self.entries[position].replaced, self.script.targets[position].replace
        size = self._counts[audit.size] - sum(replaced.values())
        count = None if audit.is_repeatable else bind(audit.size, **values)
        table = str(self.script.plan.writes[position].target.table)
        write = IntendedWrite(table, statements, count, size, size + self.loaded(position))
        if delete and replaced:
            return [IntendedWrite(table, self.session.bind_rows(delete, listed(replaced))), write]
        return [write]

    def _after_failure(self, error: JobError) -> JobError:
        """Withdraws the intent if the engine refused the first write, as it would refuse every rerun."""
        session, plan, size = self.session, self.script.plan, audit_of(self.script.targets[0]).size
        # An unchanged count proves nothing of a full refresh, whose ledger would no longer fit its rows.
        if isinstance(error, WarehouseError) and not self._has_written and not plan.full_refresh:
            with suppress(JobError):
                session.connection.interrupt()
                self._lock.check()
                stepwise_connection(session).refresh(plan.job.target.table)
                if count_rows(session, size) == self._counts[size]:
                    self.execute(step for step in self.script.steps if step.role is Role.DROP_INTENT)
                    return error
        cause = "interrupted" if session.stop.is_set() else error
        return JobError(
            f"{cause}. Some tables may be written already. Run it again: that finishes this run's writes, "
            "and nothing loads twice"
        )


def _listing(session: Session, project: str, job: Job, statements: list[str]) -> IntendedWrite:
    """The write of a job's row in `runs`."""
    runs = ledger_table("runs")
    count = count_where(session.dialect.sql, runs, {"run_id": RUN_ID, "project": project, "job": job.name})
    return IntendedWrite(str(runs), statements, session.bind(count), 0, 1)
