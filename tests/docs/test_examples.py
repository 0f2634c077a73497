"""The jobs and physical types that the README and the docs show work as written."""

import re
from pathlib import Path

import pytest

from loadstone import Project
from loadstone.project.physical_types import parse_physical_type
from tests.harness import counts

ROOT = Path(__file__).parents[2]
# The examples of projects.md need one another, and tests/project/test_reference.py loads them together.
# test_recipes.py runs the tutorial and the recipes.
PAGES = [
    ROOT / "README.md",
    *(page for page in sorted(ROOT.glob("docs/reference/*.md")) if page.stem != "projects"),
]
JOBS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    if re.search("^source:", block, re.MULTILINE)
]
METADATA = '[{"tableName": "a", "columnName": "id", "physicalDataType": "DATE", "isPK": true}]'
ORDER = {"data/orders_1.csv": "id,customer,order_date,amount\n1,Ann,01/02/2026,9.50\n"}
NESTED = {"data/orders.jsonl": '{"items": [{"sku": "a"}], "fees": {"eur.usd": 1.08}}'}
DATA = {
    "README-0": ORDER,
    "conversion-1": {"ledger.csv": 'amount\n"(£1,234.50)"\n'},
    "deliveries-0": {"in/sales_york_20260131.csv": "id,amount\n1,9.50\nTRAILER,1,9.50\n"},
    "deliveries-1": {"in/a.csv": "id\n1\n"},
    "files-0": {"data/prices_1.csv": "Prices\nin EUR\nsku;price;note\na;1,5;n/a\n"},
    "files-1": {"data/stock_1.dat": "001bolt  20260131\n"},
    "history-0": {"in/customers_1.csv": "id,changed_at,city,plan,op\n1,2026-01-31 08:00,Oslo,free,I\n"},
    "jobs-0": {"data/orders_1.csv": "id,name,Order Date,price,qty\n1,Ann,31/01/2020,1.25,2\n"},
    "jobs-2": {"in/a.csv": "id,qty\n1,5\n"},
    "jobs-3": {"data/a.csv": "id\n2026-01-31\n"},
    "ledger-0": ORDER,
    "plan-0": ORDER,
    "rules-0": {"data/visits.csv": "seen,country,email,tags\n31/01/2026 08:05:09,,a@b.example,x\n"},
    "sql-0": {"data/people.csv": "name\nAnn\n"},
    "variants-0": NESTED,
    "variants-1": NESTED,
}
ELSEWHERE = ("databases-0", "remote-0", "remote-1")  # They need a server, as their like in tests/remote has.


def test_the_examples_are_found():
    assert len(JOBS) >= 7


def test_each_example_has_data():
    assert {job.id for job in JOBS} <= {*DATA, *ELSEWHERE}


@pytest.mark.parametrize("text", JOBS)
def test_a_job_example_loads_its_row(site, text, request):
    site.write({"jobs/j.yml": text, "meta/a.json": METADATA})
    assert Project.load(site.root)
    if files := DATA.get(request.node.callspec.id):
        site.write(files)
        assert counts(site.load()) == {"read": 1, "loaded": 1}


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
