"""The one way in which data becomes a `Job`, whether it came from YAML, JSON, metadata or flags."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from loadstone.core.errors import KeyPath, Mistake, Origin, ProjectError, in_file_order
from loadstone.model.job import DEFAULT_GRAMMAR, Job, JobSettings
from loadstone.model.output import Output
from loadstone.project.checks.deliveries import delivery_mistakes, provenance_mistakes
from loadstone.project.checks.keys import (
    column_mistakes,
    example_mistakes,
    flatten_mistakes,
    inherit_mistakes,
    rerun_mistakes,
    source_mistakes,
    target_mistakes,
    unlisted_name_mistakes,
)
from loadstone.project.checks.nulls import null_word_warnings
from loadstone.project.checks.values import rule_mistakes, value_mistakes
from loadstone.project.parsing.validator import ConfigValidator


def build_job(
    name: str,
    data: Mapping[str, Any],
    origin: Origin,
    *,
    output: Output,
    sql_dialect: str = DEFAULT_GRAMMAR,
    warnings: Sequence[str] = (),
) -> Job:
    """Validates rendered data in the job file's shape. Raises ProjectError with all its mistakes."""
    validator = ConfigValidator(origin, output)
    settings = validator.validate(JobSettings, dict(data))
    warnings = (*warnings, *null_word_warnings(data))
    job = Job.model_construct(
        **vars(settings), name=name, origin=origin, sql_dialect=sql_dialect, warnings=warnings
    )
    in_values = [mistake for mistake in value_mistakes(job) if mistake.path not in validator.broken]
    mistakes = [*validator.mistakes, *in_values, *_conflicts(job, validator.broken)]
    # A column or a target that is already reported would make these false alarms.
    doubted = [*validator.broken, *(mistake.path for mistake in in_values if mistake.path[0] == "target")]
    if not any(
        len(path) < 2 or path[0] in ("target", "rules") or (path[0], len(path)) == ("columns", 2)
        for path in doubted
    ):
        mistakes += unlisted_name_mistakes(job)
    if mistakes or validator.broken:
        raise ProjectError(in_file_order(mistake.at(origin) for mistake in mistakes))
    return job


def _conflicts(job: Job, broken: Sequence[KeyPath]) -> Iterator[Mistake]:
    """Keys that do not go together, except where a broken key would make that a false alarm."""

    def is_sound(*section: str | int) -> bool:
        return not any(path[: len(section)] == section[: len(path)] for path in broken)

    has_stray_key = any(len(path) == 1 for path in broken)
    if is_sound("source"):
        yield from source_mistakes(job)
        yield from delivery_mistakes(job)
    if is_sound("target"):
        yield from target_mistakes(job)
        yield from rerun_mistakes(job)
        yield from provenance_mistakes(job)
    if is_sound("columns") and not has_stray_key:
        yield from inherit_mistakes(job)
    yield from example_mistakes(job)
    yield from column_mistakes(job)
    yield from flatten_mistakes(job)
    for mistake in rule_mistakes(job):
        if is_sound(*mistake.path[: mistake.path.index("rules") + 2]):
            yield mistake
