"""Plans a job's load, lands and judges its source, and commits it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from loadstone.core.advice import setting
from loadstone.core.errors import JobError, OutOfMemoryError, ProjectError, WarehouseError
from loadstone.core.names import SourcePath
from loadstone.engines.session import Session
from loadstone.engines.spark.commit import committer_of
from loadstone.model.job import Job
from loadstone.model.results import FileResult
from loadstone.plan.planner import make_plan
from loadstone.planning.frozen import check_frozen
from loadstone.planning.online import check_inherited_target, check_tables_may_be_created
from loadstone.planning.resolve import NoReadableFileError, PriorSchema, resolve
from loadstone.planning.untyped import (
    LateValuesError,
    check_no_late_values,
    computed_with,
    retyping_warnings,
    without_idle_retyping,
)
from loadstone.runner import hooks, refresh, upkeep
from loadstone.runner.commit import Committer
from loadstone.runner.entries import ledger_entries
from loadstone.runner.reasons import commonest_reasons, read_reasons, text_advice
from loadstone.runner.scope import RunScope
from loadstone.runner.verdicts import TABLE, Judged, judge_counts
from loadstone.schema.model import EffectiveColumn
from loadstone.sources.base import SourceFacts
from loadstone.sources.files import FileSource
from loadstone.sources.landing import land_and_judge
from loadstone.sources.selection import Selection, repeated_content
from loadstone.sql.script import Script, compile_script
from loadstone.state.hashes import JobHashes
from loadstone.state.journal import Journal
from loadstone.state.records import TargetRecord
from loadstone.state.watermarks import resume

_REASONS_SHOWN = 5
_MOST_STREAMED_COLUMNS = 100


@dataclass
class Loading:
    scope: RunScope
    job: Job
    session: Session
    journal: Journal
    hashes: JobHashes
    records: Sequence[TargetRecord]
    selection: Selection | None
    report_step: Callable[[str], None]
    is_recorded: bool = False  # in the ledger's list of runs
    has_read: bool = True  # under a watermark, there may be nothing new
    owes: hooks.Debt | None = None  # once its rows are committed

    def run(self) -> None:
        self._committer: Committer | None = None
        try:
            self._run_with({})
        except LateValuesError as late:
            self._run_with(late.columns)

    def _run_with(self, late: Mapping[str, SourcePath]) -> None:
        """`late` are the columns whose first values lay past the sample."""
        self._late = late
        self._suspects: Sequence[EffectiveColumn] = ()  # their new types may keep the rows from being judged
        try:
            self._run(frozenset())
        except (ProjectError, WarehouseError) as error:
            suspects = self._suspects
            if not suspects or isinstance(error, OutOfMemoryError) or self.session.stop.is_set():
                raise
            as_text = frozenset(column.name for column in suspects)
            if not self._can_judge(as_text):
                raise
            for column in suspects:
                if self._can_judge(as_text - {column.name}):
                    as_text -= {column.name}
            self.journal.result.warnings += [
                f"`{column.name}` stays text, as this job's SQL or checks fail where it is {column.type}, "
                f"the type of its first values. To settle that, give the column {setting('type', 'text')}"
                for column in suspects
                if column.name in as_text
            ]
            self._run(as_text)

    def _can_judge(self, as_text: frozenset[str]) -> bool:
        """A trial that writes nothing, with these untyped columns left as text."""
        try:
            with self.session.stop.breaking():
                script, source = self._plan(as_text, [])
            if not self.scope.options.dry_run:
                try:
                    self._land_new_rows(script, source)
                finally:
                    self.session.tidy(script.clean)
        except (ProjectError, WarehouseError) as error:
            if isinstance(error, OutOfMemoryError) or self.session.stop.is_set():
                raise
            return False
        return True

    def _run(self, as_text: frozenset[str]) -> None:
        job, result = self.job, self.journal.result
        try:
            with self.session.stop.breaking():
                script, source = self._plan(as_text, result.warnings)
        except NoReadableFileError as error:
            self.journal.count([FileResult(*failure) for failure in error.failures.items()], lists_files=True)
            if not job.source.partial_load:
                raise
            result.status, result.message = "warning", str(error)
            return
        if self.scope.options.dry_run:
            self.scope.foreseen.note(script.plan.schema, script.dialect)
            result.sql = script.text(alters=True)
            result.files = [FileResult(name, source.failures.get(name)) for name in source.names]
            return
        try:
            self._load_sparingly(script, source)
        finally:
            if self._committer and self._committer.is_unfinished:
                self.is_recorded = True  # by the run that finishes it
            else:
                self.session.tidy(script.clean)

    def _plan(self, as_text: frozenset[str], warnings: list[str]) -> tuple[Script, SourceFacts]:
        job, session = self.job, self.session
        workspace, options = self.scope.workspace, self.scope.options
        remembered = next((record.columns for record in self.records if record.columns), ())
        known = PriorSchema(workspace.saved.get(job.name, ()), remembered, late=self._late, as_text=as_text)
        describe = partial(self.scope.foreseen.describe, session)
        check_inherited_target(job, describe)
        source: SourceFacts
        if self.selection:
            if not options.dry_run:
                self.selection.fingerprints.hash_meanwhile(self.selection.names, session.stop)
            source = FileSource(job, workspace.root, self.selection.names, known.columns)
        else:
            source = self.scope.foreseen.source(job, known, session)
        resolved = resolve(job, source, describe, known, session)
        if options.frozen:
            warnings += check_frozen(job, resolved, known)
        warnings += [*source.warnings, *resolved.schema.warnings]
        check_tables_may_be_created(job, resolved.schema)
        self._suspects = computed_with(job, resolved.schema, self._late)
        plan = make_plan(workspace.name, job, resolved.schema, full_refresh=options.full_refresh)
        plan, self._boundary = resume(plan, self.records)
        return compile_script(plan, session.dialect, source.relations), source

    def _load_sparingly(self, script: Script, source: SourceFacts) -> None:
        """A load that only streams rows gains little from memory. If it runs out, it starts over."""
        plan, threads = script.plan, self.scope.options.threads or self.scope.workspace.output.threads
        streams = plan.reads_files and plan.is_row_by_row and not plan.key
        if streams and len(plan.columns) <= _MOST_STREAMED_COLUMNS and threads == 1:
            try:
                with self.session.warehouse.sparing_memory():
                    return self._load(script, source)
            except OutOfMemoryError:
                self.session.tidy(script.clean)
        return self._load(script, source)

    def _load(self, script: Script, source: SourceFacts) -> None:
        job, session, journal, boundary = self.job, self.session, self.journal, self._boundary
        columns = script.plan.schema.inherited
        self.report_step("reading and checking")
        judged = self._judge(script, source)
        if boundary.watermark is not None and not journal.result.read:
            self.has_read, journal.result.status = False, "up_to_date"
            # If the rows at the watermark were not known, a commit of no rows records today's for them.
            if boundary.version or not boundary.ties:
                return
        if script.plan.full_refresh and not self.scope.options.force and not judged.failure:
            refresh.check_rows(session, script, self.records, journal.result.read)
        self.report_step("writing")
        if not judged.failure:
            failed = [number for number, file in enumerate(judged.files) if file.message]
            if (plan := without_idle_retyping(session, script.plan, failed)) is not script.plan:
                script = compile_script(plan, session.dialect, source.relations)
        journal.makes_rejects = script.plan.schema.rejects is None
        committer = self._committer = committer_of(session.dialect)(session, script, judged, journal)
        if judged.failure:
            journal.fail(judged.failure)
            committer.write_rejects_only()
        else:
            self._commit(committer, judged)
        self.is_recorded = True
        if journal.result.rejected or journal.result.flagged:
            with suppress(JobError):  # The job has committed; its summary can do without.
                run_id = str(session.values["run_id"])
                journal.result.reasons = read_reasons(
                    session, job.reject_table, job, run_id, columns, _REASONS_SHOWN
                )

    def _commit(self, committer: Committer, judged: Judged) -> None:
        selection, journal, plan = self.selection, self.journal, committer.script.plan
        reached = judged.watermark or self._boundary.watermark
        self.session.values["kept_version"] = self._boundary.kept_version(plan, reached)
        entries = ledger_entries(plan, self.records, selection, judged, self.hashes, reached)
        if self.job.post_sql and self.has_read:
            debt = hooks.Debt(self.records[0].version + 1, self.scope.opening.spelled_variables())
            entries[0] = replace(entries[0], debt=debt)
        committer.write(entries)
        self.owes = entries[0].debt
        journal.result = journal.settled(committer.settled())
        journal.result.warnings += retyping_warnings(plan.schema)
        journal.result.warnings += repeated_content(self.job, selection) if selection else []

    def _judge(self, script: Script, source: SourceFacts) -> Judged:
        session, plan = self.session, script.plan
        records, warnings = self._land_new_rows(script, source)
        self.journal.result.warnings += warnings
        if selection := self.selection:
            changed = filter(selection.fingerprints.has_changed, selection.names)
            source.failures |= dict.fromkeys(
                changed, "it changed while it was being read; run again once it is whole"
            )
        if not self._late:
            check_no_late_values(session, plan)
        rows = session.execute(script.count).rows
        self._suspects = ()
        names, reasons = source.names or [TABLE], partial(commonest_reasons, session, plan)
        judged = judge_counts(
            self._boundary.with_threshold(plan), rows, records, names, source.failures, reasons
        )
        self.journal.count(judged.files, lists_files=bool(source.names))
        return judged

    def _land_new_rows(self, script: Script, source: SourceFacts) -> tuple[int, list[str]]:
        """Their number, and warnings."""
        land = partial(self._land, script, source)
        if not script.boundary:
            return land(), []
        upkeep.ensure_ledger(self.session, self.records)
        has_same_rules = self.hashes.has_same_rules(self.records[0])
        return self._boundary.land(self.session, script, land, has_same_rules=has_same_rules)

    def _land(self, script: Script, source: SourceFacts) -> int:
        with self.session.stop.breaking():
            try:
                return land_and_judge(self.session, script, source, self.scope.scratch)
            except WarehouseError as error:
                if advice := text_advice(self.job, str(error)):
                    raise WarehouseError(f"{error}\n{advice}") from error
                raise
