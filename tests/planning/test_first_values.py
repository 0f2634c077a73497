"""A guessed type breaks no job that worked, and its advice leads back to text."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.cli.advice.following import followed
from tests.conformance.test_guesses import APPEND, deliver


@pytest.mark.parametrize(
    "job",
    [
        "filter: \"ref is distinct from 'X'\"",
        "filter: \"coalesce(ref, '') not like '9%'\"",
        "columns: {r: {sql: upper(ref)}, m: {sql: n}}",
        "columns: {ref: {accepted: [A, '1']}, n: {min: 0}}",
    ],
)
def test_only_the_column_that_the_job_takes_for_text_stays_text(site, job):
    site.job(f"{APPEND}{job}")
    deliver(site, "id,ref,n\n1,,\n")
    kept, altered = deliver(site, "id,ref,n\n2,1,5\n").warnings
    assert kept.startswith("`ref` stays text")
    assert "`type: text`" in kept
    assert "is altered: `n` to bigint. " in altered
    assert deliver(site, "id,ref,n\n3,A,6\n").warnings == []
    assert site.rows("t", "id", "ref", "n") == [(1, None, None), (2, "1", 5), (3, "A", 6)]


def test_a_first_value_past_the_sample_stays_text_where_the_job_needs_that(site):
    site.job(f"{APPEND}columns: {{r: {{sql: upper(ref)}}}}")
    deliver(site, "id,ref\n" + "1,\n" * 10_001 + "2,5\n")
    assert site.rows("t")[-1] == (2, "5", "5")


def test_sql_that_fails_under_either_type_leaves_the_column_untyped(site):
    site.job(APPEND)
    deliver(site, "id,v\n1,\n")
    site.write({"in/2.csv": "id,v\n2,5\n"})
    site.job(f"{APPEND}filter: cast(v || 'x' as integer) > 0")
    assert site.run().status == "failed"
    site.job(APPEND)
    site.load()
    assert site.rows("t") == [(1, None), (2, 5)]


@pytest.mark.parametrize("job", ["filter: kind = 'a'", "columns: {kind: {accepted: [a]}}"])
@pytest.mark.parametrize(("text", "value"), [("x", "x"), ("7", 7)])
def test_a_value_that_is_not_written_gives_no_type(anywhere, job, text, value):
    anywhere.job(f"{APPEND}{job}")
    second = deliver(anywhere, "kind,v\na,\n", "kind,v\na,\nb,5\n")
    assert (second.loaded, anywhere.types("t")["v"]) == (1, "text")
    third = deliver(anywhere, f"kind,v\na,{text}\n")
    stays_text = "Parquet table that holds rows" in " ".join([*second.warnings, *third.warnings])
    assert anywhere.rows("t", "v") == [(text if stays_text else value,), (None,), (None,)]


def test_a_file_that_fails_gives_no_type(site):
    site.job(
        "source: {files: in/*, partial_load: true}\ntarget: t\n"
        "columns: {id: integer}\nrejects: {max_percent: 1}"
    )
    deliver(site, "id,v\n1,\n")
    site.write({"in/2.csv": "id,v\n2,5\nx,6\n", "in/3.csv": "id,v\n3,\n"})
    assert site.load().loaded == 1
    assert site.types("t")["v"] == "text"


@pytest.mark.parametrize(
    ("first", "later", "mode", "has_schema_file"),
    [
        ("12345", "call back", "append", False),
        ("12345", "call back", "overwrite", False),
        ("2026-01-31", "soon", "append", False),
        ("true", "maybe", "overwrite", False),
        ("10", "09", "append", True),
        ("2026-01-31 10:00:00", "2026-01-31 10:00:00.123456789", "append", True),
    ],
)
def test_following_the_advice_makes_a_guessed_column_text(site, first, later, mode, has_schema_file):
    job = {"source": {"files": "in/*"}, "target": {"table": "t", "mode": mode}}
    site.job(json.dumps(job))
    deliver(site, "id,v\n1,\n", f"id,v\n2,{first}\n")
    if has_schema_file:
        site.command("infer", "j")
    site.write({"in/3.csv": f"id,v\n3,{later}\n"})
    (reason,) = site.run().reasons
    assert json.loads(site.command("rejects", "j", "--json").stdout)["reasons"][0]["hint"] == reason.hint
    assert "alter the table's column to text" in reason.hint
    site.sql("ALTER TABLE t ALTER v TYPE text")
    site.job(json.dumps(followed(job, reason.hint, "v", choice=1)))
    site.load(full_refresh=mode == "append")
    assert site.rows("t") == [(1, None), (2, first), (3, later)]


@pytest.mark.parametrize("offset", ["Z", "+02", "+05:30"])
def test_an_offset_under_timestamp_names_timestamptz(site, offset):
    job = {"source": {"files": "a.csv"}, "target": "t", "columns": {"v": {"type": "timestamp"}}}
    site.job(json.dumps(job))
    site.write({"a.csv": f"v\n2026-01-31T10:00:00{offset}\n"})
    site.job(json.dumps(followed(job, site.run().reasons[0].hint, "v")))
    assert (site.load().loaded, site.types("t")) == (1, {"v": "timestamptz"})


def test_doubtful_codes_get_a_warning_and_plain_ones_none(site):
    site.job(APPEND)
    plus, exponent = deliver(site, "a,b,zip,phone\n+5,1e5,007,+442071234567\n+3,200,+1,+1\n").warnings
    assert "if `+5` is a number, give the column `type: bigint`" in plus
    assert "if `1e5` is a number, give the column `type: bigint`" in exponent
    assert set(site.types("t").values()) == {"text"}


@pytest.mark.parametrize(
    ("scale", "first", "datatype"),
    [
        (38, "10", "decimal(38,9)"),
        (38, "0.123456789012", "decimal(38,12)"),
        (2, "1.5", "decimal(38,2)"),
        (38, "1" * 35, "decimal(38,3)"),
        (38, "1" * 38, "text"),
    ],
)
def test_a_wide_decimal_keeps_room_for_a_fraction(site, scale, first, datatype):
    site.job("source: {files: '*.parquet'}\ntarget: t")
    for day, text in enumerate([first, "10.50"]):
        values = pa.array([Decimal(text)], pa.decimal256(76, scale))
        parquet.write_table(pa.table({"v": values}), site.root / f"{day}.parquet")
        assert site.load().loaded == 1
    assert site.types("t") == {"v": datatype}
    assert {Decimal(value) for (value,) in site.rows("t")} == {Decimal(first), Decimal("10.5")}
