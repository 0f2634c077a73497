"""What a Load action is refused for, and where the message points."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadstone.core.errors import ProjectError
from loadstone.model.output import Output
from loadstone.project.build import build_job
from loadstone.project.ovhcloud.action import lower_action

FILE = {"source": "dwh/drop/a.csv"}
PARAMS = {
    "load_from": FILE,
    "schema": {"a": {"type": "default", "attribute": "a"}},
    "load_to": {"source": "dwh/d/t"},
}


def build(text):
    action = lower_action(text, "jobs/j.json", {"drop": "inbox"})
    return build_job(
        "j",
        action.data,
        action.origin,
        output=Output("dev", "duckdb", "main"),
        sql_dialect=action.sql_dialect,
        warnings=action.warnings,
    )


def action(top=None, **params):
    return json.dumps({**(top or {}), "params": PARAMS | params}, indent=1)


def rules(**keys):
    return {
        "rules": [
            {"attribute_name": "a", "action": "substr", "action_value": 1},
            {"attribute_name": "a", **keys},
        ]
    }


@pytest.mark.parametrize(
    ("params", "line", "says"),
    [
        ({"joins": [{"table": "x"}]}, '"joins"', "`joins` would change the rows"),
        ({"scale": ["a"]}, '"scale"', "`scale` would change the rows"),
        ({"load_from": FILE | {"condition": "a > 1"}}, '"condition"', "`load_from.condition` would change"),
        ({"load_from": FILE | {"seperator": ";"}}, '"seperator"', "did you mean `separator`?"),
        ({"load_from": FILE | {"header_offset": -1}}, '"header_offset"', "cannot be `-1`"),
        ({"load_from": {"source": "dwh/d/s", "limit": 3}}, '"limit"', "`limit` is for files"),
        ({"load_from": {"source": "a.csv"}}, '"source"', "write dwh/<database>/<name>"),
        ({"load_from": {"source": "dwh/other/a.csv"}}, '"source"', "sources: {other: <folder>}"),
        ({"load_from": [FILE, {"source": "dwh/d/s"}]}, '"load_from"', "mixes the file `inbox/a.csv`"),
        ({"load_from": [FILE, FILE | {"offset": 1}]}, '"offset"', "the sources differ in `offset`"),
        ({"load_to": None}, '"load_to"', "`load_to` is missing"),
        ({"load_to": [{"source": "dwh/d/t"}, {"source": "dwh/d/T"}]}, "dwh/d/T", "is a target twice"),
        ({"schema": {}}, '"schema"', "maps no attribute"),
        ({"schema": {"a": {"type": "sqll"}}}, '"type"', "did you mean `sql`?"),
        ({"schema": {"a": {"type": "sql", "sql": "CONCAT(a"}}}, "CONCAT", "does not parse"),
        ({"schema": {"a": {"attribute": "a", "operation": "SUM"}}}, "SUM", "needs a table as the source"),
        ({"schema": {"a": {"attribute": "a", "operation": "DISTINCT"}}}, "DISTINCT", "cannot be `DISTINCT`"),
        (rules(action="explode"), "explode", "cannot be `explode`"),
        (rules(action="date_replace", action_values=["%Q", "%Y"]), "action_values", "`%Q`"),
        (rules(condition="BETWEEN", condition_values=[1]), "condition_values", "takes 2"),
        (rules(condition="REGEXP", condition_value="("), "condition_value", "is no regular expression"),
        (rules(action="skip", condition_value="x"), "condition_value", "needs a `condition`"),
        ({"perimeter": {"active": True, "type": "workflow/dates"}}, "workflow", "of type `workflow/dates`"),
        ({"perimeter": {"type": "predefined_set", "var_name": "a", "values": []}}, '"values"', "is empty"),
    ],
)
def test_a_mistake_points_at_its_line(params, line, says):
    with pytest.raises(ProjectError) as caught:
        build(text := action(**params))
    (only,) = caught.value.diagnostics
    assert says in str(only)
    assert line in only.place.excerpt
    assert text.splitlines()[only.place.line - 1] == only.place.excerpt


def test_later_mistakes_find_their_lines():
    perimeter = {"type": "predefined_set", "var_name": "a", "values": ["x"]}
    source_rules = [{"action": "keep"}, {"attribute_name": "a", "condition": "IS INT"}]
    job = build(
        action(
            load_from=FILE | {"source_rules": source_rules},
            schema={"a": {"type": "sql", "sql": "1 + 1"}},
            perimeter=perimeter,
        )
    )
    assert "1 + 1" in job.place("columns", "a", "sql").excerpt
    assert "var_name" in job.place("source", "rules", 0, "when").excerpt
    assert "IS INT" in job.place("source", "rules", 1, "when").excerpt
    assert "dwh/d/t" in job.place("target", 0, "table").excerpt


def test_keys_that_change_no_row_give_one_warning():
    top = {"display_name": "x", "environment": {"params": {"perimeter": {"active": False, "type": "other"}}}}
    job = build(action(top, segmentation={"active": True, "type": "lines"}, joins=[], colour="red"))
    assert job.warnings == (
        "these keys of jobs/j.json are ignored: `display_name`, `colour`, `segmentation`",
    )


@pytest.mark.parametrize("text", ["{}", "[1]", '"params"', '{"other": {"params": 1}}'])
def test_other_json_is_no_action(text):
    assert lower_action(text, "jobs/j.json", {}) is None


def test_a_mistake_on_one_long_line_shows_its_surroundings():
    with pytest.raises(ProjectError, match=r'1 \| \.\.\..*"joins"'):
        build(json.dumps({"notes": "x" * 500, "params": PARAMS | {"joins": [1]}}))


WHOLE = PARAMS | {
    "load_from": [FILE | {"decimal": ",", "source_rules": [{"attribute_name": "a", "action": "ceil"}]}],
    "schema": {"a": {"type": "sql", "sql": "a + 1"}, "b": {"attribute": "b", "operation": "SELECT"}},
    "rules": [
        {"attribute_name": "a", "action": "mul", "action_values": ["a", 2], "else_value": 0}
        | {"condition": "IN", "condition_values": ["1"]}
    ],
    "perimeter": {"active": True, "type": "dwh_attributes", "var_name": "a", "values": "dwh/d/r/a"},
}
ODD_VALUES = [
    None,
    True,
    0,
    1e300,
    "",
    " ",
    "`",
    "a(",
    "1e999",
    "\\",
    "SUM",
    "dwh/d/s",
    [],
    [[]],
    [None],
    {"x": {}},
]


@settings(max_examples=300)
@given(st.data())
def test_any_damage_gives_a_job_or_a_placed_mistake(data):
    params = node = json.loads(json.dumps(WHOLE))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 4)) == 4:
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from(ODD_VALUES))
    try:
        places = [build(json.dumps({"params": params}, indent=1)).place("target", 0)]
    except ProjectError as error:
        places = [each.place for each in error.diagnostics]
    assert places
    assert all(place.line for place in places)
