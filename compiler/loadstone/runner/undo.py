"""Takes back a run that only added rows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from loadstone.core.errors import JobError, plural
from loadstone.core.names import natural_order
from loadstone.engines.commit import Amendment, Row, committer_of, lost_race
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.plan.model import RESOLVED_BY
from loadstone.runner.scope import JobRun
from loadstone.schema.targets import ExistingTable
from loadstone.sql.ledger import Owner
from loadstone.sql.lots import Lot, LotSql, listed, listed_rejects
from loadstone.sql.statement import Statement
from loadstone.state.deliveries import Commit, Deliveries, Delivery, Effect, count_lots
from loadstone.state.files import UNDONE, tombstone
from loadstone.state.records import TargetRecord


@dataclass(frozen=True)
class _Part:
    """In one target."""

    owner: Owner
    record: TargetRecord
    deliveries: Deliveries
    commit: Commit | None  # None where the run did not write there
    files: frozenset[Delivery] = frozenset()

    def gives(self, lot: Lot) -> bool:
        """A replay's rows go with their file, or loading it again would double them."""
        if self.commit is None:
            return False
        is_of_a_table = not (lot.file or self.deliveries.all)
        is_whole_run = lot.run_id == self.commit.run_id and (self.commit.is_replay or is_of_a_table)
        return is_whole_run or self.deliveries.is_among(lot, self.files)

    def rows(self, session: Session) -> dict[Lot, int]:
        lots = count_lots(session, self.owner.table) if self.commit else {}
        going = {lot: rows for lot, rows in lots.items() if self.gives(lot)}
        self.deliveries.check_own(going, "deleted")
        return going


