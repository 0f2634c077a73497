"""Reads the counts of a judged batch, checks that they add up, and decides which files fail."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from loadstone.core.advice import setting
from loadstone.core.errors import JobError, WarehouseError, shortened
from loadstone.core.secrets import mask
from loadstone.model.job import CONTROL_ROWS
from loadstone.model.results import FileResult, Reason, spell_failures
from loadstone.plan.model import Plan
from loadstone.sources.base import Source
from loadstone.sources.control import Stated

_TABLE = "the source"  # stands for the one "file" of a table or query
_LONGEST_EXAMPLE = 60


@dataclass(frozen=True)
class Judged:
    """Until they are written, good rows count as withheld."""

    files: list[FileResult]  # by file number
    failure: str | None  # why the whole job fails
    watermark: str | None


def judge_counts(
    plan: Plan,
    rows: Sequence[Mapping[str, Any]],
    records: int,
    source: Source,
    reasons: Callable[[Sequence[int]], Mapping[int, Reason]],
    *,
    is_resumed: bool,
) -> Judged:
    """`reasons` gives the commonest in each of some files, by their numbers."""
    stated = source.stated_totals()
    files = [FileResult(name, source.failures.get(name)) for name in source.names or [_TABLE]]
    limit = plan.job.rejects.max_percent
    if limit is None and is_resumed and plan.job.target.write_mode.matches_keys:
        limit = 100  # A few changed keys may all be rejects, and failing would reject them in every run.
    fatal, all_rejected, figures = {}, [], {}
    for row in sorted(rows, key=lambda row: int(row.get("file_number", 0))):
        file = files[number := int(row.get("file_number", 0))]
        file.read, file.withheld = int(row["read"]), int(row["accepted"])
        for name in ("rejected", "filtered", "nulled", "flagged"):
            setattr(file, name, int(row.get(name, 0)))
        if file.read != file.withheld + file.rejected + file.filtered:
            raise JobError(f"{file.file}: the verdicts of its {file.read:,} rows do not add up: {dict(row)}")
        if row.get("fatal"):
            fatal[file.file] = (f"line {row['fatal_line']}: " if row.get("fatal_line") else "") + row["fatal"]
        file.message = fatal.get(file.file) or file.message
        figures[file.file] = {CONTROL_ROWS: Decimal(int(row.get("records", row["read"])))} | {
            group: Decimal(row[f"total_{position}"] or 0) for position, group in enumerate(plan.totals)
        }
        if file.message is None:
            file.message = _over_threshold(plan, file, limit)
            all_rejected += [number] if file.message and file.rejected == file.read else []
    if (judged := sum(int(row.get("records", row["read"])) for row in rows)) != records:
        raise JobError(f"{records:,} records were read, but {judged:,} were judged")
    with suppress(WarehouseError):  # The rejects are still to be written, and they tell the cause too.
        for number, reason in (reasons(sorted(all_rejected)) if all_rejected else {}).items():
            files[number].message = _led_by(reason, files[number])
    _hold_to_totals(files, stated, figures, source)
    if plan.job.source.partial_load:
        _fail_together(files, source.containers)
    watermark = next((row.get("watermark") for row in rows), None)
    return Judged(files, _failure(plan, files, fatal), watermark)


def _hold_to_totals(
    files: Sequence[FileResult],
    stated: Sequence[Stated],
    figures: Mapping[str, Mapping[str, Decimal]],
    source: Source,
) -> None:
    by_name = {file.file: file for file in files}
    incomplete = {*source.failures, *source.sampled}
    for each in (each for each in stated if incomplete.isdisjoint(each.covers)):
        if differences := [*each.differences(figures)]:
            first = by_name[each.covers[0]]
            if rejected := sum(by_name[name].rejected for name in each.covers):
                differences.append(
                    first.message
                    or f"{rejected:,} of its rows were rejected, and count only where they hold a number"
                )
            first.message = "; ".join(differences)


def _fail_together(files: Sequence[FileResult], containers: Mapping[str, str]) -> None:
    """The ledger knows only the file on disk, which will be read again with all that it holds."""
    failed = {containers[file.file]: file.file for file in files if file.message}
    for file in files:
        if not file.message and (other := failed.get(containers[file.file])):
            file.message = f"it loads only together with {other}"


def _over_threshold(plan: Plan, file: FileResult, limit: float | None) -> str | None:
    if not file.rejected:
        return None
    share = f"{file.rejected:,} of {file.read:,} rows were rejected"
    if limit is not None:
        # Rounded, because 0.07 * 100 is a little more than 7.
        is_over = round(file.rejected * 100 - limit * file.read, 6) > 0
        return f"{share}, more than rejects.max_percent ({limit:g}%)" if is_over else None
    if file.rejected == file.read:
        return f"all of its rows were rejected ({file.read:,})"
    if (plan.job.target.write_mode.deletes_rows or plan.full_refresh) and file.rejected * 2 > file.read:
        enough = setting("rejects.max_percent", -(-file.rejected * 100 // file.read))
        return f"{share}: more than half, in a run that deletes rows. Set {enough} to allow it"
    return None


def _led_by(reason: Reason, file: FileResult) -> str:
    """No threshold would load a row of this file, so the message is about the cause."""
    cause, advice = reason.message, reason.hint
    if reason.rule == "malformed":
        cause, _, advice = cause.partition("; ")
    where = f"{reason.column}: " if reason.column else ""
    example = shortened(mask(reason.example or ""), _LONGEST_EXAMPLE)
    shown = f" (for example {json.dumps(example, ensure_ascii=False)})" if example else ""
    share = (
        f"{file.read:,}" if reason.rows == file.read else f"{file.read:,}, {reason.rows:,} of them for this"
    )
    return f"{where}{cause}{shown}, and all of its rows were rejected ({share})" + (
        f"; {advice}" if advice else ""
    )


def _failure(plan: Plan, files: Sequence[FileResult], fatal: Mapping[str, str]) -> str | None:
    failed = {file.file: file.message for file in files if file.message}
    if fatal or (failed and not plan.job.source.partial_load):
        return spell_failures({**fatal, **failed})
    empties = plan.full_refresh or plan.write_mode.deletes_missing_keys
    emptied = [target for target in plan.job.targets if empties or plan.mode_of(target).replaces_all_rows]
    guarded = [str(target.table) for target in emptied if not target.allow_empty]
    if guarded and not any(file.withheld for file in files):
        return (
            f"no row was accepted, so this run would empty {guarded[0]}. Set `allow_empty: true` to allow it"
        )
    return None
