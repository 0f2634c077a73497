"""Mistakes within one value of a job: SQL, regular expressions, date patterns, reading marks and rules."""

import re
import warnings
from collections.abc import Iterator

from loadstone.core.advice import setting
from loadstone.core.datatypes import ISO
from loadstone.core.errors import KeyPath, Mistake, spell_key
from loadstone.model.job import Job, Rule, Sql
from loadstone.model.reading import ReadOptions
from loadstone.model.user_sql import GRAMMARS, SqlKind, sql_fault
from loadstone.readers.formats import FORMATS

_DIRECTIVES = "YymdHIMSfpbBzjaA%"
_RULE_DIRECTIVES = _DIRECTIVES + "is"
# What a pattern may read only once, and the directives that read it.
_FIELDS = {"year": "Yy", "month": "mbBj", "day": "dj", "hour": "HI", "minute": "Mi", "second": "Ss"}
_MARKS = {"separator": ";", "quotechar": "'", "escapechar": "\\", "decimal": ",", "thousands": ","}
NOT_FOR_FIXED = (
    *("separator", "quotechar", "escapechar", "doublequote", "skipinitialspace", "unnamed_fields"),
    *("worksheet", "merged_cells", "records"),
)
# Directives, those of which they need one, and the fix.
_COMPANIONS = (
    ("I", "p", "add %p for AM and PM, or use %H for hours up to 23"),
    ("p", "I", "use %I for the hour"),
    ("Mi", "HISs", "%M is the minute, and %m the month"),
    ("d", "mbB", "%m is the month, and %M the minute"),
)


def value_mistakes(job: Job) -> Iterator[Mistake]:
    for path, sql, kind in _user_sql(job):
        yield from _sql_mistakes(path, sql, kind, job.sql_dialect)
    yield from reading_mistakes(job.source)
    for name, column in job.columns.items():
        if column.pattern is not None:
            yield from regex_mistakes(("columns", name, "pattern"), column.pattern)
        for position, pattern in enumerate(column.format):
            yield from date_format_mistakes(("columns", name, "format", position), pattern)
    for position, target in enumerate(job.targets):
        for entry in target.order_by:
            if not entry.strip() or re.search(r",|\w\(|\snulls\s+(first|last)", entry, re.IGNORECASE):
                yield Mistake(
                    ("target", position, "order_by"),
                    f"`{entry}` in `order_by` is not a column with an optional `asc` or `desc`",
                    "write a list such as [updated_at, version desc]; compute the rest in a `sql` column",
                )


def _user_sql(job: Job) -> Iterator[tuple[KeyPath, Sql | None, SqlKind]]:
    yield ("source", "query"), job.source.own_query, "query"
    for path, sql, _ in job.expressions:
        yield path, sql, "expression"
    for key, scripts in (("pre_sql", job.pre_sql), ("post_sql", job.post_sql)):
        for position, script in enumerate(scripts):
            yield (key, position), script, "statements"


def _sql_mistakes(path: KeyPath, sql: Sql | None, kind: SqlKind, grammar: str) -> Iterator[Mistake]:
    if isinstance(sql, dict):
        for dialect, text in sql.items():
            yield from _sql_mistakes((*path, dialect), text, kind, GRAMMARS.get(dialect, grammar))
    elif sql is not None and (fault := sql_fault(sql, grammar, kind)):
        yield Mistake(path, f"{spell_key(path)} {fault[0]}", fault[1])


