"""Spark, which has no transaction across tables, and stores each as Delta or as Hive-style Parquet.

Here are its landing, its ledger and a dialect for each of those formats.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from loadstone.core.names import Exact, TableName
from loadstone.engines.base import Engine
from loadstone.engines.spark.conversions import SparkConversions
from loadstone.engines.spark.generator import DELTA, SparkFunctions, SparkGenerator
from loadstone.engines.spark.patterns import as_pattern
from loadstone.engines.spark.profile import SparkProfile
from loadstone.engines.spark.row_steps import SparkRowSteps
from loadstone.engines.spark.stepwise import StepwiseSql
from loadstone.engines.spark.tables import SparkTables
from loadstone.engines.spark.transpiler import SparkTranspiler
from loadstone.engines.spark.writes import writes_for
from loadstone.model.output import Output
from loadstone.sql.calls import Definitions
from loadstone.sql.dialect import Capabilities, Dialect
from loadstone.sql.generator import Query, command, drop_view
from loadstone.sql.in_place import Alike, Arrival, InPlaceLanding
from loadstone.sql.landing import Relation
from loadstone.sql.ledger import LEDGER_FORMAT, LedgerSql, Owner, ledger_table
from loadstone.sql.statement import Statement, StatementKind
from loadstone.sql.tables import TableSql
from loadstone.sql.trees import (
    NULL,
    STAR,
    Node,
    all_of,
    binary,
    call,
    is_null,
    is_present,
    number,
    raw,
    select,
)


class SparkLanding(InPlaceLanding):
    def work_prefix(self, job: str) -> str:
        prefix = super().work_prefix(job)
        # All sessions see these tables, so two jobs whose names shorten alike must not share one.
        return prefix if prefix == job else f"{prefix}_{zlib.crc32(job.encode()):08x}"

    def work_table(self, role: str) -> str:
        return self.sql.table(ledger_table(self.work_name(role)))

    def land_files(self) -> list[Statement]:
        folder = self.sql.print(self.sql.placeholder("staged_folder"))
        query = select([STAR], self._staged)
        return [
            self._create_schema(),
            command(
                StatementKind.OTHER,
                f"CREATE OR REPLACE TEMPORARY VIEW {self._staged} USING PARQUET OPTIONS (path {folder})",
                "The records, read locally and staged as Parquet parts of text.",
            ),
            self.create(self.landed, Query("", self.sql.print(query)), "Land the parts."),
        ]

    def arrive(self, alike: Alike, stage: str) -> Arrival:
        sql = self.sql
        folder, *paths = (
            as_pattern(each) for each in (stage.rstrip("/"), *(file.path for file in alike.files))
        )
        files = sql.quoted(Exact(f"{folder}/{{{','.join(paths)}}}" if paths[1:] else f"{folder}/{paths[0]}"))
        # Its path is a URL, in which a plus stands for itself.
        path = raw(
            f"URL_DECODE(REPLACE(SUBSTRING_INDEX(arriving._metadata.file_path, '/', -{alike.depth}), "
            "'+', '%2B'))"
        )
        own = {name: replace(column, native="as in Parquet") for name, column in alike.columns.items()}
        line = raw("arriving._metadata.row_index + 1")
        return Arrival([self._create_schema()], f"parquet.{files} AS arriving", path, line, own)

    def land_tables(self, relations: Sequence[Relation]) -> list[Statement]:
        return [*dict.fromkeys([self._create_schema(), *super().land_tables(relations)])]

    def clean(self) -> list[Statement]:
        view = drop_view(self._staged)
        return [*super().clean(), *([view] if self.plan.source.is_sent else [])]

    @property
    def _staged(self) -> str:
        return self.sql.name(self.work_name("staged"))

    def _create_schema(self) -> Statement:
        return TableSql(self.sql).create_schema(ledger_table("work"))


class SparkLedger(LedgerSql):
    def register(self, table: TableName) -> None:
        """A target with no row has version 0."""

    def raise_format(self) -> Statement:
        version = number(LEDGER_FORMAT)
        return self.insert_once(
            "format", {"version": version}, binary(self.sql.column("version"), ">=", version)
        )

    def mend(self, table: TableName) -> None:
        """The row that clears the record gives the version."""

    def clear(self, table: TableName, comment: str) -> Statement:
        version = self.sql.placeholder("version")
        return self._add_target(table, version, version, comment)

    def claim(self, table: TableName) -> Statement:
        comment = "Raise the target's version. A run that began before this will not write."
        return self._add_target(table, self.sql.placeholder("new_version"), number(0), comment)

    def forget_files(self, owner: Owner) -> Statement:
        nothing = dict.fromkeys(("path", "content_hash", "stamp", "location", "loaded_as", "loaded_in"), NULL)
        comment = "This run has read every file anew. A row with no path voids the job's earlier rows."
        return self.insert_rows("files", self.owned(owner) | nothing, comment)

    def forget_boundary(self, owner: Owner) -> None:
        """Only the last version's rows are ever read."""

    def _are_files_of(self, owner: Owner) -> Node:
        path, version = self.sql.column("path"), self.sql.column("version")
        last = call("COALESCE", call("MAX", version), number(0))
        voided = select([last], self._table("files"), all_of(self.is_of(owner), is_null(path)))
        is_current = binary(version, ">=", self.sql.phrase("({})", voided))
        return all_of(self.is_of(owner), is_present(path), is_current)

    def _add_target(self, table: TableName, version: Node, cleared: Node, comment: str) -> Statement:
        values = {"table_name": self.sql.text(table.key), "version": version, "cleared_version": cleared}
        return self.insert_rows("targets", values, comment)


class SparkDefinitions(Definitions):
    why_expanded = "not every Spark has SQL functions"


_sql = SparkGenerator()
_functions = SparkFunctions(_sql)


@cache
def _dialect(table_format: str) -> Dialect:
    return Dialect(
        name="spark",
        capabilities=Capabilities(
            default_schema="default",
            max_columns=10_000,
            max_name_length=767,  # the Hive metastore's limit
            transactions=False,
        ),
        conversions=SparkConversions(_functions),
        definitions=SparkDefinitions(_sql),
        row_steps=SparkRowSteps,
        transpiler=SparkTranspiler("spark", _functions),
        ledger=SparkLedger(SparkTables(_sql, table_format)),
        landing=SparkLanding,
        commit=StepwiseSql,
        writes=writes_for(table_format),
    )


class SparkEngine(Engine):
    profile = SparkProfile
    connection = "loadstone.engines.spark.connection:SparkConnection"
    dialect = _dialect(DELTA)

    def dialect_for(self, output: Output) -> Dialect:
        return _dialect(output.format or DELTA)
