"""Picks the output from a `profiles.yml` in dbt's shape. Credentials are rendered only on connecting."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from loadstone.core.addresses import SCHEMES
from loadstone.core.advice import FLAGS
from loadstone.core.errors import Diagnostic, KeyPath, Mistake, ProjectError, suggest
from loadstone.core.secrets import is_secret_setting, remember_secret, remember_secrets_in
from loadstone.engines.registry import ALIASES, DEFAULT_ENGINE, ENGINES, get_engine
from loadstone.model.fields import BROKEN
from loadstone.model.job import TableFormat
from loadstone.model.output import IN_MEMORY, Output
from loadstone.project.parsing.templating import Renderer
from loadstone.project.parsing.variables import typed
from loadstone.project.parsing.yaml_file import (
    Map,
    Plain,
    YamlFile,
    find_mark,
    find_yaml,
    read_yaml,
    resolve_path,
)
from loadstone.project.project_file import ProjectFile

DEFAULT_TARGET = "dev"
_DBT_FOLDERS = ("DBT_ENGINE_PROFILES_DIR", "DBT_PROFILES_DIR")  # environment variables
_CONNECTION_TYPES = (*dict.fromkeys(SCHEMES.values()), "sqlite")  # besides the engines

_NAME_KEYS = (
    "account",
    "user",
    "username",
    "uid",
    "role",
    "warehouse",
    "database",
    "dbname",
    "schema",
    "host",
    "server",
    "account_name",
    "tenant_id",
    "client_id",
)


@dataclass(frozen=True)
class OutputChoice:
    """What a command asks for."""

    root: Path
    profiles_dir: Path | None
    target: str | None
    dialect: str | None

    def bare_output(self) -> Output:
        """The output where no profile gives one."""
        engine = get_engine(self.dialect or DEFAULT_ENGINE)
        output = engine.output(self.target or DEFAULT_TARGET)
        return engine.in_file(output, str(self.root / engine.default_file)) if engine.default_file else output


class _UnknownTargetError(ProjectError):
    """`--target` names no output of a profile that is otherwise sound."""


def choose_output(choice: OutputChoice, project: ProjectFile) -> Output:
    try:
        profile = _find_profile(choice, project)
        if profile is None:
            return choice.bare_output()
        name = profile.target_name(choice.target)
        kind = profile.output_type(name)
    except ProjectError as error:
        if choice.dialect is None or isinstance(error, _UnknownTargetError):
            raise
        return choice.bare_output()
    if choice.dialect not in (None, kind):
        return replace(choice.bare_output(), name=name)
    if kind not in ENGINES:
        raise profile.error(
            ("outputs", name, "type"), f"unknown output type `{kind}`", suggest(kind, ENGINES)
        )
    return profile.output(name, kind, choice.root)


def choose_connection(choice: OutputChoice, project: ProjectFile | None, name: str) -> Output:
    """One of the profile's `connections`. Raises ProjectError."""
    if (profile := _find_profile(choice, project, "connections")) is None:
        fix = "add it under `connections` in profiles.yml, or name that file's folder with --profiles-dir"
        raise ProjectError([Diagnostic(f"there is no profile to give the connection `{name}`", fix=fix)])
    if name not in profile.outputs:
        message = f"the profile `{profile.name}` has no connection `{name}`"
        raise profile.error(("connections",), message, suggest(name, profile.outputs))
    if (kind := profile.output_type(name)) in ENGINES:
        return profile.output(name, kind, choice.root)
    if kind not in _CONNECTION_TYPES:
        message = f"unknown connection type `{kind}`"
        raise profile.error(
            ("connections", name, "type"), message, suggest(kind, [*_CONNECTION_TYPES, *ENGINES])
        )
    return Output(name, kind, "", settings=partial(profile.settings, name))


def _find_profile(
    choice: OutputChoice, project: ProjectFile | None, section: str = "outputs"
) -> "_Profile | None":
    asked = project and project.profile
    folder = choice.profiles_dir.expanduser().absolute() if choice.profiles_dir else choice.root
    path = find_yaml(folder, "profiles")
    if path is None and not choice.profiles_dir and (asked or project is None):
        folder = Path(next(filter(None, map(os.environ.get, _DBT_FOLDERS)), "~/.dbt")).expanduser().absolute()
        path = find_yaml(folder, "profiles")
    if path is None:
        if choice.profiles_dir or asked or choice.target not in (None, DEFAULT_TARGET):
            wanted = f"the target `{choice.target}`" if choice.target else "the profile"
            fix = "add the file, or name its folder with --profiles-dir"
            where = folder if choice.profiles_dir or folder == choice.root else f"{choice.root} or {folder}"
            raise ProjectError([Diagnostic(f"there is no profiles.yml in {where} to give {wanted}", fix=fix)])
        return None
    diagnostics: list[Diagnostic] = []
    document = read_yaml(path, choice.root, diagnostics, is_secret=True)
    if diagnostics:
        raise ProjectError(diagnostics)
    names = [name for name in document.data if name != "config"] if isinstance(document.data, dict) else []
    name = asked or (project.name if project else "default")
    if name not in names and not asked:
        if document.data is None:
            return None
        name = names[0] if len(names) == 1 else "default" if "default" in names else name
    if name not in names:
        fix = f"set `profile` in loadstone.yml; {suggest(name, names)}" if names else _SHAPE
        raise ProjectError([Mistake((), f"there is no profile `{name}`", fix).at(document.origin)])
    return _Profile(document, name, project.variables if project else {}, section)


_SHAPE = "write `my_profile: {target: dev, outputs: {dev: {type: duckdb}}}`"


