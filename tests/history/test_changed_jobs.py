"""Histories and feeds whose job, types or table change, and deletes at their edges."""

from decimal import Decimal

import pytest

JAN, FEB, MAR = "2026-01-01", "2026-02-01", "2026-03-01"
H, DEL = "mode: history, order_by: at", "delete_when: \"op = 'D'\""
FEED = f"mode: merge, order_by: at, {DEL}"
COLS = "id: integer, at: date"
ENDS = "_valid_from timestamp, _valid_to timestamp"


def job(target, columns=COLS, key="id", source="files: in/*.csv", more=""):
    return (
        f"source: {{{source}}}\ncolumns: {{{columns}}}\ntarget: {{table: t, key: [{key}], {target}}}\n{more}"
    )


def run(site, n, text, **options):
    site.write({f"in/{n}.csv": text.replace(";", "\n") + "\n"})
    return site.run(**options)


def load(site, n, text, **options):
    result = run(site, n, text, **options)
    assert result.status != "failed", result.message
    return result


def spans(site, *names):
    """Values, then the months of start and end."""
    rows = site.rows("t", "_valid_from", "_valid_to", *names)
    return [(*rest, start.month, end and end.month) for start, end, *rest in rows]


def current(site, name="v"):
    return [value for value, end in site.rows("t", name, "_valid_to") if end is None]


def test_a_widened_column_is_not_rounded(site):
    site.job(job(H, f"{COLS}, v: 'decimal(5,1)'"))
    load(site, 1, f"id,at,v;1,{JAN},5.1")
    site.job(job(H, f"{COLS}, v: 'decimal(10,3)'"))
    load(site, 2, f"id,at,v;1,{FEB},5.123")
    load(site, 3, f"id,at,v;1,{MAR},7")
    assert spans(site, "v") == [(Decimal("5.1"), 1, 2), (Decimal("5.123"), 2, 3), (7, 3, None)]


def test_a_dropped_target_starts_with_the_new_types(site):
    site.job(job(H, f"{COLS}, v: integer"))
    load(site, 1, f"id,at,v;1,{JAN},5")
    site.drop("t")
    site.job(job(H, f"{COLS}, v: text"))
    load(site, 1, f"id,at,v;1,{JAN},007")
    load(site, 2, f"id,at,v;1,{FEB},8")
    assert site.rows("t", "v") == [("007",), ("8",)]


def test_a_log_that_would_cut_a_deletes_time_off_is_refused(site):
    site.job(job(FEED))
    load(site, 1, f"id,at,v,op;1,{JAN},a,U")
    site.sql('alter table t alter "at" type timestamp')
    site.job(job(FEED, "id: integer, at: timestamp"))
    assert "t__changes needs another type for at" in run(site, 2, f"id,at,v,op;1,{FEB} 12:00:00,,D").message
    site.load(full_refresh=True)
    load(site, 3, f"id,at,v,op;1,{FEB} 08:00:00,old,U")
    assert site.rows("t", "v") == []


def test_a_widened_integer_loads(site):
    site.job(job(H, f"{COLS}, v: smallint"))
    load(site, 1, f"id,at,v;1,{JAN},5")
    site.job(job(H, f"{COLS}, v: bigint"))
    load(site, 2, f"id,at,v;1,{FEB},5000000000")
    assert site.rows("t", "v") == [(5,), (5000000000,)]


@pytest.mark.parametrize(
    ("held", "listed", "value"),
    [("decimal(10,3)", "'decimal(5,1)'", Decimal("1.234")), ("text", "integer", "n/a")],
)
def test_an_adopted_version_keeps_its_value(site, held, listed, value):
    site.sql(f'create table t (id int, "at" date, v {held}, {ENDS})')
    site.sql(f"insert into t values (1, '{JAN}', '{value}', '{JAN}', null)")
    site.job(job(H, f"{COLS}, v: {listed}"))
    load(site, 1, f"id,at,v;1,{FEB},5")
    assert spans(site, "v")[0] == (value, 1, 2)


def test_a_version_that_differs_in_an_unwritten_column_stays(site):
    site.sql(f'create table t (id int, "at" date, v text, x text, {ENDS})')
    site.sql(f"insert into t values (1,'{JAN}','a','x1','{JAN}','{FEB}'), (1,'{FEB}','a','x2','{FEB}',null)")
    site.job(job(H))
    load(site, 1, f"id,at,v;1,{MAR},b")
    assert spans(site, "x")[:2] == [("x1", 1, 2), ("x2", 2, 3)]


