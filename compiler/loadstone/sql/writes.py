"""Spells each statement that changes a target. An engine overrides those that it spells differently."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from loadstone.core.datatypes import INTEGER, TEXT, TIMESTAMP, DataType
from loadstone.plan.model import (
    DELETES,
    ERRORS,
    FILE,
    FILE_NUMBER,
    LACKS,
    LINE,
    RANK,
    RAW,
    RESOLVED_BY,
    RUN,
    PlannedColumn,
    Write,
)
from loadstone.plan.operations import Constant
from loadstone.schema.model import PROVENANCE
from loadstone.schema.targets import ExistingTable
from loadstone.sql import trees
from loadstone.sql.judge import JudgeSql
from loadstone.sql.landing import LandingSql, spell_lacks
from loadstone.sql.lots import LotSql
from loadstone.sql.named import is_earlier_file
from loadstone.sql.statement import RUN_ID, Statement
from loadstone.sql.tables import TableSql
from loadstone.sql.trees import STAR, Node, all_of, any_of, binary, case, is_null, is_present, negate
from loadstone.sql.trees import number as numeral

SOURCE, TARGET = "source", "target"  # aliases
MERGING = "Update the keys that the target has, and add the others."
RESOLVING = "Close the rejects that were judged again. Those that still fail are written anew."

Changes = tuple[list[Statement], list[Statement]]  # the `clear` and `write` of a `TargetWrites`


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
    clear: list[Statement]
    write: list[Statement]  # their row counts add up to the rows `written`, or else `loaded`
    audit: Audit | None = None
    replace: Statement | None = None  # deletes the earlier rows of changed files
    count_deleted: Statement | None = None  # where `clear` does not tell those `rows`
    log: "LogWrites | None" = None
    stage: Sequence[Statement] = ()
    work_tables: Sequence[str] = ()  # that `stage` makes


@dataclass(frozen=True)
class LogWrites:
    """For a target's change log."""

    reset: Sequence[Statement]  # before the target is created
    create: Sequence[Statement]
    alter: Sequence[Statement]  # they depend on the day's tables
    write: Sequence[Statement]


