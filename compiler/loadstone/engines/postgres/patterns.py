"""Users' regular expressions in PostgreSQL's syntax, and strftime patterns in its terms."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from loadstone.sql import formats
from loadstone.sql.functions import LEADING_FLAGS, REGEX_PIECE, refuse_backtracking
from loadstone.sql.generator import UnsupportedError

_ESCAPES = {r"\b": r"\y", r"\B": r"\Y", r"\z": r"\Z"}
# What these hold would else depend on the collation.
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\f\r"}
_HEXADECIMAL = re.compile(r"\\\\|\\x(?:\{(\w+)\}|(\w\w))")
_LARGEST_COUNT = 255


@dataclass(frozen=True)
class Regex:
    pattern: str
    ignores_case: bool

    def replacement(self, text: str) -> str:
        return re.sub(r"\\.", lambda match: r"\&" if match[0] == r"\0" else match[0], text)


def as_advanced(pattern: str, *, is_whole: bool, flags: str = "") -> Regex:
    """The manual calls its syntax "advanced". `is_whole` makes it match all of a text."""
    refuse_backtracking(pattern)
    if leading := LEADING_FLAGS.match(pattern):
        flags, pattern = flags + leading[1], pattern[leading.end() :]
    # Its \x takes any number of digits.
    pattern = _HEXADECIMAL.sub(lambda m: rf"\U{m[m.lastindex]:0>8}" if m.lastindex else m[0], pattern)
    body = "".join(_piece(piece, flags) for piece in REGEX_PIECE.findall(pattern))
    options = "i" * ("i" in flags) + "w" * ("m" in flags)
    return Regex((options and f"(?{options})") + (rf"\A(?:{body})\Z" if is_whole else body), "i" in flags)


def _piece(piece: str, flags: str) -> str:
    for escape in re.findall(r"\\.", piece):
        if escape[1] in "pPQC":
            raise _lacking(escape, "list the characters in brackets")
    if piece.startswith("["):
        return re.sub(r"\\(.)", lambda match: _CLASSES.get(match[1], match[0]), piece)
    if piece[0] == "\\" and (members := _CLASSES.get(piece[1:].lower())):
        return f"[{'^' * piece.isupper()}{members}]"
    if re.fullmatch(r"\(\?P?<\w+>", piece):
        return "("
    if piece.startswith("(?") and piece != "(?:":
        raise _lacking(piece, "put (?i), (?m) or (?s) at the very start")
    if piece.startswith("{") and any(int(count) > _LARGEST_COUNT for count in re.findall("[0-9]+", piece)):
        raise _lacking(piece, f"count up to {_LARGEST_COUNT}, or check the length apart")
    return r"[^\n]" if piece == "." and "s" not in flags else _ESCAPES.get(piece, piece)


def _lacking(piece: str, fix: str) -> UnsupportedError:
    return UnsupportedError(f"`{piece}` is not in postgres's regular expressions", fix)


_NAMES = {
    "%b": [name[:3] for name in formats.MONTHS],
    "%B": formats.MONTHS,
    "%a": [name[:3] for name in formats.WEEKDAYS],
    "%A": formats.WEEKDAYS,
}
_PARTS = {"%y": "%Y", "%b": "%m", "%B": "%m", "%I": "%H"}


def in_iso_order(pattern: str, *, has_day: bool, century: str = "") -> tuple[str, str]:
    """A regular expression for a format, and the replacement that makes it text which a cast reads.

    TO_DATE would raise on a day that does not exist. With `%y`, only the years of the `century` match.
    """
    tokens, pieces, groups = formats.tokens(pattern), [], dict[str, str]()
    for token, shape in zip(tokens, formats.shapes(pattern), strict=True):
        if token in _NAMES:
            shape = "|".join("".join(f"[{c.upper()}{c.lower()}]" for c in name) for name in _NAMES[token])
        elif token == "%y":
            shape = "69|[7-9][0-9]" if century == "19" else "[0-5][0-9]|6[0-8]"
        part = _PARTS.get(token, token)
        if formats.is_directive(token):
            is_kept = part not in (*groups, "%a", "%A")
            shape = ("(" if is_kept else "(?:") + shape.replace("(", "(?:") + ")"
            groups |= {part: century * (token == "%y") + rf"\{len(groups) + 1}"} if is_kept else {}
        pieces.append(shape)
    get = groups.get
    day = f"{get('%Y', '1900')}-{get('%m', '01')}-{get('%d', '01')}"
    if "%j" in groups:
        day = f"{get('%Y', '1900')}.00{groups['%j']}"
    time = f"{get('%H', '00')}:{get('%M', '00')}:{get('%S', '00')}" + (
        f".{get('%f')}" if "%f" in groups else ""
    )
    parts = [day * has_day, time, get("%p"), get("%z")]
    return f"^{''.join(pieces)}$", " ".join(filter(None, parts))


_PRINTED = {
    "%Y": "YYYY",
    "%y": "YY",
    "%m": "MM",
    "%b": "Mon",
    "%B": "FMMonth",
    "%d": "DD",
    "%j": "DDD",
    "%a": "Dy",
    "%A": "FMDay",
    "%H": "HH24",
    "%I": "HH12",
    "%M": "MI",
    "%S": "SS",
    "%f": "US",
    "%p": "AM",
    "%z": '"+00"',
}


def format_model(tokens: Iterable[str]) -> str:
    """For TO_CHAR."""
    model = ""
    for is_directive, run in groupby(tokens, formats.is_directive):
        if is_directive:  # Empty quotes keep SS and SS from being read as SSSS.
            model += '""'.join(_PRINTED[token] for token in run)
        elif set(text := "".join(run)) <= set("-/:.; "):
            model += text
        else:
            model += '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'
    return model
