import pytest

from tests.review.reports import counted


def job(rest="", source="files: in/*.csv", target="t"):
    return f"source: {{{source}}}\ntarget: {target}\n{rest}"


@pytest.fixture(autouse=True)
def data(site):
    site.write({"in/a.csv": "id,n\n1,5\n2,7\n3,9\n"})


def test_the_alters_are_those_of_the_next_run(site, edit, loadstone):
    found = edit(job(target="[t, u]"), job("columns: {more: {value: x}}", target="[t, u, v]"), command="run")
    assert (len(found["target"]["alters"]), found["target"]["creates"]) == (3, ["main.v"])
    site.write({"in/b.csv": "id,n\n4,1\n"})
    (result,) = loadstone("run --dry-run --json")["results"]
    assert all(alter in result["sql"] and "more" in alter for alter in found["target"]["alters"])


def test_a_new_column_is_followed_downstream(site, keep, plan):
    site.job(job())
    site.job(job(source="table: \"{{ ref('j') }}\"", target="{table: u, mode: overwrite}"), "copy")
    site.job(job(source="table: \"{{ ref('j') }}\"", target="{table: v, on_new_column: fail}"), "strict")
    keep("run")
    site.job(job("columns: {more: {value: x}}"))
    found = plan()
    assert (found["copy"]["status"], len(found["copy"]["target"]["alters"])) == ("unchanged", 2)
    assert "on_new_column is `fail`" in found["strict"]["failures"][0]


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (job("columns: {gone: text}"), "the listed column `gone` is missing"),
        (job("filter: nope > 1"), "no column is named `nope`"),
        (job("filter: n + date '2026-01-01' + n::text > true"), "Error"),
        (job("columns: {n: {min: 6}}\nrejects: {max_percent: 10}"), "more than rejects.max_percent"),
        (job("rules: [{action: fail, when: n = 7}]"), "line 3"),
        (job(target="{table: u, create: false}"), "forbids creating it"),
        (job(source="files: [in/a.csv, in/b.csv]"), "no such file: in/b.csv"),
    ],
)
def test_a_failure_is_foreseen_and_is_real(site, edit, loadstone, new, words):
    (failure,) = edit(job(), new, command="run")["failures"]
    assert words in failure
    assert "would fail" in loadstone("plan --state base").stdout
    loadstone("plan --state base --check", exits=1)
    assert site.command("run", "--full-refresh").returncode


def test_a_wider_type_shows_its_alter(edit):
    found = edit(job("columns: {n: smallint}"), job("columns: {n: bigint}"), command="run")
    assert not found["failures"]
    (alter,) = found["target"]["alters"]
    assert "ALTER COLUMN n TYPE BIGINT" in alter


def test_another_type_fails_until_a_full_refresh(site, edit):
    (failure,) = edit(job(), job("columns: {n: double}"), command="run")["failures"]
    assert "cannot hold every double" in failure
    assert "--full-refresh" in failure
    site.load(full_refresh=True)
    assert site.types("t")["n"] == "double"


def test_a_new_reference_is_planned_before_its_parent_exists(site, edit, plan):
    edit(job(), job("columns: {n: {references: p}}"), command="run")
    site.job(job(target="p"), "a_parent")
    site.job(job("""columns: {n: {references: "{{ ref('a_parent') }}"}}"""))
    assert not any(entry["failures"] for entry in plan().values())


def test_rows_are_compared_although_the_table_cannot_take_them(edit):
    found = edit(job(), job("columns: {n: {type: double, min: 6}}"), command="run")
    assert found["failures"] and counted(found) == {"newly_rejected": 1}


def test_a_rename_that_would_double_rows_is_a_failure(site, keep, plan):
    site.job(job())
    keep("run")
    (site.root / "jobs/j.yml").rename(site.root / "jobs/k.yml")
    assert "previous_names: [j]" in plan()["k"]["failures"][0]
    (site.root / "jobs/k.yml").rename(site.root / "jobs/j.yml")
    site.write({"loadstone.yml": "name: other"})
    assert "previous_names: [site]" in plan()["j"]["failures"][0]


def test_a_failure_from_before_is_not_blamed_on_the_change(site, keep, plan, loadstone):
    site.job(job())
    keep("run")
    site.write({"in/a.csv": "id,n\n1,6\n"})
    site.job(job("filter: n > 0"))
    assert plan()["j"]["failures"] == [] and "with or without this change" in plan()["j"]["notes"][0]
    loadstone("plan --state base --check")