class _Profile:
    def __init__(self, document: YamlFile, name: str, variables: Mapping[str, Any], section: str) -> None:
        """`section` is its `outputs` or its `connections`, whose entries have one shape."""
        self.section = section
        self.document = document
        self.name = name
        self.variables = variables
        self.keys = document.data[name]
        outputs = self.keys.get(section) if isinstance(self.keys, dict) else None
        if not isinstance(outputs, Map) or not outputs:
            shape = (
                _SHAPE
                if section == "outputs"
                else "write `connections: {vendor: {type: s3, ...}}` beside `outputs`"
            )
            raise self.error((), f"the profile `{name}` has no `{section}`", shape)
        self.outputs = outputs

    def error(self, path: KeyPath, message: str, fix: str) -> ProjectError:
        return ProjectError([Mistake((self.name, *path), message, fix).at(self.document.origin)])

    def target_name(self, asked: str | None) -> str:
        name = asked or self._text(("target",), self.keys.get("target"))
        if name is None:
            name = next(iter(self.outputs)) if len(self.outputs) == 1 else "default"
        if name not in self.outputs:
            message = f"the profile `{self.name}` has no output `{name}`"
            error = self.error(("outputs",) if asked else ("target",), message, suggest(name, self.outputs))
            raise _UnknownTargetError(error.diagnostics) if asked else error
        return name

    def output_type(self, name: str) -> str:
        kind = self._setting(name, "type") if isinstance(self.outputs[name], dict) else None
        if kind is None:
            raise self.error(
                (self.section, name), f"the {self.section[:-1]} `{name}` has no `type`", suggest("", ENGINES)
            )
        return ALIASES.get(kind.lower(), kind.lower())

    def output(self, name: str, kind: str, root: Path) -> Output:
        engine = get_engine(kind)
        schema = (
            self._setting(name, "schema", allows_secrets=False) or engine.dialect.capabilities.default_schema
        )
        threads = self._setting(name, "threads") or "1"
        if not re.fullmatch(r"[1-9][0-9]{0,3}", threads):
            raise self.error(
                (self.section, name, "threads"), "`threads` must be a whole number", "write 1 or more"
            )
        known = {"type": kind, "schema": schema, "threads": int(threads)}
        output = Output(name, kind, schema, None, int(threads), lambda: self.settings(name) | known)
        if engine.default_file:
            output = engine.in_file(output, self._database_file(name, root, engine.default_file))
        else:
            output = replace(output, database=self._database(name, engine.database_keys))
        return replace(output, format=self._table_format(name))

    def _table_format(self, name: str) -> str | None:
        written, formats = self._setting(name, "format", allows_secrets=False), get_args(TableFormat)
        if written and written.lower() not in formats:
            message = f"unknown table format `{written}`"
            raise self.error((self.section, name, "format"), message, suggest(written.lower(), formats))
        return written and written.lower()

    def _database(self, name: str, keys: Sequence[str]) -> str | None:
        """None where it is secret or not yet in the environment: compiling can do without it."""
        try:
            return next(filter(None, (self._setting(name, key, allows_secrets=False) for key in keys)), None)
        except ProjectError:
            return None

    def _database_file(self, name: str, root: Path, default: str) -> str:
        path = self._setting(name, "path") or default
        if re.match(r"\w{2,}:", path):
            fix = f"name a {Path(default).suffix} file"
            raise self.error((self.section, name, "path"), "`path` must be a local file", fix)
        return path if path == IN_MEMORY else str(resolve_path(root, path))

    def _setting(self, name: str, key: str, *, allows_secrets: bool = True) -> str | None:
        return self._text(
            (self.section, name, key), self.outputs[name].get(key), allows_secrets=allows_secrets
        )

    def _text(self, path: KeyPath, value: Any, *, allows_secrets: bool = True) -> str | None:
        rendered = self._render(path, value, allows_secrets=allows_secrets)
        if isinstance(rendered, dict | list) or "\0" in str(rendered):
            raise self.error(path, f"`{path[-1]}` takes one plain value", "write it after the colon")
        return None if rendered is None else str(rendered).strip() or None

    def _render(self, path: KeyPath, value: Any, *, allows_secrets: bool) -> Any:
        diagnostics: list[Diagnostic] = []
        mark = find_mark(self.document.data, (self.name, *path))
        rendered = Renderer(self.variables, allows_secrets=allows_secrets).render(value, diagnostics, mark)
        if diagnostics or rendered is BROKEN:
            raise ProjectError(diagnostics)
        return rendered

    def settings(self, name: str) -> dict[str, Any]:
        rendered = self._render((self.section, name), self.outputs[name], allows_secrets=True)
        return {key: _as_setting(key, value) for key, value in rendered.items()}


def _as_setting(key: str, value: Any) -> Any:
    """The value with the type that a driver expects. A credential is masked from now on."""
    if isinstance(value, dict):
        return {inner: _as_setting(inner, each) for inner, each in value.items()}
    if isinstance(value, list):
        return [_as_setting(key, each) for each in value]
    if value is None or isinstance(value, bool):
        return value
    text, word = str(value), key.lower()
    is_flag = isinstance(value, Plain) and text.lower() in FLAGS
    if is_secret_setting(key) and not is_flag:
        for secret in (text, text.strip(), *(line.strip() for line in text.splitlines() if len(line) > 16)):
            remember_secret(secret)
        return text
    remember_secrets_in(text)
    if word in _NAME_KEYS:
        return text
    return FLAGS[text.lower()] if is_flag else typed(value)
