"""One run of a project: refuses what it can before starting, runs the jobs, and writes what happened."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from loadstone.core.errors import Diagnostic, ProjectError
from loadstone.core.names import new_run_id
from loadstone.core.stopping import Stop
from loadstone.core.writing import write_json
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.registry import get_dialect, open_connection
from loadstone.engines.session import Session
from loadstone.model.results import RESULTS_FILE, RunResults
from loadstone.project.loader import Workspace
from loadstone.project.manifest import MANIFEST_FILE, manifest
from loadstone.project.options import ProjectOptions
from loadstone.runner.artifacts import scratch_folder
from loadstone.runner.scheduler import Progress, Scheduler
from loadstone.runner.scope import RunOptions, RunScope, Task
from loadstone.sql.preflight import refusals
from loadstone.state.upkeep import open_ledger


def run_jobs(
    workspace: Workspace,
    names: Sequence[str],
    options: RunOptions,
    progress: Progress,
    project_options: ProjectOptions,
    *,
    is_retry: bool = False,
    task: Task | None = None,
) -> tuple[RunResults, list[Exception]]:
    """The results, and any faults in Loadstone itself. `project_options` is kept for `retry`."""
    _refuse_early(workspace, names, options)
    run_id, target = new_run_id(), workspace.target_path
    connecting = ConnectionOptions(workspace.output, workspace.root, run_id)

    def schedule(connecting: ConnectionOptions) -> tuple[RunResults, list[Exception]]:
        with open_connection(connecting) as connection:
            ledger = open_ledger(Session(connection), mends=options.force)
            scope = RunScope(
                workspace,
                options,
                connecting.scratch or target,
                Stop(),
                ledger,
                project_options,
                is_retry,
                task,
            )
            scheduler = Scheduler(scope, connection, progress)
            return RunResults(run_id, scheduler.run(names)), scheduler.faults

    if options.dry_run:
        return schedule(replace(connecting, read_only=True))
    with scratch_folder(target / "tmp", run_id) as scratch:
        replaces_stub = options.full_refresh and options.force
        results, faults = schedule(replace(connecting, scratch=scratch, replaces_stub=replaces_stub))
        args = project_options.as_json() | asdict(options) | ({"command": task.command} if task else {})
        if not task or task.loads:  # Else `retry` would forget what the last run left undone.
            write_json(target / MANIFEST_FILE, manifest(workspace), scratch)
            write_json(target / RESULTS_FILE, results.as_json() | {"args": args}, scratch)
    return results, faults


def _refuse_early(workspace: Workspace, names: Sequence[str], options: RunOptions) -> None:
    dialect, found = get_dialect(workspace.output.type), []
    for job in (workspace.jobs[name] for name in names):
        found += refusals(job, dialect)
        if options.full_refresh and job.source.partial_load:
            message = "--full-refresh deletes rows, so with `partial_load` a failed file's rows would be lost"
            found.append(Diagnostic(message, job.place("source", "partial_load"), "turn it off for this run"))
    if found:
        raise ProjectError(found)
