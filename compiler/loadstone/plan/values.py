"""Carries each column from the landed source to its converted value."""

import re
from collections.abc import Iterable
from dataclasses import replace

from loadstone.core.datatypes import (
    ISO,
    MAX_PRECISION,
    TEXT,
    DataType,
    Kind,
    decimal,
)
from loadstone.core.errors import suggest
from loadstone.core.names import SOURCE_COLUMN, SOURCE_COLUMN_OR_TEXT
from loadstone.model.job import Rule, Sql
from loadstone.model.reading import ReadOptions
from loadstone.plan.flatten import FlattenPlanner
from loadstone.plan.misfits import drops_marks, ignores_spaces, json_null, misfit, misfit_rule
from loadstone.plan.model import text_column
from loadstone.plan.operations import (
    Amount,
    AnyOf,
    Condition,
    Constant,
    Convert,
    Evaluate,
    IsNull,
    Not,
    Operation,
    PlainNumber,
    Trim,
    all_of,
    any_of,
    present,
    unless,
)
from loadstone.plan.pipeline import Pipeline, Slot, words_in
from loadstone.plan.rules import RulePlanner, RuleScope
from loadstone.schema.fields import find_source_column
from loadstone.schema.matching import find_name
from loadstone.schema.model import EffectiveColumn, Field, Schema

_SUMMED_DECIMALS = 12


_NOW = re.compile(r"\s*(now\(\)|current_timestamp(\(\))?)\s*", re.IGNORECASE)