@pytest.mark.parametrize(
    ("target", "bounds", "says"),
    [
        (H, [(None, None)], "1 version with no _valid_from"),
        ("mode: history", [(None, None)], "1 version with no _valid_from"),
        ("mode: history", [(JAN, JAN), (JAN, None)], "the same key and _valid_from"),
        ("mode: history", [(JAN, "9999-12-31")], "a far _valid_to"),
        (H, [(JAN, MAR), (FEB, None)], "is after the next"),
        (H, [(JAN, JAN)], "not after its own start"),
    ],
)
def test_versions_that_a_history_would_misread_are_refused(site, target, bounds, says):
    columns = {"id": "integer", "v": "text", "_valid_from": "timestamp", "_valid_to": "timestamp"}
    site.create("t", columns, [(1, "a", *each) for each in bounds])
    before = site.rows("t")
    site.job(job(target))
    assert says in run(site, 1, f"id,at,v;1,{FEB},b").message
    assert site.rows("t") == before


def test_a_narrower_track_keeps_past_versions(site):
    site.job(job(H))
    load(site, 1, f"id,at,v,w;1,{JAN},a,1;1,{FEB},a,2")
    site.job(job(f"{H}, track: [v]"))
    assert "`track` has changed" in run(site, 2, f"id,at,v,w;1,{MAR},a,2").message
    assert spans(site, "w") == [(1, 1, 2), (2, 2, None)]


def test_a_merge_does_not_overwrite_every_version(site):
    site.job(job(H))
    load(site, 1, f"id,at,v;1,{JAN},a;1,{FEB},b")
    site.job(job("mode: merge, order_by: at"))
    assert "`mode` has changed" in run(site, 2, f"id,at,v;1,{MAR},c").message
    assert spans(site, "v")[0] == ("a", 1, 2)


def test_order_by_removed_and_put_back_leaves_one_current_row(site):
    for n, (target, row) in enumerate([(H, f"{JAN},a"), ("mode: history", f"{FEB},b"), (H, f"{MAR},c")]):
        site.job(job(target))
        run(site, n, f"id,at,v;1,{row}")
    assert len(current(site)) == 1


def test_a_narrower_key_loses_and_doubles_no_version(site):
    site.job(job(H, key="id, k"))
    load(site, 1, f"id,at,k,v;1,{JAN},x,a;1,{JAN},y,b")
    before = site.rows("t")
    site.job(job(H))
    assert (run(site, 2, f"id,at,k,v;1,{MAR},x,c").status, site.rows("t")) == ("failed", before)


def test_order_by_is_added_by_a_full_refresh(site):
    site.job(job("mode: history"))
    load(site, 1, f"id,at,v;1,{JAN},a")
    site.job(job(H))
    assert "`order_by` has changed" in run(site, 2, f"id,at,v;1,{MAR},c").message
    site.load(full_refresh=True, force=True)
    assert spans(site, "v") == [("a", 1, 3), ("c", 3, None)]


def test_order_by_added_to_a_feed_keeps_its_deletes(site):
    site.job(job(f"mode: merge, provenance: true, {DEL}"))
    load(site, 1, f"id,at,v,op;1,{MAR},,D")
    site.job(job(f"{FEED}, provenance: true"))
    run(site, 2, f"id,at,v,op;1,{JAN},a,U")
    assert site.rows("t", "v") == []


def test_a_replay_does_not_undo_a_later_delete_of_the_same_day(site):
    site.job(job(FEED, f"{COLS}, v: {{type: integer, max: 1}}"))
    load(site, 1, f"id,at,v,op;1,{JAN},5,U;1,{JAN},,D")
    site.job(job(FEED, f"{COLS}, v: integer"))
    site.replay()
    assert site.rows("t", "v") == []


def test_a_tie_goes_to_the_later_file_in_any_order(site):
    site.job(job(FEED))
    load(site, 2, f"id,at,v,op;1,{JAN},,D")
    load(site, 1, f"id,at,v,op;1,{JAN},a,U")
    assert site.rows("t", "v") == []


