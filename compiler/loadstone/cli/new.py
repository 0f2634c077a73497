"""`loadstone new`."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from loadstone.authoring.job_text import job_lines, question
from loadstone.authoring.new_job import Draft, SheetMarkError, glob_of
from loadstone.cli import terminal
from loadstone.cli.init import JOB_SCHEMA, create, project_texts
from loadstone.cli.options import Shared, connection_option, shared_options
from loadstone.cli.overwrite_guard import check_outputs
from loadstone.cli.source_flags import job_from_flags, with_source_options
from loadstone.cli.terminal import one_line
from loadstone.core.advice import as_yaml
from loadstone.core.errors import JobError, StartError, listing, plural
from loadstone.core.secrets import is_url, mask_urls
from loadstone.engines.registry import local_output
from loadstone.model.job import Job
from loadstone.model.output import Output
from loadstone.model.reading import ReadOptions
from loadstone.planning.catalog import LiveCatalog
from loadstone.planning.read_only import interruptibly, read_only_session
from loadstone.project.checks.keys import tables_in_both_roles
from loadstone.project.defaults import unfit_defaults
from loadstone.project.destinations import JOB_FILE
from loadstone.project.loader import Workspace
from loadstone.project.parsing.yaml_file import find_yaml
from loadstone.runner.one_off import one_off_workspace
from loadstone.runner.preview import JudgedRow, Preview, plan_preview, preview
from loadstone.schema.guess import SAMPLE_ROWS
from loadstone.sources.base import Feed, PriorSchema
from loadstone.sources.feeds import open_feed
from loadstone.storage.files import Storage

_MOST_REASONS = 10


@with_source_options(ReadOptions.model_fields)
@click.command("new")
@click.argument("name")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--table", metavar="TABLE", help="Read this table, of the warehouse or of --connection.")
@click.option("--into", metavar="TABLE", help="The target. Default: NAME.")
@connection_option
@shared_options()
def command(
    shared: Shared, name: str, files: tuple[str, ...], table: str | None, into: str | None, **flags: Any
) -> None:
    """Write the job NAME for these files, or for a table. It starts a project if there is none.

    A FILE may be a folder, a glob or a URL. Nothing is loaded, and no file is overwritten.
    """
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise StartError(
            f"`{one_line(mask_urls(name))}` is no name for a job\n  fix: loadstone new orders FILE..."
        )
    if bool(files) == bool(table):
        raise StartError("name either files or --table\n  fix: loadstone new orders data/orders_2026-01.csv")
    root = shared.project_options().root.expanduser().resolve()
    project = shared.workspace() if find_yaml(root, "loadstone") else None
    path = root / "jobs" / f"{name}.yml"
    if os.path.lexists(path) or (project and name.lower() in map(str.lower, project.jobs)):
        raise StartError(f"there is a job {name} already\n  fix: give the new one another name")
    target = {"table": into or name, "mode": "overwrite" if table else "append"}
    given = {key: value for key, value in flags.items() if value not in (None, ())}
    defaults = project.default_source() if project and files else {}
    unfit = {*unfit_defaults(given, defaults, target)}
    defaults = {key: value for key, value in defaults.items() if key not in unfit}
    is_replacing = str(defaults.get("on_change")).lower() == "replace"
    draft = Draft(defaults | given, target | ({"provenance": True} if is_replacing else {}))
    try:
        with (
            closing(shared.storage(root, flags["connection"])) as storage,
            _workspace(shared, root, project if table and not flags["connection"] else None) as workspace,
        ):
            read = {"table": table} if table else {"files": _files(storage, root, files, draft)}
            draft.source = read | draft.source
            job, found = _complete(draft, name, workspace, None if table else storage)
    except JobError as error:
        raise StartError(str(error)) from None
    if project:
        _check_target(_built(draft, name, project.output), project)
    draft.source = {key: value for key, value in draft.source.items() if (key, value) not in defaults.items()}
    texts = {} if project else project_texts(root, {})
    has_schema = not project or (root / JOB_SCHEMA).exists()
    lines = [*[f"# yaml-language-server: $schema=../{JOB_SCHEMA}"] * has_schema, *job_lines(draft)]
    texts = {f"jobs/{name}.yml": "\n".join(lines).rstrip() + "\n"} | texts
    if project:
        check_outputs(shared, "new", [path], project, own_role=JOB_FILE)
    created = [each for each, text in texts.items() if create(root / each, text)]
    _report(shared, [os.path.relpath(root / each) for each in created], draft, job, found)


def _check_target(job: Job, project: Workspace) -> None:
    faults = [
        each.message for other in project.jobs.values() for _, each in tables_in_both_roles([other, job])
    ]
    if job.target.table.key in (table.key for table in job.source.own_tables):
        faults.append(f"the job would overwrite its own source, {job.target.table}")
    if faults:
        raise StartError(f"{faults[0]}\n  fix: name another table with --into")


def _files(storage: Storage, root: Path, given: Sequence[str], draft: Draft) -> str | list[str]:
    """From the project's folder. A glob stands for them only if it finds no other file today."""
    patterns = [each if is_url(each) else os.path.relpath(Path(each).expanduser(), root) for each in given]
    found = storage.find([*map(mask_urls, patterns)])
    if absent := [*found.missing, *found.unmatched]:
        raise StartError(f"no data file matches {listing(absent)}")
    glob = glob_of(patterns) if {*patterns} == {*found.files} else None
    if glob and not glob.startswith("http"):
        if storage.find([glob]).files == found.files:
            patterns = [glob]
        else:
            draft.offers["source"] = [f"files: {as_yaml(one_line(glob))}  # also takes the others like it"]
    if patterns[1:]:
        return patterns
    draft.offer_path_pattern(patterns[0])
    return patterns[0]


