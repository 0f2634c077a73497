from dataclasses import replace

import pytest

from loadstone.engines.duckdb import connection as duckdb
from loadstone.readers.csv.reader import CsvReader

ROWS = 300_000  # several row groups, so that threads could reorder them


@pytest.mark.parametrize("check", ["accepted: [a, b, c, d, e, f, g]", "check: \"v in (select 'a')\""])
def test_lines_are_true_in_a_parallel_scan(site, check):
    bad = {7, ROWS // 2, ROWS}
    lines = (f"{n},{'z' if n in bad else 'a'},{'.' * 60}\n" for n in range(2, ROWS + 1))
    site.write({"a.csv": "line,v,pad\n" + "".join(lines)})
    site.job(
        f"source: {{files: a.csv}}\ninherit: none\n"
        f"columns: {{line: integer, v: {{{check}}}}}\ntarget: {{table: t}}\n"
    )
    site.load()
    assert site.rows("t_rejects", "_line", "line") == [(n, str(n)) for n in sorted(bad)]


def test_python_reads_no_record_of_a_clean_file(site, monkeypatch):
    monkeypatch.setattr(CsvReader, "records", lambda self: pytest.fail("Python read the rows"))
    site.write(
        {
            "in/a[1].csv": 'id,v\r\n1,"a,b"\r\nx,c\r\n',
            "in/a1.csv": "v,id\n d ,3\n",
            "in/id=9/b.csv": "id,v\n4,\n",
        }
    )
    site.job("source: {files: in}\ncolumns: {id: integer, v: text}\ntarget: {table: t}\n")
    site.load()
    assert site.rows("t", "id", "v") == [(1, "a,b"), (3, "d"), (4, None)]
    assert site.rejects() == [("in/a[1].csv", 3, "id:type")]


@pytest.mark.parametrize("fault", [{"rows": 1}, {"path": "nowhere.csv"}])
def test_a_scan_that_goes_wrong_falls_back_to_python(site, monkeypatch, fault):
    survey = CsvReader.survey
    fault = {key: site.root / value if key == "path" else value for key, value in fault.items()}
    monkeypatch.setattr(CsvReader, "survey", lambda self, scratch: replace(survey(self, scratch), **fault))
    site.write({"a.csv": "id\n1\nx\n3\n"})
    site.job("source: {files: a.csv}\ncolumns: {id: integer}\ntarget: {table: t}\n")
    site.load()
    assert (site.rows("t"), site.rejects()) == ([(1,), (3,)], [("a.csv", 3, "id:type")])


def test_null_values_do_not_make_a_row_blank(site):
    site.write({"a.csv": "a,b\nNA,NA\n,\n,x\n"})
    site.job("source: {files: a.csv, null_values: [NA]}\ntarget: {table: t}\n")
    site.load()
    assert site.rows("t") == [("", "x"), (None, None)]


def test_parquet_keeps_its_types_and_positions(site):
    rows = "SELECT * FROM (VALUES (1, 1.5::DOUBLE, {'k': [1]}, today()), (2, 2, NULL, NULL)) v(id, n, p, d)"
    site.sql(f"COPY ({rows}) TO '{site.root / 'a.parquet'}'")
    site.job("source: {files: a.parquet}\ncolumns: {n: integer, id: {sql: id * 10}}\ntarget: {table: t}\n")
    site.load()
    assert site.types("t") == {"id": "integer", "n": "integer", "p": "variant", "d": "date"}
    assert (site.rows("t", "id", "n"), site.rejects()) == ([(20, 2)], [("a.parquet", 1, "n:type")])


def test_columns_may_have_the_names_of_duckdbs_own(site):
    for name, value in (("a", "1"), ("b", "x")):
        site.sql(f"COPY (SELECT 7 AS file_index, 9 AS rowid, '{value}' AS v) TO '{site.root / name}.parquet'")
    site.job(
        "source: {files: '*.parquet'}\ncolumns: {v: int}\ntarget: {table: t}\nrejects: {max_percent: 100}\n"
    )
    site.load()
    assert (site.rows("t"), site.rejects()) == ([(7, 9, 1)], [("b.parquet", 1, "v:type")])


def test_a_load_that_outgrows_its_spare_memory_starts_over_without_the_limit(site, monkeypatch):
    monkeypatch.setattr(duckdb, "_SPARING_LIMIT", "SELECT 3_000_000 AS bytes")
    site.write({"a.csv": "id\n1\nx\n" + " \n" * 3_000_000})
    site.job("source: {files: a.csv}\ncolumns: {id: integer}\ntarget: {table: t}\n")
    assert site.load().sql.count("CREATE TEMPORARY TABLE") == 2
    assert (site.rows("t"), site.rejects()) == ([(1,)], [("a.csv", 3, "id:type")])
