"""Names the reading key under which records that do not fit their header would."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from loadstone.model.job import ReadOptions
from loadstone.readers.csv.separator import SEPARATORS
from loadstone.readers.csv.syntax import Ending, Syntax, mark_setting
from loadstone.readers.rows import usual_width

_PADDING_ADVICE = "if the last fields are left out, set `source.short_records: pad`"
QUOTING_ADVICE = "a value that holds the separator needs quotes"
_BACKSLASH = mark_setting("escapechar", "\\")


def count_fields(count: int) -> str:
    return "1 field" if count == 1 else f"{count} fields"


def fitting_setting(syntax: Syntax, text: str, widths: Container[int], *, has_header: bool) -> str:
    """The setting of another dialect, in which this record has one of these widths. Empty if none does."""
    for setting, other in _other_dialects(syntax, text, has_header):
        marks = [mark for mark in (other.separator, other.quote, other.escape) if mark]
        if len(set(marks)) == len(marks) and len(other.split(text) or ()) in widths:
            return setting
    return ""


def surplus_advice(widths: Sequence[int], named: int, options: ReadOptions) -> str:
    """For a sample whose records have these widths. Empty unless most are wider than the header."""
    wider = [width for width in widths if width > named]
    if 2 * len(wider) <= len(widths) or not options.header:
        return ""
    last = "`source.unnamed_fields: last`"
    if (len(set(wider)) > 1 or named in widths) and options.short_records != "pad":
        last += " and `source.short_records: pad`"
    if options.unnamed_fields or 2 * wider.count(usual_width(wider)) <= len(widths):
        return f"if the header leaves out the last fields, set {last}"
    return (
        "if the header leaves out the first fields, as R does with row names, set "
        f"`source.unnamed_fields: first`; if the last, {last}"
    )


def single_column_advice(syntax: Syntax, lines: Sequence[str]) -> str:
    """Names the separator that is in the header, or else one that is in no line."""
    text = "".join(lines)
    others = [mark for mark in SEPARATORS if mark != syntax.separator]
    other = min(others, key=lambda mark: (mark not in lines[0], mark in text))
    return f"if {syntax.separator!r} is part of the values, set {mark_setting('separator', other)}"


def shortage_advice(syntax: Syntax, text: str, widths: Container[int]) -> str:
    """Padding would put a whole record with another separator into the first column."""
    if syntax.separator not in text:
        for mark in SEPARATORS:
            if mark in text and text.count(mark) + 1 in widths:
                return f"its separator is {mark!r}, but the header's is {syntax.separator!r}"
    return _PADDING_ADVICE


def quote_problem(syntax: Syntax, text: str, widths: Container[int]) -> str:
    ending = syntax.ending(text)
    if ending is Ending.ESCAPED:
        return "the record ends with the escape character"
    fault = "a quote is never closed" if ending is Ending.IN_QUOTES else "text follows a closing quote"
    if not syntax.escape and f"\\{syntax.quote}" in text:
        return f"{fault}; if a backslash escapes quotes, set {_BACKSLASH}"
    if not syntax.doublequote and syntax.quote * 2 in text:
        return f"{fault}; if two quotes stand for one, set `source.doublequote: true`"
    if text.count(syntax.separator) + 1 in widths:
        return f"{fault}; if quotes are plain text in this file, set {mark_setting('quotechar', '')}"
    return f"{fault}; a quote inside a quoted value is written twice"


def _other_dialects(syntax: Syntax, text: str, has_header: bool) -> Iterator[tuple[str, Syntax]]:
    # Another separator would not split the header.
    if not has_header and syntax.separator not in text:
        yield from (
            (mark_setting("separator", m), replace(syntax, separator=m)) for m in SEPARATORS if m in text
        )
    if syntax.quote and f" {syntax.quote}" in text:
        yield "`source.skipinitialspace: true`", replace(syntax, skip_spaces=True)
    if "\\" in text:
        yield _BACKSLASH, replace(syntax, escape="\\")
    if f"{syntax.separator}'" in syntax.separator + text:
        yield mark_setting("quotechar", "'"), replace(syntax, quote="'")
