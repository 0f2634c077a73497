"""The statements that change a target: one method for each write mode."""

from dataclasses import dataclass, field

from loadstone.core.datatypes import INTEGER, TEXT
from loadstone.plan.model import (
    ERRORS,
    FILE,
    FILE_NUMBER,
    FILTERED,
    LACKS,
    LINE,
    RANK,
    RAW,
    PlannedColumn,
    Write,
)
from loadstone.schema.targets import ExistingTable
from loadstone.sql import trees
from loadstone.sql.generator import Cte, Query
from loadstone.sql.judge import JudgeSql
from loadstone.sql.landing import LandingSql, spell_lacks
from loadstone.sql.statement import RUN_ID, Statement
from loadstone.sql.tables import in_rows
from loadstone.sql.trees import STAR, Node, all_of, any_of, binary, case, exists, is_null, is_present, negate
from loadstone.sql.trees import number as numeral

SOURCE, TARGET = "source", "target"  # aliases


@dataclass(frozen=True)
class Audit:
    """Queries for one count, `rows`, that tell what a write did where the engine does not."""

    size: Statement  # the target's rows
    kept: Statement | None  # before the write: what `held` will count besides the rows loaded
    held: Statement  # after it
    is_repeatable: bool  # writing twice leaves the same rows


@dataclass(frozen=True)
class TargetWrites:
    count: Statement | None  # rows to write from each file, where that is not just the accepted ones
    clear: list[Statement] = field(default_factory=list)
    write: list[Statement] = field(default_factory=list)  # their row counts add up to the rows written
    audit: Audit | None = None


