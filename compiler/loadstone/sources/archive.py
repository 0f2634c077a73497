"""A feed whose files move to an archive once they are loaded.

The commit records each file under the path that it is about to get. So a name that comes again is new to the
ledger, and a recorded file that is still where it arrived is a move that was cut off.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from loadstone.core.addresses import address_of
from loadstone.core.errors import JobError, listing, plural
from loadstone.core.globbing import is_visible
from loadstone.core.names import natural_order
from loadstone.engines.commit import transaction
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.sources.control import beside, find_control_file, is_control_file
from loadstone.sources.file_feed import FileFeed
from loadstone.sources.paths import Archive
from loadstone.sql.ledger import Owner
from loadstone.state.files import ARCHIVED, FileRecord, tombstone
from loadstone.state.hashes import Fingerprints
from loadstone.storage.discover import Found


class ArchivingFeed(FileFeed):
    _notes: Sequence[str] = ()  # on the moves that earlier runs had left
    _has_adopted = False
    _kept: Sequence[str] = ()  # in a full refresh, all that the archive holds

    @cached_property
    def _archive(self) -> Archive:
        return Archive(self.job, self.storage)

    def settle(self, session: Session, project: str) -> bool:
        prints = Fingerprints(self.storage, self._find().files, self.records)
        if unmoved := self._unmoved(prints):
            failures = self._move(unmoved, prints)
            self._notes = failures or [
                f"finished moving {listing(unmoved, 5)}, which was loaded, to the archive"
            ] * (not self._has_adopted)
        return self._adopt(session, project, prints)

    def _adopt(self, session: Session, project: str, prints: Fingerprints) -> bool:
        """Files that were loaded before the job had an archive get their place in it."""
        records = [record.with_paths(prints.stamps) for record in self.records]
        if not (held := sorted(set.intersection(*map(prints.held, records)))):
            return False
        with transaction(session):
            for target, record in zip(self.job.targets, records, strict=True):
                rows = []
                for name, file in ((name, record.files[name]) for name in held):
                    place = self._archive.place(name, records[0].load.run_id)
                    moved = prints.row(name, place, file.loaded_as, file.loaded_in)
                    ended = tombstone(name, ARCHIVED, file.loaded_in)
                    rows += [row | {"new_version": file.version} for row in (moved, ended)]
                owner = Owner(project, self.job.name, target.table)
                session.insert(session.dialect.ledger.record_files(owner), rows)
        self._has_adopted = True
        return True

    def _unmoved(self, prints: Fingerprints) -> dict[str, str]:
        """The loaded files that are still where they arrived, each with its place."""
        record = self.records[0]
        if record.long and prints.stamps:
            record.long.read_delivered(prints.stamps)
            record = prints.with_moved(record)

        def is_unmoved(name: str, place: str, file: FileRecord) -> bool:
            if prints.stamps[name] == file.stamp:
                return True
            # Once the archive is emptied, the same content may still come as a new delivery.
            is_recent = file.loaded_in == record.load.last_read or prints.is_unmodified(name, file)
            return is_recent and not self.storage.exists(place) and prints.hash(name) == file.content_hash

        arrivals = ((self._delivered_as(place), place, file) for place, file in record.files.items())
        return {
            name: place
            for name, place, file in arrivals
            if name != place and name in prints.stamps and is_unmoved(name, place, file)
        }

    def _find(self) -> Found:
        found = super()._find()
        return replace(found, files=tuple(name for name in found.files if not self._archive.holds(name)))

    def _to_choose_from(self) -> Found:
        found = self._find()
        unmoved = self._unmoved(Fingerprints(self.storage, found.files, ()))
        names = [name for name in found.files if name not in unmoved]
        if self.full_refresh:
            self._kept = self._archived()
            names = self._to_reload(self._kept, names)
        if names or self.records[0].load.version:  # Then an empty folder is as it should be.
            found = Found((), (), ())
        return replace(found, files=tuple(names))

    def _select(self) -> None:
        super()._select()
        self.warnings += [*self._notes, *self._lacking_the_archive()]
        if self.full_refresh and self.job.target.write_mode.deletes_rows:
            self.present = [*self._kept, *self.present]
        elif self.job.replaces_files and not self.full_refresh:
            earlier = {file.loaded_as for file in self.records[0].files.values()}
            if again := [name for name in self._names if name in earlier]:
                self.warnings.append(
                    f"{listing(again, 5)} came before and was archived, so this is a new delivery, which "
                    "replaces no row. `loadstone undo` takes the earlier one back"
                )

    def _lacking_the_archive(self) -> list[str]:
        """A run does not read it unasked, as other outputs may have filled it."""
        pairs = zip(self.job.targets, self.records, strict=True)
        new = [str(target.table) for target, record in pairs if not record.load.version]
        if not new or self.full_refresh or self.job.reads_all_files or not (kept := self._archived()):
            return []
        return [
            f"{listing(new)} has no record of the {plural(len(kept), 'file')} in {self._archive.folder}, and "
            "gets only new ones. --full-refresh loads the archive too"
        ]

    def check_beside(self, jobs: Iterable[Job]) -> None:
        origins = {address and address.origin for address in map(address_of, self.job.source.files)}

        def is_near(pattern: str) -> bool:
            return ((address := address_of(pattern)) and address.origin) in origins

        for other in (other for other in jobs if other.name != self.job.name):
            theirs: Sequence[str] = ()
            with suppress(JobError):  # That job will say so.
                theirs = self.storage.find([each for each in other.source.files if is_near(each)]).files
            if shared := sorted(set(theirs).intersection(self._names)):
                raise JobError(
                    f"the job {other.name} reads {listing(shared, 5)} too, and would miss what this one "
                    "archives. Give one job both targets, or remove `archive`"
                )

    def at_hand(self) -> Sequence[str]:
        return self._to_reload(self._archived(), self._find().files)

    def _archived(self) -> list[str]:
        """In the order in which they were first loaded."""
        archive, control = self._archive, self.job.source.control
        paths = [path for job in self.job.all_names for path in self.storage.below(f"{archive.folder}/{job}")]
        recorded = self.records[0].files if self.records else {}
        # Opening a folder or a workbook may leave a hidden file beside it.
        paths = [path for path in paths if path in recorded or is_visible(path.rpartition("/")[2])]
        return sorted(
            (path for path in paths if archive.run_of(path) and not is_control_file(control, path)),
            key=archive.order,
        )

    def _to_reload(self, archived: Sequence[str], arrived: Sequence[str]) -> list[str]:
        """The files that give, in one load, what their loads one after another have given."""
        target, names = self.job.target, [*archived, *arrived]
        if self.job.source.read == "latest":
            latest = self._last_if_latest(names)
            return [*latest] if target.write_mode.deletes_rows else [*dict.fromkeys([*archived, *latest])]
        if target.partition_by:
            return [*{self._delivered_as(name): name for name in names}.values()]
        if target.write_mode.deletes_rows:
            last_run = archived and self._archive.run_of(archived[-1])
            return [*arrived] or [path for path in archived if self._archive.run_of(path) == last_run]
        if (
            target.write_mode.matches_keys and target.write_mode.keeps_earlier_rows
        ):  # The first load must win.
            return [
                *arrived,
                *sorted(archived, key=lambda path: self._archive.run_of(path) or "", reverse=True),
            ]
        if target.write_mode.updates_rows and target.provenance:
            names.sort(key=lambda name: natural_order(self._delivered_as(name)))
        return names

    def _to_read(self, names: Sequence[str]) -> Sequence[str]:
        return names if self.full_refresh else super()._to_read(names)

    def _delivered_as(self, path: str) -> str:
        return self._archive.delivered_as(path)

    def _place(self, name: str, run_id: str) -> str:
        return name if self._archive.run_of(name) else self._archive.place(name, run_id)

    def set_aside(self, paths: Iterable[str]) -> None:
        for path in paths:
            if (place := self._archive.place_of_undone(path)) and self.storage.exists(path):
                self._move_with(self._control_files([path]).get(path), path, place)

    def _control_files(self, names: Iterable[str]) -> dict[str, str | None]:
        control = self.job.source.control
        if not (control and control.suffix):
            return {}
        return {name: find_control_file(control, self.storage, name) for name in names}

    def _move_with(self, control_file: str | None, name: str, place: str) -> None:
        """A control file goes first, as only its data file shows that a move was cut off."""
        if control_file and self.storage.exists(control_file):
            self.storage.move(control_file, beside(place, control_file))
        self.storage.move(name, place)

    def conclude(self) -> list[str]:
        moves = {name: place for name, place in self._loaded.items() if name != place}
        return [*super().conclude(), *self._move(moves, self._prints)]

    def _move(self, places: Mapping[str, str], prints: Fingerprints) -> list[str]:
        """Gives warnings."""
        controls, failures = self._control_files(places), []
        for name, place in places.items():
            try:
                if prints.has_changed(name):
                    failures.append(f"{name} has changed since it was loaded, so it stays as a new delivery")
                    continue
                self._move_with(controls.get(name), name, place)
            except OSError as error:
                failures.append(
                    f"{name} is loaded, but cannot be moved to {place}: {error.strerror}. The next "
                    "run tries again"
                )
        return failures
