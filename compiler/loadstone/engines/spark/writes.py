"""The write modes on Spark. Each is one statement, as only one statement is all or nothing."""

from dataclasses import replace

from loadstone.core.datatypes import Kind
from loadstone.core.errors import listing
from loadstone.engines.spark.generator import PARQUET
from loadstone.plan.model import FILTERED, Write
from loadstone.sql.expressions import not_true
from loadstone.sql.generator import UnsupportedError, indent
from loadstone.sql.statement import Statement
from loadstone.sql.tables import in_rows
from loadstone.sql.trees import NULL, STAR, Node, all_of, binary, call, is_in, number, raw, select
from loadstone.sql.writes import SOURCE, TARGET, Audit, TargetWrites, WriteSql

_IS_GOOD = "_is_good"
_READ_BACK_AS_NULL = ("", "__HIVE_DEFAULT_PARTITION__")


class SparkWrites(WriteSql):
    default_format: str

    def target(self, write: Write) -> TargetWrites:
        self._refuse_by_format(write)
        if write.target.write_mode.deletes_missing_keys and not self.plan.replaces_all_rows:
            changes = TargetWrites(self._count(write), [], self.merge(write))
        else:
            changes = super().target(write)
        return replace(changes, clear=[*self._guards(write), *changes.clear], audit=self._audit(write))

    def _refuse_by_format(self, write: Write) -> None:
        target = write.target
        if (target.format or self.default_format) == PARQUET and (
            target.write_mode.updates_rows or write.where
        ):
            what = "`mode: merge`" if target.write_mode.updates_rows else "`where`"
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
                    self.sql.text(message), call("LEFT", self.stored(write, column), number(0))
                )
                query = select(
                    [call("RAISE_ERROR", text)], self.source, all_of(self.is_incoming(write), is_lost)
                )
                guards.append(self.sql.selection(query, "A partition's name cannot keep an empty text."))
        return guards

    def overwrite(self, write: Write) -> tuple[list[Statement], list[Statement]]:
        mode = self.sql.statement("overwrite_mode", "Replace every partition.", mode="STATIC")
        return [mode], [self._overwrite(write, "Replace the target's rows.", [])]

    def overwrite_partitions(self, write: Write) -> tuple[list[Statement], list[Statement]]:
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
        mode = self.sql.statement("overwrite_mode", "Leave the other partitions alone.", mode="DYNAMIC")
        return [mode], [self._overwrite(write, "Replace the partitions that occur in the good rows.", names)]

    def _overwrite(self, write: Write, comment: str, partition_by: list[str]) -> Statement:
        values = self.inserts(write)
        return self.sql.statement(
            "insert_overwrite",
            comment,
            table=self.name(write),
            partition_by=[*map(self.sql.name, partition_by)],
            columns=in_rows([*map(self.sql.name, values)]),
            query=self.sql.print(select(values.values(), self.source, self.is_incoming(write))),
        )

    def overwrite_where(self, write: Write, where: Node) -> tuple[list[Statement], list[Statement]]:
        # REPLACE WHERE takes no list of columns: it needs all of them, in the table's order.
        defaults = {c.name: raw(c.default) if c.default else NULL for c in write.layout.existing}
        values = (self.sql.alias(value, name) for name, value in (defaults | self.inserts(write)).items())
        statement = self.sql.statement(
            "replace_where",
            "Replace the rows that match.",
            table=self.name(write),
            where=self.sql.print(where),
            query=self.sql.print(select(values, self.source, self.is_incoming(write))),
        )
        return [], [statement]

    def merge(self, write: Write) -> list[Statement]:
        if not write.target.write_mode.deletes_missing_keys:
            return super().merge(write)
        column, is_current = self.sql.column, self.is_current(write)
        is_kept = binary(column(FILTERED), "=", number(0)) if FILTERED in self.plan.verdict.flags else None
        good = select(
            [STAR, self.sql.alias(raw("TRUE"), _IS_GOOD)], self.table, self.is_incoming(write, None)
        )
        inserts, updates = self.inserts(write), self.updates(write)
        statement = self.sql.statement(
            "merge_and_delete",
            "Update, add and delete keys. A rejected row's key is not lacking, so it stays as it is.",
            table=self.name(write),
            keys=self.sql.print(
                select(map(column, self.plan.key), self.landing.judged, is_kept, distinct=True)
            ),
            good=self.sql.print(good),
            key=[*map(self.sql.name, self.plan.key)],
            same_key=self.sql.print(self.same_key(write)),
            is_good=self.sql.print(column(_IS_GOOD, SOURCE)),
            is_current=None if is_current is None else self.sql.print(is_current),
            updates=[(self.sql.name(name), self.sql.print(value)) for name, value in updates.items()],
            columns=in_rows([*map(self.sql.name, inserts)]),
            values=in_rows([*map(self.sql.print, inserts.values())]),
        )
        return [statement]

    def _audit(self, write: Write) -> Audit:
        table = f"{self.name(write)} AS {TARGET}"
        size = self._rows(table, None, "Spark reports no rows written, so count the target's.")
        if self.plan.replaces_all_rows:
            return Audit(size, None, size, is_repeatable=True)
        if write.target.write_mode.updates_rows:
            return Audit(size, None, self._merged_rows(write), is_repeatable=True)
        if not write.target.write_mode.deletes_rows:
            return Audit(size, size, size, is_repeatable=not write.target.write_mode.doubles_rows)
        comment = "The rows that must stay."
        if write.where:
            where = self.expressions.user_sql(write.where, is_value=False)
            return Audit(size, self._rows(table, not_true(where), comment), size, is_repeatable=True)
        values = {c.name: self.stored(write, c) for c in write.columns if c.name in write.partition_by}
        partitions = self.partitions(write, [self.sql.alias(value, name) for name, value in values.items()])
        same = self._holds(write, {name: self.sql.column(name, "incoming") for name in values})
        others = (
            f"{table}\nLEFT ANTI JOIN (\n  {indent(self.sql.print(partitions))}\n) AS incoming\n  ON {same}"
        )
        return Audit(size, self._rows(others, None, comment), size, is_repeatable=True)

    def _merged_rows(self, write: Write) -> Statement:
        updates, layout = self.updates(write), write.layout.columns
        values = {name: updates[column.name] for name, column in layout.items() if column.name in updates}
        same = f"{self.sql.print(self.same_key(write))}\nAND {self._holds(write, values)}"
        joined = f"{self.source}\nLEFT SEMI JOIN {self.name(write)} AS {TARGET}\n  ON {indent(same)}"
        return self._rows(
            joined, self.is_incoming(write), "The good rows that the target now holds as they are."
        )

    def _holds(self, write: Write, values: dict[str, Node]) -> str:
        """The target's row has these values."""
        same = (
            self.functions.same_or_both_null(
                self.in_target(write, name), value, write.layout.columns[name].type
            )
            for name, value in values.items()
        )
        return self.sql.print(all_of(*same))

    def _rows(self, source: str, where: Node | None, comment: str) -> Statement:
        count = self.sql.alias(self.functions.count(STAR), "rows")
        return self.sql.selection(select([count], source, where), comment)


def writes_for(table_format: str) -> type[SparkWrites]:
    class Writes(SparkWrites):
        default_format = table_format

    return Writes
