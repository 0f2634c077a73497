"""The JSON Schema of a job file, for editors: pydantic's, widened to allow the shorthands and Jinja."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic.json_schema import JsonSchemaValue as JsonSchema

from loadstone.model.fields import SCALAR, Model
from loadstone.model.job import Flatten, ForEach, JobSettings

_NULL = {"type": "null"}
_JINJA = {"type": "string", "pattern": r"\{[{%]"}
_FOR_EACH = "Makes one job for each table of the metadata, named <job>.<table>, with {{ table }} set."


def job_json_schema() -> JsonSchema:
    job = _long_form(JobSettings)
    job["properties"]["for_each"] = {"description": _FOR_EACH, **_long_form(ForEach)}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Loadstone job", **job}


def _long_form(model: type[Model]) -> JsonSchema:
    choices: list[JsonSchema] = model.model_json_schema(schema_generator=_AsWritten)["anyOf"]
    return choices[0]


class _AsWritten(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchema:
        # Draft 7 ignores a description beside a reference.
        return dict(self.resolve_ref_schema(super().generate_inner(schema)))

    def sort(self, value: JsonSchema, parent_key: str | None = None) -> JsonSchema:
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchema:
        """No key is required, since `defaults` may give it."""
        model, keys = schema["cls"], super().model_schema(schema)["properties"]
        mapping = {"type": "object", "properties": keys, "additionalProperties": False}
        if model.short_for:
            bare = {word: each for word, each in keys[model.short_for].items() if word != "description"}
            return self._any_of(mapping, bare)
        return self._any_of(mapping, _JINJA, *([{"type": "boolean"}] if model is Flatten else []))

    def default_schema(self, schema: Any) -> JsonSchema:
        default, inner = schema.get("default"), self.generate_inner(schema["schema"])
        return inner | {"default": default} if isinstance(default, str | int) and default != "" else inner

    def literal_schema(self, schema: Any) -> JsonSchema:
        words = schema["expected"]
        any_case = "|".join("".join(f"[{each}{each.upper()}]" for each in word) for word in words)
        return self._any_of({"enum": words}, {"pattern": f"^({any_case})$", "type": "string"}, _JINJA)

    def tuple_schema(self, schema: Any) -> JsonSchema:
        item = self._any_of(super().tuple_schema(schema)["items"], _NULL)
        return self._any_of({"type": "array", "items": item}, item)

    def dict_schema(self, schema: Any) -> JsonSchema:
        return self._any_of(super().dict_schema(schema), _NULL, _JINJA)

    def str_schema(self, schema: Any) -> JsonSchema:
        return SCALAR

    def bool_schema(self, schema: Any) -> JsonSchema:
        return self._any_of(super().bool_schema(schema), _JINJA)

    def int_schema(self, schema: Any) -> JsonSchema:
        return self._any_of(super().int_schema(schema), _JINJA)

    def float_schema(self, schema: Any) -> JsonSchema:
        return self._any_of(super().float_schema(schema), _JINJA)

    def _any_of(self, *choices: JsonSchema) -> JsonSchema:
        return self.get_flattened_anyof(list(choices))
