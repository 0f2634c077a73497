"""Holds each job against an earlier manifest. This reads no data, and needs no connection."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from loadstone.core.errors import ProjectError, listing
from loadstone.engines.registry import ENGINES, get_engine
from loadstone.model.graph import Graph, Node
from loadstone.model.job import Job
from loadstone.model.saved import SavedColumn
from loadstone.project.definition import define, rebuild
from loadstone.project.loader import Workspace
from loadstone.project.manifest import describe_job
from loadstone.project.options import ProjectOptions
from loadstone.project.sealing import Seal, each_text, sealed_names
from loadstone.review.base import BaseJob, cause_of, damaged, read_base
from loadstone.review.differences import Change, differences

Status = Literal["added", "removed", "renamed", "changed", "labels", "unknown", "unchanged"]

_MODIFIED = ("added", "renamed", "changed", "unknown")
_HOOKS = ("pre_sql", "post_sql")
_LINEAGE = ("previous_names", "previous_projects")


@dataclass(frozen=True)
class JobState:
    name: str
    status: Status
    changes: list[Change] = field(default_factory=list)
    previous_name: str | None = None
    old: tuple[Job, tuple[SavedColumn, ...]] | None = None  # with its schema file, for today's output
    why_no_old: str | None = None
    seal: Seal | None = None

    @property
    def is_modified(self) -> bool:
        """A job that cannot be compared counts, so that a run of the modified jobs misses none."""
        return self.status in _MODIFIED


class State:
    def __init__(self, options: ProjectOptions, workspace: Workspace, folder: Path) -> None:
        """Raises StartError."""
        self.workspace = workspace
        self.base = read_base(folder)
        self.notes: list[str] = []
        self._folder = folder
        self._compared = self._on_base_output(options)
        self._new_names = self._renames()
        old_names = {new: old for old, new in self._new_names.items()}
        self.jobs = {name: self._state(name, old_names.get(name, name)) for name in workspace.jobs}
        gone = (name for name in self.base.jobs if name not in self.jobs and name not in self._new_names)
        self.jobs |= {name: JobState(name, "removed") for name in gone}
        if partial := [name for name, entry in self.base.jobs.items() if entry.definition is None]:
            self.notes.append(
                f"an earlier release wrote this manifest, which has only the source, mode, tables and labels "
                f"of {listing(partial, 5)}. Their other keys and their rows cannot be compared, and "
                "state:modified selects them. To compare all, write it again with this release"
            )

    @property
    def labels(self) -> dict[str, Collection[str]]:
        """What `state:` selects each job by."""
        return {
            name: ["modified"] * (job.is_modified or job.status == "removed")
            + ["new"] * (job.status == "added")
            for name, job in self.jobs.items()
        }

    @property
    def graph(self) -> Graph:
        """With the removed jobs, which selectors pick as they do the others."""
        removed = {
            name: Node(tags=tuple(old.tags), file=old.path)
            for name, old in self.base.jobs.items()
            if name in self.jobs and name not in self.workspace.jobs
        }
        return self.workspace.graph.in_state(self.labels, removed)

    def _on_base_output(self, options: ProjectOptions) -> Workspace:
        """Today's project as it renders for the manifest's output, so that only edits differ."""
        base, own = self.base, self.workspace.output
        if base.output is None:
            return self.workspace
        if (base.output.name, base.dialect) == (own.name, own.type):
            places = (base.output.database, base.output.default_schema), (own.database, own.schema)
            if places[0] == places[1]:
                return self.workspace
            # As with a schema for each developer. It may also be an edit of the profile.
            was, now = (".".join(filter(None, place)) for place in places)
            self.notes.append(
                f"the output {own.name} is in {now}, and was in {was}. That alone changes no job"
            )
        if base.dialect not in ENGINES:
            raise damaged(self._folder, f"it names the unknown dialect `{base.dialect}`")
        engine = get_engine(base.dialect)
        output = engine.output(base.output.name)
        if engine.default_file:
            output = engine.in_file(output, f"{base.output.database}{Path(engine.default_file).suffix}")
        return options.load_for(
            replace(output, schema=base.output.default_schema, database=base.output.database)
        )

    def _renames(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for job in (job for job in self.workspace.jobs.values() if job.name not in self.base.jobs):
            for name in reversed(job.previous_names):
                if name in self.base.jobs and name not in self.workspace.jobs and name not in names:
                    names[name] = job.name
                    break
        return names

    def _state(self, name: str, old_name: str) -> JobState:
        seal, entry = Seal(self._compared, name), self.base.jobs.get(old_name)
        if entry is None:
            return JobState(name, "added", seal=seal)
        job, old = self._compared.jobs[name], None
        if entry.definition is None:
            before, after = self._listed(entry, job, seal)
            why_no_old: str | None = "the manifest does not hold the old job"
        else:
            before, after = seal.open(entry.definition), _definition(self._compared, name, seal)
            old, why_no_old = self._old_job(name, entry, before, after)
        if isinstance(parents := before.get("depends_on"), list):
            before = before | {"depends_on": sorted(self._new_names.get(p, p) for p in map(str, parents))}
        changes = differences(before | {"path": entry.path}, after | {"path": job.origin.file})
        if self.base.project != self.workspace.name:
            # The ledger knows a job by its project too.
            is_carried = self.base.project in job.previous_projects
            changes.append(Change("project", "changed", self.base.project, self.workspace.name, is_carried))
        changes = [
            replace(c, old=each_text(c.old, seal.hide), new=each_text(c.new, seal.hide)) for c in changes
        ]
        status: Status = "unknown" if entry.definition is None else "labels" if changes else "unchanged"
        if old_name != name:
            status = "renamed"
        elif not all(change.is_label for change in changes):
            status = "changed"
        return JobState(name, status, changes, old_name if old_name != name else None, old, why_no_old, seal)

    def _old_job(
        self, name: str, entry: BaseJob, before: dict[str, Any], after: dict[str, Any]
    ) -> tuple[tuple[Job, tuple[SavedColumn, ...]] | None, str | None]:
        workspace = self.workspace
        if repr(before) == repr(after):  # With the order of their keys.
            return (workspace.jobs[name], workspace.saved.get(name, ())), None
        if workspace is not self._compared:
            before = self._moved(before, after, _definition(workspace, name, Seal(workspace, name)))
        # Hooks are not run, so the job can do without one.
        before = {key: value for key, value in before.items() if not (key in _HOOKS and sealed_names(value))}
        if names := sealed_names(before):
            return None, f"the old job had another value of {listing(names)}, which no manifest holds"
        try:
            job, saved = rebuild(name, entry.path, before, workspace.output)
        except (ValueError, ProjectError) as error:
            raise damaged(self._folder, f"in the job {name}, {cause_of(error)}") from None
        today = workspace.jobs[name]
        # Under today's names, it finds the ledger's record wherever today's job does.
        return (job.model_copy(update={key: getattr(today, key) for key in _LINEAGE}), saved), None

    def _moved(self, old: Any, there: Any, here: Any) -> Any:
        """`old`, on today's output. `there` and `here` are today's, on the manifest's output and on this."""
        if all(isinstance(each, dict) for each in (old, there, here)):
            kept = (key for key in old if key in here or old[key] != there.get(key))
            moved = {key: self._moved(old[key], there.get(key), here.get(key)) for key in kept}
            return moved | {key: value for key, value in here.items() if key not in there and key not in old}
        if all(isinstance(each, list) for each in (old, there, here)) and len(old) == len(there) == len(here):
            return [*map(self._moved, old, there, here)]
        if old == there:
            return here
        schema = re.compile(rf"(?<![\w.]){re.escape(self._compared.output.schema)}(?=\.)")
        return each_text(old, lambda text: schema.sub(lambda _: self.workspace.output.schema, text))

    def _listed(self, entry: BaseJob, job: Job, seal: Seal) -> list[dict[str, Any]]:
        """The little that an earlier release wrote, of the old job and the new, in a definition's shape."""
        old, new = entry.model_dump(), describe_job(job)
        # It does not name its output, so another schema may be that, and no edit.
        pairs = zip(old["targets"], new["targets"], strict=False)
        is_elsewhere = self.base.dialect != self.workspace.output.type or any(
            one.rpartition(".")[0] != other.rpartition(".")[0] for one, other in pairs
        )

        # Nor does it tell an edit from another checkout's path, or from a credential that is new.
        is_absolute = any(Path(name).is_absolute() for name in old["source"].get("files", ()))
        is_opaque = is_elsewhere or bool(sealed_names(seal.close_listing(new)))

        def table(name: str) -> str:
            return name.rpartition(".")[2] if is_elsewhere else name

        def shaped(keys: Mapping[str, Any]) -> dict[str, Any]:
            source = dict(seal.close_listing(dict(keys))["source"])
            source |= {"table": [*map(table, source["table"])]} if "table" in source else {}
            source |= {"query": "a query"} if is_opaque and "query" in source else {}
            source |= {"files": "files"} if is_absolute and "files" in source else {}
            return {key: keys[key] for key in ("description", "tags", "depends_on")} | {
                "source": source,
                "target": [{"table": table(name), "mode": keys["mode"]} for name in keys["targets"]],
                "rejects": {"table": table(keys["rejects"])},
            }

        return [shaped(old), shaped(new)]


def _definition(workspace: Workspace, name: str, seal: Seal) -> dict[str, Any]:
    """Today's, as it would be read from a manifest."""
    opened: dict[str, Any] = seal.open(
        seal.close(define(workspace.jobs[name], workspace.saved.get(name, ())))
    )
    return opened
