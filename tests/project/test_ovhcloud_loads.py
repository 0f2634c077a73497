"""OVHcloud Load actions, judged by the rows that they load."""

import json
import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from loadstone.core.errors import ProjectError
from tests.harness import counts


def copy(attribute, **more):
    return {"type": "default", "attribute": attribute, **more}


def sql(text):
    return {"type": "sql", "sql": text}


def rule(column, action=None, *values, **more):
    return {"attribute_name": column, "action": action, "action_values": values, **more}


@pytest.fixture
def act(site):
    """Runs an action on a CSV file's text, or else on the table `d.s`, into `d.t`."""

    def act(schema, csv=None, *, reading=None, top=None, **params):
        source = {"source": "dwh/d/s" if csv is None else "dwh/drop/s.csv", **(reading or {})}
        schema = {name: copy(name) for name in schema.split()} if isinstance(schema, str) else schema
        params = {"load_from": source, "schema": schema, "load_to": {"source": "dwh/d/t"}, **params}
        site.write(
            {
                "loadstone.yml": "name: p\nsources: {drop: in}\n",
                "in/s.csv": csv or "",
                "jobs/j.json": json.dumps({"params": params, **(top or {})}),
            }
        )
        return site.run()

    return act


@pytest.fixture
def loaded(site, act):
    def loaded(*arguments, **options):
        result = act(*arguments, **options)
        assert result.status != "failed", result.message
        return site.rows("d.t")

    return loaded


def table(site, query, name="s"):
    site.sql(f"CREATE SCHEMA IF NOT EXISTS d; CREATE TABLE d.{name} AS {query}")


def test_sql_means_the_sources_attribute_where_names_are_swapped(loaded):
    schema = {"a": copy("b"), "b": sql("UPPER(a)"), "c": sql('CONCAT(s.a, "-", `s.csv`.b)')}
    assert loaded(schema, "a,b\nx,y\n") == [("y", "X", "x-y")]


def test_types_are_the_destinations(site, act):
    table(site, "SELECT 1 AS a, DATE '2020-01-01' AS b, 'x' AS c LIMIT 0", "t")
    result = act("a b", "a,b,other\n1,2024-02-29,x\n1.5,2024-02-29,x\n")
    assert counts(result) == {"read": 2, "loaded": 1, "rejected": 1}
    assert site.rows("d.t") == [(1, date(2024, 2, 29), None)]


def test_sources_are_stacked_by_name_into_each_destination(site, loaded):
    table(site, "SELECT 1 AS a, 'x' AS b")
    table(site, "SELECT 'y' AS b, 2 AS a", "other")
    rows = loaded(
        {"a": copy("a"), "b": sql("UPPER(o.b)"), "n": {"type": "replace", "value": 1.50}},
        load_from=[{"source": "dwh/d/s", "force_utf8": True}, {"source": "dwh/d/other o"}],
        load_to=[{"source": "dwh/d/t"}, {"source": "dwh/d/u"}],
    )
    assert rows == site.rows("d.u") == [("1", "X", "1.5"), ("2", "Y", "1.5")]


def test_file_options(loaded):
    reading = {
        "separator": "|",
        "header_offset": 1,
        "offset": 1,
        "limit": 1,
        "escapechar": "\\",
        "encoding": "",
    }
    assert loaded("a", 'title\na|b\nunits\n"x\\"y"|1\nz|2\n', reading=reading) == [('x"y',)]


FORMULAS = {
    'CONCAT("x", n, empty)': None,
    "CONCAT(n, n)": "77",
    "CONCAT_WS('-', n, empty, word)": "7-Leek",
    "n / 2": "3.5",
    "n / 0": None,
    "n * 2 + 1": "15",
    "ROUND(n / 3, 2)": "2.33",
    'IF(n > 10, "big", "small")': "small",
    "n > 5": "1",
    "IFNULL(empty, 'none')": "none",
    "COALESCE(n, 0) + 1": "8",
    "LPAD(n, 3, '0')": "007",
    "DATE_FORMAT(day, '%d/%m/%Y %H:%i')": "29/02/2024 00:00",
    "DATEDIFF(day, '2024-02-01')": "28",
    "DATE(DATE_ADD(day, INTERVAL 1 DAY))": "2024-03-01",
    "WEEKDAY(day)": "3",
    "YEAR(NOW()) > 2000": "1",
    "LEFT(day, 4)": "2024",
    "IF(word REGEXP 'e{2}', 'y', 'n')": "y",
    "CAST(word AS CHAR)": "Leek",
    "SUBSTRING_INDEX(day, '-', 2)": "2024-02",
    "SUBSTRING_INDEX(word, 'e', -1)": "k",
    r"CONCAT('it\'s {{ x }} \\', word)": "it's {{ x }} \\Leek",
}


