"""Spark's types, and the formats that its tables are stored in."""

import re
from collections.abc import Mapping
from typing import ClassVar

from loadstone.core.datatypes import Kind
from loadstone.plan.operations import Constant
from loadstone.sql.generator import SqlGenerator
from loadstone.sql.trees import Node, raw

DELTA, PARQUET = "delta", "parquet"
# Delta has no type for a time of day. Its ISO text sorts alike, and this comment marks such a column.
TIME_COMMENT = "time of day, as HH:MM:SS[.ffffff]"


class SparkGenerator(SqlGenerator):
    grammar = "spark"
    template_folders = ("spark",)
    type_names: ClassVar[Mapping[Kind, str]] = {
        Kind.TEXT: "STRING",
        Kind.VARCHAR: "VARCHAR({length})",
        Kind.SMALLINT: "SMALLINT",
        Kind.INTEGER: "INT",
        Kind.BIGINT: "BIGINT",
        Kind.DECIMAL: "DECIMAL({precision}, {scale})",
        Kind.DOUBLE: "DOUBLE",
        Kind.BOOLEAN: "BOOLEAN",
        Kind.DATE: "DATE",
        Kind.TIME: "STRING",
        Kind.TIMESTAMP: "TIMESTAMP_NTZ",
        Kind.TIMESTAMPTZ: "TIMESTAMP",
        Kind.VARIANT: "VARIANT",
    }

    def text(self, value: str) -> Node:
        # sqlglot writes escapes such as \a and \f, which Spark reads as plain letters.
        escaped = value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
        return raw("'" + re.sub("[\0-\x1f\ufdd2]", lambda match: f"\\u{ord(match[0]):04x}", escaped) + "'")

    def constant(self, constant: Constant) -> Node:
        text, kind = constant.text, constant.type.kind
        if text is not None and kind is Kind.TIME:
            return self.text(text.rstrip("0").rstrip(".") if "." in text else text)
        if text is not None and kind is Kind.VARIANT:
            return self.phrase("PARSE_JSON({})", self.text(text))
        return super().constant(constant)
