"""A hint fits the values at hand: following it converts them, and changes no row that loaded."""

import json
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from loadstone.core.datatypes import parse_type
from loadstone.model.job import Column
from loadstone.model.reading import ReadOptions
from loadstone.plan.misfits import expected_by, misfit
from loadstone.schema.hints import Expected, spelling_hint
from loadstone.schema.model import EffectiveColumn
from loadstone.schema.spellings import Marks
from tests.cli.advice.following import followed, said
from tests.harness import Site, typed

MONEY = "decimal(10,2)"
DAY = date(2026, 1, 31)


def deliver(site, values, column, source=None, **others):
    """A job that reads these values as `v`, beside a row number and any other columns."""
    rows = zip(map(str, count()), values, *others.values(), strict=False)
    site.write({"a.csv": "".join("|".join(row) + "\n" for row in [("n", "v", *others), *rows])})
    column = {"type": column} if isinstance(column, str) else column
    job = {"source": {"files": "a.csv", "separator": "|", **(source or {})}, "target": {"table": "t"}}
    return job | ({"columns": {"v": column}} if column else {})


def run(site, job, **options):
    site.job(json.dumps(job))
    return site.run(**options)


def hint_of(site, job):
    (reason,) = run(site, job).reasons
    return reason.hint


def follow(site, job, choice=0):
    """The values once the hint is followed, in their order."""
    result = run(site, followed(job, hint_of(site, job), "v", choice), full_refresh=True)
    assert result.status != "failed", result.message
    return [value for _, value in site.rows("t", "n", "v")]


@pytest.mark.parametrize(
    ("column", "values", "loaded"),
    [
        (
            "date",
            ["2026-01-02", "2026-01-03T00:00:00", "31/01/2026"],
            [date(2026, 1, 2), date(2026, 1, 3), DAY],
        ),
        ("date", ["01/02/2026", "01/31/2026"], [date(2026, 1, 2), DAY]),
        ("date", ["01/31/2026", "31.01.2026", "31-Jan-26", "20260131"], [DAY] * 4),
        ("date", ["January 31, 2026", "Sat, 31 Jan 2026", "2026/1/31", "31/01/2026 00:00"], [DAY] * 4),
        ({"type": "date", "format": "%d/%m/%Y"}, ["31/01/2026", "2026-01-31", "31.01.26"], [DAY] * 3),
        (
            "timestamp",
            ["2026-01-31T13:05:00.5", "1/31/2026 1:05 PM", "1/31/2026"],
            [datetime(2026, 1, 31, 13, 5, 0, 500000), datetime(2026, 1, 31, 13, 5), datetime(2026, 1, 31)],
        ),
        ("timestamptz", ["31/01/2026 13:05 +01:00"], [datetime(2026, 1, 31, 12, 5, tzinfo=UTC)]),
        ("time", ["13:05", "1:05 pm", "9:30"], [time(13, 5), time(13, 5), time(9, 30)]),
        (MONEY, ["1.00", "1,234.50"], [1, Decimal("1234.5")]),
        (MONEY, ["7", "2,50", "1.234,50"], [7, Decimal("2.5"), Decimal("1234.5")]),
        (MONEY, ["1\u00a0234,50"], [Decimal("1234.5")]),
        (MONEY, ["1.25", "2,50"], [Decimal("1.25"), Decimal("2.5")]),
        ("integer", ["7", "1,234", "12,34,567"], [7, 1234, 1234567]),
        ("integer", ["7", "1.234"], [7, 1234]),
        ("double", ["1'234.5"], [1234.5]),
        ("integer", ["1", "", "nan", "N/A", "-", "\\N"], [1, *[None] * 5]),
        ("boolean", ["yes", "?"], [True, None]),
        ("integer", ["NULL", "1,000", "Total"], [None, 1000]),
    ],
)
def test_following_a_hint_loads_every_row(site, column, values, loaded):
    assert follow(site, deliver(site, values, column)) == loaded


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("date", ["2026-02-31", "31/02/2026", "twelve", "13:05", "31/01/2026 13:05", "1,234", "1.2.10"]),
        ("timestamp", ["2026-02-31T13:05:00Z", "31/01/2026 13:05+01:00", "31/01/2026 25:00"]),
        ("time", ["31/01/2026", "24:00", "31/01/2026 13:05"]),
        (MONEY, ["twelve", "31/01/2026", "12.345", "1,234.567", "123,456,789", "$5", "1,2,3"]),
        ("integer", ["1.5", "1,5", "1,234.50", "3,000,000,000"]),
        ("boolean", ["1,234.50", "31/01/2026"]),
    ],
)
def test_no_hint_where_no_setting_would_convert_the_value(site, loadstone, column, values):
    assert hint_of(site, deliver(site, values, column)) is None
    assert not any(word in loadstone("rejects j").stdout for word in ("thousands", "format", "null_values"))


