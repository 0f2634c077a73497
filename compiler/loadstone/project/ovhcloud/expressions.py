"""An action's SQL: operands read as text, numbers or times, and formulas with MySQL's implicit conversions.

It is written in MySQL's grammar as sqlglot reads it, which has TRY_CAST and TEXT; sqlglot's own MySQL
output would lose both. Every name and constant is quoted by sqlglot.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from loadstone.core.names import SOURCE_COLUMN, SOURCE_COLUMN_OR_TEXT, normalize
from loadstone.model.user_sql import own_columns, parse_sql, sql_fault
from loadstone.project.ovhcloud.document import Node

GRAMMAR = "mysql"
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
PLACES = 10
EXACT = f"DECIMAL(38, {PLACES})"


def quoted_name(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(GRAMMAR)


def quoted_text(text: str) -> str:
    return exp.Literal.string(text).sql(GRAMMAR)


def consists_of(text: str, characters: str) -> str:
    # Not every engine has regular expressions.
    return f"TRIM(BOTH '{characters}' FROM {text}) = ''"


def without_point_zero(double: str) -> str:
    return f"TRIM(REPLACE(CONCAT(CAST({double} AS TEXT), ' '), '.0 ', ''))"


@dataclass(frozen=True)
class Operand:
    sql: str
    is_text: bool = False  # known to be text; otherwise it may have any type
    decimal: str = "."
    thousands: str = ""

    @property
    def text(self) -> str:
        return self.sql if self.is_text else f"CAST({self.sql} AS TEXT)"

    @property
    def is_filled(self) -> str:
        return f"COALESCE(TRIM({self.text}), '') <> ''"

    @property
    def digits(self) -> str:
        """The text with no spaces around it, and with its number marks made plain."""
        text = f"TRIM({self.text})"
        if self.thousands:
            # Where no group of three digits follows, the mark is no thousands mark, and spoils the number.
            grouped = quoted_text(f"%{self.thousands}___{self.decimal}%")
            mark = f"IF(CONCAT({text}, {quoted_text(self.decimal)}) LIKE {grouped}, '', '?')"
            text = f"REPLACE({text}, {quoted_text(self.thousands)}, {mark})"
        if self.decimal != ".":
            text = f"REPLACE({text}, {quoted_text(self.decimal)}, '.')"
        return text

    def number(self, datatype: str = "DOUBLE") -> str:
        """NULL for what is no number. A cast alone would take `nan`, `0x1F` and `1_000`."""
        is_numeral = consists_of(self.digits, "0123456789+-.eE")
        return f"CASE WHEN {is_numeral} THEN TRY_CAST(NULLIF({self.digits}, '') AS {datatype}) END"

    @property
    def moment(self) -> str:
        """NULL for what is no ISO date or timestamp."""
        text = f"TRIM({self.text})"
        return f"CASE WHEN {text} LIKE '____-__-__%' THEN TRY_CAST({text} AS DATETIME) END"


@dataclass
class Scope:
    """Names are held in their normal form."""

    reads_text: bool
    decimal: str
    thousands: str
    destinations: Mapping[str, bool]  # for each destination attribute: it copies a source attribute
    rewritten: set[str] = field(default_factory=set)  # source attributes that a rule has made text
    read: set[str] = field(default_factory=set)  # destination attributes that rules name

    def source(self, name: str) -> Operand:
        is_shadowed = normalize(name) in self.destinations
        is_text = self.reads_text or normalize(name) in self.rewritten
        sql = quoted_name(SOURCE_COLUMN + name if is_shadowed else name)
        return Operand(sql, is_text, self.decimal, self.thousands)

    def destination(self, name: str) -> Operand:
        """A destination attribute, or else the source's."""
        self.read.add(normalize(name))
        if self.destinations.get(normalize(name), True):
            return Operand(quoted_name(name), self.reads_text, self.decimal, self.thousands)
        return Operand(quoted_name(name), is_text=True)

    def column_or_text(self, word: str, *, in_source: bool) -> str:
        """SQL for the text of the attribute that is spelled so, or else for the word itself."""
        if not word[:1].isalnum() or not (word[-1].isalnum() or word[-1] == ")"):
            return quoted_text(word)
        if not in_source and normalize(word) in self.destinations:
            return f"COALESCE({self.destination(word).text}, '')"
        return f"COALESCE({quoted_name(SOURCE_COLUMN_OR_TEXT + word)}, '')"


_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Pow)
_NUMBER_FUNCTIONS = (exp.Round, exp.Abs, exp.Ceil, exp.Floor, exp.Sqrt, exp.Ln, exp.Exp, exp.Sign, exp.Trunc)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In)
_PICKS = (exp.Paren, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least)
_TEXT_FUNCTIONS = (
    *(exp.Upper, exp.Lower, exp.Trim, exp.Length, exp.Substring, exp.Left, exp.Right, exp.Pad, exp.Reverse),
    *(exp.Replace, exp.Like, exp.RegexpLike, exp.RegexpReplace, exp.StrPosition, exp.StrToDate, exp.MD5),
    exp.SubstringIndex,
)


