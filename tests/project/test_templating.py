import duckdb
import pytest

from loadstone.core.names import Exact, TableName

JOB = "source: {files: a.csv}\ntarget: {table: t}\n"
PROJECT = """name: p
vars:
  price: 1.50
  n: 2
  files: [a, b]
  off: false
  name: O'Neil\\
  dir: "{{ var('n') }}/x"
  loop: "{{ var('loop') }}"
"""


def described(template):
    return {"loadstone.yml": PROJECT, "jobs/j.yml": f"{JOB}description: |-\n  {template}\n"}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ var('price') }} {{ var('n') + 1 }} {{ var('none', 'x') }}", "1.50 3 x"),
        ("{{ var('price') }}", "1.50"),
        ("{{ var('dir') }}", "2/x"),
        ("{% if var('off') %}a{% else %}b{% endif %}", "b"),
        ("{{ target.name }}.{{ target.database }}.{{ target.schema }}", "dev.warehouse.main"),
        ("{{ env_var('LOADSTONE_TEST') }}{{ env_var('LOADSTONE_UNSET', '!') }}", "{{ kept }}!"),
        ("{{ var('name') | literal }}", "'O''Neil\\'"),
        ("{{ [1, -2, none, true, 'a'] | literal }}", "1, (-2), NULL, TRUE, 'a'"),
        ("{{ '}}' }} {{- 'a' }}{# note #}{{ {'k': 1}.k }}", "}}a1"),
        ("{% raw %}{{ x }}{% endraw %}", "{{ x }}"),
        ("[a-z]{#2}", "[a-z]{#2}"),
    ],
)
def test_rendering(load, monkeypatch, template, text):
    monkeypatch.setenv("LOADSTONE_TEST", "{{ kept }}")
    assert load(described(template)).jobs["j"].description == text


@pytest.mark.parametrize(
    ("template", "says"),
    [
        ("{{ price }}", "did you mean `var('price')`"),
        ("a{{ [nothing] }}", "`nothing` is undefined"),
        ("{{ nothing | literal }}", "`nothing` is undefined"),
        ("{{ var('prise') }}", "did you mean `price`"),
        ("{{ var('loop') }}", "defined by itself"),
        ("{{ env_var('LOADSTONE_UNSET') }}", "is not set"),
        ("{{ env_var('DBT_ENV_SECRET_X', 'a') }}", "is a secret"),
        ("{{ target.password }}", "has no `password`"),
        ("{{ target._output }}", "unsafe"),
        ("{{ var.__self__ }}", "unsafe"),
        ("x{{ var }}", "without calling"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ a b }}", "does not parse"),
        ("{{ ref('k') }}", "no job `k`"),
        ("{{ ref('j') }}", "j -> j"),
    ],
)
def test_mistakes(mistake, template, says):
    message = mistake(described(template))
    assert message.startswith("jobs/j.yml:3: ")
    assert says in message


def test_results_take_their_keys_shape(load):
    text = """
source:
  files: "{{ var('files') }}"
  limit: "{{ var('n') }}"
  trim: "{{ var('off') }}"
target: t
"""
    source = load({"loadstone.yml": PROJECT, "jobs/j.yml": text}, variables={"n": 7}).jobs["j"].source
    assert (source.files, source.limit, source.trim) == (("a", "b"), 7, False)


def test_literal_follows_the_dialect_of_its_text(load):
    text = "\"a = {{ var('name') | literal }}\""
    job = load(
        {"loadstone.yml": PROJECT, "jobs/j.yml": f"{JOB}filter: {{default: {text}, snowflake: {text}}}"}
    )
    assert job.jobs["j"].filter == {"default": "a = 'O''Neil\\'", "snowflake": "a = 'O\\'Neil\\\\'"}


