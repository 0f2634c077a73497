"""`loadstone new` writes a job that loads its files as it stands."""

import json
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import openpyxl
import pytest
import yaml
from click.testing import CliRunner

from loadstone.authoring import column_readings
from loadstone.authoring.new_job import glob_of
from loadstone.cli.group import cli
from tests.conformance.test_other_database import shop


@pytest.fixture
def new(site, monkeypatch):
    # What a year of two digits may mean depends on today.
    monkeypatch.setattr(column_readings, "date", SimpleNamespace(today=lambda: date(2026, 6, 1)))
    monkeypatch.chdir(site.root)

    def invoke(*words):
        done = CliRunner().invoke(cli, ["new", "j", *words, "--into", "t", "--json"], catch_exceptions=False)
        return json.loads(done.stdout), yaml.safe_load((site.root / "jobs/j.yml").read_text())

    return invoke


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["31.01.2026", "02.01.2026"], [date(2026, 1, 31), date(2026, 1, 2)]),
        (["1/31/2026", "2026-02-01", "n/a"], [date(2026, 1, 31), date(2026, 2, 1), None]),
        (["3 Feb 2026", "-"], [date(2026, 2, 3), None]),
        (["1.234,50 €", "-7,00 €"], [Decimal("1234.5"), -7]),
        (["£1,234.50", "(£20.00)", "7.25-", "-£3"], [Decimal("1234.5"), -20, Decimal("-7.25"), -3]),
        (["CHF 1'234.5", "CHF 2"], [Decimal("1234.5"), 2]),
        (["1 234,5", "NULL"], [Decimal("1234.5"), None]),
        (["1,234,567", "12"], [1234567, 12]),
        (["1.50", "20.00"], [Decimal("1.5"), 20]),
        (["10.00", "25.00"], [Decimal("10.00"), 25]),
        (["31/01/26", "15/01/26"], [date(2026, 1, 31), date(2026, 1, 15)]),
        (["0.5", "1.25"], [0.5, 1.25]),
        ([*["-1.50"] * 30, "2,500.00"], [*[Decimal("-1.5")] * 30, 2500]),
        ([*["1.50"] * 30, "$2.00"], [*[Decimal("1.5")] * 30, 2]),
        # These stay as they are.
        *(
            (texts, texts)
            for texts in (
                ["01/02/2026", "03/04/2026"],
                ["31/01/2026", "01/31/2026"],
                ["26-01-31", "26-02-14"],
                ["26/01/15", "26/01/30"],
                ["25/12/65"],
                ["25/12/31", "26/01/31"],
                ["31/01/85", "30/01/29", "29/01/92"],
                [*["7"] * 20, "1.200", "1.200.000"],
                ["1.234", "850", "2.000"],
                ["(12.50)", "3.00"],
                ["1,234", "5,678"],
                ["$1.00", "€2.00"],
                ["01067", "80331"],
                ["555 123 456", "555 987 654"],
                ["192.168.100.200", "10.100.100.100"],
                ["NA", "DE"],
            )
        ),
    ],
)
def test_a_column_is_converted_only_where_one_reading_fits(site, new, texts, values):
    site.write({"a.csv": "id;v\n" + "".join(f"{at};{text}\n" for at, text in enumerate(texts))})
    assert new("a.csv")[0]["rejected"] == []
    assert site.load().rejected == 0
    assert site.rows("t") == [*enumerate(values)]


def test_each_choice_that_is_offered_loads(site, new):
    site.write({"a.csv": "day;n;m\n01/02/2026;1.234;7,50\n"})
    said, job = new("a.csv")
    for side, row in enumerate([(date(2026, 2, 1), Decimal("1.234")), (date(2026, 1, 2), 1234)]):
        chosen = {name: choice["ways"][side] for name, choice in said["choices"].items()}
        site.job(yaml.safe_dump(job | {"columns": chosen, "target": f"t{side}"}))
        site.load()
        assert site.rows(f"t{side}", "day", "n") == [row]


def test_what_readers_assume_of_every_file_is_confirmed(site, new):
    text = "Sales\n\nOrder No;Note;Qty\n%d;Größe;NA\n%d;NA;2\n"
    site.write({f"in/sales_2026-0{n}.csv": (text % (n, n + 5)).encode("cp1252") for n in (1, 2)})
    said, job = new("in/sales_2026-01.csv", "in/sales_2026-02.csv")
    assert job["source"] == {"files": "in/sales_*.csv", "encoding": "windows-1252", "header_offset": 2}
    assert said["rejected"] == said["warnings"] == site.load().warnings == []
    assert site.rows("t")[1:3] == [(2, "Größe", None), (6, "NA", 2)]
    path = site.root / "jobs/j.yml"
    offered = path.read_text().replace("  mode: append\n", "").replace("table: t", "table: u")
    for key in ("path_pattern", "mode", "key"):
        offered = offered.replace(f"# {key}:", f"{key}:")
    path.write_text(offered)
    site.load()
    assert site.rows("u", "order_no", "period")[0] == (1, "2026-01")


