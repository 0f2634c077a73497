"""What a run reports, and `run_results.json`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from loadstone.core.errors import StartError
from loadstone.core.secrets import mask_all

RESULTS_FORMAT = 1
RESULTS_FILE = "run_results.json"

Status = Literal["success", "warning", "failed", "skipped", "up_to_date"]
_UNFINISHED = ("failed", "skipped")


@dataclass(kw_only=True)
class Counts:
    read: int = 0
    loaded: int = 0
    rejected: int = 0
    filtered: int = 0
    superseded: int = 0
    withheld: int = 0
    nulled: int = 0
    flagged: int = 0

    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in COUNTS}


COUNTS = tuple(each.name for each in fields(Counts))


@dataclass
class FileResult(Counts):
    file: str
    message: str | None = None  # why the file failed


@dataclass(frozen=True)
class Reason:
    """One way in which rows were rejected or flagged."""

    column: str | None
    rule: str
    message: str
    rows: int
    example: str | None = None
    hint: str | None = None


@dataclass
class JobResult(Counts):
    job: str
    status: Status = "success"
    message: str | None = None
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    files: list[FileResult] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)  # the commonest first
    deleted: int = 0  # rows of the first target, or versions that a delete closed
    added_columns: dict[str, list[str]] = field(default_factory=dict)  # by target that existed
    sql: str = field(default="", repr=False)  # as executed or, in a dry run, as it would be

    def total(self, parts: Iterable[Counts]) -> None:
        counted = [part.counts() for part in parts]
        for name in COUNTS:
            setattr(self, name, sum(counts[name] for counts in counted))

    def as_json(self) -> dict[str, Any]:
        return {
            "job": self.job,
            "status": self.status,
            **self.counts(),
            "deleted": self.deleted,
            "added_columns": self.added_columns,
            "message": mask_all(self.message),
            "warnings": mask_all(self.warnings),
            "seconds": round(self.seconds, 3),
            "files": [
                {"file": file.file, **file.counts(), "message": mask_all(file.message)} for file in self.files
            ],
            "reasons": mask_all([*map(asdict, self.reasons)]),
        }


@dataclass(frozen=True)
class RunResults:
    run_id: str
    results: list[JobResult]

    @property
    def ok(self) -> bool:
        return all(result.status not in _UNFINISHED for result in self.results)

    def as_json(self) -> dict[str, Any]:
        results = [result.as_json() for result in self.results]
        return {"version": RESULTS_FORMAT, "run_id": self.run_id, "results": results}


@dataclass(frozen=True)
class LastRun:
    run_id: str
    unfinished: set[str]  # the jobs that failed or were skipped
    args: dict[str, Any]


def read_last_run(target_path: Path) -> LastRun:
    path = target_path / RESULTS_FILE
    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
        if document["version"] > RESULTS_FORMAT:
            raise StartError(f"{path} was written by a later release: upgrade Loadstone")
        unfinished = {result["job"] for result in document["results"] if result["status"] in _UNFINISHED}
        return LastRun(document["run_id"], unfinished, dict(document.get("args", {})))
    except FileNotFoundError:
        raise StartError("there is no earlier run to retry: use `loadstone run`") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise StartError(f"cannot read {path} ({error}): use `loadstone run`") from error


def spell_failures(failures: Mapping[str, str], most: int = 5) -> str:
    lines = [f"{name}: {cause}" for name, cause in failures.items()]
    return "\n".join(lines[:most] + ([f"and {len(lines) - most} more files"] if lines[most:] else []))
