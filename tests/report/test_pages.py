import json
import os
import re
from itertools import combinations

import duckdb
from hypothesis import given
from hypothesis import strategies as st
from lxml import html

from loadstone.report.drawing import draw
from loadstone.report.pages import highlighted
from tests.quality.delivery import invoke, metadata

MARKUP = '"><script>x</script><img src=http://localhost/>`<b>`'


def page_of(site, *args, path="target/report.html"):
    done = invoke(site, *args)
    assert done.exit_code < 2, done.stderr
    page = html.fromstring((site.root / path).read_text("utf-8"))
    assert len(page.xpath("//script")) == 1
    assert not page.xpath("//*[@src] | //link | //*[@href and not(starts-with(@href, '#'))]")
    return page


def rows(page, path):
    return [[" ".join(cell.text_content().split()) for cell in row] for row in page.xpath(path)]


def test_the_report_shows_runs_rejects_schemas_and_sql(shop):
    page = page_of(shop, "report")
    assert rows(page, "//*[@id='jobs']//tbody[@id]/tr[1]") == [
        ["absent", "main.absent", "append", "failed not compiled", "0", "0", "0", "", ""],
        ["orders", "sales.orders", "merge", "up to date", "3", "2", "1", "", ""],
        ["daily", "main.daily", "overwrite", "success", "2", "2", "0", "", ""],
    ]
    ((*place, _, example),) = rows(page, "//*[@id='rejects']//tbody/tr")
    assert (place, example) == (["orders", "rejected", "id", "1"], "<script>x</script>")
    history = rows(page, "//*[@id='runs']//tbody/tr")
    assert [row[2] for row in history if row[1] == "orders"] == ["up to date", "warning"]
    assert rows(page, "//*[@id='job-2']//td//tbody/tr")[:2] == [
        ["id", "integer", "job", "id", "key; required"],
        ["order_date", "date", "target", "Order Date", ""],
    ]
    (sql,) = page.xpath("//*[@id='job-2']//pre")
    assert sql.text_content() == invoke(shop, "compile", "-s", "orders", "--stdout").stdout
    assert [link.get("href") for link in page.xpath("//svg/a")] == ["#job-1", "#job-2", "#job-3"]
    assert len(page.xpath("//svg/path")) == 1


def test_a_selection_narrows_the_report(shop):
    page = page_of(shop, "report", "-s", "daily", "--html", "pages/daily.html", path="pages/daily.html")
    assert {row[1] for row in rows(page, "//*[@id='runs']//tbody/tr")} == {"daily"}


def test_before_any_run(new_shop):
    page = page_of(new_shop, "report")
    assert "No job has run yet" in page.text_content()
    assert "1 job cannot be compiled: absent" in page.text_content()
    assert rows(page, "//*[@id='job-2']//td//tbody/tr")[1][:3] == ["order_date", "date", "guess"]
    assert not (new_shop.root / "warehouse.duckdb").exists()


def test_a_warehouse_that_cannot_be_opened_is_named_and_the_sql_still_shows(new_shop):
    new_shop.write({"warehouse.duckdb": "not a database"})
    page = page_of(new_shop, "report")
    assert "The warehouse could not be read" in page.text_content()
    assert len(page.xpath("//pre")) == 2
    assert "cannot open" in json.loads(invoke(new_shop, "report", "--json").stdout)["warnings"][0]


def test_a_dropped_reject_table_is_named(new_shop):
    new_shop.run_all()
    with duckdb.connect(new_shop.root / "warehouse.duckdb") as connection:
        connection.execute("DROP TABLE sales.orders_rejects")
    assert "The rejects of orders could not be read" in page_of(new_shop, "report").text_content()


def test_names_and_values_from_files_stay_text(site):
    records = json.dumps([{"n": MARKUP, MARKUP: "\0\u202e"}])
    site.write(metadata("<i>t", {"n": "NUMBER"}) | {"data/<i>t.json": records})
    profile = page_of(site, "profile", "data", "--html", "p.html", path="p.html")
    assert MARKUP in profile.xpath("//code/@title")
    assert "\\x00\\u202e" in profile.xpath("//code/text()")
    assert profile.findtext(".//h1") == "data/<i>t.json"
    validation = page_of(site, "validate", "data", "--metadata", "meta", "--html", "v.html", path="v.html")
    unexpected, misfit = rows(validation, "//*[@class='detail']//td//tbody/tr")
    assert (unexpected[1], misfit[-1]) == (MARKUP, f"line 1 {MARKUP}")


