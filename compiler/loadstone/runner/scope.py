"""What all the jobs of a run share."""

from dataclasses import dataclass
from pathlib import Path

from loadstone.core.stopping import Stop
from loadstone.planning.dry_run import DryRunCatalog
from loadstone.project.loader import Workspace
from loadstone.project.options import ProjectOptions
from loadstone.state.ledger import LedgerState


@dataclass(frozen=True)
class RunOptions:
    dry_run: bool = False
    full_refresh: bool = False
    force: bool = False
    frozen: bool = False
    fail_fast: bool = False
    threads: int | None = None


@dataclass(frozen=True)
class RunScope:
    workspace: Workspace
    options: RunOptions
    scratch: Path
    foreseen: DryRunCatalog
    stop: Stop
    ledger: LedgerState
    opening: ProjectOptions
    is_retry: bool
