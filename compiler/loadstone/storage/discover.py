"""Finds the local files that a job's paths, folders and globs name."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from loadstone.core.errors import JobError, listing
from loadstone.readers.formats import data_search

# What a run leaves in the default `target_path`, which `.` or `**/*.json` would reach.
_OWN_OUTPUT = ("target/manifest.json", "target/run_results.json", "target/tmp/")


class UnreachableError(JobError):
    """There may be files that could not be looked at, so none may be taken for gone."""


@dataclass(frozen=True)
class Found:
    files: tuple[str, ...]  # relative to the root, with forward slashes, in natural order
    unmatched: tuple[str, ...]  # globs and folders that gave no file
    missing: tuple[str, ...]  # plain paths that do not exist


def find_files(root: Path, patterns: Sequence[str]) -> Found:
    """A file with several names is given once, by the one with the fewest links. Raises JobError."""
    search = data_search(root)
    counts = {pattern: search.add(pattern) for pattern in dict.fromkeys(patterns)}
    if search.obstacles:
        raise UnreachableError(
            f"cannot read {listing(map(str, search.obstacles), 5)}. "
            "Restore it, remove it, or name the files so that it is left out"
        )
    files = search.files
    if not any("target" in Path(pattern).parts for pattern in patterns):
        files = [name for name in files if not name.startswith(_OWN_OUTPUT)]
    unmatched = tuple(pattern for pattern, count in counts.items() if count == 0)
    return Found(
        tuple(files), unmatched, tuple(pattern for pattern, count in counts.items() if count is None)
    )
