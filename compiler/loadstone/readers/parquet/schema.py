"""A Parquet file's columns as its footer states them, and which of them DuckDB would change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

from loadstone.core.datatypes import VARIANT, JsonKind
from loadstone.core.errors import ReadError, listing
from loadstone.readers.base import FileColumn
from loadstone.readers.native import logical_type

SCHEMA_QUERY = """
    SELECT name, type, num_children, coalesce(logical_type, converted_type, ''), coalesce(duckdb_type, ''),
        scale
    FROM parquet_schema(?) OFFSET 1
"""
_ZONED = ("TIME WITH TIME ZONE", "TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")
_NO_TYPE = '"NULL"'  # as pandas writes a column of only None
# DuckDB misses these annotations where their older form is left out: what it reads, and what is meant.
_MISSED = {
    ("DateType()", "INTEGER"): "DATE",
    ("StringType()", "BLOB"): "VARCHAR",
    ("JsonType()", "BLOB"): "JSON",
    ("isSigned=0)", "INTEGER"): "UINTEGER",
    ("isSigned=0)", "BIGINT"): "UBIGINT",
}


class Node(NamedTuple):
    """A row of `SCHEMA_QUERY`. The rows go through the schema's tree depth first."""

    name: str
    physical: str | None  # a group has none
    children: int | None
    annotation: str
    native: str  # DuckDB's type
    scale: int | None


class Leaf(Enum):
    """What a stored value is, where its physical type or Arrow's type leaves that open."""

    PLAIN = auto()
    TEXT = auto()
    JSON = auto()
    UUID = auto()
    INT96 = auto()
    FLOAT16 = auto()
    IN_UTC = auto()  # a time or a timestamp
    WIDE_DECIMAL = auto()


@dataclass(frozen=True)
class Column:
    name: str  # DuckDB would rename one that is empty or repeated
    number: int  # from 1
    native: str  # DuckDB's type
    first_leaf: int  # among all the file's leaves, from 0
    leaves: tuple[Leaf, ...]
    is_changed: bool  # by DuckDB, to judge by its type
    has_variant: bool
    needs_duckdb: bool  # pyarrow would give only its bytes
    scale: int | None  # of a decimal

    @property
    def is_nested(self) -> bool:
        return self.native != "JSON" and logical_type(self.native) == VARIANT

    @property
    def file_column(self) -> FileColumn:
        if self.leaves == (Leaf.WIDE_DECIMAL,) and not self.is_nested:
            # No logical type holds it, so its values decide which decimal it gets.
            return FileColumn(self.name, None, frozenset({JsonKind.NUMBER}), self.scale or 0)
        return FileColumn(self.name, None if self.native == _NO_TYPE else logical_type(self.native))

    @property
    def text_sql(self) -> str:
        value = f"#{self.number}"
        if self.has_variant:  # `to_json` would pass its decimals through a double.
            value = f"CAST(CAST({value} AS VARIANT) AS JSON)"
        elif self.is_nested:
            value = f"TO_JSON({value})"
        elif self.leaves == (Leaf.FLOAT16,):
            value = f"CAST({value} AS DOUBLE)"
        elif self.native == "FLOAT":  # Its shortest spelling fills a large whole number with zeros.
            whole = f"CAST(CAST({value} AS DOUBLE) AS VARCHAR)"
            return f"IF(ABS({value}) BETWEEN 1e7 AND 1e16, {whole}, CAST({value} AS VARCHAR))"
        return f"CAST({value} AS VARCHAR)"

    @property
    def has_nanoseconds_sql(self) -> str:
        """Whether any INT96 value, read as a struct, has digits that DuckDB's timestamp would cut."""
        if self.is_nested:
            return rf"""bool_or(regexp_matches(to_json(#{self.number}), '"time":"[\d:]+\.\d{{7}}'))"""
        return f"bool_or(nanosecond(struct_extract(#{self.number}, 'time')) % 1000 <> 0)"


