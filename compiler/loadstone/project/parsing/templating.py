"""Renders the strings of project files with sandboxed Jinja."""

import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loadstone.core.advice import FLAGS
from loadstone.core.errors import Diagnostic, KeyPath, ProjectError, closest, collecting
from loadstone.core.globbing import project_files
from loadstone.core.secrets import names_credential, remember_secret
from loadstone.model.fields import BROKEN, as_list
from loadstone.project.parsing.limits import Limits, RenderError, too_deep
from loadstone.project.parsing.variables import Verbatim, typed
from loadstone.project.parsing.yaml_file import (
    MAX_BYTES,
    FileText,
    Map,
    Mark,
    Seq,
    mark_of,
    read_text,
    shown_path,
)

if TYPE_CHECKING:
    from jinja2 import Environment, Template

SECRET_PREFIXES = ("LOADSTONE_SECRET_", "DBT_ENV_SECRET_")

_NO_DEFAULT: Any = object()
_EXPRESSION = re.compile(r"\{\{(?![-+])([^{}]*)(?<![-+])\}\}")
_OTHER_SYNTAX = re.compile(r"\{[{%#]|\}\}|\{$")
_SIMPLE_CALL = re.compile(r"""\s*(ref|var|env_var)\((['"])([\w.-]+)\2\)\s*""")


def has_jinja(text: str) -> bool:
    return "{{" in text or "{%" in text


@dataclass
class Input:
    """A text that `var()` or `env_var()` gave."""

    name: str
    value: str = field(repr=False)
    is_environment: bool
    texts: list[str] = field(default_factory=list, repr=False)  # what its string was rendered to


