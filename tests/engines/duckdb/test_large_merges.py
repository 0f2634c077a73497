"""A merge into a large table has DuckDB delete and insert rows, which must change nothing but their place."""

import pytest

ROWS = 130_000
LAST = f"SELECT id FROM t WHERE rowid >= {ROWS} AND id < {ROWS} ORDER BY id"


@pytest.fixture
def large(site):
    site.job("source: {files: a.csv}\ntarget: {table: t, mode: merge, key: [id]}\n")
    site.write({"a.csv": f"id,v\n7,new\n9,\n{ROWS},added\n"})
    return site


def fill(site, columns, rest="'own'"):
    site.sql(f"CREATE TABLE t ({columns})")
    site.sql(f"INSERT INTO t SELECT range, 'old', {rest} FROM range({ROWS})")


def test_changed_rows_are_written_anew_and_keep_their_other_columns(large):
    fill(large, "id BIGINT, v TEXT, own TEXT DEFAULT 'default', twice BIGINT AS (2 * id)")
    large.load()
    assert large.sql("SELECT * FROM t WHERE v IS DISTINCT FROM 'old' ORDER BY id") == [
        (7, "new", "own", 14),
        (9, None, "own", 18),
        (ROWS, "added", "default", 2 * ROWS),
    ]
    assert large.sql("SELECT count(*), count(DISTINCT id) FROM t") == [(ROWS + 1, ROWS + 1)]
    assert large.sql(LAST) == [(7,), (9,)]


def test_a_row_that_a_foreign_key_refers_to_is_updated_in_place(large):
    fill(large, "id BIGINT PRIMARY KEY, v TEXT, own TEXT")
    large.sql("CREATE TABLE child (id BIGINT REFERENCES t (id)); INSERT INTO child VALUES (7)")
    large.load()
    assert large.sql("SELECT v FROM t WHERE id = 7") == [("new",)]


def test_a_few_columns_of_many_are_updated_in_place(large):
    fill(large, "id BIGINT, v TEXT, a INT, b INT, c INT", "1, 2, 3")
    large.load()
    assert (large.sql("SELECT v FROM t WHERE id = 7"), large.sql(LAST)) == ([("new",)], [])


def test_a_hook_updates_in_place_after_such_a_merge(large):
    fill(large, "id BIGINT, v TEXT, own TEXT")
    hook = "post_sql: UPDATE t SET own = 'hook' WHERE id = 1"
    large.job(f"source: {{files: a.csv}}\ntarget: {{table: t, mode: merge, key: [id]}}\n{hook}\n")
    large.load()
    assert (large.sql("SELECT id FROM t WHERE own = 'hook'"), large.sql(LAST)) == ([(1,)], [(7,), (9,)])
