"""Whether a history can carry on from versions that it has not written itself."""

from loadstone.core.errors import JobError, plural
from loadstone.engines.session import Session
from loadstone.model.job import Target
from loadstone.plan.operations import Constant
from loadstone.schema.matching import find_name
from loadstone.schema.model import VALID_FROM, VALID_TO, TargetLayout
from loadstone.sql.trees import all_of, any_of, binary, call, is_null, is_present, over, select, when

_FAR_END = "2999-01-01"  # From here on, an end is someone's way to write that there is none.


def check_versions(session: Session, target: Target, layout: TargetLayout) -> None:
    """A version is known by its key and start. With `order_by`, its end is worked out anew from the next."""
    sql, functions = session.dialect.sql, session.dialect.functions
    names = [VALID_FROM, VALID_TO, *(find_name(word, layout.columns) or "" for word in target.key)]
    # A dry run may only foresee the table.
    if {*names} - (layout.columns.keys() - layout.added) or not session.connection.describe(layout.table):
        return
    since, until, *key = (layout.columns[name] for name in names)
    parts = [part for each in key for part in functions.identity(sql.column(each.name), each.type)]
    values = {"starts": sql.column(since.name), "ends": sql.column(until.name)}
    values["next_starts"] = over(call("LEAD", values["starts"]), parts, [values["starts"]])
    has_key = all_of(*(is_present(sql.column(each.name)) for each in key))
    versions = select(map(sql.alias, values.values(), values), sql.table(layout.table), has_key)
    start, end, following = map(sql.column, values)
    faults = {
        f"no {VALID_FROM}": is_null(start),
        f"the same key and {VALID_FROM} as another": binary(start, "=", following),
        f"a far {VALID_TO} in place of NULL": binary(end, ">=", sql.constant(Constant(_FAR_END, until.type))),
    }
    if target.order_by:
        is_misplaced = any_of(binary(end, "<=", start), binary(end, ">", following))
        faults[f"a {VALID_TO} that is not after its own start, or is after the next"] = is_misplaced
    counts = (sql.alias(functions.count(when(test, 1)), f"c{at}") for at, test in enumerate(faults.values()))
    (row,) = session.read(sql.selection(select(counts, f"{sql.subquery(versions)} AS versions"))).rows
    counted = zip(faults, map(int, row.values()), strict=True)
    if found := [f"{plural(count, 'version')} with {what}" for what, count in counted if count]:
        raise JobError(
            f"a history cannot carry on from {layout.table}, which has {'; '.join(found)}. "
            "Mend those rows, or use --full-refresh"
        )
