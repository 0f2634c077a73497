"""`loadstone report`."""

import os
from pathlib import Path

import click

from loadstone.cli import terminal
from loadstone.cli.options import FILE, Shared, shared_options
from loadstone.cli.overwrite_guard import check_page, write_page
from loadstone.core.errors import listing
from loadstone.report.overview import gather
from loadstone.report.pages import project_page


@click.command("report")
@click.option(
    "--html", "--out", type=FILE, metavar="FILE", help="Where to write the page. Default: target/report.html."
)
@shared_options(selects=True)
def command(shared: Shared, html: Path | None) -> None:
    """Write one self-contained page: the job graph, runs, rejects by rule, schemas and SQL."""
    workspace = shared.workspace()
    check_page(shared, html, workspace)
    overview = gather(workspace, shared.selected(workspace))
    warnings = [f"the page has no runs or rejects: {overview.problem}"] if overview.problem else []
    if uncompiled := [name for name, entry in overview.jobs.items() if entry.problem]:
        warnings.append(f"the page says why these jobs cannot be compiled: {listing(uncompiled, 5)}")
    for warning in warnings:
        shared.warn(warning)
    path = html or Path(os.path.relpath(workspace.target_path / "report.html"))
    write_page(shared, path, project_page(overview))
    if shared.as_json:
        terminal.print_json({"file": path.as_posix(), "warnings": warnings})
