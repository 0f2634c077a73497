"""Column metadata: JSON lists that give each table's columns, their types and its key."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from loadstone.core.datatypes import (
    BOOLEAN,
    FALSE_WORDS,
    TRUE_WORDS,
    DataType,
    TypeSpellingError,
)
from loadstone.core.errors import (
    Diagnostic,
    KeyPath,
    Place,
    ProjectError,
    collecting,
    in_file_order,
    listing,
)
from loadstone.core.globbing import Search, project_files
from loadstone.core.names import natural_order, normalize
from loadstone.model.fields import as_list
from loadstone.model.modes import MODES
from loadstone.project.parsing.json_file import JsonFile, parse_json
from loadstone.project.parsing.yaml_file import read_text, shown_path
from loadstone.project.physical_types import family_of, parse_physical_type

_MOST_BYTES = 256 << 20
_KEYS = {key.lower(): key for key in ("tableName", "columnName", "dataType", "physicalDataType", "isPK")}
_EXAMPLE = '{"tableName": "orders", "columnName": "id", "physicalDataType": "NUMBER(10)", "isPK": true}'


@dataclass(frozen=True)
class ColumnMetadata:
    name: str
    type: DataType
    is_key: bool
    physical: str


@dataclass(frozen=True)
class TableMetadata:
    name: str
    columns: tuple[ColumnMetadata, ...]
    file: str

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.is_key)


class _Entry(NamedTuple):
    file: JsonFile
    path: KeyPath
    table: str
    column: ColumnMetadata


def read_metadata(paths: Sequence[Path], root: Path) -> dict[str, TableMetadata]:
    """The tables that these files and folders describe. Raises ProjectError with every mistake."""
    diagnostics: list[Diagnostic] = []
    tables: dict[str, TableMetadata] = {}
    for path in dict.fromkeys(_files(paths, root, diagnostics)):
        name = shown_path(path, root)
        with collecting(diagnostics):
            file = parse_json(read_text(path, name, _MOST_BYTES), name)
            for table, first in _tables_of(file):
                known = tables.setdefault(table.name.casefold(), table)
                if known is not table and (differing := _differences(known, table)):
                    message = (
                        f"table `{table.name}` is also in {known.file}, and differs in {listing(differing)}"
                    )
                    diagnostics.append(Diagnostic(message, file.place(first), "describe it in one file"))
    if diagnostics:
        raise ProjectError(in_file_order(diagnostics))
    return {table.name: table for table in tables.values()}


def find_metadata(root: Path, pattern: str) -> list[Path]:
    """The files and folders that a path or glob names. Raises ProjectError where it cannot look."""
    if os.path.exists(root / pattern):  # noqa: PTH110 - Path raises on a name that is too long or is forbidden
        return [root / pattern]
    search = Search(root)
    search.add(pattern)
    search.add(f"{pattern}/**/*.json")
    if search.obstacles:
        raise ProjectError(obstacle.diagnostic() for obstacle in search.obstacles)
    return [root / name for name in search.files]


def _files(paths: Sequence[Path], root: Path, diagnostics: list[Diagnostic]) -> Iterator[Path]:
    for path in (root / each for each in paths):
        if not path.is_dir():
            yield path
            continue
        reported = len(diagnostics)
        found = project_files(root, str(path), (".json",), diagnostics)
        if not found and len(diagnostics) == reported:
            place = Place(shown_path(path, root))
            diagnostics.append(
                Diagnostic("this folder holds no .json file", place, "name the metadata's folder")
            )
        yield from sorted(found, key=lambda each: natural_order(each.as_posix()))


def _tables_of(file: JsonFile) -> list[tuple[TableMetadata, KeyPath]]:
    """Each table, and where it starts."""
    diagnostics = list(file.repeats)
    tables: dict[str, dict[str, _Entry]] = {}
    for path, item in _items(file.data):
        with collecting(diagnostics):
            entry = _read_entry(file, path, item)
            columns = tables.setdefault(entry.table.casefold(), {})
            _refuse_contradiction(columns.setdefault(normalize(entry.column.name), entry), entry)
    if diagnostics:
        raise ProjectError(diagnostics)
    described = []
    for columns in tables.values():
        first = next(iter(columns.values()))
        table = TableMetadata(first.table, tuple(entry.column for entry in columns.values()), file.name)
        described.append((table, first.path))
    return described


def _items(data: Any) -> list[tuple[KeyPath, Any]]:
    if isinstance(data, list):
        return [((position,), item) for position, item in enumerate(data)]
    return [((), data)]


@lru_cache(maxsize=1024)
def _known_key(spelling: str) -> str | None:
    return _KEYS.get(re.sub(r"[\s_-]", "", spelling).lower())


def _read_entry(file: JsonFile, path: KeyPath, item: Any) -> _Entry:
    title = f"entry {int(path[0]) + 1 if path else 1}"
    if not isinstance(item, dict):
        raise ProjectError([Diagnostic(f"{title} is no JSON object", file.place(path), f"write {_EXAMPLE}")])
    spellings = {key: spelling for spelling in item if (key := _known_key(spelling))}
    values = {key: _as_text(item[spelling]) for key, spelling in spellings.items()}
    table, name = values.get("tableName", ""), values.get("columnName", "")
    if table or name:
        title += f" (`{'.'.join(filter(None, (table, name)))}`)"
    diagnostics: list[Diagnostic] = []

    def refuse(key: str, message: str, fix: str) -> None:
        diagnostics.append(
            Diagnostic(f"{title}: {message}", file.place((*path, spellings.get(key, ""))), fix)
        )

    if missing := [key for key in ("tableName", "columnName", "physicalDataType") if not values.get(key)]:
        refuse(
            missing[0], f"no {listing(f'`{key}`' for key in missing)}", f"write each entry like {_EXAMPLE}"
        )
    if name and not normalize(name):
        refuse("columnName", "the column's name has no letter or digit", "rename it")
    flag = values.get("isPK", "").lower()
    if flag not in ("", *TRUE_WORDS, *FALSE_WORDS) or isinstance(
        item.get(spellings.get("isPK")), list | dict
    ):
        refuse("isPK", f"`isPK` cannot be `{item[spellings['isPK']]}`", "write true or false")
    physical, logical = values.get("physicalDataType", ""), values.get("dataType", "")
    try:
        datatype = parse_physical_type(physical or "CLOB")
    except TypeSpellingError as error:
        refuse("physicalDataType", str(error), error.fix)
    else:
        if physical and _contradicts(logical, datatype):
            message = (
                f"`dataType` is {logical}, but `physicalDataType` {physical} is a {family_of(datatype)} type"
            )
            refuse("dataType", message, "correct one of them; `dataType` may be left out")
    if diagnostics:
        raise ProjectError(diagnostics)
    return _Entry(file, path, table, ColumnMetadata(name, datatype, flag in TRUE_WORDS, physical))


def _as_text(value: Any) -> str:
    return str(value).strip() if isinstance(value, str | bool) else ""


@lru_cache(maxsize=1024)
def _contradicts(logical: str, datatype: DataType) -> bool:
    """`dataType` has no fixed vocabulary, so only a word that is known can contradict."""
    with suppress(TypeSpellingError):
        stated = parse_physical_type(logical)
        # Oracle keeps flags in NUMBER(1) or CHAR(1), and LONG is its text but Java's integer.
        is_open = (stated == BOOLEAN and not datatype.is_temporal) or logical.upper() == "LONG"
        return not is_open and family_of(stated) != family_of(datatype)
    return False


def _refuse_contradiction(first: _Entry, entry: _Entry) -> None:
    one, other = first.column, entry.column
    if one.name.casefold() != other.name.casefold():
        cause = f"as `{one.name}` and as `{other.name}`, which match the same header"
    elif one.type != other.type:
        cause = f"as {one.physical} and as {other.physical}"
    elif one.is_key != other.is_key:
        cause = "once in the key and once not"
    else:
        return
    message = f"`{entry.table}.{other.name}` is listed twice, {cause}"
    fix = f"keep one; the first is on line {first.file.place(first.path).line}"
    raise ProjectError([Diagnostic(message, entry.file.place(entry.path), fix)])


def _differences(first: TableMetadata, second: TableMetadata) -> list[str]:
    one, other = (
        {normalize(column.name): (column.type, column.is_key) for column in table.columns}
        for table in (first, second)
    )
    return [f"`{name}`" for name in one | other if one.get(name) != other.get(name)]


def job_for_table(data: dict[str, Any], table: TableMetadata) -> dict[str, Any]:
    """Rendered job data with the table's columns and key. What the job says itself comes first."""
    own = data.get("columns") or {}
    if not isinstance(own, dict):
        return data
    merged = {"inherit": "none", **data}
    is_target_key = False
    if table.key and (written := data.get("target")):
        merged["target"] = [_keyed(each, table.key) for each in as_list(written)]
        first = merged["target"][0]
        key = as_list(first.get("key")) if isinstance(first, dict) else []
        is_target_key = {normalize(str(name)) for name in key} == set(map(normalize, table.key))
    own_names = {normalize(str(name)): name for name in own}
    columns: dict[str, Any] = {}
    for column in table.columns:
        settings: dict[str, Any] = {"type": str(column.type)}
        if column.is_key and not is_target_key:
            settings |= {"required": True, "unique": len(table.key) == 1}
        name = own_names.get(normalize(column.name), column.name)
        refined = {"type": own[name]} if isinstance(own.get(name), str) else own.get(name) or {}
        columns[name] = settings | refined if isinstance(refined, dict) else refined
    return merged | {"columns": columns | {name: own[name] for name in own if name not in columns}}


def _keyed(target: Any, key: tuple[str, ...]) -> Any:
    settings = {"table": target} if isinstance(target, str) else target
    if not isinstance(settings, dict) or settings.get("key"):
        return target
    if (mode := MODES.get(str(settings.get("mode")).strip().lower())) and mode.matches_keys:
        return {**settings, "key": list(key)}
    # `unique` judges each column alone, so a key of several goes on the target.
    return {"on_duplicate": "reject", **settings, "key": list(key)} if key[1:] else target
