"""Each file once: which of a job's files this run reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loadstone.core.errors import JobError, listing
from loadstone.core.names import natural_order
from loadstone.model.job import Job
from loadstone.sources.discover import find_files
from loadstone.state.hashes import Fingerprints, JobHashes
from loadstone.state.records import TargetRecord


@dataclass
class Selection:
    fingerprints: Fingerprints
    records: list[TargetRecord]  # with each file under today's name
    names: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # since they were loaded
    in_target: list[set[str]] = field(default_factory=list)  # for each target: those of `names` that it has
    touched: list[str] = field(default_factory=list)  # unchanged, but not yet recorded as they are today
    warnings: list[str] = field(default_factory=list)

    @property
    def present(self) -> list[str]:
        return list(self.fingerprints.stamps)


def select_files(
    job: Job, root: Path, records: Sequence[TargetRecord], hashes: JobHashes, *, full_refresh: bool = False
) -> Selection:
    found = find_files(root, job.source.files)
    if found.missing:
        raise JobError(f"no such file: {listing(found.missing)}. Paths start at the project's folder")
    prints = Fingerprints(root, found.files, records)
    followed = [*map(prints.follow, records)]
    selection = Selection(prints, [record for record, _ in followed])
    selection.warnings += [f"no file matches {pattern}" for pattern in found.unmatched]
    records = selection.records
    held = [
        {
            name
            for name in found.files
            if name in record.files and record.files[name].content_hash == prints.hash(name)
        }
        for record in records
    ]
    unread = [name for name in found.files if not all(name in names for names in held)]
    selection.changed = [
        name
        for name in unread
        if any(name in record.files and name not in own for record, own in zip(records, held, strict=True))
    ]
    if full_refresh:
        selection.names, selection.in_target = list(found.files), [set() for _ in records]
        return selection
    if job.reads_all_files:
        is_stale = any(
            not hashes.is_same_job(record) or record.files.keys() != set(found.files) for record in records
        )
        selection.names = list(found.files) if unread or is_stale else []
    else:
        skipped = set(selection.changed) if job.source.on_change == "skip" else set()
        selection.names = [name for name in unread if name not in skipped]
        if skipped:
            selection.warnings.append(
                f"changed after it was loaded, and skipped: {listing(selection.changed, 5)}"
            )
        selection.warnings += _late_files(job, selection)
    selection.in_target = [own.intersection(selection.names) for own in held]
    unchanged = set.intersection(*held).difference(selection.names)
    selection.touched = [
        name
        for name in sorted(unchanged)
        if (name, prints.stamps[name]) not in records[0].stamps or not records[0].files[name].location
    ]
    if moved := [f"{new} (as {old})" for new, old in followed[0][1].items() if new in unchanged]:
        selection.warnings.append(f"loaded under another path, and so not read again: {listing(moved, 5)}")
    return selection


def refuse_changed_files(job: Job, selection: Selection) -> None:
    if selection.changed and job.target.write_mode.doubles_rows and job.source.on_change == "fail":
        raise JobError(
            f"changed after it was loaded: {listing(selection.changed, 5)}. Appending it again would "
            "double its rows. Set source.on_change to `append` or `skip`, or reload all files with "
            "--full-refresh"
        )


def _late_files(job: Job, selection: Selection) -> list[str]:
    if not job.target.write_mode.updates_rows or job.target.order_by or not selection.names:
        return []
    last = max(selection.records[0].files.keys() - set(selection.names), key=natural_order, default="")
    late = [name for name in selection.names if natural_order(name) < natural_order(last)]
    if not late:
        return []
    return [
        f"{listing(late, 5)} sorts before {last}, which is loaded already, so its rows may overwrite newer "
        "ones. Set target.order_by to keep the newest, or reload in order with --full-refresh"
    ]


def repeated_content(job: Job, selection: Selection) -> list[str]:
    """Warns of a file that is appended under a second name."""
    if not job.target.write_mode.doubles_rows:
        return []
    first_names = {record.content_hash: name for name, record in selection.records[0].files.items()}
    pairs = [
        (name, first_names.setdefault(selection.fingerprints.hash(name), name)) for name in selection.names
    ]
    repeats = [f"{name} (as {first})" for name, first in pairs if first != name]
    return [f"the same content was loaded under another name: {listing(repeats, 5)}"] if repeats else []
