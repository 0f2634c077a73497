"""One job file loads each table of the metadata."""

import json

import pytest

from loadstone.core.errors import ProjectError
from tests.harness import counts


@pytest.fixture
def load(site):
    def load(key, rows, more="", target=""):
        types = {"A": "NUMBER(2)", "B": "VARCHAR2(3 BYTE)", "Full Name": "CLOB"}
        metadata = [
            {"tableName": "t", "columnName": name, "physicalDataType": physical, "isPK": name in key}
            for name, physical in types.items()
        ]
        site.write({"meta/t.json": json.dumps(metadata), "t.csv": "a,b,full name,extra\n" + rows})
        site.job(
            "for_each: {metadata: meta}\nsource: {files: '{{ table }}.csv'}\n"
            f"target: {{table: '{{{{ table }}}}', {target}}}\n{more}"
        )
        return site.load()

    return load


def test_the_metadata_gives_the_columns_and_a_required_unique_key(site, load):
    result = load(["A"], "1,x,p,_\n1,y,p,_\n,x,p,_\n100,x,p,_\n2,éé,p,_\n3,é,q,_\n")
    assert result.job == "j.t"
    assert list(site.types("t")) == ["a", "b", "full_name"]
    assert site.rows("t") == [(3, "é", "q")]
    rules = [rules for _, _, rules in site.rejects()]
    assert rules == ["a:unique", "a:unique", "a:required", "a:type", "b:length"]


@pytest.mark.parametrize("target", ["", "mode: overwrite"])
def test_a_key_of_several_columns_is_unique_together(site, load, target):
    load(["A", "B"], "1,x,p,_\n1,y,p,_\n2,x,p,_\n3,x,p,_\n3,x,q,_\n4,,p,_\n", target=target)
    assert site.rows("t", "a", "b") == [(1, "x"), (1, "y"), (2, "x")]
    assert [rules for _, _, rules in site.rejects()] == [":duplicate_key", ":duplicate_key", "b:required"]


@pytest.mark.parametrize("target", ["mode: merge", "mode: insert_new", "mode: merge, key: a"])
def test_a_merge_takes_the_key(site, load, target):
    result = load(["A"], "1,x,old,_\n1,x,new,_\n", target=target)
    assert counts(result) == {"read": 2, "loaded": 1, "superseded": 1}
    assert site.rows("t") == [(1, "x", "new")]


def test_the_jobs_own_columns_refine_and_add(site, load):
    own = "columns: {origin: {value: vendor}, a: {max: 5}, b: text, full_name: {from: extra}}"
    load([], "1,longer,p,e\n9,x,p,e\n", own)
    assert site.rows("t") == [(1, "longer", "e", "vendor")]
    assert site.rejects() == [("t.csv", 3, "a:range")]


def test_a_mistake_in_the_jobs_own_columns_keeps_its_line(site):
    site.write({"m.json": '{"tableName": "t", "columnName": "A", "physicalDataType": "DATE"}'})
    site.job(
        "for_each: {metadata: m.json}\nsource: {files: t.csv}\ntarget: t\ncolumns:\n  a: {requird: true}"
    )
    with pytest.raises(ProjectError, match="yml:5: unknown key `requird`"):
        site.run()


def test_the_key_of_the_metadata_comes_before_a_default_one(site, load):
    site.write({"loadstone.yml": "name: site\ndefaults: {target: {mode: merge, key: [a]}}"})
    assert load(["A", "B"], "1,x,,\n1,y,,\n").loaded == 2
