"""`source_rules` and `rules`, with their conditions, as a job's rules."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

from loadstone.core.names import normalize
from loadstone.model.job import ROW_ACTIONS
from loadstone.project.checks.values import regex_mistakes
from loadstone.project.ovhcloud.document import Node
from loadstone.project.ovhcloud.expressions import (
    EXACT,
    NUMBER,
    PLACES,
    Operand,
    Scope,
    consists_of,
    quoted_name,
    quoted_text,
    without_point_zero,
)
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


OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%"}
ROUNDINGS = ("ceil", "floor")

# No rule action rejects a row, so a result that cannot be computed starts with this, and a check finds it.
_NO_RESULT = "cannot compute "
_DIGITS = 38


def has_result(value: Operand) -> str:
    return f"COALESCE({value.text}, '') NOT LIKE '{_NO_RESULT}%'"


def computation(action: str, operands: Sequence[Operand | Decimal], decimal_mark: str) -> str:
    """NULL where an operand is empty. Exact where operands and result fit a decimal, else a double."""
    columns = [operand for operand in operands if isinstance(operand, Operand)]
    double = _applied(action, [_as(operand, "DOUBLE") for operand in operands])
    result = without_point_zero(double)
    places = PLACES
    if action == "mul":
        places = max(sum(_places(operand) for operand in operands), 1)
    if action != "div" and places < _DIGITS - 1 and all(_fits(operand) for operand in operands):
        fits = [f"ABS({double}) < 1e{_DIGITS - places - 1}", *map(_is_short, dict.fromkeys(columns))]
        exact = f"CAST({_applied(action, [_as(each, EXACT) for each in operands])} AS DECIMAL(38, {places}))"
        tidy = f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM CAST({exact} AS TEXT)))"
        result = f"CASE WHEN {' AND '.join(fits)} THEN {tidy} ELSE {result} END"
    if decimal_mark != ".":
        result = f"REPLACE({result}, '.', {quoted_text(decimal_mark)})"
    shown = ", ', ', ".join(each.text if isinstance(each, Operand) else f"'{each}'" for each in operands)
    empty = " OR ".join(f"NOT ({column.is_filled})" for column in dict.fromkeys(columns))
    return (
        f"CASE WHEN ABS({double}) < 1e308 THEN {result} "
        + (f"WHEN {empty} THEN NULL " if empty else "")
        + f"ELSE CONCAT('{_NO_RESULT}{action} of ', {shown}) END"
    )


def _applied(action: str, operands: Sequence[str]) -> str:
    if action in ROUNDINGS:
        return f"{action.upper()}({operands[0]})"
    return reduce(lambda left, right: f"{left} {OPERATORS[action]} {right}", operands)


def _as(operand: Operand | Decimal, datatype: str) -> str:
    if isinstance(operand, Decimal):
        sized = f"DECIMAL(38, {_places(operand)})" if datatype == EXACT else datatype
        return f"CAST({operand:f} AS {sized})" if _fits(operand) else f"CAST('{operand}' AS {sized})"
    return f"TRY_CAST({operand.digits} AS {EXACT})" if datatype == EXACT else operand.number()


def _places(operand: Operand | Decimal) -> int:
    return max(-int(operand.as_tuple().exponent), 0) if isinstance(operand, Decimal) else PLACES


def _fits(operand: Operand | Decimal) -> bool:
    return isinstance(operand, Operand) or (_places(operand) <= PLACES and operand.adjusted() < 27)


def _is_short(column: Operand) -> str:
    digits = column.digits
    return (
        f"{digits} NOT LIKE '%.{'_' * (PLACES + 1)}%' AND UPPER({digits}) NOT LIKE '%E%'"
        f" AND {_as(column, EXACT)} IS NOT NULL"
    )


_SYNONYMS = {"substr": "substring", "disaggregate": "split", "action_error": "fail", "stop_workflow": "fail"}
_REWRITES = ("date_replace", "replace", "regexp_replace", "substring", "split")
_ACTIONS = (*_REWRITES, "default", *ROW_ACTIONS, *_SYNONYMS, *OPERATORS, *ROUNDINGS, "concat")
_KEYS = (
    *("name", "active", "attribute_name", "action", "action_value", "action_values", "else_value"),
    *("condition", "condition_value", "condition_values"),
)


class PlacedRule(NamedTuple):
    """A rule in the job file's shape, and the JSON that it and its keys came from."""

    settings: dict[str, Any]
    node: Node
    homes: tuple[tuple[str, Node], ...] = ()


