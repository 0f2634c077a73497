"""A resolved job and its schema file as plain data, and back. It follows the model, and so has every key."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlglot import Dialect

from loadstone.core.datatypes import TEXT, JsonKind, parse_type
from loadstone.core.errors import Origin
from loadstone.core.names import parse_path
from loadstone.model.fields import Model, keys_of
from loadstone.model.job import DEFAULT_GRAMMAR, Job, SourceConfig
from loadstone.model.output import Output
from loadstone.model.saved import UNKNOWN, SavedColumn
from loadstone.project.build import build_job

SCHEMA_FILE = "schema_file"

_NO_SETTINGS = ("name", "origin", "warnings", "previous_projects")
# Writing one of these differs from leaving it out, even with its default value.
_COUNT_WHEN_WRITTEN = ("value", "validate", "else", "header_offset", "short_records", "thousands")


def define(job: Job, saved: Sequence[SavedColumn]) -> dict[str, Any]:
    """Only what differs from a default, so that two spellings of one job give the same data."""
    definition = _keys(job, without=_NO_SETTINGS)
    return definition | ({SCHEMA_FILE: {column.name: _entry(column) for column in saved}} if saved else {})


def plain(value: Any) -> Any:
    """A model's value as JSON holds it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Model):
        return _keys(value)
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    return [*map(plain, value)] if isinstance(value, list | tuple) else str(value)


def _keys(model: Model, without: Sequence[str] = ()) -> dict[str, Any]:
    found, written = {}, model.model_fields_set
    for (key, field), name in zip(keys_of(type(model)).items(), type(model).model_fields, strict=True):
        if name in written and name not in without:
            value = plain(getattr(model, name))
            is_told = field.is_required() or key in _COUNT_WHEN_WRITTEN
            if is_told or value != plain(field.get_default(call_default_factory=True)):
                found[key] = value
    return found


def _entry(column: SavedColumn) -> dict[str, Any]:
    keys = column.entry
    if column.seen:
        keys["seen"] = sorted(keys["seen"])  # Their counts change no result.
    return keys | ({"guessed": True} if column.is_guessed else {})


def rebuild(
    name: str, file: str, definition: Mapping[str, Any], output: Output
) -> tuple[Job, tuple[SavedColumn, ...]]:
    """Raises ProjectError or ValueError for data that `define` cannot have given."""
    try:
        keys = dict(definition)
        saved = tuple(_saved_column(*each) for each in keys.pop(SCHEMA_FILE, {}).items())
        file_options = {entry: _options(own) for entry, own in keys.pop("file_options", {}).items()}
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error
    dialect = str(keys.pop("sql_dialect", DEFAULT_GRAMMAR))
    Dialect.get_or_raise(dialect)
    job = build_job(name, keys, Origin(file), output=output, sql_dialect=dialect)
    return job.model_copy(update={"file_options": file_options}), saved


def _options(own: Mapping[str, Any]) -> dict[str, Any]:
    source = SourceConfig.model_validate(own)
    return {key: getattr(source, key) for key in own}


def _saved_column(name: str, entry: Mapping[str, Any]) -> SavedColumn:
    is_untyped = entry["type"] == UNKNOWN
    return SavedColumn(
        name,
        TEXT if is_untyped else parse_type(entry["type"]),
        parse_path(entry["from"]) if "from" in entry else (name,),
        JsonKind(entry["kind"]) if "kind" in entry else None,
        entry.get("index", False),
        tuple(entry.get("format", ())),
        entry.get("skip", False),
        {JsonKind(kind): 1 for kind in entry.get("seen", ())},
        is_untyped,
        is_guessed=entry.get("guessed", False),
    )
