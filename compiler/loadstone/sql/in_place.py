"""Lands Parquet files that the warehouse reads itself, from `source.stage`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from loadstone.core.datatypes import BIGINT, INTEGER, TEXT
from loadstone.core.names import Exact
from loadstone.plan.model import FILE, FILE_NUMBER, LACKS, LINE
from loadstone.plan.operations import Constant
from loadstone.schema.model import TableColumn
from loadstone.sql.generator import Query
from loadstone.sql.landing import LandingSql, landed_columns, spell_lacks
from loadstone.sql.statement import Statement, placeholder
from loadstone.sql.trees import Node, binary, cast, number, select

PATH = "_path"


@dataclass(frozen=True)
class StagedFile:
    number: int
    name: str
    path: str  # from the stage on
    from_path: Mapping[str, str | None]


@dataclass(frozen=True)
class Alike:
    """Files with the same columns, at one depth below the stage."""

    columns: Mapping[str, TableColumn]  # by source column name, in the files' order
    files: Sequence[StagedFile]

    @property
    def depth(self) -> int:
        return self.files[0].path.count("/") + 1


@dataclass(frozen=True)
class Arrival:
    """How an engine gives the rows of some files, with their values in the files' own types."""

    statements: Sequence[Statement]
    source: str  # what to select from
    path: Node | None  # a row's `StagedFile.path`. None where it reads one file at a time
    line: Node | None
    columns: Mapping[str, TableColumn]
    after: Sequence[Statement] = ()


class InPlaceLanding(LandingSql):
    reads_stages = True
    most_files = 200  # in one statement
    reads_every_column = False  # also those that the job leaves out
    reads_nested = True

    @abstractmethod
    def arrive(self, alike: Alike, stage: str) -> Arrival:
        """Raises UnsupportedError for a `stage` that the engine cannot have."""

    def land_in_place(self) -> list[Statement]:
        """One file that has every column stands for the day's."""
        offered = self.plan.schema.source
        columns = {
            name: TableColumn(Exact(column.header), column.type or TEXT)
            for name, column in offered.items()
            if not column.is_from_path
        }
        from_path = {name: placeholder(f"{name}_in_path") for name in offered if name not in columns}
        file = StagedFile(0, placeholder("file"), placeholder("path_in_stage"), from_path)
        with self.expressions.refusing_at(self.plan.job.place("source", "stage")):
            return self.land_alike(Alike(columns, [file]), is_first=True)
        return []

    def land_alike(self, alike: Alike, *, is_first: bool) -> list[Statement]:
        sql, landing = self.sql, self.plan.landing
        if not self.reads_every_column:
            alike = replace(
                alike, columns={name: c for name, c in alike.columns.items() if name in landing.texts}
            )
        arrival, null = (
            self.arrive(alike, self.plan.job.source.stage or ""),
            sql.constant(Constant(None, TEXT)),
        )
        in_path = {name: f"_in_path_{at}" for at, name in enumerate(alike.files[0].from_path, start=1)}
        lacks = spell_lacks([name for name in landing.texts if name not in (*alike.columns, *in_path)])
        values = {
            FILE_NUMBER: cast(sql.column(FILE_NUMBER, "files"), sql.type_name(INTEGER)),
            FILE: self._long(sql.column(FILE, "files")),
            LINE: cast(arrival.line, sql.type_name(BIGINT))
            if arrival.line
            else sql.constant(Constant(None, BIGINT)),
            LACKS: self._long(sql.text(lacks)),
        }
        for name, landed in landing.texts.items():
            text = (
                sql.column(in_path[name], "files")
                if name in in_path
                else self.text_of(arrival.columns.get(name))
            )
            values[landed] = self._long(text) if name in in_path or self.reads_every_column else text
        listed = sql.union([self._file(each, in_path) for each in alike.files])
        on = binary(arrival.path, "=", sql.column(PATH, "files")) if arrival.path else None
        join = f"JOIN {sql.subquery(listed)} AS files"
        source = f"{arrival.source}\n" + (f"{join}\n  ON {sql.print(on)}" if on else f"CROSS {join}")
        names = landed_columns(landing)
        query = select([sql.alias(values.get(name, null), name) for name in names], source, stacked=True)
        comment = f"Every value lands as text, with its file{' and row' if arrival.line else ''}."
        if is_first:
            land = self.create(self.landed, Query("", sql.print(query)), comment)
        else:
            columns = [*map(sql.name, names)]
            land = sql.statement(
                "insert", comment, table=self.landed, columns=columns, query=sql.print(query)
            )
        return [*arrival.statements, land, *arrival.after]

    def _long(self, text: Node) -> Node:
        """Or the first files would fix its length."""
        return cast(text, self.sql.type_name(TEXT))

    def _file(self, file: StagedFile, in_path: Mapping[str, str]) -> Node:
        texts = {FILE: file.name, PATH: file.path} | {
            in_path[name]: text for name, text in file.from_path.items()
        }
        values = {FILE_NUMBER: number(file.number)}
        values |= {name: self.sql.constant(Constant(text, TEXT)) for name, text in texts.items()}
        return select(self.sql.alias(value, name) for name, value in values.items())
