"""A plan's operations and conditions, as an engine's expressions."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import assert_never

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import Diagnostic, Place
from loadstone.plan import operations as op
from loadstone.sql import trees
from loadstone.sql.conversions import Conversions
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import NULL, STAR, Node, binary, call, case, negate, number, when


class Expressions:
    """One for each script, as it collects what the engine refuses, so that all refusals show at once."""

    def __init__(self, conversions: Conversions, transpiler: Transpiler, place: Place) -> None:
        self.conversions = conversions
        self.functions = conversions.functions
        self.sql = conversions.sql
        self.transpiler = transpiler
        self.refusals: list[Diagnostic] = []
        self._job_place = place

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
                return self.functions.as_text(self.user_sql(sql, is_value=True), None, wanted)
        with self.refusing_at(getattr(operation, "place", None)):
            return self._from_text(operation)
        return NULL

    def _from_text(
        self, operation: op.Clock | op.Trim | op.PlainNumber | op.Convert | op.Rewrite | op.AsText
    ) -> Node:
        match operation:
            case op.Clock(moment):
                return self.functions.clock(moment)
            case op.Trim(value):
                return self.functions.trim(self.value(value))
            case op.PlainNumber(value, decimal, thousands):
                return self.conversions.plain_number(self.value(value), decimal, thousands)
            case op.Convert():
                return self.conversions.convert_column(operation)
            case op.Rewrite():
                return self._rewrite(operation)
            case op.AsText(value, datatype):
                return self.functions.as_text(self.value(value), datatype)
        assert_never(operation)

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

    def user_sql(self, sql: op.UserSql, *, is_value: bool) -> Node:
        columns = {word: self.sql.identifier(name) for word, name in sql.names.items()}
        with self.refusing_at(sql.place):
            return self.transpiler.expression(sql.text, sql.grammar, columns, is_value=is_value)
        return NULL

    def _compare(self, comparison: op.Compare) -> Node:
        value, other = self.value(comparison.value), comparison.other
        if isinstance(other, op.Constant):
            value = self.functions.sortable(value, other.type)
        return binary(value, comparison.operator, self.value(other))

    def _rewrite(self, rewrite: op.Rewrite) -> Node:
        value, args = self.value(rewrite.value), rewrite.args
        match rewrite.action:
            case "date_replace":
                return self.conversions.reformat(self.functions.trim(value), args[0], args[1])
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
        entries = [
            (self.condition(failure.when), self.sql.text(_entry(failure))) for failure in listing.failures
        ]
        listed = self.functions.list_texts(entries) if entries else self.sql.constant(op.Constant(None, TEXT))
        if listing.problem is None:
            return listed
        problem = self.sql.column(listing.problem)
        if not listing.reports_problem:
            return when(trees.is_null(problem), listed)
        start = self.sql.text('{"column": null, "rule": "malformed", "message": ')
        malformed = self.functions.concat(start, problem, self.sql.text("}"))
        return case((trees.is_present(problem), malformed), default=listed) if entries else malformed


def not_true(condition: Node) -> Node:
    return binary(trees.flag(condition), "=", 0)


def _entry(failure: op.Failure) -> str:
    fields = {"column": failure.column, "rule": failure.rule, "message": failure.message}
    return json.dumps(fields, ensure_ascii=False)
