"""How far a job has read a table or query."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from loadstone.dialects.statement import Value
from loadstone.errors import JobError, listing
from loadstone.facts.ledger import DamagedLedgerError
from loadstone.facts.records import TargetRecord
from loadstone.names import normalize
from loadstone.plan.model import Plan
from loadstone.project.job import Job


def watermark_column(job: Job) -> str | None:
    """As the ledger records it."""
    return job.source.watermark and normalize(job.source.watermark)


def boundary_columns(plan: Plan) -> str | None:
    """What the fingerprints of the rows at the watermark are made from, as the ledger records it."""
    if (watermark := plan.landing.watermark) is None:
        return None
    return json.dumps(
        {name: str(plan.schema.source[name].type) for name in watermark.identity}, ensure_ascii=False
    )


@dataclass
class Boundary:
    """Where the last run stopped reading."""

    job: Job
    watermark: str | None = None  # None reads every row
    version: int = 0  # of the commit that recorded the rows at that value; 0 where they are not known
    is_recorded: bool = True  # in a ledger of format 1, they never were
    ties: int = 0  # the rows at that value today

    @property
    def values(self) -> dict[str, Value]:
        reads_ties = bool(self.version) or self.job.target.matches_keys
        return {"watermark": self.watermark, "last_version": self.version, "reads_ties": int(reads_ties)}

    def count(self, counts: Mapping[str, Any]) -> list[str]:
        """Takes the counts of the rows at the watermark, and gives warnings. A keyed job doubles none."""
        self.ties = ties = int(counts["ties"])
        if self.watermark is None or self.job.target.matches_keys:
            return []
        unread, where = int(counts["unread"]), f"{self.job.source.watermark} = {self.watermark}"
        if not self.version:
            unknown = (
                f"the columns that this job reads have changed, so all rows at {where} are taken for loaded"
            )
            return [unknown] if ties and self.is_recorded else []
        if counts["remembered"] is None:
            raise DamagedLedgerError("`boundary` has lost the rows at this job's watermark")
        if unread and ties - unread < int(counts["remembered"]):
            return [
                f"rows at {where} have changed or gone since the last run, and those that differ "
                f"({unread:,}) are appended as new. To update rows instead, use `mode: merge`"
            ]
        return []


def resume(plan: Plan, records: Sequence[TargetRecord]) -> tuple[Plan, Boundary]:
    """Where the record is in doubt, only a job that matches keys can safely read every row."""
    job, watermark, load = plan.job, plan.landing.watermark, records[0].load
    if watermark is None or plan.full_refresh:
        return plan, Boundary(job)
    if doubt := _doubt(job, records):
        if not job.target.matches_keys:
            raise JobError(f"{doubt}, so appending could lose or double rows. Reload with --full-refresh")
        return plan, Boundary(job)
    if load.boundary_columns is None:
        return plan, Boundary(job, load.watermark, is_recorded=False)
    last, today = json.loads(load.boundary_columns), json.loads(boundary_columns(plan) or "{}")
    if not last.items() <= today.items():
        return plan, Boundary(job, load.watermark)
    landing = replace(plan.landing, watermark=replace(watermark, last_identity=tuple(last)))
    return replace(plan, landing=landing), Boundary(job, load.watermark, load.version)


def _doubt(job: Job, records: Sequence[TargetRecord]) -> str | None:
    column = watermark_column(job)
    if former := {record.load.watermark_column for record in records} - {None, column}:
        return f"the last run's watermark was `{former.pop()}`, not `{column}`"
    if len({record.load.watermark for record in records}) > 1:
        return f"{listing(str(target.table) for target in job.targets)} have different watermarks"
    if any(record.load.version and not record.load.watermark_column for record in records):
        return "the last run had no watermark"
    return None
