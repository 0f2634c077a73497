"""Users' SQL gives the same values on every engine, and the same verdict where it divides by zero."""

import json
import re
from datetime import date

import pytest

from loadstone.core.names import TableName
from loadstone.selftest.expressions import ExpressionSql, faults_in

# The rows that the emulator cannot run: it has no ARRAY_SIZE of a variant, and no time zones.
NOT_EMULATED = r"string_split\(.*\[[-j]|len\(string_split|at time zone"
pytestmark = pytest.mark.only_on("duckdb", "spark", "fakesnow", "postgres", "given")


def test_the_table_of_expressions(anywhere, request):
    is_emulated = request.node.callspec.params["engine"] == "fakesnow"
    with anywhere.session() as session:
        sql = ExpressionSql(session.dialect, TableName((anywhere.name + "_sql", "inputs")))
        session.execute_all(sql.fill())
        rows = [row for row in sql.rows() if not (is_emulated and re.search(NOT_EMULATED, row.sql))]
        assert len(rows) > 350
        assert list(faults_in(session, sql, rows)) == []


def test_a_zero_divisor_rejects_its_row_unless_the_sql_allows_for_it(anywhere):
    lines = ["id,a,b,c,d,e", "1,7,2,2,2,2", "2,7,0,2,2,2", "3,7,2,0,2,2", "4,7,2,2,0,2", "5,7,2,2,2,0"]
    anywhere.write({"a.csv": "\n".join([*lines, "6,,0,0,2,0\n"])})
    anywhere.job("""
        source: {files: a.csv}
        columns:
          id: integer
          a: integer
          b: integer
          c: integer
          d: integer
          e: {type: integer, check: a % e < 9}
          share: {type: double, sql: a / b}
          whole: {type: text, sql: a // c}
          allowed: {type: double, sql: "a / nullif(id - 1, 0)"}
          guarded: {type: integer, sql: "case when id = 1 then null else a // (id - 1) end"}
        filter: id = 1 or 10 / ((id - 1) * d) > 0
        target: t
    """)
    anywhere.load()
    assert anywhere.rows("t", "id", "share", "whole", "allowed", "guarded") == [
        (1, 3.5, "3", None, None),
        (6, None, None, None, None),
    ]
    assert [reject[1:] for reject in anywhere.rejects()] == [
        (3, "share:type"),
        (4, "whole:type"),
        (5, ":check"),
        (6, "e:check"),
    ]
    assert anywhere.messages() == {"divides by zero": 4}


def test_a_query_is_translated_by_the_types_of_its_tables(anywhere):
    columns = {"id": "integer", "placed": "date", "paid": "date", "parts": "integer"}
    anywhere.create("orders", columns, [(1, "2024-02-27", "2024-03-01", 2), (2, "2024-12-31", None, 0)])
    anywhere.job(f"""
        source:
          query: >
            select id, paid - placed as days, placed + id as due, id / parts as share
            from {anywhere.name_of("orders")}
        target: {{table: t, mode: overwrite}}
    """)
    assert anywhere.load().warnings == []
    assert anywhere.rows("t", "id", "days", "due", "share") == [
        (1, 3, date(2024, 2, 28), 0.5),
        (2, None, date(2025, 1, 2), None),
    ]


def test_a_load_action_rejects_a_zero_divisor_in_a_rule_and_has_null_in_sql(anywhere):
    rules = [
        {"attribute_name": name, "action": action, "action_values": [7, name]}
        for name, action in (("a", "div"), ("b", "mod"))
    ]
    schema = {name: {"type": "default", "attribute": name} for name in "ab"}
    params = {
        "load_from": {"source": "dwh/drop/s.csv"},
        "schema": schema
        | {"share": {"type": "sql", "sql": "7 / c"}, "rest": {"type": "sql", "sql": "7 % c"}},
        "load_to": {"source": f"dwh/{anywhere.name}_d/t"},
        "rules": rules,
    }
    anywhere.write(
        {
            "loadstone.yml": f"name: {anywhere.name}\nsources: {{drop: in}}\n",
            "in/s.csv": "a,b,c\n2,2,2\n0,2,2\n2,0,2\n7,4,0\n",
            "jobs/j.json": json.dumps({"params": params}),
        }
    )
    result = anywhere.load()
    assert [each for each in result.warnings if "may not mean" in each] == []
    table = f"{anywhere.name}_d.t"
    assert anywhere.rows(table, "a", "b", "share", "rest") == [
        ("1", "3", None, None),
        ("3.5", "1", "3.5", "1"),
    ]
    assert [line for _, line, _ in anywhere.rejects(f"{table}_rejects")] == [3, 4]
