"""The kinds of value that the keys of a project file take, each with the shorthands that people write."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, TypeVar, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import PydanticKnownError

from loadstone.core.datatypes import DataType, Kind, parse_type
from loadstone.core.names import TableName

# Stands in for a value whose mistake is already reported, so that the rest can still be checked.
BROKEN = object()

# In JSON Schema. A number or a flag is taken as the text that spells it.
SCALAR: dict[str, Any] = {"type": ["string", "number", "boolean"]}

_SIZED_TYPES = {Kind.VARCHAR: "varchar(40)", Kind.DECIMAL: "decimal(12,2)"}
_Value = TypeVar("_Value")


class ShapeError(ValueError):
    """The arguments are what a message says after the key's name, and the fix."""


def as_text(value: Any) -> str:
    if isinstance(value, str) and value.isprintable():
        return str(value)
    if value is None or value is BROKEN:
        raise ShapeError("has no value", "give it one, or remove the key")
    if isinstance(value, Mapping | list | tuple):
        found = "a mapping" if isinstance(value, Mapping) else "a list"
        fix = "quote a value that starts with `[` or `{`, or that holds `: `"
        raise ShapeError(f"takes one value, not {found}", fix)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if re.search("[\0\ud800-\udfff]", text):
        raise ShapeError("holds a NUL or a broken character", "remove it")
    return text


def as_list(value: Any) -> Sequence[Any]:
    """One value stands for a list of one."""
    if isinstance(value, list | tuple):
        return value
    return [] if value is None else [value]


def as_mapping(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {as_text(name): each for name, each in value.items()}
    return {} if value is None else value


def _not_empty(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise PydanticKnownError("missing")
    return values


def _as_table(value: Any, info: ValidationInfo) -> TableName:
    """The validation's context, if any, is the output whose table this is."""
    table = TableName.parse(as_text(value))
    is_elsewhere = bool(info.data and info.data.get("connection"))  # That has a schema of its own.
    return info.context.qualify(table) if info.context and not is_elsewhere else table


_STRIPPED = BeforeValidator(lambda value: as_text(value).strip())

Text = Annotated[str, BeforeValidator(as_text)]
Flag = Annotated[bool, _STRIPPED]
Integer = Annotated[int, _STRIPPED]
Count = Annotated[int, Field(ge=0), _STRIPPED]
Positive = Annotated[int, Field(gt=0), _STRIPPED]
Version = Annotated[int, Field(ge=1), _STRIPPED]
Percent = Annotated[float, Field(ge=0, le=100), _STRIPPED]
Choice = Annotated[_Value, BeforeValidator(lambda value: as_text(value).strip().lower())]
Many = Annotated[
    tuple[_Value, ...], BeforeValidator(lambda value: value if value is BROKEN else as_list(value))
]
OneOrMore = Annotated[Many[_Value], AfterValidator(_not_empty)]
ByName = Annotated[dict[str, _Value], BeforeValidator(as_mapping)]
TypeSpelling = Annotated[
    DataType,
    PlainValidator(lambda value: parse_type(as_text(value))),
    PlainSerializer(str),
    WithJsonSchema({"type": "string", "examples": [_SIZED_TYPES.get(kind, kind.value) for kind in Kind]}),
]
TableSpelling = Annotated[TableName, PlainValidator(_as_table), PlainSerializer(str), WithJsonSchema(SCALAR)]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    # The key that a bare value stands for, as in `name: varchar(40)`.
    short_for: ClassVar[str | None] = None

    @model_validator(mode="before")
    @classmethod
    def long_form(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): each for key, each in value.items()}
        if value is None:
            return {}
        is_bare = value is not BROKEN and not isinstance(value, list | tuple)
        return {cls.short_for: value} if is_bare and cls.short_for else value


def option(default: Any, description: str, *, alias: str | None = None) -> Any:
    """A key, as editors and `--help` describe it. A default of `...` makes it required."""
    return Field(default, description=description, alias=alias)


@cache
def keys_of(model: type[Model]) -> dict[str, FieldInfo]:
    """A model's fields, by the keys that files spell."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def bare_type(annotation: Any) -> Any:
    """The type without its validators, or the first of a union."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    return annotation
