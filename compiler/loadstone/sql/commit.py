"""The steps from the first change to a table until the commit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from loadstone.core.names import TableName
from loadstone.sql.landing import LandingSql
from loadstone.sql.ledger import LedgerSql, Owner
from loadstone.sql.modes import target_writes
from loadstone.sql.statement import ANY_JOB, BEGIN, COMMIT, Statement, placeholder
from loadstone.sql.steps import Phase, Role, Step, steps_of
from loadstone.sql.writes import LogWrites, TargetWrites, WriteSql

LEDGER = "ledger"  # the shared step that creates it
_FORGET = "Only where the target is created or fully refreshed: clear its record."


class CommitSql:
    """One transaction. An engine that has none arranges the same parts in its own order."""

    def __init__(
        self, landing: LandingSql, writes: WriteSql, ledger: LedgerSql, boundary: Sequence[Statement]
    ) -> None:
        """`boundary` records the rows at the watermark."""
        self.plan, self.sql = landing.plan, landing.sql
        self.landing = landing
        self.writes = writes
        self.ledger = ledger
        self._boundary = boundary
        self.targets: list[TargetWrites] = []
        self._preparing: list[Step] = []
        for position in range(len(self.plan.writes)):
            with landing.expressions.refusing_at(self.plan.job.place("target", position)):
                self._preparing += self._prepare_target(position)

    def steps(self, *, transactional_ddl: bool) -> list[Step]:
        begin = [replace(BEGIN, comment="All that follows is committed together, or not at all.")]
        steps = self.create_ledger()
        if transactional_ddl:
            steps += [*steps_of(Phase.PREPARE, begin, Role.BEGIN), *self.prepare()]
        else:
            steps += [*self.prepare(), *steps_of(Phase.WRITE, begin, Role.BEGIN)]
        for position in range(len(self.targets)):
            steps += [*self.refresh(Phase.WRITE, position), self.claim(Phase.WRITE, position)]
        steps += self.rejects(Phase.WRITE)
        for position in range(len(self.targets)):
            steps += self.count(Phase.WRITE, position)
            steps += self.write(Phase.WRITE, position)
        for position in range(len(self.targets)):
            steps += self.record(Phase.COMMIT, position)
        commit = Step(Phase.COMMIT, COMMIT, Role.COMMIT)
        return [*steps, self.record_run(Phase.COMMIT), commit]

    def create_ledger(self) -> list[Step]:
        """Under a watermark, landing has needed it already."""
        return [] if self._boundary else list(creating(self.ledger))

    def prepare(self) -> list[Step]:
        """Each schema is created once, and that of the reject table for no one target."""
        tables = self.ledger.tables
        rejects = steps_of(Phase.PREPARE, tables.prepare_rejects(self.plan))
        rejects += steps_of(Phase.PREPARE, tables.alter_rejects(self.plan), Role.ALTER)
        needed = {step.statement.sql for step in rejects}
        steps, created = [], set()
        for step in (*self._preparing, *rejects):
            statement = step.statement
            if not statement.schema_of:
                steps.append(step)
            elif statement.sql not in created:
                created.add(statement.sql)
                steps.append(replace(step, target=None) if statement.sql in needed else step)
        for position, target in enumerate(self.targets):
            steps += steps_of(Phase.PREPARE, target.stage, Role.STAGE, position)
        return steps

    def _prepare_target(self, position: int) -> list[Step]:
        tables, write = self.ledger.tables, self.plan.writes[position]
        create = tables.prepare_target(self.plan, write)
        alter = [*tables.alter_target(write), *tables.comment_columns(self.plan, write)]
        self.targets.append(target := target_writes(self.writes, write))
        log = target.log or LogWrites((), (), (), ())
        # Where that DELETE commits, the record goes with it, so that any later run loads the table again.
        emptied = next((alter.index(each) + 1 for each in tables.before_replacing(write) if each in alter), 0)
        return [
            *self._shared("register", Phase.PREPARE, Role.PLAIN, position),
            *(self._shared("forget", Phase.PREPARE, Role.FORGET, position) if create else ()),
            *steps_of(Phase.PREPARE, log.reset, Role.ALTER, position),
            *steps_of(Phase.PREPARE, [*create, *log.create], target=position),
            *steps_of(Phase.PREPARE, alter[:emptied], Role.ALTER, position),
            *(self._shared("forget", Phase.PREPARE, Role.ALTER, position) if emptied else ()),
            *steps_of(Phase.PREPARE, [*alter[emptied:], *log.alter], Role.ALTER, position),
        ]

    def refresh(self, phase: Phase, position: int) -> list[Step]:
        return self._shared("forget", phase, Role.REFRESH, position) if self.plan.full_refresh else []

    def claim(self, phase: Phase, position: int) -> Step:
        return self._shared("claim", phase, Role.CLAIM, position)[0]

    def rejects(self, phase: Phase) -> list[Step]:
        plan, writes, closes = self.plan, self.writes, self.ledger.tables.closes_rejects(self.plan)
        resolve = writes.resolve_rejects() if plan.is_replay and plan.names_lines else None
        return [
            *steps_of(phase, [resolve], Role.RESOLVE_REJECTS),
            Step(phase, writes.rejects(closes=closes), Role.WRITE_REJECTS),
            *steps_of(
                phase, [writes.lots.close(plan.job.reject_table) if closes else None], Role.CLOSE_REJECTS
            ),
        ]

    def count(self, phase: Phase, position: int) -> list[Step]:
        target = self.targets[position]
        return [
            *steps_of(phase, [target.count], Role.COUNT_LOADED, position),
            *steps_of(phase, [target.count_deleted], Role.COUNT_DELETED, position),
        ]

    def write(self, phase: Phase, position: int) -> list[Step]:
        target = self.targets[position]
        return [
            *steps_of(phase, [target.replace], Role.REPLACE, position),
            *steps_of(phase, target.clear, Role.CLEAR, position),
            *steps_of(phase, target.write, Role.WRITE, position),
            *steps_of(phase, target.log.write if target.log else (), target=position),
        ]

    def record(self, phase: Phase, position: int) -> list[Step]:
        plan, steps = self.plan, list[Step]()
        if plan.source.has_deliveries and not plan.is_replay:
            if plan.job.reads_all_files or plan.full_refresh:
                steps += self._shared("forget_files", phase, Role.PLAIN, position)
            steps += self._shared("record_files", phase, Role.RECORD_FILES, position)
        if position == 0:
            steps += steps_of(phase, self._boundary, target=position)
            if plan.job.post_sql:
                steps += self._shared("owe_post_sql", phase, Role.RECORD_DEBT, position)
        return [*steps, *self._shared("record_load", phase, Role.RECORD_LOAD, position)]

    def record_run(self, phase: Phase) -> Step:
        return self._shared("record_run", phase, Role.RECORD_RUN, None)[0]

    def _shared(self, name: str, phase: Phase, role: Role, position: int | None) -> list[Step]:
        """One of the ledger's steps, with this job's names in it. An engine may do without one."""
        statement, job = _for_any_job(self.ledger, name), self.plan.job
        if statement is None:
            return []
        table = self.plan.writes[position or 0].target.table
        names = {
            "project": self.plan.project,
            "job": job.name,
            "table": table.key,
            "rejects": str(job.reject_table),
        }
        return [Step(phase, statement.given(self.sql.quote, names), role, position)]


@cache
def creating(ledger: LedgerSql) -> Sequence[Step]:
    return steps_of(Phase.LEDGER, ledger.create(), shared=LEDGER)


@cache
def _for_any_job(ledger: LedgerSql, name: str) -> Statement | None:
    table, rejects = (TableName((placeholder(each),)) for each in ("table", "rejects"))
    owner = Owner(placeholder("project"), ANY_JOB, table)
    builders: dict[str, Callable[[], Statement | None]] = {
        "register": lambda: ledger.register(table),
        "forget": lambda: ledger.clear(table, _FORGET),
        "claim": lambda: ledger.claim(table),
        "forget_files": lambda: ledger.forget_files(owner),
        "record_files": lambda: ledger.record_files(owner),
        "owe_post_sql": lambda: ledger.record_post_sql(
            owner, "post_sql is owed from here on, until it has run."
        ),
        "record_load": lambda: ledger.record_load(owner),
        "record_run": lambda: ledger.record_run(owner.project, owner.job, rejects),
    }
    statement = builders[name]()
    return statement and replace(statement, shared=name)
