"""What an engine refuses of a job that can be told without its schema, and so before anything runs."""

from loadstone.core.datatypes import TEXT
from loadstone.core.errors import Diagnostic
from loadstone.model.job import Job
from loadstone.plan.checks import constant_mistakes
from loadstone.plan.operations import Convert, Matches, Rewrite, UserSql
from loadstone.plan.rules import strftime_pattern
from loadstone.sql.dialect import Dialect
from loadstone.sql.hooks import compile_hooks
from loadstone.sql.ledger import SCHEMA


def refusals(job: Job, dialect: Dialect) -> list[Diagnostic]:
    expressions = dialect.expressions(job.place())
    for keys, text, is_value in job.expressions:
        expressions.user_sql(UserSql(text, job.sql_dialect, job.place(*keys), {}), is_value=is_value)
    if job.source.own_query is not None:
        with expressions.refusing_at(job.place("source", "query")):
            dialect.transpiler.query(job.source.own_query, job.sql_dialect)
    compile_hooks(job, expressions, "pre_sql", "post_sql")
    mistakes: list[Diagnostic] = []
    for name, column in job.columns.items():
        if column.pattern is not None:
            expressions.condition(Matches(name, column.pattern, job.place("columns", name, "pattern")))
        if column.format and column.type:
            expressions.value(
                Convert(name, column.type, column.format, place=job.place("columns", name, "format"))
            )
        mistakes += constant_mistakes(job, name, column.type or TEXT)
    written = {("target", position, "table"): target.table for position, target in enumerate(job.targets)}
    for keys, table in (*written.items(), (("rejects", "table"), job.rejects.table)):
        if table and (table.schema or "").lower() == SCHEMA:
            message = f"the schema {SCHEMA} holds Loadstone's own record"
            mistakes.append(Diagnostic(message, job.place(*keys), "load into another schema"))
    for keys, rule in job.all_rules:
        if rule.action in ("date_replace", "regexp_replace"):
            args = tuple(map(strftime_pattern, rule.args)) if rule.action == "date_replace" else rule.args
            expressions.value(Rewrite("value", rule.action, args, job.place(*keys, "args")))
    return [*mistakes, *expressions.refusals]