def test_what_a_message_quotes_is_code(site):
    site.write(metadata("t", {"name": "CLOB"}) | {"data/t.csv": "<b>name\nx\n"})
    page = page_of(site, "validate", "data", "--metadata", "meta", "--html", "v.html", path="v.html")
    assert page.xpath("//td[contains(text(), 'closest header')]/code/text()") == ["<b>name"]


def test_the_report_opens_on_the_latest_run(anywhere):
    fresh = "freshness: {warn_after: {count: 1, period: day}}"
    qty = "{type: integer, min: 1, on_fail: warn}"
    anywhere.write({"a.csv": "id,qty\n1,0\nx,0\n2,5\n"})
    os.utime(anywhere.root / "a.csv", (86_400, 86_400))
    anywhere.job(f"source: {{files: a.csv, {fresh}}}\ncolumns: {{id: integer, qty: {qty}}}\ntarget: t")
    anywhere.job("source: {files: absent.csv}\ntarget: u", "absent")
    anywhere.job("source: {files: a.csv}\ndepends_on: absent\ntarget: v", "after")
    anywhere.run_all()
    page = page_of(anywhere, "report")
    assert page.xpath("//*[@id='latest']//dd/text()") == ["1", "1", "1", "3", "2", "1"]
    failed, skipped, stale = rows(page, "//*[@id='attention']//tbody/tr")
    assert [row[:2] for row in (failed, skipped, stale)] == [
        ["absent", "failed"],
        ["after", "skipped"],
        ["j", "stale"],
    ]
    assert ("no such file" in failed[3], "from 1970-01-02" in stale[3]) == (True, True)
    assert [row[1:6] for row in rows(page, "//*[@id='rows']//tbody/tr")] == [
        ["a.csv", "2", "flagged", "qty", "0"],
        ["a.csv", "3", "rejected", "id", "x"],
        ["a.csv", "3", "rejected", "qty", "0"],
    ]
    assert "min 1; a failure only flags the row" in page.text_content()


def test_each_example_stands_beside_its_line_and_one_file_lacks_no_other(site):
    site.write(metadata("t", {"n": "NUMBER"}) | metadata("u", {"n": "NUMBER"}) | {"t.csv": "n\nx\n1\nx\ny\n"})
    page = page_of(site, "validate", "t.csv", "--metadata", "meta", "--html", "v.html", path="v.html")
    ((rule, *_, lines),) = rows(page, "//*[@class='detail']//td//tbody/tr")
    assert (rule, lines) == ("wrong type", "line 2 x line 4 x line 5 y")


def test_a_profile_shows_the_odd_file_and_every_format(site):
    site.write({f"data/{n}.csv": f"id,day\n{10**n},2026-01-31\n" for n in range(3)})
    mixed = "".join(f"{n},2026-01-31,{'x-' * (n % 12 + 1)},{'1' * n}\n" for n in range(1, 53))
    site.write(
        {
            "data/odd.csv": "id,Day\n1,31.01.2026\n",
            "data/short.csv": "id\n1\n",
            "data/mixed.csv": f"id,day,m,free\n{mixed}",
        }
    )
    page = page_of(site, "profile", "data", "--html", "p.html", path="p.html")
    assert rows(page, "//*[@id='across']//tbody[@class='item']/tr[1]") == [
        ["day", "date 9999-99-99", "2", "data/odd.csv, data/short.csv"],
        ["m", "absent", "1", "data/mixed.csv"],
        ["free", "absent", "1", "data/mixed.csv"],
        ["id", "number", "0", ""],
    ]
    assert re.findall(r"\d+ rows in rarer formats", page.text_content()) == ["42 rows in rarer formats"]
    assert "a-" * 12 in page.text_content()


def test_highlighting():
    assert highlighted("""SELECT 1 AS "A<B", 'it''s -- X' -- <b>""") == (
        "<b>SELECT</b> <var>1</var> <b>AS</b> &#34;A&lt;B&#34;, <q>&#39;it&#39;&#39;s -- X&#39;</q> "
        "<i>-- &lt;b&gt;</i>"
    )


@given(st.lists(st.sets(st.integers(0, 20), max_size=3), max_size=20))
def test_jobs_stand_apart_and_right_of_their_parents(links):
    parents = {f"j{at}": [f"j{each}" for each in above if each < at] for at, above in enumerate(links)}
    drawing = draw(parents)
    corners, (width, height) = drawing.corners, drawing.box
    assert all(corners[parent][0] + width < corners[name][0] for name in parents for parent in parents[name])
    assert all(x + width < drawing.width and y + height < drawing.height for x, y in corners.values())
    for (x, y), (other_x, other_y) in combinations(corners.values(), 2):
        assert abs(x - other_x) > width or abs(y - other_y) > height
