"""What remote engines share: a driver that may not be installed, and a network that may falter."""

import time
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from loadstone.errors import StartError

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
