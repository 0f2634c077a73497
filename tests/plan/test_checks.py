"""Checks, their constants and the filter become a verdict."""

import pytest

from loadstone.core.datatypes import INTEGER, parse_type
from loadstone.plan.checks import typed_constant
from loadstone.plan.model import FATAL, FILTERED, PROBLEM, Verdict
from loadstone.plan.operations import Compare, Constant, IsNull, Not, NotTrue, OneOf, present
from tests.plan.plans import TABLE, derived, failures, mistakes_of, plan_of


def number(**checks):
    return {"id": {"type": "integer", **checks}}


def test_with_nothing_to_check_only_a_malformed_record_fails():
    assert plan_of(source=TABLE).verdict == Verdict((), (), ())
    listed = derived(plan_of())["_failures"]
    assert (listed.failures, listed.problem, listed.reports_problem) == ((), PROBLEM, True)


@pytest.mark.parametrize(
    ("check", "rule", "when"),
    [
        ({"required": True}, "required", IsNull("id__text")),
        ({"min": "1"}, "range", Compare("id", "<", Constant("1", INTEGER))),
        ({"max": "1e2"}, "range", Compare("id", ">", Constant("100", INTEGER))),
        ({"accepted": ["7"]}, "accepted", Not(OneOf("id", (Constant("7", INTEGER),)))),
        ({"accepted": []}, "accepted", present("id")),
    ],
)
def test_a_column_check_fails_where_it_should(check, rule, when):
    assert failures(plan_of(columns=number(**check)))["id", rule].when == when


def test_a_range_on_text_that_nobody_typed_says_so():
    message = failures(plan_of(columns={"id": {"min": "5"}}))["id", "range"].message
    assert message == "below the min of 5; compared as text, so set `type`"


def test_a_pattern_sees_a_numbers_own_text():
    _, unmatched = failures(plan_of(columns=number(pattern="0.*")))["id", "pattern"].when.conditions
    assert unmatched.condition.value == "id__text"


def test_warn_spares_neither_a_misfit_nor_an_empty_key():
    plan = plan_of(columns=number(min="1", on_fail="warn"), target={"mode": "merge", "key": ["id"]})
    assert list(failures(plan)) == [("id", "type"), ("id", "required")]
    assert list(failures(plan, plan.verdict.warnings)) == [("id", "range")]


def test_unique_counts_only_the_rows_that_the_filter_keeps():
    plan = plan_of(columns=number(unique=True), filter="name = 'a'")
    assert derived(plan)["id__copies"].among == Compare(FILTERED, "=", 0)
    assert not plan.is_row_by_row


@pytest.mark.parametrize(
    ("sql", "is_row_by_row"),
    [("id = name", True), ("id in (select 1)", False), ("count(*) over () > 1", False)],
)
def test_a_subquery_or_window_looks_across_rows(sql, is_row_by_row):
    assert plan_of(checks={"c": sql}).is_row_by_row is is_row_by_row


def test_a_check_is_silent_where_its_input_failed_and_is_worded_alike_on_every_engine():
    found = failures(plan_of(columns=number(), checks={"c": {"spark": "id > 1", "default": "id\n  > 0"}}))
    assert Not(found["id", "type"].when) in found[None, "check"].when.conditions
    assert found[None, "check"].message == "fails the check c: id > 0"


def test_the_filter_never_hides_a_malformed_record_which_is_reported_once():
    plan = plan_of(columns=number(min="1"), filter="id > 0")
    columns = derived(plan)
    assert columns[FILTERED].branches[0] == (present(PROBLEM), 0)
    assert [columns[name].reports_problem for name in plan.verdict.failures] == [True, False]


def test_a_row_that_may_be_outside_where_is_rejected_once_for_all_targets():
    plan = plan_of(target=[{"mode": "overwrite", "where": "id = 'a'"}] * 2)
    (outside,) = derived(plan)["_failures"].failures
    assert isinstance(outside.when, NotTrue)


@pytest.mark.parametrize(("on_missing", "flags"), [("keep", ()), ("delete", (FATAL,))])
def test_an_unreadable_key_fails_a_job_that_deletes_missing_keys(on_missing, flags):
    target = {"mode": "merge", "key": ["id"], "on_missing": on_missing}
    assert plan_of(columns=number(), target=target).verdict.flags == flags


def test_each_constant_of_another_type_is_a_mistake():
    found = mistakes_of(columns=number(min="low", accepted=["1", "two"]))
    assert [message for message, _ in found] == [
        "`low` is no integer, the type of `id`",
        "`two` is no integer, the type of `id`",
    ]


@pytest.mark.parametrize(
    ("text", "datatype", "spelled"),
    [
        (" a ", "text", " a "),
        (" 1.50 ", "decimal(5,2)", "1.50"),
        ("1e300", "double", "1e+300"),
        ("Yes", "boolean", "true"),
        ("off", "boolean", "false"),
        ("31.01.2024", "date", "2024-01-31"),
        ("2024-01-31", "date", "2024-01-31"),
        ("13:45", "time", "13:45:00"),
        ("2024-01-31", "timestamp", "2024-01-31 00:00:00"),
        ("2024-01-31 00:30+01:00", "timestamptz", "2024-01-30 23:30:00+00:00"),
        ("2024-01-31 00:30", "timestamptz", "2024-01-31 00:30:00+00:00"),
    ],
)
def test_a_constant_has_one_spelling(text, datatype, spelled):
    assert typed_constant(text, parse_type(datatype), ["%d.%m.%Y"]).text == spelled


@pytest.mark.parametrize(
    ("text", "datatype"),
    [
        ("1e300", "bigint"),
        ("1e999", "double"),
        ("nan", "double"),
        ("maybe", "boolean"),
        ("2024-01-31 12:00", "date"),
        ("2024-01-31 12:00+01:00", "timestamp"),
        ("1", "variant"),
    ],
)
def test_a_constant_that_would_change_is_refused(text, datatype):
    with pytest.raises(ValueError, match=text[:3]):
        typed_constant(text, parse_type(datatype))
