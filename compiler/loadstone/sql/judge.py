"""The judging query, and the queries that read its verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import assert_never

from loadstone.core.datatypes import TEXT
from loadstone.plan.model import (
    ERRORS,
    FATAL,
    FILE,
    FILE_NUMBER,
    FILTERED,
    LACKS,
    LINE,
    NULLED,
    RAW,
    REJECTED,
    WATERMARK,
    Derive,
    Explode,
    Open,
    Pick,
    Plan,
    PlannedColumn,
    Split,
    Step,
    text_column,
)
from loadstone.plan.operations import Constant, Operation
from loadstone.sql import trees
from loadstone.sql.expressions import Expressions
from loadstone.sql.generator import Cte, Query
from loadstone.sql.row_steps import RowSteps
from loadstone.sql.statement import Statement
from loadstone.sql.trees import STAR, Node, all_of, binary, call, is_null, is_present, select, when


@dataclass
class JudgeSql:
    plan: Plan
    expressions: Expressions
    row_steps: RowSteps

    def __post_init__(self) -> None:
        self.sql = self.expressions.sql
        self.functions = self.expressions.functions

    def query(self, landed: str) -> Query:
        ctes: list[Cte] = []
        source = landed
        for step in self.plan.steps:
            with self.expressions.refusing_at(None):
                ctes += self._step(step, source)
            source = self.sql.cte_name(step.name)
        comment = "A row with failures goes to the reject table."
        ctes.append(self.row_steps.adding("verdicts", comment, source, self._verdict().items()))
        return self.sql.query(ctes, select(self._kept_columns(), "verdicts"))

    def _step(self, step: Step, source: str) -> list[Cte]:
        match step:
            case Derive(name, comment, columns):
                values = {column: self.expressions.value(operation) for column, operation in columns.items()}
                return self.row_steps.derive(name, comment, source, values)
            case Open():
                return self.row_steps.open(step, source)
            case Pick():
                return self.row_steps.pick(step, source)
            case Explode():
                return self.row_steps.explode(step, source)
            case Split():
                return self.row_steps.split(step, source)
        assert_never(step)

    def _verdict(self) -> dict[str, Node]:
        verdict, column, text = self.plan.verdict, self.sql.column, self.sql.text
        lists = [*map(column, verdict.failures), *map(column, verdict.warnings)]
        if not lists:
            return {ERRORS: self.sql.constant(Constant(None, TEXT))}
        errors = self.functions.concat(text("["), self.functions.join_present(lists), text("]"))
        is_kept = self.is_kept()
        columns = {ERRORS: errors if is_kept is None else when(is_kept, errors)}
        if verdict.warnings and verdict.failures:
            has_failure = trees.any_of(*(is_present(column(name)) for name in verdict.failures))
            columns[REJECTED] = trees.flag(all_of(has_failure, is_kept))
        return columns

    def _kept_columns(self) -> list[Node]:
        plan, column = self.plan, self.sql.column
        names = [FILE_NUMBER] if plan.source.has_deliveries else []
        names += [LINE] if plan.source.has_lines else []
        names += [LACKS] if plan.landing.marks_lacking else []
        names += [WATERMARK] if plan.landing.watermark else []
        names += [*plan.positions, *plan.types, *plan.verdict.flags, ERRORS]
        names += [REJECTED] if plan.verdict.warnings and plan.verdict.failures else []
        texts = {name: self.expressions.value(text) for name, text in self.texts_of_bad_rows.items()}
        return [*map(column, names), *self.keep(texts)]

    @cached_property
    def texts_of_bad_rows(self) -> dict[str, Operation]:
        """Only bad rows keep these: a second copy of every value would double the work table."""
        origin: dict[str, Operation] = {FILE: FILE, RAW: RAW} if self.plan.source.has_lines else {}
        return origin | {text_column(c.name): c.text for c in self.plan.columns if c.text is not None}

    def keep(self, texts: Mapping[str, Node]) -> list[Node]:
        has_errors = is_present(self.sql.column(ERRORS))
        return [self.sql.alias(when(has_errors, text), name) for name, text in texts.items()]

    def kept(self, name: str) -> Node:
        """One of `texts_of_bad_rows`, from the judged table."""
        return self.sql.column(name)

    def shown(self, column: PlannedColumn) -> Node:
        """The text that a bad row's value was to be converted from."""
        return self.sql.column(column.name) if column.text is None else self.kept(text_column(column.name))

    def is_kept(self, table: str | None = None) -> Node | None:
        """The row is not filtered out. None where no row is."""
        return self._flag_is(FILTERED, 0, table) if FILTERED in self.plan.verdict.flags else None

    def _flag_is(self, name: str, value: int, table: str | None = None) -> Node:
        return binary(self.sql.column(name, table), "=", value)

    def is_accepted(self, table: str | None = None) -> Node | None:
        """None where every row is."""
        verdict, is_kept = self.plan.verdict, self.is_kept(table)
        if not verdict.failures:
            return is_kept
        is_good = (
            self._flag_is(REJECTED, 0, table) if verdict.warnings else is_null(self.sql.column(ERRORS, table))
        )
        return all_of(is_good, is_kept)

    def counts(self, judged: str) -> Statement:
        """One row for each file, with only the counts that this plan can raise above zero."""
        plan, column, count = self.plan, self.sql.column, self.functions.count
        verdict, accepted = plan.verdict, self.is_accepted()
        counts = {"file_number": column(FILE_NUMBER)} if plan.source.has_deliveries else {}
        counts["read"] = count(STAR)
        conditions: dict[str, Node | None] = {"accepted": accepted}
        if plan.positions:
            firsts = (binary(call("COALESCE", column(name), 0), "=", 0) for name in plan.positions)
            conditions["records"] = all_of(*firsts)
        if verdict.failures:
            conditions["rejected"] = (
                self._flag_is(REJECTED, 1) if verdict.warnings else is_present(column(ERRORS))
            )
        if verdict.warnings:
            conditions["flagged"] = all_of(accepted, is_present(column(ERRORS)))
        if FILTERED in verdict.flags:
            conditions["filtered"] = self._flag_is(FILTERED, 1)
        if NULLED in verdict.flags:
            conditions["nulled"] = all_of(accepted, self._flag_is(NULLED, 1))
        counts |= {name: count(STAR if test is None else when(test, 1)) for name, test in conditions.items()}
        if FATAL in verdict.flags:
            counts["fatal"] = call("MIN", column(FATAL))
            if plan.source.has_lines:
                counts["fatal_line"] = call("MIN", when(is_present(column(FATAL)), column(LINE)))
        if watermark := plan.landing.watermark:
            datatype = (
                watermark.convert.type if watermark.convert else plan.schema.source[watermark.column].type
            )
            counts["watermark"] = self.functions.as_text(call("MAX", column(WATERMARK)), datatype)
        query = select(
            (self.sql.alias(value, name) for name, value in counts.items()),
            judged,
            group_by=[column(FILE_NUMBER)] if plan.source.has_deliveries else [],
        )
        return self.sql.selection(
            query, "These must add up to the reader's count; the thresholds are held to them."
        )
