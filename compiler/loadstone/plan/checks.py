"""The filter, the checks and the key's demands, and the steps that turn them into a verdict."""

from collections.abc import Iterator, Sequence
from functools import partial

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import Place, listing
from loadstone.model.job import Sql
from loadstone.plan.constants import constant_mistakes, typed_constant
from loadstone.plan.model import FATAL, FILTERED, NULLED, PROBLEM, Verdict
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
from loadstone.plan.pipeline import Effect, Pipeline
from loadstone.plan.values import ValuePlanner
from loadstone.schema.model import EffectiveColumn


class CheckPlanner:
    def __init__(self, pipeline: Pipeline, values: ValuePlanner, key: Sequence[str]) -> None:
        self._pipeline = pipeline
        self._job = pipeline.job
        self._values = values
        self._key = key
        self._lists: list[str] = []
        self._flags: list[str] = []
        self._copies: dict[str, Operation] = {}

    def plan(self, *, rejects_duplicate_keys: bool) -> Verdict:
        pipeline = self._pipeline
        nulled = any_of(*(failure.when for failure in self._take("null")))
        self._note_fatal_failures()
        self._filter()
        for column in self._values.columns.values():
            for effect, rule, message, when in self._column_checks(column):
                pipeline.fail(effect, column.name, rule, message, when)
        self._row_checks()
        pipeline.derive("compared", "Count each value's copies in this batch.", self._copies)

        columns = self._list_failures("_failures")
        warnings: dict[str, Operation] = {}
        if found := self._take("warn"):
            warnings[pipeline.column("_warnings")] = ListFailures(found, self._problem)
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

    def _take(self, *effects: Effect) -> tuple[Failure, ...]:
        failures = self._pipeline.failures
        self._pipeline.failures = [(effect, failure) for effect, failure in failures if effect not in effects]
        return tuple(failure for effect, failure in failures if effect in effects)

    @property
    def _problem(self) -> str | None:
        return PROBLEM if self._pipeline.source.may_be_malformed else None

    def _list_failures(self, name: str) -> dict[str, Operation]:
        failures = self._take("reject", "fail")
        if not failures and (self._lists or not self._problem):
            return {}
        column = self._pipeline.column(name)
        self._lists.append(column)
        return {column: ListFailures(failures, self._problem, reports_problem=len(self._lists) == 1)}

    def _note_fatal_failures(self) -> None:
        pipeline = self._pipeline
        filtered = any_of(*pipeline.filters)
        for effect, failure in pipeline.failures:
            if effect == "fail":
                when = all_of(failure.when, NotTrue(filtered) if filtered else None)
                pipeline.fatal.append(
                    (when, f"{failure.column}: {failure.message}, and flatten.cast is `strict`")
                )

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
            otherwise = 1
        if branches:
            if malformed := unless(pipeline.is_whole):
                branches.insert(0, (malformed, 0))
            self._flags.append(FILTERED)
            comment = (
                "Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead."
            )
            pipeline.derive("filtered", comment, {FILTERED: Choose(tuple(branches), otherwise)})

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
        if name in self._key or settings.required:
            missing = self._values.missing[name]
            if name in self._key:
                yield "reject", "required", "is empty, and a key cannot be", missing
            else:
                yield effect, "required", "is empty, but required", missing
        if settings.unique:
            copies = self._pipeline.column(f"{name}__copies")
            self._copies[copies] = Copies({name: column.type}, self._is_kept)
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
            matches = Matches(text, settings.pattern, self._place(column, "pattern"))
            yield (
                effect,
                "pattern",
                f"does not match the pattern {settings.pattern}",
                all_of(present(name), Not(matches)),
            )
        if settings.check is not None:
            holds = self._holds(settings.check, self._place(column, "check"))
            others = self._values.failed_inputs(settings.check, besides=name)
            yield (
                effect,
                "check",
                f"fails the check {_spelled(settings.check)}",
                all_of(present(name), Not(holds), unless(others)),
            )

    def _row_checks(self) -> None:
        job, pipeline = self._job, self._pipeline
        for name, sql in job.checks.items():
            when = all_of(
                Not(self._holds(sql, job.place("checks", name))), unless(self._values.failed_inputs(sql))
            )
            pipeline.fail("reject", None, "check", f"fails the check {name}: {_spelled(sql)}", when)
        wheres = [target.where for target in job.targets]
        for position, where in enumerate(wheres):
            if where is not None and wheres.index(where) == position:
                outside = NotTrue(self._holds(where, job.place("target", position, "where")))
                message = f"outside the rows that this job replaces, target.where: {_spelled(where)}"
                pipeline.fail(
                    "reject",
                    None,
                    "check",
                    message,
                    all_of(outside, unless(self._values.failed_inputs(where))),
                )
        if job.target.write_mode.deletes_missing_keys:
            unreadable = any_of(unless(pipeline.is_whole), *(self._values.failed[name] for name in self._key))
            if unreadable:
                message = "a record's key cannot be read, so `on_missing: delete` might delete its row"
                pipeline.fatal.append((all_of(unreadable, self._is_kept), message))

    def _reject_duplicate_keys(self) -> None:
        pipeline = self._pipeline
        pipeline.looks_across_rows = True
        good = [*map(IsNull, self._lists), *filter(None, [self._is_kept])]
        is_good = all_of(*good) if good else None
        copies, failures = pipeline.column("_key_copies"), pipeline.column("_duplicates")
        types = {name: self._values.columns[name].type for name in self._key}
        pipeline.derive("keyed", "Count the good rows that share each key.", {copies: Copies(types, is_good)})
        mend = (
            "on_duplicate is `reject`" if self._job.target.on_duplicate == "reject" else "set target.order_by"
        )
        message = f"another row has the same key ({listing(self._key)}); {mend}"
        failure = Failure(None, "duplicate_key", message, all_of(Compare(copies, ">", 1), is_good))
        pipeline.derive("deduplicated", "Reject every copy of a key.", {failures: ListFailures((failure,))})
        self._lists.append(failures)

    def _holds(self, sql: Sql, place: Place) -> Holds:
        return Holds(self._pipeline.user_sql(sql, place, self._values.read, self._values.names))

    def _place(self, column: EffectiveColumn, key: str) -> Place:
        return self._job.place("columns", column.listed_as or column.name, key)


def _spelled(sql: Sql) -> str:
    """One spelling for every engine, so that their reject tables agree."""
    text = sql if isinstance(sql, str) else sql.get("default") or next(iter(sql.values()))
    return " ".join(text.split())
