"""Why a run's rows were rejected: each reason with its count, an example and perhaps a remedy."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from loadstone.core.errors import JobError, listing
from loadstone.core.names import TableName, normalize
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.results import Reason
from loadstone.model.saved import SavedColumn
from loadstone.plan.misfits import expected_by
from loadstone.plan.model import FILE, RAW, Plan
from loadstone.schema.hints import reject_hint
from loadstone.schema.targets import ExistingTable
from loadstone.sources.context import JobContexts
from loadstone.sql.rejects import BadRows, count_errors, count_errors_by_file, judged_rows, kept_rows
from loadstone.state.history import PastRun
from loadstone.state.records import read_records, remembered_columns

_VALUES_FOR_A_HINT = 1_000
_FILES_WITH_EXAMPLES = 5
_LONGEST_EXAMPLE = 200

_Errors = Counter[tuple[str | None, str, str]]


def read_reasons(
    session: Session,
    table: TableName,
    job: Job,
    run_id: str,
    columns: Iterable[SavedColumn],
    most: int | None = None,
) -> list[Reason]:
    """From the reject table, the commonest first. `columns` tell which types were guessed."""
    counts: _Errors = Counter()
    for row in session.read(count_errors(session.dialect, table, job.name, run_id)).rows:
        _add(counts, row["errors"], int(row["rows"]))
    existing = ExistingTable(session.connection.describe(table) or ())
    rows = kept_rows(session.dialect, table, job.name, run_id, existing)
    contexts = _contexts(session, job, columns)
    return [_explained(reason, session, rows, contexts) for reason in _commonest_first(counts)[:most]]


def past_reasons(
    session: Session, project: str, job: Job, run: PastRun, most: int | None = None
) -> list[Reason]:
    try:
        columns = remembered_columns(read_records(session, project, job, whole=False))
    except JobError:  # Rejects can be explained without a ledger that is damaged.
        columns = ()
    as_run = job.model_copy(update={"name": run.job})  # It may have had another name.
    return read_reasons(session, TableName.parse(run.reject_table), as_run, run.run_id, columns, most)


def commonest_reasons(session: Session, plan: Plan, files: Collection[int]) -> dict[int, Reason]:
    """For each of these files, by its number, from the rows that are judged and not yet written."""
    counts: dict[int, _Errors] = defaultdict(Counter)
    for row in session.read(count_errors_by_file(session.dialect, plan)).rows:
        _add(counts[int(row.get("file_number", 0))], row["errors"], int(row["rows"]))
    contexts, reasons = _contexts(session, plan.job, plan.schema.inherited), {}
    for position, number in enumerate(files):
        reasons[number] = min(
            _commonest_first(counts[number]),
            key=lambda reason: only_flags(plan.job, reason.column, reason.rule),
        )
        if position < _FILES_WITH_EXAMPLES:
            rows = judged_rows(session.dialect, plan, number)
            reasons[number] = _explained(reasons[number], session, rows, contexts)
    return reasons


def only_flags(job: Job, column: str | None, rule: str) -> bool:
    """A check with `on_fail: warn` rejects nothing."""
    flagging = {normalize(word) for word, settings in job.columns.items() if settings.on_fail == "warn"}
    return normalize(column or "") in flagging and rule not in ("type", "length", "rule")


def _contexts(session: Session, job: Job, columns: Iterable[SavedColumn]) -> JobContexts:
    guessed = {column.name for column in columns if column.is_guessed}
    return JobContexts(job, session.connection.options.root, guessed)


def _add(counts: _Errors, errors: str, rows: int) -> None:
    for error in json.loads(errors):
        counts[error["column"], error["rule"], error["message"]] += rows


def _commonest_first(counts: _Errors) -> list[Reason]:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], str(item[0])))
    return [Reason(*error, rows) for error, rows in ranked]


def _explained(reason: Reason, session: Session, rows: BadRows, contexts: JobContexts) -> Reason:
    column = RAW if reason.rule == "malformed" else reason.column or ""
    if rows.text(column) is None:
        return reason
    expected = expected_by(reason.message) if reason.rule == "type" else None
    error = {"column": reason.column, "rule": reason.rule, "message": reason.message}
    most = _VALUES_FOR_A_HINT if expected else 1
    found = session.read(rows.first(column, json.dumps(error, ensure_ascii=False), most)).rows
    if not (values := [row["value"] for row in found]):
        return reason
    reason = replace(reason, example=values[0][:_LONGEST_EXAMPLE])
    if expected is None:
        return reason
    hint = reject_hint(
        column,
        values,
        expected,
        lambda: contexts.context(column, found[0].get(FILE)),
        is_computed=contexts.is_computed(column),
        is_guessed=column in contexts.guessed,
    )
    return replace(reason, hint=hint)


_NAME_AGAINST_NUMBER = re.compile(
    r'((?<![\w:])[^\W\d]\w*|"[^"]+")\s*(?:[<>=!]+|\bbetween\b|\bin\s*\()\s*-?\d', re.IGNORECASE
)


def text_advice(plan: Plan, error: str) -> str | None:
    job = plan.job
    if "VARCHAR" not in error.upper():
        return None
    for path, rule in job.all_rules:
        if plan.source.lands_as_text and (match := _NAME_AGAINST_NUMBER.search(str(rule.when))):
            return (
                f"{job.place(*path, 'when')}: a rule sees text, before it is converted; "
                f"to compare numbers, write try_cast({match[1]} as double)"
            )
    if places := dict.fromkeys(str(job.place(*keys)) for keys, _, _ in job.expressions):
        return (
            f"In this job's SQL ({listing(places, 5)}), a name that is not converted yet is text: "
            "list that column with a type, or cast it"
        )
    return None