MERGE, OVERWRITE = "{table: t, mode: merge, key: id}", "{table: t, mode: overwrite}"
DOUBLED = "rules: [{action: replace, column: n, args: [5, 55]}]"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (job(), job("columns: {n: {min: 6}}"), "keep the old job's verdicts"),
        (job(), job("columns: {more: {value: x}}"), "no value in the new columns"),
        (job(), job(target=MERGE), "written by the old rule"),
        (job(), job("columns: {n: {min: 0}}"), None),
        (job(), job("rejects: {max_percent: 5}"), None),
        (job(target=OVERWRITE), job(DOUBLED, target=OVERWRITE), None),
        (job(source="table: s", target=MERGE), job(DOUBLED, "table: s", MERGE), None),
        (
            job(source="table: s", target=MERGE),
            job("filter: n > 5", "table: s", MERGE),
            "would not load them",
        ),
        (job(source="table: s, watermark: id"), job(source="table: s, watermark: n"), "cannot go on"),
    ],
)
def test_a_full_refresh_is_asked_for_only_where_loaded_rows_would_differ(site, edit, old, new, words):
    site.create("s", {"id": "integer", "n": "integer"}, [[1, 5], [2, 7]])
    why = edit(old, new, command="run")["target"]["full_refresh"]
    assert why is None if words is None else words in why


def test_a_full_refresh_that_would_lose_rows_says_so(site, keep, plan):
    site.write({"in/b.csv": "id,n\n4,1\n"})
    site.job(job())
    keep("run")
    (site.root / "in/b.csv").unlink()
    site.job(job("filter: n > 5"))
    assert "files that are gone: in/b.csv" in plan()["j"]["target"]["full_refresh"]


def test_a_narrower_type_leaves_the_table_as_it_is(edit):
    found = edit(job(), job("columns: {n: smallint}"), command="run")
    assert found["target"]["alters"] == [] and "main.t.n stays BIGINT" in found["notes"][0]


def test_a_table_that_an_earlier_job_will_create_is_no_failure(shop, keep, plan):
    keep()
    shop.job((shop.root / "jobs/big.yml").read_text().replace("select id", "select id, qty"), "big")
    found = plan()["big"]
    assert (found["failures"], found["rows"], found["target"]["creates"][0]) == ([], None, "main.big")


def reader(columns, parent="j"):
    return job(
        source=f"query: \"select {columns} from {{{{ ref('{parent}') }}}}\"",
        target=OVERWRITE.replace(": t,", ": u,"),
    )


def test_a_job_that_needs_a_column_of_an_idle_job_is_said_to_fail_until_then(site, keep, plan):
    site.job(job())
    site.job(reader("id"), "down")
    keep("run")
    site.job(job("columns: {more: {value: x}}"))
    site.job(reader("id, more"), "down")
    found = plan()
    assert "nothing new to read" in found["j"]["notes"][0] and found["down"]["failures"] == []
    assert found["down"]["notes"][0] == "rows were not compared: a job upstream must first write main.t"
    assert found["down"]["notes"][1].startswith("it fails until main.t gets new data")
    assert site.command("run").returncode == 1
    site.write({"in/b.csv": "id,n\n4,1\n"})
    assert [len(each["notes"]) for each in plan().values()] == [0, 1]
    assert site.command("run").returncode == 0


def test_a_bad_query_of_a_table_to_come_is_blamed_for_its_own_mistake(site, keep, plan):
    site.job(job())
    keep()
    site.job(reader("nope"), "down")
    (failure,) = plan()["down"]["failures"]
    assert '"nope" not found' in failure and "\n" not in failure


def test_a_job_that_cannot_read_its_data_gets_its_error_once(edit):
    found = edit(job(), job("columns: {gone: text}"), command="run")
    assert (found["notes"], found["target"]["full_refresh"]) == (
        ["rows were not compared: the new job fails"],
        None,
    )


def test_a_change_of_pre_sql_is_said_to_be_untried(edit):
    text = job("pre_sql: create or replace table s as select %d n", "table: s", OVERWRITE)
    assert "pre_sql was not run" in edit(text % 1, text % 2, command="run")["notes"][0]


def test_control_totals_are_held_only_against_whole_files_that_have_them(site, edit):
    site.write({"in/a.csv": "id\n" + "1\n" * 100, "in/a.ctl": "100", "in/waits.csv": "id\n1\n"})
    source = r"files: in/*.csv, control: {suffix: .ctl, pattern: '(?P<rows>\d+)'}"
    assert edit(job(), job(source=source), flags="--limit 10")["failures"] == []
    strict = job("columns: {id: {type: integer, max: 0}}", source)
    assert "rejected" in edit(job(source=source), strict, flags="--limit 10")["failures"][0]


def test_it_foresees_that_versions_would_be_misread(edit):
    old, new = (job(target=f"{{table: t, mode: history, key: {key}}}") for key in ("id", "n"))
    assert "`key` has changed" in edit(old, new, command="run")["failures"][0]


def test_it_foresees_that_an_archive_would_take_another_jobs_files(site, edit):
    site.job(job(target="u"), "other")
    assert (
        "other reads in/a.csv too" in edit(job(), job(source="files: in/*.csv, archive: done"))["failures"][0]
    )
