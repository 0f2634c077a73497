"""An engine is one package, which the rest knows only through the registry."""

import ast
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import loadstone
from loadstone.core.errors import StartError
from loadstone.engines.registry import ALIASES, ENGINES, get_engine
from loadstone.model.job import DialectName
from loadstone.model.user_sql import GRAMMARS

SOURCE = Path(loadstone.__file__).parent
NAME = re.compile("|".join([*ENGINES, *ALIASES, "(?<![a-z])tsql"]), re.IGNORECASE)
# Where a name stands for a dialect in which users write SQL, and not for an engine.
USERS_SQL = {"model/job.py", "model/user_sql.py"}


def names_in(source):
    """Engines' names in identifiers, imports and strings of one word. Comments and prose may have them."""
    for node in ast.walk(ast.parse(source)):
        for _, value in ast.iter_fields(node):
            if isinstance(value, str) and NAME.search(value) and not re.search(r"[\s|]", value):
                yield value


def test_no_engine_is_named_outside_its_package():
    found = {}
    for path in SOURCE.rglob("*.py"):
        file, names = path.relative_to(SOURCE).as_posix(), set(names_in(path.read_text("utf-8")))
        if file.startswith("readers/"):  # They scan files with the DuckDB library.
            names = {name for name in names if "duckdb" not in name.lower() or "engines" in name}
        elif file in USERS_SQL:
            names -= {*GRAMMARS, *GRAMMARS.values()}
        if names and not file.startswith("engines/"):
            found[file] = names
    assert found == {}


@pytest.mark.parametrize(
    ("source", "is_found"),
    [
        ("from loadstone.engines.spark import commit", True),
        ("import snowflake.connector", True),
        ("if output.type == 'synapse': pass", True),
        ("def on_duckdb(): pass", True),
        ("print('The DuckDB file.')  # not on Spark", False),
    ],
)
def test_a_name_is_found_in_code_but_not_in_prose(source, is_found):
    assert any(names_in(source)) == is_found


def test_jobs_can_have_sql_for_each_engine():
    assert [*ENGINES] == [*get_args(DialectName)] == [*GRAMMARS]
    assert [get_engine(name).dialect.name for name in ENGINES] == [*ENGINES]


@pytest.mark.parametrize("name", ENGINES)
def test_asking_for_an_engine_imports_no_driver_and_no_other_engine(name):
    program = (
        f"from loadstone.engines.registry import *; get_engine({name!r}); import sys; print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    modules = set(done.stdout.split())
    assert not modules & {"duckdb", "snowflake", "mssql_python", "azure", "pyspark"}
    assert len([each for each in modules if re.fullmatch(r"loadstone\.engines\.\w+\.engine", each)]) == 1


SECRET = "hunter2"
LOGIN = {"server": "s", "database": "d", "user": "u"}


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("duckdb", {"settings": {"s3_secret_access_key": SECRET}}),
        ("snowflake", {"account": "a", "password": SECRET, "token": SECRET}),
        ("synapse", LOGIN | {"pwd": SECRET}),
        ("spark", {"remote": f"sc://host/;token={SECRET}"}),
    ],
)
def test_a_profile_never_shows_its_values(name, keys):
    profile = get_engine(name).profile.read({"type": name} | keys)
    assert SECRET not in f"{profile} {profile!r}"


@pytest.mark.parametrize(
    ("name", "keys", "says"),
    [
        ("duckdb", {"settings": SECRET}, "`settings` in profiles.yml cannot be used"),
        ("duckdb", {"attach": [{"alias": SECRET}]}, "`attach.path` in profiles.yml cannot be used"),
        ("snowflake", {"account": "a", "session_parameters": SECRET}, "`session_parameters`"),
        ("synapse", LOGIN | {"password": [SECRET]}, "`password` in profiles.yml cannot be used"),
        ("azuresql", LOGIN | {"password": SECRET, "login_timeout": 1.5}, "`login_timeout` .* whole number"),
        ("spark", {"tokn": SECRET}, "no key `tokn`; did you mean `token`"),
        ("spark", {"token": SECRET, "takeover_seconds": 0}, "greater than or equal to 1"),
    ],
)
def test_a_refused_profile_names_the_key_and_no_value(name, keys, says):
    with pytest.raises(StartError, match=says) as refusal:
        get_engine(name).profile.read({"type": name} | keys)
    assert SECRET not in f"{refusal.value} {refusal.value.__context__}"


@pytest.mark.parametrize("text", ["false", ""])
def test_a_flag_that_a_variable_gives_as_text_is_read_as_a_flag(text):
    profile = get_engine("duckdb").profile.read({"attach": [{"path": "a.duckdb", "read_only": text}]})
    assert profile.attach[0].read_only is False
