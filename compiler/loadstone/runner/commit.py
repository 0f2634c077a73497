"""Prepares the tables, then writes rejects, targets and ledger in one transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, replace

from loadstone.core.errors import JobError, LoadstoneError
from loadstone.core.names import TableName
from loadstone.engines.session import Session
from loadstone.engines.spark.intents import Intent
from loadstone.model.job import Job
from loadstone.model.results import FileResult
from loadstone.planning.untyped import check_still_untyped
from loadstone.runner.entries import Entry
from loadstone.runner.verdicts import Judged
from loadstone.sql.script import Script
from loadstone.sql.statement import Statement, Value
from loadstone.state.journal import Journal


class Committer:
    def __init__(self, session: Session, script: Script, judged: Judged, journal: Journal) -> None:
        self.session = session
        self.script = script
        self.judged = judged
        self.journal = journal
        self.loaded: dict[int, int] = {}  # by file number
        self.taken: dict[int, int] = {}  # by target
        self.is_unfinished = False  # a later run will finish the writes, from this one's work tables

    @staticmethod
    def writing(session: Session) -> AbstractContextManager[object]:
        """Held while any table is written, the ledger's too."""
        return session.warehouse.writing()

    @classmethod
    def recover(cls, session: Session, job: Job, *, full_refresh: bool) -> list[Intent]:
        """Finishes the runs that stopped halfway through writing this job's targets. No transaction does."""
        return []

    def write_rejects_only(self) -> None:
        """For a job that has failed: its targets stay as they are."""
        script = self.script
        with self.session.warehouse.writing():
            self.session.execute_all(script.create_ledger)
            with self.transaction(
                lambda: self.session.execute_all([*script.create_rejects, *script.alter_rejects])
            ):
                self.write_rejects()
                self.journal.record(script.record_run)

    def write(self, entries: Sequence[Entry]) -> None:
        self.pick_winners()
        try:
            self._write(entries)
        except JobError:
            if not self.script.dialect.capabilities.transactional_ddl:
                self._restore_records(entries)
            raise

    def _restore_records(self, entries: Sequence[Entry]) -> None:
        """A table that the user may not see looks absent. Its files must not load again later."""
        for layout, entry in zip(self.script.plan.schema.targets, entries, strict=True):
            record, table = entry.record, layout.table
            with suppress(JobError):
                if record.version and not layout.exists and self.session.warehouse.describe(table) is None:
                    restore = self.script.dialect.ledger.restore(table)
                    self.session.execute(
                        restore, version=record.version, cleared_version=record.cleared_version
                    )

    def _write(self, entries: Sequence[Entry]) -> None:
        script, session = self.script, self.session
        with session.warehouse.writing():
            session.execute_all(script.create_ledger)
            with self.transaction(lambda: self.prepare(entries)):
                self.claim(entries)
                self.write_rejects()
                for position, entry in enumerate(entries):
                    self.write_target(position, entry)
                for position, entry in enumerate(entries):
                    for statement, rows in self.records(position, entry):
                        session.insert(statement, rows)
                self.journal.record(script.record_run, self.settled())

    def pick_winners(self) -> None:
        failed = set(range(len(self.judged.files))) - self.judged.good_files.keys()
        self.session.values["failed_files"] = spell_numbers(failed)
        self.session.execute_all(self.script.winners)

    def prepare(self, entries: Sequence[Entry]) -> None:
        check_still_untyped(self.session, self.script.plan)
        is_new = [not layout.exists for layout in self.script.plan.schema.targets]
        for position, statement in self.script.prepare(forgets=is_new):
            self.session.execute(statement, version=entries[position].record.version)

    def claim(self, entries: Sequence[Entry]) -> None:
        for target, entry, write in zip(self.script.targets, entries, self.script.plan.writes, strict=True):
            if entry.record.damage and (mend := self.script.dialect.ledger.mend(write.target.table)):
                self.session.execute(mend, version=entry.record.version)
            if self.script.plan.full_refresh:
                self.session.execute(target.forget, version=entry.record.version)
            if not self.session.execute(target.claim, version=entry.record.version).changed:
                raise lost_race(write.target.table)

    def write_rejects(self) -> None:
        written = self.session.execute(self.script.write_rejects).changed
        expected = sum(file.rejected + file.flagged for file in self.judged.files)
        if written != expected:
            raise JobError(
                f"{expected:,} rows were rejected or flagged, but the reject table took {written:,}"
            )

    def count_loaded(self, position: int, entry: Entry) -> int:
        """The rows that this target is about to take."""
        changes, target = self.script.targets[position].changes, self.script.plan.writes[position].target
        skipped = spell_numbers(entry.files_in_target)
        good = self.judged.good_files
        expected = {
            number: file.withheld for number, file in good.items() if number not in entry.files_in_target
        }
        if changes.count:
            rows = self.session.execute(changes.count, files_in_target=skipped).rows
            expected = {int(row.get("file_number", 0)): int(row["loaded"]) for row in rows}
        self.loaded = (
            expected | self.loaded if position == 0 or target.write_mode.doubles_rows else self.loaded
        )
        self.taken[position] = sum(expected.values())
        return self.taken[position]

    def write_target(self, position: int, entry: Entry) -> None:
        changes, target = self.script.targets[position].changes, self.script.plan.writes[position].target
        total, skipped = self.count_loaded(position, entry), spell_numbers(entry.files_in_target)
        self.session.execute_all(changes.clear, files_in_target=skipped)
        written = self.session.execute_all(changes.write, files_in_target=skipped)
        # A merge updates every copy of a key that the target already held twice.
        if written < total or (written > total and not target.write_mode.updates_rows):
            raise JobError(f"{total:,} rows were to be loaded, but {target.table} took {written:,}")

    def records(self, position: int, entry: Entry) -> list[tuple[Statement, list[dict[str, Value]]]]:
        """The statements that record a commit to one target, each with its rows."""
        target, version, before = self.script.targets[position], entry.record.version, entry.load.total_rows
        load = replace(entry.load, total_rows=None if before is None else before + self.taken[position])
        rows: dict[Statement | None, Sequence[Mapping[str, Value]]] = {
            target.record_files: entry.files,
            target.owe_post_sql: [entry.debt.row()] if entry.debt else [],
            target.record_load: [asdict(load)],
        }
        versions = {"version": version, "new_version": version + 1, "run_id": self.session.values["run_id"]}
        return [(each, [{**row, **versions} for row in rows.get(each, [{}])]) for each in target.records]

    def settled(self) -> list[FileResult]:
        """The files' counts as they stand once the commit is through."""
        files = [replace(file) for file in self.judged.files]
        for number, file in enumerate(files):
            if file.message is None:
                file.loaded = self.loaded.get(number, 0)
                file.superseded, file.withheld = file.withheld - file.loaded, 0
        return files

    @contextmanager
    def transaction(self, prepare: Callable[[], object]) -> Iterator[None]:
        session, script = self.session, self.script
        is_ddl_inside = script.dialect.capabilities.transactional_ddl
        try:
            if not is_ddl_inside:
                prepare()
            session.execute(script.begin)
            if is_ddl_inside:
                prepare()
            yield
            session.check_not_stopped()
        except BaseException:
            session.tidy([script.dialect.sql.statement("rollback")])
            raise
        try:
            session.execute(script.commit)
        except JobError as error:
            session.tidy([script.dialect.sql.statement("rollback")])
            self._ask_the_ledger(error)

    def _ask_the_ledger(self, error: JobError) -> None:
        """The COMMIT may have gone through with only its reply lost. A new session can tell."""
        job, ledger = self.script.plan.job, self.script.dialect.ledger
        runs = ledger.read_runs(
            self.script.plan.project, job=job.name, run_id=str(self.session.values["run_id"])
        )
        try:
            with self.session.warehouse.another_session() as warehouse:
                session = Session(warehouse)
                session.execute_all(ledger.wait_for_writers(job.target.table))
                is_committed = bool(session.read(runs).rows)
        except LoadstoneError:
            raise JobError(
                f"the reply to COMMIT was lost ({error}), so the job either committed whole or not at all. "
                "Run it again: the ledger knows which, and nothing loads twice"
            ) from error
        if not is_committed:
            raise error


def lost_race(table: TableName) -> JobError:
    return JobError(
        f"a concurrent run committed to {table} first, so this one rolled back. "
        "Run it again to load whatever is still new"
    )


def spell_numbers(numbers: Iterable[int]) -> str:
    return "|" + "".join(f"{number}|" for number in sorted(numbers))
