"""Refuses, short of --force, a full refresh that would delete rows which it cannot load again."""

from collections.abc import Sequence

from loadstone.core.errors import JobError, listing
from loadstone.engines.session import Session
from loadstone.plan.model import Write
from loadstone.project.loader import Workspace
from loadstone.sources.base import Feed
from loadstone.sql.ledger import Owner
from loadstone.sql.refresh import RefreshSql
from loadstone.sql.script import Script
from loadstone.state.records import TargetRecord


def check_records(workspace: Workspace, feed: Feed) -> None:
    """By what the ledger says, before anything is read."""
    job, records = feed.job, feed.records
    recorded = {name: file for record in records for name, file in record.files.items()}
    if gone := sorted(recorded.keys() - set(feed.present)):
        why = "are gone, or are not the latest" if job.source.read == "latest" else "are gone"
        raise _would_lose(f"the rows of files that {why}: {listing(gone, 5)}")
    tables = {target.table.key for target in job.targets}
    others = {
        other.name
        for other in workspace.jobs.values()
        if other.name != job.name and any(target.table.key in tables for target in other.targets)
    }
    for owner in (writer.owner for record in records for writer in record.others):
        others.add(owner.job if owner.project == workspace.name else f"{owner.project}.{owner.job}")
    if others:
        raise _would_lose(f"the rows of other jobs: {listing(sorted(others), 5)}")
    if job.target.write_mode.keeps_earlier_rows and not job.replaces_files:
        # Under `on_change: fail`, a changed file is a correction, and a full refresh is the way to load it.
        changed = [] if job.source.on_change == "fail" else feed.changed
        if earlier := sorted(
            {*changed, *(name for name, file in recorded.items() if file.had_other_content)}
        ):
            raise _would_lose(f"the rows of earlier versions of {listing(earlier, 5)}")


def check_rows(session: Session, script: Script, feed: Feed, read: int) -> None:
    """By what the tables hold, once the source is judged."""
    plan, target = script.plan, script.plan.job.target
    sql = RefreshSql(plan, script.dialect)

    def count(write: Write, names: Sequence[str] | None = None) -> int:
        statement = sql.held(write) if names is None else sql.lacking(write, names)
        return int(session.execute(statement).rows[0]["rows"])

    for write, record in zip(plan.writes, feed.records, strict=True):
        table = write.target.table
        if (
            write.layout.exists
            and (past := sql.past(write))
            and (rows := int(session.execute(past).rows[0]["rows"]))
        ):
            raise _would_lose(
                f"the earlier versions or deleted rows that {table} keeps, and the source lacks ({rows:,})"
            )
        if not write.layout.exists or target.write_mode.deletes_missing_keys:
            continue
        if write.where:
            if rows := int(session.execute(sql.outside(write)).rows[0]["rows"]):
                raise _would_lose(f"the rows of {table} that are outside `where` ({rows:,})")
        elif names := plan.key if target.write_mode.matches_keys else write.partition_by:
            if lacking := count(write, names):
                raise _would_lose(
                    f"the rows of {table} whose {listing(names)} the source lacks ({lacking:,})"
                )
        elif target.write_mode.doubles_rows and plan.source.has_deliveries and record.load.version:
            loaded = record.load.total_rows
            if loaded is None:  # Format 1 kept no total.
                total = script.dialect.ledger.sum_loaded(
                    Owner(plan.project, plan.job.name, table), record.cleared_version
                )
                loaded = int(session.read(total).rows[0]["rows"])
            if (surplus := count(write) - loaded) > 0:
                raise _would_lose(f"the rows of {table} that this job did not load ({surplus:,})")
        elif target.write_mode.doubles_rows and (
            count(write) > read or count(write, _telling(script, write, record))
        ):
            raise _would_lose(f"rows of {table} that the source does not give")


def _telling(script: Script, write: Write, record: TargetRecord) -> list[str]:
    """The columns that tell whether the source still has a row. A job that has changed gives other values."""
    watermark = script.plan.landing.watermark
    kept = {column.name for column in write.columns} - set(write.layout.added)
    read = [column for column in script.plan.schema.columns if column.field and column.name in kept]
    if watermark and record.load.version:
        read = [c for c in read if c.field and c.field.path == (watermark.column,)] or read
    return [column.name for column in read]


def _would_lose(what: str) -> JobError:
    return JobError(f"--full-refresh would lose {what}. Add --force")
