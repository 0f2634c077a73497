import json

import pytest
import yaml

JOB = {
    "source": {"files": "in/*.csv", "separator": ";", "decimal": ","},
    "columns": {"id": "integer", "price": {"type": "decimal(5,2)", "min": 0}},
    "target": {"table": "raw.t", "mode": "merge", "key": "id"},
    "post_sql": "select error('a hook ran')",
}


def outcomes(site, tests, **changes):
    site.job(yaml.safe_dump(JOB | changes | {"tests": tests}, sort_keys=False))
    done = site.command("test", "--json")
    found = {each.pop("test"): each for each in json.loads(done.stdout)["tests"]}
    assert done.returncode == any(not each["passed"] for each in found.values())
    return {
        name: {key: value for key, value in each.items() if value and key != "job"}
        for name, each in found.items()
    }


def test_each_test_starts_afresh_and_says_what_differs(site):
    site.write({"samples/a.csv": "id;price\n7;1\n", "loadstone.yml": "name: site\nprofile: not_there\n"})
    given, rows = "id;price\n1;1,5\n2;-1\nx;y\n", [{"ID": 1, "price": 1.5}]
    rejected = [{"line": 4}, {"line": 4, "column": "id"}, {"rule": "range"}]
    found = outcomes(
        site,
        {
            "all": {"given": given, "expect": rows, "rejected": rejected},
            "merge": {
                "given": given,
                "existing": [{"id": 1, "note": "a"}, {"id": 5}],
                "expect": [{"id": 1, "note": "a"}, {"id": 5}],
            },
            "file": {"given": "samples/a.csv", "expect": [{"id": 7}], "rejected": []},
            "none": {"given": "id;price\nx;1\n", "expect": []},
            "twice": {"given": given, "expect": rows * 2},
            "rounded": {"given": given, "expect": [{"price": 1.501}]},
            "other": {
                "given": "id;price\n1;-1\n2;2\n",
                "expect": [{"id": 3}],
                "rejected": [{"rule": "type"}],
            },
            "typo": {"given": given, "expect": [{"prize": 1}]},
            "lacking": {"given": "id\n1\n", "expect": []},
        },
    )
    assert [name for name, each in found.items() if each == {"passed": True}] == [
        "all",
        "merge",
        "file",
        "none",
    ]
    assert found["twice"] == {"missing": [{"id": "1", "price": "1.50"}]}
    assert "is no decimal(5,2)" in found["rounded"]["error"]
    assert found["other"] == {
        "missing": [{"id": "3"}],
        "unexpected": [{"id": "2"}],
        "not_rejected": [{"rule": "type"}],
        "also_rejected": [{"line": 2, "column": "price", "rule": "range", "message": "below the min of 0"}],
    }
    assert "did you mean `price`" in found["typo"]["error"]
    assert "price" in found["lacking"]["error"]
    assert not [*site.root.glob("*.duckdb"), *site.root.glob("target")]
    assert "  not expected  2\n" in site.command("test").stdout


def test_a_history_a_reference_and_a_name(site):
    test = {
        "given": {"file": "in/shop_ldn.csv", "text": "id;at;who\n1;2026-02-01;5\n2;2026-02-01;6\n"},
        "existing": [{"id": 1, "who": 4, "_valid_from": "2026-01-01"}],
        "tables": {"people": [{"who": 5}]},
        "expect": [{"who": 4, "_valid_to": "2026-02-01"}, {"who": 5, "shop": "ldn"}],
        "rejected": {"line": 3, "rule": "reference"},
    }
    found = outcomes(
        site,
        {"t": test},
        source={"files": "in/*.csv", "path_pattern": r"shop_(?P<shop>\w+)"},
        columns={"at": "date", "who": {"type": "integer", "references": "people"}},
        target={"table": "t", "mode": "history", "key": "id", "order_by": "at"},
    )
    assert found == {"t": {"passed": True}}


@pytest.mark.parametrize(
    ("source", "given"),
    [
        ({"files": "*.jsonl.gz"}, '{"doc": {"b": [1.50, "2"], "a": true}}\n'),
        (
            {"connection": "shop", "table": "a", "watermark": "doc"},
            'doc\n"{""b"": [1.5, ""2""], ""a"": true}"\n',
        ),
    ],
)
def test_other_sources_and_a_variant(site, source, given):
    tests = {
        name: {"given": given, "expect": [{"doc": {"a": True, "b": [1.5, two]}}]}
        for name, two in (("same", "2"), ("other", 2))
    }
    found = outcomes(site, tests, source=source, columns={"doc": "variant"}, target="t")
    assert [each.get("passed") for each in found.values()] == [True, None], found


def test_tests_and_descriptions_load_nothing_again(site):
    site.write({"a.csv": "id\n1\n"})
    job = "source: {files: a.csv}\ncolumns: {id: {type: integer%s}}\ntarget: {table: t, mode: overwrite}\n"
    site.job(job % "")
    site.load()
    before = site.compile()
    site.job(job % ", description: Its number" + "tests: {a: {given: a.csv, expect: []}}")
    assert (site.load().status, site.compile()) == ("up_to_date", before)


