"""A rule's `condition`, as a SQL predicate. Each NOT is the exact opposite, for an empty value too."""

import re
from collections.abc import Callable, Sequence

from loadstone.project.checks.values import regex_mistakes
from loadstone.project.ovhcloud.document import Node
from loadstone.project.ovhcloud.operands import EXACT, NUMBER, Operand, consists_of, quoted_text
from loadstone.project.parsing.json_file import Number

_ORDERINGS = {"LT": "<", "LTE": "<=", "GT": ">", "GTE": ">="}
_KINDS = ("NULL", "INT", "DATE", "DEC", "NUM")
_NEGATABLE = ("EQUAL", "IN", "REGEXP", "BETWEEN")
CONDITIONS = (
    "ALL",
    *_NEGATABLE,
    *(f"NOT {name}" for name in _NEGATABLE),
    *_ORDERINGS,
    "OR",
    "AND",
    *(f"IS {negation}{kind}" for kind in _KINDS for negation in ("", "NOT ")),
    *_KINDS[1:],
)
_VALUE_COUNTS = {"EQUAL": 1, "REGEXP": 1, "BETWEEN": 2, **dict.fromkeys(_ORDERINGS, 1)}
_ISO_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?")
_DOUBLE_DIGITS = 15


def predicate(condition: str, column: str, values: Node, find: Callable[[str], Operand]) -> str:
    """`find` gives the column of a name. After a mistake the result is only a stand-in."""
    name = condition.removeprefix("IS ").removeprefix("NOT ")
    is_negated = "NOT " in condition
    if name == "NULL":
        return find(column).is_filled if is_negated else f"NOT ({find(column).is_filled})"
    texts = [item.text() for item in values.items()]
    wanted = _VALUE_COUNTS.get(name)
    if name not in _KINDS and (len(texts) != wanted if wanted else not texts):
        message = (
            f"the condition {condition} takes {wanted or 'one or more'} `condition_values`, not {len(texts)}"
        )
        values.refuse(message, "list them in `condition_values`")
        return "1 = 1"
    if name in ("OR", "AND"):
        return f" {name} ".join(find(text).is_filled for text in texts)
    if name == "REGEXP":
        for mistake in regex_mistakes((), texts[0]):
            values.refuse(
                mistake.message, "put a backslash, in JSON two, before a character that means itself"
            )
    test = _test(name, find(column), texts)
    return f"CASE WHEN {test} THEN 1 ELSE 0 END = 0" if is_negated else test


def _test(name: str, value: Operand, texts: Sequence[str]) -> str:
    if name in _KINDS:
        return _is_of_kind(value, name)
    if name == "REGEXP":
        return f"{value.text} REGEXP {quoted_text(texts[0])}"
    if name in ("EQUAL", "IN"):
        return is_one_of(value, texts)
    subject, bounds = _comparable(value, texts)
    if name == "BETWEEN":
        return f"{subject} BETWEEN {bounds[0]} AND {bounds[1]}"
    return f"{subject} {_ORDERINGS[name]} {bounds[0]}"


def _is_of_kind(value: Operand, kind: str) -> str:
    if kind == "DATE":
        return f"{value.moment} IS NOT NULL"
    if kind == "INT":
        is_whole = consists_of(
            f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {value.digits}))", "0123456789+-"
        )
        return f"{value.number()} IS NOT NULL AND {is_whole}"
    return f"{value.number()} IS NOT NULL"


def is_one_of(value: Operand, texts: Sequence[str]) -> str:
    """Text equals text. A JSON number, or a table's number or time, equals any spelling of its value."""
    numbers = [text for text in texts if isinstance(text, Number)]
    words = [text for text in texts if text and not isinstance(text, Number)]
    tests = [f"{value.text} IN ({', '.join(map(quoted_text, words))})"] if words else []
    if numbers:
        tests.append(_is_in(value, numbers))
    if not value.is_text:
        # A leading zero makes a code, which only its own spelling matches.
        if spelled := [word for word in words if NUMBER.fullmatch(word) and not re.match("0[0-9]", word)]:
            is_no_code = f"({value.text} NOT LIKE '0_%' OR {value.text} LIKE '0.%')"
            tests.append(f"({_is_in(value, spelled)} AND {is_no_code})")
        if moments := [word for word in words if _ISO_MOMENT.fullmatch(word)]:
            tests.append(_is_in(value, moments))
    if "" in texts:
        tests.append(f"NOT ({value.is_filled})")
    return " OR ".join(tests)


def _is_in(value: Operand, texts: Sequence[str]) -> str:
    subject, choices = _comparable(value, texts)
    return f"{subject} IN ({', '.join(choices)})"


def _comparable(value: Operand, texts: Sequence[str]) -> tuple[str, list[str]]:
    """The value and the constants as numbers, as times or as text, by what all the constants are."""
    bare = [text.strip() for text in texts]
    if all(NUMBER.fullmatch(text) for text in bare):
        is_long = any(_DOUBLE_DIGITS < len(text) < 28 and text.lstrip("+-").isdigit() for text in bare)
        return value.number(EXACT if is_long else "DOUBLE"), bare
    if all(_ISO_MOMENT.fullmatch(text) for text in bare):
        return value.moment, [f"CAST({quoted_text(text)} AS DATETIME)" for text in bare]
    return value.text, [quoted_text(text) for text in texts]
