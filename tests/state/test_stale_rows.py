"""Rows do not go missing or stale without a word."""

import json
import random
from collections import Counter

import pytest

from tests.harness import counts, in_order

WATERMARK = "source: {table: src, watermark: day}\ntarget: t\n"


def job(target="", source="", more=""):
    return f"source: {{files: in/*.csv, {source}}}\ntarget: {{table: t, {target}}}\n{more}"


@pytest.mark.parametrize("seed", range(3))
def test_any_arrivals_at_the_watermark_are_read_once(site, seed):
    chance, day, rows = random.Random(seed), 1, []
    site.sql("CREATE TABLE src (day INTEGER, v VARCHAR, w VARCHAR)")
    site.job(WATERMARK + "columns: {v: integer}\nrejects: {max_percent: 100}\n")
    for _ in range(8):
        day += chance.random() < 0.3
        new = [
            (day, chance.choice(["1", "x", None]), chance.choice(["", "null", None]))
            for _ in range(chance.randrange(4))
        ]
        site.insert("src", {"day": "integer", "v": "text", "w": "text"}, new)
        rows += new
        result = site.load()
        assert (result.read, result.warnings) == (len(new), [])
    assert site.rows("t") == in_order((day, v and 1, w) for day, v, w in rows if v != "x")
    assert len(site.rows("t_rejects")) == Counter(v for _, v, _ in rows)["x"]


def test_a_new_column_does_not_make_the_rows_at_the_watermark_new(site):
    site.sql("CREATE TABLE src AS SELECT 1 AS day, 'a' AS v")
    site.job(WATERMARK)
    site.load()
    site.sql("ALTER TABLE src ADD COLUMN w INTEGER DEFAULT 5; INSERT INTO src VALUES (1, 'b', 6)")
    assert (site.load().read, site.run().status) == (1, "up_to_date")
    assert site.rows("t") == [(1, "a", None), (1, "b", 6)]


def test_where_the_rows_at_the_watermark_cannot_be_told_an_append_says_so_and_learns_them(site):
    site.sql("CREATE TABLE src AS SELECT 1 AS day, 'a' AS v, 2 AS w; CREATE TABLE log (n INTEGER)")
    site.job(WATERMARK + "post_sql: insert into log values (1)\n")
    site.load()
    site.sql("ALTER TABLE src DROP COLUMN w")
    result = site.run()
    assert (result.status, site.rows("log")) == ("up_to_date", [(1,)])
    assert "all rows at day = 1 are taken for loaded" in result.warnings[-1]
    site.sql("INSERT INTO src VALUES (1, 'b')")
    site.load()
    assert site.rows("t", "v") == [("a",), ("b",)]


def test_a_row_that_replaces_another_at_the_watermark_is_appended_with_a_warning(site):
    site.sql("CREATE TABLE src AS SELECT 1 AS day, 'a' AS v")
    site.job(WATERMARK)
    site.load()
    site.sql("UPDATE src SET v = 'b'")
    assert "rows at day = 1 have changed or gone" in site.load().warnings[0]
    assert site.rows("t", "v") == [("a",), ("b",)]


@pytest.mark.parametrize(
    "value", ["now()", "uuid()", "random() + day", "row_number() over ()", "'{{ var(\"n\") }}'"]
)
def test_a_value_that_differs_on_each_read_makes_no_row_new(site, value):
    site.sql("CREATE TABLE src AS SELECT 1 AS day, 'a' AS v")
    site.job(
        f"source:\n  watermark: day\n  query: |\n    select *, {value} as x from src order by v desc\n"
        "target: t\n"
    )
    for n, v in enumerate("bc"):
        site.write({"loadstone.yml": f"name: site\nvars: {{n: {n}}}\n"})
        site.load()
        site.sql(f"INSERT INTO src VALUES (1, '{v}')")
    assert site.rows("t", "v") == [("a",), ("b",)]