@pytest.mark.parametrize("csv", [None, "n,word,day,empty\n7,Leek,2024-02-29,\n"], ids=["table", "file"])
def test_sql_has_mysqls_meaning(site, loaded, csv):
    table(site, "SELECT 7 AS n, 'Leek' AS word, DATE '2024-02-29' AS day, NULL::INT AS empty")
    (row,) = loaded({f"c{n}": sql(text) for n, text in enumerate(FORMULAS)}, csv)
    assert dict(zip(FORMULAS, row, strict=True)) == FORMULAS


def matching(loaded, csv, conditions):
    """For each condition, the ids of the rows that meet it."""
    schema = {"id": copy("id"), "v": copy("v")} | {f"v{n}": copy("v") for n in range(len(conditions))}
    rules = [
        rule(f"v{n}", "default", "yes", condition=name, condition_values=values, else_value="no")
        for n, (name, values, _) in enumerate(conditions)
    ]
    rows = loaded(schema, csv, rules=rules)
    return [
        (name, values, "".join(row[0] for row in rows if row[n + 2] == "yes"))
        for n, (name, values, _) in enumerate(conditions)
    ]


def test_conditions_on_a_files_text(loaded):
    csv = "id,v\na,9\nb,10\nc,10.50\nd,o'x\\\ne,\nf,2024-02-29\ng,nan\nh,010\n"
    conditions = [
        ("EQUAL", ["10"], "b"),
        ("EQUAL", [10.5], "c"),
        ("equal", ["o'x\\"], "d"),
        ("EQUAL", [""], "e"),
        ("NOT EQUAL", ["10"], "acdefgh"),
        ("IN", ["9", "nan", 10], "abgh"),
        ("NOT_IN", ["9", "10"], "cdefgh"),
        ("LT", ["10"], "a"),
        ("LTE", [10], "abh"),
        ("GT", ["10"], "c"),
        ("GTE", ["2024-01-01"], "f"),
        ("GT", ["n"], "dg"),
        ("BETWEEN", ["9", "10.2"], "abh"),
        ("NOT BETWEEN", [9, 10], "cdefg"),
        ("REGEXP", [r"\.\d"], "c"),
        ("NOT REGEXP", ["^[0-9]"], "deg"),
        ("IS NULL", [], "e"),
        ("IS NOT NULL", [], "abcdfgh"),
        ("IS INT", [], "abh"),
        ("IS NOT INT", [], "cdefg"),
        ("IS DEC", [], "abch"),
        ("IS NUM", [], "abch"),
        ("IS DATE", [], "f"),
        ("OR", ["id", "v"], "abcdefgh"),
        ("AND", ["id", "v"], "abcdfgh"),
    ]
    assert matching(loaded, csv, conditions) == conditions


@pytest.mark.parametrize(
    ("values", "conditions"),
    [
        (
            "9.00, 10.00",
            [("EQUAL", ["10"], "b"), ("LT", ["10"], "a"), ("IS INT", [], "ab"), ("IN", ["x"], "")],
        ),
        ("'010', '10'", [("EQUAL", ["10"], "b"), ("EQUAL", ["010"], "a")]),
        ("9007199254740992, 9007199254740993", [("EQUAL", [9007199254740993], "b")]),
        ("TIMESTAMP '2024-01-01', TIMESTAMP '2024-01-01 10:00:00'", [("EQUAL", ["2024-01-01"], "a")]),
        ("true, false", [("EQUAL", [False], "b")]),
    ],
)
def test_conditions_on_a_tables_types(site, loaded, values, conditions):
    table(site, f"SELECT UNNEST(['a', 'b']) AS id, UNNEST([{values}]) AS v")
    assert matching(loaded, None, conditions) == conditions


