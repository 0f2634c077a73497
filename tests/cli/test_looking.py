"""`ls`, `show`, `history` and `rejects`."""

import csv
import signal
import threading

import openpyxl
import pytest

from loadstone.engines.duckdb.connection import DuckDbConnection
from loadstone.planning.read_only import interruptibly

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "  =1"]


def verdicts(shown):
    return [(row["line"], row["verdict"]) for row in shown["rows"]]


def test_ls(shop, loadstone):
    assert loadstone("ls").stdout.splitlines()[2].split() == ["orders", "in/*.csv", "append", "main.orders"]
    assert [job["name"] for job in loadstone("ls -s orders+ --json")["jobs"]] == ["orders", "big"]


def test_show_gives_each_types_origin_and_each_rows_verdict(site, loadstone):
    site.write({"a.csv": "ID,n,m,day\n1,5,1,2026-01-01\n2,x,1,\n3,0,1,\n4,99,1,\n5\n6,5,?,\n"})
    site.job("""
        source: {files: a.csv}
        columns: {n: {type: integer, max: 9, on_fail: warn}, m: {type: integer, validate: false}}
        filter: n <> 0
        target: {table: t}
    """)
    site.write({"schemas/j.yml": "columns: {id: {type: smallint, from: ID}}\n"})
    shown = loadstone("show j --json")
    assert [(c["name"], c["type"], c["type_from"]) for c in shown["columns"]] == [
        ("id", "smallint", "schema file"),
        ("n", "integer", "job"),
        ("m", "integer", "job"),
        ("day", "date", "guess"),
    ]
    assert verdicts(shown) == [
        *enumerate(["accepted", "rejected", "filtered", "flagged", "rejected", "nulled"], 2)
    ]
    assert shown["rows"][1]["values"] == {"id": "2", "n": "x", "m": "1", "day": None}
    assert "line 6: the record has 1 field" in loadstone("show j").stdout
    assert not (site.root / "warehouse.duckdb").exists()


def test_show_is_bounded_but_guesses_as_a_run_does(site, loadstone):
    site.write({"in/1.csv": "n\n1\n", "in/2.csv": "n\n2\n3\n", "in/0.csv": "n\n0\n0.5\n"})
    site.job("source: {files: in/*.csv}\ntarget: {table: t}")
    assert loadstone("show j --limit 1 --json")["columns"][0]["type"] == "double"
    rows = loadstone("show j --limit 4 --json")["rows"]
    assert [row["file"] for row in rows] == ["in/0.csv", "in/0.csv", "in/1.csv", "in/2.csv"]


def test_show_reads_the_start_of_an_endless_query(site, loadstone):
    site.job("source: {query: select i from range(1000000000000) t(i)}\ntarget: {table: t}")
    assert [row["values"] for row in loadstone("show j --limit 2 --json")["rows"]] == [{"i": "0"}, {"i": "1"}]


def test_ctrl_c_stops_a_long_preview(site, loadstone, monkeypatch):
    def execute(warehouse, sql, *about, real=DuckDbConnection.execute):
        if sql.startswith("CREATE") and "1000000000000" in sql:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        return real(warehouse, sql, *about)

    monkeypatch.setattr(DuckDbConnection, "execute", execute)
    site.job("source: {query: select max(i % 7) as n from range(1000000000000) t(i)}\ntarget: {table: t}")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        assert loadstone("show j", exits=1).stderr == "error: interrupted\n"
    finally:
        signal.signal(signal.SIGTERM, before)


def test_ctrl_c_stops_work_whose_thread_is_only_just_starting(site, monkeypatch):
    has_begun, start = threading.Event(), threading.Thread.start

    def work():
        has_begun.set()
        session.stop.wait(30)

    def interrupted_start(thread):
        start(thread)
        has_begun.wait(30)
        raise KeyboardInterrupt

    with site.session() as session, pytest.raises(KeyboardInterrupt), monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", interrupted_start)
        interruptibly(session, work)
    assert session.stop.is_set()


def test_show_previews_the_next_run_and_changes_nothing(shop, loadstone):
    assert "does not exist" in loadstone("show big").stderr
    loadstone("run")
    shop.write({"in/b.csv": "id,qty\n9,9\n"})
    before = (shop.root / "warehouse.duckdb").read_bytes()
    assert [row["file"] for row in loadstone("show orders --json")["rows"]] == ["in/b.csv"]
    assert verdicts(loadstone("show big --json")) == [(None, "accepted")] * 2
    assert (shop.root / "warehouse.duckdb").read_bytes() == before


