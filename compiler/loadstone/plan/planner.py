"""A job and its effective schema become a plan."""

from collections.abc import Sequence
from dataclasses import replace

from loadstone.core.datatypes import Kind
from loadstone.core.errors import ProjectError, suggest
from loadstone.model.job import KEY_WITHOUT_ELEMENT, Job, split_order
from loadstone.model.user_sql import ROW_ALIAS, row_columns
from loadstone.plan.checks import CheckPlanner
from loadstone.plan.model import (
    DELETES,
    HISTORY_COLUMNS,
    RESERVED,
    Landing,
    Order,
    Plan,
    PlannedColumn,
    SourceTraits,
    Write,
)
from loadstone.plan.pipeline import Pipeline, parsed, words_in
from loadstone.plan.values import ValuePlanner
from loadstone.plan.watermark import plan_watermark
from loadstone.schema.fields import find_source_column
from loadstone.schema.matching import find_name
from loadstone.schema.model import PRESENT, VALID_FROM, EffectiveColumn, Schema, TargetLayout, system_columns


def make_plan(project: str, job: Job, schema: Schema, *, full_refresh: bool = False) -> Plan:
    """Raises ProjectError for the mistakes that only the schema reveals."""
    return _Planner(job, schema).plan(project, full_refresh=full_refresh)


