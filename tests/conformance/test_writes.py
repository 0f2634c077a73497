import pytest

from tests.harness import counts

PAIRS = {"id": "integer", "v": "text"}


def job(target, source="files: in/*.csv"):
    return f"source: {{{source}}}\ncolumns: {{id: integer}}\ntarget: {target}\n"


def test_append_reads_each_file_once_and_adds_new_columns(anywhere):
    anywhere.job(job("{table: t}") + "load_batch_size: 1\n")
    anywhere.write({"in/1.csv": "id,v\n1,a\n2,b\n"})
    assert anywhere.load().status == "success"
    assert anywhere.run().status == "up_to_date"
    anywhere.write({"in/2.csv": "w,V,id\nnew,c,3\nbad,d,x\n"})
    assert counts(result := anywhere.load()) == {"read": 2, "loaded": 1, "rejected": 1}
    assert [[name.lower() for name in names] for names in result.added_columns.values()] == [["w"]]
    assert anywhere.rows("t") == [(1, "a", None), (2, "b", None), (3, "c", "new")]
    assert anywhere.rows("t_rejects", "w") == [("bad",)]


def test_overwrite_replaces_every_row(anywhere):
    anywhere.create("t", PAIRS, [(9, "old")])
    anywhere.write({"in/1.csv": "id,v\n1,a\n"})
    anywhere.job(job("{table: t, mode: overwrite}"))
    anywhere.load()
    anywhere.write({"in/2.csv": "id,v\n2,b\n"})
    anywhere.load()
    assert anywhere.rows("t") == [(1, "a"), (2, "b")]


def test_overwrite_of_partitions_compares_exactly_and_includes_null(anywhere):
    anywhere.write({"in/1.csv": "id,v\n1,us\n2,US\n3,\n4,fr\n5,it\n"})
    anywhere.job(job("{table: t, mode: overwrite, partition_by: [v]}"))
    anywhere.load()
    anywhere.write({"in/1.csv": "id,v\n10,us\n30,\nx,fr\n"})
    anywhere.load()
    assert anywhere.rows("t", "id", "v") == [(2, "US"), (4, "fr"), (5, "it"), (10, "us"), (30, None)]


def test_overwrite_where_rejects_rows_outside_it(anywhere):
    anywhere.create("t", PAIRS, [(1, "old"), (20, "old"), (None, "old")])
    anywhere.write({"in/1.csv": "id,v\n30,a\n40,b\n2,c\n"})
    anywhere.job(job("{table: t, mode: overwrite, where: id >= 10}"))
    anywhere.load()
    assert anywhere.rows("t") == [(1, "old"), (30, "a"), (40, "b"), (None, "old")]
    assert anywhere.rejects() == [("in/1.csv", 4, ":check")]


def test_merge_lets_the_last_row_win_and_leaves_lacked_columns_alone(anywhere):
    anywhere.job(job("{table: t, mode: merge, key: [id]}"))
    anywhere.write({"in/9.csv": "id,v,w\n1,early,x\n2,b,y\n,c,z\n", "in/10.csv": "id,v,w\n1,late,x\n"})
    assert counts(anywhere.load()) == {"read": 4, "loaded": 2, "rejected": 1, "superseded": 1}
    anywhere.write({"in/11.csv": "id,v\n2,changed\n3,new\n", "in/12.csv": "id,v,w\n1,again,\n"})
    anywhere.load()
    assert anywhere.rows("t") == [(1, "again", None), (2, "changed", "y"), (3, "new", None)]


def test_merge_keys_differ_by_case_and_trailing_space(anywhere):
    anywhere.create("t", PAIRS, [(1, "a")])
    anywhere.write({"in/1.csv": "id,v\n2,A\n3,a \n"})
    anywhere.job(job("{table: t, mode: merge, key: [v]}", "files: in/*.csv, trim: false"))
    anywhere.load()
    assert anywhere.rows("t") == [(1, "a"), (2, "A"), (3, "a ")]


