"""The document of `plan --json` in words: for a terminal, or as a pull-request comment."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from loadstone.cli import terminal
from loadstone.cli.terminal import Coloured, one_line
from loadstone.core.errors import listing, plural
from loadstone.review.comparing import COUNTS

Document = Mapping[str, Any]
# Sets off a text that is not Loadstone's own, and that must stay text.
Quote = Callable[[str], str]

MOST_BYTES = 65_000  # GitHub takes a comment of 65,536 characters
_ALWAYS_SHOWN = COUNTS[:3]
_MOST_LINES = 40  # of one kind, for one job in a comment
_LONGEST_SETTING, _LONGEST_VALUE, _LONGEST_MESSAGE = 160, 60, 1_000
_CONTEXT = 40
_STATUSES = {
    "labels": "only labels changed",
    "unknown": "cannot be compared",
    "unchanged": "affected from upstream",
}
_COLOURS = {"added": "green", "removed": "red", "changed": "yellow", "renamed": "yellow"}
_EXAMPLE_HEADERS = ("row", "where", "column", "old", "new", "reason")


def print_text(report: Document) -> None:
    quote = one_line
    for job in report["jobs"]:
        terminal.say(f"{quote(job['job'])}: ", Coloured(_status(job, quote), _COLOURS.get(job["status"])))
        for line in (*_changes(job, quote), *_row_lines(job, quote)):
            terminal.say(f"  {line}")
        if job["rows"] and job["rows"]["examples"]:
            terminal.print_table(_EXAMPLE_HEADERS, _examples(job, quote), indent="    ")
        for line in _consequences(job, quote):
            terminal.say(f"  {line}")
        terminal.say()
    for note in report["notes"]:
        terminal.say(f"note: {quote(note)}")
    terminal.say(_summary(report))


def as_markdown(report: Document) -> str:
    """Jobs that would fail get their details first. The comment says what did not fit."""
    jobs = sorted(report["jobs"], key=lambda job: not job["failures"])
    head = f"### Loadstone plan: {_summary(report)}\n"
    head += "".join(f"\n{_code(note)}\n" for note in report["notes"])
    if not jobs:
        return head
    rows = _fitting([_overview(job) for job in jobs], MOST_BYTES // 3)
    head += "\n" + _line(["job", "status", "rows compared", *map(_words, _ALWAYS_SHOWN), "next run"])
    head += _line(["---", "---", *["--:"] * 4, "---"]) + "".join(rows)
    sections = _fitting([*map(_section, jobs)], MOST_BYTES - _size(head) - 200)
    if left_out := len(jobs) - len(sections):
        sections.append(
            f"\n{plural(left_out, 'job')} did not fit in this comment. `loadstone plan` shows all.\n"
        )
    return head + "".join(sections)


def _fitting(parts: Sequence[str], room: int) -> list[str]:
    kept = []
    for part in parts:
        if _size(part) <= room:
            kept.append(part)
            room -= _size(part)
    return kept


def _size(text: str) -> int:
    return len(text.encode())


def _overview(job: Document) -> str:
    rows, target = job["rows"], job["target"] or {}
    counts = [f"{rows[name]:,}" if rows else "" for name in ("compared", *_ALWAYS_SHOWN)]
    counts[0] += " (sample)" if rows and rows["sampled"] else ""
    fates = {
        "**would fail**": job["failures"],
        "needs a full refresh": target.get("full_refresh"),
        "alters": target.get("alters"),
        "creates": target.get("creates"),
    }
    fate = ", ".join(words for words, is_so in fates.items() if is_so)
    return _line([_cell(job["job"]), _status(job, _cell), *counts, fate])


def _section(job: Document) -> str:
    def bullets(lines: Iterator[str]) -> str:
        text = "".join(f"- {line}\n" for line in islice(lines, _MOST_LINES))
        return text + (f"- and {rest:,} more\n" if (rest := sum(1 for _ in lines)) else "")

    text = f"\n#### {_code(job['job'])}: {_status(job, _code)}\n\n"
    text += "".join(bullets(lines(job, _code)) for lines in (_changes, _row_lines, _consequences))
    if examples := [*islice(_examples(job, _cell), _MOST_LINES)]:
        text += "\n" + "".join(map(_line, [_EXAMPLE_HEADERS, ["---"] * len(_EXAMPLE_HEADERS), *examples]))
    return text


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _code(text: str) -> str:
    """Only in a code span does GitHub leave HTML, links and @mentions alone."""
    text = one_line(text, _LONGEST_MESSAGE)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " if text.strip(" `") != text or not text else ""
    return f"{fence}{space}{text}{space}{fence}"


def _cell(text: str) -> str:
    """A bar ends a table's cell even in a code span. Parsers differ on one after two backslashes."""
    return re.sub(r"(\\*)\|", r"\1\1\\|", _code(text))


def _summary(report: Document) -> str:
    if not report["jobs"]:
        return (
            f"no change in {plural(len(report['unchanged']), 'job')}" if report["unchanged"] else "no change"
        )
    statuses = Counter(job["status"] for job in report["jobs"])
    words = {**_STATUSES, "labels": "with only labels changed", "unknown": "that cannot be compared"}
    parts = [f"{count:,} {words.get(status, status)}" for status, count in statuses.items()]
    parts += [f"{len(report['unchanged']):,} unchanged"] if report["unchanged"] else []
    failing = sum(bool(job["failures"]) for job in report["jobs"])
    total = plural(len(report["jobs"]) + len(report["unchanged"]), "job")
    return f"{total}: {', '.join(parts)}" + (f". {failing:,} would fail" if failing else "")


