"""The filter, the checks and their constants, the key's demands, and the steps that give the verdict."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, time
from decimal import Decimal, InvalidOperation
from functools import partial

from loadstone.core.datatypes import FALSE_WORDS, MAX_PRECISION, TEXT, TRUE_WORDS, DataType, Kind
from loadstone.core.errors import Diagnostic, Place, listing
from loadstone.model.job import Job, Sql
from loadstone.plan.model import DELETES, FATAL, FILTERED, NULLED, Lookup, Verdict
from loadstone.plan.operations import (
    Choose,
    Compare,
    Condition,
    Constant,
    Copies,
    Failure,
    Holds,
    IsNull,
    ListFailures,
    Matches,
    Not,
    NotTrue,
    OneOf,
    Operation,
    all_of,
    any_of,
    flag,
    present,
    unless,
)
from loadstone.plan.pipeline import Effect, Pipeline, words_in
from loadstone.plan.values import ValuePlanner
from loadstone.schema.matching import find_name
from loadstone.schema.model import EffectiveColumn, Parent


def constant_mistakes(job: Job, name: str, datatype: DataType) -> Iterator[Diagnostic]:
    """The constants of a listed column that are no values of this type."""
    column = job.columns[name]
    texts = [
        ("min", column.min),
        ("max", column.max),
        *(("accepted", text) for text in column.accepted or ()),
    ]
    if datatype.kind is not Kind.VARIANT and not job.rules:
        texts.append(("value", column.value or None))
    for key, text in texts:
        try:
            if text is not None:
                typed_constant(text, datatype, column.format)
        except ValueError:
            message = f"`{text}` is no {datatype}, the type of `{name}`"
            yield Diagnostic(
                message, job.place("columns", name, key), "mend the value, or list another `type`"
            )


def typed_constant(text: str, datatype: DataType, formats: Sequence[str] = ()) -> Constant:
    """A constant of `accepted`, `min` or `max`. Raises ValueError where the text is no such value."""
    if datatype.is_text:
        return Constant(text, datatype)
    text = text.strip()
    if datatype.is_number:
        return Constant(_number(text, datatype), datatype)
    if datatype.is_temporal:
        return Constant(_moment(text, datatype.kind, formats), datatype)
    if datatype.kind is Kind.BOOLEAN and text.lower() in (*TRUE_WORDS, *FALSE_WORDS):
        return Constant("true" if text.lower() in TRUE_WORDS else "false", datatype)
    raise ValueError(text)


def _number(text: str, datatype: DataType) -> str:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError(text) from None
    if number.is_finite() and abs(number.adjusted()) < MAX_PRECISION:
        return f"{number:f}"
    if datatype.kind is Kind.DOUBLE and abs(float(number)) < float("inf"):
        return repr(float(number))
    raise ValueError(text)


def _moment(text: str, kind: Kind, formats: Sequence[str]) -> str:
    moment = _parse(text, kind, formats)
    if kind is Kind.TIMESTAMPTZ:
        try:
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).isoformat(" ")
        except OverflowError:
            raise ValueError(text) from None
    if moment.tzinfo or (kind is Kind.DATE and moment.time() != time()):
        raise ValueError(text)
    if kind is Kind.TIMESTAMP:
        return moment.isoformat(" ")
    return (moment.date() if kind is Kind.DATE else moment.time()).isoformat()


def _parse(text: str, kind: Kind, formats: Sequence[str]) -> datetime:
    for pattern in formats:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
    return datetime.fromisoformat(f"2000-01-01T{text}" if kind is Kind.TIME else text)


class CheckPlanner:
    def __init__(
        self,
        pipeline: Pipeline,
        values: ValuePlanner,
        key: Sequence[str],
        ordered: Sequence[str],
        parents: Mapping[str, Parent],
    ) -> None:
        self._parents = parents
        self._pipeline = pipeline
        self._job = pipeline.job
        self._values = values
        self._key = key
        self._ordered = ordered
        # In a history, a key has a row for each moment.
        self._moments = ordered if self._job.target.write_mode.keeps_versions else ()
        self._lists: list[str] = []
        self._flags: list[str] = []
        self._spared: list[Failure] = []
        self._copies: dict[str, Operation] = {}

    def plan(self, *, rejects_duplicate_keys: bool) -> Verdict:
        pipeline = self._pipeline
        self._mark_deletes()
        nulled = any_of(*(failure.when for failure in self._take("null")))
        self._note_fatal_failures()
        self._filter()
        for column in self._values.columns.values():
            for effect, rule, message, when in self._column_checks(column):
                pipeline.fail(effect, column.name, rule, message, when)
        self._row_checks()
        self._spare_deletes()
        pipeline.derive("compared", "Count each value's copies in this batch.", self._copies)

        columns = self._list_failures("_failures")
        warnings: dict[str, Operation] = {}
        if found := self._take("warn"):
            warnings[pipeline.column("_warnings")] = ListFailures(found, pipeline.problem)
        if nulled:
            self._flags.append(NULLED)
            columns[NULLED] = flag(nulled)
        if pipeline.fatal:
            self._flags.append(FATAL)
            columns[FATAL] = Choose(
                tuple((when, Constant(message, TEXT)) for when, message in pipeline.fatal)
            )
        pipeline.derive("checked", "List every failure of each row.", columns | warnings)
        if rejects_duplicate_keys:
            self._reject_duplicate_keys()
        return Verdict(tuple(self._lists), tuple(warnings), tuple(self._flags))

    def _mark_deletes(self) -> None:
        job, pipeline = self._job, self._pipeline
        if job.target.delete_when is not None:
            deletes = self._holds(job.target.delete_when, job.place("target", 0, "delete_when"))
            pipeline.derive(
                "marked",
                "Mark the deletes. Only their key and order must be valid.",
                {DELETES: flag(all_of(deletes, unless(self._values.failed_inputs(job.target.delete_when))))},
            )
            self._flags.append(DELETES)
            self._spare_deletes()

    def _spare_deletes(self) -> None:
        if DELETES not in self._flags:
            return
        columns, needed = self._values.columns, {*self._key, *self._ordered}
        for name in reversed(self._values.failed):  # as they are computed
            if name in needed:
                needed.update(
                    find_name(word, columns) or name
                    for word in words_in(columns[name].settings.sql, self._job)
                )
        is_no_delete, failures = Compare(DELETES, "=", 0), self._pipeline.failures
        for at, (effect, failure) in enumerate(failures):
            if failure.column not in needed and failure not in self._spared:
                failures[at] = effect, replace(failure, when=all_of(is_no_delete, failure.when))
                self._spared.append(failures[at][1])

    def _take(self, *effects: Effect) -> tuple[Failure, ...]:
        failures = self._pipeline.failures
        self._pipeline.failures = [(effect, failure) for effect, failure in failures if effect not in effects]
        return tuple(failure for effect, failure in failures if effect in effects)

    def _list_failures(self, name: str) -> dict[str, Operation]:
        failures, problem = self._take("reject", "fail"), self._pipeline.problem
        if not failures and (self._lists or not problem):
            return {}
        column = self._pipeline.column(name)
        self._lists.append(column)
        return {column: ListFailures(failures, problem, reports_problem=len(self._lists) == 1)}

    def _note_fatal_failures(self) -> None:
        pipeline = self._pipeline
        for effect, failure in pipeline.failures:
            if effect == "fail":
                message = f"{failure.column}: {failure.message}, and flatten.cast is `strict`"
                pipeline.fatal.append((pipeline.unless_filtered(failure.when), message))

    def _filter(self) -> None:
        pipeline = self._pipeline
        branches: list[tuple[Condition, Operation]] = [(condition, 1) for condition in pipeline.filters]
        otherwise = 0
        if self._job.filter is not None:
            keeps = self._holds(self._job.filter, self._job.place("filter"))
            pipeline.derive("screened", "List the failures so far.", self._list_failures("_misfits"))
            branches.append((keeps, 0))
            if self._lists:
                branches.append((all_of(present(self._lists[0]), NotTrue(Not(keeps))), 0))
            if DELETES in self._flags:  # It need have no value to decide by.
                branches.append((all_of(Compare(DELETES, "=", 1), NotTrue(Not(keeps))), 0))
            otherwise = 1
        if branches:
            if malformed := pipeline.is_malformed:
                branches.insert(0, (malformed, 0))
            self._flags.append(FILTERED)
            comment = (
                "Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead."
            )
            pipeline.derive("filtered", comment, {FILTERED: Choose(tuple(branches), otherwise)})

    @property
    def _is_kept_value(self) -> Condition | None:
        """A delete brings no value."""
        if DELETES not in self._flags:
            return self._is_kept
        return all_of(*filter(None, [self._is_kept]), Compare(DELETES, "=", 0))

    @property
    def _is_kept(self) -> Condition | None:
        return Compare(FILTERED, "=", 0) if FILTERED in self._flags else None

    def _column_checks(self, column: EffectiveColumn) -> Iterator[tuple[Effect, str, str, Condition]]:
        name, settings = column.name, column.settings
        effect = settings.on_fail
        if column.listed_as and (
            mistakes := list(constant_mistakes(self._job, column.listed_as, column.type))
        ):
            self._pipeline.mistakes += mistakes
            return
        constant = partial(typed_constant, datatype=column.type, formats=settings.format)
        if name in self._moments and name not in self._key:
            yield (
                "reject",
                "required",
                "is empty, and a version must start at some time",
                self._values.missing[name],
            )
        elif name in self._key or settings.required:
            missing = self._values.missing[name]
            if name in self._key:
                yield "reject", "required", "is empty, and a key cannot be", missing
            else:
                yield effect, "required", "is empty, but required", missing
        if settings.unique:
            copies = self._pipeline.column(f"{name}__copies")
            self._copies[copies] = Copies({name: column.type}, self._is_kept_value)
            self._pipeline.looks_across_rows = True
            repeated = all_of(present(name), Compare(copies, ">", 1))
            yield effect, "unique", "another row of this batch has the same value", repeated
        if settings.accepted is not None:
            choices = tuple(constant(text) for text in settings.accepted)
            outside = Not(OneOf(name, choices)) if choices else present(name)
            yield effect, "accepted", f"not one of the accepted values: {listing(settings.accepted)}", outside
        # As text, 10 comes before 5.
        as_text = (
            "; compared as text, so set `type`" if column.type.is_text and column.origin != "job" else ""
        )
        if settings.min is not None:
            below = Compare(name, "<", constant(settings.min))
            yield effect, "range", f"below the min of {settings.min}{as_text}", below
        if settings.max is not None:
            above = Compare(name, ">", constant(settings.max))
            yield effect, "range", f"above the max of {settings.max}{as_text}", above
        if settings.pattern is not None:
            text = name if column.type.is_text else self._values.slots[name].text
            matches = Matches(text, settings.pattern, self._pipeline.place_of(column, "pattern"))
            unmatched = all_of(present(name), Not(matches))
            yield effect, "pattern", f"does not match the pattern {settings.pattern}", unmatched
        if (parent := self._parents.get(name)) and (is_orphan := self._is_orphan(name, parent)):
            held = listing([found.name.lower() for _, found in parent.pairs])
            yield effect, "reference", f"no row of {parent.table} has this {held}", is_orphan
        if settings.check is not None:
            holds = self._holds(settings.check, self._pipeline.place_of(column, "check"), effect, name)
            others = self._values.failed_inputs(settings.check, besides=name)
            broken = all_of(present(name), Not(holds), unless(others))
            yield effect, "check", f"fails the check {_spelled(settings.check)}", broken

    def _is_orphan(self, name: str, parent: Parent) -> Condition | None:
        """A key with a NULL in it passes, as does one with a value that has failed already."""
        pipeline, own = self._pipeline, [self._values.columns.get(each) for each, _ in parent.pairs]
        if any(column is None or column.is_untyped for column in own):  # It is NULL in every row.
            return None
        found = pipeline.column(f"{name}__found")
        comment = "Look up each row's parent. Its keys are made distinct, so no row is multiplied."
        pipeline.steps.append(Lookup(pipeline.step_name(f"parent_of_{name}"), comment, parent, found))
        pipeline.looks_across_rows = True  # A join keeps no order.
        return all_of(IsNull(found), *(present(each) for each, _ in parent.pairs))

    def _row_checks(self) -> None:
        job, pipeline = self._job, self._pipeline
        for name, sql in job.checks.items():
            broken = Not(self._holds(sql, job.place("checks", name)))
            self._reject_row(sql, broken, f"fails the check {name}")
        wheres = [target.where for target in job.targets]
        for position, where in enumerate(wheres):
            if where is not None and wheres.index(where) == position:
                outside = NotTrue(self._holds(where, job.place("target", position, "where")))
                self._reject_row(where, outside, "outside the rows that this job replaces, target.where")
        if job.target.write_mode.deletes_missing_keys:
            unreadable = any_of(pipeline.is_malformed, *(self._values.failed[name] for name in self._key))
            if unreadable:
                message = "a record's key cannot be read, so `on_missing: delete` might delete its row"
                pipeline.fatal.append((all_of(unreadable, self._is_kept), message))

    def _reject_row(self, sql: Sql, when: Condition, cause: str) -> None:
        when = all_of(when, unless(self._values.failed_inputs(sql)))
        self._pipeline.fail("reject", None, "check", f"{cause}: {_spelled(sql)}", when)

    def _reject_duplicate_keys(self) -> None:
        pipeline = self._pipeline
        pipeline.looks_across_rows = True
        good = [*map(IsNull, self._lists), *filter(None, [self._is_kept])]
        is_good = all_of(*good) if good else None
        copies, failures = pipeline.column("_key_copies"), pipeline.column("_duplicates")
        types = {name: self._values.columns[name].type for name in (*self._key, *self._moments)}
        pipeline.derive("keyed", "Count the good rows that share each key.", {copies: Copies(types, is_good)})
        mend = (
            "on_duplicate is `reject`" if self._job.target.on_duplicate == "reject" else "set target.order_by"
        )
        message = f"another row has the same key ({listing(self._key)}); {mend}"
        failure = Failure(None, "duplicate_key", message, all_of(Compare(copies, ">", 1), is_good))
        pipeline.derive("deduplicated", "Reject every copy of a key.", {failures: ListFailures((failure,))})
        self._lists.append(failures)

    def _holds(self, sql: Sql, place: Place, effect: Effect = "reject", column: str | None = None) -> Holds:
        bound = self._pipeline.user_sql(sql, place, self._values.read, self._values.names)
        self._pipeline.fail_zero_divisor(bound, effect, column, "check")
        return Holds(bound)


def _spelled(sql: Sql) -> str:
    """One spelling for every engine, so that their reject tables agree."""
    text = sql if isinstance(sql, str) else sql.get("default") or next(iter(sql.values()))
    return " ".join(text.split())
