"""`loadstone load`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from loadstone.cli import terminal
from loadstone.cli.flags import SOURCE_KEYS, naming_flags
from loadstone.cli.options import Shared, connection_option, profiles_dir_option, shared_options
from loadstone.cli.overwrite_guard import check_outputs
from loadstone.cli.progress import showing_progress
from loadstone.cli.run import force_option, full_refresh_option
from loadstone.cli.source_flags import job_from_flags, with_source_options
from loadstone.cli.summary import conclude
from loadstone.core.addresses import SCHEMES, address_of
from loadstone.core.errors import Diagnostic, JobError, Place, ProjectError, StartError, listing
from loadstone.core.secrets import is_url, mask_urls
from loadstone.engines.registry import DEFAULT_ENGINE, get_engine, local_output
from loadstone.model.modes import Mode
from loadstone.model.results import JobResult
from loadstone.project.destinations import WAREHOUSE, is_database
from loadstone.project.options import ProjectOptions
from loadstone.project.table_names import file_name_mistakes
from loadstone.runner.one_off import ONE_OFF_PROJECT, one_off_workspace
from loadstone.runner.run import run_jobs
from loadstone.runner.scope import RunOptions
from loadstone.storage.discover import find_files

_ENGINE = get_engine(DEFAULT_ENGINE)


@with_source_options(SOURCE_KEYS)
@click.command("load")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--into", required=True, metavar="TABLE", help="The table, which is created if need be.")
@click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    default=_ENGINE.default_file,
    metavar="FILE",
    help=f"The DuckDB file. Default: {_ENGINE.default_file}.",
)
@click.option("--mode", metavar="MODE", help=f"One of {', '.join(get_args(Mode))}. Default: append.")
@click.option(
    "--key", multiple=True, metavar="COLUMNS", help="The key of a merge or insert_new, with commas."
)
@click.option("--max-percent", type=float, metavar="N", help="Fail if more of a file's rows are rejected.")
@connection_option
@profiles_dir_option
@full_refresh_option
@force_option
@shared_options(project=False)
def command(
    shared: Shared,
    files: tuple[str, ...],
    into: str,
    db: Path,
    mode: str | None,
    key: tuple[str, ...],
    max_percent: float | None,
    full_refresh: bool,
    force: bool,
    **source: Any,
) -> None:
    """Load files into a DuckDB table, with no project. Bad rows go to TABLE_rejects, and no file loads twice.

    A FILE may be a folder, a glob or a URL.
    """
    database = db.expanduser().resolve()
    # Paths are recorded from the database's folder, so that the working directory does not matter.
    root = database.parent
    output = local_output("load", str(database))
    for address in filter(None, map(address_of, files) if not source["connection"] else ()):
        if SCHEMES.get(address.scheme) != "https":
            raise StartError(
                f"{mask_urls(str(address))} is a URL that needs --connection, which names one in profiles.yml"
            )
    keys = [column.strip() for columns in key for column in columns.split(",")]
    sections: dict[str, dict[str, Any]] = {
        "source": source | {"files": _find(files, root)},
        "target": {"table": into, "mode": mode, "key": keys},
        "rejects": {"max_percent": max_percent},
    }
    job = job_from_flags(sections, output)
    if mistakes := [
        Diagnostic(each.message, Place("--into"), each.fix) for each in file_name_mistakes(job, output, root)
    ]:
        raise ProjectError(mistakes)
    if not is_database(database):
        check_outputs(shared, "--db", [db.expanduser()], inputs={"an input": files}, own_role=WAREHOUSE)
    job = job.model_copy(update={"name": job.target.table.name.lower()})
    root.mkdir(parents=True, exist_ok=True)
    options = RunOptions(full_refresh=full_refresh, force=force)
    with (
        one_off_workspace(ONE_OFF_PROJECT, root, output, [job]) as workspace,
        showing_progress(shared) as progress,
    ):
        workspace = replace(workspace, connection=shared.connection)
        run, faults = run_jobs(workspace, [job.name], options, progress, ProjectOptions(root))
    for result in run.results:
        _name_flags_in(result)
    if shared.as_json:
        terminal.print_json(run.as_json())
    conclude(shared, run, faults, {job.name: str(job.reject_table)})


def _find(patterns: Sequence[str], root: Path) -> list[str]:
    try:
        found = find_files(Path.cwd(), [pattern for pattern in patterns if not is_url(pattern)])
    except JobError as error:
        raise StartError(str(error)) from None
    if absent := [*found.missing, *found.unmatched]:
        raise StartError(f"no data file matches {listing(absent)}")
    return [*(os.path.relpath(name, root) for name in found.files), *filter(is_url, patterns)]


def _name_flags_in(result: JobResult) -> None:
    result.message = result.message and naming_flags(result.message)
    for file in result.files:
        file.message = file.message and naming_flags(file.message)
    result.warnings = [*map(naming_flags, result.warnings)]
    result.reasons = [
        replace(reason, message=naming_flags(reason.message), hint=reason.hint and naming_flags(reason.hint))
        for reason in result.reasons
    ]
