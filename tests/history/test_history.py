import re
from datetime import date

import pytest

from loadstone import ProjectError
from tests.conformance.test_history import job, versions
from tests.harness import counts

ORDERED = "mode: history, order_by: at"


def load(site, number, text, **options):
    site.write({f"in/{number}.csv": text})
    return site.load(**options)


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("mode: history, order_by: at desc", "the one column at whose value"),
        ("mode: merge, soft_delete: true", "nothing deletes a row"),
        ("mode: merge, track: [at]", "`track` does not go with `mode: merge`"),
        ("mode: insert_new, delete_when: id = 1", "`delete_when` does not go"),
    ],
)
def test_mistakes(site, target, words):
    site.job(job(target))
    with pytest.raises(ProjectError, match=words):
        site.run()


@pytest.mark.parametrize(
    ("target", "words"),
    [("mode: history, order_by: v", "`v` is text"), ("mode: history, track: [w]", "`track` names `w`")],
)
def test_mistakes_that_only_the_source_shows(site, target, words):
    site.job(job(target))
    site.write({"in/1.csv": "id,at,v\n1,2026-01-01,a\n"})
    assert words in site.run().message


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1, 2), (2, 3, 1)])
def test_a_new_column_fills_the_version_in_force_in_any_order(site, order):
    site.job(job(ORDERED))
    texts = {
        1: "id,at,v\n1,2026-01-01,a\n",
        2: "id,at,v,w\n1,2026-02-01,a,5\n",
        3: "id,at,v,w\n1,2026-03-01,a,6\n",
    }
    for number in order:
        load(site, number, texts[number])
    assert versions(site, "w") == [(1, 5, 1, 3), (1, 6, 3, None)]


def test_a_column_that_is_added_or_lacked_makes_no_version_of_a_snapshot(site):
    site.job(job("mode: history", "id: integer"))
    for number, text in enumerate(("id,v\n1,a\n", "id,v,w\n1,a,5\n", "id,w\n1,5\n", "id,w\n1,6\n")):
        load(site, number, text)
    assert [row[1:3] for row in versions(site, "v", "w")] == [("a", 5), ("a", 6)]


def test_a_column_that_had_no_value_gets_its_type_in_the_log_too(site):
    site.job(job(ORDERED))
    load(site, 1, "id,at,v\n1,2026-01-01,\n")
    load(site, 2, "id,at,v\n1,2026-02-01,2026-05-05\n")
    assert versions(site, "v") == [(1, None, 1, 2), (1, date(2026, 5, 5), 2, None)]


def test_a_table_that_has_versions_keeps_them_and_its_own_columns(site):
    own = """sk INT DEFAULT nextval('s'), id INT, "at" DATE, v TEXT"""
    site.sql(f"CREATE SEQUENCE s; CREATE TABLE t ({own}, _valid_from TIMESTAMP, _valid_to TIMESTAMP)")
    rows = "(1, '2026-01-01', 'a', '2026-01-01', '2026-03-01'), (1, '2026-05-01', 'b', '2026-05-01', NULL)"
    site.sql(f'INSERT INTO t (id, "at", v, _valid_from, _valid_to) VALUES {rows}')
    site.job(job(ORDERED))
    load(site, 1, "id,at,v\n1,2026-02-01,c\n")
    assert versions(site, "sk", "v") == [(1, 1, "a", 1, 2), (1, 3, "c", 2, 3), (1, 2, "b", 5, None)]


@pytest.mark.parametrize("target", [ORDERED, "mode: merge, order_by: at, delete_when: v = 'D'"])
def test_a_dropped_table_takes_its_log_along(site, target):
    site.job(job(target))
    load(site, 1, "id,at,v\n1,2026-03-01,D\n")
    site.drop("t")
    load(site, 1, "id,at,v\n1,2026-01-01,a\n")
    assert site.rows("t", "v") == [("a",)]


def test_a_merged_table_starts_its_history_by_a_full_refresh(site):
    site.job(job("mode: merge"))
    load(site, 1, "id,at,v\n1,2026-01-01,a\n1,2026-02-01,b\n")
    site.job(job(ORDERED))
    site.write({"in/2.csv": "id,at,v\n2,2026-01-01,a\n"})
    assert "start its history with --full-refresh" in site.run().message
    site.load(full_refresh=True)
    assert versions(site, "v") == [(1, "a", 1, 2), (1, "b", 2, None), (2, "a", 1, None)]