def parse_formula(node: Node, text: str, source_names: Collection[str]) -> exp.Expr | None:
    """The expression in brackets, with no source's name before a column. None after a mistake."""
    if fault := sql_fault(text, GRAMMAR, "formula"):
        fix = "mend the SQL; put a name that is a reserved word in backticks"
        node.refuse(f"{node.title} {fault[0]}", fix if "loadstone.yml" in fault[1] else fault[1])
        return None
    root = exp.Paren(this=parse_sql(text, GRAMMAR).copy())
    for column in own_columns(root):
        if ".".join(part.name for part in column.parts[:-1]).lower() in source_names:
            column.replace(exp.Column(this=column.this))
    return root


def write_formula(root: exp.Expr, find: Callable[[str], Operand], *, as_column: bool = False) -> str:
    """`find` gives the source's column of a name."""
    root = root.copy()
    is_number = _is_number(root)
    is_double = False
    columns = [(column, _wanted_type(column)) for column in own_columns(root)]
    for column, wanted in columns:
        if not column.table:
            operand = find(column.name)
            is_double |= wanted == "DOUBLE" and operand.is_text
            column.replace(exp.Var(this=_converted(operand, wanted)))
    for node in reversed(list(root.walk())):
        if mended := _mended(node):
            node.replace(exp.Var(this=mended))
    sql: str = root.this.sql(GRAMMAR, comments=False)
    if as_column and isinstance(root.this.unnest(), exp.Predicate | exp.Connector | exp.Not):
        return f"CASE WHEN {sql} THEN 1 WHEN NOT ({sql}) THEN 0 END"
    return without_point_zero(sql) if as_column and is_double and is_number else sql


def _converted(operand: Operand, wanted: str | None) -> str:
    if wanted == "TEXT":
        return operand.text
    if wanted and operand.is_text:
        text = operand.digits if wanted == "DOUBLE" else operand.sql
        return f"CAST(NULLIF({text}, '') AS {wanted})"
    return operand.sql


def _is_number(node: exp.Expr) -> bool:
    if isinstance(node, _PICKS):
        parts = list(node.iter_expressions())
        return any(map(_is_number, parts)) and not any(part.is_string for part in parts)
    is_computed = isinstance(node, _ARITHMETIC + _NUMBER_FUNCTIONS) and not node.find(exp.Interval)
    return node.is_number or is_computed


def _wanted_type(node: exp.Expr) -> str | None:
    """The type that the place of a value asks for."""
    parent = node.parent
    if parent is None:
        return None
    others = [each for each in parent.iter_expressions() if each is not node]
    if isinstance(parent, _TEXT_FUNCTIONS) and node.arg_key == "this":
        return "TEXT"
    if isinstance(parent, exp.Concat | exp.ConcatWs):
        return "TEXT"
    if isinstance(parent, exp.DateDiff):
        return "DATE"
    is_shifted = isinstance(parent, exp.DateAdd | exp.DateSub) and node.arg_key == "this"
    if is_shifted or any(isinstance(other, exp.Interval) for other in others):
        return "DATETIME"
    if isinstance(parent, _ARITHMETIC + _NUMBER_FUNCTIONS):
        return "DOUBLE"
    if isinstance(parent, _COMPARISONS) and any(map(_is_number, others)):
        return "DOUBLE"
    if isinstance(parent, _PICKS):
        # With a text among the choices, MySQL's result is text.
        return "TEXT" if any(other.is_string for other in others) else _wanted_type(parent)
    return None


def _mended(node: exp.Expr) -> str | None:
    """SQL for what would reach another engine with another meaning."""
    if isinstance(node, exp.Cast) and node.to.is_type("char", "text") and not node.to.expressions:
        return f"CAST({node.this.sql(GRAMMAR)} AS TEXT)"
    if isinstance(node, exp.SubstringIndex):
        return _pieces(node)
    if isinstance(node, exp.Anonymous) and node.name.upper() == "NOW":
        return "CAST(CURRENT_TIMESTAMP AS DATETIME)"
    if isinstance(node, exp.Anonymous) and node.name.upper() == "WEEKDAY" and len(node.expressions) == 1:
        return f"((DAYOFWEEK({node.expressions[0].sql(GRAMMAR)}) + 5) % 7)"
    return None


def _pieces(node: exp.SubstringIndex) -> str | None:
    """SUBSTRING_INDEX, which few engines have, for a constant character and count."""
    mark, count = node.args["delimiter"], node.args["count"]
    if not (mark.is_string and len(mark.name) == 1 and count.is_int and 0 < abs(count.to_py()) <= 100):
        return None
    escaped = re.escape(mark.name)
    pattern = f"[^{escaped}]*({escaped}[^{escaped}]*){{0,{abs(count.to_py()) - 1}}}"
    anchored = f"^{pattern}" if count.to_py() > 0 else f"{pattern}$"
    return f"REGEXP_EXTRACT({node.this.sql(GRAMMAR)}, {quoted_text(anchored)})"