@pytest.mark.parametrize(
    ("column", "value", "readings"),
    [
        ("date", "01/02/2026", [date(2026, 2, 1), date(2026, 1, 2)]),
        ("double", "1,234", [1234, 1.234]),
        ("integer", "1,000", [1000, 1]),
    ],
)
@pytest.mark.parametrize("choice", [0, 1])
def test_an_ambiguous_value_gets_both_readings(site, column, value, readings, choice):
    job = deliver(site, [value], column)
    assert f"`{value}` is ambiguous: for {readings[0]}, " in hint_of(site, job)
    assert follow(site, job, choice) == [readings[choice]]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("date", ["31/01/2026", "01/02/2026", "01/31/2026"]),
        ({"type": "date", "format": "%d/%m/%Y"}, ["01/02/2026", "01/31/2026"]),
    ],
)
def test_both_orders_are_never_listed_together(site, column, values):
    hint = hint_of(site, deliver(site, values, column))
    assert "has the day first and `01/31/2026` the month" in hint
    assert "`format:" not in hint


def test_a_date_that_shows_no_order_even_by_its_value(site):
    hint = hint_of(site, deliver(site, ["01/01/2026"], "date"))
    assert "for 2026-01-01 with the day first" in hint
    assert "or for 2026-01-01 with the month first" in hint


def test_a_decimal_comma_spares_the_points_of_other_columns_and_files(site):
    job = deliver(site, ["2,50", "3"], MONEY, w=["1.5", "2"])
    assert follow(site, job) == [Decimal("2.5"), 3]
    assert site.rows("t", "w") == [(1.5,), (2,)]

    job = deliver(site, ["2,50", "3"], MONEY, {"files": "*.csv"}) | {"target": {"table": "u"}}
    site.write({"b.csv": "n|v\n9|1.50\n"})
    assert "source.decimal" not in hint_of(site, job)


def test_marks_that_read_a_loaded_number_anew_say_so(site):
    hint = hint_of(site, deliver(site, ["1.234,50"], MONEY, w=["1.200"]))
    assert hint.endswith("which also reads `1.200` as 1200")


def test_marks_start_from_those_in_force(site):
    job = deliver(site, ["2,5", "1.234,50"], MONEY, {"decimal": ","})
    assert "source.decimal" not in hint_of(site, job)
    site.drop("t")
    assert follow(site, job) == [Decimal("2.5"), Decimal("1234.5")]


def test_a_word_for_null_joins_those_in_force(site):
    job = deliver(
        site, ["-999", "", "NA", "1"], "integer", {"null_values": ["-999", ""]}, w=["", "a", "b", "c"]
    )
    assert follow(site, job) == [None, None, None, 1]
    assert (None,) in site.rows("t", "w")


@pytest.mark.parametrize(("choice", "country"), [(0, None), (1, "NA")])
def test_a_word_for_null_that_is_text_elsewhere_is_a_choice(site, choice, country):
    job = deliver(site, ["NA", "1"], "integer", country=["NA", "FR"])
    assert follow(site, job, choice) == [None, 1]
    assert site.rows("t", "country") == [("FR",), (country,)]


