"""A file whose rows are all rejected fails with the cause."""

import json

import pytest

from tests.cli.advice.following import followed

JOB = {"source": {"files": "*.csv"}, "columns": {"day": {"type": "date"}}, "target": {"table": "t"}}


@pytest.mark.parametrize("rejects", [{}, {"max_percent": 5}])
def test_the_message_leads_with_the_cause_and_its_hint_loads_the_file(anywhere, rejects):
    anywhere.write({"a.csv": "id,day\n1,31/01/2026\n2,01/02/2026\n"})
    anywhere.job(json.dumps(JOB | {"rejects": rejects}))
    message = anywhere.run().message
    assert message.startswith('a.csv: day: not a date like 2024-01-31 (for example "')
    assert "all of its rows were rejected (2)" in message
    assert "max_percent" not in message
    anywhere.job(json.dumps(followed(JOB, message, "day")))
    assert anywhere.load().loaded == 2


def test_each_file_has_its_own_cause_also_in_the_history(site, loadstone):
    files = {f"{n}.csv": f"id,day\n1,x{n}\n" for n in range(1, 8)}
    site.write(files | {"0.csv": "id,day\n1,2026-01-31\n", "2.csv": 'id,day\n1,"a"b\n2,"c"d\n3,x\n'})
    site.job(json.dumps(JOB | {"source": {"files": "*.csv", "partial_load": True}}))
    result = site.load()
    messages = [file.message for file in result.files]
    assert messages[0] is None
    assert (
        messages[1]
        == 'day: not a date like 2024-01-31 (for example "x1"), and all of its rows were rejected (1)'
    )
    assert messages[2].startswith("text follows a closing quote (for example ")
    assert "rejected (3, 2 of them for this); " in messages[2]
    assert messages[7].startswith("day: not a date")
    assert loadstone("history --json")["runs"][0]["message"] == result.message


def test_a_check_that_only_warns_is_not_the_cause(site):
    site.write({"a.csv": "a,b,c\n9,x,1\n9,1,x\n"})
    site.job(
        "source: {files: a.csv}\ncolumns: {a: {type: int, max: 1, on_fail: warn}, b: int, c: int}\ntarget: t"
    )
    assert site.run().message.startswith("a.csv: b: not a whole number")


def test_a_table_and_a_check_of_the_whole_row(site):
    site.job("source: {query: select 1 as n}\nchecks: {is_big: n > 5}\ntarget: t")
    assert site.run().message.startswith("the source: fails the check is_big: n > 5, and all of its rows")