class ValuePlanner:
    def __init__(self, pipeline: Pipeline, schema: Schema) -> None:
        self._pipeline = pipeline
        self._job = pipeline.job
        self._schema = schema
        self._lands_as_text = pipeline.source.lands_as_text
        self.columns = {column.name: column for column in schema.columns if not column.is_absent}
        # Made NULL, one of these could delete a row: as a key that the source lacks, or by `delete_when`.
        deciding = (*self._job.target.key, *words_in(self._job.target.delete_when, self._job))
        for name in (find_name(word, self.columns) for word in deciding):
            if name and self.columns[name].on_misfit == "null":
                self.columns[name] = replace(self.columns[name], on_misfit="reject")
        self.texts: dict[str, str] = {}  # the source columns to land
        self.typed: dict[str, str] = {}
        self.slots: dict[str, Slot] = {}  # each column's text, just before its conversion
        self.failed: dict[str, Condition | None] = {}  # for each converted column: it has reported a failure
        self.missing: dict[str, Condition] = {}  # it is NULL, and no failure says why
        self._source: dict[str, Slot] = {}
        self._rewritten: set[str] = set()
        self._pending = list(enumerate(self._job.rules))
        pipeline.types |= {name: column.type for name, column in self.columns.items()}

    def plan(self) -> None:
        self._apply_source_rules()
        self._map()
        self._apply_rules()
        self._convert(
            [column for column in self.columns.values() if column.settings.sql is None], "converted"
        )
        for group in self._sql_groups():
            self._compute(group)

    def totals(self) -> dict[str, str]:
        """For each control total, a column with every digit of the value, whatever type that loads as."""
        control, totals, exact = self._job.source.control, {}, dict[str, Operation]()
        for word in control.summed if control else ():
            name, source = find_name(word, self.slots), find_source_column(word, self._schema.source)
            if not (name or source):
                message = f"the group `{word}` of `control` is neither `rows` nor a column"
                self._pipeline.mistake(
                    message, self._job.place("source", "control"), suggest(word, self.names)
                )
                continue
            slot = self.slots[name] if name else self.source_slot(source or "")
            own = self.columns[name].type if name else TEXT
            datatype = decimal(MAX_PRECISION, max(own.scale, _SUMMED_DECIMALS))
            text: Operation = slot.shown if slot.converted else Trim(slot.text)
            settings = self.columns[name].settings if name else None
            if settings and settings.currency:
                amount = self._pipeline.column(f"{word}__summed")
                self._pipeline.derive(
                    "summed", "Money that is summed.", {amount: Amount(text, settings.currency)}
                )
                text = amount
            marks = settings.marked(self._job.source) if settings else self._job.source
            text = self._plain_number(text, datatype, marks, slot) or text
            plain, totals[word] = (self._pipeline.column(f"{word}__{role}") for role in ("figure", "summand"))
            self._pipeline.derive("figures", "The text of a value that is summed.", {plain: text})
            exact[totals[word]] = Convert(plain, datatype)
        self._pipeline.derive("summands", "What the control totals are held against.", exact)
        return totals

    def _sql_groups(self) -> list[list[EffectiveColumn]]:
        """The `sql` columns as listed. One that reads a column of the current group starts the next."""
        listed = {column.listed_as: column for column in self.columns.values()}
        groups: list[list[EffectiveColumn]] = []
        for word, settings in self._job.columns.items():
            if settings.sql is not None:
                names = [column.name for column in groups[-1]] if groups else []
                if not groups or any(find_name(read, names) for read in words_in(settings.sql, self._job)):
                    groups.append([])
                groups[-1].append(listed[word])
        return groups

    def read(self, word: str) -> str | None:
        """What a name means in SQL: the converted column if there is one yet, else the source's value."""
        return find_name(word, self.failed) or self._as_read(word)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *self._schema.fields]))

    def failed_inputs(self, sql: Sql, besides: str | None = None) -> Condition | None:
        """A value that this SQL reads has already failed, so whatever it finds would be noise."""
        names = dict.fromkeys(
            filter(None, (find_name(word, self.failed) for word in words_in(sql, self._job)))
        )
        return any_of(*(self.failed[name] for name in names if name != besides))

    def source_slot(self, name: str) -> Slot:
        if name not in self._source:
            column, source = self._schema.source[name], self._job.source
            self.texts[name] = self._pipeline.column(text_column(name))
            is_plain_text = self._lands_as_text and column.type is None and not column.kinds
            self._source[name] = Slot(self.texts[name], is_plain_text and source.trim, column.has_marks)
        return self._source[name]

    def _source_text_or(self, word: str) -> str:
        if name := find_source_column(word, self._schema.source):
            return self.source_slot(name).text
        text = self._pipeline.column("_text")
        self._pipeline.derive("text", "A word that names no column.", {text: Constant(word, TEXT)})
        return text

    def _as_read(self, word: str) -> str | None:
        if word.startswith(SOURCE_COLUMN_OR_TEXT):
            return self._source_text_or(word.removeprefix(SOURCE_COLUMN_OR_TEXT))
        name = find_source_column(word.removeprefix(SOURCE_COLUMN), self._schema.source)
        if name is None:
            leaf = find_name(word, self._source)
            return self._source[leaf].text if leaf else None
        own_type = self._schema.source[name].type
        is_sent = self._pipeline.source.is_sent
        is_text = is_sent and (own_type is None or own_type.is_text)
        if is_text or name in self._rewritten:
            return self.source_slot(name).text
        if not is_sent:
            if name not in self.typed:
                self.typed[name] = self._pipeline.column(f"{name}__source")
                self._pipeline.types[self.typed[name]] = own_type or TEXT
            return self.typed[name]
        typed = self._pipeline.column(f"{name}__source")
        self._pipeline.types[typed] = own_type or TEXT
        restored = Convert(self.source_slot(name).text, own_type or TEXT)
        self._pipeline.derive("typed", f"The source's {name}, in its own type.", {typed: restored})
        return typed

    def _apply_source_rules(self) -> None:
        def update(name: str, slot: Slot) -> None:
            self._source[name] = slot
            self._rewritten.add(name)

        source = self._schema.source
        scope = RuleScope(
            lambda word: find_source_column(word, source),
            self.source_slot,
            update,
            self._as_read,
            list(source),
        )
        for position, rule in enumerate(self._job.source.rules):
            RulePlanner(self._pipeline, scope, rule, ("source", "rules", position)).plan()

    def _map(self) -> None:
        nested: list[tuple[Field, EffectiveColumn | None]] = []
        constants: dict[str, Operation] = {}
        for name, column in self.columns.items():
            if column.field and column.field.is_nested:
                nested.append((column.field, column))
            elif column.field:
                self.slots[name] = self.source_slot(column.field.column)
            elif column.settings.is_constant:
                text = self._pipeline.column(f"{name}__constant")
                constants[text] = Constant(column.settings.value, TEXT)
                self.slots[name] = Slot(text)
        nested += [(field, None) for field in self._leaves_named_in_sql()]
        flattening = FlattenPlanner(self._pipeline, self._schema, nested)
        slots = flattening.plan(self.source_slot)
        self.slots |= flattening.kept
        for (field, filled), slot in zip(nested, slots, strict=True):
            self._pipeline.types[slot.text] = slot.converted or TEXT
            if filled:
                self.slots[filled.name] = slot
            else:
                self._source[field.name] = slot
        self._pipeline.derive(
            "constants", "Constants, as text: they convert like any other value.", constants
        )

    def _leaves_named_in_sql(self) -> list[Field]:
        job = self._job
        leaves = {name: field for name, field in self._schema.fields.items() if field.is_nested}
        texts = [text for keys, text, _ in job.expressions if keys[0] != "source"]
        words = [word for text in texts for word in words_in(text, job)] if leaves else []
        names = dict.fromkeys(filter(None, (find_name(word, leaves) for word in words)))
        return [leaves[name] for name in names if name not in self.columns or not self.columns[name].field]

    def _apply_rules(self) -> None:
        """Applies the rules in order, holding back each one that needs a `sql` column not computed yet."""

        def read(word: str) -> str | None:
            name = find_name(word, self.slots)
            field = self.columns[name].field if name else None
            if name and field and self.slots[name] is self._source.get(field.column):
                return self._as_read(field.column)
            return self.slots[name].text if name else self._as_read(word)

        scope = RuleScope(
            lambda word: find_name(word, self.slots),
            self.slots.__getitem__,
            self.slots.__setitem__,
            read,
            self.names,
        )
        waiting = []
        for position, rule in self._pending:
            if self._needs_later_column(rule):
                waiting.append((position, rule))
            elif not rule.acts_on_rows and find_name(rule.column or "", self.failed):
                message = (
                    f"this rule reads a `sql` column, which is computed after `{rule.column}` is converted"
                )
                self._pipeline.mistake(
                    message, self._job.place("rules", position), "repeat its expression here"
                )
            else:
                RulePlanner(self._pipeline, scope, rule, ("rules", position)).plan()
        self._pending = waiting

    def _needs_later_column(self, rule: Rule) -> bool:
        later = [name for name in self.columns if name not in self.slots]
        words = [
            *words_in(rule.when, self._job),
            *(words_in(rule.args[0], self._job) if rule.action == "sql" else ()),
        ]
        unknown = (word for word in words if find_source_column(word, self._schema.source) is None)
        return any(find_name(word, later) for word in (rule.column or "", *unknown))

    def _compute(self, columns: list[EffectiveColumn]) -> None:
        results: dict[str, Operation] = {}
        for column in columns:
            text, place = column.settings.sql or "", self._pipeline.place_of(column, "sql")
            if column.type.kind is Kind.TIMESTAMP and isinstance(text, str) and _NOW.fullmatch(text):
                # Sessions are in UTC, so its offset says nothing.
                text = "CAST(CURRENT_TIMESTAMP AS DATETIME)"
            others = [name for name in self.names if name != column.name]
            result = self._pipeline.column(f"{column.name}__result")
            sql = self._pipeline.user_sql(text, place, self.read, others)
            results[result] = Evaluate(sql, column.type)
            divides = self._pipeline.fail_zero_divisor(sql, "reject", column.name, "type")
            self.slots[column.name] = Slot(result, failed=any_of(self.failed_inputs(text), divides))
        comment = "Compute as text, so that each result is checked like a value that was read."
        self._pipeline.derive(f"computed_{columns[0].name}", comment, results)
        self._apply_rules()
        self._convert(columns, f"converted_{columns[0].name}")

    def _convert(self, columns: Iterable[EffectiveColumn], step: str) -> None:
        amounts: dict[str, Operation] = {}
        tidied: dict[str, Operation] = {}
        converted: dict[str, Operation] = {}
        for column in columns:
            slot = self.slots[column.name]
            if slot.converted:
                converted[column.name], self.failed[column.name] = slot.text, None
                self.missing[column.name] = IsNull(column.name)
                continue
            given = text = slot.text
            if ignores_spaces(column.type) and not slot.is_trimmed:
                given = text = self._pipeline.column(f"{column.name}__trimmed")
                tidied[text] = Trim(slot.text)
            number: Operation = slot.text if slot.is_trimmed else Trim(slot.text)
            if currency := column.settings.currency:
                number = text = self._pipeline.column(f"{column.name}__amount")
                amounts[text] = Amount(slot.text, currency)
            marks = column.settings.marked(self._job.source)
            if self._schema.has_typed_dates and slot.has_marks and marks.decimal != self._job.source.decimal:
                self._pipeline.mistake(
                    "a workbook's number cells are read with source.decimal, so another mark here "
                    "would change them",
                    self._pipeline.place_of(column, "decimal"),
                    "set source.decimal in its place",
                )
            if plain := self._plain_number(number, column.type, marks, slot):
                text = self._pipeline.column(f"{column.name}__plain")
                tidied[text] = plain
            converted[column.name] = self._conversion(column, text)
            self._report_misfit(column, slot, given)
        self._pipeline.derive("amounts", "Drop the currency, and put the sign first.", amounts)
        self._pipeline.derive("tidied", "Trim, and spell numbers with a point and no other mark.", tidied)
        self._pipeline.derive(
            step, "Convert. A value that would change becomes NULL, and is reported below.", converted
        )

    @staticmethod
    def _plain_number(
        text: Operation, datatype: DataType, marks: ReadOptions, slot: Slot
    ) -> PlainNumber | None:
        drops = drops_marks(datatype, marks, has_marks=slot.has_marks)
        return PlainNumber(text, marks.decimal, marks.thousands) if drops else None

    def _conversion(self, column: EffectiveColumn, text: str) -> Convert:
        formats = self._formats(column)
        place = self._pipeline.place_of(column, "format") if formats else None
        if formats and place and not column.type.is_temporal:
            message = f"`{column.name}` has a `format`, but its type is {column.type}"
            self._pipeline.mistake(message, place, "add `type: date`, or time, timestamp or timestamptz")
        own_type = self._schema.source[column.field.column].type if column.field else None
        has_typed_dates = self._schema.has_typed_dates or (own_type and own_type.is_temporal)
        if formats and has_typed_dates and ISO not in formats:
            formats = (*formats, ISO)
        is_json = self._pipeline.sifted.get(text, False)
        return Convert(
            text, column.type, formats, column.keeps_digits, column.stored_as, place, is_json, column.refused
        )

    @staticmethod
    def _formats(column: EffectiveColumn) -> tuple[str, ...]:
        inherited = column.field.formats if column.field and column.type.is_temporal else ()
        return tuple(ISO if each.lower() == ISO else each for each in column.settings.format or inherited)

    def _report_misfit(self, column: EffectiveColumn, slot: Slot, given: str) -> None:
        name = column.name
        self.failed[name] = slot.failed
        self.missing[name] = all_of(IsNull(name), unless(slot.failed))
        if not (rule := misfit_rule(column.type, column.stored_as)):
            return
        is_sifted = slot.text in self._pipeline.sifted
        is_json_null = None if is_sifted else json_null(column.type, given)
        is_misfit = all_of(present(given), IsNull(name), Not(is_json_null) if is_json_null else None)
        marks = column.settings.marked(self._job.source)
        message = misfit(column, self._formats(column), marks, has_marks=slot.has_marks)
        is_new = None if is_sifted else unless(slot.failed)
        is_typical = not (
            column.stored_as
            or column.settings.currency
            or drops_marks(column.type, marks, has_marks=slot.has_marks)
        )
        typical = Convert("", column.type, self._formats(column), column.keeps_digits, refused=column.refused)
        self._pipeline.fail(
            column.on_misfit, name, rule, message, all_of(is_misfit, is_new), typical if is_typical else None
        )
        if column.on_misfit != "null":
            self.failed[name] = any_of(slot.failed, is_misfit)
            is_empty = AnyOf((IsNull(given), is_json_null)) if is_json_null else IsNull(given)
            self.missing[name] = all_of(is_empty, unless(slot.failed))
