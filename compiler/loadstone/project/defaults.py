"""Merges the project's `defaults` under a job."""

from collections.abc import Collection, Iterator
from typing import Any

from loadstone.model.fields import as_list
from loadstone.model.modes import DEFAULT_MODE, MODES
from loadstone.project.checks.keys import FILE_KEYS, MODES_OF_KEY, SOURCE_KINDS
from loadstone.project.checks.values import NOT_FOR_FIXED
from loadstone.project.parsing.templating import has_jinja
from loadstone.project.parsing.yaml_file import Map, Seq, mark_of

# These would change an action's rows, or hold SQL in another dialect than its own.
_NOT_FOR_ACTIONS = ("inherit", "flatten", "columns", "rules", "filter", "checks", "pre_sql", "post_sql")


def with_defaults(job: dict[str, Any], defaults: Map, *, has_key: bool = False) -> dict[str, Any]:
    """Mappings merge key by key; any other value of the job, a list included, replaces the default.

    A job that `has_key` from its metadata takes no default one.
    """
    if not defaults:
        return job
    merged: dict[str, Any] = _merge(job, defaults)
    if "target" in job and isinstance(default := defaults.get("target"), dict):
        target, default = job["target"], _merge({}, default, without=["key"] * has_key)
        if isinstance(target, list):
            merged["target"] = Seq((_merge_target(each, default) for each in target), like=target)
        else:
            merged["target"] = _merge_target(target, default)
    if isinstance(source := job.get("source"), dict) and isinstance(default := defaults.get("source"), dict):
        unfit = [*_unfit_source_keys(source), *unfit_defaults(source, default, merged.get("target"))]
        merged["source"] = _merge(source, default, without=unfit)
    if isinstance(columns := job.get("columns"), dict) and isinstance(
        default := defaults.get("columns"), dict
    ):
        for name in columns.keys() & default.keys():
            merged["columns"][name] = _merge(
                _long_form(columns[name], "type"), _long_form(default[name], "type")
            )
    return merged


def defaults_for_action(defaults: Map) -> tuple[Map, list[str]]:
    """The defaults that a Load action takes, and the keys of those that it does not."""
    passed_over = [key for key in defaults if key in _NOT_FOR_ACTIONS]
    taken = _merge({}, defaults, without=passed_over)
    if isinstance(source := defaults.get("source"), dict) and "rules" in source:
        taken["source"] = _merge({}, source, without=["rules"])
        passed_over.append("source.rules")
    return taken, passed_over


def _merge(own: Any, default: Any, without: Collection[str] = ()) -> Any:
    if not isinstance(own, dict) or not isinstance(default, dict):
        return own
    merged = Map()
    for key, value in own.items():
        merged.put(key, _merge(value, default.get(key)), mark_of(own, key))
    for key, value in default.items():
        if key not in own and key not in without:
            merged.put(key, value, mark_of(default, key))
    return merged


def _long_form(value: Any, key: str) -> Any:
    return {} if value is None else {key: value} if isinstance(value, str) else value


def _unfit_source_keys(source: dict[str, Any]) -> Collection[str]:
    """A default for files is not meant for a job that reads a table, nor the reverse."""
    if "files" in source:
        return (*SOURCE_KINDS, "watermark")
    undated = () if "watermark" in source else ("freshness",)
    return (*SOURCE_KINDS, *FILE_KEYS, *undated) if "table" in source or "query" in source else ()


def unfit_defaults(source: dict[str, Any], default: dict[str, Any], targets: Any) -> Iterator[str]:
    """Those for files that the job's format or mode has no use for."""
    if _word(source.get("format", default.get("format"))) == "fixed":
        yield from NOT_FOR_FIXED
    first = next(iter(as_list(targets)), None)
    mode = MODES.get(_word(first.get("mode"))) if isinstance(first, dict) else None
    if mode and not mode.doubles_rows and _word(default.get("on_change")) == "replace":
        yield "on_change"


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _merge_target(target: Any, default: dict[str, Any]) -> Any:
    target = _long_form(target, "table")
    if not isinstance(target, dict):
        return target
    mode = _word(target.get("mode", default.get("mode", DEFAULT_MODE)))
    unfit = [key for key, modes in MODES_OF_KEY.items() if mode not in modes and not has_jinja(mode)]
    needed = ["key"] if _word(target.get("on_duplicate")) == "reject" else []  # in any mode
    return _merge(target, default, without={*unfit} - {*needed})
