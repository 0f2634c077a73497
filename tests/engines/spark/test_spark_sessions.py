import json
import socket

import pytest

from tests.engines.stand_ins.spark import SMALL
from tests.harness import Site


@pytest.mark.engines
def test_a_server_that_is_down_stops_the_run_with_its_address(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"sc://127.0.0.1:{closed.getsockname()[1]}"
        site = Site(tmp_path, {"type": "spark", "remote": address})
        site.job("source: {table: src}\ntarget: t\n")
        done = site.command("run", timeout=120)
    assert done.returncode == 2
    assert f"cannot connect to Spark at {address}" in " ".join(done.stderr.split())


@pytest.mark.engines
def test_a_local_session_keeps_its_tables_for_the_next_process(tmp_path):
    site = Site(tmp_path / "my project", {"type": "spark", "format": "parquet", "config": SMALL})
    site.write({"in/1.csv": 'id,at,p\n1,2026-01-02 03:04:05,"{""a"": 1}"\n'})
    site.job(
        "source: {files: in/*.csv}\ncolumns: {p: variant}\ntarget: {table: t, mode: insert_new, key: [id]}\n"
    )

    def run():
        done = site.command("run", "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        (result,) = json.loads(done.stdout)["results"]
        return result["read"], result["loaded"], result["superseded"]

    assert run() == (1, 1, 0)
    site.write({"in/2.csv": "id,at,p\n1,,\n2,,\n"})
    assert run() == (2, 1, 1)
    assert {path.name for path in site.root.iterdir() if path.is_dir()} == {
        "in",
        "jobs",
        "target",
        "spark-warehouse",
    }
