"""Where no command may write: sources, warehouses and the files of projects."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from loadstone.core.errors import Diagnostic
from loadstone.core.globbing import Search
from loadstone.core.secrets import is_url
from loadstone.engines.registry import get_engine
from loadstone.model.job import Job
from loadstone.project.job_files import JOB_SUFFIXES
from loadstone.project.loader import Workspace
from loadstone.project.parsing.yaml_file import SUFFIXES
from loadstone.readers.formats import data_search, is_data_file

WAREHOUSE = "a warehouse"
JOB_FILE = "a job file"
SCHEMA_FILE = "a schema file"

_LOG = "a warehouse's write-ahead log"
_PROFILES = [f"profiles{suffix}" for suffix in SUFFIXES]
_PROJECT_FILES = {
    "the project's file": [f"loadstone{suffix}" for suffix in SUFFIXES],
    "the project's profiles": _PROFILES,
    JOB_FILE: [f"jobs/**/*{suffix}" for suffix in JOB_SUFFIXES],
    "a file of macros": ["macros/**/*.sql"],
    SCHEMA_FILE: [f"schemas/*{suffix}" for suffix in SUFFIXES],
    "one of the project's files": [".gitignore"],
}
_RUN_OUTPUT = ("manifest.json", "run_results.json", "run/job.sql")


class Protected:
    """Knows a file by any of its names, and also one that would be read once it is written."""

    def __init__(self) -> None:
        self._searches: list[tuple[str, Search]] = []
        self._workspaces: list[tuple[Workspace, Search]] = []

    def add_files(self, role: str, root: Path, patterns: Sequence[str]) -> None:
        self._searches.append((role, _searched(root, patterns)))

    def add_project(self, root: Path, profiles_dir: Path | None = None) -> None:
        """What is known without reading the project."""
        for role, patterns in _PROJECT_FILES.items():
            self.add_files(role, root, patterns)
        if profiles_dir:
            self.add_files("the project's profiles", profiles_dir.resolve(), _PROFILES)

    def add_workspace(self, workspace: Workspace) -> None:
        patterns = [pattern for job in workspace.jobs.values() for pattern in _read_by(job)]
        self._workspaces.append((workspace, _searched(workspace.root, patterns)))
        databases = _database_files(workspace)
        self.add_files(WAREHOUSE, workspace.root, databases)
        self.add_files(_LOG, workspace.root, [f"{path}.wal" for path in databases])

    def roles(self, path: Path) -> Iterator[str]:
        """What the file is, or would be, to those who read it."""
        # A link may be replaced or written through, so both its ends count.
        for place in {Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))}:
            if is_database(place):
                yield WAREHOUSE
            if place.suffix == ".wal" and is_database(place.with_suffix("")):
                yield _LOG
            yield from (role for role, search in self._searches if search.would_find(place))
            for workspace, search in self._workspaces:
                for job in workspace.jobs.values() if search.would_find(place) else ():
                    if _searched(workspace.root, _read_by(job)).would_find(place):
                        yield f"a source of the job {job.name}"


def is_database(path: Path) -> bool:
    return first_bytes(path)[8:12] == b"DUCK"


def first_bytes(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(16)
    return b""


def target_path_mistakes(workspace: Workspace) -> Iterator[Diagnostic]:
    """A job that reads from where runs write would lose a file to them, or load theirs."""
    root, target = workspace.root, workspace.target_path
    readers = {
        pattern: job for job in workspace.jobs.values() for pattern in job.source.files if not is_url(pattern)
    }
    for pattern, job in readers.items():
        # Discovery leaves out what runs write in the default folder, unless the pattern names that.
        if target == root / "target" and ("target" not in pattern or pattern.endswith(_RUN_OUTPUT)):
            continue
        search = data_search(root, lists_folders=False)
        search.add(pattern)
        if name := next((name for name in _RUN_OUTPUT if search.would_find(target / name)), None):
            message = f"`{pattern}` would read {os.path.relpath(target / name, root)}, which each run writes"
            fix = "set `target_path` in loadstone.yml to a folder that holds no source"
            yield Diagnostic(message, job.place("source", "files"), fix)


def _searched(root: Path, patterns: Sequence[str]) -> Search:
    search = data_search(root)
    for pattern in dict.fromkeys(patterns):
        search.add(pattern)
    return search


def _read_by(job: Job) -> list[str]:
    """Its `files`, and those that its SQL names, as in read_csv('rates.csv')."""
    scripts = [job.source.query or "", *job.pre_sql, *job.post_sql]
    texts = [text for sql in scripts for text in (sql.values() if isinstance(sql, dict) else [sql])]
    quoted = (name for text in texts for name in re.findall(r"'([^'\n]*)'", text))
    return [*job.source.files, *(name for name in quoted if is_data_file(Path(name)))]


def _database_files(workspace: Workspace) -> list[str]:
    """They may not exist yet. Those of other outputs are known by their content."""
    return get_engine(workspace.output.type).database_files(workspace.output)
