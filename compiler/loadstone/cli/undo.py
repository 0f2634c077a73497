"""`loadstone undo`."""

import sys
from functools import partial

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared, find_job, shared_options
from loadstone.core.errors import JobError, StartError, plural
from loadstone.model.job import Job
from loadstone.planning.read_only import read_only_session
from loadstone.runner.run import run_jobs
from loadstone.runner.scheduler import Progress
from loadstone.runner.scope import RunOptions, Task
from loadstone.runner.undo import Undoing, undo
from loadstone.state.records import read_records

_FILES_SHOWN = 20


@click.command("undo")
@click.argument("name", metavar="JOB")
@click.option(
    "--run", "run_id", metavar="ID", help="The run, as `loadstone history` lists it. Default: the last load."
)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@shared_options()
def command(shared: Shared, name: str, run_id: str | None, yes: bool) -> None:
    """Delete the rows that one run added, and record that its files are not loaded."""
    options = shared.project_options()
    workspace = options.load()
    job = find_job(workspace, name)
    with read_only_session(workspace) as session:
        try:
            undoing = Undoing(
                session, workspace.name, job, read_records(session, workspace.name, job), run_id
            )
        except JobError as error:
            raise JobError(f"{job.name}: {error}") from error
    files = undoing.by_file()
    if shared.is_talking or not (yes or shared.as_json):
        _show(job, undoing, files)
    for warning in undoing.warnings():
        shared.warn(warning)
    if not yes:
        _ask(shared)
    task = Task("undo", partial(undo, shown=undoing), loads=False)
    run, faults = run_jobs(workspace, [job.name], RunOptions(), Progress(), options, task=task)
    (result,) = run.results
    if faults:
        raise faults[0]
    if not run.ok:
        raise JobError(f"{job.name}: {result.message}")
    if shared.as_json:
        listed = [{"file": file or None, "deleted": rows} for file, rows in files.items()]
        undone = {"undone": undoing.commit.run_id, "deleted": sum(files.values()), "files": listed}
        terminal.print_json({"run_id": run.run_id, "job": job.name, **undone})
    shared.tell(f"\nDone. {_what_follows(job, undoing)}")


def _show(job: Job, undoing: Undoing, files: dict[str, int]) -> None:
    gone = (
        f"{plural(sum(rows.values()), 'row')} from {target.table}"
        for target, rows in zip(job.targets, undoing.rows, strict=True)
    )
    what = "the replay" if undoing.commit.is_replay else "run"
    terminal.say(f"Undoing {what} {undoing.commit.run_id} of {job.name} deletes {' and '.join(gone)}.")
    if named := [(file, rows) for file, rows in files.items() if file]:
        terminal.print_table(["file", "rows"], named[:_FILES_SHOWN], "  ")
    if rest := named[_FILES_SHOWN:]:
        terminal.say(f"  and {plural(len(rest), 'more file')}")


def _ask(shared: Shared) -> None:
    try:
        is_wanted = click.confirm("Delete them?", err=True) if not shared.as_json else False
    except click.Abort:
        is_wanted = False
        sys.stderr.write("\n")
    if not is_wanted:
        raise StartError("nothing was undone\n  fix: answer yes, or pass --yes")


def _what_follows(job: Job, undoing: Undoing) -> str:
    if undoing.commit.is_replay:
        return "Its rejects are open again."
    if job.source.archive:
        return f"Its files are in {job.source.archive}/{job.name}/undone, which no run reads."
    return "The next run reads that source again, so first mend or remove what should stay out."
