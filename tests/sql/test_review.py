"""What a reviewer reads: how long it is, and that each change to a job shows in it, in few lines."""

import copy
import difflib
import json
import re
import subprocess
from typing import get_args

import pytest

from loadstone.model.job import DialectName, Flatten, JobSettings, Rejects, SourceConfig, Target
from loadstone.sql.header import _SHOWN
from loadstone.sql.printing import first_words
from loadstone.sql.wrapping import wrapped
from tests.harness import COMMAND
from tests.sql.golden.cases import CASES, EXAMPLE, SCRIPTS, compiled, files, written
from tests.sql.printed import blocks, spliced, words

DIALECTS = get_args(DialectName)
# The most lines of the job's file, and the most that a new column changes.
LIMITS = {"duckdb": (130, 14), "snowflake": (130, 14), "spark": (150, 14)}
TSQL_LIMITS = (190, 20)
COLUMNS = {
    "id": {"type": "integer", "required": True},
    "customer": "varchar(40)",
    "order_date": {"type": "date", "format": "%d/%m/%Y"},
    "amount": {"type": "decimal(10,2)", "min": 0},
    "paid": "boolean",
}
JOB = {
    "source": {"files": "orders_*.csv"},
    "inherit": "none",
    "columns": COLUMNS,
    "target": {"table": "orders", "mode": "merge", "key": ["id"]},
}
SMALL_EDITS = {
    "source.files": "orders_2*.csv",
    "source.format": "csv",
    "source.encoding": "cp1252",
    "source.separator": ",",
    "source.quotechar": "'",
    "source.escapechar": "\\",
    "source.doublequote": False,
    "source.skipinitialspace": True,
    "source.limit": 10,
    "source.short_records": "pad",
    "source.null_values": ["n/a"],
    "source.read": "all",
    "source.on_change": "skip",
    "source.infer": False,
    "target.on_new_column": "fail",
    "rejects.max_percent": 5,
    "load_batch_size": 100,
    "previous_names": ["before"],
    "columns.amount.min": 1,
    "columns.amount.max": 9,
    "columns.customer": "varchar(50)",
    "columns.order_date.format": "%m/%d/%Y",
    "columns.order_date.required": True,
    "checks": {"is paid": "paid"},
}


@pytest.fixture
def lines(site):
    site.write({"orders_2.csv": "id,customer,order_date,quantity,amount,paid\n1,a,01/02/2026,2,3.50,true\n"})

    def of(job, dialect):
        site.job(json.dumps(job))
        return written(site.root, dialect)["j"].splitlines()

    return of


def edited(path, value):
    job = section = copy.deepcopy(JOB)
    *keys, last = path.split(".")
    for key in keys:
        section = section.setdefault(key, {})
    section[last] = value
    return job


def changed(old, new):
    return sum(line[0] in "+-" for line in [*difflib.unified_diff(old, new, n=0)][2:])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_small_job_is_short_and_a_new_column_changes_little(lines, dialect):
    most_lines, most_changed = LIMITS.get(dialect, TSQL_LIMITS)
    base, (*first, amount, paid) = lines(JOB, dialect), COLUMNS.items()
    assert len(base) <= most_lines
    assert max(map(len, base)) <= 120
    wider = lines(JOB | {"columns": dict([*first, ("quantity", "integer"), amount, paid])}, dialect)
    assert changed(base, wider) <= most_changed


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_small_edit_shows_in_a_few_lines(lines, dialect):
    base = lines(JOB, dialect)
    changes = {
        path: changed(base, lines(edited(path, value), dialect)) for path, value in SMALL_EDITS.items()
    }
    assert {path: count for path, count in changes.items() if not 1 <= count <= 6} == {}


@pytest.mark.parametrize(
    ("mode", "on_change", "words"),
    [
        ("append", "fail", "each file once"),
        ("append", "append", "new and changed files"),
        ("merge", "fail", "new and changed files"),
        ("merge", "skip", "each file once"),
        ("overwrite", "fail", "every file whenever the files or the job have changed"),
    ],
)
def test_the_header_says_which_files_a_run_reads(lines, mode, on_change, words):
    job = edited("source.on_change", on_change)
    job["target"] = {"table": "orders", "mode": mode} | ({"key": "id"} if mode == "merge" else {})
    assert f"-- Reads {words}." in lines(job, "duckdb")


