import zipfile

import pytest

from loadstone.core.errors import ProjectError
from loadstone.model.reading import ReadOptions
from loadstone.project.options import ProjectOptions
from loadstone.sources.context import JobContexts
from loadstone.sources.files import FileSource
from loadstone.storage.discover import find_files
from loadstone.storage.files import Storage
from tests.readers.test_packing import zipped
from tests.readers.test_sheets import YEAR, xls, xlsx


def job_of(site, source):
    site.job(f"source: {source}\ntarget: t")
    return ProjectOptions(site.root).load().jobs["j"]


def test_a_folder_gives_archives_and_packed_files(site):
    names = ["in/a.ZIP", "in/b.xls", "in/c.csv.bz2", "in/d.jsonl.zst"]
    site.write(dict.fromkeys([*names, "in/e.tar.zst"], "x"))
    assert list(find_files(site.root, ["in"]).files) == names


def test_members_are_named_after_what_holds_them(site):
    site.write({"d.zip": zipped({"x/a.csv": "id\n1\n", "b.xls": xls(YEAR), "c.xlsx": "no workbook"})})
    source = FileSource(
        job_of(site, "{files: d.zip, worksheet: [Jan, Feb]}"), Storage(site.root), ["d.zip"], ()
    )
    dates = {file.name: file.reader.has_typed_dates for file in source.files}
    assert dates == {"d.zip/b.xls/Jan": True, "d.zip/b.xls/Feb": True, "d.zip/x/a.csv": False}
    assert ([*source.failures], {*source.containers.values()}) == (["d.zip/c.xlsx"], {"d.zip"})


@pytest.mark.parametrize(("file", "values"), [("in/a.zip/x/2.csv", {"b"}), ("in/a.zip/y.xlsx/Feb", {"2"})])
def test_a_hint_looks_at_the_member_that_a_reject_came_from(site, file, values):
    site.write({"in/a.zip": zipped({"1.csv": "id\na\n", "x/2.csv": "id\nb\n", "y.xlsx": xlsx(YEAR)})})
    contexts = JobContexts(job_of(site, "{files: in, worksheet: '*'}"), site.root, ())
    assert contexts.context("id", file).own == values


def test_one_sheet_is_rendered_as_its_name_and_widths_keep_their_order(site):
    for spelling in ("Jan", "[Jan]"):
        assert (
            job_of(site, f"{{files: a.xlsx, worksheet: {spelling}}}").rendered()["source"]["worksheet"]
            == "Jan"
        )
    job = job_of(site, "{files: a.dat, format: fixed, widths: {b: 1, a: 2}}")
    widths = job.rendered()["source"]["widths"]
    assert widths == [["b", 1], ["a", 2]]
    assert ReadOptions(widths=widths).widths == job.source.widths


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("format: fixed", "needs `source.widths`"),
        ("widths: [1]", "`source.format: fixed`"),
        ("format: fixed, widths: {a: 0}", "has `0`"),
        ("format: fixed, widths: {a: }", "a width for each field"),
        ("format: fixed, widths: [1, '{{ var(\"nope\") }}']", "`nope` is not set"),
        ("format: fixed, widths: [1], separator: ';'", "`source.separator` does not apply"),
        ("format: xml, footer: 1", "`source.footer` does not apply"),
        ("worksheet: []", "empty list"),
    ],
)
def test_misused_keys_are_a_mistake_with_a_fix(site, keys, says):
    with pytest.raises(ProjectError) as caught:
        job_of(site, f"{{files: a.dat, {keys}}}")
    mistake = caught.value.diagnostics[0]
    assert says in f"{mistake.message} {mistake.fix}"
    assert mistake.fix


def test_the_members_of_an_archive_load_fail_and_are_replaced_together(site):
    def deliver(**members):
        with zipfile.ZipFile(site.root / "drop.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(f"{name}.csv", f"id\n{text}\n")

    source = "{files: '*.zip', on_change: replace, partial_load: true}"
    site.job(f"source: {source}\ncolumns: {{id: integer}}\ntarget: {{table: t, provenance: true}}")
    deliver(a="1", b="x")
    assert "drop.zip/a.csv: it loads only together with drop.zip/b.csv" in site.load().message
    deliver(a="1", b="2\n3,4")
    site.load()
    assert site.rows("t", "id", "_file") == [(1, "drop.zip/a.csv"), (2, "drop.zip/b.csv")]
    assert site.replay().read == 1
    deliver(c="5")
    site.load()
    assert (site.rows("t", "id", "_file"), site.open_rejects()) == ([(5, "drop.zip/c.csv")], [])
    assert site.run().status == "up_to_date"
