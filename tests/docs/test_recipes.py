"""The tutorial and the recipes run from an empty folder, and give what their pages show."""

import os
import re
import subprocess
from pathlib import Path

import duckdb
import pytest

from tests.authoring.test_dbt import DBT
from tests.harness import COMMAND

DOCS = Path(__file__).parents[2] / "docs"
WITH_OWN_TESTS = ("bucket", "ci")
PAGES = [
    pytest.param(page, id=page.stem, marks=[pytest.mark.engines] * (page.stem == "dbt"))
    for page in (DOCS / "tutorial.md", *sorted(DOCS.glob("recipes/*.md")))
    if page.stem not in WITH_OWN_TESTS
]
ENVIRONMENT = {
    "PATH": os.pathsep.join([str(COMMAND.parent), str(Path(DBT).parent), os.environ["PATH"]]),
    "GIT_CONFIG_GLOBAL": os.devnull,
    "DBT_ENGINE_PROFILES_DIR": ".",
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"), "test"),
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_VERSION_CHECK": "false",
}


def shell(script, folder):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES)
def test_each_step_gives_what_its_page_shows(page, tmp_path):
    blocks = re.findall(r"```(\w+)\n((?s:.*?))```\n\n?((?:\|.*\n)*)", page.read_text("utf-8"))
    assert len(blocks) > 1
    for language, code, table in blocks:
        match language:
            case "sh":
                printed = shell(code, tmp_path)
            case "text":
                assert all(line in printed for line in code.splitlines() if line != "..."), printed
            case "sql":
                with duckdb.connect(tmp_path / "warehouse.duckdb") as warehouse:
                    rows = warehouse.execute(code).fetchall()
                shown = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
                assert [["" if value is None else str(value) for value in row] for row in rows] == shown
            case "cron":
                assert shell(code.split(maxsplit=5)[5].replace("/srv/shop", "."), tmp_path) == ""
            case _:
                compile(code, page.name, "exec")
                assert "up_to_date" in shell(re.search('bash_command="(.*?)"', code)[1], tmp_path)
