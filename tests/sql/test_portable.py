"""What `compile` trusts of a user's SQL follows from the table of expressions, and it warns of the rest."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

from loadstone import Project
from loadstone.engines.registry import ENGINES, get_dialect
from loadstone.model.divisions import guarded_text
from loadstone.sql.generator import UnsupportedError, finish
from loadstone.sql.portable import forms, kinds
from loadstone.sql.portable.table import read_table
from loadstone.sql.transpiler import Reading
from tests.harness import counts

TABLE = read_table()
KNOWN = Reading(TABLE.types, {("inputs",): TABLE.types})
OTHERS = [name for name in ENGINES if name != "duckdb"]


def doubts(dialect, sql, reading=KNOWN, grammar="duckdb"):
    return list(get_dialect(dialect).transpiler.doubts(sql, grammar, reading))


def warnings(site, dialect):
    done = site.command("compile", "--dialect", dialect, "--json")
    assert done.returncode == 0, done.stderr
    return [warning for job in json.loads(done.stdout)["jobs"] for warning in job["warnings"]]


@pytest.mark.parametrize("dialect", ENGINES)
def test_each_row_is_trusted_warned_of_or_refused_as_it_says(dialect):
    transpiler = get_dialect(dialect).transpiler
    for row in TABLE.rows:
        try:
            if row.is_query:
                transpiler.query(row.sql, "duckdb", KNOWN.tables)
            else:
                transpiler.expression(row.sql, "duckdb", {}, is_value=True, reading=KNOWN)
        except UnsupportedError:
            assert dialect in row.refused, row.sql
            continue
        assert dialect not in row.refused, row.sql
        said = doubts(dialect, row.sql)
        assert any(row.differs[dialect] in each for each in said) if dialect in row.differs else not said, (
            row.sql
        )
        assert {*row.differs, *row.refused} <= {*OTHERS}


def test_the_kind_of_each_row_is_duckdbs():
    natives = {"text": "VARCHAR", "timestamptz": "TIMESTAMP WITH TIME ZONE"}
    columns = ", ".join(
        f"NULL::{str(each).replace('variant', 'json')} AS {name}" for name, each in TABLE.types.items()
    )
    engine = duckdb.connect()
    engine.execute(f"CREATE TABLE inputs AS SELECT {columns}")
    for row in TABLE.rows:
        if not row.is_query:
            native = engine.execute(f"DESCRIBE SELECT {row.sql} FROM inputs").fetchone()[1].partition("(")[0]
            kind = kinds.kind_of(TABLE.annotated(row))
            assert (
                native.endswith("INT") or native == "INTEGER"
                if kind == "integer"
                else native == natives.get(kind, kind.upper())
            ), row.sql


def test_a_function_is_trusted_only_while_it_has_a_row(monkeypatch):
    assert doubts("spark", "repeat(u, 3)") == []
    rest = [(row, found) for row, found in forms._table_forms() if "repeat" not in row.sql]
    monkeypatch.setattr(forms, "_table_forms", lambda: rest)
    assert (
        forms.proof_for.__wrapped__("spark").doubt(
            TABLE.annotated(next(r for r in TABLE.rows if "repeat" in r.sql))
        )
        == ""
    )


@pytest.mark.parametrize("dialect", ["snowflake", "spark"])
@pytest.mark.parametrize(
    ("sql", "part"),
    [
        ("i + ascii(s)", "ascii(s)"),  # a function with no row
        ("i & 1", "i & 1"),  # an operator
        ("s = i", "s = i"),  # a mixture of kinds
        ("upper(i)", "upper(i)"),  # a kind of operand
        ("round(n, j)", "round(n, j)"),  # a column, where rows have constants
        ("split_part(s, ',', 0)", "split_part(s, ',', 0)"),  # another sort of constant
        ("date_trunc('century', d)", "CENTURY"),
        ("strftime(d, '%U')", "%U"),
        (r"regexp_matches(s, '\bx')", r"\bx"),
        ("regexp_replace(s, 'x*', '-', 'g')", "x*"),
        ("cast(s as boolean)", "BOOLEAN"),
        ("cast(x as float)", "REAL"),
        ("t - t", "t - t"),
        ("d + interval '1 month 1 day'", "1 month 1 day"),
        ("t at time zone 'CET'", "CET"),
        ("try_strptime(q, '%H:%M')", "%H:%M"),
        ("case when i then 1 end", "WHEN i"),
        ("(i, j) = (1, 2)", "(i, j) = (1, 2)"),
        ("count(distinct j) over ()", "DISTINCT j"),
        ("last_value(i) over (order by k)", "last_value(i)"),
        ("lag(i) over ()", "lag(i) OVER ()"),
        ("rank() over (partition by b)", "rank()"),
        ("d + interval '1.5' day", "1.5"),
        ("d + n * interval 1 day", "INTERVAL (n)"),
        ("printf('%d', b)", "%d"),
        ("regexp_matches(s, 'a{')", "a{"),
        ("select i from inputs union all select s from inputs", "UNION ALL"),
        ("select median(i) as v from inputs", "median(i)"),
        ("select k from inputs group by rollup (k)", "ROLLUP"),
        ("select distinct on (j) k from inputs", "DISTINCT ON"),
    ],
)
def test_what_has_no_row_is_named(dialect, sql, part):
    (said,) = set(doubts(dialect, sql))
    assert part in said.partition(f" may not mean the same on {dialect}")[0]


@pytest.mark.parametrize("dialect", OTHERS)
@pytest.mark.parametrize(
    "sql",
    [
        "round(n * (100 + 20) * 0.01, 2)",
        "round(100.0 * i / j, 1)",
        "upper(trim(s)) || '-' || lpad(cast(i as text), 6, '0')",
        "case when n >= 100 then 'large' when n is null then null else 'small' end",
        "coalesce(nullif(trim(s), ''), 'unknown') in ('a', 'b') and not b",
        "d between date '2020-01-01' and current_date + 30",
        "d >= current_date - interval 7 day or t < now() - interval '2 hours'",
        "year(d) * 100 + month(d)",
        "date_diff('day', d, current_date) / 365.25",
        "s like '%@%.%' and length(s) <= 254",
        "substr(s, 1, 3) = 'abc'",
        "abs(n - i * x) < 0.01",
        "cast(replace(g, ',', '.') as decimal(10, 2))",
        "select u, count(*) as n, sum(n * i) as net, max(d) from inputs where b group by u order by u",
        "select a.id, sum(a.x * b.y) from one a join other b on a.id = b.id where a.s = 'x' group by 1",
    ],
)
def test_everyday_sql_has_no_warning(dialect, sql):
    assert doubts(dialect, sql) == []


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [("spark", "a - b"), ("synapse", "a + 1"), ("snowflake", "a // b"), ("spark", "cast(a as int)")],
)
def test_a_meaning_that_hangs_on_an_unknown_type_is_named(dialect, sql):
    assert "a type that is not known" in doubts(dialect, f"select {sql} as v from elsewhere")[0]


def test_sql_of_another_engine_is_not_taken_to_mean_what_duckdbs_does():
    for dialect in ("duckdb", "spark"):
        assert doubts(dialect, "substring(s, 0, 3)", grammar="snowflake")
        assert "its own engine" in doubts(dialect, "cast(x as int)", grammar="snowflake")[0]
        assert doubts(dialect, "substring(s, 1, 3) || upper(u)", grammar="snowflake") == []
    assert doubts("snowflake", "substring(s, 0, 3)", grammar="snowflake") == []


@pytest.mark.parametrize(
    ("grammar", "sql", "is_doubted"),
    [
        ("spark", "d - e", True),
        ("snowflake", "d - e", False),
        ("snowflake", "dateadd(day, 1, d) || ''", True),
        ("snowflake", "date_trunc('month', d)::varchar", True),
        ("tsql", "cast(s as varchar(3))", True),
        ("snowflake", "split_part(s, ',', 1)", False),
        ("spark", "datediff(e, d)", False),
        ("spark", "date_add(d, 1)", False),
    ],
)
def test_another_engines_words_are_doubted_only_where_it_reads_them_differently(grammar, sql, is_doubted):
    assert bool(doubts("duckdb", sql, grammar=grammar)) == is_doubted


@pytest.mark.parametrize(
    ("dialect", "sql", "written"),
    [
        ("synapse", "select abs(i) as w from inputs where w > 0 group by w", "ABS(i) > 0 GROUP BY ABS(i)"),
        ("synapse", "select -i as j from inputs where j > 0", "WHERE j > 0"),
        ("synapse", "select max(a) as a from elsewhere group by b having a > 0", "HAVING MAX(a) > 0"),
        ("synapse", "select max(a) as b from elsewhere group by b having b > 0", "HAVING b > 0"),
        ("synapse", "select 'a' as w, j from inputs group by 1, 2", "GROUP BY j"),
        ("synapse", "select 1 as w from inputs group by 1", "inputs HAVING COUNT_BIG(*) > 0"),
        ("synapse", "select round(n, 1) as v from inputs", "ROUND(n + 0, 1)"),
        ("synapse", "select hour(d) as v from inputs", "DATEPART(HOUR, CAST(d AS DATETIME2(6)))"),
        ("synapse", "select sum(distinct i) as v from inputs", "SUM(DISTINCT CAST(i AS BIGINT))"),
        ("snowflake", "select count(*) filter (where b) as v from inputs", "COUNT(CASE WHEN b THEN 1 END)"),
        ("snowflake", "select try_cast(p as smallint) as v from inputs", "BETWEEN -32768 AND 32767"),
    ],
)
def test_what_only_the_real_engine_would_refuse_or_change_is_mended(dialect, sql, written):
    assert written in " ".join(get_dialect(dialect).transpiler.query(sql, "duckdb", KNOWN.tables).split())


def test_an_alias_that_may_be_an_unknown_tables_column_is_named():
    (said,) = doubts("synapse", "select lower(u) as name from elsewhere group by name")
    assert said.startswith("`name` may not") and "an alias cannot stand there" in said
    assert doubts("spark", "select lower(u) as name from elsewhere group by name") == []
    assert doubts("synapse", "select max(u) as u, k as id from elsewhere where u is null order by id") == []


@pytest.mark.parametrize(
    ("hook", "doubted_on"),
    [
        ("delete from t where a = 1; insert into t (a) select 1; update t set a = 2; drop table t", ""),
        ("create table if not exists t (a int); create view v as select 1 as a; create schema s", ""),
        ("delete from t using o where o.a = t.a", "spark synapse azuresql"),
        ("update t set a = o.a from o where o.b = t.b", "spark"),
        ("create or replace table t as select 1 as a", "synapse azuresql postgres"),
        ("create or replace view v as select 1 as a", "synapse"),
        ("insert or replace into t select 1", "snowflake spark synapse azuresql postgres"),
        ("insert into t by name select 1 as a", "snowflake spark synapse azuresql postgres"),
    ],
)
def test_a_hooks_statement_is_named_where_the_engine_may_lack_its_form(hook, doubted_on):
    said = {
        name: list(get_dialect(name).transpiler.doubts(hook, "duckdb", is_script=True)) for name in ENGINES
    }
    assert {name for name in said if said[name]} == {*doubted_on.split()}


EVERYWHERE = """\
source:
  query: select 1 as id, 'a' as name, ascii('q') as code
