"""Collects a plan's steps, and the failures that they can find."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from sqlglot import exp

from loadstone.core.datatypes import TEXT, DataType
from loadstone.core.errors import Diagnostic, Place, suggest
from loadstone.core.names import SOURCE_COLUMN, free_name
from loadstone.model.divisions import zero_divisor_test
from loadstone.model.job import Job, Sql
from loadstone.model.user_sql import (
    DEFAULT,
    GRAMMARS,
    column_words,
    parse_each,
    row_columns,
    row_word,
    unsure_words,
)
from loadstone.plan.model import PROBLEM, RESERVED, Derive, SourceTraits, Step
from loadstone.plan.operations import (
    AsText,
    Choose,
    Compare,
    Condition,
    Convert,
    Failure,
    FirstPresent,
    Holds,
    NotTrue,
    Operation,
    UserSql,
    all_of,
    any_of,
    present,
)
from loadstone.schema.model import EffectiveColumn

Effect = Literal["reject", "warn", "null", "fail"]


@dataclass(frozen=True)
class Slot:
    """A value on its way through the steps, as text."""

    text: str
    is_trimmed: bool = False
    has_marks: bool = False  # numbers in it are spelled with the source's decimal and thousands marks
    failed: Condition | None = None  # an earlier step failed for it, and has said so
    before: tuple[str, ...] = ()  # what it was before the steps that can fail
    converted: DataType | None = None  # it is no text, but a value of this type already

    @property
    def shown(self) -> Operation:
        if self.converted:
            return AsText(self.text, self.converted)
        return FirstPresent((self.text, *self.before)) if self.before else self.text

    def failing(self, condition: Condition, *, before: str | None = None) -> "Slot":
        earlier = (before, *self.before) if before else self.before
        return replace(self, failed=any_of(self.failed, condition), before=earlier)


@dataclass
class Pipeline:
    job: Job
    source: SourceTraits
    taken: set[str]
    steps: list[Step] = field(default_factory=list)
    failures: list[tuple[Effect, Failure]] = field(default_factory=list)
    fatal: list[tuple[Condition, str]] = field(default_factory=list)
    filters: list[Condition] = field(default_factory=list)
    positions: list[str] = field(default_factory=list)
    mistakes: list[Diagnostic] = field(default_factory=list)
    looks_across_rows: bool = False
    # Columns that are NULL wherever their value failed, and whether they hold JSON of their type's kind.
    sifted: dict[str, bool] = field(default_factory=dict)
    types: dict[str, DataType] = field(default_factory=dict)  # of the work query's columns that are no text

    def __post_init__(self) -> None:
        self.taken |= RESERVED

    @property
    def problem(self) -> str | None:
        """The column that says why a record could not be split into fields. Then it reports nothing else."""
        return PROBLEM if self.source.may_be_malformed else None

    @property
    def is_malformed(self) -> Condition | None:
        return present(self.problem) if self.problem else None

    def unless_filtered(self, when: Condition) -> Condition:
        """It holds, and no rule so far leaves the row out."""
        filtered = any_of(*self.filters)
        return all_of(when, NotTrue(filtered) if filtered else None)

    def place_of(self, column: EffectiveColumn, *keys: str) -> Place:
        return self.job.place("columns", column.listed_as or column.name, *keys)

    def column(self, name: str) -> str:
        """A free name for a column of the work query."""
        name = free_name(name, self.taken)
        self.taken.add(name)
        return name

    def step_name(self, name: str) -> str:
        return free_name(name, {*(step.name for step in self.steps), *self._tables})

    @cached_property
    def _tables(self) -> set[str]:
        """Those that users' subqueries name. A step of that name would hide one."""
        trees = (tree for _, text, _ in self.job.expressions for tree in parsed(text, self.job))
        return {table.name.lower() for tree in trees for table in tree.find_all(exp.Table)}

    def derive(self, name: str, comment: str, columns: dict[str, Operation]) -> None:
        if columns:
            self.steps.append(Derive(self.step_name(name), comment, columns))

    def fail(
        self,
        effect: Effect,
        column: str | None,
        rule: str,
        message: str,
        when: Condition,
        misfit_of: Convert | None = None,
    ) -> None:
        self.failures.append((effect, Failure(column, rule, message, when, misfit_of)))

    def mistake(self, message: str, place: Place, fix: str = "") -> None:
        self.mistakes.append(Diagnostic(message, place, fix))

    def user_sql(
        self, text: Sql, place: Place, resolve: Callable[[str], str | None], known: list[str]
    ) -> UserSql:
        """Binds each name in a user's expression to a column of the work query."""
        names: dict[str, str] = {}
        unsure: list[str] = []
        for tree in parsed(text, self.job):
            self.looks_across_rows |= tree.find(exp.Query, exp.Window) is not None
            for word in column_words(tree):
                if column := resolve(word):
                    names[word] = column
                elif word.startswith(SOURCE_COLUMN):
                    self.mistake(f"the source has no column `{word.removeprefix(SOURCE_COLUMN)}`", place)
                elif word.lower() in known:
                    fix = "a `sql` column can read only the `sql` columns that are listed before it"
                    self.mistake(f"`{word}` is not computed yet", place, fix)
                else:
                    self.mistake(f"no column is named `{word}`", place, suggest(word.lower(), known))
            unsure += unsure_words(tree, known)
            for node in row_columns(tree):
                if (column := names.get(node.parts[1].name)) and row_word(node) not in names:
                    names[row_word(node)] = self._unshadowed(column)
        types = {word: self.types.get(column, TEXT) for word, column in names.items()}
        return UserSql(text, self.job.sql_dialect, place, names, types, tuple(dict.fromkeys(unsure)))

    def _unshadowed(self, column: str) -> str:
        """A copy of the column, under a name that no table of a subquery has."""
        copy = self.column(f"{column}__of_row")
        self.types[copy] = self.types.get(column, TEXT)
        self.derive("aliased", "The row's own value, for a subquery.", {copy: column})
        return copy

    def zero_divisor(self, sql: UserSql) -> Condition | None:
        """The rows on which this SQL divides by zero, if any can."""
        texts = {DEFAULT: sql.text} if isinstance(sql.text, str) else sql.text
        grammars = (GRAMMARS.get(dialect, sql.grammar) for dialect in texts)
        can = any(map(zero_divisor_test, parse_each(texts, sql.grammar), grammars))
        return Holds(replace(sql, tests_divisors=True)) if can else None

    def fail_zero_divisor(
        self, sql: UserSql, effect: Effect, column: str | None, rule: str, among: Condition | None = None
    ) -> Condition | None:
        """The quotient is NULL, which must not pass for an empty value."""
        if (divides := self.zero_divisor(sql)) is None:
            return None
        if spared := [*self.filters, *([NotTrue(among)] if among else [])]:
            # In order, as the divisor may raise an error on a row that it is not meant for.
            flag = self.column("_zero_divisor")
            chosen = Choose((*((each, 0) for each in spared), (divides, 1)), 0)
            self.derive("divided", "Mark the rows that divide by zero.", {flag: chosen})
            divides = Compare(flag, "=", 1)
        self.fail(effect, column, rule, "divides by zero", divides)
        return divides


def parsed(text: Sql, job: Job) -> Iterator[exp.Expr]:
    return parse_each(text, job.sql_dialect)


def words_in(text: Sql | None, job: Job) -> list[str]:
    return [] if text is None else [word for tree in parsed(text, job) for word in column_words(tree)]
