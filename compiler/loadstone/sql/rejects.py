"""Reads rejected and judged rows back, to count them and for people to see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from loadstone.core.datatypes import TEXT
from loadstone.core.names import TableName
from loadstone.plan.model import ERRORS, FILE, FILE_NUMBER, LINE, RAW, RESOLVED_BY, Plan
from loadstone.schema.targets import ExistingTable
from loadstone.sql.dialect import Dialect
from loadstone.sql.statement import Statement
from loadstone.sql.trees import STAR, Node, all_of, binary, call, is_present, number, select


def count_errors(dialect: Dialect, table: TableName, job: str, run_id: str) -> Statement:
    """Each distinct list of errors, with its number of rows. Messages hold no values, so there are few."""
    sql = dialect.sql
    columns = [sql.alias(sql.column(ERRORS), "errors"), sql.alias(dialect.functions.count(STAR), "rows")]
    return sql.selection(
        select(columns, sql.table(table), _of_run(dialect, job, run_id), [sql.column(ERRORS)])
    )


def count_closed(dialect: Dialect, table: TableName, job: str, run_id: str) -> Statement:
    """The `rows` of a run that another has closed."""
    sql = dialect.sql
    where = all_of(_of_run(dialect, job, run_id), binary(sql.column(RESOLVED_BY), "<>", sql.text(run_id)))
    return sql.selection(select([sql.alias(dialect.functions.count(STAR), "rows")], sql.table(table), where))


def count_errors_by_file(dialect: Dialect, plan: Plan) -> Statement:
    """The same from the judged rows, with `file_number` where they come from files."""
    sql, errors = dialect.sql, dialect.sql.column(ERRORS)
    files = [sql.column(FILE_NUMBER)] if plan.source.has_deliveries else []
    columns = [sql.alias(errors, "errors"), sql.alias(dialect.functions.count(STAR), "rows")]
    columns += [sql.alias(file, "file_number") for file in files]
    judged = dialect.sql_of(plan).landing.judged
    return sql.selection(select(columns, judged, is_present(errors), [errors, *files]))


@dataclass(frozen=True)
class BadRows:
    """Rows with errors, in a reject table or on their way to it."""

    dialect: Dialect
    table: str
    where: Node | None
    text: Callable[[str], Node | None]  # by a reject table's column name; None where there is no such column

    def first(self, column: str, error: str, rows: int) -> Statement:
        """The `value` and file of some rows whose errors hold the text `error`."""
        sql, value, file = self.dialect.sql, self.text(column), self.text(FILE)
        assert value is not None
        has_error = self.dialect.functions.contains(sql.column(ERRORS), sql.text(error))
        columns = [sql.alias(value, "value"), *([] if file is None else [sql.alias(file, FILE)])]
        source = f"{self.table} WHERE {sql.print(all_of(self.where, has_error, is_present(value)))}"
        return sql.statement("first_rows", ctes="", columns=map(sql.print, columns), source=source, rows=rows)


def kept_rows(dialect: Dialect, table: TableName, job: str, run_id: str, existing: ExistingTable) -> BadRows:
    def text(name: str) -> Node | None:
        return dialect.sql.column(found.name) if (found := existing.find(name)) else None

    return BadRows(dialect, dialect.sql.table(table), _of_run(dialect, job, run_id), text)


def judged_rows(dialect: Dialect, plan: Plan, file_number: int) -> BadRows:
    own = dialect.sql_of(plan)
    judge = own.judge

    def text(name: str) -> Node | None:
        if name in (FILE, RAW):
            return judge.kept(name) if plan.source.has_lines else None
        return next((judge.shown(column) for column in plan.columns if column.name == name), None)

    where = (
        binary(dialect.sql.column(FILE_NUMBER), "=", number(file_number))
        if plan.source.has_deliveries
        else None
    )
    return BadRows(dialect, own.landing.judged, where, text)


def read_all_rejects(
    dialect: Dialect, table: TableName, job: str, run_id: str, columns: Sequence[str]
) -> Statement:
    """In the order of their files and lines."""
    sql = dialect.sql
    query = select(map(sql.column, columns), sql.table(table), _of_run(dialect, job, run_id))
    return sql.selection(sql.phrase("{}\nORDER BY {}, {}", query, sql.column(FILE), sql.column(LINE)))


def first_rejects(
    dialect: Dialect, table: TableName, job: str, run_id: str, columns: Sequence[str], rows: int
) -> Statement:
    """By file and line, with these columns as `c0`, `c1`..."""
    sql = dialect.sql
    values = (sql.print(sql.alias(sql.column(name), f"c{at}")) for at, name in enumerate(columns))
    where, order = sql.print(_of_run(dialect, job, run_id)), f"{sql.name(FILE)}, {sql.name(LINE)}"
    source = f"{sql.table(table)} WHERE {where} ORDER BY {order}"
    return sql.statement("first_rows", ctes="", columns=values, source=source, rows=rows)


def _of_run(dialect: Dialect, job: str, run_id: str) -> Node:
    sql = dialect.sql
    return all_of(
        *(
            dialect.functions.same(sql.column(name), sql.text(text), TEXT)
            for name, text in (("_run_id", run_id), ("_job", job))
        )
    )


def first_judged(plan: Plan, dialect: Dialect, rows: int) -> Statement:
    """Each row's place and verdict, and its values as text in `c0`, `c1`..."""
    sql, verdict = dialect.sql, plan.verdict
    names = verdict.columns
    own = dialect.sql_of(plan)
    judge = own.judge
    source, columns = own.landing.judged, [*map(sql.column, names)]
    if plan.source.has_lines:
        columns += [sql.column(FILE_NUMBER), sql.column(LINE), sql.alias(judge.kept(RAW), RAW)]
        source += f" ORDER BY {', '.join(map(sql.name, (FILE_NUMBER, LINE, *plan.positions)))}"
    for position, column in enumerate(plan.columns):
        text = dialect.functions.as_text(sql.column(column.name), column.type)
        if column.text is not None:
            text = call("COALESCE", text, judge.shown(column))
        columns.append(sql.alias(text, f"c{position}"))
    return sql.statement("first_rows", ctes="", columns=map(sql.print, columns), source=source, rows=rows)