class RuleLowering:
    def __init__(self, scope: Scope, *, in_source: bool) -> None:
        self._scope = scope
        self._in_source = in_source
        self._find = scope.source if in_source else scope.destination
        self._computed: set[str] = set()
        self.checks: dict[str, tuple[str, Node]] = {}

    def lower_all(self, rules: Node) -> list[PlacedRule]:
        active = [rule for rule in rules.objects() if rule["active"].flag(default=True)]
        return [lowered for rule in active if (lowered := self._lower(rule))]

    def _lower(self, rule: Node) -> PlacedRule | None:
        rule.pass_over(besides=_KEYS)
        arguments, values = _one_or_many(rule, "action_value"), _one_or_many(rule, "condition_value")
        condition = rule["condition"].choice(CONDITIONS, "ALL")
        action = rule["action"].choice(_ACTIONS, "keep" if rule["condition"] else "default")
        if condition is None or action is None:
            return None
        if values and not rule["condition"]:
            values.refuse(f"{values.title} needs a `condition`", 'add one, as in "condition": "EQUAL"')
        action = _SYNONYMS.get(action, action)
        if action == "keep" and condition == "ALL":
            return None
        settings: dict[str, Any] = {"action": action}
        column = ""
        if rule["attribute_name"] or action not in ROW_ACTIONS or condition not in ("ALL", "OR", "AND"):
            column = settings["column"] = rule["attribute_name"].required_text("<attribute>")
            self._find(column)
        if condition != "ALL":
            settings["when"] = predicate(condition, column, values, self._find)
        was_computed = normalize(column) in self._computed
        if action in ROW_ACTIONS:
            settings.setdefault("when", "1 = 1")
        else:
            settings |= self._change(action, column, arguments)
            if self._in_source:
                self._scope.rewritten.add(normalize(column))
        if was_computed:
            _keep_failures(settings, self._find(column))
        otherwise = rule["else_value"]
        if otherwise or (otherwise.value is not None and action not in ROW_ACTIONS):
            settings["else"] = otherwise.text()
        if rule["name"]:
            settings["name"] = rule["name"].text()
        homes = {
            "column": rule["attribute_name"],
            "args": arguments,
            "when": rule["condition"],
            "else": otherwise,
        }
        return PlacedRule(settings, rule, tuple(homes.items()))

    def _change(self, action: str, column: str, arguments: Node) -> dict[str, Any]:
        texts = [item.text() for item in arguments.items()]
        if action == "default" and not texts:
            if not arguments.is_written:
                arguments.refuse(
                    "this rule has no `action_value` to set", "add it, or an `action` or `condition`"
                )
            return {"action": "sql", "args": ["NULL"]}
        if action == "replace" and len(texts) == 2 and not texts[0]:
            value = self._find(column)
            return {"action": "sql", "args": [f"COALESCE(NULLIF({value.text}, ''), {quoted_text(texts[1])})"]}
        if action in (*_REWRITES, "default"):
            return {"args": texts}
        if not texts and action not in ROUNDINGS:
            arguments.refuse(f"`{action}` needs `action_values`", "list attribute names or constants")
            return {}
        sql = (
            self._joined(texts) if action == "concat" else self._computation(action, column, texts, arguments)
        )
        return {"action": "sql", "args": [sql]}

    def _joined(self, texts: list[str]) -> str:
        parts = [
            quoted_text(text)
            if isinstance(text, Number)
            else self._scope.column_or_text(text, in_source=self._in_source)
            for text in texts
        ]
        return f"NULLIF(CONCAT({', '.join(parts)}), '')" if parts[1:] else f"NULLIF({parts[0]}, '')"

    def _computation(self, action: str, column: str, texts: list[str], arguments: Node) -> str:
        operands: list[Operand | Decimal] = [
            Decimal(text) if NUMBER.fullmatch(text.strip()) else self._find(text) for text in texts
        ]
        own = self._find(column)
        if action in ROUNDINGS and operands[1:]:
            arguments.refuse(f"`{action}` takes one value, not {len(operands)}", "name one attribute")
        elif len(operands) < (1 if action in ROUNDINGS else 2):
            operands.insert(0, own)
        self._computed.add(normalize(column))
        # A check sees a destination attribute in its converted type.
        checked = own if self._in_source else Operand(quoted_name(column))
        title = f"arithmetic on {'source attribute ' if self._in_source else ''}{column}"
        self.checks[title] = has_result(checked), arguments
        return computation(action, operands, own.decimal)


def _keep_failures(settings: dict[str, Any], value: Operand) -> None:
    """A later rule must leave a failed computation, and its row, for its check to find."""
    if settings["action"] == "sql":
        settings["args"] = [f"CASE WHEN {has_result(value)} THEN {settings['args'][0]} ELSE {value.text} END"]
    elif settings["action"] == "keep":
        settings["when"] = f"({settings['when']}) OR NOT ({has_result(value)})"
    elif settings["action"] in (*_REWRITES, "skip"):
        settings["when"] = f"({settings.get('when', '1 = 1')}) AND {has_result(value)}"


def _one_or_many(rule: Node, key: str) -> Node:
    one, many = rule[key], rule[f"{key}s"]
    if one and many and [item.value for item in one.items()] != [item.value for item in many.items()]:
        many.refuse(f"this rule has both `{key}` and `{key}s`", "keep one")
    return many if many or (many.is_written and one.value is None) else one
