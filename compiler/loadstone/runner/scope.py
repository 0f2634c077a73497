"""What all the jobs of a run share, and what the steps of one job do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from loadstone.core.stopping import Stop
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.project.loader import Workspace
from loadstone.project.options import ProjectOptions
from loadstone.schema.model import TableColumn
from loadstone.sources.base import Feed
from loadstone.state.journal import Journal
from loadstone.state.ledger import LedgerState


@dataclass(frozen=True)
class RunOptions:
    dry_run: bool = False
    full_refresh: bool = False
    force: bool = False
    frozen: bool = False
    fail_fast: bool = False
    threads: int | None = None
    warn_error: bool = False


class Task(NamedTuple):
    """What is done with each job, where that is not to load it."""

    command: str
    do: Callable[["JobRun"], None]  # once the job's records are read
    loads: bool = True


@dataclass(frozen=True)
class RunScope:
    workspace: Workspace
    options: RunOptions
    scratch: Path
    stop: Stop
    ledger: LedgerState
    project_options: ProjectOptions
    is_retry: bool
    task: Task | None = None
    # In a dry run, the tables as its earlier jobs would have left them.
    foreseen: dict[str, list[TableColumn]] = field(default_factory=dict)

    @property
    def command(self) -> str:
        return self.task.command if self.task else "run"


@dataclass
class JobRun:
    scope: RunScope
    job: Job
    session: Session
    journal: Journal
    feed: Feed
    report_step: Callable[[str], None]
    is_recorded: bool = False  # in the ledger's list of runs
    is_session_used: bool = False  # a hook or a failure may have left anything in it
    has_paid: bool = False  # the post_sql of an earlier run

    @property
    def options(self) -> RunOptions:
        return self.scope.options

    @property
    def project(self) -> str:
        return self.scope.workspace.name

    def warn(self, warnings: Iterable[str]) -> None:
        self.journal.result.warnings += warnings
