"""Tries the old job and the new on the same rows: the data at hand, loaded or not, or a sample of it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field

from loadstone.core.errors import JobError, LoadstoneError, ProjectError
from loadstone.core.names import TableName, natural_order
from loadstone.core.stopping import StoppedError
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.planning.catalog import LiveCatalog
from loadstone.planning.planner import PlannedJob, plan_job, prior_schema
from loadstone.project.loader import Workspace
from loadstone.review.comparing import Comparison, RowChanges, SharedColumn, shared_columns
from loadstone.review.differences import Change
from loadstone.review.file_sample import FileSample, spread
from loadstone.review.judging import ROW, TooManyRowsError, Verdicts, judge
from loadstone.review.table_sample import TableSample, numbering, row_column
from loadstone.schema.model import TableColumn
from loadstone.sources.base import Feed, PriorSchema, Source
from loadstone.sources.feeds import open_feed
from loadstone.sources.tables import TableSource
from loadstone.sql.generator import UnsupportedError
from loadstone.state.records import read_records

_ROWS_A_RECORD = 2  # on average. A sample that explodes into more is made smaller


@dataclass(frozen=True)
class Limits:
    rows: int
    examples: int


@dataclass
class Outcome:
    rows: RowChanges | None = None
    why_no_rows: str | None = None
    lacks_old: bool = False  # it is the old job that cannot be judged
    cause: str | None = None  # the error of the job that cannot be
    columns: list[Change] = field(default_factory=list)  # of the effective schema
    failures: list[str] = field(default_factory=list)  # of the new job, which the old did not have
    left_out: list[str] = field(default_factory=list)  # files that newly fail, in a job that goes on


class _Catalog(LiveCatalog):
    def __init__(self, session: Session, hidden: Sequence[TableName]) -> None:
        super().__init__(session)
        self._hidden = {table.key for table in hidden}

    def describe(self, table: TableName) -> Sequence[TableColumn] | None:
        return None if table.key in self._hidden else super().describe(table)

    def source(self, job: Job, prior: PriorSchema) -> TableSource:
        relations, row = super().source(job, prior).relations, row_column(self.session)
        described = [(relation.table, [*relation.columns.values(), row]) for relation in relations]
        return TableSource(job, described, prior.columns, self.session)


@dataclass
class _Side:
    word: str  # old or new
    workspace: Workspace
    feed: Feed
    planned: PlannedJob | None = None  # None where it has no file


class _SideError(JobError):
    def __init__(self, side: _Side, cause: LoadstoneError) -> None:
        super().__init__(f"the {side.word} job cannot be judged on today's data: {said(cause)}")
        self.side, self.cause = side, cause


def said(error: LoadstoneError) -> str:
    """On one line, without the excerpts of a project's files."""
    if not isinstance(error, ProjectError):
        return re.sub(r"\s*\n\s*", " ", str(error))
    return "; ".join(
        f"{each.place}: {each.message}" if each.place else each.message for each in error.diagnostics
    )


