"""What a commit must know of the rows and rejects that earlier runs have left."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import JobError, WarehouseError, listing
from loadstone.core.names import natural_order
from loadstone.engines.commit import committer_of
from loadstone.plan.model import FILE, RESOLVED_BY, Plan
from loadstone.runner.scope import JobRun
from loadstone.schema.targets import ExistingTable
from loadstone.sql.ledger import Owner
from loadstone.sql.lots import Lot, LotSql, spell_list
from loadstone.state.deliveries import Deliveries, Delivery, count_lots


class PriorLots:
    def __init__(self, run: JobRun) -> None:
        self._run, self._session = run, run.session
        self.deliveries = cache(self._read_deliveries)

    def _read_deliveries(self, position: int) -> Deliveries:
        run = self._run
        owner = Owner(run.project, run.job.name, run.job.targets[position].table)
        return Deliveries(self._session, owner, (run.feed.recorded or run.feed.records)[position])

    def migrate_rejects(self) -> bool:
        """Brings a reject table of format 1 to format 2. One that may not be altered stays as it is."""
        session, job = self._session, self._run.job
        tables = session.dialect.ledger.tables
        if not (job.rejects.create and tables.changes_rows()):
            return False
        with suppress(WarehouseError), committer_of(session).writing(session):
            session.execute(tables.add_column(job.reject_table, RESOLVED_BY, TEXT))
            return True
        return False

    def with_migrated_rejects(self, plan: Plan) -> Plan:
        rejects = plan.schema.rejects
        if rejects is None or RESOLVED_BY in ExistingTable(rejects).columns or not self.migrate_rejects():
            return plan
        described = tuple(self._session.connection.describe(plan.job.reject_table) or rejects)
        return replace(plan, schema=replace(plan.schema, rejects=described))

    def open_rejects(self) -> dict[Lot, int]:
        """With the rows of each lot."""
        job, record = self._run.job, self._run.feed.records[0]
        lots = count_lots(
            self._session, job.reject_table, LotSql(self._session.dialect.functions).is_open(job.all_names)
        )
        if any(
            other.owner.job in job.all_names for other in record.others
        ):  # Another project's look the same.
            return {lot: rows for lot, rows in lots.items() if lot.run_id in self.deliveries(0).all_commits}
        return lots

    def rejects_to_close(self, plan: Plan, outdated: Collection[Delivery] | None) -> list[Lot]:
        """Those whose rows this run reads again. `outdated` is None where it has failed."""
        feed, lots = self._run.feed, list[Lot]()
        if plan.schema.rejects and self._session.dialect.ledger.tables.closes_rejects(plan):
            with suppress(WarehouseError):  # The role may only write there. A replay goes by the ledger.
                lots = [*self.open_rejects()]
        is_fresh_start = plan.replaces_all_rows or plan.job.reads_all_files or feed.is_read_whole
        if outdated is not None and (is_fresh_start or not feed.records[0].load.version):
            return lots
        return [
            lot for lot in lots if feed.reads(lot.file) and not self.deliveries(0).stands(lot, outdated or ())
        ]

    def rows_to_replace(self, plan: Plan, position: int, outdated: Collection[Delivery]) -> dict[Lot, int]:
        if not (plan.replaces_files and outdated):
            return {}
        table, deliveries = plan.writes[position].target.table, self.deliveries(position)
        unmarked = [commit for commit in deliveries.commits.values() if not commit.has_provenance]
        versions, last_replay = (
            {c.version for c in unmarked},
            max((c.version for c in unmarked if c.is_replay), default=0),
        )
        if unknown := sorted(
            {each.name for each in outdated if each.loaded_in in versions or each.loaded_in < last_replay}
        ):
            raise JobError(
                f"{listing(unknown, 5)} has changed, but was loaded without provenance, so its "
                f"rows in {table} "
                "cannot be told from others. Reload all files with --full-refresh"
            )
        lots = count_lots(self._session, table)
        going = {lot: rows for lot, rows in lots.items() if deliveries.is_among(lot, outdated)}
        deliveries.check_own(going, "replaced")
        return going

    def marked_rows(self, plan: Plan, position: int) -> Collection[Lot]:
        """The lots in a target with provenance, and in its change log."""
        layout, lots = plan.writes[position].layout, set[Lot]()
        tables = [] if plan.moment else [(layout.table, layout.existing)]
        for table, columns in [*tables, *([(layout.log.table, layout.log.existing)] if layout.log else [])]:
            if not plan.full_refresh and {FILE, "_run_id"} <= {each.name.lower() for each in columns or ()}:
                lots.update(count_lots(self._session, table))
        return lots


class FileOrder:
    """By name, but the members of one file as they were read: a workbook's sheets do not sort."""

    def __init__(self, container_of: Callable[[str], str], members: Sequence[str]) -> None:
        self._container_of = container_of
        self._members = {name: position for position, name in enumerate(dict.fromkeys(members))}

    def key(self, name: str) -> tuple[object, ...]:
        return natural_order(self._container_of(name)), self._members.get(name, -1), natural_order(name)

    def spell(self, read: Collection[str], held: Collection[str]) -> str:
        """The files that a run reads, among the target's that sort after one of them. Mostly it is empty."""
        first = min(map(self.key, read), default=())
        later = {name for name in held if self.key(name) > first}
        return spell_list(sorted(later.union(read), key=self.key) if later else ())
