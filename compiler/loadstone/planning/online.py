"""A job's source and tables, as its warehouse describes them."""

from loadstone.core.errors import JobError
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.planning.resolve import Describe, PriorSchema
from loadstone.schema.model import Schema
from loadstone.sources.base import TableSource
from loadstone.sql.generator import finish
from loadstone.sql.statement import Statement


def table_source(job: Job, known: PriorSchema, session: Session) -> TableSource:
    warehouse = session.warehouse
    if job.source.query is not None:
        query = session.bind(
            Statement(finish(session.dialect.transpiler.query(job.source.query, job.sql_dialect)))
        )
        return TableSource(job, [(None, warehouse.describe_query(query))], known.columns, session)
    described = []
    for table in job.source.table:
        if (columns := warehouse.describe(table)) is None:
            raise JobError(f"the source table {table} does not exist")
        described.append((table, columns))
    return TableSource(job, described, known.columns, session)


def check_inherited_target(job: Job, describe: Describe) -> None:
    if job.inherit.startswith("target") and describe(job.target.table) is None:
        raise JobError(
            f"`inherit: {job.inherit}` takes its columns from {job.target.table}, which does not exist. "
            "Create it, or use `inherit: source`"
        )


def check_tables_may_be_created(job: Job, schema: Schema) -> None:
    absent = [target for target, layout in zip(job.targets, schema.targets, strict=True) if not layout.exists]
    forbidden = [target.table for target in absent if not target.create]
    forbidden += [job.reject_table] if schema.rejects is None and not job.rejects.create else []
    if forbidden:
        raise JobError(f"{forbidden[0]} does not exist, and `create: false` forbids creating it")
