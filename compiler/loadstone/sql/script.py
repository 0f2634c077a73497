"""A plan becomes a script: the statements that `compile` prints and `run` executes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loadstone.core.errors import Diagnostic, ProjectError
from loadstone.engines.spark.stepwise import IntentScript, LockSql, intent_script
from loadstone.model.job import Job
from loadstone.plan.model import REJECT_COLUMNS, Plan, Write, text_column
from loadstone.sql.boundary import BoundaryScript, BoundarySql
from loadstone.sql.dialect import Dialect
from loadstone.sql.expressions import Expressions
from loadstone.sql.generator import finish
from loadstone.sql.landing import Relation
from loadstone.sql.ledger import LedgerSql, Owner
from loadstone.sql.statement import Statement, as_comment, as_text
from loadstone.sql.writes import TargetWrites, WriteSql

_LEDGER = "The ledger, which is the same for every job"


@dataclass(frozen=True)
class TargetScript:
    register: Statement | None
    forget: Statement  # only where the table is about to be created, or fully refreshed
    create: list[Statement]
    alter: list[Statement]
    claim: Statement
    changes: TargetWrites
    forget_files: list[Statement]
    record_files: Statement | None
    record_boundary: list[Statement]
    owe_post_sql: Statement | None
    record_load: Statement

    @property
    def records(self) -> list[Statement]:
        recorded = [self.record_files, *self.record_boundary, self.owe_post_sql, self.record_load]
        return [*self.forget_files, *filter(None, recorded)]


@dataclass(frozen=True)
class Script:
    plan: Plan
    dialect: Dialect
    pre_sql: list[Statement]
    land: list[Statement]
    judge: list[Statement]
    boundary: BoundaryScript | None  # under a watermark
    count_landed: Statement
    count: Statement
    winners: list[Statement]
    create_rejects: list[Statement]
    alter_rejects: list[Statement]
    begin: Statement
    write_rejects: Statement
    targets: list[TargetScript]
    record_run: Statement
    commit: Statement
    clean: list[Statement]
    post_sql: list[Statement]
    intent: IntentScript | None  # in place of `begin` and `commit`, on an engine with no transactions

    def text(self, *, alters: bool = False) -> str:
        """The whole job, in the order that it runs. ALTERs depend on the day's tables."""
        job = self.plan.job
        lines = [
            f"{first_words(job.name, self.dialect.name)} {job.origin.file}.",
            job.description.strip(),
            "A run fills in the placeholders, such as ${run_id}.",
        ]
        parts = ["".join(map(as_comment, lines))]
        for heading, statements in self._sections(alters=alters):
            if statements:
                parts.append(f"-- {f'==== {heading} ':=<76}\n")
                parts += [as_text(statement.shown(), statement.comment) for statement in statements]
        return "\n".join(parts)

    def prepare(
        self, *, alters: bool = True, forgets: Sequence[bool] | None = None
    ) -> Iterator[tuple[int, Statement]]:
        """The DDL, each with the position of its target. A schema is created once."""
        seen: set[str] = set()
        for position, statement in self._prepare(
            alters=alters, forgets=forgets or [True] * len(self.targets)
        ):
            if not (statement.schema_of and statement.sql in seen):
                seen.add(statement.sql)
                yield position, statement

    def _prepare(self, *, alters: bool, forgets: Sequence[bool]) -> Iterator[tuple[int, Statement]]:
        for position, (target, forget) in enumerate(zip(self.targets, forgets, strict=True)):
            statements = [
                *filter(None, [target.register]),
                *([target.forget] if forget and target.create else []),
                *target.create,
            ]
            yield from ((position, statement) for statement in statements + (target.alter if alters else []))
        yield from (
            (0, statement) for statement in self.create_rejects + (self.alter_rejects if alters else [])
        )

    def _sections(self, *, alters: bool) -> list[tuple[str, list[Statement]]]:
        prepare = [statement for _, statement in self.prepare(alters=alters)]
        ledger, job = self.dialect.ledger, self.plan.job
        settle = [settle_post_sql(ledger, self.plan.project, job)] if self.post_sql else []
        return [
            ("pre_sql", self.pre_sql),
            (_LEDGER, ledger.create() if self.boundary else []),
            ("Land", self.land),
            ("Judge", self.judge),
            (
                "Count",
                [
                    *([self.boundary.count] if self.boundary else []),
                    self.count_landed,
                    self.count,
                    *self.winners,
                ],
            ),
            *(self._stepwise(self.intent, prepare) if self.intent else self._transaction(prepare)),
            ("Clean up", self.clean),
            ("post_sql", [*self.post_sql, *settle]),
        ]

    @property
    def create_ledger(self) -> list[Statement]:
        """Before the first write, unless landing needed it."""
        return [] if self.boundary else self.dialect.ledger.create()

    def _transaction(self, prepare: list[Statement]) -> list[tuple[str, list[Statement]]]:
        write = [target.claim for target in self.targets] + [self.write_rejects]
        record: list[Statement] = []
        for target in self.targets:
            write += [*filter(None, [target.changes.count]), *target.changes.clear, *target.changes.write]
            record += target.records
        if self.dialect.capabilities.transactional_ddl:
            prepare.insert(0, self.begin)
        else:
            write.insert(0, self.begin)
        return [
            (_LEDGER, self.create_ledger),
            ("Prepare", prepare),
            ("Write", write),
            ("Record and commit", [*record, self.record_run, self.commit]),
        ]

    def _stepwise(self, intent: IntentScript, prepare: list[Statement]) -> list[tuple[str, list[Statement]]]:
        lock = LockSql(self.dialect.sql)
        counts: list[Statement | None] = []
        write: list[Statement] = []
        record: list[Statement] = []
        for target in self.targets:
            changes, audit = target.changes, target.changes.audit
            assert audit is not None
            counts += dict.fromkeys([changes.count, audit.size, audit.kept])
            write += [*changes.clear, *changes.write, audit.held]
            record += [target.forget] if self.plan.full_refresh else []
            record += [*target.records, target.claim]
        return [
            ("Lock", [lock.take()]),
            (_LEDGER, self.create_ledger),
            ("Prepare", [*intent.read_versions, *prepare]),
            ("Record the intent", [*filter(None, counts), intent.record]),
            ("Write, one table at a time", [*write, self.write_rejects, intent.count_rejects]),
            ("Record", [*record, self.record_run, intent.drop, lock.release()]),
        ]


