"""Names the setting that would make a column's values convert, and would leave the other values as they are.

A hint gives its settings as `core.advice` spells them. Choices are joined by ", or", and remedies for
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

from loadstone.core.advice import as_yaml, setting, to_read
from loadstone.core.datatypes import DOUBLE, ISO, DataType, Kind
from loadstone.model.job import DEFAULT_GRAMMAR
from loadstone.schema.guess import code_pattern
from loadstone.schema.spellings import Marks, as_listed, fits, keeps, moments_of, narrowest_kind, number_under

_EXAMINED = 200
_PLAIN = Marks(".", None)
MARKS = [
    Marks(decimal, thousands) for decimal in ".," for thousands in (None, *",. '") if decimal != thousands
]
NULL_WORD = re.compile(
    r" *(null|none|nil|nan|nat|n[/.]?a\.?|k\. ?a\.|<na>|#n/a|\\n|-{1,5}|\?|\.) *", re.IGNORECASE
)
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt) ?:?", re.IGNORECASE)
_CODE = re.compile(r"\+|-?0\d")  # a guess keeps these as text, whatever the marks
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_BELOW_MICROSECONDS = re.compile(r"(.*:\d\d\.\d{6})0*[1-9]\d*(Z|[+-][\d:]+)?")
_SHORT_OFFSET = re.compile(r"(:\d\d(?:\.\d+)?[+-]\d\d)$")
# A schema file may hold the old type, so altering the table is not enough.
MAKE_TEXT = f"alter the table's column to text and give the column {setting('type', 'text')}"
_MOST_PATTERNS = 4
_DAY_OR_MONTH_FIRST = re.compile(r"(?:%[aA],? )?%([dm])(\W)%[dm]")

_Readings = Mapping[str, Mapping[str, datetime]]  # by text, then by pattern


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
    is_guessed: bool = False,
) -> str | None:
    """For values that did not convert, which may each have another cause. `context` may read a file."""
    distinct = list(dict.fromkeys(values))
    texts, datatype = examined(distinct), expected.type
    hints = []
    if datatype.is_temporal:
        hints.append(_format_hint(texts, datatype.kind, expected.formats or (ISO,)))
        if not is_computed and ISO in (expected.formats or (ISO,)):
            hints.append(_finer_time_hint(texts, datatype.kind))
    elif datatype.is_number and not expected.is_narrowed:
        hints += [_marks_hint(name, texts, datatype, context), _digits_hint(texts, expected)]
        hints.append(_code_hint(texts, datatype))
    if is_guessed:
        hints.append(_words_hint(texts, datatype))
    if is_computed:
        hints.append(_sql_hint(texts, datatype))
    if words := [value for value in distinct if NULL_WORD.fullmatch(value)]:
        hints.append(_null_hint(name, words, context()))
    if total := next((value for value in distinct if _TOTAL.fullmatch(value)), None):
        hints.append(totals_hint([total], name))
    return "; ".join(filter(None, hints)) or None


def totals_hint(values: Sequence[str], name: str) -> str | None:
    """Where the last of a column's values, and no other, labels a total."""
    if not values or not _TOTAL.fullmatch(values[-1].strip()) or values.count(values[-1]) > 1:
        return None
    rule = {"action": "skip", "when": _is_among(name, values[-1:])}
    return f"if `{values[-1]}` labels a totals row, add the rule `{as_yaml(rule)}`"


def spelling_hint(
    values: Sequence[str], current: Marks | None, marked: Callable[[], Iterable[str]]
) -> str | None:
    """For a column that is guessed to be text, although its values are dates or numbers in disguise.

    `marked` gives the values of the other columns that have marks. `current` is None if this one has none.
    """
    texts = examined(values)
    if texts and all(map(moments_of, texts)):
        return _type_and_format_hint(texts)
    if (
        not texts
        or current is None
        or not all(text[-1].isdigit() and not _CODE.match(text) for text in texts)
    ):
        return None
    misfits = [text for text in texts if number_under(text, current) is None]
    whole = [marks for marks in MARKS if misfits and all(number_under(t, marks) is not None for t in texts)]
    harmless, rereading = _by_keys(whole, current, marked)
    return _choose_reading(misfits, harmless | rereading, None)


