"""Judges a job's first records with the statements of a run, and stops before the first write."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from loadstone.engines.session import Session
from loadstone.plan.model import ERRORS, FATAL, FILE_NUMBER, FILTERED, LINE, NULLED, RAW, REJECTED, Plan
from loadstone.planning.catalog import LiveCatalog
from loadstone.planning.planner import plan_job, prior_schema
from loadstone.planning.read_only import source_warnings
from loadstone.project.loader import Workspace
from loadstone.schema.model import Schema
from loadstone.sources.base import Feed, Source
from loadstone.sql.rejects import first_judged
from loadstone.sql.script import compile_script
from loadstone.state.records import read_records


@dataclass(frozen=True)
class JudgedRow:
    file: str | None
    line: int | None
    verdict: str
    values: Mapping[str, str | None]  # converted or, where that failed, as they were read
    errors: Sequence[Mapping[str, str | None]]
    raw: str | None

    def value_of(self, error: Mapping[str, str | None]) -> str | None:
        """What one of its errors is about."""
        return self.values.get(error["column"] or "") if self.raw is None else self.raw


@dataclass(frozen=True)
class Preview:
    schema: Schema
    rows: Sequence[JudgedRow]
    warnings: Sequence[str]


def plan_preview(workspace: Workspace, feed: Feed, session: Session) -> tuple[Plan, Source]:
    """As the next run would plan it. Where that has no new file to read, with all of them."""
    job = feed.job
    feed.records = read_records(session, workspace.name, job, whole=job.reads_all_files)
    feed.choose_present(prefers_new=True)
    planned = plan_job(workspace.name, feed, LiveCatalog(session), prior_schema(workspace, job, feed.records))
    return replace(planned.plan, landing=replace(planned.plan.landing, watermark=None)), planned.source


def preview(plan: Plan, source: Source, session: Session, limit: int) -> Preview:
    options, warnings = session.connection.options, source_warnings(source)
    assert options.scratch is not None
    source = source.first(limit, plan.schema.inherited)
    script = compile_script(plan, session.dialect, source.relations)
    try:
        source.land(session, script, options.scratch)
        rows = session.read(first_judged(plan, session.dialect, limit)).rows
    finally:
        session.tidy(script.clean)
    warnings += [*source_warnings(source), *plan.schema.warnings]
    return Preview(plan.schema, [_judged(plan, row, source) for row in rows], [*dict.fromkeys(warnings)])


def verdict_of(plan: Plan, row: Mapping[str, Any]) -> tuple[str, list[Mapping[str, str | None]]]:
    """A judged row's verdict, and its errors."""
    errors = json.loads(row[ERRORS] or "[]")
    if row.get(FATAL):
        verdict, errors = "fails the job", [*errors, {"column": None, "rule": "rule", "message": row[FATAL]}]
    elif row.get(FILTERED):
        verdict = "filtered"
    elif errors:
        verdict = "rejected" if row.get(REJECTED, plan.verdict.failures) else "flagged"
    else:
        verdict = "nulled" if row.get(NULLED) else "accepted"
    return verdict, errors


def _judged(plan: Plan, row: Mapping[str, Any], source: Source) -> JudgedRow:
    verdict, errors = verdict_of(plan, row)
    values = {column.name: row[f"c{position}"] for position, column in enumerate(plan.columns)}
    if not source.names:
        return JudgedRow(None, None, verdict, values, errors, None)
    return JudgedRow(source.names[int(row[FILE_NUMBER])], int(row[LINE]), verdict, values, errors, row[RAW])
