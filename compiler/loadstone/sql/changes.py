"""Merges a change feed, and keeps the change log that it shares with a history.

Which rows count is worked out first, into work tables. Each write is then a plain merge or delete by key,
so that every engine's own way to spell those applies.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

from loadstone.core.datatypes import TEXT, DataType
from loadstone.plan.model import DELETES, FILE_NUMBER, PlannedColumn, Write
from loadstone.plan.operations import Constant
from loadstone.schema.evolving import as_own, with_types
from loadstone.schema.model import DELETED_AT, PRESENT, PROVENANCE, TableColumn, TargetLayout
from loadstone.sql.landing import spell_lacks
from loadstone.sql.statement import Statement
from loadstone.sql.trees import (
    STAR,
    Node,
    all_of,
    any_of,
    binary,
    call,
    is_null,
    negate,
    number,
    raw,
    select,
    when,
)
from loadstone.sql.writes import SOURCE, TARGET, LogWrites, TargetWrites, WriteSql

COUNTING = "The rows that count, and the rows to write. The other good rows are superseded."
_PLAIN_MERGE = {
    "mode": "merge",
    "order_by": (),
    "on_missing": "keep",
    "delete_when": None,
    "soft_delete": False,
}


class ChangeSql:
    def __init__(self, writes: WriteSql, write: Write) -> None:
        self.own, self.write, self.layout = writes, write, write.layout
        self.plan, self.sql, self.functions = writes.plan, writes.sql, writes.functions
        self.tables = writes.tables
        self.is_fresh = self.plan.full_refresh  # nothing that the tables hold counts
        self.has_deletes = DELETES in self.plan.verdict.flags
        self.closes_missing = self.plan.write_mode.deletes_missing_keys and not self.is_fresh

    def work_table(self, role: str) -> str:
        position = next(at for at, write in enumerate(self.plan.writes) if write is self.write)
        return self.own.landing.work_table(f"{role}{position + 1 if position else ''}")

    def settled(self, write: Write, key: Sequence[str], rows: str) -> tuple[WriteSql, Write]:
        """What merges `rows` as they are. That is a work table, or a query in brackets."""
        write = replace(write, target=write.target.model_copy(update=_PLAIN_MERGE))
        job = self.plan.job.model_copy(update={"targets": (write.target,)})
        plan = replace(
            self.plan,
            job=job,
            columns=write.columns,
            key=tuple(key),
            order_by=(),
            picks_winners=True,
            full_refresh=False,
            is_replay=False,
            is_settled=True,
        )
        writes = type(self.own)(replace(self.own.judge, plan=plan), self.own.landing, self.tables)
        writes.table = rows
        return writes, write

    def log_write(self, types: Mapping[str, DataType]) -> Write:
        """The change log as a target with these columns."""
        log, has_files = self.layout.log, self.plan.keeps_lines
        assert log is not None
        held = {column.name.lower(): column for column in log.existing or ()}
        wanted = {**types, PRESENT: TEXT, **(PROVENANCE if has_files else {})}
        columns, added, retyped = {}, [], []
        for name, datatype in wanted.items():
            found = held.get(name)
            if found and found.type == TEXT and not datatype.is_text:  # It has had no value.
                found = TableColumn(found.name, datatype)
                retyped.append(name)
            columns[name] = as_own(found, name, datatype)
            added += [name] if held and not found else []
        untyped = tuple(held[name].name for name in retyped)
        layout = TargetLayout(
            log.table, bool(held), columns, tuple(added), log.existing or (), untyped, tuple(retyped)
        )
        layout = with_types(layout, types, is_refreshed=self.is_fresh or not self.layout.exists)
        settings = {
            "table": log.table,
            "provenance": has_files,
            "create": True,
            "distribution": None,
            "index": "heap",
        }
        planned = (PlannedColumn(name, datatype, None) for name, datatype in {**types, PRESENT: TEXT}.items())
        return Write(self.write.target.model_copy(update=settings), layout, tuple(planned), (), None)

    def log_writes(
        self, log: Write, key: Sequence[str], rows: Node, comment: str, adopt: Sequence[Statement] = ()
    ) -> LogWrites:
        """`adopt` fills a log that is new beside a target that is not."""
        writes, settled = self.settled(log, key, self.sql.subquery(rows))
        name = self.sql.table(log.target.table)
        empty = [
            self.sql.statement(
                "delete", "Forget the changes to the rows that are gone.", table=name, where=None
            )
        ]
        first, *others = writes.merge(settled)
        is_new = self.layout.log is not None and self.layout.log.complete is None
        plan = replace(self.plan, schema=replace(self.plan.schema, columns=()))
        *prepare, create = self.tables.prepare_target(plan, log)
        return LogWrites(
            reset=empty if log.layout.exists and not self.layout.exists else (),
            create=[*prepare, replace(create, comment="Each change that a late row must be held against.")],
            alter=[
                *self.tables.alter_target(log),
                *(adopt if is_new and self.layout.exists and not self.is_fresh else ()),
            ],
            write=[*(empty if self.is_fresh else ()), replace(first, comment=comment), *others],
        )

    def emptying(self) -> list[Statement]:
        return [
            self.sql.statement("delete", "Empty the target.", table=self.own.name(self.write), where=None)
        ]

    def is_missing(self) -> Node:
        """The source lacks the key of the target's row. A rejected row's key is not lacking."""
        own = self.own
        is_present = all_of(own.same_key(self.write), own.judge.is_kept(SOURCE))
        return self.sql.no_row(f"{own.landing.judged} AS {SOURCE}", is_present)

    def read(self, column: PlannedColumn) -> Node:
        """The target's value, in the type that the job gives it."""
        value, held = self.own.as_planned(self.write, column.name), self.layout.columns[column.name].type
        return (
            self.own.expressions.conversions.try_cast(value, column.type)
            if held == TEXT and not column.type.is_text
            else value
        )

    def alike(self, value: Node, datatype: DataType) -> Node:
        """A value that a UNION takes from any table, whatever the collation there."""
        return self.functions.identity(value, datatype)[0] if datatype.is_text else value

    def named(self, value: Node, name: str) -> Node:
        """With no alias where it is a column of that name."""
        is_its_own = self.sql.print(value) in (
            self.sql.print(self.sql.column(name, each)) for each in (SOURCE, TARGET)
        )
        return value if is_its_own else self.sql.alias(value, name)

    def null(self, datatype: DataType) -> Node:
        return self.sql.constant(Constant(None, datatype))

    def count(self, table: str, is_loaded: Node | None, is_written: Node | None) -> Statement:
        files = [self.sql.column(FILE_NUMBER)] if self.plan.source.has_deliveries else []
        columns = [self.sql.alias(file, "file_number") for file in files]
        for name, test in {"loaded": is_loaded, "written": is_written}.items():
            columns.append(
                self.sql.alias(self.functions.count(STAR if test is None else when(test, 1)), name)
            )
        return self.sql.selection(select(columns, table, None, files), COUNTING)


