"""What a user may forbid a run: a source that differs from its schema file or table, and creating tables."""

from collections.abc import Iterator

from loadstone.core.errors import JobError, listing
from loadstone.model.job import Job
from loadstone.planning.resolve import Resolved
from loadstone.schema.matching import is_whole_column, listed_name
from loadstone.schema.model import Schema, TargetLayout
from loadstone.sources.base import PriorSchema


def check_frozen(job: Job, resolved: Resolved, prior: PriorSchema) -> list[str]:
    """Raises where the source differs. Gives a warning where there is nothing to hold it against."""
    infer, layout = f"Run `loadstone infer {job.name}`", resolved.schema.targets[0]
    if prior.saved:
        differences, what = list(resolved.differences), f"schemas/{job.name}.yml"
    elif layout.exists:
        differences, what = list(_differences(job, resolved.schema, layout, prior)), str(layout.table)
        infer += " to accept the source as it is"
    else:
        return [f"--frozen checked nothing, as there is no schema file and no table yet. {infer}"]
    if differences:
        raise JobError(f"--frozen, and {what} differs: {'; '.join(differences)}. {infer}")
    return []


def _differences(job: Job, schema: Schema, layout: TargetLayout, prior: PriorSchema) -> Iterator[str]:
    remembered = {column.name: column for column in prior.remembered}
    in_table = {name for name in layout.columns if name not in layout.added}
    used = [column for column in schema.columns if column.listed_as or column.name in in_table]
    # What an earlier run saw and left out is not new. Before any, `inherit: none` leaves out all.
    accounted = {*remembered, *(column.name for column in used), *(c.field.column for c in used if c.field)}
    offered = [*schema.source, *(column.name for column in schema.columns)]
    new = [name for name in dict.fromkeys(offered) if name not in accounted]
    if new and (remembered or job.inherit != "none"):
        yield f"the source has new columns: {listing(new)}"
    if job.inherits_from == "source":
        expected = [
            name for name, column in remembered.items() if is_whole_column(column) and not column.skip
        ]
        filled = {listed_name(layout.columns[name].name) for name in in_table}
        unfilled = (listed_name(column.name) for column in layout.existing if column.default is None)
        gone = [name for name in expected if name not in schema.source]
        gone += [] if remembered else [name for name in unfilled if name not in filled]
        gone += [name for name, column in schema.source.items() if column.lacked_by and name in accounted]
        if gone:
            yield f"the source lacks the columns {listing(dict.fromkeys(gone))}"


def check_tables_may_be_created(job: Job, schema: Schema) -> None:
    absent = [target for target, layout in zip(job.targets, schema.targets, strict=True) if not layout.exists]
    forbidden = [target.table for target in absent if not target.create]
    forbidden += [job.reject_table] if schema.rejects is None and not job.rejects.create else []
    if forbidden:
        raise JobError(f"{forbidden[0]} does not exist, and `create: false` forbids creating it")
