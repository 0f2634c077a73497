"""Each file once: which of a job's files a run reads, and what the ledger records of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from loadstone.core.errors import CHANGED, JobError, listing
from loadstone.core.names import natural_order
from loadstone.core.stopping import Stop
from loadstone.engines.session import Session
from loadstone.model.results import FileResult
from loadstone.model.saved import SavedColumn
from loadstone.plan.model import Plan
from loadstone.sources.base import Catalog, Feed, Landed, PriorSchema, Receipt, Source
from loadstone.sources.control import control_names, find_control_file, is_control_file
from loadstone.sql.ledger import Owner
from loadstone.sql.statement import Value
from loadstone.state.deliveries import Delivery, holders
from loadstone.state.hashes import Fingerprints
from loadstone.state.records import TargetRecord
from loadstone.storage.discover import Found, UnreachableError

if TYPE_CHECKING:
    from loadstone.sql.script import Script

_MOST_LOOKED_AT = 20


class FileFeed(Feed):
    activity = "choosing files"
    _names: Sequence[str] = ()  # those that are chosen
    _may_be_declared = False
    _prints: Fingerprints
    _in_target: list[set[str]]  # for each target: those of `_names` that it has
    _touched: Sequence[str] = ()  # unchanged, but not yet recorded as they are today
    _repeats: Sequence[str] = ()
    _containers: Mapping[str, str]
    _loaded: Mapping[str, str]  # each file that the commit records, and the path that it records

    def choose(self) -> bool:
        self._select()
        is_refused = self.job.target.write_mode.doubles_rows and self.job.source.on_change == "fail"
        if self.changed and is_refused and not self.full_refresh:
            is_marked = self.job.target.provenance
            choices = "`replace`, " * is_marked + "`append` or `skip`"
            later = "" if is_marked else ". In a job with target.provenance, `replace` swaps a file's rows"
            raise JobError(
                f"changed after it was loaded: {listing(self.changed, 5)}. Appending it again would "
                f"double its rows. Set source.on_change to {choices}, or reload all files with "
                f"--full-refresh{later}"
            )
        return bool(self._names)

    def choose_present(self, *, prefers_new: bool = False) -> None:
        patterns = self.job.source.files
        if not (present := self.at_hand()):
            raise JobError(f"no file matches {listing(patterns)}{self._where_paths_start}")
        if prefers_new:
            with suppress(JobError):  # A path that is missing fails a run, but the other files can be shown.
                self._select()
        self._names = self._some(self._names or present)

    @property
    def _where_paths_start(self) -> str:
        return "" if self.job.source.is_remote else ". Paths start at the project's folder"

    def _some(self, names: Sequence[str]) -> Sequence[str]:
        """To look at. A remote file must be downloaded for that."""
        return (
            self.storage.fitting(names[::-1][:_MOST_LOOKED_AT])[::-1] if self.job.source.is_remote else names
        )

    def choose_at_hand(self, prior: PriorSchema) -> None:
        self._may_be_declared = True
        if self.job.source.is_remote and (prior.saved or self.job.inherit == "none"):
            return  # So that compiling needs no credentials.
        try:
            self._names = self._some(self.at_hand())
        except UnreachableError:
            # A checkout whose link to the data leads nowhere still compiles, as one with no data does.
            if not prior.columns and self.job.inherit != "none":
                raise

    def at_hand(self) -> Sequence[str]:
        return self._last_if_latest(self._find().files)

    def _find(self) -> Found:
        found, control = self.storage.find(self.job.source.files), self.job.source.control
        if control is None:
            return found
        return replace(found, files=tuple(name for name in found.files if not is_control_file(control, name)))

    def _to_choose_from(self) -> Found:
        return self._find()

    def _delivered_as(self, path: str) -> str:
        return path

    def _to_read(self, names: Sequence[str]) -> Sequence[str]:
        return self._last_if_latest(names)

    def _last_if_latest(self, names: Sequence[str]) -> Sequence[str]:
        if self.job.source.read != "latest":
            return names
        return sorted(names, key=lambda name: natural_order(self._delivered_as(name)))[-1:]

    def loadable(self) -> Sequence[str]:
        waiting = dict(self._waiting(names := self.at_hand()))
        return [name for name in names if name not in waiting]

    def choose_among(self, names: Sequence[str]) -> None:
        self._names = names

    def _select(self) -> None:
        found = self._to_choose_from()
        if found.missing:
            raise JobError(f"no such file: {listing(found.missing)}{self._where_paths_start}")
        self.present = found.files
        self.warnings = [f"no file matches {pattern}" for pattern in found.unmatched]
        found = replace(found, files=tuple(self._to_read(found.files)))
        if not self.job.reads_all_files:  # Else no row of an earlier file is left for a full refresh to lose.
            self.present = found.files
        self.recorded = records = [record.with_paths(found.files) for record in self.records]
        self._prints = prints = Fingerprints(self.storage, found.files, records)
        # Where every file is known by its name, a move changes only what a load would count and warn of.
        if any(record.long for record in records) and not all(
            len(prints.held(record)) == len(found.files) for record in records
        ):
            records = [*map(prints.with_moved, records)]
        followed = [*map(prints.follow, records)]
        self.records = records = [record for record, _ in followed]  # with each file under today's name
        held = [*map(prints.held, records)]
        unread = [name for name in found.files if not all(name in names for names in held)]
        self.changed = [
            name
            for name in unread
            if any(
                name in record.files and name not in own for record, own in zip(records, held, strict=True)
            )
        ]
        if self.full_refresh:
            if waiting := self._waiting(found.files):
                raise JobError(f"a full refresh needs every file, and {waiting[0][1]}")
            if not found.files and any(record.load.version for record in records):
                self.warnings.append("the full refresh has no file to read, so every row stays as it was")
            self._names, self._in_target = found.files, [set() for _ in records]
            return
        if unread and self.job.source.read == "latest" and self._late(unread):
            unread, self.changed, found = [], [], replace(found, files=())
        self._names = self._within_room(self._ready(self._wanted(found.files, unread)))
        self._in_target = [own.intersection(self._names) for own in held]
        unchanged = set.intersection(*held).difference(self._names)
        self._touched = [
            name
            for name in sorted(unchanged)
            if (name, prints.stamps[name]) not in records[0].stamps or not records[0].files[name].location
        ]
        if moved := [f"{new} (as {old})" for new, old in followed[0][1].items() if new in unchanged]:
            self.warnings.append(f"loaded under another path, and so not read again: {listing(moved, 5)}")

    def _wanted(self, present: Sequence[str], unread: Sequence[str]) -> Sequence[str]:
        if self.job.reads_all_files:
            is_stale = any(
                not self.hashes.is_same_job(record) or record.files.keys() != set(present)
                for record in self.records
            )
            return present if unread or is_stale else ()
        skipped = set(self.changed) if self.job.source.on_change == "skip" else set()
        names = [name for name in unread if name not in skipped]
        if skipped:
            self.warnings.append(f"changed after it was loaded, and skipped: {listing(self.changed, 5)}")
        target = self.job.target
        if names and target.write_mode.updates_rows and not (target.order_by or target.provenance):
            self.warnings += [
                f"{listing(late, 5)} sorts before {last}, which is loaded already, so its rows may overwrite "
                "newer ones. Set target.order_by or target.provenance to keep the newest, or reload in order "
                "with --full-refresh"
                for late, last in filter(None, [self._late(names)])
            ]
        return names

    def _waiting(self, names: Sequence[str]) -> list[tuple[str, str]]:
        """The files whose control file has not come, each with the words for that."""
        control = self.job.source.control
        if not (control and control.suffix):
            return []
        waiting = (name for name in names if not find_control_file(control, self.storage, name))
        return [
            (name, f"{name} waits for its control file, {control_names(control, name)[0]}")
            for name in waiting
        ]

    def _ready(self, names: Sequence[str]) -> Sequence[str]:
        waiting = dict(self._waiting(names))
        self.warnings += waiting.values()
        self.changed = [name for name in self.changed if name not in waiting]
        if waiting and self.job.reads_all_files:  # The others alone would be taken for all there is.
            return ()
        return [name for name in names if name not in waiting]

    def _within_room(self, names: Sequence[str]) -> Sequence[str]:
        if self.job.reads_all_files or len(fitting := self.storage.fitting(names)) == len(names):
            return names
        self.warnings.append(
            f"{listing(names[len(fitting) :], 3)} must wait for the next run, as this one has no room "
            "to download "
            "more. Run it again, or raise the connection's `max_download_mb`"
        )
        return fitting

    def _late(self, names: Sequence[str]) -> tuple[list[str], str] | None:
        """Those that sort before a loaded file, and the last of the loaded."""
        record = self.records[0]
        loaded = record.files.keys() - set(names)
        if record.long:
            loaded.update(record.long.last_paths(but=record.as_read().files.keys() - loaded))
        # A file that was undone or archived keeps its rows in the ledger, and only its record tells.
        standing = record.with_paths(loaded).files if record.long else record.files
        last = max(
            (self._delivered_as(path) for path in loaded if path in standing or path in record.files),
            key=natural_order,
            default="",
        )
        late = [name for name in names if natural_order(name) < natural_order(last)]
        return (late, last) if late else None

    def prefetch(self, stop: Stop) -> None:
        with stop.breaking():
            self.storage.fetch(self._names)
        self._prints.hash_meanwhile(self._names, stop)

    def open(self, prior: PriorSchema, catalog: Catalog) -> Source:
        from loadstone.sources.declared import DeclaredSource

        if self._names or not self._may_be_declared:
            source = self._source(self._names, prior.columns)
            if source.columns or source.failures or not self._may_be_declared:
                return source
        return DeclaredSource(self.job, prior.expected)

    def _source(self, names: Sequence[str], known: Sequence[SavedColumn]) -> Source:
        from loadstone.sources.files import FileSource  # A run with nothing new never needs it.

        return FileSource(self.job, self.storage, names, known)

    def land(
        self, session: Session, script: "Script", source: Source, land: Callable[[], Landed]
    ) -> tuple[int, list[str]]:
        records = land().records
        self._containers, changed = source.containers, set(filter(self._prints.has_changed, self._names))
        source.failures |= dict.fromkeys(
            (name for name, container in source.containers.items() if container in changed),
            CHANGED,
        )
        return records, []

    def receipts(
        self, session: Session, plan: Plan, files: Sequence[FileResult], watermark: str | None
    ) -> list[Receipt]:
        containers, prints, receipts = self._containers, self._prints, []
        loaded = dict.fromkeys(containers[file.file] for file in files if file.message is None)
        self._loaded = places = {name: self._place(name, str(session.values["run_id"])) for name in loaded}
        for record, held in zip(self.records, self._in_target, strict=True):
            kept = () if self.full_refresh or self.job.reads_all_files else record.files
            skipped = held if self.job.target.write_mode.doubles_rows else set()
            rows = [
                self._restated(name, record, path)
                if name in skipped
                else prints.row(name, path, self._delivered_as(name), record.version + 1)
                for name, path in places.items()
            ]
            receipt = Receipt(
                [*rows, *(self._restated(name, record, name) for name in self._touched)],
                len({*kept, *places.values()}) + record.count_unread(),
                frozenset(number for number, file in enumerate(files) if containers[file.file] in skipped),
                newest_file=max(prints.newest(loaded) or 0, record.load.newest_file or 0),
                outdated=self._outdated(record, loaded.keys() - skipped),
            )
            receipts.append(receipt)
        self._repeats = self._find_repeats()  # while the ledger still lacks this run's files
        return receipts

    def _place(self, name: str, run_id: str) -> str:
        """Where a file is to stay once it is loaded."""
        return name

    def _restated(self, name: str, record: TargetRecord, path: str) -> dict[str, Value]:
        """The row of a file that was loaded earlier."""
        return self._prints.row(name, path, record.files[name].loaded_as, record.files[name].loaded_in)

    def _outdated(self, record: TargetRecord, loaded: Collection[str]) -> frozenset[Delivery]:
        """What these paths gave before, unless it lives on under another name, as a rotated log does."""
        before = [record.files[name] for name in loaded if name in record.files]
        outdated = {Delivery.of(file) for last in before for file in (*last.earlier, last)}
        unchanged = self._prints.held(record).difference(loaded) if outdated else ()
        return frozenset(outdated.difference(Delivery.of(record.files[name]) for name in unchanged))

    def reads(self, file: str) -> bool:
        return not self._read_as.isdisjoint(holders(file))

    @cached_property
    def _read_as(self) -> set[str]:
        earlier = (self.records[0].files.get(name) for name in self._names)
        return {*map(self._delivered_as, self._names), *(file.loaded_as for file in earlier if file)}

    def conclude(self) -> list[str]:
        return [*self._repeats]

    def newest_delivery(self, watermark: str | None) -> datetime | None:
        return self._newest(self._prints.newest(self._prints.stamps))

    def newest_recorded(self) -> datetime | None:
        return self._newest(None)

    def _newest(self, present: int | None) -> datetime | None:
        newest = max(present or 0, self.records[0].load.newest_file or 0)
        return datetime.fromtimestamp(newest / 1e9, UTC) if newest else None

    def _find_repeats(self) -> list[str]:
        if not self.job.target.write_mode.doubles_rows:
            return []
        record = self.records[0]
        if record.long:
            record.long.read_contents(map(self._prints.hash, self._names))
            record, _ = self._prints.follow(record.as_read())
        first_names = {file.content_hash: name for name, file in record.files.items()}
        pairs = [(name, first_names.setdefault(self._prints.hash(name), name)) for name in self._names]
        repeats = [f"{name} (as {first})" for name, first in pairs if first != name]
        return [f"the same content was loaded under another name: {listing(repeats, 5)}"] if repeats else []

    def record_unread(self, session: Session, owner: Owner) -> None:
        """So that the next run need not hash the touched files again."""
        if self._touched:
            record = self.records[0]
            versioned = [
                self._restated(name, record, name) | {"new_version": record.files[name].version}
                for name in self._touched
            ]
            session.insert(session.dialect.ledger.record_files(owner), versioned)

    def shared_with(self, other: Owner, theirs: TargetRecord, own: TargetRecord, project: str) -> str | None:
        prints = self._prints
        files = prints.follow(prints.with_moved(theirs.with_paths(self.present)))[0].files

        def is_shared(name: str) -> bool:
            # With other content it is the same file still, unless this job has made that path its own.
            is_same_path = name not in own.files and (
                other.project == project or prints.is_at(name, files[name])
            )
            return is_same_path or files[name].content_hash == prints.hash(name)

        return listing((name for name in self._names if name in files and is_shared(name)), 5) or None
