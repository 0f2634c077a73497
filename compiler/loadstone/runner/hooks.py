"""Runs `pre_sql` and `post_sql`. A commit owes its `post_sql` until that has run."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace

from loadstone.dialects.base import Dialect
from loadstone.dialects.ledger import Owner
from loadstone.dialects.script import hook_statements, settle_post_sql
from loadstone.dialects.statement import Statement, Value
from loadstone.errors import JobError, LoadstoneError, WarehouseError
from loadstone.facts.records import TargetRecord
from loadstone.project.job import Job
from loadstone.runner.journal import storable
from loadstone.warehouses.session import Session

# Users' statements whose effect ends with their session.
_SETTING = re.compile(r"(SET|RESET|UNSET|USE|PRAGMA|LOAD(?!\s+DATA)|ATTACH|ALTER\s+SESSION)\b", re.IGNORECASE)
_TEMPORARY = re.compile(
    r"DECLARE\b|CREATE\s+(OR\s+REPLACE\s+)?((LOCAL|GLOBAL)\s+)?(TEMP|TEMPORARY|VOLATILE)\b|.*\b(TABLE|INTO)\s+\[?#",
    re.IGNORECASE | re.DOTALL,
)
_BEGIN = re.compile(r"(BEGIN|START)\b", re.IGNORECASE)
_END = re.compile(r"(COMMIT|END|ROLLBACK)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Debt:
    """The `post_sql` of one commit."""

    version: int
    attempt: int = 0
    done: tuple[str, ...] = ()  # a digest of each statement whose effect has lasted
    message: str | None = "the rows are committed, but post_sql has not run"  # None once it is paid

    def row(self) -> dict[str, Value]:
        message = self.message and storable(self.message)
        return {
            "new_version": self.version,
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
    return Debt(record.load.version, int(last["attempt"]), tuple(json.loads(last["done"])), last["message"])


def changes_settings(job: Job, dialect: Dialect) -> bool:
    statements = (
        statement for key in ("pre_sql", "post_sql") for statement in _statements(dialect, job, key)
    )
    return any(_SETTING.match(statement.sql) for statement in statements)


def run_pre_sql(session: Session, job: Job) -> None:
    try:
        session.execute_all(_statements(session.dialect, job, "pre_sql"))
    except WarehouseError as error:
        raise JobError(f"pre_sql failed: {error}") from error


def pay(
    session: Session,
    project: str,
    job: Job,
    debt: Debt,
    writing: Callable[[Session], AbstractContextManager[object]],
    *,
    is_late: bool = False,
) -> str | None:
    """Runs what is left of `post_sql`, and records how that ended. Gives the failure, if any.

    It leaves a new session, so that the record is written whatever the hook did to its own.
    """
    statements, skipped = _statements(session.dialect, job, "post_sql"), Counter(debt.done)
    # A later run has another session, which needs the settings that `pre_sql` made.
    settings = [
        each for each in _statements(session.dialect, job, "pre_sql") if is_late and _SETTING.match(each.sql)
    ]
    ran: list[Statement] = []
    failure = None
    try:
        session.execute_all(settings)
        for statement in statements:
            if skipped[_digest(statement)] > 0:
                skipped[_digest(statement)] -= 1
            else:
                session.execute(statement)
                ran.append(statement)
    except JobError as error:
        cause = "was interrupted" if session.stop.is_set() else f"failed: {error}"
        failure = f"the rows are committed, but post_sql {cause}"
    outcome = replace(debt, attempt=debt.attempt + 1, done=(*debt.done, *_lasting(ran)), message=failure)
    try:
        session.warehouse.reconnect(wholly=is_late)
        with session.unstopped() as recorder, writing(recorder):
            recorder.insert(settle_post_sql(session.dialect.ledger, project, job), [outcome.row()])
    except LoadstoneError as error:
        if failure is None and not _is_recorded_as_paid(session, project, job, debt):
            return f"the rows are committed, but post_sql stays owed: it ran, and was not recorded ({error})"
    return (
        failure
        and f"{failure}\nEach run tries the rest of post_sql again, and loads nothing until it has run"
    )


def _is_recorded_as_paid(session: Session, project: str, job: Job, debt: Debt) -> bool:
    """Only the reply may have been lost."""
    read = session.dialect.ledger.read_commit(
        "post_sql", Owner(project, job.name, job.target.table), debt.version
    )
    with suppress(LoadstoneError):
        session.warehouse.revive()
        return any(row["message"] is None for row in session.read(read).rows)
    return False


def _lasting(ran: Sequence[Statement]) -> list[str]:
    """Those that a later try must leave out. What follows a temporary object may have filled only that."""
    lasting: list[str] = []
    transaction: list[str] | None = None
    for statement in ran:
        if _TEMPORARY.match(statement.sql):
            break
        if _BEGIN.match(statement.sql):
            transaction = []
        if not _SETTING.match(statement.sql):
            (lasting if transaction is None else transaction).append(_digest(statement))
        if _END.match(statement.sql):
            lasting, transaction = lasting + (transaction or []), None
    return lasting


def _digest(statement: Statement) -> str:
    return hashlib.sha256(statement.sql.encode(errors="replace")).hexdigest()[:16]


def _statements(dialect: Dialect, job: Job, key: str) -> list[Statement]:
    return hook_statements(job, key, dialect.expressions(job.place()))
