"""Spark, through Spark Connect or a local session."""

import logging
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from loadstone.core import datatypes
from loadstone.core.datatypes import DataType
from loadstone.core.errors import JobError, LoadstoneError, StartError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.engines.base import Reply
from loadstone.engines.spark.commit import StepwiseCommitter
from loadstone.engines.spark.generator import TIME_COMMENT
from loadstone.engines.spark.patterns import as_pattern
from loadstone.engines.spark.profile import SparkProfile, connect, disconnect, new_session
from loadstone.engines.spark.stepwise import StepwiseConnection
from loadstone.schema.model import TableColumn
from loadstone.sql.statement import StatementKind, Value

_OWN = {
    "string": datatypes.TEXT,
    "smallint": datatypes.SMALLINT,
    "int": datatypes.INTEGER,
    "bigint": datatypes.BIGINT,
    "double": datatypes.DOUBLE,
    "boolean": datatypes.BOOLEAN,
    "date": datatypes.DATE,
    "timestamp_ntz": datatypes.TIMESTAMP,
    "timestamp": datatypes.TIMESTAMPTZ,
    "variant": datatypes.VARIANT,
}
_NARROWER = {
    "tinyint": datatypes.SMALLINT,
    "float": datatypes.DOUBLE,
    "time": datatypes.TIME,
    "array": datatypes.VARIANT,
    "map": datatypes.VARIANT,
    "struct": datatypes.VARIANT,
}


def table_column(
    name: str,
    native: str,
    comment: str | None = None,
    default: str | None = None,
    *,
    is_partition: bool = False,
) -> TableColumn:
    datatype, is_narrower = _logical(native, comment)
    # Only the type's word is raised: a struct's field names keep their case.
    spelled = re.sub(r"^\w+", lambda word: word[0].upper(), native)
    return TableColumn(
        Exact(name), datatype, spelled, is_narrower, default, is_partition, comment=comment or ""
    )


def _logical(native: str, comment: str | None) -> tuple[DataType, bool]:
    word = re.split(r"[(< ]", native)[0]
    if word == "string" and TIME_COMMENT in (comment or ""):
        return datatypes.TIME, False
    if word in ("decimal", "varchar", "char"):
        return datatypes.parse_type(re.sub("^char", "varchar", native.partition(")")[0] + ")")), False
    if word in _OWN:
        return _OWN[word], False
    return _NARROWER.get(word, datatypes.TEXT), True


_ABSENT = re.compile(r"(TABLE_OR_VIEW|SCHEMA)_NOT_FOUND|(table|view|database) not found", re.IGNORECASE)
_NO_DELTA = re.compile(r"DATA_SOURCE_NOT_FOUND.*delta", re.IGNORECASE)


