"""Renders drafts into jobs, with `ref()`, `target`, `table` and the `literal` filter at hand."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy

from loadstone.core.errors import (
    Diagnostic,
    KeyPath,
    Mistake,
    Origin,
    Place,
    ProjectError,
    collecting,
    listing,
    suggest,
)
from loadstone.core.names import Exact, TableName
from loadstone.model.fields import BROKEN, as_list
from loadstone.model.job import DEFAULT_GRAMMAR, Job
from loadstone.model.output import Output
from loadstone.model.reading import ReadOptions
from loadstone.model.user_sql import GRAMMARS
from loadstone.project.build import build_job
from loadstone.project.checks.nulls import empty_scope_mistakes
from loadstone.project.defaults import defaults_for_action, with_defaults
from loadstone.project.job_files import RawJob
from loadstone.project.parsing.limits import RenderError
from loadstone.project.parsing.templating import Input, Renderer, has_jinja
from loadstone.project.parsing.yaml_file import Mark, find_mark, origin_of
from loadstone.project.project_file import ProjectFile

# Reserved on some engine, although sqlglot reads them as plain names.
_ALSO_RESERVED = ("USER", "FILE", "PLAN", "KEY", "TRANSACTION", "ACCOUNT", "CONNECTION", "ISSUE")


def sql_literal(value: Any, grammar: str) -> str:
    """A list gives its items with commas between them, for `in (...)`."""
    if value is None:
        return "NULL"
    if isinstance(value, list | tuple):
        return ", ".join(sql_literal(each, grammar) for each in value) or "NULL"
    if isinstance(value, Mapping):
        raise RenderError("`literal` cannot write a mapping", "pick one of its values")
    if isinstance(value, bool):
        return exp.Boolean(this=value).sql(grammar)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        # After a minus sign, a bare negative number would start a comment.
        return f"({value})" if str(value).startswith("-") else str(value)
    return exp.Literal.string(str(value)).sql(grammar)


def sql_table(table: TableName, grammar: str, engine_grammar: str) -> str:
    """The name in `grammar`, quoted only where it must be, and then in the case that the engine stores."""
    stores_upper = (
        Dialect.get_or_raise(engine_grammar).normalization_strategy is NormalizationStrategy.UPPERCASE
    )
    parts = []
    for part in table.parts:
        is_exact = isinstance(part, Exact)
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", part) and part.upper() not in _reserved_words()
        if is_plain and not is_exact:
            parts.append(part)
        else:
            stored = part.upper() if stores_upper and not is_exact else str(part)
            parts.append(exp.to_identifier(stored, quoted=True).sql(grammar))
    return ".".join(parts)


@cache
def _reserved_words() -> frozenset[str]:
    grammar = Dialect.get_or_raise(DEFAULT_GRAMMAR)
    words = (*grammar.tokenizer_class.KEYWORDS, *grammar.generator_class.RESERVED_KEYWORDS, *_ALSO_RESERVED)
    return frozenset(word.split()[0].upper() for word in words)


if TYPE_CHECKING:
    from loadstone.project.ovhcloud.action import LoweredAction


@dataclass(frozen=True)
class TargetNames:
    """`target` in Jinja. It holds no credential."""

    _output: Output

    def __getitem__(self, key: str) -> str:
        keys = ("name", "database", "schema", "type")
        if key not in keys:
            raise RenderError(f"`target` has no `{key}`", suggest(str(key), keys))
        if (value := getattr(self._output, key)) is None:
            fix = (
                "set `database` in the output, from no secret or unset variable, or leave it out of the name"
            )
            raise RenderError(f"the output `{self._output.name}` gives no database", fix)
        return str(value)


class JobRenderer:
    def __init__(self, project: ProjectFile, output: Output, diagnostics: list[Diagnostic]) -> None:
        self.project = project
        self.output = output
        self.diagnostics = diagnostics
        self.jinja = Renderer(project.variables)
        self.jinja.names.update(ref=self._ref, target=TargetNames(output))
        self.jinja.filters["literal"] = lambda value: sql_literal(value, self._grammar())
        self.drafts: Mapping[str, RawJob] = {}
        self.families: dict[str, list[str]] = {}
        # For each job, its parents and the key that names each.
        self.links: dict[str, dict[str, KeyPath]] = {}
        self.inputs: dict[str, list[Input]] = {}  # by job
        self._defaults_have_jinja = any(has_jinja(mark.file.text) for mark in project.defaults.marks.values())
        self._open: list[str] = []
        self._first_targets: dict[str, TableName | None] = {}

    def render_all(self, drafts: Mapping[str, RawJob]) -> dict[str, Job]:
        self.drafts = drafts
        self.links = {name: {} for name in drafts}
        for draft in drafts.values():
            if draft.family:
                self.families.setdefault(draft.family, []).append(draft.name)
        jobs, of_macro_files = {}, self.jinja.inputs
        for name, draft in drafts.items():
            self.jinja.inputs = self.inputs[name] = list(of_macro_files)
            if draft.data is not BROKEN:
                with collecting(self.diagnostics):
                    jobs[name] = self._job_of(draft)
        return jobs

    def default_source(self) -> dict[str, Any]:
        """Those of the project's defaults that say how files are read, and what a changed one does."""
        source: Any = self.project.defaults.get("source")
        keys = [
            key
            for key in (*ReadOptions.model_fields, "on_change")
            if isinstance(source, dict) and key in source
        ]
        mistakes: list[Diagnostic] = []
        found = {key: self.jinja.render(source[key], mistakes, source.marks[key], (key,)) for key in keys}
        if mistakes:
            raise ProjectError(mistakes)
        return found

    def _job_of(self, draft: RawJob) -> Job:
        if draft.action:
            return self._job_of_action(draft, draft.action)
        is_plain = not has_jinja(draft.file.text) and not self._defaults_have_jinja
        data = draft.data if is_plain else self._render(draft, draft.data, ())
        if data is BROKEN:
            raise ProjectError([])
        origin = origin_of(data, draft.file)
        self.diagnostics += [mistake.at(origin) for mistake in empty_scope_mistakes(data)]
        data = self._with_parents(draft, data, origin)
        if draft.table:
            from loadstone.project.metadata import job_for_table

            data = job_for_table(data, draft.table[1])
        return build_job(draft.name, data, origin, output=self.output, sql_dialect=self.project.grammar)

    def _job_of_action(self, draft: RawJob, action: "LoweredAction") -> Job:
        """An action holds no Jinja, and keeps its own mode and rows whatever the defaults say."""
        defaults, passed_over = defaults_for_action(self.project.defaults)
        if (defaults := self._render(draft, defaults, ())) is BROKEN:
            raise ProjectError([])
        targets = [{"mode": "append", **each} for each in action.data["target"]]
        data = with_defaults({**action.data, "target": targets}, defaults)

        def locate(path: KeyPath) -> Place:
            return mark.place if (mark := find_mark(data, path)) else action.origin.place(path)

        origin = Origin(draft.file.name, locate)
        warnings = list(action.warnings)
        if passed_over:
            warnings.append(
                f"a Load action runs as it is, without the project's default {listing(passed_over)}"
            )
        build = partial(
            build_job, draft.name, output=self.output, sql_dialect=action.sql_dialect, warnings=warnings
        )

        def checked(position: int, own: Mapping[str, Any]) -> dict[str, Any]:
            places: dict[KeyPath, Place] = {
                ("source", key): locate(("source", "files", position, key)) for key in own
            }
            own_origin = Origin(draft.file.name, lambda path: places.get(path) or locate(path))
            source = build({**data, "source": {**data["source"], **own}}, own_origin).source
            return {key: getattr(source, key) for key in own}

        job = build(self._with_parents(draft, data, origin), origin)
        options = {
            job.source.files[at]: checked(at, own) for at, own in enumerate(action.file_options) if own
        }
        return job.model_copy(update={"file_options": options})

    def _render(self, draft: RawJob, value: Any, path: KeyPath) -> Any:
        names = self.jinja.names
        outer_table = names.pop("table", None)
        if draft.table:
            names["table"] = draft.table[0]
        self._open.append(draft.name)
        mark = find_mark(draft.data, path) or Mark(draft.file, 1)
        rendered = self.jinja.render(value, self.diagnostics, mark, path)
        self._open.pop()
        names.pop("table", None)
        if outer_table is not None:
            names["table"] = outer_table
        return rendered

    def _with_parents(self, draft: RawJob, data: dict[str, Any], origin: Origin) -> dict[str, Any]:
        names = as_list(data.get("depends_on") or None)
        if any(name is BROKEN or isinstance(name, dict | list) for name in names):
            return data
        links = self.links[draft.name]
        for position, name in enumerate(map(str, names)):
            path = ("depends_on", position)
            if name in self.drafts or name in self.families:
                links.update(dict.fromkeys(self.families.get(name, [name]), path))
            elif not self._is_in_broken_family(name):
                fix = suggest(name, [*self.drafts, *self.families])
                self.diagnostics.append(Mistake(path, f"`depends_on` names no job `{name}`", fix).at(origin))
        return data | {"depends_on": sorted(links)}

    def _is_in_broken_family(self, name: str) -> bool:
        draft = self.drafts.get(name.partition(".")[0])
        return draft is not None and draft.data is BROKEN

    def _grammar(self) -> str:
        """The grammar of the string at hand, which may be one dialect's text of a SQL mapping."""
        path = self.jinja.path
        return GRAMMARS.get(str(path[-1]).lower() if path else "", self.project.grammar)

    def _ref(self, name: str) -> str:
        name = str(name)
        if name in self.families:
            fix = f"name one, as in ref('{self.families[name][0]}')"
            raise RenderError(f"`{name}` stands for one job a table", fix)
        if name not in self.drafts:
            message = "" if self._is_in_broken_family(name) else f"`ref` names no job `{name}`"
            raise RenderError(message, suggest(name, self.drafts))
        if not self._open:
            raise RenderError("`ref` does not work here", "use it in a job's source or SQL")
        path = self.jinja.path
        self.links[self._open[-1]].setdefault(name, path)
        if (table := self._first_target(name)) is None:
            raise RenderError  # That job's own mistake, or the cycle, is reported.
        keys = [key for key in path if isinstance(key, str)]
        if keys == ["depends_on"]:
            return name
        is_parent = keys[:1] == ["columns"] and keys[2:] in (["references"], ["references", "table"])
        if keys in (["source", "table"], ["target", "table"], ["target"], ["rejects", "table"]) or is_parent:
            return str(table)
        return sql_table(table, self._grammar(), GRAMMARS.get(self.output.type, self.project.grammar))

    def _first_target(self, name: str) -> TableName | None:
        if name not in self._first_targets:
            self._first_targets[name] = None
            draft = self.drafts[name]
            value = draft.data.get("target") if isinstance(draft.data, dict) else None
            value = _table_of(value)
            if draft.action is None:
                value = _table_of(self._render(draft, value, ("target", 0, "table")))
            if isinstance(value, str | int | TableName):
                try:
                    self._first_targets[name] = self.output.qualify(TableName.parse(str(value)))
                except ValueError:
                    return None
        return self._first_targets[name]


def _table_of(target: Any) -> Any:
    first = target[0] if isinstance(target, list) and target else target
    return first.get("table") if isinstance(first, dict) else first
