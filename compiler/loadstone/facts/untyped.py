"""Columns that have had no value. A table has them as text, until their first values give them a type."""

from collections.abc import Mapping, Sequence

from loadstone.datatypes import TEXT
from loadstone.dialects.trees import select
from loadstone.errors import JobError, listing
from loadstone.names import SourcePath
from loadstone.plan.model import Plan
from loadstone.project.job import Target
from loadstone.schema.model import TargetLayout
from loadstone.warehouses.session import Session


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
            column.name for column in session.warehouse.describe(layout.table) or () if column.type == TEXT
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
    if paths and plan.reads_files:
        judged = session.dialect.landing(plan, session.dialect.expressions(plan.job.place())).judged
        if late := _filled(session, judged, [*paths]):
            raise LateValuesError({name: paths[name] for name in late})


def _filled(session: Session, table: str, names: Sequence[str]) -> list[str]:
    """Those of these columns that hold a value."""
    sql, functions = session.dialect.sql, session.dialect.functions
    counts = (sql.alias(functions.count(sql.column(name)), f"c{at}") for at, name in enumerate(names))
    (row,) = session.read(sql.selection(select(counts, table))).rows
    return [name for name, count in zip(names, row.values(), strict=True) if count]
