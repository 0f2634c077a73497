"""Adds columns to `schemas/<job>.yml` as text, so that edits and comments stay."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from loadstone.core.errors import JobError
from loadstone.core.names import normalize
from loadstone.core.writing import write_whole
from loadstone.model.saved import SavedColumn
from loadstone.project.parsing.yaml_file import LOADER, SUFFIXES, find_yaml, read_text, shown_path
from loadstone.project.schema_file import MAX_BYTES, VERSION, parse_schema

_HEADING = "# Written by `loadstone infer`. Edit it and commit it: inferring again only adds columns.\n"


def save_schema(
    root: Path, job_name: str, columns: Sequence[SavedColumn], inferred_at: datetime, *, reset: bool
) -> Path:
    """Without `reset`, adds only the columns and types that the file lacks. Edits and comments stay."""
    folder = root / "schemas"
    existing = find_yaml(folder, job_name)
    path = existing or folder / f"{job_name}{SUFFIXES[0]}"
    name = shown_path(path, root)
    stamp = inferred_at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    text = f"{_HEADING}version: 1\n"
    kept: Sequence[SavedColumn] = ()
    if existing and not reset:
        text = read_text(path, name, MAX_BYTES)
        kept = parse_schema(text, name)
        if not (columns := unsaved(columns, kept)):
            return path
    text = _with_entry(text, "inferred_at", stamp)
    numbers = [each.name for each in columns if each.is_guessed and each.type.is_number and not each.seen]
    if numbers:
        guessed = dict.fromkeys([*(column.name for column in kept if column.is_guessed), *numbers])
        text = _with_entry(text, "guessed", _flow([*guessed]))
    # Only where it must be, so that an earlier release still reads the other files.
    if numbers or any(column.is_untyped for column in columns):
        text = _with_entry(text, "version", str(VERSION))
    text = _with_types(text, {normalize(column.name): column for column in columns})
    known = {normalize(column.name) for column in kept}
    if (new := [column for column in columns if normalize(column.name) not in known]) or not kept:
        text = _with_columns(text, [*map(_spell_column, new)])
    parse_schema(text, name)
    try:
        # A file that came with CRLF keeps it, so that its diff shows only the new lines.
        newline = "\r\n" if existing and b"\r\n" in path.read_bytes() else "\n"
        write_whole(path, text.replace("\n", newline), folder)
    except OSError as error:
        raise JobError(f"cannot write {name}: {error.strerror}") from None
    return path


def unsaved(columns: Sequence[SavedColumn], saved: Sequence[SavedColumn]) -> list[SavedColumn]:
    """Those that a schema file lacks, or lacks the type of."""
    known = {normalize(column.name): column for column in saved}
    return [
        column
        for column in columns
        if (kept := known.get(normalize(column.name))) is None or (kept.is_untyped and not column.is_untyped)
    ]


def _with_types(text: str, columns: Mapping[str, SavedColumn]) -> str:
    """Puts these columns' types in place of `unknown`, with the kinds that they were guessed from."""
    _, entries = _top_level(text)[1].get("columns", (None, None))
    for key, entry in reversed(entries.value if isinstance(entries, yaml.MappingNode) else ()):
        if column := columns.get(normalize(key.value)):
            keys = (
                {}
                if isinstance(entry, yaml.ScalarNode)
                else {name.value: value for name, value in entry.value}
            )
            spelled, node = _scalar(str(column.type)), keys.get("type", entry)
            if keys and column.seen and "seen" not in keys:
                between = ", " if entry.flow_style else "\n" + " " * entry.value[0][0].start_mark.column
                spelled += f"{between}seen: {_flow(column.entry['seen'])}"
            text = text[: node.start_mark.index] + spelled + text[node.end_mark.index :]
    return text


def _top_level(text: str) -> tuple[Any, dict[str, tuple[Any, Any]]]:
    root = yaml.compose(text, LOADER)
    if not isinstance(root, yaml.MappingNode):
        return None, {}
    return root, {key.value: (key, value) for key, value in root.value}


def _with_entry(text: str, name: str, spelled: str) -> str:
    """Sets a top-level key."""
    root, entries = _top_level(text)
    if name in entries:
        key, value = entries[name]
        return f"{text[: key.end_mark.index]}: {spelled}{text[_end_of(value) + 1 :]}"
    return _with_key(text, root, entries.get("columns"), f"{name}: {spelled}")


def _with_key(text: str, root: Any, before: tuple[Any, Any] | None, entry: str) -> str:
    """Adds a top-level entry before another, or else at the end."""
    if root is not None and root.flow_style:
        return _with_flow_entries(text, root, [entry])
    indent = " " * (root.start_mark.column if root is not None else 0)
    if before:
        position = before[0].start_mark.index
        return f"{text[:position]}{entry}\n{indent}{text[position:]}"
    return f"{text.rstrip()}\n{indent}{entry}\n".lstrip("\n")


def _with_columns(text: str, entries: list[str]) -> str:
    root, top = _top_level(text)
    if "columns" not in top:
        text = _with_key(text, root, None, "columns: ").replace("columns: \n", "columns:\n")
        root, top = _top_level(text)
    key, columns = top["columns"]
    is_filled = isinstance(columns, yaml.MappingNode) and columns.value
    if is_filled and columns.flow_style:
        return _with_flow_entries(text, columns, entries)
    if is_filled:
        indent, last = columns.value[0][0].start_mark.column, _end_of(columns)
    else:
        indent, last = key.start_mark.column + 2, key.end_mark.index
        inline = f" {{{', '.join(entries)}}}" if root.flow_style else ""
        text = f"{text[:last]}:{inline}{text[columns.end_mark.index :]}"
        if inline:
            return text
    head, tail = text[:last], text[last:]
    rest_of_line, _, tail = tail.partition("\n")
    return head + rest_of_line + "".join(f"\n{' ' * indent}{entry}" for entry in entries) + "\n" + tail


def _end_of(node: Any) -> int:
    """A position on a node's last line. A block's own end mark lies past the comments below it."""
    if isinstance(node, yaml.ScalarNode) or node.flow_style:
        return int(node.end_mark.index) - 1
    children = (
        [each for pair in node.value for each in pair] if isinstance(node, yaml.MappingNode) else node.value
    )
    return max(map(_end_of, children))


def _with_flow_entries(text: str, mapping: Any, entries: list[str]) -> str:
    if mapping.value:
        position = max(node.end_mark.index for node in mapping.value[-1])
        return f"{text[:position]}, {', '.join(entries)}{text[position:]}"
    position = mapping.end_mark.index - 1
    return f"{text[:position]}{', '.join(entries)}{text[position:]}"


def _spell_column(column: SavedColumn) -> str:
    entry = column.entry
    return f"{_scalar(column.name)}: {_flow(entry['type'] if len(entry) == 1 else entry)}"


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return _scalar(value) if isinstance(value, str) else json.dumps(value)


def _scalar(text: str) -> str:
    if (
        re.fullmatch(r"[^\W\d]([\w. ()]*[\w)])?", text)
        and text.count("(") == text.count(")")
        and text.lower() != "null"
    ):
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    escaped = (
        json.dumps(each, ensure_ascii=False)[1:-1] if each.isprintable() else f"\\U{ord(each):08x}"
        for each in text
    )
    return f'"{"".join(escaped)}"'
