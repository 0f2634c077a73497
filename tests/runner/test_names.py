import os
import sys

import pytest

from loadstone import Project, ProjectError
from tests.harness import counts

LISTED = "inherit: none\ncolumns: {id: integer, tags: text}\n"
SPLIT = "rules: [{action: split, column: tags, args: [';']}]\n"
MERGE = "target: {table: t, mode: merge, key: [id]}"


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (LISTED + "target: {table: t, mode: merge, key: idd}", "`key` names `idd`"),
        (LISTED + "target: {table: t, mode: merge, key: ID, order_by: at desc}", "`order_by` names `at`"),
        (LISTED + "target: {table: t, mode: overwrite, partition_by: day}", "`partition_by` names `day`"),
        (LISTED + "target: {table: t, mode: overwrite, where: id > low}", "`where` names `low`"),
        (LISTED + "rules: [{action: default, column: tag, args: x}]\ntarget: t", "did you mean `tags`"),
        ("checks: {enough: count(*) > 1}\ntarget: t", "`count` gathers many"),
        (SPLIT + MERGE, "a column of the element"),
        ("flatten: {explode: payload.items}\n" + MERGE, "a column of the element"),
    ],
)
def test_a_wrong_name_that_needs_no_data_stops_the_project(site, job, words):
    site.job(f"source: {{files: absent.csv}}\n{job}\n")
    with pytest.raises(ProjectError, match=words):
        Project.load(site.root)


@pytest.mark.parametrize("column", ["{from: order.items.sku}", "{sql: upper(order_items_sku)}"])
def test_a_key_may_take_the_element_under_another_name(site, column):
    site.write({"a.jsonl": '{"id": 1, "order": {"items": [{"sku": "A"}, {"sku": "B"}]}}\n'})
    site.job(
        f"source: {{files: a.jsonl}}\nflatten: {{explode: order.items}}\ncolumns: {{code: {column}}}\n"
        "target: {table: t, mode: merge, key: [id, code]}\n"
    )
    site.load()
    assert site.rows("t", "id", "code") == [(1, "A"), (1, "B")]


def test_a_sql_column_that_reads_a_later_one_is_told_so(site):
    site.write({"a.csv": "id\n1\n"})
    site.job("source: {files: a.csv}\ncolumns: {a: {sql: b}, b: {sql: id}}\ntarget: t\n")
    assert "listed before it" in site.run().message


def test_arithmetic_on_a_value_as_read_says_that_it_is_text(site):
    site.write({"a.csv": "qty\n1\n"})
    site.job("source: {files: a.csv}\ninherit: none\ncolumns: {twice: {sql: qty * 2}}\ntarget: t\n")
    assert "(jobs/j.yml:3), a name that is not converted yet is text" in site.run().message


def test_a_bound_on_an_untyped_column_says_that_it_compares_text(site):
    site.write({"a.csv": "qty\n10\n7\n"})
    site.job("source: {files: a.csv}\ninherit: none\ncolumns: {qty: {min: 5}}\ntarget: t\n")
    site.load()
    assert site.messages() == {"below the min of 5; compared as text, so set `type`": 1}


def test_a_reject_table_that_would_change_a_value_fails_the_job(site):
    site.create("t_rejects", {"qty": "integer"})
    site.write({"a.csv": "qty\n1\n1.5\n"})
    site.job("source: {files: a.csv}\ncolumns: {qty: integer}\ntarget: t\n")
    assert "main.t_rejects.qty is INTEGER" in site.run().message
    assert site.rows("t_rejects") == []


def test_a_table_may_have_the_name_of_a_python_variable(site):
    for name in ("copy", "sql"):
        site.job(f"source: {{query: select 1 as n}}\ntarget: {name}\n", name=name)
    assert [result.loaded for result in site.run_all(threads=2).values()] == [1, 1]


def test_now_is_a_timestamp_but_no_date(site):
    site.job("source: {query: select 1}\ncolumns: {seen: {type: date, sql: now()}}\ntarget: t\n")
    assert "put the column's sql in `cast(... as date)`" in site.run().message
    site.job("source: {query: select 1}\ncolumns: {seen: {type: timestamp, sql: now()}}\ntarget: t")
    assert site.load().loaded == 1


def test_ordering_by_a_column_that_the_target_lacks_says_to_list_it(site):
    site.create("t", {"id": "integer"})
    site.write({"a.csv": "id,seen\n1,2\n"})
    site.job(
        "source: {files: a.csv}\ninherit: target\ntarget: {table: t, mode: merge, key: id, order_by: seen}"
    )
    assert "list it under `columns`" in site.run().message


def test_no_job_may_write_the_ledger(site):
    site.job("source: {query: select 1 as path}\ntarget: _LOADSTONE.files\n")
    with pytest.raises(ProjectError, match="own record"):
        site.run()


def test_a_table_has_one_record_with_or_without_its_database(site):
    site.write({"a.csv": "id\n1\n"})
    statuses = []
    for table in ("t", "Warehouse.main.t", "main.t"):
        site.job(f"source: {{files: a.csv}}\ntarget: {table}\n")
        statuses.append(site.load().status)
    assert statuses == ["success", "up_to_date", "up_to_date"]
    site.job("source: {files: a.csv}\ntarget: [t, warehouse.main.t]\n")
    with pytest.raises(ProjectError, match="a target twice"):
        site.run()


@pytest.mark.parametrize(("schema", "table"), [("main", "sales.t"), ("sales", "t")])
def test_a_schema_may_have_the_name_of_its_database(site, schema, table):
    output = f"{{type: duckdb, path: sales.duckdb, schema: {schema}}}"
    site.write({"a.csv": "id\n1\n", "profiles.yml": f"site: {{outputs: {{dev: {output}}}}}"})
    site.job(f"source: {{files: a.csv}}\ntarget: {table}\n")
    site.job("source: {query: \"from {{ ref('j') }}\"}\ntarget: copy\n", name="k")
    assert [result.loaded for result in site.run_all().values()] == [1, 1]
    assert site.sql("FROM sales.sales.t") == [(1,)]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems store no such name")
def test_a_file_whose_name_is_not_utf8_fails_alone(site):
    site.write({"a.csv": "id\n1\n", os.fsdecode(b"caf\xe9.csv"): "id\n2\n"})
    site.job("source: {files: '*.csv', partial_load: true}\ntarget: t\n")
    assert "rename it" in site.load().message
    assert site.rows("t") == [(1,)]


def test_a_file_may_lack_an_inherited_column_that_the_job_names(site):
    site.write({"a.csv": "id,qty\n1,5\n"})
    site.job(f"source: {{files: '*.csv', partial_load: true}}\nchecks: {{some: qty > 0}}\n{MERGE}\n")
    site.load()
    site.write({"b.csv": "id\n1\n2\n"})
    assert "b.csv lacks qty" in site.load().warnings[0]
    assert site.rows("t") == [(1, 5), (2, None)]
    site.write({"c.csv": "qty\n7\n"})
    assert counts(site.load()) == {"read": 1, "rejected": 1}
    assert site.rejects() == [("c.csv", 2, "id:required")]
