"""Looks at a warehouse and a job's source as a run would, and changes neither."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TypeVar

from loadstone.core.names import new_run_id
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.registry import open_connection
from loadstone.engines.session import Session
from loadstone.project.loader import Workspace
from loadstone.sources.base import Source

_SECONDS_BETWEEN_INTERRUPTS = 0.1
_Result = TypeVar("_Result")


@contextmanager
def read_only_session(workspace: Workspace) -> Iterator[Session]:
    with TemporaryDirectory(prefix="loadstone_") as scratch:
        options = ConnectionOptions(
            workspace.output, workspace.root, new_run_id(), Path(scratch), read_only=True
        )
        with open_connection(options) as connection:
            yield Session(connection)


def interruptibly(session: Session, work: Callable[[], _Result]) -> _Result:
    """Works on another thread, as a driver may not notice Ctrl-C during a long statement."""
    # Not a pool's future, which Ctrl-C could keep us from getting although its work has begun.
    future: Future[_Result] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(session.stop.breaking()(work)())
            except BaseException as error:
                future.set_exception(error)

    try:
        Thread(target=run).start()
        return future.result()
    except KeyboardInterrupt:
        session.stop.set()
        while not future.cancel() and not wait([future], _SECONDS_BETWEEN_INTERRUPTS).done:
            session.connection.interrupt()
            session.stop.break_off()
        raise


def source_warnings(source: Source) -> list[str]:
    return [*source.warnings, *(f"{name} is left out: {cause}" for name, cause in source.failures.items())]
