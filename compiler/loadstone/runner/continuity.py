"""Holds the ledger's record against the tables. Where they have parted, a job must double nothing."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from loadstone.core.errors import JobError, WarehouseError, listing
from loadstone.core.names import TableName, normalize
from loadstone.engines.session import Session
from loadstone.model.job import Target, split_order
from loadstone.model.modes import MODES
from loadstone.plan.model import ERRORS, SourceTraits
from loadstone.project.loader import Workspace
from loadstone.runner.hooks import empties
from loadstone.runner.one_off import ONE_OFF_PROJECT
from loadstone.sources.base import Feed
from loadstone.sql.ledger import SCHEMA, Owner
from loadstone.state.ledger import DamagedLedgerError, has_rows
from loadstone.state.records import RecordReader, TargetRecord

_IF_NOT = "If the table holds none of these rows, --force appends them"


class KeptBy(NamedTuple):
    """The settings by which versions or deletes are remembered. By others, they would be misread."""

    mode: str
    key: list[str]
    order_by: list[list[str | bool]]
    track: list[str]  # empty for every column

    @classmethod
    def of(cls, target: Target) -> "KeptBy":
        order: list[list[str | bool]] = [
            [normalize(name), descends] for name, descends in map(split_order, target.order_by)
        ]
        key, track = (sorted(map(normalize, names or ())) for names in (target.key, target.track))
        return cls(target.mode, key, order, track)

    def first_change(self, now: "KeptBy") -> str | None:
        if not now.track or set() < set(self.track) <= set(now.track):  # To track more loses no version.
            now = now._replace(track=self.track)
        return next((name for name in self._fields if getattr(self, name) != getattr(now, name)), None)


def kept_by(target: Target) -> str | None:
    remembers = target.write_mode.keeps_versions or target.change_log
    return json.dumps(KeptBy.of(target)._asdict()) if remembers else None


@dataclass
class Continuity:
    session: Session
    workspace: Workspace
    feed: Feed

    def __post_init__(self) -> None:
        self.job, self.hashes, self.records = self.feed.job, self.feed.hashes, self.feed.records

    def refuse_damage(self) -> None:
        for record in self.records:
            if record.damage:
                raise DamagedLedgerError(record.damage)
            is_unsure = (
                record.load.total_files is None
                and SourceTraits.of(self.job.source).has_deliveries
                and not record.files_version
            )
            if is_unsure and self.hashes.is_same_job(record) and self._has_loaded_rows:
                raise DamagedLedgerError("`files` has lost the files of this job")

    def refuse_to_double(self) -> None:
        """A job that matches keys or overwrites may read its rows twice, and so may one that always does."""
        if not (self.job.target.write_mode.doubles_rows and self.feed.is_tracked):
            return
        for table, record in self._targets():
            doubt = self._under_another_name(record) or self._unrecorded(table, record)
            if doubt and (self._is_staging(table) or self._holds_rows(table) is not False):
                raise JobError(f"{doubt}. {_IF_NOT}")

    def refuse_to_misread(self) -> None:
        target = self.job.target
        for table, record in self._targets():
            if not record.load.kept_by:
                continue
            before = KeptBy(**json.loads(record.load.kept_by))
            has_versions = MODES[before.mode].keeps_versions
            if (has_versions or kept_by(target)) and (changed := before.first_change(KeptBy.of(target))):
                kept = "versions" if has_versions else "deletes"
                raise JobError(
                    f"`{changed}` has changed since {table} was loaded, so its {kept} would be misread. "
                    "Change it back, or use --full-refresh. If a column was only renamed, --force goes on"
                )

    def emptied_targets(self) -> Iterator[str]:
        for table, record in self._targets():
            rows = record.load.total_rows
            is_last = record.load.version == record.version or not record.others
            may_be_empty = rows == 0 or self.job.target.delete_when is not None
            if not is_last or may_be_empty or self._is_staging(table) or self._holds_rows(table) is not False:
                continue
            if rows or (not self.job.target.allow_empty and self._has_loaded_rows):
                yield (
                    f"{table} is empty, although the ledger says that it was loaded. "
                    "--full-refresh loads it again"
                )

    def doubled_targets(self) -> Iterator[str]:
        for target, record in zip(self.job.targets, self.records, strict=True):
            if record.rivals and target.write_mode.doubles_rows:
                yield (
                    f"{target.table} may hold rows twice, as the runs {listing(record.rivals)} overlapped "
                    "and both committed. If it holds only this job's rows, --full-refresh --force mends that"
                )

    def changed_rules(self) -> Iterator[str]:
        changed = (
            each for each in self.records if each.load.version and not self.hashes.has_same_rules(each)
        )
        if record := next(changed, None):
            # Format 1 has one hash, of the labels too.
            what = "the job" if record.load.rules_hash else "the job, or perhaps only a label of it,"
            yield (
                f"{what} has changed since its last load, but the rows that are loaded were not judged "
                "again. --full-refresh does that"
            )

    def _targets(self) -> Iterator[tuple[TableName, TargetRecord]]:
        pairs = zip(self.job.targets, self.records, strict=True)
        return ((target.table, record) for target, record in pairs if record.exists)

    def _under_another_name(self, record: TargetRecord) -> str | None:
        for writer in reversed(record.others):
            if any(self._is_in_use(holder, record) for holder in writer.holders):
                continue
            theirs = self._reader.with_commit(record, writer.owner, writer.version)
            if what := self.feed.shared_with(writer.owner, theirs, record, self.workspace.name):
                former, project = writer.owner, self.workspace.name
                is_own_project = former.project in (project, *self.job.previous_projects)
                is_own_job = former.job in (self.job.name, *self.job.previous_names)
                lines = [] if is_own_job else [f"`previous_names: [{former.job}]` to the job"]
                if not is_own_project:
                    lines.append(f"`previous_names: [{former.project}]` to loadstone.yml")
                who = f"the job {former.job}" + (
                    "" if former.project == project else f" of the project {former.project}"
                )
                return (
                    f"{who} has loaded {what} into {former.table}, so appending would double "
                    f"rows. After a rename, add {' and '.join(lines)}"
                )
        return None

    def _is_in_use(self, owner: Owner, record: TargetRecord) -> bool:
        if owner.project not in (self.workspace.name, *self.job.previous_projects):
            # Another project's jobs are out of sight. One counts as in use once this job loads beside it.
            is_by_hand = ONE_OFF_PROJECT in (owner.project, self.workspace.name)
            return (
                record.load.version > 0 and not is_by_hand and owner not in self._heirs(owner.table, record)
            )
        return any(
            owner.job in (job.name, *job.previous_names)
            and any(t.table.key == owner.table.key for t in job.targets)
            for job in self.workspace.jobs.values()
        )

    def _heirs(self, table: TableName, record: TargetRecord) -> list[Owner]:
        """Those that have carried this job's record on, as after a rename that is now undone."""
        rows = self.session.read(self.session.dialect.ledger.read_holders(table, [record.load.version])).rows
        return [Owner(row["project"], row["job"], table) for row in rows]

    def _unrecorded(self, table: TableName, record: TargetRecord) -> str | None:
        if record.is_registered:
            return None
        way_on = "so appending could double rows. If it holds only this job's, use --full-refresh --force"
        if self._has_reject_table_from_unknown_run(table):
            return (
                f"Loadstone has loaded {table}, as {self.job.reject_table} shows, but the ledger in "
                f"{SCHEMA} has lost its record, {way_on}"
            )
        if former := self._vanished_target():
            return f"this job loaded {former}, which is gone, and {table} may be its new name, {way_on}"
        return None

    def _has_reject_table_from_unknown_run(self, table: TableName) -> bool:
        rejects = self.job.reject_table
        if not any(
            column.name.lower() == ERRORS for column in self.session.connection.describe(rejects) or ()
        ):
            return False
        if not self.job.rejects.create and not self._holds_rows(rejects):
            return False  # Its owner may have made it just now.
        runs = self._reader.summarize_runs(reject_table=str(rejects))
        is_its_own = rejects.key == table.with_suffix("_rejects").key
        return not runs["made_rejects"] or (is_its_own and runs["loaded"] > 0)

    def _vanished_target(self) -> str | None:
        loaded = self.session.dialect.ledger.read_tables(self.workspace.name, self.job.name)
        keys = {row["table_name"] for row in self.session.read(loaded).rows} if self._reader.format else set()
        # The same name in another schema is the same job on another output.
        names = {target.table.name.lower() for target in self.job.targets}
        for key in sorted(key for key in keys if key.rpartition(".")[2] not in names):
            with suppress(WarehouseError):
                if self.session.connection.describe(TableName(tuple(key.split(".", 2)))) is None:
                    return str(key)
        return None

    def _is_staging(self, table: TableName) -> bool:
        return empties(self.job, table, self.session.dialect)

    def _holds_rows(self, table: TableName) -> bool | None:
        """None where the role may write the table but not read it."""
        with suppress(WarehouseError):
            return has_rows(self.session, table)
        return None

    @cached_property
    def _has_loaded_rows(self) -> bool:
        """For a record in format 1, which kept no totals."""
        return self._reader.summarize_runs(project=self.workspace.name, job=self.job.name)["loaded"] > 0

    @cached_property
    def _reader(self) -> RecordReader:
        return RecordReader(self.session, whole=False)