def first_words(job: str, dialect: str) -> str:
    """How a compiled file begins, and so is told from a person's own."""
    return f"{job}, for {dialect}. Compiled by Loadstone from"


def compile_script(plan: Plan, dialect: Dialect, relations: Sequence[Relation] = ()) -> Script:
    """`relations` describe a table or query source. Raises ProjectError for all that the engine refuses."""
    job, sql, tables = plan.job, dialect.sql, dialect.ledger.tables
    expressions = dialect.expressions(job.place())
    judge, landing = dialect.judge(plan, expressions, dialect.row_steps), dialect.landing(plan, expressions)
    writes = dialect.writes(judge, landing)
    land = landing.land_files() if plan.reads_files else landing.land_tables(relations)
    boundary = BoundarySql(landing, dialect.ledger, relations).script() if plan.landing.watermark else None
    targets = []
    for position, write in enumerate(plan.writes):
        with expressions.refusing_at(job.place("target", position)):
            targets.append(_target_script(plan, dialect, writes, write, boundary))
    script = Script(
        plan=plan,
        dialect=dialect,
        pre_sql=hook_statements(job, "pre_sql", expressions),
        land=[*land, *([boundary.land] if boundary else [])],
        judge=[*dialect.row_steps.setup(plan), *landing.judge(judge.query(landing.landed))],
        boundary=boundary,
        count_landed=landing.count_landed(),
        count=judge.counts(landing.judged),
        winners=writes.winners(),
        create_rejects=tables.prepare_rejects(plan),
        alter_rejects=tables.alter_rejects(plan),
        begin=sql.statement("begin", "All that follows is committed together, or not at all."),
        write_rejects=writes.rejects(),
        targets=targets,
        record_run=dialect.ledger.record_run(plan.project, job.name, job.reject_table),
        commit=sql.statement("commit"),
        clean=landing.clean(),
        post_sql=hook_statements(job, "post_sql", expressions),
        intent=None if dialect.capabilities.transactions else intent_script(landing, dialect.ledger),
    )
    if refusals := [*_past_limits(plan, dialect), *expressions.refusals]:
        raise ProjectError(refusals)
    return script


def _target_script(
    plan: Plan, dialect: Dialect, writes: WriteSql, write: Write, boundary: BoundaryScript | None
) -> TargetScript:
    ledger, table = dialect.ledger, write.target.table
    owner = Owner(plan.project, plan.job.name, table)
    reads_all = plan.reads_files and (plan.job.reads_all_files or plan.full_refresh)
    is_first, owed = write is plan.writes[0], "post_sql is owed from here on, until it has run."
    return TargetScript(
        register=ledger.register(table),
        forget=ledger.clear(table, "Only where the target is created or fully refreshed: clear its record."),
        create=ledger.tables.prepare_target(plan, write),
        alter=ledger.tables.alter_target(write),
        claim=ledger.claim(table),
        changes=writes.target(write),
        forget_files=[ledger.forget_files(owner)] if reads_all else [],
        record_files=ledger.record_files(owner) if plan.reads_files else None,
        record_boundary=boundary.record if boundary and is_first else [],
        owe_post_sql=ledger.record_post_sql(owner, owed) if plan.job.post_sql and is_first else None,
        record_load=ledger.record_load(owner),
    )


def settle_post_sql(ledger: LedgerSql, project: str, job: Job) -> Statement:
    return ledger.record_post_sql(Owner(project, job.name, job.target.table), "Record how post_sql ended.")


def hook_statements(job: Job, key: str, expressions: Expressions) -> list[Statement]:
    statements = []
    for position, hook in enumerate(getattr(job, key)):
        with expressions.refusing_at(job.place(key, position)):
            statements += [
                Statement(finish(sql)) for sql in expressions.transpiler.statements(hook, job.sql_dialect)
            ]
    return statements


def _past_limits(plan: Plan, dialect: Dialect) -> Iterator[Diagnostic]:
    limits, job, name = dialect.capabilities, plan.job, dialect.name
    # The work table holds a value and a text for most columns.
    width = len(plan.columns) + sum(column.text is not None for column in plan.columns) + len(REJECT_COLUMNS)
    if width > limits.max_columns:
        message = f"judging these columns takes {width:,} in all, and {name} allows {limits.max_columns:,}"
        yield Diagnostic(message, job.place("columns"), "list those that you need, under `inherit: none`")
    for column in plan.columns:
        if len(text_column(column.name)) > limits.max_name_length:
            message = f"the name `{column.name}` is too long for {name}"
            yield Diagnostic(message, job.place("columns", column.name), "give it a shorter one, with `from`")
