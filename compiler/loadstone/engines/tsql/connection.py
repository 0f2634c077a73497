"""Sessions of Microsoft's driver, on Synapse and on Azure SQL, and what the driver's errors mean."""

import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar
from uuid import UUID

from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import Exact, TableName
from loadstone.engines.base import Connection, Reply, import_driver, with_backoff
from loadstone.engines.tsql.blob_stage import MANAGED_IDENTITY, BlobStage
from loadstone.engines.tsql.profile import TsqlProfile
from loadstone.engines.tsql.syntax import MAX_TEXT
from loadstone.engines.tsql.tables import COLUMN_TYPES, TsqlTables
from loadstone.engines.tsql.types import HASHED, IDENTITY, IN_COLUMNSTORE, NOT_NULL, base_of, describe_type
from loadstone.engines.tsql.writes import CHANGED
from loadstone.readers.native import connect, literal_glob
from loadstone.schema.model import TableColumn
from loadstone.sql.ledger import SCHEMA, ledger_table
from loadstone.sql.statement import StatementKind, Value

_TRANSIENT = re.compile(
    "not currently available|currently busy|timeout expired|TCP Provider|communication link|"
    "error processing your request|not enough resources|too many operations",
    re.IGNORECASE,
)
_GRANTS = {
    r"The (\w+) permission was denied on the (?:column '.*?' of the )?object '(.*?)', database '.*?', "
    r"schema '(.*?)'": r"\1 ON [\3].[\2]",
    r"(CREATE \w+) permission denied": r"\1",
    r'schema name "(.*?)" either does not exist or you do not have permission': r"ALTER ON SCHEMA::[\1]",
    r'Cannot find the object "(.*?)" because it does not exist or you do not have permission': r"ALTER ON \1",
}
# Synapse often says only that a permission is missing. Then the statement tells which.
_GRANTS_BY_KIND = {
    StatementKind.LOAD_PARTS: "ADMINISTER DATABASE BULK OPERATIONS",
    StatementKind.COPY: "ADMINISTER DATABASE BULK OPERATIONS",
    StatementKind.ENSURE_SCHEMA: "CREATE SCHEMA",
    StatementKind.ENSURE_TABLE: "CREATE TABLE, and ALTER on the table's schema,",
}
_CREATES_IF_ABSENT = (StatementKind.ENSURE_SCHEMA, StatementKind.ENSURE_TABLE)


def cause(error: Exception) -> str:
    text = str(getattr(error, "ddbc_error", "") or getattr(error, "driver_error", "") or error)
    return re.sub(r"^(\[[^\]]*\])+", "", text).strip()


def is_transient(error: Exception) -> bool:
    return bool(_TRANSIENT.search(str(error))) and "certificate" not in str(error)


def lost_a_race_to_create(kind: StatementKind, error: Exception) -> bool:
    """Another run created the schema or table between the test and the CREATE, which is as good."""
    return kind in _CREATES_IF_ABSENT and "already an object named" in str(error)


def explain(kind: StatementKind, error: Exception) -> str:
    text = cause(error)
    if match := re.search("Cannot insert the value NULL into column '(.*?)'", text):
        return (
            f"{text.rstrip('.')}. `{match[1]}` is NOT NULL, as a key is from the day its table is created. "
            "To reject such rows, list it with `required: true`; to load them, alter the column to NULL"
        )
    grants = [match.expand(grant) for words, grant in _GRANTS.items() if (match := re.search(words, text))]
    if "not have permission" in text and kind in _GRANTS_BY_KIND:
        grants.append(_GRANTS_BY_KIND[kind])
    return f"{text.rstrip('.')}. Ask an administrator to GRANT {grants[0]} TO this user" if grants else text


_TRAITS = {
    "distribution_ordinal": HASHED,
    "is_identity": IDENTITY,
    "columnstore_id": IN_COLUMNSTORE,
    "is_required": NOT_NULL,
}
# The first release noted a column's type in the name of a default.
_TYPE_TAG = re.compile("loadstone_(varchar|variant)_")
_WITHOUT_CREDENTIAL = (
    "COPY had no credential, which serves only an Entra user: for any other identity, set "
    "`stage_managed_identity`, `stage_sas_token` or `stage_account_key`"
)
_ROWS_A_FETCH = 10_000
_ROWS_A_LOCAL_FETCH = 2048
_ROWS_A_BATCH = 50_000  # each is committed alone, which keeps the log small
_CHARACTERS_A_STATEMENT = 2_000_000


