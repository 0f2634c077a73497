"""Judges a job's open rejects again, and commits those that pass as one more load."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from loadstone.core.errors import JobError, ProjectError
from loadstone.core.names import SourcePath
from loadstone.engines.commit import spell_numbers
from loadstone.engines.session import Session
from loadstone.model.results import FileResult
from loadstone.plan.model import Plan, SourceTraits
from loadstone.planning.untyped import LateValuesError
from loadstone.runner.loading import Loading
from loadstone.runner.lots import PriorLots
from loadstone.runner.open_rejects import Batch, OpenRejects
from loadstone.runner.scope import JobRun
from loadstone.runner.verdicts import Judged
from loadstone.sources.base import Catalog, Feed, PriorSchema, Receipt, Source
from loadstone.sources.mended import Mended
from loadstone.sources.rejects import RejectSource, as_mapped, replayed_job
from loadstone.sql.lots import Lot, spell_list
from loadstone.sql.replay import ReplaySql, partition_of
from loadstone.sql.script import Script
from loadstone.sql.statement import Value
from loadstone.state.records import Load, TargetRecord
from loadstone.state.reject_layout import RejectLayout, mapping_digest, reading_digest

_UNDECIDED_KEY = (
    "another row has their key, and nothing tells which is the later. Set an `order_by` in which they "
    "differ, or use --full-refresh with `provenance`, so that every row has it"
)
_OLD_PARTITION = (
    "their run did not replace their partition, so they would join its older rows. Load their file again"
)


class _HeldError(Exception):
    """Only their converted values show that these rows must stay open."""

    def __init__(self, reason: str, lines: Collection[tuple[int, int]]) -> None:
        self.reason = reason
        self.lines = lines  # by file number


def replay(run: JobRun, mended: Mended | None) -> None:
    job, feed, earlier = run.job, run.feed, PriorLots(run)
    for position, (target, record) in enumerate(zip(job.targets, feed.records, strict=True)):
        if feed.records[0].load.version and not record.load.version:
            raise JobError(f"{target.table} has not been loaded yet. Use `loadstone run`, or --full-refresh")
        earlier.deliveries(position)  # while the job and its feed are its own
    run.report_step("reading rejects")
    with run.session.stop.breaking():
        rejects = OpenRejects(run, earlier)
        batch = rejects.gather(mended)
    try:
        while batch.lots:
            try:
                _load(run, feed, earlier, batch)
                break
            except _HeldError as held:
                kept = []
                for number, each in enumerate(batch.lots):
                    records = [record for record in each.records if (number, record.line) not in held.lines]
                    rejects.leave(held.reason, each.lot, len(each.records) - len(records))
                    kept.append(replace(each, records=records))
                batch = rejects.batch(kept)
                run.journal.count([], lists_files=False)
    finally:
        run.job, run.feed = job, feed
    result, left = run.journal.result, [*rejects.warnings()]
    run.warn([*left, *(mended.warnings() if mended else ())])
    if batch.lots and (job.pre_sql or job.post_sql):
        run.warn(["a replay runs no pre_sql or post_sql"])
    if result.status == "success":
        result.status = "warning" if left else "success" if batch.lots else "up_to_date"


def _load(run: JobRun, feed: Feed, earlier: PriorLots, batch: Batch) -> None:
    run.feed = _RejectFeed(feed, batch)
    run.job = run.feed.job
    try:
        try:
            _Replaying(run, {}, earlier).load()
        except LateValuesError as late:
            _Replaying(run, late.columns, earlier).load()
    except ProjectError as error:
        raise JobError(f"the job does not fit the values that its rejects keep: {error}") from error


class _RejectFeed(Feed):
    def __init__(self, own: Feed, batch: Batch) -> None:
        super().__init__(
            replayed_job(own.job, is_mapped=batch.is_mapped), own.storage, (), full_refresh=False
        )
        self.own, self.batch, self.records = own, batch, own.records
        copies = Counter(each.lot.file for each in batch.lots)
        self.lots = {
            each.lot.file
            if each.lot.file and copies[each.lot.file] == 1
            else f"{each.lot.file or 'the rejects'} of run {each.lot.run_id}": each
            for each in batch.lots
        }

    def adapt(self, prior: PriorSchema) -> PriorSchema:
        if not self.batch.is_mapped:
            return prior
        return replace(prior, saved=as_mapped(prior.saved), remembered=as_mapped(prior.remembered))

    def open(self, prior: PriorSchema, catalog: Catalog) -> Source:
        return RejectSource(self.job, self.lots, prior.columns)

    def resume(self, plan: Plan) -> Plan:
        return replace(plan, is_replay=True, has_origin=SourceTraits.of(self.own.job.source).has_lines)

    def receipts(
        self, session: Session, plan: Plan, files: Sequence[FileResult], watermark: str | None
    ) -> list[Receipt]:
        return [Receipt() for _ in self.records]


class _Replaying(Loading):
    _feed: _RejectFeed

    def __init__(self, run: JobRun, late: Mapping[str, SourcePath], earlier: PriorLots) -> None:
        super().__init__(run, late)
        self._earlier = earlier

    def _prior(self) -> PriorSchema:
        return self._feed.adapt(super()._prior())

    def _judge(self, script: Script, source: Source) -> Judged:
        judged, plan = super()._judge(script, source), script.plan
        if judged.failure:  # Its rejects are open already.
            raise JobError(judged.failure)
        sql, lots = ReplaySql(plan, script.dialect), self._feed.batch.lots
        self._session.values["spared"] = spell_list(self._feed.batch.spared)
        if (
            plan.write_mode.updates_rows
            and not plan.moment
            and (lines := {_place(row) for row in self._undecided(sql, plan)})
        ):
            raise _HeldError(_UNDECIDED_KEY, lines)
        for write in (write for write in plan.writes if write.partition_by and write.layout.exists):
            replaced = [set(each.layout.partitions.get(write.target.table.key, ())) for each in lots]
            rows = self._session.execute(sql.in_filled_partitions(write)).rows
            if lines := {_place(row) for row in rows if partition_of(row) not in replaced[_place(row)[0]]}:
                raise _HeldError(_OLD_PARTITION, lines)
        return judged

    def _undecided(self, sql: ReplaySql, plan: Plan) -> Iterator[Mapping[str, Any]]:
        """A name that came more than once leaves open which of its rows are the later."""
        deliveries, lots = self._earlier.deliveries(0), [each.lot for each in self._feed.batch.lots]
        older = (at for at, lot in enumerate(lots) if deliveries.of(lot) != deliveries.named(lot.file)[-1:])
        unplaced = spell_numbers(older)
        for write in (write for write in plan.writes if write.layout.exists):
            yield from self._session.execute(sql.undecided(write), unplaced=unplaced).rows
        if not plan.order_by and (mixed := [at for at, lot in enumerate(lots) if deliveries.of(lot)[1:]]):
            yield from self._session.execute(sql.rivals(), unplaced=spell_numbers(mixed)).rows

    def _file_order(
        self, source: Source, held: Collection[Lot], position: int, receipt: Receipt
    ) -> dict[str, Value]:
        deliveries, batch = self._earlier.deliveries(position), self._feed.batch
        names = {each.lot.file for each in batch.lots}
        outdated = [lot for lot in held if not set(deliveries.named(lot.file)[-1:]) & set(deliveries.of(lot))]
        # A job that reads all its files has no row from a later one than these, but for what those gave.
        standing = set(held).difference(outdated) if self._feed.own.job.reads_all_files else held
        return {
            "file_order": batch.order.spell(names, {lot.file for lot in standing}),
            "outdated": spell_list(lot for lot in outdated if lot.file in names),
        }

    def _rejects_to_close(self, plan: Plan, receipt: Receipt) -> Sequence[Lot]:
        batch = self._feed.batch
        # Those of a table have no line to be closed by.
        judged = (
            each.lot
            for each, file in zip(batch.lots, self._journal.result.files, strict=True)
            if not file.message
        )
        return [*batch.stale, *(() if plan.names_lines else judged)]

    def _reject_layout(self, plan: Plan, source: Source) -> RejectLayout:
        layout, job = super()._reject_layout(plan, source), self._feed.own.job
        earlier = [*{id(each.layout): each.layout for each in self._feed.batch.lots}.values()]
        unread = {name for each in earlier for name in each.unread}
        partitions = {
            table: sorted({*own, *(name for each in earlier for name in each.partitions.get(table, ()))})
            for table, own in layout.partitions.items()
        }
        layout = replace(layout, reading=reading_digest(job), members=(), partitions=partitions)
        if not self._feed.batch.is_mapped:
            whole = {kept.source for kept in layout.columns.values() if not kept.part_as}
            return replace(layout, unread=sorted(unread.union(layout.unread) - whole))
        return replace(
            layout,
            columns={
                name: kept
                for each in earlier
                for name, kept in each.columns.items()
                if name in layout.columns
            },
            is_raw=False,
            mapping=mapping_digest(job),
            multiplies=any(each.multiplies for each in earlier),
            unread=sorted(unread),
        )

    def _load_row(self, plan: Plan, record: TargetRecord, receipt: Receipt) -> Load:
        """All that the next run goes by stays as it was: the loaded rows were not judged again."""
        paths = (
            record.load.column_paths
            if self._feed.batch.is_mapped
            else super()._load_row(plan, record, receipt).column_paths
        )
        return replace(record.load, column_paths=paths, undoes=None, read_in=record.load.last_read)


def _place(row: Mapping[str, Any]) -> tuple[int, int]:
    return int(row["file_number"]), int(row["line"])
