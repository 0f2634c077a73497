import time

import pytest

from tests.harness import Site
from tests.quality.delivery import invoke, metadata
from tests.report.browser import open_browser

pytestmark = pytest.mark.engines

FILES = 500
NAMES = "#files .item > tr:first-child > td:first-child"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture(scope="module")
def pages(tmp_path_factory, shop):
    """File number n has n rows. Each hundredth has one more, with a bad value, and t7 has an empty key."""
    site = Site(tmp_path_factory.mktemp("pages"))
    for number in range(1, FILES + 1):
        rows = [f"{row},ok" for row in range(number)]
        rows += [f"{MARKUP},ok"] if number % 100 == 0 else [",ok"] if number == 7 else []
        site.write(metadata(f"t{number}", {"*id": "NUMBER(5)", "code": "CHAR(2)"}))
        site.write({f"data/t{number}.csv": "\n".join(["id,code", *rows])})
    invoke(site, "validate", "data", "--metadata", "meta", "--html", "validate.html")
    invoke(site, "profile", "data", "--html", "profile.html")
    invoke(site, "profile", "data/t100.csv", "--html", "one.html")
    invoke(shop, "report", "--html", site.root / "report.html")
    long, crowd = "_".join(["quarterly"] * 7), Site(tmp_path_factory.mktemp("crowd"))
    crowd.write({f"{long}.csv": f"id,{long}\n1,a\n{long * 2},{long}\n"})
    crowd.write(metadata(long, {"id": "NUMBER(5)"}))
    for number in range(150):
        crowd.job(
            f"source: {{files: {long}.csv}}\ncolumns: {{id: integer}}\ntarget: t{number}", f"{long}_{number}"
        )
    crowd.run_all(select=[f"{long}_1"])
    invoke(crowd, "report", "--html", site.root / "long_report.html")
    invoke(crowd, "profile", f"{long}.csv", "--html", site.root / "long_profile.html")
    invoke(crowd, "validate", f"{long}.csv", "--metadata", "meta", "--html", site.root / "long_validate.html")
    return site.root


@pytest.mark.parametrize("name", ["validate", "profile", "one", "report"])
def test_a_page_loads_nothing_else_and_fits_a_phone_in_light_and_dark(browser, pages, name):
    colours = set()
    for scheme in ("light", "dark"):
        browser.visit(pages / f"{name}.html", scheme=scheme, width=400)
        assert len(browser.seen("Network.requestWillBeSent")) == 1
        assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []
        assert browser.evaluate("document.images.length") == 0
        assert browser.evaluate("document.documentElement.scrollWidth") <= 400
        colours.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


@pytest.mark.parametrize(("name", "rows_heading"), [("validate", 3), ("profile", 2)])
def test_sorting(browser, pages, name, rows_heading):
    browser.visit(pages / f"{name}.html")
    assert browser.texts(NAMES)[0] == "data/t7.csv"
    by_number = [f"data/t{number}.csv" for number in range(1, FILES + 1)]
    browser.click("#files th:first-child button")
    assert browser.texts(NAMES) == by_number
    browser.click("#files th:first-child button")
    assert browser.texts(NAMES) == by_number[::-1]
    browser.click(f"#files th:nth-child({rows_heading}) button")
    assert browser.texts(NAMES)[:2] == ["data/t500.csv", "data/t499.csv"]
    browser.click(f"#files th:nth-child({rows_heading}) button")
    assert browser.texts(NAMES)[:2] == ["data/t1.csv", "data/t2.csv"]


def test_filtering_and_opening(browser, pages):
    browser.visit(pages / "validate.html")
    browser.type("#files input", "ONERROR t500")
    assert browser.texts(NAMES) == ["data/t500.csv"]
    assert browser.texts("#files output") == ["1 of 500"]
    assert browser.texts("#files .value") == []
    browser.click("#files .item:not([hidden]) summary")
    assert browser.texts("#files .value") == [MARKUP]
    browser.click("a[data-filter='rule:key_null']")
    assert browser.texts(NAMES) == ["data/t7.csv"]


def test_one_file_lists_its_columns(browser, pages):
    browser.visit(pages / "one.html")
    browser.click("#columns th:first-child button")
    assert browser.texts("#columns td > b") == ["code", "id"]


def test_the_graph_opens_a_job_even_when_it_is_filtered_out(browser, pages):
    browser.visit(pages / "report.html")
    browser.type("#jobs input", "absent")
    assert browser.texts("#jobs .item > tr:first-child summary") == ["absent"]
    browser.click("svg a[href='#job-2']")
    browser.click("#job-2 .more summary")
    assert "MERGE INTO" in browser.texts("#job-2 .sql b")


CUT_OFF = """
    [...document.querySelectorAll("details")].slice(0, 6).forEach((details) => (details.open = true));
    const isWider = (element) => element.scrollWidth > element.clientWidth + 1;
    const isOutside = (text) => text.getBBox().width + 12 > text.parentNode.children[1].getBBox().width;
    const cards = matchMedia("print").matches ? ".card" : ".card:not(.graph)";
    [
      ...[...document.querySelectorAll(`html, .value, .spread code, ${cards}`)].filter(isWider),
      ...[...document.querySelectorAll("svg text")].filter(isOutside),
    ].map((element) => element.outerHTML.slice(0, 200))
"""


@pytest.mark.parametrize("name", ["long_report", "long_profile", "long_validate"])
@pytest.mark.parametrize(("width", "media"), [(1280, ""), (1101, ""), (400, ""), (720, "print")])
def test_nothing_is_cut_off(browser, pages, name, width, media):
    browser.visit(pages / f"{name}.html", width=width, media=media)
    assert browser.evaluate(CUT_OFF) == []


def test_one_file_has_a_link_and_a_page_of_its_own(browser, pages, tmp_path):
    browser.visit(pages / "one.html")
    browser.visit(pages / "validate.html", fragment="#file-data/t500.csv")
    assert browser.texts("[id='file-data/t500.csv'] .value") == [MARKUP]
    browser.send("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.click("[data-saves='data/t500.csv']")
    saved, deadline = tmp_path / "t500.csv.html", time.monotonic() + 60
    while not saved.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert saved.read_text().count(".csv") == 2  # its title and its heading
    browser.visit(saved)
    assert (browser.texts(".value"), browser.evaluate("document.images.length")) == ([MARKUP], 0)