COMPUTATIONS = [
    ("add", ["year", 1], "2016"),
    ("sub", ["kelvin", 273.15], "6.85"),
    ("sub", [100, "price", "0.01"], "80"),
    ("mul", ["price", 3], "59.97"),
    ("mul", ["price", "price", "year"], "805194.2015"),
    ("mul", ["year", 0], "0"),
    ("mul", ["year", 2**-12], "0.491943359375"),
    ("div", ["kelvin", 16], "17.5"),
    ("div", ["kelvin", 2, 7], "20"),
    ("mod", ["year", 4], "3"),
    ("add", ["big", 1], "9007199254740994"),
    ("add", ["fine", 0], "0.123456789012"),
    ("add", ["year", "empty"], None),
    ("add", [5], "2020"),
    ("ceil", ["price"], "20"),
    ("floor", [], "2015"),
    ("concat", ["year", " - ", "empty", "x", 1, "price"], "2015 - x119.99"),
]


@pytest.mark.parametrize("from_file", [True, False])
def test_arithmetic_and_concat(site, loaded, from_file):
    names, values = "year,kelvin,price,big,fine,empty", "2015,280,19.99,9007199254740993,0.123456789012,"
    table(site, f"FROM (VALUES ({values} NULL::INT)) AS v({names})")
    (row,) = loaded(
        {f"c{n}": copy("year") for n in range(len(COMPUTATIONS))},
        f"{names}\n{values}\n" if from_file else None,
        rules=[rule(f"c{n}", action, *values) for n, (action, values, _) in enumerate(COMPUTATIONS)],
    )
    assert list(row) == [result for _, _, result in COMPUTATIONS]


@pytest.mark.parametrize("key", ["rules", "source_rules"])
def test_what_cannot_be_computed_is_rejected(site, loaded, key):
    positive = rule("a", "keep", condition="GT", condition_value=0)
    rules = [rule("a", "div", 100, "a"), positive, rule("a", "substr", 0, 2), rule("a", "concat", "<", "a")]
    assert loaded("a", "a,b\n4,\nabc,\n0,\nnan,\n1_0,\n1e999x,\n", **{key: rules}) == [("<25",)]
    assert [line for _, line, _ in site.rejects("d.t_rejects")] == [3, 4, 5, 6, 7]
    assert ("cannot compute div of 100, abc",) in site.rows("d.t_rejects", "a")


def test_arithmetic_under_a_condition_leaves_other_rows_alone(loaded):
    rules = [rule("a", "add", "a", 1, condition="IS NUM")]
    assert loaded("a", "a\n1\nabc\n", rules=rules) == [("2",), ("abc",)]


def test_arithmetic_reads_decimal_commas(site, loaded):
    table(site, "SELECT 1::DECIMAL(8, 2) AS a LIMIT 0", "t")
    reading = {"separator": ";", "decimal": ",", "thousands": "."}
    rows = loaded("a", "a;b\n1.000,25;\n1.5;\n", reading=reading, rules=[rule("a", "mul", "a", 2)])
    assert rows == [(Decimal("2000.50"),)]


def test_rules_run_in_order_around_sql_mappings(loaded):
    schema = {"name": sql("UPPER(name)"), "label": copy("first"), "tag": copy("tags")}
    source_rules = [rule("first", "concat", "first", " ", "last"), rule("name", "replace", "-", "")]
    rules = [
        {"attribute_name": "name", "condition": "NOT EQUAL", "condition_value": "DROP"},
        rule("label", "concat", "label", ":", "name"),
        rule("label", "default", "off", active=False),
        rule("tag", "disaggregate", ";"),
    ]
    csv = "name,first,last,tags\na-b,Ada,King,x;y\ndrop,B,C,z\n"
    rows = loaded(schema, csv, reading={"source_rules": source_rules}, rules=rules)
    assert rows == [("AB", "Ada King:AB", "x"), ("AB", "Ada King:AB", "y")]


