"""Holds the effective schema against the tables that it is written to."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from loadstone.core.datatypes import TEXT, TIMESTAMP, VARIANT, DataType, Kind
from loadstone.core.errors import JobError, listing
from loadstone.core.names import free_name, normalize
from loadstone.model.job import Job, Target, split_order
from loadstone.schema.evolving import as_own, holds, is_widening, with_types
from loadstone.schema.matching import find_name, listed_name
from loadstone.schema.model import (
    VALID_FROM,
    VALID_TO,
    EffectiveColumn,
    TableColumn,
    TargetLayout,
    system_columns,
)


class ExistingTable:
    """A table's columns, by the names that a job knows them by."""

    def __init__(
        self, columns: Sequence[TableColumn], untyped: Iterable[str] = (), system: Collection[str] = ()
    ) -> None:
        """`untyped` names the columns that Loadstone made text, as they had no value."""
        self.described = tuple(columns)
        # Kept apart, or a source's `line` would be taken for `_line`.
        self.system = {column.name.lower(): column for column in columns if column.name.lower() in system}
        self.columns: dict[str, TableColumn] = {}
        for column in (column for column in columns if column.name.lower() not in system):
            self.columns[free_name(listed_name(column.name) or "column", self.columns)] = column
        self._by_normal_form = {normalize(name): column for name, column in reversed(self.columns.items())}
        # One that a person has altered since is theirs.
        self.untyped = {
            column.name
            for column in filter(None, map(self.columns.get, untyped))
            if column.type == TEXT and not column.is_narrower and not column.default
        }

    def find(self, name: str) -> TableColumn | None:
        return self.columns.get(name) or self._by_normal_form.get(name)


def new_column_policy(job: Job, target: Target) -> str:
    return target.on_new_column or ("ignore" if job.inherits_from == "target" else "add")


def lay_out(
    job: Job,
    target: Target,
    table: ExistingTable | None,
    columns: Sequence[EffectiveColumn],
    unread: Sequence[str],
    *,
    is_refreshed: bool = False,
) -> tuple[TargetLayout, list[str]]:
    """The target's layout, and warnings. `unread` are source columns that the effective schema leaves out."""
    own = system_types(target, {column.name: column.type for column in columns})
    if table is None:
        fresh = {column.name: TableColumn(column.name, column.type) for column in columns}
        return TargetLayout(target.table, exists=False, columns=fresh | _system(target, {}, own)), []
    present: dict[str, TableColumn] = {}
    lacking: list[EffectiveColumn] = []
    retyped: list[str] = []
    names = {column.name for column in columns}
    for column in columns:
        found = table.find(column.name)
        # `id` may stand for the table's `_id`, but not where the job has an `_id` too.
        if found and (column.name in table.columns or listed_name(found.name) not in names):
            if found.name in table.untyped and not column.type.is_text:
                found = TableColumn(found.name, column.type, is_partition=found.is_partition)
                retyped.append(column.name)
            _check_fit(target, column, found, is_refreshed=is_refreshed)
            present[column.name] = found
        elif not column.is_absent and not (column.listed_as and job.inherits_from == "target"):
            lacking.append(column)
    new = listing([*(column.name for column in lacking), *unread])
    policy = new_column_policy(job, target)
    if new and policy == "fail":
        raise JobError(f"{target.table} lacks the source's columns {new}, and on_new_column is `fail`")
    # A history's bounds have the type of its `order_by`, and change with it.
    bounds = {name: own[name] for name in (VALID_FROM, VALID_TO) if is_refreshed and name in own}
    existing, system = table.described, _system(target, table.system, own, bounds)
    untyped = tuple(column.name for column in existing if column.name in table.untyped)
    added = {column.name: TableColumn(column.name, column.type) for column in lacking if policy == "add"}
    new_names = (*added, *(name for name in system if name not in table.system))
    layout = TargetLayout(
        target.table, True, present | added | system, new_names, existing, untyped, tuple(retyped)
    )
    wanted = {column.name: column.type for column in columns if column.name in present}
    layout = with_types(layout, wanted | bounds, is_refreshed=is_refreshed)
    warning = (
        f"{target.table} lacks the columns {new}, so they are not loaded; `on_new_column: add` adds them"
    )
    unordered = [find_name(split_order(entry)[0], names - layout.columns.keys()) for entry in target.order_by]
    if any(unordered) and target.write_mode.updates_rows:
        warning += ". Without it `order_by` holds only within a run, so a late row overwrites a newer one"
    return layout, [warning] if new and policy != "add" else []


def system_types(target: Target, types: Mapping[str, DataType]) -> dict[str, DataType]:
    """Of the columns that Loadstone adds to those of these types."""
    ordered = (types.get(find_name(split_order(entry)[0], types) or "") for entry in target.order_by[:1])
    moment = next(
        (each for each in ordered if each and each.kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ)), TIMESTAMP
    )
    return system_columns(target, moment)


def _system(
    target: Target,
    held: Mapping[str, TableColumn],
    wanted: Mapping[str, DataType],
    changing: Collection[str] = (),
) -> dict[str, TableColumn]:
    for name, found in held.items():
        fits = found.type.is_text if wanted[name].is_text else found.type.holds(wanted[name])
        if not fits and not (name in changing and found.type.is_temporal):
            raise JobError(
                f"{target.table}.{found.name} is {found.native or found.type}, and this job writes a "
                f"{wanted[name]} there. Alter or rename that column"
            )
    return {name: as_own(held.get(name), name, datatype) for name, datatype in wanted.items()}


def check_reject_table(job: Job, table: ExistingTable, columns: Sequence[EffectiveColumn]) -> None:
    """A column of another type would change or refuse the very values that it is there to keep."""
    for column in columns:
        if (found := table.columns.get(column.name)) and not found.type.is_text:
            raise JobError(
                f"{job.reject_table}.{found.name} is {found.native or found.type}, and a reject table keeps "
                "values as text. Alter the table, or name another in `rejects.table`"
            )


def _check_fit(target: Target, column: EffectiveColumn, found: TableColumn, *, is_refreshed: bool) -> None:
    """Raises unless the table's column holds the values, or may be given their type."""
    listed = f"list `{column.name}: {found.type}` under `columns`"
    if holds(found, column.type):
        # A listed number or time promises more than that each value is tried against a native type.
        if not found.is_narrower or column.origin != "job" or column.type.is_text or column.type == VARIANT:
            return
        mend = "Alter the table, or leave its type out"
    elif is_refreshed:
        return
    elif not is_widening(found, column.type):
        mend = f"--full-refresh changes the type and loads all rows again. Or {listed}"
    elif target.on_type_change == "fail":
        mend = f"on_type_change is `fail`, so alter the table, use --full-refresh, or {listed}"
    else:
        return
    raise JobError(
        f"{target.table}.{found.name} is {found.native or found.type}, which cannot hold every "
        f"{column.type} (the type from the {column.origin}). {mend} to reject the values that do not fit"
    )
