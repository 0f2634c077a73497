"""Jinja's sandbox, which keeps a template from the system, with limits on its time and memory."""

import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import suppress
from functools import wraps
from types import GeneratorType
from typing import Any

from jinja2 import StrictUndefined, nodes, pass_context
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace, generate_lorem_ipsum

from loadstone.project.parsing.limits import MOST_DIGITS, MOST_SIZE, Limits, too_large, too_many_digits

_LONG_INPUT = 10_000
_FORMAT_FIELD = re.compile(r"%(?:\([^)]*\))?([-+ #.*\d]*)|\{[^{}:]*(?::([^}]*))?")

Size = Callable[[Any], int]


def _padded(size: Size, text: Any, width: int = 80, *_: Any) -> int:
    return width


def _indented(size: Size, text: Any, width: int | str = 4, *_: Any, **__: Any) -> int:
    return (len(str(text).splitlines()) + 1) * (len(width) if isinstance(width, str) else width)


def _replaced(size: Size, text: Any, old: Any, new: Any, count: int | None = None) -> int:
    found = str(text).count(str(old))
    return (found if count is None or count < 0 else min(found, count)) * size(new)


def _formatted(size: Size, text: Any, *values: Any, **named: Any) -> int:
    given = [*values, *named.values()]
    given += [each for value in values if isinstance(value, Mapping) for each in value.values()]
    specs = [percent + brace for percent, brace in _FORMAT_FIELD.findall(str(text))]
    widths = [int(digits[:20]) for spec in specs for digits in re.findall("[1-9][0-9]*", spec)]
    if any("*" in spec or "{" in spec for spec in specs):  # The width is one of the values.
        widths += [abs(value) for value in given if isinstance(value, int)]
    return sum(widths) + (len(specs) * max(map(size, given), default=0) if len(specs) > len(values) else 0)


def _as_json(size: Size, value: Any, indent: int | str | None = None) -> int:
    # Each level is indented further, so this is only the least that it takes.
    return (len(indent) if isinstance(indent, str) else indent or 0) * max(1, size(value) // 100)


# What can make far more than it is given, in one step that nothing could interrupt: about how much it adds.
_FILTER_GROWTH: dict[str, Callable[..., int]] = {
    "batch": lambda size, value, linecount, fill_with=None: 0 if fill_with is None else linecount,
    "center": _padded,
    "format": _formatted,
    "indent": _indented,
    "join": lambda size, value, d="", attribute=None: len(value) * size(d),
    "replace": _replaced,
    "round": lambda size, value, precision=0, method="": abs(precision) * MOST_SIZE // MOST_DIGITS,
    "slice": lambda size, value, slices, fill_with=None: slices,
    "tojson": _as_json,
    "wordwrap": lambda size, text, width=79, break_long_words=True, wrapstring="", break_on_hyphens=True: (
        size(text) // max(1, width) * size(wrapstring)
    ),
}
_METHOD_GROWTH: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded),
    **dict.fromkeys(("format", "format_map"), _formatted),
    "expandtabs": lambda size, text, tabsize=8: str(text).count("\t") * tabsize,
    "join": lambda size, text, items: len(items) * len(text),
    "replace": _replaced,
    "to_bytes": lambda size, number, length=1, *_, **__: length,
    "translate": lambda size, text, table: len(text) * max(map(size, dict(table).values()), default=0),
}


def _checking(visit: Callable[..., None]) -> Callable[..., None]:
    def checking(generator: CodeGenerator, node: nodes.Expr, frame: Frame) -> None:
        is_value = getattr(node, "ctx", "load") == "load"  # and not the names in `for a, b in ...`
        generator.write("environment.limits.checked(" if is_value else "(")
        visit(generator, node, frame)
        generator.write(")")

    return checking


class _Generator(CodeGenerator):
    """Puts a check where Jinja's sandbox has no hook: in loops, `~`, and literal lists and mappings."""

    visit_Concat = _checking(CodeGenerator.visit_Concat)
    visit_List = _checking(CodeGenerator.visit_List)
    visit_Dict = _checking(CodeGenerator.visit_Dict)
    visit_Tuple = _checking(CodeGenerator.visit_Tuple)

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        # Making an empty list is a check, and so a look at the clock.
        tick = nodes.List([], lineno=node.lineno)
        node.body.insert(0, nodes.ExprStmt(tick, lineno=node.lineno))
        node.test = node.test and nodes.Or(tick, node.test, lineno=node.lineno)
        super().visit_For(node, frame)


