"""Validates a file's data with pydantic, and turns its errors into mistakes that say how to mend them."""

from collections import defaultdict
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from loadstone.core.datatypes import Kind, TypeSpellingError
from loadstone.core.errors import KeyPath, Mistake, Origin, ProjectError, listing, spell_key, suggest
from loadstone.model.fields import BROKEN, Model, ShapeError, as_list, as_mapping, bare_type, keys_of
from loadstone.model.job import Column, Flatten, JobSettings, Rejects, SourceConfig, Target
from loadstone.model.output import Output
from loadstone.model.user_sql import DEFAULT, GRAMMARS

_OTHER_WORDS = {
    "files": ("path", "paths", "glob"),
    "separator": ("delimiter", "delim", "sep"),
    "worksheet": ("sheet", "sheet_name"),
    "header_offset": ("skip", "skiprows", "skip_rows"),
    "required": ("not_null", "nullable"),
    "accepted": ("accepted_values", "enum"),
    "pattern": ("regex",),
    "type": ("data_type",),
    "key": ("unique_key", "primary_key"),
    "merge": ("upsert",),
    "overwrite": ("replace", "truncate"),
    "append": ("insert",),
    "jsonl": ("ndjson",),
    "csv": ("tsv", "txt"),
    "xlsx": ("excel",),
    "double": ("float", "real", "double precision"),
    "decimal": ("numeric", "number"),
    "timestamp": ("datetime", "datetime2"),
    "varchar": ("char",),
}
# Fill a required key that is missing or broken, so that the rest of the job can still be checked.
_STAND_INS: dict[str, Any] = {"source": {}, "target": [{"table": "_"}], "table": "_", "action": "skip"}
_STAND_INS |= {"count": 1, "period": "day"}
_EXAMPLES = {
    "source": "source: {files: data/*.csv}",
    "target": "target: {table: orders}",
    "table": "table: orders",
    "action": "action: replace",
    "name": "name: my_project",
    "type": "type: text",
    "count": "count: 1",
    "period": "period: day",
    "metadata": "metadata: meta/*.json",
}
_SECTIONS: dict[str, type[Model]] = {
    "under `source`": SourceConfig,
    "under `target`": Target,
    "under `rejects`": Rejects,
    "under `flatten`": Flatten,
    "under a column": Column,
    "at the top level of a job": JobSettings,
}
_MOST_MISTAKES = 200
_WANTED = {bool: "true or false", int: "a whole number", float: "a number"}

_Model = TypeVar("_Model", bound=Model)


class ConfigValidator:
    """What pydantic refuses is noted and left out, so that there is always a model to check further."""

    def __init__(self, origin: Origin, output: Output | None = None) -> None:
        """`output` qualifies the names of tables."""
        self._origin = origin
        self._output = output
        self._is_first_pass = True
        self.mistakes: list[Mistake] = []
        self.broken: list[KeyPath] = []

    def validate(self, model: type[_Model], data: Any, path: KeyPath = ()) -> _Model:
        self._is_first_pass = True
        tried: list[Any] = []
        while True:
            try:
                return model.model_validate(data, context=self._output)
            except ValidationError as refusal:
                errors = refusal.errors(include_url=False)
            data = self._without(errors, model, data, path, 0)
            data = {} if data is BROKEN else data
            if data in tried:  # No stand-in fits a required key.
                raise ProjectError(mistake.at(self._origin) for mistake in self.mistakes)
            tried.append(data)
            self._is_first_pass = False

    def _without(
        self, errors: list[ErrorDetails], annotation: Any, value: Any, path: KeyPath, depth: int
    ) -> Any:
        """Notes the errors in the file's order, and gives the rest of the value: BROKEN if there is none."""
        by_entry: dict[str | int, list[ErrorDetails]] = defaultdict(list)
        for error in errors:
            if _is_of_key(error, depth):
                self._note(path, _dialect_advice(error["input"], path))
                return BROKEN
            if len(error["loc"]) == depth:
                self._note(path, None if value is BROKEN else _translated(error, annotation, value, path))
                return BROKEN
            by_entry[error["loc"][depth]].append(error)

        def mended(key: str | int, entry_type: Any, entry: Any) -> Any:
            if key not in by_entry:
                return entry
            return self._without(by_entry[key], bare_type(entry_type), entry, (*path, key), depth + 1)

        if get_origin(annotation) is tuple:
            item_type = get_args(annotation)[0]
            items = [mended(position, item_type, item) for position, item in enumerate(as_list(value))]
            # Later models keep their positions, which their own mistakes point at.
            return [
                {} if item is BROKEN else item for item in items if item is not BROKEN or _is_model(item_type)
            ]
        if get_origin(annotation) is dict:
            entries = {
                key: mended(key, get_args(annotation)[1], each) for key, each in as_mapping(value).items()
            }
            return {key: each for key, each in entries.items() if each is not BROKEN}

        fields, written = keys_of(annotation), annotation.long_form(value)
        missing = [
            str(key)
            for key, (first, *_) in by_entry.items()
            if first["type"] == "missing" and len(first["loc"]) == depth + 1
        ]
        kept, meant = {}, set()
        for key, each in written.items():
            if key not in fields:
                meant.add(likely_word(key, fields))
                where = f" in {spell_key(path)}" if path else ""
                self._note((*path, key), (f"unknown key `{key}`{where}", _key_fix(key, each, annotation)))
            elif key not in missing and (entry := mended(key, fields[key].annotation, each)) is not BROKEN:
                kept[key] = entry
        for key in missing:
            is_misspelt = key in meant and key not in written
            advice = f"{spell_key((*path, key))} is missing", f"add `{_EXAMPLES.get(key, key)}`"
            self._note((*path, key), None if is_misspelt else advice)
            kept[key] = _STAND_INS.get(key, "")
        return kept

    def _note(self, path: KeyPath, advice: tuple[str, str] | None) -> None:
        """With no message and fix, the cause is reported elsewhere."""
        if not self._is_first_pass:
            return  # What leaving a value out breaks in turn is no mistake of the user's.
        self.broken.append(path)
        if advice:
            self.mistakes.append(Mistake(path, *advice))
        if len(self.mistakes) == _MOST_MISTAKES:
            last = Mistake(path, "the rest of this file is not checked", "mend the mistakes above")
            raise ProjectError(mistake.at(self._origin) for mistake in (*self.mistakes, last))


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Model)


