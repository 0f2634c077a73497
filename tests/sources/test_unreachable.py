import json

import pytest

from loadstone import Project, ProjectError
from tests.permissions import close_folder

JOB = "source: {files: data}\ntarget: {table: t, mode: overwrite}"


def test_the_rows_of_a_closed_folder_stay(site, monkeypatch):
    site.write({"data/a.csv": "id\n1\n", "data/old/b.csv": "id\n2\n"})
    site.job(JOB)
    site.load()
    close_folder(monkeypatch, site.root / "data/old")
    for result in (site.run(), site.run(full_refresh=True, force=True), site.run(dry_run=True)):
        assert result.status == "failed"
        assert "data/old (Permission denied)" in result.message
    assert site.rows("t") == [(1,), (2,)]


def test_a_url_fails_its_job_and_its_credentials_reach_no_file(site):
    site.job("source: {files: \"{{ var('url') }}\"}\ntarget: t")
    (result,) = Project.load(site.root, vars={"url": "sftp://me:hunter2@localhost/*.csv"}).run().results
    assert result.status == "failed"
    assert "is a URL" in result.message
    assert not [path for path in site.root.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_mistake_quotes_no_credentials(site):
    site.job("source: {files: 'https://localhost/a.csv?sig=hunter2'}\ntarget: t")
    with pytest.raises(ProjectError, match="is a URL") as caught:
        site.compile()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "name",
    ["jobs/k.yml", "jobs/more", "macros", "macros/m.sql", "schemas/j.yml", "meta/u.json", "profiles.yml"],
)
def test_a_broken_link_in_a_project_is_a_mistake(site, name):
    site.write({"meta/t.json": '[{"tableName": "t", "columnName": "id", "physicalDataType": "DATE"}]'})
    site.job(JOB)
    site.job("for_each: {metadata: meta/*.json}\nsource: {files: a.csv}\ntarget: u", "each")
    (site.root / name).parent.mkdir(exist_ok=True)
    (site.root / name).symlink_to("gone")
    with pytest.raises(ProjectError, match=f"^{name}: cannot be read: a link to gone, which does not exist$"):
        Project.load(site.root)


@pytest.mark.parametrize("name", ["jobs", "jobs/sales", "macros", "schemas", "meta"])
def test_a_closed_folder_in_a_project_is_a_mistake(site, monkeypatch, name):
    site.write({"meta/t.json": '[{"tableName": "t", "columnName": "id", "physicalDataType": "DATE"}]'})
    site.job("for_each: {metadata: meta}\nsource: {files: a.csv}\ntarget: u")
    (site.root / name).mkdir(exist_ok=True)
    close_folder(monkeypatch, site.root / name)
    with pytest.raises(ProjectError, match=rf"^{name}\S*: cannot be read: Permission denied$"):
        Project.load(site.root)


def test_compiling_needs_no_reachable_files_once_there_is_a_schema_file(site):
    site.job(JOB)
    (site.root / "data").symlink_to("gone")
    with pytest.raises(ProjectError, match="a link to gone"):
        site.compile()
    site.write({"schemas/j.yml": "columns: {net_amount: integer}"})
    assert "net_amount" in site.compile()


def test_nor_does_compiling_an_action_whose_sources_are_read_in_different_ways(site):
    sources = [{"source": "dwh/drop/a.csv", "separator": ";"}, {"source": "dwh/drop/b.csv"}]
    schema = {"net_amount": {"type": "default", "attribute": "net_amount"}}
    params = {"load_from": sources, "schema": schema, "load_to": {"source": "dwh/db/t"}}
    site.write(
        {
            "loadstone.yml": "name: site\nsources: {drop: data}",
            "jobs/j.json": json.dumps({"params": params}),
            "schemas/j.yml": "columns: {net_amount: integer}",
        }
    )
    (site.root / "data").symlink_to("gone")
    assert "net_amount" in site.compile()


def test_a_broken_link_to_the_schema_files_is_a_mistake(site):
    site.job(JOB)
    (site.root / "schemas").symlink_to("gone")
    with pytest.raises(ProjectError, match=r"^schemas/j\.yml: cannot be read"):
        Project.load(site.root)
