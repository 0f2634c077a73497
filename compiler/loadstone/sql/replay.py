"""Queries for the good rows that a replay must not write. Each gives their `file_number` and `line`."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from loadstone.core.datatypes import TEXT
from loadstone.plan.model import FILE, FILE_NUMBER, LINE, Plan, Write
from loadstone.sql.dialect import Dialect
from loadstone.sql.statement import Statement
from loadstone.sql.trees import (
    STAR,
    Node,
    all_of,
    any_of,
    binary,
    call,
    case,
    flag,
    is_null,
    negate,
    number,
    over,
    select,
)
from loadstone.sql.writes import SOURCE


class ReplaySql:
    def __init__(self, plan: Plan, dialect: Dialect) -> None:
        self._plan, self._sql, self._functions = plan, dialect.sql, dialect.functions
        self._writes = dialect.sql_of(plan)
        self._judge, self._judged = self._writes.judge, f"{self._writes.landing.judged} AS {SOURCE}"
        places = {"file_number": FILE_NUMBER, "line": LINE}
        self._place = [
            self._sql.alias(self._sql.column(column, SOURCE), name) for name, column in places.items()
        ]

    def undecided(self, write: Write) -> Statement:
        """The target has their key, and nothing tells which row is the later."""
        sql, writes, layout, doubts = self._sql, self._writes, write.layout, []
        if branches := writes.by_order(write, without=layout.added):
            doubts.append(binary(case(*((test, 0) for test, _ in branches), default=1), "=", 1))
        if self._plan.compares_files(write) and FILE not in layout.added:
            theirs = writes.in_target(write, FILE)
            is_same_name = self._functions.same(sql.column(FILE, SOURCE), theirs, TEXT)
            doubts.append(any_of(is_null(theirs), all_of(is_same_name, self._is_unplaced())))
        joined = f"{self._judged}\nJOIN {writes.aliased(write)}\n  ON {sql.print(writes.same_key(write))}"
        return sql.selection(select(self._place, joined, self._is_good(*doubts)))

    def rivals(self) -> Statement:
        """They share their key with another good row, and one of them is from an `unplaced` file."""
        sql, plan = self._sql, self._plan
        key = [
            part
            for name in plan.key
            for part in self._functions.identity(sql.column(name, SOURCE), plan.types[name])
        ]
        copies = sql.alias(over(self._functions.count(STAR), key), "copies")
        doubts = sql.alias(over(call("MAX", flag(self._is_unplaced())), key), "doubts")
        counted = sql.subquery(select([*self._place, copies, doubts], self._judged, self._is_good()))
        is_rival = all_of(binary(sql.column("copies"), ">", 1), binary(sql.column("doubts"), "=", 1))
        return sql.selection(select([STAR], f"{counted} AS counted", is_rival))

    def in_filled_partitions(self, write: Write) -> Statement:
        """The target has rows in their partition, which is given too."""
        writes = self._writes
        values = {c.name: writes.stored(write, c) for c in write.columns if c.name in write.partition_by}
        is_filled = self._sql.exists(select([number(1)], writes.aliased(write), writes.holds(write, values)))
        return self._sql.selection(
            select([*self._place, *self._partition(write)], self._judged, self._is_good(is_filled))
        )

    def partitions(self, write: Write) -> Statement:
        """Those that occur among the good rows."""
        columns = self._partition(write)
        return self._sql.selection(select(columns, self._judged, self._is_good(), distinct=True))

    def _partition(self, write: Write) -> list[Node]:
        sql, functions, types = self._sql, self._functions, self._plan.types
        texts = (functions.as_text(sql.column(name, SOURCE), types[name]) for name in write.partition_by)
        return [sql.alias(functions.identity(text, TEXT)[0], f"part_{at}") for at, text in enumerate(texts)]

    def _is_unplaced(self) -> Node:
        return negate(self._writes.is_not_among("unplaced", SOURCE))

    def _is_good(self, *tests: Node) -> Node | None:
        given = [test for test in (self._judge.is_accepted(SOURCE), *tests) if test is not None]
        return all_of(*given) if given else None


def partition_of(row: Mapping[str, Any]) -> str:
    """A digest, as the ledger keeps no value."""
    values = [value for name, value in row.items() if name.startswith("part_")]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]