def _is_of_key(error: ErrorDetails, depth: int) -> bool:
    """Only the keys of SQL by dialect are validated."""
    return error["type"] == "literal_error" and error["loc"][depth:] == ("[key]",)


def _translated(error: ErrorDetails, annotation: Any, value: Any, path: KeyPath) -> tuple[str, str]:
    """The message and the fix. `value` is as the user wrote it."""
    key, cause = spell_key(path), error.get("ctx", {}).get("error")
    if isinstance(cause, ShapeError):
        return f"{key} {cause.args[0]}", cause.args[1]
    if isinstance(cause, TypeSpellingError):
        return type_advice(str(value), cause)
    if cause:
        message, _, fix = str(cause).rpartition("; ")
        return message, fix
    if error["type"] == "string_unicode":
        return f"{key if path else 'the file'} holds a NUL or a broken character", "remove it"
    if _is_model(annotation):
        example = _EXAMPLES.get(str(path[-1])) if path else None
        fix = f"write `{example}`" if example else "write `key: value` pairs, with a space after the colon"
        return f"{key if path else 'the file'} must be a mapping", fix
    if get_origin(annotation) is dict:
        return f"{key} must be a mapping by name", "write `name: value` on each line, with no dash"
    if annotation in _WANTED:
        bound = error["msg"].removeprefix("Input should be") if "ctx" in error else ""
        return f"{key} cannot be `{value}`", f"write {_WANTED[annotation]}{bound}"
    choices = get_args(annotation)
    likely = f"did you mean `{match}`? " if (match := likely_word(error["input"], choices)) else ""
    return f"{key} cannot be `{value}`", f"{likely}use one of: {listing(choices)}"


def _dialect_advice(word: str, path: KeyPath) -> tuple[str, str]:
    fix = "quote SQL that holds `: `" if " " in word else suggest(word, [*GRAMMARS, DEFAULT])
    return f"`{path[-1]}` in {spell_key(path[:-1])} is no dialect", fix


def type_advice(spelling: str, error: TypeSpellingError) -> tuple[str, str]:
    word = spelling.partition("(")[0].strip().lower()
    meant = likely_word(word, [kind.value for kind in Kind]) or word
    return str(error), error.fix if meant == word else f"did you mean `{meant}`?"


def _key_fix(key: str, value: Any, model: type[Model]) -> str:
    if ":" in key:
        return "put a space after the colon"
    match = likely_word(key, keys_of(model))
    homes = [home for home, section in _SECTIONS.items() if key in keys_of(section)]
    if homes and not (match and (match.startswith(key) or key.startswith(match))):
        return f"`{key}` belongs {' or '.join(homes)}"
    if match:
        return f"did you mean `{match}`?"
    if value is None:
        return "inside { }, quote a value that holds a comma, or make it a list in [ ]"
    if model is Target and key in ("schema", "database"):
        return "write it in `table`, as in `table: sales.orders`"
    return f"use one of: {listing(keys_of(model), 30)}"


def likely_word(word: str, choices: Collection[str]) -> str | None:
    """What a misspelt word, or another tool's word, stands for."""
    word = word.strip().lower()
    known = [meaning for meaning in choices if word in _OTHER_WORDS.get(meaning, ())]
    return next(iter(known or get_close_matches(word[:80], choices, n=1, cutoff=0.7)), None)
