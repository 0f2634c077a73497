"""The fields that a job's source offers: its columns and, with `flatten`, the leaves inside them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from loadstone.core import datatypes
from loadstone.core.errors import JobError, closest, listing
from loadstone.core.names import EACH, SourcePath, normalize, parse_path, spell_path
from loadstone.model.job import Flatten, Job
from loadstone.model.saved import SavedColumn
from loadstone.schema.flatten import Flattener, resolve_explodes
from loadstone.schema.guess import Guesser
from loadstone.schema.matching import find_name, is_whole_column, listed_name
from loadstone.schema.model import Field, SourceColumn, TypeOrigin
from loadstone.schema.paths import PathNode

TreeSampler = Callable[[Sequence[str], int], dict[str, PathNode]]


@dataclass(frozen=True)
class AvailableFields:
    fields: dict[str, Field]
    hidden: frozenset[str] = frozenset()  # fields that are read, but not inherited
    explodes: tuple[SourcePath, ...] = ()
    differences: tuple[str, ...] = ()  # from the schema file


def offered_fields(
    job: Job,
    source: Mapping[str, SourceColumn],
    saved: Sequence[SavedColumn],
    remembered: Sequence[SavedColumn],
    sample_trees: TreeSampler,
    guess: Guesser,
    *,
    takes_new_paths: bool = False,
) -> AvailableFields:
    by_name = {column.name: column for column in saved}
    fields = {name: _whole_column(column, by_name.get(name)) for name, column in source.items()}
    hidden = {column.name for column in saved if column.skip}
    if job.flatten is None:
        return AvailableFields(fields, frozenset(hidden))

    from_file, from_ledger = (
        _nested_fields(saved, source, "schema file"),
        _nested_fields(remembered, source, "guess"),
    )
    # A run may have typed what the schema file leaves unknown.
    learned = {(field.name, field.path): field for field in from_ledger}
    known = [
        field if field.type else learned.get((field.name, field.path), field) for field in from_file
    ] or from_ledger
    columns = _columns_to_flatten(job, job.flatten, fields, known)
    trees = sample_trees(columns, job.flatten.sample)
    explodes = resolve_explodes(job.flatten.explode, trees, known)
    known = [field for field in known if field.column in columns and _suits(field, explodes)]
    taken = [*fields, *by_name, *(column.name for column in remembered)]
    known, new = Flattener(explodes, known, taken).fields(trees, guess)
    differences: tuple[str, ...] = ()
    if from_file and new and not takes_new_paths:
        paths = listing(dict.fromkeys(spell_path(field.path) for field in new))
        differences, new = (f"the source has new paths, which get no column: {paths}",), []
    for name in columns:
        if fields[name].type is None:
            fields[name] = replace(fields[name], type=datatypes.VARIANT, origin="job")
    if not job.flatten.keep:
        hidden |= set(columns)
    fields |= {field.name: field for field in (*known, *new)}
    return AvailableFields(fields, frozenset(hidden), explodes, differences)


def _whole_column(column: SourceColumn, saved: SavedColumn | None) -> Field:
    if saved and is_whole_column(saved) and not saved.is_untyped:
        return Field(column.name, (column.name,), saved.type, "schema file", formats=saved.formats)
    return Field(column.name, (column.name,), column.type, "source" if column.type else "guess")


def _nested_fields(
    columns: Sequence[SavedColumn], source: Mapping[str, SourceColumn], origin: TypeOrigin
) -> list[Field]:
    return [
        Field(
            column.name,
            (root, *column.path[1:]),
            None if column.is_untyped else column.type,
            "guess" if column.is_untyped else origin,
            column.kind,
            column.is_index,
            column.seen,
            column.formats,
            is_flattened=True,
        )
        for column in columns
        if not is_whole_column(column) and (root := find_source_column(str(column.path[0]), source))
    ]


def _suits(field: Field, explodes: Sequence[SourcePath]) -> bool:
    """Whether a known field still exists, now that the job explodes these arrays."""
    path = field.path
    if (*path, EACH) in explodes and field.type == datatypes.VARIANT:
        return False
    return all(path[: end + 1] in explodes for end, step in enumerate(path) if step == EACH)


def _columns_to_flatten(
    job: Job, flatten: Flatten, fields: Mapping[str, Field], known: Sequence[Field]
) -> list[str]:
    exploded = [str(parse_path(path)[0]) for path in flatten.explode]
    if flatten.columns is None:
        listed = {
            listed_name(name) for name, column in job.columns.items() if column.type == datatypes.VARIANT
        }
        roots = listed | {field.column for field in known}
        words = [name for name, field in fields.items() if field.type == datatypes.VARIANT or name in roots]
    else:
        words = list(flatten.columns)
    if words:  # then a wrong `explode` is refused later, with the arrays that these columns hold
        exploded = [word for word in exploded if find_name(word, fields)]
    columns = []
    for word in (*words, *exploded):
        if (name := find_name(word, fields)) is None:
            raise JobError(f"flatten: the source has no column `{word}`; it has {listing(fields)}")
        columns.append(name)
    return list(dict.fromkeys(columns))


def find_source_column(word: str, source: Mapping[str, SourceColumn]) -> str | None:
    """The column that a header's spelling stands for."""
    exact = next((name for name, column in source.items() if column.header == word), None)
    if found := exact or find_name(word, source):
        return found
    return next(
        (name for name, column in source.items() if normalize(column.header) == normalize(word)), None
    )


def find_field(word: str, offer: AvailableFields, source: Mapping[str, SourceColumn]) -> Field | None:
    """What `from` names: a header as it is spelled, a path into a variant, or a field in any spelling."""
    whole = find_source_column(word, source) or find_name(word, offer.fields)
    if whole and whole in source and source[whole].header == word:
        return offer.fields[whole]
    try:
        head, *steps = parse_path(word)
    except ValueError:
        return offer.fields[whole] if whole else None
    root = find_source_column(str(head), source) if steps else None
    if root and (whole is None or offer.fields[root].type == datatypes.VARIANT):
        path = _through_explodes((root, *steps), offer.explodes)
        return Field(spell_path(path), path)
    return offer.fields[whole] if whole else None


def _through_explodes(path: SourcePath, explodes: Sequence[SourcePath]) -> SourcePath:
    """`items.sku` means the element's `sku`, where `items` is exploded."""
    for array in explodes:
        depth = len(array) - 1
        if path[:depth] == array[:-1] and len(path) > depth and isinstance(path[depth], str):
            path = (*array, *path[depth:])
    if any(step == EACH and path[: end + 1] not in explodes for end, step in enumerate(path)):
        raise JobError(f"`{spell_path(path)}` reads an array's elements: list the array in flatten.explode")
    return path


def closest_header(word: str, headers: Sequence[str]) -> str:
    by_name = {normalize(header): header for header in headers}
    match = closest(normalize(word), by_name)
    return f"the closest header is `{by_name[match]}`" if match else f"its columns are {listing(headers)}"