def test_json_keeps_its_empty_texts(site):
    site.write({"a.jsonl": '{"n": 0, "v": "n/a", "w": ""}\n{"n": 1, "v": 2, "w": "x"}\n'})
    job = {"source": {"files": "a.jsonl"}, "columns": {"v": {"type": "integer"}}, "target": {"table": "t"}}
    assert follow(site, job) == [None, 2]
    assert site.rows("t", "w") == [("",), ("x",)]


@pytest.mark.parametrize("origin", ["table", "path", "rule"])
def test_where_no_reading_key_reaches_the_hint_is_a_rule(site, origin):
    job = deliver(site, ["1.5", "2,5", "xn/a"], "double")
    if origin == "rule":
        job["rules"] = [{"action": "replace", "column": "v", "args": ["x", ""]}]
    elif origin == "table":
        site.create("s", {"n": "integer", "v": "text"}, enumerate(["1.5", "2,5", "n/a"]))
        job["source"] = {"table": "s"}
    else:
        records = [{"n": n, "p": {"v": v}} for n, v in enumerate([1.5, "2,5", "n/a"])]
        site.write({"a.json": json.dumps(records)})
        job["source"], job["columns"]["v"]["from"] = {"files": "a.json"}, "p.v"
    assert follow(site, job) == [1.5, 2.5, None]


def test_a_rule_quotes_a_name_that_sql_reserves(site):
    site.write({"a.csv": "order,n\n1,1\nTotal,1\n"})
    job = {"source": {"files": "a.csv"}, "columns": {"order": {"type": "integer"}}, "target": {"table": "t"}}
    result = run(site, followed(job, hint_of(site, job)), full_refresh=True)
    assert (result.loaded, result.filtered, result.rejected) == (1, 1, 0)


@pytest.mark.parametrize(
    ("datatype", "sql", "loaded"),
    [(MONEY, "v::int / 3", Decimal("0.33")), ("date", "timestamp '2026-01-31 13:05'", DAY)],
)
def test_a_result_that_is_too_exact_is_to_be_rounded_or_cast(site, datatype, sql, loaded):
    job = deliver(site, ["1"], {"type": datatype, "sql": sql})
    job["columns"]["v"]["sql"] = hint_of(site, job).split("`")[1].replace("...", sql)
    run(site, job)
    assert site.rows("t", "v") == [(loaded,)]


def test_a_guessed_double_offers_to_round_only_what_is_a_number(site):
    job = deliver(site, ["1.5"], None, {"on_change": "append"})
    run(site, job)
    deliver(site, ["1.5", "twelve"], None)
    assert "round" not in hint_of(site, job)
    deliver(site, ["1.5", "0.12345678901234567890"], None)
    result = run(site, followed(job, hint_of(site, job), "v"), full_refresh=True, force=True)
    assert (result.loaded, result.rejected) == (2, 0)


def test_a_later_look_at_the_rejects_gives_the_same_hints(site, loadstone):
    job = deliver(site, ["1.00", "1,234.50", "NA"], MONEY)
    hint = hint_of(site, job)
    assert loadstone("rejects j --json")["reasons"][0]["hint"] == hint
    loadstone("report --html r.html")
    assert "source.thousands" in (site.root / "r.html").read_text()
    (site.root / "a.csv").unlink()
    assert "source.thousands" in loadstone("rejects j").stdout


@pytest.mark.parametrize(
    ("values", "choice", "loaded"),
    [
        (["2026-01-02", "31/01/2026"], 0, [date(2026, 1, 2), DAY]),
        (["01/02/2026"], 1, [date(2026, 1, 2)]),
        (["31.01.2026 10:00", "31.01.2026"], 0, [datetime(2026, 1, 31, 10), datetime(2026, 1, 31)]),
        (["1,234.5", "7"], 0, [1234.5, 7]),
        (["1.234,5", "1.200"], 0, [1234.5, 1200]),
        (["1,234"], 0, [1234]),
        (["1,234"], 1, [1.234]),
        (["a", "Total"], 0, ["a"]),
    ],
)
def test_following_the_warning_about_a_text_column_gives_it_its_type(site, values, choice, loaded):
    job = deliver(site, values, None)
    warning = said(run(site, job))
    site.drop("t")
    assert said(run(site, followed(job, warning, "v", choice))) == ""
    assert [value for _, value in site.rows("t", "n", "v")] == loaded


