"""How a later run knows a file, or a job, for the same."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from loadstone.core.errors import ReadError
from loadstone.core.names import normalize
from loadstone.core.stopping import Stop
from loadstone.model.job import Job
from loadstone.model.saved import SavedColumn
from loadstone.sql.statement import Value
from loadstone.state.files import FileRecord
from loadstone.state.records import TargetRecord, encode_columns
from loadstone.storage.files import Storage

# Keys that change no result.
_LABELS = (
    *("description", "tags", "depends_on", "previous_names", "load_batch_size", "extract_chunk_size"),
    *("archive", "freshness", "tests"),
)
# Keys that choose files or say what happens around a load, and so judge no row.
_AROUND = (
    *("files", "read", "on_change", "partial_load", "rejects", "pre_sql", "post_sql"),
    *("connection", "stage", "control", "provenance", "allow_empty", "create", "distribution", "index"),
)


class Fingerprints:
    """Files' stamps, taken before they are read, and their hashes, each computed at most once."""

    def __init__(self, storage: Storage, names: Sequence[str], records: Sequence[TargetRecord]) -> None:
        self._storage = storage
        self.stamps = {name: storage.stamp(name) for name in names}
        self._hashes = {
            name: record.files[name].content_hash
            for record in records
            for name in names
            if (name, self.stamps[name]) in record.stamps
        }
        self._hashing: Future[None] | None = None

    def hash(self, name: str) -> str:
        if self._hashing:
            self._hashing.result()
        return self._hash(name)

    def _hash(self, name: str) -> str:
        if name not in self._hashes:
            try:
                self._hashes[name] = self._storage.digest(name)
            except (OSError, ReadError):
                return "unreadable"  # The reader fails this file, and gives the cause.
        return self._hashes[name]

    def hash_meanwhile(self, names: Sequence[str], stop: Stop) -> None:
        def hash_all() -> None:
            with stop.breaking():
                for name in names:
                    self._hash(name)

        pool = ThreadPoolExecutor(1)
        self._hashing = pool.submit(hash_all)
        pool.shutdown(wait=False)

    def row(self, name: str, path: str, loaded_as: str, loaded_in: int) -> dict[str, Value]:
        """A file as the ledger records it. `path` is where it is to stay."""
        return {
            "path": path,
            "content_hash": self.hash(name),
            "stamp": self.stamps[name],
            "location": self._location(path),
            "loaded_as": None if loaded_as == path else loaded_as,
            "loaded_in": loaded_in,
        }

    def newest(self, names: Iterable[str]) -> int | None:
        """The latest modification time, in nanoseconds."""
        return max((int(time) for name in names for time in self.stamps[name].split(":")[1:2]), default=None)

    def is_unmodified(self, name: str, file: FileRecord) -> bool:
        return _without_change_time(self.stamps[name]) == _without_change_time(file.stamp)

    def has_changed(self, name: str) -> bool:
        self.hash(name)
        return self._storage.stamp(name) != self.stamps[name]

    def with_moved(self, record: TargetRecord) -> TargetRecord:
        """With each recorded file that `follow` could find here under another name."""
        if record.long:
            record.long.read_locations(map(self._location, self.stamps))
            record.long.read_stamps(f"{_without_change_time(stamp)}:" for stamp in self.stamps.values())
        return record.as_read()

    def held(self, record: TargetRecord) -> set[str]:
        """The files that are recorded under their name with today's content."""
        files = record.files
        self._hash_touched(files)
        return {name for name in self.stamps if name in files and files[name].content_hash == self.hash(name)}

    def _hash_touched(self, files: Mapping[str, FileRecord]) -> None:
        """Hashes them as they fit: all may have been sent again, and together be more than a run can hold."""
        waiting = [name for name in self.stamps if name in files and name not in self._hashes]
        while portion := self._storage.fitting(waiting):
            self._storage.fetch(portion)
            for name in portion:
                self.hash(name)
            self._storage.release(portion)
            waiting = waiting[len(portion) :]

    def _moves(self, files: Mapping[str, FileRecord]) -> list[tuple[str, str]]:
        """Each recorded file that is here under another name: its old name, and today's.

        It is at the same real path, as after the project has moved. Or it has left its old place, perhaps to
        another file, and has the content and modification time that it had there. A new delivery would not.
        """
        self._hash_touched(files)
        left = [
            name for name in files if name not in self.stamps or files[name].content_hash != self.hash(name)
        ]
        by_location = {files[name].location: name for name in left if name not in self.stamps}
        by_stamp: dict[str, list[str]] = {}
        for name in left:
            by_stamp.setdefault(_without_change_time(files[name].stamp), []).append(name)
        moves: dict[str, str] = {}
        for name, stamp in self.stamps.items() if left else ():
            if by_location and (old := by_location.get(self._location(name))):
                moves[old] = name
            for old in by_stamp.get(_without_change_time(stamp), ()):
                if (
                    old not in moves
                    and files[old].content_hash == self.hash(name)
                    and self._has_left(old, name)
                ):
                    moves[old] = name
        return list(moves.items())

    def follow(self, record: TargetRecord) -> tuple[TargetRecord, dict[str, str]]:
        """The record with each file under today's name, and the old name of each that is newly known so."""
        moves = sorted(self._moves(record.files), key=lambda move: -record.files[move[0]].version)
        gone = {old for old, _ in moves if old not in self.stamps}
        files, found = {name: file for name, file in record.files.items() if name not in gone}, {}
        for old, name in moves:
            moved, known = record.files[old], files.get(name)
            if known is None or known.content_hash != moved.content_hash == self.hash(name):
                files[name], found[name] = moved, old
            if known and (moved.had_other_content or known.had_other_content or name in found):
                files[name] = replace(files[name], had_other_content=True)
        return replace(record, files=files), found

    def _has_left(self, old: str, name: str) -> bool:
        return old in self.stamps or not self._storage.is_elsewhere(old, name)

    def is_at(self, name: str, file: FileRecord) -> bool:
        return file.location == self._location(name)

    def _location(self, name: str) -> str:
        return self._storage.location(name)


