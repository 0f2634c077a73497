"""strftime patterns, taken apart so that each engine can guard and respell them."""

import re

from loadstone.sql.generator import UnsupportedError
from loadstone.sql.trees import Node

# What each directive takes: alone, and where another number follows or precedes it with no separator.
_NUMBERS = {
    "%Y": ("[0-9]{4}", "[0-9]{4}"),
    "%y": ("[0-9]{2}", "[0-9]{2}"),
    "%m": ("[0-9]{1,2}", "[0-9]{2}"),
    "%d": ("[0-9]{1,2}", "[0-9]{2}"),
    "%j": ("[0-9]{1,3}", "[0-9]{3}"),
    "%H": ("([01]?[0-9]|2[0-3])", "([01][0-9]|2[0-3])"),
    "%I": ("(0?[1-9]|1[0-2])", "(0[1-9]|1[0-2])"),
    "%M": ("[0-5]?[0-9]", "[0-5][0-9]"),
    "%S": ("[0-5]?[0-9]", "[0-5][0-9]"),
    "%f": ("[0-9]{1,6}", "[0-9]{1,6}"),
}
_WORDS = {
    "%p": "[AaPp][Mm]",
    "%b": "[A-Za-z]{3}",
    "%B": "[A-Za-z]{3,9}",
    "%a": "[A-Za-z]{3}",
    "%A": "[A-Za-z]{6,9}",
    "%z": "[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?",
}
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
TIME_DIRECTIVES = frozenset(["%H", "%I", "%M", "%S", "%f", "%p"])


def tokens(pattern: str) -> list[str]:
    """Directives such as `%d`, and single literal characters."""
    found = ["%" if token == "%%" else token for token in re.findall(r"%.|.", pattern, re.DOTALL)]
    for token in found:
        if is_directive(token) and token not in _NUMBERS and token not in _WORDS:
            raise UnsupportedError(f"`{token}` is not a directive", f"use {' '.join([*_NUMBERS, *_WORDS])}")
    return found


def is_directive(token: str) -> bool:
    return len(token) == 2


def is_packed(parts: list[str], position: int) -> bool:
    """Whether a number touches another, as in %Y%m%d, so that it needs all its digits."""
    return any(0 <= at < len(parts) and parts[at] in _NUMBERS for at in (position - 1, position + 1))


def shape(pattern: str) -> str:
    """A regular expression for the texts that may have this format. Engines' parsers take far more."""
    return "".join(shapes(pattern))


def shapes(pattern: str) -> list[str]:
    """That of each token."""
    parts = tokens(pattern)
    return [
        _NUMBERS[token][is_packed(parts, position)]
        if token in _NUMBERS
        else _WORDS.get(token) or escape(token)
        for position, token in enumerate(parts)
    ]


def escape(text: str) -> str:
    """Escapes only what every engine's regular expressions give a meaning to."""
    return re.sub(r"[\\^\[\]]|[.*+?(){}|$]", lambda m: f"\\{m[0]}" if m[0] in "\\^[]" else f"[{m[0]}]", text)


def directives(node: Node) -> list[str] | None:
    """Those of a constant format, if all are known."""
    try:
        return tokens(node.text("format")) if node.args["format"].is_string else None
    except UnsupportedError:
        return None
