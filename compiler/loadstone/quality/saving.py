"""Adds a batch of profiles or findings to its table in the project's warehouse."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from loadstone.core.datatypes import BIGINT, DOUBLE, INTEGER, TEXT, TIMESTAMP, DataType, varchar
from loadstone.core.errors import StartError
from loadstone.core.names import TableName, new_run_id
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.commit import transaction
from loadstone.engines.registry import open_connection
from loadstone.engines.session import Session
from loadstone.project.loader import Workspace
from loadstone.quality.findings import FileFindings
from loadstone.quality.profile import FileProfile
from loadstone.readers.streams import printable
from loadstone.sql.ledger import insert_rows, ledger_table
from loadstone.sql.statement import Value
from loadstone.sql.trees import call, number, select

QUALITY_FORMAT = 1

_NAME = varchar(400)
_BATCH = {"run_id": _NAME, "project": _NAME, "saved_at": TIMESTAMP, "format_version": INTEGER, "file": TEXT}
_PROFILES = {
    **_BATCH,
    "column_name": TEXT,
    **dict.fromkeys(("rows", "nulls", "distinct"), BIGINT),
    **dict.fromkeys(("completeness", "uniqueness"), DOUBLE),
    "dominant_type": _NAME,
    **dict.fromkeys(("min", "max"), TEXT),
    **dict.fromkeys(("shortest", "longest"), BIGINT),
    **dict.fromkeys(("formats", "values"), TEXT),
}
_FINDINGS = {
    **_BATCH,
    **dict.fromkeys(("table_name", "column_name"), TEXT),
    "rule": _NAME,
    "count": BIGINT,
    **dict.fromkeys(("lines", "examples", "message"), TEXT),
}


class Saved(NamedTuple):
    table: TableName
    run_id: str
    rows: int


def save_profiles(workspace: Workspace, files: Sequence[FileProfile]) -> Saved:
    rows = (
        {"file": file.file, "column_name": column["name"], **column}
        for file in files
        for column in file.as_json()["columns"]
    )
    return _save(workspace, ledger_table("profiles"), _PROFILES, rows)


def save_findings(workspace: Workspace, files: Sequence[FileFindings]) -> Saved:
    rows = (
        {"file": file.file, "table_name": file.table, "column_name": finding["column"], **finding}
        for file in files
        for finding in file.as_json()["findings"]
    )
    return _save(workspace, ledger_table("findings"), _FINDINGS, rows)


def _save(
    workspace: Workspace, name: TableName, columns: Mapping[str, DataType], rows: Iterable[Mapping[str, Any]]
) -> Saved:
    run_id, stored = new_run_id(), [dict(_stored(columns, row)) for row in rows]
    saved_at = datetime.now(UTC).replace(tzinfo=None).isoformat(" ")
    with open_connection(ConnectionOptions(workspace.output, workspace.root, run_id)) as connection:
        session, tables = Session(connection), connection.dialect.ledger.tables
        sql = tables.sql
        if connection.describe(name) is None:
            session.execute_all([tables.create_schema(name), tables.create_table(name, columns)])
        else:
            latest = sql.alias(call("MAX", sql.column("format_version")), "version")
            (row,) = session.read(sql.selection(select([latest], sql.table(name)))).rows
            if (version := row["version"] or 0) > QUALITY_FORMAT:
                raise StartError(f"{name} has the later format {version}: upgrade Loadstone")
        insert = insert_rows(tables, name, columns, {"format_version": number(QUALITY_FORMAT)}, "")
        with transaction(session):
            session.insert(insert, stored, project=workspace.name, saved_at=saved_at)
    return Saved(name, run_id, len(stored))


def _stored(columns: Mapping[str, DataType], row: Mapping[str, Any]) -> Iterator[tuple[str, Value]]:
    for name, value in row.items():
        if name not in columns:
            continue
        if value is None or not columns[name].is_text:
            yield name, value
        else:
            text = json.dumps(value, ensure_ascii=False) if isinstance(value, tuple) else str(value)
            yield name, printable(text).encode(errors="replace").decode()
