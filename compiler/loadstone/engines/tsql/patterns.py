"""Regular expressions as LIKE and PATINDEX. There is no ESCAPE, as Synapse lacks it."""

import re
import string
from dataclasses import dataclass
from itertools import groupby, product

from loadstone.engines.tsql.syntax import MOST_UNITS, TO_THE_END, after, call, collated, like, unlike
from loadstone.sql.generator import UnsupportedError
from loadstone.sql.trees import Node, all_of, any_of, binary

_MOST_ALTERNATIVES = 64
_LONGEST = 1000
_MOST_SPELLED_COUNTS = 3  # {2,4} becomes three alternatives; a wider range becomes a run
_LAST_UNIT = "\uffff"
_CLASSES = {"d": string.digits, "w": f"{string.ascii_letters}{string.digits}_", "s": " \t\n\f\r"}
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v"}
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_TOKEN = re.compile(
    r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\(\?(?::|P?<\w+>)?|(?:[?*+]|\{\d+,?\d*\})\??|.", re.DOTALL
)
_COUNT = re.compile(r"(?:([?*+])|\{(\d+)(,?)(\d*)\})\??")


@dataclass(frozen=True)
class Characters:
    """One character of a set, or with `is_run` up to `most` of them, none included."""

    listed: frozenset[str]
    is_negated: bool = False
    is_run: bool = False
    most: int | None = None

    def run(self, most: int | None = None) -> "Characters":
        return Characters(self.listed, self.is_negated, True, most)

    def outside(self) -> "Characters":
        return Characters(self.listed, not self.is_negated)

    def avoids(self, other: "Characters") -> bool:
        if self.is_negated:
            return not other.is_negated and other.listed <= self.listed
        return self.listed <= other.listed if other.is_negated else not self.listed & other.listed


Sequence = tuple[Characters, ...]
ANYTHING = Characters(frozenset(), is_negated=True, is_run=True)


def refusal(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"T-SQL has no regular expressions, and LIKE cannot express {what}",
        "keep to characters, classes, counts and alternatives, or write a `check` for this engine",
    )


def read(pattern: str, *, is_whole: bool = True) -> list[Sequence]:
    """Unless `is_whole`, an end with no anchor may be anywhere in the text."""
    tokens = _TOKEN.findall(pattern)[::-1]
    alternatives = _alternatives(tokens, () if is_whole else (ANYTHING,))
    if tokens:
        raise refusal("an unmatched `)`")
    return alternatives


def _alternatives(tokens: list[str], margin: Sequence | None = None) -> list[Sequence]:
    """`margin` stands at each end that has no anchor. Inside a group there is none, and no anchor."""
    found: list[Sequence] = []
    while True:
        sequences = [() if margin is None or _take(tokens, "^") else margin]
        while tokens and tokens[-1] not in ("|", ")", "$"):
            sequences = _joined(sequences, _counted(_atom(tokens), tokens))
        found += _joined(sequences, [() if margin is None or _take(tokens, "$") else margin])
        if not _take(tokens, "|"):
            if tokens and tokens[-1] != ")":
                raise refusal("`$` before the end")
            return _few(found)


def _take(tokens: list[str], token: str) -> bool:
    return bool(tokens and tokens[-1] == token and tokens.pop())


def _atom(tokens: list[str]) -> list[Sequence]:
    token = tokens.pop()
    if token in ("(?", "^", "[") or _COUNT.fullmatch(token):
        raise refusal(f"`{token}` at this place")
    if token.startswith("("):
        inner = _alternatives(tokens)
        if not _take(tokens, ")"):
            raise refusal("an unmatched `(`")
        return inner
    if token == ".":
        return [(Characters(frozenset("\n"), is_negated=True),)]
    if token.startswith("["):
        return [(_class(token[1:-1]),)]
    if token in (r"\D", r"\W", r"\S"):
        return [(Characters(frozenset(_members(token.lower())), is_negated=True),)]
    return [(Characters(frozenset(_members(token))),)]


def _class(body: str) -> Characters:
    if "[:" in body:
        raise refusal("a named class")
    listed: set[str] = set()
    for first, last in re.findall(r"(\\.|.)(?:-(\\.|.))?", body.removeprefix("^"), re.DOTALL):
        low, high = _members(first), _members(last or first)
        if last and len(low) == len(high) == 1:
            listed.update(map(chr, range(ord(low), ord(high) + 1)))
        else:
            listed.update(low, high, "-" if last else "")
    return Characters(frozenset(listed), is_negated=body.startswith("^"))


def _members(token: str) -> str:
    character = token[-1]
    if character > _LAST_UNIT:
        raise refusal(f"`{character}`, which is two characters to it")
    if len(token) == 1 or not character.isalnum():
        return character
    if members := _CLASSES.get(character) or _CONTROLS.get(character):
        return members
    raise refusal(f"`{token}`")


def _counted(atom: list[Sequence], tokens: list[str]) -> list[Sequence]:
    count = _COUNT.fullmatch(tokens[-1]) if tokens else None
    if count is None:
        return atom
    tokens.pop()
    sign, low, comma, high = count.groups()
    least, most = _COUNTS[sign] if sign else (int(low), int(high or low) if high or not comma else None)
    if max(least, most or 0) > _LONGEST:
        raise refusal(f"a count above {_LONGEST:,}")
    is_single = len(atom) == 1 and len(atom[0]) == 1 and not atom[0][0].is_run
    if is_single and (most is None or most - least >= _MOST_SPELLED_COUNTS):
        return [(*atom[0] * least, atom[0][0].run(None if most is None else most - least))]
    if most is None:
        raise refusal("a group that repeats without a limit")
    found: list[Sequence] = []
    repeated: list[Sequence] = [()]
    for times in range(most + 1):
        repeated = _joined(repeated, atom) if times else repeated
        found += repeated if times >= least else []
    return _few(found)


def _joined(firsts: list[Sequence], seconds: list[Sequence]) -> list[Sequence]:
    return _few([first + second for first, second in product(firsts, seconds)])


def _few(sequences: list[Sequence]) -> list[Sequence]:
    if len(sequences) > _MOST_ALTERNATIVES or any(len(sequence) > _LONGEST + 1 for sequence in sequences):
        raise refusal(f"more than {_MOST_ALTERNATIVES} alternatives, or {_LONGEST:,} characters in one")
    return list(dict.fromkeys(sequences))


def matches(value: Node, pattern: str, *, is_whole: bool = True) -> Node:
    alternatives = read(pattern, is_whole=is_whole)
    for sequence in alternatives:
        _refuse_counting_halves(sequence)
    return any_of(*(all_of(*_conditions(collated(value), sequence)) for sequence in alternatives))


def literal(text: str) -> str:
    """The LIKE pattern that matches only this text."""
    return "".join(f"[{character}]" if character in "%_[" else character for character in text)


def one_of(characters: str) -> str:
    return _spell(Characters(frozenset(characters)))


def _refuse_counting_halves(sequence: Sequence) -> None:
    """LIKE takes an emoji for two characters. That is harmless only in `.*` and `.+`, which do not count."""
    for is_negated, group in groupby(sequence, lambda item: item.is_negated):
        items = list(group)
        singles = [item for item in items if not item.is_run]
        is_uncounted = any(item.is_run for item in items) and all(item.most is None for item in items)
        if is_negated and (len(singles) > 1 or not is_uncounted):
            raise refusal("a count of `.` or of a negated class, as an emoji is two characters to it")


def _conditions(value: Node, sequence: Sequence, *, is_reversed: bool = False) -> list[Node]:
    runs = [position for position, item in enumerate(sequence) if item.is_run]
    if not runs:
        return [like(value, _pattern(sequence))]
    start, end = runs[0], runs[-1] + 1
    run, middle = sequence[start], sequence[start:end]
    is_one_stretch = all(
        item.avoids(run.outside()) and (not item.is_run or item == run.run()) for item in middle
    )
    if len(runs) == 1 or is_one_stretch:
        return _one_stretch(value, sequence, start, end)
    follower = sequence[start + 1]
    if not follower.is_run and follower.avoids(run):
        # The run ends at the first character outside it. If there is none, the follower fails to match.
        rest = after(value, start, TO_THE_END)
        stop = call("PATINDEX", f"%{_spell(run.outside())}%", rest)
        conditions = [like(value, f"{_pattern(sequence[:start])}%")] if start else []
        conditions += [] if run.most is None else [binary(stop, "<=", run.most + 1)]
        remainder = call("SUBSTRING", rest, stop, TO_THE_END)
        return conditions + _conditions(remainder, sequence[start + 1 :])
    if is_reversed:
        raise refusal("repetitions whose characters overlap, so that neither has a clear end")
    # `x+` is one x and then a run, which must keep that order when read backwards.
    backwards = list(sequence[::-1])
    for position in range(len(backwards) - 1):
        first, second = backwards[position : position + 2]
        if first.is_run and not second.is_run and first.outside() == second.outside():
            backwards[position : position + 2] = second, first
    return _conditions(call("REVERSE", value), tuple(backwards), is_reversed=True)


def _one_stretch(value: Node, sequence: Sequence, start: int, end: int) -> list[Node]:
    """All that lies between a fixed start and a fixed end is of the runs' one set."""
    run, ending = sequence[start], len(sequence) - end
    conditions = [like(value, _pattern(sequence))]
    if run.listed:
        conditions.append(unlike(value, f"{'_' * start}%{_spell(run.outside())}%{'_' * ending}"))
    if run.most is not None:
        conditions.append(binary(call("DATALENGTH", value), "<=", 2 * (start + run.most + ending)))
    return conditions


def _pattern(sequence: Sequence) -> str:
    pattern = "".join("%" if item.is_run else _spell(item) for item in sequence)
    if len(pattern) >= MOST_UNITS:
        raise refusal(f"a pattern of more than {MOST_UNITS:,} characters")
    return pattern


def _spell(characters: Characters) -> str:
    """In brackets, `-` is itself only when first, `^` only when not, and `]` only inside a range."""
    listed = characters.listed
    if len(listed) == 1 and not characters.is_negated:
        return literal(*listed)
    body, uncovered = "", set(listed)
    for _, group in groupby(enumerate(sorted(map(ord, listed))), lambda pair: pair[1] - pair[0]):
        span = "".join(chr(code) for _, code in group).strip("-^")
        uncovered -= set(span)
        body += f"{span[0]}-{span[-1]}" if len(span) > 2 else span
    if "]" in body:
        raise refusal("`]` inside a class")
    return f"[{'^' * characters.is_negated}{'-' * ('-' in uncovered)}{body}{'^' * ('^' in uncovered)}]"
