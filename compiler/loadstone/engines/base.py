"""What the runner needs of an engine. A `Connection` is one session, for one thread at a time."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from loadstone.core.errors import StartError, WarehouseError
from loadstone.core.names import TableName
from loadstone.model.output import Output
from loadstone.schema.model import TableColumn
from loadstone.sql.dialect import Dialect
from loadstone.sql.statement import StatementKind, Value

if TYPE_CHECKING:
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


class Connection(ABC):
    """Making one connects, or raises StartError. Methods raise WarehouseError, never the driver's errors."""

    committer: ClassVar["type[Committer] | None"] = None  # where a load cannot be one transaction
    shares_settings: ClassVar[bool] = False  # what a hook sets, the other sessions may get too

    def __init__(self, access: ConnectionOptions, dialect: Dialect) -> None:
        self.access = access
        self.dialect = dialect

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

    @abstractmethod
    def reconnect(self, *, wholly: bool = False) -> None:
        """Starts a new session with Loadstone's settings, whatever became of this one. Raises StartError.

        Databases that a hook attached stay for later jobs, unless it starts `wholly` anew.
        """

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

    def writing(self) -> AbstractContextManager[object]:
        """Held while tables are prepared and written, on an engine whose sessions would conflict."""
        return nullcontext()

    def sparing_memory(self) -> AbstractContextManager[object]:
        """Held around a load that only streams rows, on an engine that would keep them all in our memory."""
        return nullcontext()

    def another_session(self) -> Self:
        return type(self)(self.access, self.dialect)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


PAUSES = (1.0, 3.0, 9.0)  # seconds before each further attempt

_Result = TypeVar("_Result")


def import_driver(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise StartError(
            f"this output needs {module}, which cannot be imported ({error}). "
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
