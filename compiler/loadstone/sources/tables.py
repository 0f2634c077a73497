"""Tables or a query in the warehouse, and how far a job has read them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Self

from loadstone.core.errors import JobError, listing, plural
from loadstone.core.names import TableName, normalize
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.results import FileResult
from loadstone.model.saved import SavedColumn
from loadstone.plan.model import Plan
from loadstone.schema.matching import HeaderMatcher
from loadstone.schema.model import SourceColumn, TableColumn
from loadstone.sources.base import Catalog, Feed, Landed, PriorSchema, Receipt, Source, stack, unknown_source
from loadstone.sql.landing import Relation, sample_rows
from loadstone.sql.ledger import Owner
from loadstone.sql.portable.kinds import Tables
from loadstone.sql.script import Script
from loadstone.state.ledger import DamagedLedgerError
from loadstone.state.records import TargetRecord
from loadstone.state.upkeep import ensure_ledger
from loadstone.storage.files import Storage


class TableSource(Source):
    """Tables, or a query. With no session there is nothing to sample, and the schema file must do."""

    def __init__(
        self,
        job: Job,
        described: Sequence[tuple[TableName | None, Sequence[TableColumn]]],
        known: Sequence[SavedColumn],
        session: Session | None,
    ) -> None:
        super().__init__()
        self._job = job
        self._session = session
        self._has_known_paths = any(len(column.path) > 1 for column in known)
        matcher = HeaderMatcher(known, job.alternatives)
        self.relations = self._sampled = [
            Relation(
                table, dict(zip(matcher.match([column.name for column in columns]), columns, strict=True))
            )
            for table, columns in described
        ]
        self.columns = stack(
            [
                (
                    str(relation.table or "the query"),
                    [
                        SourceColumn(name, matcher.header_of(name), column.type)
                        for name, column in relation.columns.items()
                        if not matcher.is_passed_over(name)
                    ],
                )
                for relation in self.relations
            ]
        )

    def reading(self, inputs: Tables) -> Self:
        """The same source, whose query reads these tables."""
        self.relations = [replace(relation, inputs=inputs) for relation in self.relations]
        if self._session and self._session.dialect.transpiler.mender:
            self._sampled = self.relations
        return self

    def moved_to(self, tables: Sequence[TableName]) -> Self:
        """The same source, under these names on another engine. Samples still come from where it is."""
        self.relations = [
            Relation(table, {name: column.on_any_engine() for name, column in relation.columns.items()})
            for table, relation in zip_longest(tables, self._sampled)
        ]
        return self

    def documents(self, names: Sequence[str], records: int) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in names}
        if self._session is None:
            if names and not self._has_known_paths:
                raise unknown_source(self._job, "the paths inside its variant columns")
            return found
        expressions = self._session.dialect.expressions(self._job.place())
        for relation in self._sampled:
            if records > 0 and (present := [name for name in names if name in relation.columns]):
                rows = self._session.read(
                    sample_rows(relation, self._job, present, records, expressions)
                ).rows
                records -= len(rows)
                for row in rows:
                    for name, text in zip(present, row.values(), strict=True):
                        found[name] += [] if text is None else [text]
        return found


class TableFeed(Feed):
    is_in_warehouse = True
    _watermark: str | None = None  # where the last run stopped. None reads every row
    _version = 0  # of the commit that recorded the rows at that value; 0 where they are not known
    _why_unknown: str | None = None  # None too in a ledger of format 1, which never knew them

    def __init__(
        self, job: Job, storage: Storage, saved: Sequence[SavedColumn], *, full_refresh: bool
    ) -> None:
        super().__init__(job, storage, saved, full_refresh=full_refresh)
        self.is_tracked = bool(job.source.watermark)
        self._matches_keys = job.target.write_mode.matches_keys

    def open(self, prior: PriorSchema, catalog: Catalog) -> Source:
        return catalog.source(self.job, prior)

    def resume(self, plan: Plan) -> Plan:
        """Where the record is in doubt, only a job that matches keys can safely read every row."""
        watermark, load = plan.landing.watermark, self.records[0].load
        self._version, self._why_unknown = 0, None
        if watermark is None or self.full_refresh:
            return plan
        if doubt := _doubt(self.job, self.records):
            if not self._matches_keys:
                raise JobError(f"{doubt}, so appending could lose or double rows. Reload with --full-refresh")
            return plan
        self._watermark, self.is_resumed = load.watermark, load.watermark is not None
        if load.boundary_columns is None:
            return plan
        last, today = json.loads(load.boundary_columns), json.loads(_boundary_columns(plan) or "{}")
        if not last.items() <= today.items():
            self._why_unknown = "the columns that this job reads have changed"
            return plan
        self._version = load.last_read
        landing = replace(plan.landing, watermark=replace(watermark, last_identity=tuple(last)))
        return replace(plan, landing=landing)

    def land(
        self, session: Session, script: Script, source: Source, land: Callable[[], Landed]
    ) -> tuple[int, list[str]]:
        if not self.is_tracked:
            return land().records, []
        landed, warnings = self._land_new(session, script, land)
        if self._watermark is None and (planned := script.plan.landing.watermark) and planned.typed_by:
            warnings.append(
                f"the watermark is compared as text, before `{planned.typed_by}` is computed. "
                "Unless its texts sort as their values do, rows will be missed: give it a `type` and "
                "`format`, or convert it in a query"
            )
        if self._watermark is not None and (unplaced := int((landed.ties or {}).get("unplaced", 0))):
            warnings.append(
                f"`{self.job.source.watermark}` does not convert in {plural(unplaced, 'row')} of the source. "
                "No run can tell whether such a row is new, so none reads it: mend it there"
            )
        return landed.records, warnings

    def _land_new(
        self, session: Session, script: Script, land: Callable[[], Landed]
    ) -> tuple[Landed, list[str]]:
        ensure_ledger(session, self.records)
        reads_ties = int(bool(self._version) or self._matches_keys)
        session.values |= {
            "watermark": self._watermark,
            "last_version": self._version,
            "reads_ties": reads_ties,
        }
        landed = land()
        assert landed.ties is not None
        ties, unread, remembered = (
            int(landed.ties["ties"]),
            int(landed.ties["unread"]),
            landed.ties["remembered"],
        )
        # If the rows at the watermark were not known, a commit of no rows records today's for them.
        self.must_record = bool(ties) and not self._version
        if self._watermark is None or self._matches_keys:  # A keyed job doubles no row.
            return landed, []
        where = f"{self.job.source.watermark} = {self._watermark}"
        if not self._version:
            passed = f"{self._why_unknown}, so all rows at {where} are taken for loaded"
            return landed, [passed] if ties and self._why_unknown else []
        if remembered is None:
            raise DamagedLedgerError("`boundary` has lost the rows at this job's watermark")
        if unread and unread == ties:  # None is as it was: they may be the same rows in another form.
            if not self.hashes.has_same_rules(self.records[0]):
                self._why_unknown = "the job has changed"
            else:
                assert script.tie_sample is not None
                sample = session.execute(script.tie_sample).rows
                session.tidy(script.clean)
                landed = land()
                if session.execute(script.tie_sample).rows != sample:
                    self._why_unknown = "the source's values differ at each reading"
        if self._why_unknown:
            self._version = 0
            session.tidy(script.clean)
            return self._land_new(session, script, land)
        if unread and ties - unread < int(remembered):
            return landed, [
                f"rows at {where} have changed or gone since they were read, and those that differ "
                f"({unread:,}) are appended as new. To update rows instead, use `mode: merge`"
            ]
        return landed, []

    def receipts(
        self, session: Session, plan: Plan, files: Sequence[FileResult], watermark: str | None
    ) -> list[Receipt]:
        reached, planned = watermark or self._watermark, plan.landing.watermark
        if planned and reached is None and not self._matches_keys and any(file.read for file in files):
            raise JobError(
                f"no row has a value in the watermark `{self.job.source.watermark}`, so each run "
                "would append them all again. It is read before any rule or `sql`: convert it with "
                "`format` or in a query"
            )
        is_comparable = planned is not None and planned.identity == planned.last_identity
        # The last commit's rows are still to be remembered: one that is gone today may come back.
        is_kept = is_comparable and reached == self._watermark and not self._matches_keys
        session.values["kept_version"] = self._version if is_kept else 0
        first = Receipt(watermark=reached, boundary_columns=_boundary_columns(plan))
        return [first, *(Receipt(watermark=reached) for _ in self.records[1:])]

    def newest_delivery(self, watermark: str | None) -> datetime | None:
        if (reached := watermark or self.records[0].load.watermark) is None:
            return None
        try:
            moment = datetime.fromisoformat(reached if "-" in reached[1:] else "")
        except ValueError:
            raise JobError(f"`freshness` needs a date or time, and the watermark is {reached}") from None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def shared_with(self, other: Owner, theirs: TargetRecord, own: TargetRecord, project: str) -> str | None:
        is_kin = other.project == project or other.job == self.job.name
        has_same_mark = theirs.load.watermark and theirs.load.watermark_column == watermark_column(self.job)
        if has_same_mark and not own.load.version and (is_kin or self.hashes.is_same_job(theirs)):
            return f"the rows up to {self.job.source.watermark} = {theirs.load.watermark}"
        return None


def watermark_column(job: Job) -> str | None:
    """As the ledger records it."""
    return job.source.watermark and normalize(job.source.watermark)


def _boundary_columns(plan: Plan) -> str | None:
    """What the fingerprints of the rows at the watermark are made from, as the ledger records it."""
    if (watermark := plan.landing.watermark) is None:
        return None
    return json.dumps(
        {name: str(plan.schema.source[name].type) for name in watermark.identity}, ensure_ascii=False
    )


def _doubt(job: Job, records: Sequence[TargetRecord]) -> str | None:
    column = watermark_column(job)
    if former := {record.load.watermark_column for record in records} - {None, column}:
        return f"the last run's watermark was `{former.pop()}`, not `{column}`"
    if len({record.load.watermark for record in records}) > 1:
        return f"{listing(str(target.table) for target in job.targets)} have different watermarks"
    if any(record.load.version and not record.load.watermark_column for record in records):
        return "the last run had no watermark"
    return None
