"""What differs between two definitions of a job. It follows the model, key for key."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal, get_args, get_origin

from loadstone.core.errors import KeyPath
from loadstone.model.fields import Model, bare_type, keys_of
from loadstone.model.job import Job
from loadstone.project.definition import SCHEMA_FILE, plain

Kind = Literal["added", "removed", "changed", "reordered", "renamed"]

# Keys that only name or describe a job.
LABELS = ("description", "tags", "previous_names", "path", "tests")
# A table's columns, and those of a file with no header, go by this order.
_ORDERED = (("columns",), (SCHEMA_FILE,))
_ABSENT: Any = object()


@dataclass(frozen=True)
class Change:
    key: str  # as in `columns.amount.min` or `rules[0].args`
    kind: Kind
    old: Any = None
    new: Any = None
    is_label: bool = False


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    return list(_between(old, new, (), Job))


def _between(old: Any, new: Any, path: KeyPath, annotation: Any) -> Iterator[Change]:
    if old is _ABSENT or new is _ABSENT:
        if old is not new:
            kind: Kind = "added" if old is _ABSENT else "removed"
            yield _change(path, kind, *(None if each is _ABSENT else each for each in (old, new)))
    elif isinstance(old, dict) and isinstance(new, dict):
        yield from _between_mappings(old, new, path, annotation)
    elif isinstance(old, list) and isinstance(new, list) and _is_model(item := _inner(annotation)):
        yield from _between_lists(old, new, path, item)
    elif old != new:
        yield _change(path, "changed", old, new)


def _between_mappings(
    old: dict[str, Any], new: dict[str, Any], path: KeyPath, annotation: Any
) -> Iterator[Change]:
    fields = keys_of(annotation) if _is_model(annotation) else {}
    for key in dict.fromkeys([*new, *old]):
        before, after, field = old.get(key, _ABSENT), new.get(key, _ABSENT), fields.get(key)
        if field and not field.is_required():
            # A key that is left out has its default, where that says more than its absence.
            default = plain(field.get_default(call_default_factory=True))
            is_section = default == {} or (default == [] and _is_model(_inner(bare_type(field.annotation))))
            if (is_section or default not in (None, [], "")) and default not in (before, after):
                before, after = (default if each is _ABSENT else each for each in (before, after))
        inner = bare_type(field.annotation) if field else _inner(annotation)
        yield from _between(before, after, (*path, key), inner)
    orders = [[key for key in one if key in other] for one, other in ((old, new), (new, old))]
    if path in _ORDERED and orders[0] != orders[1]:
        yield _change(path, "reordered", *orders)


def _between_lists(old: list[Any], new: list[Any], path: KeyPath, item: Any) -> Iterator[Change]:
    if len(old) == len(new) == 1 and item.short_for:  # One stands for a list of one.
        yield from _between(old[0], new[0], path, item)
        return
    before, after = ([json.dumps(each, sort_keys=True) for each in side] for side in (old, new))
    if before != after and sorted(before) == sorted(after):
        yield _change(path, "reordered", old, new)
        return
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        for offset in range(max(end - start, new_end - new_start)):
            at, new_at = start + offset, new_start + offset
            pair = (old[at] if at < end else _ABSENT, new[new_at] if new_at < new_end else _ABSENT)
            yield from _between(*pair, (*path, new_at if new_at < new_end else at), item)


def _change(path: KeyPath, kind: Kind, old: Any, new: Any) -> Change:
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
    return Change(
        key, kind, old, new, path[0] in LABELS or (path[0], *path[2:]) == ("columns", "description")
    )


def _inner(annotation: Any) -> Any:
    """The type of a list's items, or of a mapping's values."""
    position = {tuple: 0, dict: 1}.get(get_origin(annotation))
    return None if position is None else bare_type(get_args(annotation)[position])


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Model)
