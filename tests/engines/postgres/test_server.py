"""What is particular to PostgreSQL: its types, names, settings and privileges."""

import random
import re
import subprocess
from datetime import date, datetime
from decimal import Decimal

import pytest

from loadstone.core.errors import ProjectError, StartError
from tests.conformance.test_other_database import shop
from tests.engines.postgres.test_faults import in_new_database
from tests.harness import Site
from tests.servers import PROGRAMS

pytestmark = pytest.mark.only_on("postgres")


def test_native_types_take_only_what_they_keep(anywhere):
    anywhere.sql(f"CREATE SCHEMA {anywhere.name}; CREATE TYPE {anywhere.name}.mood AS ENUM ('glad')")
    anywhere.sql("CREATE DOMAIN code AS varchar(2)")
    good = {
        "uuid": ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "x"),
        "mood": ("glad", "GLAD"),
        "code": ("ab", "abc"),
        "char(2)": ("a", "abc"),
        "real": ("0.5", "0.123456789"),
        "timestamp(0)": ("2026-01-31 10:00:00", "2026-01-31 10:00:00.5"),
        "numeric(3,-1)": ("120", "121"),
        "numeric": ("1.25", "NaN"),
        "interval": ("1 day", "0.0000001 s"),
        "json": ("[1]", "[1"),
    }
    names = [f"c{at}" for at in range(len(good))]
    anywhere.sql(f"CREATE TABLE t (id serial, {', '.join(map('{} {}'.format, names, good))})")
    first = [values[0] for values in good.values()]
    bad = ([*first[:at], values[1], *first[at + 1 :]] for at, values in enumerate(good.values()))
    anywhere.write({"a.csv": "\n".join(map(",".join, [names, first, *bad]))})
    anywhere.job("source: {files: a.csv}\nrejects: {max_percent: 100}\ntarget: t")
    assert anywhere.load().loaded == 1
    assert [reject[2] for reject in anywhere.rejects()] == [
        f"{name}:{'length' if name in ('c2', 'c3') else 'type'}" for name in names
    ]
    assert anywhere.rows("t", "id", "c7") == [(1, Decimal("1.25"))]


