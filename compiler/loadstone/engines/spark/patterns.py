"""Regular expressions and date patterns, respelled so that Java reads them as other engines do."""

import re

from loadstone.sql import formats
from loadstone.sql.functions import refuse_backtracking
from loadstone.sql.generator import UnsupportedError

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]])*\]|\(\?P<\w+>|.", re.DOTALL)
_IN_CLASS = re.compile(r"\\.|\[:(\w+):\]|[\[&]", re.DOTALL)
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9A-Fa-f",
}

# Each directive's letters: with all its digits, and as Java reads it where a leading zero may be missing.
_LETTERS = {
    "%Y": ("yyyy", "yyyy"),
    "%y": ("yy", "yy"),
    "%m": ("MM", "M"),
    "%d": ("dd", "d"),
    "%j": ("DDD", "D"),
    "%H": ("HH", "H"),
    "%I": ("hh", "h"),
    "%M": ("mm", "m"),
    "%S": ("ss", "s"),
    "%f": ("SSSSSS", "SSSSSS"),
    "%p": ("a", "a"),
    "%b": ("MMM", "MMM"),
    "%B": ("MMMM", "MMMM"),
    "%z": ("x", "[XXX][X]"),
    "%a": ("EEE", ""),  # Spark cannot parse a weekday, so it is taken out of the text first
    "%A": ("EEEE", ""),
}


def java_regex(pattern: str) -> str:
    """Java's `.` and `$` know more line ends, and its classes give `[` and `&&` a meaning."""
    refuse_backtracking(pattern)
    plain = {}
    if not re.match(r"\(\?[a-z]*s", pattern):
        plain["."] = r"[^\n]"
    if not re.match(r"\(\?[a-z]*m", pattern):
        plain["$"] = r"\z"

    def respell(match: re.Match[str]) -> str:
        piece = match[0]
        if piece.startswith("[") and len(piece) > 1:
            return "[" + _IN_CLASS.sub(_in_class, piece[1:])
        return "(" if piece.startswith("(?P") else plain.get(piece, piece)

    # Java folds only ASCII letters unless it is told otherwise.
    return re.sub(r"^\(\?([a-z]*)i", r"(?\1iu", _PIECE.sub(respell, pattern))


def _in_class(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[0] if match[0].startswith("\\") else f"\\{match[0]}"
    if match[1] not in _POSIX_CLASSES:
        raise UnsupportedError(f"spark has no class `{match[0]}`", "list its characters")
    return _POSIX_CLASSES[match[1]]


def java_replacement(replacement: str) -> str:
    r"""`\1` is `$1` there, so a dollar sign needs an escape, as does a digit that follows a group."""

    def respell(match: re.Match[str]) -> str:
        group, digit = match.groups()
        if group is None:
            return "\\" + match[0][0]
        return f"${group}\\{digit}" if digit else f"${group}"

    return re.sub(r"\\([0-9])([0-9]?)|\\\\?|[$]", respell, replacement)


def java_date_pattern(pattern: str, *, parses: bool) -> str:
    parts, written, literal = formats.tokens(pattern), "", ""
    for position, token in enumerate(parts):
        if not formats.is_directive(token):
            literal += token
            continue
        full, lenient = _LETTERS[token]
        is_packed = formats.is_packed(parts, position) and token not in ("%z", "%a", "%A")
        if letters := lenient if parses and not is_packed else full:
            written, literal = written + _quoted(literal) + letters, ""
    return written + _quoted(literal)


def _quoted(literal: str) -> str:
    doubled = literal.replace("'", "''")
    return f"'{doubled}'" if re.search(r"[A-Za-z\[\]{}#]", literal) else doubled


def as_pattern(path: str) -> str:
    """Spark reads a path as a glob."""
    return re.sub(r"[\\*?\[\]{},]", r"\\\g<0>", path)
