"""Loads a project's files into a `Workspace`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from loadstone.core.errors import Diagnostic, Mistake, ProjectError, collecting, in_file_order
from loadstone.model.graph import Graph, Node
from loadstone.model.job import Job
from loadstone.model.output import Output
from loadstone.model.saved import SavedColumn
from loadstone.project.checks.keys import element_key_mistakes, tables_in_both_roles
from loadstone.project.job_files import JobFileReader, RawJob
from loadstone.project.job_renderer import JobRenderer
from loadstone.project.parsing.templating import Input
from loadstone.project.profiles import OutputChoice, choose_connection, choose_output
from loadstone.project.project_file import read_project_file
from loadstone.project.schema_file import read_schemas


def _no_connection(name: str) -> Output:
    raise ProjectError([Diagnostic(f"there is no profile to give the connection `{name}`")])


@dataclass(frozen=True)
class Workspace:
    root: Path
    name: str
    target_path: Path
    output: Output
    jobs: Mapping[str, Job]  # In dependency order.
    saved: Mapping[str, tuple[SavedColumn, ...]]
    graph: Graph
    inputs: Mapping[str, list[Input]] = field(default_factory=dict)  # by job
    connection: Callable[[str], Output] = _no_connection  # one of the profile's, by name
    default_source: Callable[[], dict[str, Any]] = dict  # the project's defaults for a job that reads files


def load_project(
    root: Path,
    *,
    profiles_dir: Path | None = None,
    target: str | None = None,
    variables: Mapping[str, Any] | None = None,
    dialect: str | None = None,
    output: Output | None = None,
) -> Workspace:
    """Raises ProjectError with every mistake of every file. An `output` stands in for the profile's."""
    root = root.expanduser().resolve()
    diagnostics: list[Diagnostic] = []
    choice = OutputChoice(root, profiles_dir, target, dialect)
    project = read_project_file(root, dict(variables or {}), diagnostics)
    if output is None:
        output = choice.bare_output()
        with collecting(diagnostics):
            output = choose_output(choice, project)

    renderer = JobRenderer(project, output, diagnostics)
    renderer.jinja.load_macros(root, diagnostics)
    drafts = JobFileReader(root, project, renderer.jinja, diagnostics).read_all()
    jobs = {
        name: _with_previous_names(job, drafts[name], project.previous_names)
        for name, job in renderer.render_all(drafts).items()
    }
    diagnostics += _names_in_use(jobs)
    for job, mistake in [*tables_in_both_roles(jobs.values())]:
        if job.target.write_mode.deletes_rows:
            diagnostics.append(mistake.at(job.origin))
        else:  # It loses nothing.
            warnings = (*jobs[job.name].warnings, f"{mistake.message}; {mistake.fix}")
            jobs[job.name] = job.model_copy(update={"warnings": warnings})
    saved = read_schemas(root, drafts, diagnostics)
    for job in (job for job in jobs.values() if job.name not in saved):
        diagnostics += [mistake.at(job.origin) for mistake in element_key_mistakes(job)]

    graph = Graph(
        {
            name: Node(
                tuple(sorted(renderer.links[name])),
                jobs[name].tags if name in jobs else (),
                draft.file.name,
                draft.family,
            )
            for name, draft in drafts.items()
        }
    )
    for cycle in graph.cycles():
        first, *rest = [*cycle, cycle[0]]
        message = f"the jobs depend on each other in a cycle: {' -> '.join([first, *rest])}"
        mistake = Mistake(renderer.links[first][rest[0]], message, "remove one `ref()` or `depends_on`")
        diagnostics.append(mistake.at(drafts[first].origin))
    if diagnostics:
        raise ProjectError(in_file_order(diagnostics))
    ordered = {name: jobs[name] for name in graph.order}
    connection = partial(choose_connection, choice, project)
    return Workspace(
        root,
        project.name,
        project.target_path,
        output,
        ordered,
        saved,
        graph,
        renderer.inputs,
        connection,
        renderer.default_source,
    )


def _with_previous_names(job: Job, draft: RawJob, projects: tuple[str, ...]) -> Job:
    """Under `for_each`, each table's job had the family's previous name."""
    table = job.name.removeprefix(draft.family) if draft.family else ""
    names = tuple(name + table for name in job.previous_names)
    return (
        job.model_copy(update={"previous_names": names, "previous_projects": projects})
        if names or projects
        else job
    )


def _names_in_use(jobs: Mapping[str, Job]) -> Iterator[Diagnostic]:
    """Two jobs that shared one record would each take the other's files for loaded."""
    for job in jobs.values():
        for position, name in enumerate(job.previous_names):
            tables = {target.table.key for target in job.targets}
            if name != job.name and name in jobs and any(t.table.key in tables for t in jobs[name].targets):
                message = f"`{name}` is no previous name: that job still loads the same table"
                yield Diagnostic(
                    message, job.place("previous_names", position), "remove the name, or that job"
                )
