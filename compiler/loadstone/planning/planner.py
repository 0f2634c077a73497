"""The one way from a job to its script. Each command that plans a job brings its own catalog."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from loadstone.model.job import Job
from loadstone.plan.model import Plan
from loadstone.plan.planner import make_plan
from loadstone.planning.resolve import Resolved, resolve
from loadstone.project.loader import Workspace
from loadstone.schema.matching import under_first_names
from loadstone.schema.model import Schema
from loadstone.sources.base import Catalog, Feed, PriorSchema, Source
from loadstone.sql.dialect import Dialect
from loadstone.sql.script import Script, compile_script
from loadstone.state.records import TargetRecord, remembered_columns


@dataclass(frozen=True)
class PlannedJob:
    """The plan and the script are made when they are asked for: `infer` needs neither."""

    project: str
    feed: Feed
    source: Source
    resolved: Resolved
    dialect: Dialect

    @property
    def schema(self) -> Schema:
        return self.resolved.schema

    @cached_property
    def plan(self) -> Plan:
        plan = make_plan(self.project, self.feed.job, self.schema, full_refresh=self.feed.full_refresh)
        return replace(plan, landing=replace(plan.landing, is_in_place=self.feed.is_in_place))

    def script(self, plan: Plan | None = None) -> Script:
        """A run gives the plan as it has since narrowed it."""
        return compile_script(plan or self.plan, self.dialect, self.source.relations)


def prior_schema(workspace: Workspace, job: Job, records: Sequence[TargetRecord]) -> PriorSchema:
    saved, remembered = workspace.saved.get(job.name, ()), remembered_columns(records)
    return PriorSchema(
        under_first_names(saved, job.alternatives), under_first_names(remembered, job.alternatives)
    )


def plan_job(project: str, feed: Feed, catalog: Catalog, prior: PriorSchema) -> PlannedJob:
    """For what the feed has chosen."""
    catalog.check_inherited_target(feed.job)
    source = feed.open(prior, catalog)
    resolved = resolve(feed.job, source, catalog, prior, is_refreshed=feed.full_refresh)
    source.fit_to(resolved.schema)
    return PlannedJob(project, feed, source, resolved, catalog.dialect)
