"""`loadstone infer`."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared, shared_options, state_option
from loadstone.cli.overwrite_guard import check_outputs
from loadstone.cli.summary import print_warnings
from loadstone.core.errors import JobError, plural
from loadstone.core.names import Step, spell_path
from loadstone.planning.read_only import interruptibly
from loadstone.project.destinations import SCHEMA_FILE
from loadstone.runner.infer import Inference, infer, inferring
from loadstone.schema.paths import PathNode

# Before a child, before the last child, and below each of them.
_BRANCHES = ("├─ ", "└─ ", "│  ", "   ")
_ASCII_BRANCHES = ("|- ", "`- ", "|  ", "   ")


@click.command("infer")
@click.argument("names", nargs=-1, required=True, metavar="JOB...")
@click.option("--reset", is_flag=True, help="Start the file over, and drop its edits.")
@state_option
@shared_options()
def command(shared: Shared, names: tuple[str, ...], reset: bool) -> None:
    """Save the columns and variant paths that a job inherits in schemas/<job>.yml.

    Inferring again adds what is new, and keeps your edits.
    """
    workspace = shared.workspace()
    jobs = [workspace.jobs[name] for name in replace(shared, select=names).selected(workspace)]
    files = [Path(os.path.relpath(workspace.root / "schemas" / f"{job.name}.yml")) for job in jobs]
    check_outputs(shared, "infer", files, workspace, own_role=SCHEMA_FILE)
    documents: list[dict[str, Any]] = []
    with inferring(workspace, jobs) as session:
        for job in jobs:
            try:
                found = interruptibly(session, partial(infer, workspace, job, session, reset=reset))
            except JobError as error:
                terminal.error(f"{job.name}: {error}")
                continue
            if shared.is_talking:
                _print(found, is_first=not documents)
            documents.append({"job": job.name, **_as_json(found)})
            print_warnings(shared, job.name, found.warnings)
    if shared.as_json:
        terminal.print_json({"jobs": documents})
    click.get_current_context().exit(0 if len(documents) == len(jobs) else 1)


def _print(found: Inference, *, is_first: bool) -> None:
    if not is_first:
        terminal.say()
    branches = _BRANCHES if "utf" in sys.stdout.encoding.lower() else _ASCII_BRANCHES
    if lines := [line for name, tree in found.trees.items() for line in _draw(name, tree, "", "", branches)]:
        terminal.print_table(["path", "kinds in the sample"], lines)
        terminal.say()
    file = os.path.relpath(found.file)
    if not found.added:
        terminal.say(f"{file} is up to date: the source has nothing new.")
        return
    rows = ([column.name, column.spelled_type, spell_path(column.path)] for column in found.added)
    terminal.print_table(["column", "type", "from"], rows)
    added = plural(len(found.added), "column")
    terminal.say(
        f"\nAdded {added} to {file}, and kept the rest." if found.kept else f"\nSaved {added} in {file}."
    )


def _draw(step: Step, node: PathNode, lead: str, below: str, branches: Sequence[str]) -> Iterator[list[str]]:
    kinds = ", ".join(f"{kind.value} {count:,}" for kind, count in node.counts.most_common())
    yield [lead + spell_path((step,)), kinds or "only null"]
    for position, (key, child) in enumerate(node.children.items(), start=1):
        is_last = position == len(node.children)
        yield from _draw(key, child, below + branches[is_last], below + branches[2 + is_last], branches)


def _as_json(found: Inference) -> dict[str, Any]:
    columns = [
        {"name": column.name, "type": str(column.type), "from": spell_path(column.path), "new": is_new}
        for is_new, group in ((False, found.kept), (True, found.added))
        for column in group
    ]
    paths = [
        {"path": spell_path(path), "kinds": {kind.value: count for kind, count in node.counts.items()}}
        for name, tree in found.trees.items()
        for path, node in tree.walk((name,))
    ]
    file = os.path.relpath(found.file)
    return {"file": file, "columns": columns, "paths": paths, "warnings": list(found.warnings)}
