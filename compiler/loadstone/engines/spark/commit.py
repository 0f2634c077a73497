"""Writes on an engine with no transactions: under a lock, the intent first, then one table at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from loadstone.core.errors import JobError, WarehouseError
from loadstone.engines.session import Session
from loadstone.engines.spark.intents import (
    Intent,
    Step,
    count_rows,
    drop_intent,
    finish_unfinished,
    refresh_ledger,
    remove_leftovers,
    unfinished,
)
from loadstone.engines.spark.write_lock import WriteLock, stepwise_warehouse
from loadstone.model.job import Job
from loadstone.runner.commit import Committer, lost_race, spell_numbers
from loadstone.runner.entries import Entry
from loadstone.runner.verdicts import Judged
from loadstone.sql.dialect import Dialect
from loadstone.sql.ledger import SCHEMA, ledger_table
from loadstone.sql.script import Script
from loadstone.sql.statement import Statement, Value
from loadstone.state.journal import Journal
from loadstone.state.ledger import ledger_format


class StepwiseCommitter(Committer):
    def __init__(self, session: Session, script: Script, judged: Judged, journal: Journal) -> None:
        super().__init__(session, script, judged, journal)
        assert script.intent is not None
        self._intent = script.intent
        self._job = script.plan.job
        self._rejects = sum(file.rejected + file.flagged for file in judged.files)
        self._held: list[int] = []  # for each target: what its audit must count after the write
        self._has_written = False

    @staticmethod
    @contextmanager
    def writing(session: Session) -> Iterator[WriteLock]:
        with session.warehouse.writing(), WriteLock(session) as lock:
            refresh_ledger(session)
            yield lock

    @classmethod
    def recover(cls, session: Session, job: Job, *, full_refresh: bool) -> list[Intent]:
        finished = []
        if unfinished(session, job):
            with cls.writing(session) as lock:
                finished = finish_unfinished(session, lock, job, replaces=full_refresh)
        remove_leftovers(session)
        refresh_ledger(session)
        return finished

    def write_rejects_only(self) -> None:
        with self.writing(self.session):
            self._create_ledger()
            self.session.execute_all([*self.script.create_rejects, *self.script.alter_rejects])
            if mismatch := self._write_rejects():
                raise JobError(mismatch)
            self.journal.record(self.script.record_run)

    def write(self, entries: Sequence[Entry]) -> None:
        session, plan = self.session, self.script.plan
        self.pick_winners()
        with self.writing(session) as lock:
            finish_unfinished(session, lock, self._job, replaces=plan.full_refresh)
            self._create_ledger()
            for statement, entry, write in zip(self._intent.read_versions, entries, plan.writes, strict=True):
                if any(row["version"] > entry.record.version for row in session.execute(statement).rows):
                    raise lost_race(write.target.table)
            self.prepare(entries)
            steps = [self._target_step(position, entry) for position, entry in enumerate(entries)]
            intent = self._intend(steps, entries)
            stuck = unfinished(session, self._job) if plan.full_refresh else {}
            lock.check()
            session.check_not_stopped()
            self.is_unfinished = True
            try:
                session.execute(self._intent.record, intent=intent.encode())
                # Only now: had the refresh failed sooner, a plain run would load their rows again.
                for name, replaced in stuck.items():
                    drop_intent(session, name, replaced)
                mismatches = self._carry_out(entries, lock)
            except JobError as error:
                raise self._after_failure(error, steps[0], lock) from error
        if mismatches:
            raise JobError(
                f"{'; '.join(mismatches)}. The write cannot be rolled back, and is recorded as loaded: "
                "if nothing else wrote there meanwhile, reload with --full-refresh"
            )

    def _create_ledger(self) -> None:
        if not ledger_format(self.session):
            self.session.execute_all(self.script.dialect.ledger.create())

    def _target_step(self, position: int, entry: Entry) -> Step:
        session, changes = self.session, self.script.targets[position].changes
        table, audit = self.script.plan.writes[position].target.table, changes.audit
        assert audit is not None
        stepwise_warehouse(session).refresh(table)
        session.values["files_in_target"] = spell_numbers(entry.files_in_target)
        loaded = self.count_loaded(position, entry)
        counts = {
            query: count_rows(session, query) for query in dict.fromkeys([audit.size, audit.kept]) if query
        }
        self._held.append(loaded + (counts[audit.kept] if audit.kept else 0))
        statements = [session.bind(statement) for statement in (*changes.clear, *changes.write)]
        size, count = counts[audit.size], None if audit.is_repeatable else session.bind(audit.size)
        return Step(str(table), statements, count, size, size + loaded)

    def _intend(self, writes: list[Step], entries: Sequence[Entry]) -> Intent:
        session, script, bind = self.session, self.script, self.session.bind
        rejects = [bind(script.write_rejects)], bind(self._intent.count_rejects), 0, self._rejects
        records = [
            sql
            for position, entry in enumerate(entries)
            for statement, rows in self.records(position, entry)
            for sql in session.bind_rows(statement, rows)
        ]
        run = session.bind_rows(script.record_run, [self.journal.row(self.settled())])
        steps = [
            *writes,
            *([Step(str(self._job.reject_table), *rejects)] if self._rejects else []),
            Step(SCHEMA, records),
            Step(str(ledger_table("runs")), run, bind(self._intent.count_runs), 0, 1),
        ]
        run_id, tables = (
            str(session.values["run_id"]),
            [str(target.table.shortest) for target in self._job.targets],
        )
        return Intent(run_id, script.plan.project, self._job.name, tables, steps, [*map(bind, script.clean)])

    def records(self, position: int, entry: Entry) -> list[tuple[Statement, list[dict[str, Value]]]]:
        """The version comes last, so a run that reads the new version also reads all that goes with it."""
        target, version = self.script.targets[position], entry.record.version
        versions: list[dict[str, Value]] = [{"version": version, "new_version": version + 1}]
        first = [(target.forget, versions)] if self.script.plan.full_refresh else []
        return [*first, *super().records(position, entry), (target.claim, versions)]

    def _carry_out(self, entries: Sequence[Entry], lock: WriteLock) -> list[str]:
        """The counts that are not as they must be. It goes on past them, or a rerun would double rows."""
        session, script, mismatches = self.session, self.script, []
        for target, entry, write, held in zip(
            script.targets, entries, script.plan.writes, self._held, strict=True
        ):
            lock.check()
            session.values["files_in_target"] = spell_numbers(entry.files_in_target)
            session.execute_all([*target.changes.clear, *target.changes.write])
            self._has_written = True
            assert target.changes.audit is not None
            if (rows := count_rows(session, target.changes.audit.held)) != held:
                mismatches.append(f"{held:,} rows were to be in {write.target.table}, but {rows:,} are")
        lock.check()
        mismatches += filter(None, [self._write_rejects()])
        for position, entry in enumerate(entries):
            for statement, values in self.records(position, entry):
                lock.check()
                session.insert(statement, values)
        if not mismatches:
            self.journal.record(script.record_run, self.settled())
        session.execute(self._intent.drop)
        self.is_unfinished = False
        return mismatches

    def _write_rejects(self) -> str | None:
        if not self._rejects:
            return None
        self.session.execute(self.script.write_rejects)
        written = count_rows(self.session, self._intent.count_rejects)
        took = f"{self._rejects:,} rows were rejected or flagged, but the reject table took {written:,}"
        return None if written == self._rejects else took

    def _after_failure(self, error: JobError, first: Step, lock: WriteLock) -> JobError:
        """Withdraws the intent if the engine refused the first write, as it would refuse every rerun."""
        session, audit = self.session, self.script.targets[0].changes.audit
        assert audit is not None
        # An unchanged count proves nothing of a full refresh, whose ledger would no longer fit its rows.
        if isinstance(error, WarehouseError) and not self._has_written and not self.script.plan.full_refresh:
            with suppress(JobError):
                session.warehouse.interrupt()
                lock.check()
                stepwise_warehouse(session).refresh(self._job.target.table)
                if count_rows(session, audit.size) == first.before:
                    session.execute(self._intent.drop)
                    self.is_unfinished = False
                    return error
        cause = "interrupted" if session.stop.is_set() else error
        return JobError(
            f"{cause}. Some tables may be written already. Run it again: that finishes this run's writes, "
            "and nothing loads twice"
        )


def committer_of(dialect: Dialect) -> type[Committer]:
    return Committer if dialect.capabilities.transactions else StepwiseCommitter
