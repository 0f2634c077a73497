"""Tells a CSV file's separator from its first lines."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce

from loadstone.core.errors import ReadError
from loadstone.core.names import normalize
from loadstone.model.job import ReadOptions
from loadstone.readers.csv.syntax import custom_terminator, mark_setting
from loadstone.readers.rows import SAMPLE_ROWS

# From the one that values hold least often.
SEPARATORS = "\t;|,"
_QUOTED = "\ud800"  # stands for a quoted field: no decoded text holds it
_IN_BRACKETS = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}")
_NUMBER = re.compile(r"[-+$€£ ]*(\d+([. ]\d{3})*,\d+|\d{1,3}(,\d{3})+(\.\d+)?|\d+([-./:]\d+)*)[ %€]*")
_COORDINATES = re.compile(r" *-?\d+\.\d+,-?\d+\.\d+ *")
_ID_AND_LIST = re.compile(r"\d+,\d+([;|]\d+)+")


def without_quoted_text(lines: Sequence[str], options: ReadOptions) -> list[str]:
    """The records in these lines, with each quoted field as one character."""
    terminator = custom_terminator(options)
    text = "".join(lines)
    if terminator:
        text = text.replace("\n", " ").replace("\r", " ").replace(terminator, "\n")
    if options.escapechar and options.escapechar != options.quotechar:
        text = re.sub(f"(?s){re.escape(options.escapechar)}.", "x", text)
    if quote := re.escape(options.quotechar or ""):
        edge = f"[^{SEPARATORS} \r\n]"
        text = re.sub(
            f"{quote}(?<!{edge}{quote})(?>[^{quote}]++|{quote}{quote})*+{quote}(?!{edge})", _QUOTED, text
        )
    return [line for line in text.replace("\r", "\n").split("\n") if line.strip(" ")][:SAMPLE_ROWS]


def detect_separator(
    lines: Sequence[str], options: ReadOptions, names: Sequence[str] = (), headers: Collection[str] = ()
) -> str:
    """The mark that cuts most lines alike. The lines below the header count too, as line 1 may be a title.

    `lines` are without quoted text. `headers` are those that the job knows, in normal form.
    Raises where two marks fit equally well.
    """
    scores: dict[str, float] = {}
    starts: dict[str, int] = {}
    for mark in SEPARATORS:
        counts = [line.count(mark) for line in lines]
        if any(counts) and mark not in (options.quotechar, options.escapechar):
            usual, agreeing = Counter(filter(None, counts)).most_common(1)[0]
            starts[mark] = counts.index(usual)
            lacking = counts[starts[mark] :].count(0)
            scores[mark] = agreeing - lacking + (0.5 if counts[0] == usual else 0)
    best = max(scores, key=scores.__getitem__, default="")
    fitting = [mark for mark in scores if starts[mark] == starts[best] and 2 * scores[mark] > scores[best]]
    if len(fitting) < 2:
        return best
    table = lines[starts[best] :]
    fitting = [mark for mark in fitting if not _cuts_into_a_field(mark, table[0])] or fitting
    tied = [mark for mark in fitting if scores[mark] == max(map(scores.__getitem__, fitting))]
    tied = [mark for mark in tied if table[0].count(mark) + 1 == len(names)] or tied
    if options.header:
        found = {mark: sum(normalize(cell) in headers for cell in table[0].split(mark)) for mark in tied}
        tied = [mark for mark in tied if found[mark] == max(found.values())]
    return reduce(lambda rarer, commoner: _clear_winner(rarer, commoner, table, options), tied)


def _cuts_into_a_field(mark: str, header: str) -> bool:
    """Whether the mark is only inside brackets, or would leave a quoted field joined to other text."""
    cells = header.split(mark)
    is_bracketed = mark not in _IN_BRACKETS.sub("", header)
    return is_bracketed or any(_QUOTED in cell and cell.strip(" ") != _QUOTED for cell in cells)


def _clear_winner(rarer: str, commoner: str, table: Sequence[str], options: ReadOptions) -> str:
    """Weighs the signs for each.

    More columns, and numbers in them, are also what cutting a list such as `10,20,30` gives. So the mark that
    values hold more often wins only where the other is punctuation.
    """
    if rarer == "\t" or commoner in (options.decimal, options.thousands):
        return rarer
    records = table[1:] if options.header else table
    # `1,2;3` is as likely an id and a list as two numbers, so there the header must show punctuation too.
    judged = table if all(map(_ID_AND_LIST.fullmatch, records)) else records
    signs = []
    for mark, other in ((rarer, commoner), (commoner, rarer)):
        rows = [line.split(mark) for line in records if line.count(mark) == table[0].count(mark)]
        is_other_text = all(_is_punctuation(other, cell) for line in judged for cell in line.split(mark))
        numbers = sum(
            any(column)
            and all(_NUMBER.fullmatch(c) and (is_other_text or other not in c) for c in column if c)
            for column in zip(*rows, strict=True)
        )
        signs.append((table[0].count(mark), numbers, is_other_text))
    lead = sum(weight * ((a > b) - (a < b)) for weight, a, b in zip((1, 1, 2), *signs, strict=True))
    if lead <= -2 and signs[1][2] > signs[0][2]:
        return commoner
    if lead >= 1 or not records:
        return rarer
    settings = (
        f"{mark_setting('separator', mark)} for {table[0].count(mark) + 1} columns"
        for mark in (commoner, rarer)
    )
    raise ReadError(f"both {commoner!r} and {rarer!r} fit as the separator; set {', or '.join(settings)}")


def _is_punctuation(mark: str, cell: str) -> bool:
    """Whether the mark, if it is in this cell, is followed by a space or is part of a number or a point."""
    return cell.count(mark) == cell.count(mark + " ") or bool(
        _NUMBER.fullmatch(cell) or _COORDINATES.fullmatch(cell)
    )
