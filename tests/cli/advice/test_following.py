"""Each piece of advice is taken from the real message, as keys and as flags, and then the file loads."""

import io
import json
import re
import shlex
from dataclasses import dataclass, field
from html import unescape

import pytest
from openpyxl import Workbook

from tests.cli.advice.following import followed, pasted, said
from tests.quality.delivery import metadata
from tests.releases.interface import PACKAGE

TABLE = [(1, "a"), (2, "b")]
COMMAS = [(1, "a,b"), (2, "c,d")]
RECORDS = [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
ELEMENTS = "<r><id>1</id><v>a</v></r><r><id>2</id><v>b</v></r>"


def workbook(sheets, merged=None):
    book, saved = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(saved)
    return saved.getvalue()


@dataclass
class Case:
    key: str  # that the advice must name
    content: str | bytes
    rows: list = field(default_factory=lambda: TABLE)
    name: str = "a.csv"
    given: dict = field(default_factory=dict)
    choice: int = 0

    @property
    def flags(self):
        spelled = (
            f"--no-{k}" if v is False else f"--{k.replace('_', '-')}={v}" for k, v in self.given.items()
        )
        return shlex.join(spelled)


SHEET = [("id", "v"), *TABLE]
CASES = [
    Case("separator", "a,b;c\n1,2;3\n", [(1, "2;3")]),
    Case("separator", "a,b|c\nx,y|z\n", [("x,y", "z")], choice=1),
    Case("separator", "id:v\n1:a\n2:b\n"),
    Case("separator", "id\x01v\n1\x01a\n2\x01b\n"),
    Case("separator", "id\tv\n1\ta\n2\tb\n", given={"separator": ";"}),
    Case("separator", "size\n1,5 m\n2,5 m\n", [("1,5 m",), ("2,5 m",)]),
    Case("unnamed_fields", "h,k\nr1,1,a\nr2,2,b\n", [("r1", 1, "a"), ("r2", 2, "b")]),
    Case("unnamed_fields", "id,v\n1,a,x\n2,b,y\n", [(1, "a", "x"), (2, "b", "y")], choice=1),
    Case("short_records", "id,v\n1,a,x\n2,b,y,z\n", [(1, "a", "x", None), (2, "b", "y", "z")]),
    Case("unnamed_fields", "id,v,\n1,a,\n2,b,x\n", [(1, "a", None), (2, "b", "x")]),
    Case("short_records", "id,v,w\n1,a\n2,b\n", [(1, "a", None), (2, "b", None)]),
    Case("short_records", "id,v\n1,a\n2\n", [(1, "a"), (2, None)]),
    Case("header_offset", "Report\nid,v\n1,a\n2,b\n"),
    Case("header_offset", "Report\nname,city\nAnn,Oslo\n", [("Ann", "Oslo")]),
    Case("header_offset", "Shop,Main\nid,len\n1,2\n2,3\n", [(1, 2), (2, 3)], choice=1),
    Case("offset", "id,len\nno,m\n1,2\n2,3\n", [(1, 2), (2, 3)]),
    Case("header", "a,1\nb,2\n", [("a", 1), ("b", 2)]),
    Case("skipinitialspace", 'id,v\n1, "a,b"\n2, "c,d"\n', COMMAS),
    Case("skipinitialspace", 'id,v\n1, "a"\n2, "b"\n'),
    Case("quotechar", "id,v\n1,'a,b'\n2,'c,d'\n", COMMAS),
    Case("quotechar", "'id','v'\n'1','a'\n'2','b'\n"),
    Case("quotechar", 'id,v\n1,"a\n2,b\n', [(1, '"a'), (2, "b")]),
    Case("escapechar", "id,v\n1,a\\,b\n2,c\\,d\n", COMMAS),
    Case("escapechar", 'id,v\n1,"a\\"b"\n', [(1, 'a"b')]),
    Case("doublequote", 'id,v\n1,"a""b"\n', [(1, 'a"b')], given={"doublequote": False}),
    Case("encoding", "id,v\n1,café crème\n".encode("cp1252"), [(1, "café crème")]),
    Case("encoding", "id,v\n1,café\n".encode("cp1252"), [(1, "café")], given={"encoding": "utf-8"}),
    Case("format", "id,v\n1,a\n2,b\n", name="a.dat"),
    Case("format", json.dumps(RECORDS, indent=1), name="a.jsonl"),
    Case("format", json.dumps({"rows": RECORDS}), name="a.jsonl", given={"records": "rows"}),
    Case("records", json.dumps({"data": {"all rows": RECORDS}}), name="a.json"),
    Case("records", json.dumps({"a": [{"x": 1}], "it's.odd": RECORDS}), name="a.json", choice=1),
    Case("records", json.dumps({"records": RECORDS}), name="a.json", given={"records": "record"}),
    Case("records", f"<all><list>{ELEMENTS}</list></all>", name="a.xml"),
    Case("records", f"<all><head/><list>{ELEMENTS}</list></all>", name="a.xml"),
    Case("records", f"<all><list>{ELEMENTS}</list></all>", name="a.xml", given={"records": "rows"}),
    Case("worksheet", workbook({"Bob's $ `1`": SHEET, "header": []}), name="a.xlsx"),
    Case("worksheet", workbook({"header": SHEET}), name="a.xlsx", given={"worksheet": "head"}),
    Case("merged_cells", workbook({"s": [*SHEET[:2], (2,)]}, "B2:B3"), [(1, "a"), (2, "a")], "a.xlsx"),
    Case(
        "merged_cells",
        workbook({"s": [*SHEET[:2], (2,)]}, "B2:B3"),
        [(1, "a"), (2, None)],
        "a.xlsx",
        choice=1,
    ),
]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.key)


