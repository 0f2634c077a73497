"""How far a job has read a table or query."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from loadstone.core.errors import JobError, listing
from loadstone.core.names import normalize
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.plan.model import Plan
from loadstone.sql.script import Script
from loadstone.state.ledger import DamagedLedgerError
from loadstone.state.records import TargetRecord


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
    why_unknown: str | None = None  # None too in a ledger of format 1, which never knew them
    ties: int = 0  # the rows at that value today

    def land(
        self, session: Session, script: Script, land: Callable[[], int], *, has_same_rules: bool
    ) -> tuple[int, list[str]]:
        """Lands the rows that were not read before. Gives their number, and warnings."""
        assert script.boundary is not None
        reads_ties = bool(self.version) or self.job.target.write_mode.matches_keys
        session.values |= {
            "watermark": self.watermark,
            "last_version": self.version,
            "reads_ties": int(reads_ties),
        }
        records, (counts,) = land(), session.execute(script.boundary.count).rows
        self.ties, unread = int(counts["ties"]), int(counts["unread"])
        if self.watermark is None or self.job.target.write_mode.matches_keys:  # A keyed job doubles no row.
            return records, []
        where = f"{self.job.source.watermark} = {self.watermark}"
        if not self.version:
            passed = f"{self.why_unknown}, so all rows at {where} are taken for loaded"
            return records, [passed] if self.ties and self.why_unknown else []
        if counts["remembered"] is None:
            raise DamagedLedgerError("`boundary` has lost the rows at this job's watermark")
        if unread and unread == self.ties:  # None is as it was: they may be the same rows in another form.
            if not has_same_rules:
                self.why_unknown = "the job has changed"
            else:
                sample = session.execute(script.boundary.sample).rows
                session.tidy(script.clean)
                records = land()
                if session.execute(script.boundary.sample).rows != sample:
                    self.why_unknown = "the source's values differ at each reading"
        if self.why_unknown:
            self.version = 0
            session.tidy(script.clean)
            return self.land(session, script, land, has_same_rules=has_same_rules)
        if unread and self.ties - unread < int(counts["remembered"]):
            return records, [
                f"rows at {where} have changed or gone since they were read, and those that differ "
                f"({unread:,}) are appended as new. To update rows instead, use `mode: merge`"
            ]
        return records, []

    def kept_version(self, plan: Plan, reached: str | None) -> int:
        """The commit whose rows are still to be remembered, or 0. One that is gone today may come back."""
        watermark = plan.landing.watermark
        is_comparable = watermark is not None and watermark.identity == watermark.last_identity
        return (
            self.version
            if is_comparable and reached == self.watermark and not self.job.target.write_mode.matches_keys
            else 0
        )

    def with_threshold(self, plan: Plan) -> Plan:
        """A few changed keys may all be rejects. Failing on them would reject them again in every run."""
        job = self.job
        if (
            self.watermark is None
            or not job.target.write_mode.matches_keys
            or job.rejects.max_percent is not None
        ):
            return plan
        rejects = job.rejects.model_copy(update={"max_percent": 100})
        return replace(plan, job=job.model_copy(update={"rejects": rejects}))


def resume(plan: Plan, records: Sequence[TargetRecord]) -> tuple[Plan, Boundary]:
    """Where the record is in doubt, only a job that matches keys can safely read every row."""
    job, watermark, load = plan.job, plan.landing.watermark, records[0].load
    if watermark is None or plan.full_refresh:
        return plan, Boundary(job)
    if doubt := _doubt(job, records):
        if not job.target.write_mode.matches_keys:
            raise JobError(f"{doubt}, so appending could lose or double rows. Reload with --full-refresh")
        return plan, Boundary(job)
    if load.boundary_columns is None:
        return plan, Boundary(job, load.watermark)
    last, today = json.loads(load.boundary_columns), json.loads(boundary_columns(plan) or "{}")
    if not last.items() <= today.items():
        return plan, Boundary(job, load.watermark, why_unknown="the columns that this job reads have changed")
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
