"""Opens a DuckDB file with its profile's settings, and hands out connections that have just those."""

import re
import threading
from pathlib import Path

import duckdb

from loadstone.core.errors import StartError
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.duckdb.engine import DuckDbProfile
from loadstone.model.output import IN_MEMORY
from loadstone.readers.native import connect
from loadstone.sql.generator import SqlGenerator

# A row's line comes from its position, so rows must keep their order. `in_clause` makes IN a join, which
# does not.
ORDER_KEEPING = "SET preserve_insertion_order = true; SET disabled_optimizers = 'in_clause'"
_SETTINGS = "SELECT name, value FROM duckdb_settings()"
_DATABASES = "SELECT database_name FROM duckdb_databases() WHERE NOT internal"
_LOCKED = re.compile("Could not set lock on file|Conflicting lock|File is already open in")
# A database starts with three headers, of which the first is a checksum and then this word.
_HEADERS_BYTES, _CHECKSUM_BYTES, _MAGIC = 3 * 4096, 8, b"DUCK"


class DuckDbFile:
    """All of a command's sessions share it, and with it every setting that DuckDB keeps for the database."""

    def __init__(self, options: ConnectionOptions, profile: DuckDbProfile, sql: SqlGenerator) -> None:
        self._options = options
        self._sql = sql
        self._profile = profile
        self._path = profile.path
        self._lock = threading.Lock()
        self._open()

    def connection(self, *, detaches: bool = False) -> duckdb.DuckDBPyConnection:
        with self._lock:
            try:
                return self._sound_connection(detaches=detaches)
            except duckdb.Error:
                # After a fatal error, DuckDB refuses every statement until the file is opened again.
                self.close()
                self._open()
                return self._sound_connection(detaches=False)

    def close(self) -> None:
        self._root.close()

    def _sound_connection(self, *, detaches: bool) -> duckdb.DuckDBPyConnection:
        connection, sql = self._root.cursor(), self._sql
        changed = [
            name for name, value in connection.execute(_SETTINGS).fetchall() if self._is_changed(name, value)
        ]
        # One at a time, as some settings follow from others.
        for name in changed:
            for statement in (f"RESET {sql.name(name)}", self._setting(name, self._settings[name])):
                ((value,),) = connection.execute(
                    f"SELECT value FROM ({_SETTINGS}) WHERE name = {sql.quote(name)}"
                ).fetchall()
                if self._is_changed(name, value):
                    connection.execute(statement)
        for (name,) in set(connection.execute(_DATABASES).fetchall()) - self._databases if detaches else ():
            connection.execute(f"DETACH {sql.name(name)}")
        return connection

    def _is_changed(self, name: str, value: str | None) -> bool:
        return self._settings.get(name, value) != value

    def _setting(self, name: str, value: object) -> str:
        return f"SET {self._sql.name(name)} = {self._sql.quote(str(value))}"

    def _open(self) -> None:
        try:
            self._root = self._connect(self._path)
            self._configure()
        except duckdb.Error as error:
            raise StartError(_cannot_open(self._path, error)) from error
        except OSError as error:
            raise StartError(f"cannot make the folder of {self._path}: {error.strerror}") from error

    def _connect(self, path: str) -> duckdb.DuckDBPyConnection:
        if path != IN_MEMORY and _is_stub(Path(path)):
            if not self._options.replaces_stub:
                raise StartError(
                    f"{path} is damaged: it ends before its headers do, as when the disk was full while it "
                    "was made, and holds no data. Make room, then delete it or run with --full-refresh "
                    "--force"
                )
            Path(path).unlink()
        is_absent = path != IN_MEMORY and not Path(path).exists()
        if is_absent and self._options.read_only:
            path = IN_MEMORY
        elif is_absent:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        read_only = self._options.read_only and path != IN_MEMORY
        connection = connect(path, read_only, **self._profile.config_options)
        # Given a CSV, JSON or Parquet file, DuckDB opens a database in memory, and a load would vanish.
        if path != IN_MEMORY and not connection.execute("PRAGMA database_list").fetchall()[0][2]:
            connection.close()
            raise StartError(f"cannot open {path}: it is a data file, and no DuckDB database")
        return connection

    def _configure(self) -> None:
        sql, options, profile, execute = self._sql, self._options, self._profile, self._root.execute
        spill = {"temp_directory": options.scratch / "spill"} if options.scratch else {}
        for name in profile.extensions:
            execute(f"LOAD {sql.quote(name)}")
        for name, value in (spill | profile.settings).items():
            execute(self._setting(name, value))
        for database in profile.attach:
            alias = f" AS {sql.name(database.alias)}" if database.alias else ""
            mode = " (READ_ONLY)" if database.read_only or options.read_only else ""
            execute(f"ATTACH IF NOT EXISTS {sql.quote(str(options.root / database.path))}{alias}{mode}")
        execute(f"SET GLOBAL TimeZone = 'UTC'; {ORDER_KEEPING}")
        self._settings: dict[str, str | None] = dict(execute(_SETTINGS).fetchall())
        self._databases = set(execute(_DATABASES).fetchall())


def _is_stub(path: Path) -> bool:
    try:
        if not path.is_file() or path.stat().st_size >= _HEADERS_BYTES:
            return False
        start = path.read_bytes()
    except OSError:
        return False  # DuckDB gives the cause.
    # A few bytes could be anything, so only a name shows them to be DuckDB's.
    word = start[_CHECKSUM_BYTES:][: len(_MAGIC)]
    return word == _MAGIC or (_MAGIC.startswith(word) and (not start or path.suffix == ".duckdb"))


def cause(error: duckdb.Error) -> str:
    """Without the excerpt of our own SQL that DuckDB appends."""
    return re.split(r"\s*\n\s*(?:LINE \d+:|Candidate functions:)", str(error))[0].strip()


def _cannot_open(path: str, error: duckdb.Error) -> str:
    if _LOCKED.search(str(error)) and isinstance(error, duckdb.IOException):
        holder = re.search(r"\(PID \d+\)", str(error))
        return (
            f"another process {holder[0] + ' ' if holder else ''}holds {path}, and DuckDB allows one at a "
            "time. Nothing was changed: close it or let it finish, then run again"
        )
    return f"cannot open {path}: {cause(error)}"
