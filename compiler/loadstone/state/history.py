"""Past runs, as the ledger lists them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from loadstone.core.errors import WarehouseError
from loadstone.engines.commit import ledger_format
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.results import COUNTS, Counts
from loadstone.project.loader import Workspace
from loadstone.state.ledger import explained, inspect_ledger


@dataclass
class PastRun(Counts):
    """One job's part in one run."""

    run_id: str
    job: str
    status: str
    started_at: datetime
    seconds: float
    message: str | None
    reject_table: str
    command: str  # run, replay or undo
    deleted: int

    @property
    def is_load(self) -> bool:
        """It had something to read."""
        return self.status not in ("up_to_date", "skipped") and self.command != "undo"

    def as_json(self) -> dict[str, Any]:
        return {
            "run_id": self.run_id,
            "job": self.job,
            "command": self.command,
            "status": self.status,
            "started_at": self.started_at.isoformat(timespec="seconds"),
            **self.counts(),
            "deleted": self.deleted,
            "message": self.message,
            "seconds": self.seconds,
        }


def read_history(session: Session, workspace: Workspace, job: Job | None = None) -> list[PastRun]:
    """The latest first, with the runs under previous names."""
    previous = next(iter(workspace.jobs.values())).previous_projects if workspace.jobs else ()
    try:
        version = ledger_format(session)
        if not version and (damage := inspect_ledger(session).damage):
            raise damage
        projects = dict.fromkeys((workspace.name, *previous)) if version else {}
        names = dict.fromkeys((job.name, *job.previous_names)) if job else [None]
        runs = [run for project in projects for name in names for run in _read(session, project, name)]
        owing = _owing(session, projects) if version > 1 else {}
    except WarehouseError as error:
        raise explained(session, error) from error
    for run in runs:
        if message := owing.get((run.run_id, run.job)):
            run.status, run.message = "failed", message
    return sorted(runs, key=lambda run: (run.started_at, run.job), reverse=True)


def _read(session: Session, project: str, job: str | None) -> list[PastRun]:
    return [
        PastRun(
            row["run_id"],
            row["job"],
            row["status"],
            datetime.fromisoformat(str(row["started_at"])).replace(tzinfo=UTC),
            float(row["seconds"]),
            row["message"],
            row["reject_table"],
            row.get("command") or "run",
            int(row.get("deleted") or 0),
            **{name: int(row[name]) for name in COUNTS},
        )
        for row in session.read(session.dialect.ledger.read_runs(project, job=job)).rows
    ]


def _owing(session: Session, projects: Iterable[str]) -> dict[tuple[str, str], str | None]:
    """A commit lists its run before post_sql. This is how each run's last try of that ended."""
    ledger = session.dialect.ledger
    rows = [row for project in projects for row in session.read(ledger.read_post_sql(project)).rows]
    rows.sort(key=lambda row: (row["version"], row["attempt"]))
    return {(row["run_id"], row["job"]): row["message"] for row in rows}