class Undoing:
    """What would go. Raises JobError where the run cannot be taken back."""

    def __init__(
        self, session: Session, project: str, job: Job, records: Sequence[TargetRecord], run_id: str | None
    ) -> None:
        self._session, self._job, self._project = session, job, project
        self.versions = [record.version for record in records]
        self._parts: list[_Part] = []
        for target, record in zip(job.targets, records, strict=True):
            owner = Owner(project, job.name, target.table)
            deliveries = Deliveries(session, (*record.former, owner)[0], record)
            if not self._parts:
                self.commit = _chosen(deliveries, run_id)
            commit = deliveries.commits.get(self.commit.run_id)
            files = frozenset(each for each in deliveries.all if commit and each.loaded_in == commit.version)
            self._parts.append(_Part(owner, record, deliveries, commit, files))
        for part in self._parts:
            if reason := self._obstacle(part):
                raise JobError(f"run {self.commit.run_id} cannot be undone: {reason}")
        self.rows = [part.rows(session) for part in self._parts]

    def _obstacle(self, part: _Part) -> str | None:
        job, commit, table = self._job, part.commit, part.owner.table
        if commit is None:
            return None
        later = [each for each in part.deliveries.commits.values() if each.version > commit.version]
        unmarked = (
            each for each in (commit, *(each for each in later if each.is_replay)) if not each.has_provenance
        )
        reload = "Mend or remove the files, and use --full-refresh"
        if commit.effect not in (None, Effect.ADDED):
            done = "overwrote" if commit.effect == Effect.UPDATED else "overwrote or deleted"
            return f"it {done} rows of {table}, and their earlier values are not kept. {reload}"
        if first := next(unmarked, None):
            who = "it" if first is commit else f"the replay {first.run_id}"
            return (
                f"{who} wrote to {table} without `provenance`, so its rows cannot be told from "
                f"others. {reload}"
            )
        if commit.is_replay and later:
            return f"it is a replay, and later runs build on it. Undo run {later[-1].run_id} first"
        if part.record.load.watermark_column and not commit.is_replay:
            return "the ledger no longer has the rows at the watermark before it. Use --full-refresh"
        formats = (target.format for target in job.targets if target.table == table)
        if not self._session.dialect.ledger.tables.changes_rows(next(formats)):
            return f"{table} is a Parquet table, from which no single row can be deleted. {reload}"
        return None

    def by_file(self) -> dict[str, int]:
        """The rows that go from the first target, also for a file that gave none."""
        rows: dict[str, int] = {}
        for lot, count in self.rows[0].items():
            rows[lot.file] = rows.get(lot.file, 0) + count
        first = self._parts[0]
        counted = {named[0].name for file in rows if (named := first.deliveries.named(file))}
        rows |= {each.name: 0 for each in first.files if each.name not in counted}
        return {file: rows[file] for file in sorted(rows, key=natural_order)}

    def warnings(self) -> Iterator[str]:
        last = [*self._parts[0].deliveries.commits.values()][-1]
        if self._job.target.write_mode.matches_keys and last.version > self.commit.version:
            yield (
                "later runs passed over the keys that this one had added. Only --full-refresh "
                "loads their rows"
            )

    def carry_out(self, run: JobRun) -> None:
        rows, journal = sum(self.rows[0].values()), run.journal
        # Before the commit: after a stop here, a full refresh misses these files, and says so.
        run.feed.set_aside(path for each in self._parts[0].files for path in each.paths)
        journal.result.deleted = rows
        journal.result.message = f"took back run {self.commit.run_id}, and deleted {plural(rows, 'row')}"
        writes = [*self._reject_writes(), *self._target_writes()]
        amendment = Amendment(self._project, self._job, self.versions, writes, journal.row())
        committer_of(run.session).amend(run.session, amendment)
        run.is_recorded = True

    def _target_writes(self) -> Iterator[tuple[Statement, Sequence[Row]]]:
        ledger, lots = self._session.dialect.ledger, LotSql(self._session.dialect.functions)
        for part, rows in zip(self._parts, self.rows, strict=True):
            record, version = part.record, {"new_version": part.record.version + 1}
            if not record.version:
                continue
            ended = [
                tombstone(path, UNDONE, each.loaded_in) | version
                for each in part.files
                for path in each.paths
            ]
            left = {path for each in part.deliveries.all if each not in part.files for path in each.paths}
            total = record.load.total_rows
            load = replace(
                record.load,
                total_files=len(left),
                total_rows=None if total is None else max(total - sum(rows.values()), 0),
                undoes=part.commit.version if part.commit else -1,
                read_in=record.load.last_read,
                reject_layout=None,
            )
            yield lots.delete(part.owner.table, "Delete the rows of the run that is undone."), listed(rows)
            yield ledger.record_files(part.owner), ended
            own = {name: value for name, value in asdict(load).items() if name != "run_id"}
            yield ledger.record_load(part.owner), [own | version]

    def _reject_writes(self) -> Iterator[tuple[Statement, Sequence[Row]]]:
        session, job, part, run_id = self._session, self._job, self._parts[0], self.commit.run_id
        table, names, sql = job.reject_table, job.all_names, LotSql(session.dialect.functions)
        columns = ExistingTable(session.connection.describe(table) or ()).columns
        if RESOLVED_BY in columns and session.dialect.ledger.tables.changes_rows():
            going = filter(part.gives, count_lots(session, table, sql.is_open(names)))
            yield sql.close(table), listed_rejects(going, job)
            closed = count_lots(session, table, sql.was_closed_by(names, run_id))
            standing = (
                lot for lot in closed if not part.gives(lot) and (part.deliveries.of(lot) or not lot.file)
            )
            yield sql.reopen(table, run_id), listed_rejects(standing, job)


def _chosen(deliveries: Deliveries, run_id: str | None) -> Commit:
    if run_id is None and deliveries.commits:
        return [*deliveries.commits.values()][-1]
    if run_id is None:
        raise JobError("it has no load to take back")
    if commit := deliveries.commits.get(run_id):
        return commit
    if (commit := deliveries.all_commits.get(run_id)) is None:
        raise JobError(
            f"no load of run {run_id} stands: it wrote no row of this job, or the table has been made anew "
            "since. `loadstone history` lists the runs"
        )
    if commit.undoes:
        raise JobError(f"run {run_id} is an undo. To bring the rows back, load their files again")
    raise JobError(f"run {run_id} was undone already, by run {deliveries.undone[commit.version].run_id}")


def undo(run: JobRun, shown: Undoing) -> None:
    """What was shown, if it still holds."""
    undoing = Undoing(run.session, run.project, run.job, run.feed.records, shown.commit.run_id)
    if undoing.versions != shown.versions:
        raise lost_race(run.job.target.table)
    undoing.carry_out(run)
