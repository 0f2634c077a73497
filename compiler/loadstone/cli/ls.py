"""`loadstone ls`."""

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared, shared_options
from loadstone.model.job import Job
from loadstone.project.manifest import describe_job


@click.command("ls")
@shared_options(selects=True)
def command(shared: Shared) -> None:
    """List jobs in the order that they run. With --quiet, only their names."""
    workspace = shared.workspace()
    jobs = [workspace.jobs[name] for name in shared.selected(workspace)]
    if shared.as_json:
        terminal.print_json({"jobs": [*map(describe_job, jobs)]})
    elif shared.quiet:
        for job in jobs:
            terminal.say(job.name)
    elif not jobs:
        terminal.say("No job is selected.")
    else:
        terminal.print_table(["job", "source", "mode", "target", "tags"], map(_row, jobs))


def _row(job: Job) -> list[str]:
    source = terminal.one_line(job.source.label, 60)
    targets = ", ".join(str(target.table) for target in job.targets)
    return [job.name, source, job.target.mode, targets, ", ".join(job.tags)]