class Renderer:
    """One Jinja environment, which is only set up once a string needs it."""

    def __init__(self, variables: Mapping[str, Any], *, allows_secrets: bool = False) -> None:
        self.allows_secrets = allows_secrets
        self.names: dict[str, Any] = {"var": self._var, "env_var": self._env_var}
        self.filters: dict[str, Callable[..., Any]] = {
            "as_bool": _as_bool,
            "as_number": _as_number,
            "as_text": str,
            "as_native": lambda value: value,
        }
        self.path: KeyPath = ()  # The key whose value is being rendered.
        self.inputs: list[Input] = []
        self._variables = variables
        self._open_variables: list[str] = []
        self._limits = Limits()
        self._template = cache(lambda text: self._environment.from_string(text))
        self._expression = cache(
            lambda text: self._environment.compile_expression(text, undefined_to_none=False)
        )

    def render(self, value: Any, diagnostics: list[Diagnostic], mark: Mark | None, path: KeyPath = ()) -> Any:
        """A copy of the tree with its strings rendered. One that fails is reported, and becomes BROKEN."""
        with self._limits.applied():
            return self._render(value, diagnostics, mark, path)

    def _render(self, value: Any, diagnostics: list[Diagnostic], mark: Mark | None, path: KeyPath) -> Any:
        if isinstance(value, str):
            return self._render_text(value, diagnostics, mark, path) if has_jinja(value) else value
        if isinstance(value, list):
            items = (
                self._render(each, diagnostics, mark_of(value, position) or mark, (*path, position))
                for position, each in enumerate(value)
            )
            return Seq(items, like=value)
        if not isinstance(value, dict):
            return value
        rendered = Map()
        for key, each in value.items():
            at = mark_of(value, key) or mark
            if (name := self._render(key, diagnostics, at, path)) is BROKEN:
                return BROKEN
            if str(name) in rendered:
                diagnostics.append(Diagnostic(f"the key `{name}` is repeated", at and at.place, "keep one"))
            rendered.put(str(name), self._render(each, diagnostics, at, (*path, key)), at)
        return rendered

    def load_macros(self, root: Path, diagnostics: list[Diagnostic]) -> None:
        homes = dict.fromkeys(self.names, "Loadstone")
        for path in project_files(root, "macros", (".sql",), diagnostics):
            with collecting(diagnostics):
                name = shown_path(path, root)
                file = FileText(name, read_text(path, name))
                for macro_name, macro in self._macros_of(file).items():
                    if (home := homes.setdefault(macro_name, name)) == name:
                        self.names[macro_name] = macro
                        continue
                    found = re.search(rf"macro\s+{macro_name}\b", file.text)
                    place = file.place(file.text.count("\n", 0, found.start() if found else 0) + 1)
                    diagnostics.append(
                        Diagnostic(f"`{macro_name}` is also defined by {home}", place, "rename it")
                    )

    def _macros_of(self, file: FileText) -> dict[str, Any]:
        template = None
        try:
            template = self._environment.from_string(file.text)
            with self._limits.applied():
                # Shared names are looked up at each call, so a macro sees the job at hand and other files.
                module = template.make_module(self.names, shared=True)
        except Exception as error:
            message, fix = self._explain(error)
            line = _line_of(error, template) if template else getattr(error, "lineno", 1)
            raise ProjectError([Diagnostic(message, file.place(line), fix)]) from None
        return {name: value for name, value in vars(module).items() if not name.startswith("_")}

    @cached_property
    def _environment(self) -> "Environment":
        from loadstone.project.parsing.sandbox import Sandbox

        environment = Sandbox(self._limits, self.filters)
        self.names.update(environment.globals | self.names)
        return environment

    def _render_text(self, text: str, diagnostics: list[Diagnostic], mark: Mark | None, path: KeyPath) -> Any:
        if self._limits.is_exhausted:
            return BROKEN
        outer_path, self.path = self.path, path
        known = len(self.inputs)
        try:
            value = _as_data(self._limits.written(self._evaluate(text)))
            for given in self.inputs[known:]:
                given.texts += [each for each in as_list(value) if isinstance(each, str) and each]
            return value
        except Exception as error:  # A template can raise whatever Python can.
            message, fix = self._explain(error)
            if message:
                diagnostics.append(Diagnostic(message, mark and mark.place, fix))
            return BROKEN
        finally:
            self.path = outer_path

    def _evaluate(self, text: str) -> Any:
        # Jinja takes a millisecond to compile a string. Most are text around a few expressions that recur.
        pieces = _EXPRESSION.split(text)
        if any(map(_OTHER_SYNTAX.search, pieces[::2])):
            return self._template(text).render(self.names)
        pieces[1::2] = map(_as_data, self._limits.each(map(self._value_of, pieces[1::2])))
        # A string that is one expression keeps that value's shape, so a variable can hold a list.
        return pieces[1] if pieces[::2] == ["", ""] else "".join(map(str, pieces))

    def _value_of(self, expression: str) -> Any:
        if (call := _SIMPLE_CALL.fullmatch(expression)) and call[1] in self.names:
            return self.names[call[1]](call[3])
        return self._expression(expression)(self.names)

    def _explain(self, error: Exception) -> tuple[str, str]:
        if isinstance(error, RecursionError):
            error = too_deep()
        if isinstance(error, RenderError):
            return str(error), error.fix
        from jinja2 import TemplateSyntaxError, UndefinedError

        if isinstance(error, UndefinedError) and (
            unknown := re.fullmatch(r"'(\w+)' is undefined", str(error))
        ):
            if self.allows_secrets:
                return "the Jinja uses an undefined name", "a profile has env_var('NAME') and var('name')"
            name = unknown[1]
            likely = f"var('{name}')" if name in self._variables else closest(name, self.names)
            fix = f"did you mean `{likely}`?" if likely else "quote text; read a variable with var('name')"
            return f"`{name}` is undefined in Jinja", fix
        if isinstance(error, TemplateSyntaxError):
            # The cause quotes the template, which in a profile may be a password.
            cause = "" if self.allows_secrets else f": {error.message}"
            return (
                f"the Jinja does not parse{cause}",
                "mend it, or keep text as it is with {% raw %}...{% endraw %}",
            )
        return f"the Jinja fails: {error}", ""

    def _var(self, name: str, default: Any = _NO_DEFAULT) -> Any:
        if name in self._open_variables:
            raise RenderError(f"the variable `{name}` is defined by itself", "give it a value of its own")
        if name in self._variables:
            self._open_variables.append(name)
            try:
                with self._limits.deeper():
                    value = self._resolve(self._variables[name])
                if isinstance(value, str):
                    self.inputs.append(Input(name, value, is_environment=False))
                else:
                    self.inputs += _credentials_in(name, value)
                return value
            finally:
                self._open_variables.pop()
        if default is _NO_DEFAULT:
            likely = f"did you mean `{match}`? Or " if (match := closest(str(name), self._variables)) else ""
            fix = f"{likely}set it under `vars` in loadstone.yml, or pass --vars '{{{name}: ...}}'"
            raise RenderError(f"the variable `{name}` is not set", fix)
        return default

    def _resolve(self, value: Any) -> Any:
        if value is BROKEN:
            raise RenderError
        if isinstance(value, dict):
            return dict(zip(value, self._resolve([*value.values()]), strict=True))
        if isinstance(value, list):
            return list(self._limits.each(map(self._resolve, value)))
        if isinstance(value, Verbatim):
            return str(value)
        return self._evaluate(value) if isinstance(value, str) and has_jinja(value) else typed(value)

    def _env_var(self, name: str, default: Any = _NO_DEFAULT) -> Any:
        is_secret = name.upper().startswith(SECRET_PREFIXES)
        if is_secret and not self.allows_secrets:
            message = f"`{name}` is a secret, and works only in the credentials of profiles.yml"
            raise RenderError(message, "use another variable: this value would be written into compiled SQL")
        if name not in os.environ:
            if default is _NO_DEFAULT:
                fix = f"export it, or give a default: env_var('{name}', '...')"
                raise RenderError(f"the environment variable `{name}` is not set", fix)
            return default
        if is_secret:
            remember_secret(os.environ[name])
        self.inputs.append(Input(name, os.environ[name], is_environment=True))
        return os.environ[name]


