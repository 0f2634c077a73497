"""The functions that conversions and failures are named as."""

import json
import re
from dataclasses import replace
from functools import cache

from loadstone.core.datatypes import INTEGER, ISO, Kind
from loadstone.plan.operations import Convert, Failure, PlainNumber
from loadstone.sql.calls import Function, fingerprint
from loadstone.sql.conversions import SYMBOL, Conversions
from loadstone.sql.functions import Functions
from loadstone.sql.lots import APART
from loadstone.sql.trees import Node, binary, flag

_PLAIN_DATE = re.compile(r"%([dmY])([-/.]?)%([dmY])\2%([dmY])")
_SEPARATORS = {"/": "", "-": "_dashed", ".": "_dotted", "": "_packed"}
_MARKS = {".": "point", ",": "comma", " ": "space", "'": "apostrophe", None: "none"}


def conversion(conversions: Conversions, convert: Convert) -> Function | None:
    """None where every text is its own value."""
    if convert.type.kind is Kind.TEXT and not (convert.stored_as or convert.refused):
        return None
    return _conversion(conversions, replace(convert, value="", place=None))


@cache
def _conversion(conversions: Conversions, convert: Convert) -> Function:
    words = [f"Text as {convert.type}"]
    words += [f"in the format {' or '.join(convert.formats)}"] if convert.formats else []
    words += ["from a JSON value"] if convert.is_json else []
    words += ["if a double keeps its digits"] if convert.keeps_digits else []
    words += ["unless it looks like a code"] if convert.refused else []
    words += [f"if it fits {convert.stored_as}"] if convert.stored_as else []
    comment = f"{', '.join(words)}. NULL where it is none, or would change."
    return Function(
        f"as_{_type_name(convert)}", comment, lambda value: conversions.convert(value, convert), convert.type
    )


def _type_name(convert: Convert) -> str:
    datatype = convert.type
    words = re.findall(r"\w+", str(datatype))
    words += [str(datatype.scale)] if datatype.is_temporal and datatype.scale else []
    if len(convert.formats) == 1 and (match := _PLAIN_DATE.fullmatch(convert.formats[0])):
        words.append("_".join(match.group(1, 3, 4)).lower() + _SEPARATORS[match[2]])
    elif convert.formats and convert.formats != (ISO,):
        words += ["".join(re.findall("%([A-Za-z])", convert.formats[0])).lower() or "in"]
        words += [fingerprint(convert.formats)]
    elif convert.formats:
        words.append(ISO)
    words += ["json"] if convert.is_json else []
    words += ["exact"] if convert.keeps_digits else []
    words += ["guessed", fingerprint(convert.refused)] if convert.refused else []
    words += ["stored", fingerprint(convert.stored_as)] if convert.stored_as else []
    return "_".join(words)


def trimmed(functions: Functions) -> Function:
    return Function("trimmed", "Text without the spaces around it. NULL if nothing is left.", functions.trim)


def plain_number(conversions: Conversions, number: PlainNumber) -> Function:
    marks = (number.decimal, number.thousands)
    words = "_".join(_MARKS.get(mark) or fingerprint(mark) for mark in marks)
    return Function(
        f"plain_number_{words}",
        f"A number that looks like 1{number.thousands or ''}234{number.decimal}5, respelled as 1234.5.",
        lambda value: conversions.plain_number(value, *marks),
    )


def marked_amount(conversions: Conversions, currency: str) -> Function:
    return Function(
        f"marked_amount_{fingerprint(currency)}",
        f"An amount with {SYMBOL} in place of {currency}, and with spaces in place of no-break spaces.",
        lambda value: conversions.marked_amount(value, currency),
    )


def signed_amount(conversions: Conversions) -> Function:
    return Function(
        "signed_amount",
        f"An amount such as {SYMBOL}5, ({SYMBOL}5) or 5-, as 5 or -5. In the lists, 9 is the number.",
        conversions.signed_amount,
    )


def reformatted(conversions: Conversions, source: str, result: str) -> Function:
    return Function(
        f"reformatted_{fingerprint(source, result)}",
        f"A date's text in the format {source}, respelled as {result}.",
        lambda value: conversions.reformat(conversions.functions.trim(value), source, result),
    )


def entry(failure: Failure) -> str:
    """As the reject table's `_errors` holds it."""
    fields = {"column": failure.column, "rule": failure.rule, "message": failure.message}
    return json.dumps(fields, ensure_ascii=False)


def failure_call(functions: Functions, failure: Failure) -> tuple[Function, list[str]]:
    """A function that gives the failure's `entry`, and its arguments."""

    def escaped(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)[1:-1]

    def joined(*parts: Node | str) -> Node:
        return functions.concat(*(functions.sql.text(p) if isinstance(p, str) else p for p in parts))

    if failure.column is None:
        function = Function(
            "row_failure",
            "An entry of _errors, for a whole row.",
            lambda rule, message: joined(
                '{"column": null, "rule": "', rule, '", "message": "', message, '"}'
            ),
            parameters=("rule_name", "message"),
        )
        return function, [failure.rule, escaped(failure.message)]
    if failure.misfit_of:
        rest = f'", "rule": "{failure.rule}", "message": "', f'{escaped(failure.message)}"}}'
        function = Function(
            f"not_{_type_name(failure.misfit_of)}",
            "An entry of _errors, for a value that does not convert.",
            lambda column: joined('{"column": "', column, *rest),
            parameters=("column_name",),
        )
        return function, [escaped(failure.column)]
    function = Function(
        "failure",
        "An entry of _errors.",
        lambda column, rule, message: joined(
            '{"column": "', column, '", "rule": "', rule, '", "message": "', message, '"}'
        ),
        parameters=("column_name", "rule_name", "message"),
    )
    return function, [escaped(failure.column), failure.rule, escaped(failure.message)]


def malformed(functions: Functions) -> Function:
    start, end = map(functions.sql.text, ('{"column": null, "rule": "malformed", "message": ', "}"))
    return Function(
        "malformed",
        "An entry of _errors, for a record that could not be split into fields.",
        lambda problem: functions.concat(start, problem, end),
        parameters=("problem",),
    )


def is_earlier_file(functions: Functions) -> Function:
    """No engine sorts `day9` before `day10`, so a run lists the files in question, in their order."""

    def body(file: Node, other: Node, file_order: Node) -> Node:
        apart = functions.sql.text(APART)
        own, theirs = (
            functions.position(file_order, functions.concat(apart, each, apart)) for each in (file, other)
        )
        return flag(binary(own, "<", theirs))

    comment = (
        "1 if a file comes before another in a run's list, which is empty unless a file is late. Else 0."
    )
    return Function("is_earlier_file", comment, body, INTEGER, ("own_file", "other_file", "file_order"))
