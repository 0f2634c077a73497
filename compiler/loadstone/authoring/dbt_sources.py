"""A project's targets as the sources of a dbt project."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from loadstone.core.advice import without_jinja
from loadstone.core.names import Exact
from loadstone.plan.model import Write
from loadstone.schema.model import DELETED_AT, VALID_FROM, VALID_TO
from loadstone.sql.generator import SqlGenerator
from loadstone.sql.script import Script

_LOADED_AT = "_loaded_at"
_OWN_COLUMNS = {
    "_file": "The file that the row came from.",
    "_line": "Its line in that file.",
    "_run_id": "The run that last wrote the row.",
    _LOADED_AT: "When that run began, in UTC.",
    VALID_FROM: "When this version starts to hold.",
    VALID_TO: "When it ends. NULL for the current version.",
    DELETED_AT: "When the row was deleted. NULL while it is not.",
}
Entry = dict[str, Any]


def describe_sources(scripts: Mapping[str, Script]) -> tuple[Entry, list[str]]:
    """The content of a sources.yml, with a source for each schema, and warnings."""
    sources: dict[tuple[str, ...], Entry] = {}
    tables: dict[str, Entry] = {}
    warnings = []
    for script in scripts.values():
        job, sql = script.plan.job, script.dialect.sql
        for write in script.plan.writes:
            name = write.target.table
            source = sources.setdefault(tuple(name.key.split(".")[:-1]), _source(write, sql))
            if name.key not in tables:  # Of several jobs that write it, the first says most.
                tables[name.key] = {"name": str(name.name)} | _quoting(sql, identifier=name.name)
                source["tables"].append(tables[name.key])
            table = tables[name.key]
            if job.description.strip():
                table.setdefault("description", without_jinja(job.description.strip()))
            if job.source.freshness and (config := _freshness(script, write)):
                table.setdefault("config", config)
            elif job.source.freshness:
                warnings.append(
                    f"{job.name}: dbt needs a column for the freshness of {name}. Set target.provenance"
                )
            known = {column["name"] for column in table.get("columns", ())}
            table["columns"] = table.pop("columns", []) + [
                c for c in _columns(script, write) if c["name"] not in known
            ]
    # As plain data: a name may be of a class that YAML does not know.
    return json.loads(json.dumps({"version": 2, "sources": [*sources.values()]})), warnings


def _source(write: Write, sql: SqlGenerator) -> Entry:
    table = write.target.table
    schema, database = table.parts[-2], None if table.names_own_database else table.database
    source = {"name": f"{database}_{schema}" if database else str(schema), "schema": str(schema)}
    source |= {"database": str(database)} if database else {}
    return source | _quoting(sql, schema=schema) | {"loader": "loadstone", "tables": []}


def _quoting(sql: SqlGenerator, **names: str) -> Entry:
    quoted = {
        part: True for part, name in names.items() if isinstance(name, Exact) and _needs_quotes(sql, name)
    }
    return {"quoting": quoted} if quoted else {}


def _needs_quotes(sql: SqlGenerator, name: str) -> bool:
    return sql.bare(sql.stored(name)) is None


def _columns(script: Script, write: Write) -> Iterator[Entry]:
    sql = script.dialect.sql
    texts = _OWN_COLUMNS | {column.name: column.settings.description for column in script.plan.schema.columns}
    for name, column in write.layout.columns.items():
        is_quoted = _needs_quotes(sql, column.name)
        entry: Entry = {"name": str(sql.stored(column.name)) if is_quoted else column.name.lower()}
        entry |= {"quote": True} if is_quoted else {}
        entry["data_type"] = sql.type_name(column.type).lower()
        yield entry | (
            {"description": without_jinja(texts[name].strip())} if texts.get(name, "").strip() else {}
        )


def _freshness(script: Script, write: Write) -> Entry | None:
    """By when rows were loaded, or else by the watermark's own column."""
    plan, columns = script.plan, write.layout.columns
    marked = (
        column.name
        for column in plan.schema.columns
        if plan.landing.watermark and column.field and column.field.path == (plan.landing.watermark.column,)
    )
    if (name := next((name for name in (_LOADED_AT, *marked) if name in columns), None)) is None:
        return None
    assert plan.job.source.freshness is not None
    ages = plan.job.source.freshness.model_dump(exclude_none=True)
    return {"loaded_at_field": script.dialect.sql.name(columns[name].name), "freshness": ages}