def test_merge_by_order_keeps_the_newer_row(anywhere):
    anywhere.create("t", {**PAIRS, "seq": "integer"}, [(1, "kept", 5), (2, "old", 5), (3, "old", None)])
    anywhere.write({"in/1.csv": "id,v,seq\n1,stale,4\n2,new,7\n2,older,6\n2,none,\n3,new,1\n"})
    anywhere.job(job("{table: t, mode: merge, key: [id], order_by: [seq]}"))
    assert counts(anywhere.load()) == {"read": 5, "loaded": 2, "superseded": 3}
    assert anywhere.rows("t") == [(1, "kept", 5), (2, "new", 7), (3, "new", 1)]


def test_merge_deletes_missing_keys_but_not_rejected_ones(anywhere):
    anywhere.create("t", {"id": "integer", "n": "integer"}, [(1, 1), (2, 2), (3, 3)])
    anywhere.write({"in/1.csv": "id,n\n1,10\n2,bad\n4,40\n"})
    anywhere.job(job("{table: t, mode: merge, key: [id], on_missing: delete}"))
    anywhere.load()
    assert anywhere.rows("t") == [(1, 10), (2, 2), (4, 40)]


def test_insert_new_supersedes_known_keys(anywhere):
    anywhere.create("t", PAIRS, [(1, "kept")])
    anywhere.write({"in/1.csv": "id,v\n1,a\n2,b\n2,c\n"})
    anywhere.job(job("{table: t, mode: insert_new, key: [id]}"))
    assert counts(anywhere.load()) == {"read": 3, "loaded": 1, "superseded": 2}
    assert anywhere.rows("t") == [(1, "kept"), (2, "c")]


def test_duplicate_keys_can_all_be_rejected(anywhere):
    anywhere.write({"in/1.csv": "id,v\n1,a\n2,b\n2,c\n"})
    anywhere.job(job("{table: t, mode: insert_new, key: [id], on_duplicate: reject}"))
    anywhere.load()
    assert anywhere.rows("t") == [(1, "a")]
    assert anywhere.rejects() == [("in/1.csv", 3, ":duplicate_key"), ("in/1.csv", 4, ":duplicate_key")]


def test_a_dropped_target_is_refilled_and_its_twin_is_not_doubled(anywhere):
    anywhere.write({"in/1.csv": "id,v\n1,a\n"})
    anywhere.job(job("[{table: t}, {table: u}]"))
    anywhere.load()
    anywhere.drop("u")
    anywhere.write({"in/2.csv": "id,v\n2,b\n"})
    anywhere.load()
    assert anywhere.rows("t") == anywhere.rows("u") == [(1, "a"), (2, "b")]


def test_partial_load_and_full_refresh(anywhere):
    anywhere.write({"in/1.csv": "id\n1\n", "in/2.csv": "id\n2\nx\n"})
    anywhere.job(job("{table: t}", "files: in/*.csv, partial_load: true") + "rejects: {max_percent: 0}\n")
    assert counts(anywhere.load()) == {"read": 3, "loaded": 1, "rejected": 1, "withheld": 1}
    assert anywhere.rows("t") == [(1,)]
    anywhere.write({"in/1.csv": "id\n5\n", "in/2.csv": "id\n2\n3\n"})
    anywhere.job(job("{table: t}"))
    anywhere.load(full_refresh=True)
    assert anywhere.rows("t") == [(2,), (3,), (5,)]


def test_a_watermark_reads_only_newer_rows(anywhere):
    columns = {"at": "timestamp", "v": "text"}
    anywhere.create(
        "src", columns, [("2026-01-01 10:00:00.000001", "1"), ("2026-01-01 10:00:00.000002", "x")]
    )
    anywhere.job("source: {table: src, watermark: at}\ncolumns: {v: integer}\ntarget: {table: t}\n")
    assert counts(anywhere.load()) == {"read": 2, "loaded": 1, "rejected": 1}
    assert anywhere.run().status == "up_to_date"
    anywhere.insert("src", columns, [("2026-01-01 10:00:00.000003", "3")])
    assert counts(anywhere.load()) == {"read": 1, "loaded": 1}
    assert anywhere.rows("t", "v") == [(1,), (3,)]


def test_a_query_reads_an_upstream_job(anywhere):
    anywhere.write({"in/1.csv": "id,v\n1,a\n2,a\n3,b\n"})
    anywhere.job(job("{table: t}"), name="raw")
    anywhere.job("""
        source:
          query: |
            with big as (select id, v from {{ ref('raw') }} where id > 0)
            select v, max(id) as top from big group by v
        target: {table: u, mode: overwrite}
    """)
    assert {result.status for result in anywhere.run_all().values()} == {"success"}
    assert anywhere.rows("u") == [("a", 2), ("b", 3)]


