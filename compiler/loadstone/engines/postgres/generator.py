"""PostgreSQL's names, types and text functions."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from loadstone.core.datatypes import TEXT, DataType, Kind
from loadstone.engines.postgres.patterns import as_advanced
from loadstone.schema.model import TableColumn
from loadstone.sql.calls import fingerprint
from loadstone.sql.functions import Functions
from loadstone.sql.generator import STANDARD_TYPES, SqlGenerator
from loadstone.sql.trees import Node, binary, call, case, cast

LONGEST_NAME = 63  # in bytes
IS_LENIENT = "lenient"  # a column's trait: its `=` may take two texts for one
BY_CODE_POINT, BY_UNICODE = '"C"', '"und-x-icu"'  # collations. Only the second knows the case of é
_MOST_ARGUMENTS = 99


class PostgresGenerator(SqlGenerator):
    grammar = "postgres"
    template_folders = ("postgres",)
    type_names = STANDARD_TYPES | {
        Kind.TEXT: "TEXT",
        Kind.DECIMAL: "NUMERIC({precision}, {scale})",
        Kind.DOUBLE: "DOUBLE PRECISION",
        Kind.VARIANT: "JSONB",
    }

    def fold(self, name: str) -> str:
        return name.lower()

    def stored(self, name: str) -> str:
        """The server would cut a long name, and two work columns could become one. A user's is refused."""
        stored = super().stored(name)
        if len(stored.encode()) <= LONGEST_NAME:
            return stored
        return f"{stored.encode()[: LONGEST_NAME - 7].decode(errors='ignore')}_{fingerprint(stored)}"

    def bare(self, stored: str) -> str | None:
        return super().bare(stored) if stored == stored.lower() else None


class PostgresFunctions(Functions):
    clocks: ClassVar[Mapping[str, str]] = {
        "today": "TO_CHAR(CURRENT_DATE, 'YYYY-MM-DD')",
        "yesterday": "TO_CHAR(CURRENT_DATE - 1, 'YYYY-MM-DD')",
        "now": "TO_CHAR(CURRENT_TIMESTAMP, 'YYYY-MM-DD HH24:MI:SS')",
    }

    def collated(self, value: Node, collation: str = BY_CODE_POINT) -> Node:
        printed = self.sql.print(value)
        is_atom = " " not in printed
        return self.sql.phrase(f"{'{}' if is_atom else '({})'} COLLATE {collation}", value)

    def matches(self, value: Node, pattern: str) -> Node:
        return call("REGEXP_LIKE", self.collated(value), self.sql.text(f"^({pattern})$"))

    def matches_user_pattern(self, value: Node, pattern: str) -> Node:
        regex = as_advanced(pattern, is_whole=True)
        return call("REGEXP_LIKE", self._for(value, regex.ignores_case), self.sql.text(regex.pattern))

    def regexp_replace(self, value: Node, pattern: str, replacement: str) -> Node:
        regex = as_advanced(pattern, is_whole=False)
        texts = map(self.sql.text, (regex.pattern, regex.replacement(replacement), "g"))
        return self.collated(
            call("REGEXP_REPLACE", self._for(value, regex.ignores_case), *texts), '"default"'
        )

    def _for(self, value: Node, ignores_case: bool) -> Node:
        return self.collated(value, BY_UNICODE if ignores_case else BY_CODE_POINT)

    def as_text(self, value: Node, datatype: DataType | None, wanted: DataType = TEXT) -> Node:
        if datatype is None and wanted.kind is Kind.VARIANT:
            # Text is taken to be JSON already; an array or a row is not, until it is converted.
            is_text = self.sql.phrase("PG_TYPEOF({}) IN ('text', 'varchar', 'unknown')", value)
            as_json = self.sql.phrase("JSONB_BUILD_ARRAY({}) ->> 0", value)
            return case((is_text, cast(value, "TEXT")), default=as_json)
        return super().as_text(value, datatype, wanted)

    def column_text(self, column: TableColumn) -> Node:
        value = self.sql.column(column.name)
        if column.type.kind is Kind.VARIANT and column.native not in ("", "json", "jsonb"):
            return cast(call("TO_JSON", value), "TEXT")
        if column.native and column.type.is_text:
            return self.exact(value, column)
        return cast(value, "TEXT") if column.native else super().column_text(column)

    def exact(self, value: Node, column: TableColumn) -> Node:
        """A table's text, in which letter case counts. It may be a UUID or an enum there."""
        value = cast(value, "TEXT") if column.is_narrower else value
        return self.collated(value, '"default"') if IS_LENIENT in column.traits else value

    def trim(self, value: Node) -> Node:
        return call("NULLIF", call("BTRIM", value), self.sql.text(""))

    def join_present(self, parts: Sequence[Node]) -> Node:
        if len(parts) <= _MOST_ARGUMENTS:
            return super().join_present(parts)
        groups = (parts[at : at + _MOST_ARGUMENTS] for at in range(0, len(parts), _MOST_ARGUMENTS))
        return self.join_present([*map(self.join_present, groups)])

    def contains(self, text: Node, part: Node) -> Node:
        return binary(self.position(text, part), ">", 0)

    def position(self, text: Node, part: Node) -> Node:
        return call("STRPOS", text, part)

    def digest(self, value: Node) -> Node:
        return self.sql.phrase("ENCODE(SHA256(CONVERT_TO({}, 'UTF8')), 'hex')", value)

    def sortable(self, value: Node, datatype: DataType) -> Node:
        return self.collated(value) if datatype.is_text else value
