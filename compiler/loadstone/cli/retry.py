"""`loadstone retry`."""

from dataclasses import replace
from pathlib import Path

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared, shared_options
from loadstone.cli.run import execute, threads_option
from loadstone.core.errors import StartError
from loadstone.core.secrets import MASK
from loadstone.model.results import RunResults, read_last_run
from loadstone.project.project_file import read_project_file
from loadstone.runner.scope import RunOptions


@click.command("retry")
@threads_option
@shared_options()
def command(shared: Shared, threads: int | None) -> None:
    """Run the failed and skipped jobs of the last run, with its flags. A flag given here wins."""
    given = shared.project_options()
    # The project may need the last run's --vars, so only its target folder is looked up before that is read.
    last = read_last_run(read_project_file(given.root.expanduser(), dict(given.variables), []).target_path)
    args, command = last.args, last.args.get("command")
    if not last.unfinished:
        shared.tell(
            f"Nothing to retry: a {command} came last, and succeeded. Use `run` for what failed before it."
            if command
            else "Nothing to retry: no job of the last run failed or was skipped."
        )
        if shared.as_json:
            terminal.print_json(RunResults(last.run_id, []).as_json())
        return
    if command:
        fix = f"loadstone {command} {min(last.unfinished)}"
        raise StartError(f"what failed last was a {command}, and no run\n  fix: {fix}")
    if args.get("vars") == MASK and shared.variables is None:
        raise StartError("the last run's --vars held a secret, so they were not kept\n  fix: pass them again")
    project_options = replace(
        shared,
        target=shared.target or args.get("target"),
        profiles_dir=shared.profiles_dir
        or (Path(args["profiles_dir"]) if args.get("profiles_dir") else None),
        variables=args.get("vars") if shared.variables is None else shared.variables,
    ).project_options()
    workspace = project_options.load()
    if not (names := [name for name in workspace.jobs if name in last.unfinished]):
        raise StartError("the jobs that failed in the last run are no longer in the project")
    for name in sorted(last.unfinished - set(names)):
        shared.warn(f"{name} is no longer in the project")
    options = RunOptions(**{name: args[name] for name in RunOptions.__annotations__ if name in args})
    execute(
        shared,
        project_options,
        workspace,
        names,
        replace(options, threads=threads or options.threads),
        is_retry=True,
    )
