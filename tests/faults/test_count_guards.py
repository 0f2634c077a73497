"""Each count that a run holds against another stops the commit when they differ."""

from dataclasses import replace

import pytest

from loadstone.engines.duckdb.engine import DIALECT, DuckDbEngine
from loadstone.engines.local import LocalFiles
from loadstone.sql.statement import Statement
from tests.faults.injection import altered_reply


def more(*names):
    return lambda reply: replace(
        reply, rows=[row | {name: row[name] + 1 for name in names} for row in reply.rows]
    )


def changed(by):
    return lambda reply: replace(reply, changed=reply.changed + by)


@pytest.fixture
def delivered(site):
    site.sql("CREATE TABLE t (id INTEGER)")
    site.write({"a.csv": "id\n1\n2\nx\n"})
    return site


def job(mode):
    return f"source: {{files: a.csv}}\ncolumns: {{id: integer}}\ntarget: {{table: t, {mode}}}\n"


@pytest.mark.parametrize(
    ("mode", "words", "alter", "says"),
    [
        ("", "FROM _count_verdicts", more("accepted"), "the verdicts of its 3 rows do not add up"),
        ("", "FROM _count_verdicts", more("read", "accepted"), "3 records were read, but 4 were judged"),
        ("", "FROM _count_scanned", more("rows"), "the reader found 3 rows, but 4 landed"),
        ("", "INSERT INTO main.t_rejects", changed(-1), "but the reject table took 0"),
        ("", "INSERT INTO main.t ", changed(-1), "2 rows were to be loaded, but main.t took 1"),
        ("", "INSERT INTO main.t ", changed(1), "2 rows were to be loaded, but main.t took 3"),
        ("mode: merge, key: id", "MERGE INTO", changed(-1), "2 rows were to be loaded, but main.t took 1"),
    ],
)
def test_a_wrong_count_commits_nothing(delivered, mode, words, alter, says):
    delivered.job(job(mode))
    with altered_reply(words, alter):
        assert says in delivered.run().message
    assert (delivered.rows("t"), delivered.types("t_rejects")) == ([], None)
    assert delivered.load().loaded == 2


def test_a_record_that_an_upload_loses_commits_nothing(delivered, monkeypatch):
    delivered.job(job(""))
    capabilities = replace(DIALECT.capabilities, is_local=False)
    monkeypatch.setattr(DuckDbEngine, "dialect", replace(DIALECT, capabilities=capabilities))
    monkeypatch.setattr(
        LocalFiles, "_export", lambda files, session, size: (3, [delivered.root / "part.parquet"])
    )
    monkeypatch.setattr(DIALECT.landing, "land_files", lambda landing: [Statement("SELECT 1")])
    monkeypatch.setattr(DIALECT.landing, "judge", lambda landing, ctes, last: [])
    monkeypatch.setattr(DIALECT.landing, "count_landed", lambda landing: Statement("SELECT 2 AS records"))
    assert "the reader found 3 records, but the warehouse landed 2" in delivered.run().message
    assert delivered.rows("t") == []
