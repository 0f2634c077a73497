"""Diagnostics, and the errors that decide a command's exit code."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from loadstone.core.secrets import mask

CHANGED = "it changed while it was being read; run again once it is whole"


@dataclass(frozen=True)
class Place:
    """A line of a project file. `file` is relative to the project."""

    file: str
    line: int | None = None
    excerpt: str = ""

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Diagnostic:
    message: str
    place: Place | None = None
    fix: str = ""

    def __str__(self) -> str:
        lines = [f"{self.place}: {self.message}" if self.place else self.message]
        if self.place and self.place.excerpt:
            lines.append(f"  {self.place.line} | {self.place.excerpt}")
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return "\n".join(lines)


KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Origin:
    """Where a job was written, so that a later mistake can point at its line."""

    file: str
    locate: Callable[[KeyPath], Place] | None = None

    def place(self, keys: KeyPath) -> Place:
        return self.locate(keys) if self.locate else Place(self.file)


class Mistake(NamedTuple):
    """Something wrong at a key of a file, before its line is known."""

    path: KeyPath
    message: str
    fix: str = ""

    def at(self, origin: Origin) -> Diagnostic:
        return Diagnostic(self.message, origin.place(self.path), self.fix)


def spell_key(path: KeyPath) -> str:
    return "`" + ".".join(key for key in path if isinstance(key, str)) + "`"


class LoadstoneError(Exception):
    """A failure that is the user's to mend, so its text says the cause and needs no traceback."""

    exit_code = 1

    def __str__(self) -> str:
        return mask(super().__str__())


class StartError(LoadstoneError):
    """The command could not start: nothing ran."""

    exit_code = 2


class ProjectError(StartError):
    """Mistakes in project files, all at once."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(dict.fromkeys(diagnostics))
        super().__init__("\n\n".join(map(str, self.diagnostics)))


class JobError(LoadstoneError):
    """One job failed. Jobs that do not depend on it go on."""


class ReadError(JobError):
    """A data file cannot be read. The text gives the cause; the caller adds the file's name."""


class WarehouseError(JobError):
    """The engine refused a statement, or the connection broke."""


class OutOfMemoryError(WarehouseError):
    """The engine reached its memory limit."""


def in_file_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(
        diagnostics, key=lambda each: (each.place.file, each.place.line or 0) if each.place else ("", 0)
    )


@contextmanager
def collecting(diagnostics: list[Diagnostic]) -> Iterator[None]:
    """Notes a ProjectError's mistakes, and goes on after the block."""
    try:
        yield
    except ProjectError as error:
        diagnostics.extend(error.diagnostics)


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def local_failure(error: OSError, scratch: object) -> str:
    """For an error that is no fault of a source. One from writing an open file does not name it."""
    if is_disk_full(error):
        place = error.filename or scratch
        return f"there is no room to write in {place}: {error.strerror}. Free some, and run again"
    return f"cannot use {error.filename or 'a local file'}: {error.strerror or error}"


def closest(word: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    matches = get_close_matches(word, list(choices), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The likely fix for an unknown word: its closest choice, or else the choices."""
    known = list(choices)
    if match := closest(word, known):
        return f"did you mean `{match}`?"
    return f"use one of: {listing(known)}" if known else ""


def listing(items: Iterable[str], most: int = 20) -> str:
    names = list(items)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
