"""The job reference and the editor's schema keep up with the model."""

import re
from pathlib import Path

import pytest

from loadstone.model.fields import keys_of
from loadstone.model.job import (
    Column,
    Flatten,
    ForEach,
    JobSettings,
    Reference,
    Rejects,
    Rule,
    SourceConfig,
    Target,
)
from loadstone.project.json_schema import job_json_schema
from loadstone.project.project_file import ProjectKeys

DOCS = Path(__file__).parents[2] / "docs/reference"
SECTIONS = {
    JobSettings: "Top level",
    SourceConfig: "source",
    Column: "columns",
    Reference: "columns",
    Target: "target",
    Rejects: "rejects",
    Flatten: "flatten",
    Rule: "rules",
    ForEach: "for_each",
}


def documented_keys(page, heading):
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)", section, re.MULTILINE))))


def examples(page):
    return re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("model", SECTIONS)
def test_every_job_key_is_described(model):
    assert set(keys_of(model)) <= documented_keys("jobs.md", SECTIONS[model])
    assert all(field.description for field in keys_of(model).values())


def test_every_project_key_is_documented():
    assert set(keys_of(ProjectKeys)) == documented_keys("projects.md", "loadstone.yml")


def test_the_examples_load(load):
    project, profile, job, schema = examples("projects.md")
    (orders, references, tested, tables), (people, check) = examples("jobs.md"), examples("sql.md")
    files = {
        "loadstone.yml": project,
        "profiles.yml": profile,
        "jobs/abroad.yml": job,
        "jobs/orders.yml": orders,
        "jobs/people.yml": people,
        "jobs/sales.yml": f"source: {{files: a.csv}}\ntarget: sold\n{references}{check}",
        "jobs/all.yml": tables,
        "jobs/stock.yml": tested,
        "meta/a.json": '[{"tableName": "a", "columnName": "id", "physicalDataType": "DATE", "isPK": true}]',
        "schemas/orders.yml": schema,
    }
    workspace = load(files, target="prod", variables={"countries": ["fr", "no"]})
    assert list(workspace.jobs) == ["all.a", "orders", "abroad", "people", "sales", "stock"]
    assert (
        workspace.jobs["abroad"].source.query == "select * from sales.orders\nwhere country in ('fr', 'no')\n"
    )
    assert len(workspace.saved["orders"]) == 5


def test_the_json_schema_allows_the_shorthands():
    keys = job_json_schema()["properties"]
    assert set(keys) == {*keys_of(JobSettings), "for_each"}
    column = keys["columns"]["anyOf"][0]["additionalProperties"]["anyOf"]
    assert [choice["type"] for choice in column] == ["object", "string", "null"]
    several, one, *_ = keys["target"]["anyOf"]
    assert several["items"]["anyOf"][0] == one
    words, any_case, jinja = one["properties"]["mode"]["anyOf"]
    assert "merge" in words["enum"]
    assert re.search(any_case["pattern"], "Merge")
    assert re.search(jinja["pattern"], "{{ var('mode') }}")
