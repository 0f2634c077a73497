"""Ctrl-C and SIGTERM. During a command's work they unwind it; before and after, they end the process."""

import _thread
import atexit
import os
import signal
import sys
import time
from types import FrameType

_MAIN_THREAD = _thread.get_ident()

_is_working = False
_was_interrupted = False


def install() -> None:
    # A shell starts a background job with Ctrl-C ignored, and so it stays.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)
    # A scheduler's SIGTERM rolls back and tidies up, as Ctrl-C does.
    signal.signal(signal.SIGTERM, _interrupt)
    sys.unraisablehook = _raise_again
    atexit.register(_ignore)


def begin_work() -> None:
    global _is_working
    _is_working = True


def end_work() -> None:
    global _is_working
    _is_working = False


def was_interrupted() -> bool:
    return _was_interrupted


def _interrupt(_: int, frame: FrameType | None) -> None:
    global _was_interrupted
    _was_interrupted = True
    if not _is_working:
        # There is nothing to undo, and an exception could land in an import or an exit hook, which print it.
        try:
            os.write(2, b"error: interrupted\n")
        finally:
            os._exit(1)
    while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
        frame = frame.f_back
    if frame is None:
        raise KeyboardInterrupt
    # An exception while DuckDB's native module is being imported aborts the process.
    _thread.start_new_thread(_signal_again, ())


def _signal_again() -> None:
    time.sleep(0.01)
    if sys.platform == "win32":
        _thread.interrupt_main(signal.SIGTERM)
    else:
        signal.pthread_kill(_MAIN_THREAD, signal.SIGTERM)  # This also ends a wait.


def _raise_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python would print an interrupt that lands in a finalizer, and go on."""
    if lost.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(lost)
    elif _thread.get_ident() == _MAIN_THREAD:
        _thread.start_new_thread(_signal_again, ())


def _ignore() -> None:
    """The last exit hook. Python then drops its handlers, and a signal would kill it outright."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
