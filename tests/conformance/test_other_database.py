"""Another database is a source for every engine."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from decimal import Decimal

from loadstone.project.options import ProjectOptions
from tests.harness import Site, counts


def shop(site, script):
    site.connect(shop={"type": "sqlite", "path": "shop.db"})
    with closing(sqlite3.connect(site.root / "shop.db")) as database:
        database.executescript(script)


def test_a_table_keeps_its_types_and_is_read_on_from_its_watermark(anywhere):
    shop(
        anywhere,
        """CREATE TABLE sales ("Sale Id" INTEGER, day INT, price DECIMAL(10,2), ratio REAL,
          note TEXT, at DATETIME);
        INSERT INTO sales VALUES (9007199254740993, 9, 1.5, 0.1 + 0.2, ' a ', '2026-01-31T10:00:00'),
          (2, 10, NULL, NULL, '', NULL), (3, 10, 'free', 1, NULL, NULL)""",
    )
    anywhere.job("""
        source: {connection: shop, table: sales, watermark: day}
        columns: {twice: {type: bigint, sql: day * 2}}
        target: t
    """)
    assert counts(anywhere.load()) == {"read": 3, "loaded": 2, "rejected": 1}
    assert anywhere.rows("t", "sale_id", "twice", "price", "ratio", "note", "at") == [
        (2, 20, None, None, "", None),
        (9007199254740993, 18, Decimal("1.5"), 0.1 + 0.2, " a ", datetime(2026, 1, 31, 10)),
    ]
    assert anywhere.load().status == "up_to_date"
    shop(anywhere, "INSERT INTO sales (day) VALUES (8), (10), (11)")
    assert counts(anywhere.load()) == {"read": 2, "loaded": 2}


def test_each_engine_is_a_source(anywhere, tmp_path_factory):
    types = {"id": "bigint", "price": "decimal(30,4)", "note": "text", "at": "timestamp"}
    anywhere.create("a", types, [(1, "12345678901234567890.1234", " é ", "2026-01-31 10:00:00.5")])
    output = ProjectOptions(anywhere.root).load().output.settings()
    local = Site(tmp_path_factory.mktemp("local"))
    local.connect(shop=json.loads(json.dumps(output)) | {"type": anywhere.engine})
    local.job("source: {connection: shop, table: a, watermark: at}\ntarget: t")
    local.job(f"source: {{connection: shop, query: select id from {anywhere.name_of('a')}}}\ntarget: q", "q")
    assert [(result.message, result.loaded) for result in local.run_all().values()] == [(None, 1)] * 2
    anywhere.insert(
        "a", types, [(2, None, "", "2026-01-31 10:00:00.5"), (3, 0, None, "2026-01-31 10:00:00.4")]
    )
    assert local.run_all()["j"].loaded == 1
    assert (local.types("t"), local.rows("t")) == (types, anywhere.rows("a")[:2])
