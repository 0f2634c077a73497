from datetime import date, datetime
from decimal import Decimal

import pytest
import yaml

from loadstone.core.datatypes import parse_type
from loadstone.selftest.cases import CONVERSIONS
from tests.harness import counts, typed


@pytest.mark.parametrize("verdicts", CONVERSIONS, ids=lambda verdicts: verdicts.name)
def test_conversion_table(anywhere, verdicts):
    texts = dict(enumerate([*verdicts.loads, *verdicts.rejects], start=2))
    anywhere.write({"v.csv": "n,v\n" + "".join(f'{line},"{text}"\n' for line, text in texts.items())})
    column = {"type": verdicts.type} | ({"format": verdicts.format} if verdicts.format else {})
    job = {"source": {"files": "v.csv"}, "columns": {"n": "integer", "v": column}, "target": {"table": "t"}}
    anywhere.job(yaml.safe_dump(job))
    anywhere.load()

    datatype = parse_type(verdicts.type)
    assert {texts[line]: value for line, value in anywhere.rows("t", "n", "v")} == {
        text: typed(value, datatype) for text, value in verdicts.loads.items()
    }
    assert [(texts[line], rule) for _, line, rule in anywhere.rejects()] == [
        (text, f"v:{verdicts.rule}") for text in verdicts.rejects
    ]


def test_number_marks_must_be_in_their_places(anywhere):
    anywhere.write({"a.csv": "n;v\n1;1.234,5\n2;-12\n3;1.5\n4;12.34.567,8\n5;1,2,3\n6;,5\n"})
    anywhere.job("""
        source: {files: a.csv, decimal: ",", thousands: "."}
        columns: {n: integer, v: "decimal(10,2)"}
        target: {table: t}
    """)
    anywhere.load()
    assert anywhere.rows("t") == [
        (1, Decimal("1234.5")),
        (2, -12),
        (4, Decimal("1234567.8")),
        (6, Decimal("0.5")),
    ]
    assert anywhere.rejects() == [("a.csv", 4, "v:type"), ("a.csv", 6, "v:type")]


def test_a_guessed_double_rejects_digits_that_it_would_lose(anywhere):
    anywhere.write(
        {"in/1.csv": "v\n1.5\n", "in/2.csv": "v\n0.30000000000000004\n0.1234567890123456789\n1e-400\n"}
    )
    anywhere.job("source: {files: in/*.csv}\ntarget: {table: t}\n")
    anywhere.load()
    assert anywhere.rows("t") == [(0.30000000000000004,), (1.5,)]
    assert anywhere.rejects() == [("in/2.csv", 3, "v:type"), ("in/2.csv", 4, "v:type")]


def test_formats_are_tried_in_order_and_a_date_takes_only_midnight(anywhere):
    anywhere.write({"a.csv": "v\n01/02/2026\n02/13/2026\n2026.03.04 00:00\n2026.03.04 10:00\n"})
    anywhere.job("""
        source: {files: a.csv}
        columns:
          v: {type: date, format: ["%d/%m/%Y", "%m/%d/%Y", "%Y.%m.%d %H:%M"]}
        target: {table: t}
    """)
    anywhere.load()
    assert anywhere.rows("t") == [(date(2026, 2, 1),), (date(2026, 2, 13),), (date(2026, 3, 4),)]


def test_untrimmed_text_keeps_its_spaces_and_numbers_ignore_them(anywhere):
    anywhere.write({"a.csv": "n,v,w\n 1 , a ,b \n  ,x,abc \n"})
    anywhere.job("""
        source: {files: a.csv, trim: false}
        columns: {n: integer, w: varchar(3)}
        target: {table: t}
    """)
    anywhere.load()
    assert anywhere.rows("t") == [(1, " a ", "b ")]
    assert anywhere.rejects() == [("a.csv", 3, "w:length")]


def test_a_table_is_judged_like_a_file(anywhere):
    columns = {"id": "integer", "n": "double", "at": "timestamp", "big": "decimal(30,5)", "ok": "boolean"}
    first = (1, 3, "2026-07-04 18:05:09.123456", "1234567890123456789012345.12345", "true")
    anywhere.create("src", columns, [first, (2, 2.5, None, None, None)])
    anywhere.job("source: {table: src}\ncolumns: {n: integer}\ntarget: {table: t, mode: overwrite}\n")
    assert counts(anywhere.load()) == {"read": 2, "loaded": 1, "rejected": 1}
    assert anywhere.rows("t") == [(1, 3, datetime(2026, 7, 4, 18, 5, 9, 123456), Decimal(first[3]), True)]
    assert anywhere.rejects() == [(None, None, "n:type")]
