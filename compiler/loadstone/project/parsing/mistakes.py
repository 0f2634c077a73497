"""A mistake in a project file's data, before its line is known."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from loadstone.core.errors import Diagnostic, ProjectError
from loadstone.model.job import KeyPath

# Stands in for a value whose mistake is already reported, so that the rest can still be checked.
BROKEN = object()

_OTHER_WORDS = {
    "files": ("path", "paths", "glob"),
    "separator": ("delimiter", "delim", "sep"),
    "worksheet": ("sheet", "sheet_name"),
    "header_offset": ("skip", "skiprows", "skip_rows"),
    "required": ("not_null", "nullable"),
    "accepted": ("accepted_values", "enum"),
    "pattern": ("regex",),
    "type": ("data_type",),
    "key": ("unique_key", "primary_key"),
    "merge": ("upsert",),
    "overwrite": ("replace", "truncate"),
    "append": ("insert",),
    "jsonl": ("ndjson",),
    "csv": ("tsv", "txt"),
    "xlsx": ("excel",),
    "double": ("float", "real", "double precision"),
    "decimal": ("numeric", "number"),
    "timestamp": ("datetime", "datetime2"),
    "varchar": ("char",),
}


def spell_key(path: KeyPath) -> str:
    return "`" + ".".join(key for key in path if isinstance(key, str)) + "`"


def likely_word(word: str, choices: Collection[str]) -> str | None:
    """What a misspelt word, or another tool's word, stands for."""
    word = word.strip().lower()
    known = [meaning for meaning in choices if word in _OTHER_WORDS.get(meaning, ())]
    return next(iter(known or get_close_matches(word[:80], choices, n=1, cutoff=0.7)), None)


def in_file_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(
        diagnostics, key=lambda each: (each.place.file, each.place.line or 0) if each.place else ("", 0)
    )


@contextmanager
def collecting(diagnostics: list[Diagnostic]) -> Iterator[None]:
    """Notes a ProjectError's mistakes, and goes on after the block."""
    try:
        yield
    except ProjectError as error:
        diagnostics.extend(error.diagnostics)