def _status(job: Document, quote: Quote) -> str:
    if job["previous_name"]:
        return f"renamed from {quote(job['previous_name'])}"
    return _STATUSES.get(job["status"]) or str(job["status"])


def _changes(job: Document, quote: Quote) -> Iterator[str]:
    for change in job["changes"]:
        yield f"{quote(change['key'])} {_how(change, quote)}"
    told = {change["key"] for change in job["changes"]}
    for change in job["columns"]:
        name = change["column"]
        if change["kind"] == "renamed":
            yield f"the column {quote(change['old'])} is now {quote(name)}"
        elif change["kind"] != "changed":
            yield f"the column {quote(name)} is {'new' if change['new'] else 'no longer loaded'}"
        elif not told & {f"columns.{name}.type", f"schema_file.{name}.type"}:
            yield f"the type of {quote(name)} {_how(change, quote)}"


def _how(change: Document, quote: Quote) -> str:
    old, new = _spelled(change["old"]), _spelled(change["new"])
    if change["kind"] in ("added", "removed"):
        value = new if change["kind"] == "added" else old
        return f"{change['kind']}: {quote(one_line(value, _LONGEST_SETTING))}"
    if max(len(old), len(new)) > _LONGEST_SETTING:  # A long text is shown from where it differs.
        pairs = enumerate(zip(old, new, strict=False))
        start = next((at for at, (one, other) in pairs if one != other), min(len(old), len(new))) - _CONTEXT
        old, new = (f"...{text[start:]}" if start > 0 else text for text in (old, new))
    old, new = (quote(one_line(text, _LONGEST_SETTING)) for text in (old, new))
    return f"{change['kind']}: {old} -> {new}"


def _spelled(value: Any, *, is_inner: bool = False) -> str:
    """Much as a job file would."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_spelled(each, is_inner=True)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        if len(value) == 1:
            return _spelled(value[0], is_inner=is_inner)
        return f"[{', '.join(_spelled(each, is_inner=True) for each in value)}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    is_bare = (
        isinstance(value, str) and value == value.strip() and re.search(r"\w", value) and value != "null"
    )
    if is_bare and not (is_inner and re.search(r"[,\[\]{}]", value)):
        return terminal.printable(value)
    return terminal.printable(json.dumps(value, ensure_ascii=False))


def _row_lines(job: Document, quote: Quote) -> Iterator[str]:
    if (rows := job["rows"]) is None:
        return
    counts = (f"{rows[name]:,} {_words(name)}" for name in COUNTS if rows[name] or name in _ALWAYS_SHOWN)
    yield f"of {plural(rows['compared'], 'row')}{' in a sample' * rows['sampled']}: {', '.join(counts)}"
    if rows["sampled"]:
        yield f"sampled {rows['sample']}"
    if rows["paired_by"]:
        yield f"the old and the new source differ, so rows are paired by {_listed(rows['paired_by'], quote)}"
    if columns := rows["changed_columns"]:
        shares = [f"{quote(name)} ({_share(count, rows['compared'])})" for name, count in columns.items()]
        yield f"values change in {_listed(shares, str)}"
    if (superseded := rows["superseded"])["old"] != superseded["new"]:
        old, new = superseded.values()
        yield f"rows superseded by another with their key: from {old:,} to {new:,}"


def _words(count: str) -> str:
    return "with changed values" if count == "changed_values" else count.replace("_", " ")


def _share(count: int, total: int) -> str:
    percent = f"{min(max(round(100 * count / total), 1), 99 + (count == total))}%"
    return f"{plural(count, 'row')}, {'under 1%' if 100 * count < total else percent}"


def _examples(job: Document, quote: Quote) -> Iterator[list[str]]:
    dropped = {change["column"] for change in job["columns"] if change["kind"] == "removed"}

    def shown(example: Document, side: str) -> str:
        verdict, value = example[f"{side}_verdict"], example[side]
        is_dropped = side == "new" and example["column"] in dropped
        if example["column"] is None or verdict == "not read" or is_dropped:
            return str(verdict)
        return "NULL" if value is None else quote(one_line(_spelled(value), _LONGEST_VALUE))

    for example in job["rows"]["examples"] if job["rows"] else ():
        place = f"{example['file']}:{example['line']}" if example["file"] else _spelled(example["key"])[1:-1]
        column, reason = (quote(example[key]) if example[key] else "" for key in ("column", "reason"))
        reason = f"was: {reason}" if reason and example["kind"] == "newly_accepted" else reason
        kind = _words(example["kind"]).removeprefix("with ")
        yield [kind, quote(place), column, shown(example, "old"), shown(example, "new"), reason]


def _consequences(job: Document, quote: Quote) -> Iterator[str]:
    target = job["target"] or {}
    yield from (f"would fail: {quote(failure)}" for failure in job["failures"])
    if target.get("full_refresh"):
        yield f"needs a full refresh: {quote(target['full_refresh'])}"
    if target.get("creates"):
        yield f"creates {_listed(target['creates'], quote)}"
    yield from (f"runs {quote(' '.join(statement.split()))}" for statement in target.get("alters", ()))
    if job["downstream"]:
        yield f"downstream: {_listed(job['downstream'], quote)}"
    yield from (f"note: {quote(note)}" for note in job["notes"])


def _listed(names: Sequence[str], quote: Quote) -> str:
    return listing(map(quote, names))
