"""A stand-in for Microsoft's driver. It records each statement, and runs its translation on DuckDB."""

import json
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import duckdb

from loadstone.readers.native import connect
from tests.engines.tsql.translation import duckdb_type, translate

_QUOTED = r"\[(?:[^\]]|\]\])*\]"
_NAME = rf"(?:{_QUOTED}|\w+)"
_TABLE = rf"(?:{_NAME}\.)*{_NAME}"
_COLUMN = re.compile(
    rf"(?:^|[,\n])\s*(?!INDEX )({_NAME}) (\w+)(\([^)]*\))?(?: COLLATE (\w+))?( NOT)?(?: NULL)?"
    rf"(?: CONSTRAINT ({_NAME}))?(?: DEFAULT ([^,\n]+))?"
)
_DESCRIBED = {
    "VARCHAR": ("NVARCHAR", "(MAX)"),
    "INTEGER": ("INT", ""),
    "DOUBLE": ("FLOAT", ""),
    "BOOLEAN": ("BIT", ""),
    "TIME": ("TIME", "(6)"),
    "TIMESTAMP": ("DATETIME2", "(6)"),
    "TIMESTAMP WITH TIME ZONE": ("DATETIMEOFFSET", "(6)"),
}

WITHOUT_BULK_COPY = ("ActiveDirectoryPassword", "ActiveDirectoryIntegrated")
MAXDOP = Path(__file__).parents[3] / ".engines/maxdop/bin/maxdop"


def parser_errors(sql):
    """What Microsoft's own grammar finds."""
    done = subprocess.run(
        [MAXDOP, "--parser-version", "150"], input=sql, capture_output=True, encoding="utf-8"
    )
    return done.stderr if done.returncode else ""


class DriverError(Exception):
    pass


@dataclass
class Fault:
    """Raised once, by the first statement that starts so."""

    start: str
    message: str
    after_running: bool = False


@dataclass
class Server:
    """Has the driver's module-level API."""

    is_synapse: bool
    download: object = None  # from a folder's address to the contents of its blobs
    sent: list = field(default_factory=list)
    logins: list = field(default_factory=list)
    refusals: list = field(default_factory=list)  # the errors of the next attempts to connect
    faults: list = field(default_factory=list)
    meanwhile: dict = field(default_factory=dict)  # called once, before the first statement that matches
    tables: dict = field(default_factory=dict)  # each one's rows in the catalog
    is_pooling: bool = True
    cancels: int = 0
    Error = DriverError

    def __post_init__(self):
        self.engine = connect(threads=1)
        self.engine.execute(Path(__file__).with_name("macros.sql").read_text())

    def pooling(self, enabled):
        self.is_pooling = enabled

    def connect(self, **arguments):
        self.logins.append(arguments)
        if self.refusals:
            raise DriverError(self.refusals.pop(0))
        return Connection(self, arguments.get("Authentication"))

    def starting(self, *starts):
        return [sql for sql in self.sent if sql.startswith(starts)]


