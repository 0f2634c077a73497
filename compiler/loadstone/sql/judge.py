"""The judging query, and the queries that read its verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import assert_never

from loadstone.core.datatypes import TEXT, DataType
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
    Lookup,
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
from loadstone.sql.generator import Cte
from loadstone.sql.row_steps import RowSteps
from loadstone.sql.statement import Statement
from loadstone.sql.trees import STAR, Node, all_of, binary, call, is_null, is_present, select, when


@dataclass
class JudgeSql:
    plan: Plan
    expressions: Expressions
    row_steps: type[RowSteps]

    def __post_init__(self) -> None:
        self.sql = self.expressions.sql
        self.functions = self.expressions.functions

    def query(self, landed: str) -> tuple[list[Cte], Node]:
        """Each CTE adds columns to the one before it."""
        steps, ctes, source = self.row_steps(self.expressions), list[Cte](), landed
        steps.require(self.plan)
        for step in self.plan.steps:
            with self.expressions.refusing_at(None):
                ctes += self._step(steps, step, source)
            source = self.sql.name(step.name)
        verdict = (self.sql.alias(value, name) for name, value in self._verdict().items())
        ctes.append(Cte("verdicts", "", select([STAR, *verdict], source)))
        return ctes, select(self._kept_columns(), "verdicts", stacked=True)

    def _step(self, steps: RowSteps, step: Step, source: str) -> list[Cte]:
        match step:
            case Derive(name, comment, columns):
                values = {column: self.expressions.value(operation) for column, operation in columns.items()}
                return steps.derive(name, comment, source, values)
            case Open():
                return steps.open(step, source)
            case Pick():
                return steps.pick(step, source)
            case Explode():
                return steps.explode(step, source)
            case Split():
                return steps.split(step, source)
            case Lookup():
                return steps.lookup(step, source, self.plan.types)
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
        plan = self.plan
        names = [FILE_NUMBER] if plan.source.has_deliveries else []
        names += [FILE] if plan.keeps_lines else []
        names += [LINE] if plan.source.has_lines else []
        names += [LACKS] if plan.landing.marks_lacking else []
        names += [WATERMARK] if plan.landing.watermark else []
        names += [*plan.positions, *plan.totals.values(), *plan.verdict.flags, ERRORS]
        names += [REJECTED] if plan.verdict.warnings and plan.verdict.failures else []
        texts = {name: self.expressions.value(text) for name, text in self.texts_of_bad_rows.items()}
        return self.keep(names, texts)

    @cached_property
    def texts_of_bad_rows(self) -> dict[str, Operation]:
        """Only bad rows keep these: a second copy of every value would double the work table."""
        names = [RAW] if self.plan.keeps_lines else [FILE, RAW] if self.plan.source.has_lines else []
        origin: dict[str, Operation] = {name: name for name in names}
        return origin | {text_column(c.name): c.text for c in self.plan.columns if c.text is not None}

    def keep(self, names: Sequence[str], texts: Mapping[str, Node]) -> list[Node]:
        """The judged table's columns: these, each column's value, and a bad row's texts."""
        sql, has_errors = self.sql, is_present(self.sql.column(ERRORS))
        kept = {name: sql.alias(when(has_errors, text), name) for name, text in texts.items()}
        rows = [[*map(sql.column, names)], [kept[name] for name in (FILE, RAW) if name in kept]]
        for name in self.plan.types:
            rows.append([sql.column(name), *filter(None, [kept.get(text_column(name))])])
        return [sql.row(row) for row in rows if row]

    def kept(self, name: str) -> Node:
        """A bad row's text, from the judged table."""
        return self.sql.column(name)

    def laid_out(self, shown: Sequence[Node]) -> Sequence[Node]:
        """The lines that select these."""
        return shown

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

    def watermark_text(self, value: Node, datatype: DataType | None) -> Node:
        return self.functions.as_text(value, datatype)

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
                # Of several causes, the first line may be another's.
                is_one_cause = binary(call("MIN", column(FATAL)), "=", call("MAX", column(FATAL)))
                first = call("MIN", when(is_present(column(FATAL)), column(LINE)))
                counts["fatal_line"] = when(is_one_cause, first)
        for position, summand in enumerate(map(column, plan.totals.values())):
            # The rows that one record gives share its value.
            is_first = conditions.get("records")
            total = call("SUM", summand if is_first is None else when(is_first, summand))
            counts[f"total_{position}"] = trees.cast(total, self.sql.type_name(TEXT))
        if watermark := plan.landing.watermark:
            datatype = (
                watermark.convert.type if watermark.convert else plan.schema.source[watermark.column].type
            )
            counts["watermark"] = self.watermark_text(call("MAX", column(WATERMARK)), datatype)
        columns = [self.sql.alias(value, name) for name, value in counts.items()]
        files = [column(FILE_NUMBER)] if plan.source.has_deliveries else []
        comment = "These must add up to the reader's count; the thresholds are held to them."
        if plan.positions or plan.totals or plan.landing.watermark:
            return self.sql.selection(select(columns, judged, group_by=files), comment)
        words: list[str] = [word for word in ("flagged", "filtered", "nulled", "fatal") if word in counts]
        words += [] if verdict.failures else ["unchecked"]
        name = "_".join(["count_verdicts", *words, *([] if files else ["of_table"])])
        return self.expressions.calls.query(
            name, comment, lambda table: select(columns, table, group_by=files), judged
        )
