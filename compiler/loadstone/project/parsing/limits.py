"""The time and memory that the Jinja of one job or file may take."""

import time
from collections.abc import Iterable, Iterator, Mapping, MappingView
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

MOST_SECONDS = 3
MOST_DEPTH = 100
MOST_DIGITS = 4_300  # Python prints no longer number.
MOST_SIZE = 4 << 20
MOST_WRITTEN = 64 << 20

_ITEM_SIZE = 4
_MOST_REMEMBERED = 16
_TOO_MANY_DIGITS = 10**MOST_DIGITS
_KEEP_SMALL = "look for a value that keeps growing, and keep long lists in a table"

Value = TypeVar("Value")


class RenderError(Exception):
    """A template asks for what it cannot have. With no message, the cause is already reported."""

    def __init__(self, message: str = "", fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


def too_large() -> RenderError:
    return RenderError(f"the Jinja makes a value over the limit of {MOST_SIZE >> 20} MiB", _KEEP_SMALL)


def too_many_digits() -> RenderError:
    return RenderError(f"the Jinja makes a number over the limit of {MOST_DIGITS:,} digits")


def too_deep() -> RenderError:
    message = f"the Jinja nests over the limit of {MOST_DEPTH} levels"
    return RenderError(message, "look for a macro that calls itself without end")


class Limits:
    def __init__(self) -> None:
        # Many jobs may share one endless macro or default, so after the first no Jinja is run.
        self.is_exhausted = False
        self._deadline: float | None = None  # in processor time, so that a busy machine is no matter
        self._next_look = 0.0
        self._written = 0
        self._depth = 0
        # A list that grows in a loop would otherwise be measured again at each turn.
        self._sizes: dict[int, tuple[object, int]] = {}

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Starts the clock, unless this is part of a rendering that has started it."""
        if self._deadline is not None:
            yield
            return
        self._deadline, self._written = time.thread_time() + MOST_SECONDS, 0
        self._next_look = time.monotonic() + MOST_SECONDS
        try:
            yield
        finally:
            self._deadline = None
            self._sizes.clear()

    @contextmanager
    def paused(self) -> Iterator[None]:
        start = time.thread_time()
        try:
            yield
        finally:
            if self._deadline is not None:
                self._deadline += time.thread_time() - start

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self.tick()
        if self._depth >= MOST_DEPTH:
            raise too_deep()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def tick(self) -> None:
        if self._deadline is None or (now := time.monotonic()) < self._next_look:
            return
        if (left := self._deadline - time.thread_time()) <= 0:
            self.is_exhausted = True
            message = f"the Jinja runs over the limit of {MOST_SECONDS} seconds"
            raise RenderError(message, "look for loops, macros or variables that multiply each other")
        self._next_look = now + left

    def checked(self, value: Value, size: int | None = None) -> Value:
        """For each value that a template makes. `size` spares measuring it."""
        self.tick()
        if isinstance(value, int) and abs(value) >= _TOO_MANY_DIGITS:
            raise too_many_digits()
        if size is not None:
            self._remember(value, size)
        if self.size(value) > MOST_SIZE:
            raise too_large()
        return value

    def each(self, items: Iterable[Value]) -> Iterator[Value]:
        """For items that are about to become one value."""
        total = 0
        for item in items:
            self.tick()
            if (total := total + max(1, self.size(item))) > MOST_SIZE:
                raise too_large()
            yield item

    def written(self, value: Value) -> Value:
        self._written += self.size(value)
        if self._written > MOST_WRITTEN:
            raise RenderError(f"the Jinja writes over the limit of {MOST_WRITTEN >> 20} MiB", _KEEP_SMALL)
        return value

    def size(self, value: Any) -> int:
        """Roughly its length in print, where a part that it holds twice counts twice. Stops at the limit."""
        if isinstance(value, str | bytes):
            return len(value)
        if isinstance(value, int):
            return value.bit_length() // 3
        if not isinstance(value, list | tuple | range | Mapping | MappingView):
            return 0
        if known := self._sizes.get(id(value)):
            return known[1]
        items: Any = chain(value, value.values()) if isinstance(value, Mapping) else value
        total = _ITEM_SIZE * len(value)
        for item in items:
            if (total := total + self.size(item)) > MOST_SIZE:
                break
        self._remember(value, total)
        return total

    def _remember(self, value: object, size: int) -> None:
        if size > 1_000:
            if len(self._sizes) >= _MOST_REMEMBERED:
                del self._sizes[next(iter(self._sizes))]
            self._sizes[id(value)] = value, size