def test_a_job_may_name_the_database_of_its_output(site):
    site.job("""
        source: {files: a.csv}
        target: "{{ target.database }}.raw.t"
        tests: {one: {given: "id\\n1\\n", expect: [{id: 1}]}}
    """)
    assert site.command("test").stdout.strip() == "1 passed, 0 failed"


def test_quoted_digits_in_another_table_are_text(site):
    site.job("""
        source: {files: a.csv}
        columns: {zip: {type: text, references: zips}, n: {type: integer, references: zips}}
        target: t
        tests: {one: {given: "zip,n\\n12345,1\\n", tables: {zips: [{zip: "12345", n: 1}]}, rejected: []}}
    """)
    assert site.command("test").stdout.strip() == "1 passed, 0 failed"


def verdict(site, target, columns=None, **test):
    source = {"files": "in/*.csv"}
    (found,) = outcomes(site, {"t": test}, source=source, columns=columns or {}, target=target).values()
    return found.get("error") or bool(found.get("passed"))


@pytest.mark.parametrize(
    ("keys", "given", "says"),
    [
        ({"on_new_column": "fail"}, "id,extra\n2,x\n", "lacks the source's columns extra"),
        ({"on_new_column": "ignore"}, "id,extra\n2,x\n", "has no column `extra`"),
        ({"mode": "overwrite"}, "id,extra\n", "would empty"),
    ],
)
def test_existing_rows_meet_the_guards_of_a_run(site, keys, given, says):
    test = {"existing": [{"id": 1}], "given": given, "expect": [{}, {"extra": "x"}]}
    assert says in verdict(site, {"table": "t"} | keys, **test)


@pytest.mark.parametrize(
    ("held", "given"),
    [
        ("01067", "80331"),
        (1.5, "12"),
        (12, "1.5"),
        (12, "x"),
        (12, "007"),
        ("2026-01-01", "2026-01-02 10:00"),
    ],
)
def test_existing_rows_fix_a_guessed_type_as_an_earlier_load_does(site, held, given):
    text = f"id,v\n2,{given}\n3,\n"
    site.job("source: {files: in/*.csv}\ntarget: t")
    for name, content in (("1", f"id,v\n1,{held}\n"), ("2", text)):
        site.write({f"in/{name}.csv": content})
        site.load()
    expect = [{"id": key, "v": v if v is None else str(v)} for key, v in site.rows("t")]
    assert verdict(site, "t", existing=[{"id": 1, "v": held}], given=text, expect=expect) is True


def test_an_empty_row_is_one_of_nulls(site):
    test = {"existing": [{}], "given": "id\n1\n", "expect": [{"id": None}, {"id": 1}]}
    assert verdict(site, "t", {"id": "integer"}, **test) is True


def test_a_parent_has_the_type_of_the_column_that_references_it(site):
    columns = {"p": {"type": "decimal(5,2)", "references": "parent"}}
    test = {"tables": {"parent": [{"p": 2.5}]}, "given": "p\n2.50\n3\n", "expect": [{"p": 2.5}]}
    assert verdict(site, "t", columns, **test) is True


def test_a_history_that_inherits_its_table_has_bounds_of_its_order(site):
    site.write({"schemas/j.yml": "columns: {id: integer, at: timestamptz}"})
    test = {
        "existing": [{"id": 2, "_VALID_FROM": "2020-01-01"}],
        "given": "id,at\n1,2026-02-01 00:00Z\n",
        "expect": [{"id": 1}, {"id": 2}],
    }
    job = {"source": {"files": "*.csv"}, "columns": {}, "inherit": "target"}
    target = {"table": "t", "mode": "history", "key": "id", "order_by": "at"}
    assert outcomes(site, {"t": test}, target=target, **job) == {"t": {"passed": True}}


@pytest.mark.parametrize("keys", [{}, {"order_by": "at"}])
def test_an_existing_version_needs_no_start(site, keys):
    test = {
        "existing": [{"id": 1, "at": "2026-01-01", "city": "Oslo"}],
        "given": "id,at,city\n1,2026-02-01,Bern\n",
        "expect": [{"city": "Oslo"}, {"city": "Bern"}],
    }
    assert verdict(site, {"table": "t", "mode": "history", "key": "id"} | keys, **test) is True


def test_rejects_are_paired_in_whichever_way_fits(site):
    columns, rejected = {"qty": {"type": "integer", "min": 1}}, [{"column": "qty"}, {"rule": "range"}]
    assert verdict(site, "t", columns, given="qty\n0\nx\n1\n", rejected=rejected) is True


def test_rows_may_spell_a_column_differently_but_not_name_it_twice(site):
    given = "Order No\n1\n2\n"
    assert verdict(site, "t", given=given, expect=[{"Order No": 1}, {"order_no": 2}]) is True
    assert "twice" in verdict(site, "t", given=given, expect=[{"Order No": 1, "order_no": 2}])
