"""Expands paths and globs. Unlike the standard library's, it tells where it could not look."""

import errno
import fnmatch
import heapq
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from loadstone.core.errors import Diagnostic, Place
from loadstone.core.names import natural_order

ANY_DEPTH = "**"

# What all the names of one file or folder have in common.
Identity = tuple[int, int] | str
NameTest = Callable[[str], object]
# A glob has one for each level: ANY_DEPTH, an exact name, or a test of names.
Segment = str | NameTest

_WILDCARD = re.compile(r"[*?]|\[.+\]")
_EXTENSION = re.compile(r"\.[A-Za-z0-9]+(\.(gz|bz2|zst))?$", re.IGNORECASE)
# Windows refuses a name that holds a wildcard with EINVAL.
ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL)
# Every volume has one of these at its top, which only an administrator may read.
_SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN")


def is_visible(name: str) -> bool:
    # `~$` starts an Office lock file.
    return not name.startswith((".", "~$")) and name not in _SYSTEM_FOLDERS


@dataclass(frozen=True)
class Obstacle:
    name: str
    cause: str

    def __str__(self) -> str:
        return f"{self.name} ({self.cause})"

    def diagnostic(self) -> Diagnostic:
        return Diagnostic(f"cannot be read: {self.cause}", Place(self.name))


class Search:
    """Gathers the files of several patterns. Names are relative to the root, with forward slashes."""

    def __init__(self, root: Path, takes: NameTest = bool, *, lists_folders: bool = True) -> None:
        """`takes` picks a folder's files. Without `lists_folders`, a search serves only `would_find`."""
        self.root = root
        self._lists_folders = lists_folders
        self._any_file = _any_file(takes)
        self._obstacles: dict[str, str] = {}
        self._names: dict[Identity, str] = {}
        self.aliases: set[str] = set()  # the other names by which `files` were reached
        # For each folder that was searched, what a path had to match from there on.
        self._searched: dict[Identity, set[tuple[Segment, ...]]] = {}

    @property
    def files(self) -> list[str]:
        """In natural order, with one name for each file."""
        return sorted(self._names.values(), key=natural_order)

    @property
    def obstacles(self) -> list[Obstacle]:
        """The places where a file may have been missed."""
        return [Obstacle(name, self._obstacles[name]) for name in sorted(self._obstacles, key=natural_order)]

    def add(self, pattern: str) -> int | None:
        """How many files a path, folder or glob gives. None for a plain path that is not there."""
        steps = self._steps(pattern)
        # A path that exists is that path, whatever characters its names hold.
        for known in range(len(steps), -1, -1):
            name = "/".join(steps[:known])
            if status := self._stat(name):
                break
        else:
            return None
        if known == len(steps):
            is_folder = stat.S_ISDIR(status.st_mode)
            return self._walk(name, status, self._any_file) if is_folder else self._keep(name, status)
        rest = steps[known:]
        if not is_glob(pattern):
            self._searched.setdefault(self._identity(name, status), set()).update(
                (rest, (*rest, *self._any_file))
            )
            return None
        return self._walk(name, status, _glob_segments(rest))

    def would_find(self, path: Path) -> bool:
        """Whether this is one of the files, under any of its names, or would be once it is written."""
        for place in (path, *path.parents):
            with suppress(OSError):
                identity = self._identity(str(place), place.stat())
                below = path.parts[len(place.parts) :]
                if identity in self._names and not below:
                    return True
                if any(_matches(below, segments) for segments in self._searched.get(identity, ())):
                    return True
        return False

    def _steps(self, pattern: str) -> tuple[str, ...]:
        """The names on the way from the root."""
        # After a link, `..` does not lead back to where the link is.
        above, dots, below = pattern.rpartition("../")
        if above.endswith("/") and "\0" not in above:
            if is_glob(above) and not os.path.exists(self.root / above):  # noqa: PTH110
                return (*self._steps(above), "..", *Path(below).parts)
            pattern = f"{os.path.realpath(self.root / above / dots)}/{below}"
        relative = os.path.relpath(os.path.join(self.root, pattern), self.root)  # noqa: PTH118 - quicker
        return () if relative == "." else tuple(relative.split(os.sep))  # noqa: PTH206

    def _walk(self, start: str, start_status: os.stat_result, segments: tuple[Segment, ...]) -> int:
        """Searches each folder once for each segment, and first by its way with the fewest links."""
        count, seen = 0, set()
        waiting = [(self._rank(start), 0, start, start_status)]
        while waiting:
            _, at, folder, status = heapq.heappop(waiting)
            if ((identity := self._identity(folder, status)), at) in seen:
                continue
            seen.add((identity, at))
            self._searched.setdefault(identity, set()).add(segments[at:])
            if not self._lists_folders:
                break
            is_deep, is_last = segments[at] == ANY_DEPTH, at == len(segments) - 1
            if is_deep:
                heapq.heappush(waiting, (self._rank(folder), at + 1, folder, status))
            for name in self._candidates(folder, segments[at], wants_folders=not is_last):
                if (found := self._stat(name)) is None:
                    continue
                if not stat.S_ISDIR(found.st_mode):
                    count += is_last and self._keep(name, found)
                elif not is_last:
                    heapq.heappush(waiting, (self._rank(name), at if is_deep else at + 1, name, found))
        return count

    def _candidates(self, folder: str, segment: Segment, *, wants_folders: bool) -> Iterator[str]:
        prefix = f"{folder}/" if folder else ""
        if isinstance(segment, str) and segment != ANY_DEPTH:
            yield prefix + segment
            return
        test = is_visible if isinstance(segment, str) else segment
        try:
            with os.scandir(self.root / folder) as entries:
                for entry in entries:
                    # Nothing tells whether a broken link stood for a file or a folder.
                    if (not wants_folders or entry.is_symlink() or entry.is_dir()) and test(entry.name):
                        yield prefix + entry.name
        except OSError as error:
            if error.errno not in ABSENT:
                self._obstacles[folder or "."] = str(error.strerror)

    def _stat(self, name: str) -> os.stat_result | None:
        path = f"{self.root}/{name}"
        try:
            return os.stat(path)  # noqa: PTH116 - Path takes several times as long
        except ValueError:
            return None
        except OSError as error:
            self._note(name, error)
            return None

    def _note(self, name: str, error: OSError) -> None:
        """Blames the broken link, or the folder that bars the way."""
        path = self.root / name
        try:
            cause = "does not exist" if error.errno in ABSENT else f"cannot be reached: {error.strerror}"
            self._obstacles[name] = f"a link to {path.readlink()}, which {cause}"
        except OSError:
            if error.errno in ABSENT:
                return
            folder = name.rpartition("/")[0]
            if not name or self._stat(folder):
                self._obstacles[(folder or ".") if error.errno == errno.EACCES else name] = str(
                    error.strerror
                )

    def _keep(self, name: str, status: os.stat_result) -> bool:
        if not stat.S_ISREG(status.st_mode):
            self._obstacles[name] = "a pipe, socket or device, not a file"
            return False
        if "../" in name:  # A search from above the root may come back down into it.
            name = os.path.relpath(f"{self.root}/{name}", self.root).replace(os.sep, "/")
        identity = self._identity(name, status)
        if (other := self._names.setdefault(identity, name)) != name:
            self._names[identity], alias = sorted((name, other), key=self._rank)
            self.aliases.add(alias)
        return True

    def _identity(self, name: str, status: os.stat_result) -> Identity:
        # Some network drives number no files.
        return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(self.root / name)

    def _rank(self, name: str) -> tuple[int, int, object]:
        steps = name.split("/")
        ways = (f"{self.root}/{'/'.join(steps[: depth + 1])}" for depth in range(len(steps)))
        return sum(map(os.path.islink, ways)), len(steps) if name else 0, natural_order(name)


