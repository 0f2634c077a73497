"""Messages name the keys of a job. For a command that has no job, this respells them as its flags."""

import re
from collections.abc import Iterator
from typing import get_args

import yaml

from loadstone.model.fields import keys_of
from loadstone.model.job import Column, JobSettings, Rejects, SourceConfig, Target
from loadstone.model.reading import FileFormat, ReadOptions

SOURCE_KEYS = (*ReadOptions.model_fields, "infer", "on_change")
FLAGS = {f"source.{key}": f"--{key.replace('_', '-')}" for key in SOURCE_KEYS} | {
    "source.connection": "--connection",
    "target.table": "--into",
    "target.mode": "--mode",
    "target.key": "--key",
    "rejects.max_percent": "--max-percent",
}
_BY_ANY_NAME = FLAGS | {key.partition(".")[2]: flag for key, flag in FLAGS.items()}
_SWITCHES = {
    FLAGS[f"source.{key}"] for key in SOURCE_KEYS if SourceConfig.model_fields[key].annotation is bool
}
_JOB_KEYS = {key for model in (JobSettings, SourceConfig, Column, Target, Rejects) for key in keys_of(model)}

_SECTION = r"(?:source|target|rejects)\."
# A key in backticks with or without its value, a rule, or a key with its section in no quotes.
_MENTION = re.compile(
    rf"(?:`(?P<key>(?:{_SECTION})?\w+)(?:: (?P<value>[^`]+))?`|`(?P<rule>\{{action: [^`]+)`"
    rf"|(?<![\w./-])(?P<plain>{_SECTION}\w+)(?![./-]?\w))"
    r"(?: to (?P<choices>`\w+`(?: or `\w+`)*))?"
)
_EXAMPLE = re.compile(r'for example "(?:[^"\\]|\\.)*"')
# A column, sheet or file may well be called `format` or `records`. Only the words around it tell.
_BEFORE_A_KEY = re.compile(
    r"\b(set|check|than|another|the|needs an?|needs no|so|applies|under|without|remove) $", re.I
)
_AFTER_A_KEY = re.compile(r" (can be|cannot|must|does not|to name|names `|and `\w+` are both)")
_BEFORE_A_NAME = re.compile(
    r"\b((work)?sheet|(?<!give the )column|the key|(header|file) is|mean|describes|table|at|unknown \w+) $"
)
_JOINTS = (", ", " and ", " or ")
_WINDOW = 40


def naming_flags(text: str) -> str:
    """Each flag comes with its value, as a shell takes it. Users' own words stay as they are."""
    return "\n".join(map(_in_line, text.split("\n")))


def _in_line(line: str) -> str:
    parts, end, follows_value = [], 0, False
    flagless: dict[str, None] = {}
    for mention in _own_mentions(line):
        key, between = mention["key"] or mention["plain"] or "rules", line[end : mention.start()]
        flags = _as_flags(key, mention)
        if flags is None:
            flagless[f"`{key}`"] = None
        has_value = bool(flags and mention["value"])
        parts += [" " if between == " and " and follows_value and has_value else between, flags or mention[0]]
        end, follows_value = mention.end(), has_value
    way_on = f" (no flag sets {' or '.join(flagless)}: that takes a job, and `loadstone init` starts one)"
    return "".join(parts) + line[end:] + (way_on if flagless else "")


def _own_mentions(line: str) -> Iterator[re.Match[str]]:
    """Those that Loadstone wrote, and not a user."""
    examples = [range(*match.span()) for match in _EXAMPLE.finditer(line)]
    last_end = None
    for mention in _MENTION.finditer(line):
        start, key = mention.start(), mention["key"] or mention["plain"]
        before = line[max(0, start - _WINDOW) : start]
        if (key and key.rpartition(".")[2] not in _JOB_KEYS) or any(start in span for span in examples):
            continue
        if mention["value"] or mention["rule"] or "." in (mention["key"] or ""):
            is_own = not _BEFORE_A_NAME.search(before)
        else:
            is_next_in_list = last_end is not None and line[last_end:start] in _JOINTS
            is_own = bool(
                is_next_in_list or _BEFORE_A_KEY.search(before) or _AFTER_A_KEY.match(line, mention.end())
            )
        if is_own:
            last_end = mention.end()
            yield mention


def _as_flags(key: str, mention: re.Match[str]) -> str | None:
    flag, value = _BY_ANY_NAME.get(key), mention["value"]
    is_of_a_column = flag == "--format" and value and value not in get_args(FileFormat)
    if flag is None or is_of_a_column:
        return None
    values = re.findall(r"`(\w+)`", mention["choices"] or "") or ([value] if value else [])
    return " or ".join(with_value(flag, each) for each in values) or flag


def with_value(flag: str, value: str) -> str:
    """`value` is spelled as in a job. A list repeats its flag."""
    if flag in _SWITCHES:
        return flag if value == "true" else f"--no-{flag[2:]}"
    if flag == "--widths":
        return f"{flag} {value.strip('[]{}').replace(': ', '=').replace(', ', ',')}"
    if flag in ("--quotechar", "--escapechar", "--thousands") and value == "null":
        return f"{flag} ''"
    return " ".join(f"{flag} {shell_word(text)}" for text in texts_of(value) or [value])


def texts_of(value: str) -> list[str] | None:
    """The texts of a YAML value or list. None for anything else."""
    try:
        parsed = yaml.load(value, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    texts = parsed if isinstance(parsed, list) else [parsed]
    return texts if all(isinstance(text, str) for text in texts) else None


def shell_word(text: str) -> str:
    import shlex  # Most runs give no advice.

    if text == "\t":
        return "tab"
    if text.isascii() and not text.isprintable():
        return "$'" + text.encode("unicode_escape").decode().replace("'", "\\'") + "'"
    if "'" in text and not set(text) & set('"$`\\!'):
        return f'"{text}"'
    # In a sentence, a bare comma or point would pass for punctuation.
    return shlex.quote(text) if text[-1:].isalnum() or shlex.quote(text) != text else f"'{text}'"
