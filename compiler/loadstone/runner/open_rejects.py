"""Gathers the rejects that a replay can judge again, and says why the others stay open."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import JobError, listing
from loadstone.plan.model import ERRORS, FILE, LINE, REJECT_COLUMNS, RESOLVED_BY, RUN
from loadstone.runner.lots import FileOrder, PriorLots
from loadstone.runner.rebuilding import Rebuilder
from loadstone.runner.scope import JobRun
from loadstone.schema.model import TableColumn
from loadstone.schema.targets import ExistingTable
from loadstone.sources.mended import Mended
from loadstone.sources.rejects import Rebuilt, Reject
from loadstone.sql.ledger import Owner
from loadstone.sql.lots import Lot, LotSql
from loadstone.sql.trees import select
from loadstone.state.deliveries import Effect
from loadstone.state.reject_layout import RejectLayout


@dataclass(frozen=True)
class Batch:
    """What one replay judges."""

    lots: Sequence[Rebuilt]  # the earliest first
    order: FileOrder
    stale: Sequence[Lot]  # of files that have since been loaded again, or undone
    spared: Sequence[Lot]  # they stay open, although their file has the name of one that is judged

    @property
    def is_mapped(self) -> bool:
        return self.lots[0].is_mapped


class OpenRejects:
    def __init__(self, run: JobRun, earlier: PriorLots) -> None:
        self._run, self._job, self._session, self._earlier = run, run.job, run.session, earlier
        self._deliveries = earlier.deliveries(0)
        self._columns = ExistingTable(self._with_resolved_by()).columns
        own = (name for name in self._columns if name not in (*REJECT_COLUMNS, RESOLVED_BY))
        self._positions = {name: position for position, name in enumerate(own)}
        self._left: dict[str, Counter[str]] = {}  # by reason, the rows of each file that stay open
        self._lots = earlier.open_rejects() if self._columns else {}
        self._stale: list[Lot] = []
        self._rejects = self._read()

    def _with_resolved_by(self) -> Sequence[TableColumn]:
        table, describe = self._job.reject_table, self._session.connection.describe
        tables = self._session.dialect.ledger.tables
        if not tables.changes_rows():
            raise JobError(
                f"{table} is a Parquet table, in which no reject can be closed. A replay needs Delta"
            )
        if not (described := describe(table)) or RESOLVED_BY in ExistingTable(described).columns:
            return described or ()
        if not self._earlier.migrate_rejects():
            raise JobError(
                f"a replay needs {RESOLVED_BY} in {table}, which this job may not alter. "
                f"Have its owner run: {tables.add_column(table, RESOLVED_BY, TEXT).shown()}"
            )
        return describe(table) or ()

    def _read(self) -> dict[Lot, list[Reject]]:
        """Those whose file still counts as loaded, in the order of their lines."""
        session, deliveries, sql = self._session, self._deliveries, self._session.dialect.sql
        rejects: dict[Lot, list[Reject]] = {}
        for lot, rows in self._lots.items():
            if deliveries.stands(lot):
                rejects[lot] = []
            elif lot.run_id in deliveries.all_commits and (deliveries.named(lot.file) or not lot.file):
                self._stale.append(lot)
            else:
                self.leave(
                    "their file or job failed, or is no longer loaded. `loadstone run` reads it anew",
                    lot,
                    rows,
                )
        if not rejects:
            return {}
        columns = (
            sql.column(self._columns[name].name) for name in (RUN, FILE, LINE, ERRORS, *self._positions)
        )
        is_open = LotSql(session.dialect.functions).is_open(self._job.all_names)
        query = session.bind(sql.selection(select(columns, sql.table(self._job.reject_table), is_open)))
        texts: dict[str, str] = {}  # Most rows have the same errors as some other.
        for run_id, file, line, errors, *values in session.connection.stream(query):
            if (found := rejects.get(Lot(run_id, file or ""))) is not None:
                found.append(Reject(int(line or 0), texts.setdefault(errors, errors), values))
        return {lot: sorted(found, key=lambda reject: reject.line) for lot, found in rejects.items()}

    def gather(self, mended: Mended | None) -> Batch:
        commits, rebuilt = self._deliveries.commits, list[Rebuilt]()
        rebuilder = Rebuilder(
            self._run, self._deliveries, self._positions, self.leave, is_mended=bool(mended)
        )
        for lot in sorted(
            self._rejects, key=lambda lot: (self._order.key(lot.file), commits[lot.run_id].version)
        ):
            rejects, layout = self._rejects[lot], self._layouts.get(lot.run_id) or self._assumed
            if mended:
                rejects, unequal = mended.apply(
                    lot.file, rejects, partial(self._continues, lot), layout, self._positions
                )
                self.leave(
                    f"{mended.name} must have a row for each that shares their line, or none", lot, unequal
                )
            if reason := self._hindrance(lot):
                self.leave(reason, lot, len(rejects))
            elif rejects:
                rebuilt += rebuilder.rebuild(lot, layout, rejects)
        # One plan judges them all. The rows that have waited longest decide, so that each gets its turn.
        first = min(
            (each for each in rebuilt if each.records), key=lambda each: each.lot.run_id, default=None
        )
        lots = []
        for each in rebuilt:
            if first and each.is_mapped == first.is_mapped:
                lots.append(
                    replace(each, has_typed_dates=True) if mended and mended.has_typed_dates else each
                )
            else:
                self.leave(
                    "they are judged in another way than these. Replay once more", each.lot, len(each.records)
                )
        return self.batch(lots)

    def batch(self, lots: Sequence[Rebuilt]) -> Batch:
        """A reject is closed by its file and line, so all that share those go together, or not at all."""

        def place(lot: Lot, line: int) -> object:
            return (lot.file, line) if lot.file else lot

        lots = [each for each in lots if each.records]
        unjudged = Counter(
            place(each.lot, reject.line) for each in lots for reject in self._rejects[each.lot]
        )
        unjudged.subtract(place(each.lot, record.line) for each in lots for record in each.records)
        kept = []
        for each in lots:
            whole = [record for record in each.records if not unjudged[place(each.lot, record.line)]]
            together = "those of their line" if each.lot.file else "the other rejects of their run"
            why = f"nothing tells them from {together}, which stay open"
            if each.lot.file and not self._rejects[each.lot][0].line:
                why, whole = "the warehouse gave them no line to be closed by", []
            self.leave(why, each.lot, len(each.records) - len(whole))
            kept += [replace(each, records=whole)] if whole else []
        judged, names = {each.lot for each in kept}, {each.lot.file for each in kept}
        return Batch(
            kept,
            self._order,
            self._stale,
            [lot for lot in self._lots if lot.file in names and lot not in judged],
        )

    def leave(self, reason: str, lot: Lot, rows: int) -> None:
        if rows:
            self._left.setdefault(reason, Counter())[lot.file] += rows

    def warnings(self) -> Iterator[str]:
        for reason, files in self._left.items():
            rows, names = files.total(), listing(filter(None, files), 3)
            count = "1 reject stays" if rows == 1 else f"{rows:,} rejects stay"
            yield f"{count} open{names and f' in {names}'}: {reason}"

    def _continues(self, lot: Lot, exported: Lot) -> bool:
        """A replay since the export has written its rejects anew, under its own run."""
        if lot == exported or not self._deliveries.commits[lot.run_id].is_replay:
            return lot == exported
        return exported not in self._rejects and any(
            each in self._deliveries.of(lot) for each in self._deliveries.of(exported)
        )

    def _hindrance(self, lot: Lot) -> str | None:
        job, version = self._job, self._deliveries.commits[lot.run_id].version
        if lot.run_id in self._unmarked_runs:
            return "their run did not mark which rows were only flagged, and are loaded. Use --full-refresh"
        if job.target.write_mode.deletes_rows and version < self._last_deletion:
            return "a later run has replaced rows, perhaps theirs. Load their file again"
        if job.target.delete_when is not None and job.target.change_log is None:
            return "a later row may have deleted their key. With `order_by`, deletes are remembered"
        for position, target in enumerate(job.targets) if job.target.write_mode.doubles_rows else ():
            if not self._earlier.deliveries(position).stands(lot):
                return f"{target.table} did not get their file with {job.target.table}. Use --full-refresh"
        return None

    @cached_property
    def _layouts(self) -> dict[str, RejectLayout]:
        owner = Owner(self._run.project, self._job.name, self._job.target.table)
        rows = (
            self._session.read(self._session.dialect.ledger.read_layouts(owner)).rows if self._rejects else ()
        )
        decode = cache(RejectLayout.decode)
        return {row["run_id"]: decode(row["reject_layout"]) for row in rows}

    @cached_property
    def _assumed(self) -> RejectLayout:
        return RejectLayout.assumed(self._job, self._run.feed.records[0].columns)

    @cached_property
    def _order(self) -> FileOrder:
        layouts = (self._layouts[run_id] for run_id in sorted(self._layouts, reverse=True))
        return FileOrder(
            self._deliveries.container_of, [name for layout in layouts for name in layout.members]
        )

    @cached_property
    def _last_deletion(self) -> int:
        loads = (commit for commit in self._deliveries.commits.values() if not commit.is_replay)
        return max((commit.version for commit in loads if commit.effect != Effect.ADDED), default=0)

    @cached_property
    def _unmarked_runs(self) -> set[str]:
        read, ledger = self._session.read, self._session.dialect.ledger
        names = product((self._run.project, *self._job.previous_projects), self._job.all_names)
        runs = (row for project, job in names for row in read(ledger.read_runs(project, job=job)).rows)
        return {row["run_id"] for row in runs if row["flagged"] and row["reject_format"] == 1}
