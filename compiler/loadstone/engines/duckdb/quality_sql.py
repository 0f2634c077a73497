"""Queries over many landed files at once, with one row for each cell.

Planning costs DuckDB more than judging a small file does. In this shape one query serves files of any
schemas, and holds each distinct conversion once. A column's `id` is its file's number times the landed width,
plus its position.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

from loadstone.core import datatypes
from loadstone.core.datatypes import DataType, Kind
from loadstone.engines.duckdb.engine import DIALECT
from loadstone.engines.duckdb.landing import TextLanding
from loadstone.model.job import Job
from loadstone.plan.misfits import drops_marks, ignores_spaces, json_null
from loadstone.plan.model import Landing
from loadstone.plan.operations import Convert, PlainNumber, Trim
from loadstone.schema.guess import CODE, CODE_AMONG_WHOLE_NUMBERS, TypeCounts
from loadstone.sql.generator import Query
from loadstone.sql.statement import Statement, StatementKind
from loadstone.sql.trees import Node, binary, call, case, cast, is_present, number, raw

BINS = 20
_LIMITS = {"most": 10, "most_formats": 50, "longest": 200}
_LONGEST_SHAPE = 60
_COUNTED = "counted"

_sql, _functions = DIALECT.sql, DIALECT.functions


@dataclass(frozen=True)
class TypedColumn:
    type: DataType
    has_marks: bool  # its numbers are text, written with the source's decimal and thousands marks
    key_part: int = 0  # its place in the key, from 1


class CellSql:
    def __init__(self, job: Job, width: int) -> None:
        """For files whose columns are named c0, c1 and so on, read with this job's options."""
        texts = {f"c{at}": f"text_{at}" for at in range(width)}
        self.landing = TextLanding(Landing(texts, {}, marks_lacking=False), _functions)
        self._expressions = DIALECT.expressions(job.place())
        self._options = job.source
        self._texts = list(texts.values())

    def records(self) -> Statement:
        """For each file: its records, and the count, lines, examples and first problem of the malformed."""
        return _sql.statement("cell_records", landed=self.landing.landed, **_LIMITS)

    def misfits(self, columns: Mapping[int, TypedColumn]) -> Statement:
        """For each column with values that do not convert: their count, lines and examples."""

        def fits(value: Node, datatype: DataType) -> Node:
            tests = [is_present(value)]
            if is_null := json_null(datatype, "given"):
                tests.append(self._expressions.condition(is_null))
            return case(*((test, number(1)) for test in tests))

        return _sql.statement(
            "cell_misfits", converted=self._converted(self._cells(columns), columns, fits), **_LIMITS
        )

    def key_faults(self, columns: Mapping[int, TypedColumn]) -> Statement:
        """For each file, the rows whose key is empty, and those whose converted key another row has."""

        def as_text(value: Node, datatype: DataType) -> Node:
            # Adding zero makes -0.0 the same key as 0.0.
            same = binary(value, "+", number("0.0")) if datatype.kind is Kind.DOUBLE else value
            return _functions.as_text(same, datatype)

        parts = range(1, max(column.key_part for column in columns.values()) + 1)
        converted = self._converted(self._cells(columns), columns, as_text)
        return _sql.statement("cell_keys", converted=converted, parts=parts, **_LIMITS)

    def count_values(self) -> Statement:
        """Keeps each column's distinct values, which the statements below read."""
        cells = self._cells(range(len(self._texts)))
        query = f"SELECT id, text, COUNT(*) AS copies FROM ({cells}) WHERE text IS NOT NULL GROUP BY ALL"
        return _sql.statement("create_work_table", table=_COUNTED, query=Query("", query))

    def measures(self) -> Statement:
        """For each column that has values: its counts and lengths, and its commonest values and formats."""
        nines = self._as_nines(call("LEFT", raw("text"), number(_LONGEST_SHAPE)), "012345678")
        return _sql.statement("cell_measures", counted=_COUNTED, nines=nines, **_LIMITS)

    def type_counts(self, unmarked: Sequence[int]) -> Statement:
        """A row for each column that has values which may convert: its id, then the fields of TypeCounts."""
        nines = self._as_nines(raw("text"), "12345678")
        cells = _sql.render("cell_candidates", counted=_COUNTED, unmarked=[*unmarked], nines=nines)
        return Statement(type_counts_query(self._options.decimal, self._options.thousands, cells))

    def twins(self, ids: Sequence[int], unmarked: Sequence[int]) -> Statement:
        """Those of these columns in which a number type would make two values one."""
        decimal = _sql.quote(self._options.decimal)
        return _sql.statement("cell_twins", counted=_COUNTED, ids=ids, unmarked=[*unmarked], decimal=decimal)

    def ranges(self, datatype: DataType, columns: Mapping[int, TypedColumn]) -> Statement:
        """For these columns of one type: the lowest and highest value, and the counts in equal bins."""
        position = "EPOCH(value)" if datatype.is_temporal else "value" if datatype.is_number else "NULL"
        return _sql.statement(
            "cell_ranges",
            converted=self._converted(f"FROM {_COUNTED}", columns, lambda value, _: value),
            position=_sql.print(cast(raw(position), "DOUBLE")),
            bins=BINS,
            **_LIMITS,
        )

    def clean(self) -> list[Statement]:
        return [Statement(f"DROP TABLE IF EXISTS {_COUNTED}", kind=StatementKind.DROP), *self.landing.clean()]

    def _cells(self, ids: Iterable[int]) -> str:
        """All files' cells at the positions of these columns."""
        width = len(self._texts)
        positions = sorted({key % width for key in ids})
        texts = [_sql.name(self._texts[position]) for position in positions]
        return _sql.render(
            "cells", scanned=self.landing.scanned, width=width, positions=positions, texts=texts
        )

    def _as_nines(self, text: Node, digits: str) -> str:
        # Several times quicker than TRANSLATE or a regular expression.
        for digit in digits:
            text = _functions.replace(text, digit, "9")
        return _sql.print(text)

    def _converted(
        self, cells: str, columns: Mapping[int, TypedColumn], result: Callable[[Node, DataType], Node]
    ) -> str:
        """The cells of these columns, with `given` (the text to convert) and `value` (the `result`)."""
        options, value = self._options, self._expressions.value
        types = dict.fromkeys(column.type for column in columns.values())
        branches = {datatype: branch for branch, datatype in enumerate(types)}
        entries = [
            {
                "id": key,
                "conversion": branches[column.type],
                "trims": ignores_spaces(column.type),
                "drops_marks": drops_marks(column.type, options, has_marks=column.has_marks),
                "key_part": column.key_part,
            }
            for key, column in columns.items()
        ]
        return _sql.render(
            "cell_values",
            cells=cells,
            columns=_sql.quote(json.dumps(entries)),
            trimmed=_sql.print(value(Trim("text"))),
            plain=_sql.print(value(PlainNumber("given", options.decimal, options.thousands))),
            values=[_sql.print(result(value(Convert("plain", each)), each)) for each in types],
        )


