"""What only Snowflake has, on the emulator and through the real connector."""

import shutil
import subprocess
from datetime import UTC, datetime

import pytest
import yaml

from loadstone.core.names import TableName
from loadstone.project.options import ProjectOptions
from tests.engines.stand_ins import fakesnow
from tests.harness import Site, counts

EXAMPLE = fakesnow.ROOT / "project_example"

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    with fakesnow.start(tmp_path_factory.mktemp("fakesnow")) as started:
        yield started


@pytest.fixture
def site(output, tmp_path):
    return Site(tmp_path / "it's [a] project", output)


def test_a_second_run_inherits_the_types_of_the_first(site):
    types = {"a": "smallint", "b": "integer", "c": "bigint", "d": "decimal(19,0)", "e": "varchar(3)"}
    site.create("t", types | {"größe": "timestamptz"})
    assert site.types("t") == types | {"größe": "timestamptz"}
    site.write({"a.csv": f"a,b,c,d\n1,2,3,{2**63}\n32768,{2**31},{2**63},1\n"})
    site.job("source: {files: a.csv}\ninherit: target\ntarget: {table: t}\n")
    site.load()
    assert site.rejects() == [("a.csv", 3, "a:type b:type c:type")]


def test_a_table_that_someone_else_made(site):
    site.sql(f"CREATE SCHEMA {site.name}")
    site.sql("""CREATE TABLE t (
        "id" NUMBER(38,0), seen TIMESTAMP_NTZ(3), sent TIMESTAMP_LTZ, note VARCHAR DEFAULT 'none')""")
    site.write(
        {
            "in/1.csv": f"id,seen,sent\n{10**30},2026-01-02 03:04:05.678,2026-01-02T10:00+02\n"
            "2,2026-01-02 03:04:05.6789,\n",
            "in/2.csv": "id,note\n3,given\n",
        }
    )
    site.job("source: {files: in/*.csv}\ninherit: target\ntarget: {table: t, mode: merge, key: [id]}\n")
    site.load()
    assert site.rows("t") == [
        (3, None, None, "given"),
        (10**30, datetime(2026, 1, 2, 3, 4, 5, 678000), datetime(2026, 1, 2, 8, tzinfo=UTC), "none"),
    ]
    assert site.rejects() == [("in/1.csv", 3, "seen:type")]


def test_doubles_keep_every_digit_though_a_cast_keeps_ten(site):
    values = [0.1, 12345678.9012, 1 / 3, 0.30000000000000004, -1.7976931348623157e308]
    site.create("src", {"v": "double"}, [(value,) for value in values])
    site.job("""
        source: {table: src}
        columns:
          same: {type: double, sql: v}
          tried: {type: double, sql: try_cast(v as double)}
          printed: {type: double, sql: cast(cast(v as double) as text)}
        target: {table: t}
    """)
    site.load()
    assert site.rows("t") == sorted((value,) * 4 for value in values)


def test_the_example_gives_the_rows_and_rejects_that_it_gives_on_duckdb(output, tmp_path):
    def loaded(folder, engine):
        shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("target", "compiled", "*.duckdb*"))
        settings = (folder / "loadstone.yml").read_text()
        place = Site(folder, engine)
        place.write({"loadstone.yml": settings})
        results = place.run_all()
        assert {name: result.message for name, result in results.items() if result.status == "failed"} == {}
        found = {name: counts(result) for name, result in results.items()}
        for job in ProjectOptions(folder).load().jobs.values():
            table = str(job.target.table)
            lasting = (name for name in place.types(table) if name.lower() not in ("_run_id", "_loaded_at"))
            found[job.name, "rows"] = place.rows(table, *lasting)
            found[job.name, "rejects"] = place.rejects(str(job.reject_table))
        return found

    assert loaded(tmp_path / "remote", output) == loaded(tmp_path / "local", None)


def test_formats_that_have_no_model_give_what_duckdb_gives(site, tmp_path):
    def loaded(place):
        place.write(
            {
                "a.csv": "n,zoned,long,yearless,shown,p\n"
                '1,Sat Jul 04 18:05:09 +0200 2026,"Saturday, 4 July 2026",04/07,2026-07-04,[1]\n'
                "2,Sat Jul 04 18:05:09 -05 2026,,,,\n"
                "3,Xyz Jul 04 18:05:09 +02:00 2026,\"Saturday, 4 Jul 2026\",31/04,soon,{'a': 1}\n"
            }
        )
        place.job("""
            source: {files: a.csv}
            columns:
              zoned: {type: timestamptz, format: "%a %b %d %H:%M:%S %z %Y"}
              long: {type: date, format: "%A, %d %B %Y"}
              yearless: {type: date, format: "%d/%m"}
              p: variant
            rules: [{column: shown, action: date_replace, args: ["%Y-%m-%d", "%A, day %j of %y"]}]
            target: {table: t}
        """)
        assert counts(place.load()) == {"read": 3, "loaded": 2, "rejected": 1}
        return place.rows("t"), place.rejects()

    assert loaded(site) == loaded(Site(tmp_path / "local"))


