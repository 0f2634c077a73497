"""Users' regular expressions in POSIX syntax, and strftime patterns as Snowflake's format models."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

from loadstone.sql import formats
from loadstone.sql.functions import LEADING_FLAGS, REGEX_PIECE, refuse_backtracking
from loadstone.sql.generator import UnsupportedError

_ANCHORS = {r"\A": "^", r"\z": "$"}


@dataclass(frozen=True)
class Posix:
    pattern: str
    flags: str
    groups: tuple[int, ...]  # POSIX numbers every bracket: its number for each group of the original

    def replacement(self, text: str) -> str:
        def renumber(match: re.Match[str]) -> str:
            if not match[1].isdigit() or int(match[1]) >= len(self.groups):
                return match[0]
            if (group := self.groups[int(match[1])]) > 9:
                raise UnsupportedError("snowflake replaces with the first nine groups only", "use fewer")
            return f"\\{group}"

        return re.sub(r"\\(.)", renumber, text)


def as_posix(pattern: str, *, is_yes_or_no: bool) -> Posix:
    """`is_yes_or_no` where only the fact of a match counts, so that a lazy count can be a greedy one."""
    refuse_backtracking(pattern)
    leading = LEADING_FLAGS.match(pattern)
    flags = leading[1] if leading else ""
    pieces, groups, brackets = [], [0], 0
    for piece in REGEX_PIECE.findall(pattern, leading.end() if leading else 0):
        if re.fullmatch(r"\((\?:|\?P?<\w+>)?", piece):
            brackets += 1
            groups += [] if piece == "(?:" else [brackets]
            piece = "("
        elif re.fullmatch(r"([*+?]|\{.+\})\?", piece):
            if not is_yes_or_no:
                raise _lacking(piece, "say what may not match instead, as in [^,]*")
            piece = piece[:-1]
        elif piece.startswith("(?"):
            raise _lacking(piece, "put (?i), (?m) or (?s) at the very start")
        elif piece in _ANCHORS and "m" not in flags:
            piece = _ANCHORS[piece]
        for escape in re.findall(r"\\.", piece):
            if escape[1] in "pPQAzC":
                raise _lacking(escape, "list the characters in brackets")
        pieces.append(piece)
    return Posix("".join(pieces), flags, tuple(groups))


def _lacking(piece: str, fix: str) -> UnsupportedError:
    return UnsupportedError(f"`{piece}` is not in snowflake's regular expressions", fix)


# A model reads one spelling of an offset, and %z takes three.
OFFSETS = {"TZH:TZM": "[+-][0-9]{2}:[0-9]{2}", "TZHTZM": "[+-][0-9]{4}", "TZH": "[+-][0-9]{2}"}

_PRINTED = {
    "%Y": "YYYY",
    "%y": "YY",  # the session signs in with 1969 as the first year that two digits mean
    "%m": "MM",
    "%b": "MON",
    "%B": "MMMM",
    "%d": "DD",
    "%a": "DY",
    "%H": "HH24",
    "%I": "HH12",
    "%M": "MI",
    "%S": "SS",
    "%f": "FF6",
    "%p": "AM",
}
_UNQUOTED = set("-/:.,; ")


def input_model(tokens: list[str], offset: str = "") -> str:
    if "%j" in tokens:
        raise UnsupportedError("snowflake cannot read a day of the year, `%j`", "compute the date in `sql`")
    hour = "HH12" if "%p" in tokens else "HH24"
    return format_model(tokens, _PRINTED | {"%H": hour, "%I": hour, "%f": "FF", "%z": offset})


def late_day_shape(tokens: list[str]) -> str:
    """Texts whose day is one that some months lack, and that could roll over to the 1st, 2nd or 3rd."""
    up_to_day = "".join("%%" if token == "%" else token for token in tokens[: tokens.index("%d") + 1])
    return formats.shape(up_to_day).rpartition("[0-9]")[0] + "(29|30|31).*"


def format_model(tokens: Iterable[str], elements: Mapping[str, str] = _PRINTED) -> str:
    model = ""
    for is_directive, run in groupby(tokens, formats.is_directive):
        if is_directive:
            model += "".join(elements[token] for token in run)
        else:
            text = "".join(run)
            model += text if set(text) <= _UNQUOTED else '"' + text.replace('"', '""') + '"'
    return model