def test_the_header_leaves_only_known_keys_to_the_statements():
    models = {
        "": JobSettings,
        "source": SourceConfig,
        "target": Target,
        "rejects": Rejects,
        "flatten": Flatten,
    }
    assert [key for name, keys in _SHOWN.items() for key in keys - models[name].model_fields.keys()] == []


def test_a_users_text_in_the_header_stays_a_comment(lines):
    text = "x\rDROP TABLE a;\u2028DROP TABLE b;\nDROP TABLE c; */ DROP TABLE d; " * 9
    job = edited("columns.order_date.format", f"%d/%m/%Y{text}") | {"description": text}
    job["source"]["null_values"] = [text]
    assert not [sql for sql in words("\n".join(lines(job, "duckdb")), "duckdb") if sql.startswith("DROP")]


def test_a_jobs_name_stays_in_its_comment():
    assert first_words("a\nDROP TABLE b;\rc", "duckdb").splitlines() == [
        "-- a DROP TABLE b; c, for duckdb. Compiled by Loadstone from"
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", SCRIPTS)
def test_the_two_files_hold_just_what_the_whole_script_does(name, dialect):
    project, _, job = name.partition("/")
    whole, printed = compiled(name, dialect, expand=False), files(project, dialect)
    own = printed[job or name]
    names = {
        "job": job or name,
        "work": re.search(r"(\w+?)_judged_", own, re.IGNORECASE)[1],
        "project": re.search(r"The project is (\w+)", own)[1],
        "rejects": re.search(r"Bad rows go to (\S+)\.\s", own)[1],
        "table": re.search(
            r"\b(?:into|to|of) (\w+\.\w+)", own.partition("\n-- Reads")[0].rpartition("\n")[2]
        )[1],
    }
    columns = re.findall(r"(?m)^  (\w+__text) ", whole.partition("_judged_")[0].partition("_JUDGED_")[0])
    together = spliced(own, printed["_loadstone"], dict.fromkeys(columns), **names)
    functions = words("".join(blocks(printed["_loadstone"], "Function").values()), dialect)

    def rest(sql):
        return [
            each.lower() for each in words(sql, dialect) if each not in functions and "SCHEMA" not in each
        ]

    assert rest(together) == rest(whole)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_name_has_one_definition_in_every_project(dialect):
    texts = {}
    for project in (*CASES, "example"):
        for kind in ("Function", "Step"):
            for name, text in blocks(files(project, dialect)["_loadstone"], kind).items():
                assert texts.setdefault(name, text.strip()) == text.strip()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_job_has_a_line_too_wide_and_only_a_long_pattern_makes_a_shared_one(dialect):
    for project in (*CASES, "example"):
        for name, text in files(project, dialect).items():
            wide = [line for line in text.splitlines() if len(line) > 120]
            assert [line for line in wide if name != "_loadstone" or not re.search(r"'.{90,}'", line)] == []


def test_a_line_is_never_broken_inside_a_literal_or_a_comment():
    literal, comment = "'" + "a, b " * 10 + "'", "-- " + "c, d " * 10
    sql = wrapped(
        f"SELECT f(one, two, three, four, five), {literal}, g(one, two) {comment}\nFROM t", "duckdb", 40
    )
    assert sql.splitlines()[:2] == ["SELECT f(one, two, three, four, five),", f"  {literal},"]
    assert comment in sql


def test_the_manual_shows_what_compile_writes(tmp_path):
    subprocess.run([COMMAND, "init", tmp_path / "shop"], check=True, capture_output=True)
    text = written(tmp_path / "shop", "duckdb")["orders"]
    (excerpt,) = re.findall(
        r"(?s)```sql\n(.*?)```", (EXAMPLE.parent / "docs/reference/reviewing.md").read_text("utf-8")
    )
    assert [part for part in excerpt.split("...\n") if part not in text] == []


def test_a_line_is_not_broken_between_as_and_its_name():
    sql = wrapped("SELECT a_column_with_a_long_name AS another_name", "duckdb", 40)
    assert sql.splitlines() == ["SELECT a_column_with_a_long_name", "  AS another_name"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_message_for_a_guessed_number_fits_a_line(site, dialect):
    site.write({"a.csv": "id\n1\n"})
    site.job("source: {files: a.csv}\ntarget: t\n")
    functions = blocks(written(site.root, dialect)["_loadstone"], "Function")
    (text,) = (text for name, text in functions.items() if name.startswith("not_bigint_guessed"))
    assert max(map(len, text.splitlines())) <= 120