def columns_of(nodes: tuple[Node, ...]) -> tuple[Column, ...]:
    columns, first_leaf = [], 0
    for number, (tree, has_alike_keys) in enumerate(_trees(nodes), 1):
        native = _missed(tree[0]) or tree[0].native
        stored = [node for node in tree if node.physical and not node.children]
        leaves = tuple(map(_leaf, stored))
        has_variant = any(node.native == "VARIANT" for node in tree)
        is_changed = (
            Leaf.WIDE_DECIMAL in leaves  # It becomes a double,
            or (Leaf.JSON in leaves and native != "JSON")  # and so do the numbers in these.
            or (has_alike_keys and not has_variant)  # The second of `a` and `A` is renamed.
            or any(map(_missed, stored))
            or any(node.native.startswith(_ZONED[0]) and "NanoSeconds" in node.annotation for node in stored)
        )
        needs_duckdb = has_variant or any(node.native.startswith(("INTERVAL", "GEOMETRY")) for node in stored)
        name, scale = tree[0].name, tree[0].scale
        columns.append(
            Column(name, number, native, first_leaf, leaves, is_changed, has_variant, needs_duckdb, scale)
        )
        first_leaf += len(leaves)
    return tuple(columns)


def _trees(nodes: Sequence[Node]) -> Iterator[tuple[list[Node], bool]]:
    """Each column's nodes, and whether one of its groups has names that differ only in letter case."""
    tree, has_alike_keys = [], False
    groups: list[tuple[int, list[str]]] = []  # those still open: their size, and their names so far
    for node in nodes:
        tree.append(node)
        if groups:
            groups[-1][1].append(node.name.lower())
        groups.append((node.children or 0, []))
        while groups and len(groups[-1][1]) == groups[-1][0]:
            size, names = groups.pop()
            has_alike_keys |= len(set(names)) < size
        if not groups:
            yield tree, has_alike_keys
            tree, has_alike_keys = [], False


def _missed(node: Node) -> str | None:
    return _MISSED.get((node.annotation.rpartition(" ")[2], node.native))


def _leaf(node: Node) -> Leaf:
    if node.physical == "INT96":
        return Leaf.INT96
    if node.native.startswith(_ZONED):
        return Leaf.IN_UTC
    name = node.annotation.upper().removesuffix("TYPE()")
    if name.startswith("DECIMAL") and not node.native.startswith("DECIMAL"):
        return Leaf.WIDE_DECIMAL
    if name in ("STRING", "UTF8", "ENUM"):
        return Leaf.TEXT
    return {"JSON": Leaf.JSON, "UUID": Leaf.UUID, "FLOAT16": Leaf.FLOAT16}.get(name, Leaf.PLAIN)


DECRYPT = "export it without encryption"
# Neither library has an error class for a feature that it lacks.
_UNSUPPORTED = re.compile(r"support|implement|not built|unknown (encoding|compression)", re.IGNORECASE)


class Unreadable(str):
    """Stands for a value that has no text of its own, and makes its row `malformed`."""

    cause: str

    def __new__(cls, shown: str, cause: str) -> Self:
        value = super().__new__(cls, shown)
        value.cause = cause
        return value


def refusal(error: Exception | str, columns: Sequence[str] = (), *, is_valid: bool = False) -> ReadError:
    reason = str(error).strip().partition("\n")[0]
    names = listing(f"`{column}`" for column in columns)
    subject = f"column{'s' * (len(columns) > 1)} {names}" if columns else "the Parquet file"
    if re.search("(en|de)crypt", reason, re.IGNORECASE):
        return ReadError(f"{subject} cannot be read, as the file is encrypted; {DECRYPT}")
    if is_valid or isinstance(error, NotImplementedError) or _UNSUPPORTED.search(reason):
        return ReadError(
            f"{subject} cannot be read exactly, as the file uses a part of Parquet that is not supported "
            f"({reason}); export it with another type, encoding or compression"
        )
    where = f" in {subject}" if columns else ""
    return ReadError(f"the Parquet file is damaged{where} ({reason}); fetch it again")
