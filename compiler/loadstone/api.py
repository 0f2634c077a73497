"""The Python API."""

import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from loadstone.core.errors import StartError
from loadstone.model.results import RunResults
from loadstone.planning.offline import compile_jobs
from loadstone.project.loader import Workspace
from loadstone.project.options import ProjectOptions
from loadstone.project.parsing.variables import verbatim
from loadstone.review.state import State
from loadstone.runner.run import run_jobs
from loadstone.runner.scheduler import Progress
from loadstone.runner.scope import RunOptions
from loadstone.sql.printing import whole_text
from loadstone.sql.script import Form


class Project:
    """A project, read from its folder. Mistakes in it raise `ProjectError`."""

    def __init__(self, options: ProjectOptions) -> None:
        self._options = options
        self._workspace = options.load()

    @classmethod
    def load(
        cls,
        directory: str | PathLike[str] = ".",
        *,
        target: str | None = None,
        profiles_dir: str | PathLike[str] | None = None,
        vars: Mapping[str, Any] | None = None,
    ) -> "Project":
        profiles = None if profiles_dir is None else Path(profiles_dir).expanduser().absolute()
        return cls(
            ProjectOptions(
                Path(directory).expanduser().absolute(), profiles, target, verbatim(dict(vars or {}))
            )
        )

    def compile(
        self,
        *,
        select: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        dialect: str | None = None,
        state: str | PathLike[str] | None = None,
        expand: bool = False,
    ) -> dict[str, str]:
        """Each job's whole SQL, by its name. Nothing is written. `expand` spells out the named functions."""
        workspace = self._workspace if dialect is None else self._options.load(dialect)
        scripts = compile_jobs(self._options, workspace, self._select(workspace, select, exclude, state))
        form = Form.EXPANDED if expand else Form.CALLED
        return {name: whole_text(script, form) for name, script in scripts.items()}

    def run(
        self,
        *,
        select: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        dry_run: bool = False,
        full_refresh: bool = False,
        force: bool = False,
        frozen: bool = False,
        fail_fast: bool = False,
        threads: int | None = None,
        state: str | PathLike[str] | None = None,
    ) -> RunResults:
        """Runs the jobs. One that fails is in the results, and raises nothing."""
        if threads is not None and threads < 0:
            raise StartError("`threads` cannot be negative; leave it out for the profile's")
        names = self._select(self._workspace, select, exclude, state)
        run_options = RunOptions(dry_run, full_refresh, force, frozen, fail_fast, threads)
        results, faults = run_jobs(self._workspace, names, run_options, Progress(), self._options)
        if faults:
            raise faults[0]
        return results

    def _select(
        self,
        workspace: Workspace,
        select: str | Iterable[str],
        exclude: str | Iterable[str],
        folder: str | PathLike[str] | None,
    ) -> list[str]:
        graph = workspace.graph
        if folder is not None:
            state = State(self._options, workspace, Path(folder))
            for note in state.notes:
                warnings.warn(note, stacklevel=3)
            graph = graph.in_state(state.labels)
        return graph.select(_listed(select), _listed(exclude))


def _listed(selectors: str | Iterable[str]) -> list[str]:
    return [selectors] if isinstance(selectors, str) else list(selectors)
