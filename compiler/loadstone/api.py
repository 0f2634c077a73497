"""The Python API."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from loadstone.model.results import RunResults
from loadstone.planning.offline import compile_jobs
from loadstone.project.options import ProjectOptions
from loadstone.project.parsing.variables import verbatim
from loadstone.runner.run import run_jobs
from loadstone.runner.scheduler import Progress
from loadstone.runner.scope import RunOptions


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
        profiles = None if profiles_dir is None else Path(profiles_dir).absolute()
        return cls(ProjectOptions(Path(directory).absolute(), profiles, target, verbatim(dict(vars or {}))))

    def compile(
        self,
        *,
        select: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        dialect: str | None = None,
    ) -> dict[str, str]:
        """Each job's SQL, by its name. Nothing is written."""
        workspace = self._workspace if dialect is None else self._options.load(dialect)
        names = workspace.graph.select(_listed(select), _listed(exclude))
        return {name: script.text() for name, script in compile_jobs(self._options, workspace, names).items()}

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
    ) -> RunResults:
        """Runs the jobs. One that fails is in the results, and raises nothing."""
        names = self._workspace.graph.select(_listed(select), _listed(exclude))
        run_options = RunOptions(dry_run, full_refresh, force, frozen, fail_fast, threads)
        results, faults = run_jobs(self._workspace, names, run_options, Progress(), self._options)
        if faults:
            raise faults[0]
        return results


def _listed(selectors: str | Iterable[str]) -> list[str]:
    return [selectors] if isinstance(selectors, str) else list(selectors)