@contextmanager
def _workspace(shared: Shared, root: Path, project: Workspace | None) -> Iterator[Workspace]:
    """Only a table of the warehouse needs the warehouse."""
    output = project.output if project else local_output("new")
    with one_off_workspace("loadstone new", root, output, []) as workspace:
        yield replace(workspace, connection=shared.connection)


def _built(draft: Draft, name: str, output: Output) -> Job:
    return job_from_flags(draft.as_data(), output).model_copy(update={"name": name})


def _complete(draft: Draft, name: str, workspace: Workspace, storage: Storage | None) -> tuple[Job, Preview]:
    """The draft's files are all read through one `storage`, so that each is downloaded once."""

    def opened() -> Feed:
        return open_feed(workspace, _built(draft, name, workspace.output), storage=storage)

    def examine() -> None:
        feed = opened()
        feed.choose_at_hand(PriorSchema())
        source = feed.open(PriorSchema(), LiveCatalog(session))
        source.check_readable()
        draft.confirm_reading(source)
        draft.type_columns(feed.job, source)

    with read_only_session(workspace) as session:
        if storage:
            try:
                interruptibly(session, examine)
            except SheetMarkError:
                draft.source["decimal"], draft.has_sheet_mark = ",", True
                interruptibly(session, examine)
            offer = "provenance: true  # lets `undo` take a load back, and a resent file replace its rows"
            draft.offers["target"] += [] if "provenance" in draft.target else [offer]
        with closing(opened()) as feed:
            found = interruptibly(
                session, lambda: preview(*plan_preview(workspace, feed, session), session, SAMPLE_ROWS)
            )
    draft.offer_key(found.rows)
    sound = {row.file for row in found.rows if row.verdict != "rejected"}
    failing = [
        f"every row that was read of {file} would be rejected, which fails a run"
        for file in dict.fromkeys(row.file for row in found.rows)
        if file and file not in sound
    ]
    return feed.job, replace(found, warnings=[*found.warnings, *failing])


def _report(shared: Shared, created: Sequence[str], draft: Draft, job: Job, found: Preview) -> None:
    rejected = [row for row in found.rows if row.verdict == "rejected"]
    if shared.as_json:
        choices = {name: asdict(each) for name, each in draft.open_questions.items()}
        facts = {"job": job.name, "created": created, "read": len(found.rows), "choices": choices}
        terminal.print_json(facts | {"rejected": [*map(asdict, rejected)], "warnings": found.warnings})
    for path in created:
        shared.tell(f"Created {path}")
    first = "the first " if len(found.rows) == SAMPLE_ROWS else ""
    shared.tell(f"\nOf {first}{plural(len(found.rows), 'row')}, {len(rejected):,} would be rejected.")
    for line in _reasons(rejected)[:_MOST_REASONS]:
        shared.tell(f"  {line}")
    for name, readings in draft.open_questions.items():
        shared.tell()
        for line in question(name, readings):
            shared.tell(line)
    for warning in found.warnings:
        shared.warn(warning)
    shared.tell(f"\nNext: read {created[0]}, then `loadstone run -s {job.name}`")


def _reasons(rows: Sequence[JudgedRow]) -> list[str]:
    """The commonest first, each with an example."""
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for row in rows:
        for error in row.errors:
            reason = ": ".join(filter(None, [error["column"], error["message"]]))
            counts[reason] += 1
            if reason not in examples:
                parts = [row.file and f"{row.file}:{row.line}", one_line(row.value_of(error) or "", 60)]
                examples[reason] = ": ".join(filter(None, parts))
    return [f"{plural(n, 'row')}  {reason}, as in {examples[reason]}" for reason, n in counts.most_common()]
