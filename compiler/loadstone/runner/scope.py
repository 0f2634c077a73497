"""What all the jobs of a run share."""

from dataclasses import dataclass
from pathlib import Path

from loadstone.facts.foreseen import ForeseenTables
from loadstone.facts.ledger import LedgerState
from loadstone.facts.opening import Opening
from loadstone.project.loader import Workspace
from loadstone.stopping import Stop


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
    foreseen: ForeseenTables
    stop: Stop
    ledger: LedgerState
    opening: Opening
    is_retry: bool