def test_late_rows_that_tie_with_the_watermark_are_read_once(anywhere):
    columns = {"day": "date", "v": "text"}
    anywhere.create("src", columns, [("2026-01-01", "a")])
    anywhere.job("source: {table: src, watermark: day}\ntarget: {table: t}\n")
    anywhere.load()
    anywhere.insert("src", columns, [("2026-01-01", v) for v in ("a", "A", None)])
    assert counts(anywhere.load()) == {"read": 3, "loaded": 3}
    assert anywhere.run().status == "up_to_date"
    assert anywhere.rows("t", "v") == [("A",), ("a",), ("a",), (None,)]


def test_a_renamed_job_carries_its_record_and_what_it_owes(anywhere):
    anywhere.write({"in/1.csv": "id\n1\n"})
    text = (
        job("{table: t}")
        + f"post_sql: insert into {anywhere.name_of('log')} select max(id) from {anywhere.name_of('t')}\n"
    )
    anywhere.job(text, name="old")
    assert anywhere.run().status == "failed"
    (anywhere.root / "jobs/old.yml").unlink()
    anywhere.job(text)
    assert "previous_names: [old]" in anywhere.run().message
    anywhere.job(text + "previous_names: [old]\n")
    anywhere.create("log", {"id": "integer"})
    assert [anywhere.run().status for _ in range(2)] == ["success", "up_to_date"]
    assert anywhere.rows("t") == anywhere.rows("log") == [(1,)]


def test_a_full_refresh_counts_the_keys_that_it_would_lose(anywhere):
    anywhere.create("t", PAIRS, [(1, "a"), (2, "A")])
    anywhere.write({"in/1.csv": "id,v\n3,a\n"})
    anywhere.job(job("{table: t, mode: insert_new, key: [v]}"))
    assert "whose v the source lacks (1)" in anywhere.run(full_refresh=True).message
    anywhere.write({"in/2.csv": "id,v\n4,A\n"})
    anywhere.load(full_refresh=True)
    assert anywhere.rows("t") == [(3, "a"), (4, "A")]


@pytest.mark.parametrize("order", [1, -1])
def test_each_target_overwrites_only_its_own_scope(anywhere, order):
    targets = ["{table: t, mode: overwrite}", "{table: u, mode: overwrite, partition_by: v}"]
    anywhere.job(job(f"[{', '.join(targets[::order])}]"))
    for text in ("id,v\n1,a\n2,b\n", "id,v\n3,b\n"):
        anywhere.write({"in/1.csv": text})
        anywhere.load()
    assert anywhere.rows("t", "id") == [(3,)]
    assert anywhere.rows("u", "id") == [(1,), (3,)]


def test_one_target_may_mark_what_another_deletes(site):
    keys = "mode: merge, key: id, on_missing: delete"
    site.job(job(f"[{{table: t, {keys}}}, {{table: u, {keys}, soft_delete: true}}]"))
    for text in ("id\n1\n2\n", "id\n1\n"):
        site.write({"in/1.csv": text})
        site.load()
    assert site.rows("t") == [(1,)]
    assert [(key, bool(when)) for key, when in site.rows("u", "id", "_deleted_at")] == [(1, False), (2, True)]


def test_an_unchecked_key_that_cannot_be_read_deletes_no_row(site):
    target = "{table: t, mode: merge, key: id, on_missing: delete}"
    site.job(job(target).replace("integer", "{type: integer, validate: false}"))
    site.write({"in/1.csv": "id\n1\n2\n3\n"})
    site.load()
    site.write({"in/1.csv": "id\n1\n2x\n3\n"})
    assert "key cannot be read" in site.run().message
    assert site.rows("t") == [(1,), (2,), (3,)]


def test_an_order_that_the_table_cannot_keep_is_warned_of(site):
    site.create("t", {"id": "integer"})
    site.write({"in/1.csv": "id,v\n1,a\n"})
    site.job(
        job("{table: t, mode: merge, key: id, order_by: v, on_new_column: ignore}").replace(
            "}\nt", ", v: text}\nt"
        )
    )
    assert "`order_by` holds only within a run" in site.load().warnings[0]
