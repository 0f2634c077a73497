"""Another database's tables or query: described there, and copied into the warehouse as text."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import sqlglot
from sqlglot import TokenType
from sqlglot.errors import SqlglotError

from loadstone.core.datatypes import DOUBLE, TEXT
from loadstone.core.errors import JobError, StartError, WarehouseError
from loadstone.core.names import TableName
from loadstone.core.stopping import on_break
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.registry import ENGINES, open_connection
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.output import Output
from loadstone.model.saved import SavedColumn
from loadstone.model.user_sql import DEFAULT, GRAMMARS
from loadstone.plan.model import Landing
from loadstone.plan.operations import Constant
from loadstone.schema.model import TableColumn
from loadstone.sources.base import Catalog, Landed, PriorSchema, Source
from loadstone.sources.declared import assumed_columns
from loadstone.sources.tables import TableFeed, TableSource
from loadstone.sql.generator import finish, protect
from loadstone.sql.landing import copied_columns, landed_columns
from loadstone.sql.script import Script
from loadstone.sql.trees import binary, select

if TYPE_CHECKING:
    from pyarrow import RecordBatch

_ROWS_A_PART = 1_000_000


@dataclass(frozen=True)
class Reading:
    """What to fetch of one table, or with none of the job's query."""

    table: TableName | None
    columns: Sequence[TableColumn | None]  # None gives NULL
    since: tuple[TableColumn, str] | None = None  # rows below this value may be left out
    rows: int | None = None


