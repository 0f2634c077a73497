"""The tests that a job file may hold."""

from typing import Any

from loadstone.model.fields import ByName, Many, Model, Positive, Text, option

Rows = Many[ByName[Any]]


class Given(Model):
    short_for = "text"

    text: Text | None = option(None, "The source's text. One line that names a file stands for that file.")
    file: Text | None = option(None, "A file in the project. Beside `text`, only the name that it goes by.")


class Rejection(Model):
    line: Positive | None = option(None, "The line of the row.")
    column: Text | None = option(None, "The column that fails.")
    rule: Text | None = option(None, "The rule that it breaks, such as type, required or range.")


class JobTest(Model):
    given: Given = option(..., "What the job reads.")
    existing: Rows = option((), "The rows that the target has before.")
    tables: ByName[Rows] = option({}, "The rows of other tables that the job's references or SQL read.")
    expect: Rows | None = option(
        None, "All rows of the target afterwards, in any order. Only these columns count."
    )
    rejected: Many[Rejection] | None = option(None, "Each failure of each row that is rejected or flagged.")
