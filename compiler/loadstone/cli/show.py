"""`loadstone show`."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared, find_job, shared_options
from loadstone.cli.summary import print_warnings
from loadstone.cli.terminal import Cell, Coloured, one_line
from loadstone.core.errors import JobError, ProjectError, plural
from loadstone.core.names import spell_path
from loadstone.planning.offline import compile_jobs
from loadstone.planning.read_only import interruptibly, read_only_session
from loadstone.runner.preview import JudgedRow, Preview, plan_preview, preview
from loadstone.schema.model import EffectiveColumn, Schema
from loadstone.sources.feeds import open_feed

_COLOURS = {"accepted": "green", "rejected": "red", "fails the job": "red", "filtered": None}
_LONGEST_VALUE = 30


@click.command("show")
@click.argument("name", metavar="JOB")
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    default=20,
    metavar="N",
    help="The most rows to judge and show, up to 10,000. Default: 20.",
)
@shared_options()
def command(shared: Shared, name: str, limit: int) -> None:
    """Show a job's effective schema, and how its first rows would be judged. Nothing is loaded."""
    project_options = shared.project_options()
    workspace = project_options.load()
    job = find_job(workspace, name)
    with read_only_session(workspace) as session, closing(open_feed(workspace, job)) as feed:
        try:
            plan, source = interruptibly(session, lambda: plan_preview(workspace, feed, session))
        except JobError as error:
            found: Preview | JobError = error
        else:
            found = interruptibly(session, lambda: preview(plan, source, session, limit))
    if isinstance(found, JobError):
        try:
            schema = compile_jobs(project_options, workspace, [job.name])[job.name].plan.schema
        except ProjectError:
            raise found from None
        found = Preview(schema, [], [f"there are no rows to show: {found}", *schema.warnings])
    columns = [_describe(column, found.schema) for column in found.schema.columns]
    if shared.as_json:
        rows = [*map(asdict, found.rows)]
        terminal.print_json({"job": job.name, "columns": columns, "rows": rows, "warnings": found.warnings})
    else:
        terminal.say(f"{job.name}: {job.target.mode} into {', '.join(str(t.table) for t in job.targets)}\n")
        headers = ["column", "type", "type from", "value from", "checks"]
        terminal.print_table(headers, ([one_line(text, 60) for text in each.values()] for each in columns))
        _print_rows(found.rows)
    print_warnings(shared, job.name, found.warnings)


def _describe(column: EffectiveColumn, schema: Schema) -> dict[str, str]:
    settings, field = column.settings, column.field
    if field:
        source = spell_path((schema.source[field.column].header, *field.path[1:]))
    elif settings.is_constant:
        source = f"value: {'null' if settings.value is None else settings.value}"
    elif settings.sql is not None:
        source = f"sql: {settings.sql}" if isinstance(settings.sql, str) else "sql, by dialect"
    else:
        source = "not in the source"
    return {
        "name": column.name,
        "type": str(column.type),
        "type_from": column.origin,
        "value_from": source,
        "checks": ", ".join(settings.checks),
    }


def _print_rows(rows: Sequence[JudgedRow]) -> None:
    if not rows:
        return
    files = {row.file for row in rows}
    place = "row" if rows[0].file is None else "line"
    labels = [
        f"{row.file}:{row.line}" if len(files) > 1 else row.line or at for at, row in enumerate(rows, 1)
    ]
    terminal.say(
        f"\nThe first {plural(len(rows), 'row')}",
        f" of {rows[0].file}" if len(files - {None}) == 1 else "",
        ":\n",
    )
    names = list(rows[0].values)
    table: list[list[str]] = [[_shown(row.values[name]) for name in names] for row in rows]
    count = _columns_that_fit(names, table, max(len(str(label)) for label in labels) + len("fails the job"))
    cells: list[list[Cell]] = [
        [label, Coloured(row.verdict, _COLOURS.get(row.verdict, "yellow")), *values[:count]]
        for label, row, values in zip(labels, rows, table, strict=True)
    ]
    terminal.print_table([place, "verdict", *names[:count]], cells)
    if names[count:]:
        terminal.say(f"and {plural(len(names) - count, 'more column')}, which --json or a pipe shows")
    if any(row.errors for row in rows):
        terminal.say()
    for label, row in zip(labels, rows, strict=True):
        for error in row.errors:
            value = row.value_of(error)
            subject = f"{error['column']}: " if error["column"] else ""
            example = "" if value is None else f": {one_line(value, 60)}"
            where = label if len(files) > 1 else f"{place} {label}"
            terminal.say(f"{where}: {subject}{error['message']} ({error['rule']}){example}")


def _shown(value: str | None) -> str:
    return "NULL" if value is None else one_line(value, _LONGEST_VALUE)


def _columns_that_fit(names: Sequence[str], table: Sequence[Sequence[str]], used: int) -> int:
    if not sys.stdout.isatty():
        return len(names)
    room = shutil.get_terminal_size().columns - used
    for position, texts in enumerate(zip(names, *table, strict=True)):
        room -= max(map(len, texts)) + 2
        if room < 0:
            return max(position, 1)
    return len(names)
