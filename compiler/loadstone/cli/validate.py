"""`loadstone validate`."""

from collections.abc import Sequence
from dataclasses import replace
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
from loadstone.cli.terminal import Coloured, one_line, plural
from loadstone.core.errors import listing
from loadstone.quality.findings import FileFindings, Finding, rule_totals, worst_first
from loadstone.quality.saving import save_findings
from loadstone.quality.validate import Validation

_MOST_LINES = 45  # of findings, shared among the files that are shown
_LONGEST_MESSAGE = 1_000  # room for any advice, which is no use if it is cut


@with_reading_options
@click.command("validate")
@paths_argument
@click.option(
    "--metadata",
    multiple=True,
    required=True,
    metavar="PATH",
    help="A JSON file of columns, a folder of them, or a quoted glob. May be repeated.",
)
@html_option
@click.option("--save", is_flag=True, help="Add the findings to _loadstone.findings in the warehouse.")
@shared_options()
def command(
    shared: Shared,
    paths: Sequence[str],
    metadata: Sequence[str],
    html: Path | None,
    save: bool,
    **reading: Any,
) -> None:
    """Check each file against the metadata of the table that it is named after. Exits 1 on any finding."""
    workspace = shared.workspace() if save else None
    validation = Validation(intake_of(paths, reading), metadata)
    check_page(shared, html, workspace, {"an input": paths, "metadata": metadata})
    with counting_files(shared, len(validation.files)) as advance:
        files = validation.run(advance)
    for file in files:
        file.warnings = [*map(naming_flags, file.warnings)]
        file.findings = [replace(each, message=_in_own_words(each.message)) for each in file.findings]
    print_warnings(shared, [f"{file.file}: {text}" for file in files for text in file.warnings])
    if shared.as_json:
        terminal.print_json({"files": [file.as_json() for file in files]})
    elif shared.is_talking:
        _summarise(files)
    if html:
        from loadstone.report.pages import validation_page

        subject = f"{listing(paths, 3)} against {listing(metadata, 3)}"
        write_page(shared, html, validation_page(files, subject))
    if workspace:
        tell_saved(shared, save_findings(workspace, files))
    click.get_current_context().exit(1 if any(file.findings for file in files) else 0)


def _in_own_words(message: str) -> str:
    """Here the metadata names the columns of a file that has no header."""
    return naming_flags(message.replace("`columns` lists", "the metadata lists"))


def _summarise(files: Sequence[FileFindings]) -> None:
    flawed = worst_first(file for file in files if file.findings)
    shown = flawed[:MOST_FILES]
    for file in shown:
        _print_file(file, _MOST_LINES // len(shown))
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


def _print_file(file: FileFindings, most: int) -> None:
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
