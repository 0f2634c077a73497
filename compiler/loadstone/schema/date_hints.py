"""Names the `format` that reads a column's dates, and never guesses whether the day or the month is first."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from loadstone.core.advice import setting, to_read
from loadstone.core.datatypes import ISO, Kind
from loadstone.schema.spellings import as_listed, keeps, moments_of, narrowest_kind

_MOST_PATTERNS = 4
_DAY_OR_MONTH_FIRST = re.compile(r"(?:%[aA],? )?%([dm])(\W)%[dm]")

_Readings = Mapping[str, Mapping[str, datetime]]  # by text, then by pattern


def format_hint(texts: Sequence[str], kind: Kind, current: Sequence[str]) -> str | None:
    """New patterns go after the `current` ones, so what converts today converts as before."""
    readings, conflict = _in_one_order(_readings(texts, kind), current)
    looks = {text: tuple(as_listed(text, pattern) for pattern in readings[text]) for text in readings}
    counts = Counter(look for look in looks.values() if not set(look) <= set(current))
    common = [look for look, _ in counts.most_common(_MOST_PATTERNS)]
    chosen = {text: moments for text, moments in readings.items() if looks[text] in common}
    return "; ".join(filter(None, [_advise(chosen, kind, current, ""), conflict])) or None


def type_and_format_hint(texts: Sequence[str]) -> str | None:
    """For a text column. With a type it would reject what no pattern reads, so they must read all."""
    kinds = {narrowest_kind(pattern) for text in texts for pattern in moments_of(text)}
    kind = next((kind for kind in (Kind.TIMESTAMPTZ, Kind.TIMESTAMP) if kind in kinds), Kind.DATE)
    readings, _ = _in_one_order(_readings(texts, kind), ())
    if len(readings) < len(texts) or all(as_listed(text, "") == ISO for text in texts):
        return None
    return _advise(readings, kind, (), f"{setting('type', kind.value)} and ")


def _readings(texts: Sequence[str], kind: Kind) -> _Readings:
    return {
        text: kept
        for text in texts
        if (kept := {p: moment for p, moment in moments_of(text).items() if keeps(kind, p, moment)})
    }


def _in_one_order(found: _Readings, current: Sequence[str]) -> tuple[_Readings, str | None]:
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
