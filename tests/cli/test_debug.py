import re
from dataclasses import replace

import pytest

from loadstone.selftest import run as selftest
from loadstone.selftest.cases import CONVERSIONS, cases
from loadstone.sql.portable.table import Row, read_table

LEDGER = ("targets", "loads", "files", "runs")


def everything(site):
    tables = site.sql("SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL")
    schemas = site.sql("SELECT schema_name FROM information_schema.schemata ORDER BY ALL")
    return tables, schemas, [site.rows(f"_loadstone.{name}") for name in LEDGER]


def only(monkeypatch, *chosen, rows=()):
    monkeypatch.setattr(selftest, "cases", lambda: chosen)
    monkeypatch.setattr(selftest.ExpressionSql, "rows", lambda _: rows)


def test_debug_masks_secrets(site, loadstone, monkeypatch):
    monkeypatch.setenv("LOADSTONE_SECRET_NOTE", "tulip\\bulb")
    output = "{type: duckdb, password: daffodil, notes: [\"{{ env_var('LOADSTONE_SECRET_NOTE') }}\"]}"
    site.write({"profiles.yml": f"site: {{outputs: {{dev: {output}}}}}"})
    for shown in (loadstone("debug").output, str(loadstone("debug --json"))):
        assert "*****" in shown
        assert "daffodil" not in shown
        assert "tulip" not in shown
    assert not (site.root / "warehouse.duckdb").exists()


def test_a_connection_that_fails(site, loadstone):
    site.write({"warehouse.duckdb": "no database" * 1000})
    assert "connection: cannot open" in loadstone("debug", exits=1).stderr


def test_the_selftest_passes_and_leaves_nothing(site, loadstone):
    checks = loadstone("debug --selftest --json")["checks"]
    sections = {row.section for row in read_table().rows}
    assert [check["status"] for check in checks] == ["passed"] * (1 + len(CONVERSIONS) + 11 + len(sections))
    assert [path.name for path in site.root.iterdir()] == ["loadstone.yml"]


def test_a_part_of_the_selftest_on_each_engine(anywhere, loadstone, monkeypatch):
    only(monkeypatch, *(case for case in cases() if case.name in ("convert timestamptz", "write overwrite")))
    result = loadstone("debug --selftest")
    assert "3 checks passed" in result.stdout
    assert "cannot remove the schema" not in result.stderr
    schema = re.search(r"loadstone_selftest_\w+", result.stdout)[0]
    assert anywhere.types(f"{schema}.check_01") is None


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"rows": [(1, "11"), (2, "21"), (3, "30"), (4, "41")]}, "row 1 gave 10, not 11"),
        ({"rejects": []}, "row 5 gave a reject (type), not no row"),
        ({"column": {"type": "date"}}, "all of its rows were rejected"),
    ],
)
def test_the_selftest_can_fail_and_still_tidies(shop, loadstone, monkeypatch, change, says):
    loadstone("run -s orders")
    before = everything(shop)
    only(monkeypatch, replace(next(case for case in cases() if case.name == "write merge"), **change))
    assert says in loadstone("debug --selftest", exits=1).stderr
    assert everything(shop) == before


def test_the_selftest_names_an_expression_that_gives_another_value(shop, loadstone, monkeypatch):
    loadstone("run -s orders")
    before = everything(shop)
    right, wrong = (Row("sums", sql, [str(k + 1) for k in range(1, 8)]) for sql in ("k + 1", "k + k"))
    only(monkeypatch, next(cases()), rows=[right, replace(wrong, sql="k + cast(s as int)"), wrong])
    said = " ".join(loadstone("debug --selftest", exits=1).stderr.split())
    assert "SQL sums: `k + cast(s as int)` failed: " in said
    assert "`k + k` gave `4`, not `3`, where k is `2`" in said
    assert "`k + 1`" not in said
    assert everything(shop) == before


@pytest.mark.parametrize(
    "keys",
    [
        "credentials: tulip",
        "extra: {Authorization: Bearer tulip}",
        "extra: \"host=h password='a tulip'\"",
        "extra: 'Server=s;Pwd={a;tulip}'",
    ],
)
def test_debug_masks_each_spelling_of_a_secret(site, loadstone, keys):
    site.write({"profiles.yml": f"site: {{outputs: {{dev: {{type: duckdb, {keys}}}}}}}"})
    assert "tulip" not in loadstone("debug").output
