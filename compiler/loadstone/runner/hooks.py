"""Runs `pre_sql` and `post_sql`. A commit owes its `post_sql` until that has run."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from loadstone.core.errors import JobError, LoadstoneError, StartError, WarehouseError
from loadstone.core.names import TableName
from loadstone.core.secrets import MASK
from loadstone.engines.commit import committer_of
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.project.options import ProjectOptions
from loadstone.project.parsing.variables import parse_vars
from loadstone.sql.dialect import Dialect
from loadstone.sql.hooks import Effect, Hook, compile_hooks, settle_post_sql
from loadstone.sql.ledger import Owner
from loadstone.sql.statement import Statement, Value
from loadstone.state.journal import storable
from loadstone.state.records import TargetRecord

_OWED = "Each run tries the rest of post_sql first, and loads nothing until it has run. --force gives it up"


@dataclass(frozen=True)
class Debt:
    """The `post_sql` of one commit."""

    version: int
    variables: str  # that run's --vars
    attempt: int = 0
    done: tuple[str, ...] = ()  # a digest of each statement whose effect has lasted
    message: str | None = "the rows are committed, but post_sql has not run"  # None once it is paid

    def is_with(self, project_options: ProjectOptions) -> bool:
        """Variables that held a secret were not kept, so today's must do."""
        return self.variables in (project_options.spelled_variables(), MASK)

    def row(self) -> dict[str, Value]:
        message = self.message and storable(self.message)
        return {
            "new_version": self.version,
            "vars": self.variables,
            "attempt": self.attempt,
            "done": json.dumps(self.done),
            "message": message,
        }


def read_debt(session: Session, project: str, job: Job, record: TargetRecord) -> Debt | None:
    if not job.post_sql or record.load.rules_hash is None:
        return None
    owner = (*record.former, Owner(project, job.name, job.target.table))[0]
    rows = session.read(session.dialect.ledger.read_commit("post_sql", owner, record.load.version)).rows
    if not rows or any(row["message"] is None for row in rows):
        return None
    last = max(rows, key=lambda row: row["attempt"])
    return Debt(record.load.version, last["vars"], int(last["attempt"]), tuple(json.loads(last["done"])))


def as_owed(job: Job, debt: Debt, project_options: ProjectOptions) -> Job:
    """The job as its file has it today, with the variables of the run that owes."""
    if debt.is_with(project_options):
        return job
    try:
        variables = {**project_options.variables, **parse_vars(debt.variables)}
        return replace(project_options, variables=variables).load().jobs.get(job.name, job)
    except StartError as error:
        raise JobError(f"post_sql is owed with --vars {debt.variables}, and with those: {error}") from error


def empties(job: Job, table: TableName, dialect: Dialect) -> bool:
    """Whether the job's own hooks take rows out of this table, as from a staging table."""
    return any(hook.empties(table.name) for hook in _hooks(dialect, job, "pre_sql", "post_sql"))


def changes_settings(job: Job, dialect: Dialect) -> bool:
    return any(Effect.SETS in hook.effects for hook in _hooks(dialect, job, "pre_sql", "post_sql"))


def run_pre_sql(session: Session, job: Job) -> None:
    try:
        session.execute_all(hook.statement for hook in _hooks(session.dialect, job, "pre_sql"))
    except WarehouseError as error:
        raise JobError(f"pre_sql failed: {error}") from error


@dataclass
class Payment:
    """Runs what is left of `post_sql`, and records how that ended. Each way gives the failure, if any."""

    session: Session
    project: str
    job: Job
    debt: Debt

    def pay(self) -> str | None:
        """In the run that has just committed."""
        failure, done = self._try([])
        return self._record(failure, done, is_late=False) or (failure and f"{failure}\n{_OWED}")

    def pay_late(self, *, gives_up: bool) -> str | None:
        """In a later run, whose session needs the settings that `pre_sql` made."""
        pre_sql = _hooks(self.session.dialect, self.job, "pre_sql")
        failure, done = self._try([hook.statement for hook in pre_sql if Effect.SETS in hook.effects])
        if gives_up and not self.session.stop.is_set():
            return self._record(None, done, is_late=True) or failure
        is_gone = any(Effect.MAKES_TEMPORARY in hook.effects for hook in pre_sql)
        gone = "The temporary objects of pre_sql ended with the run that made them. " if is_gone else ""
        return self._record(failure, done, is_late=True) or (failure and f"{failure}\n{gone}{_OWED}")

    def _try(self, settings: Sequence[Statement]) -> tuple[str | None, list[str]]:
        session, skipped, ran = self.session, Counter(self.debt.done), list[Hook]()
        try:
            session.execute_all(settings)
            for hook in _hooks(session.dialect, self.job, "post_sql"):
                if skipped[_digest(hook)] > 0:
                    skipped[_digest(hook)] -= 1
                else:
                    session.execute(hook.statement)
                    ran.append(hook)
        except JobError as error:
            cause = "was interrupted" if session.stop.is_set() else f"failed: {error}"
            return f"the rows are committed, but post_sql {cause}", _lasting(ran)
        return None, _lasting(ran)

    def _record(self, failure: str | None, done: Sequence[str], *, is_late: bool) -> str | None:
        """On a new session, so that the record is written whatever the hook did to its own."""
        session, debt = self.session, self.debt
        outcome = replace(debt, attempt=debt.attempt + 1, done=(*debt.done, *done), message=failure)
        try:
            session.connection.reconnect(wholly=is_late)
            with session.unstopped() as recorder, committer_of(recorder).writing(recorder):
                recorder.insert(
                    settle_post_sql(session.dialect.ledger, self.project, self.job), [outcome.row()]
                )
        except LoadstoneError as error:
            if failure is None and not self._is_recorded_as_paid():
                return f"the rows are committed, but post_sql stays owed: its end was not recorded ({error})"
        return None

    def _is_recorded_as_paid(self) -> bool:
        """Only the reply may have been lost."""
        session, owner = self.session, Owner(self.project, self.job.name, self.job.target.table)
        read = session.dialect.ledger.read_commit("post_sql", owner, self.debt.version)
        with suppress(LoadstoneError):
            session.connection.revive()
            return any(row["message"] is None for row in session.read(read).rows)
        return False


def _lasting(ran: Sequence[Hook]) -> list[str]:
    """Those that a later try must leave out. What follows a temporary object may have filled only that."""
    lasting: list[str] = []
    transaction: list[str] | None = None
    for hook in ran:
        if Effect.MAKES_TEMPORARY in hook.effects:
            break
        if Effect.BEGINS in hook.effects:
            transaction = []
        if Effect.SETS not in hook.effects:
            (lasting if transaction is None else transaction).append(_digest(hook))
        if Effect.ENDS in hook.effects:
            lasting, transaction = lasting + (transaction or []), None
    return lasting


def _digest(hook: Hook) -> str:
    return hashlib.sha256(hook.statement.sql.encode(errors="replace")).hexdigest()[:16]


def _hooks(dialect: Dialect, job: Job, *keys: str) -> list[Hook]:
    return compile_hooks(job, dialect.expressions(job.place()), *keys)
