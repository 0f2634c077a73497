"""A plan's operations and conditions, as an engine's expressions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import assert_never

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import Diagnostic, Place
from loadstone.model.job import Job
from loadstone.model.user_sql import ROW_ALIAS
from loadstone.plan import operations as op
from loadstone.sql import named, trees
from loadstone.sql.calls import Calls, Function, remark
from loadstone.sql.conversions import Conversions
from loadstone.sql.generator import WIDTH, UnsupportedError, indent
from loadstone.sql.portable.kinds import Tables
from loadstone.sql.transpiler import Reading, Transpiler
from loadstone.sql.trees import NULL, STAR, Node, binary, call, case, negate, number, raw, when

_ENTRY_WIDTH = WIDTH - 7
_PIECE = 90


class Expressions:
    """One for each script, as it collects what the engine refuses, so that all refusals show at once."""

    def __init__(self, conversions: Conversions, transpiler: Transpiler, place: Place, calls: Calls) -> None:
        self.calls = calls
        self.conversions = conversions
        self.functions = conversions.functions.calling(calls)
        self.sql = conversions.sql
        self.transpiler = transpiler
        self.refusals: list[Diagnostic] = []
        self._job_place = place
        self._translated: list[tuple[op.UserSql, Reading]] = []

    @contextmanager
    def refusing_at(self, place: Place | None) -> Iterator[None]:
        try:
            yield
        except UnsupportedError as error:
            self.refusals.append(Diagnostic(str(error), place or self._job_place, error.fix))

    def value(self, operation: op.Operation) -> Node:
        match operation:
            case str():
                return self.sql.column(operation)
            case int():
                return number(operation)
            case op.Constant():
                return self.sql.constant(operation)
            case op.Choose(branches, otherwise):
                default = None if otherwise is None else self.value(otherwise)
                tests = ((self.condition(test), self.value(then)) for test, then in branches)
                return case(*tests, default=default)
            case op.FirstPresent(values):
                return call("COALESCE", *map(self.sql.column, values))
            case op.Copies():
                return self._copies(operation)
            case op.ListFailures():
                return self._failures(operation)
            case op.Evaluate(sql, wanted):
                return self.functions.as_text(
                    self.user_sql(sql, is_value=True, as_text=wanted.is_text), None, wanted
                )
        with self.refusing_at(getattr(operation, "place", None)):
            return self._from_text(operation)
        return NULL

    def _from_text(
        self, operation: op.Clock | op.Trim | op.Amount | op.PlainNumber | op.Convert | op.Rewrite | op.AsText
    ) -> Node:
        match operation:
            case op.Clock(moment):
                return self.functions.clock(moment)
            case op.Trim(value):
                return self.trimmed(self.value(value))
            case op.Amount(value, currency):
                marked = self.calls(named.marked_amount(self.conversions, currency), self.value(value))
                return self.calls(named.signed_amount(self.conversions), marked)
            case op.PlainNumber(value):
                return self.plain_number(self.value(value), operation)
            case op.Convert(value):
                return self.converted(self.value(value), operation)
            case op.Rewrite():
                return self._rewrite(operation)
            case op.AsText(value, datatype):
                return self.functions.as_text(self.value(value), datatype)
        assert_never(operation)

    def trimmed(self, value: Node) -> Node:
        return self.calls(named.trimmed(self.functions), value)

    def plain_number(self, value: Node, marks: op.PlainNumber) -> Node:
        return self.calls(named.plain_number(self.conversions, marks), value)

    def converted(self, value: Node, convert: op.Convert) -> Node:
        function = named.conversion(self.conversions, convert)
        return self._with_formats(function, value, " or ".join(convert.formats)) if function else value

    def _with_formats(self, function: Function, value: Node, formats: str) -> Node:
        """A name cannot spell a format, and a reviewer wants to see it."""
        result = self.calls(function, value)
        return (
            remark(self.sql, result, formats) if formats and self.calls.is_called(function.name) else result
        )

    def condition(self, condition: op.Condition) -> Node:
        match condition:
            case op.IsNull(value):
                return trees.is_null(self.value(value))
            case op.Holds(sql):
                return self.user_sql(sql, is_value=False)
            case op.Compare():
                return self._compare(condition)
            case op.OneOf(value, choices):
                return self.functions.one_of(self.value(value), [*map(self.value, choices)], choices[0].type)
            case op.KindIn(value, kinds):
                found, names = self.value(value), [self.sql.text(kind.value) for kind in kinds]
                return trees.is_in(found, names) if names[1:] else binary(found, "=", names[0])
            case op.Matches(value, pattern, place):
                with self.refusing_at(place):
                    return self.functions.matches_user_pattern(self.value(value), pattern)
                return NULL
            case op.Not(inner):
                return negate(self.condition(inner))
            case op.NotTrue(inner):
                return not_true(self.condition(inner))
            case op.AllOf(conditions):
                return trees.all_of(*map(self.condition, conditions))
            case op.AnyOf(conditions):
                return trees.any_of(*map(self.condition, conditions))
        assert_never(condition)

    def user_sql(self, sql: op.UserSql, *, is_value: bool, as_text: bool = False) -> Node:
        columns = {word: self.sql.identifier(name) for word, name in sql.names.items()}
        reading = Reading(sql.types, as_text=as_text, tests_divisors=sql.tests_divisors)
        if not sql.tests_divisors:
            self._translated.append((sql, reading))
        with self.refusing_at(sql.place):
            return self.transpiler.expression(
                sql.text, sql.grammar, columns, is_value=is_value, reading=reading
            )
        return NULL

    def warnings(self, job: Job, tables: Tables) -> list[str]:
        """Where the job's SQL may mean something else on this engine. `tables` are those of its query."""
        doubts = self.transpiler.doubts
        found = [(sql.place, doubts(sql.text, sql.grammar, reading)) for sql, reading in self._translated]
        if job.source.own_query is not None:
            query = doubts(job.source.own_query, job.sql_dialect, Reading(tables=tables))
            found.append((job.place("source", "query"), query))
        for key in ("pre_sql", "post_sql"):
            for position, hook in enumerate(getattr(job, key)):
                found.append((job.place(key, position), doubts(hook, job.sql_dialect, is_script=True)))
        by_place: dict[Place, dict[str, None]] = {}
        for place, sentences in found:
            by_place.setdefault(place, {}).update(dict.fromkeys(sentences))
        fix = f"Check it there, then {self.transpiler.own_text}"
        unsure = (
            f"{sql.place}: in a subquery, `{word}` is the inner table's column if it has one, and not this "
            f"row's. Write `{ROW_ALIAS}.{word}` for the row's, or the table's name before it"
            for sql, _ in self._translated
            for word in sql.unsure
        )
        doubted = (f"{place}: {'. '.join([*said, fix])}" for place, said in by_place.items() if said)
        return [*dict.fromkeys(unsure), *doubted]

    def _compare(self, comparison: op.Compare) -> Node:
        value, other = self.value(comparison.value), comparison.other
        if isinstance(other, op.Constant):
            value = self.functions.sortable(value, other.type)
        return binary(value, comparison.operator, self.value(other))

    def _rewrite(self, rewrite: op.Rewrite) -> Node:
        value, args = self.value(rewrite.value), rewrite.args
        match rewrite.action:
            case "date_replace":
                return self._with_formats(
                    named.reformatted(self.conversions, *args), value, " to ".join(args)
                )
            case "replace":
                return self.functions.replace(value, args[0], args[1])
            case "regexp_replace":
                return self.functions.regexp_replace(value, args[0], args[1])
            case "substring":
                return self.functions.substring(value, int(args[0]), int(args[1]) if args[1:] else None)

    def _copies(self, copies: op.Copies) -> Node:
        counted = when(self.condition(copies.among), 1) if copies.among else STAR
        values = (
            self.functions.identity(self.value(name), datatype) for name, datatype in copies.values.items()
        )
        return trees.over(self.functions.count(counted), [part for parts in values for part in parts])

    def _failures(self, listing: op.ListFailures) -> Node:
        entries = [*map(self._entry, listing.failures)]
        listed = (
            self.functions.list_entries(entries) if entries else self.sql.constant(op.Constant(None, TEXT))
        )
        if listing.problem is None:
            return listed
        problem = self.sql.column(listing.problem)
        if not listing.reports_problem:
            return self.sql.phrase("CASE WHEN {} IS NULL THEN {} END", problem, listed)
        malformed = self.calls(named.malformed(self.functions), problem)
        if not entries:
            return malformed
        return self.sql.phrase("COALESCE({}, {})", malformed, listed)

    def _entry(self, failure: op.Failure) -> Node:
        """The failure as `_errors` lists it, or NULL. It takes one line, where that can hold it."""
        function, texts = named.failure_call(self.functions, failure)
        if self.calls.is_called(function.name):
            entry = self.calls(function, *map(self.in_pieces, texts))
        else:
            entry = self.sql.text(named.entry(failure))
        holds, then = self.sql.print(self.condition(failure.when)), self.sql.print(entry)
        line = f"CASE WHEN {holds} THEN {then} END"
        is_short = len(line) <= _ENTRY_WIDTH and "\n" not in line
        return raw(line if is_short else f"CASE WHEN {indent(holds)}\n  THEN {then} END")

    def in_pieces(self, text: str) -> Node:
        """A long text is joined from literals that each fit a line."""
        pieces = re.findall(rf"(?s).{{1,{_PIECE}}}(?: |\Z)|.{{1,{_PIECE}}}", text)
        return self.functions.concat(*map(self.sql.text, pieces or [""]))


def not_true(condition: Node) -> Node:
    return binary(trees.flag(condition), "=", 0)
