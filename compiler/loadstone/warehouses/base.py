"""What the runner needs of an engine. A `Warehouse` is one session, for one thread at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from loadstone.dialects.base import Dialect
from loadstone.dialects.statement import Value
from loadstone.errors import WarehouseError
from loadstone.names import TableName
from loadstone.project.output import Output
from loadstone.schema.model import TableColumn


@dataclass(frozen=True)
class Reply:
    rows: list[dict[str, Any]] = field(default_factory=list)  # keys in lower case
    changed: int = 0  # rows inserted, updated or deleted


@dataclass(frozen=True)
class Access:
    """How a command opens its warehouse."""

    output: Output
    root: Path  # the project's folder
    run_id: str = ""
    scratch: Path | None = None  # a local folder for what spills from memory
    read_only: bool = False
    replaces_stub: bool = False  # a database file that was never made whole


class Warehouse(ABC):
    """Making one connects, or raises StartError. Methods raise WarehouseError, never the driver's errors."""

    shares_settings: ClassVar[bool] = False  # what a hook sets, the other sessions may get too

    def __init__(self, access: Access, dialect: Dialect) -> None:
        self.access = access
        self.dialect = dialect

    @abstractmethod
    def execute(self, sql: str) -> Reply:
        """Runs one statement, once: a write is never retried."""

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
