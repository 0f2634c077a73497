"""SQLite, DuckDB and PostgreSQL as sources."""

import threading
from decimal import Decimal

import duckdb
import pytest

from tests.conformance import test_other_database
from tests.conformance.test_other_database import shop
from tests.engines.tsql.conftest import translated  # noqa: F401
from tests.harness import Site

ALL_TYPES = {
    "id": ("smallint", "1"),
    "big": ("bigint", "-9223372036854775808"),
    "amount": ("decimal(38,10)", "1234567890123456789012345678.0123456789"),
    "ratio": ("double", "0.30000000000000004"),
    "is_paid": ("boolean", "true"),
    "note": ("text", ' a, "b"\r\n\\. \\N é '),
    "empty": ("text", ""),
    "day": ("date", "0001-01-01"),
    "clock": ("time", "23:59:59.999999"),
    "at": ("timestamp", "9999-12-31 23:59:59.999999"),
    "zoned": ("timestamptz", "2026-03-29 02:30:00+05:30"),
    "doc": ("variant", '{"n": 12345678901234567890.123456789, "l": [null, "é"]}'),
}


def test_a_query_is_sent_as_written_and_tables_are_stacked(site):
    shop(
        site,
        "CREATE TABLE a (id INT, x); CREATE TABLE b (ID INT); INSERT INTO a VALUES (1, x'00ff'); INSERT "
        "INTO b VALUES (2)",
    )
    site.job("source: {connection: shop, table: [a, b]}\ntarget: t")
    site.job(
        'source: {connection: shop, query: "select id, total(id) as n from a where id glob '
        "'*';\"}\ntarget: q",
        "q",
    )
    assert [result.status for result in site.run_all().values()] == ["success"] * 2
    assert site.rows("t") == [(1, "\\x00ff"), (2, None)]
    assert (site.types("q"), site.rows("q")) == ({"id": "bigint", "n": "double"}, [(1, 1.0)])


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("table: c", "the connection `shop` has no table c"),
        ("query: select y from a", "`shop`: no such column: y"),
    ],
)
def test_an_error_names_the_connection(site, source, says):
    shop(site, "CREATE TABLE a (id INT)")
    site.job(f"source: {{connection: shop, {source}}}\ntarget: t")
    assert says in site.run().message


@pytest.mark.parametrize("name", ["synapse", "azuresql"])
def test_tsql_takes_a_copy(translated, name):  # noqa: F811
    """With no watermark, whose conversion is one expression that the translation binds for minutes."""
    shop(
        site := translated(name),
        "CREATE TABLE a (id INT, note TEXT); INSERT INTO a VALUES (1, ' a '), ('x', '')",
    )
    site.job("source: {connection: shop, table: a}\ntarget: t")
    assert (site.load().rejected, site.rows("t")) == (1, [(1, " a ")])


@pytest.mark.engines
def test_tsql_is_a_source(translated, tmp_path_factory):  # noqa: F811
    test_other_database.test_each_engine_is_a_source(translated("azuresql"), tmp_path_factory)


def test_an_integer_that_no_double_holds_makes_its_column_text(site):
    shop(site, "CREATE TABLE a (n, p POINT); INSERT INTO a VALUES (0.5, '1 2'), (9007199254740993, NULL)")
    site.job("source: {connection: shop, query: 'select * from a; -- all'}\ntarget: t")
    site.load()
    assert site.rows("t") == [("0.5", "1 2"), ("9007199254740993", None)]


def test_a_query_is_one_statement_that_only_its_database_need_understand(site):
    with duckdb.connect(site.root / "shop.duckdb") as other:
        other.execute("CREATE TABLE a AS SELECT 1 AS id")
    site.connect(shop={"type": "duckdb", "path": "shop.duckdb", "schema": "main"})
    job = "source: {connection: shop, query: '%s', watermark: id}\ntarget: t"
    site.job(job % "select id, (id) ! as f from main.a where id isnull is false and id ^ 2 = 1")
    assert site.load().loaded == 1
    site.job(job % "select 1 as id) as a; drop table a; select * from (select 1 as id")
    assert "more than one statement" in site.run().message


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_made(site, kind):
    site.connect(shop={"type": kind, "path": "shop.db"})
    site.job("source: {connection: shop, table: a}\ntarget: t")
    assert "there is no file" in site.run().message
    assert not (site.root / "shop.db").exists()


