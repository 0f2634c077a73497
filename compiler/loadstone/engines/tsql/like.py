"""Regular expressions as LIKE and PATINDEX. There is no ESCAPE, as Synapse lacks it."""

from itertools import groupby

from loadstone.engines.tsql import regex
from loadstone.engines.tsql.regex import Characters, Sequence, refusal
from loadstone.engines.tsql.syntax import MOST_UNITS, TO_THE_END, apply, collated, like, unlike
from loadstone.sql.trees import Node, all_of, any_of, binary, number


def matches(value: Node, pattern: str, *, is_whole: bool = True) -> Node:
    alternatives = regex.read(pattern, is_whole=is_whole)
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
        rest = _after(value, start)
        stop = apply("PATINDEX", f"%{_spell(run.outside())}%", rest)
        conditions = [like(value, f"{_pattern(sequence[:start])}%")] if start else []
        conditions += [] if run.most is None else [binary(stop, "<=", number(run.most + 1))]
        remainder = apply("SUBSTRING", rest, stop, TO_THE_END)
        return conditions + _conditions(remainder, sequence[start + 1 :])
    if is_reversed:
        raise refusal("repetitions whose characters overlap, so that neither has a clear end")
    # `x+` is one x and then a run, which must keep that order when read backwards.
    backwards = list(sequence[::-1])
    for position in range(len(backwards) - 1):
        first, second = backwards[position : position + 2]
        if first.is_run and not second.is_run and first.outside() == second.outside():
            backwards[position : position + 2] = second, first
    return _conditions(apply("REVERSE", value), tuple(backwards), is_reversed=True)


def _one_stretch(value: Node, sequence: Sequence, start: int, end: int) -> list[Node]:
    """All that lies between a fixed start and a fixed end is of the runs' one set."""
    run, after = sequence[start], len(sequence) - end
    conditions = [like(value, _pattern(sequence))]
    if run.listed:
        conditions.append(unlike(value, f"{'_' * start}%{_spell(run.outside())}%{'_' * after}"))
    if run.most is not None:
        conditions.append(binary(apply("DATALENGTH", value), "<=", number(2 * (start + run.most + after))))
    return conditions


def _after(value: Node, skipped: int) -> Node:
    return apply("SUBSTRING", value, skipped + 1, TO_THE_END) if skipped else value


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
