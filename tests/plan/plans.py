"""Plans a job against a schema that is written out, so that no file or warehouse is read."""

from dataclasses import replace

import pytest

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import Origin, ProjectError
from loadstone.model.job import Column, Job
from loadstone.plan.model import Derive
from loadstone.plan.operations import ListFailures
from loadstone.plan.planner import make_plan
from loadstone.schema.model import (
    EffectiveColumn,
    Field,
    Schema,
    SourceColumn,
    TableColumn,
    TargetLayout,
    system_columns,
)

FILES = {"files": ["data/*.csv"]}
TABLE = {"table": ["raw.orders"]}


def job_of(*, source=FILES, target=None, **settings):
    """`target` holds the settings of one target, or is a list with those of each."""
    targets = target if isinstance(target, list) else [target or {}]
    targets = [{"table": f"main.t{number}", **each} for number, each in enumerate(targets)]
    return Job.model_validate(
        {"name": "j", "origin": Origin("jobs/j.yml"), "source": source, "target": targets, **settings}
    )


def schema_of(job, has=("id", "name"), leaves=(), explodes=()):
    """The source `has` these columns, and `leaves` inside them. A column is text unless it has a type."""
    source = [each if isinstance(each, SourceColumn) else SourceColumn(each, each) for each in has]
    fields = {each.name: Field(each.name, (each.name,), each.type) for each in source}
    fields |= {leaf.name: leaf for leaf in leaves}
    columns = tuple(_column(job, name, fields) for name in dict.fromkeys([*fields, *job.columns]))
    in_table = {column.name: TableColumn(column.name, column.type) for column in columns}
    in_table |= {name: TableColumn(name, datatype) for name, datatype in system_columns(job.target).items()}
    layouts = tuple(TargetLayout(target.table, False, in_table) for target in job.targets)
    return Schema(columns, {each.name: each for each in source}, fields, tuple(explodes), layouts, None, ())


def _column(job, name, fields):
    settings = job.columns.get(name, Column())
    field = None if settings.sql or settings.is_constant else fields[settings.source or name]
    datatype = settings.type or (field and field.type) or TEXT
    listed_as = name if name in job.columns else None
    column = EffectiveColumn(name, datatype, "job" if settings.type else "guess", settings, field, listed_as)
    if job.flatten and field and field.is_flattened:
        return replace(column, on_misfit={"try": "null", "strict": "fail"}.get(job.flatten.cast, "reject"))
    return column


def plan_of(*, has=("id", "name"), leaves=(), explodes=(), full_refresh=False, **settings):
    job = job_of(**settings)
    return make_plan("p", job, schema_of(job, has, leaves, explodes), full_refresh=full_refresh)


def mistakes_of(**settings):
    with pytest.raises(ProjectError) as raised:
        plan_of(**settings)
    return [(mistake.message, mistake.fix) for mistake in raised.value.diagnostics]


def derived(plan):
    """Each column that the plan derives, with its operation, in their order."""
    steps = (step for step in plan.steps if isinstance(step, Derive))
    return {name: operation for step in steps for name, operation in step.columns.items()}


def failures(plan, lists=None):
    """Those that reject a row, by column and rule."""
    operations = [derived(plan)[name] for name in (plan.verdict.failures if lists is None else lists)]
    assert all(isinstance(operation, ListFailures) for operation in operations)
    return {(each.column, each.rule): each for operation in operations for each in operation.failures}