def test_show_infer_plan_and_compile(site):
    shop(
        site,
        """CREATE TABLE a (id INT, doc JSON);
        INSERT INTO a VALUES (1, '{"k": "first"}'), (2, '{"k": "second"}')""",
    )
    site.job("source: {connection: shop, table: a, watermark: id}\nflatten: true\ntarget: t")
    shown = site.command("show", "j", "--limit", "1").stdout
    assert ("first" in shown, "second" in shown) == (True, False)
    assert site.command("infer", "j").returncode == 0
    assert site.command("compile").returncode == 0
    site.job("source: {connection: shop, table: a, watermark: id}\nflatten: true\nfilter: id > 0\ntarget: t")
    planned = site.command("plan", "--state", "target")
    assert (planned.returncode, "filter" in planned.stdout) == (0, True), planned.stderr
    assert site.load().loaded == 2
    site.connect()
    assert "doc_k" in site.compile()


def test_duckdb_is_a_source_in_parts(site):
    with duckdb.connect(site.root / "other.duckdb") as other:
        other.execute("CREATE TABLE a AS SELECT range AS id, [range] AS l FROM range(10000)")
    site.connect(other={"type": "duckdb", "path": "other.duckdb"})
    site.job("source: {connection: other, table: a}\nload_batch_size: 3000\ntarget: t")
    site.load()
    assert site.rows("t") == [(n, [n]) for n in range(10_000)]


@pytest.mark.only_on("postgres")
def test_every_type_goes_to_duckdb_and_back(anywhere, engine, tmp_path_factory):
    types = {name: datatype for name, (datatype, _) in ALL_TYPES.items()}
    anywhere.create("a", types, [[value for _, value in ALL_TYPES.values()], [None] * len(types)])
    local = Site(tmp_path_factory.mktemp("local"))
    local.connect(shop=engine | {"schema": anywhere.name})
    local.job("source: {connection: shop, table: a}\ntarget: t")
    local.load()
    anywhere.connect(lake={"type": "duckdb", "path": str(local.root / "warehouse.duckdb")})
    anywhere.job("source: {connection: lake, query: from t}\ntarget: b")
    anywhere.load()
    assert local.types("t") == anywhere.types("b") == types
    assert local.rows("t") == anywhere.rows("b") == anywhere.rows("a")


@pytest.mark.only_on("postgres")
def test_a_value_that_no_type_holds_is_rejected_and_not_changed(anywhere, engine, tmp_path_factory):
    local = Site(tmp_path_factory.mktemp("local"))
    local.connect(shop=engine)
    rows = "(1.5, '2026-01-01'::date), ('NaN', null), (1e-20, null), (null, 'infinity')"
    more = "'1 month'::interval as span, array[1, 2] as list, 0.1::real as small"
    local.job(
        f'source: {{connection: shop, query: "select *, {more} from (values {rows}) v(n, d)"}}\n'
        "rejects: {max_percent: 100}\ntarget: t"
    )
    assert local.load().rejected == 3
    assert local.rows("t", "n", "span", "list", "small") == [(Decimal("1.5"), "1 mon", [1, 2], 0.1)]


@pytest.mark.only_on("postgres")
def test_a_source_is_read_in_one_snapshot_and_never_written(anywhere, engine, tmp_path_factory):
    anywhere.create("a", {"id": "integer"}, [(1,)])
    anywhere.create("b", {"id": "integer"}, [(2,)])
    anywhere.sql("CREATE VIEW slow AS SELECT id FROM a WHERE pg_advisory_xact_lock_shared(7) IS NOT NULL")
    anywhere.sql("CREATE SEQUENCE numbers")
    local = Site(tmp_path_factory.mktemp("local"))
    local.connect(shop=engine | {"schema": anywhere.name})
    local.job("source: {connection: shop, table: [slow, b]}\ntarget: t")
    with anywhere.session() as session:
        execute = session.connection.execute
        execute("SELECT pg_advisory_lock(7)")
        (loading := threading.Thread(target=local.load)).start()
        while (
            loading.is_alive()
            and not execute("SELECT 1 AS n FROM pg_locks WHERE objid = 7 AND NOT granted").rows
        ):
            pass
        execute("WITH moved AS (DELETE FROM b RETURNING id) INSERT INTO a SELECT id FROM moved")
    loading.join()
    assert local.rows("t") == [(1,), (2,)]
    local.job("source: {connection: shop, query: \"select nextval('numbers') as id\"}\ntarget: t")
    assert "read-only transaction" in local.run().message


@pytest.mark.only_on("postgres")
def test_a_late_row_at_a_float_watermark_is_fetched(anywhere, engine, tmp_path_factory):
    anywhere.sql(f"CREATE SCHEMA {anywhere.name}")
    anywhere.sql("CREATE TABLE a AS SELECT 1 AS id, 0.7::real AS mark")
    local = Site(tmp_path_factory.mktemp("local"))
    local.connect(shop=engine | {"schema": anywhere.name})
    local.job("source: {connection: shop, table: a, watermark: mark}\ntarget: t")
    local.load()
    anywhere.sql("INSERT INTO a VALUES (2, 0.7)")
    local.load()
    assert local.rows("t") == [(1, 0.7), (2, 0.7)]