def test_a_merge_takes_changes_at_the_watermark_and_rejects_a_row_once(site):
    site.sql("CREATE TABLE src AS SELECT 1 AS id, 1 AS day, '5' AS n")
    site.job(
        "source: {table: src, watermark: day}\ncolumns: {n: integer}\n"
        "target: {table: t, mode: merge, key: id}\n"
    )
    site.load()
    for n in (6, 5):
        site.sql(f"UPDATE src SET n = '{n}'")
        assert (site.load().read, site.rows("t", "n")) == (1, [(n,)])
    site.sql("INSERT INTO src VALUES (2, 2, 'x')")
    assert counts(site.load()) == {"read": 1, "rejected": 1}
    assert (site.run().status, len(site.rejects())) == ("up_to_date", 1)


def test_a_watermark_that_is_added_to_an_append_needs_a_full_refresh(site):
    site.sql("CREATE TABLE src AS SELECT 1 AS day")
    site.job("source: {table: src}\ntarget: {table: t, mode: overwrite}\n")
    site.load()
    site.job(WATERMARK)
    assert "the last run had no watermark" in site.run().message
    site.load(full_refresh=True)
    assert (site.run().status, site.rows("t")) == ("up_to_date", [(1,)])


def test_lost_fingerprints_are_damage(site):
    site.sql("CREATE TABLE src AS SELECT 1 AS day")
    site.job(WATERMARK)
    site.load()
    site.sql("DELETE FROM _loadstone.boundary")
    assert ("is damaged" in site.run().message, site.rows("t")) == (True, [(1,)])


@pytest.mark.parametrize(
    ("target", "source", "second", "lost"),
    [
        ("", "on_change: append", "1,b", "earlier versions of in/a.csv"),
        ("", "on_change: skip", "1,b", "earlier versions of in/a.csv"),
        ("mode: insert_new, key: id", "", "1,b", "earlier versions of in/a.csv"),
        ("mode: merge, key: id", "", "2,b", "whose id the source lacks (1)"),
        ("mode: overwrite, partition_by: v", "", "1,b", "whose v the source lacks (1)"),
        ("mode: merge, key: id", "", "1,b", None),
        ("mode: overwrite, partition_by: v", "", "2,a", None),
        ("mode: overwrite", "", "2,b", None),
        ("mode: merge, key: id, on_missing: delete", "", "2,b", None),
    ],
)
def test_a_full_refresh_needs_force_just_where_it_cannot_rebuild_the_table(
    site, target, source, second, lost
):
    site.job(job(target, source))
    for row in ("1,a", second):
        site.write({"in/a.csv": f"id,v\n{row}\n"})
        site.load()
    before, result = site.rows("t"), site.run(full_refresh=True)
    if lost:
        assert (lost in result.message, site.rows("t")) == (True, before)
        site.load(full_refresh=True, force=True)
    assert site.load(full_refresh=True).loaded == 1


@pytest.mark.parametrize(
    ("target", "lost"), [("", "did not load (1)"), ("mode: overwrite, where: id < 5", "outside `where` (1)")]
)
def test_a_full_refresh_needs_force_to_lose_someone_elses_rows(site, target, lost):
    site.sql("CREATE TABLE t AS SELECT 7 AS id")
    site.job(job(target))
    site.write({"in/a.csv": "id\n1\n2\n"})
    assert "Add --force" in site.run(full_refresh=True).message
    site.load()
    assert lost in site.run(full_refresh=True).message


def test_a_full_refresh_needs_force_once_the_source_table_has_dropped_rows(site):
    site.sql("CREATE TABLE src AS SELECT 1 AS day, 'a' AS v")
    site.job(WATERMARK)
    site.load()
    site.job(WATERMARK + "rules: [{action: replace, column: v, args: [a, b]}]\n")
    site.load(full_refresh=True)
    site.sql("DELETE FROM src; INSERT INTO src VALUES (2, 'c'), (3, 'd')")
    assert "that the source does not give" in site.run(full_refresh=True).message
    assert site.rows("t") == [(1, "b")]


@pytest.mark.parametrize(
    ("order_by", "late", "warns"), [("", 9, True), ("", 11, False), ("order_by: v", 9, False)]
)
def test_a_late_file_under_merge(site, order_by, late, warns):
    site.job(job(f"mode: merge, key: id, {order_by}"))
    for day in (10, late):
        site.write({f"in/day{day}.csv": f"id,v\n1,{day}\n"})
        warnings = site.load().warnings
    assert (
        any("in/day9.csv sorts before in/day10.csv" in each for each in warnings) == bool(warnings) == warns
    )


