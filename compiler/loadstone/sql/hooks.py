"""Users' `pre_sql` and `post_sql`, as statements, each with what it does to its session.

Much of what hooks hold is not parsed beyond its first words, so those decide, here and nowhere else.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from loadstone.model.job import Job
from loadstone.model.user_sql import parse_statements
from loadstone.sql.expressions import Expressions
from loadstone.sql.generator import finish
from loadstone.sql.ledger import LedgerSql, Owner
from loadstone.sql.statement import Statement, StatementKind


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
                written = expressions.transpiler.statements(text, job.sql_dialect)
                hooks += (_hook(sql, expressions.sql.grammar) for sql in written)
    return hooks


@lru_cache(maxsize=1024)  # The scheduler asks of each running job's hooks at every look.
def _hook(sql: str, grammar: str) -> Hook:
    sql = finish(sql)
    effects = (
        each for each, words in _FIRST_WORDS.items() if re.match(words, sql, re.IGNORECASE | re.DOTALL)
    )
    return Hook(user_statement(sql, grammar), frozenset(effects))


_BY_VERB = {
    **dict.fromkeys(("SELECT", "WITH"), StatementKind.QUERY),
    **dict.fromkeys(("INSERT", "UPDATE", "DELETE", "MERGE"), StatementKind.WRITE),
    **dict.fromkeys(("BEGIN", "START"), StatementKind.BEGIN),
    **dict.fromkeys(("COMMIT", "END"), StatementKind.COMMIT),
    "ROLLBACK": StatementKind.ROLLBACK,
    "DROP": StatementKind.DROP,
    "PUT": StatementKind.UPLOAD,
    "COPY": StatementKind.COPY,
}
# T-SQL has no IF NOT EXISTS, and sqlglot does not parse what stands for it.
_CREATES_IF_ABSENT = re.compile(
    r"IF (SCHEMA|OBJECT)_ID\(N?'.*'\) IS NULL\s+(EXEC\(N?')?CREATE ", re.IGNORECASE
)


def user_statement(sql: str, grammar: str) -> Statement:
    """A user's own statement, with its kind. Of one that sqlglot cannot parse, only the verb is known."""
    verb = next((token.text.upper().partition(" ")[0] for token in sqlglot.tokenize(sql, read=grammar)), "")
    kind = _BY_VERB.get(verb, StatementKind.OTHER)
    if match := _CREATES_IF_ABSENT.match(sql):
        is_schema = match[1].upper() == "SCHEMA"
        return Statement(sql, kind=StatementKind.ENSURE_SCHEMA if is_schema else StatementKind.ENSURE_TABLE)
    try:
        tree = parse_statements(sql, grammar)[0]
    except (SqlglotError, RecursionError, IndexError):
        return Statement(sql, kind=kind)
    if isinstance(tree, exp.Create):
        kind = _kind_of_creation(tree)
    elif isinstance(tree, exp.Alter) and tree.kind == "TABLE":
        kind = StatementKind.ALTER_TABLE
    table = tree.this.find(exp.Table) if isinstance(tree.this, exp.Expr) else None
    subject = ".".join(part.sql(grammar) for part in table.parts) if table else ""
    return Statement(sql, kind=kind, subject=subject)


def _kind_of_creation(tree: exp.Create) -> StatementKind:
    is_temporary, if_absent = tree.find(exp.TemporaryProperty), tree.args.get("exists")
    match tree.kind:
        case "SCHEMA":
            return StatementKind.ENSURE_SCHEMA if if_absent else StatementKind.CREATE_SCHEMA
        case "TABLE" if is_temporary:
            return StatementKind.CREATE_WORK_TABLE
        case "TABLE":
            return StatementKind.ENSURE_TABLE if if_absent else StatementKind.CREATE_TABLE
        case "STAGE" if is_temporary:
            return StatementKind.CREATE_STAGE
        case "FUNCTION":
            return StatementKind.CREATE_FUNCTION
    return StatementKind.OTHER


def settle_post_sql(ledger: LedgerSql, project: str, job: Job) -> Statement:
    return ledger.record_post_sql(Owner(project, job.name, job.target.table), "Record how post_sql ended.")
