"""A plan becomes a script: the one list of steps that `compile` prints and `run` executes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import inf

from loadstone.core.errors import Diagnostic, ProjectError
from loadstone.plan.model import REJECT_COLUMNS, Plan, text_column
from loadstone.sql.boundary import BoundarySql
from loadstone.sql.commit import creating
from loadstone.sql.dialect import Dialect
from loadstone.sql.hooks import compile_hooks, settle_post_sql
from loadstone.sql.landing import Relation
from loadstone.sql.ledger import ledger_table
from loadstone.sql.statement import Statement
from loadstone.sql.steps import Phase, Role, Step, shared_step, steps_of
from loadstone.sql.writes import TargetWrites


class Form(Enum):
    """What becomes of the named functions."""

    CALLED = auto()
    EXPANDED = auto()
    SENT = auto()  # called where a run defines them, and else expanded

    def has_calls(self, dialect: Dialect) -> bool:
        return self is Form.CALLED or (self is Form.SENT and not dialect.definitions.why_expanded)


@dataclass(frozen=True)
class Script:
    plan: Plan
    dialect: Dialect
    steps: Sequence[Step]
    targets: Sequence[TargetWrites]  # what each target's counts must be
    tie_sample: Statement | None  # only a run that doubts the rows at its watermark asks this
    relations: Sequence[Relation]
    form: Form
    functions: Mapping[str, Statement]  # the definition of each that it calls
    sql_warnings: Sequence[str] = ()  # where the user's own SQL may mean something else here

    @property
    def has_calls(self) -> bool:
        return self.form.has_calls(self.dialect)

    def in_form(self, form: Form) -> "Script":
        if form.has_calls(self.dialect) == self.has_calls:
            return self
        return compile_script(self.plan, self.dialect, self.relations, form)

    @property
    def warnings(self) -> list[str]:
        return [*self.sql_warnings, *self.plan.schema.warnings]

    def statements(self, kind: Phase | Role) -> list[Statement]:
        return [step.statement for step in self.steps if kind in (step.phase, step.role)]

    @property
    def landing(self) -> Sequence[Step]:
        """The steps that give each record its verdict, and count the records."""
        return self.steps[self._first(Phase.LAND) : self._first(Role.COUNT_VERDICTS)]

    @property
    def commit(self) -> Sequence[Step]:
        """All that follows the count of the verdicts, but for the clean-up."""
        return self.steps[self._first(Role.COUNT_VERDICTS) + 1 : self._first(Phase.CLEAN)]

    @property
    def clean(self) -> list[Statement]:
        return self.statements(Phase.CLEAN)

    def _first(self, kind: Phase | Role) -> int:
        return next(at for at, step in enumerate(self.steps) if kind in (step.phase, step.role))


def compile_script(
    plan: Plan, dialect: Dialect, relations: Sequence[Relation] = (), form: Form = Form.SENT
) -> Script:
    """`relations` describe a table or query source. Raises ProjectError for all that the engine refuses."""
    job, ledger = plan.job, dialect.ledger
    writes = dialect.sql_of(plan, None if form.has_calls(dialect) else ())
    expressions, judge, landing = writes.expressions, writes.judge, writes.landing
    if relations or plan.landing.is_in_place:
        land, shared = landing.land_tables(relations) if relations else landing.land_in_place(), ""
    else:
        land, shared = landing.land_files(), landing.shared_landing
    boundary = BoundarySql(landing, ledger, relations).script() if plan.landing.watermark else None
    commit = dialect.commit(landing, writes, ledger, boundary.record if boundary else ())

    def hooks(key: str) -> list[Statement]:
        return [hook.statement for hook in compile_hooks(job, expressions, key)]

    judging: list[Statement] = []
    with expressions.refusing_at(job.place("columns")):
        judging = landing.judge(*judge.query(landing.landed))
    counts = [
        *steps_of(Phase.COUNT, [boundary.count] if boundary else (), Role.COUNT_TIES),
        Step(Phase.COUNT, landing.count_landed(), Role.COUNT_LANDED),
        Step(Phase.COUNT, judge.counts(landing.judged), Role.COUNT_VERDICTS),
    ]
    functions = dict(sorted(expressions.calls.used.items()))
    steps = [
        *steps_of(Phase.PRE_SQL, hooks("pre_sql")),
        *(creating(ledger) if boundary else ()),
        *steps_of(Phase.LAND, _defining(dialect, functions), Role.DEFINE),
        *steps_of(Phase.LAND, land, shared=shared),
        *steps_of(Phase.LAND, [boundary.land] if boundary else ()),
        *steps_of(Phase.JUDGE, judging),
        *counts,
        # No target's own, but only a write to one needs them.
        *steps_of(Phase.COUNT, writes.winners(), Role.PICK_WINNERS, target=0),
        *commit.steps(transactional_ddl=dialect.capabilities.transactional_ddl),
        *steps_of(Phase.CLEAN, landing.clean_stages()),
        *steps_of(
            Phase.CLEAN, (landing.drop(table) for each in commit.targets for table in each.work_tables)
        ),
        *steps_of(Phase.CLEAN, landing.clean(), shared=landing.shared_cleaning),
    ]
    if post_sql := hooks("post_sql"):
        steps += steps_of(Phase.POST_SQL, post_sql)
        steps.append(
            shared_step("settle_post_sql", Phase.POST_SQL, settle_post_sql(ledger, plan.project, job))
        )
    if refusals := [*_past_limits(plan, dialect), *expressions.refusals]:
        raise ProjectError(refusals)
    warnings = expressions.warnings(job, relations[0].inputs if relations else {})
    return Script(
        plan,
        dialect,
        steps,
        commit.targets,
        boundary.sample if boundary else None,
        relations,
        form,
        functions,
        warnings,
    )


def _defining(dialect: Dialect, functions: Mapping[str, Statement]) -> list[Statement]:
    if functions and dialect.definitions.needs_schema:
        return [dialect.ledger.tables.create_schema(ledger_table("function")), *functions.values()]
    return [*functions.values()]


def _past_limits(plan: Plan, dialect: Dialect) -> Iterator[Diagnostic]:
    limits, job, name = dialect.capabilities, plan.job, dialect.name
    # The work table holds a value and a text for most columns.
    width = len(plan.columns) + sum(column.text is not None for column in plan.columns) + len(REJECT_COLUMNS)
    if width > limits.max_columns:
        message = f"judging these columns takes {width:,} in all, and {name} allows {limits.max_columns:,}"
        yield Diagnostic(message, job.place("columns"), "list those that you need, under `inherit: none`")

    def is_cut(word: str) -> bool:
        return len(word.encode()) > (limits.max_name_bytes or inf)

    tables = [job.reject_table, *(each for t in job.targets for each in (t.table, t.change_log) if each)]
    for table in (table for table in tables if any(map(is_cut, table.parts))):
        message = f"the name {table} is too long for {name}, which keeps {limits.max_name_bytes} bytes"
        yield Diagnostic(message, job.place("target"), "shorten the target's name")
    for column in plan.columns:
        if column.name in limits.reserved_columns:
            message = f"every table on {name} has a column `{column.name}` of its own"
            yield Diagnostic(message, job.place("columns", column.name), "give it another name, with `from`")
        if len(text_column(column.name)) > limits.max_name_length or is_cut(column.name):
            message = f"the name `{column.name}` is too long for {name}"
            yield Diagnostic(message, job.place("columns", column.name), "give it a shorter one, with `from`")
