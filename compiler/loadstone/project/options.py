"""Where a project is and how it is to be read: the flags that all commands share."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loadstone.core.errors import ProjectError, StartError, in_file_order, suggest
from loadstone.core.secrets import MASK, holds_credential, mask, mask_all
from loadstone.engines.registry import ALIASES, ENGINES
from loadstone.model.output import Output
from loadstone.project.destinations import target_path_mistakes
from loadstone.project.loader import Workspace, load_project
from loadstone.project.parsing.yaml_file import find_yaml
from loadstone.project.profiles import OutputChoice, choose_connection
from loadstone.project.project_file import read_project_file
from loadstone.project.table_names import file_name_mistakes


@dataclass(frozen=True)
class ProjectOptions:
    root: Path
    profiles_dir: Path | None = None
    target: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    typed_variables: str | None = None  # as --vars spelled them, where `1.50` is not `1.5`

    def load(self, dialect: str | None = None) -> Workspace:
        dialect = dialect and ALIASES.get(dialect.lower(), dialect.lower())
        if dialect is not None and dialect not in ENGINES:
            raise StartError(f"unknown dialect `{dialect}`: {suggest(dialect, ENGINES)}")
        workspace = load_project(
            self.root,
            profiles_dir=self.profiles_dir,
            target=self.target,
            variables=self.variables,
            dialect=dialect,
        )
        mistakes = list(target_path_mistakes(workspace))
        for job in workspace.jobs.values():
            mistakes += file_name_mistakes(job, workspace.output, workspace.root)
        if mistakes:
            raise ProjectError(in_file_order(mistakes))
        return workspace

    def load_for(self, output: Output) -> Workspace:
        """The jobs as they render for an output that the profile need not have."""
        return load_project(self.root, variables=self.variables, output=output)

    def connection(self, name: str) -> Output:
        """For a command that needs no project, and reads no job where there is one."""
        has_project = find_yaml(self.root, "loadstone") is not None
        project = read_project_file(self.root, dict(self.variables), []) if has_project else None
        return choose_connection(OutputChoice(self.root, self.profiles_dir, None, None), project, name)

    def spelled_variables(self) -> str:
        """As --vars takes them. One that a profile reads is known to be secret only after connecting."""
        text = self.typed_variables or json.dumps(dict(self.variables), ensure_ascii=False, default=str)
        values = json.loads(json.dumps(list(self.variables.values()), default=str), parse_int=str)
        return MASK if mask(text) != text or mask_all(values) != values or holds_credential(text) else text

    def as_json(self) -> dict[str, object]:
        """For `retry`."""
        profiles_dir = self.profiles_dir and str(self.profiles_dir)
        return {"target": self.target, "profiles_dir": profiles_dir, "vars": self.spelled_variables()}