def test_a_rule_with_no_action_or_condition_sets_a_value(loaded):
    rules = [{"attribute_name": "a", "action_value": "x"}, rule("b", "default") | {"action_values": None}]
    assert loaded("a b", "a,b\n1,2\n", rules=rules) == [("x", None)]


@pytest.mark.parametrize("action", ["action_error", "stop_workflow"])
def test_a_stopping_rule_fails_the_job(act, action):
    result = act("a", "a\n1\n2\n", rules=[rule("a", action, condition="GT", condition_value=1, name="big")])
    assert result.status == "failed"
    assert "rule `big`" in result.message


def test_perimeter_and_segmentation_filter_the_sources_rows(site, act):
    table(site, "SELECT UNNEST([1, 2]) AS n", "allowed")
    perimeter = {"active": True, "type": "predefined_set", "var_name": "a", "values": ["x", "y"]}
    segmentation = {"active": True, "type": "dwh_attributes", "var_name": "n", "values": "dwh/d/allowed/n"}
    result = act(
        {"a": copy("n")},
        "a,n\nx,1\nz,2\ny,3\n,1\n",
        perimeter=perimeter,
        top={"environment": {"params": {"segmentation": segmentation}}},
    )
    assert counts(result) == {"read": 4, "loaded": 1, "filtered": 3}
    assert site.rows("d.t") == [("1",)]


def test_a_perimeter_may_use_formulas(site, loaded):
    table(site, "SELECT UNNEST([TIMESTAMP '2024-01-01 10:00:00', TIMESTAMP '2024-01-02']) AS seen")
    table(site, "SELECT TIMESTAMP '2024-01-01 23:00:00' AS made", "days")
    perimeter = {"type": "dwh_attributes", "var_name": "DATE(seen)", "values": "dwh/d/days/DATE(made)"}
    assert loaded("seen", perimeter=perimeter) == [("2024-01-01 10:00:00",)]


def test_operations_group_the_source(site, loaded):
    table(site, "FROM (VALUES ('a', 1, 0), ('a', 2, 0), ('b', 5, 0), ('b', 9, 1)) AS v(\"order\", n, old)")
    table(site, "SELECT 0 AS old, 3 AS n, 'a' AS \"order\"", "more")
    schema = {
        "n": copy("order"),
        "order": copy("n", operation="SUM"),
        "mean": copy("n", operation="avg"),
        "rows": copy("*", operation="COUNT"),
        "spread": sql("MAX(s.n) - MIN(n)"),
        "tag": {"type": "replace", "value": "x"},
    }
    rows = loaded(
        schema,
        load_from=[{"source": "dwh/d/s"}, {"source": "dwh/d/more"}],
        perimeter={"type": "predefined_set", "var_name": "old", "values": [0]},
        rules=[rule("order", "add", "order", 10)],
    )
    assert rows == [("a", "16", "2.0", "3", "2", "x"), ("b", "15", "5.0", "1", "0", "x")]


def test_an_unknown_attribute_is_pointed_at(site):
    schema = {"a": copy("a"), "b": sql("UPPER(b)")}
    params = {"load_from": {"source": "dwh/drop/s.csv"}, "load_to": {"source": "dwh/d/t"}, "schema": schema}
    text = json.dumps({"params": params}, indent=1)
    site.write({"loadstone.yml": "name: p\nsources: {drop: .}\n", "s.csv": "a\n1\n", "jobs/j.json": text})
    line = text[: text.index("UPPER")].count("\n") + 1
    with pytest.raises(ProjectError, match=f"jobs/j.json:{line}: the source has no column `b`"):
        site.compile()


def test_the_manuals_example(site):
    manual = (Path(__file__).parents[2] / "docs/reference/ovhcloud.md").read_text("utf-8")
    project, action = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)
    site.write(
        {"loadstone.yml": project, "jobs/j.json": action, "inbox/weather.csv": "town;kelvin\nLyon;280\n"}
    )
    site.load()
    assert site.rows("data_prim.weather") == [("LYON", "6.85", "station")]
