"""Writes values and table names into users' SQL, for the `literal` filter and `ref()`."""

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy

from loadstone.core.names import Exact, TableName
from loadstone.project.parsing.limits import RenderError

# Reserved on some engine, although sqlglot reads them as plain names.
_ALSO_RESERVED = ("USER", "FILE", "PLAN", "KEY", "TRANSACTION", "ACCOUNT", "CONNECTION", "ISSUE")


def sql_literal(value: Any, grammar: str) -> str:
    """A list gives its items with commas between them, for `in (...)`."""
    if value is None:
        return "NULL"
    if isinstance(value, list | tuple):
        return ", ".join(sql_literal(each, grammar) for each in value) or "NULL"
    if isinstance(value, Mapping):
        raise RenderError("`literal` cannot write a mapping", "pick one of its values")
    if isinstance(value, bool):
        return exp.Boolean(this=value).sql(grammar)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        # After a minus sign, a bare negative number would start a comment.
        return f"({value})" if str(value).startswith("-") else str(value)
    return exp.Literal.string(str(value)).sql(grammar)


def sql_table(table: TableName, grammar: str, engine_grammar: str) -> str:
    """The name in `grammar`, quoted only where it must be, and then in the case that the engine stores."""
    stores_upper = (
        Dialect.get_or_raise(engine_grammar).normalization_strategy is NormalizationStrategy.UPPERCASE
    )
    parts = []
    for part in table.parts:
        is_exact = isinstance(part, Exact)
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", part) and part.upper() not in _reserved_words()
        if is_plain and not is_exact:
            parts.append(part)
        else:
            stored = part.upper() if stores_upper and not is_exact else str(part)
            parts.append(exp.to_identifier(stored, quoted=True).sql(grammar))
    return ".".join(parts)


@cache
def _reserved_words() -> frozenset[str]:
    duckdb = Dialect.get_or_raise("duckdb")
    words = (*duckdb.tokenizer_class.KEYWORDS, *duckdb.generator_class.RESERVED_KEYWORDS, *_ALSO_RESERVED)
    return frozenset(word.split()[0].upper() for word in words)
