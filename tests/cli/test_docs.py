import json
import re
from pathlib import Path

import click
import pytest

from loadstone.cli.group import COMMANDS, cli

PAGE = (Path(__file__).parents[2] / "docs/reference/commands.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in re.split(r"^## ", PAGE, flags=re.MULTILINE)[1:])


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def first_cells(section):
    return " ".join(re.findall(r"^\| (`-.*?) \|", section, flags=re.MULTILINE))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_documented_flags_are_the_commands_own(name):
    command = cli.get_command(click.Context(cli), name)
    options = [param for param in command.params if isinstance(param, click.Option)]
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    own, shared = (flags_in(first_cells(SECTIONS[title])) for title in (name, "Shared flags"))
    if "#reading-flags" in SECTIONS[name]:
        own |= flags_in(first_cells(SECTIONS["Reading flags"]))
    assert flags - shared == own - shared
    assert all(option.help for option in options)


def test_each_key_of_the_result_files_is_documented(shop, loadstone):
    loadstone("run -s orders")
    results, manifest = (
        json.loads((shop.root / "target" / name).read_text())
        for name in ("run_results.json", "manifest.json")
    )
    (result,) = results["results"]
    documents = {
        "run_results.json": [results, results["args"], result, result["files"][0], result["reasons"][0]],
        "manifest.json": [manifest, manifest["jobs"]["orders"]],
    }
    for title, parts in documents.items():
        assert {key for part in parts for key in part} <= set(re.findall(r"`(\w+)`", SECTIONS[title]))


def test_the_python_example_runs(shop, monkeypatch, capsys):
    monkeypatch.chdir(shop.root)
    exec(re.search(r"```python\n(.*?)```", SECTIONS["Python API"], flags=re.DOTALL)[1])
    assert "orders warning 2 1" in capsys.readouterr().out
