"""The flags that commands share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loadstone.cli import terminal
from loadstone.core.errors import StartError, listing, suggest

if TYPE_CHECKING:
    from loadstone.model.graph import Graph
    from loadstone.model.job import Job
    from loadstone.model.output import Output
    from loadstone.project.loader import Workspace
    from loadstone.project.options import ProjectOptions
    from loadstone.review.state import State
    from loadstone.storage.files import Storage

DEBUG = "loadstone.debug"
FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)

Callback = Callable[..., Any]

_SELECTOR_FLAGS = ("-s", "--select", "--exclude")
profiles_dir_option = click.option(
    "--profiles-dir", type=FOLDER, metavar="DIR", help="The folder of profiles.yml. Default: the project."
)
_PROJECT = (
    click.option(
        "--project-dir",
        type=FOLDER,
        metavar="DIR",
        help="The project. Default: the nearest folder, from here up, with a loadstone.yml.",
    ),
    profiles_dir_option,
    click.option("-t", "--target", metavar="NAME", help="The output of the profile to use."),
    click.option("--vars", "variables", metavar="YAML", help="Values for var(), as in '{day: 2026-01-31}'."),
)
state_option = click.option(
    "--state",
    type=FOLDER,
    metavar="DIR",
    help="The folder of an earlier manifest.json, to compare jobs with.",
)
connection_option = click.option(
    "--connection", metavar="NAME", help="The connection in profiles.yml through which URLs are read."
)
_SELECTION = (
    click.option(
        "-s",
        "--select",
        multiple=True,
        metavar="JOB...",
        help="Only these jobs: name, glob, +name, name+, tag:NAME, path:PATH or state:modified.",
    ),
    click.option("--exclude", multiple=True, metavar="JOB...", help="Leave these jobs out."),
    state_option,
)
_OUTPUT = (
    click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output."),
    click.option("-q", "--quiet", is_flag=True, is_eager=True, help="Print no progress, summary or warning."),
    click.option("--debug", is_flag=True, help="Show the traceback of an error."),
)


@dataclass(frozen=True)
class Shared:
    """The values of the shared flags. A command gets this as its first argument."""

    project_dir: Path | None = None
    profiles_dir: Path | None = None
    target: str | None = None
    variables: str | None = None
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    state: Path | None = None
    as_json: bool = False
    quiet: bool = False
    debug: bool = False

    def project_options(self) -> "ProjectOptions":
        from loadstone.project.options import ProjectOptions
        from loadstone.project.parsing.variables import parse_vars

        root = self.project_dir or nearest_project(Path.cwd()) or Path.cwd()
        profiles_dir = self.profiles_dir and self.profiles_dir.expanduser().absolute()
        return ProjectOptions(
            root, profiles_dir, self.target, parse_vars(self.variables or ""), self.variables
        )

    def workspace(self) -> "Workspace":
        return self.project_options().load()

    def connection(self, name: str) -> "Output":
        return self.project_options().connection(name)

    def storage(self, root: Path, connection: str | None) -> "Storage":
        from loadstone.storage.files import Storage

        return Storage(root, (lambda: self.connection(connection)) if connection else None)

    def compared(self, workspace: "Workspace") -> "State | None":
        if self.state is None:
            return None
        from loadstone.review.state import State

        return State(self.project_options(), workspace, self.state)

    def selected(self, workspace: "Workspace") -> list[str]:
        """Reads --state now, before the command can write its own manifest there."""
        if (state := self.compared(workspace)) is None:
            return self.selected_in(workspace.graph)
        for note in state.notes:
            self.warn(note)
        return self.selected_in(workspace.graph.in_state(state.labels))

    def selected_in(self, graph: "Graph") -> list[str]:
        # An unset shell variable must not widen a selection to every job.
        if self.select and not "".join(self.select).strip():
            raise StartError("--select is empty\n  fix: name a job, or leave the flag out to take them all")
        for term in graph.unmatched(self.exclude):
            self.warn(f"--exclude {term} matches no job")
        return graph.select(self.select, self.exclude)

    def tell(self, text: str = "") -> None:
        """Progress or a summary, which --json and --quiet leave out."""
        if self.is_talking:
            terminal.say(text)

    def warn(self, text: str) -> None:
        if not self.quiet:
            terminal.warn(text)

    @property
    def is_talking(self) -> bool:
        return not (self.as_json or self.quiet)


def nearest_project(folder: Path) -> Path | None:
    from loadstone.project.parsing.yaml_file import find_yaml

    return next((each for each in (folder, *folder.parents) if find_yaml(each, "loadstone")), None)


def shared_options(*, project: bool = True, selects: bool = False) -> Callable[[Callback], Callback]:
    """Goes just above the function, so that a command's own flags are listed first."""
    options = (*(_SELECTION if selects else ()), *(_PROJECT if project else ()), *_OUTPUT)

    def decorate(function: Callback) -> Callback:
        @wraps(function)
        def callback(**values: Any) -> Any:
            shared = Shared(**{name: values.pop(name) for name in Shared.__annotations__ if name in values})
            click.get_current_context().meta[DEBUG] = shared.debug
            return function(shared, **values)

        for option in reversed(options):
            option(callback)
        return callback

    return decorate


def spread_selectors(args: Sequence[str]) -> list[str]:
    """`-s a b` becomes `-s a -s b`, which click understands."""
    spread: list[str] = []
    for word in args:
        flag, equals, value = word.partition("=")
        if equals and flag in _SELECTOR_FLAGS:
            spread += [flag, value]
            continue
        if len(spread) > 1 and spread[-2] in _SELECTOR_FLAGS and not word.startswith("-"):
            spread.append(spread[-2])
        spread.append(word)
    return spread


def find_job(workspace: "Workspace", word: str) -> "Job":
    """The one job that a JOB argument names, as --select would read it."""
    if word in workspace.jobs:
        return workspace.jobs[word]
    names = workspace.graph.select([word], [])
    if len(names) > 1:
        fix = suggest(word, names)
        raise StartError(f"`{word}` matches several jobs ({listing(names, 5)}): name one\n  fix: {fix}")
    return workspace.jobs[names[0]]