class WriteSql:
    def __init__(self, judge: JudgeSql, landing: LandingSql) -> None:
        self.plan = judge.plan
        self.judge = judge
        self.landing = landing
        self.expressions = judge.expressions
        self.sql = judge.sql
        self.functions = judge.functions
        self.table = landing.winners if self.plan.picks_winners else landing.judged

    def rejects(self) -> Statement:
        plan, column = self.plan, self.sql.column
        values = {planned.name: self.judge.shown(planned) for planned in plan.columns}
        values |= {"_run_id": self.sql.text(RUN_ID), "_job": self.sql.text(plan.job.name)}
        if plan.source.has_lines:
            values |= {FILE: self.judge.kept(FILE), LINE: column(LINE), RAW: self.judge.kept(RAW)}
        values[ERRORS] = column(ERRORS)
        existing = ExistingTable(plan.schema.rejects or ()).columns
        names = [existing[name].name if name in existing else name for name in values]
        query = trees.select(values.values(), self.landing.judged, is_present(column(ERRORS)))
        return self.insert(
            self.sql.table(plan.job.reject_table), names, query, "Keep each rejected or flagged row."
        )

    def winners(self) -> list[Statement]:
        plan, column = self.plan, self.sql.column
        if not plan.picks_winners:
            return []
        order = []
        for by in plan.order_by:
            value = self.functions.sortable(column(by.column), plan.types[by.column])
            order += self.functions.nulls_last(value, descending=not by.descending)
        delivery = [FILE_NUMBER] if plan.source.has_deliveries else []
        places = [*delivery, *([LINE] if plan.source.has_lines else []), *plan.positions]
        order += [self.sql.phrase("{} DESC", column(name)) for name in places]
        keys = [part for name in plan.key for part in self.functions.identity(column(name), plan.types[name])]
        rank = self.sql.alias(trees.over(trees.call("ROW_NUMBER"), keys, order), RANK)
        names = [*delivery, *([LACKS] if plan.landing.marks_lacking else []), *plan.types]
        ranked = trees.select([*map(column, names), rank], self.landing.judged, self._is_loadable(None))
        last = trees.select([STAR], "ranked", binary(column(RANK), "=", numeral(1)))
        query = self.sql.query([Cte("ranked", "Number each key's good rows, latest first.", ranked)], last)
        return [self.landing.create(self.landing.winners, query, "The last good row of each key wins.")]

    def target(self, write: Write) -> TargetWrites:
        target, count = write.target, self._count(write)
        if self.plan.replaces_all_rows:
            return TargetWrites(count, *self.overwrite(write))
        if target.partition_by:
            return TargetWrites(count, *self.overwrite_partitions(write))
        if write.where:
            return TargetWrites(
                count, *self.overwrite_where(write, self.expressions.user_sql(write.where, is_value=False))
            )
        if target.write_mode.updates_rows:
            clear = [self.delete_missing(write)] if target.write_mode.deletes_missing_keys else []
            return TargetWrites(count, clear, self.merge(write))
        comment = (
            "Add the good rows." if target.write_mode.doubles_rows else "Add the keys that the target lacks."
        )
        return TargetWrites(count, [], [self.insert_rows(write, comment, self.is_wanted(write))])

    def overwrite(self, write: Write) -> tuple[list[Statement], list[Statement]]:
        clear = self.sql.statement("delete", "Empty the target.", table=self.name(write), where=None)
        return [clear], [self.insert_rows(write, "Add the good rows.")]

    def overwrite_partitions(self, write: Write) -> tuple[list[Statement], list[Statement]]:
        columns = [column for column in write.columns if column.name in write.partition_by]
        values = (self.sql.alias(self.stored(write, column), column.name) for column in columns)
        same = (
            self.functions.same_or_both_null(
                self.in_target(write, column.name, self.deleted_alias(write)),
                self.sql.column(column.name, "partitions"),
                write.layout.columns[column.name].type,
            )
            for column in columns
        )
        clear = self.sql.statement(
            "delete_partitions",
            "Empty only the partitions that occur among the good rows.",
            table=self.name(write),
            partitions=self.sql.print(self.partitions(write, list(values))),
            condition=self.sql.print(all_of(*same)),
        )
        return [clear], [self.insert_rows(write, "Add the good rows.")]

    def partitions(self, write: Write, values: list[Node]) -> Node:
        return trees.select(values, self.source, self.is_incoming(write), distinct=True)

    def overwrite_where(self, write: Write, where: Node) -> tuple[list[Statement], list[Statement]]:
        comment = "Delete the rows that this job replaces."
        clear = self.sql.statement("delete", comment, table=self.name(write), where=self.sql.print(where))
        return [clear], [self.insert_rows(write, "Add the good rows.")]

    def delete_missing(self, write: Write) -> Statement:
        is_kept = None
        if FILTERED in self.plan.verdict.flags:
            is_kept = binary(self.sql.column(FILTERED, SOURCE), "=", numeral(0))
        same_key = self.same_key(write, self.deleted_alias(write))
        found = trees.select([numeral(1)], f"{self.landing.judged} AS {SOURCE}", all_of(same_key, is_kept))
        comment = "Delete the keys that the source lacks. A rejected row's key is not lacking."
        condition = self.sql.print(negate(exists(found)))
        return self.sql.statement("delete_missing", comment, table=self.name(write), condition=condition)

    def merge(self, write: Write) -> list[Statement]:
        incoming, is_current = self.is_incoming(write, None), self.is_current(write)
        rows = None if incoming is None else self.sql.print(trees.select([STAR], self.table, incoming))
        return [
            self.sql.statement(
                "merge",
                "Update the keys that the target has, and add the others.",
                table=self.name(write),
                source=self.table,
                rows=rows,
                same_key=self.sql.print(self.same_key(write)),
                is_current=None if is_current is None else self.sql.print(is_current),
                updates=[
                    (self.sql.name(name), self.sql.print(value))
                    for name, value in self.updates(write).items()
                ],
                columns=in_rows([*map(self.sql.name, self.inserts(write))]),
                values=in_rows([*map(self.sql.print, self.inserts(write).values())]),
            )
        ]

    def insert_rows(
        self, write: Write, comment: str, only: Node | None = None, template: str = "insert"
    ) -> Statement:
        values, conditions = self.inserts(write), [*filter(None, (self.is_incoming(write), only))]
        query = trees.select(values.values(), self.source, all_of(*conditions) if conditions else None)
        return self.insert(self.name(write), list(values), query, comment, template)

    def insert(
        self, table: str, names: list[str], query: Node, comment: str, template: str = "insert"
    ) -> Statement:
        columns = in_rows([*map(self.sql.name, names)])
        return self.sql.statement(
            template, comment, table=table, columns=columns, query=Query("", self.sql.print(query))
        )

    def name(self, write: Write) -> str:
        return self.sql.table(write.target.table)

    def deleted_alias(self, write: Write) -> str:
        """What a DELETE's condition calls the target."""
        return TARGET

    @property
    def source(self) -> str:
        return f"{self.table} AS {SOURCE}"

    def in_target(self, write: Write, name: str, table: str = TARGET) -> Node:
        return self.sql.column(write.layout.columns[name].name, table)

    def stored(self, write: Write, column: PlannedColumn) -> Node:
        """The source row's value, as the target stores it."""
        value, in_target = self.sql.column(column.name, SOURCE), write.layout.columns[column.name]
        if in_target.is_narrower:
            return trees.cast(value, in_target.native)
        return self.functions.as_text(value, column.type) if in_target.type == TEXT else value

    def inserts(self, write: Write) -> dict[str, Node]:
        values = {}
        for column in write.columns:
            value, in_target = self.stored(write, column), write.layout.columns[column.name]
            if column.lacked_as and in_target.default:
                value = case((self._lacks(column.lacked_as), trees.raw(in_target.default)), default=value)
            values[in_target.name] = value
        return values

    def updates(self, write: Write) -> dict[str, Node]:
        values = {}
        # With nothing but the key to write, setting it again still counts the row as written.
        for column in [
            column for column in write.columns if column.name not in self.plan.key
        ] or write.columns:
            value = self.stored(write, column)
            if column.lacked_as:
                value = case(
                    (self._lacks(column.lacked_as), self.in_target(write, column.name)), default=value
                )
            values[write.layout.columns[column.name].name] = value
        return values

    def same_key(self, write: Write, table: str = TARGET) -> Node:
        pairs = (
            (
                self.in_target(write, column.name, table),
                self.stored(write, column),
                write.layout.columns[column.name].type,
            )
            for column in write.columns
            if column.name in self.plan.key
        )
        return all_of(*(self.functions.same(*pair) for pair in pairs))

    def is_current(self, write: Write) -> Node | None:
        """The source's row is not before the target's by `order_by`, where NULL comes first."""
        older = self._is_older(write)
        return None if older is None else binary(older, "=", numeral(0))

    def _is_older(self, write: Write) -> Node | None:
        branches = []
        for by in self.plan.order_by:
            if by.column in write.layout.columns:
                datatype = self.plan.types[by.column]
                mine, theirs = self.sql.column(by.column, SOURCE), self.in_target(write, by.column)
                if write.layout.columns[by.column].type == TEXT and not datatype.is_text:
                    theirs = self.expressions.conversions.try_cast(theirs, datatype)
                for first, second, verdict in ((mine, theirs, 1), (theirs, mine, 0)):
                    is_before = binary(
                        self.functions.sortable(first, datatype), ">" if by.descending else "<", second
                    )
                    branches.append(
                        (any_of(is_before, all_of(is_null(first), is_present(second))), numeral(verdict))
                    )
        return case(*branches[:-1], default=numeral(0)) if branches else None

    def is_wanted(self, write: Write) -> Node | None:
        """The target does not already hold a row that supersedes the source's."""
        if self.plan.replaces_all_rows or not write.target.write_mode.matches_keys:
            return None
        older = self._is_older(write) if write.target.write_mode.updates_rows else None
        if write.target.write_mode.updates_rows and older is None:
            return None
        superseding = all_of(self.same_key(write), None if older is None else binary(older, "=", numeral(1)))
        return negate(exists(trees.select([numeral(1)], f"{self.name(write)} AS {TARGET}", superseding)))

    def is_incoming(self, write: Write, table: str | None = SOURCE) -> Node | None:
        """The rows of `source` that are meant for this target."""
        conditions = [] if self.plan.picks_winners else [self._is_loadable(table)]
        if (
            self.plan.source.has_deliveries
            and write.target.write_mode.doubles_rows
            and len(self.plan.writes) > 1
        ):
            conditions.append(self._is_not_among("files_in_target", table))
        given = [condition for condition in conditions if condition is not None]
        return all_of(*given) if given else None

    def _is_loadable(self, table: str | None) -> Node | None:
        accepted = self.judge.is_accepted(table)
        return (
            all_of(accepted, self._is_not_among("failed_files", table))
            if self.plan.job.source.partial_load
            else accepted
        )

    def _is_not_among(self, placeholder: str, table: str | None) -> Node:
        bar, number = self.sql.text("|"), self.functions.as_text(self.sql.column(FILE_NUMBER, table), INTEGER)
        return negate(
            self.functions.contains(
                self.sql.placeholder(placeholder), self.functions.concat(bar, number, bar)
            )
        )

    def _lacks(self, source_column: str) -> Node:
        return self.functions.contains(
            self.sql.column(LACKS, SOURCE), self.sql.text(spell_lacks([source_column]))
        )

    def _count(self, write: Write) -> Statement | None:
        is_wanted = self.is_wanted(write)
        if is_wanted is None and not self.plan.picks_winners:
            return None
        files = [self.sql.column(FILE_NUMBER, SOURCE)] if self.plan.source.has_deliveries else []
        columns = [
            *(self.sql.alias(file, "file_number") for file in files),
            self.sql.alias(self.functions.count(STAR), "loaded"),
        ]
        conditions = [*filter(None, (self.is_incoming(write), is_wanted))]
        query = trees.select(columns, self.source, all_of(*conditions) if conditions else None, files)
        return self.sql.selection(query, "The rows to write. The other good rows are superseded.")
