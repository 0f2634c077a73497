"""The steps of a script: each statement, with where it stands and what a run does about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from loadstone.sql.statement import Statement


class Phase(StrEnum):
    """A heading in compiled SQL."""

    PRE_SQL = "pre_sql"
    LEDGER = "The ledger, which is the same for every job"
    LAND = "Land"
    JUDGE = "Judge"
    COUNT = "Count"
    PREPARE = "Prepare"
    WRITE = "Write"
    COMMIT = "Record and commit"
    CLEAN = "Clean up"
    POST_SQL = "post_sql"
    # On an engine with no transactions:
    LOCK = "Lock"
    INTEND = "Record the intent"
    WRITE_APART = "Write, one table at a time"
    RECORD = "Record"


class Role(Enum):
    """What a run binds to a statement, or makes of its reply."""

    PLAIN = auto()
    COUNT_TIES = auto()  # the rows at the watermark
    COUNT_LANDED = auto()
    COUNT_VERDICTS = auto()
    PICK_WINNERS = auto()
    BEGIN = auto()
    FORGET = auto()  # only where the target is about to be created
    ALTER = auto()  # depends on the day's tables, so `compile` leaves it out
    REFRESH = auto()  # clears the target's record
    CLAIM = auto()
    WRITE_REJECTS = auto()
    COUNT_LOADED = auto()
    WRITE = auto()  # the counts of a target's writes add up to the rows loaded
    RECORD_FILES = auto()
    RECORD_DEBT = auto()
    RECORD_LOAD = auto()
    RECORD_RUN = auto()
    COMMIT = auto()
    # On an engine with no transactions:
    LOCK = auto()  # takes or releases it
    READ_VERSION = auto()
    COUNT_BEFORE = auto()
    COUNT_AFTER = auto()
    COUNT_REJECTS = auto()
    RECORD_INTENT = auto()
    DROP_INTENT = auto()


@dataclass(frozen=True)
class Step:
    phase: Phase
    statement: Statement
    role: Role = Role.PLAIN
    target: int | None = None  # its position. The steps with none also run where only rejects are written


def steps_of(
    phase: Phase, statements: Iterable[Statement | None], role: Role = Role.PLAIN, target: int | None = None
) -> list[Step]:
    """An engine gives None for a statement that it does without."""
    return [Step(phase, statement, role, target) for statement in statements if statement]
