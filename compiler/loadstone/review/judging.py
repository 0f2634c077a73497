"""Judges a sample with the statements of a run, and reads the verdicts back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

from loadstone.core.errors import JobError
from loadstone.engines.session import Session
from loadstone.plan.model import FILE_NUMBER, LINE, Plan, PlannedColumn
from loadstone.runner.preview import verdict_of
from loadstone.runner.verdicts import judge_counts
from loadstone.sources.base import Source
from loadstone.sql.script import compile_script
from loadstone.sql.steps import Role
from loadstone.sql.trees import call, case, select

ROW = "loadstone_row"  # the column that numbers the sampled rows of a table
# A sampled file gives each record this number for its line, as XML can have many records on one.
RECORDS_A_LINE = 1 << 28
MOST_CELLS = 2_000_000

_trials = count()


class Row(NamedTuple):
    file: str | None
    record: int  # the same for the old job and the new
    positions: tuple[int, ...]  # among the rows that an explode or a split made of its record
    verdict: str
    values: tuple[str | None, ...]  # as they would be loaded or, in a bad row, as far as they convert
    errors: Sequence[Mapping[str, str | None]]

    @property
    def line(self) -> int | None:
        return None if self.file is None else self.record // RECORDS_A_LINE


@dataclass(frozen=True)
class Verdicts:
    plan: Plan
    columns: Sequence[PlannedColumn]  # those of each row's values
    rows: Sequence[Row]
    failure: str | None  # why a run on these rows would fail
    failed_files: Mapping[str, str]


class TooManyRowsError(Exception):
    """The sample's records give more rows than are to be held."""

    def __init__(self, records: int, share: float) -> None:
        self.records = records
        self.share = share  # of them that would fit


def apart(plan: Plan) -> Plan:
    """The plan with work tables of its own: some engines keep the files of one that was dropped."""
    return replace(plan, job=plan.job.model_copy(update={"name": f"t{next(_trials)}_{plan.job.name}"}))


def judge(session: Session, plan: Plan, source: Source, most_rows: int | None) -> Verdicts:
    plan = apart(plan)
    script, scratch = (
        compile_script(plan, session.dialect, source.relations),
        session.connection.options.scratch,
    )
    assert scratch is not None
    columns = [column for column in plan.columns if column.name != ROW]
    try:
        records = source.land(session, script, scratch).records
        (counting,) = script.statements(Role.COUNT_VERDICTS)
        counts = session.execute(counting).rows
        total = sum(int(row["read"]) for row in counts)
        if most_rows and total > (most := max(1, min(most_rows, MOST_CELLS // len(plan.columns)))):
            raise TooManyRowsError(records, most / total)
        rows = _read(session, plan, columns, source.names)
    finally:
        session.tidy(script.clean)
    if len(rows) != total:
        raise JobError(f"{total:,} rows were judged, but {len(rows):,} were read back")
    counts = [row | {"fatal_line": int(row.get("fatal_line") or 0) // RECORDS_A_LINE} for row in counts]
    judged = judge_counts(plan, counts, records, source, lambda _: {}, is_resumed=False)
    failed = {file.file: file.message for file in judged.files if file.message}
    return Verdicts(plan, columns, rows, judged.failure, failed)


def _read(session: Session, plan: Plan, columns: Sequence[PlannedColumn], files: Sequence[str]) -> list[Row]:
    dialect, verdict = session.dialect, plan.verdict
    sql, own = dialect.sql, dialect.sql_of(plan)
    judging, names = own.judge, [*verdict.columns]
    names += [*([FILE_NUMBER, LINE] if plan.source.has_lines else [ROW]), *plan.positions]
    selected, is_accepted = [*map(sql.column, names)], judging.is_accepted()
    for position, column in enumerate(columns):
        text = dialect.functions.as_text(sql.column(column.name), column.type)
        if column.text is not None and is_accepted is not None:
            text = case((is_accepted, text), default=call("COALESCE", text, judging.shown(column)))
        selected.append(sql.alias(text, f"c{position}"))
    query = session.bind(sql.selection(select(selected, own.landing.judged)))

    def row_of(cells: Sequence[Any]) -> Row:
        named = dict(zip(names, cells, strict=False))
        word, errors = verdict_of(plan, named)
        file = files[int(named[FILE_NUMBER])] if plan.source.has_lines else None
        record = int(named[ROW if file is None else LINE])
        positions = tuple(int(named[name] or 0) for name in plan.positions)
        return Row(file, record, positions, word, tuple(cells[len(names) :]), errors or ())

    order = {name: number for number, name in enumerate(files)}
    rows = map(row_of, session.connection.stream(query))
    return sorted(rows, key=lambda row: (order.get(row.file or "", 0), row.record, row.positions))