class TsqlConnection(Connection):
    is_distributed: ClassVar[bool] = False
    # In some languages, a DATETIME would take 2024-01-02 for the first of February.
    session_settings: ClassVar[tuple[str, ...]] = ("SET DATEFORMAT mdy",)
    profile: TsqlProfile

    def _prepare(self) -> None:
        self._driver = import_driver("mssql_python", self.dialect.name)
        # A pooled connection would keep its temporary tables, and perhaps a transaction, after close.
        self._driver.pooling(enabled=False)

    def _connect(self) -> None:
        self._running: Any = None
        self._interrupted = threading.Event()
        arguments = self.profile.arguments()
        try:
            # Synapse allows no DDL in a transaction, and without autocommit one is always open.
            self._connection = with_backoff(
                lambda: self._driver.connect(autocommit=True, **arguments), is_transient
            )
            self._connection.timeout = self.profile.query_timeout
            for setting in self.session_settings:
                self.execute(setting)
        except (self._driver.Error, RuntimeError, WarehouseError) as error:
            raise StartError(f"cannot connect to {self.profile.server}: {cause(error)}") from None

    @contextmanager
    def cursor(self, kind: StatementKind) -> Iterator[Any]:
        """For running one statement. The driver's error is not chained, as it may quote a secret."""
        try:
            self._running = self._connection.cursor()
            yield self._running
        except (self._driver.Error, RuntimeError, ValueError, OSError) as error:
            if not lost_a_race_to_create(kind, error):
                raise WarehouseError(explain(kind, error)) from None
        finally:
            running, self._running = self._running, None
            if running is not None:
                with suppress(self._driver.Error, RuntimeError):
                    running.close()

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        rows: list[dict[str, Any]] = []
        changed = 0
        with self.cursor(kind) as cursor:
            # With no parameters it runs directly, so temporary tables outlive it. MERGE needs the `;`.
            cursor.execute(f"{sql}\n;")
            changed = max(cursor.rowcount, 0)
            while True:  # A batch's later statements run, and report their errors, only as it is read.
                if cursor.description:
                    names = [column[0].lower() for column in cursor.description]
                    rows = [dict(zip(names, map(_plain, row), strict=True)) for row in cursor.fetchall()]
                if not cursor.nextset():
                    break
        return (
            Reply(changed=rows[0][CHANGED]) if rows and list(rows[0]) == [CHANGED] else Reply(rows, changed)
        )

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        with self.cursor(StatementKind.QUERY) as cursor:
            cursor.execute(query)
            while rows := cursor.fetchmany(_ROWS_A_FETCH):
                yield from map(tuple, rows)

    def describe(self, table: TableName) -> list[TableColumn] | None:
        rows, noted = self._catalog(table), dict[str, str]()
        if rows and table.schema != SCHEMA and self._catalog(ledger_table(COLUMN_TYPES)):
            notes = self.execute(TsqlTables(self.dialect.sql).read_types(table).sql).rows
            noted = {note["column_name"]: note["type"] for note in notes}
        return [_column(row, noted.get(row["name"], "")) for row in rows] or None

    def _catalog(self, table: TableName) -> list[dict[str, Any]]:
        sql = self.dialect.sql
        query = sql.statement(
            "describe", name=sql.quote(sql.table(table)), is_distributed=self.is_distributed
        )
        return self.execute(query.sql).rows

    def describe_query(self, query: str) -> list[TableColumn]:
        rows = self.execute(f"EXEC sp_describe_first_result_set {self.dialect.sql.quote(query)}").rows
        if not all(row["name"] for row in rows):
            raise WarehouseError("a column of the query has no name: give each expression one with AS")
        return [*map(_column, rows)]

    def check_not_interrupted(self) -> None:
        """For the work between statements, which the driver cannot cancel."""
        if self._interrupted.is_set():
            raise WarehouseError("interrupted before its commit, so nothing was loaded")

    def interrupt(self) -> None:
        self._interrupted.set()
        # The driver has no public way to ODBC's SQLCancel.
        with suppress(AttributeError, RuntimeError, self._driver.Error):
            self._running.hstmt._cancel()

    def close(self) -> None:
        with suppress(self._driver.Error, RuntimeError):
            self._connection.close()