class WriteSql:
    has_exact_distinct = True  # else DISTINCT may take two texts for one

    def __init__(self, judge: JudgeSql, landing: LandingSql, tables: TableSql) -> None:
        self.tables = tables
        self.plan = judge.plan
        self.judge = judge
        self.landing = landing
        self.expressions = judge.expressions
        self.sql = judge.sql
        self.functions = judge.functions
        self.lots = LotSql(self.functions)
        self.table = landing.winners if self.plan.picks_winners else landing.judged
        # A test, and the columns that a matched row is known to have already where it holds.
        self.unchanged: tuple[Node, Sequence[str]] | None = None

    def rejects(self, *, closes: bool) -> Statement:
        plan, column = self.plan, self.sql.column
        values = {planned.name: self.judge.shown(planned) for planned in plan.columns}
        values |= {"_run_id": self.sql.text(RUN_ID), "_job": self.sql.text(plan.job.name)}
        if plan.names_lines:
            values |= {FILE: self.judge.kept(FILE), LINE: column(LINE), RAW: self.judge.kept(RAW)}
        values[ERRORS] = column(ERRORS)
        if plan.verdict.warnings and closes:  # A flagged row is loaded, so it is never open.
            is_flagged, run_id = self.judge.is_accepted(), self.sql.text(RUN_ID)
            values[RESOLVED_BY] = run_id if is_flagged is None else trees.when(is_flagged, run_id)
        existing = ExistingTable(plan.schema.rejects or ()).columns
        names = [existing[name].name if name in existing else name for name in values]
        given, own = [*values.values()], len(plan.columns)
        end = len(given) - (RESOLVED_BY in values)
        rows = [*self.judge.laid_out(given[:own]), self.sql.row(given[own:end]), *given[end:]]
        query = trees.select(rows, self.landing.judged, is_present(column(ERRORS)), stacked=True)
        closing = " If a file is read again, close its earlier rejects." if closes else ""
        comment = f"Keep each rejected or flagged row.{closing}"
        return self.insert(self.sql.table(plan.job.reject_table), names, query, comment)

    def resolve_rejects(self) -> Statement:
        sql, job = self.sql, self.plan.job
        table = sql.table(job.reject_table)
        is_judged = sql.exists(
            trees.select([numeral(1)], f"{self.landing.judged} AS {SOURCE}", self.same_line(table))
        )
        return sql.statement(
            "update",
            RESOLVING,
            table=table,
            column=sql.name(RESOLVED_BY),
            value=sql.print(sql.text(RUN_ID)),
            where=sql.print(
                all_of(self.lots.is_open(job.all_names), negate(self.lots.is_among("spared")), is_judged)
            ),
        )

    def same_line(self, table: str) -> Node:
        column = self.sql.column
        return all_of(
            self.functions.same(column(FILE, table), column(FILE, SOURCE), TEXT),
            binary(column(LINE, table), "=", column(LINE, SOURCE)),
        )

    def winners(self) -> list[Statement]:
        plan = self.plan
        if not plan.picks_winners:
            return []
        comment = f"The last good row of each key{' at each moment' if plan.moment else ''} wins."
        return [self.landing.create(self.landing.winners, self.sql.query([], self.last_rows()), comment)]

    def last_rows(self, only: Node | None = None) -> Node:
        """Of each key, the last good row that meets `only`."""
        plan, column, order = self.plan, self.sql.column, []
        for by in plan.order_by:
            value = self.functions.sortable(column(by.column), plan.types[by.column])
            order += self.functions.nulls_last(value, descending=not by.descending)
        delivery = [FILE_NUMBER] if plan.source.has_deliveries else []
        places = [*delivery, *([LINE] if plan.source.has_lines else []), *plan.positions]
        order += [self.sql.phrase("{} DESC", column(name)) for name in places]
        identity = [*plan.key, *filter(None, [plan.moment])]
        order = order if not plan.moment else order[-len(places) :] if places else [column(plan.moment)]
        keys = [part for name in identity for part in self.functions.identity(column(name), plan.types[name])]
        names = [*delivery, *([FILE, LINE] if plan.keeps_lines else [])]
        names += [*([LACKS] if plan.landing.marks_lacking else []), *plan.types]
        names += [DELETES] if DELETES in plan.verdict.flags else []
        rank, is_good = trees.over(trees.call("ROW_NUMBER"), keys, order), self._is_loadable(None)
        return self.first_ranked(names, rank, is_good if only is None else all_of(is_good, only))

    def first_ranked(self, names: Sequence[str], rank: Node, where: Node | None) -> Node:
        """The judged rows of rank 1, with at least these columns. A good row's others are small, or NULL."""
        ranked = trees.select(
            [*self.passed_on(names), self.sql.alias(rank, RANK)], self.landing.judged, where
        )
        return trees.select(
            [STAR], f"{self.sql.subquery(ranked)} AS ranked", binary(self.sql.column(RANK), "=", 1)
        )

    def passed_on(self, names: Sequence[str]) -> list[Node]:
        return [STAR]

    def refuse_unsupported(self, write: Write) -> None:
        pass

    def completed(self, write: Write, writes: TargetWrites) -> TargetWrites:
        """With what the engine needs beside a mode's own statements."""
        return writes

    def merged(self, write: Write) -> TargetWrites:
        return TargetWrites(self.count(write, self.is_not_superseded(write)), [], self.merge(write))

    def overwrite(self, write: Write) -> Changes:
        clear = self.sql.statement("delete", "Empty the target.", table=self.name(write), where=None)
        return [clear], [self.insert_rows(write)]

    def overwrite_partitions(self, write: Write) -> Changes:
        clear = self.sql.statement(
            "delete_partitions",
            "Empty only the partitions that occur among the good rows.",
            table=self.name(write),
            partitions=self.sql.print(self.partitions(write)),
            condition=self.sql.print(self.in_partition(write, "partitions", self.deleted_alias(write))),
        )
        return [clear], [self.insert_rows(write)]

    def overwrite_where(self, write: Write) -> Changes:
        comment, where = "Delete the rows that this job replaces.", self.sql.print(self.where(write))
        clear = self.sql.statement("delete", comment, table=self.name(write), where=where)
        return [clear], [self.insert_rows(write)]

    def remove(
        self, write: Write, keys: str, comment: str, mark: tuple[str, Node] | None = None
    ) -> Statement:
        """Deletes the rows that have a key of `keys`, a table or subquery. Or it sets a `mark`."""
        sql, alias = self.sql, self.name(write) if mark else self.deleted_alias(write)
        is_listed = sql.print(
            sql.exists(trees.select([numeral(1)], f"{keys} AS {SOURCE}", self.same_key(write, alias)))
        )
        if mark is None:
            return sql.statement("delete_missing", comment, table=self.name(write), condition=is_listed)
        column, value = sql.name(write.layout.columns[mark[0]].name), sql.print(mark[1])
        return sql.statement(
            "update", comment, table=self.name(write), column=column, value=value, where=is_listed
        )

    def merge(self, write: Write) -> list[Statement]:
        incoming = self.is_incoming(write, table=None)
        source = (
            self.table if incoming is None else self.sql.subquery(trees.select([STAR], self.table, incoming))
        )
        return [self.sql.statement("merge", MERGING, source=source, **self.merge_parts(write))]

    def merge_and_delete(self, write: Write) -> Changes:
        is_present_key = all_of(self.same_key(write, self.deleted_alias(write)), self.judge.is_kept(SOURCE))
        is_missing = self.sql.print(self.sql.no_row(f"{self.landing.judged} AS {SOURCE}", is_present_key))
        comment = "Delete the keys that the source lacks. A rejected row's key is not lacking."
        clear = self.sql.statement("delete_missing", comment, table=self.name(write), condition=is_missing)
        return [clear], self.merge(write)

    def merge_parts(self, write: Write) -> dict[str, Any]:
        """What every template of a MERGE takes."""
        is_current, inserts = self.is_current(write), self.inserts(write)
        return {
            "table": self.name(write),
            "same_key": self.sql.print(self.same_key(write)),
            "is_current": None if is_current is None else self.sql.print(is_current),
            "updates": self.assignments(write),
            "lesser": None,
            "columns": [*map(self.sql.name, inserts)],
            "values": [*map(self.sql.print, inserts.values())],
        }

    def assignments(self, write: Write) -> list[tuple[str, str]]:
        return [(self.sql.name(name), self.sql.print(value)) for name, value in self.updates(write).items()]

    def insert_rows(
        self,
        write: Write,
        comment: str = "Add the good rows.",
        only: Node | None = None,
        template: str = "insert",
        **parts: Any,
    ) -> Statement:
        values = self.inserts(write)
        query = trees.select(values.values(), self.source, self.is_incoming(write, only))
        return self.insert(self.name(write), list(values), query, comment, template, **parts)

    def count(self, write: Write, only: Node | None = None) -> Statement | None:
        """The rows that the writes must report. None where those are just the accepted rows."""
        if only is None and not self.plan.picks_winners:
            return None
        files = [self.sql.column(FILE_NUMBER, SOURCE)] if self.plan.source.has_deliveries else []
        columns = [
            *(self.sql.alias(file, "file_number") for file in files),
            self.sql.alias(self.functions.count(STAR), "loaded"),
        ]
        comment, incoming = (
            "The rows to write. The other good rows are superseded.",
            self.is_incoming(write, only),
        )
        if incoming is not None:
            return self.sql.selection(trees.select(columns, self.source, incoming, files), comment)
        return self.expressions.calls.query(
            "count_winners" if files else "count_winners_of_table",
            comment,
            lambda table: trees.select(columns, f"{table} AS {SOURCE}", None, files),
            self.table,
        )

    def insert(
        self, table: str, names: list[str], query: Node, comment: str, template: str = "insert", **parts: Any
    ) -> Statement:
        columns, rows = [*map(self.sql.name, names)], self.sql.print(query)
        return self.sql.statement(template, comment, table=table, columns=columns, query=rows, **parts)

    def name(self, write: Write) -> str:
        return self.sql.table(write.target.table)

    def aliased(self, write: Write) -> str:
        return f"{self.name(write)} AS {TARGET}"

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

    def as_planned(self, write: Write, name: str, stored: Node | None = None) -> Node:
        """The target's value, or one that is `stored`, in a form that compares with its logical type."""
        return stored or self.in_target(write, name)

    def inserts(self, write: Write) -> dict[str, Node]:
        values = {}
        for column in write.columns:
            value, in_target = self.stored(write, column), write.layout.columns[column.name]
            if column.lacked_as and in_target.default:
                value = case((self.lacks(column.lacked_as), trees.raw(in_target.default)), default=value)
            values[in_target.name] = value
        return values | self._provenance(write)

    def _provenance(self, write: Write) -> dict[str, Node]:
        if not write.target.provenance:
            return {}
        sql, columns = self.sql, write.layout.columns
        values = {
            name: sql.column(name, SOURCE)
            if self.plan.names_lines
            else sql.constant(Constant(None, PROVENANCE[name]))
            for name in (FILE, LINE)
        }
        values[RUN] = sql.text(RUN_ID)
        values["_loaded_at"] = self.now()
        return {columns[name].name: value for name, value in values.items()}

    def now(self, datatype: DataType = TIMESTAMP) -> Node:
        """When the job began. Sessions are in UTC."""
        return trees.cast(self.sql.placeholder("loaded_at"), self.sql.type_name(datatype))

    def count_rows(self, source: str, where: Node | None, comment: str) -> Statement:
        count = self.sql.alias(self.functions.count(STAR), "rows")
        return self.sql.selection(trees.select([count], source, where), comment)

    def updates(self, write: Write) -> dict[str, Node]:
        values = {}
        # With nothing but the key to write, setting it again still counts the row as written.
        for column in [
            column for column in write.columns if column.name not in self.plan.key
        ] or write.columns:
            value = self.stored(write, column)
            if column.lacked_as:
                value = case(
                    (self.lacks(column.lacked_as), self.in_target(write, column.name)), default=value
                )
            values[write.layout.columns[column.name].name] = value
        return values | self._provenance(write)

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

    def where(self, write: Write) -> Node:
        assert write.where is not None
        return self.expressions.user_sql(write.where, is_value=False)

    def partitions(self, write: Write) -> Node:
        """The values of `partition_by` that occur among the good rows."""
        columns = (column for column in write.columns if column.name in write.partition_by)
        values = (self.sql.alias(self.stored(write, column), column.name) for column in columns)
        return trees.select(values, self.source, self.is_incoming(write), distinct=self.has_exact_distinct)

    def in_partition(self, write: Write, partitions: str, table: str = TARGET) -> Node:
        names = (column.name for column in write.columns if column.name in write.partition_by)
        return self.holds(write, {name: self.sql.column(name, partitions) for name in names}, table)

    def holds(self, write: Write, values: dict[str, Node], table: str = TARGET) -> Node:
        """The target's row has these values."""
        same, columns = self.functions.same_or_both_null, write.layout.columns
        return all_of(
            *(
                same(self.in_target(write, name, table), value, columns[name].type)
                for name, value in values.items()
            )
        )

    def is_current(self, write: Write) -> Node | None:
        """The source's row is not before the target's: by `order_by`, with NULL first, then by file."""
        older = self._is_older(write)
        return None if older is None else binary(older, "=", numeral(0))

    def _is_older(self, write: Write) -> Node | None:
        """1 or 0."""
        branches = self.by_order(write)
        if not self.plan.compares_files(write):
            return case(*branches[:-1], default=numeral(0)) if branches else None
        sql, functions = self.sql, self.functions
        mine, theirs = sql.column(FILE, SOURCE), self.in_target(write, FILE)
        if self.plan.is_replay:  # In a run, a file that is read again is later than its earlier self.
            is_current = negate(self.lots.is_among("outdated", TARGET))
            is_above = binary(sql.column(LINE, SOURCE), "<", self.in_target(write, LINE))
            branches.append((all_of(functions.same(mine, theirs, TEXT), is_above, is_current), numeral(1)))
        by_file = self.expressions.calls(
            is_earlier_file(functions), mine, theirs, sql.placeholder("file_order")
        )
        return case(*branches, default=by_file) if branches else by_file

    def by_order(self, write: Write, without: Sequence[str] = ()) -> list[tuple[Node, Node]]:
        """Tests that give 1 where the source's row is the earlier, and 0 where the target's is."""
        branches = []
        for by in self.plan.order_by:
            if by.column in write.layout.columns and by.column not in without:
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
        return branches

    def is_new(self, write: Write) -> Node:
        """The target lacks the source row's key."""
        return self.sql.no_row(self.aliased(write), self.same_key(write))

    def is_not_superseded(self, write: Write, among: Node | None = None) -> Node | None:
        """The target holds no row of this key that is later. None where there is no order."""
        older = self._is_older(write)
        if older is None:
            return None
        return self.sql.no_row(
            self.aliased(write), all_of(self.same_key(write), among, binary(older, "=", numeral(1)))
        )

    def is_incoming(
        self, write: Write, only: Node | None = None, *, table: str | None = SOURCE
    ) -> Node | None:
        """The rows of `source` that are meant for this target, and that meet `only`."""
        plan = self.plan
        conditions = [] if plan.picks_winners else [self._is_loadable(table)]
        if plan.source.has_deliveries and write.target.write_mode.doubles_rows and len(plan.writes) > 1:
            conditions.append(self.is_not_among("files_in_target", table))
        given = [condition for condition in (*conditions, only) if condition is not None]
        return all_of(*given) if given else None

    def _is_loadable(self, table: str | None) -> Node | None:
        accepted = self.judge.is_accepted(table)
        return (
            all_of(accepted, self.is_not_among("failed_files", table))
            if self.plan.job.source.partial_load
            else accepted
        )

    def is_not_among(self, placeholder: str, table: str | None) -> Node:
        bar, number = self.sql.text("|"), self.functions.as_text(self.sql.column(FILE_NUMBER, table), INTEGER)
        return negate(
            self.functions.contains(
                self.sql.placeholder(placeholder), self.functions.concat(bar, number, bar)
            )
        )

    def lacks(self, source_column: str) -> Node:
        return self.functions.contains(
            self.sql.column(LACKS, SOURCE), self.sql.text(spell_lacks([source_column]))
        )
