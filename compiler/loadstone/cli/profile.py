"""`loadstone profile`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from loadstone.cli import terminal
from loadstone.cli.flags import naming_flags
from loadstone.cli.options import Shared, shared_options
from loadstone.cli.outputs import check_page
from loadstone.cli.quality_options import (
    MOST_FILES,
    counting_files,
    html_option,
    intake_of,
    paths_argument,
    print_warnings,
    tell_saved,
    with_reading_options,
    write_page,
)
from loadstone.cli.terminal import Cell, Coloured, one_line, plural
from loadstone.core.errors import LoadstoneError, listing
from loadstone.model.results import spell_failures
from loadstone.quality.profile import ColumnProfile, FileProfile, Profiling, worst_first
from loadstone.quality.saving import save_profiles

_MOST_FILES_IN_FULL = 5
_HEADERS = ("column", "type", "filled %", "distinct", "min", "max", "length", "format", "commonest")


@with_reading_options
@click.command("profile")
@paths_argument
@html_option
@click.option("--save", is_flag=True, help="Add the profiles to _loadstone.profiles in the warehouse.")
@shared_options()
def command(shared: Shared, paths: Sequence[str], html: Path | None, save: bool, **reading: Any) -> None:
    """Describe each column of these files, folders or globs. Exits 1 if a file cannot be read."""
    workspace = shared.workspace() if save else None
    profiling = Profiling(intake_of(paths, reading))
    check_page(shared, html, workspace, {"an input": paths})
    with counting_files(shared, len(profiling.files)) as advance:
        files = profiling.run(advance)
    for file in files:
        file.warnings = [*map(naming_flags, file.warnings)]
        file.error = file.error and naming_flags(file.error)
    print_warnings(shared, [f"{file.file}: {text}" for file in files for text in file.warnings])
    if shared.as_json:
        terminal.print_json({"files": [file.as_json() for file in files]})
    elif shared.is_talking:
        readable = [file for file in files if file.error is None]
        (_print_columns if len(readable) <= _MOST_FILES_IN_FULL else _print_files)(readable)
    if html:
        from loadstone.report.pages import profile_page

        write_page(shared, html, profile_page(files, listing(paths, 3)))
    if workspace:
        tell_saved(shared, save_profiles(workspace, files))
    if failures := {file.file: file.error for file in files if file.error}:
        raise LoadstoneError(f"{plural(len(failures), 'file')} could not be read\n{spell_failures(failures)}")


def _print_columns(files: Sequence[FileProfile]) -> None:
    for position, file in enumerate(files):
        malformed = f", {file.malformed:,} malformed" if file.malformed else ""
        size = f" ({plural(file.rows, 'row')}{malformed})"
        terminal.say("\n" if position else "", Coloured(one_line(file.file), "green"), size)
        terminal.print_table(_HEADERS, map(_column_row, file.columns), indent="  ")


def _column_row(column: ColumnProfile) -> list[Cell]:
    counts: list[Cell] = [_tenths(column.completeness), column.distinct]
    if not column.values:
        return [one_line(column.name, 30), "(empty)", *counts, *[None] * 5]
    top = column.values[0]
    return [
        one_line(column.name, 30),
        column.dominant_type,
        *counts,
        *(None if bound is None else one_line(str(bound), 22) for bound in (column.min, column.max)),
        "-".join(map(str, dict.fromkeys((column.shortest, column.longest)))),
        one_line(column.formats[0].value, 20),
        f"{one_line(top.value, 20)} ({top.count:,})" if top.count > 1 else None,
    ]


def _print_files(files: Sequence[FileProfile]) -> None:
    shown = worst_first(files)[:MOST_FILES]
    rows = ((f.file, f.rows, f.malformed, len(f.columns), _tenths(f.completeness)) for f in shown)
    terminal.print_table(("file", "rows", "malformed", "columns", "filled %"), rows)
    if rest := len(files) - len(shown):
        terminal.say(f"... and {rest:,} more")
    total = plural(sum(file.rows for file in files), "row")
    terminal.say(f"\n{plural(len(files), 'file')}, {total}. --html and --json describe every column.")


def _tenths(percent: float) -> float:
    """Rounded down, so that a column with one gap does not show as full."""
    return round(percent * 100) // 10 / 10
