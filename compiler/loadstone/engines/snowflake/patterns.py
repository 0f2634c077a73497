"""Users' regular expressions, in the POSIX syntax that Snowflake reads."""

import re
from dataclasses import dataclass

from loadstone.sql.functions import refuse_backtracking
from loadstone.sql.generator import UnsupportedError

_PIECE = re.compile(
    r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?(?:P?<\w+>|[\w-]*[:)])|(?:[*+?]|\{[0-9,]+\})\??|.", re.DOTALL
)
_LEADING_FLAGS = re.compile(r"\(\?([ims]+)\)")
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
    leading = _LEADING_FLAGS.match(pattern)
    flags = leading[1] if leading else ""
    pieces, groups, brackets = [], [0], 0
    for piece in _PIECE.findall(pattern, leading.end() if leading else 0):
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
