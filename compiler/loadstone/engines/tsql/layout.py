"""How a Synapse table is distributed and indexed."""

import re

from loadstone.core.datatypes import Kind
from loadstone.core.errors import suggest
from loadstone.engines.tsql.syntax import MAX_TEXT
from loadstone.engines.tsql.types import HASHED, IN_COLUMNSTORE
from loadstone.plan.model import Plan, Write
from loadstone.schema.matching import find_name
from loadstone.schema.targets import new_column_policy
from loadstone.sql.generator import SqlGenerator, UnsupportedError

UNORDERED = "DISTRIBUTION = ROUND_ROBIN, HEAP"
_COLUMNSTORE = "CLUSTERED COLUMNSTORE INDEX"
_MOST_COLUMNS = {"distribution": 8, "index": 16}
_DISTRIBUTION = re.compile(r"round[_ ]robin|replicated?|hash\s*\((.+)\)", re.IGNORECASE)
_INDEX = re.compile(
    r"heap|(?:clustered[_ ])?columnstore(?:[_ ]index)?|clustered(?:[_ ]index)?\s*\((.+)\)", re.IGNORECASE
)


def table_options(plan: Plan, write: Write, sql: SqlGenerator) -> str:
    distribution = "REPLICATE" if "replicate" in (write.target.distribution or "").lower() else "ROUND_ROBIN"
    if hashed := _new_hash_columns(plan, write, sql):
        distribution = f"HASH({', '.join(map(sql.name, hashed))})"
    return f"DISTRIBUTION = {distribution}, {_index(plan, write, sql)}"


def hash_columns(plan: Plan, write: Write, sql: SqlGenerator) -> list[str]:
    """The target's own names for the columns that its rows are distributed by."""
    if write.layout.exists:
        return [column.name for column in write.layout.existing if HASHED in column.traits]
    return _new_hash_columns(plan, write, sql) if write.target.create else []


def refuse_what_columnstore_cannot_hold(write: Write, sql: SqlGenerator) -> None:
    layout = write.layout
    if any(IN_COLUMNSTORE in column.traits for column in layout.existing):
        for name in layout.added:
            if sql.type_name(layout.columns[name].type) == MAX_TEXT:
                raise UnsupportedError(
                    f"{layout.table} is a columnstore, and cannot take the new column `{name}` as {MAX_TEXT}",
                    f"list `{name}: varchar(2000)` or shorter, or set `on_new_column: ignore`",
                )


def _new_hash_columns(plan: Plan, write: Write, sql: SqlGenerator) -> list[str]:
    given = write.target.distribution
    if given is None:
        # MERGE inserts only into a hashed table. Two values would leave 58 distributions empty.
        types = {name: plan.types[name] for name in plan.key if plan.types[name].kind is not Kind.BOOLEAN}
        return [name for name, datatype in types.items() if sql.type_name(datatype) != MAX_TEXT][:1]
    match = _DISTRIBUTION.fullmatch(given.strip())
    if match is None:
        raise UnsupportedError(f"`{given}` is no distribution", "use round_robin, replicate or hash(column)")
    return _columns(match[1], "distribution", plan, sql) if match[1] else []


def _index(plan: Plan, write: Write, sql: SqlGenerator) -> str:
    given = write.target.index
    long = [column.name for column in plan.schema.columns if sql.type_name(column.type) == MAX_TEXT]
    if given is None:
        # A columnstore could not take a text column that a later file brings.
        is_listed_only = plan.job.inherit == "none" and write.target.on_new_column is None
        may_widen = new_column_policy(plan.job, write.target) == "add" and not is_listed_only
        return "HEAP" if long or may_widen else _COLUMNSTORE
    match = _INDEX.fullmatch(given.strip())
    if match is None:
        raise UnsupportedError(f"`{given}` is no index", "use heap, columnstore or clustered(column)")
    if match[1]:
        return f"CLUSTERED INDEX ({', '.join(map(sql.name, _columns(match[1], 'index', plan, sql)))})"
    if match[0].upper() == "HEAP":
        return "HEAP"
    if long:
        raise UnsupportedError(
            f"a columnstore cannot hold `{long[0]}`, which is {MAX_TEXT}",
            "list it as varchar(2000) or shorter, or use `index: heap`",
        )
    return _COLUMNSTORE


def _columns(listed: str, key: str, plan: Plan, sql: SqlGenerator) -> list[str]:
    types, names = {column.name: column.type for column in plan.schema.columns}, []
    for word in (word.strip(' "[]') for word in listed.split(",")):
        name = find_name(word, types)
        if name is None:
            raise UnsupportedError(
                f"`{key}` names `{word}`, which is no column", suggest(word.lower(), types)
            )
        if sql.type_name(types[name]) == MAX_TEXT:
            raise UnsupportedError(
                f"`{key}` cannot use `{name}`, which is {MAX_TEXT}", "list it as varchar(2000) or shorter"
            )
        names.append(name)
    if len(set(names)) > _MOST_COLUMNS[key]:
        raise UnsupportedError(f"`{key}` takes at most {_MOST_COLUMNS[key]} columns", "list fewer")
    return list(dict.fromkeys(names))
