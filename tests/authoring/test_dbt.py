import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from loadstone import Project
from loadstone.core.errors import ProjectError

DBT = Path(__file__).parents[2] / ".engines/dbt/bin/dbt"
PROFILE = (
    "shop: {target: dev, outputs: {dev: {type: duckdb, path: %s.duckdb, schema: raw}}, connections: {}}\n"
)
SAID = "Holds {{ braces }} and {% endraw %}"


@pytest.fixture
def shop(site):
    site.write({"loadstone.yml": "name: site\nprofile: shop\n", "a.csv": "id,select\n1,x\n"})
    site.job("""
        description: Orders.
        source: {files: a.csv, freshness: {warn_after: {count: 2, period: day}}}
        columns: {id: {type: integer, description: "Holds {{ '{{ braces }} and {% endraw %}' }}"}}
        target: {table: orders, provenance: true}
    """)
    return site


def test_profiles_are_found_where_dbt_finds_them(shop, monkeypatch, tmp_path):
    def found():
        Project.load(shop.root).run()
        (database,) = shop.root.glob("*.duckdb")
        database.unlink()
        return database.stem

    monkeypatch.delenv("DBT_ENGINE_PROFILES_DIR")
    monkeypatch.delenv("DBT_PROFILES_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with pytest.raises(ProjectError, match=r"home/\.dbt"):
        found()
    for folder, variable in (
        ("home/.dbt", None),
        ("old", "DBT_PROFILES_DIR"),
        ("new", "DBT_ENGINE_PROFILES_DIR"),
        (".", None),
    ):
        shop.write({f"{folder}/profiles.yml": PROFILE % (name := folder[:3].strip(".") or "own")})
        variable and monkeypatch.setenv(variable, str(tmp_path / folder))
        assert found() == name
    (shop.root / "profiles.yml").unlink()
    shop.write({"loadstone.yml": "name: shop\n"})
    assert found() == "warehouse"


def test_a_file_of_the_users_is_not_overwritten(shop):
    shop.write({"profiles.yml": PROFILE % "w", "mine.yml": "version: 2\n"})
    assert shop.command("dbt-sources", "--out", "mine.yml").returncode == 2
    assert [shop.command("dbt-sources", "--out", "sources.yml").returncode for _ in range(2)] == [0, 0]
    (source,) = yaml.safe_load((shop.root / "sources.yml").read_text())["sources"]
    assert source["tables"][0]["columns"][1] == {"name": "select", "quote": True, "data_type": "varchar"}


@pytest.mark.engines
def test_dbt_parses_the_sources_and_selects_from_one(shop):
    project = "name: site\nprofile: shop\nflags: {send_anonymous_usage_stats: false}\n"
    model = "select id + 1 as next from {{ source('raw', 'orders') }}"
    shop.write({"profiles.yml": PROFILE % "w", "dbt_project.yml": project, "models/next.sql": model})
    shop.load()
    assert shop.command("dbt-sources", "--out", "models/sources.yml").returncode == 0
    offline = {
        "DO_NOT_TRACK": "1",
        "DBT_VERSION_CHECK": "false",
        "DBT_TARGET_PATH": "dbt_target",
        "DBT_ENGINE_PROFILES_DIR": str(shop.root),
    }
    for command in (["source", "freshness"], ["run"]):
        done = subprocess.run(
            [DBT, "--warn-error", *command],
            cwd=shop.root,
            env=os.environ | offline,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        assert command == ["run"] or "PASS freshness of raw.orders" in done.stdout
    assert shop.sql("FROM raw.next") == [(2,)]
    (source,) = json.loads((shop.root / "dbt_target/manifest.json").read_text())["sources"].values()
    assert (source["description"], source["columns"]["id"]["description"]) == ("Orders.", SAID)
