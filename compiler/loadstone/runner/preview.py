"""Judges a job's first records with the statements of a run, and stops before the first write."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from loadstone.core.errors import JobError, ReadError
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.plan.model import ERRORS, FATAL, FILE_NUMBER, FILTERED, LINE, NULLED, RAW, REJECTED, Plan
from loadstone.plan.planner import make_plan
from loadstone.planning.online import check_inherited_target
from loadstone.planning.read_only import open_source, present_files, source_warnings
from loadstone.planning.resolve import PriorSchema, resolve
from loadstone.project.loader import Workspace
from loadstone.schema.model import Schema
from loadstone.sources.base import SourceFacts
from loadstone.sources.files import FileSource
from loadstone.sources.landing import land_and_judge
from loadstone.sources.selection import select_files
from loadstone.sql.preview import first_judged
from loadstone.sql.script import compile_script
from loadstone.state.hashes import JobHashes
from loadstone.state.records import read_records


@dataclass(frozen=True)
class JudgedRow:
    file: str | None
    line: int | None
    verdict: str
    values: Mapping[str, str | None]  # converted or, where that failed, as they were read
    errors: Sequence[Mapping[str, str | None]]
    raw: str | None


@dataclass(frozen=True)
class Preview:
    schema: Schema
    rows: Sequence[JudgedRow]
    warnings: Sequence[str]


def plan_preview(workspace: Workspace, job: Job, session: Session) -> tuple[Plan, SourceFacts]:
    """As the next run would plan it. Where that has no new file to read, with all of them."""
    records, saved = read_records(session, workspace.name, job), workspace.saved.get(job.name, ())
    known = PriorSchema(saved, next((record.columns for record in records if record.columns), ()))
    check_inherited_target(job, session.warehouse.describe)
    names = present_files(job, workspace.root)
    new: list[str] = []
    with suppress(JobError):  # A path that is missing fails a run, but the other files can be shown.
        new = select_files(job, workspace.root, records, JobHashes(job, saved)).names if names else []
    source = open_source(job, workspace.root, new or names, known, session)
    schema = resolve(job, source, session.warehouse.describe, known, session).schema
    plan = make_plan(workspace.name, job, schema)
    return replace(plan, landing=replace(plan.landing, watermark=None)), source


def preview(plan: Plan, source: SourceFacts, session: Session, limit: int) -> Preview:
    access, warnings = session.warehouse.access, source_warnings(source)
    assert access.scratch is not None
    relations = [replace(relation, rows=limit) for relation in source.relations]
    if isinstance(source, FileSource):
        job, own_limit = plan.job, plan.job.source.limit
        options = job.source.model_copy(
            update={"limit": limit if own_limit is None else min(limit, own_limit)}
        )
        bounded = job.model_copy(update={"source": options})
        source = FileSource(bounded, access.root, _first_files(source, limit), plan.schema.inherited)
    script = compile_script(plan, session.dialect, relations)
    try:
        land_and_judge(session, script, source, access.scratch)
        rows = session.read(first_judged(plan, session.dialect, limit)).rows
    finally:
        session.tidy(script.clean)
    warnings += [*source_warnings(source), *plan.schema.warnings]
    return Preview(plan.schema, [_judged(plan, row, source) for row in rows], [*dict.fromkeys(warnings)])


def _first_files(source: FileSource, records: int) -> list[str]:
    names = []
    for file in source.files:
        names.append(file.name)
        try:
            records -= sum(1 for _ in islice(file.reader.records(), records))
        except ReadError:
            continue  # Landing it gives the cause.
        if not records:
            break
    return names


def _judged(plan: Plan, row: Mapping[str, Any], source: SourceFacts) -> JudgedRow:
    errors = json.loads(row[ERRORS] or "[]")
    if row.get(FATAL):
        verdict, errors = "fails the job", [*errors, {"column": None, "rule": "rule", "message": row[FATAL]}]
    elif row.get(FILTERED):
        verdict = "filtered"
    elif errors:
        verdict = "rejected" if row.get(REJECTED, plan.verdict.failures) else "flagged"
    else:
        verdict = "nulled" if row.get(NULLED) else "accepted"
    values = {column.name: row[f"c{position}"] for position, column in enumerate(plan.columns)}
    if not source.names:
        return JudgedRow(None, None, verdict, values, errors, None)
    return JudgedRow(source.names[int(row[FILE_NUMBER])], int(row[LINE]), verdict, values, errors, row[RAW])
