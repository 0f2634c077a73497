"""The JSON Schema of a job file, for editors. It allows the same shorthands as the loader."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from loadstone.core.datatypes import DataType, Kind
from loadstone.model.job import Flatten, ForEach, JobSettings, Model
from loadstone.model.user_sql import DEFAULT, GRAMMARS
from loadstone.project.descriptions import DESCRIPTIONS, FOR_EACH
from loadstone.project.parsing.validator import keys_of

JsonSchema = dict[str, Any]

_SCALAR = {"type": ["string", "number", "boolean"]}
_NULL = {"type": "null"}
_JINJA = {"type": "string", "pattern": r"\{[{%]"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum"}
_SIZED_TYPES = {Kind.VARCHAR: "varchar(40)", Kind.DECIMAL: "decimal(12,2)"}


def job_json_schema() -> JsonSchema:
    """No key is required, since `defaults` may give it."""
    job = _model(JobSettings)
    job["properties"]["for_each"] = {"description": FOR_EACH, **_model(ForEach)}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Loadstone job", **job}


def _model(model: type[Model]) -> JsonSchema:
    properties = {}
    for key, field in keys_of(model).items():
        bounds = {
            word: getattr(limit, name)
            for limit in field.metadata
            for name, word in _BOUNDS.items()
            if hasattr(limit, name)
        }
        properties[key] = {"description": DESCRIPTIONS[model][key], **_schema(field.annotation), **bounds}
        if isinstance(field.default, str | int) and field.default != "":
            properties[key]["default"] = field.default
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _schema(annotation: Any) -> JsonSchema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _schema(arguments[0])
    if origin in (Union, UnionType):
        choices = [argument for argument in arguments if argument is not NoneType]
        inner = _sql() if len(choices) > 1 else _schema(choices[0])
        return _any_of(inner, _NULL) if NoneType in arguments else inner
    if origin is Literal:
        return _any_of({"enum": list(arguments)}, {"pattern": _any_case(arguments), "type": "string"}, _JINJA)
    if origin is tuple:
        item = _any_of(_schema(arguments[0]), _NULL)
        return _any_of({"type": "array", "items": item}, item)
    if origin is dict:
        return _any_of({"type": "object", "additionalProperties": _schema(arguments[1])}, _NULL, _JINJA)
    if annotation in (bool, int, float):
        return _any_of({"type": {bool: "boolean", int: "integer", float: "number"}[annotation]}, _JINJA)
    if annotation is DataType:
        return {"type": "string", "examples": [_SIZED_TYPES.get(kind, kind.value) for kind in Kind]}
    if not issubclass(annotation, Model):
        return _SCALAR
    if annotation.short_for:
        return _any_of(_model(annotation), _schema(keys_of(annotation)[annotation.short_for].annotation))
    return _any_of(_model(annotation), _JINJA, *([{"type": "boolean"}] if annotation is Flatten else []))


def _sql() -> JsonSchema:
    by_dialect = {dialect: _any_of(_SCALAR, _NULL) for dialect in (*GRAMMARS, DEFAULT)}
    return _any_of(_SCALAR, {"type": "object", "properties": by_dialect, "additionalProperties": False})


def _any_case(words: tuple[str, ...]) -> str:
    spellings = ("".join(f"[{each}{each.upper()}]" for each in word) for word in words)
    return f"^({'|'.join(spellings)})$"


def _any_of(*schemas: JsonSchema) -> JsonSchema:
    flat = [choice for schema in schemas for choice in schema.get("anyOf", [schema])]
    return {"anyOf": [choice for position, choice in enumerate(flat) if choice not in flat[:position]]}
