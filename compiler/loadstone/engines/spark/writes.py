"""The write modes on Spark. Each is one statement, as only one statement is all or nothing."""

from dataclasses import replace

from loadstone.core.datatypes import Kind
from loadstone.core.errors import listing
from loadstone.engines.spark.generator import PARQUET
from loadstone.model import modes
from loadstone.plan.model import FILE, LINE, RESOLVED_BY, RUN, Write
from loadstone.sql.expressions import not_true
from loadstone.sql.generator import UnsupportedError, indent
from loadstone.sql.statement import RUN_ID, Statement
from loadstone.sql.trees import NULL, STAR, Node, all_of, binary, call, is_in, negate, number, raw, select
from loadstone.sql.writes import RESOLVING, SOURCE, TARGET, Audit, Changes, TargetWrites, WriteSql

_OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"

_IS_GOOD = "_is_good"
_MUST_STAY = "The rows that must stay."
_READ_BACK_AS_NULL = ("", "__HIVE_DEFAULT_PARTITION__")


class SparkWrites(WriteSql):
    default_format: str

    def completed(self, write: Write, writes: TargetWrites) -> TargetWrites:
        if writes.audit:  # It is made of other writes.
            return writes
        if self.plan.write_mode.deletes_missing_keys:
            source = f"{self.landing.judged} AS {SOURCE}"
            is_missing = self.sql.no_row(source, all_of(self.same_key(write), self.judge.is_kept(SOURCE)))
            writes = replace(
                writes, count_deleted=self.count_rows(self.aliased(write), is_missing, "The rows to delete.")
            )
        return replace(writes, clear=[*self._guards(write), *writes.clear], audit=self._audit(write))

    def remove(
        self, write: Write, keys: str, comment: str, mark: tuple[str, Node] | None = None
    ) -> Statement:
        """Delta takes no subquery in a DELETE or an UPDATE."""
        sql = self.sql
        action = (
            f"UPDATE SET {sql.name(write.layout.columns[mark[0]].name)} = {sql.print(mark[1])}"
            if mark
            else "DELETE"
        )
        return sql.statement(
            "when_matched",
            comment,
            table=self.name(write),
            source=keys,
            on=sql.print(self.same_key(write)),
            only=None,
            action=action,
        )

    def refuse_unsupported(self, write: Write) -> None:
        mode, is_parquet = write.target.write_mode, (write.target.format or self.default_format) == PARQUET
        if is_parquet and self.plan.job.replaces_files:
            message = "a Parquet table cannot delete single rows, which `on_change: replace` needs"
            raise UnsupportedError(message, "set `format: delta` on this target")
        if is_parquet and (mode.updates_rows or write.where):
            what = f"`mode: {mode.name}`" if mode.updates_rows else "`where`"
            raise UnsupportedError(
                f"a Parquet table cannot change single rows, which {what} needs",
                "set `format: delta` on this target, or use `insert_new` or `partition_by`",
            )
        if any(self.plan.types[name].kind is Kind.VARIANT for name in write.partition_by):
            raise UnsupportedError("spark cannot partition by a variant", "partition by a value inside it")
        if write.partition_by and not write.layout.exists and len(write.partition_by) == len(write.columns):
            raise UnsupportedError("spark cannot partition a table by all its columns", "use `where`")

    def _guards(self, write: Write) -> list[Statement]:
        guards = []
        for column in write.columns:
            in_target = write.layout.columns[column.name]
            if in_target.type.is_text and (in_target.is_partition or column.name in write.partition_by):
                message = (
                    f"the partition column {column.name} holds an empty text, which Spark would store as "
                    'NULL. Add "" to source.null_values, or reject it with a check'
                )
                is_lost = is_in(self.stored(write, column), map(self.sql.text, _READ_BACK_AS_NULL))
                # The message depends on the row, so that no planner raises it ahead of the filter.
                text = self.functions.concat(
                    self.expressions.in_pieces(message), call("LEFT", self.stored(write, column), number(0))
                )
                query = select([call("RAISE_ERROR", text)], self.source, self.is_incoming(write, is_lost))
                guards.append(self.sql.selection(query, "A partition's name cannot keep an empty text."))
        return guards

    def resolve_rejects(self) -> Statement:
        """Delta takes no subquery in an UPDATE."""
        sql, job = self.sql, self.plan.job
        lines = select(map(sql.column, (FILE, LINE)), self.landing.judged, distinct=True)
        # After a stop it is sent again, when this run's own rejects may be there.
        is_earlier = binary(sql.column(RUN, TARGET), "<>", sql.text(RUN_ID))
        return sql.statement(
            "when_matched",
            RESOLVING,
            table=sql.table(job.reject_table),
            source=sql.subquery(lines),
            on=sql.print(self.same_line(TARGET)),
            only=sql.print(
                all_of(
                    self.lots.is_open(job.all_names, TARGET),
                    is_earlier,
                    negate(self.lots.is_among("spared", TARGET)),
                )
            ),
            action=f"UPDATE SET {sql.name(RESOLVED_BY)} = {sql.print(sql.text(RUN_ID))}",
        )

    def overwrite(self, write: Write) -> Changes:
        mode = Statement(f"SET {_OVERWRITE_MODE} = STATIC", "Replace every partition.")
        return [mode], [self._overwrite(write, "Replace the target's rows.", [])]

    def overwrite_partitions(self, write: Write) -> Changes:
        names = [write.layout.columns[name].name for name in write.partition_by]
        if write.layout.exists:
            own = [column.name for column in write.layout.existing if column.is_partition]
            if set(own) != set(names):
                raise UnsupportedError(
                    f"spark replaces a table's own partitions, and those of {write.target.table} are by "
                    f"{listing(own) or 'no column'}, not {listing(names)}",
                    "name the same columns in `partition_by`, or use `where`",
                )
            names = own
        mode = Statement(f"SET {_OVERWRITE_MODE} = DYNAMIC", "Leave the other partitions alone.")
        return [mode], [self._overwrite(write, "Replace the partitions that occur in the good rows.", names)]

    def _overwrite(self, write: Write, comment: str, partition_by: list[str]) -> Statement:
        names = [*map(self.sql.name, partition_by)]
        return self.insert_rows(write, comment, template="insert_overwrite", partition_by=names)

    def overwrite_where(self, write: Write) -> Changes:
        # REPLACE WHERE takes no list of columns: it needs all of them, in the table's order.
        defaults = {c.name: raw(c.default) if c.default else NULL for c in write.layout.existing}
        values = (self.sql.alias(value, name) for name, value in (defaults | self.inserts(write)).items())
        statement = self.sql.statement(
            "replace_where",
            "Replace the rows that match.",
            table=self.name(write),
            where=self.sql.print(self.where(write)),
            query=self.sql.print(select(values, self.source, self.is_incoming(write))),
        )
        return [], [statement]

    def merge_and_delete(self, write: Write) -> Changes:
        column, key = self.sql.column, self.plan.key
        keys = select(map(column, key), self.landing.judged, self.judge.is_kept(), distinct=True)
        marked = [STAR, self.sql.alias(raw("TRUE"), _IS_GOOD)]
        statement = self.sql.statement(
            "merge_and_delete",
            "Update, add and delete keys. A rejected row's key is not lacking, so it stays as it is.",
            keys=self.sql.print(keys),
            good=self.sql.print(select(marked, self.table, self.is_incoming(write, table=None))),
            key=[*map(self.sql.name, key)],
            is_good=self.sql.print(column(_IS_GOOD, SOURCE)),
            **self.merge_parts(write),
        )
        return [], [statement]

    def _audit(self, write: Write) -> Audit:
        mode = self.plan.mode_of(write.target)
        # For each mode: the rows that must stay, and those to count after the write.
        kept, held = {
            modes.Append: (self._size, self._size),
            modes.Overwrite: (None, self._size),
            modes.OverwritePartitions: (self._other_partitions, self._size),
            modes.OverwriteWhere: (self._outside_where, self._size),
            modes.Merge: (None, self._merged_rows),
            modes.MergeAndDelete: (None, self._merged_rows),
            modes.InsertNew: (self._size, self._size),
        }[type(mode)]
        return Audit(self._size(write), kept(write) if kept else None, held(write), not mode.doubles_rows)

    def _size(self, write: Write) -> Statement:
        return self.count_rows(
            self.aliased(write), None, "Spark reports no rows written, so count the target's."
        )

    def _outside_where(self, write: Write) -> Statement:
        return self.count_rows(self.aliased(write), not_true(self.where(write)), _MUST_STAY)

    def _other_partitions(self, write: Write) -> Statement:
        partitions = indent(self.sql.print(self.partitions(write)))
        same = self.sql.print(self.in_partition(write, "incoming"))
        others = f"{self.aliased(write)}\nLEFT ANTI JOIN (\n  {partitions}\n) AS incoming\n  ON {same}"
        return self.count_rows(others, None, _MUST_STAY)

    def _merged_rows(self, write: Write) -> Statement:
        updates, layout = self.updates(write), write.layout.columns
        values = {name: updates[column.name] for name, column in layout.items() if column.name in updates}
        same = f"{self.sql.print(self.same_key(write))}\nAND {self.sql.print(self.holds(write, values))}"
        joined = f"{self.source}\nLEFT SEMI JOIN {self.aliased(write)}\n  ON {indent(same)}"
        comment = "The good rows that the target now holds as they are."
        return self.count_rows(joined, self.is_incoming(write), comment)


def writes_for(table_format: str) -> type[SparkWrites]:
    class Writes(SparkWrites):
        default_format = table_format

    return Writes
