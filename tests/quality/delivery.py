"""Writes data files and their metadata, and runs the two commands in this process."""

import json
from contextlib import chdir

from click.testing import CliRunner

from loadstone.cli.group import cli


def metadata(table, columns):
    """A column whose name starts with * is in the key."""
    entries = [
        {"tableName": table, "columnName": name.lstrip("*"), "physicalDataType": kind, "isPK": name[0] == "*"}
        for name, kind in columns.items()
    ]
    return {f"meta/{table}.json": json.dumps(entries)}


def invoke(site, *args):
    with chdir(site.root):
        return CliRunner().invoke(cli, [*map(str, args)], catch_exceptions=False)


def validated(site, *flags):
    done = invoke(site, "validate", "data", "--metadata", "meta", "--json", *flags)
    assert done.stdout, done.stderr
    files = json.loads(done.stdout)["files"]
    assert done.exit_code == any(file["findings"] for file in files)
    return files


def findings(site, *flags):
    """(table, rule, column, count) of each."""
    return [
        (file["table"], each["rule"], each["column"], each["count"])
        for file in validated(site, *flags)
        for each in file["findings"]
    ]


def profiled(site, *args):
    done = invoke(site, "profile", *args, "--json")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["files"]