class SparkConnection(StepwiseConnection):
    committer = StepwiseCommitter
    profile: SparkProfile

    def _prepare(self) -> None:
        self.takeover_seconds = self.profile.takeover_seconds
        self._is_remote = bool(self.profile.remote)
        for logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            logging.getLogger(logger).disabled = True  # They print each error again, with its Java stack.

    def _connect(self) -> None:
        self._tag = f"loadstone_{uuid.uuid4().hex}"
        try:
            with _translated():
                self._spark, self._session_id = new_session(self.profile, self.options.root)
        except WarehouseError as error:
            raise StartError(self._cannot_start(error)) from error
        try:
            self._use_schema()
        except WarehouseError as error:
            self.close()
            raise StartError(self._cannot_start(error)) from error

    def _cannot_start(self, error: WarehouseError) -> str:
        if self._is_remote:
            return f"cannot connect to Spark at {self.profile.remote.partition(';')[0]}: {error}"
        return (
            f"cannot start a local Spark: {error}. It needs Java 17 or later, and its folder is open to one "
            "process at a time"
        )

    def _use_schema(self) -> None:
        """In users' SQL, a bare table is in the output's schema, which exists only after the first load."""
        self.read_if_present(f"USE SCHEMA {self.dialect.sql.name(self.options.output.schema)}")

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        with _translated():
            if not self._is_remote:
                self._spark.sparkContext.addJobTag(self._tag)
            rows = self._spark.sql(sql).collect()
        return Reply([{name.lower(): value for name, value in row.asDict().items()} for row in rows])

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        with _translated():
            if not self._is_remote:
                self._spark.sparkContext.addJobTag(self._tag)
            yield from self._spark.sql(query).toLocalIterator()

    def read_if_present(self, sql: str) -> list[dict[str, Any]] | None:
        try:
            return self.execute(sql).rows
        except WarehouseError as error:
            if _ABSENT.search(str(error)):
                return None
            raise

    def describe(self, table: TableName) -> list[TableColumn] | None:
        rows = self.read_if_present(f"DESCRIBE TABLE {self.dialect.sql.table(table)}")
        if rows is None:
            return None
        self.refresh(table)
        sections: dict[str, list[dict[str, Any]]] = {"": []}
        current = sections[""]
        for row in rows:
            if row["col_name"].startswith("# ") and not row["data_type"]:
                current = sections.setdefault(row["col_name"], [])
            elif row["col_name"] not in ("", "# col_name"):
                current.append(row)
        partitions = {row["col_name"] for row in sections.get("# Partition Information", ())}
        defaults = self._defaults(table)
        return [
            table_column(
                name := row["col_name"],
                row["data_type"],
                row["comment"],
                defaults.get(name),
                is_partition=name in partitions,
            )
            for row in sections[""]
        ]

    def _defaults(self, table: TableName) -> dict[str, str | None]:
        fields = self._fields(f"SELECT * FROM {self.dialect.sql.table(table)}")
        return {field.name: (field.metadata or {}).get("CURRENT_DEFAULT") for field in fields}

    def describe_query(self, query: str) -> list[TableColumn]:
        self._use_schema()
        return [
            table_column(field.name, field.dataType.simpleString(), (field.metadata or {}).get("comment"))
            for field in self._fields(f"SELECT * FROM (\n{query}\n)")
        ]

    def _fields(self, query: str) -> list[Any]:
        with _translated():
            return list(self._spark.sql(query).schema.fields)

    def has_schema(self, table: TableName) -> bool:
        schema = self.dialect.sql.table(TableName(table.parts[:-1]))
        with _translated():
            return bool(self._spark.catalog.databaseExists(schema))

    def tables_in(self, schema: str) -> list[str]:
        rows = self.read_if_present(f"SHOW TABLES IN {self.dialect.sql.name(schema)}") or []
        return [row["tablename"] for row in rows if not row["istemporary"]]

    def refresh(self, table: TableName) -> None:
        # A session remembers which files a Parquet table had when it first read it.
        self.read_if_present(f"REFRESH TABLE {self.dialect.sql.table(table)}")

    @contextmanager
    def staged(self, parts: Sequence[Path], name: str) -> Iterator[Mapping[str, Value]]:
        staging = self.profile.staging
        if not staging and self._is_remote:
            raise JobError("loading files needs `staging` in the profile: a folder that the cluster can read")
        if not staging:
            yield {"staged_folder": as_pattern(f"file:{parts[0].parent}/")}
            return
        own = f"loadstone_{self.options.run_id}_{name}"
        folder = self.options.root / Path(staging).expanduser() / own
        elsewhere = self.profile.staging_on_cluster
        try:
            folder.mkdir(parents=True)
            for part in parts:
                shutil.copyfile(part, folder / part.name)
            seen = f"{elsewhere.rstrip('/')}/{own}" if elsewhere else f"file://{folder}"
            yield {"staged_folder": as_pattern(f"{seen}/")}
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @property
    def session_id(self) -> str:
        return self._session_id

    def end_session(self, session_id: str) -> None:
        if self._is_remote and session_id:
            with suppress(WarehouseError), _translated():  # The server may have closed it already.
                other = connect(self.profile, str(uuid.UUID(session_id)))
                try:
                    other.interruptAll()
                finally:
                    disconnect(other)

    def interrupt(self) -> None:
        with suppress(WarehouseError), _translated():
            if self._is_remote:
                self._spark.interruptAll()
            else:
                self._spark.sparkContext.cancelJobsWithTag(self._tag)

    def close(self) -> None:
        # A local JVM serves every session of this process, and ends with it.
        if self._is_remote:
            with suppress(WarehouseError), _translated():
                disconnect(self._spark)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except LoadstoneError:
        raise
    except Exception as error:  # The driver's errors have no common class: Spark's, gRPC's, Py4J's, sockets'.
        raise WarehouseError(_cause(error)) from error


def _cause(error: Exception) -> str:
    """Without the query plan, the Java stack and the excerpt of our own SQL."""
    text = str(getattr(error, "java_exception", None) or error)
    if _NO_DELTA.search(text):
        return "this Spark has no Delta Lake: add it, or set `format: parquet` in the profile"
    return re.split(r" SQLSTATE: |\s*\n\s*(?:JVM stacktrace:|== SQL|at [\w$.]+\()", text)[0].strip()