def assert_names_flags(text, key):
    assert re.search(f"--(no-)?{key.replace('_', '-')}", text), text
    assert not re.search(r"source\.|`\w+: ", text), text


def test_each_setting_that_a_reader_advises_has_a_case():
    code = "".join(path.read_text("utf-8") for path in (PACKAGE / "readers").rglob("*.py"))
    advised = re.findall(r"""`(?:source\.)?(\w+): |setting\(["'](?:source\.)?(\w+)""", code)
    assumed = re.findall(r'assumed\(f?"[^"]*", "(\w+)"', code)
    assert {*map("".join, advised), *assumed} == {case.key for case in CASES}


@each_case
def test_as_the_keys_of_a_job(site, case):
    site.write({case.name: case.content})
    job = {"source": {"files": case.name, **case.given}, "target": {"table": "before"}}
    site.job(json.dumps(job))
    job = followed(job, said(site.run()), choice=case.choice)
    assert case.key in job["source"]
    site.job(json.dumps(job | {"target": {"table": "t"}}))
    assert (said(site.load()), site.rows("t")) == ("", case.rows)


def said_by_load(loadstone, line, exits=None):
    (result,) = loadstone(f"load {line} --json", exits)["results"]
    assert all(file["message"] in result["message"] for file in result["files"] if file["message"])
    reasons = [reason["hint"] or reason["message"] for reason in result["reasons"]]
    return "\n".join([result["message"]] if result["message"] else [*result["warnings"], *reasons])


@each_case
def test_as_the_flags_of_load(site, loadstone, case):
    site.write({case.name: case.content})
    text = said_by_load(loadstone, f"{case.name} {case.flags} --into before")
    assert_names_flags(text, case.key)
    flags = shlex.join(pasted(text, case.choice))
    assert said_by_load(loadstone, f"{case.name} {case.flags} --into t {flags}", 0) == ""
    assert site.rows("t") == case.rows


@each_case
def test_as_the_flags_of_profile_and_validate(site, loadstone, case):
    site.write({case.name: case.content} | metadata("a", {"id": "TEXT"}))
    line = f"profile {case.name} {case.flags} --json"
    (file,) = loadstone(line, None)["files"]
    text = file["error"] or "\n".join(file["warnings"])
    assert_names_flags(text, case.key)
    (file,) = loadstone(f"{line} {shlex.join(pasted(text, case.choice))}")["files"]
    assert (file["rows"], file["malformed"], file["warnings"]) == (len(case.rows), 0, [])

    site.write(metadata("a", {column["name"]: "TEXT" for column in file["columns"]}))
    line = f"validate {case.name} --metadata meta {case.flags} --json"
    (file,) = loadstone(line, None)["files"]
    text = "\n".join([*file["warnings"], *(finding["message"] for finding in file["findings"])])
    assert_names_flags(text, case.key)
    (file,) = loadstone(f"{line} {shlex.join(pasted(text, case.choice))}")["files"]
    assert (file["rows"], file["findings"], file["warnings"]) == (len(case.rows), [], [])


