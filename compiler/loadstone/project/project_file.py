"""Reads `loadstone.yml`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field
from sqlglot import Dialects

from loadstone.core.errors import Diagnostic, Mistake, ProjectError, suggest
from loadstone.model.fields import ByName, Many, Model, Text, keys_of
from loadstone.model.job import DEFAULT_GRAMMAR, JobSettings
from loadstone.model.user_sql import GRAMMARS
from loadstone.project.checks.nulls import respell_nulls
from loadstone.project.parsing.templating import Renderer
from loadstone.project.parsing.validator import ConfigValidator
from loadstone.project.parsing.yaml_file import Map, Mark, find_yaml, read_yaml, resolve_path

# These are rendered where they are used, with that job's names at hand.
_RENDERED_LATER = ("vars", "defaults")


class ProjectKeys(Model):
    name: Text
    previous_names: Many[Text] = ()
    vars: ByName[Any] = Field(default_factory=dict)
    defaults: ByName[Any] = Field(default_factory=dict)
    profile: Text | None = None
    dialect: Text = DEFAULT_GRAMMAR
    sources: ByName[Text] = Field(default_factory=dict)
    target_path: Text = "target"


@dataclass(frozen=True)
class ProjectFile:
    name: str
    profile: str | None
    grammar: str
    sources: dict[str, str]
    target_path: Path
    variables: dict[str, Any]
    defaults: Map
    previous_names: tuple[str, ...] = ()


def read_project_file(root: Path, overrides: dict[str, Any], diagnostics: list[Diagnostic]) -> ProjectFile:
    if (path := find_yaml(root, "loadstone")) is None:
        fix = "pass --project-dir, or start a project with `loadstone init`"
        raise ProjectError([Diagnostic(f"there is no loadstone.yml in {root}", fix=fix)])
    document = read_yaml(path, root, diagnostics)
    written = document.data if isinstance(document.data, dict) else {}
    later = {key: written[key] if isinstance(written.get(key), Map) else Map() for key in _RENDERED_LATER}
    variables = later["vars"] | overrides

    data = document.data
    if written:
        renderer = Renderer(variables)
        data = {
            key: value if key in later else renderer.render(value, diagnostics, data.marks[key], (key,))
            for key, value in written.items()
        }
    validator = ConfigValidator(document.origin)
    keys = validator.validate(ProjectKeys, data)
    mistakes = validator.mistakes
    if not keys.name.strip() and not any(path in ((), ("name",)) for path in validator.broken):
        mistakes.append(Mistake(("name",), "`name` is empty", "give the project a name"))
    grammar = _grammar(keys.dialect.strip().lower(), mistakes)
    target_path = resolve_path(root, keys.target_path)
    if fault := _target_path_fault(target_path, root):
        fix = "set `target_path` to a folder of its own, such as target/loadstone"
        mistakes.append(Mistake(("target_path",), f"the folder `{keys.target_path}` {fault}", fix))
    defaults = _known_defaults(later["defaults"], mistakes)
    respell_nulls(defaults, diagnostics)
    diagnostics.extend(mistake.at(document.origin) for mistake in mistakes)
    return ProjectFile(
        keys.name,
        keys.profile,
        grammar,
        keys.sources,
        target_path,
        variables,
        defaults,
        keys.previous_names,
    )


def _grammar(dialect: str, mistakes: list[Mistake]) -> str:
    if dialect in GRAMMARS or (dialect and dialect in list(Dialects)):
        return GRAMMARS.get(dialect, dialect)
    mistakes.append(Mistake(("dialect",), f"unknown dialect `{dialect}`", suggest(dialect, GRAMMARS)))
    return DEFAULT_GRAMMAR


def _known_defaults(defaults: Map, mistakes: list[Mistake]) -> Map:
    known = Map()
    for key, value in defaults.items():
        mark: Mark = defaults.marks[key]
        if key in keys_of(JobSettings):
            known.put(key, value, mark)
        else:
            fix = suggest(key, keys_of(JobSettings))
            mistakes.append(Mistake(("defaults", key), f"unknown key `{key}` in `defaults`", fix))
    return known


def _target_path_fault(folder: Path, root: Path) -> str | None:
    if any(folder.is_relative_to(root / name) for name in ("jobs", "schemas", "macros")):
        return "holds the project's own files"
    try:
        with (folder / "manifest.json").open("rb") as manifest:
            start = manifest.read(1 << 16)
    except FileNotFoundError:
        return None
    except OSError as error:
        return f"cannot be used: {error.strerror}"
    is_dbts = re.search(rb'"dbt_(schema_)?version"\s*:', start)
    return "holds dbt's manifest.json, which Loadstone would overwrite" if is_dbts else None
