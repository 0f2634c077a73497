"""`loadstone dbt-sources`."""

from pathlib import Path

import click
import yaml

from loadstone.authoring.dbt_sources import describe_sources
from loadstone.cli import terminal
from loadstone.cli.options import FILE, Shared, shared_options
from loadstone.cli.overwrite_guard import check_outputs, write_page
from loadstone.core.errors import StartError
from loadstone.planning.offline import compile_jobs
from loadstone.project.destinations import first_bytes

_FIRST_LINE = "# Written by `loadstone dbt-sources`. Change the jobs, and run it again.\n"


@click.command("dbt-sources")
@click.option("--out", type=FILE, metavar="FILE", help="The file to write. Default: standard output.")
@shared_options(selects=True)
def command(shared: Shared, out: Path | None) -> None:
    """Describe the jobs' targets as dbt sources: tables, columns, types, descriptions and freshness."""
    workspace = shared.workspace()
    document, warnings = describe_sources(
        compile_jobs(shared.project_options(), workspace, shared.selected(workspace))
    )
    for warning in warnings:
        shared.warn(warning)
    text = _FIRST_LINE + yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=120)
    if shared.as_json:
        terminal.print_json(document)
    if out:
        check_outputs(shared, "--out", [out], workspace)
        if not _FIRST_LINE.encode().startswith(first_bytes(out)):
            raise StartError(
                f"{out} was not written by this command, and would be lost\n  fix: name another file"
            )
        write_page(shared, out, text)
    elif not shared.as_json:
        terminal.print_file(text)
