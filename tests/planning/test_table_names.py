import pytest

from loadstone import Project, ProjectError


@pytest.fixture(autouse=True)
def data(site):
    site.write({"a.csv": "id\n1\n"})


@pytest.mark.parametrize(
    "line",
    [
        "target: out/x.parquet",
        "target: x.CSV",
        "target: a.csv",
        "target: x.csv.gz",
        "target: other.duckdb",
        r"target: out\x.xml",
        "target: [t, ../x.csv]",
        "target: s3://bucket/x",
        "target: https://me:hunter2@localhost/x.csv",
        "target: https://me:hunter2@a.b.c.localhost/x.csv",
        "rejects: {table: bad.csv}\ntarget: t",
    ],
)
def test_a_file_is_no_table(site, line):
    site.job(f"source: {{files: a.csv}}\n{line}")
    with pytest.raises(ProjectError, match=r"^jobs/j\.yml:2: .*(not a table|no table name)") as caught:
        Project.load(site.root)
    assert "hunter2" not in str(caught.value)


def test_a_source_table_that_is_neither_table_nor_file(site):
    site.job("target: {table: t, mode: overwrite}\nsource: {table: in/b.csv}")
    with pytest.raises(ProjectError, match=r"(?s)^jobs/j\.yml:2: .*`source\.files`"):
        Project.load(site.root)
    site.write({"in/b.csv": "id\n1\n"})
    assert site.load().loaded == 1


@pytest.mark.parametrize("name", ["raw.xml", "raw.txt", "in/out", "csv.orders"])
def test_names_that_only_resemble_a_file(site, name):
    site.job(f"source: {{files: a.csv}}\ntarget: {name}")
    assert site.load().loaded == 1


def test_a_table_that_exists_may_be_named_like_a_file(site):
    site.sql("CREATE SCHEMA raw; CREATE TABLE raw.json (id BIGINT)")
    site.job("source: {files: a.csv}\ntarget: raw.json")
    assert site.load().loaded == 1


def test_other_engines_take_no_table_for_a_file(site):
    site.write({"profiles.yml": "p: {outputs: {dev: {type: snowflake}}}"})
    site.job("source: {files: a.csv}\ntarget: raw.json")
    assert "raw.json" in site.compile()