class Connection:
    """Its own cursor, too."""

    def __init__(self, server, authentication):
        self.server = server
        self.authentication = authentication
        self.engine = server.engine.cursor()
        self.in_transaction = False
        self.hstmt = SimpleNamespace(_cancel=lambda: setattr(server, "cancels", server.cancels + 1))

    def cursor(self):
        return self

    def close(self):
        self.rows = []

    def nextset(self):
        return False

    def fetchall(self):
        return self.rows

    def fetchmany(self, count):
        rows, self.rows = self.rows[:count], self.rows[count:]
        return rows

    def bulkcopy(self, table, rows, **options):
        if self.authentication in WITHOUT_BULK_COPY:
            raise RuntimeError(f"Authentication method '{self.authentication}' is not supported.")
        self.server.sent.append(f"INSERT BULK {table}")
        rows, other = list(rows), self.server.engine.cursor()  # which sees no temporary table
        if rows:
            other.executemany(f"INSERT INTO {_plain(table)} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        return {"rows_copied": len(rows)}

    def execute(self, batch):
        sql, _, counting = batch.removesuffix("\n;").partition("\n;\nSELECT ROWCOUNT_BIG() AS ")
        for pattern in [pattern for pattern in self.server.meanwhile if re.match(pattern, sql)]:
            self.server.meanwhile.pop(pattern)()
        self.server.sent.append(sql)
        self.description, self.rows, self.rowcount = None, [], -1
        fault = next((fault for fault in self.server.faults if sql.startswith(fault.start)), None)
        try:
            if fault is None or fault.after_running:
                self._run(sql)
        except duckdb.Error as error:
            null = (
                "Cannot insert the value NULL into column '\\1'; column does not allow nulls. INSERT fails."
            )
            raise DriverError(
                re.sub(r".*NOT NULL constraint failed: \w+\.(\w+)", null, str(error))
            ) from error
        if fault:
            self.server.faults.remove(fault)
            raise DriverError(fault.message.replace("{sql}", sql))
        if counting:
            self._answer([{counting: self.rowcount}])

    def _run(self, sql):
        is_ddl = re.match(r"(IF (OBJECT|SCHEMA)_ID|CREATE|ALTER|DROP)", sql)
        self._refuse(is_ddl and self.in_transaction, "Operation cannot be performed within a transaction.")
        for pattern, action in self._actions().items():
            if match := re.match(pattern, sql, re.DOTALL):
                return action(*match.groups())
        self._check_write(sql)
        return self._query(sql)

    def _actions(self):
        return {
            "SET ": lambda: None,
            r"(BEGIN|COMMIT)": self._transact,
            r"IF @@TRANCOUNT > 0 (ROLLBACK)": lambda word: self.in_transaction and self._transact(word),
            r"IF SCHEMA_ID.*CREATE SCHEMA (.*)'\)$": self._create_schema,
            rf"(?:IF OBJECT_ID.*? IS NOT NULL )?DROP TABLE ({_TABLE})": self._drop,
            rf"(?:IF OBJECT_ID.*? IS NULL\n)?CREATE TABLE ({_TABLE}) \((.*)": self._create,
            rf"CREATE TABLE ({_TABLE}) WITH [^\n]* AS\n(.*)": self._create_as,
            r"(.*)\nINTO (\[#[^\n]*)(\n.*)": lambda head, table, tail: self._create_as(table, head + tail),
            rf"ALTER TABLE ({_TABLE}) ADD (.*)": self._add,
            rf"ALTER TABLE ({_TABLE}) ALTER COLUMN (.*)": self._alter,
            rf"ALTER TABLE ({_TABLE}) DROP COLUMN ({_NAME})": self._drop_column,
            r"INSERT INTO (\S+)\nSELECT \* FROM OPENJSON\(N'(.*)'\)\nWITH \((.*)\)": self._insert_json,
            rf"COPY INTO ({_TABLE})\nFROM '(.*?)/\*.parquet'": self._copy,
            rf"COPY INTO ({_TABLE})\nFROM 'https://[^/]+(/.*?)'": lambda table, path: self.engine.execute(
                f"INSERT INTO {_plain(table)} FROM read_parquet(?)", [path]
            ),
            r"SELECT\n  c.name.*OBJECT_ID\(N'(.*)'\)": lambda table: self._answer(
                self._catalog(table.replace("''", "'"))
            ),
            r"EXEC sp_describe_first_result_set N'(.*)'": self._describe_query,
        }

    def _refuse(self, condition, message):
        if condition and self.server.is_synapse:
            raise DriverError(message)

    def _check_write(self, sql):
        if match := re.match(
            rf"MERGE INTO ({_TABLE})|UPDATE target SET.*FROM ({_TABLE}) AS target", sql, re.DOTALL
        ):
            hashed = [
                row["name"] for row in self._catalog(match[1] or match[2]) if row["distribution_ordinal"]
            ]
            self._refuse(match[1] and not hashed, "MERGE can insert only into a hash-distributed table.")
            is_changed = any(re.search(rf"\n  \[?{name}\]? = ", sql) for name in hashed)
            self._refuse(is_changed, "A distribution column cannot be updated.")

    def _transact(self, word):
        self.engine.execute(word)
        self.in_transaction = word == "BEGIN"

    def _query(self, sql):
        rows = self.engine.execute(translate(sql)).fetchall()
        if self.engine.description[0][0] == "Count":
            # A pool's MERGE counts an updated row twice, as deleted and inserted. This is the most it says.
            self.rowcount = rows[0][0] * (2 if self.server.is_synapse and sql.startswith("MERGE") else 1)
        else:
            self.description, self.rows = self.engine.description, rows

    def _answer(self, rows):
        self.description = [(name,) for name in (rows[0] if rows else ["name"])]
        self.rows = [tuple(row.values()) for row in rows]

    def _catalog(self, table):
        return self.server.tables.get(table_key(table), [])

    def _create_schema(self, name):
        self.engine.execute(f"CREATE SCHEMA IF NOT EXISTS {_plain(name)}")

    def _drop(self, table):
        self.server.tables.pop(table_key(table), None)
        self.engine.execute(f"DROP TABLE IF EXISTS {_plain(table)}")

    def _create_as(self, table, query):
        self.engine.execute(f"CREATE TEMPORARY TABLE {_plain(table)} AS {translate(query)}")

    def _create(self, table, body):
        if not self._catalog(table):
            columns, _, options = body.partition("\nWITH ")
            temporary = "TEMPORARY" if table.startswith("[#") else ""
            definitions = [self._define(table, column, options) for column in _COLUMN.findall(columns)]
            self.engine.execute(f"CREATE {temporary} TABLE {_plain(table)} ({', '.join(definitions)})")

    def _add(self, table, column):
        options = "COLUMNSTORE" if self._catalog(table)[0]["columnstore_id"] else ""
        definition = self._define(table, _COLUMN.findall(column)[0], options).partition(" CHECK")[0]
        self.engine.execute(f"ALTER TABLE {_plain(table)} ADD {definition}")

    def _alter(self, table, column):
        name, type_name, size, _, required, *_ = _COLUMN.findall(column)[0]
        row = self._row(table, name)
        self._refuse(row["distribution_ordinal"], "A distribution column cannot be altered.")
        row |= _catalog_row(row["name"], type_name, size) | {"is_required": int(bool(required))}
        checks = "FROM duckdb_constraints() WHERE constraint_type = 'CHECK' AND ? IN constraint_column_names"
        if self.engine.execute(checks, [row["name"]]).fetchall():  # DuckDB alters no column under one.
            self.engine.execute(f"CREATE OR REPLACE TABLE {_plain(table)} AS FROM {_plain(table)}")
        self.engine.execute(
            f"ALTER TABLE {_plain(table)} ALTER {_plain(name)} {'SET' if required else 'DROP'} NOT NULL"
        )
        self.engine.execute(
            f"ALTER TABLE {_plain(table)} ALTER {_plain(name)} TYPE {duckdb_type(type_name, size)}"
        )

    def _drop_column(self, table, name):
        self._catalog(table).remove(self._row(table, name))
        self.engine.execute(f"ALTER TABLE {_plain(table)} DROP COLUMN {_plain(name)}")

    def _row(self, table, name):
        return next(row for row in self._catalog(table) if row["name"] == _unquoted(name))

    def _define(self, table, column, options):
        name, type_name, size, collation, required, constraint, default = column
        is_hashed = bool(re.search(rf"HASH\(([^)]*, )?{re.escape(name)}[,)]", options))
        self._refuse(is_hashed and default, "A distribution column cannot have a default.")
        self._refuse(size == "(MAX)" and "COLUMNSTORE" in options, "A columnstore cannot hold this type.")
        self.server.tables.setdefault(table_key(table), []).append(
            _catalog_row(_unquoted(name), type_name, size)
            | {
                "collation_name": collation or "SQL_Latin1_General_CP1_CI_AS",
                "distribution_ordinal": int(is_hashed),
                "is_required": int(bool(required)),
                "columnstore_id": 1 if "COLUMNSTORE" in options else None,
                "default_name": constraint[1:-1],
                "default_value": f"({default})" if default else None,
            }
        )
        is_bounded = "CHAR" in type_name and size != "(MAX)"
        check = f" CHECK (length(units({_plain(name)})) <= {size})" if is_bounded else ""
        return f"{_plain(name)} {duckdb_type(type_name, size)}{' NOT NULL' * bool(required)}{check}"

    def _copy(self, table, address):
        with TemporaryDirectory() as folder:
            for position, content in enumerate(self.server.download(address)):
                Path(folder, f"{position}.parquet").write_bytes(content)
            self.engine.execute(f"INSERT INTO {_plain(table)} FROM read_parquet(?)", [f"{folder}/*"])

    def _insert_json(self, table, array, columns):
        places = [*map(int, re.findall(r"NVARCHAR\(MAX\) N'\$\[(\d+)\]'", columns))]
        rows = [[row[at] for at in places] for row in json.loads(array.replace("''", "'"))]
        self.engine.executemany(f"INSERT INTO {_plain(table)} VALUES ({', '.join('?' * len(places))})", rows)
        self.rowcount = len(rows)

    def _describe_query(self, query):
        rows = []
        described = self.engine.execute("DESCRIBE " + translate(query.replace("''", "'")))
        for name, native, *_ in described.fetchall():
            type_name, size = _DESCRIBED.get(native) or re.fullmatch(r"(\w+)(.*)", native).groups()
            rows.append(_catalog_row(name, type_name, size))
        self._answer(rows)


def _catalog_row(name, type_name, size):
    numbers = [*map(int, re.findall(r"\d+", size))] or [0]
    return {
        "name": name,
        "system_type_name": type_name.lower(),
        "max_length": -1 if size == "(MAX)" else numbers[0] * (2 if type_name[0] == "N" else 1),
        "precision": numbers[0],
        "scale": numbers[-1],
        "collation_name": None,
    }


def _unquoted(name):
    return name[1:-1].replace("]]", "]") if name[0] == "[" else name


def table_key(table):
    return ".".join(map(_unquoted, re.findall(_NAME, table))).lower()


def _plain(name):
    return re.sub(_NAME, lambda match: '"' + _unquoted(match[0]).replace('"', '""') + '"', name)