class Trial:
    def __init__(
        self, session: Session, name: str, old: Workspace | None, new: Workspace, limits: Limits
    ) -> None:
        """With no `old`, the job is an added one."""
        self._session, self._limits, self._outcome = session, limits, Outcome()
        self._sides = []
        for word, workspace in (("old", old), ("new", new)):
            if workspace:
                feed = open_feed(workspace, job := workspace.jobs[name])
                feed = open_feed(workspace, numbering(job)) if feed.is_in_warehouse else feed
                self._sides.append(_Side(word, workspace, feed))

    def run(self) -> Outcome:
        try:
            self._outcome.rows = self._compare()
        except LoadstoneError as error:
            if self._session.stop.is_set():
                raise StoppedError from error
            self._outcome.why_no_rows = said(error)
            if isinstance(error, _SideError):
                self._outcome.lacks_old, self._outcome.cause = error.side.word == "old", said(error.cause)
        finally:
            for side in self._sides:
                side.feed.close()
        return self._outcome

    def _compare(self) -> RowChanges:
        for side in self._sides:
            if side.feed.why_no_sample:
                raise JobError(side.feed.why_no_sample)
        kinds = {side.feed.is_in_warehouse for side in self._sides}
        if len(kinds) > 1:
            raise JobError("one job reads files and the other a table or query, so their rows have no pairs")
        return self._compare_tables() if kinds.pop() else self._compare_files()

    def _compare_files(self) -> RowChanges:
        found = [frozenset(side.feed.loadable()) for side in self._sides]
        if not (names := sorted(frozenset().union(*found), key=natural_order)):
            raise JobError("no file of this job is at hand")
        # Files that only one job reads are a kind of their own, which the others must not crowd out.
        kinds = [[n for n in names if [n in each for each in found] == kind] for kind in _kinds(len(found))]
        chosen = {name for kind in kinds for name in spread(kind, self._limits.rows)}
        reading = [side for side, own in zip(self._sides, found, strict=True) if own]
        for side, own in zip(self._sides, found, strict=True):
            side.feed.choose_among([name for name in names if name in chosen and name in own])
        planned = self._plan(reading)
        sample = FileSample([each.source for each in planned], self._limits.rows)
        comparison, rows = self._judge(reading, lambda rows: nullcontext(sample.narrowed(rows)), sample.most)
        changes = comparison.by_place()
        files = f"{len(chosen):,} of {len(names):,} files" if len(chosen) < len(names) else ""
        changes.sample = _sample(rows, sample.records, files, is_cut=sample.is_cut)
        return changes

    def _compare_tables(self) -> RowChanges:
        planned = self._plan(self._sides)
        shared = shared_columns(planned[0].plan, planned[-1].plan)
        key = [column for column in shared if column.name in planned[-1].plan.key]
        key = key if len(key) == len(planned[-1].plan.key) else []
        chooser = key or shared[:1]
        names = [_read_from(each, chooser, is_old=each is not planned[-1]) for each in planned]
        sample = TableSample(self._session, planned, self._limits.rows, names)
        comparison, rows = self._judge(self._sides, sample.copied, sample.most)
        changes = comparison.by_place() if sample.shares_rows else comparison.by_values(key)
        changes.sample = _sample(rows, sample.records, "", is_cut=sample.is_cut)
        return changes

    def _plan(self, sides: Sequence[_Side]) -> list[PlannedJob]:
        """Against the tables as they are. Where one job does not fit them, both are judged without them."""
        jobs = [side.feed.job for side in sides]
        try:
            planned = [self._planned(side, ()) for side in sides]
        except _SideError as error:
            tables = [table for job in jobs for table in (job.reject_table, *(t.table for t in job.targets))]
            try:
                planned = [self._planned(side, tables) for side in sides]
            except _SideError as without:
                raise (error if without.side is error.side or error.side.word == "old" else without) from None
        if len(planned) == 2:
            self._outcome.columns = _column_changes(*planned)
        return planned

    def _planned(self, side: _Side, hidden: Sequence[TableName]) -> PlannedJob:
        workspace, job = side.workspace, side.feed.job
        with _blaming(side):
            prior = prior_schema(workspace, job, read_records(self._session, workspace.name, job))
            side.planned = plan_job(workspace.name, side.feed, _Catalog(self._session, hidden), prior)
            side.planned.script()
        return side.planned

    def _judge(
        self,
        sides: Sequence[_Side],
        sources: Callable[[int], AbstractContextManager[list[Source]]],
        rows: int,
    ) -> tuple[Comparison, int]:
        """Also gives the size of the sample, which is smaller where its records explode into many rows."""
        while True:
            try:
                with sources(rows) as sampled:
                    most = self._limits.rows * _ROWS_A_RECORD if rows > 1 else None
                    found = {
                        side.word: self._judged(side, each, most)
                        for side, each in zip(sides, sampled, strict=True)
                    }
                break
            except TooManyRowsError as error:
                rows = max(1, int(min(rows, error.records) * error.share * 0.9))
        old, new = found.get("old"), found.get("new")
        if new:
            self._note_failures(old, new)
        return Comparison(old, new, self._limits.examples), rows

    def _judged(self, side: _Side, source: Source, most: int | None) -> Verdicts:
        assert side.planned is not None
        try:
            with _blaming(side):
                return judge(self._session, side.planned.plan, source, most)
        except _SideError as error:
            if side.word == "new":  # The old job has just judged these rows, if there is one.
                self._outcome.failures.append(said(error.cause))
            raise

    def _note_failures(self, old: Verdicts | None, new: Verdicts) -> None:
        known = old.failed_files if old and old.failure else {}
        if new.failure and not (old and old.failure and new.failed_files.keys() <= known.keys()):
            self._outcome.failures.append(f"on the data at hand, {new.failure}")
        elif not new.failure:
            self._outcome.left_out = [
                f"partial_load now leaves out {file}, whatever its rows' verdicts: {cause}"
                for file, cause in new.failed_files.items()
                if not (old and file in old.failed_files)
            ]


@contextmanager
def _blaming(side: _Side) -> Iterator[None]:
    try:
        yield
    except LoadstoneError as error:
        raise _SideError(side, error) from error
    except UnsupportedError as error:
        raise _SideError(side, JobError(error.args[0])) from error


def _kinds(sides: int) -> list[list[bool]]:
    return [[True]] if sides == 1 else [[True, True], [True, False], [False, True]]


def _read_from(planned: PlannedJob, columns: Sequence[SharedColumn], *, is_old: bool) -> list[str]:
    """The source columns behind these."""
    fields = {column.name: column.field for column in planned.schema.columns}
    found = (fields[column.old_name if is_old else column.name] for column in columns)
    return [each.column for each in found if each]


def _sample(rows: int, records: int, files: str, *, is_cut: bool) -> str | None:
    if rows >= records and not files and not is_cut:
        return None
    whole = f"the first {records:,} records" if is_cut else f"{records:,} records"
    picked = f"about {rows:,} of {whole}" if rows < records else whole
    return f"{picked}, from {files}" if files else picked


def _column_changes(old: PlannedJob, new: PlannedJob) -> list[Change]:
    """Inherited columns too, which no key of the job names."""
    shared = shared_columns(old.plan, new.plan)
    changes = [Change(c.name, "renamed", c.old_name, c.name) for c in shared if c.old_name != c.name]
    changes += [
        Change(c.name, "changed", str(c.old_type), str(c.new_type))
        for c in shared
        if c.old_type != c.new_type
    ]
    before, after = {ROW, *(c.old_name for c in shared)}, {ROW, *(c.name for c in shared)}
    changes += [Change(c.name, "added", None, str(c.type)) for c in new.plan.columns if c.name not in after]
    changes += [Change(c.name, "removed", str(c.type)) for c in old.plan.columns if c.name not in before]
    return changes
