"""The one check of every flag that names where to write."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loadstone.cli.options import Shared, nearest_project
from loadstone.core.errors import ProjectError, StartError
from loadstone.core.writing import write_whole
from loadstone.project.destinations import Protected, first_bytes
from loadstone.project.loader import Workspace
from loadstone.readers.formats import is_data_file


def check_outputs(
    shared: Shared,
    writer: str,
    paths: Sequence[Path],
    workspace: Workspace | None = None,
    *,
    inputs: Mapping[str, Sequence[str]] | None = None,
    own_role: str = "",
) -> None:
    """Raises StartError if writing would harm a file. `inputs` are the command's own patterns, by role."""
    protected = Protected()
    for what, patterns in (inputs or {}).items():
        protected.add_files(what, Path.cwd(), patterns)
    _add_projects(protected, shared, workspace, {path.parent for path in paths})
    for path in paths:
        role = next((role for role in protected.roles(path) if role != own_role), None)
        if role is None and os.path.exists(path) and not path.is_file():  # noqa: PTH110 - this raises nothing
            role = "no regular file"
        if role:
            raise _refusal(writer, path, role)


def check_page(
    shared: Shared,
    page: Path | None,
    workspace: Workspace | None = None,
    inputs: Mapping[str, Sequence[str]] | None = None,
) -> None:
    if page is None:
        return
    check_outputs(shared, "the page", [page], workspace, inputs=inputs)
    # A slip such as `--html a.csv b.csv` must lose no data, whether or not a job reads it.
    start = first_bytes(real := Path(os.path.realpath(page)))
    if is_data_file(real) and start and not start.startswith(b"<!DOCTYPE html>"):
        raise _refusal("the page", page, "a data file")


def write_page(shared: Shared, path: Path, page: str) -> None:
    try:
        write_whole(path, page, path.parent)
    except OSError as error:
        raise StartError(f"cannot write {path}: {error.strerror}") from error
    shared.tell(f"Wrote {path}")


def _add_projects(
    protected: Protected, shared: Shared, workspace: Workspace | None, folders: Iterable[Path]
) -> None:
    """The command's own project, and any that it writes into."""
    own = (
        workspace.root
        if workspace
        else nearest_project(Path(os.path.realpath((shared.project_dir or Path()).expanduser())))
    )
    others = {nearest_project(Path(os.path.realpath(folder))) for folder in folders}
    for root in filter(None, {own, *others}):
        flags = replace(shared, project_dir=root) if root == own else Shared(project_dir=root)
        project_options = flags.project_options()
        protected.add_project(root, project_options.profiles_dir)
        # A command that needs no project is not stopped by the mistakes of one.
        with suppress(ProjectError):
            protected.add_workspace(workspace if workspace and root == own else project_options.load())


def _refusal(writer: str, path: Path, role: str) -> StartError:
    if os.path.lexists(os.path.realpath(path)):
        problem = f"{writer} would overwrite {path}, which is {role}"
    else:
        problem = f"{writer} would create {path}, which would then be taken for {role}"
    return StartError(f"{problem}\n  fix: write it somewhere else")
