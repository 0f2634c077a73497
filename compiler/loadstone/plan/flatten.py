"""The steps that open variant columns, explode their arrays and pick their leaves."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from loadstone.core.datatypes import BIGINT, VARIANT, DataType, JsonKind, Kind
from loadstone.core.names import EACH, SourcePath, normalize, spell_path
from loadstone.plan.model import Explode, Leaf, Open, Pick
from loadstone.plan.operations import (
    AsText,
    Choose,
    Condition,
    IsNull,
    KindIn,
    Not,
    Operation,
    Trim,
    all_of,
    any_of,
    present,
    unless,
)
from loadstone.plan.pipeline import Effect, Pipeline, Slot
from loadstone.schema.model import EffectiveColumn, Field, Schema

_SCALARS = (JsonKind.NUMBER, JsonKind.TEXT, JsonKind.BOOLEAN)
_CONTAINERS = (JsonKind.OBJECT, JsonKind.ARRAY)
_NOUNS = {
    JsonKind.NUMBER: "a number",
    JsonKind.TEXT: "a string",
    JsonKind.BOOLEAN: "a boolean",
    JsonKind.ARRAY: "an array",
    JsonKind.OBJECT: "an object",
}
_LONGEST_LABEL = 24


class FlattenPlanner:
    """`wanted` holds each nested field that is read, with the column that it fills, if any."""

    def __init__(
        self, pipeline: Pipeline, schema: Schema, wanted: Sequence[tuple[Field, EffectiveColumn | None]]
    ) -> None:
        self._pipeline = pipeline
        self._schema = schema
        self._wanted = wanted
        self._leaves: dict[SourcePath, dict[str, str]] = defaultdict(dict)
        self._positions = {path: pipeline.column(f"{_label(path)}__position") for path in schema.explodes}
        self._derived: dict[str, Operation] = {}
        self._effect: Effect = pipeline.job.flatten.on_misfit if pipeline.job.flatten else "reject"
        self.kept: dict[str, Slot] = {}  # for the variant columns that hold an opened document whole

    def plan(self, source: Callable[[str], Slot]) -> list[Slot]:
        """Adds the steps, and gives a slot for each wanted field."""
        slots = [self._slot(field, column) for field, column in self._wanted]
        self._guard_containers()
        paths = [*self._leaves, *self._schema.explodes]
        for column in dict.fromkeys(str(path[0]) for path in paths):
            self._open(column, source(column))
        self._pipeline.derive("leaves", "Each kind of value fills only its own column.", self._derived)
        return slots

    def _slot(self, field: Field, column: EffectiveColumn | None) -> Slot:
        if field.is_index:
            return self._index(field, column)
        datatype = column.type if column else field.type
        text = self._leaf(field.path, "json" if datatype == VARIANT else "text")
        if field.kind:
            return self._sift(field, text, (field.kind,), datatype)
        if datatype == VARIANT:
            self._pipeline.sifted[text] = True
            return Slot(text, is_trimmed=True)
        if column is None or not field.is_flattened:
            return Slot(text)
        kinds = _kinds_that_fill(field, column.type, is_listed=column.origin == "job")
        kind = self._leaf(field.path, "kind")
        misfit: Condition = Not(KindIn(kind, kinds))
        cause = f"is not {_either(kinds)}; to take any single value, list the column with type: text"
        if kinds == _SCALARS:
            misfit = KindIn(kind, _CONTAINERS)
            cause = (
                "is an object or array, where a single value was expected; "
                "raise flatten.sample, or list the column with type: variant"
            )
        self._pipeline.fail(
            column.on_misfit, column.name, "type", f"{spell_path(field.path)} {cause}", misfit
        )
        slot = replace(self._sift(field, text, kinds, datatype), before=(text,))
        return slot if column.on_misfit == "null" else slot.failing(all_of(present(kind), misfit))

    def _index(self, field: Field, column: EffectiveColumn | None) -> Slot:
        position = self._positions[field.path]
        is_bigint = column and column.type == BIGINT and not column.stored_as
        needs_text = self._pipeline.job.rules or (column and column.settings.pattern)
        if is_bigint and not needs_text:
            return Slot(position, converted=BIGINT)
        return Slot(self._derive(f"{field.name}__picked", AsText(position, BIGINT)), is_trimmed=True)

    def _sift(self, field: Field, text: str, kinds: tuple[JsonKind, ...], datatype: DataType | None) -> Slot:
        """The text, where the value is of one of these kinds."""
        fits = KindIn(self._leaf(field.path, "kind"), kinds)
        sifted = self._derive(f"{field.name}__picked", Choose(((fits, text),)))
        self._pipeline.sifted[sifted] = datatype == VARIANT or kinds == (_natural_kind(datatype),)
        return Slot(sifted, is_trimmed=JsonKind.TEXT not in kinds)

    def _guard_containers(self) -> None:
        """A value that has no column of its kind, or stands where an object or array should, is a misfit."""
        fields = [
            field for field in self._schema.fields.values() if field.is_flattened and not field.is_index
        ]
        read = {field.path for field, column in self._wanted if column and field.is_flattened}
        expected: dict[SourcePath, set[JsonKind]] = defaultdict(set)
        for field in fields:
            if field.kind and any(path[: len(field.path)] == field.path for path in read):
                expected[field.path] |= {field.kind, *field.seen}
        for path in (*(field.path for field in fields if field.path in read), *self._schema.explodes):
            for end in range(1, len(path)):
                expected[path[:end]].add(JsonKind.OBJECT if isinstance(path[end], str) else JsonKind.ARRAY)
        for path, allowed in expected.items():
            kinds = tuple(kind for kind in JsonKind if kind in allowed)
            if len(kinds) < len(JsonKind):
                misfit = Not(KindIn(self._leaf(path, "kind"), kinds))
                mend = "for a column of its kind, raise flatten.sample"
                message = f"{spell_path(path)} is not {_either(kinds)}; {mend}"
                self._pipeline.fail(self._effect, _name(path), "type", message, misfit)

    def _leaf(self, path: SourcePath, aspect: str) -> str:
        aspects = self._leaves[path]
        if aspect not in aspects:
            name = f"{_name(path)}_item" if path[-1] == EACH else _name(path)
            aspects[aspect] = self._pipeline.column(f"{name}__{'leaf' if aspect == 'text' else aspect}")
        return aspects[aspect]

    def _derive(self, name: str, operation: Operation) -> str:
        name = self._pipeline.column(name)
        self._derived[name] = operation
        return name

    def _open(self, column: str, slot: Slot) -> None:
        pipeline = self._pipeline
        base: SourcePath = (column,)
        if not slot.is_trimmed:
            text = pipeline.column(f"{column}__trimmed")
            pipeline.derive(
                self._step("trimmed", base), "Blank text is no document.", {text: Trim(slot.text)}
            )
            slot = replace(slot, text=text)
        document = pipeline.column(f"{column}__document")
        pipeline.steps.append(
            Open(self._step("opened", base), f"Read {column} as JSON.", slot.text, document)
        )
        self._report_invalid(column, slot, document)
        self._pick(base, document)
        for path in self._schema.explodes:
            if path[0] == column:
                element, position = pipeline.column(f"{_label(path)}__item"), self._positions[path]
                comment = f"A row for each element of {spell_path(path[:-1])}; a row with none stays."
                name = self._step("exploded", path)
                pipeline.steps.append(
                    Explode(name, comment, document, path[len(base) : -1], element, position)
                )
                pipeline.positions.append(position)
                base, document = path, element
                self._pick(base, document)

    def _report_invalid(self, source: str, slot: Slot, document: str) -> None:
        """Once, for the leaves and for the columns that keep the document, which need no second check."""
        keepers = [column for column in self._schema.columns if _keeps_whole(column, source)]
        name, effect = source, self._effect
        if keepers:
            name, effect = keepers[0].name, keepers[0].on_misfit if effect == "reject" else effect
        invalid = all_of(present(slot.text), IsNull(document))
        self._pipeline.fail(effect, name, "type", "not valid JSON", all_of(invalid, unless(slot.failed)))
        if keepers:
            has_value = present(self._leaf((source,), "kind"))
            valid = self._derive(f"{source}__valid", Choose(((has_value, slot.text),)))
            self._pipeline.sifted[valid] = True
            failed = any_of(slot.failed, None if effect == "null" else invalid)
            kept = Slot(valid, is_trimmed=True, failed=failed, before=(slot.text, *slot.before))
            self.kept |= {column.name: kept for column in keepers}

    def _pick(self, base: SourcePath, document: str) -> None:
        leaves = tuple(
            Leaf(path[len(base) :], **aspects)
            for path, aspects in self._leaves.items()
            if path[: len(base)] == base and EACH not in path[len(base) :]
        )
        if leaves:
            comment = f"Pick the values inside {spell_path(base)}."
            name = self._step("picked_each" if base[-1] == EACH else "picked", base)
            self._pipeline.steps.append(Pick(name, comment, document, leaves))

    def _step(self, verb: str, path: SourcePath) -> str:
        # Only what needs no quotes on any engine.
        return self._pipeline.step_name(re.sub("[^a-z0-9]+", "_", f"{verb}_{_label(path)}").rstrip("_"))


def _keeps_whole(column: EffectiveColumn, source: str) -> bool:
    field = column.field
    return column.type == VARIANT and field is not None and not field.is_nested and field.column == source


def _natural_kind(datatype: DataType | None) -> JsonKind:
    if datatype and datatype.is_number:
        return JsonKind.NUMBER
    return JsonKind.BOOLEAN if datatype and datatype.kind is Kind.BOOLEAN else JsonKind.TEXT


def _kinds_that_fill(field: Field, datatype: DataType, *, is_listed: bool) -> tuple[JsonKind, ...]:
    """A string such as "02134" must not slip into a column that the sample showed to be numbers."""
    if datatype.is_text or is_listed or not field.seen:
        return _SCALARS
    return tuple(kind for kind in _SCALARS if kind == _natural_kind(datatype) or kind in field.seen)


def _either(kinds: Sequence[JsonKind]) -> str:
    return " or ".join(_NOUNS[kind] for kind in kinds)


def _name(path: SourcePath) -> str:
    return normalize("_".join(str(step) for step in path if step != EACH))


def _label(path: SourcePath) -> str:
    """A path's last key, which is enough to name its steps by."""
    last = next(step for step in reversed(path) if step != EACH)
    return normalize(str(last))[:_LONGEST_LABEL]
