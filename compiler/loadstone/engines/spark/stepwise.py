"""What stands in for a transaction on an engine that has none: a lock, and a record of intent."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from loadstone.core.names import TableName
from loadstone.engines.base import Connection
from loadstone.sql.generator import Query, SqlGenerator
from loadstone.sql.landing import LandingSql
from loadstone.sql.ledger import LedgerSql, ledger_table
from loadstone.sql.statement import RUN_ID, Statement, placeholder
from loadstone.sql.trees import STAR, all_of, binary, call, select

INTENT = "intent"  # the role of the work table that holds it


@dataclass(frozen=True)
class LockSql:
    """The lock is a view: of two sessions that create one name, the catalog lets only one succeed."""

    sql: SqlGenerator

    def take(self) -> Statement:
        comment = (
            "One run writes at a time. This fails while another holds the lock, and then this run waits."
        )
        return self._view("create_lock", comment)

    def renew(self) -> Statement:
        return self._view("renew_lock", "")

    def read(self) -> Statement:
        return self.sql.selection(select([STAR], self._name))

    def release(self) -> Statement:
        return self.sql.statement("drop_view", "Let the next run write.", view=self._name)

    def _view(self, template: str, comment: str) -> Statement:
        columns = (
            self.sql.alias(self.sql.placeholder(name), name) for name in ("holder", "session", "expires")
        )
        return self.sql.statement(template, comment, view=self._name, query=self.sql.print(select(columns)))

    @property
    def _name(self) -> str:
        return self.sql.table(ledger_table(placeholder("lock")))


@dataclass(frozen=True)
class IntentScript:
    read_versions: list[Statement]  # for each target
    record: Statement
    count_rejects: Statement
    count_runs: Statement
    drop: Statement


def intent_script(landing: LandingSql, ledger: LedgerSql) -> IntentScript:
    sql, plan, table = landing.sql, landing.plan, landing.work_table(INTENT)

    def rows(source: str, wanted: dict[str, str], comment: str = "") -> Statement:
        where = all_of(*(binary(sql.column(name), "=", sql.text(text)) for name, text in wanted.items()))
        return sql.selection(select([sql.alias(call("COUNT", STAR), "rows")], source, where), comment)

    intent = select([sql.alias(sql.placeholder(INTENT), INTENT)])
    this_run = {"run_id": RUN_ID, "project": plan.project, "job": plan.job.name}
    return IntentScript(
        read_versions=[
            replace(
                ledger.read_target(write.target.table),
                comment="If another run has committed since this one began, this one stops here.",
            )
            for write in plan.writes
        ],
        record=landing.create(
            table,
            Query("", sql.print(intent)),
            "Record the writes below and the counts above. After a crash, the next run finishes from these.",
        ),
        count_rejects=rows(
            sql.table(plan.job.reject_table),
            {"_run_id": RUN_ID, "_job": plan.job.name},
            "The reject table must have taken each of those rows.",
        ),
        count_runs=rows(sql.table(ledger_table("runs")), this_run),
        drop=replace(landing.drop(table), comment="Nothing is left to finish."),
    )


def read_intent(sql: SqlGenerator, name: str) -> Statement:
    return sql.selection(select([sql.column(INTENT)], sql.table(ledger_table(name))))


def drop_work_table(sql: SqlGenerator, name: str) -> Statement:
    return sql.statement("drop_work_table", table=sql.table(ledger_table(name)))


class StepwiseConnection(Connection):
    takeover_seconds: float  # a run that holds the lock and is silent for this long is taken to be dead

    @property
    @abstractmethod
    def session_id(self) -> str:
        """What another run gives to `end_session`."""

    @abstractmethod
    def end_session(self, session_id: str) -> None:
        """Stops whatever another run's session is still doing, where the engine can."""

    @abstractmethod
    def read_if_present(self, sql: str) -> list[dict[str, Any]] | None:
        """A query's rows; None where its table does not exist, as another run may just have dropped it."""

    @abstractmethod
    def tables_in(self, schema: str) -> list[str]:
        """The names of its tables and views; none where the schema does not exist."""

    @abstractmethod
    def refresh(self, table: TableName) -> None:
        """Makes this session see what others have written to the table, if it exists."""