@lru_cache(maxsize=8)
def type_counts_query(decimal: str, thousands: str | None, cells: str | None = None) -> str:
    """Counts which types texts convert to, by the same conversions as a load.

    Takes one parameter: JSON `[{"name", "has_marks", "texts": [...], "counts": [...]}]`.
    Or, with no parameter, reads the query `cells`: name, has_marks, padded (a text) and copies.
    Gives a row for each name: the name, then the fields of TypeCounts.
    """

    def converted(column: str, datatype: DataType, *, keeps_digits: bool = False) -> Node:
        return DIALECT.conversions.convert(raw(column), Convert(column, datatype, keeps_digits=keeps_digits))

    values = {
        "trimmed": _functions.trim(raw("padded")),
        "plain": DIALECT.conversions.plain_number(raw("text"), decimal, thousands),
        "bigint": converted("number", datatypes.BIGINT),
        "double": converted("number", datatypes.DOUBLE),
        "exact_double": converted("number", datatypes.DOUBLE, keeps_digits=True),
        "is_code": _functions.matches(raw("number"), CODE),
        "is_code_among_whole_numbers": _functions.matches(raw("number"), CODE_AMONG_WHOLE_NUMBERS),
        "date": converted("text", datatypes.DATE),
        "timestamp": converted("text", datatypes.TIMESTAMP),
        "timestamptz": converted("text", datatypes.TIMESTAMPTZ),
    }
    return _sql.statement(
        "type_counts",
        cells=cells or _sql.render("sampled_cells"),
        columns=[field.name for field in fields(TypeCounts)],
        **{name: _sql.print(value) for name, value in values.items()},
    ).sql
