"""From a landed text to a converted value, and what users' SQL reads on the way."""

import pytest

from loadstone.core.datatypes import DATE, INTEGER, ISO, TEXT
from loadstone.plan.operations import AllOf, Constant, Convert, IsNull, Not, PlainNumber, Trim, present
from loadstone.schema.model import SourceColumn
from tests.plan.plans import FILES, TABLE, derived, failures, mistakes_of, plan_of

NUMBER = {"id": {"type": "integer"}}


def test_a_value_fails_where_it_had_a_text_and_has_no_conversion():
    plan = plan_of(columns=NUMBER)
    assert derived(plan)["id"] == Convert("id__text", INTEGER)
    assert list(failures(plan)) == [("id", "type")]
    assert failures(plan)["id", "type"].when == AllOf((present("id__text"), IsNull("id")))


@pytest.mark.parametrize(
    ("column", "rule", "message"),
    [
        ({"type": "integer"}, "type", "not a whole number that fits integer"),
        ({"type": "decimal(5,2)"}, "type", "not a number that fits decimal(5,2) without rounding"),
        ({"type": "varchar(3)"}, "length", "longer than 3 characters"),
        ({"type": "date", "format": ["%d.%m.%Y"]}, "type", "not a date in the format %d.%m.%Y"),
    ],
)
def test_a_misfit_says_what_was_expected(column, rule, message):
    assert failures(plan_of(columns={"id": column}))["id", rule].message == message


def test_a_bad_row_keeps_a_second_text_only_where_conversion_may_change_it():
    assert [column.text for column in plan_of(columns=NUMBER).columns] == ["id__text", None]


@pytest.mark.parametrize("source", [TABLE, FILES | {"trim": False}])
def test_a_number_is_trimmed_where_no_reader_did_that(source):
    columns = derived(plan_of(source=source, columns=NUMBER))
    assert columns[columns["id"].value] == Trim("id__text")
    assert columns["name"].value == "name__text"


def test_the_sources_marks_apply_to_its_numbers_and_not_to_constants():
    constant = {"rate": {"type": "double", "value": "1.5"}}
    columns = derived(plan_of(source=FILES | {"decimal": ",", "thousands": "."}, columns=NUMBER | constant))
    assert [each for each in columns.values() if isinstance(each, PlainNumber)] == [
        PlainNumber("id__text", ",", ".")
    ]
    assert columns["rate__constant"] == Constant("1.5", TEXT)


def test_a_typed_date_converts_whatever_the_format_says():
    plan = plan_of(has=[SourceColumn("day", "day", DATE)], columns={"day": {"format": ["%d.%m.%Y"]}})
    assert derived(plan)["day"].formats == ("%d.%m.%Y", ISO)


def test_only_a_date_or_time_has_a_format():
    assert (
        mistakes_of(columns={"id": {"format": ["%Y"]}})[0][0] == "`id` has a `format`, but its type is text"
    )


def test_sql_columns_share_a_step_until_one_reads_another():
    plan = plan_of(columns={"a": {"sql": "id"}, "b": {"sql": "name"}, "c": {"sql": "a || b"}})
    steps = [list(step.columns) for step in plan.steps if step.name.startswith("computed")]
    assert steps == [["a__result", "b__result"], ["c__result"]]


def test_a_sql_column_cannot_read_a_later_one():
    assert mistakes_of(columns={"a": {"sql": "b"}, "b": {"sql": "id"}})[0][0] == "`b` is not computed yet"


def test_a_sql_column_does_not_report_the_failure_of_its_input_again():
    found = failures(plan_of(columns=NUMBER | {"twice": {"type": "integer", "sql": "id * 2"}}))
    assert Not(found["id", "type"].when) in found["twice", "type"].when.conditions


def test_a_rule_reads_a_typed_column_in_its_own_type():
    has, rules = [SourceColumn("id", "id", INTEGER)], [{"action": "skip", "when": "id > 1"}]
    table, file = plan_of(has=has, source=TABLE, rules=rules), plan_of(has=has, rules=rules)
    assert table.landing.typed == {"id": "id__source"}
    assert file.landing.typed == {}
    assert derived(file)["id__source"] == Convert("id__text", INTEGER)
