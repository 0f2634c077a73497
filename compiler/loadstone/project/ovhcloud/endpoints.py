"""`load_from` and `load_to`: which files or tables an action reads and writes, and how files are read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from loadstone.core.names import Exact, TableName
from loadstone.model.reading import ReadOptions
from loadstone.project.checks.keys import FILE_KEYS
from loadstone.project.ovhcloud.document import Node
from loadstone.readers.formats import is_data_file

_OPTIONS = tuple(ReadOptions.model_fields)
_ADDRESS = re.compile(r"/?dwh/([^/]+)/(.*[^/])/?", re.IGNORECASE)
# These reach the compiled SQL, which all the sources share.
_ALIKE = ("format", "trim", "null_values", "decimal", "thousands")
_TWO_ACTIONS = "give each source its own action"


@dataclass(frozen=True)
class Sources:
    """What an action reads. `settings` holds the job's `source`, less its rules."""

    settings: dict[str, Any]
    tables: list[TableName]
    names: frozenset[str]  # in lower case, what SQL may put before a column's name
    rules: Node
    file_options: list[dict[str, Any]]  # for each file, the reading keys in which the sources differ


def table_name(database: str, name: str) -> TableName:
    return TableName(
        tuple(part if re.fullmatch(r"[\w$-]+", part) else Exact(part) for part in (database, name))
    )


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def split_address(node: Node, example: str = "dwh/<database>/<name>") -> tuple[str, str] | None:
    if match := _ADDRESS.fullmatch(text := node.required_text(example)):
        return match[1], match[2]
    if text:
        node.refuse(f"{node.title} cannot be `{text}`", f"write {example}")
    return None


def read_sources(params: Node, folders: Mapping[str, str]) -> Sources:
    entries = _entries(params["load_from"])
    params["load_from"].becomes("source")
    files: list[str] = []
    tables: list[TableName] = []
    names: set[str] = set()
    for entry in entries:
        entry.pass_over(besides=("source", "source_rules", "force_utf8", *_OPTIONS))
        if (address := split_address(entry["source"])) is None:
            continue
        database, name = address
        if database in folders:
            entry["source"].becomes("source", "files", len(files))
            files.append((PurePosixPath(folders[database]) / name.lstrip("/")).as_posix())
            names |= {name, PurePosixPath(name).name, PurePosixPath(name).name.partition(".")[0]}
        elif is_data_file(Path(name)):
            fix = f"add `sources: {{{database}: <folder>}}` to loadstone.yml"
            entry["source"].refuse(f"`{name}` is a file, but no folder is set for `{database}`", fix)
        else:
            name, _, alias = name.partition(" ")
            entry["source"].becomes("source", "table", len(tables))
            tables.append(table_name(database, name))
            names |= {name, f"{database}.{name}", *alias.split()[-1:]}
    if files and tables:
        message = f"`load_from` mixes the file `{files[0]}` with the table `{tables[0]}`"
        params["load_from"].refuse(message, _TWO_ACTIONS)
    settings, own = _options(entries, is_table=bool(tables), may_differ=len(set(files)) == len(entries))
    if params["dataXPATH"] and tables:
        params["dataXPATH"].ignore()
    elif params["dataXPATH"]:
        params["dataXPATH"].becomes("source", "records")
        settings["records"] = params["dataXPATH"].text()
    settings |= {"table": [str(table) for table in tables]} if tables else {"files": files}
    return Sources(
        settings, tables, frozenset(name.lower() for name in names), _shared_rules(params, entries), own
    )


def read_targets(params: Node, folders: Mapping[str, str]) -> list[dict[str, str]]:
    targets: list[dict[str, str]] = []
    params["load_to"].becomes("target")
    params["load_to"].becomes("rejects")
    for entry in _entries(params["load_to"]):
        entry.pass_over(besides=("source", "force_utf8"))
        if (address := split_address(entry["source"], "dwh/<database>/<table>")) is None:
            continue
        if address[0] in folders and is_data_file(Path(address[1])):
            entry["source"].refuse(f"`load_to` names the file `{address[1]}`", "name a table")
        entry["source"].becomes("target", len(targets))
        targets.append({"table": str(table_name(*address))})
    return targets


def _entries(node: Node) -> list[Node]:
    if not node:
        node.refuse(
            f"{node.title} is missing", f'add "{node.path[-1]}": {{"source": "dwh/<database>/<name>"}}'
        )
    return node.objects()


def _options(
    entries: list[Node], *, is_table: bool, may_differ: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The reading keys that all the sources share, and each one's own."""
    options: dict[str, Any] = {}
    own: list[dict[str, Any]] = [{} for _ in entries]
    for key in _OPTIONS:
        nodes = [entry[key] for entry in entries]
        if not (given := [node for node in nodes if node or (key == "quotechar" and node.value == "")]):
            continue
        if is_table and key in FILE_KEYS and key not in ("limit", "offset"):
            given[0].ignore()
            continue
        default = ReadOptions.model_fields[key].default
        spellings = {str(node.value if node in given else default).lower() for node in nodes}
        if len(spellings) == 1 or key == "extract_chunk_size":
            given[0].becomes("source", key)
            options[key] = given[0].value
        elif may_differ and key not in _ALIKE:
            for position, node in enumerate(nodes):
                if any(node is each for each in given):
                    node.becomes("source", "files", position, key)
                    own[position][key] = node.value
        else:
            given[-1].refuse(f"the sources differ in `{key}`", f"set it alike on each, or {_TWO_ACTIONS}")
    # Where only some sources force it, detection finds UTF-8 in those.
    forced = [entry["force_utf8"].flag(default=False) for entry in entries]
    if all(forced) and not is_table:
        options.setdefault("encoding", "utf-8")
    return options, own


def _shared_rules(params: Node, entries: list[Node]) -> Node:
    nodes = [entry["source_rules"] for entry in entries]
    given = [node for node in nodes if node]
    if given and any(node.value != given[0].value for node in nodes):
        given[-1].refuse("the sources differ in `source_rules`", f"repeat them on each, or {_TWO_ACTIONS}")
    if given and params["source_rules"]:
        params["source_rules"].refuse("`source_rules` is also in `load_from`", "keep one list")
    return given[0] if given else params["source_rules"]