@pytest.mark.parametrize(
    ("values", "given", "loaded"),
    [
        (["nan", "", "\\N", "--", "1"], "", [None, None, None, None, 1]),
        (["#N/A", "x", ""], "--null-values x --null-values ''", [None] * 3),
        (["1,234.50"], "", [1234.5]),
        (["1.234,50"], "", [1234.5]),
        (["1 234,50", "NA"], "", [1234.5, None]),
        (["1'234.50"], "", [1234.5]),
        (["1234.50"], "--decimal , --thousands .", [1234.5]),
    ],
)
def test_hints_as_the_flags_of_load_and_validate(site, loadstone, values, given, loaded):
    site.write({"a.csv": "n|v|w\n" + "".join(f"{n}|{value}|\n" for n, value in enumerate(values))})
    site.write(metadata("a", {"n": "INTEGER", "v": "NUMBER(8,2)", "w": "TEXT"}))
    site.create("t", {"n": "integer", "v": "decimal(8,2)", "w": "text"})
    flags = pasted(said_by_load(loadstone, f"a.csv --into t {given}"))
    assert said_by_load(loadstone, f"a.csv --into t {given} {shlex.join(flags)} --full-refresh", 0) == ""
    assert site.rows("t") == [(n, value, None) for n, value in enumerate(loaded)]

    line = f"validate a.csv --metadata meta {given}"
    assert pasted(loadstone(f"{line} --html page.html", 1).stdout) == flags
    shown = re.search(r"<td>NUMBER\(8,2\): .+", (site.root / "page.html").read_text())[0]
    assert pasted(unescape(re.sub("<[^>]+>", "", shown))) == flags
    loadstone(f"{line} {shlex.join(flags)}")


def test_the_warning_about_a_text_column_as_flags(site, loadstone):
    site.write({"a.csv": "n;v\n1;1.234,50\n"})
    flags = pasted(said_by_load(loadstone, "a.csv --into t"))
    site.drop("t")
    assert said_by_load(loadstone, f"a.csv --into t {shlex.join(flags)}", 0) == ""
    assert site.rows("t") == [(1, 1234.5)]


def test_advice_that_no_flag_can_follow_leads_to_a_job_that_loads(site, loadstone):
    site.write({"a.csv": "n,v\n1,31/01/2026\n"} | metadata("a", {"n": "INTEGER", "v": "DATE"}))
    from_validate = loadstone("validate a.csv --metadata meta", 1).stdout
    from_load = said_by_load(loadstone, "a.csv --into before")
    for text, column in ((from_validate, {"type": "timestamp"}), (from_load, {})):
        assert "that takes a job, and `loadstone init` starts one" in text
        assert "--format" not in text
        job = {"source": {"files": "a.csv"}, "columns": {"v": column}, "target": {"table": f"t{len(column)}"}}
        site.job(json.dumps(followed(job, text, "v")))
        site.load()
        assert str(site.rows(job["target"]["table"], "v")[0][0]).startswith("2026-01-31")


@pytest.mark.parametrize(("text", "rows"), [("n\n1\nx\ny\n", [(1,)]), ("n\n", [])])
def test_a_guard_on_deleting_names_what_lets_it_pass(site, text, rows):
    site.create("t", {"n": "integer"}, [(9,)])
    site.write({"a.csv": text})
    job = {"source": {"files": "a.csv"}, "target": {"table": "t", "mode": "overwrite"}}
    site.job(json.dumps(job))
    site.job(json.dumps(followed(job, site.run().message)))
    site.load()
    assert site.rows("t") == rows


def test_a_code_in_a_guessed_number_column(site):
    job = {"source": {"files": "*.csv"}, "target": {"table": "t"}}
    site.job(json.dumps(job))
    site.write({"a.csv": "n\n1\n"})
    site.load()
    site.write({"b.csv": "n\n007\n"})
    site.job(json.dumps(followed(job, site.run().message, "n")))
    site.load()
    assert site.rows("t") == [(1,), (7,)]


def test_guards_as_the_flags_of_load(site, loadstone):
    site.create("t", {"n": "integer"}, [(9,)])
    site.write({"a.csv": "n\n1\nx\ny\n"})
    line = "a.csv --into t --mode overwrite"
    loadstone(f"load {line} {shlex.join(pasted(said_by_load(loadstone, line, 1)))}")
    site.write({"a.csv": "n\n2\n"})
    loadstone(f"load a.csv --into t {shlex.join(pasted(said_by_load(loadstone, 'a.csv --into t', 1))[:2])}")
    assert site.rows("t") == [(1,), (2,)]