def test_it_shows_the_rejects_that_a_run_then_has(site, new):
    site.write({"a.csv": "id\n" + "1\n" * 30 + "x\n1,2\n"})
    said, _ = new("a.csv")
    site.load()
    assert [row["line"] for row in said["rejected"]] == [line for _, line, _ in site.rejects()] == [32, 33]


@pytest.mark.parametrize(
    ("files", "flags", "rows"),
    [
        ({"{{ a }} #.csv": "no,,no,Ünï: x\n1,2,3,4\n"}, [], [(1, 2, 3, 4)]),
        ({"a.csv": "1,0.5,31.01.2026\n"}, ["--no-header"], [(1, 0.5, date(2026, 1, 31))]),
        ({"a.csv": "id\n1\n", "b.csv": "id,day\n2,31.01.2026\n"}, [], [(1, None), (2, "31.01.2026")]),
        ({"a.jsonl": '{"m": "1,200.50"}\n{"m": 3.5}\n'}, [], [("1,200.50",), ("3.5",)]),
        ({"a.jsonl": '{"id": "1", "day": "31.01.2026", "o": [1]}\n'}, [], [("1", date(2026, 1, 31), [1])]),
    ],
)
def test_odd_files_load_with_no_edit(site, new, files, flags, rows):
    site.write(files)
    new(*files, *flags)
    site.load()
    assert site.rows("t") == rows


def test_guesses_keep_their_guards(site, new):
    site.write({"a_2026.csv": "region,zip,price\nN,80331,10.00\nTotal,20095,25.00\n"})
    assert "labels a totals row" in new("a_2026.csv")[0]["warnings"][0]
    site.load()
    site.write({"a_2027.csv": "region,zip,price\nS,01067,1.00\nW,20095,9.99\n"})
    assert (site.load().loaded, site.rejects()) == (1, [("a_2027.csv", 2, "zip:type")])


def test_a_sheets_number_cells_keep_their_value_beside_texts_with_other_marks(site, new):
    book = openpyxl.Workbook()
    for value in ("kg", "1.234,50", 1.125, "7,25"):
        book.active.append([value])
    book.save(site.root / "a.xlsx")
    _, job = new("a.xlsx")
    site.load()
    assert site.rows("t") == [(Decimal(text),) for text in ("1.125", "7.25", "1234.5")]
    job["columns"]["kg"]["decimal"] = job["source"].pop("decimal")
    site.job(yaml.safe_dump(job))
    assert "set source.decimal" in site.command("run", "--full-refresh").stderr


@pytest.mark.parametrize("rows", [[("a", "1.200"), ("b", "12")], [("1,2", "1,200"), ("3,4", "2,500")]])
def test_a_sheets_text_with_two_readings_stays_text(site, new, rows):
    book = openpyxl.Workbook()
    for row in (("other", "qty"), *rows):
        book.active.append(row)
    book.save(site.root / "a.xlsx")
    assert [*new("a.xlsx")[0]["choices"]] == ["qty"]
    site.load()
    assert site.rows("t", "qty") == [(qty,) for _, qty in rows]


def test_a_sheets_number_cells_do_not_tell_what_a_comma_in_a_text_is(site, new):
    book = openpyxl.Workbook()
    for value in ("kg", *[1.5] * 40, "1,234"):
        book.active.append([value])
    book.save(site.root / "a.xlsx")
    assert [row["line"] for row in new("a.xlsx")[0]["rejected"]] == [42]


@pytest.mark.parametrize(("later", "value"), [("5.5", Decimal("5.5")), ("A3", "A3")])
def test_a_type_fits_every_file(site, new, later, value):
    site.write({"s_1.csv": "id,v\n1,5\n2,6\n", "s_2.csv": f"id,v\n3,{later}\n"})
    assert new("s_1.csv", "s_2.csv")[0]["rejected"] == []
    site.load()
    assert site.rows("t")[-1] == (3, value)


def test_it_tells_of_a_file_that_would_fail_the_run(site, new):
    site.write({"s_1.csv": "id,v\n" + "1,5\n" * 40, "s_2.csv": "id,v\n3,A3\n"})
    assert "s_2.csv would be rejected, which fails a run" in new("s_1.csv", "s_2.csv")[0]["warnings"][-1]
    assert site.run().status == "failed"


