"""The steps from the first change to a table until the commit."""

from collections.abc import Sequence
from dataclasses import replace

from loadstone.sql.landing import LandingSql
from loadstone.sql.ledger import LedgerSql, Owner
from loadstone.sql.statement import BEGIN, COMMIT, Statement
from loadstone.sql.steps import Phase, Role, Step, steps_of
from loadstone.sql.writes import TargetWrites, WriteSql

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
                self.targets.append(writes.target(self.plan.writes[position]))

    def steps(self, *, transactional_ddl: bool) -> list[Step]:
        begin = [replace(BEGIN, comment="All that follows is committed together, or not at all.")]
        steps = self.create_ledger()
        if transactional_ddl:
            steps += [*steps_of(Phase.PREPARE, begin, Role.BEGIN), *self.prepare()]
        else:
            steps += [*self.prepare(), *steps_of(Phase.WRITE, begin, Role.BEGIN)]
        for position in range(len(self.targets)):
            steps += [*self.refresh(Phase.WRITE, position), self.claim(Phase.WRITE, position)]
        steps.append(self.write_rejects(Phase.WRITE))
        for position, target in enumerate(self.targets):
            steps += steps_of(Phase.WRITE, [target.count], Role.COUNT_LOADED, position)
            steps += self.write(Phase.WRITE, position)
        for position in range(len(self.targets)):
            steps += self.record(Phase.COMMIT, position)
        commit = Step(Phase.COMMIT, COMMIT, Role.COMMIT)
        return [*steps, self.record_run(Phase.COMMIT), commit]

    def create_ledger(self) -> list[Step]:
        """Under a watermark, landing has needed it already."""
        return [] if self._boundary else steps_of(Phase.LEDGER, self.ledger.create())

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
        return steps

    def _prepare_target(self, position: int) -> list[Step]:
        ledger, write = self.ledger, self.plan.writes[position]
        table, create = write.target.table, ledger.tables.prepare_target(self.plan, write)
        forget = ledger.clear(table, _FORGET) if create else None
        return [
            *steps_of(Phase.PREPARE, [ledger.register(table)], target=position),
            *steps_of(Phase.PREPARE, [forget], Role.FORGET, position),
            *steps_of(Phase.PREPARE, create, target=position),
            *steps_of(Phase.PREPARE, ledger.tables.alter_target(write), Role.ALTER, position),
        ]

    def refresh(self, phase: Phase, position: int) -> list[Step]:
        if not self.plan.full_refresh:
            return []
        return [Step(phase, self.ledger.clear(self._owner(position).table, _FORGET), Role.REFRESH, position)]

    def claim(self, phase: Phase, position: int) -> Step:
        return Step(phase, self.ledger.claim(self._owner(position).table), Role.CLAIM, position)

    def write_rejects(self, phase: Phase) -> Step:
        return Step(phase, self.writes.rejects(), Role.WRITE_REJECTS)

    def write(self, phase: Phase, position: int) -> list[Step]:
        target = self.targets[position]
        return [
            *steps_of(phase, target.clear, target=position),
            *steps_of(phase, target.write, Role.WRITE, position),
        ]

    def record(self, phase: Phase, position: int) -> list[Step]:
        plan, ledger, owner, steps = self.plan, self.ledger, self._owner(position), list[Step]()
        if plan.source.has_deliveries:
            if plan.job.reads_all_files or plan.full_refresh:
                steps.append(Step(phase, ledger.forget_files(owner), target=position))
            steps.append(Step(phase, ledger.record_files(owner), Role.RECORD_FILES, position))
        if position == 0:
            steps += steps_of(phase, self._boundary, target=position)
            if plan.job.post_sql:
                owe = ledger.record_post_sql(owner, "post_sql is owed from here on, until it has run.")
                steps.append(Step(phase, owe, Role.RECORD_DEBT, position))
        return [*steps, Step(phase, ledger.record_load(owner), Role.RECORD_LOAD, position)]

    def record_run(self, phase: Phase) -> Step:
        job = self.plan.job
        statement = self.ledger.record_run(self.plan.project, job.name, job.reject_table)
        return Step(phase, statement, Role.RECORD_RUN)

    def _owner(self, position: int) -> Owner:
        return Owner(self.plan.project, self.plan.job.name, self.plan.writes[position].target.table)
