"""Reads judged rows back from their work table, for people to see."""

from loadstone.plan.model import ERRORS, FILE_NUMBER, LINE, RAW, REJECTED, Plan
from loadstone.sql.dialect import Dialect
from loadstone.sql.statement import Statement
from loadstone.sql.trees import call


def first_judged(plan: Plan, dialect: Dialect, rows: int) -> Statement:
    """Each row's place and verdict, and its values as text in `c0`, `c1`..."""
    sql, verdict = dialect.sql, plan.verdict
    names = [ERRORS, *verdict.flags, *([REJECTED] if verdict.warnings and verdict.failures else [])]
    expressions = dialect.expressions(plan.job.place())
    judge = dialect.judge(plan, expressions, dialect.row_steps)
    source, columns = dialect.landing(plan, expressions).judged, [*map(sql.column, names)]
    if plan.source.has_lines:
        columns += [sql.column(FILE_NUMBER), sql.column(LINE), sql.alias(judge.kept(RAW), RAW)]
        source += f" ORDER BY {', '.join(map(sql.name, (FILE_NUMBER, LINE, *plan.positions)))}"
    for position, column in enumerate(plan.columns):
        text = dialect.functions.as_text(sql.column(column.name), column.type)
        if column.text is not None:
            text = call("COALESCE", text, judge.shown(column))
        columns.append(sql.alias(text, f"c{position}"))
    return sql.statement("first_rows", ctes="", columns=map(sql.print, columns), source=source, rows=rows)
