"""Rules: each one rewrites a value's text, filters rows, splits them or fails the job."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import Place, suggest
from loadstone.model.job import Rule
from loadstone.plan.model import Split
from loadstone.plan.operations import (
    Choose,
    Clock,
    Condition,
    Constant,
    Evaluate,
    Holds,
    IsNull,
    Not,
    NotTrue,
    Operation,
    Rewrite,
    all_of,
    any_of,
    present,
    unless,
)
from loadstone.plan.pipeline import Pipeline, Slot, words_in

_CLOCKS: dict[str, Literal["today", "yesterday", "now"]] = {
    "$today": "today",
    "$yesterday": "yesterday",
    "$now": "now",
}


@dataclass(frozen=True)
class RuleScope:
    """The values that rules can see and change."""

    find: Callable[[str], str | None]  # a value's name, from the user's word for it
    get: Callable[[str], Slot]
    set: Callable[[str, Slot], None]
    read: Callable[[str], str | None]  # the column that a word means in SQL
    names: list[str]


class RulePlanner:
    def __init__(self, pipeline: Pipeline, scope: RuleScope, rule: Rule, keys: tuple[str | int, ...]) -> None:
        self._pipeline = pipeline
        self._scope = scope
        self._rule = rule
        self._keys = keys
        self._title = f"rule `{rule.name}`" if rule.name else f"rule {int(keys[-1]) + 1} of {self._list}"
        self._when: Condition | None = None
        self._undecided: Condition | None = None  # `when` divides by zero
        if rule.when is not None:
            when = pipeline.user_sql(rule.when, self._place("when"), scope.read, scope.names)
            self._when = Holds(when)
            self._undecided = pipeline.fail_zero_divisor(when, "reject", None, "rule")

    @property
    def _list(self) -> str:
        return ".".join(map(str, self._keys[:-1]))

    def _place(self, key: str) -> Place:
        return self._pipeline.job.place(*self._keys, key)

    def plan(self) -> None:
        rule = self._rule
        name = self._scope.find(rule.column) if rule.column else None
        if rule.column and name is None:
            fix = suggest(rule.column.lower(), self._scope.names)
            self._pipeline.mistake(f"no column is named `{rule.column}`", self._place("column"), fix)
        elif rule.acts_on_rows:
            self._judge_row(name)
        elif name and rule.action == "split":
            self._split(name)
        elif name:
            self._rewrite(name)

    def _judge_row(self, name: str | None) -> None:
        pipeline, when = self._pipeline, self._when
        if when is None:
            return
        if self._rule.action == "skip":
            pipeline.filters.append(when)
        elif self._rule.action == "keep":
            # A value that an earlier rule could not rewrite is NULL: that row is rejected, not filtered.
            names = filter(None, map(self._scope.find, words_in(self._rule.when, pipeline.job)))
            failed = any_of(*(self._scope.get(name).failed for name in dict.fromkeys(names)), self._undecided)
            pipeline.filters += (
                [Not(when), all_of(NotTrue(when), unless(failed))] if failed else [NotTrue(when)]
            )
        else:
            matches = pipeline.unless_filtered(when)
            pipeline.fail("reject", name, "rule", f"matches {self._title}, which fails the job", matches)
            pipeline.fatal.append((matches, f"a row matches {self._title}, whose action is `fail`"))

    def _rewrite(self, name: str) -> None:
        slot, rule = self._scope.get(name), self._rule
        result = self._pipeline.column(f"{name}__{rule.action}")
        operation = self._operation(slot)
        self._derive(f"{rule.action} on {name}", result, self._where_it_applies(operation, slot))
        changed = replace(slot, text=result, is_trimmed=False)
        if isinstance(operation, Evaluate) and (
            divides := self._pipeline.fail_zero_divisor(operation.sql, "reject", name, "rule", self._when)
        ):
            changed = changed.failing(divides, before=slot.text)
        if rule.action == "date_replace":
            unmatched = all_of(present(slot.text), IsNull(result), self._when)
            message = f"does not match {rule.args[0]}, the input pattern of {self._title}"
            self._pipeline.fail("reject", name, "rule", message, unmatched)
            changed = changed.failing(unmatched, before=slot.text)
        self._scope.set(name, changed)

    def _operation(self, slot: Slot) -> Operation:
        action, args = self._rule.action, self._rule.args
        if action == "date_replace":
            args = tuple(strftime_pattern(pattern) for pattern in args)
        if action in ("date_replace", "replace", "regexp_replace", "substring"):
            return Rewrite(slot.text, action, args, self._place("args"))
        if action == "sql":
            sql = self._pipeline.user_sql(args[0], self._place("args"), self._scope.read, self._scope.names)
            return Evaluate(sql, TEXT)
        return _value(args[0])

    def _split(self, name: str) -> None:
        pipeline, slot = self._pipeline, self._scope.get(name)
        whole = slot.text
        if self._when:
            whole = pipeline.column(f"{name}__whole")
            self._derive(f"the values of {name} to split", whole, Choose(((self._when, slot.text),)))
        piece, position = pipeline.column(f"{name}__piece"), pipeline.column(f"{name}__position")
        comment = f"{self._title.capitalize()}: a row for each piece of {name}."
        trim = pipeline.job.source.trim
        pipeline.steps.append(
            Split(pipeline.step_name("pieces"), comment, whole, self._rule.args[0], trim, piece, position)
        )
        pipeline.positions.append(position)
        result = piece
        if self._when:
            result = pipeline.column(f"{name}__split")
            self._derive(
                f"the other values of {name} stay whole", result, self._where_it_applies(piece, slot)
            )
        self._scope.set(name, replace(slot, text=result, is_trimmed=trim and not self._when))

    def _where_it_applies(self, operation: Operation, slot: Slot) -> Operation:
        if self._when is None:
            return operation
        has_else = "otherwise" in self._rule.model_fields_set
        return Choose(((self._when, operation),), _value(self._rule.otherwise) if has_else else slot.text)

    def _derive(self, comment: str, name: str, operation: Operation) -> None:
        step = f"{self._list.replace('.', '_').removesuffix('s')}_{int(self._keys[-1]) + 1}"
        self._pipeline.derive(
            step, f"{self._title[0].upper()}{self._title[1:]}: {comment}.", {name: operation}
        )


def _value(text: str | None) -> Operation:
    return Clock(_CLOCKS[text]) if text in _CLOCKS else Constant(text, TEXT)


def strftime_pattern(pattern: str) -> str:
    """MySQL's %i and %s, as strftime spells them."""
    return "%%".join(part.replace("%i", "%M").replace("%s", "%S") for part in pattern.split("%%"))
