"""History and change feeds. Their names start with `changing`, as each deletes or updates rows."""

from datetime import UTC, datetime

import pytest

from tests.harness import counts


def job(target, columns="id: integer, at: date"):
    return f"source: {{files: in/*.csv}}\ncolumns: {{{columns}}}\ntarget: {{table: t, key: [id], {target}}}\n"


def versions(site, *names):
    """With the months in which each starts and ends."""
    rows = site.rows("t", "id", "_valid_from", "_valid_to", *names)
    return [(key, *values, start.month, end and end.month) for key, start, end, *values in rows]


def test_changing_history_splices_late_rows_and_remembers_repeats(anywhere):
    anywhere.job(job("mode: history, order_by: at, provenance: true"))
    anywhere.write(
        {
            "in/10.csv": "id,at,city\n1,2026-01-01,Oslo\n1,2026-03-01,Oslo\n"
            "2,2026-02-01,\n2,,Rome\n3,2026-01-01,a\n"
        }
    )
    assert counts(anywhere.load()) == {"read": 5, "loaded": 3, "rejected": 1, "superseded": 1}
    anywhere.write(
        {"in/9.csv": "id,at,city\n1,2026-02-01,Bern\n2,2026-01-01,\n3,2026-01-01,b\n3,2026-02-01,A\n"}
    )
    assert counts(anywhere.load()) == {"read": 4, "loaded": 3, "superseded": 1}
    assert versions(anywhere, "city", "_file") == [
        (1, "Oslo", "in/10.csv", 1, 2),
        (1, "Bern", "in/9.csv", 2, 3),
        (1, "Oslo", "in/10.csv", 3, None),
        (2, None, "in/9.csv", 1, None),
        (3, "a", "in/10.csv", 1, 2),
        (3, "A", "in/9.csv", 2, None),
    ]


def test_changing_history_tracks_some_columns_and_closes_on_a_delete(anywhere):
    columns = "id: integer, at: timestamptz, n: {type: integer, required: true}"
    anywhere.job(job("mode: history, order_by: at, track: [city], delete_when: op = 'D'", columns))
    anywhere.write({"in/1.csv": "id,at,op,city,n\n1,2026-01-01,U,Oslo,1\n1,2026-03-01,U,Oslo,3\n"})
    anywhere.load()
    assert versions(anywhere, "n") == [(1, 3, 1, None)]
    anywhere.write(
        {
            "in/2.csv": "id,at,op,city,n\n1,2026-02-01,D,,x\n2,2026-02-01,D,,\n",
            "in/3.csv": "id,at,op,n\n1,2026-04-01,U,4\n",
        }
    )
    result = anywhere.load()
    assert (counts(result), result.deleted) == ({"read": 3, "loaded": 3}, 1)
    assert versions(anywhere, "city", "n") == [(1, "Oslo", 1, 1, 2), (1, "Oslo", 4, 3, None)]
    assert anywhere.rows("t", "_valid_from")[0] == (datetime(2026, 1, 1, tzinfo=UTC),)
    anywhere.load(full_refresh=True)
    assert versions(anywhere, "city", "n") == [(1, "Oslo", 1, 1, 2), (1, "Oslo", 4, 3, None)]


@pytest.mark.parametrize("order", ["", "order_by: at,"])
def test_changing_snapshots_close_a_missing_key_once_and_reopen_it(anywhere, order):
    anywhere.job(job(f"mode: history, {order} on_missing: delete"))
    results = []
    for keys in ("1,2", "1", "1,3", "1,2,3"):
        anywhere.write({"in/now.csv": "id,at\n" + "".join(f"{key},2026-01-01\n" for key in keys.split(","))})
        results.append(anywhere.load())
    assert [(each.loaded, each.deleted) for each in results] == [(2, 0), (0, 1), (1, 0), (1, 0)]
    assert [(key, end is None) for key, *_, end in versions(anywhere)] == [
        (1, True),
        (2, False),
        (2, True),
        (3, True),
    ]


@pytest.mark.parametrize("is_soft", [False, True])
def test_changing_feeds_remember_a_delete_also_of_a_key_that_is_not_there(anywhere, is_soft):
    target = f"mode: merge, order_by: seq, delete_when: op = 'D', soft_delete: {is_soft}"
    anywhere.job(job(target, "id: varchar(5), seq: integer, n: {type: integer, required: true}"))
    results = []
    for number, rows in enumerate(
        ("U,a,1,1\nU,A,1,1\nD,b,5,\n", "D,a,4,x\nU,b,3,3\n", "U,a,2,2\nU,b,6,6\n", "U,a,7,7\n")
    ):
        anywhere.write({f"in/{number}.csv": f"op,id,seq,n\n{rows}"})
        results.append(anywhere.load())
        if number == 2:
            assert anywhere.rows("t", "id") == [("A",), *[("a",)] * is_soft, ("b",)]
            assert not is_soft or [mark is None for _, mark in anywhere.rows("t", "id", "_deleted_at")] == [
                True,
                False,
                True,
            ]
    assert [(each.loaded, each.superseded, each.deleted) for each in results] == [
        (3, 0, 0),
        (1, 1, 1),
        (1, 1, 0),
        (1, 0, 0),
    ]
    assert anywhere.rows("t", "id", "n") == [("A", 1), ("a", 7), ("b", 6)]
    assert not is_soft or anywhere.rows("t", "_deleted_at") == [(None,)] * 3


@pytest.mark.parametrize(
    ("target", "deleted"),
    [
        ("mode: overwrite, on_duplicate: reject", 3),
        ("mode: merge, on_missing: delete", 2),
        ("mode: merge, on_missing: delete, soft_delete: true", 2),
    ],
)
def test_changing_modes_count_the_rows_that_they_delete(anywhere, target, deleted):
    anywhere.job(job(target, "id: integer"))
    anywhere.write({"in/now.csv": "id\n1\n2\n3\n"})
    assert anywhere.load().deleted == 0
    anywhere.write({"in/now.csv": "id\n1\n4\n"})
    assert anywhere.load().deleted == deleted


def test_changing_history_takes_over_only_sound_versions(anywhere):
    columns = {"id": "integer", "at": "date", "_valid_from": "timestamp", "_valid_to": "timestamp"}
    sound = [(1, "2026-01-01", "2026-01-01", None), (2, "2026-01-01", "2026-01-01", "2026-02-01")]
    anywhere.create("t", columns, [*sound, (2, "2026-02-01", "2026-02-01", "9999-12-31")])
    anywhere.job(job("mode: history, order_by: at"))
    anywhere.write({"in/a.csv": "id,at\n3,2026-03-01\n"})
    assert "which has 1 version with a far _valid_to in place of NULL. Mend" in anywhere.run().message
