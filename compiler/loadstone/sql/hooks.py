"""Users' `pre_sql` and `post_sql`, as statements, each with what it does to its session.

Much of what hooks hold is not parsed beyond its first words, so those decide, here and nowhere else.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from loadstone.model.job import Job
from loadstone.sql.expressions import Expressions
from loadstone.sql.generator import finish
from loadstone.sql.ledger import LedgerSql, Owner
from loadstone.sql.statement import Statement


class Effect(Enum):
    SETS = auto()  # something that ends with the session
    MAKES_TEMPORARY = auto()
    DELETES = auto()
    BEGINS = auto()
    ENDS = auto()


_FIRST_WORDS = {
    Effect.SETS: r"(SET|RESET|UNSET|USE|PRAGMA|LOAD(?!\s+DATA)|ATTACH|ALTER\s+SESSION)\b",
    Effect.MAKES_TEMPORARY: (
        r"DECLARE\b|CREATE\s+(OR\s+REPLACE\s+)?((LOCAL|GLOBAL)\s+)?(TEMP|TEMPORARY|VOLATILE)\b"
        r"|.*\b(TABLE|INTO)\s+\[?#"
    ),
    Effect.DELETES: r"(DELETE|TRUNCATE|CREATE\s+OR\s+REPLACE)\b",
    Effect.BEGINS: r"(BEGIN|START)\b",
    Effect.ENDS: r"(COMMIT|END|ROLLBACK)\b",
}


@dataclass(frozen=True)
class Hook:
    statement: Statement
    effects: frozenset[Effect]

    def empties(self, table: str) -> bool:
        is_named = re.search(rf"\b{re.escape(table)}\b", self.statement.sql, re.IGNORECASE)
        return Effect.DELETES in self.effects and bool(is_named)


def compile_hooks(job: Job, expressions: Expressions, *keys: str) -> list[Hook]:
    """Those under these keys of the job."""
    hooks: list[Hook] = []
    for key in keys:
        for position, text in enumerate(getattr(job, key)):
            with expressions.refusing_at(job.place(key, position)):
                hooks += map(_hook, expressions.transpiler.statements(text, job.sql_dialect))
    return hooks


def _hook(sql: str) -> Hook:
    sql = finish(sql)
    effects = (
        each for each, words in _FIRST_WORDS.items() if re.match(words, sql, re.IGNORECASE | re.DOTALL)
    )
    return Hook(Statement(sql), frozenset(effects))


def settle_post_sql(ledger: LedgerSql, project: str, job: Job) -> Statement:
    return ledger.record_post_sql(Owner(project, job.name, job.target.table), "Record how post_sql ended.")