class ChangeFeedSql(ChangeSql):
    """A merge whose rows may be deletes, or that marks a row in place of deleting it."""

    def writes(self) -> TargetWrites:
        sql, write, create = self.sql, self.write, self.own.landing.create
        changes, gone = self.work_table("changes"), self.work_table("gone")
        log = self._log() if self.layout.log else None
        stage, tables = self._stage(changes, log)
        is_upsert = binary(sql.column(DELETES), "=", 0) if self.has_deletes else None
        is_soft = write.target.soft_delete
        mark = [PlannedColumn(DELETED_AT, self.layout.columns[DELETED_AT].type, None)] if is_soft else []
        upserts = sql.subquery(select([STAR], changes, is_upsert))
        writes, settled = self.settled(
            replace(write, columns=(*write.columns, *mark)), self.plan.key, upserts
        )
        merged = writes.completed(settled, writes.merged(settled))
        clear, deleted = self.emptying(), self.own.name(write)
        if not self.is_fresh:
            doomed, clear, deleted = self._doomed(changes), [], gone
            if doomed is not None:
                stage.append(create(gone, sql.query([], doomed), "The keys to delete."))
                tables.append(gone)
                comment = "Mark the rows that are deleted." if mark else "Delete those keys."
                clear = [
                    writes.remove(settled, gone, comment, (DELETED_AT, self.own.now()) if mark else None)
                ]
        return replace(
            merged,
            count=self.count(changes, is_null(sql.column(DELETED_AT)) if is_soft else None, is_upsert),
            clear=[*merged.clear, *clear],
            count_deleted=self.own.count_rows(deleted, None, "The rows to delete.") if clear else None,
            log=self._remember(log, changes) if log else None,
            stage=stage,
            work_tables=tables,
        )

    def _stage(self, changes: str, log: Write | None) -> tuple[list[Statement], list[str]]:
        """What makes `changes`, and each work table that it leaves."""
        sql, own, create = self.sql, self.own, self.own.landing.create
        comment, rows = "The good rows that no later row or delete supersedes.", self._changes(log)
        if not self.write.target.soft_delete:
            return [create(changes, sql.query([], rows), comment)], [changes]
        newest, values = self.work_table("newest"), self.work_table("last_values")
        stage = [create(newest, sql.query([], rows), comment)]
        live = sql.alias(self.null(self.layout.columns[DELETED_AT].type), DELETED_AT)
        selects, comment = [select([STAR, live], newest)], "They are live."
        if self.has_deletes:
            last = own.last_rows(binary(sql.column(DELETES), "=", 0))
            stage.append(create(values, sql.query([], last), "Each key's last row that is no delete."))
            selects.append(self._marked_rows(values, newest))
            comment = "A key that is deleted has its last values too, in whichever run they come."
        stage.append(create(changes, sql.query([], self.sql.union(selects)), comment))
        return stage, [newest, *[values] * self.has_deletes, changes]

    def _marked_rows(self, values: str, newest: str) -> Node:
        """Those of `values` that only a delete supersedes."""
        sql, write, own = self.sql, self.write, copy(self.own)
        own.table = values

        def among_newest(deletes: int) -> Node:
            keys = (
                self.functions.same(
                    sql.column(name, "newest"), sql.column(name, SOURCE), self.plan.types[name]
                )
                for name in self.plan.key
            )
            where = all_of(*keys, binary(sql.column(DELETES, "newest"), "=", deletes))
            return sql.exists(select([number(1)], f"{newest} AS newest", where))

        is_deleted, since = among_newest(1), own.now()
        if not self.is_fresh:
            table, same_key = own.aliased(write), own.same_key(write)
            is_dead = all_of(negate(among_newest(0)), sql.no_row(table, all_of(same_key, self._is_live())))
            is_deleted = all_of(any_of(is_deleted, is_dead), own.is_not_superseded(write))
            before = select([call("MAX", own.in_target(write, DELETED_AT))], table, same_key)
            since = call("COALESCE", raw(sql.subquery(before)), since)
        columns = [raw(f"{SOURCE}.*"), sql.alias(since, DELETED_AT)]
        return select(columns, own.source, own.is_incoming(write, is_deleted))

    def _log(self) -> Write:
        names = [*self.plan.key, *(by.column for by in self.plan.order_by)]
        return self.log_write({name: self.plan.types[name] for name in names})

    def _changes(self, log: Write | None) -> Node:
        own, tables = self.own, [] if self.is_fresh else [self.write, *filter(None, [log])]
        tests = [
            test
            for table in tables
            if (test := own.is_not_superseded(table, None if table is log else self._is_live())) is not None
        ]
        return select(
            [raw(f"{SOURCE}.*")], own.source, own.is_incoming(self.write, all_of(*tests) if tests else None)
        )

    def _is_live(self) -> Node | None:
        return is_null(self.own.in_target(self.write, DELETED_AT)) if self.write.target.soft_delete else None

    def _doomed(self, changes: str) -> Node | None:
        """The keys of the target's rows that go. None in a replay that can delete none."""
        sql, own, write, tests = self.sql, self.own, self.write, []
        if self.has_deletes:
            is_delete = all_of(own.same_key(write), binary(sql.column(DELETES, SOURCE), "=", 1))
            tests.append(sql.exists(select([number(1)], f"{changes} AS {SOURCE}", is_delete)))
        tests += [self.is_missing()] if self.closes_missing else []
        keys = [
            self.named(self.alike(self.read(c), c.type), c.name)
            for c in write.columns
            if c.name in self.plan.key
        ]
        selects = [
            select(keys, own.aliased(write), all_of(test, self._is_live()), distinct=own.has_exact_distinct)
            for test in tests
        ]
        return self.sql.union(selects) if selects else None

    def _remember(self, log: Write, changes: str) -> LogWrites:
        sql = self.sql
        present = sql.alias(sql.text(spell_lacks([])), PRESENT)
        deletes = select([STAR, present], changes, binary(sql.column(DELETES), "=", 1))
        return self.log_writes(
            log,
            self.plan.key,
            deletes,
            "Remember each delete, so that an older row cannot bring its key back.",
        )
