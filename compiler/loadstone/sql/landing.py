"""Work tables: the source landed as text, and the tables made from it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap

from loadstone.core.datatypes import BIGINT, INTEGER, TEXT, DataType
from loadstone.core.names import TableName, normalize
from loadstone.model.job import Job
from loadstone.plan.model import FILE, FILE_NUMBER, LACKS, LINE, PROBLEM, RAW, WATERMARK, Landing, Plan
from loadstone.plan.operations import Constant
from loadstone.schema.model import TableColumn
from loadstone.sql import trees
from loadstone.sql.expressions import Expressions
from loadstone.sql.generator import Cte, Query, command
from loadstone.sql.portable.kinds import Tables
from loadstone.sql.statement import ANY_JOB, RUN_ID, Statement, StatementKind, placeholder
from loadstone.sql.transpiler import Transpiler
from loadstone.sql.trees import NULL, STAR, Node, binary, select

_LONGEST_JOB_NAME = 40


@dataclass(frozen=True)
class Relation:
    """A table that a job reads, or with no table its query."""

    table: TableName | None
    columns: Mapping[str, TableColumn]  # by source column name
    rows: int | None = None  # a preview reads only so many
    work_table: str | None = None  # a copy of some of its rows, which is read in its place
    inputs: Tables = field(default_factory=dict)  # the tables that a query reads, where they are known


def source_of(relation: Relation, job: Job, transpiler: Transpiler) -> Query:
    if relation.work_table:
        return Query("", relation.work_table)
    if relation.table:
        return Query("", transpiler.sql.table(relation.table))
    return transpiler.as_source(job.source.query or "", job.sql_dialect, relation.inputs)


def sample_rows(
    relation: Relation, job: Job, names: Sequence[str], rows: int, expressions: Expressions
) -> Statement:
    """The first rows of a table or query, with these source columns as text."""
    sql, source = expressions.sql, source_of(relation, job, expressions.transpiler)
    texts = [sql.alias(expressions.functions.column_text(relation.columns[name]), name) for name in names]
    return sql.statement(
        "first_rows", ctes=source.ctes, columns=map(sql.print, texts), source=source.select, rows=rows
    )


def landed_columns(landing: Landing) -> dict[str, DataType]:
    """The columns of landed files, in the order that staged parts hold them."""
    origin = {FILE_NUMBER: INTEGER, FILE: TEXT, LINE: BIGINT, RAW: TEXT, PROBLEM: TEXT}
    lacks = {LACKS: TEXT} if landing.marks_lacking else {}
    return origin | lacks | dict.fromkeys(landing.texts.values(), TEXT)


def copied_columns(landing: Landing) -> Landing:
    """What is read of another database."""
    watermark = {landing.watermark.column: f"{WATERMARK}_text"} if landing.watermark else {}
    return Landing({**watermark, **landing.texts}, {}, marks_lacking=False)


def spell_lacks(names: Sequence[str]) -> str:
    return "|" + "".join(f"{name}|" for name in names)


class LandingSql(ABC):
    reads_stages = False  # else a job's `stage` has no effect

    def __init__(self, plan: Plan, expressions: Expressions) -> None:
        self.plan = plan
        self.expressions = expressions
        self.sql = expressions.sql
        self.functions = expressions.functions
        self.arrived = self.work_table("arrived")
        self.copied = self.work_table("copied")
        self.landed = self.work_table("landed")
        self.judged = self.work_table("judged")
        self.winners = self.work_table("winners")

    def work_name(self, role: str) -> str:
        job = self.plan.job.name
        return f"{placeholder('work') if job == ANY_JOB else self.work_prefix(job)}_{role}_{RUN_ID}"

    def work_prefix(self, job: str) -> str:
        return normalize(job.encode("ascii", "ignore").decode())[:_LONGEST_JOB_NAME] or "job"

    def work_table(self, role: str) -> str:
        return self.sql.name(self.work_name(role))

    @property
    def lands_as_text(self) -> str:
        """The comment above the table that takes the records."""
        return "Every value lands as text" + (", with its file and line." if self.plan.has_origin else ".")

    @abstractmethod
    def land_files(self) -> list[Statement]:
        """Fills `landed`, which has `landed_columns`, from this run's staged parts."""

    def land_in_place(self) -> list[Statement]:
        """The same from the job's own stage."""
        raise NotImplementedError

    @property
    def shared_landing(self) -> str:
        """The name of `land_files` as a shared step. Nothing where it shows the job's reading options."""
        return "land_with_lacks" if self.plan.landing.marks_lacking else "land"

    @property
    def shared_cleaning(self) -> str:
        """The name of `clean` as a shared step. It tells which work tables there are."""
        plan = self.plan
        words = {
            "table": not plan.source.lands_as_text,
            "in_place": plan.landing.is_in_place,
            "copied": plan.source.is_copied,
            "keyed": plan.picks_winners,
            "watermark": plan.landing.watermark,
        }
        return "_".join(["clean_up", *(word for word, holds in words.items() if holds)])

    def create(self, table: str, query: Query, comment: str) -> Statement:
        return self.sql.statement("create_work_table", comment, table=table, query=query)

    def drop(self, table: str) -> Statement:
        """Must succeed where the table was never made."""
        return command(StatementKind.DROP, f"DROP TABLE IF EXISTS {table}")

    def judge(self, ctes: Sequence[Cte], last: Node) -> list[Statement]:
        return [self.create(self.judged, self.sql.query(ctes, last), "")]

    def count_landed(self) -> Statement:
        records = self.sql.alias(self.functions.count(STAR), "records")
        comment = "Each of these records must be accounted for."
        name = "count_landed" if self.plan.source.lands_as_text else "count_landed_of_table"
        return self.expressions.calls.query(
            name, comment, lambda table: select([records], table), self.landed
        )

    def count_copied(self) -> Statement:
        return self.sql.selection(
            select([self.sql.alias(self.functions.count(STAR), "records")], self.copied)
        )

    def clean_stages(self) -> list[Statement]:
        """Drops any tables that `judge` has made on its way."""
        return []

    def clean(self) -> list[Statement]:
        tables = [self.winners] if self.plan.picks_winners else []
        tables += [self.judged, self.landed, *([self.arrived] if self.plan.landing.watermark else [])]
        return [*map(self.drop, [*tables, *[self.copied] * self.plan.source.is_copied])]

    def land_copy(self) -> list[Statement]:
        """Fills `copied` as files fill `landed`. A row's FILE_NUMBER tells its table."""
        own = type(self)(replace(self.plan, landing=copied_columns(self.plan.landing)), self.expressions)
        own.landed = self.copied
        return own.land_files()

    def _as_copied(self, number: int, relation: Relation) -> Relation:
        """Another database's table, as its rows stand in `copied`."""
        texts, native = copied_columns(self.plan.landing).texts, self.sql.type_name(TEXT)
        columns = {name: TableColumn(texts[name], TEXT, native) for name in relation.columns if name in texts}
        is_its_own = binary(self.sql.column(FILE_NUMBER), "=", number)
        rows = f"{self.sql.subquery(select([STAR], self.copied, is_its_own))} AS copied"
        return Relation(None, columns, work_table=rows if self.plan.job.source.table[1:] else self.copied)

    def land_tables(self, relations: Sequence[Relation]) -> list[Statement]:
        """Fills `landed` or, under a watermark, `arrived`."""
        job, query, copy = self.plan.job, Query("", ""), []
        if self.plan.source.is_copied:
            copy, relations = self.land_copy(), [*starmap(self._as_copied, enumerate(relations))]
        with self.expressions.refusing_at(job.place("source", "query")):
            sources = [source_of(relation, job, self.expressions.transpiler) for relation in relations]
            selects = map(self._read, relations, (source.select for source in sources))
            query = Query(sources[0].ctes, "\nUNION ALL\n".join(map(self.sql.print, selects)))
        table = self.arrived if self.plan.landing.watermark else self.landed
        return [
            *copy,
            self.create(table, query, "Read the source as text, so that it is judged like a file."),
        ]

    def _read(self, relation: Relation, source: str) -> Node:
        landing, alias = self.plan.landing, self.sql.alias
        if relation.rows is not None:
            first = self.sql.render("first_rows", ctes="", columns="*", source=source, rows=relation.rows)
            source = f"({first}) AS first_rows"
        columns = [
            alias(self.text_of(relation.columns.get(name)), landed) for name, landed in landing.texts.items()
        ]
        for name, landed in landing.typed.items():
            column = relation.columns.get(name)
            value = self.sql.column(column.name) if column else NULL
            columns.append(alias(self.text_of(column) if column and column.is_padded else value, landed))
        if landing.marks_lacking:
            lacks = [name for name in landing.texts if name not in relation.columns]
            columns.append(alias(self.sql.text(spell_lacks(lacks)), LACKS))
        where = None
        if landing.watermark:
            value, last = self.watermark(relation)
            where = trees.any_of(trees.is_null(self.sql.placeholder("watermark")), binary(value, ">=", last))
            if landing.watermark.convert:  # So that a run can tell of those that do not convert.
                text = self._watermark_text(relation.columns[landing.watermark.column])
                where = trees.any_of(where, trees.all_of(trees.is_null(value), trees.is_present(text)))
            columns.append(alias(value, WATERMARK))
        return select(columns or [alias(trees.number(1), "_row")], source, where, stacked=True)

    def text_of(self, column: TableColumn | None) -> Node:
        if column is None:
            return self.sql.constant(Constant(None, TEXT))
        text = self.functions.column_text(column)
        if null_values := self.plan.job.source.null_values:
            is_null_value = self.functions.one_of(text, [*map(self.sql.text, null_values)], TEXT)
            return trees.case((is_null_value, NULL), default=text)
        return text

    def watermark(self, relation: Relation) -> tuple[Node, Node]:
        """A row's value, and the highest that the last run read."""
        watermark = self.plan.landing.watermark
        assert watermark is not None
        column = relation.columns[watermark.column]
        value, type_name = self.sql.column(column.name), self._type_in_cast(column)
        if watermark.convert:
            value = self._watermark_text(column)
            if watermark.plain:
                value = self.expressions.plain_number(value, watermark.plain)
            value = self.expressions.converted(value, watermark.convert)
            type_name = self.sql.type_name(watermark.convert.type)
        elif (stacked := self.plan.schema.source[watermark.column].type) and stacked != column.type:
            type_name = self.sql.type_name(stacked)  # In this table's own, the mark could be rounded.
            value = trees.cast(value, type_name)
        return value, trees.cast(self.sql.placeholder("watermark"), type_name)

    def _watermark_text(self, column: TableColumn) -> Node:
        is_as_it_is = column.type.is_text and not self.plan.job.source.null_values
        return self.expressions.trimmed(self.sql.column(column.name) if is_as_it_is else self.text_of(column))

    def _type_in_cast(self, column: TableColumn) -> str:
        return column.native or self.sql.type_name(column.type)
