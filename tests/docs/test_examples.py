"""The jobs and physical types that the README and the docs show are accepted as written."""

import re
from pathlib import Path

import pytest

from loadstone import Project
from loadstone.project.physical_types import parse_physical_type

ROOT = Path(__file__).parents[2]
# The examples of projects.md need one another, and tests/project/test_reference.py loads them together.
PAGES = [ROOT / "README.md", *(page for page in sorted(ROOT.glob("docs/**/*.md")) if page.stem != "projects")]
JOBS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    if re.search("^source:", block, re.MULTILINE)
]
METADATA = '[{"tableName": "a", "columnName": "id", "physicalDataType": "DATE", "isPK": true}]'


def test_the_examples_are_found():
    assert len(JOBS) >= 7


@pytest.mark.parametrize("text", JOBS)
def test_a_job_example_has_no_mistake(site, text):
    site.write({"jobs/j.yml": text, "meta/a.json": METADATA})
    assert Project.load(site.root)


def test_each_documented_physical_type_is_known():
    table = (
        (ROOT / "docs/reference/quality.md")
        .read_text("utf-8")
        .split("| `physicalDataType` |")[1]
        .split("\n\n")[0]
    )
    spellings = re.findall(r"`(.*?)`", " ".join(re.findall(r"^\|([^|]*)", table, re.MULTILINE)))
    types = {str(parse_physical_type(re.sub(r"\b[nps]\b", "6", spelling))) for spelling in spellings}
    assert {"decimal(6,0)", "decimal(38,6)", "varchar(6 byte)", "timestamptz", "variant"} <= types


def test_the_documented_test_passes(site):
    (text,) = (job.values[0] for job in JOBS if "\ntests:" in job.values[0])
    site.job(text)
    assert site.command("test").stdout == "1 passed, 0 failed\n"
