"""Short builders for the T-SQL expressions that this package's modules share."""

import re
from collections.abc import Mapping
from functools import reduce

from sqlglot import exp

from loadstone.sql import trees
from loadstone.sql.trees import Node, Operand, binary, cast, number, raw, when

MAX_TEXT = "NVARCHAR(MAX)"
MOST_UNITS = 4000  # of UTF-16, in any NVARCHAR but MAX
UNITS_A_CHARACTER = 2
LONGEST = 2000  # characters in a number or date. TRY_CAST raises an error past 4,000.
TO_THE_END = 2**31 - 1  # SUBSTRING demands a length

BINARY = "Latin1_General_100_BIN2"  # every code unit counts, and ranges in LIKE are by code


def text(value: str) -> Node:
    # T-SQL drops a backslash and the line break after it, even inside a literal. So it gets a pair to drop.
    return exp.National(this=re.sub(r"\\(\r?\n)", r"\\\\\1\1", value))


def plus(*parts: Operand | str) -> Node:
    """A sum, or texts joined; NULL if any part is."""
    return reduce(lambda left, right: binary(left, "+", right), map(_node, parts))


def minus(left: Node, right: Operand) -> Node:
    return binary(left, "-", right)


def call(function: str, *arguments: Operand | str) -> Node:
    """A string among the arguments is a literal."""
    return trees.call(function, *map(_node, arguments))


def collated(value: Node, collation: str = BINARY) -> Node:
    """In place of any that the value ends with, as T-SQL refuses two in a row."""
    if isinstance(value, exp.Collate) and LIFTED_AS not in value.meta:
        value = value.this
    return exp.Collate(this=value, expression=raw(collation))


def uncollated(value: Node) -> Node:
    """Two columns of different collations cannot meet in an expression, so ours never leaves a function."""
    return collated(value, "DATABASE_DEFAULT")


def like(value: Node, pattern: str) -> Node:
    return exp.Like(this=value, expression=text(pattern))


def unlike(value: Node, pattern: str) -> Node:
    return exp.Like(this=value, expression=text(pattern), negate=True)


def before(value: Node, pattern: str, sentinel: str) -> Node:
    """The position before the first match. `sentinel` must match, so that this is never negative."""
    return minus(call("PATINDEX", f"%{pattern}%", plus(value, sentinel)), 1)


def after(value: Node, skipped: int, most: int = LONGEST) -> Node:
    return call("SUBSTRING", value, skipped + 1, most) if skipped else value


def replaced(value: Node, replacements: Mapping[str, str]) -> Node:
    return reduce(lambda inner, pair: call("REPLACE", inner, *pair), replacements.items(), value)


def convert(value: Node, style: int, type_name: str = MAX_TEXT, function: str = "CONVERT") -> Node:
    return call(function, raw(type_name), value, style)


def _node(part: Operand | str) -> Node:
    return text(part) if isinstance(part, str) else number(part) if isinstance(part, int) else part


USERS_VALUE = "value"  # the only named value that may raise an error
LIFTED_AS = "loadstone_name"  # in the meta of a value that gets a column of its own
LIFTED_TYPE = "loadstone_type"  # its type, where it gets a variable instead


def named(name: str, value: Node, type_name: str = MAX_TEXT) -> Node:
    """The same expression. Outside a plan's steps, nothing lifts it, and it is printed where it is used."""
    marked = type(value)(**value.args)
    marked.meta.update({LIFTED_AS: name, LIFTED_TYPE: type_name})
    return marked


def short(value: Node) -> Node:
    """The text, if TRY_CAST can take it, in the collation in which LIKE's classes are exact."""
    fits = binary(call("DATALENGTH", value), "<=", 2 * LONGEST)
    return named("short", when(fits, collated(cast(value, f"NVARCHAR({LONGEST})"))))
