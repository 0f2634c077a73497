"""Finds the job files, and reads each into one draft, or into one a table under `for_each`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loadstone.core.errors import Diagnostic, Mistake, Origin, Place, ProjectError, collecting
from loadstone.core.globbing import project_files
from loadstone.model.fields import BROKEN
from loadstone.model.job import ForEach
from loadstone.project.checks.nulls import respell_nulls
from loadstone.project.defaults import with_defaults
from loadstone.project.parsing.templating import Renderer
from loadstone.project.parsing.validator import ConfigValidator
from loadstone.project.parsing.yaml_file import (
    SUFFIXES,
    FileText,
    Map,
    origin_of,
    parse_yaml,
    read_text,
    shown_path,
)
from loadstone.project.project_file import ProjectFile

if TYPE_CHECKING:
    from loadstone.project.metadata import TableMetadata
    from loadstone.project.ovhcloud.action import LoweredAction

JOB_SUFFIXES = (*SUFFIXES, ".json")


@dataclass(frozen=True)
class RawJob:
    """A job before rendering. Its data is BROKEN where the file could not be read."""

    name: str
    file: FileText
    data: Any = BROKEN
    family: str | None = None
    table: "tuple[str, TableMetadata] | None" = None
    action: "LoweredAction | None" = None

    @property
    def origin(self) -> Origin:
        return self.action.origin if self.action else origin_of(self.data, self.file)


@dataclass
class JobFileReader:
    root: Path
    project: ProjectFile
    renderer: Renderer
    diagnostics: list[Diagnostic]
    drafts: dict[str, RawJob] = field(default_factory=dict)

    def read_all(self) -> dict[str, RawJob]:
        # Names that differ only in case would share a compiled file on many systems.
        homes: dict[str, str] = {}
        for path in project_files(self.root, "jobs", JOB_SUFFIXES, self.diagnostics):
            name = shown_path(path, self.root)
            found = [RawJob(path.stem, FileText(name))]
            with collecting(self.diagnostics):
                found = (
                    self._read_action(path, name)
                    if path.suffix.lower() == ".json"
                    else self._read_job(path, name)
                )
            for job_name in dict.fromkeys(
                each for draft in found for each in (draft.family, draft.name) if each
            ):
                if (home := homes.setdefault(job_name.lower(), name)) != name:
                    message = f"the job `{job_name}` is also defined by {home}"
                    self.diagnostics.append(Diagnostic(message, Place(name, 1), "rename one of the files"))
            for draft in found:
                self.drafts.setdefault(draft.name, draft)
        return self.drafts

    def _read_action(self, path: Path, name: str) -> list[RawJob]:
        from loadstone.project.ovhcloud.action import lower_action

        action = lower_action(read_text(path, name), name, self.project.sources)
        return [RawJob(path.stem, FileText(name), action.data, action=action)] if action else []

    def _read_job(self, path: Path, name: str) -> list[RawJob]:
        document = parse_yaml(read_text(path, name), name, self.diagnostics)
        data = document.data
        if not isinstance(data, Map):
            message = "the job file is empty" if data is None else "a job file must be a mapping"
            fix = "write at least `source: {files: data/*.csv}` and `target: {table: name}`"
            raise ProjectError([] if data is BROKEN else [Diagnostic(message, document.file.place(1), fix)])
        respell_nulls(data, self.diagnostics)
        if "for_each" not in data:
            return [RawJob(path.stem, document.file, with_defaults(data, self.project.defaults))]
        tables = self._tables(data, document.origin)
        del data["for_each"]
        merged = {each: with_defaults(data, self.project.defaults, has_key=each) for each in (False, True)}
        return [
            RawJob(f"{path.stem}.{table[0]}", document.file, merged[bool(table[1].key)], path.stem, table)
            for table in tables.items()
        ]

    def _tables(self, data: Map, origin: Origin) -> "dict[str, TableMetadata]":
        from loadstone.project.metadata import find_metadata, read_metadata

        at = ("for_each",)
        validator = ConfigValidator(origin)
        rendered = self.renderer.render(data["for_each"], self.diagnostics, data.marks["for_each"], at)
        for_each = validator.validate(ForEach, rendered, at)
        mistakes = validator.mistakes
        paths: list[Path] = []
        for position, pattern in enumerate([] if validator.broken else for_each.metadata):
            paths += (found := find_metadata(self.root, pattern))
            if not found:
                fix = "write the path from the project's folder"
                mistakes.append(Mistake((*at, "metadata", position), f"no file matches `{pattern}`", fix))
            elif self.project.target_path.is_relative_to(found[0].resolve()):
                message = f"`{pattern}` holds `target_path`, so what a run writes would be read as metadata"
                mistakes.append(Mistake((*at, "metadata", position), message, "give each its own folder"))
        if mistakes or validator.broken:
            raise ProjectError(mistake.at(origin) for mistake in mistakes)
        tables = read_metadata(list(dict.fromkeys(paths)), self.root)
        for name in tables:
            if not name.isprintable() or set(name) & set("/\\"):
                mistakes.append(
                    Mistake(at, f"the table {name!r} cannot name a job", "rename it in the metadata")
                )
        if not tables:
            mistakes.append(Mistake(at, "the metadata describes no table", "add its columns"))
        if mistakes:
            raise ProjectError(mistake.at(origin) for mistake in mistakes)
        return tables
