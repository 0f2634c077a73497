"""`loadstone rejects`."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from loadstone.cli import terminal
from loadstone.cli.options import FILE, Shared, find_job, shared_options
from loadstone.cli.overwrite_guard import check_outputs
from loadstone.cli.summary import print_reasons
from loadstone.cli.terminal import one_line
from loadstone.core.errors import JobError, StartError, plural
from loadstone.core.names import TableName
from loadstone.engines.session import Session
from loadstone.model.results import Reason
from loadstone.plan.model import RESOLVED_BY
from loadstone.planning.read_only import read_only_session
from loadstone.project.loader import Workspace
from loadstone.runner.export import SUFFIXES, export_rejects
from loadstone.runner.reasons import past_reasons
from loadstone.schema.targets import ExistingTable
from loadstone.sources.mended import LONGEST_CELL
from loadstone.sql.rejects import count_closed, count_errors
from loadstone.state.history import PastRun, read_history


@click.command("rejects")
@click.argument("name", metavar="JOB")
@click.option("--run", "run_id", metavar="ID", help="An earlier run, as `loadstone history` lists it.")
@click.option("--export", type=FILE, metavar="FILE", help="Also write the rows to a .csv or .xlsx file.")
@shared_options()
def command(shared: Shared, name: str, run_id: str | None, export: Path | None) -> None:
    """Show why a job's last run rejected rows, by rule and with examples."""
    workspace = shared.workspace()
    job = find_job(workspace, name)
    if export:
        if export.suffix.lower() not in SUFFIXES:
            raise StartError(f"cannot export to {export}\n  fix: end its name with {' or '.join(SUFFIXES)}")
        check_outputs(shared, "the export", [export], workspace)
    with read_only_session(workspace) as session:
        runs = read_history(session, workspace, job)
        run = _choose(runs, job.name, run_id)
        if export and export.exists():
            _refuse_loaded_file(session, workspace, export)
        table = TableName.parse(run.reject_table)
        rows = _count_kept(session, table, run)
        closed = _count_closed(session, table, run) if rows else 0
        reasons = past_reasons(session, workspace.name, job, run) if rows else []
        cut = export_rejects(session, table, run.job, run.run_id, rows, export) if export else 0
    if shared.as_json:
        terminal.print_json(run.as_json() | {"table": str(table), "reasons": [*map(asdict, reasons)]})
    elif not (shared.quiet and export):
        _print(run, reasons, runs)
    if rows < run.rejected + run.flagged:
        shared.warn(f"{table} holds {rows:,} of this run's {plural(run.rejected + run.flagged, 'row')}")
    if closed:
        shared.warn(f"later runs have closed {closed:,} of these rejects, which a replay passes over")
    if cut:
        shared.warn(f"{plural(cut, 'cell')} cut to a workbook's {LONGEST_CELL:,} characters: .csv keeps all")
    if export:
        shared.tell(f"\nWrote {plural(rows, 'row')} to {export}")


def _refuse_loaded_file(session: Session, workspace: Workspace, path: Path) -> None:
    """Under other variables, a job's `files` may match what they do not today."""
    name = Path(os.path.relpath(path.resolve(), workspace.root)).as_posix()
    if rows := session.read(session.dialect.ledger.read_path(workspace.name, name)).rows:
        raise StartError(f"{path} is a source of the job {rows[0]['job']}\n  fix: export to another file")


def _choose(runs: Sequence[PastRun], job: str, run_id: str | None) -> PastRun:
    """By default the last run that had something to read."""
    if not runs:
        raise StartError(f"{job} has not run on this target yet\n  fix: loadstone run -s {job}")
    if run_id is None:
        return next((run for run in runs if run.is_load), runs[0])
    for run in runs:
        if run.run_id == run_id:
            return run
    raise StartError(f"{job} has no run `{run_id}`\n  fix: `loadstone history {job}` lists them")


def _count_kept(session: Session, table: TableName, run: PastRun) -> int:
    if not run.rejected + run.flagged:
        return 0
    if session.connection.describe(table) is None:
        raise JobError(f"the reject table {table} does not exist")
    groups = session.read(count_errors(session.dialect, table, run.job, run.run_id)).rows
    return sum(int(group["rows"]) for group in groups)


def _count_closed(session: Session, table: TableName, run: PastRun) -> int:
    if RESOLVED_BY not in ExistingTable(session.connection.describe(table) or ()).columns:
        return 0
    (row,) = session.read(count_closed(session.dialect, table, run.job, run.run_id)).rows
    return int(row["rows"])


def _print(run: PastRun, reasons: Sequence[Reason], runs: Sequence[PastRun]) -> None:
    flagged = f" and {run.flagged:,} flagged" if run.flagged else ""
    terminal.say(
        f"{run.job}, run {run.run_id}: {run.rejected:,} of {plural(run.read, 'row')} rejected{flagged}"
    )
    if run.status == "failed":
        terminal.say(f"The job failed: {one_line(run.message or '')}")
    if reasons:
        terminal.say(f"They are in {run.reject_table}. A row counts under each rule that it fails.\n")
        print_reasons(reasons)
    elif other := next((each for each in runs if each.rejected + each.flagged and each is not run), None):
        terminal.say(f"The last run with rejects is shown by --run {other.run_id}")
