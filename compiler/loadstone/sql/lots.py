"""Statements about the rows that one run took from one file, in a target or a reject table."""

from collections.abc import Iterable
from typing import NamedTuple

from loadstone.core.datatypes import TEXT
from loadstone.core.names import TableName
from loadstone.model.job import Job
from loadstone.plan.model import FILE, RESOLVED_BY, RUN
from loadstone.sql.functions import Functions
from loadstone.sql.statement import RUN_ID, Statement
from loadstone.sql.trees import NULL, STAR, Node, all_of, binary, call, is_null, raw, select

APART = "//"  # between the names in a list of files. No path holds it


class Lot(NamedTuple):
    """The rows that one run took from one file."""

    run_id: str
    file: str  # empty for a table or query

    def __str__(self) -> str:
        return f"{self.run_id} {self.file}"


def listed(lots: Iterable[Lot]) -> list[dict[str, str]]:
    """The rows to bind to a statement about some lots of a target."""
    return [{"lot": str(lot)} for lot in lots]


def listed_rejects(lots: Iterable[Lot], job: Job) -> list[dict[str, str]]:
    """The same for a reject table, which jobs may share. It has each lot under one of the job's names."""
    return [{"lot": f"{name} {lot}"} for lot in lots for name in job.all_names]


def spell_list(items: Iterable[object]) -> str:
    return APART + "".join(f"{item}{APART}" for item in items)


class LotSql:
    def __init__(self, functions: Functions) -> None:
        self.sql, self.functions = functions.sql, functions

    def lot(self, table: str | None = None) -> Node:
        """A row's, spelled as `Lot` spells it."""
        sql = self.sql
        file = call("COALESCE", sql.column(FILE, table), sql.text(""))
        return self.functions.concat(sql.column(RUN, table), sql.text(" "), file)

    def count(self, table: TableName, where: Node | None = None) -> Statement:
        """The `run_id`, `file` and `rows` of each lot."""
        sql, run = self.sql, self.sql.column(RUN)
        file, *exact = self.functions.identity(sql.column(FILE), TEXT)
        columns = {"run_id": run, "file": file, "rows": self.functions.count(STAR)}
        named = (sql.alias(value, name) for name, value in columns.items())
        return sql.selection(select(named, sql.table(table), where, [run, file, *exact]))

    def delete(self, table: TableName, comment: str) -> Statement:
        where = self.sql.print(self._is_listed(self.lot()))
        return self.sql.statement("delete", comment, table=self.sql.table(table), where=where)

    def is_open(self, jobs: Iterable[str], table: str | None = None) -> Node:
        return all_of(self._is_of(jobs, table), is_null(self.sql.column(RESOLVED_BY, table)))

    def is_among(self, placeholder: str, table: str | None = None) -> Node:
        """The row's lot is in a list that `spell_list` has made."""
        apart = self.sql.text(APART)
        return self.functions.contains(
            self.sql.placeholder(placeholder), self.functions.concat(apart, self.lot(table), apart)
        )

    def was_closed_by(self, jobs: Iterable[str], run_id: str) -> Node:
        return all_of(self._is_of(jobs), self._is_closed_by(run_id))

    def _is_closed_by(self, run_id: str) -> Node:
        return binary(self.sql.column(RESOLVED_BY), "=", self.sql.text(run_id))

    def close(self, table: TableName) -> Statement:
        """The statement before it says what it is for."""
        return self._resolve(table, self.sql.text(RUN_ID), is_null(self.sql.column(RESOLVED_BY)), "")

    def reopen(self, table: TableName, run_id: str) -> Statement:
        return self._resolve(table, NULL, self._is_closed_by(run_id), "Open what that run had closed.")

    def _resolve(self, table: TableName, value: Node, where: Node, comment: str) -> Statement:
        sql = self.sql
        lot = self.functions.concat(sql.column("_job"), sql.text(" "), self.lot())
        return sql.statement(
            "update",
            comment,
            table=sql.table(table),
            column=sql.name(RESOLVED_BY),
            value=sql.print(value),
            where=f"{sql.print(where)} AND {sql.print(self._is_listed(lot))}",
        )

    def _is_of(self, jobs: Iterable[str], table: str | None = None) -> Node:
        return self.functions.one_of(self.sql.column("_job", table), [*map(self.sql.text, jobs)], TEXT)

    def _is_listed(self, lot: Node) -> Node:
        sql = self.sql
        choices = sql.render("choices", value=sql.print(sql.placeholder("lot")))
        return sql.phrase("{} IN ({})", self.functions.identity(lot, TEXT)[0], raw(choices))
