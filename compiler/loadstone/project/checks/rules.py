"""Mistakes in `rules` and `source.rules`: what each action takes."""

import re
from collections.abc import Iterator

from loadstone.model.job import Job, KeyPath, Mistake, Rule
from loadstone.project.checks.values import date_pattern_mistakes, misreading_mistakes, regex_mistakes

_ROW_ACTIONS = ("keep", "skip", "fail")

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
        if rule.action in _ROW_ACTIONS:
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
