"""How a message spells a setting, so that it can be pasted into a job or turned into a flag."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

# The words that YAML reads as true or false.
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_BARE = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


def setting(key: str, value: object) -> str:
    """Such as `source.thousands: ","`."""
    return f"`{key}: {as_yaml(value)}`"


class SourceAdvice(str):
    """A warning that also carries the key of `source` that it names, so that `new` can write it."""

    key: str
    value: object
    confirms: bool  # what was assumed; else it would change the result

    def naming(self, key: str, value: object, *, confirms: bool = True) -> "SourceAdvice":
        self.key, self.value, self.confirms = key, value, confirms
        return self


def assumed(what: str, key: str, value: object, more: str = "") -> SourceAdvice:
    return SourceAdvice(f"{what}; set {setting(f'source.{key}', value)} to confirm{more}").naming(key, value)


def any_setting(key: str, values: Iterable[object], most: int = 5) -> str:
    """The first of several values that a key could have."""
    choices = [setting(key, value) for value in values]
    rest = f" or {len(choices) - most} more" if choices[most:] else ""
    return " or ".join(choices[:most]) + rest


def to_read(example: str, choices: Sequence[tuple[str, str]]) -> str:
    """Each choice is what the example would become, and what to do for that."""
    if len(choices) == 1:
        return "to read `{}` as {}, {}".format(example, *choices[0])
    return f"`{example}` is ambiguous: " + ", or ".join(f"for {value}, {remedy}" for value, remedy in choices)


def as_yaml(value: object, *, in_job: bool = False) -> str:
    """On one line, and with no backtick, which would end the quotation. `in_job`, Jinja leaves it alone."""
    spell = partial(as_yaml, in_job=in_job)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key)}: {spell(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spell, value))}]"
    if in_job and isinstance(value, str):
        text = as_yaml(without_jinja(value))
        return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
    if isinstance(value, str) and _BARE.fullmatch(value) and value.lower() not in (*FLAGS, "null"):
        return value
    return json.dumps(value, ensure_ascii=False).replace("`", "\\u0060")


def without_jinja(text: str) -> str:
    """A template that gives this text. A `raw` block cannot hold its own end, so this uses none."""
    return re.sub(r"\{[{%#]", lambda opening: f"{{{{ '{opening[0]}' }}}}", text)
