"""The text functions and comparisons that plans need. Defaults are standard SQL; engines spell the rest."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import reduce
from typing import ClassVar, Self

from sqlglot import exp

from loadstone.core.datatypes import TEXT, DataType
from loadstone.schema.model import TableColumn
from loadstone.sql.calls import Calls, Definitions
from loadstone.sql.generator import SqlGenerator, UnsupportedError
from loadstone.sql.trees import Node, all_of, binary, call, cast, is_in, number, raw

REGEX_PIECE = re.compile(
    r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?(?:P?<\w+>|[\w-]*[:)])|(?:[*+?]|\{[0-9,]+\})\??|.", re.DOTALL
)
LEADING_FLAGS = re.compile(r"\(\?([ims]+)\)")


class Functions(ABC):
    clocks: ClassVar[Mapping[str, str]]  # the SQL for each moment of `clock`

    def __init__(self, sql: SqlGenerator) -> None:
        self.sql = sql
        self.calls = Calls(Definitions(sql))  # which expand each named function

    def calling(self, calls: Calls) -> Self:
        """The same functions, for one script."""
        own = copy(self)
        own.calls = calls
        return own

    @abstractmethod
    def matches(self, value: Node, pattern: str) -> Node:
        """The whole value matches one of our own regular expressions: classes, groups and counts only."""

    def matches_user_pattern(self, value: Node, pattern: str) -> Node:
        """The same for a user's. Raises UnsupportedError where the engine would read it differently."""
        refuse_backtracking(pattern)
        return self.matches(value, pattern)

    @abstractmethod
    def regexp_replace(self, value: Node, pattern: str, replacement: str) -> Node:
        r"""Every occurrence; `\1` in the replacement is the first group."""

    def byte_length(self, value: Node) -> Node:
        """In UTF-8."""
        return call("OCTET_LENGTH", value)

    def clock(self, moment: str) -> Node:
        """`today`, `yesterday` or `now` (to the second), in UTC, as ISO text."""
        return raw(self.clocks[moment])

    def as_text(self, value: Node, datatype: DataType | None, wanted: DataType = TEXT) -> Node:
        """Text that keeps every digit, and converts back to the value. A variant gives its JSON.

        `datatype` is None for a user's expression, whose text will be converted to `wanted`.
        """
        return value if datatype and datatype.is_text else cast(value, self.sql.type_name(TEXT))

    def column_text(self, column: TableColumn) -> Node:
        """A table's column as text. Where no engine described it, a person may have edited its type."""
        is_known = column.native and not column.is_narrower
        return self.as_text(self.sql.column(column.name), column.type if is_known else None, column.type)

    def length(self, value: Node) -> Node:
        """In Unicode code points, trailing spaces included."""
        return call("LENGTH", value)

    def trim(self, value: Node) -> Node:
        """Drops U+0020 at both ends; NULL if nothing is left."""
        return call("NULLIF", call("TRIM", value, self.sql.text(" ")), self.sql.text(""))

    def concat(self, *parts: Node) -> Node:
        """NULL if any part is."""
        return reduce(lambda left, right: binary(left, "||", right), parts)

    def join_present(self, parts: Sequence[Node]) -> Node:
        """Those that are not NULL, joined by commas; NULL if there is none."""
        if len(parts) == 1:
            return parts[0]
        start, end = self._joining()
        return self.sql.stacked(f"NULLIF({start}", parts, f"{end}, {self.sql.print(self.sql.text(''))})")

    def list_entries(self, entries: Sequence[Node]) -> Node:
        """The same for entries of `_errors`, which are NULL in nearly every row."""
        return self.join_present(entries)

    def _joining(self) -> tuple[str, str]:
        """What stands before and after some texts to join them by commas, less those that are NULL."""
        return "CONCAT_WS(', ',", ")"

    def contains(self, text: Node, part: Node) -> Node:
        return call("CONTAINS", text, part)

    def position(self, text: Node, part: Node) -> Node:
        """From 1; 0 where it does not occur."""
        return call("POSITION", self.sql.phrase("{} IN {}", part, text))

    def replace(self, value: Node, old: str, new: str) -> Node:
        return call("REPLACE", value, self.sql.text(old), self.sql.text(new))

    def replace_each(self, value: Node, olds: Iterable[str], new: str) -> Node:
        return reduce(lambda text, old: self.replace(text, old, new), olds, value)

    def substring(self, value: Node, start: int, length: int | None) -> Node:
        """`start` counts from 0, or if negative from the end."""
        if start < 0:
            value = call("RIGHT", value, -start)
            return value if length is None else call("LEFT", value, length)
        return call("SUBSTRING", value, start + 1, *([] if length is None else [number(length)]))

    def digest(self, value: Node) -> Node:
        """A text's SHA-256, in hexadecimal."""
        return call("SHA2", value, 256)

    def identity(self, value: Node, datatype: DataType) -> list[Node]:
        """Expressions that are all equal only for identical values: letter case and trailing spaces count."""
        return [value]

    def same(self, left: Node, right: Node, datatype: DataType) -> Node:
        pairs = zip(self.identity(left, datatype), self.identity(right, datatype), strict=True)
        return all_of(*(binary(one, "=", other) for one, other in pairs))

    def same_or_both_null(self, left: Node, right: Node, datatype: DataType) -> Node:
        return exp.NullSafeEQ(this=left, expression=right)

    def one_of(self, value: Node, choices: Sequence[Node], datatype: DataType) -> Node:
        return is_in(value, choices)

    def sortable(self, value: Node, datatype: DataType) -> Node:
        """The value, so that text sorts by code point."""
        return value

    def nulls_last(self, value: Node, *, descending: bool) -> list[Node]:
        return [self.sql.phrase(f"{{}}{' DESC' if descending else ''} NULLS LAST", value)]

    def count(self, value: Node) -> Node:
        """Counts past two billion."""
        return call("COUNT", value)


def refuse_backtracking(pattern: str) -> None:
    """Most engines match in linear time, and so have no look-around and no back-references."""
    pieces = re.findall(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?(?:<?[=!]|>|P=)|[*+?}]\+|.", pattern, re.DOTALL)
    for piece in pieces:
        if re.fullmatch(r"\\[1-9Z]|\(\?.+|[*+?}]\+", piece):
            raise UnsupportedError(
                f"`{piece}` is not in the regular expressions of SQL engines",
                "use a pattern with no look-around, back-reference or possessive count, or a `check`",
            )
