"""Spells a drafted job as a commented file."""

from collections.abc import Iterator
from functools import partial
from textwrap import wrap

from loadstone.authoring.column_readings import Readings
from loadstone.authoring.new_job import Draft
from loadstone.core.advice import as_yaml
from loadstone.core.errors import listing

_MOST_NAMED = 12  # guessed columns, in a comment
_spelled = partial(as_yaml, in_job=True)


def job_lines(draft: Draft) -> Iterator[str]:
    if draft.guessed:
        types = listing([f"{name} {datatype}" for name, datatype in draft.guessed.items()], _MOST_NAMED)
        said = f"A column that is not listed gets a guessed type: {types}."
        yield from wrap(said, 110, initial_indent="# ", subsequent_indent="# ")
    if not draft.columns:
        yield from (f"# {line}" for each in draft.open_questions.items() for line in question(*each))
    for section, content in draft.sections().items():
        yield f"{section}:"
        if section == "rules":
            yield "  # These words stand for no value."
            yield from (f"  - {_spelled(rule)}" for rule in content)
        elif section == "columns":
            yield from _column_lines(draft)
        else:
            yield from (f"  {key}: {_spelled(value)}" for key, value in content.items())
        yield from (f"  # {offer}" for offer in draft.offers.get(section, ()))
        yield ""
    yield from (f"# {offer}" for offer in draft.offers.get("", ()))


def _column_lines(draft: Draft) -> Iterator[str]:
    for name in {**draft.columns, **draft.open_questions}:
        if name in draft.open_questions:
            yield from (f"  # {line}" for line in question(name, draft.open_questions[name]))
        if (settings := draft.columns.get(name)) is not None:
            if "pattern" in settings:
                yield "  # The pattern rejects a code such as 007, which would load as 7."
            short = settings["type"] if [*settings] == ["type"] else settings
            yield f"  {as_yaml(name)}: {_spelled(short) if short else ''}".rstrip()


def question(name: str, found: Readings) -> list[str]:
    """For a column whose type a person must choose."""
    said = f"{name} stays text, as {found.doubt}."
    if found.ways:
        said += " To convert it, write one of:" if found.ways[1:] else " To convert it, write:"
    return [said, *(f"  {as_yaml(name)}: {_spelled(way)}" for way in found.ways)]
