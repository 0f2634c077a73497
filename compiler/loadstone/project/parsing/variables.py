"""The values of `vars` and `--vars`: numbers and flags that still print as they were typed."""

import re
from dataclasses import replace
from typing import Any

from loadstone.core.advice import FLAGS
from loadstone.core.errors import Diagnostic, Place, ProjectError
from loadstone.core.secrets import holds_credential
from loadstone.project.parsing.yaml_file import Plain, parse_yaml


class _Fraction(float):
    """`1.50` computes as a number, and prints with its last zero."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __repr__(self) -> str:
        return self.spelling


class _FalseWord(str):
    """`no` is false in an `if`, and still Norway in a path."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


class Verbatim(str):
    """Text from outside the project's files. It is never Jinja, whatever it holds."""

    __slots__ = ()


def verbatim(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: verbatim(each) for key, each in value.items()}
    if isinstance(value, list):
        return [verbatim(each) for each in value]
    return Verbatim(value) if isinstance(value, str) and "{" in value else value


def typed(value: Any) -> Any:
    """Unquoted numbers, true and false become what they look like. `007` and dates stay text."""
    if isinstance(value, dict):
        return {key: typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [typed(each) for each in value]
    if not isinstance(value, Plain):
        return value
    word = value.lower()
    if word in ("true", "false"):
        return FLAGS[word]
    if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", word):
        return int(word)
    if re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", word):
        return _Fraction(word)
    return _FalseWord(value) if word in ("no", "off") else str(value)


def parse_vars(text: str) -> dict[str, Any]:
    """The YAML or JSON mapping that `--vars` takes."""
    try:
        return _parse_vars(text)
    except ProjectError as error:
        if not holds_credential(text):
            raise
        raise ProjectError(replace(each, place=Place("--vars")) for each in error.diagnostics) from None


def _parse_vars(text: str) -> dict[str, Any]:
    diagnostics: list[Diagnostic] = []
    data = parse_yaml(text, "--vars", diagnostics).data
    if data is None:
        return {}
    # With no space after the colon, `{day:1}` is one key with no value.
    if not isinstance(data, dict) or any(
        value is None and re.search("[:=]", key) for key, value in data.items()
    ):
        fix = "write --vars '{name: value}', with a space after the colon"
        diagnostics.append(Diagnostic("this is no mapping of names to values", Place("--vars", 1, text), fix))
    if diagnostics:
        raise ProjectError(diagnostics)
    return {name: verbatim(typed(value)) for name, value in data.items()}