class Database(ABC):
    """Its methods raise WarehouseError."""

    def __init__(self, output: Output, root: Path, query: str) -> None:
        """Connects, or raises StartError."""
        self.output, self.root, self.query = output, root, query

    @abstractmethod
    def describe(self, table: TableName | None) -> Sequence[TableColumn] | None:
        """None where there is no such table."""

    @abstractmethod
    def fetch(self, readings: Sequence[Reading]) -> Iterator["RecordBatch"]:
        """From one snapshot, all as text: the number of the row's reading, and then its columns."""

    @abstractmethod
    def interrupt(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class EngineDatabase(Database):
    """Any that could be a warehouse."""

    def __init__(self, output: Output, root: Path, query: str) -> None:
        super().__init__(output, root, query)
        if output.path and not (root / output.path).exists():
            raise StartError(f"there is no file {root / output.path}")
        self._connection = open_connection(ConnectionOptions(output, root, read_only=True))
        self._sql, self._functions = self._connection.dialect.sql, self._connection.dialect.functions

    def describe(self, table: TableName | None) -> Sequence[TableColumn] | None:
        if table is None:
            return self._connection.describe_query(self.query)
        return self._connection.describe(self.output.qualify(table))

    def fetch(self, readings: Sequence[Reading]) -> Iterator["RecordBatch"]:
        ctes, source = "", ""
        if readings[0].table is None:
            query = self._connection.dialect.transpiler.subquery(protect(self.query))
            ctes, source = query.ctes, query.select
        selects = (self._select(number, reading, source) for number, reading in enumerate(readings))
        return self._connection.batches(finish(ctes + "\nUNION ALL\n".join(selects)))

    def _select(self, number: int, reading: Reading, source: str) -> str:
        sql, where = self._sql, None
        source = sql.table(self.output.qualify(reading.table)) if reading.table else source
        if reading.rows is not None:
            first = sql.render("first_rows", ctes="", columns="*", source=source, rows=reading.rows)
            source = f"({first}) AS first_rows"
        if reading.since:
            column, value = reading.since
            where = binary(sql.column(column.name), ">=", sql.constant(Constant(value, column.type)))
        texts = (
            self._functions.column_text(column) if column else sql.constant(Constant(None, TEXT))
            for column in reading.columns
        )
        values = (sql.alias(text, f"c{at}") for at, text in enumerate([sql.text(str(number)), *texts]))
        return sql.print(select(values, source, where))

    def interrupt(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()


class DatabaseSource(TableSource):
    def __init__(
        self,
        job: Job,
        described: Sequence[tuple[TableName | None, Sequence[TableColumn]]],
        known: Sequence[SavedColumn],
        database: Database,
    ) -> None:
        super().__init__(job, described, known, None)
        self._database = database
        self.moved_to(job.source.table)

    def documents(self, names: Sequence[str], records: int) -> dict[str, list[str]]:
        readings = [
            Reading(each.table, [*map(each.columns.get, names)], rows=records) for each in self._sampled
        ]
        found: dict[str, list[str]] = {name: [] for name in names}
        for batch in self._fetch(readings) if names else ():
            for name, texts in zip(names, batch.columns[1:], strict=True):
                found[name] += texts.drop_null().to_pylist()
        return found

    def _fetch(self, readings: Sequence[Reading]) -> Iterator["RecordBatch"]:
        on_break(self._database.interrupt)
        with _naming(self._job):
            yield from self._database.fetch(readings)

    def land(self, session: Session, script: Script, scratch: Path) -> Landed:
        columns, watermark = copied_columns(script.plan.landing), script.plan.landing.watermark
        last, readings = session.values.get("watermark") if watermark else None, []
        for own, relation in zip(self._sampled, self.relations, strict=True):
            column = own.columns[watermark.column] if watermark else None
            # Text need not sort there as its values do, nor a float equal the double that its digits give.
            is_comparable = (
                column and not column.type.is_text and not (column.is_narrower and column.type == DOUBLE)
            )
            is_like_others = column and watermark and column.type == self.columns[watermark.column].type
            since = (column, str(last)) if column and last and is_comparable and is_like_others else None
            readings.append(Reading(own.table, [*map(own.columns.get, columns.texts)], since, relation.rows))
        sent = _Sending(columns, session)
        with closing(sent.of(self._fetch(readings))) as batches, TemporaryDirectory(dir=scratch) as folder:
            if script.dialect.capabilities.streams_rows:
                sending = session.connection.streamed(batches)
            else:
                parts = sent.as_parts(batches, Path(folder), self._job.load_batch_size or _ROWS_A_PART)
                sending = session.connection.staged(parts, Path(folder).name)
            with sending as values:
                session.values |= values
                return self._counted(super().land(session, script, scratch), sent.rows, session, script)

    def _counted(self, landed: Landed, fetched: int, session: Session, script: Script) -> Landed:
        landing = script.dialect.sql_of(script.plan).landing
        if (copied := int(session.read(landing.count_copied()).rows[0]["records"])) != fetched:
            raise JobError(f"the source gave {fetched:,} rows, but the warehouse took {copied:,}")
        return landed


class _Sending:
    """Gives fetched rows the columns that landed files have, and counts them."""

    def __init__(self, columns: Landing, session: Session) -> None:
        import pyarrow as pa

        self._pa, self._session, self.rows = pa, session, 0
        kinds = {"integer": pa.int32(), "bigint": pa.int64(), "text": pa.string()}
        self._schema = pa.schema((name, kinds[str(kind)]) for name, kind in landed_columns(columns).items())

    def of(self, batches: Iterator["RecordBatch"]) -> Generator["RecordBatch", None, None]:
        for batch in batches:
            self._session.check_not_stopped()
            self.rows += len(batch)
            number, *texts = batch.columns
            origin = [
                self._pa.nulls(len(batch), field.type)
                for field in [*self._schema][1 : len(self._schema) - len(texts)]
            ]
            yield self._pa.RecordBatch.from_arrays(
                [number.cast("int32"), *origin, *texts], schema=self._schema
            )

    def as_parts(self, batches: Iterator["RecordBatch"], folder: Path, size: int) -> list[Path]:
        """Always one at least."""
        from pyarrow import parquet

        parts: list[Path] = []
        batch = next(batches, None)
        while batch is not None or not parts:
            parts.append(folder / f"part_{len(parts):05}.parquet")
            with parquet.ParquetWriter(
                parts[-1], self._schema, use_dictionary=False, write_statistics=False
            ) as part:
                room = size
                while batch is not None and room:
                    part.write_batch(taken := batch.slice(0, room))
                    room -= len(taken)
                    batch = batch.slice(len(taken)) if len(taken) < len(batch) else next(batches, None)
        return parts


class DatabaseFeed(TableFeed):
    is_in_warehouse = False
    why_no_sample = "its rows are in another database"
    _may_be_declared = False

    def choose_at_hand(self, prior: PriorSchema) -> None:
        self._may_be_declared = bool(prior.saved) or self.job.inherit == "none"

    def open(self, prior: PriorSchema, catalog: Catalog) -> Source:
        job, described = self.job, []
        if self._may_be_declared:  # So that compiling needs no credentials.
            columns = assumed_columns(job, prior.expected, "the columns of its source")
            return TableSource(
                job, [(table, columns) for table in job.source.table or (None,)], prior.columns, None
            )
        for table in job.source.table or (None,):
            with _naming(job):
                found = self._database.describe(table)
            if found is None:
                raise JobError(f"the connection `{job.source.connection}` has no table {table}")
            described.append((table, found))
        return DatabaseSource(job, described, prior.columns, self._database)

    @cached_property
    def _database(self) -> Database:
        from loadstone.sources.sqlite import SQLITE, SqliteDatabase

        assert self.storage.connection is not None
        output, written = self.storage.connection(), self.job.source.query or ""
        if output.type not in (*ENGINES, SQLITE):
            raise JobError(
                f"the connection `{output.name}` has `type: {output.type}`, and so has files and no tables"
            )
        query = written if isinstance(written, str) else written.get(output.type, written.get(DEFAULT))
        if query is None:
            raise JobError(f"`query` has no text for {output.type}. Add `{output.type}:` or `default:`")
        kind = SqliteDatabase if output.type == SQLITE else EngineDatabase
        return kind(output, self.storage.root, _one_statement(query, output.type))

    def reach(self) -> None:
        with _naming(self.job):
            self._database.describe(next(iter(self.job.source.table), None))

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()


def _one_statement(query: str, engine: str) -> str:
    """Less its semicolon. Whether it is SQL is for that database to say."""
    try:
        tokens = sqlglot.tokenize(query, read=GRAMMARS.get(engine, engine))
    except SqlglotError:
        return query
    ends = [token.start for token in tokens if token.token_type is TokenType.SEMICOLON]
    if ends and any(token.start > ends[0] and token.start not in ends for token in tokens):
        raise JobError("`query` holds more than one statement")
    return query[: ends[0]] if ends else query


@contextmanager
def _naming(job: Job) -> Iterator[None]:
    """Or its error would be taken for the warehouse's."""
    try:
        yield
    except (WarehouseError, StartError) as error:
        raise JobError(f"the connection `{job.source.connection}`: {error}") from error
