"""Reads `schemas/<job>.yml`: the columns that a job inherits."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field

from loadstone.core.datatypes import TEXT, JsonKind, TypeSpellingError, parse_type
from loadstone.core.errors import Diagnostic, Mistake, ProjectError, collecting, suggest
from loadstone.core.names import EACH, normalize, parse_path
from loadstone.model.fields import ByName, Choice, Flag, Integer, Many, Model, Text, Version
from loadstone.model.saved import UNKNOWN, SavedColumn
from loadstone.project.checks.values import date_format_mistakes
from loadstone.project.parsing.validator import ConfigValidator, type_advice
from loadstone.project.parsing.yaml_file import find_yaml, parse_yaml, read_text, shown_path

VERSION = 2  # adds `guessed` and the type `unknown`

# 4,000 columns with long paths do not fit in a job file's limit.
MAX_BYTES = 16 << 20


class _Entry(Model):
    short_for = "type"

    type: Text
    source: Text | None = Field(None, alias="from")
    kind: Choice[Literal["number", "text", "boolean", "array", "object"]] | None = None
    index: Flag = False
    format: Many[Text] = ()
    skip: Flag = False
    seen: ByName[Integer] = Field(default_factory=dict)


class _SchemaKeys(Model):
    version: Version = 1
    inferred_at: Text | None = None
    guessed: Many[Text] = ()
    columns: ByName[_Entry] = Field(default_factory=dict)


def read_schemas(
    root: Path, jobs: Iterable[str], diagnostics: list[Diagnostic]
) -> dict[str, tuple[SavedColumn, ...]]:
    saved = {}
    for job in jobs if os.path.lexists(root / "schemas") else ():
        if path := find_yaml(root / "schemas", job):
            with collecting(diagnostics):
                name = shown_path(path, root)
                saved[job] = parse_schema(read_text(path, name, MAX_BYTES), name)
    return saved


def parse_schema(text: str, name: str) -> tuple[SavedColumn, ...]:
    diagnostics: list[Diagnostic] = []
    document = parse_yaml(text, name, diagnostics, most=MAX_BYTES)
    version = str(document.data.get("version")) if isinstance(document.data, dict) else ""
    if re.fullmatch(r"[0-9]{1,9}", version) and int(version) > VERSION:
        message = f"this schema file has version {version}, and this Loadstone reads up to version {VERSION}"
        raise ProjectError([Mistake(("version",), message, "upgrade Loadstone").at(document.origin)])
    validator = ConfigValidator(document.origin)
    keys = validator.validate(_SchemaKeys, document.data)
    mistakes, columns = validator.mistakes, []
    guessed = set(map(normalize, keys.guessed))
    first_spellings: dict[str, str] = {}
    for column, entry in keys.columns.items():
        if (first := first_spellings.setdefault(normalize(column), column)) != column:
            mistakes.append(
                Mistake(("columns", column), f"`{first}` and `{column}` are one column", "keep one")
            )
        if entry.type:
            try:
                columns.append(
                    _saved_column(column, entry, mistakes, is_guessed=normalize(column) in guessed)
                )
            except TypeSpellingError as error:
                mistakes.append(Mistake(("columns", column, "type"), *type_advice(entry.type, error)))
    diagnostics += [mistake.at(document.origin) for mistake in mistakes]
    if diagnostics:
        raise ProjectError(diagnostics)
    return tuple(columns)


def _saved_column(name: str, entry: _Entry, mistakes: list[Mistake], *, is_guessed: bool) -> SavedColumn:
    at, is_untyped = ("columns", name), entry.type.lower() == UNKNOWN
    datatype = TEXT if is_untyped else parse_type(entry.type)
    try:
        path = (name,) if entry.source is None else parse_path(entry.source)
    except ValueError as error:
        path = (name, EACH)
        mistakes.append(Mistake((*at, "from"), *str(error).rsplit("; ", 1)))
    if entry.index and path[-1] != EACH:
        fix = "end `from` with [*], or remove `index`"
        mistakes.append(Mistake((*at, "index"), "`index` is the position in an exploded array", fix))
    for pattern in entry.format:
        mistakes += date_format_mistakes((*at, "format"), pattern)
    kinds = [kind.value for kind in JsonKind]
    mistakes += [
        Mistake((*at, "seen"), f"`{kind}` is no kind of value", suggest(kind, kinds))
        for kind in entry.seen
        if kind not in kinds
    ]
    seen = {JsonKind(kind): count for kind, count in entry.seen.items() if kind in kinds}
    kind = JsonKind(entry.kind) if entry.kind else None
    return SavedColumn(
        name,
        datatype,
        path,
        kind,
        entry.index,
        entry.format,
        entry.skip,
        seen,
        is_untyped,
        is_guessed=is_guessed,
    )
