"""SQL that reads a name or a value as text, a number or a time, whether it is typed yet or not.

It is written in MySQL's grammar as sqlglot reads it, which has TRY_CAST and TEXT; sqlglot's own MySQL
output would lose both. Every name and constant is quoted by sqlglot.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from loadstone.core.names import SOURCE_COLUMN, SOURCE_COLUMN_OR_TEXT, normalize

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
