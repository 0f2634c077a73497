import json
import re
import subprocess
import sys

import pytest


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_compile_writes_each_job_and_the_manifest(shop, loadstone):
    loadstone("compile")
    assert names(shop.root / "target/compiled/duckdb") == [
        "_loadstone.sql",
        "apart.sql",
        "big.sql",
        "orders.sql",
    ]
    assert "CREATE TABLE IF NOT EXISTS main.big" in (shop.root / "target/compiled/duckdb/big.sql").read_text()
    assert json.loads((shop.root / "target/manifest.json").read_text())["jobs"]["big"]["depends_on"] == [
        "orders"
    ]
    assert not (shop.root / "warehouse.duckdb").exists()


def test_stdout_writes_no_file(shop, loadstone):
    assert loadstone("compile -s big --dialect Snowflake --stdout").stdout == shop.compile("snowflake", "big")
    assert loadstone("compile -s big --stdout --json")["jobs"][0]["sql"] == shop.compile(name="big")
    assert not (shop.root / "target").exists()


def test_check_shows_a_diff_and_writes_nothing(shop, loadstone):
    assert "4 files in sql are out of date" in loadstone("compile --out sql --check", exits=1).stderr
    assert not (shop.root / "sql").exists()
    loadstone("compile --out sql")
    file = shop.root / "sql/big.sql"
    file.write_bytes(before := file.read_bytes().replace(b"\n", b"\r\n"))
    loadstone("compile --out sql --check")
    lines = loadstone("compile --out sql --check --vars '{floor: 6}'", exits=1).stdout.splitlines()
    assert [line[0] + line[-3:] for line in lines if line[0] in "+-"] == ["-sql", "+sql", "-> 0", "+> 6"]
    assert file.read_bytes() == before


def test_only_our_own_stale_files_count_and_go(shop, loadstone):
    loadstone("compile --out sql")
    shop.write({"sql/mine.sql": "select 1", "sql/copy.sql": (shop.root / "sql/apart.sql").read_text()})
    (shop.root / "jobs/apart.yml").unlink()
    loadstone("compile --out sql -s orders")
    loadstone("compile --out sql -s orders --check")
    assert loadstone("compile --out sql --check --json", exits=1)["stale"] == ["sql/apart.sql"]
    loadstone("compile --out sql")
    assert names(shop.root / "sql") == ["_loadstone.sql", "big.sql", "copy.sql", "mine.sql", "orders.sql"]


def test_compiling_some_jobs_keeps_what_the_others_share(shop, loadstone):
    shop.job("source: {files: in/*.csv}\ncolumns: {id: 'decimal(7,1)'}\ntarget: odd", "odd")
    loadstone("compile --out sql")
    shared = shop.root / "sql/_loadstone.sql"
    whole = shared.read_text()
    loadstone("compile --out sql -s big")
    assert shared.read_text() == whole
    shop.job("source: {files: in/*.csv}\ncolumns: {id: 'decimal(8,1)'}\ntarget: odd", "odd")
    assert "as_decimal_8_1" in loadstone("compile --out sql -s odd --check --json", exits=1)["shared"]["diff"]
    loadstone("compile --out sql -s odd")
    assert "as_decimal_8_1" in shared.read_text()
    loadstone("compile --out sql")
    assert "as_decimal_7_1" not in shared.read_text()


def test_expanded_files_stand_alone(shop, loadstone):
    loadstone("compile --out sql --dialect snowflake")
    loadstone("compile --out sql --dialect snowflake --expand")
    assert names(shop.root / "sql") == ["apart.sql", "big.sql", "orders.sql"]
    text = (shop.root / "sql/orders.sql").read_text()
    assert text == shop.compile("snowflake", "orders", expand=True)
    assert "FUNCTION" not in text


def test_a_job_cannot_take_the_shared_files_name(shop, loadstone):
    shop.job("source: {files: in/*.csv}\ntarget: odd", "_loadstone")
    assert "rename the job _loadstone" in loadstone("compile", exits=2).stderr


def test_all_mistakes_show_and_nothing_is_written(shop, loadstone):
    for name in ("x", "y"):
        shop.job(f"source: {{files: absent.csv}}\ntarget: {{table: {name}}}", name)
    message = loadstone("compile", exits=2).stderr
    assert "loadstone infer x" in message
    assert "loadstone infer y" in message
    assert not (shop.root / "target").exists()


def test_warnings_go_to_standard_error(shop, loadstone):
    shop.write({"schemas/orders.yml": "columns: {id: integer}\n"})
    assert "warning: orders: schemas/orders.yml differs" in loadstone("compile --stdout").stderr


def test_a_folder_that_cannot_be_made(shop, loadstone):
    assert "cannot write" in loadstone("compile --out in/a.csv/sql", exits=2).stderr


def compile_on(cores, site, *flags):
    """In a process of its own, as ours has threads and so would not fork."""
    code = (
        f"from loadstone.core import forking; forking._cores = lambda: {cores}\n"
        "from loadstone.cli.main import main; main()"
    )
    command = [sys.executable, "-c", code, "compile", *flags]
    done = subprocess.run(command, cwd=site.root, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


def many_jobs(site, **columns):
    site.write({"a.csv": "id\n1\n"})
    for number in range(80):
        column = columns.get(f"job_{number}", f"id: varchar({number + 1})")
        site.job(f"source: {{files: a.csv}}\ncolumns: {{{column}}}\ntarget: t{number}", f"job_{number}")


def test_several_cores_compile_what_one_does(site):
    many_jobs(site)
    assert compile_on(3, site)[0] == 0
    assert compile_on(1, site, "--check")[0] == 0
    assert len(names(site.root / "target/compiled/duckdb")) == 81


def test_several_cores_report_every_mistake(site):
    many_jobs(site, job_0="first: integer", job_9="last: integer")
    code, _, said = outcome = compile_on(3, site)
    assert (code, "`first`" in said, "`last`" in said) == (2, True, True)
    assert outcome == compile_on(1, site)


@pytest.mark.parametrize(("function", "guess"), [("lenght", ["length"]), ("list_aggregate", [])])
def test_only_a_function_that_is_much_alike_is_suggested(site, loadstone, function, guess):
    site.write({"a.csv": "v\nx\n"})
    site.job(f"source: {{files: a.csv}}\ncolumns: {{n: {{sql: {function}(v)}}}}\ntarget: t")
    said = loadstone("compile --dialect snowflake", exits=2).stderr
    assert f"has no function `{function}`" in said
    assert re.findall(r"did you mean `(\w+)`", said) == guess


@pytest.mark.parametrize(
    ("keys", "is_scanned"), [("", True), ("limit: 5", False), ("escapechar: '~'", False)]
)
def test_it_says_where_no_run_makes_the_scan_that_it_shows(site, keys, is_scanned):
    site.write({"a.csv": "id\n1\n"})
    site.job(f"source: {{files: a.csv, {keys}}}\ntarget: t")
    assert ("No scan has" not in site.compile()) is is_scanned


def test_a_bound_past_the_last_moment_is_a_mistake_of_its_line(site, loadstone):
    site.job(
        "source: {files: a.csv}\ntarget: t\ncolumns: {at: {type: timestamptz, max: '9999-12-31 "
        "23:59:59-05:00'}}"
    )
    assert "jobs/j.yml:3" in loadstone("run", exits=2).stderr
