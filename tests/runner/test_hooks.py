"""A hook that fails is owed, and a hook's session is its own."""

import json

import pytest

from tests.harness import Site

FILES = "source: {files: a.csv}\ntarget: {table: t, mode: overwrite}\n"
AUDIT = "insert into audit select count(*) from t"


@pytest.fixture
def logged(site):
    site.sql("CREATE TABLE log (what VARCHAR); CREATE TABLE src AS SELECT 1 AS id")
    site.write({"a.csv": "id\n1\n"})
    return site


def statuses(site):
    return [
        (run["job"], run["status"]) for run in json.loads(site.command("history", "--json").stdout)["runs"]
    ]


@pytest.mark.parametrize(
    "text",
    [FILES, "source: {table: src}\ntarget: t\n", "source: {table: src, watermark: id}\ntarget: t\n"],
)
def test_post_sql_is_owed_until_it_has_run_and_no_row_is_read_again(logged, text):
    logged.job(f"{text}post_sql: {AUDIT}\n")
    assert [(each.status, each.loaded) for each in (logged.run(), logged.run())] == [
        ("failed", 1),
        ("failed", 0),
    ]
    assert "would first try the post_sql" in logged.run(dry_run=True).warnings[0]
    logged.sql("CREATE TABLE audit (n BIGINT)")
    result = logged.run()
    assert (result.status, result.read, logged.rows("audit"), logged.rows("t")) == (
        "success",
        0,
        [(1,)],
        [(1,)],
    )
    assert [status for _, status in statuses(logged)] == ["success", "failed", "failed"]


def test_what_is_owed_runs_before_new_rows_replace_its_own(logged):
    logged.job(FILES + "post_sql: insert into audit from t\n")
    logged.run()
    logged.write({"a.csv": "id\n2\n"})
    assert (logged.run().status, logged.rows("t")) == ("failed", [(1,)])
    logged.sql("CREATE TABLE audit (n BIGINT)")
    logged.load()
    assert (logged.run().status, logged.rows("audit")) == ("up_to_date", [(1,), (2,)])


def test_mending_the_hook_reloads_nothing(logged):
    logged.job(FILES + f"post_sql: {AUDIT}\n")
    logged.run()
    logged.job(FILES + "post_sql: insert into log values ('a')\n")
    assert [(each.status, each.read) for each in (logged.run(), logged.run())] == [
        ("success", 0),
        ("up_to_date", 0),
    ]
    assert logged.rows("log") == [("a",)]


@pytest.mark.parametrize(
    ("pre_sql", "first"),
    [
        ("select 1", "insert into log values ('a')"),
        ("select 1", "begin; insert into log values ('a'); commit"),
        ("select 1", "create temp table x (v text); insert into x values ('a')"),
        ("select 1", "set variable v = 'a'; insert into log select getvariable('v')"),
        ("set variable v = 'a'; attach 'other.duckdb' as other", "insert into log select getvariable('v')"),
    ],
)
def test_a_later_try_repeats_no_write_and_has_the_same_session(logged, monkeypatch, pre_sql, first):
    monkeypatch.chdir(logged.root)
    last = "insert into log from x" if "temp" in first else "insert into log select 'unset' where false"
    check = (
        "select if(getvariable('v') = 'a', 1, error('unset'))"
        if "variable" in pre_sql + first
        else "select 1"
    )
    logged.job(
        FILES + f"pre_sql: {json.dumps(pre_sql)}\npost_sql: {json.dumps([first, AUDIT, check, last])}\n"
    )
    assert [logged.run().status for _ in range(2)] == ["failed", "failed"]
    logged.sql("CREATE TABLE audit (n BIGINT)")
    logged.load()
    assert (logged.rows("log"), logged.rows("audit")) == ([("a",)], [(1,)])


def test_a_transaction_that_a_failed_hook_left_open_is_tried_again_whole(logged):
    logged.job(FILES + f"post_sql: begin; insert into log values ('a'); {AUDIT}; commit\n")
    logged.job("source: {table: src}\ntarget: u\n", name="k")
    assert [result.status for result in logged.run_all().values()] == ["failed", "success"]
    logged.sql("CREATE TABLE audit (n BIGINT)")
    logged.load(select="j")
    assert logged.rows("log") == [("a",)]


def test_each_job_of_a_run_is_in_the_history(logged):
    logged.job(FILES)
    logged.job("depends_on: j\nsource: {table: src}\ntarget: u\n", name="k")
    logged.run_all()
    (logged.root / "a.csv").unlink()
    logged.run_all()
    assert statuses(logged)[:2] == [("k", "skipped"), ("j", "failed")]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("key", ["pre_sql", "post_sql"])
def test_no_setting_reaches_another_job(tmp_path, key, threads):
    site = Site(tmp_path)
    site.write(
        {"profiles.yml": "site: {target: d, outputs: {d: {type: duckdb, settings: {integer_division: 1}}}}"}
    )
    hook = (
        "set global TimeZone = 'Asia/Tokyo'; set default_collation = 'nocase'; set integer_division = false"
    )
    site.job(
        f"source: {{query: select 1 as n}}\ntarget: a\n{key}: {hook}; create temp table mine (n int)\n",
        name="a",
    )
    temps = "(select count(*) from duckdb_tables() where table_name = 'mine') as temps"
    query = f"select current_setting('TimeZone') as z, 'a' = 'A' as same, 7 / 2 as n, {temps}"
    for name in "bcd":
        site.job(f"source:\n  query: {query}\ntarget: {name}\n", name=name)
    site.run_all(threads=threads)
    assert [site.rows(name) for name in "bcd"] == [[("UTC", False, 3, 0)]] * 3


@pytest.mark.parametrize(
    "source", ["files: '{{ var(\"day\") }}.csv'", "query: select {{ var('day') }} as day"]
)
def test_a_debt_is_paid_with_its_own_variables_and_the_next_day_still_loads(site, source):
    site.write({"1.csv": "day\n1\n", "2.csv": "day\n2\n", "loadstone.yml": "name: site\nvars: {day: 0}\n"})
    site.job(f"source:\n  {source}\ntarget: t\npost_sql: insert into audit values ({{{{ var('day') }}}})\n")
    assert site.command("run", "--vars", "{day: 1}").returncode == 1
    site.sql("CREATE TABLE audit (day BIGINT)")
    assert site.command("run", "--vars", "{day: 2}").returncode == 0
    assert site.rows("t") == site.rows("audit") == [(1,), (2,)]


@pytest.mark.parametrize(("command", "rows"), [("retry", [(1,)]), ("run", [(1,), (2,)])])
def test_after_paying_a_run_refreshes_an_overwrite_and_a_retry_does_not(logged, command, rows):
    logged.job(f"source: {{table: src}}\ntarget: {{table: t, mode: overwrite}}\npost_sql: {AUDIT}\n")
    logged.run()
    logged.sql("CREATE TABLE audit (n BIGINT); INSERT INTO src VALUES (2)")
    assert logged.command(command).returncode == 0
    assert logged.rows("t") == logged.rows("audit") == rows


def test_force_gives_up_a_debt_that_cannot_be_paid(logged):
    logged.job(
        FILES + "pre_sql: create temp table before as select 1\npost_sql: insert into audit from before\n"
    )
    logged.run()
    logged.sql("CREATE TABLE audit (n BIGINT)")
    assert "The temporary objects of pre_sql ended" in logged.run().message
    assert "gave up the post_sql" in logged.load(force=True).warnings[0]
    assert logged.run().status == "up_to_date"
