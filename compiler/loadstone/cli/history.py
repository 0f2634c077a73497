"""`loadstone history`."""

from dataclasses import replace

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared, shared_options
from loadstone.cli.summary import counts_to_show, status_of
from loadstone.cli.terminal import Cell
from loadstone.core.errors import plural
from loadstone.planning.read_only import read_only_session
from loadstone.state.history import PastRun, read_history


@click.command("history")
@click.argument("jobs", nargs=-1, metavar="[JOB]...")
@click.option(
    "--limit", type=click.IntRange(1), default=10, metavar="N", help="The most runs to list. Default: 10."
)
@shared_options(selects=True)
def command(shared: Shared, jobs: tuple[str, ...], limit: int) -> None:
    """List the runs that the warehouse has recorded, the latest first, with a line for each job.

    A run's id starts with its date and time, in UTC.
    """
    workspace, shared = shared.workspace(), replace(shared, select=(*jobs, *shared.select))
    # With no selection, jobs that have since left the project are listed too.
    names = set(shared.selected(workspace)) if shared.select or shared.exclude else None
    names = names and {each for name in names for each in (name, *workspace.jobs[name].previous_names)}
    with read_only_session(workspace) as session:
        runs = [run for run in read_history(session, workspace) if names is None or run.job in names]
    run_ids = list(dict.fromkeys(run.run_id for run in runs))
    shown = set(run_ids[:limit])
    runs = [run for run in runs if run.run_id in shown]
    if shared.as_json:
        terminal.print_json({"runs": [run.as_json() for run in runs]})
    elif not runs:
        shared.tell("No job is selected." if names == set() else "No run is recorded yet.")
    else:
        counts = counts_to_show(runs)
        words = ["job", "command"] if any(run.command != "run" for run in runs) else ["job"]
        headers = ["run", *words, "status", *counts, "seconds"]
        headers += ["message"] if any(run.message for run in runs) else []
        terminal.print_table(headers, (_row(run, words, counts)[: len(headers)] for run in runs))
        if earlier := run_ids[limit:]:
            shared.tell(f"\n{plural(len(earlier), 'earlier run')} left out: raise --limit to see more.")


def _row(run: PastRun, words: list[str], counts: list[str]) -> list[Cell]:
    return [
        run.run_id,
        *(getattr(run, word) for word in words),
        status_of(run.status),
        *(getattr(run, name) for name in counts),
        run.seconds,
        terminal.one_line(run.message or "", 80),
    ]
