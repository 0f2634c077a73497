import csv
import io
import re

import pytest
import yaml

from loadstone.core.errors import WarehouseError
from tests.harness import Site
from tests.sql.golden.cases import CASES, compiled

pytestmark = pytest.mark.only_on("spark")

# For each column: its keys, and texts on which Java or Spark would by default differ from other engines.
TRAPS = [
    ({"type": "date", "format": "%d.%m.%y"}, ["1.2.68", "01.02.69", "29.02.00", "29.02.01"]),
    ({"type": "date", "format": "%a, %d %b %Y"}, ["Fri, 25 Dec 2026", "fri, 5 DEC 2026", "Xyz, 5 Dec 2026"]),
    ({"type": "date", "format": "%B %d"}, ["March 1", "February 29", "Marc 1"]),
    ({"type": "date", "format": "%Y%m%d"}, ["20260102", "00000102", "15821010", "20261301"]),
    ({"type": "date", "format": "%Y-%j"}, ["2024-366", "2024-1"]),
    ({"type": "time", "format": "%I:%M %p"}, ["12:05 AM", "1:05 pm", "13:05 PM"]),
    ({"type": "time", "min": "09:00:00.50"}, ["09:00", "09:00:00.5", "10:00:00.000", "09:00:00.49"]),
    ({"type": "timestamp", "format": "%Y-%m-%dT%H:%M:%S.%f"}, ["2026-01-02T3:04:05.12"]),
    (
        {"type": "timestamptz", "format": "%d/%m/%Y %H:%M%z"},
        ["1/2/2026 10:00+02", "1/2/2026 10:00-0230", "1/2/2026 10:00+05:45"],
    ),
    (
        {"type": "timestamptz"},
        ["2026-01-02T10:00Z", "2026-01-02 10:00 +0530", "0001-01-01 10:00", "1500-03-01"],
    ),
    ({"type": "integer"}, ["1\n", "0" * 50 + "7", "7." + "0" * 50, "70e-1", "1e999", "1d", "\t1"]),
    ({"type": "decimal(38,20)"}, ["1e-20", "1e-21", "0.00000001", "-0", "1.e2"]),
    ({"type": "double"}, ["1d", "1f", "0x1p3", "-Infinity", "1e-320", ".5e1"]),
    ({"type": "varchar(2)"}, ["😀😀", "\a\f", "ab\t"]),
    ({"pattern": "(?i)é.[[:digit:]]$"}, ["É\u20281", "é\n1", "éx1\n", "éxd"]),
    ({"accepted": ["\a\\'${x}"]}, ["\a\\'${x}", "a\\'${x}"]),
    (
        {"type": "variant"},
        [
            '{"a": 1.50, "b": "' + "\\t" * 9000 + '"}',
            '"null"',
            "[1] x",
            "[1]] x",
            "[1],[2]",
            "01",
            "{'a': 1}",
        ],
    ),
]


def test_odd_values_get_the_verdicts_that_duckdb_gives(anywhere, tmp_path):
    text, reference = io.StringIO(), Site(tmp_path / "reference")
    writer = csv.DictWriter(text, ["n", *(f"c{at}" for at in range(len(TRAPS)))], quoting=csv.QUOTE_ALL)
    writer.writeheader()
    cells = [(f"c{at}", value) for at, (_, values) in enumerate(TRAPS) for value in values]
    writer.writerows({"n": f"{number:02} {name}", name: value} for number, (name, value) in enumerate(cells))
    columns = {"n": "text"} | {f"c{at}": {"type": "text"} | keys for at, (keys, _) in enumerate(TRAPS)}
    verdicts = []
    for site in (anywhere, reference):
        site.write({"a.csv": text.getvalue()})
        site.job(yaml.safe_dump({"source": {"files": "a.csv"}, "columns": columns, "target": "t"}))
        site.load()
        rows = [[value for value in row if value is not None] for row in site.rows("t", *columns)]
        verdicts.append((rows, site.rejects(), site.types("t")["c5"]))
    assert verdicts[0] == verdicts[1]


def test_partitions_must_be_the_tables_own_and_a_full_refresh_clears_them_all(anywhere):
    def job(partition_by):
        target = f"{{table: t, mode: overwrite, partition_by: {partition_by}}}"
        anywhere.job(f"source: {{files: a.csv, null_values: [NA]}}\ntarget: {target}\n")

    job("[a, b]")
    anywhere.write({"a.csv": "id,a,b\n1,x/y,p\n2,z,q\n"})
    anywhere.load()
    anywhere.write({"a.csv": "id,a,b\n3,x/y,\n"})
    assert "holds an empty text" in anywhere.run().message
    job("[a]")
    assert "are by a, b, not a" in anywhere.run().message
    anywhere.write({"a.csv": "id,a,b\n3,x/y,r\n"})
    anywhere.load(full_refresh=True, force=True)
    assert anywhere.rows("t") == [(3, "x/y", "r")]


def test_a_users_table_keeps_its_defaults_and_narrow_types(anywhere):
    anywhere.create("src", {"id": "integer"})
    table = f"{anywhere.name}.t"
    anywhere.sql(f"CREATE TABLE {table} (Id TINYINT, v STRING DEFAULT 'none', l ARRAY<INT>) USING PARQUET")
    anywhere.write({"in/a.csv": "id\n1\n200\n", "in/b.csv": "id,v\n2,b\n"})
    anywhere.job("source: {files: in/*.csv}\ninherit: target\ntarget: t\n")
    anywhere.load()
    assert anywhere.rows("t") == [(1, "none", None), (2, "b", None)]
    assert anywhere.rejects() == [("in/a.csv", 3, "id:type")]


def test_sparks_own_parser_takes_the_delta_statements(anywhere):
    scripts = (compiled(case, "spark") for case in CASES)
    found = r"^(?:MERGE INTO|INSERT INTO \S+\nREPLACE WHERE) .*?(?=;\n)"
    statements = [sql for script in scripts for sql in re.findall(found, script, re.DOTALL | re.MULTILINE)]
    assert {sql.split()[0] for sql in statements} == {"MERGE", "INSERT"}
    for sql in statements:
        with pytest.raises(WarehouseError, match="TABLE_OR_VIEW_NOT_FOUND"):
            anywhere.sql(sql)


def test_a_spark_without_delta_says_what_to_set(anywhere):
    anywhere.write({"a.csv": "id\n1\n"})
    anywhere.job("source: {files: a.csv}\ntarget: {table: t, format: delta}\n")
    assert "set `format: parquet`" in anywhere.run().message
