"""What a change to a project does: to each job's keys, to the rows at hand, and to the tables."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from loadstone.core.errors import LoadstoneError, listing, shortened
from loadstone.core.secrets import mask
from loadstone.engines.session import Session
from loadstone.planning.catalog import tables_read_by
from loadstone.planning.read_only import interruptibly, read_only_session
from loadstone.project.loader import Workspace
from loadstone.project.sealing import each_text
from loadstone.review.comparing import RowChanges
from loadstone.review.differences import Change
from loadstone.review.outlook import Forecast, Outlook
from loadstone.review.state import JobState, State
from loadstone.review.trial import Limits, Outcome, Trial, said

REPORT_FORMAT = 1

_LONGEST_VALUE = 200
# Keys that decide which rows a table holds, although each row's verdict and values stay.
_OF_WRITING = (
    "mode",
    "key",
    "order_by",
    "on_missing",
    "partition_by",
    "where",
    "track",
    "delete_when",
    "soft_delete",
)


@dataclass
class _Entry:
    state: JobState
    downstream: list[str]
    columns: list[Change] = field(default_factory=list)
    rows: RowChanges | None = None
    target: dict[str, Any] | None = None
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        state = self.state

        def hide(text: str) -> str:
            return mask(state.seal.hide(text) if state.seal else text)

        return {
            "job": state.name,
            "status": state.status,
            "previous_name": state.previous_name,
            "changes": [_change(change, "key") | {"label": change.is_label} for change in state.changes],
            "downstream": self.downstream,
            "columns": [_change(change, "column") for change in self.columns],
            "rows": self.rows and _rows(self.rows, hide),
            "target": each_text(self.target, hide),
            "failures": [*map(hide, self.failures)],
            "notes": [*map(hide, self.notes)],
        }


def review(state: State, names: Sequence[str], limits: Limits) -> dict[str, Any]:
    """The document that `plan --json` prints. `names` are the selected jobs."""
    workspace, notes = state.workspace, list(state.notes)
    removed = [name for name in names if state.jobs[name].status == "removed"]
    readers = _Readers(state)
    entries = {
        name: _Entry(job, readers.below(name) if job.is_modified or name in removed else [])
        for name in names
        if (job := state.jobs[name]).status != "unchanged"
    }
    for name in removed:
        entries[name].notes.append(f"its tables stay as they are: {listing(state.base.jobs[name].targets)}")
    if tried := [
        name for name, entry in entries.items() if entry.state.status in ("added", "renamed", "changed")
    ]:
        with ExitStack() as stack:
            try:
                session = stack.enter_context(read_only_session(workspace))
            except LoadstoneError as error:
                notes.append(mask(f"with no connection, rows and tables were not compared: {said(error)}"))
            else:
                interruptibly(session, lambda: _look(session, state, entries, tried, limits))
    order = {name: position for position, name in enumerate(state.jobs)}
    return {
        "version": REPORT_FORMAT,
        "project": workspace.name,
        "dialect": workspace.output.type,
        "jobs": [entries[name].as_json() for name in sorted(entries, key=order.__getitem__)],
        "unchanged": [name for name in names if name not in entries],
        "notes": notes,
    }


class _Readers:
    """The jobs downstream of one: by `ref()` and `depends_on`, or as they name its tables."""

    def __init__(self, state: State) -> None:
        workspace = state.workspace
        self._order = list(workspace.jobs)
        writers: dict[str, set[str]] = defaultdict(set)
        for name, old in state.base.jobs.items():
            for table in old.targets:
                writers[table.replace('"', "").lower()].add(name)
        for name, job in workspace.jobs.items():
            for target in job.targets:
                writers[target.table.key].add(name)
        self._children: dict[str, set[str]] = defaultdict(set)
        for name, job in workspace.jobs.items():
            tables = (workspace.output.qualify(table).key for table in (*tables_read_by(job), *job.parents))
            for parent in (*job.depends_on, *(writer for table in tables for writer in writers[table])):
                self._children[parent].add(name)

    def below(self, name: str) -> list[str]:
        reached, waiting = {name}, [name]
        while waiting:
            waiting += (found := self._children[waiting.pop()] - reached)
            reached |= found
        return [other for other in self._order if other in reached and other != name]


def _look(
    session: Session, state: State, entries: dict[str, _Entry], tried: Sequence[str], limits: Limits
) -> None:
    new, old = state.workspace, _old_workspace(state)
    before, after = Forecast(session, old), Forecast(session, new)
    below = {name for each in tried for name in entries[each].downstream}
    above = below.union(tried, *map(new.graph.ancestors, {*tried, *below}))
    for name, job in new.jobs.items():
        is_looked_at = name in tried or name in below
        # A job upstream matters where it is still to make or to change the table that is read.
        if not (
            is_looked_at or (name in above and (state.jobs[name].is_modified or after.lacks_tables(job)))
        ):
            continue
        was = before.of(old.jobs[name]) if name in old.jobs else Outlook()
        outlook = after.of(job)
        if name in tried:
            _try(entries[name], session, old, new, limits, outlook)
            _add_outlook(entries[name], was, outlook)
        elif (
            is_looked_at
            and name in old.jobs
            and (was.alters, was.failures) != (outlook.alters, outlook.failures)
        ):
            _add_outlook(entries.setdefault(name, _Entry(state.jobs[name], [])), was, outlook)


def _old_workspace(state: State) -> Workspace:
    """With the old jobs that can be rebuilt, under today's names."""
    olds = {name: job.old for name, job in state.jobs.items() if job.old}
    jobs = {name: job for name, (job, _) in olds.items()}
    saved = {name: columns for name, (_, columns) in olds.items()}
    return replace(state.workspace, name=state.base.project, jobs=jobs, saved=saved)


