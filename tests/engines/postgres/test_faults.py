"""Races, killed backends and lost replies, on a real server."""

import subprocess
import threading
from itertools import count
from unittest.mock import patch

import pytest

from loadstone.core.errors import LoadstoneError, WarehouseError
from loadstone.core.names import TableName
from loadstone.engines.postgres.connection import PostgresConnection
from tests import servers
from tests.harness import COMMAND, Site

pytestmark = pytest.mark.only_on("postgres")

APPEND = "source: {files: in/*.csv}\ncolumns: {id: integer}\ntarget: t"
_databases = count()


def in_new_database(site, engine, folder):
    """One that has no ledger yet."""
    site.sql(f"CREATE DATABASE {(name := f'fresh_{next(_databases)}')}")
    return Site(folder, engine | {"dbname": name})


def test_processes_race_on_a_first_run_and_on_a_later_one(anywhere, engine, tmp_path):
    site = in_new_database(anywhere, engine, tmp_path / "raced")
    site.job(APPEND)
    for number in (1, 2):
        site.write({f"in/{number}.csv": "id\nx\n" + "1\n" * 20_000})
        options = {"cwd": site.root, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with site.session() as session:  # Each must have read the ledger before any commits.
            execute = session.connection.execute
            execute(f"SELECT pg_advisory_lock(hashtext('_loadstone'), hashtext('{site.name}.t'))")
            runs = [subprocess.Popen([COMMAND, "run"], **options) for _ in range(3)]
            while (
                len(
                    execute(
                        "SELECT 1 AS n FROM pg_locks WHERE NOT granted AND locktype = 'advisory' AND "
                        "objsubid = 2"
                    ).rows
                )
                < 3
            ):
                assert not [run.communicate()[0] for run in runs if run.poll() is not None]
        said = [run.communicate()[0] for run in runs]
        assert sorted(run.returncode for run in runs) == [0, 1, 1], said
        assert sum("a concurrent run committed" in each for each in said) == 2
        assert site.sql("SELECT count(*) AS n FROM t") == [(20_000 * number,)]
        assert len(site.rejects()) == number


def test_threads_create_one_schema_and_ledger_together(anywhere, engine, tmp_path):
    site = in_new_database(anywhere, engine, tmp_path / "threads")
    site.write({"in/1.csv": "id\n1\n"})
    for number in range(8):
        site.job(APPEND.replace("target: t", f"target: t{number}"), f"j{number}")
    assert {(result.status, result.message) for result in site.run_all(threads=8).values()} == {
        ("success", None)
    }


@pytest.mark.parametrize("is_first", [True, False])
def test_a_backend_that_is_killed_at_each_statement_leaves_all_or_nothing(
    anywhere, engine, tmp_path, is_first
):
    execute, killed = PostgresConnection.execute, []
    with anywhere.session() as killer:
        for at in count():
            site, sent = Site(tmp_path / str(at), engine), count()
            site.job(APPEND)
            site.write({"in/1.csv": "id\n1\n"})
            is_first or site.load()
            site.write({"in/2.csv": "id\n2\nx\n"})

            def killing(connection, sql, *about, at=at, sent=sent):
                if "RECURSIVE typed" not in sql and next(sent) == at:  # Most only describe a table.
                    execute(
                        killer.connection,
                        f"SELECT pg_terminate_backend({connection._connection.info.backend_pid}, 5000)",
                    )
                    killed.append(sql)
                return execute(connection, sql, *about)

            with patch.object(PostgresConnection, "execute", killing):
                done = run_or_none(site)
            if len(killed) <= at:
                break
            held = site.rows("t") if site.types("t") else []
            assert held in ([(1,), (2,)], [] if is_first else [(1,)]), killed[-1]
            assert done is None or (done.status != "failed") == (len(held) == 2), (killed[-1], done.message)
            site.load()
            assert (site.rows("t"), len(site.rejects())) == ([(1,), (2,)], 1), killed[-1]
    assert {"COPY", "INSERT", "COMMIT"} <= {sql.split()[0] for sql in killed}


def run_or_none(site):
    try:
        return site.run()
    except LoadstoneError:  # Before any job has started.
        return None


@pytest.mark.parametrize("is_first", [True, False])
def test_a_lost_reply_to_commit_is_found_out(engine, tmp_path, is_first):
    with servers.Relay(engine["port"]) as relay:
        site, cut = Site(tmp_path, engine | {"port": relay.port, "sslmode": "disable"}), []
        site.job(APPEND)
        site.write({"in/1.csv": "id\n1\n"})
        is_first or site.load()
        site.write({"in/2.csv": "id\n2\n"})
        has_written = len(relay.sent)

        def cuts(sent, received):
            is_due = b"COMMIT" in sent and any(
                b"_loadstone.loads (\n  project," in each for each in relay.sent[has_written:]
            )
            return is_due and not cut and not cut.append(sent)

        relay.cuts = cuts
        assert (site.run().status, len(cut)) == ("success", 1)
        assert site.run().status == "up_to_date"
        assert site.rows("t") == [(1,), (2,)]


def test_a_commit_that_is_still_under_way_is_waited_for(engine, tmp_path):
    """The first run's row in the ledger cannot be seen meanwhile."""
    site, execute, late = Site(tmp_path, engine), PostgresConnection.execute, []
    site.job(APPEND)
    site.write({"in/1.csv": "id\n1\n"})

    def losing(connection, sql, *about):
        if sql != "COMMIT" or late or not connection.describe(TableName((site.name, "t"))):
            return execute(connection, sql, *about)
        late.append(threading.Timer(0.5, connection._connection.execute, ["COMMIT"]))
        connection._connect()
        late[0].start()
        raise WarehouseError("the connection broke")

    with patch.object(PostgresConnection, "execute", losing):
        assert (site.run().status, len(late)) == ("success", 1)
    assert site.rows("t") == [(1,)]


def test_a_lock_is_waited_for_only_so_long(engine, tmp_path):
    site = Site(tmp_path, engine | {"lock_timeout": 1})
    site.job(APPEND)
    site.write({"in/1.csv": "id\n1\n"})
    site.load()
    site.write({"in/2.csv": "id\n2\n"})
    with site.session() as session:
        session.connection.execute("BEGIN; LOCK t IN SHARE MODE")
        assert "raise `lock_timeout`" in site.run().message
    assert site.load().loaded == 1
