"""Counts of the rows that a full refresh would delete and not bring back."""

from collections.abc import Sequence

from loadstone.plan.model import DELETES, Plan, Write
from loadstone.schema.evolving import is_widening
from loadstone.schema.model import DELETED_AT, VALID_FROM, VALID_TO, TargetLayout, system_columns
from loadstone.sql.dialect import Dialect
from loadstone.sql.expressions import not_true
from loadstone.sql.generator import indent
from loadstone.sql.statement import Statement
from loadstone.sql.trees import STAR, Node, all_of, binary, cast, is_present, select
from loadstone.sql.writes import SOURCE, TARGET


class RefreshSql:
    def __init__(self, plan: Plan, dialect: Dialect) -> None:
        self._writes = dialect.sql_of(plan)
        self._expressions, self._judged = self._writes.expressions, self._writes.landing.judged
        self.sql, self.functions = dialect.sql, dialect.functions

    def held(self, write: Write) -> Statement:
        return self._rows(self._writes.name(write), None)

    def outside(self, write: Write) -> Statement:
        assert write.where is not None
        where = self._expressions.user_sql(write.where, is_value=False)
        return self._rows(self._writes.name(write), not_true(where))

    def past(self, write: Write) -> Statement | None:
        """The closed versions and softly deleted rows that the source cannot give again."""
        writes, layout, moment = self._writes, write.layout, self._writes.plan.moment
        end = next(
            (name for name in (VALID_TO, DELETED_AT) if name in layout.columns and name not in layout.added),
            None,
        )
        if end is None or end not in system_columns(write.target):
            return None
        is_past = is_present(writes.in_target(write, end))
        is_keyed = _incomparable(layout).isdisjoint(writes.plan.key)
        if moment and end == VALID_TO and is_keyed:
            start = writes.in_target(write, VALID_FROM)
            given = cast(self.sql.column(moment, SOURCE), self.sql.type_name(layout.columns[VALID_FROM].type))
            is_given = all_of(writes.same_key(write), binary(start, "=", given))
            is_lacked = self.sql.no_row(f"{self._judged} AS {SOURCE}", is_given)
            is_past = is_past if write.target.write_mode.deletes_missing_keys else is_lacked
        elif end == DELETED_AT and is_keyed and not write.target.write_mode.deletes_missing_keys:
            has_values = binary(self.sql.column(DELETES, SOURCE), "=", 0)
            is_given = all_of(writes.same_key(write), has_values)
            is_past = all_of(is_past, self.sql.no_row(f"{self._judged} AS {SOURCE}", is_given))
        return self._rows(writes.aliased(write), is_past)

    def lacking(self, write: Write, names: Sequence[str]) -> Statement:
        """The combinations of these columns that the target holds, and no row of the source, good or bad."""
        if not names or set(names) & _incomparable(write.layout):
            return self.held(write)
        held: list[Node] = []
        given: list[Node] = []
        for column in (column for column in write.columns if column.name in names):
            datatype = write.layout.columns[column.name].type
            held += self.functions.identity(self._writes.in_target(write, column.name), datatype)
            given += self.functions.identity(self._writes.stored(write, column), datatype)
        named = (self.sql.alias(value, f"value_{position}") for position, value in enumerate(held))
        difference = self.sql.phrase(
            "{}\nEXCEPT\n{}",
            select(named, f"{self._writes.name(write)} AS {TARGET}"),
            select(given, f"{self._judged} AS {SOURCE}"),
        )
        return self._rows(f"(\n  {indent(self.sql.print(difference))}\n) AS lacking", None)

    def _rows(self, source: str, where: Node | None) -> Statement:
        count = self.sql.alias(self.functions.count(STAR), "rows")
        return self.sql.selection(select([count], source, where), "What would a full refresh lose?")


def _incomparable(layout: TargetLayout) -> set[str]:
    """The columns whose values in the table cannot be held against the source's."""
    replaced = (
        name for name in layout.changed if not is_widening(layout.before(name), layout.columns[name].type)
    )
    return {*layout.added, *layout.retyped, *replaced}