class KeyPattern:
    """The same paths, folders and globs for the keys of a listing, where a folder is only a key's start."""

    def __init__(self, pattern: str, takes: NameTest) -> None:
        steps = [step for step in pattern.split("/") if step]
        fixed = len([*takewhile(lambda step: not is_glob(step), steps)])
        self.folder, rest = "/".join(steps[:fixed]), steps[fixed:]
        self.is_glob, self._depth = bool(rest), fixed
        self._segments: Sequence[Segment] = _glob_segments(rest) if rest else _any_file(takes)
        self.is_deep = len(self._segments) > 1

    def matches(self, key: str) -> bool:
        return _matches(key.split("/")[self._depth :], self._segments)

    def may_lie_below(self, steps: Sequence[str]) -> bool:
        """Whether a match may be in or below this folder, which is given from `folder` on."""
        # ANY_DEPTH matches only with a step after it.
        starts = (self._segments[:end] for end in range(1, len(self._segments)))
        return any(_matches((*steps, ""), (*start, "")) for start in starts)


def _any_file(takes: NameTest) -> tuple[Segment, ...]:
    return ANY_DEPTH, lambda name: is_visible(name) and takes(name)


def _glob_segments(steps: Sequence[str]) -> tuple[Segment, ...]:
    last = (ANY_DEPTH, "*") if steps[-1] == ANY_DEPTH else (_EXTENSION.sub(_in_any_case, steps[-1]),)
    return tuple(map(_segment, (*steps[:-1], *last)))


def project_files(
    root: Path, folder: str, suffixes: tuple[str, ...], diagnostics: list[Diagnostic]
) -> list[Path]:
    """The files in and below one of a project's folders. What cannot be looked into is a mistake."""
    search = Search(root, lambda name: name.lower().endswith(suffixes))
    search.add(folder)
    diagnostics += [obstacle.diagnostic() for obstacle in search.obstacles]
    # A linked job file is a job of the link's name.
    return [root / name for name in sorted({*search.files, *search.aliases} - {folder})]


def is_broken_link(path: Path) -> bool:
    return os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114 - these raise nothing


def _segment(text: str) -> Segment:
    if text == ANY_DEPTH or not is_glob(text):
        return text
    fits = re.compile(fnmatch.translate(text), re.IGNORECASE if os.name == "nt" else 0).match
    return fits if text.startswith(".") else lambda name: fits(name) and is_visible(name)


def _in_any_case(extension: re.Match[str]) -> str:
    return "".join(f"[{mark.lower()}{mark.upper()}]" if mark.isalpha() else mark for mark in extension[0])


def _matches(steps: Sequence[str], segments: Sequence[Segment]) -> bool:
    if not (steps and segments):
        return not (steps or segments)
    first = segments[0]
    if first == ANY_DEPTH:
        return _matches(steps, segments[1:]) or (is_visible(steps[0]) and _matches(steps[1:], segments))
    return bool(steps[0] == first if isinstance(first, str) else first(steps[0])) and _matches(
        steps[1:], segments[1:]
    )


def is_glob(text: str) -> bool:
    return bool(_WILDCARD.search(text))
