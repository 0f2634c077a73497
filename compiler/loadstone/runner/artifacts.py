"""What a run leaves in `target/`: `manifest.json`, and each job's SQL, written as it is sent."""

from pathlib import Path
from typing import Any

from loadstone.model.job import Job
from loadstone.project.loader import Workspace

MANIFEST_FORMAT = 1
MANIFEST_FILE = "manifest.json"


def manifest(workspace: Workspace) -> dict[str, Any]:
    return {
        "version": MANIFEST_FORMAT,
        "project": workspace.name,
        "dialect": workspace.output.type,
        "jobs": {name: describe_job(job) for name, job in workspace.jobs.items()},
    }


def describe_job(job: Job) -> dict[str, Any]:
    source = job.source
    given = {"files": list(source.files), "table": [*map(str, source.table)], "query": source.query}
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