@pytest.mark.parametrize(
    "target", ["mode: history", ORDERED, "mode: merge, on_missing: delete, soft_delete: true"]
)
def test_a_full_refresh_does_not_lose_the_past_unasked(site, target):
    site.job(job(target))
    load(site, 1, "id,at,v\n1,2026-01-01,a\n2,2026-01-01,a\n")
    load(site, 1, "id,at,v\n1,2026-02-01,b\n")
    assert re.search("would lose the earlier versions or deleted rows", site.run(full_refresh=True).message)
    site.load(full_refresh=True, force=True)
    assert site.rows("t", "v") == [("b",)]


def test_a_resent_file_changes_and_counts_nothing(site):
    site.job(job(f"{ORDERED}, track: [v], provenance: true"))
    text = "id,at,v,n\n1,2026-01-01,a,1\n1,2026-02-01,a,2\n1,2026-03-01,b,2\n"
    load(site, 1, text)
    before = site.rows("t")
    assert counts(load(site, 1, text + "\n")) == {"read": 3, "superseded": 3}
    assert site.rows("t") == before


def test_a_table_feeds_two_histories(site):
    site.create(
        "s", {"id": "integer", "at": "date", "v": "text"}, [(1, "2026-01-01", "a"), (1, "2026-02-01", "b")]
    )
    targets = ", ".join(f"{{table: {name}, key: [id], {ORDERED}}}" for name in "tu")
    site.job(f"source: {{table: s}}\ntarget: [{targets}]")
    assert [site.load().loaded for _ in range(2)] == [2, 0]
    assert versions(site, "v") == [(1, "a", 1, 2), (1, "b", 2, None)]
    assert site.rows("u") == site.rows("t")


def test_a_delete_needs_its_key_and_order_and_what_they_are_computed_from(site):
    columns = "n: integer, at: date, v: integer, id: {type: integer, sql: n + 1}"
    site.job(job("mode: merge, order_by: at, delete_when: op = 'D'", columns) + "checks: {never: v > 9}")
    result = load(
        site, 1, "op,n,at,v\nD,x,2026-01-01,1\nD,1,x,1\nD,,2026-01-01,1\nD,1,2026-01-01,x\nD,2,2026-01-01,1\n"
    )
    assert [errors for *_, errors in site.rejects()] == ["n:type", "at:type", "id:required"]
    assert (result.loaded, site.run().warnings) == (2, [])


def test_a_replay_adds_no_version_where_nothing_says_when_it_held(site):
    site.job(job("mode: history", "id: integer, n: {type: integer, max: 1}"))
    load(site, 1, "id,n\n1,5\n1,1\n2,5\n")
    site.job(job("mode: history", "id: integer, n: integer"))
    site.replay()
    assert (site.rows("t", "id", "n"), site.open_rejects()) == ([(1, 1), (2, 5)], [("in/1.csv", 2)])


@pytest.mark.parametrize("column", ["integer", "{type: integer, validate: false}"])
def test_a_value_that_does_not_convert_deletes_no_key(site, column):
    site.job(f"""
        source: {{files: in}}
        columns: {{qty: {column}}}
        target: {{table: t, mode: merge, key: id, delete_when: qty is null}}
    """)
    load(site, 1, "id,qty\n1,5\n2,6\n")
    assert load(site, 2, "id,qty\n1,1O\n2,\n").rejected == 1
    assert site.rows("t") == [(1, 5)]


def test_the_names_of_its_work_columns_are_refused(site):
    site.job(
        "source: {files: in}\ncolumns: {_starts: {value: 0}}\ntarget: {table: t, mode: history, key: id}"
    )
    site.write({"in/1.csv": "id\n1\n"})
    assert "`_starts` is reserved" in site.run().message


def test_the_size_of_a_file_makes_no_version(site):
    site.job("source: {files: in}\ntarget: {table: t, mode: history, key: id}")
    for number, rows in enumerate((3, 5000)):
        site.write(
            {f"in/{number}.jsonl": "".join(f'{{"id": {n}, "a": {{"y": "\\u00e9"}}}}\n' for n in range(rows))}
        )
        site.load()
    assert site.sql("SELECT count(*) FROM t") == [(5000,)]