columns:
  id: {type: integer, check: id & 1 = 1}
  name: text
  first: {type: integer, sql: ascii(name)}
  own: {type: integer, sql: {default: ascii(name), spark: ascii(name) + 0}}
filter: ascii(name) > 0
checks: {odd: id & 3 = 1}
rules:
  - {action: skip, when: ascii(name) = 0}
pre_sql: delete from log where ascii(note) = 0
post_sql:
  - update log set note = 'done' where id = 1
  - insert into log select ascii(name) from t
target: {table: t, mode: overwrite, where: id & 4 = 0}
"""


def test_each_place_with_sql_is_warned_of_once(site):
    site.job(EVERYWHERE)
    said = warnings(site, "spark")
    assert sorted(int(each.split(":")[1]) for each in said) == [2, 4, 6, 8, 9, 11, 12, 15, 16]
    assert any(
        each.startswith(
            "jobs/j.yml:6: `ascii(name)` may not mean the same on spark, where it becomes `ASCII(name)`"
        )
        and "{spark: ..., default: ...}" in each
        for each in said
    )
    assert any(each.startswith("jobs/j.yml:7: ") for each in warnings(site, "snowflake"))
    assert warnings(site, "duckdb") == []


def test_a_run_and_a_dry_run_warn_as_compile_does(site):
    site.write({"loadstone.yml": "name: site\ndialect: snowflake\n", "a.csv": "s\nabc\n"})
    site.job('source: {files: a.csv}\ncolumns: {head: {sql: "substr(s, 0, 2)"}}\ntarget: t')
    for command in (["compile"], ["run", "--dry-run"], ["run"]):
        assert "warning: j: jobs/j.yml:2: `substring(s, 0, 2)` may not" in site.command(*command).stderr


@pytest.mark.parametrize("dialect", OTHERS)
def test_the_example_has_no_warning_of_its_sql(site, dialect):
    shutil.copytree(Path(__file__).parents[2] / "project_example", site.root, dirs_exist_ok=True)
    assert [each for each in warnings(site, dialect) if "may not mean" in each] == []


@pytest.mark.parametrize(
    ("keys", "loaded", "rejected"),
    [
        ("rules: [{action: keep, when: 6 / n::int > 2}]", [1], [":rule"]),
        ("rules: [{action: skip, when: 6 % n::int = 1}]", [1, 3], [":rule"]),
        ("rules: [{column: n, action: sql, args: ['6 // n::int']}]", [2, 6], ["n:rule"]),
        ("rules: [{column: n, action: sql, args: ['6 // n::int'], when: n <> '0'}]", [0, 2, 6], []),
        ("checks: {small: 'mod(6, n) < 9'}", [1, 3], [":check"]),
        ("checks: {small: '6 / n < 9 or n = 0'}", [0, 1, 3], []),
        ("checks: {small: 'coalesce(n, 6 / n) < 9'}", [0, 1, 3], []),
        ("checks: {small: 'coalesce(6 / n, 0) < 9'}", [1, 3], [":check"]),
        ("checks: {small: 'if(n > 0, 6 / n, 0) < 9'}", [0, 1, 3], []),
        ("checks: {small: 'coalesce(6 / n, 0) < 9 and n < 9'}", [1, 3], [":check"]),
        ("checks: {small: 'coalesce(try(6 // n), 0) < 9'}", [0, 1, 3], []),
        ("filter: 6 / n > 1 and n <> 0", [1, 3], []),
        ("filter: 6 / n > 1 or 6 % n = 0", [1, 3], [":check"]),
        ("filter: n / '2' > 1", [3], []),
        ("filter: n / 0.0 > 1", [], [":check"] * 3),
    ],
)
def test_a_zero_divisor_counts_where_its_quotient_is_needed(site, keys, loaded, rejected):
    site.write({"a.csv": "n\n0\n1\n3\n"})
    site.job(f"source: {{files: a.csv}}\ncolumns: {{n: integer}}\ntarget: t\n{keys}")
    site.run()
    assert [reject[2] for reject in site.rejects()] == rejected
    assert ([n for (n,) in site.rows("t")] if site.types("t") else []) == loaded


def test_a_hook_divides_by_zero_as_on_other_engines_unless_it_is_for_this_one(site):
    site.write({"a.csv": "n\n0\n"})
    site.job("""
        source: {files: a.csv}
        target: t
        post_sql:
          - create table shared as select 1 / n as a, 1 % n as b from t
          - {duckdb: create table own as select 1 / n as c from t}
    """)
    site.load()
    assert site.sql("from shared, own") == [(None, None, float("inf"))]
    assert "NULLIF" in Project.load(site.root).compile()["j"]


@pytest.mark.parametrize(
    ("written", "guarded"),
    [
        ("select a / 2, a / nullif(b, 0), '1/b' from t", None),
        ("select a/b c -- per head\nfrom t", "select a/NULLIF(b, 0) c -- per head\nfrom t"),
        ("select a // (b + 1) % t.d::int e", "select a // NULLIF((b + 1), 0) % NULLIF(t.d::int, 0) e"),
        ("select a / sum(b / c) over () d", "select a / NULLIF(sum(b / NULLIF(c, 0)) over (), 0) d"),
        ("select mod(a, b) c from t", "SELECT\n  a % NULLIF(b, 0) AS c\nFROM t"),
    ],
)
def test_an_engines_own_query_changes_only_in_its_divisors(written, guarded):
    assert guarded_text(written, "duckdb") == (guarded or written)


def test_a_divisor_is_not_computed_for_a_row_that_an_earlier_rule_spares(site):
    site.write({"a.csv": "n\nnone\n0\n2\n"})
    site.job("""
        source: {files: a.csv}
        columns: {n: text}
        rules:
          - {action: skip, when: n = 'none'}
          - {action: keep, when: "6 / n::int > 1"}
        target: t
    """)
    assert counts(site.load()) == {"read": 3, "loaded": 1, "rejected": 1, "filtered": 1}


def test_a_warning_shows_the_part_at_fault_as_the_engine_gets_it():
    assert doubts("synapse", "ascii(s) + 1 > 0") == [
        "`ascii(s)` may not mean the same on synapse, where it becomes `ASCII(s)`"
    ]
    assert "where it stays as it is: it depends on a type" in doubts("synapse", "select a - b from t")[0]
    assert "FROM [${schema}].t GROUP BY ROLLUP" in doubts("synapse", "select a from t group by rollup (a)")[0]


@pytest.mark.parametrize(
    "query",
    [
        "select a / b from {}",
        "select sum(a) / count(*), max(len(a::text)) from {}",
        "select * from (select a::int / b, a % b from {})",
        "with q as (select mod(a, b) from {}) select * from q",
        "select 6 / columns(*) from {}",
        "select 1, a / b from {} group by 1, a / b",
    ],
)
def test_a_guard_does_not_rename_a_querys_column(query):
    query = query.format("(select 1 as a, 2 as b)")
    guarded = finish(get_dialect("duckdb").transpiler.query(query, "duckdb"))
    assert "NULLIF" in guarded
    assert duckdb.connect().sql(guarded).columns == duckdb.connect().sql(query).columns


@pytest.mark.parametrize(
    ("test", "loaded"),
    [
        ("n <> 'none' and 6 / n::int > 1", 1),
        ("n = 'none' or 6 / n::int > 1", 2),
        ("(n = 'none' or 6 / n::int > 1) and n <> ''", 2),
        ("nullif(n, 'none') <> '' and 6 / n::int > 1", 1),
        ("try(6 / n::int) > 1 or 6 / try(n::int) > 1", 1),
    ],
)
def test_a_divisor_is_not_computed_for_a_row_that_its_own_sql_spares(site, test, loaded):
    site.write({"a.csv": "n\nnone\n0\n2\n"})
    site.job(f'source: {{files: a.csv}}\ncolumns: {{n: text}}\nfilter: "{test}"\ntarget: t')
    found = counts(site.load())
    assert (found["loaded"], found["rejected"]) == (loaded, 1)
