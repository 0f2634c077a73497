"""Executes a script's commit: prepares the tables, then writes rejects, targets and ledger together."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby

from loadstone.core.errors import JobError, LoadstoneError, StartError, WarehouseError
from loadstone.core.names import TableName
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.results import FileResult
from loadstone.sql.ledger import LEDGER_FORMAT, SCHEMA, ledger_table
from loadstone.sql.lots import Lot, listed, listed_rejects
from loadstone.sql.script import Script
from loadstone.sql.statement import BEGIN, COMMIT, Statement, Value
from loadstone.sql.steps import Phase, Role, Step

Row = Mapping[str, Value]


@dataclass(frozen=True)
class Entry:
    """What a commit is to record in the ledger for one target."""

    version: int  # as it was when the run began
    cleared_version: int
    is_damaged: bool
    files_in_target: frozenset[int]  # read for another target; this one has them already
    files: Sequence[Row]
    load: Row  # its `total_rows` are those before this commit
    debt: Sequence[Row] = ()  # the post_sql that this commit will owe
    replaced: Mapping[Lot, int] = field(default_factory=dict)  # with the rows of each
    values: Row = field(default_factory=dict)  # for the placeholders that its writes alone have


@dataclass(frozen=True)
class Amendment:
    """Writes that need no work table, such as those of an undo. Each may be sent twice."""

    project: str
    job: Job
    versions: Sequence[int]  # of each target, as they were read
    writes: Sequence[tuple[Statement, Sequence[Row]]]
    run: Row  # its row in `runs`


@dataclass(frozen=True)
class Recovered:
    """A run that had stopped halfway, and whose writes are now finished."""

    run_id: str
    project: str
    job: str


class Committer:
    """In one transaction. An engine that has none names its own kind as its connection's `committer`."""

    def __init__(
        self,
        session: Session,
        script: Script,
        files: Sequence[FileResult],
        run_row: Callable[[Sequence[FileResult] | None, int], Row],
    ) -> None:
        """`run_row` gives the job's row in `runs`: as it stands or, given the settled files, as it will."""
        self.session = session
        self.script = script
        self.files = files
        self.entries: Sequence[Entry] = ()  # none where only rejects are written
        self.rejects = sum(file.rejected + file.flagged for file in files)
        self.closed: Sequence[Lot] = ()  # the rejects that this run closes
        self.is_unfinished = False  # a later run will finish the writes, from this one's work tables
        self._run_row = run_row
        self._loading: list[dict[int, int]] = []  # for each target: its rows from each file, by number
        self._writing: dict[int, int] = {}  # by target: the rows that it gets, if not the ones loaded
        self.deleted = 0  # from the first target
        self._check_tables: Callable[[], None] | None = None

    @staticmethod
    def writing(session: Session) -> AbstractContextManager[object]:
        """Held while any table is written, the ledger's too."""
        return session.connection.writing()

    @classmethod
    def recover(cls, session: Session, job: Job, *, full_refresh: bool) -> list[Recovered]:
        """Finishes the runs that stopped halfway through writing this job's targets. No transaction does."""
        return []

    @classmethod
    def amend(cls, session: Session, amendment: Amendment) -> None:
        """All or nothing, unless another run has committed since."""
        ledger, job = session.dialect.ledger, amendment.job
        with transaction(session):
            for target, version in zip(job.targets, amendment.versions, strict=True):
                if version and not session.execute(ledger.claim(target.table), version=version).changed:
                    raise lost_race(target.table)
            for statement, rows in amendment.writes:
                session.insert(statement, rows)
            session.insert(ledger.record_run(amendment.project, job.name, job.reject_table), [amendment.run])

    def write_rejects_only(self) -> None:
        """For a job that has failed: its targets stay as they are."""
        self.commit([step for step in self.script.commit if step.target is None])

    def write(self, entries: Sequence[Entry], check_tables: Callable[[], None]) -> None:
        """`check_tables` is called just before the first table is prepared."""
        good = {number: file.withheld for number, file in enumerate(self.files) if file.message is None}
        self.entries, self._check_tables = entries, check_tables
        self.deleted = sum(entries[0].replaced.values())
        self._loading = [
            {number: rows for number, rows in good.items() if number not in entry.files_in_target}
            for entry in entries
        ]
        self.session.values["failed_files"] = spell_numbers(set(range(len(self.files))) - good.keys())
        winners = self.script.statements(Role.PICK_WINNERS)
        self.session.execute_all(winners)
        self.commit(self.script.commit[len(winners) :])

    def commit(self, steps: Sequence[Step]) -> None:
        try:
            with self.writing(self.session):
                self._transact(steps)
        except JobError:
            if not self.script.dialect.capabilities.transactional_ddl:
                self._restore_records()
            raise

    def _transact(self, steps: Sequence[Step]) -> None:
        session, rollback = self.session, self.script.dialect.rollback
        try:
            self.execute(steps[:-1])
            session.check_not_stopped()
        except BaseException:
            session.tidy([rollback])
            raise
        try:
            self.execute(steps[-1:])
        except JobError as error:
            session.tidy([rollback])
            if isinstance(error, WarehouseError):
                self._ask_the_ledger(error)
            else:  # It was never sent.
                raise

    def execute(self, steps: Iterable[Step]) -> None:
        for (phase, role, target), group in groupby(steps, lambda step: (step.phase, step.role, step.target)):
            if self._check_tables and phase is Phase.PREPARE and role not in (Role.BEGIN, Role.READ_VERSION):
                check, self._check_tables = self._check_tables, None
                check()
            statements = [step.statement for step in group]
            if target is None:
                self.execute_for_job(role, statements)
            else:
                self.execute_for_target(role, statements, target)

    def execute_for_job(self, role: Role, statements: Sequence[Statement]) -> None:
        if role is Role.RECORD_RUN:
            self.session.insert(statements[0], [self.run_row()])
            return
        if role is Role.CLOSE_REJECTS:
            self.session.insert(statements[0], listed_rejects(self.closed, self.script.plan.job))
            return
        written = self.session.execute_all(statements)
        if role is Role.WRITE_REJECTS and written != self.rejects:
            raise JobError(self.rejects_mismatch(written))

    def execute_for_target(self, role: Role, statements: Sequence[Statement], position: int) -> None:
        session, values = self.session, self.values(position)
        write, entry = self.script.plan.writes[position], self.entries[position]
        table = write.target.table
        match role:
            case Role.FORGET if write.layout.exists:
                pass
            case Role.REFRESH:
                mend = self.script.dialect.ledger.mend(table) if entry.is_damaged else None
                session.execute_all(filter(None, [mend, *statements]), **values)
            case Role.CLAIM:
                if not session.execute_all(statements, **values):
                    raise lost_race(table)
            case Role.COUNT_LOADED:
                rows = session.execute(statements[0], **values).rows
                self._loading[position] = {
                    int(row.get("file_number", 0)): int(row["loaded"]) for row in rows if row["loaded"]
                }
                self._writing[position] = sum(int(row.get("written", row["loaded"])) for row in rows)
            case Role.COUNT_DELETED:
                self.note_deleted(position, int(session.execute(statements[0], **values).rows[0]["rows"]))
            case Role.CLEAR:
                changed = session.execute_all(statements, **values)
                self.note_deleted(position, 0 if self.script.targets[position].count_deleted else changed)
            case Role.WRITE:
                self.write_rows(statements, position)
            case Role.REPLACE:
                self.replace(statements[0], position)
            case Role.RECORD_FILES | Role.RECORD_DEBT | Role.RECORD_LOAD:
                session.insert(statements[0], self.rows(role, position))
            case _:
                session.execute_all(statements, **values)

    def write_rows(self, statements: Sequence[Statement], position: int) -> None:
        write, total = self.script.plan.writes[position], self.written(position)
        connection, table, mode = self.session.connection, write.target.table, write.target.write_mode
        with connection.in_any_order(), ExitStack() as held:
            if mode.updates_rows and not mode.keeps_versions:
                held.enter_context(connection.updating(table, total, len(write.columns)))
            written = self.session.execute_all(statements, **self.values(position))
        # A merge updates every copy of a key that the target already held twice.
        if written < total or (written > total and not mode.updates_rows):
            raise JobError(f"{total:,} rows were to be loaded, but {table} took {written:,}")

    def replace(self, statement: Statement, position: int) -> None:
        lots, table = self.entries[position].replaced, self.script.plan.writes[position].target.table
        if (deleted := self.session.insert(statement, listed(lots))) != (total := sum(lots.values())):
            raise JobError(f"{total:,} rows were to be replaced, but {deleted:,} were deleted from {table}")

    def values(self, position: int) -> dict[str, Value]:
        """For the placeholders of one target's statements."""
        entry = self.entries[position]
        return {
            "run_id": self.session.values["run_id"],
            "version": entry.version,
            "new_version": entry.version + 1,
            "files_in_target": spell_numbers(entry.files_in_target),
            **entry.values,
        }

    def rows(self, role: Role, position: int) -> list[Row]:
        """What a step of this role inserts in the ledger. Any other step is bound once."""
        entry, values = self.entries[position], self.values(position)
        before = entry.load["total_rows"]
        growth = self.loaded(position) - sum(entry.replaced.values())
        load = {**entry.load, "total_rows": None if before is None else max(int(before) + growth, 0)}
        rows = {Role.RECORD_FILES: entry.files, Role.RECORD_DEBT: entry.debt, Role.RECORD_LOAD: [load]}
        return [{**row, **values} for row in rows.get(role, [{}])]

    def loaded(self, position: int) -> int:
        return sum(self._loading[position].values())

    def written(self, position: int) -> int:
        return self._writing.get(position, self.loaded(position))

    def note_deleted(self, position: int, rows: int) -> None:
        self.deleted += 0 if position else rows

    def run_row(self) -> Row:
        return self._run_row(self.settled() if self.entries else None, self.deleted)

    def settled(self) -> list[FileResult]:
        """The files' counts as they stand once the commit is through."""
        # Where rows would double, a file may be read only for a later target, which has yet to get it.
        counted = self._loading if self.script.plan.job.target.write_mode.doubles_rows else self._loading[:1]
        loaded, files = ChainMap(*counted), [replace(file) for file in self.files]
        for number, file in enumerate(files):
            if file.message is None:
                file.loaded = loaded.get(number, 0)
                file.superseded, file.withheld = file.withheld - file.loaded, 0
        return files

    def rejects_mismatch(self, written: int) -> str:
        return f"{self.rejects:,} rows were rejected or flagged, but the reject table took {written:,}"

    def _restore_records(self) -> None:
        """A table that the user may not see looks absent. Its files must not load again later."""
        session = self.session
        for layout, entry in zip(self.script.plan.schema.targets, self.entries, strict=False):
            with suppress(JobError):
                if entry.version and not layout.exists and session.connection.describe(layout.table) is None:
                    restore = self.script.dialect.ledger.restore(layout.table)
                    session.execute(restore, version=entry.version, cleared_version=entry.cleared_version)

    def _ask_the_ledger(self, error: WarehouseError) -> None:
        """The COMMIT may have gone through, or still be under way, with only its reply lost."""
        plan, run_id = self.script.plan, str(self.session.values["run_id"])
        runs = self.script.dialect.ledger.read_runs(plan.project, job=plan.job.name, run_id=run_id)
        # The transaction holds its claim until it has ended. One that writes only rejects has none.
        claimed = [plan.job.target.table] if self.entries else []
        try:
            with self.session.another() as waiter, waiter.after_writers(claimed) as reader:
                if reader.read(runs).rows:
                    return
        except LoadstoneError as second:
            if claimed:
                raise JobError(
                    f"the reply to COMMIT was lost ({error}), and the ledger gave no answer ({second}). "
                    f"So it is unknown whether the job committed, whole, or not at all. {self._way_on()}"
                ) from error
        if claimed:
            cause = str(error).rstrip(".")
            raise type(error)(f"{cause}. The job did not commit, so nothing was loaded") from error
        raise JobError(
            f"{self.run_row()['message']}\nIt is unknown whether {plan.job.reject_table} has this run's "
            f"rejects, as their COMMIT gave an error: {error}"
        ) from error

    def _way_on(self) -> str:
        plan, job = self.script.plan, self.script.plan.job
        is_tracked = job.source.watermark or (plan.source.has_deliveries and not job.reads_all_files)
        if is_tracked or plan.full_refresh or not any(each.write_mode.doubles_rows for each in job.targets):
            return "Run it again: the ledger knows which, and nothing loads twice"
        return (
            "Another run would append these rows again, so first see whether `loadstone history` "
            f"shows rows loaded by run {self.session.values['run_id']}"
        )


