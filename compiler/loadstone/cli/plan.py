"""`loadstone plan`."""

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared, shared_options
from loadstone.cli.plan_text import as_markdown, print_text
from loadstone.core.errors import plural
from loadstone.review.report import review
from loadstone.review.trial import Limits


@click.command("plan")
@click.option("--markdown", is_flag=True, help="Print a pull-request comment.")
@click.option(
    "--limit",
    type=click.IntRange(1, 1_000_000),
    default=100_000,
    metavar="N",
    help="The most records of a job to judge. More are sampled. Default: 100,000.",
)
@click.option(
    "--examples",
    type=click.IntRange(0, 100),
    default=3,
    metavar="N",
    help="The most rows to show of each kind. Default: 3.",
)
@click.option("--check", is_flag=True, help="Exit 1 if the change would make a job fail.")
@shared_options(selects=True)
def command(shared: Shared, markdown: bool, limit: int, examples: int, check: bool) -> None:
    """Say what the changes since the manifest in --state DIR do to jobs, rows and tables.

    The old job and the new judge the data at hand. Nothing is loaded or written.
    """
    if markdown and shared.as_json:
        raise click.UsageError("--markdown cannot go with --json.")
    if shared.state is None:
        raise click.UsageError("--state DIR is required: the folder of the manifest.json to compare with.")
    state = shared.compared(shared.workspace())
    assert state is not None
    report = review(state, shared.selected_in(state.graph), Limits(limit, examples))
    if shared.as_json:
        terminal.print_json(report)
    elif markdown:
        terminal.print_file(as_markdown(report))
    else:
        print_text(report)
    if check and (failing := [job["job"] for job in report["jobs"] if job["failures"]]):
        terminal.error(f"the change would make {plural(len(failing), 'job')} fail")
        click.get_current_context().exit(1)