def _credentials_in(name: str, value: Any) -> Iterator[Input]:
    """Those of a variable that is no text. Its other values are left out, as there may be very many."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _credentials_in(f"{name}.{key}", each)
    elif isinstance(value, list):
        is_credential = names_credential(name)
        for each in value:
            if is_credential or isinstance(each, dict | list):
                yield from _credentials_in(name, each)
    elif value is not None and not isinstance(value, bool) and names_credential(name):
        yield Input(name, str(value), is_environment=False)


def _line_of(error: Exception, template: "Template") -> int:
    """The line outside any macro at which running a file of macros failed."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = (line for frame, line in frames if frame.f_code is template.root_render_func.__code__)
    return template.get_corresponding_lineno(next(lines, 1))


def _as_data(value: Any) -> Any:
    if isinstance(value, str) and len(value) <= MAX_BYTES:
        return value
    if isinstance(value, Mapping):
        return {str(key): _as_data(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [_as_data(each) for each in value]
    if value is None or isinstance(value, int | float):
        return value
    if callable(value) and str(value):  # An undefined name raises here.
        raise RenderError("this names a function without calling it", "add the brackets, as in name()")
    if len(text := str(value)) > MAX_BYTES:
        raise RenderError(f"the Jinja gives over {MAX_BYTES >> 20} MiB of text", "keep long lists in a table")
    return text


def _as_bool(value: Any) -> bool:
    flag = {**FLAGS, "1": True, "0": False}.get(str(value).strip().lower())
    if flag is None:
        raise RenderError("`as_bool` got a value that is neither true nor false")
    return flag


def _as_number(value: Any) -> int | float:
    text = str(value).strip()
    if not re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", text):
        raise RenderError("`as_number` got a value that is no number")
    return float(text) if "." in text else int(text)
