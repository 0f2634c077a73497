"""Turns the paths of variant columns into named, typed fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from loadstone.core import datatypes
from loadstone.core.datatypes import JsonKind
from loadstone.core.errors import JobError, listing
from loadstone.core.names import EACH, SourcePath, Step, free_name, normalize, parse_path, spell_path
from loadstone.readers.base import MAX_COLUMNS
from loadstone.schema.guess import Guesser, Sample
from loadstone.schema.matching import find_name
from loadstone.schema.model import Field
from loadstone.schema.paths import PathNode

_FIXED_TYPES = {JsonKind.BOOLEAN: datatypes.BOOLEAN, JsonKind.ARRAY: datatypes.VARIANT}


def resolve_explodes(
    explode: Sequence[str], trees: Mapping[str, PathNode], known: Iterable[Field]
) -> tuple[SourcePath, ...]:
    """The arrays to explode, outermost first. An array on the way to a listed one is exploded too."""
    arrays = [
        path for name, tree in trees.items() for path, node in tree.walk((name,)) if _may_be_array(node)
    ]
    arrays += [field.path[:-1] for field in known if field.is_index]
    found: set[SourcePath] = set()
    for text in explode:
        written = parse_path(text)
        wanted = (find_name(str(written[0]), trees) or written[0], *written[1:])
        matches = [path for path in arrays if wanted in (path, _without_each(path))]
        if not matches:
            existing = [spell_path(path) for path in arrays if _is_seen_array(trees, path)]
            others = [spell_path(path) for name, tree in trees.items() for path, _ in tree.walk((name,))]
            raise JobError(
                f"flatten.explode: the sample has no array at `{text}`. "
                + (f"Arrays: {listing(existing)}" if existing else f"Paths: {listing(others) or 'none'}")
                + ". If it first appears in a later record, raise flatten.sample"
            )
        path = (*min(matches, key=len), EACH)
        found |= {path[: end + 1] for end, step in enumerate(path) if step == EACH}
    return chain_of(found)


def chain_of(arrays: Iterable[SourcePath]) -> tuple[SourcePath, ...]:
    chain = sorted(set(arrays), key=lambda path: (len(path), str(path)))
    for outer, inner in pairwise(chain):
        if inner[: len(outer)] != outer:
            raise JobError(
                f"`{spell_path(outer[:-1])}` and `{spell_path(inner[:-1])}` are sibling arrays: "
                "exploding both would pair every element with every other. Explode each in a job of its own"
            )
    return tuple(chain)


def _may_be_array(node: PathNode) -> bool:
    return JsonKind.ARRAY in node.counts or not node.counts


def _is_seen_array(trees: Mapping[str, PathNode], path: SourcePath) -> bool:
    tree = trees.get(str(path[0]))
    node = tree.at(path[1:]) if tree else None
    return node is None or JsonKind.ARRAY in node.counts


def _without_each(path: SourcePath) -> tuple[Step, ...]:
    return tuple(step for step in path if step != EACH)


class Flattener:
    """Finds the fields in the sample that are not known yet, and types those that were only null."""

    def __init__(self, explodes: Sequence[SourcePath], known: Sequence[Field], taken: Iterable[str]) -> None:
        self._explodes = set(explodes)
        self._known_fields = {field.name: field for field in known}
        self._known = {(field.path, field.kind, field.is_index) for field in known if field.type}
        self._untyped = {field.path: field for field in known if field.type is None}
        self._split_by_kind = {field.path for field in known if field.kind}
        self._containers = {field.path[:end] for field in known for end in range(1, len(field.path))}
        self._taken = {*taken, *(field.name for field in known)}
        self._samples: dict[str, Sample] = {}

    def fields(self, trees: Mapping[str, PathNode], guess: Guesser) -> tuple[list[Field], list[Field]]:
        """The known fields as they stand now, and the new ones."""
        fields = []
        for column, tree in trees.items():
            for field in self._fields(tree, (column,)):
                fields.append(field)
                if len(fields) > MAX_COLUMNS:
                    raise JobError(
                        f"flattening `{column}` gives more than the limit of {MAX_COLUMNS:,} columns. "
                        "Leave it out of flatten.columns, and pick the paths that you need with `from`"
                    )
        guesses = guess(self._samples)
        found = {field.name: replace(field, type=guesses.get(field.name, field.type)) for field in fields}
        known = [found.pop(name, field) for name, field in self._known_fields.items()]
        # A null that has turned out to stand for an object gives way to that object's leaves.
        known = [field for field in known if field.type or field.path not in self._containers]
        return known, [*found.values()]

    def _fields(self, node: PathNode, path: SourcePath) -> Iterator[Field]:
        if (path, None, False) in self._known:
            return
        is_exploded = (*path, EACH) in self._explodes
        opened = {JsonKind.OBJECT, JsonKind.ARRAY} if is_exploded else {JsonKind.OBJECT}
        kinds = [kind for kind in JsonKind if kind in node.counts and kind not in opened]
        is_container = is_exploded or JsonKind.OBJECT in node.counts or path in self._containers
        if is_container:
            self._containers.add(path)
        elif untyped := self._untyped.get(path):
            yield self._typed(untyped, node, kinds)
            return
        # The column itself has the bare name, so what is directly in it always needs its kind's suffix.
        by_kind = len(kinds) > 1 or is_container or path in self._split_by_kind or len(path) == 1
        for kind in kinds:
            if (path, kind, False) not in self._known:
                yield self._leaf(node, path, kind, by_kind=by_kind)
        if not node.counts and not by_kind and path[-1] != EACH:
            yield self._leaf(node, path, None, by_kind=False)
        for step, child in node.children.items():
            if step != EACH:
                yield from self._fields(child, (*path, step))
        if is_exploded:
            elements = (*path, EACH)
            if (elements, None, True) not in self._known:
                name = self._name(elements, "index")
                yield Field(name, elements, datatypes.BIGINT, is_index=True, is_flattened=True)
            yield from self._fields(node.children.get(EACH, PathNode()), elements)

    def _leaf(self, node: PathNode, path: SourcePath, kind: JsonKind | None, *, by_kind: bool) -> Field:
        suffixes = ["value"] if path[-1] == EACH else []
        only_scalar_kind = (
            len(node.counts.keys() - {JsonKind.OBJECT}) == 1 and path not in self._split_by_kind
        )
        if kind and by_kind and not (suffixes and only_scalar_kind):
            suffixes.append(kind.value)
        field = Field(self._name(path, *suffixes), path, kind=kind if by_kind else None, is_flattened=True)
        return self._typed(field, node, [kind] if kind else [])

    def _typed(self, field: Field, node: PathNode, kinds: Sequence[JsonKind]) -> Field:
        """The field, as it takes the values of these kinds. With none, it has no type yet."""
        if not kinds:
            return field
        if len(kinds) > 1:
            datatype = datatypes.VARIANT if JsonKind.ARRAY in kinds else datatypes.TEXT
        elif (datatype := _FIXED_TYPES.get(kinds[0], datatypes.TEXT)).is_text:
            self._samples[field.name] = Sample(node.texts[kinds[0]], frozenset(kinds))
        # Objects are noted too, as an empty one leaves no other trace of being expected here.
        seen = {kind: node.counts[kind] for kind in (*kinds, JsonKind.OBJECT) if kind in node.counts}
        return replace(field, type=datatype, seen=seen)

    def _name(self, path: SourcePath, *suffixes: str) -> str:
        name = free_name(normalize("_".join([*map(str, _without_each(path)), *suffixes])), self._taken)
        self._taken.add(name)
        return name