def reading_mistakes(options: ReadOptions) -> Iterator[Mistake]:
    if options.encoding is not None:
        try:
            "a".encode(options.encoding)
        except (LookupError, UnicodeError):
            message = f"unknown encoding `{options.encoding}`"
            yield Mistake(
                ("source", "encoding"), message, "use a name such as utf-8, utf-16, cp1252 or latin-1"
            )
    for key, example in _MARKS.items():
        mark = getattr(options, key)
        if mark is not None and (len(mark) != 1 or mark in "\r\n"):
            message = f"`{key}` must be one character, and no line end; it is {mark!r}"
            tab = "; a tab is `separator: tab`" if key == "separator" else ""
            yield Mistake(("source", key), message, f"quote it, as in {setting(key, example)}{tab}")
        elif mark is not None and key in ("decimal", "thousands") and (mark.isalnum() or mark in "+-"):
            yield Mistake(
                ("source", key),
                f"`{key}` cannot be `{mark}`",
                f"write the mark, as in {setting(key, example)}",
            )
    for first, second, fix in (
        ("thousands", "decimal", 'for 1.234,50 write `decimal: ","` and `thousands: "."`'),
        ("separator", "quotechar", "give each its own character"),
        ("separator", "escapechar", "give each its own character"),
    ):
        if (mark := getattr(options, first)) is not None and mark == getattr(options, second):
            yield Mistake(("source", first), f"`{first}` and `{second}` are both `{mark}`", fix)
    if options.lineterminator == "":
        yield Mistake(("source", "lineterminator"), "`source.lineterminator` is empty", "leave it out")
    yield from _format_mistakes(options)


def _format_mistakes(options: ReadOptions) -> Iterator[Mistake]:
    if options.footer and options.format and not FORMATS[options.format].has_lines:
        message = f"`source.footer` does not apply to {options.format}, whose records are not lines"
        yield Mistake(("source", "footer"), message, "remove it")
    if options.format != "fixed":
        if options.widths:
            message = "`source.widths` applies only to fixed-width text"
            yield Mistake(("source", "widths"), message, "set `source.format: fixed`, or remove it")
        return
    if not options.widths:
        fix = "give each field's width, as in `source.widths: {id: 3, name: 20}`"
        yield Mistake(("source", "widths"), "fixed-width text needs `source.widths`", fix)
    for key in NOT_FOR_FIXED:
        if getattr(options, key) not in (None, ReadOptions.model_fields[key].default):
            message = f"`source.{key}` does not apply to fixed-width text"
            yield Mistake(("source", key), message, "remove it; `source.widths` alone cuts the lines")