def test_macros_see_each_other_and_the_job(load):
    workspace = load(
        {
            "macros/a.sql": "{% macro latest(j) %}select {{ top('day') }} from {{ ref(j) }}{% endmacro %}",
            "macros/deep/b.sql": "{% macro top(name) %}max({{ name }}){% endmacro %}",
            "jobs/z.yml": JOB,
            "jobs/a.yml": "source: {query: \"{{ latest('z') }}\"}\ntarget: u",
        }
    )
    assert list(workspace.jobs) == ["z", "a"]
    assert workspace.jobs["a"].source.query == "select max(day) from main.t"
    assert workspace.jobs["a"].depends_on == ("z",)


def test_a_macro_is_defined_once(mistake):
    macro = "\n{% macro m() %}{% endmacro %}"
    assert mistake({"macros/a.sql": macro, "macros/b.sql": macro}).startswith("macros/b.sql:2: `m` is also")


def referring(table):
    return {
        "jobs/a.yml": f"source: {{files: a}}\ntarget:\n- table: {table}\n- table: second",
        "jobs/query.yml": "source: {query: \"select * from {{ ref('a') }}\"}\ntarget: u",
        "jobs/table.yml": "source: {table: \"{{ ref('a') }}\"}\ntarget: v",
    }


@pytest.mark.parametrize("table", ["order", "group.select", 'main."it\'s ""odd"""', "2024-sales"])
def test_ref_works_in_sql_and_as_a_table(load, table):
    jobs = load(referring(table)).jobs
    schema, name = (part.replace('"', '""') for part in jobs["a"].target.table.parts)
    assert str(jobs["table"].source.table[0]) == str(jobs["a"].target.table)
    with duckdb.connect() as connection:
        connection.execute(
            f'create schema if not exists "{schema}"; create table "{schema}"."{name}" as select 7'
        )
        assert connection.execute(jobs["query"].source.query).fetchall() == [(7,)]


def test_a_quoted_ref_has_the_case_that_snowflake_stores(load):
    jobs = load(referring("order"), dialect="snowflake").jobs
    assert jobs["query"].source.query == 'select * from public."ORDER"'
    assert jobs["table"].source.table == (TableName(("public", "order")),)
    assert not isinstance(jobs["table"].source.table[0].name, Exact)


DEFAULTS = """name: p
defaults:
  tags: [all]
  source: {separator: ";", infer: false}
  columns:
    loaded: {sql: now()}
    id: {required: true}
  target: {mode: merge, key: [id], create: false}
"""


def test_defaults_merge_under_every_job(load):
    jobs = load(
        {
            "loadstone.yml": DEFAULTS,
            "jobs/a.yml": "source: {files: a}\ncolumns: {id: int}\ntarget: [t, {table: u, create: true}]",
            "jobs/b.yml": "tags: own\nsource: {table: t}\ntarget: {table: v, mode: overwrite}",
        }
    ).jobs
    assert jobs["a"].rendered() == {
        "tags": ["all"],
        "source": {"files": ["a"], "separator": ";", "infer": False},
        "columns": {"id": {"type": "integer", "required": True}, "loaded": {"sql": "now()"}},
        "target": [
            {"table": "main.t", "mode": "merge", "key": ["id"], "create": False},
            {"table": "main.u", "mode": "merge", "key": ["id"]},
        ],
    }
    assert list(jobs["a"].columns) == ["id", "loaded"]
    assert str(jobs["a"].place("target", 1, "key")) == "loadstone.yml:8"
    # Defaults for files, and for another mode, pass this job by.
    assert (jobs["b"].tags, jobs["b"].source.separator, jobs["b"].target.key) == (("own",), None, ())


@pytest.mark.parametrize(
    "line", ["source: {seperator: x}", "tagz: x", "filter: '{{ x }}'", "target: {mode: x}"]
)
def test_a_mistake_in_defaults_shows_once_at_its_own_line(mistake, line):
    files = {"loadstone.yml": f"name: p\ndefaults:\n  {line}\n", "jobs/a.yml": JOB, "jobs/b.yml": JOB}
    assert mistake(files).startswith("loadstone.yml:3: ")
