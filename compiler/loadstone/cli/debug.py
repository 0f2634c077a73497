"""`loadstone debug`."""

import platform
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared, shared_options
from loadstone.cli.progress import showing_progress
from loadstone.cli.terminal import Coloured
from loadstone.core.errors import LoadstoneError, ProjectError, StartError, plural
from loadstone.core.secrets import mask_all
from loadstone.engines.registry import dialect_of
from loadstone.model.job import Job
from loadstone.model.output import IN_MEMORY
from loadstone.planning.read_only import read_only_session
from loadstone.project.loader import Workspace
from loadstone.selftest.run import Check, SelfTest
from loadstone.sources.feeds import open_feed
from loadstone.sql.preflight import refusals
from loadstone.state.ledger import inspect_ledger

_COLOURS = {"passed": "green", "failed": "red", "refused": "yellow"}


@click.command("debug")
@click.option(
    "--selftest",
    is_flag=True,
    help="Also prove each conversion, write mode and SQL function, in a scratch schema that is then dropped.",
)
@shared_options()
def command(shared: Shared, selftest: bool) -> None:
    """Check the project, its profile and the connection. Secrets are masked."""
    workspace = shared.workspace()
    dialect = dialect_of(workspace.output)
    if refused := [each for job in workspace.jobs.values() for each in refusals(job, dialect)]:
        raise ProjectError(refused)
    facts = {
        "loadstone": version("loadstone"),
        "python": platform.python_version(),
        "project": workspace.name,
        "folder": str(workspace.root),
        "jobs": len(workspace.jobs),
        "target": workspace.output.name,
    }
    output = workspace.output
    settings = {"type": output.type, "schema": output.schema, **output.settings()}
    _print_facts(shared, facts, settings)
    checks = [_connect(workspace)]
    if selftest and checks[0].status == "passed":
        checks += _selftest(shared, workspace)
    first_users = {job.source.connection: job for job in reversed([*workspace.jobs.values()])}
    checks += [_reach(workspace, job) for name, job in reversed(first_users.items()) if name]
    if shared.as_json:
        terminal.print_json(facts | {"output": settings, "checks": [*map(asdict, checks)]})
    elif not shared.quiet:
        _print_checks(checks)
    if failed := [check for check in checks if check.status == "failed"]:
        raise LoadstoneError("\n".join(f"{check.name}: {check.message}" for check in failed))
    passed = sum(check.status == "passed" for check in checks)
    shared.tell(f"\n{plural(passed, 'check')} passed, and none failed." if selftest else "\nAll is well.")


def _print_facts(shared: Shared, facts: dict[str, Any], settings: dict[str, Any]) -> None:
    # Masked one by one, before a nested value's spelling could escape a secret.
    lines = facts | {f"  {key}": value for key, value in mask_all(settings).items()}
    width = max(map(len, lines))
    for key, value in lines.items():
        shared.tell(f"{key:<{width}}  {terminal.one_line(str(value))}")
    shared.tell()


def _connect(workspace: Workspace) -> Check:
    try:
        with read_only_session(workspace) as session:
            ledger = inspect_ledger(session)
    except LoadstoneError as error:
        return Check("connection", "failed", str(error))
    if ledger.damage:
        return Check("connection", "failed", str(ledger.damage))
    path = workspace.output.path
    if path == IN_MEMORY:
        return Check("connection", "passed", "the database is in memory, so a run keeps nothing")
    if path and not Path(path).exists():
        return Check("connection", "passed", "the first run will create the file")
    return Check("connection", "passed", None if ledger.format else "nothing has been loaded there yet")


def _reach(workspace: Workspace, job: Job) -> Check:
    name = f"connection {job.source.connection}"
    try:
        with closing(open_feed(workspace, job)) as feed:
            feed.reach()
    except LoadstoneError as error:
        return Check(name, "failed", str(error))
    return Check(name, "passed")


def _selftest(shared: Shared, workspace: Workspace) -> list[Check]:
    if workspace.output.path == IN_MEMORY:
        raise StartError(
            "a self-test checks what lasts between runs\n  fix: set the output's `path` to a file"
        )
    with showing_progress(shared, lists_jobs=False) as progress:
        test = SelfTest(workspace, progress)
        shared.tell(f"Running the self-test in the schema {test.schema}\n")
        try:
            return test.run()
        finally:
            for leftover in test.leftovers:
                terminal.warn(leftover)


def _print_checks(checks: Sequence[Check]) -> None:
    for check in checks:
        note = f": {check.message}" if check.message and check.status != "failed" else ""
        terminal.say(Coloured(f"{check.status:<9}", _COLOURS[check.status]), check.name + note)
