"""What a guess leaves to later files: codes among numbers, and columns that have had no value."""

from datetime import date

MERGE = "source: {files: in/*.csv}\ntarget: {table: t, mode: merge, key: [id], order_by: [v]}\n"
APPEND = "source: {files: in/*}\ntarget: t\n"


def deliver(site, *contents, suffix="csv"):
    """Loads each as a file of its own day. Gives the last result."""
    for content in contents:
        site.write({f"in/{len([*site.root.glob('in/*')]) + 1}.{suffix}": content})
        result = site.load()
    return result


def test_a_guessed_number_rejects_the_codes_of_later_files(anywhere):
    anywhere.job(APPEND)
    later = [
        "007,1",
        "+442071234567,1",
        "12E3,1",
        "1.,1",
        "-0,1",
        "2,01.5",
        "3,+15550100123",
        "+4,1e5",
        "5.0,1.",
    ]
    deliver(anywhere, "n,x\n1,1.50\n", "\n".join(["n,x", *later, *["6,2.5"] * 200]))
    assert [errors for _, _, errors in anywhere.rejects()] == ["n:type"] * 5 + ["x:type"] * 2
    assert anywhere.rows("t")[:4] == [(1, 1.5), (4, 100000.0), (5, 1.0), (6, 2.5)]


def test_first_values_type_a_table_made_from_a_header(anywhere):
    anywhere.job(APPEND)
    deliver(anywhere, "id,note,day,gap,ok\n", "id,note,day,gap,ok\n1,a,2026-01-02,,true\n")
    types = {"id": "bigint", "note": "text", "day": "date", "gap": "text", "ok": "boolean"}
    assert [*anywhere.types("t").items()] == [*types.items()]
    assert anywhere.rows("t") == [(1, "a", date(2026, 1, 2), None, True)]


def test_first_values_type_the_only_column(anywhere):
    anywhere.job(APPEND)
    deliver(anywhere, "id\n", "id\n7\n")
    assert (anywhere.types("t"), anywhere.rows("t")) == ({"id": "bigint"}, [(7,)])


def test_merge_orders_by_a_column_that_was_empty(anywhere):
    anywhere.job(MERGE)
    deliver(anywhere, "id,v,note\n", "id,v,note\n1,,first\n2,,kept\n", "id,v,note\n1,9,old\n1,10,new\n")
    deliver(anywhere, "id,v,note\n1,9,late\n")
    assert anywhere.rows("t", "id", "v", "note") == [(1, 10, "new"), (2, None, "kept")]


def test_first_values_type_a_key_that_was_null(anywhere):
    anywhere.job(APPEND)
    result = deliver(
        anywhere, '{"id": 1, "n": null, "o": null}', '{"id": 2, "n": 1.5, "o": [1]}', suffix="jsonl"
    )
    if anywhere.engine == "spark" and "Parquet table that holds rows" in " ".join(result.warnings):
        assert anywhere.rows("t") == [(1, None, None), (2, "1.5", "[1]")]
    else:
        assert anywhere.rows("t", "id", "n", "o") == [(1, None, None), (2, 1.5, [1])]


def test_a_persons_empty_text_column_keeps_its_type(anywhere):
    anywhere.create("t", {"id": "bigint", "v": "text"})
    anywhere.job(APPEND)
    deliver(anywhere, "id,v\n1,\n", "id,v\n2,5.50\n")
    assert anywhere.rows("t") == [(1, None), (2, "5.50")]


def test_a_column_that_someone_has_filled_stays_text(anywhere):
    anywhere.job(APPEND)
    deliver(anywhere, "id,v\n1,\n")
    anywhere.insert("t", {"id": "bigint", "v": "text"}, [(2, "007")])
    deliver(anywhere, "id,v\n3,5.50\n")
    assert anywhere.rows("t") == [(1, None), (2, "007"), (3, "5.50")]
