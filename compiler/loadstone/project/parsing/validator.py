"""Validates a file's data against a model, and says what does not fit."""

import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from loadstone.core.advice import FLAGS
from loadstone.core.datatypes import DataType, Kind, TypeSpellingError, parse_type
from loadstone.core.errors import ProjectError, listing, suggest
from loadstone.core.names import TableName
from loadstone.model.fields import BROKEN
from loadstone.model.job import (
    Column,
    Flatten,
    JobSettings,
    KeyPath,
    Mistake,
    Model,
    Origin,
    Rejects,
    Source,
    Target,
    spell_key,
)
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


def likely_word(word: str, choices: Collection[str]) -> str | None:
    """What a misspelt word, or another tool's word, stands for."""
    word = word.strip().lower()
    known = [meaning for meaning in choices if word in _OTHER_WORDS.get(meaning, ())]
    return next(iter(known or get_close_matches(word[:80], choices, n=1, cutoff=0.7)), None)


# Fill a required key that is missing or broken, so that the rest of the job can still be checked.
_STAND_INS: dict[str, Any] = {"source": {}, "target": [{"table": "_"}], "table": "_", "action": "skip"}
_EXAMPLES = {
    "source": "source: {files: data/*.csv}",
    "target": "target: {table: orders}",
    "table": "table: orders",
    "action": "action: replace",
    "name": "name: my_project",
    "type": "type: text",
    "metadata": "metadata: meta/*.json",
}
_SECTIONS: dict[str, type[Model]] = {
    "under `source`": Source,
    "under `target`": Target,
    "under `rejects`": Rejects,
    "under `flatten`": Flatten,
    "under a column": Column,
    "at the top level of a job": JobSettings,
}
_MOST_MISTAKES = 200
_parse_type = lru_cache(maxsize=256)(parse_type)


class MisfitError(Exception):
    """A value is not of its key's shape. The arguments are the message and the fix."""


class ConfigValidator:
    """One pass over a file's data. What does not fit is noted and left out, so the result validates."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.mistakes: list[Mistake] = []
        self.broken: list[KeyPath] = []

    def fit(self, annotation: Any, value: Any, path: KeyPath = ()) -> Any:
        return self.attempt(_fitter(annotation), value, path)

    def attempt(self, fitter: "Fitter", value: Any, path: KeyPath) -> Any:
        if value is not BROKEN:
            try:
                return fitter(self, value, path)
            except MisfitError as misfit:
                self.refuse(path, *misfit.args)
                return BROKEN
        self.broken.append(path)
        return BROKEN

    def refuse(self, path: KeyPath, message: str, fix: str) -> None:
        self.mistakes.append(Mistake(path, message, fix))
        self.broken.append(path)
        if len(self.mistakes) == _MOST_MISTAKES:
            self.mistakes.append(
                Mistake(path, "the rest of this file is not checked", "mend the mistakes above")
            )
            raise ProjectError(mistake.at(self.origin) for mistake in self.mistakes)


Fitter = Callable[[ConfigValidator, Any, KeyPath], Any]


@cache
def keys_of(model: type[Model]) -> dict[str, FieldInfo]:
    """A model's fields, by the keys that files spell."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


@cache
def _field_fitters(model: type[Model]) -> dict[str, Fitter]:
    fields: dict[str, Any] = keys_of(model)
    return {key: _fitter(field.annotation, *field.metadata) for key, field in fields.items()}


@cache
def _required_keys(model: type[Model]) -> list[str]:
    return [key for key, field in keys_of(model).items() if field.is_required()]


@cache
def _fitter(annotation: Any, *limits: Any) -> Fitter:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _fitter(arguments[0])
    if origin in (Union, UnionType):
        choices = [argument for argument in arguments if argument is not NoneType]
        inner = _fit_sql if len(choices) > 1 else _fitter(choices[0], *limits)
        return _optional(inner) if NoneType in arguments else inner
    if origin is Literal:
        return _choice(arguments)
    if origin is tuple:
        return _list(arguments[0])
    if origin is dict:
        return _mapping(arguments[1])
    if annotation in (bool, int, float):
        return _number_or_flag(annotation, limits)
    if annotation in _LEAVES:
        return _LEAVES[annotation]
    if annotation is Flatten:
        return _fit_flatten
    return lambda fitting, value, path: _fit_model(annotation, fitting, value, path)


def _optional(inner: Fitter) -> Fitter:
    return lambda fitting, value, path: None if value is None else inner(fitting, value, path)


def _text(value: Any, path: KeyPath) -> str:
    if isinstance(value, str) and value.isprintable():
        return str(value)
    if value is None:
        raise MisfitError(f"{spell_key(path)} has no value", "give it one, or remove the key")
    if isinstance(value, Mapping | list | tuple):
        found = "a mapping" if isinstance(value, Mapping) else "a list"
        raise MisfitError(
            f"{spell_key(path)} takes one value, not {found}",
            "quote a value that starts with `[` or `{`, or that holds `: `",
        )
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if re.search("[\0\ud800-\udfff]", text):
        raise MisfitError(f"{spell_key(path)} holds a NUL or a broken character", "remove it")
    return text


def _choice(choices: tuple[str, ...]) -> Fitter:
    def fit(_: ConfigValidator, value: Any, path: KeyPath) -> str:
        word = _text(value, path).strip().lower()
        if word not in choices:
            likely = f"did you mean `{match}`? " if (match := likely_word(word, choices)) else ""
            raise MisfitError(
                f"{spell_key(path)} cannot be `{value}`", f"{likely}use one of: {listing(choices)}"
            )
        return word

    return fit


