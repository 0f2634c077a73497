"""Columns that have had no value. A table has them as text, until their first values give them a type."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import JobError, listing
from loadstone.core.names import SourcePath, normalize
from loadstone.engines.session import Session
from loadstone.model.job import Job, Target
from loadstone.plan.model import FILE_NUMBER, FILTERED, Plan
from loadstone.plan.pipeline import words_in
from loadstone.schema.hints import MAKE_TEXT
from loadstone.schema.model import EffectiveColumn, Schema, TargetLayout
from loadstone.sql.trees import Node, all_of, binary, number, select


class LateValuesError(Exception):
    """These columns have values, although their sample had none. The job is to be planned again."""

    def __init__(self, columns: Mapping[str, SourcePath]) -> None:
        super().__init__(listing(columns))
        self.columns = columns


def staying_text(session: Session, target: Target, layout: TargetLayout) -> tuple[list[str], list[str]]:
    """Which of a table's untyped columns cannot be given a type after all, and warnings."""
    if filled := _filled(session, session.dialect.sql.table(layout.table), layout.untyped):
        return filled, []  # by another job, a hook or a person
    obstacle = session.dialect.ledger.tables.retype_obstacle(target, layout)
    if obstacle is None or not session.read(obstacle.query).rows:
        return [], []
    columns = [layout.columns[name] for name in layout.retyped]
    types = listing([f"`{name}: {layout.columns[name].type}`" for name in layout.retyped])
    warning = (
        f"{layout.table} keeps {listing(layout.retyped)} as text, as {obstacle.reason}. "
        f"With {types} under `columns`, the values are still checked and ordered by that type"
    )
    return [column.name for column in columns], [warning]


def check_still_untyped(session: Session, plan: Plan) -> None:
    """Just before the ALTER, which would drop whatever another run has written since this one was planned."""
    for layout in (layout for layout in plan.schema.targets if layout.retyped):
        texts = {
            column.name for column in session.connection.describe(layout.table) or () if column.type == TEXT
        }
        table = session.dialect.sql.table(layout.table)
        if not texts.issuperset(layout.untyped) or _filled(session, table, layout.untyped):
            raise JobError(
                f"{layout.table} changed while this run was about to give {listing(layout.retyped)} a type, "
                "so nothing was loaded. Run it again"
            )


def check_no_late_values(session: Session, plan: Plan) -> None:
    """Once the rows are judged. Looking for such values in every file would cost more than the load."""
    paths = {
        column.name: column.field.path for column in plan.schema.columns if column.is_untyped and column.field
    }
    if paths:
        judged = session.dialect.sql_of(plan).landing.judged
        is_kept = binary(session.dialect.sql.column(FILTERED), "=", number(0))
        if late := _filled(session, judged, [*paths], is_kept if FILTERED in plan.verdict.flags else None):
            raise LateValuesError({name: paths[name] for name in late})


def computed_with(job: Job, schema: Schema, late: Collection[str]) -> list[EffectiveColumn]:
    """The columns that were text to the job's SQL or checks so far, and that a guess is about to type."""
    if not (columns := _newly_guessed(schema, late)):
        return []
    named = {normalize(word) for _, text, _ in job.expressions for word in words_in(text, job)}
    return [column for column in columns if column.listed_as or normalize(column.name) in named]


def without_idle_retyping(session: Session, plan: Plan, failed_files: Collection[int]) -> Plan:
    """Once the rows are judged. A column stays untyped if no row that is to be written has a value in it."""
    if not (names := [column.name for column in _newly_guessed(plan.schema)]):
        return plan
    dialect, own = session.dialect, session.dialect.sql_of(plan)
    tests = [own.judge.is_accepted()]
    if failed_files:
        tests.append(
            dialect.sql.phrase(
                f"{{}} NOT IN ({', '.join(map(str, failed_files))})", dialect.sql.column(FILE_NUMBER)
            )
        )
    is_written = all_of(*tests) if any(test is not None for test in tests) else None
    idle = set(names).difference(_filled(session, own.landing.judged, names, is_written))
    if not idle:
        return plan
    inherited = []
    for column in plan.schema.inherited:
        tables = tuple(layout.table.key for layout in plan.schema.targets if column.name in layout.retyped)
        untyped = replace(column, type=TEXT, is_guessed=False, is_untyped=True, untyped_in=tables)
        inherited.append(untyped if column.name in idle else column)
    writes = tuple(replace(write, layout=_leaving(write.layout, idle)) for write in plan.writes)
    schema = replace(plan.schema, targets=tuple(write.layout for write in writes), inherited=tuple(inherited))
    return replace(plan, schema=schema, writes=writes)


def retyping_warnings(schema: Schema) -> list[str]:
    """Others may read the table, and take these columns for text. A type that the user gave is no news."""
    found = {column.name for column in schema.columns if column.origin in ("guess", "source")}
    warnings = []
    for layout in schema.targets:
        if names := [name for name in layout.retyped if name in found]:
            changes = listing([f"`{name}` to {layout.columns[name].type}" for name in names])
            warnings.append(
                f"{layout.table} has its first values in columns that were text, and is altered: {changes}. "
                f"To keep one as text, {MAKE_TEXT}"
            )
    return warnings


def _newly_guessed(schema: Schema, late: Collection[str] = ()) -> list[EffectiveColumn]:
    names = {*late, *(name for layout in schema.targets for name in layout.retyped)}
    return [c for c in schema.columns if c.name in names and c.origin == "guess" and not c.type.is_text]


def _leaving(layout: TargetLayout, names: Collection[str]) -> TargetLayout:
    """The layout that leaves these columns as they are."""
    existing = {column.name: column for column in layout.existing}
    left = {name: existing[layout.columns[name].name] for name in layout.retyped if name in names}
    retyped = tuple(name for name in layout.retyped if name not in left)
    return replace(layout, columns={**layout.columns, **left}, retyped=retyped)


def _filled(session: Session, table: str, names: Sequence[str], where: Node | None = None) -> list[str]:
    """Those of these columns that hold a value."""
    sql, functions = session.dialect.sql, session.dialect.functions
    counts = (sql.alias(functions.count(sql.column(name)), f"c{at}") for at, name in enumerate(names))
    (row,) = session.read(sql.selection(select(counts, table, where))).rows
    return [name for name, count in zip(names, row.values(), strict=True) if count]