def examined(values: Sequence[str]) -> list[str]:
    """From all over, as the first dates of a sorted file may not show whether the day is first."""
    spread = values[:: len(values) // _EXAMINED + 1]
    return list(dict.fromkeys(text for value in spread if (text := value.strip(" "))))


def _code_hint(texts: Sequence[str], datatype: DataType) -> str | None:
    """A value such as `007` fits the type, so it was rejected only because that was guessed."""
    for text in filter(re.compile(code_pattern(datatype)).fullmatch, texts):
        if (number := number_under(text, _PLAIN)) is not None and fits(number, datatype):
            return (
                f"if `{text}` is the number {number:f}, give the column {setting('type', str(datatype))}, "
                f"or if it is a code, {MAKE_TEXT}"
            )
    return None


def _words_hint(texts: Sequence[str], datatype: DataType) -> str | None:
    """For words that no other hint explains, under a type that was only guessed."""
    for text in (text for text in texts if any(map(str.isalpha, text))):
        is_moment = datatype.is_temporal and (moments_of(text) or _ISO_DAY.match(text))
        is_number = datatype.is_number and number_under(text, _PLAIN) is not None
        if not (is_moment or is_number or NULL_WORD.fullmatch(text) or _TOTAL.fullmatch(text)):
            return f"{datatype} was only a guess: if the column holds words too, {MAKE_TEXT}"
    return None


def _finer_time_hint(texts: Sequence[str], kind: Kind) -> str | None:
    """For ISO times that say more than their type keeps."""
    for text in texts if kind is not Kind.DATE else ():
        if (match := _BELOW_MICROSECONDS.fullmatch(text)) and moments_of(match[1]):
            return f"to keep the digits below a microsecond of `{text}`, {MAKE_TEXT}"
    for text in filter(_ISO_DAY.match, texts if kind is Kind.TIMESTAMP else ()):
        patterns = moments_of(_SHORT_OFFSET.sub(r"\1:00", text))
        if any(
            narrowest_kind(each) is Kind.TIMESTAMPTZ and as_listed(text, each) == ISO for each in patterns
        ):
            return (
                f"to keep the offset of `{text}`, alter the table's column to timestamptz, "
                f"taking its times as UTC, and give the column {setting('type', 'timestamptz')}"
            )
    return None


def null_rule(name: str, words: Sequence[str]) -> dict[str, object]:
    return {"action": "default", "column": name, "args": [None], "when": _is_among(name, words)}


def _null_hint(name: str, words: Sequence[str], context: Context) -> str:
    doubt = f"if {' or '.join(f'`{word}`' for word in words)} means no value"
    by_rule = f"add the rule `{as_yaml(null_rule(name, words))}`"
    if context.null_values is None:
        return f"{doubt}, {by_rule}"
    by_key = f"set {setting('source.null_values', [*dict.fromkeys([*context.null_values, *words])])}"
    if others := [other for other, cells in context.others.items() if _is_word_of_text(words, cells)]:
        return f"{doubt} in {', '.join(others[:5])} too, {by_key}, or if only here, {by_rule}"
    return f"{doubt}, {by_key}"


def _is_word_of_text(words: Sequence[str], cells: Collection[str]) -> bool:
    """Whether one of them stands among other words, as `NA` for Namibia does, and so loads as it is."""
    rest = (cell for cell in cells if not NULL_WORD.fullmatch(cell))
    is_present = any(word in cells for word in words)
    return is_present and any(any(map(str.isalpha, cell)) and not moments_of(cell) for cell in rest)


def _is_among(name: str, values: Sequence[str]) -> str:
    is_keyword = name.upper() in Dialect.get_or_raise(DEFAULT_GRAMMAR).tokenizer_class.KEYWORDS
    column = name if name.isidentifier() and not is_keyword else f'"{name}"'
    listed = ", ".join(f"'{value}'" for value in values)
    return f"{column} in ({listed})" if values[1:] else f"{column} = {listed}"


def _marks_hint(
    name: str, texts: Sequence[str], datatype: DataType, context: Callable[[], Context]
) -> str | None:
    if not _readings(texts, MARKS, datatype):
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
    useful = [marks for marks in MARKS if around.marks and _readings(misfits, [marks], datatype)]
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
    return to_read(
        example, [(f"{numbers[example]:f}", remedies[marks]) for marks, numbers in readings.items()]
    )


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
    readings, conflict = in_one_order(date_readings(texts, kind), current)
    looks = {text: tuple(as_listed(text, pattern) for pattern in readings[text]) for text in readings}
    counts = Counter(look for look in looks.values() if not set(look) <= set(current))
    common = [look for look, _ in counts.most_common(_MOST_PATTERNS)]
    chosen = {text: moments for text, moments in readings.items() if looks[text] in common}
    return "; ".join(filter(None, [_advise(chosen, kind, current, ""), conflict])) or None


def _type_and_format_hint(texts: Sequence[str]) -> str | None:
    """For a text column. With a type it would reject what no pattern reads, so they must read all."""
    kinds = {narrowest_kind(pattern) for text in texts for pattern in moments_of(text)}
    kind = next((kind for kind in (Kind.TIMESTAMPTZ, Kind.TIMESTAMP) if kind in kinds), Kind.DATE)
    readings, _ = in_one_order(date_readings(texts, kind), ())
    if len(readings) < len(texts) or all(as_listed(text, "") == ISO for text in texts):
        return None
    return _advise(readings, kind, (), f"{setting('type', kind.value)} and ")


def date_readings(texts: Sequence[str], kind: Kind) -> _Readings:
    return {
        text: kept
        for text in texts
        if (kept := {p: moment for p, moment in moments_of(text).items() if keeps(kind, p, moment)})
    }


def in_one_order(found: _Readings, current: Sequence[str]) -> tuple[_Readings, str | None]:
    """Keeps the readings that put day and month as the other dates of that look do. Says where none does.

    With both orders listed, the first would take each date that the second was meant for, if it could.
    """
    witnesses: dict[str, dict[str, str]] = {}  # by the mark between day and month, then by which comes first
    sure = [(pattern, f"the format {pattern}") for pattern in current]
    sure += [(next(iter(moments)), f"`{text}`") for text, moments in found.items() if len(moments) == 1]
    for pattern, witness in sure:
        if match := _DAY_OR_MONTH_FIRST.match(pattern):
            witnesses.setdefault(match[2], {}).setdefault(match[1], witness)
    kept: dict[str, dict[str, datetime]] = {}
    conflict = None
    for text, moments in found.items():
        for pattern, moment in moments.items():
            match = _DAY_OR_MONTH_FIRST.match(pattern)
            seen = witnesses.get(match[2], {}) if match else {}
            if len(seen) == 2:
                conflict = (
                    f"{seen['d']} has the day first and {seen['m']} the month, "
                    "so check the dates that could be either"
                )
            elif not (match and seen) or match[1] in seen:
                kept.setdefault(text, {})[pattern] = moment
    return kept, conflict


def _advise(readings: _Readings, kind: Kind, current: Sequence[str], retype: str) -> str | None:
    if not readings:
        return None
    # The example that tells most: one that gives two days, else one with two patterns, else any but ISO.
    example = max(
        readings,
        key=lambda text: (len({*readings[text].values()}), len(readings[text]), not as_listed(text, "")),
    )
    moments, choices = [*readings[example].values()], []
    for side, order in ((0, "day"), (-1, "month"))[: len(moments)]:
        patterns = [
            *dict.fromkeys([*current, *(as_listed(text, [*readings[text]][side]) for text in readings)])
        ]
        shown = _shown(moments[side], kind)
        choices.append(
            (
                f"{shown} with the {order} first" if len(moments) > len({*moments}) else shown,
                f"give the column {retype}{setting('format', patterns if patterns[1:] else patterns[0])}",
            )
        )
    return to_read(example, choices)


def _shown(moment: datetime, kind: Kind) -> str:
    return str(moment.date() if kind is Kind.DATE else moment.time() if kind is Kind.TIME else moment)
