"""Names the setting that would make a column's values convert, and would leave the other values as they are.

A hint gives its settings as `project.advice` spells them. Choices are joined by ", or", and remedies for
different values by ";".
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import chain

from sqlglot import Dialect

from loadstone.datatypes import DOUBLE, ISO, DataType, Kind
from loadstone.project.advice import as_yaml, setting
from loadstone.schema.guess import code_pattern
from loadstone.schema.spellings import Marks, as_listed, fits, keeps, moments_of, narrowest_kind, number_under

_EXAMINED = 200
_MOST_PATTERNS = 4
_PLAIN = Marks(".", None)
_MARKS = [
    Marks(decimal, thousands) for decimal in ".," for thousands in (None, *",. '") if decimal != thousands
]
_NULL_WORD = re.compile(r" *(null|none|nil|nan|nat|n[/.]?a\.?|<na>|#n/a|\\n|-{1,5}|\?|\.) *", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt) ?:?", re.IGNORECASE)
_DAY_OR_MONTH_FIRST = re.compile(r"(?:%[aA],? )?%([dm])(\W)%[dm]")
_CODE = re.compile(r"\+|-?0\d")  # a guess keeps these as text, whatever the marks


@dataclass(frozen=True)
class Expected:
    """What a value had to be."""

    type: DataType
    formats: tuple[str, ...] = ()
    keeps_digits: bool = False  # a guessed double
    is_narrowed: bool = False  # it must also fit a native type, which only the engine can try


@dataclass(frozen=True)
class Context:
    """Which reading keys reach a column, and the other values that they would reach."""

    marks: Marks | None = None  # None where `decimal` and `thousands` do not apply to it
    null_values: tuple[str, ...] | None = None  # those in force; None where they do not apply
    own: Collection[str] = ()  # a sample of its values
    others: Mapping[str, Collection[str]] = field(default_factory=dict)  # and of each other column's
    marked: Sequence[Collection[str]] | None = None  # those of `others` that have marks; None with no sample


def reject_hint(
    name: str,
    values: Sequence[str],
    expected: Expected,
    context: Callable[[], Context],
    *,
    is_computed: bool = False,
) -> str | None:
    """For values that did not convert, which may each have another cause. `context` may read a file."""
    distinct = list(dict.fromkeys(values))[:_EXAMINED]
    texts, datatype = [value.strip(" ") for value in distinct], expected.type
    hints = []
    if datatype.is_temporal:
        hints.append(_format_hint(texts, datatype.kind, expected.formats or (ISO,)))
    elif datatype.is_number and not expected.is_narrowed:
        hints += [_marks_hint(name, texts, datatype, context), _digits_hint(texts, expected)]
        hints.append(_code_hint(texts, datatype))
    if is_computed:
        hints.append(_sql_hint(texts, datatype))
    if words := [value for value in distinct if _NULL_WORD.fullmatch(value)]:
        hints.append(_null_hint(name, words, context()))
    if total := next((value for value in distinct if _TOTAL.fullmatch(value)), None):
        hints.append(totals_hint([total], name))
    return "; ".join(filter(None, hints)) or None


def totals_hint(values: Sequence[str], name: str = "name") -> str | None:
    """Where the last of a column's values, and no other, labels a total."""
    if not values or not _TOTAL.fullmatch(values[-1].strip()) or values.count(values[-1]) > 1:
        return None
    rule = {"action": "skip", "when": _is_among(name, values[-1:])}
    return f"if `{values[-1]}` labels a totals row, add the rule `{as_yaml(rule)}`"


