"""The words above a job's SQL: what it does, and each setting that acts outside its statements."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from loadstone.model.job import Job
from loadstone.model.reading import ReadOptions
from loadstone.plan.model import Plan

# The keys that the statements spell out, that a sentence of their own covers, or that change no run.
_SHOWN = {
    "": {"description", "tags", "columns", "rules", "filter", "checks", "pre_sql", "post_sql", "inherit"}
    | {"tests"},
    "source": {"files", "table", "query", "rules", "read", "watermark", *ReadOptions.model_fields},
    "target": {"table", "mode", "key", "partition_by", "where", "on_missing"},
    "rejects": {"table", "max_percent"},
    "flatten": set(),
}


def summary(plan: Plan) -> Iterator[str]:
    """A line for each matter, so that an edit changes one."""
    job = plan.job
    settings = job.rendered()
    yield from job.description.strip().splitlines()
    for target in job.targets:
        yield target.write_mode.in_words(job.source.label, target)
    yield _reading(plan, settings["source"])
    yield _inheriting(plan)
    for pattern, options in job.file_options.items():
        yield f"Reads {pattern} with {_listed(options)}."
    yield f"Bad rows go to {job.reject_table}.{_threshold(plan)} The project is {plan.project}."
    if others := dict(_other_settings(settings, "")):
        yield f"Also set: {_listed(others)}."


def _reading(plan: Plan, settings: Mapping[str, Any]) -> str:
    job = plan.job
    if plan.source.has_deliveries:
        what = _files(job)
    else:
        what = f"the rows that are new by {job.source.watermark}" if job.source.watermark else "every row"
    options = {key: value for key, value in settings.items() if key in ReadOptions.model_fields}
    return f"Reads {what}, with {_listed(options)}." if options else f"Reads {what}."


def _files(job: Job) -> str:
    if job.source.read == "latest":
        return "only the last file by name"
    if job.reads_all_files:
        return "every file whenever the files or the job have changed"
    on_change = job.source.on_change
    is_once = on_change == "skip" or (on_change == "fail" and job.target.write_mode.doubles_rows)
    return "each file once" if is_once else "new and changed files"


def _inheriting(plan: Plan) -> str:
    origin, unchecked = plan.job.inherits_from, plan.job.inherits_unchecked
    if origin == "none":
        return "Takes only the listed columns."
    count = sum(not column.listed_as for column in plan.schema.columns)
    checked = ", unchecked" if unchecked else ""
    return f"Also takes the {origin}'s other columns{checked}, of which there {_there_are(count)}."


def _there_are(count: int) -> str:
    return "is 1" if count == 1 else f"are {count or 'none'}"


def _threshold(plan: Plan) -> str:
    percent = plan.job.rejects.max_percent
    what = "A file" if plan.source.has_deliveries else "The job"
    return "" if percent is None else f" {what} fails above {percent:.15g}% rejected."


def _other_settings(settings: Mapping[str, Any], section: str, path: str = "") -> Iterator[tuple[str, Any]]:
    """So that a key shows even if nothing here knows of it."""
    for key, value in settings.items():
        if not section and key in _SHOWN:
            entries = value if isinstance(value, list) else [value or {}]
            for position, entry in enumerate(entries, start=1):
                yield from _other_settings(entry, key, f"{key}.{position}." if entries[1:] else f"{key}.")
        elif key not in _SHOWN[section]:
            yield path + key, value


def _listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