def committer_of(session: Session) -> type[Committer]:
    return session.connection.committer or Committer


@contextmanager
def transaction(session: Session, *, has_ddl: bool = False) -> Iterator[None]:
    """For writes that are no part of a script: together, where the engine can."""
    capabilities = session.dialect.capabilities
    with committer_of(session).writing(session):
        if not (capabilities.transactional_ddl if has_ddl else capabilities.transactions):
            yield
            return
        try:
            session.execute(BEGIN)
            yield
            session.execute(COMMIT)
        except (JobError, KeyboardInterrupt):
            session.tidy([session.dialect.rollback])
            raise


def lost_race(table: TableName) -> JobError:
    return JobError(
        f"a concurrent run committed to {table} first, so this one rolled back. "
        "Run it again to load whatever is still new"
    )


def spell_numbers(numbers: Iterable[int]) -> str:
    return "|" + "".join(f"{number}|" for number in sorted(numbers))


def ledger_format(session: Session) -> int:
    """0 where there is no ledger."""
    if session.connection.describe(ledger_table("format")) is None:
        return 0
    rows = session.read(session.dialect.ledger.read_format()).rows
    if (version := max((int(row["version"]) for row in rows), default=0)) > LEDGER_FORMAT:
        raise StartError(
            f"the schema {SCHEMA} has format {version}, and this release reads up to {LEDGER_FORMAT}: "
            "upgrade Loadstone"
        )
    return version
