"""Flags that stand for the keys of a job, for the commands that work with no project."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import click

from loadstone.cli import terminal
from loadstone.cli.flags import FLAGS, naming_flags, shell_word, texts_of
from loadstone.core.errors import Diagnostic, KeyPath, Origin, Place, ProjectError
from loadstone.model.fields import bare_type
from loadstone.model.job import Job, SourceConfig
from loadstone.model.output import Output
from loadstone.project.build import build_job

_LIST = re.compile(r"""\s*\[.*[,"']""")
_PERHAPS_A_LIST = re.compile(r"\[.+\]|(?=.*[A-Za-z]).*,.*")  # and yet pgAdmin writes [null]


def source_option(key: str) -> click.Option:
    flag, field = FLAGS[f"source.{key}"], SourceConfig.model_fields[key]
    annotation, text = bare_type(field.annotation), str(field.description).replace("or null", "or ''")
    if annotation is bool:
        return click.Option([f"{flag}/--no-{flag[2:]}"], default=None, help=text)
    if key == "null_values":
        text += " Repeat the flag for each, with '' for the empty text."
        return click.Option([flag], multiple=True, metavar="TEXT", callback=_null_values, help=text)
    if key == "worksheet":
        text += " Several are a list, as in '[Jan, Feb]'."
        return click.Option([flag], metavar="TEXT", callback=_worksheets, help=text)
    if key == "widths":
        text += " As id=3,name=20, or as 3,20 where a header names them."
        return click.Option([flag], metavar="LIST", callback=_widths, help=text)
    if annotation is int:
        return click.Option([flag], type=int, metavar="N", help=text)
    return click.Option([flag], metavar="TEXT", help=text)


def with_source_options(keys: Iterable[str]) -> Callable[[click.Command], click.Command]:
    def decorate(command: click.Command) -> click.Command:
        command.params += map(source_option, keys)
        return command

    return decorate


def job_from_flags(sections: Mapping[str, Any], output: Output) -> Job:
    """A flag that was not given is None, or empty where it may be repeated."""
    data = {
        section: {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in keys.items()
            if value not in (None, [], ())
        }
        if isinstance(keys, Mapping)
        else keys
        for section, keys in sections.items()
    }
    try:
        return build_job("load", data, Origin("the flags", _place), output=output)
    except ProjectError as error:
        raise ProjectError(map(_about_flags, error.diagnostics)) from None


def _place(path: KeyPath) -> Place:
    key = ".".join(step for step in path if isinstance(step, str))
    return Place(FLAGS.get(key, key))


def _about_flags(mistake: Diagnostic) -> Diagnostic:
    message, named = naming_flags(mistake.message), str(mistake.place)
    return Diagnostic(
        message,
        Place(named) if named in FLAGS.values() and named not in message else None,
        naming_flags(mistake.fix),
    )


def _null_values(context: click.Context, _option: click.Parameter, given: Sequence[str]) -> tuple[str, ...]:
    """A list as a job spells it gives its texts. Taken as one text, it would match nothing."""
    texts: list[str] = []
    for text in given:
        if not _LIST.match(text):
            texts.append(text)
        elif listed := texts_of(text):
            texts += listed
        else:
            raise click.BadParameter(
                f"`{terminal.one_line(text)}` is only part of a list. "
                "Repeat the flag for each text, as in --null-values '' --null-values NA"
            )
    if not context.params.get("quiet"):
        _warn_of_lists(texts)
    return tuple(texts)


def _worksheets(
    _context: click.Context, _option: click.Parameter, given: str | None
) -> str | list[str] | None:
    """With no comma in them, brackets are part of a glob."""
    return (texts_of(given) or given) if given and re.fullmatch(r"\s*\[.*,.*\]\s*", given) else given


def _widths(_context: click.Context, _option: click.Parameter, given: str | None) -> list[Any] | None:
    if given is None:
        return None
    fields = [field.replace(":", "=").rpartition("=") for field in given.strip("[]{} ").split(",")]
    is_named = any(name for name, _, _ in fields)
    return [[name, width] if is_named else width for name, _, width in fields]


def _warn_of_lists(null_values: Sequence[str]) -> None:
    for text in filter(_PERHAPS_A_LIST.fullmatch, null_values):
        words = (word.strip("\"' ") for word in text.strip("[]").split(","))
        flags = " ".join(f"--null-values {shell_word(word)}" for word in words)
        terminal.warn(f"--null-values takes `{text}` as one text; if it is a list, write {flags}")