def regex_mistakes(path: KeyPath, pattern: str) -> Iterator[Mistake]:
    # The engines know \z and Unicode classes such as \p{L}, which Python's parser does not.
    portable = re.sub(r"\\[pP](?:\{\^?\w+\}|[A-Z])|\\z|(\\.)", lambda match: match[1] or r"\w", pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(portable)
    except (re.error, OverflowError, RecursionError) as error:
        yield Mistake(
            path,
            f"`{pattern}` is no regular expression: {getattr(error, 'msg', error)}",
            "put a backslash before a character that stands for itself, and the whole in single quotes",
        )


def date_format_mistakes(path: KeyPath, pattern: str) -> Iterator[Mistake]:
    """For a column's `format`, in a job or a schema file."""
    yield from list(date_pattern_mistakes(path, pattern)) or misreading_mistakes(path, pattern)


def date_pattern_mistakes(path: KeyPath, pattern: str, *, in_rule: bool = False) -> Iterator[Mistake]:
    known = _RULE_DIRECTIVES if in_rule else _DIRECTIVES
    found = re.findall(r"%(-?.?)", pattern, re.DOTALL)
    if not found and (in_rule or pattern.lower() != ISO):
        yield Mistake(path, f"`{pattern}` is no strftime pattern", 'write it as in "%d/%m/%Y %H:%M:%S"')
    for directive in found:
        if len(directive) != 1 or directive not in known:
            fix = "use only " + " ".join(f"%{each}" for each in known)
            yield Mistake(path, f"`%{directive}` in `{pattern}` is not supported", fix)


def misreading_mistakes(path: KeyPath, pattern: str) -> Iterator[Mistake]:
    """A pattern that reads values would drop or make up a part of them, each engine in its own way."""
    found = re.findall(r"%(.)", pattern, re.DOTALL)
    for field, letters in _FIELDS.items():
        if sum(map(found.count, letters)) > 1:
            fix = "read each part once: %m is the month, %M the minute, and %j both month and day"
            yield Mistake(path, f"`{pattern}` reads the {field} twice", fix)
            return
    for letters, companions, fix in _COMPANIONS:
        if (used := sorted(set(found) & set(letters))) and set(found).isdisjoint(companions):
            yield Mistake(path, f"`{pattern}` has %{used[0]} but no %{companions[0]}", fix)
            return


# The allowed numbers of arguments, and an example.
_ARGUMENTS: dict[str, tuple[tuple[int, ...], str]] = {
    "date_replace": ((2,), '["%d/%m/%Y", "%Y-%m-%d"]'),
    "replace": ((2,), "[old, new]"),
    "regexp_replace": ((2,), "['[0-9]+', new]"),
    "substring": ((1, 2), "[0, 3]"),
    "default": ((1,), "[unknown]"),
    "sql": ((1,), '["upper(name)"]'),
    "split": ((1,), '[";"]'),
}


def rule_mistakes(job: Job) -> Iterator[Mistake]:
    rules = job.all_rules
    for position, (path, rule) in enumerate(rules):
        if rule.acts_on_rows:
            yield from _row_rule_mistakes(path, rule)
        else:
            yield from _column_rule_mistakes(path, rule)
        if rule.action != "split":
            continue
        if any(earlier.action == "split" for _, earlier in rules[:position]):
            yield Mistake(
                path, "a job can `split` only once", "split the other column in a job that reads this one"
            )
        elif any(
            other[:-1] == path[:-1] and later.action != "split" for other, later in rules[position + 1 :]
        ):
            yield Mistake(path, "`split` must be the last rule", "move it to the end of the list")


def _row_rule_mistakes(path: KeyPath, rule: Rule) -> Iterator[Mistake]:
    if rule.when is None:
        yield Mistake(path, f"`{rule.action}` needs `when`", "add the condition, as in `when: qty > 0`")
    for key, is_set in (("args", bool(rule.args)), ("else", rule.otherwise is not None)):
        if is_set:
            yield Mistake(
                (*path, key), f"`{rule.action}` takes no `{key}`", "remove it; `when` picks the rows"
            )


def _column_rule_mistakes(path: KeyPath, rule: Rule) -> Iterator[Mistake]:
    if not rule.column:
        yield Mistake(path, f"`{rule.action}` needs `column`", "name the column that it changes")
    counts, example = _ARGUMENTS[rule.action]
    at, fix = (*path, "args"), f"write it as in `args: {example}`"
    if len(rule.args) not in counts:
        wanted = " or ".join(map(str, counts))
        yield Mistake(at, f"`{rule.action}` takes {wanted} `args`, not {len(rule.args)}", fix)
    elif rule.action == "date_replace":
        found = [each for pattern in rule.args for each in date_pattern_mistakes(at, pattern, in_rule=True)]
        yield from found or misreading_mistakes(at, rule.args[0])
    elif rule.action == "substring":
        if not re.fullmatch(r"-?[0-9]{1,9}( [0-9]{1,9})?", " ".join(rule.args)) or " " in rule.args[0]:
            yield Mistake(at, "`substring` takes a whole start and an optional length of 0 or more", fix)
    elif rule.action in ("replace", "regexp_replace", "split") and not rule.args[0]:
        yield Mistake(at, f"the first of the `args` of `{rule.action}` is empty", fix)
    elif rule.action == "regexp_replace":
        yield from list(regex_mistakes(at, rule.args[0])) or _group_mistakes(at, *rule.args)


def _group_mistakes(path: KeyPath, pattern: str, new: str) -> Iterator[Mistake]:
    unescaped = re.sub(r"\\.", "x", pattern, flags=re.DOTALL)
    groups = len(re.findall(r"\((?!\?)|\(\?P?<", unescaped))
    if (highest := max(map(int, filter(str.isdecimal, re.findall(r"\\(.)", new))), default=0)) > groups:
        yield Mistake(path, f"`{pattern}` has no group {highest}", "put each part to keep in parentheses")
