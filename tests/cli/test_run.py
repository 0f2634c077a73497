import json

import pytest

from loadstone import Project


def statuses(document):
    return {result["job"]: result["status"] for result in document["results"]}


def last_run(site):
    return (site.root / "target/run_results.json").read_text()


def test_a_run_shows_counts_and_reasons(shop, loadstone):
    lines = [" ".join(line.split()) for line in loadstone("run").stdout.splitlines()]
    assert lines[:3] == ["[1/3] apart success", "[2/3] orders warning", "[3/3] big success"]
    assert any(line.startswith("orders warning 3 2 1 ") for line in lines)
    assert "orders: top reasons in main.orders_rejects" in lines
    assert "for example: many" in lines
    assert lines[-1] == "3 jobs: 2 success, 1 warning"


def test_a_reason_has_its_hint(site, loadstone):
    site.write({"a.csv": "day\n2026-01-05\n31/01/2026\n"})
    site.job("source: {files: a.csv}\ncolumns: {day: date}\ntarget: {table: t}")
    assert '`format: [iso, "%d/%m/%Y"]`' in loadstone("run").stdout


def test_a_run_names_the_columns_that_it_adds_and_does_not_warn(site, loadstone):
    site.write({"in/1.csv": "id\n1\n"})
    site.job("source: {files: in}\ntarget: t")
    assert "added" not in loadstone("run").stdout
    site.write({"in/2.csv": "id,colour\n2,red\n"})
    assert "j: added 1 column to main.t: colour" in loadstone("run --warn-error").stdout


def test_json_is_what_the_results_file_holds(shop, loadstone):
    printed = loadstone("run --json")
    assert printed["results"] == json.loads(last_run(shop))["results"]
    assert statuses(printed) == {"apart": "success", "orders": "warning", "big": "success"}


def test_quiet_prints_only_errors(shop, loadstone):
    assert loadstone("run --quiet").output == ""
    shop.write({"in/a.csv": "id,qty\n4,4\n"})
    result = loadstone("run --quiet", exits=1)
    assert result.stdout == ""
    assert result.stderr.startswith("error: orders failed: changed after it was loaded")


def test_a_dry_run_shows_the_sql_and_writes_nothing(shop, loadstone):
    shown = loadstone("run --dry-run -s orders").stdout
    assert shown.startswith("-- orders would read in/a.csv\n")
    assert shop.compile(name="orders") in shown
    assert sorted(path.name for path in shop.root.iterdir()) == ["in", "jobs", "loadstone.yml"]
    loadstone("run -s orders")
    shop.write({"in/b.csv": "id,qty,note\n4,1,x\n"})
    assert "ALTER TABLE" in loadstone("run --dry-run -s orders --json")["results"][0]["sql"]
    assert "note" not in shop.types("orders")


def test_a_full_refresh_needs_force_once_a_file_is_gone(shop, loadstone):
    loadstone("run -s orders")
    (shop.root / "in/a.csv").unlink()
    shop.write({"in/b.csv": "id,qty\n9,9\n"})
    assert "--force" in loadstone("run -s orders --full-refresh", exits=1).stderr
    loadstone("retry", exits=1)
    loadstone("run -s orders --full-refresh --force")
    assert shop.rows("orders") == [(9, 9)]


def test_fail_fast_and_frozen(shop, loadstone):
    shop.write({"schemas/apart.yml": "columns: {other: text}\n"})
    assert set(statuses(loadstone("run --frozen --fail-fast --json", exits=1)).values()) == {
        "failed",
        "skipped",
    }


@pytest.mark.parametrize("start", ["command", "api"])
def test_retry_runs_what_is_left_with_the_last_flags(shop, loadstone, start):
    shop.write(
        {
            "in/a.csv": "",
            "profiles.yml": "site: {outputs: {default: {type: duckdb, path: a.db}, b: {type: duckdb}}}",
        }
    )
    if start == "api":
        assert not Project.load(shop.root, target="b", vars={"floor": 6}).run(threads=2).ok
    else:
        loadstone("run -t b --vars '{floor: 6}' --threads 2", exits=1)
    shop.write({"in/a.csv": "id,qty\n1,5\n3,7\n"})
    assert statuses(loadstone("retry --json")) == {"orders": "success", "big": "success"}
    assert json.loads(last_run(shop))["args"]["threads"] == 2
    assert "Nothing to retry" in loadstone("retry").stdout
    (shop.root / "profiles.yml").unlink()
    assert shop.rows("big") == [(3,)]


def test_retry_keeps_the_spelling_of_variables(site, loadstone):
    site.job("source: {files: \"v{{ var('v', 0) }}.csv\"}\ntarget: {table: t}")
    loadstone("run --vars '{v: 1.50}'", exits=1)
    site.write({"v1.50.csv": "n\n1\n"})
    loadstone("retry")
    assert site.rows("t") == [(1,)]


@pytest.mark.parametrize("given", [r'"swordfish\"x"', "swordfish", "'swordfish''s'"])
def test_a_secret_in_the_variables_is_not_kept(site, loadstone, given):
    site.write({"profiles.yml": "site: {outputs: {dev: {type: duckdb, password: \"{{ var('p') }}\"}}}"})
    site.job("source: {files: a.csv}\ntarget: {table: t}")
    loadstone(f"run --vars {json.dumps(f'{{p: {given}}}')}", exits=1)
    assert "swordfish" not in last_run(site)
    assert "pass them again" in loadstone("retry", exits=2).stderr


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}'])
def test_retry_refuses_results_that_it_cannot_read(shop, loadstone, text):
    shop.write({"target/run_results.json": text})
    assert "run_results.json" in loadstone("retry", exits=2).stderr


def test_variables_that_name_a_credential_are_neither_kept_nor_quoted(shop, loadstone):
    for pair in ("db_password: tulip", "aws_secret_key: tulip", 'dsn: "postgres://u:tulip@h/db"'):
        loadstone(f"run --vars '{{{pair}}}'")
        assert "tulip" not in last_run(shop)
    loadstone("run --vars '{first_pass: true}'")
    assert "first_pass" in last_run(shop)
    assert "tulip" not in loadstone("run --vars '{db_password:tulip}'", exits=2).output


def test_a_misspelt_exclusion_is_warned_of(shop, loadstone):
    assert "--exclude bog matches no job" in loadstone("ls --exclude bog").stderr


def test_rejects_passes_over_a_run_that_was_skipped(shop, loadstone):
    shop.job((shop.root / "jobs/orders.yml").read_text() + "\ndepends_on: apart", "orders")
    loadstone("run")
    shop.job("source: {files: absent.csv}\ntarget: other", "apart")
    loadstone("run", exits=1)
    assert loadstone("rejects orders --json")["rejected"] == 1


def test_a_file_that_is_no_database_is_not_said_to_be_held(shop, loadstone):
    shop.write({"clock.duckdb": "text " * 5000})
    assert "another process" not in loadstone("load in/a.csv --into t --db clock.duckdb", exits=2).stderr
