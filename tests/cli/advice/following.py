"""Does what a message says, knowing nothing but its text."""

import copy
import re
import subprocess

import yaml

from loadstone.cli.group import cli

_SETTING = re.compile(r"`([\w.]+: [^`]+|\{action: [^`]+)`")
_OPTIONS = [param for param in cli.get_command(None, "load").params if param.name not in ("files", "into")]
_SWITCHES = "|".join(
    flag for param in _OPTIONS if param.is_flag for flag in param.opts + param.secondary_opts
)
_OTHERS = "|".join(flag for param in _OPTIONS if not param.is_flag for flag in param.opts)
_WORD = r"""(?:\$?'[^']*'|"[^"]*")+|[\w./-]*\w"""
_FLAG = re.compile(rf"(?:{_SWITCHES})(?![\w-])|(?:{_OTHERS}) (?:{_WORD})")


def _pick(pattern, text, choice):
    """Of settings with an `or` between them, only one is taken. Of a list of values, the first."""
    text = re.sub(r"`([\w.]+)`(?: can be:| to one of) ([\w.]+)", r"`\1: \2`", text)
    text = re.sub(
        r"(--[\w-]+)(?: can be:| to one of| does not apply)( [\w.]+)?", lambda m: m[2] and m[1] + m[2], text
    )
    remedies, end = [], 0
    for match in pattern.finditer(text):
        between, end = text[end : match.start()], match.end()
        if remedies and re.search(r"(^|[,;]) or |; if the last, ", between):
            remedies[-1].append([])
        elif not remedies or between not in (" ", " and "):
            remedies.append([[]])
        remedies[-1][-1].append(match[match.lastindex or 0])
    assert remedies, f"no advice in: {text}"
    return [each for choices in remedies for each in choices[min(choice, len(choices) - 1)]]


def followed(job, text, column=None, choice=0):
    """The job with the settings that the text names. `column` is the one that it is about."""
    job = copy.deepcopy(job)
    for setting in map(yaml.safe_load, _pick(_SETTING, text, choice)):
        if "action" in setting:
            job.setdefault("rules", []).append(setting)
            continue
        ((path, value),) = setting.items()
        section, _, key = path.rpartition(".")
        if section:
            job.setdefault(section, {})[key] = value
        elif column and key in ("type", "format"):
            job.setdefault("columns", {}).setdefault(column, {})[key] = value
        else:
            job["target" if key in ("allow_empty", "on_new_column") else "source"][key] = value
    return job


def pasted(text, choice=0):
    """The arguments that a shell makes of the flags that the text names."""
    line = f"printf '%s\\0' {' '.join(_pick(_FLAG, text, choice))}"
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True, check=True).stdout.split(
        "\0"
    )[:-1]


def said(result):
    """All that a run says of a job, each text once."""
    reasons = [reason.hint or reason.message for reason in result.reasons]
    return "\n".join(dict.fromkeys([result.message] if result.message else [*result.warnings, *reasons]))
