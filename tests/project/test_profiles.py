import duckdb
import pytest

from loadstone.core.errors import ProjectError
from loadstone.core.secrets import mask
from loadstone.project.loader import load_project

DBT = """
config: {send_anonymous_usage_stats: false}
shop:
  target: "{{ env_var('LOADSTONE_TEST_TARGET', 'dev') }}"
  outputs:
    dev: {type: duckdb, path: db/dev.duckdb, threads: "{{ '4' | int }}"}
    prod:
      type: snowflake
      account: 12345
      password: "{{ env_var('LOADSTONE_TEST_PASSWORD') }}"
      role: "{{ env_var('DBT_ENV_SECRET_ROLE') }}"
      private_key_path: keys/a.p8
      database: analytics
      schema: raw
      client_session_keep_alive: False
      connect_retries: "{{ '2' | as_number }}"
      reuse_connections: "{{ 'true' | as_bool }}"
      stage: {sas_token: 00123, url: "https://host/x?sig=abcdef&a=1"}
    sql: {type: sqlserver, port: 1433, encrypt: yes}
    other: {type: bigquery}
"""


def test_no_profile_means_duckdb_in_the_project(load, tmp_path):
    workspace = load({})
    output = workspace.output
    assert (output.type, output.schema, output.database) == ("duckdb", "main", "warehouse")
    assert output.settings()["path"] == str(tmp_path / "warehouse.duckdb")
    assert workspace.target_path == tmp_path / "target"


def test_a_dbt_profile(load, tmp_path):
    output = load({"profiles.yml": DBT}).output
    assert (output.name, output.threads, output.database) == ("dev", 4, "dev")
    assert output.settings()["path"] == str(tmp_path / "db/dev.duckdb")
    settings = load({}, target="sql").output.settings()
    assert settings == {"type": "azuresql", "port": 1433, "encrypt": True, "schema": "dbo", "threads": 1}


@pytest.mark.parametrize("path", ["a.b.duckdb", "main.db", ":memory:"])
def test_the_database_has_duckdbs_name_for_it(load, path):
    output = load({"profiles.yml": f"p: {{outputs: {{x: {{type: duckdb, path: '{path}'}}}}}}"}).output
    with duckdb.connect(output.settings()["path"]) as connection:
        assert connection.execute("select current_database()").fetchall() == [(output.database,)]


def test_credentials_are_rendered_late_and_masked(load, monkeypatch):
    output = load({"profiles.yml": DBT}, target="prod").output
    assert (output.type, output.database, output.schema) == ("snowflake", "analytics", "raw")
    with pytest.raises(ProjectError, match=r"profiles\.yml:10: .*LOADSTONE_TEST_PASSWORD"):
        output.settings()
    monkeypatch.setenv("LOADSTONE_TEST_PASSWORD", "hunter2")
    monkeypatch.setenv("DBT_ENV_SECRET_ROLE", "loader")
    settings = output.settings()
    wanted = {
        "account": "12345",
        "password": "hunter2",
        "client_session_keep_alive": False,
        "connect_retries": 2,
        "reuse_connections": True,
    }
    assert {key: settings[key] for key in wanted} == wanted
    assert mask("hunter2 loader 00123 abcdef keys/a.p8 raw") == "***** ***** ***** ***** keys/a.p8 raw"


@pytest.mark.parametrize(
    "typed",
    [
        "hunter2: x",
        '"hunter2',
        "*hunter2",
        "'{{ hunter2 x }}'",
        "'{{ hunter2 }}'",
        "a\n      password: hunter2",
    ],
)
def test_no_message_shows_a_password(load, typed):
    profile = f"p:\n  outputs:\n    dev:\n      type: snowflake\n      password: {typed}\n"
    with pytest.raises(ProjectError, match=r"profiles\.yml:[56]") as caught:
        load({"profiles.yml": profile}).output.settings()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("profile", [None, DBT, "{", "p: 1", "p: {outputs: {a: {type: postgres}}}"])
def test_a_dialect_needs_no_profile(load, profile):
    output = load({"profiles.yml": profile} if profile else {}, dialect="snowflake").output
    assert (output.type, output.schema, output.database) == ("snowflake", "public", None)


def test_a_dialect_uses_an_output_of_its_type(load):
    assert load({"profiles.yml": DBT}, dialect="snowflake", target="prod").output.schema == "raw"


def test_profiles_dir_comes_first(load, tmp_path):
    files = {"profiles.yml": DBT, "home/profiles.yml": "a: 1\np: {outputs: {only: {type: spark}}}"}
    assert load(files, profiles_dir=tmp_path / "home").output.name == "only"


@pytest.mark.parametrize(
    ("files", "options", "says"),
    [
        ({"profiles.yml": DBT}, {"target": "prd"}, "did you mean `prod`"),
        ({"profiles.yml": DBT}, {"target": "prd", "dialect": "snowflake"}, "did you mean `prod`"),
        ({"profiles.yml": DBT}, {"target": "other"}, "unknown output type `bigquery`"),
        ({"profiles.yml": DBT, "loadstone.yml": "name: p\nprofile: shp"}, {}, "did you mean `shop`"),
        ({}, {"target": "prod"}, "no profiles.yml"),
        ({"profiles.yml": "p: {outputs: {a: {type: duckdb, threads: 0}}}"}, {}, "`threads`"),
        ({"profiles.yml": "p: {outputs: {a: {type: duckdb, path: 'md:x'}}}"}, {}, "local file"),
        ({"profiles.yml": "p: {outputs: {a: {path: x}}}"}, {}, "no `type`"),
        ({"loadstone.yml": "vars: {}"}, {}, "`name` is missing"),
        ({"loadstone.yml": "name: p\ndialect: snowflak"}, {}, "did you mean `snowflake`"),
        ({"loadstone.yml": "name: p\ntarget_path: jobs/out"}, {}, "own files"),
        ({"target": "a file"}, {}, "cannot be used"),
        ({"target/manifest.json": '{"metadata": {"dbt_schema_version": "v12"}}'}, {}, "set `target_path`"),
    ],
)
def test_mistakes(mistake, files, options, says):
    assert says in mistake(files, **options)


def test_a_folder_that_is_no_project(tmp_path):
    with pytest.raises(ProjectError, match="loadstone init"):
        load_project(tmp_path)
