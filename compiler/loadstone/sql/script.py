"""A plan becomes a script: the one list of steps that `compile` prints and `run` executes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from loadstone.core.errors import Diagnostic, ProjectError
from loadstone.plan.model import REJECT_COLUMNS, Plan, text_column
from loadstone.sql.boundary import BoundarySql
from loadstone.sql.dialect import Dialect
from loadstone.sql.hooks import compile_hooks, settle_post_sql
from loadstone.sql.landing import Relation
from loadstone.sql.statement import Statement, as_comment, as_text
from loadstone.sql.steps import Phase, Role, Step, steps_of
from loadstone.sql.writes import TargetWrites


@dataclass(frozen=True)
class Script:
    plan: Plan
    dialect: Dialect
    steps: Sequence[Step]
    targets: Sequence[TargetWrites]  # what each target's counts must be
    tie_sample: Statement | None  # only a run that doubts the rows at its watermark asks this

    def text(self, *, alters: bool = False) -> str:
        job = self.plan.job
        lines = [
            f"{first_words(job.name, self.dialect.name)} {job.origin.file}.",
            job.description.strip(),
            "A run fills in the placeholders, such as ${run_id}.",
        ]
        parts = ["".join(map(as_comment, lines))]
        shown = (step for step in self.steps if alters or step.role is not Role.ALTER)
        for phase, steps in groupby(shown, lambda step: step.phase):
            parts.append(f"-- {f'==== {phase} ':=<76}\n")
            parts += [as_text(step.statement.shown(), step.statement.comment) for step in steps]
        return "\n".join(parts)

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


def first_words(job: str, dialect: str) -> str:
    """How a compiled file begins, and so is told from a person's own."""
    return f"{job}, for {dialect}. Compiled by Loadstone from"


def compile_script(plan: Plan, dialect: Dialect, relations: Sequence[Relation] = ()) -> Script:
    """`relations` describe a table or query source. Raises ProjectError for all that the engine refuses."""
    job, ledger, expressions = plan.job, dialect.ledger, dialect.expressions(plan.job.place())
    judge, landing = dialect.judge(plan, expressions, dialect.row_steps), dialect.landing(plan, expressions)
    writes = dialect.writes(judge, landing)
    land = landing.land_tables(relations) if relations else landing.land_files()
    boundary = BoundarySql(landing, ledger, relations).script() if plan.landing.watermark else None
    commit = dialect.commit(landing, writes, ledger, boundary.record if boundary else ())

    def hooks(key: str) -> list[Statement]:
        return [hook.statement for hook in compile_hooks(job, expressions, key)]

    steps = [
        *steps_of(Phase.PRE_SQL, hooks("pre_sql")),
        *steps_of(Phase.LEDGER, ledger.create() if boundary else ()),
        *steps_of(Phase.LAND, [*land, boundary.land] if boundary else land),
        *steps_of(Phase.JUDGE, [*dialect.row_steps.setup(plan), *landing.judge(judge.query(landing.landed))]),
        *steps_of(Phase.COUNT, [boundary.count] if boundary else (), Role.COUNT_TIES),
        Step(Phase.COUNT, landing.count_landed(), Role.COUNT_LANDED),
        Step(Phase.COUNT, judge.counts(landing.judged), Role.COUNT_VERDICTS),
        # No target's own, but only a write to one needs them.
        *steps_of(Phase.COUNT, writes.winners(), Role.PICK_WINNERS, target=0),
        *commit.steps(transactional_ddl=dialect.capabilities.transactional_ddl),
        *steps_of(Phase.CLEAN, landing.clean()),
    ]
    if post_sql := hooks("post_sql"):
        steps += steps_of(Phase.POST_SQL, [*post_sql, settle_post_sql(ledger, plan.project, job)])
    if refusals := [*_past_limits(plan, dialect), *expressions.refusals]:
        raise ProjectError(refusals)
    return Script(plan, dialect, steps, commit.targets, boundary.sample if boundary else None)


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
