"""What a run leaves in `target/`: its scratch folder, `manifest.json` and each job's SQL."""

import json
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from loadstone.core.errors import StartError
from loadstone.model.job import Job
from loadstone.project.definition import define
from loadstone.project.loader import Workspace
from loadstone.project.sealing import Seal

MANIFEST_FORMAT = 1
MANIFEST_FILE = "manifest.json"


def manifest(workspace: Workspace) -> dict[str, Any]:
    """The same for two checkouts of one commit."""
    output = workspace.output
    return {
        "version": MANIFEST_FORMAT,
        "project": workspace.name,
        "dialect": output.type,
        "output": {"name": output.name, "default_schema": output.schema, "database": output.database},
        "jobs": {name: _entry(workspace, job) for name, job in workspace.jobs.items()},
    }


def _entry(workspace: Workspace, job: Job) -> dict[str, Any]:
    seal, definition = Seal(workspace, job.name), define(job, workspace.saved.get(job.name, ()))
    return seal.close_listing(describe_job(job)) | {"definition": seal.close(definition)}


def describe_job(job: Job) -> dict[str, Any]:
    source = job.source
    given = {"files": list(source.files), "table": [*map(str, source.table)], "query": source.query}
    given["connection"] = source.connection
    return {
        "name": job.name,
        "path": job.origin.file,
        "description": job.description,
        "tags": list(job.tags),
        "depends_on": list(job.depends_on),
        "source": {key: value for key, value in given.items() if value},
        "mode": job.target.mode,
        "targets": [str(target.table) for target in job.targets],
        "rejects": str(job.reject_table),
    }


class Transcript:
    def __init__(self, path: Path | None) -> None:
        """An earlier run's file stays until this one sends a statement."""
        self._path = path
        self._statements: list[str] = []
        self.problem: str | None = None

    def add(self, statement: str) -> None:
        """Raises nothing: a full disk must not keep a ROLLBACK from being sent."""
        text = f"\n{statement}" if self._statements else statement
        try:
            if self._path and not self.problem:
                if not self._statements:
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                    self._path.unlink(missing_ok=True)  # It may be a link to something else.
                with self._path.open("ab") as file:
                    file.write(text.encode(errors="backslashreplace"))
        except OSError as error:
            self.problem = f"cannot write {self._path}: {error.strerror}"
        self._statements.append(text)

    def __str__(self) -> str:
        return "".join(self._statements)


_LOCK = "lock"
_RUN_IDS = f"{'[0-9]' * 8}_{'[0-9]' * 6}_*"


@contextmanager
def scratch_folder(parent: Path, run_id: str) -> Iterator[Path]:
    """Also removes what killed runs left in `parent`."""
    folder = parent / run_id
    try:
        for other in parent.glob(_RUN_IDS):
            with suppress(sqlite3.OperationalError), _lock(other):
                shutil.rmtree(other, ignore_errors=True)
        folder.mkdir(parents=True)
        lock = _lock(folder)
    except (OSError, sqlite3.OperationalError) as error:
        raise StartError(f"cannot write in {parent}: {error}") from error
    try:
        with lock:
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            parent.rmdir()


def _lock(folder: Path) -> closing[sqlite3.Connection]:
    # The standard library's one file lock for every system. It ends with the process, however that dies.
    connection = sqlite3.connect(folder / _LOCK, timeout=0, isolation_level=None)
    connection.execute("BEGIN EXCLUSIVE")
    return closing(connection)


def write_whole(path: Path, text: str, scratch: Path) -> None:
    """`scratch` must be on the same disk."""
    draft = scratch / f"draft_{secrets.token_hex(4)}"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(text.encode(errors="backslashreplace"))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, document: object, scratch: Path) -> None:
    write_whole(path, json.dumps(document, indent=2, ensure_ascii=False, default=str) + "\n", scratch)
