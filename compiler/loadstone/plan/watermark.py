"""How a watermark's values are compared, and what tells the rows at one value apart."""

from contextlib import suppress

from sqlglot import exp
from sqlglot.errors import SqlglotError

from loadstone.core.datatypes import DOUBLE, MAX_PRECISION, decimal
from loadstone.core.errors import listing, suggest
from loadstone.core.names import normalize
from loadstone.model.job import Job
from loadstone.plan.misfits import drops_marks
from loadstone.plan.model import Watermark
from loadstone.plan.operations import Convert, PlainNumber
from loadstone.plan.pipeline import Pipeline, parsed, words_in
from loadstone.plan.values import ValuePlanner
from loadstone.schema.fields import find_source_column
from loadstone.schema.matching import find_name
from loadstone.schema.model import Schema

_VOLATILE = (
    *(exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.CurrentTimestampLTZ, exp.Localtimestamp),
    *(exp.Rand, exp.Uuid),
)
_VOLATILE_CALLS = {
    *("now", "get_current_timestamp", "transaction_timestamp", "getutcdate", "sysutcdatetime"),
    *("uuidv4", "uuidv7", "nextval"),
}


def plan_watermark(pipeline: Pipeline, values: ValuePlanner, schema: Schema) -> Watermark | None:
    job, source, columns = pipeline.job, schema.source, values.columns
    if (word := job.source.watermark) is None:
        return None
    listed, place = columns.get(find_name(word, columns) or ""), job.place("source", "watermark")
    name = find_source_column(word, source) or (listed.field.column if listed and listed.field else None)
    if name is None:
        pipeline.mistake(f"the source has no column `{word}`", place, suggest(word.lower(), source))
        return None
    if lacking := source[name].lacked_by:
        pipeline.mistake(f"{lacking[0]} has no column `{word}`", place, "read it in a job of its own")
        return None
    own_type, convert, plain, typed_by = source[name].type, None, None, None
    if own_type and own_type.is_text:
        stacked = source[name].stacked_types
        typed = [
            column
            for column in columns.values()
            if column.field and not column.field.is_nested and column.field.column == name
        ]
        if column := next((column for column in typed if not column.type.is_text), None):
            convert, marks = (
                Convert(name, column.type, column.settings.format),
                column.settings.marked(job.source),
            )
            if drops_marks(column.type, marks, has_marks=source[name].has_marks):
                plain = PlainNumber(name, marks.decimal, marks.thousands)
        elif stacked and all(each.is_number for each in stacked):  # of which none holds the others
            exact = decimal(MAX_PRECISION, max(each.scale for each in stacked))
            convert = Convert(name, DOUBLE if DOUBLE in stacked else exact)
        elif not all(each.is_text for each in stacked):
            message = f"the watermark has several types in these tables: {listing(sorted(map(str, stacked)))}"
            pipeline.mistake(
                message, place, f"list `{name}` under `columns`, with a type that holds them all"
            )
        else:
            computed = (
                column.name
                for column in columns.values()
                if not column.type.is_text and find_name(name, words_in(column.settings.sql, job))
            )
            typed_by = next(computed, None)
    elif own_type and pipeline.source.is_copied:
        convert = Convert(name, own_type)
    read, unsteady = sorted({*values.texts, *values.typed} - {name}), _unsteady_columns(job)
    identity = tuple(column for column in read if normalize(source[column].header) not in unsteady)
    return Watermark(name, convert, identity, identity, plain, typed_by)


def _unsteady_columns(job: Job) -> set[str]:
    """The names that a job's query gives to values that may differ each time that one row is read.

    A job that matches keys loses nothing by taking such a row for new, so it leaves out only those that say
    nothing about the row.
    """
    names: set[str] = set()
    trees: list[exp.Expr] = []
    with suppress(SqlglotError):  # Another database's query need not be one that Loadstone can read.
        trees += parsed(job.source.query, job) if job.source.query else ()
    for tree in trees:
        is_union = tree.find(exp.SetOperation) is not None
        for alias in reversed(list(tree.find_all(exp.Alias))):  # A subquery's come before their users.
            calls = {call.name.lower() for call in alias.find_all(exp.Anonymous)}
            is_volatile = bool(alias.find(*_VOLATILE) or calls & _VOLATILE_CALLS)
            if alias.find(exp.Column, exp.AggFunc, exp.Window):
                inputs = {normalize(column.name) for column in alias.find_all(exp.Column)}
                varies = is_volatile or alias.find(exp.Window) or inputs & names
                is_unsteady = bool(varies) and not job.target.write_mode.matches_keys
            else:
                # A variable may have filled a constant. In a union, a constant tells the parts apart.
                is_unsteady = is_volatile or not is_union
            if is_unsteady:
                names.add(normalize(alias.alias))
    return names