@pytest.mark.parametrize("kind", ["uuid", "text COLLATE lenient"])
@pytest.mark.parametrize(
    "mode", ["mode: merge, key: [k]", "mode: history, key: [k]", "mode: overwrite, partition_by: k"]
)
def test_keys_of_native_types_match_exactly(anywhere, kind, mode):
    anywhere.sql(f"CREATE SCHEMA {anywhere.name}")
    anywhere.sql(
        "CREATE COLLATION lenient (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    )
    anywhere.sql(f"CREATE TABLE t (k {kind}, n int, _valid_from timestamp, _valid_to timestamp)")
    one, other = ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1" + end for end in ("ab" if kind == "uuid" else "aA"))
    anywhere.job(f"source: {{files: a.csv}}\ntarget: {{table: t, {mode}}}")
    for text in (f"{one},1\n{other},1", f"{one},2"):
        anywhere.write({"a.csv": f"k,n\n{text}\n"})
        anywhere.load()
    assert sorted(row[:2] for row in anywhere.rows("t") if row[3] is None) == sorted([(one, 2), (other, 1)])


@pytest.mark.parametrize(
    ("kind", "one", "same"),
    [
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0EEBC999C0B4EF8BB6D6BB9BD380A11"),
        ("char(3)", "a", "a "),
    ],
)
def test_two_spellings_of_a_native_key_are_one_key(anywhere, kind, one, same):
    anywhere.sql(f"CREATE SCHEMA {anywhere.name}; CREATE TABLE t (k {kind}, n int)")
    anywhere.write({"a.csv": f"k,n\n{one},1\n{same},2\n"})
    anywhere.job("source: {files: a.csv, trim: false}\ntarget: {table: t, mode: merge, key: [k]}")
    anywhere.load()
    assert anywhere.rows("t", "n") == [(2,)]


def test_a_nul_rejects_only_its_row_and_no_replay_changes_it(anywhere):
    anywhere.write({"a.jsonl": '{"id": 1, "s": "a\\u0000b"}\n{"id": 2, "s": "\\\\."}\n{"id": 3, "s": ""}\n'})
    anywhere.job("source: {files: a.jsonl}\ntarget: t")
    anywhere.load()
    assert anywhere.rejects() == [("a.jsonl", 1, ":malformed")]
    anywhere.replay()
    assert anywhere.rows("t") == [(2, "\\."), (3, "")]


def test_a_nul_from_another_database_fails_the_job(anywhere):
    shop(anywhere, "CREATE TABLE a (s TEXT); INSERT INTO a VALUES ('a' || char(0) || 'b')")
    anywhere.job("source: {connection: shop, table: a}\ntarget: t")
    assert "NUL character" in anywhere.run().message


def test_psql_runs_the_printed_sql_as_it_stands(anywhere, engine, tmp_path):
    site = in_new_database(anywhere, engine, tmp_path / "printed")
    site.write({"a.csv": "id\n1\nx\n1\n"})
    site.job("source: {files: a.csv}\ncolumns: {id: integer}\ntarget: {table: t, mode: merge, key: [id]}")
    script = site.compile(expand=True).replace("${run_id}", "20260101_000000_00000000")
    values = {"version": "0", "new_version": "1"}
    script = re.sub(r"'\$\{(\w+)\}'", lambda match: values.get(match[1], "NULL"), script)
    script = script.replace(
        "(FORMAT csv);\n", "(FORMAT csv);\n0,a.csv,2,,,1\n0,a.csv,3,,,x\n0,a.csv,4,,,1\n\\.\n"
    )
    ((database,),) = site.sql("SELECT current_database() AS name")
    address = (
        f"host=127.0.0.1 port={engine['port']} user=loader password={engine['password']} dbname={database}"
    )
    subprocess.run(
        [PROGRAMS / "psql", "-qX", "-v", "ON_ERROR_STOP=1", address], input=script, text=True, check=True
    )
    assert (site.rows("t"), site.rejects()) == ([(1,)], [("a.csv", 3, "id:type")])


def test_names_up_to_its_limit_stay_apart_and_longer_ones_are_refused(anywhere):
    long = "é" * 31
    anywhere.write({"a.csv": f"{long}a,{long}b\n1,2\nx,3\n"})
    anywhere.job(f"source: {{files: a.csv}}\ncolumns: {{{long}a: integer, {long}b: integer}}\ntarget: t")
    anywhere.load()
    assert anywhere.rows("t", f"{long}a", f"{long}b") == [(1, 2)]
    for header, target, says in (
        (f"{long}ab", "u", "too long"),
        ("xmin", "u", "of its own"),
        ("a", "u" * 60, "_rejects"),
    ):
        anywhere.write({"a.csv": f"{header}\n1\n"})
        anywhere.job(f"source: {{files: a.csv}}\ntarget: {target}")
        with pytest.raises(ProjectError, match=says):
            anywhere.compile()


def test_more_checks_than_a_function_takes_arguments(anywhere):
    names = [f"c{at}" for at in range(250)]
    anywhere.write({"a.csv": "\n".join(",".join(row) for row in (names, "1" * 250, "x" * 250))})
    anywhere.job(f"source: {{files: a.csv}}\ncolumns: {dict.fromkeys(names, 'integer')}\ntarget: t")
    assert anywhere.load().loaded == 1
    assert len(anywhere.rejects()[0][2].split()) == 250


def test_a_role_with_few_privileges_and_odd_defaults_loads(anywhere, engine, tmp_path):
    site = Site(tmp_path / "own", engine | {"user": anywhere.name})
    site.job("source: {files: in/*.csv}\ncolumns: {d: date, z: timestamptz, s: text}\ntarget: t")
    owner = Site(tmp_path / "owner", engine)
    owner.write(
        {
            "profiles.yml": (site.root / "profiles.yml")
            .read_text()
            .replace(f"user: {anywhere.name}", "user: loader")
        }
    )
    owner.write(
        {"loadstone.yml": f"name: {site.name}\n", "jobs/j.yml": (site.root / "jobs/j.yml").read_text()}
    )
    for each, number in ((owner, 1), (site, 2)):
        each.write({f"in/{number}.csv": f"d,z,s\n2026-02-0{number},2026-01-01 10:00,a\\b\n"})
    owner.load()
    anywhere.sql(f"CREATE ROLE {anywhere.name} LOGIN PASSWORD '{engine['password']}'")
    for setting in (
        "TimeZone = 'Asia/Tokyo'",
        "DateStyle = German",
        "default_transaction_isolation = serializable",
    ):
        anywhere.sql(f"ALTER ROLE {anywhere.name} SET {setting}")
    schemas = f"SCHEMA {site.name}, _loadstone TO {anywhere.name}"
    anywhere.sql(f"GRANT USAGE ON {schemas}; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN {schemas}")
    site.load()
    first, second = site.rows("t")
    assert (first[1:], second[0]) == (second[1:], date(2026, 2, 2))


def test_a_wrong_password_is_not_shown(engine, tmp_path):
    site = Site(tmp_path, engine | {"password": "mistaken-word"})
    with pytest.raises(StartError, match="password authentication failed") as caught:
        site.sql("SELECT 1")
    assert "mistaken-word" not in str(caught.value)


def test_texts_near_a_value_get_the_verdicts_of_duckdb(anywhere, tmp_path):
    columns = {
        "a": ("smallint", "-32768", "1e2"),
        "b": ("decimal(5,2)", "999.99", "NaN", "1.5e1"),
        "c": ("double", "0.1", "1e-320", "1e308"),
        "d": ("date", "2024-02-29", "0001-01-01"),
        "e": ("timestamp", "2024-02-29 23:59:59", "2024-12-31T00:00:00.000001"),
        "f": ("timestamptz", "2024-02-29 10:00+05:30"),
        "g": ({"type": "date", "format": "%d/%m/%Y"}, "29/02/2024", "1/2/0024"),
        "h": ({"type": "timestamp", "format": "%b %d %y %I:%M %p"}, "Feb 29 68 12:05 AM", "may 1 69 1:5 pm"),
        "i": ({"type": "date", "format": "%Y-%j"}, "2024-366", "2023-365", "2023-1"),
        "j": ({"type": "time", "format": "%H.%M.%S,%f"}, "23.59.59,5"),
        "k": ({"type": "timestamptz", "format": "%Y%m%d %H%M%z"}, "20240229 1000-0130"),
        "l": ({"type": "date", "format": "%A %d %B %Y %H:%M"}, "Monday 30 September 2024 00:00"),
    }
    chance = random.Random(0)

    def near(texts):
        text = chance.choice(texts)
        at = chance.randrange(len(text))
        return (
            text[:at] + chance.choice([*"00123569-+. :eZ_", "", ""]) + text[at + chance.choice([0, 1, 1]) :]
        )

    rows = ([str(n), *(near(each[1:]) for each in columns.values())] for n in range(2_000))
    text = "\n".join(map(";".join, [["n", *columns], *rows]))
    listed = {
        name: ({"type": kind} if isinstance(kind, str) else kind) | {"validate": False}
        for name, (kind, *_) in columns.items()
    }
    found = []
    for site in (anywhere, Site(tmp_path / "local")):
        site.write({"a.csv": text})
        site.job(f"source: {{files: a.csv}}\ncolumns: {listed}\ntarget: t")
        site.load()
        found.append(site.rows("t", "n", *columns))
    given = [line.split(";") for line in text.splitlines()[1:]]
    pairs = (zip(*rows, strict=True) for rows in zip(given, *found, strict=True))
    assert {each for cells in pairs for each in cells if each[1] != each[2]} == set()
    assert any(row[5] == datetime(2024, 2, 29, 23, 59, 59) for row in found[0])
