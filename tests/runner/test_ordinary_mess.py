"""Files and jobs as people write them, judged by the rows that load and the advice that is given."""

import json
import os

import pytest

from loadstone.core.errors import ProjectError
from tests.harness import counts


@pytest.fixture
def load(site):
    def load(text, job="", source=""):
        site.write({"a.csv": text})
        site.job(f"source: {{files: a.csv, {source}}}\n{job}\ntarget: t")
        return site.run()

    return load


@pytest.mark.parametrize("trim", ["true", "false"])
def test_a_file_of_one_column_gains_no_rows(site, load, trim):
    result = load('v\na\n\n"b\nc"\nd,e\nf\n\n', source=f"trim: {trim}, separator: ','")
    assert counts(result) == {"read": 4, "loaded": 3, "rejected": 1}
    assert site.rows("t") == [("a",), ("b\nc",), ("f",)]
    assert site.rejects() == [("a.csv", 6, ":malformed")]


@pytest.mark.parametrize(
    ("text", "advice", "source", "job", "rows"),
    [
        ("id,len\n,m\n1,2\n2,3\n", "offset: 1`", "offset: 1", "", 2),
        ("Shop,Main\nid,len\n1,2\n2,3\n", "header_offset: 1`", "header_offset: 1", "", 2),
        ("1,a\n2,b\n", "header: false`", "header: false", "", 2),
        ("k,n\na,1\nTotal,1\n", "{action: skip", "", "rules: {action: skip, when: k = 'Total'}", 1),
    ],
)
def test_a_row_that_is_no_record_names_its_key(site, load, text, advice, source, job, rows):
    (warning,) = load(text).warnings
    assert advice in warning
    site.drop("t")
    result = load(text, job, source)
    assert (result.loaded, result.warnings) == (rows, [])


@pytest.mark.parametrize(
    ("kind", "values", "hint"),
    [
        ("integer", "N/A", 'source.null_values: ["", "N/A"]'),
        ("integer", "Total", "totals row"),
        ("date", "01/31/2024\n31.01.2024", '"%m/%d/%Y"'),
    ],
)
def test_a_reject_hints_at_its_cause(load, kind, values, hint):
    (reason,) = load(f"v\n{values}\n", f"columns: {{v: {kind}}}").reasons
    assert hint in reason.hint


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("%d/%M/%Y", "%m the month"),
        ("%Y-%m-%d %I:%M", "has %I but no %p"),
        ("%Y-%m-%d %H:%M %p", "has %p but no %I"),
        ("%Y-%m-%d %H:%m", "reads the month twice"),
        ("%Y %j %m", "reads the month twice"),
    ],
)
def test_a_pattern_that_would_misread_is_refused(load, pattern, cause):
    for job in (
        f"columns: {{v: {{type: timestamp, format: '{pattern}'}}}}",
        f"rules: {{column: v, action: date_replace, args: ['{pattern}', '%Y']}}",
    ):
        with pytest.raises(ProjectError, match=cause):
            load("v\n1\n", job)


def test_a_replacement_needs_the_groups_that_it_names(load):
    with pytest.raises(ProjectError, match="has no group 2"):
        load("v\na\n", r"rules: {column: v, action: regexp_replace, args: ['(a)\(', '\2']}")


def test_null_in_a_rule_is_null_unless_quoted(site, load):
    rules = """rules:
- {column: a, action: default, args: [null], when: a = 'x'}
- {column: b, action: default, args: ['null'], when: b = 'x', else: null}"""
    load("a,b\nx,x\ny,y\n", rules)
    assert site.rows("t") == [("y", None), (None, "null")]


@pytest.mark.parametrize(("new", "warns"), [("null", True), ("'null'", False)])
def test_replacing_with_an_unquoted_null_warns_that_it_is_a_word(site, load, new, warns):
    result = load("a\nx\n", f"rules: {{column: a, action: replace, args: [x, {new}]}}")
    assert site.rows("t") == [("null",)]
    assert any("writes the text null, not NULL" in each for each in result.warnings) == warns


def test_a_rule_that_compares_text_with_a_number_says_to_cast(load):
    result = load("qty\n1\n", "rules: {action: keep, when: qty > 0}")
    assert result.status == "failed"
    assert "jobs/j.yml:2: a rule sees text" in result.message
    assert "try_cast(qty as double)" in result.message


def write_action(site, sources, **params):
    schema = {name: {"type": "default", "attribute": name} for name in ("id", "v")}
    params |= {"load_from": sources, "schema": schema, "load_to": {"source": "dwh/d/t"}}
    action = json.dumps({"params": params}, indent=1)
    site.write({"loadstone.yml": "name: p\nsources: {drop: in}\n", "jobs/j.json": action})


def test_each_source_of_an_action_has_its_own_reading_keys(site):
    site.write({"in/a.csv": "id,v\n1,a\n", "in/b.csv": "x:y\nV:ID\né:2\nz:3\n".encode("cp850")})
    own = {"source": "dwh/drop/b.csv", "separator": ":", "header_offset": "1", "encoding": "cp850"}
    write_action(site, [{"source": "dwh/drop/a.csv"}, own | {"limit": 1}])
    site.load()
    assert site.rows("d.t") == [("1", "a"), ("2", "é")]
    write_action(site, [{"source": "dwh/drop/a.csv", "encoding": "utf-8"}, own | {"encoding": "nope"}])
    with pytest.raises(ProjectError, match='"encoding": "nope"'):
        site.run()


def test_a_perimeter_may_list_the_addresses_of_its_values(site):
    site.write({"in/a.csv": "id,v\n1,a\n2,b\n3,c\n"})
    site.create("d.s", {"k": "integer", "m": "integer"}, [(1, 3)])
    perimeter = {"type": "dwh_attributes", "var_name": "id", "values": ["dwh/d/s/k", "dwh/d/s/m"]}
    write_action(site, {"source": "dwh/drop/a.csv"}, perimeter=perimeter)
    site.load()
    assert site.rows("d.t") == [("1", "a"), ("3", "c")]


def test_accented_paths_load_under_an_ascii_locale(site):
    site.write({"année/é.csv": "prénom\nZoë\n"})
    site.job("source: {files: année/*.csv}\ntarget: t")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = site.command("run", env=os.environ | locale)
    assert done.returncode == 0, done.stderr
    assert site.rows("t") == [("Zoë",)]