def test_a_number_with_a_word_for_null_still_refuses_a_code(site, new):
    site.write({"s_2026.csv": "zip,country\n10115,NA\nNA,DE\n"})
    new("s_2026.csv")
    site.write({"s_2027.csv": "zip,country\n01067,DE\n0,DE\n12E3,DE\n"})
    assert (site.load().loaded, site.rejects()) == (3, [("s_2027.csv", n, "zip:pattern") for n in (2, 4)])


def test_a_final_minus_gets_a_line_to_paste(site, new):
    site.write({"a.csv": "id;v\n1;1.234,50-\n2;7,00\n"})
    said, job = new("a.csv")
    site.job(yaml.safe_dump(job | {"columns": {"v": said["choices"]["v"]["ways"][0]}}))
    site.load()
    assert site.rows("t") == [(1, Decimal("-1234.5")), (2, 7)]


def test_it_offers_the_array_of_a_document_and_spares_a_reject_table(site, new):
    site.write({"a.json": '{"meta": {"n": 2}, "data": [{"id": 1}, {"id": 2}]}'})
    new("a.json")
    assert "# records: data" in (site.root / "jobs/j.yml").read_text()
    assert "holds the rejects of j" in site.command("new", "t_rejects", "a.json").stderr


def test_a_glob_takes_no_file_that_was_not_named(site, new):
    site.write({"a_2026.csv": "id\n1\n", "a_old.csv": "id\n2\n"})
    assert new("a_2026.csv")[1]["source"] == {"files": "a_2026.csv"}


@pytest.mark.parametrize(
    ("names", "glob"),
    [
        (["v2/a_1.csv", "v2/a_20.csv"], "v2/a_*.csv"),
        (["2026/v1-sales_20260131.csv"], "2026/v1-sales_*.csv"),
        (["s3://b2026/a.csv"], None),
        (["a.csv", "b.csv"], None),
    ],
)
def test_globs(names, glob):
    assert glob_of(names) == glob


@pytest.mark.parametrize("flags", [[], ["--connection", "shop"]])
def test_a_table_is_copied_whole(site, new, flags):
    made = "CREATE TABLE a (id INT); INSERT INTO a VALUES (1), (2)"
    shop(site, made) if flags else site.sql(made)
    new("--table", "a", *flags)
    assert [site.load().loaded for _ in range(2)] == [2, 2]
    assert site.rows("t") == [(1,), (2,)]


def test_it_starts_a_project_only_once_it_has_a_job_and_overwrites_nothing(site):
    (site.root / "loadstone.yml").unlink()
    (site.root / "profiles.yml").unlink(missing_ok=True)
    site.write({"a.csv": "id\n1\n", "broken.xlsx": "no workbook"})
    before = {*site.root.rglob("*")}
    for words in (["j", "b.csv"], ["j", "broken.xlsx"], ["a.csv"], ["j"]):
        assert site.command("new", *words).returncode == 2
    assert {*site.root.rglob("*")} == before
    assert site.command("new", "j", "a.csv").returncode == 0
    assert site.load().loaded == 1
    assert "there is a job J already" in site.command("new", "J", "a.csv").stderr


def test_it_reads_as_the_projects_defaults_say_and_does_not_repeat_them(site, new):
    defaults = "defaults: {source: {decimal: ',', thousands: ., separator: '{{ var(\"mark\") }}'}}"
    site.write(
        {
            "loadstone.yml": f"name: site\nvars: {{mark: '|'}}\n{defaults}",
            "a.csv": "kg|price\n1.250|0.25\n2.500|3.5\n",
        }
    )
    _, job = new("a.csv")
    assert job["source"] == {"files": "a.csv"}
    assert "kg" not in job["columns"]
    assert site.load().rejected == 0
    assert site.rows("t") == [(1250, Decimal("0.25")), (2500, Decimal("3.5"))]


def test_its_job_is_sound_under_defaults_that_need_the_target_and_provenance(site, new):
    defaults = """defaults: {source: {on_change: replace, limit: "{{ 1 if target.name == 'dev' else 9 }}"}}"""
    site.write({"loadstone.yml": f"name: site\n{defaults}", "a.csv": "id\n1\n2\n"})
    assert new("a.csv")[0]["read"] == site.load().loaded == 1


def test_no_job_overwrites_its_own_source(site):
    site.create("orders", {"id": "integer"})
    assert "overwrite its own source" in site.command("new", "orders", "--table", "orders").stderr
    assert not (site.root / "jobs/orders.yml").exists()