def _number_or_flag(annotation: type, limits: tuple[Any, ...]) -> Fitter:
    limited: Any = Annotated[annotation, *limits] if limits else annotation
    adapter = cache(lambda: TypeAdapter[Any](limited))
    wanted = {bool: "true or false", int: "a whole number", float: "a number"}[annotation]

    def fit(_: ConfigValidator, value: Any, path: KeyPath) -> Any:
        try:
            return adapter().validate_python(_text(value, path).strip())
        except ValidationError as error:
            first = error.errors()[0]
            bound = first["msg"].removeprefix("Input should be") if first.get("ctx") else ""
            raise MisfitError(f"{spell_key(path)} cannot be `{value}`", f"write {wanted}{bound}") from None

    return fit


def _list(item: Any) -> Fitter:
    def fit(fitting: ConfigValidator, value: Any, path: KeyPath) -> list[Any]:
        values = [] if value is None else value if isinstance(value, list | tuple) else [value]
        fitted = [fitting.fit(item, each, (*path, position)) for position, each in enumerate(values)]
        if isinstance(item, type) and issubclass(item, Model):
            # Later items keep their positions, which their own mistakes point at.
            stand_in = {key: _STAND_INS.get(key) for key in _required_keys(item)}
            return [stand_in if each is BROKEN else each for each in fitted]
        return [each for each in fitted if each is not BROKEN]

    return fit


def _mapping(item: Any) -> Fitter:
    fit_item = _fitter(item)

    def fit(fitting: ConfigValidator, value: Any, path: KeyPath) -> dict[str, Any]:
        if value is not None and not isinstance(value, Mapping):
            raise MisfitError(
                f"{spell_key(path)} must be a mapping by name",
                "write `name: value` on each line, with no dash",
            )
        pairs = (
            (_text(key, path), fitting.attempt(fit_item, each, (*path, key)))
            for key, each in (value or {}).items()
        )
        return {key: each for key, each in pairs if each is not BROKEN}

    return fit


def _fit_model(model: type[Model], fitting: ConfigValidator, value: Any, path: KeyPath) -> dict[str, Any]:
    fitters = _field_fitters(model)
    if value is None:
        value = {}
    elif not isinstance(value, dict | list | tuple) and model.short_for:
        value = {model.short_for: value}
    elif not isinstance(value, dict):
        example = _EXAMPLES.get(str(path[-1])) if path else None
        raise MisfitError(
            f"{spell_key(path) if path else 'the file'} must be a mapping",
            f"write `{example}`" if example else "write `key: value` pairs, with a space after the colon",
        )
    fitted: dict[str, Any] = {}
    meant = set(value)
    for key, each in value.items():
        if key not in fitters:
            meant.add(likely_word(str(key), fitters))
            where = f" in {spell_key(path)}" if path else ""
            fitting.refuse((*path, key), f"unknown key `{key}`{where}", _key_fix(str(key), each, model))
        elif (result := fitting.attempt(fitters[key], each, (*path, key))) is not BROKEN:
            fitted[str(key)] = result
    for key in _required_keys(model):
        if key not in meant or fitted.get(key) == []:
            message = f"{spell_key((*path, key))} is missing"
            fitting.refuse((*path, key), message, f"add `{_EXAMPLES.get(key, key)}`")
        elif key not in fitted:
            fitting.broken.append((*path, key))
        fitted[key] = fitted.get(key) or _STAND_INS.get(key, "")
    return fitted


def _fit_flatten(fitting: ConfigValidator, value: Any, path: KeyPath) -> dict[str, Any] | None:
    if isinstance(value, str | bool) and str(value).lower() in FLAGS:
        return {} if FLAGS[str(value).lower()] else None
    return _fit_model(Flatten, fitting, value, path)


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


def _fit_sql(fitting: ConfigValidator, value: Any, path: KeyPath) -> str | dict[str, str]:
    if not isinstance(value, Mapping):
        return _text(value, path)
    dialects = [*GRAMMARS, DEFAULT]
    texts = {}
    for key, each in value.items():
        if (dialect := str(key).lower()) not in dialects:
            fix = "quote SQL that holds `: `" if " " in dialect else suggest(dialect, dialects)
            fitting.refuse((*path, key), f"`{key}` in {spell_key(path)} is no dialect", fix)
        elif (text := fitting.fit(str, each, (*path, key))) is not BROKEN:
            texts[dialect] = text
    if not value:
        raise MisfitError(f"{spell_key(path)} is empty", "write the SQL, or remove the key")
    return texts


def _fit_type(_: ConfigValidator, value: Any, path: KeyPath) -> DataType:
    try:
        return _parse_type(_text(value, path))
    except TypeSpellingError as error:
        word = str(value).partition("(")[0].strip().lower()
        meant = likely_word(word, [kind.value for kind in Kind]) or word
        raise MisfitError(str(error), error.fix if meant == word else f"did you mean `{meant}`?") from None


def _fit_table(_: ConfigValidator, value: Any, path: KeyPath) -> TableName:
    try:
        return TableName.parse(_text(value, path))
    except ValueError as error:
        message, _separator, fix = str(error).rpartition("; ")
        raise MisfitError(message, fix) from None


_LEAVES: dict[Any, Fitter] = {
    Any: lambda _, value, path: value,
    str: lambda _, value, path: _text(value, path),
    DataType: _fit_type,
    TableName: _fit_table,
}
