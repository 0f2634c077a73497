"""The query that counts which types a sample's values convert to, by the same conversions as a load."""

from dataclasses import fields
from functools import lru_cache

from loadstone.core import datatypes
from loadstone.engines.duckdb.engine import DIALECT
from loadstone.plan.operations import Convert
from loadstone.schema.guess import CODE, CODE_AMONG_WHOLE_NUMBERS, TypeCounts
from loadstone.sql.trees import Node, raw


@lru_cache(maxsize=8)
def type_counts_query(decimal: str, thousands: str | None, cells: str | None = None) -> str:
    """Takes one parameter: JSON `[{"name", "has_marks", "texts": [...], "counts": [...]}]`.

    Or, with no parameter, reads the query `cells`: name, has_marks, padded (a text) and copies.
    Gives a row for each name: the name, then the fields of TypeCounts.
    """
    conversions, sql = DIALECT.conversions, DIALECT.sql

    def converted(column: str, datatype: datatypes.DataType, *, keeps_digits: bool = False) -> str:
        return sql.print(
            conversions.convert(raw(column), Convert(column, datatype, keeps_digits=keeps_digits))
        )

    text: Node = raw("text")
    return sql.statement(
        "type_counts",
        cells=cells or sql.render("sampled_cells"),
        trimmed=sql.print(DIALECT.functions.trim(raw("padded"))),
        plain=sql.print(conversions.plain_number(text, decimal, thousands)),
        bigint=converted("number", datatypes.BIGINT),
        double=converted("number", datatypes.DOUBLE),
        exact_double=converted("number", datatypes.DOUBLE, keeps_digits=True),
        is_code=sql.print(DIALECT.functions.matches(raw("number"), CODE)),
        is_code_among_whole_numbers=sql.print(
            DIALECT.functions.matches(raw("number"), CODE_AMONG_WHOLE_NUMBERS)
        ),
        date=converted("text", datatypes.DATE),
        timestamp=converted("text", datatypes.TIMESTAMP),
        timestamptz=converted("text", datatypes.TIMESTAMPTZ),
        columns=[field.name for field in fields(TypeCounts)],
    ).sql
