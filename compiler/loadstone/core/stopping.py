"""Stops work on other threads, as Ctrl-C stops the main one."""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

from loadstone.core.errors import JobError

# By thread, while it is inside `Stop.breaking`: what ends the native calls that it may be waiting for.
_breakers: dict[int, list[Callable[[], object]]] = {}


class StoppedError(JobError):
    def __init__(self) -> None:
        super().__init__("interrupted before its commit, so nothing was loaded")


class Stop(threading.Event):
    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._threads: dict[int, bool] = {}  # those inside `breaking`, and whether each has been told

    def check(self) -> None:
        if self.is_set():
            raise StoppedError

    @contextmanager
    def breaking(self) -> Iterator[None]:
        """Around work that writes no table, and so may end at any line. No reader need look for a stop."""
        thread = threading.get_ident()
        try:
            try:
                _breakers[thread] = []
                self._threads[thread] = False
                self.check()
                yield
            finally:
                with self._lock:
                    self._threads.pop(thread, None)
                # An error that is on its way arrives by the next call. Taking it back instead would leave
                # Python 3.11 looking for it for ever, which hangs a profiler.
                self.is_set()
        except KeyboardInterrupt:
            if not self.is_set():
                raise
            raise StoppedError from None
        finally:
            self._threads.pop(thread, None)
            _breakers.pop(thread, None)

    def break_off(self) -> None:
        """Call it until the work has ended: a native call may begin just after it."""
        self.set()
        with self._lock:
            for thread, is_told in list(self._threads.items()):
                for breaker in list(_breakers.get(thread, ())):
                    breaker()
                if not is_told and not _is_importing(thread):
                    self._threads[thread] = True
                    error = ctypes.py_object(KeyboardInterrupt)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), error)


@contextmanager
def noted_interrupts() -> Iterator[list[int]]:
    """Lists each Ctrl-C or SIGTERM that would have raised. At any line, that could leave a lock held."""
    noted: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    found = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    handlers = {number: handler for number, handler in found.items() if callable(handler)}

    def note(number: int, frame: FrameType | None) -> None:
        try:
            handlers[signal.Signals(number)](number, frame)
        except KeyboardInterrupt:
            noted.append(number)

    try:
        for number in handlers:
            signal.signal(number, note)
        yield noted
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def on_break(breaker: Callable[[], object]) -> None:
    """A stop of this thread's work also calls this. Python cannot raise in a thread during a native call."""
    _breakers.get(threading.get_ident(), []).append(breaker)


def _is_importing(thread: int) -> bool:
    """An error during the import of a native module, such as DuckDB, can abort the process."""
    frame = sys._current_frames().get(thread)
    return frame is not None and any(each.f_code.co_name == "_find_and_load" for each, _ in walk_stack(frame))
