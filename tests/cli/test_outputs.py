import os

import duckdb
import pytest

PROFILE = "p:\n  outputs:\n    dev: {type: duckdb, path: db/w.bin, attach: [{path: db/crm.bin}]}"


def contents(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture
def project(site):
    site.write(
        {
            "profiles.yml": PROFILE,
            "in/a.csv": "id\n1\n",
            "any/a.dat": "id\n1\n",
            "rates.csv": "id\n1\n",
            "loose.csv": "id\n1\n",
            "macros/j.sql": "",
            "schemas/j.yml": "columns: {id: integer}",
        }
    )
    site.job("source: {files: [in, later/*.csv, tomorrow.csv]}\ntarget: t")
    site.job("source: {files: any/*, format: csv}\ntarget: u", "any")
    site.job("source: {query: \"from read_csv('rates.csv')\"}\ntarget: {table: v, mode: overwrite}", "rates")
    (site.root / "alias").symlink_to("in")
    (site.root / "link.html").symlink_to("in/a.csv")
    (site.root / "hard.html").hardlink_to(site.root / "any/a.dat")
    os.mkfifo(site.root / "pipe.html")
    duckdb.connect(site.root / "prod.bin").close()
    return site


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("report --html in/a.csv", "overwrite in/a.csv, which is a source of the job j"),
        ("report --html alias/a.csv", "job j"),
        ("report --html new/../in/a.csv", "job j"),
        ("report --html link.html", "job j"),
        ("report --html hard.html", "job any"),
        ("report -s j --html any/page.html", "taken for a source of the job any"),
        ("report --html loose.csv", "a data file"),
        ("report --html pipe.html", "no regular file"),
        ("report --out db/w.bin", "a warehouse"),
        ("report --out db/crm.bin", "a warehouse"),
        ("report --out db/w.bin.wal", "write-ahead log"),
        ("report --out prod.bin", "a warehouse"),
        ("report --out prod.bin.wal", "write-ahead log"),
        ("report --out loadstone.yml", "the project's file"),
        ("report --out profiles.yml", "profiles"),
        ("report --out jobs/new/k.yaml", "a job file"),
        ("report --out schemas/j.yml", "a schema file"),
        ("rejects j --export alias/deep/new.CSV", "job j"),
        ("rejects j --export later/r.csv", "job j"),
        ("rejects j --export tomorrow.csv", "job j"),
        ("rejects j --export rates.csv", "job rates"),
        ("compile -s j --out macros", "overwrite macros/j.sql, which is a file of macros"),
        ("compile -s j --out any", "job any"),
        ("init in/new", "job j"),
        ("init jobs/new", "a job file"),
    ],
)
def test_no_output_harms_a_file(project, loadstone, line, says):
    before = contents(project.root)
    assert says in loadstone(line, exits=2).stderr
    assert contents(project.root) == before


def test_infer_writes_no_source(project, loadstone):
    (project.root / "profiles.yml").unlink()
    loadstone("infer j")
    project.job("source: {files: schemas/*, format: csv}\ntarget: w", "odd")
    assert "job odd" in loadstone("infer j", exits=2).stderr


def test_another_project_is_safe_too(project, loadstone):
    loadstone("init other")
    assert "a job file" in loadstone("report --html other/jobs/orders.yml", exits=2).stderr


@pytest.mark.parametrize(
    "line", ["report --html in/page.html", "report --html page.txt", "rejects orders --export r.csv"]
)
def test_the_same_output_can_be_written_again(shop, loadstone, line):
    loadstone("run -s orders")
    loadstone(line)
    loadstone(line)


@pytest.mark.parametrize(
    ("target_path", "files"), [("in", "in"), (".", "'*.json'"), ("alias/out", "in"), ("target", "target")]
)
def test_target_path_holds_no_source(site, loadstone, target_path, files):
    site.write({"loadstone.yml": f"name: p\ntarget_path: {target_path}", "in/manifest.json": "[]"})
    (site.root / "alias").symlink_to("in")
    site.job(f"target: t\nsource: {{files: {files}}}")
    errors = loadstone("run", exits=2).stderr
    assert "jobs/j.yml:2" in errors
    assert "target_path" in errors
    assert (site.root / "in/manifest.json").read_text() == "[]"


def test_a_job_that_reads_the_whole_project_does_not_load_its_results(site, loadstone):
    site.write({"a.csv": "id\n1\n"})
    site.job("source: {files: .}\ntarget: t")
    loadstone("run")
    assert site.run().status == "up_to_date"


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("profile loose.csv --html warehouse.html/../db/w.bin", "a warehouse"),
        ("profile loose.csv --html hard.html", "job any"),
        ("profile 'lo*' --html look.html", "taken for an input"),
        ("load loose.csv --into t --db jobs/w.yml", "a job file"),
        ("load loose.csv --into t --db any/w.duckdb", "job any"),
        ("load loose.csv --into t --db prod.bin.wal", "write-ahead log"),
        ("load loose.csv --into out/x.parquet", "--into: `out/x.parquet` names a file"),
        ("load s3://bucket/a.csv --into t", "is a URL"),
        ("profile s3://bucket/a.csv", "is a URL"),
    ],
)
def test_commands_that_need_no_project_harm_no_file(project, loadstone, line, says):
    before = contents(project.root)
    assert says in loadstone(line, exits=2).stderr
    assert contents(project.root) == before