class _Planner:
    def __init__(self, job: Job, schema: Schema) -> None:
        self._job = job
        self._schema = schema
        self._pipeline = Pipeline(
            job, SourceTraits.of(job.source), {column.name for column in schema.columns}
        )
        self._values = ValuePlanner(self._pipeline, schema)

    def plan(self, project: str, *, full_refresh: bool) -> Plan:
        job, pipeline, values, target = self._job, self._pipeline, self._values, self._job.target
        self._check_names()
        key = self._columns(target.key, "key")
        order_by = self._order_by()
        values.plan()
        totals = values.totals()
        self._check_key_of_elements(key)
        # A table's rows have no order of their own, so none of them is the last.
        rejects_duplicates = target.on_duplicate == "reject" or not (pipeline.source.has_lines or order_by)
        ordered = [by.column for by in order_by]
        if target.write_mode.keeps_versions:
            self._check_moment(ordered)
        verdict = CheckPlanner(pipeline, values, key, ordered, self._schema.parents).plan(
            rejects_duplicate_keys=bool(key) and rejects_duplicates
        )
        columns = tuple(self._planned(column) for column in values.columns.values())
        writes = tuple(
            self._write(position, layout, columns, key)
            for position, layout in enumerate(self._schema.targets)
        )
        marks_lacking = any(column.lacked_as for column in columns)
        landing = Landing(
            values.texts, values.typed, marks_lacking, plan_watermark(pipeline, values, self._schema)
        )
        for position, write in enumerate(writes):
            self._check_system_columns(position, write, full_refresh=full_refresh)
        if pipeline.mistakes:
            raise ProjectError(pipeline.mistakes)
        return Plan(
            project=project,
            job=job,
            source=pipeline.source,
            schema=self._schema,
            landing=landing,
            steps=tuple(pipeline.steps),
            verdict=verdict,
            columns=columns,
            positions=tuple(pipeline.positions),
            key=key,
            order_by=order_by,
            picks_winners=bool(key) and not rejects_duplicates,
            writes=writes,
            is_row_by_row=not pipeline.looks_across_rows,
            full_refresh=full_refresh,
            totals=totals,
        )

    def _check_names(self) -> None:
        names = self._values.columns
        for name, column in names.items():
            if name in RESERVED or (name.endswith("__text") and name.removesuffix("__text") in names):
                place = self._pipeline.place_of(column)
                self._pipeline.mistake(f"the column name `{name}` is reserved", place, "choose another name")

    def _columns(
        self, words: Sequence[str], key: str, position: int = 0, *, takes_variants: bool = False
    ) -> tuple[str, ...]:
        """The columns that one of a target's keys names."""
        known, names = self._values.columns, []
        for word in words:
            place = self._job.place("target", position, key)
            name = find_name(word, known)
            if name is None:
                message = f"`{key}` names `{word}`, which is not among the columns that this job reads"
                is_unlisted = find_name(word, self._schema.fields) is not None
                fix = "list it under `columns`" if is_unlisted else suggest(word.lower(), known)
                self._pipeline.mistake(message, place, fix)
            elif known[name].type.kind is Kind.VARIANT and not takes_variants:
                self._pipeline.mistake(
                    f"`{key}` cannot use the variant `{name}`", place, "pick a path with `from`"
                )
            else:
                names.append(name)
        return tuple(dict.fromkeys(names))

    def _order_by(self) -> tuple[Order, ...]:
        orders = []
        for word, descends in map(split_order, self._job.target.order_by):
            orders += [Order(name, descends) for name in self._columns([word], "order_by")]
        return tuple(orders)

    def _check_key_of_elements(self, key: Sequence[str]) -> None:
        if key and self._pipeline.positions and not any(self._varies_by_element(name) for name in key):
            self._pipeline.mistakes.append(KEY_WITHOUT_ELEMENT.at(self._job.origin))

    def _varies_by_element(self, name: str) -> bool:
        column, job = self._values.columns[name], self._job
        innermost = self._schema.explodes[-1] if self._schema.explodes else None
        if any(rule.action == "split" and find_name(rule.column or "", [name]) for rule in job.rules):
            return True
        words = words_in(column.settings.sql, job)
        inputs = {find_name(word, self._values.columns) for word in words} - {name, None}
        earlier = list(self._values.failed)[: list(self._values.failed).index(name)]
        if any(other in inputs and self._varies_by_element(other) for other in earlier):
            return True
        fields = [
            column.field,
            *(self._schema.fields.get(find_name(word, self._schema.fields) or "") for word in words),
        ]
        split = {
            find_source_column(rule.column or "", self._schema.source)
            for rule in job.source.rules
            if rule.action == "split"
        }
        return any(
            field.column in split or field.path[: len(innermost or ())] == innermost
            for field in fields
            if field
        )

    def _planned(self, column: EffectiveColumn) -> PlannedColumn:
        source = self._schema.source[column.field.column] if column.field else None
        # A delivery that lacks a listed column fails, so only inherited ones can be lacked.
        is_demanded = column.listed_as and self._pipeline.source.has_deliveries
        is_lacked = source and source.lacked_by and not is_demanded
        slot = self._values.slots[column.name]
        is_unchanged = column.type.kind is Kind.TEXT and not slot.before and not column.stored_as
        shown = None if is_unchanged else slot.shown
        return PlannedColumn(column.name, column.type, shown, source.name if source and is_lacked else None)

    def _write(
        self, position: int, layout: TargetLayout, columns: Sequence[PlannedColumn], key: Sequence[str]
    ) -> Write:
        target = self._job.targets[position]
        partition_by = self._columns(target.partition_by, "partition_by", position)
        written = tuple(column for column in columns if column.name in layout.columns)
        place = self._job.place("target", position, "table")
        for name in (*key, *partition_by):
            if name not in layout.columns:
                self._pipeline.mistake(f"{target.table} has no column `{name}` to match rows by", place)
        if not written:
            self._pipeline.mistake(
                f"{target.table} has none of this job's columns", place, "set `on_new_column: add`"
            )
        where = None
        if target.where is not None and any(map(row_columns, parsed(target.where, self._job))):
            message = f"`where` also reads the target's rows, so it cannot use `{ROW_ALIAS}`"
            self._pipeline.mistake(message, self._job.place("target", position, "where"), "use bare names")
        elif target.where is not None:
            where = self._pipeline.user_sql(
                target.where,
                self._job.place("target", position, "where"),
                lambda word: _target_column(word, layout),
                list(layout.columns),
            )
            types = {column.name: column.type for column in layout.columns.values() if not column.is_padded}
            where = replace(
                where, types={word: types[name] for word, name in where.names.items() if name in types}
            )
        return Write(target, layout, written, partition_by, where, self._tracked(position, written, key))

    def _tracked(
        self, position: int, written: Sequence[PlannedColumn], key: Sequence[str]
    ) -> tuple[str, ...]:
        target, known = self._job.targets[position], self._values.columns
        if not target.write_mode.keeps_versions:
            return ()
        listed = self._columns(target.track, "track", position, takes_variants=True)
        fixed = {*key, *(find_name(split_order(entry)[0], known) for entry in target.order_by)}
        return tuple(c.name for c in written if c.name not in fixed and (c.name in listed or not listed))

    def _check_moment(self, ordered: Sequence[str]) -> None:
        for column in (self._values.columns[name] for name in ordered):
            if column.type.kind not in (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
                message = f"a version starts at the value of `order_by`, and `{column.name}` is {column.type}"
                fix = f"list `{column.name}` under `columns` as a date or a timestamp"
                self._pipeline.mistake(message, self._job.place("target", 0, "order_by"), fix)

    def _check_system_columns(self, position: int, write: Write, *, full_refresh: bool) -> None:
        target, place = write.target, self._job.place("target", position, "mode")
        own = {*system_columns(target), *((DELETES, PRESENT) if target.write_mode.follows_changes else ())}
        own.update(HISTORY_COLUMNS if target.write_mode.keeps_versions else ())
        for name in own.intersection(self._values.columns):
            self._pipeline.mistake(
                f"the column name `{name}` is reserved in this mode", place, "choose another name"
            )
        if VALID_FROM in write.layout.added and target.write_mode.keeps_versions and not full_refresh:
            message = f"{target.table} has no `{VALID_FROM}`, so nothing tells since when its rows hold"
            self._pipeline.mistake(
                message, place, "start its history with --full-refresh, or name a new table"
            )


def _target_column(word: str, layout: TargetLayout) -> str | None:
    name = find_name(word, layout.columns)
    return layout.columns[name].name if name else None