def test_a_replay_does_not_reopen_a_deleted_key_of_a_history_without_order(site):
    site.job(job(f"mode: history, {DEL}", "id: integer, v: {type: integer, max: 1}"))
    load(site, 1, "id,v,op;1,5,U;2,1,U")
    load(site, 2, "id,v,op;1,,D")
    site.job(job(f"mode: history, {DEL}", "id: integer, v: integer"))
    site.replay()
    assert current(site, "id") == [2]


def test_a_filter_on_a_value_does_not_drop_a_bare_delete(site):
    site.job(job(f"{H}, {DEL}", more="filter: v <> 'x'"))
    load(site, 1, f"id,at,op,v;1,{JAN},U,a")
    load(site, 2, f"id,at,op,v;1,{FEB},D,")
    assert spans(site, "v") == [("a", 1, 2)]


def test_a_soft_deleted_key_that_a_snapshot_has_is_live(site):
    site.job(
        job(
            "mode: merge, order_by: at, on_missing: delete, soft_delete: true",
            source="files: in/*.csv, read: latest",
        )
    )
    load(site, 1, f"id,at,v;1,{FEB},1;2,{JAN},1")
    load(site, 2, f"id,at,v;2,{JAN},1")
    load(site, 3, f"id,at,v;1,{JAN},1;2,{JAN},1")
    assert site.rows("t", "id", "_deleted_at") == [(1, None), (2, None)]


def test_a_version_that_a_snapshot_removes_is_counted(site):
    site.job(job(f"{H}, on_missing: delete", source="files: in/*.csv, read: latest"))
    load(site, 1, f"id,at,v;1,2099-01-01,a;2,{JAN},a")
    assert load(site, 2, f"id,at,v;2,{JAN},a").deleted == 1


def test_a_resent_delete_closes_nothing(site):
    site.job(job(f"{H}, {DEL}"))
    text = f"id,at,op,v;1,{JAN},U,a;1,{FEB},D,"
    load(site, 1, text)
    assert load(site, 2, text).deleted == 0


def test_a_delete_at_the_start_of_a_version_is_counted(site):
    site.job(job(f"{H}, {DEL}"))
    load(site, 1, f"id,at,op,v;1,{JAN},U,a")
    assert load(site, 2, f"id,at,op,v;1,{JAN},D,").deleted == 1


def test_a_delete_does_not_break_unique_for_another_row(site):
    site.job(job(FEED, f"{COLS}, v: {{unique: true}}"))
    load(site, 1, f"id,at,op,v;1,{JAN},D,a;2,{JAN},U,a")
    assert site.rows("t", "id") == [(2,)]


def test_more_may_be_tracked(site):
    site.job(job(f"{H}, track: [v]"))
    load(site, 1, f"id,at,v,w;1,{JAN},a,1")
    site.job(job(f"{H}, track: [v, w]"))
    load(site, 2, f"id,at,v,w;1,{FEB},a,2")
    assert spans(site, "w") == [(1, 1, 2), (2, 2, None)]


@pytest.mark.parametrize("target", [H, FEED, "mode: merge"])
def test_a_full_refresh_changes_the_type_of_a_key(site, target):
    site.job(job(target))
    load(site, 1, f"id,at,v,op;1,{JAN},a,U")
    site.job(job(target, "id: text, at: date"))
    assert "--force" in run(site, 2, f"id,at,v,op;x,{JAN},a,U", full_refresh=True).message
    site.load(full_refresh=True, force=True)
    load(site, 3, f"id,at,v,op;y,{FEB},b,U")
    assert site.rows("t", "id") == [("1",), ("x",), ("y",)]


def test_a_refresh_gives_softly_deleted_rows_again_while_their_files_are_there(site):
    site.job(job(f"{FEED}, soft_delete: true"))
    load(site, 1, f"id,at,op,v;1,{JAN},I,1")
    load(site, 2, f"id,at,op,v;1,{FEB},D,")
    site.load(full_refresh=True)
    assert [(v, bool(deleted)) for v, deleted in site.rows("t", "v", "_deleted_at")] == [(1, True)]
    site.write({"in/1.csv": f"id,at,op,v\n2,{JAN},I,1\n"})
    assert "deleted rows that" in site.run(full_refresh=True).message


def test_two_spellings_of_a_uuid_are_one_key(site):
    site.sql("create table t (id uuid, v integer)")
    site.job(job("mode: merge", columns="v: integer"))
    one = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    load(site, 1, f"id,v;{one},1;{one.upper()},2")
    assert site.rows("t", "v") == [(2,)]
