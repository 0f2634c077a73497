"""Changes into a table of versions: many, and few, which must take far less."""

import atexit
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.cache import generated, scaled
from benchmarks.contender import DATABASE, WORK, Contender, connect, has_rows, program
from benchmarks.measure import time_command
from benchmarks.projects import RUN, loadstone_project

VERSIONS, CHANGES, VERSIONS_A_KEY = 2_000_000, 200_000, 2
TYPES = {"id": "bigint", "changed": "timestamp", "name": "text", "city": "text", "credit": "decimal(12,2)"}
_ROW = """
    n % {keys} AS id, TIMESTAMP '2026-01-01' + INTERVAL ({day}) DAY AS changed,
    'Customer ' || n % {keys} AS name, 'City ' || hash(n, {day}) % 1000 AS city,
    ({day}) * 100.25 AS credit
"""
# What a careful person writes to splice late rows. It checks nothing.
_BY_HAND = f"""
    BEGIN;
    CREATE TEMP TABLE arrived AS FROM read_csv('changes.csv', header = true, columns = {{types}});
    CREATE TEMP TABLE rebuilt AS
    WITH events AS (
        SELECT *, 1 AS is_new FROM arrived
        UNION ALL SELECT {", ".join(TYPES)}, 0 FROM {{earlier}} SEMI JOIN arrived USING (id)
    ), latest AS (
        FROM events QUALIFY row_number() OVER (PARTITION BY id, changed ORDER BY is_new DESC) = 1
    ), starts AS (
        FROM latest
        QUALIFY (name, city, credit) IS DISTINCT FROM
            lag((name, city, credit)) OVER (PARTITION BY id ORDER BY changed)
    )
    SELECT * EXCLUDE (is_new), changed, lead(changed) OVER (PARTITION BY id ORDER BY changed) FROM starts;
    DELETE FROM customers WHERE id IN (SELECT id FROM arrived);
    INSERT INTO customers FROM rebuilt;
    {{remember}}
    COMMIT
"""
# A row that repeats the version in force matters once a late one falls between them, so it must be kept.
_REMEMBER = f"INSERT INTO customers__changes ({', '.join(TYPES)}) FROM arrived;"
_RIGHT = _BY_HAND.format(types=TYPES, earlier="customers__changes", remember=_REMEMBER)
_FORGETFUL = _BY_HAND.format(types=TYPES, earlier="customers", remember="")


def contenders(scale: float) -> list[Contender]:
    versions, changes = scaled(VERSIONS, scale), scaled(CHANGES, scale)
    data = generated(_files, versions, changes)
    target = {"table": "customers", "mode": "history", "key": ["id"], "order_by": "changed"}
    project = loadstone_project(
        {"customers": {"source": {"files": "*.csv"}, "columns": TYPES, "target": target}}
    )
    loaded: list[Path] = []

    def prepare(folder: Path, file: str) -> None:
        """The first load is made once, by today's code."""
        if not loaded:
            loaded.append(Path(tempfile.mkdtemp(prefix="history-", dir=WORK)))
            atexit.register(shutil.rmtree, loaded[0])
            project(loaded[0])
            (loaded[0] / "versions.csv").symlink_to(data / "versions.csv")
            time_command(RUN, loaded[0])
        project(folder)
        shutil.copy(loaded[0] / DATABASE, folder)
        (folder / "changes.csv").symlink_to(data / file)

    def expecting(added: int) -> dict[str, int]:
        return {
            "customers": versions + added,
            "customers WHERE _valid_to IS NULL": versions // VERSIONS_A_KEY,
        }

    ours = Contender(
        "Loadstone", RUN, has_rows(expecting(changes)), data, partial(prepare, file="changes.csv")
    )
    few = replace(ours, check=has_rows(expecting(changes // 100)), prepare=partial(prepare, file="few.csv"))
    return [
        replace(ours, name="DuckDB SQL", command=program("run_sql.py", _RIGHT)),
        replace(ours, name="DuckDB SQL that forgets repeats", command=program("run_sql.py", _FORGETFUL)),
        replace(ours, target="1.5x"),
        replace(few, name="Loadstone, a hundredth of the changes", against=ours.name),
    ]


def _files(folder: Path, versions: int, changes: int) -> None:
    """One change in ten is late, and falls between a key's two versions."""
    keys = versions // VERSIONS_A_KEY
    spread = f"SELECT i * {max(keys // changes, 1)} AS n, i FROM range({{}}) AS r(i)"
    change = _ROW.format(keys=keys, day="CASE WHEN i % 10 = 0 THEN 5 ELSE 30 END")
    version = _ROW.format(keys=keys, day=f"n // {keys} * 10")
    queries = {
        "versions": f"SELECT {version} FROM range({versions}) AS r(n)",
        "changes": f"SELECT {change} FROM ({spread.format(changes)})",
        "few": f"SELECT {change} FROM ({spread.format(changes // 100)})",
    }
    with connect() as connection:
        for name, query in queries.items():
            connection.execute(f"COPY ({query}) TO ? (HEADER)", [str(folder / f"{name}.csv")])
