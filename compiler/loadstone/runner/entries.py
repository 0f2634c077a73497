"""What a commit is to record in the ledger, for each target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from loadstone.plan.model import Plan
from loadstone.runner.hooks import Debt
from loadstone.runner.verdicts import Judged
from loadstone.sources.selection import Selection
from loadstone.sql.statement import Value
from loadstone.state.hashes import JobHashes
from loadstone.state.records import Load, TargetRecord, encode_columns
from loadstone.state.watermarks import boundary_columns, watermark_column


@dataclass(frozen=True)
class Entry:
    record: TargetRecord  # as it was when the run began
    files: Sequence[Mapping[str, Value]]
    load: Load  # with the rows before this commit
    files_in_target: frozenset[int]  # read for another target; this one has them already
    debt: Debt | None = None  # the post_sql that this commit will owe


def ledger_entries(
    plan: Plan,
    records: Sequence[TargetRecord],
    selection: Selection | None,
    judged: Judged,
    hashes: JobHashes,
    watermark: str | None,
) -> list[Entry]:
    job, inherited = plan.job, plan.schema.inherited
    names = {column.name for column in inherited}
    loaded = [file.file for file in judged.good_files.values()]
    files = selection.fingerprints.rows([*loaded, *selection.touched]) if selection else []
    entries = []
    for position, record in enumerate(records):
        # Names that today's files lack are kept, so that no suffix is ever given to another column.
        columns = [*inherited, *(column for column in record.columns if column.name not in names)]
        kept = () if plan.full_refresh or job.reads_all_files else record.files
        load = Load(
            job_hash=hashes.job,
            rules_hash=hashes.rules,
            watermark_column=watermark_column(job),
            watermark=watermark,
            boundary_columns=boundary_columns(plan) if position == 0 else None,
            column_paths=encode_columns(columns),
            total_files=len({*kept, *loaded}) if selection else 0,
            total_rows=0
            if plan.full_refresh or job.target.write_mode.deletes_rows
            else record.load.total_rows,
        )
        held = selection.in_target[position] if selection and job.target.write_mode.doubles_rows else set()
        numbers = frozenset(number for number, file in enumerate(judged.files) if file.file in held)
        entries.append(Entry(record, files, load, numbers))
    return entries