def _try(
    entry: _Entry, session: Session, old: Workspace, new: Workspace, limits: Limits, outlook: Outlook
) -> None:
    name, why_no_old = entry.state.name, entry.state.why_no_old
    if why_no_old:
        outcome = Outcome(why_no_rows=why_no_old, lacks_old=True)
    else:
        outcome = Trial(session, name, old if name in old.jobs else None, new, limits).run()
    entry.rows, entry.columns, entry.failures = outcome.rows, outcome.columns, outcome.failures
    entry.notes += outcome.left_out
    if outcome.rows and (volatile := outcome.rows.volatile):
        entry.notes.append(f"values that differ in each run were not compared: {listing(volatile)}")
    if outcome.why_no_rows:
        entry.notes.append(f"rows were not compared: {_why_no_rows(outcome, outlook)}")
    elif any(change.key == "pre_sql" for change in entry.state.changes):
        entry.notes.append("pre_sql was not run, so the counts leave out what its change does to the source")
    if outcome.lacks_old:
        alone = Trial(session, name, None, new, limits).run()
        entry.failures = alone.failures
        if rows := alone.rows:
            entry.notes.append(
                f"the new job alone accepts {rows.counts['newly_accepted']:,} and rejects "
                f"{rows.counts['newly_rejected']:,} of the rows {'in a sample' if rows.sample else 'at hand'}"
            )


def _why_no_rows(outcome: Outcome, outlook: Outlook) -> str | None:
    if outcome.cause and not outcome.lacks_old:
        if outcome.cause in (*outcome.failures, *outlook.failures):
            return "the new job fails"
        if outlook.awaited:
            return f"a job upstream must first write {listing(outlook.awaited)}"
    return outcome.why_no_rows


def _add_outlook(entry: _Entry, was: Outlook, outlook: Outlook) -> None:
    failures = [each for each in outlook.failures if each not in was.failures]
    entry.failures = failures + [
        each for each in entry.failures if not any(known in each for known in failures)
    ]
    entry.notes += [
        f"it fails with or without this change: {each}" for each in outlook.failures if each in was.failures
    ]
    entry.notes += [each for each in dict.fromkeys(outlook.warnings) if each not in was.warnings]
    entry.notes += [each for name, each in outlook.kept_types.items() if name not in was.kept_types]
    if outlook.is_idle and (outlook.creates or outlook.alters):
        entry.notes.append(
            "it has nothing new to read, so its tables change only with new data or a full refresh"
        )
    entry.target = {
        "creates": outlook.creates,
        "alters": outlook.alters,
        "full_refresh": _refresh(entry, outlook),
    }


def _refresh(entry: _Entry, outlook: Outlook) -> str | None:
    """Why only a full refresh gives the table that the new job describes."""
    rows, keys = entry.rows, [change.key.rpartition(".") for change in entry.state.changes]
    if any("--full-refresh" in failure for failure in entry.failures):
        why = "the job cannot go on from its last run"
    elif not outlook.keeps_old_rows or not entry.state.is_modified:
        return None
    elif any(section.startswith("target") and key in _OF_WRITING for section, _, key in keys):
        why = "the rows that are loaded were written by the old rule"
    elif outlook.updates_old_rows:
        if not (rows and (rows.counts["newly_rejected"] or rows.counts["newly_filtered"])):
            return None
        why = "the rows that are loaded stay, although the new job would not load them"
    elif rows and any(rows.counts.values()):
        why = "the rows that are loaded keep the old job's verdicts and values"
    elif any(change.kind in ("added", "renamed") for change in entry.columns):
        why = "the rows that are loaded have no value in the new columns"
    elif rows.sample if rows else not entry.failures:
        why = "the rows that are loaded are not judged again, and some that were not compared may differ"
    else:
        return None
    return f"{why}. {outlook.refresh_refusal}" if outlook.refresh_refusal else why


def _change(change: Change, subject: str) -> dict[str, Any]:
    return {subject: change.key, "kind": change.kind, "old": change.old, "new": change.new}


def _rows(rows: RowChanges, hide: Callable[[str], str]) -> dict[str, Any]:
    def shown(text: str) -> str:
        return shortened(hide(text), _LONGEST_VALUE)  # Hidden first, so that no part of a secret is left.

    examples = [*map(asdict, rows.examples)]
    for example in examples:
        example |= each_text({key: example[key] for key in ("key", "old", "new", "reason")}, shown)
    return {
        "compared": rows.compared,
        "sampled": rows.sample is not None,
        "sample": rows.sample,
        "paired_by": rows.paired_by,
        **rows.counts,
        "changed_columns": dict(rows.changed_columns.most_common()),
        "superseded": dict(zip(("old", "new"), rows.superseded, strict=True)),
        "examples": examples,
    }