@pytest.mark.parametrize(
    "values",
    [
        ["Alder"],
        ["02134"],
        ["1.5"],
        ["2023-02-29"],
        ["10.0.0.1"],
        ["1.2.10"],
        ["a1,b2"],
        ["+33 612 345 678"],
        ["31/01/2026", "01/31/2026"],
        ["31/01/2026", "soon"],
    ],
)
def test_ordinary_text_gets_no_hint(values):
    assert spelling_hint(values, Marks(".", None), tuple) is None


def test_a_text_column_gets_no_marks_that_would_lose_anothers_numbers(site):
    assert run(site, deliver(site, ["2,50"], None, w=["1.5"])).warnings == []


@pytest.mark.parametrize("stored_as", [None, "TINYINT"])
@pytest.mark.parametrize(
    "spelling", ["smallint", "bigint", MONEY, "double", "boolean", "date", "time", "timestamp", "timestamptz"]
)
def test_a_message_tells_what_was_expected(spelling, stored_as):
    datatype = parse_type(spelling)
    column = EffectiveColumn("v", datatype, "job", Column.model_validate({}), stored_as=stored_as)
    for formats in {(), ("iso", "%b %d, %Y") if datatype.is_temporal else ()}:
        message = misfit(column, formats, ReadOptions(decimal=","), has_marks=True)
        assert expected_by(message) == Expected(datatype, formats, is_narrowed=bool(stored_as))


DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %B %Y", "%a %b %d, %Y", "%Y%m%d", "%d-%b-%y"]
CLOCKS = ["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p", " %H:%M:%S.%f", " %H:%M+0200", "T%H:%M:%SZ"]
moments = st.builds(
    lambda moment, day, clock: moment.strftime(day + clock),
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(DAYS),
    st.sampled_from(CLOCKS),
)
numbers = st.from_regex(r"-?[1-9][0-9]{0,2}([,. '][0-9]{3}){0,2}([,.][0-9]{1,3})?", fullmatch=True)
columns = st.one_of(
    st.tuples(
        st.sampled_from(["date", "timestamp", "timestamptz"]), st.lists(moments, min_size=2, max_size=5)
    ),
    st.tuples(st.sampled_from(["integer", MONEY, "double"]), st.lists(numbers, min_size=2, max_size=5)),
)


@settings(max_examples=15)
@given(columns, st.integers(0, 1))
def test_any_hint_converts_its_example_as_it_says_and_keeps_what_loaded(tmp_path_factory, column, choice):
    site, (datatype, values) = Site(tmp_path_factory.mktemp("hint")), column
    job = deliver(site, values, datatype) | {"rejects": {"max_percent": 100}}
    hint = "".join(reason.hint or "" for reason in run(site, job).reasons)
    assume(hint.startswith("to read") or " is ambiguous" in hint)
    hint = hint.partition("; to keep ")[0]  # That remedy is for other values, and alters the table.
    before = dict(site.rows("t", "n", "v"))
    run(site, followed(job, hint, "v", choice), full_refresh=True)
    after = dict(site.rows("t", "n", "v"))
    promised = re.findall(r"(?:` as|: for|or for) ([^,]+?)(?: with the \w+ first)?,", hint)
    converted = after[values.index(hint.split("`")[1])]
    shown_as = parse_type(MONEY if datatype == "integer" else datatype)  # 1.000,000 is shown as 1000.000
    assert converted == as_utc(typed(promised[min(choice, "ambiguous" in hint)], shown_as), datatype)
    assert before.keys() <= after.keys()
    assert before.items() <= after.items() or "which also reads" in hint


def as_utc(value, datatype):
    return value.replace(tzinfo=UTC) if datatype == "timestamptz" and value.tzinfo is None else value
