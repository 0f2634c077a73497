"""What a file's path says: the columns in it, and where it lies once it is archived."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from loadstone.core.addresses import address_of
from loadstone.core.advice import setting
from loadstone.core.errors import ReadError, listing
from loadstone.core.names import RUN_ID_PATTERN, natural_order, normalize
from loadstone.model.job import Job, SourceConfig
from loadstone.storage.files import Storage

_PARTITION = re.compile(r"(?:^|(?<=/))([^/=]*[^\W_][^/=]*)=([^/]*)/")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Folders that stand for the parts of a path which would lead out of the archive.
_KEPT_AS = {"..": "_parent_", "/": "_root_"}
_UNDONE = "undone"


def path_values(source: SourceConfig, name: str) -> dict[str, str | None]:
    """By header. Raises ReadError where the path does not match."""
    values: dict[str, str | None] = {}
    for key, value in _PARTITION.findall(name) if source.hive_partitions else ():
        values[unquote(key)] = None if value == _HIVE_NULL else unquote(value)
    if source.path_pattern is not None:
        if not (match := re.search(source.path_pattern, name)):
            raise ReadError(
                f"its path does not match source.path_pattern, `{source.path_pattern}`. "
                "Rename it, or leave it out of `files`"
            )
        values |= match.groupdict()
    by_form = {normalize(header): (header, value) for header, value in values.items()}
    return {
        header: (value.strip(" ") if value and source.trim else value) or None
        for header, value in by_form.values()
    }


def path_headers(source: SourceConfig, names: Iterable[str]) -> list[str]:
    """Those that some paths or globs would give."""
    keys = (
        [unquote(key) for name in names for key, _ in _PARTITION.findall(name)]
        if source.hive_partitions
        else []
    )
    groups = re.compile(source.path_pattern or "").groupindex
    return list(dict.fromkeys([*(key for key in keys if "*" not in key), *groups]))


def partition_warnings(source: SourceConfig, names: Sequence[str], columns: Iterable[str]) -> Iterator[str]:
    if source.hive_partitions is None:
        folders = {
            key: f"{key}={value}/" for name in names if "=" in name for key, value in _PARTITION.findall(name)
        }
        known = set(map(normalize, columns))
        if unread := [folder for key, folder in folders.items() if normalize(key) not in known]:
            yield (
                f"folders such as {listing(unread, 3)} give no column. "
                f"{setting('source.hive_partitions', True)} reads them, and false ends this warning"
            )


class Archive:
    """A loaded file lies at FOLDER/job/run/path. So none meets another, and they sort as they were loaded."""

    def __init__(self, job: Job, storage: Storage) -> None:
        self._storage = storage
        self._jobs = job.all_names
        # In a bucket or on a server, paths start where those of `files` do.
        written, first = job.source.archive or "", address_of(job.source.files[0])
        self._origin = first.origin if first else ""
        path = PurePosixPath(address.key if (address := address_of(written)) else written).as_posix()
        if first and first.is_from_login and not address and not path.startswith(("/", "~")):
            path = f"~/{path}"
        self.folder = self._origin + (path.lstrip("/") if first else path)
        inside = re.escape(storage.location(self.folder))
        self._of_any_job = re.compile(rf"{inside}/[^/]+/(?:{_UNDONE}/)?{RUN_ID_PATTERN}/")
        jobs = "|".join(map(re.escape, self._jobs))
        self._kept = re.compile(rf"{re.escape(self.folder)}/(?:{jobs})/({RUN_ID_PATTERN})/(.+)", re.DOTALL)

    def place(self, name: str, run_id: str) -> str:
        parts = (_KEPT_AS.get(part, part) for part in PurePosixPath(name.removeprefix(self._origin)).parts)
        return "/".join([self.folder, self._jobs[0], run_id, *parts])

    def place_of_undone(self, path: str) -> str | None:
        match = self._kept.fullmatch(path)
        return match and "/".join([self.folder, self._jobs[0], _UNDONE, *match.groups()])

    def run_of(self, path: str) -> str | None:
        match = self._kept.fullmatch(path)
        return match[1] if match else None

    def delivered_as(self, path: str) -> str:
        if not (match := self._kept.fullmatch(path)):
            return path
        meant = {kept: part for part, kept in _KEPT_AS.items()}
        return (
            self._origin + PurePosixPath(*(meant.get(part, part) for part in match[2].split("/"))).as_posix()
        )

    def holds(self, name: str) -> bool:
        return bool(self._of_any_job.match(self._storage.location(name)))

    def order(self, path: str) -> tuple[object, ...]:
        """As first loaded."""
        return self.run_of(path), natural_order(self.delivered_as(path))