def spelling_hint(
    values: Sequence[str], current: Marks | None = _PLAIN, marked: Callable[[], Iterable[str]] = tuple
) -> str | None:
    """For a column that is guessed to be text, although its values are dates or numbers in disguise.

    `marked` gives the values of the other columns that have marks. `current` is None if this one has none.
    """
    spread = values[:: len(values) // _EXAMINED + 1]
    texts = list(dict.fromkeys(text for value in spread if (text := value.strip(" "))))
    if texts and all(map(moments_of, texts)):
        kinds = {narrowest_kind(pattern) for text in texts for pattern in moments_of(text)}
        widest = next((kind for kind in (Kind.TIMESTAMPTZ, Kind.TIMESTAMP, Kind.DATE) if kind in kinds), None)
        return _format_hint(texts, widest, ()) if widest and Kind.TIME not in kinds else None
    if (
        not texts
        or current is None
        or not all(text[-1].isdigit() and not _CODE.match(text) for text in texts)
    ):
        return None
    misfits = [text for text in texts if number_under(text, current) is None]
    whole = [marks for marks in _MARKS if misfits and all(number_under(t, marks) is not None for t in texts)]
    harmless, rereading = _by_keys(whole, current, marked)
    return _choose_reading(misfits, harmless | rereading, None)


def _code_hint(texts: Sequence[str], datatype: DataType) -> str | None:
    """A value such as `007` fits the type, so it was rejected only because that was guessed."""
    for text in filter(re.compile(code_pattern(datatype)).fullmatch, texts):
        if (number := number_under(text, _PLAIN)) is not None and fits(number, datatype):
            return (
                f"if `{text}` is the number {number:f}, give the column {setting('type', str(datatype))}, "
                "or if it is a code, alter the table's column to text"
            )
    return None


def _null_hint(name: str, words: Sequence[str], context: Context) -> str:
    doubt = f"if {' or '.join(f'`{word}`' for word in words)} means no value"
    rule = {"action": "default", "column": name, "args": [None], "when": _is_among(name, words)}
    by_rule = f"add the rule `{as_yaml(rule)}`"
    if context.null_values is None:
        return f"{doubt}, {by_rule}"
    by_key = f"set {setting('source.null_values', [*dict.fromkeys([*context.null_values, *words])])}"
    if others := [other for other, cells in context.others.items() if _is_word_of_text(words, cells)]:
        return f"{doubt} in {', '.join(others[:5])} too, {by_key}, or if only here, {by_rule}"
    return f"{doubt}, {by_key}"


def _is_word_of_text(words: Sequence[str], cells: Collection[str]) -> bool:
    """Whether one of them stands among other words, as `NA` for Namibia does, and so loads as it is."""
    rest = (cell for cell in cells if not _NULL_WORD.fullmatch(cell))
    is_present = any(word in cells for word in words)
    return is_present and any(any(map(str.isalpha, cell)) and not moments_of(cell) for cell in rest)


def _is_among(name: str, values: Sequence[str]) -> str:
    is_keyword = name.upper() in Dialect.get_or_raise("duckdb").tokenizer_class.KEYWORDS
    column = name if name.isidentifier() and not is_keyword else f'"{name}"'
    listed = ", ".join(f"'{value}'" for value in values)
    return f"{column} in ({listed})" if values[1:] else f"{column} = {listed}"


def _marks_hint(
    name: str, texts: Sequence[str], datatype: DataType, context: Callable[[], Context]
) -> str | None:
    if not _readings(texts, _MARKS, datatype):
        return None
    around = context()
    current = around.marks or _PLAIN

    def converts(text: str) -> bool:
        return (number := number_under(text.strip(" "), current)) is not None and fits(number, datatype)

    def loaded() -> Iterable[str]:
        if around.marked is None:
            return f"1{current.decimal}5", f"1{current.thousands or ''}234"
        return chain(filter(converts, around.own), *around.marked)

    # 1.234 may be a whole number in disguise. In a decimal column it just has a digit too many.
    is_whole = datatype.is_exact_number and not datatype.scale
    misfits = [t for t in texts if number_under(t, current) is None or (is_whole and not converts(t))]
    useful = [marks for marks in _MARKS if around.marks and _readings(misfits, [marks], datatype)]
    remedies, rereading = _by_keys(useful, current, loaded)
    # Changing the one mark of a number keeps its digits, and no number that loads holds that mark.
    for mark in (mark for mark in ".," if mark not in current):
        rule = {"action": "replace", "column": name, "args": [mark, current.decimal]}
        remedies.setdefault(Marks(mark, None), f"add the rule `{as_yaml(rule)}`")
    return _choose_reading(misfits, remedies | rereading, datatype)


def _by_keys(
    choices: Iterable[Marks], current: Marks, loaded: Callable[[], Iterable[str]]
) -> tuple[dict[Marks, str], dict[Marks, str]]:
    """How to set the marks that keep each number of today, and those that read some anew but lose none."""
    harmless, rereading = {}, {}
    for marks in choices:
        changes = [each for each in zip(Marks._fields, marks, current, strict=True) if each[1] != each[2]]
        advice = "set " + " and ".join(setting(f"source.{key}", new or "") for key, new, _ in changes)
        lost = [old for _, _, old in changes if old]
        texts = (text.strip(" ") for text in (loaded() if lost else ()) if any(mark in text for mark in lost))
        reread = []
        for text in (text for text in texts if number_under(text, current) is not None):
            if (number := number_under(text, marks)) is None:
                break
            reread.append(f"`{text}` as {number:f}")
        else:
            if reread:
                rereading[marks] = f"{advice}, which also reads {min(reread)}"
            else:
                harmless[marks] = advice
    return harmless, rereading


def _readings(
    texts: Sequence[str], choices: Sequence[Marks], datatype: DataType | None
) -> dict[Marks, dict[str, Decimal]]:
    """The marks that convert most texts: several where they make different numbers of the same ones."""
    best: dict[Marks, dict[str, Decimal]] = {}
    for marks in choices:
        numbers = {
            text: number
            for text in texts
            if (number := number_under(text, marks)) is not None
            and (datatype is None or fits(number, datatype))
        }
        leading = next(iter(best.values()), {})
        if len(numbers) > len(leading):
            best = {marks: numbers}
        elif numbers and numbers.keys() == leading.keys() and numbers not in best.values():
            best[marks] = numbers
    return best


def _choose_reading(
    texts: Sequence[str], remedies: Mapping[Marks, str], datatype: DataType | None
) -> str | None:
    if not (readings := _readings(texts, [*remedies], datatype)):
        return None
    first, *others = readings.values()
    example = next(text for text in first if not others or others[0][text] != first[text])
    return _choose(
        example, [(f"{numbers[example]:f}", remedies[marks]) for marks, numbers in readings.items()]
    )


def _choose(example: str, choices: Sequence[tuple[str, str]]) -> str:
    """Each choice is what the example would become, and how."""
    if len(choices) == 1:
        return "to read `{}` as {}, {}".format(example, *choices[0])
    return f"`{example}` is ambiguous: " + ", or ".join(f"for {value}, {remedy}" for value, remedy in choices)


def _digits_hint(texts: Sequence[str], expected: Expected) -> str | None:
    numbers = ((text, number_under(text, _PLAIN)) for text in texts if expected.keeps_digits)
    for text, number in numbers:
        if number is not None and not fits(number, DOUBLE):
            return (
                f"only a decimal column keeps all of `{text}`: to round it to {float(number)!r}, "
                f"give the column {setting('type', 'double')}"
            )
    return None


def _sql_hint(texts: Sequence[str], datatype: DataType) -> str | None:
    """For results that are more exact than their column."""
    if datatype.is_exact_number:
        lowest, highest = datatype.bounds
        numbers = (number_under(text, _PLAIN) for text in texts)
        if any(number is not None and lowest <= number <= highest for number in numbers):
            return f"put the column's sql in `round(..., {datatype.scale})`"
    if datatype.is_temporal and any(re.match(r"\d{4}-\d\d-\d\d \d\d:", text) for text in texts):
        return f"put the column's sql in `cast(... as {datatype})`"
    return None


def _format_hint(texts: Sequence[str], kind: Kind, current: Sequence[str]) -> str | None:
    """New patterns go after the `current` ones, so what converts today converts as before."""
    found = {
        text: {
            pattern: moment for pattern, moment in moments_of(text).items() if keeps(kind, pattern, moment)
        }
        for text in texts
    }
    found, conflict = _in_one_order({text: moments for text, moments in found.items() if moments}, current)
    if conflict and not current:
        return None
    choices: dict[tuple[str, ...], dict[str, datetime]] = {}
    for side in (0, -1):  # the day first, then the month
        picked = {text: [*moments.items()][side] for text, moments in found.items()}
        listed = {text: as_listed(text, pattern) for text, (pattern, _) in picked.items()}
        counts = Counter(pattern for pattern in listed.values() if pattern not in current)
        added = [pattern for pattern, _ in counts.most_common(_MOST_PATTERNS if current else None)]
        if read := {
            text: picked[text][1] for text in picked if listed[text] in added and listed[text] != ISO
        }:
            choices[*current, *added] = read
        elif added and current:
            choices[*current, *added] = {text: picked[text][1] for text in picked if listed[text] == ISO}
    if not choices:
        return conflict
    first, *others = choices.values()
    shared = [text for text in first if all(text in other for other in others)]
    example = next((text for text in shared if others and others[0][text] != first[text]), shared[0])
    retype = "" if current else f"{setting('type', kind.value)} and "
    remedies = [
        (
            _shown(read[example], kind),
            f"give the column {retype}{setting('format', one if not rest else [one, *rest])}",
        )
        for (one, *rest), read in choices.items()
    ]
    return "; ".join(filter(None, [_choose(example, remedies), conflict]))


def _in_one_order(
    found: Mapping[str, Mapping[str, datetime]], current: Sequence[str]
) -> tuple[dict[str, dict[str, datetime]], str | None]:
    """Keeps the readings that put day and month as the other dates of that look do. Says where none does.

    With both orders listed, the first would take each date that the second was meant for, if it could.
    """
    witnesses: dict[str, dict[str, str]] = {}  # by the mark between day and month, then by which comes first
    sure = [(pattern, f"the format {pattern}") for pattern in current]
    sure += [(next(iter(moments)), f"`{text}`") for text, moments in found.items() if len(moments) == 1]
    for pattern, witness in sure:
        if match := _DAY_OR_MONTH_FIRST.match(pattern):
            witnesses.setdefault(match[2], {}).setdefault(match[1], witness)

    def is_possible(pattern: str) -> bool:
        match = _DAY_OR_MONTH_FIRST.match(pattern)
        return match is None or set(witnesses.get(match[2], ())) <= {match[1]}

    kept = {
        text: {p: moment for p, moment in moments.items() if is_possible(p)}
        for text, moments in found.items()
    }
    conflicts = (
        f"{both['d']} has the day first and {both['m']} the month, so check the dates that could be either"
        for both in witnesses.values()
        if len(both) == 2
    )
    return {text: moments for text, moments in kept.items() if moments}, next(conflicts, None)


def _shown(moment: datetime, kind: Kind) -> str:
    return str(moment.date() if kind is Kind.DATE else moment.time() if kind is Kind.TIME else moment)
