"""Loads into PostgreSQL, out of it, and from a bucket. The servers share the machine."""

import atexit
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import orders
from benchmarks.cache import generated, scaled
from benchmarks.contender import DATABASE, HOME, Contender, connect, expect, has_rows, prints, program
from benchmarks.measure import time_command
from benchmarks.projects import RUN, loadstone_project, orders_job, writes
from tests import servers

ROWS, OBJECTS = 2_000_000, 5_000
_COLUMNS = ", ".join(f"{name} {kind}" for name, kind in orders.TYPES.items())
_LOCAL = {"type": "duckdb", "path": DATABASE}


@cache
def _server(name: str) -> dict[str, Any]:
    subprocess.run(["bash", "tests/engines/install/servers.sh"], cwd=HOME.parent, check=True)
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(servers.minio() if name == "minio" else servers.postgres(is_durable=True))


def _address(driver: str = "") -> str:
    return "postgresql{}://{user}:{password}@{host}:{port}/{dbname}".format(driver, **_server("postgres"))


def _sql(*statements: str) -> object:
    """The first value of the last."""
    address = _address()
    import psycopg

    with psycopg.connect(address, autocommit=True) as connection:
        *_, last = map(connection.execute, statements)
        return last.description and last.fetchone()[0]


def _project(job: dict[str, object], output: dict[str, Any], **connections: dict[str, Any]) -> Any:
    profile = {"bench": {"outputs": {"dev": output}, "connections": connections}}
    return writes({"loadstone.yml": {"name": "bench"}, "profiles.yml": profile, "jobs/orders.yml": job})


def _clean_rows(folder: Path, rows: int) -> None:
    source = generated(orders.one_file, rows) / "orders.csv"
    typed = f"read_csv('{source}', header = true, columns = {orders.TYPES}, ignore_errors = true)"
    with connect() as connection:
        connection.execute(f"COPY (FROM {typed}) TO ? (HEADER false)", [str(folder / "clean.csv")])


def into_postgres(scale: float) -> list[Contender]:
    rows = scaled(ROWS, scale)
    project = _project(orders_job(), _server("postgres") | {"schema": "bench"})

    def prepare(folder: Path) -> None:
        _sql("DROP SCHEMA IF EXISTS bench, _loadstone CASCADE", "CHECKPOINT")
        project(folder)

    def check(folder: Path) -> None:
        expect("rows", _sql("SELECT count(*) FROM bench.orders"), rows - orders.bad_rows(rows))

    copy = program("copy_to_postgres.py", _address(), _COLUMNS, "data/clean.csv")
    return [
        Contender("Typed COPY of the clean rows", copy, check, generated(_clean_rows, rows), prepare),
        Contender(
            "Loadstone", RUN, check, generated(orders.one_file, rows), prepare, target="3x, under 700 MiB"
        ),
    ]


def from_postgres(scale: float) -> list[Contender]:
    rows = scaled(ROWS, scale)
    good, clean = rows - orders.bad_rows(rows), generated(_clean_rows, rows) / "clean.csv"
    _sql("DROP SCHEMA IF EXISTS bench CASCADE", "DROP TABLE IF EXISTS orders CASCADE")
    subprocess.run(
        [sys.executable, *program("copy_to_postgres.py", _address(), _COLUMNS, str(clean))[1:]], check=True
    )
    _sql(
        "ALTER TABLE bench.orders SET SCHEMA public",
        "CREATE VIEW more_orders AS SELECT orders.* FROM orders, generate_series(1, 5)",
        "VACUUM ANALYZE orders",
    )

    def ours(name: str, table: str, count: int) -> Contender:
        job = {"source": {"connection": "shop", "table": table}, "target": "orders"}
        return Contender(
            name, RUN, has_rows({"orders": count}), None, _project(job, _LOCAL, shop=_server("postgres"))
        )

    dlt = program("copy_with_dlt.py", _address("+psycopg"), "orders")
    return [
        ours("Loadstone", "orders", good),
        Contender("dlt", dlt, has_rows({"raw.orders": good}), peer="dlt"),
        replace(ours("Loadstone, five times the rows", "more_orders", 5 * good), target="Flat memory"),
    ]


def from_bucket(scale: float) -> list[Contender]:
    connection, objects = _server("minio"), scaled(OBJECTS, scale)
    from obstore.store import S3Store

    keys = {key: value for key, value in connection.items() if key != "type"}
    bucket, rows = S3Store("drop", config=keys, client_options={"allow_http": True}), objects * 100
    data = generated(orders.many_files, rows, objects)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda path: bucket.put(f"{objects}/{path.name}", path), data.glob("*.csv")))
    job = orders_job() | {"source": {"connection": "vendor", "files": f"s3://drop/{objects}/*.csv"}}
    project, check = (
        _project(job, _LOCAL, vendor=connection),
        has_rows({"orders": rows - orders.bad_rows(rows)}),
    )

    def loaded(folder: Path) -> None:
        project(folder)
        time_command(RUN, folder)

    return [
        Contender("Loadstone, from disk", RUN, check, data, loadstone_project({"orders": orders_job()})),
        Contender("Loadstone, from the bucket", RUN, check, None, project),
        Contender("A rerun with nothing new", RUN, prints("up_to_date"), None, loaded),
    ]