def _without_change_time(stamp: str) -> str:
    return stamp.rpartition(":")[0]


class JobHashes:
    """`job` changes with all that could change a result, and `rules` only with how rows are judged."""

    def __init__(self, job: Job, saved: Sequence[SavedColumn]) -> None:
        self._job = job
        self._saved = saved
        self._rendered = job.rendered()
        self._types = [
            (column.skip, column.formats, json.loads(encode_columns([column]))) for column in saved
        ]
        self.job = _digest(_without(self._rendered, _LABELS), self._types)
        edits = [
            (column.name, column.skip, column.formats) for column in saved if column.skip or column.formats
        ]
        self.rules = _digest(_without(self._rendered, (*_LABELS, *_AROUND)), edits)

    def is_same_job(self, record: TargetRecord) -> bool:
        # Format 1 hashed every key.
        former = {
            _digest(self._rendered, self._types),
            _digest(_without(self._rendered, ("description", "tags")), self._types),
        }
        return not record.job_hashes.isdisjoint({self.job, *former})

    def has_same_rules(self, record: TargetRecord) -> bool:
        """A schema file that holds the types of the last load, as `infer` first writes it, is no change."""
        loaded = {column.name: column.type for column in record.columns}
        listed = {normalize(name) for name, column in self._job.columns.items() if column.type}
        retyped = (c for c in self._saved if c.name not in listed and loaded.get(c.name, c.type) != c.type)
        return self.is_same_job(record) or (record.load.rules_hash == self.rules and not any(retyped))


def _without(rendered: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    def kept(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key not in keys}

    columns = {name: kept(column) for name, column in rendered.get("columns", {}).items()}
    rendered = {**rendered, "columns": columns} if columns else rendered
    return kept(rendered) | {"source": kept(rendered["source"]), "target": [*map(kept, rendered["target"])]}


def _digest(settings: Mapping[str, Any], types: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps([settings, types]).encode()).hexdigest()
