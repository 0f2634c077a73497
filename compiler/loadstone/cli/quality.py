"""`loadstone profile` and `loadstone validate`."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from loadstone.cli import terminal
from loadstone.cli.flags import naming_flags
from loadstone.cli.options import FILE, Shared, connection_option, shared_options
from loadstone.cli.overwrite_guard import check_page, write_page
from loadstone.cli.source_flags import job_from_flags, with_source_options
from loadstone.cli.terminal import Cell, Coloured, one_line
from loadstone.core.errors import LoadstoneError, listing, plural
from loadstone.engines.registry import local_output
from loadstone.model.reading import ReadOptions
from loadstone.model.results import spell_failures
from loadstone.quality.batches import Intake
from loadstone.quality.findings import FileFindings, Finding, rule_totals, worst_first
from loadstone.quality.profile import ColumnProfile, FileProfile, Profiling, least_complete_first
from loadstone.quality.saving import Saved, save_findings, save_profiles
from loadstone.quality.validate import Validation

_MOST_FILES = 15  # in a summary
_MOST_WARNINGS = 5
_MOST_FILES_IN_FULL = 5
_HEADERS = ("column", "type", "filled %", "distinct", "min", "max", "length", "format", "commonest")
_MOST_LINES = 45  # of findings, shared among the files that are shown
_LONGEST_MESSAGE = 1_000  # room for any advice, which is no use if it is cut

_File = TypeVar("_File", bound=FileProfile | FileFindings)

_paths_argument = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
_html_option = click.option("--html", type=FILE, metavar="FILE", help="Also write a self-contained page.")
_with_reading_options = with_source_options(ReadOptions.model_fields)


@_with_reading_options
@click.command("profile")
@_paths_argument
@connection_option
@_html_option
@click.option("--save", is_flag=True, help="Add the profiles to _loadstone.profiles in the warehouse.")
@shared_options()
def profile(shared: Shared, paths: Sequence[str], html: Path | None, save: bool, **reading: Any) -> None:
    """Describe each column of these files, folders or globs. Exits 1 if a file cannot be read."""
    workspace = shared.workspace() if save else None
    profiling = Profiling(_intake_of(shared, paths, reading))
    check_page(shared, html, workspace, {"an input": paths})
    with _counting_files(shared, len(profiling.files)) as advance:
        files = profiling.run(advance)
    for file in files:
        file.error = file.error and naming_flags(file.error)
    _print_results(shared, files, _summarise_profiles)
    if html:
        from loadstone.report.pages import profile_page

        write_page(shared, html, profile_page(files, listing(paths, 3)))
    if workspace:
        _tell_saved(shared, save_profiles(workspace, files))
    if failures := {file.file: file.error for file in files if file.error}:
        raise LoadstoneError(f"{plural(len(failures), 'file')} could not be read\n{spell_failures(failures)}")


@_with_reading_options
@click.command("validate")
@_paths_argument
@click.option(
    "--metadata",
    multiple=True,
    required=True,
    metavar="PATH",
    help="A JSON file of columns, a folder of them, or a quoted glob. May be repeated.",
)
@connection_option
@_html_option
@click.option("--save", is_flag=True, help="Add the findings to _loadstone.findings in the warehouse.")
@shared_options()
def validate(
    shared: Shared,
    paths: Sequence[str],
    metadata: Sequence[str],
    html: Path | None,
    save: bool,
    **reading: Any,
) -> None:
    """Check each file against the metadata of the table that it is named after. Exits 1 on any finding."""
    workspace = shared.workspace() if save else None
    validation = Validation(_intake_of(shared, paths, reading), metadata)
    check_page(shared, html, workspace, {"an input": paths, "metadata": metadata})
    with _counting_files(shared, len(validation.files)) as advance:
        files = validation.run(advance)
    for file in files:
        file.findings = [replace(each, message=_in_own_words(each.message)) for each in file.findings]
    _print_results(shared, files, _summarise_findings)
    if html:
        from loadstone.report.pages import validation_page

        subject = f"{listing(paths, 3)} against {listing(metadata, 3)}"
        write_page(shared, html, validation_page(files, subject))
    if workspace:
        _tell_saved(shared, save_findings(workspace, files))
    click.get_current_context().exit(1 if any(file.findings for file in files) else 0)


def _intake_of(shared: Shared, paths: Sequence[str], reading: Mapping[str, Any]) -> Intake:
    source = {**reading, "files": list(paths)}
    sections = {"source": source, "target": {"table": "files"}}
    job = job_from_flags(sections, local_output("files"))
    storage = shared.storage(Path.cwd(), job.source.connection)
    click.get_current_context().call_on_close(storage.close)
    return Intake(storage, job)


@contextmanager
def _counting_files(shared: Shared, total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each finished file. The bar shows only on a terminal."""
    if shared.quiet or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield lambda: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(bar_width=20), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(
        progress.SpinnerColumn("line"), *columns, console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


def _print_results(
    shared: Shared, files: Sequence[_File], summarise: Callable[[Sequence[_File]], None]
) -> None:
    for file in files:
        file.warnings = [*map(naming_flags, file.warnings)]
    warnings = [f"{file.file}: {text}" for file in files for text in file.warnings]
    for warning in warnings[:_MOST_WARNINGS]:
        shared.warn(warning)
    if rest := len(warnings[_MOST_WARNINGS:]):
        shared.warn(f"and {rest:,} more, which --json and --html list")
    if shared.as_json:
        terminal.print_json({"files": [file.as_json() for file in files]})
    elif shared.is_talking:
        summarise(files)


def _tell_saved(shared: Shared, saved: Saved) -> None:
    shared.tell(f"Saved {plural(saved.rows, 'row')} in {saved.table}, with run_id {saved.run_id}")


def _summarise_profiles(files: Sequence[FileProfile]) -> None:
    readable = [file for file in files if file.error is None]
    (_print_columns if len(readable) <= _MOST_FILES_IN_FULL else _print_file_table)(readable)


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


def _print_file_table(files: Sequence[FileProfile]) -> None:
    shown = least_complete_first(files)[:_MOST_FILES]
    rows = ((f.file, f.rows, f.malformed, len(f.columns), _tenths(f.completeness)) for f in shown)
    terminal.print_table(("file", "rows", "malformed", "columns", "filled %"), rows)
    if rest := len(files) - len(shown):
        terminal.say(f"... and {rest:,} more")
    total = plural(sum(file.rows for file in files), "row")
    terminal.say(f"\n{plural(len(files), 'file')}, {total}. --html and --json describe every column.")


def _tenths(percent: float) -> float:
    """Rounded down, so that a column with one gap does not show as full."""
    return round(percent * 100) // 10 / 10


def _in_own_words(message: str) -> str:
    """Here the metadata names the columns of a file that has no header."""
    return naming_flags(message.replace("`columns` lists", "the metadata lists"))


def _summarise_findings(files: Sequence[FileFindings]) -> None:
    flawed = worst_first(file for file in files if file.findings)
    shown = flawed[:_MOST_FILES]
    for file in shown:
        _print_findings(file, _MOST_LINES // len(shown))
    if rest := len(flawed) - len(shown):
        terminal.say(f"... and {rest:,} more with findings, which --json and --html list\n")
    if flawed:
        totals = ((total.rule, total.files, total.count) for total in rule_totals(flawed))
        terminal.print_table(("rule", "files", "count"), totals)
        terminal.say()
    present = [file for file in files if file.file]
    failed = sum(bool(file.findings) for file in present)
    parts = [f"{len(present) - failed:,} passed", *([f"{failed:,} with findings"] if failed else [])]
    absent = f"; {plural(len(files) - len(present), 'table')} with no file" if files[len(present) :] else ""
    terminal.say(
        f"{plural(len(present), 'file')}, {plural(sum(file.rows for file in files), 'row')}: ",
        Coloured(", ".join(parts) + absent, "red" if flawed else "green"),
    )


def _print_findings(file: FileFindings, most: int) -> None:
    terminal.say(
        Coloured(one_line(file.label), "red"), f" ({plural(file.rows, 'row')})" if file.is_read else ""
    )
    findings = sorted(file.findings, key=lambda finding: (finding.is_about_rows, -finding.count))
    for finding in findings[:most]:
        column = f" {one_line(finding.column, 60)}" if finding.column else ""
        terminal.say(
            "  ", Coloured(finding.rule, "yellow"), f"{column}: {one_line(finding.message, _LONGEST_MESSAGE)}"
        )
        if finding.is_about_rows:
            terminal.say(f"    {_evidence(finding)}")
    if rest := len(findings[most:]):
        terminal.say(f"  ... and {rest:,} more")
    terminal.say()


def _evidence(finding: Finding) -> str:
    lines = ", ".join(map(str, finding.lines[:3])) + (", ..." if finding.count > 3 else "")
    examples = ", ".join(f"`{one_line(example, 30)}`" for example in finding.examples[:3])
    where = f"{plural(finding.count, 'row')}, on line{'' if finding.count == 1 else 's'} {lines}"
    return f"{where}: {examples}" if examples else where