def test_history_lists_the_latest_runs_first(shop, loadstone):
    assert loadstone("history --json") == {"runs": []}
    loadstone("run")
    loadstone("run -s orders")
    runs = loadstone("history orders --json")["runs"]
    assert [(run["status"], run["read"], run["rejected"]) for run in runs] == [
        ("up_to_date", 0, 0),
        ("warning", 3, 1),
    ]
    assert len(loadstone("history --json")["runs"]) == 4
    shown = loadstone("history --limit 1").stdout
    assert runs[0]["run_id"] in shown
    assert runs[1]["run_id"] not in shown


def test_rejects_are_those_of_the_last_run_that_read_anything(shop, loadstone):
    assert "has not run" in loadstone("rejects orders", exits=2).stderr
    first = loadstone("run -s orders --json")["run_id"]
    loadstone("run -s orders")
    (reason,) = loadstone("rejects orders --json")["reasons"]
    assert (reason["column"], reason["rule"], reason["rows"], reason["example"]) == ("qty", "type", 1, "many")
    shop.write({"in/b.csv": "id,qty\n9,9\n"})
    loadstone("run -s orders")
    assert f"--run {first}" in loadstone("rejects orders --export none.csv").stdout
    assert len((shop.root / "none.csv").read_text().splitlines()) == 1
    assert "for example: many" in loadstone(f"rejects orders --run {first}").stdout
    loadstone("rejects orders --run other", exits=2)


@pytest.fixture
def risky(site, loadstone):
    texts = [*FORMULAS, "-1.5", "#N/A", "bell\x07", "x" * 40_000]
    site.write({"a.csv": "n\n1\n" + "".join(f'"{text}"\n' for text in texts)})
    site.job("source: {files: a.csv, trim: false}\ncolumns: {n: integer}\ntarget: {table: t}")
    loadstone("run")
    return site


def test_no_exported_csv_cell_is_a_formula(risky, loadstone):
    loadstone("rejects j --export out/r.CSV")
    with (risky.root / "out/r.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["n"] for row in rows] == [
        *(f"'{text}" for text in FORMULAS),
        "-1.5",
        "#N/A",
        "bell\x07",
        "x" * 40_000,
    ]
    assert [row["_line"] for row in rows] == [str(line) for line in range(3, 13)]


def test_no_exported_workbook_cell_is_a_formula(risky, loadstone):
    assert "1 cell cut" in loadstone("rejects j --export r.xlsx").stderr
    cells = [row[-1] for row in openpyxl.load_workbook(risky.root / "r.xlsx").active.iter_rows(min_row=2)]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value for cell in cells[:-1]] == [*FORMULAS, "-1.5", "#N/A", r"bell\x07"]


def test_an_export_is_refused_before_it_could_lose_anything(shop, loadstone, monkeypatch):
    loadstone("run -s orders")
    assert "is a source" in loadstone("rejects orders --export in/a.csv", exits=2).stderr
    assert ".xlsx" in loadstone("rejects orders --export r.json", exits=2).stderr
    monkeypatch.setattr("loadstone.runner.export.MOST_ROWS", 0)
    assert "query main.orders_rejects" in loadstone("rejects orders --export r.csv", exits=1).stderr
    assert not (shop.root / "r.csv").exists()


def test_looking_on_each_engine(anywhere, loadstone):
    anywhere.write({"a.csv": "id,qty\n1,5\n2,many\n3,7\n"})
    anywhere.job("source: {files: a.csv}\ncolumns: {id: integer, qty: integer}\ntarget: {table: t}")
    anywhere.job("source: {table: t}\ntarget: {table: u, mode: overwrite}", "copy")
    assert verdicts(loadstone("show j --limit 2 --json")) == [(2, "accepted"), (3, "rejected")]
    loadstone("run -s j")
    assert verdicts(loadstone("show copy --limit 1 --json")) == [(None, "accepted")]
    assert [column["name"] for column in loadstone("infer copy --json")["jobs"][0]["columns"]] == [
        "id",
        "qty",
    ]
    assert [run["loaded"] for run in loadstone("history --json")["runs"]] == [2]
    assert "for example: many" in loadstone("rejects j --export r.csv").stdout
    assert (anywhere.root / "r.csv").read_text().splitlines()[1].endswith(",2,many")
