"""Names that were meant as a file, where a job needs a table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loadstone.core.errors import Diagnostic, KeyPath, StartError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.core.secrets import is_url, mask_urls
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.registry import get_engine, open_connection
from loadstone.model.job import Job
from loadstone.model.output import Output
from loadstone.readers.formats import data_search, is_data_file

# An engine that reads files as tables takes a table that it does not have for one, if it ends like this.
_SCANNED = re.compile(
    r"\.(csv|tsv|json|jsonl|ndjson|geojson|parquet|xlsx|avro|db|duckdb)(\.(gz|zst))?$", re.IGNORECASE
)


def file_name_mistakes(job: Job, output: Output, root: Path) -> Iterator[Diagnostic]:
    for keys, table in _tables(job):
        is_source = keys[0] == "source"
        text = ".".join(table.parts).removeprefix(f"{output.schema}.")
        if not _looks_like_file(table, text, output) or _is_in_use(table, output, root, is_source=is_source):
            continue
        fix = "read files with `source.files`" if is_source else "write table or schema.table"
        if not re.search(r"[/\\]", text):
            fix += f'; if this is the table {table.name} in a schema, write {table.schema}."{table.name}"'
        message = f"`{mask_urls(text)}` names {'a URL' if is_url(text) else 'a file'}, and not a table"
        yield Diagnostic(message, job.place(*keys), fix)


def _tables(job: Job) -> Iterator[tuple[KeyPath, TableName]]:
    yield from ((("source", "table", at), table) for at, table in enumerate(job.source.own_tables))
    yield from ((("target", at, "table"), target.table) for at, target in enumerate(job.targets))
    if job.rejects.table:
        yield ("rejects", "table"), job.rejects.table


def _looks_like_file(table: TableName, text: str, output: Output) -> bool:
    if any(isinstance(part, Exact) for part in table.parts):
        return False
    if re.search(r"[/\\]", text):
        return is_url(text) or is_data_file(Path(text)) or bool(_SCANNED.search(text))
    # On other engines, `raw.json` is a table like any other.
    return get_engine(output.type).reads_files_as_tables and bool(_SCANNED.search(text))


def _is_in_use(table: TableName, output: Output, root: Path, *, is_source: bool) -> bool:
    """Whether the engine has a table of this name or, for a source, a file that it reads as one."""
    if not get_engine(output.type).reads_files_as_tables:
        return False
    if is_source and data_search(root).add(".".join(table.parts)):
        return True
    try:
        with (
            open_connection(ConnectionOptions(output, root, read_only=True)) as connection,
            suppress(WarehouseError),
        ):
            rows = connection.execute("SELECT table_schema, table_name FROM information_schema.tables").rows
            wanted = [part.lower() for part in table.parts[-2:]]
            return any([name.lower() for name in row.values()] == wanted for row in rows)
    except StartError:
        return True  # Nothing can be told, and a run will say why.
    return False