class SynapseConnection(TsqlConnection):
    """A dedicated SQL pool takes files only through a storage account."""

    is_distributed = True
    _stage: BlobStage | None = None

    @contextmanager
    def staged(self, parts: Sequence[Path], name: str) -> Iterator[Mapping[str, Value]]:
        stage, folder = BlobStage(self.profile), f"loadstone_{self.options.run_id}_{name}"
        with stage.holding(parts, folder, self.check_not_interrupted) as address:
            self._stage = stage
            try:
                yield {"staged_folder": address}
            finally:
                self._stage = None

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        if kind is not StatementKind.LOAD_PARTS:
            return super().execute(sql, kind)
        # The secret joins the statement here, past all that is shown or saved. A job's stage gets none.
        identity = MANAGED_IDENTITY if self.profile.stage_managed_identity else {}
        if credential := self._stage.copy_credential if self._stage else identity:
            quote = self.dialect.sql.quote
            listed = ", ".join(
                f"{key} = {quote(value).removeprefix('N')}" for key, value in credential.items()
            )
            sql = f"{sql.removesuffix(')')}, CREDENTIAL = ({listed}))"
        try:
            return super().execute(sql, kind)
        except WarehouseError as error:
            if credential:
                raise
            raise WarehouseError(f"{str(error).rstrip('.')}. {_WITHOUT_CREDENTIAL}") from None


class AzureSqlConnection(TsqlConnection):
    """It takes files through the driver's bulk insert."""

    # A cancelled statement must end its transaction.
    session_settings = (*TsqlConnection.session_settings, "SET XACT_ABORT ON")
    _parts: Sequence[Path] = ()

    @contextmanager
    def staged(self, parts: Sequence[Path], name: str) -> Iterator[Mapping[str, Value]]:
        self._parts = parts
        try:
            yield {}
        finally:
            self._parts = ()

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        if kind is StatementKind.BULK_INSERT:
            return self._insert_bulk(subject) if self.profile.has_bulk_copy else self._insert_as_json(subject)
        if kind is StatementKind.WRITE:
            # The driver's own count would be a trigger's, or under NOCOUNT none.
            sql = f"{sql}\n;\nSELECT ROWCOUNT_BIG() AS {CHANGED}"
        return super().execute(sql, kind)

    def _insert_bulk(self, table: str) -> Reply:
        """The driver writes this statement itself, and follows it with the rows."""
        with self.cursor(StatementKind.BULK_INSERT) as cursor:
            copied = cursor.bulkcopy(
                table, self._rows(), batch_size=_ROWS_A_BATCH, timeout=0, keep_nulls=True, table_lock=True
            )
        self.check_not_interrupted()
        return Reply(changed=copied["rows_copied"])

    def _insert_as_json(self, table: str) -> Reply:
        """On this session. JSON takes any character, and parses faster than a list of VALUES."""
        inserted, rows = 0, self._rows()
        for first in rows:
            batch, size = [json.dumps(first)], 0
            while size < _CHARACTERS_A_STATEMENT and (row := next(rows, None)):
                batch.append(json.dumps(row))
                size += len(batch[-1])
            columns = ", ".join(f"c{at} {MAX_TEXT} N'$[{at}]'" for at in range(len(first)))
            array = self.dialect.sql.quote(f"[{','.join(batch)}]")
            insert = f"INSERT INTO {table}\nSELECT * FROM OPENJSON({array})\nWITH ({columns})"
            inserted += self.execute(insert, StatementKind.WRITE).changed
        self.check_not_interrupted()
        return Reply(changed=inserted)

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        with connect() as engine:
            for part in self._parts:
                engine.execute("FROM read_parquet(?, hive_partitioning = false)", [literal_glob(part)])
                while not self._interrupted.is_set() and (rows := engine.fetchmany(_ROWS_A_LOCAL_FETCH)):
                    yield from rows


def _plain(value: Any) -> Any:
    """Bytes and GUIDs are text to a job, and so a reply has them as T-SQL spells them."""
    if isinstance(value, bytes):
        return f"0x{value.hex().upper()}"
    return str(value).upper() if isinstance(value, UUID) else value


def _column(row: Mapping[str, Any], noted: str = "") -> TableColumn:
    tag = _TYPE_TAG.match(row.get("default_name") or "")
    datatype, native, is_narrower = describe_type(
        base_of(row["system_type_name"]),
        row["max_length"],
        row["precision"],
        row["scale"],
        collation=row["collation_name"],
        noted=tag[1] if tag else noted,
    )
    default = row.get("default_value")
    return TableColumn(
        Exact(row["name"]),
        datatype,
        native,
        is_narrower,
        default=None if default is None or default.strip("()").upper() == "NULL" else default,
        traits=frozenset(trait for key, trait in _TRAITS.items() if row.get(key)),
    )