class _Namespace(Namespace):
    def __repr__(self) -> str:
        return "<Namespace>"  # It can change, so its content cannot be measured beforehand.


class Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self, limits: Limits, filters: Mapping[str, Callable[..., Any]]) -> None:
        # The optimizer would compute constants while it compiles, and swallow their errors.
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        self.limits = limits
        self.concat = lambda pieces: "".join(limits.each(pieces))  # type: ignore[method-assign]
        self.filters = {name: self._limited(name, each) for name, each in {**self.filters, **filters}.items()}
        self.tests = {name: self._limited(name, test) for name, test in self.tests.items()}
        # As it takes the context, no output is computed at compile time either.
        self.finalize = pass_context(lambda _, value: limits.written(value))
        self.globals["lipsum"] = lambda *args, **options: self._watched(
            generate_lorem_ipsum, *args, **options
        )
        self.globals["namespace"] = _Namespace

    def compile(self, *args: Any, **options: Any) -> Any:
        # This takes no longer than a file's size allows, and a wide job has thousands of strings.
        with self.limits.paused():
            return super().compile(*args, **options)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        size, known = self.limits.size, None
        if isinstance(left, int) and isinstance(right, int):
            if operator == "**" and abs(left) > 1 and right > MOST_DIGITS / math.log10(abs(left)):
                raise too_many_digits()
        elif operator == "*" and isinstance(left, int) != isinstance(right, int):
            times, repeated = (left, right) if isinstance(left, int) else (right, left)
            if (known := times * size(repeated)) > MOST_SIZE:
                raise too_large()
        elif operator == "%" and isinstance(left, str | bytes):
            self._foresee(_formatted, left, *(right if isinstance(right, tuple) else [right]))
        elif operator == "+" and isinstance(left, list | tuple):
            known = size(left) + size(right)
        return self.limits.checked(super().call_binop(context, operator, left, right), known)

    def call(self, context: Context, function: Any, /, *args: Any, **options: Any) -> Any:
        # The sandbox hands out `str.format` in a wrapper.
        method = getattr(function, "__wrapped__", function)
        owner = getattr(method, "__self__", None)
        if isinstance(owner, str | bytes | int) and (growth := _METHOD_GROWTH.get(method.__name__)):
            args = tuple(map(_listed, args))
            named = {name: value for name, value in options.items() if not name.startswith("_")}
            self._foresee(growth, owner, *args, **named)
        with self.limits.deeper():
            return self.limits.checked(super().call(context, function, *args, **options))

    def _limited(self, name: str, function: Any) -> Callable[..., Any]:
        limits, growth = self.limits, _FILTER_GROWTH.get(name)
        at = int(hasattr(function, "jinja_pass_arg"))  # where the value is among the arguments

        @wraps(function)
        def limited(*given: Any, **options: Any) -> Any:
            args = list(given)
            if name == "join":
                args[at] = _listed(args[at])
            elif name == "sum":  # Adding lists takes ever longer.
                args[at] = limits.each(args[at])
            if growth:
                self._foresee(growth, *args[at:], **options)
            if isinstance(args[at], str) and len(args[at]) > _LONG_INPUT:
                result = self._watched(function, *args, **options)
            else:
                result = function(*args, **options)
            return limits.each(result) if isinstance(result, GeneratorType) else limits.checked(result)

        return limited

    def _foresee(self, growth: Callable[..., int], /, *args: Any, **options: Any) -> None:
        # Wrong arguments get their error from the call itself.
        with suppress(TypeError, ValueError):
            if growth(self.limits.size, *args, **options) > MOST_SIZE:
                raise too_large()

    def _watched(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """Looks at the clock at each call inside one of Jinja's own loops, as that of `wordwrap`."""
        if sys.getprofile() is not None:
            return function(*args, **options)
        sys.setprofile(lambda *_: self.limits.tick())
        try:
            return function(*args, **options)
        finally:
            sys.setprofile(None)


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) and not isinstance(value, Sized) else value
