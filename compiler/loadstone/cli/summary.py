"""What a run says when it ends: counts, the reasons for its rejects, warnings and failures."""

from collections import Counter
from collections.abc import Mapping, Sequence

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared
from loadstone.cli.terminal import Coloured, one_line
from loadstone.core.errors import listing, plural
from loadstone.model.results import COUNTS, JobResult, Reason, RunResults

_COLOURS = {"success": "green", "warning": "yellow", "failed": "red", "skipped": "magenta"}
_ALWAYS_SHOWN = ("read", "loaded", "rejected")
_MOST_WARNINGS = 10
_LONGEST_EXAMPLE = 60


def status_of(status: str) -> Coloured:
    return Coloured(status, _COLOURS.get(status))


def counts_to_show(rows: Sequence[object]) -> list[str]:
    return [
        name
        for name in (*COUNTS, "deleted")
        if name in _ALWAYS_SHOWN or any(getattr(row, name) for row in rows)
    ]


def print_reasons(reasons: Sequence[Reason]) -> None:
    width = max((len(plural(reason.rows, "row")) for reason in reasons), default=0)
    for reason in reasons:
        where = f"{reason.column}: " if reason.column else ""
        lines = [(plural(reason.rows, "row"), f"{where}{reason.message} ({reason.rule})")]
        if reason.example is not None:
            lines.append(("", f"for example: {one_line(reason.example, _LONGEST_EXAMPLE)}"))
        if reason.hint:
            lines.append(("", f"hint: {reason.hint}"))
        for count, text in lines:
            terminal.say(f"  {count:>{width}}  {text}", hang=width + 4)


def print_counts(results: Sequence[JobResult]) -> None:
    names = counts_to_show(results)
    terminal.print_table(
        ["job", "status", *names, "seconds"],
        (
            [result.job, status_of(result.status), *(getattr(result, name) for name in names), result.seconds]
            for result in results
        ),
    )


def print_warnings(shared: Shared, job: str, warnings: Sequence[str]) -> None:
    for warning in warnings[:_MOST_WARNINGS]:
        shared.warn(f"{job}: {warning}")
    if rest := warnings[_MOST_WARNINGS:]:
        shared.warn(f"{job}: and {plural(len(rest), 'more warning')}, which --json lists")


def conclude(
    shared: Shared,
    run: RunResults,
    faults: Sequence[Exception],
    reject_tables: Mapping[str, str] | None,
    *,
    warn_error: bool = False,
) -> None:
    """Ends the command with the run's exit code. A dry run has no `reject_tables`, and no counts."""
    if not run.results:
        shared.tell("No job is selected.")
    elif shared.is_talking and reject_tables is not None:
        if len(run.results) > 1:
            terminal.say()
        print_counts(run.results)
        for result in run.results:
            for table, names in result.added_columns.items():
                terminal.say(
                    f"\n{result.job}: added {plural(len(names), 'column')} to {table}: {listing(names)}"
                )
            if result.reasons:
                terminal.say(f"\n{result.job}: top reasons in {reject_tables[result.job]}")
                print_reasons(result.reasons)
        if any(result.warnings or result.message for result in run.results):
            terminal.say()
    for result in run.results:
        print_warnings(shared, result.job, result.warnings)
    _print_messages(shared, run.results)
    for fault in faults if shared.debug else ():
        terminal.print_traceback(fault)
    if len(run.results) > 1 and reject_tables is not None:
        statuses = Counter(result.status for result in run.results)
        by_status = ", ".join(f"{count} {status}" for status, count in statuses.items())
        shared.tell(f"\n{plural(len(run.results), 'job')}: {by_status}")
    warned = [
        result.job for result in run.results if warn_error and (result.status == "warning" or result.warnings)
    ]
    if warned and run.ok:
        terminal.error(f"--warn-error is on, and there are warnings for {listing(warned, 5)}")
    click.get_current_context().exit(0 if run.ok and not warned else 1)


def _print_messages(shared: Shared, results: Sequence[JobResult]) -> None:
    for result in results:
        if result.status == "failed":
            terminal.error(f"{result.job} failed: {result.message}")
        elif result.status == "skipped":
            shared.warn(f"{result.job} was skipped: {result.message}")
        elif result.message:
            shared.warn(f"{result.job}: {result.message}")
