"""A job's files by their names, whether those are paths from the project's folder or URLs."""

import errno
import filecmp
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from loadstone.core.names import natural_order
from loadstone.core.secrets import is_url
from loadstone.model.output import Output
from loadstone.storage.discover import Found, find_files

if TYPE_CHECKING:
    from loadstone.storage.remote import RemoteFiles

GONE = "gone"  # in place of a stamp
# After each block, the hashing thread waits its turn behind the one that surveys the file.
_HASHED_AT_ONCE = 4 << 20
_PARTIAL = ".loadstone-part"  # a copy that is under way


class Storage:
    def __init__(
        self,
        root: Path,
        connection: Callable[[], Output] | None = None,
        scratch: Path | None = None,
        report: Callable[[str], None] = lambda step: None,
    ) -> None:
        """`connection` is asked for only once a URL is read. `report` is told how the downloads go."""
        self.root, self.connection, self._scratch, self._report = root, connection, scratch, report

    @cached_property
    def remote(self) -> "RemoteFiles":
        from loadstone.storage.remote import RemoteFiles

        return RemoteFiles(self.root, self.connection, self._scratch, self._report)

    def find(self, patterns: Sequence[str]) -> Found:
        local = find_files(self.root, [pattern for pattern in patterns if not is_url(pattern)])
        if not (found := {pattern: self.remote.find(pattern) for pattern in filter(is_url, patterns)}):
            return local
        names = {*local.files, *(name for names in found.values() for name in names or ())}
        return Found(
            tuple(sorted(names, key=natural_order)),
            (*local.unmatched, *(pattern for pattern, names in found.items() if names == [])),
            (*local.missing, *(pattern for pattern, names in found.items() if names is None)),
        )

    def below(self, folder: str) -> list[str]:
        """Every whole file, at any depth."""
        if is_url(folder):
            return self.remote.below(folder)
        paths = (path for path in (self.root / folder).rglob("*") if not path.name.endswith(_PARTIAL))
        return [
            f"{folder}/{path.relative_to(self.root / folder).as_posix()}" for path in paths if path.is_file()
        ]

    def stamp(self, name: str) -> str:
        """Its size, its modification time, and one more thing that changes with it. A URL's is as listed."""
        if "://" in name and is_url(name):
            entry = self.remote.entry(name)
            return entry.stamp if entry else GONE
        try:
            status = os.stat(f"{self.root}/{name}")  # noqa: PTH116 - Path takes several times as long
        except OSError:
            return GONE
        # The change time catches an edit that puts the modification time back.
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"

    def exists(self, name: str) -> bool:
        return self.remote.entry(name) is not None if is_url(name) else (self.root / name).is_file()

    def location(self, name: str) -> str:
        """What all the names of one file have in common."""
        return (
            name if is_url(name) else os.fsencode(os.path.realpath(self.root / name)).decode(errors="replace")
        )

    def is_elsewhere(self, old: str, name: str) -> bool:
        """Whether `old` is still there, as another file than `name`."""
        if is_url(old) or is_url(name):
            return is_url(old) and is_url(name) and self.remote.is_elsewhere(old, name)
        try:
            return not (self.root / old).samefile(self.root / name)
        except OSError:
            return False

    def fetch(self, names: Iterable[str]) -> None:
        """Downloads those that are remote, several at once."""
        if urls := [*filter(is_url, names)]:
            self.remote.fetch(urls)

    def release(self, names: Iterable[str]) -> None:
        """Their copies may make room for others."""
        if urls := [*filter(is_url, names)]:
            self.remote.release(urls)

    def fitting(self, names: Sequence[str]) -> Sequence[str]:
        """The first of these that can be downloaded together. At least one, which `fetch` may then refuse."""
        if not (urls := [*filter(is_url, names)]):
            return names
        left = self.remote.room_left(urls)
        for at, name in enumerate(names):
            left -= self.remote.size(name) if is_url(name) else 0
            if left < 0:
                return names[: max(at, 1)]
        return names

    def path(self, name: str) -> Path:
        """Where it can be read on this machine. Raises ReadError for one that changed on its way here."""
        return self.remote.path(name) if is_url(name) else self.root / name

    def digest(self, name: str) -> str:
        """What the ledger knows its content by."""
        digest = hashlib.blake2b()
        with self.path(name).open("rb") as file:
            while block := file.read(_HASHED_AT_ONCE):
                digest.update(block)
        return f"blake2b:{digest.hexdigest()[:64]}"

    def move(self, name: str, place: str) -> None:
        """Never over another file. At any moment one of the two is whole. Raises OSError."""
        if is_url(name):
            self.remote.move(name, place)
        else:
            _move(self.root / name, self.root / place)

    def close(self) -> None:
        if "remote" in vars(self):
            self.remote.close()


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination.exists():
        if not filecmp.cmp(source, destination, shallow=False):
            raise OSError(errno.EEXIST, "another file is there")
        source.unlink()
    elif source.is_symlink() or source.stat().st_dev != destination.parent.stat().st_dev:
        partial = destination.with_name(f".{destination.name}{_PARTIAL}")
        shutil.copy2(source, partial)
        partial.rename(destination)
        source.unlink()
    else:
        source.rename(destination)
