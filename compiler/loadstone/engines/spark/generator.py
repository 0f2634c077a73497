"""Spark's types, literals and text functions, and the formats that its tables are stored in."""

import re
from collections.abc import Mapping
from typing import ClassVar

from loadstone.core.datatypes import TEXT, DataType, Kind
from loadstone.engines.spark.patterns import java_regex, java_replacement
from loadstone.plan.operations import Constant
from loadstone.schema.model import TableColumn
from loadstone.sql.functions import Functions
from loadstone.sql.generator import STANDARD_TYPES, SqlGenerator
from loadstone.sql.trees import Node, binary, call, case, cast, raw

DELTA, PARQUET = "delta", "parquet"
# Delta has no type for a time of day. Its ISO text sorts alike, and this comment marks such a column.
TIME_COMMENT = "time of day, as HH:MM:SS[.ffffff]"
MARK = "\ufdd2"  # in the SQL, to flag values; Unicode keeps it for a program's own use


class SparkGenerator(SqlGenerator):
    grammar = "spark"
    template_folders = ("spark",)
    type_names = STANDARD_TYPES | {
        Kind.TEXT: "STRING",
        Kind.INTEGER: "INT",
        Kind.TIME: "STRING",
        Kind.TIMESTAMP: "TIMESTAMP_NTZ",
        Kind.TIMESTAMPTZ: "TIMESTAMP",
    }

    def text(self, value: str) -> Node:
        # sqlglot writes escapes such as \a and \f, which Spark reads as plain letters.
        escaped = value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
        return raw("'" + re.sub(f"[\0-\x1f{MARK}]", lambda match: f"\\u{ord(match[0]):04x}", escaped) + "'")

    def constant(self, constant: Constant) -> Node:
        text, kind = constant.text, constant.type.kind
        if text is not None and kind is Kind.TIME:
            return self.text(text.rstrip("0").rstrip(".") if "." in text else text)
        if text is not None and kind is Kind.VARIANT:
            return self.phrase("PARSE_JSON({})", self.text(text))
        return super().constant(constant)


class SparkFunctions(Functions):
    clocks: ClassVar[Mapping[str, str]] = {
        "today": "DATE_FORMAT(CURRENT_DATE(), 'yyyy-MM-dd')",
        "yesterday": "DATE_FORMAT(DATE_SUB(CURRENT_DATE(), 1), 'yyyy-MM-dd')",
        "now": "DATE_FORMAT(CURRENT_TIMESTAMP(), 'yyyy-MM-dd HH:mm:ss')",
    }

    def matches(self, value: Node, pattern: str) -> Node:
        # `$` would also match before a last line break.
        return call("REGEXP_LIKE", value, self.sql.text(rf"^(?:{pattern})\z"))

    def matches_user_pattern(self, value: Node, pattern: str) -> Node:
        return self.matches(value, java_regex(pattern))

    def regexp_replace(self, value: Node, pattern: str, replacement: str) -> Node:
        return self.substitute(value, java_regex(pattern), java_replacement(replacement))

    def substitute(self, value: Node, pattern: str, replacement: str) -> Node:
        """With one of our own patterns, in Java's spelling."""
        return call("REGEXP_REPLACE", value, self.sql.text(pattern), self.sql.text(replacement))

    def is_json(self, value: Node) -> Node:
        """Spark ignores text after the first value. In a list, only one whole value has the mark next."""
        text = self.sql.text
        listed = call("TRY_PARSE_JSON", self.concat(text("["), value, text(f',"{MARK}"]')))
        return binary(call("TRY_VARIANT_GET", listed, text("$[1]"), text("string")), "=", text(MARK))

    def as_text(self, value: Node, datatype: DataType | None, wanted: DataType = TEXT) -> Node:
        if datatype is None and wanted.kind is Kind.VARIANT:
            # Text is taken to be JSON already. TO_JSON takes no scalar, so any other value rides in a struct.
            is_text = binary(call("TYPEOF", value), "=", self.sql.text("string"))
            wrapped = call("TO_JSON", call("NAMED_STRUCT", self.sql.text("v"), value))
            inner = call("REGEXP_EXTRACT", wrapped, self.sql.text('(?s)^[{]"v":(.*)[}]'), 1)
            return case((is_text, cast(value, "STRING")), default=call("NULLIF", inner, self.sql.text("")))
        kind = datatype and datatype.kind
        if kind is Kind.VARIANT:
            return call("TO_JSON", value)
        if kind is Kind.TIMESTAMPTZ:
            return self.concat(cast(value, "STRING"), self.sql.text("+00"))
        return super().as_text(value, datatype, wanted)

    def column_text(self, column: TableColumn) -> Node:
        if column.type.kind is Kind.VARIANT and column.native:
            if column.native.upper() == "VARIANT":
                return self.as_text(self.sql.column(column.name), column.type)
            return self.sql.phrase(
                "TO_JSON({}, MAP('ignoreNullFields', 'false'))", self.sql.column(column.name)
            )
        return super().column_text(column)

    def trim(self, value: Node) -> Node:
        return call("NULLIF", call("TRIM", value), self.sql.text(""))

    def identity(self, value: Node, datatype: DataType) -> list[Node]:
        return [self.sortable(value, datatype)]

    def sortable(self, value: Node, datatype: DataType) -> Node:
        # Variants cannot be compared.
        return self.as_text(value, datatype) if datatype.kind is Kind.VARIANT else value

    def same_or_both_null(self, left: Node, right: Node, datatype: DataType) -> Node:
        return self.sql.phrase("{} <=> {}", self.sortable(left, datatype), self.sortable(right, datatype))
