"""DuckDB's types and text functions, and the names that it gives to users' expressions."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from loadstone.core.datatypes import TEXT, DataType, Kind
from loadstone.schema.model import TableColumn
from loadstone.sql.calls import Function
from loadstone.sql.functions import Functions, refuse_backtracking
from loadstone.sql.generator import STANDARD_TYPES, SqlGenerator
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import Node, any_of, binary, call, case, cast


class DuckDbGenerator(SqlGenerator):
    grammar = "duckdb"
    template_folders = ("duckdb",)
    type_names = STANDARD_TYPES | {Kind.VARIANT: "JSON"}  # VARIANT would round long decimals

    @property
    def quoting(self) -> str:
        return ""  # DuckDB quotes as the standard does, and importing its own grammar takes a while.

    def bare(self, stored: str) -> str | None:
        # Where `preserve_identifier_case` is off, only quotes keep a capital, and a JSON key must keep it.
        return super().bare(stored) if stored == stored.lower() else None


class DuckDbFunctions(Functions):
    clocks: ClassVar[Mapping[str, str]] = {
        "today": "STRFTIME(CURRENT_DATE, '%Y-%m-%d')",
        "yesterday": "STRFTIME(CURRENT_DATE - 1, '%Y-%m-%d')",
        "now": "STRFTIME(CURRENT_TIMESTAMP, '%Y-%m-%d %H:%M:%S')",
    }

    def matches(self, value: Node, pattern: str) -> Node:
        return call("REGEXP_FULL_MATCH", value, self.sql.text(pattern))

    def regexp_replace(self, value: Node, pattern: str, replacement: str) -> Node:
        refuse_backtracking(pattern)
        return call("REGEXP_REPLACE", value, *map(self.sql.text, (pattern, replacement, "g")))

    def byte_length(self, value: Node) -> Node:
        return call("STRLEN", value)

    def digest(self, value: Node) -> Node:
        return call("SHA256", value)

    def as_text(self, value: Node, datatype: DataType | None, wanted: DataType = TEXT) -> Node:
        if datatype is None and wanted.kind is Kind.VARIANT:
            # Text is taken to be JSON already; a list or struct is not, until it is converted.
            is_text = binary(call("TYPEOF", value), "=", self.sql.text("VARCHAR"))
            return case((is_text, cast(value, "VARCHAR")), default=cast(call("TO_JSON", value), "VARCHAR"))
        return super().as_text(value, datatype, wanted)

    def column_text(self, column: TableColumn) -> Node:
        if column.native == "VARIANT":  # TO_JSON would pass its decimals through a double.
            return self.as_text(cast(self.sql.column(column.name), "JSON"), column.type)
        if column.type.kind is Kind.VARIANT and column.native != "JSON":
            return self.as_text(self.sql.column(column.name), None, column.type)
        return super().column_text(column)

    def list_entries(self, entries: Sequence[Node]) -> Node:
        if len(entries) == 1:
            return entries[0]
        # CONCAT takes half the time of CONCAT_WS. No message holds this seam, as its quotes are escaped.
        seam, with_comma = (self.sql.text(f'}}{gap}{{"column": ') for gap in ("", ", "))
        listed = Function(
            "listed",
            "Entries of _errors, with commas between them. NULL if there is none.",
            lambda value: call("REPLACE", call("NULLIF", value, self.sql.text("")), seam, with_comma),
        )
        return self.calls(listed, self.sql.stacked("CONCAT(", entries, ")"))

    def trim(self, value: Node) -> Node:
        # TRIM is slow, and few values need it. A leading space, like '', sorts before '!'.
        text = self.sql.text
        is_padded = any_of(binary(value, "<", text("!")), call("SUFFIX", value, text(" ")))
        return case((is_padded, super().trim(value)), default=value)


class DuckdbTranspiler(Transpiler):
    def column_name(self, value: str) -> str:
        import duckdb

        try:
            return duckdb.SQLExpression(value).get_name()
        except duckdb.Error:
            return value