def test_a_new_schema_in_another_database_leaves_the_session_at_home(site):
    site.sql("CREATE DATABASE other")
    with site.session() as session:
        session.execute(session.dialect.ledger.tables.create_schema(TableName.parse("other.fresh.t")))
        assert session.connection.execute("SELECT CURRENT_DATABASE() AS name").rows == [{"name": "DB"}]


def test_a_day_that_its_month_lacks_is_rejected_though_the_parser_rolls_it_over(site):
    site.write({"a.csv": "a,b\n2026-03-31,3/31/2026\n2026-03-01,5/1/2026\n2026-02-29,4/31/2026\n"})
    site.job("""
        source: {files: a.csv}
        columns: {a: date, b: {type: date, format: "%m/%d/%Y"}}
        target: {table: t}
    """)
    site.load()
    assert site.rejects() == [("a.csv", 4, "a:type b:type")]


def test_a_binary_column_takes_hex_that_fits(site):
    site.sql(f"CREATE SCHEMA {site.name}")
    site.sql("CREATE TABLE t (v BINARY(2))")
    site.write({"a.csv": "v\n00ff\nzz\n00ff00\n"})
    site.job("source: {files: a.csv}\ninherit: target\ntarget: {table: t}\n")
    site.load()
    assert site.rejects() == [("a.csv", 3, "v:type"), ("a.csv", 4, "v:type")]


def test_nothing_is_left_behind_by_a_failure(site):
    site.write({"a.csv": "v\nx\n"})
    site.job("source: {files: a.csv}\ncolumns: {w: {sql: cast(v as integer)}}\ntarget: {table: t}\n")
    result = site.run()
    assert result.status == "failed"
    assert "PUT 'file://" in result.sql
    assert site.sql("SHOW STAGES IN DATABASE db") == []
    assert site.sql("SELECT table_name FROM duckdb_tables() WHERE table_name LIKE 'J%'") == []


@pytest.mark.filterwarnings("error")
def test_the_connector_takes_dbts_keys_with_no_warning(output, tmp_path):
    """Those of dbt-snowflake 1.12 that are not in the output, or in a test of a way to sign in."""
    keys = yaml.safe_load(f"""{{
        warehouse: wh, role: loader, query_tag: nightly, threads: 2, authenticator: snowflake,
        client_session_keep_alive: false, reuse_connections: true, platform_detection_timeout_seconds: 0.0,
        connect_retries: 1, connect_timeout: 10, retry_all: true, retry_on_database_errors: true,
        proxy_host: 127.0.0.1, proxy_port: {output["port"]}, no_proxy: 127.0.0.1,
        insecure_mode: true, s3_stage_vpce_dns_name: bucket.vpce.example,
        workload_identity_provider: OIDC, workload_identity_entra_resource: unused
    }}""")
    assert Site(tmp_path, output | keys).sql("SELECT 1 AS one") == [(1,)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("authenticator", [None, "snowflake"])
@pytest.mark.parametrize("key", ["private_key", "private_key_path"])
def test_the_connector_takes_an_encrypted_key(output, tmp_path, key, authenticator):
    path = tmp_path / "key.p8"
    make = "openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -aes256 -pass pass:open-sesame -out"
    subprocess.run([*make.split(), path], check=True, capture_output=True)
    given = {key: path.read_text() if key == "private_key" else path.name, "password": None}
    site = Site(
        tmp_path, output | given | {"private_key_passphrase": "open-sesame", "authenticator": authenticator}
    )
    assert site.sql("SELECT 1 AS one") == [(1,)]


@pytest.mark.only_on("fakesnow")
def test_the_collector_finds_nothing_to_do_for_a_closed_connection(anywhere):
    with anywhere.session() as session:
        driver = session.connection._connection
    calls = []
    driver.is_closed = lambda: calls.append("is_closed")
    driver.__del__()
    assert calls == []
