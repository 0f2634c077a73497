"""What an engine consists of: a profile, a dialect and connections, each for one thread at a time."""

import copy
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import TableName
from loadstone.model.output import Output
from loadstone.schema.model import TableColumn
from loadstone.sql.dialect import Dialect
from loadstone.sql.statement import StatementKind, Value

if TYPE_CHECKING:
    from pyarrow import RecordBatch

    from loadstone.engines.commit import Committer


@dataclass(frozen=True)
class Reply:
    rows: list[dict[str, Any]] = field(default_factory=list)  # keys in lower case
    changed: int = 0  # rows inserted, updated or deleted


@dataclass(frozen=True)
class ConnectionOptions:
    """How a command opens its warehouse."""

    output: Output
    root: Path  # the project's folder
    run_id: str = ""
    scratch: Path | None = None  # a local folder for what spills from memory
    read_only: bool = False
    replaces_stub: bool = False  # a database file that was never made whole


# YAML may have read a text as a number or a flag.
Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]
# An unset variable gives an empty text.
Flag = Annotated[bool, BeforeValidator(lambda value: value or False)]


class Profile(BaseModel):
    """The keys of an output in profiles.yml. Any value may be a secret, so no error or repr shows one."""

    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    @classmethod
    def read(cls, settings: Mapping[str, Any]) -> Self:
        """Raises StartError."""
        try:
            return cls.model_validate(cls.given(settings))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(part for part in first["loc"] if isinstance(part, str))
            cause = first.get("ctx", {}).get("error") or first["msg"].lower()
            raise StartError(f"`{key}` in profiles.yml cannot be used: {cause}") from None

    @classmethod
    def given(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The keys that count as set, under the names of the fields."""
        return {key: value for key, value in settings.items() if value not in (None, "")}

    def __repr_args__(self) -> tuple[()]:
        return ()


class Engine(ABC):
    """Using one imports no driver, until it connects."""

    profile: ClassVar[type[Profile]]
    connection: ClassVar[str]  # its class, by name
    dialect: ClassVar[Dialect]
    default_file: ClassVar[str | None] = None  # where a database is a local file, which `path` names
    database_keys: ClassVar[tuple[str, ...]] = ("database",)  # in a profile
    reads_files_as_tables: ClassVar[bool] = False  # as in SELECT * FROM orders.csv

    def connect(self, options: ConnectionOptions) -> "Connection":
        """Raises StartError."""
        kind: type[Connection] = resolve_name(self.connection)
        return kind(options, self.dialect_for(options.output), self.profile.read(options.output.settings()))

    def dialect_for(self, output: Output) -> Dialect:
        return self.dialect

    def output(self, name: str) -> Output:
        """An output with every default."""
        return Output(name, self.dialect.name, self.dialect.capabilities.default_schema)

    def in_file(self, output: Output, path: str) -> Output:
        """The output, with its database in this file. Only for an engine that has a `default_file`."""
        return replace(output, path=path, settings=lambda: {**output.settings(), "path": path})

    def database_files(self, output: Output) -> list[str]:
        """The local files that hold the output's data, which may not exist yet."""
        return []


class Connection(ABC):
    """Making one connects, or raises StartError. Methods raise WarehouseError, never the driver's errors."""

    committer: ClassVar["type[Committer] | None"] = None  # where a load cannot be one transaction
    shares_settings: ClassVar[bool] = False  # what a hook sets, the other sessions may get too
    may_lag: ClassVar[bool] = False  # a session is sure to see only what others committed before it began

    def __init__(self, options: ConnectionOptions, dialect: Dialect, profile: Profile) -> None:
        self.options = options
        self.dialect = dialect
        self.profile = profile
        self._write_lock = threading.Lock()
        self._prepare()
        self._connect()

    def _prepare(self) -> None:  # noqa: B027
        """Sets up what all of a command's sessions share, such as the driver."""

    @abstractmethod
    def _connect(self) -> None:
        """Starts a session, and sets all that belongs to that session alone."""

    @abstractmethod
    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        """Runs one statement, once: a write is never retried. `kind` and `subject` are the Statement's."""

    @abstractmethod
    def describe(self, table: TableName) -> list[TableColumn] | None:
        """A table's or view's columns, with `Exact` names; None where it does not exist."""

    @abstractmethod
    def describe_query(self, query: str) -> list[TableColumn]: ...

    @abstractmethod
    def interrupt(self) -> None:
        """Stops the running statement. Another thread calls this."""

    @abstractmethod
    def close(self) -> None: ...

    def reconnect(self, *, wholly: bool = False) -> None:
        """Starts a new session with Loadstone's settings, whatever became of this one. Raises StartError.

        Databases that a hook attached stay for later jobs, unless it starts `wholly` anew.
        """
        self.close()
        self._connect()

    def revive(self) -> None:
        """Reconnects if the session has died."""
        try:
            self.execute("SELECT 1 AS alive")
        except WarehouseError:
            self.reconnect()

    def stream(self, query: str) -> Iterator[Sequence[Any]]:
        """A query's rows. An engine that can fetch them a few at a time does."""
        return (tuple(row.values()) for row in self.execute(query).rows)

    def has_schema(self, table: TableName) -> bool:
        """True spares a CREATE SCHEMA, for which the user may have no privilege."""
        return False

    def staged(self, parts: Sequence[Path], name: str) -> AbstractContextManager[Mapping[str, Value]]:
        """Makes local Parquet parts readable while the landing runs, and gives its placeholders' values.

        The parts are alone in one folder, and `name` is unique to the run and job.
        """
        return nullcontext({})

    def streamed(self, batches: Iterator["RecordBatch"]) -> AbstractContextManager[Mapping[str, Value]]:
        """The same for an engine that `streams_rows`."""
        raise NotImplementedError

    def batches(self, query: str) -> Iterator["RecordBatch"]:
        """A query's rows in Arrow's form, from one snapshot. All its columns must be text, but on DuckDB."""
        return text_batches(self.stream(query))

    def writing(self) -> AbstractContextManager[object]:
        """Held while tables are prepared and written, as a run's sessions would conflict or deadlock."""
        return self._write_lock

    def sparing_memory(self, *, is_slow: bool = False) -> AbstractContextManager[object]:
        """Held around a load that only streams rows, on an engine that would keep them all in our memory.

        Where the source `is_slow`, the engine's own speed hardly counts, and it can do with still less.
        """
        return nullcontext()

    def in_any_order(self) -> AbstractContextManager[object]:
        """Held while a target is written, on an engine that would take pains to keep the rows' order."""
        return nullcontext()

    def updating(self, table: TableName, rows: int, columns: int) -> AbstractContextManager[object]:
        """Held while so much of a table is merged, on an engine that must be told the quicker way."""
        return nullcontext()

    def another_session(self) -> Self:
        session = copy.copy(self)
        session._connect()
        return session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def text_batches(rows: Iterator[Sequence[str | None]]) -> Iterator["RecordBatch"]:
    import pyarrow as pa

    while chunk := [*islice(rows, _ROWS_A_BATCH)]:
        columns = [pa.array(column, pa.string()) for column in zip(*chunk, strict=True)]
        yield pa.RecordBatch.from_arrays(columns, [*map(str, range(len(columns)))])


_ROWS_A_BATCH = 4_096
PAUSES = (1.0, 3.0, 9.0)  # seconds before each further attempt

_Result = TypeVar("_Result")


def import_driver(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise StartError(
            f"this needs {module}, which cannot be imported ({error}). "
            f"In a clone of Loadstone, install it with: pip install '.[{extra}]'"
        ) from error


def with_backoff(action: Callable[[], _Result], is_transient: Callable[[Exception], bool]) -> _Result:
    """Only for what is safe to do twice, such as connecting or uploading. The last error is raised."""
    for pause in PAUSES:
        try:
            return action()
        except Exception as error:
            if not is_transient(error):
                raise
        time.sleep(pause)
    return action()
