"""Which writes each mode makes, and how many rows they must report."""

from collections.abc import Callable
from dataclasses import replace

from loadstone.model import modes
from loadstone.plan.model import Write
from loadstone.sql.changes import ChangeFeedSql
from loadstone.sql.history import HistorySql
from loadstone.sql.writes import TargetWrites, WriteSql


def target_writes(sql: WriteSql, write: Write) -> TargetWrites:
    sql.refuse_unsupported(write)
    writes = sql.completed(write, WRITES[type(sql.plan.mode_of(write.target))](sql, write))
    if not sql.plan.replaces_files:
        return writes
    comment = "Only where a file has changed: delete the rows that it gave before."
    return replace(writes, replace=sql.lots.delete(write.target.table, comment))


def _append(sql: WriteSql, write: Write) -> TargetWrites:
    return TargetWrites(sql.count(write), [], [sql.insert_rows(write)])


def _overwrite(sql: WriteSql, write: Write) -> TargetWrites:
    return TargetWrites(sql.count(write), *sql.overwrite(write))


def _overwrite_partitions(sql: WriteSql, write: Write) -> TargetWrites:
    return TargetWrites(sql.count(write), *sql.overwrite_partitions(write))


def _overwrite_where(sql: WriteSql, write: Write) -> TargetWrites:
    return TargetWrites(sql.count(write), *sql.overwrite_where(write))


def _merge_and_delete(sql: WriteSql, write: Write) -> TargetWrites:
    return TargetWrites(sql.count(write, sql.is_not_superseded(write)), *sql.merge_and_delete(write))


def _merge_changes(sql: WriteSql, write: Write) -> TargetWrites:
    return ChangeFeedSql(sql, write).writes()


def _history(sql: WriteSql, write: Write) -> TargetWrites:
    return HistorySql(sql, write).writes()


def _insert_new(sql: WriteSql, write: Write) -> TargetWrites:
    insert = sql.insert_rows(write, "Add the keys that the target lacks.", sql.is_new(write))
    return TargetWrites(sql.count(write, sql.is_new(write)), [], [insert])


# By exact class, so that a mode with no entry fails rather than writes as another does.
WRITES: dict[type[modes.WriteMode], Callable[[WriteSql, Write], TargetWrites]] = {
    modes.Append: _append,
    modes.Overwrite: _overwrite,
    modes.OverwritePartitions: _overwrite_partitions,
    modes.OverwriteWhere: _overwrite_where,
    modes.Merge: WriteSql.merged,
    modes.MergeAndDelete: _merge_and_delete,
    modes.MergeChanges: _merge_changes,
    modes.MergeChangesAndDelete: _merge_changes,
    modes.History: _history,
    modes.HistoryAndDelete: _history,
    modes.InsertNew: _insert_new,
}