@pytest.mark.parametrize(
    ("source", "more", "warns"),
    [
        ("", "filter: id > 5\n", True),
        ("null_values: [1]", "", True),
        ("", "tags: [a]\ndescription: b\nload_batch_size: 5\n", False),
        ("on_change: skip", "post_sql: select 1\nrejects: {max_percent: 5}\n", False),
    ],
)
def test_a_changed_job_with_no_new_file(site, source, more, warns):
    site.job(job())
    site.write({"in/a.csv": "id\n1\n7\n"})
    site.load()
    site.job(job(source=source, more=more))
    result = site.run()
    assert (result.status, "not judged again" in "".join(result.warnings)) == ("up_to_date", warns)


def test_a_schema_file_is_a_change_only_once_it_is_edited(site):
    site.job(job())
    site.write({"in/a.csv": "id\n1\n"})
    site.load()
    site.command("infer", "j")
    assert site.run().warnings == []
    site.write({"schemas/j.yml": "columns: {id: smallint}\n"})
    assert "not judged again" in site.run().warnings[0]


@pytest.mark.parametrize(
    ("inherit", "text", "says"),
    [
        ("source", "id,v,ssn\n2,b,c\n", "new columns: ssn"),
        ("source", "id\n2\n", "lacks the columns v"),
        ("target", "id,v,ssn\n2,b,c\n", "new columns: ssn"),
        ("none", "id,v,ssn\n2,b,c\n", "new columns: ssn"),
        ("source", "V,Id\nb,2\n", None),
        ("none", "id,v\n2,b\n", None),
    ],
)
def test_frozen_with_no_schema_file_holds_the_source_against_the_table(site, inherit, text, says):
    site.job(job())
    site.write({"in/1.csv": "id,v\n1,a\n"})
    assert "loadstone infer j" in site.load(frozen=True).warnings[0]
    site.job(job(more=f"inherit: {inherit}\ncolumns: {{id: bigint}}\n"))
    site.write({"in/2.csv": text})
    result = site.run(frozen=True)
    assert says in result.message if says else result.status == "success"


def test_show_takes_the_files_that_a_run_would(site):
    site.job(job("mode: merge, key: id"))
    site.write({"in/1.csv": "id\n1\n", "in/2.csv": "id\n2\n"})
    site.load()
    site.write({"in/2.csv": "id\n22\n", "in/3.csv": "id\n3\n"})
    rows = json.loads(site.command("show", "j", "--json").stdout)["rows"]
    assert (
        [row["file"] for row in rows] == [file.file for file in site.load().files] == ["in/2.csv", "in/3.csv"]
    )


def test_a_row_at_the_watermark_that_is_absent_for_a_run_is_not_new_when_it_returns(site):
    site.sql("CREATE TABLE src (day INTEGER, id INTEGER)")
    site.job(WATERMARK)
    for rows in ("(1, 1), (1, 2)", "(1, 1), (1, 3)", "(1, 1), (1, 2), (1, 3)"):
        site.sql(f"DELETE FROM src; INSERT INTO src VALUES {rows}")
        site.load()
    assert site.rows("t", "id") == [(1,), (2,), (3,)]


def test_a_view_with_a_clock_doubles_no_row(site):
    site.sql("CREATE TABLE base AS SELECT 1 AS day; CREATE VIEW src AS SELECT *, now() AS seen FROM base")
    site.job(WATERMARK)
    site.load()
    site.sql("INSERT INTO base VALUES (2)")
    for _ in range(2):
        assert "differ at each reading" in site.load().warnings[0]
    assert site.rows("t", "day") == [(1,), (2,)]


def test_a_query_that_has_changed_doubles_no_row(site):
    site.sql("CREATE TABLE src AS SELECT 1 AS day")
    for n in (1, 2):
        site.job(f"source:\n  watermark: day\n  query: select day, {n} - day as age from src\ntarget: t\n")
        site.load()
    assert site.rows("t") == [(1, 0)]
