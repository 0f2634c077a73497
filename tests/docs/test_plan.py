"""What the docs show of `plan` is what it does."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.harness import COMMAND, Site

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/plan.md").read_text("utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def shell(script, folder, **variables):
    path = os.pathsep.join([str(folder.parent / "bin"), str(COMMAND.parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **variables}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def swap_day_and_month(root):
    job = root / "jobs/orders.yml"
    job.write_text(job.read_text().replace("%d/%m/%Y", "%m/%d/%Y"))


@pytest.fixture
def shop(tmp_path):
    shell("loadstone init shop", tmp_path)
    return tmp_path / "shop"


def without_quotes(text):
    return text.replace('"', "")


def test_the_pages_example_and_json_keys(shop):
    before, after = blocks(PAGE, "sh")
    shell(before, shop)
    (shop / "jobs/orders.yml").write_text(blocks(PAGE, "yaml")[0])
    assert without_quotes(shell(after, shop)) == without_quotes(blocks(PAGE, "text")[0])
    report = json.loads(shell(f"{after.strip()} --json", shop))
    (job,) = report["jobs"]
    rows = job["rows"]
    parts = [
        report,
        job,
        job["changes"][0],
        job["columns"][0],
        job["target"],
        rows,
        rows["superseded"],
        rows["examples"][0],
    ]
    assert {key for part in parts for key in part} <= set(re.findall(r"`(\w+)`", PAGE.split("## JSON")[1]))


def test_the_ci_recipe(shop, tmp_path):
    (workflow,) = blocks((ROOT / "docs/recipes/ci.md").read_text("utf-8"), "yaml")
    outputs = {
        name: {"type": "duckdb", "path": f"{name}.duckdb", "schema": f"{name}_raw"} for name in ("prod", "ci")
    }
    (shop / "profiles.yml").write_text(yaml.safe_dump({"shop": {"target": "ci", "outputs": outputs}}))
    (shop / "jobs/other.yml").write_text("source: {query: select 1 as n}\ntarget: other")
    # It stands in for GitHub's client, and keeps the comment.
    Site(tmp_path / "bin").write({"gh": f'#!/bin/sh\ncp "$5" "{tmp_path}/comment.md"\n'})
    (tmp_path / "bin/gh").chmod(0o755)
    commit = (
        "loadstone compile -q --dialect snowflake --out compiled; git add -A; "
        "git -c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -qm edit; "
        "git rev-parse HEAD"
    )
    base = shell(f"git init -q; loadstone run -q -t prod; {commit}", shop).strip()
    swap_day_and_month(shop)
    shell(commit, shop)
    steps = [step["run"] for step in yaml.safe_load(workflow)["jobs"]["review"]["steps"] if "run" in step]
    assert steps.pop(0).startswith("pip install")
    last = [shell(step, shop, BASE=base, RUNNER_TEMP=str(tmp_path), NUMBER="1") for step in steps][-1]
    assert (
        "| `orders` | changed | 4 | 0 | 0 | 3 | needs a full refresh |"
        in (tmp_path / "comment.md").read_text()
    )
    assert "orders" in last and "other" not in last
