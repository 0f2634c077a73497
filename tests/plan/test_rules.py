"""Rules rewrite, filter, split or fail, in their order."""

import pytest

from loadstone.core.datatypes import TEXT
from loadstone.plan.model import FATAL, FILTERED, Split
from loadstone.plan.operations import Clock, Constant, FirstPresent, Not, NotTrue
from loadstone.plan.rules import strftime_pattern
from tests.plan.plans import FILES, TABLE, derived, failures, mistakes_of, plan_of


def rule(action, *args, **settings):
    return {"action": action, "column": "name", "args": args, **settings}


def test_source_rules_come_first_and_each_rule_reads_the_last_ones_result():
    plan = plan_of(source=FILES | {"rules": [rule("substring", "1")]}, rules=[rule("replace", "a", "b")])
    columns = derived(plan)
    assert [step.name for step in plan.steps[:2]] == ["source_rule_1", "rule_1"]
    assert [columns[name].value for name in ("name__substring", "name__replace", "name")] == [
        "name__text",
        "name__substring",
        "name__replace",
    ]


@pytest.mark.parametrize(
    ("settings", "otherwise"),
    [({}, "name__text"), ({"else": "x"}, Constant("x", TEXT)), ({"else": None}, Constant(None, TEXT))],
)
def test_where_a_rule_does_not_apply_the_value_stays_or_takes_else(settings, otherwise):
    choice = derived(plan_of(rules=[rule("default", "$today", when="id = '1'", **settings)]))["name__default"]
    ((when, value),) = choice.branches
    assert (when.sql.names, value, choice.otherwise) == ({"id": "id__text"}, Clock("today"), otherwise)


def test_a_date_that_does_not_match_is_rejected_and_shown_as_it_was():
    plan = plan_of(rules=[rule("date_replace", "%H:%i", "%H", name="hours")])
    assert derived(plan)["name__date_replace"].args == ("%H:%M", "%H")
    assert failures(plan)["name", "rule"].message == "does not match %H:%i, the input pattern of rule `hours`"
    assert plan.columns[1].text == FirstPresent(("name__date_replace", "name__text"))


def test_an_escaped_percent_sign_starts_no_directive():
    assert strftime_pattern("%i:%s %%i %%%s") == "%M:%S %%i %%%S"


def test_skip_filters_where_it_holds_and_keep_also_where_it_is_unknown():
    plan = plan_of(source=TABLE, rules=[rule("skip", when="id = 'a'"), rule("keep", when="id = 'b'")])
    (skipped, _), (not_kept, _) = derived(plan)[FILTERED].branches
    assert skipped.sql.text == "id = 'a'"
    assert isinstance(not_kept, NotTrue)
    assert not_kept.condition.sql.text == "id = 'b'"


def test_keep_does_not_filter_a_row_that_an_earlier_rule_rejected():
    plan = plan_of(source=TABLE, rules=[rule("date_replace", "%d", "%d"), rule("keep", when="name = '01'")])
    (is_false, _), (is_unknown, _) = derived(plan)[FILTERED].branches
    assert isinstance(is_false, Not)
    assert Not(failures(plan)["name", "rule"].when) in is_unknown.conditions


def test_fail_spares_a_row_that_an_earlier_rule_skipped():
    plan = plan_of(source=TABLE, rules=[rule("skip", when="id = 'a'"), rule("fail", when="id = 'b'")])
    ((skipped, _),), ((when, message),) = derived(plan)[FILTERED].branches, derived(plan)[FATAL].branches
    assert NotTrue(skipped) in when.conditions
    assert message.text == "a row matches rule 2 of rules, whose action is `fail`"
    assert failures(plan)["name", "rule"].when == when


def test_split_gives_a_numbered_row_for_each_piece():
    plan = plan_of(rules=[rule("split", ";")])
    (split,) = (step for step in plan.steps if isinstance(step, Split))
    assert (split.value, split.separator, split.trim) == ("name__text", ";", True)
    assert (plan.positions, derived(plan)["name"].value) == ((split.position,), split.piece)


def test_the_key_of_split_rows_must_tell_the_pieces_apart():
    settings = {"rules": [rule("split", ";")], "columns": {"code": {"sql": "upper(name)"}}}
    assert len(mistakes_of(target={"mode": "merge", "key": ["id"]}, **settings)) == 1
    for key in ("name", "code"):
        assert plan_of(target={"mode": "merge", "key": ["id", key]}, **settings).key == ("id", key)


def test_a_rule_on_a_sql_column_waits_for_it():
    rules = [rule("replace", "a", "b", column="code"), rule("replace", "a", "b")]
    names = [step.name for step in plan_of(columns={"code": {"sql": "id"}}, rules=rules).steps]
    assert names[:5] == ["rule_2", "converted", "computed_code", "rule_1", "converted_code"]


def test_a_rule_that_waits_cannot_change_a_converted_column():
    found = mistakes_of(columns={"code": {"sql": "id"}}, rules=[rule("default", "x", when="code = 'a'")])
    assert found[0][0] == "this rule reads a `sql` column, which is computed after `name` is converted"


def test_a_rule_must_name_a_column():
    ((message, fix),) = mistakes_of(rules=[rule("default", "x", column="nmae")])
    assert message == "no column is named `nmae`"
    assert "name" in fix
