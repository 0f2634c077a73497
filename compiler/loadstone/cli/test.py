"""`loadstone test`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import click

from loadstone.authoring.job_tests import Outcome, run_tests
from loadstone.cli import terminal
from loadstone.cli.options import Shared, shared_options
from loadstone.engines.registry import local_output

_MOST_ROWS = 20


@click.command("test")
@shared_options(selects=True)
def command(shared: Shared) -> None:
    """Run the `tests` in job files, on a DuckDB in memory. Exits 1 if one fails."""
    workspace = shared.project_options().load_for(local_output(shared.target or "test"))
    outcomes = [*run_tests(workspace, [workspace.jobs[name] for name in shared.selected(workspace)])]
    failed = [outcome for outcome in outcomes if not outcome.has_passed]
    if shared.as_json:
        terminal.print_json({"tests": [asdict(each) | {"passed": each.has_passed} for each in outcomes]})
    else:
        for outcome in failed:
            _explain(outcome)
    if outcomes:
        shared.tell(f"{len(outcomes) - len(failed):,} passed, {len(failed):,} failed")
    else:
        shared.warn("no job that is selected has `tests`")
    click.get_current_context().exit(1 if failed else 0)


def _explain(outcome: Outcome) -> None:
    terminal.say(f"{outcome.job}: {outcome.test} failed")
    if outcome.error:
        terminal.say(f"  {outcome.error}")
    _show("row", {"missing": outcome.missing, "not expected": outcome.unexpected})
    _show("reject", {"missing": outcome.not_rejected, "not expected": outcome.also_rejected})
    terminal.say("")


def _show(what: str, sides: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    names = [*dict.fromkeys(name for rows in sides.values() for row in rows for name in row)]
    lines = [
        [
            side,
            *(
                "NULL" if row.get(name, "") is None else terminal.one_line(str(row.get(name, "")), 80)
                for name in names
            ),
        ]
        for side, rows in sides.items()
        for row in rows[:_MOST_ROWS]
    ]
    if lines:
        terminal.print_table([what, *names], lines, indent="  ")
    if more := sum(map(len, sides.values())) - len(lines):
        terminal.say(f"  and {more:,} more, which --json lists")
