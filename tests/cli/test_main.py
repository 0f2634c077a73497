import os
import pty
import signal
import subprocess
import sys
from importlib.metadata import version
from itertools import cycle

import pytest

from loadstone.core.secrets import remember_secret
from tests.harness import COMMAND

ASCII = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def imported_by(site, *args):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    script += "from loadstone.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *args], cwd=site.root, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return {name.partition(".")[0] for name in done.stderr.split()}


def test_help_and_run_import_only_what_they_need(shop):
    unused = {"rich", "openpyxl", "lxml"}
    assert imported_by(shop, "--help").isdisjoint(
        {*unused, "duckdb", "sqlglot", "pydantic", "jinja2", "yaml"}
    )
    assert imported_by(shop, "run", "-s", "orders").isdisjoint(unused)


def test_version(loadstone):
    assert loadstone("--version").stdout == f"loadstone {version('loadstone')}\n"


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("comple", "did you mean `compile`?"),
        ("--quiet run", "after the command"),
        ("run --threads 0", "--threads"),
        ("run -s nothing", "no job matches"),
        ("run -s ''", "--select is empty"),
        ("run --vars floor=1", "no mapping"),
        ("run -t prod", "no profiles.yml"),
        ("ls --project-dir in", "no loadstone.yml"),
        ("show ordrs", "did you mean `orders`?"),
        ("show orders+", "several jobs"),
        ("compile --dialect snowflak", "did you mean `snowflake`?"),
        ("compile --stdout --check", "--stdout"),
        ("retry", "no earlier run"),
    ],
)
def test_what_cannot_start_exits_2(shop, loadstone, line, says):
    result = loadstone(line, exits=2)
    assert says in result.stderr
    assert not result.stdout
    assert not (shop.root / "warehouse.duckdb").exists()


def test_selectors_take_several_values(shop, loadstone):
    assert loadstone("ls -s big tag:side -q").stdout == "apart\nbig\n"
    assert loadstone("ls --select=+big apart --exclude big apart -q").stdout == "orders\n"


def test_a_folder_below_the_project_finds_it(shop, loadstone, monkeypatch):
    monkeypatch.chdir(shop.root / "in")
    loadstone("compile -s orders --out sql")
    assert (shop.root / "in/sql/orders.sql").is_file()


def test_a_fault_of_our_own_is_masked_and_has_a_traceback_only_on_request(shop, loadstone, monkeypatch):
    def fail(*_):
        remember_secret("hunter2!")
        raise KeyError("with hunter2!")

    monkeypatch.setattr("loadstone.cli.ls.describe_job", fail)
    monkeypatch.setattr("loadstone.cli.ls._row", fail)
    assert "unexpected KeyError: 'with *****'" in loadstone("ls", exits=1).stderr
    traced = loadstone("ls --debug", exits=1).stderr
    assert "Traceback" in traced
    assert "hunter2" not in traced


def test_on_a_terminal_users_text_is_no_markup_or_escape(site):
    site.write({"a.csv": 'n\n1\n[/bold]\x1b]0;title\x07\n"1,234"\n'})
    site.job("source: {files: a.csv}\ncolumns: {n: integer}\ntarget: {table: t}", "[red]x")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "70"}
    with subprocess.Popen([COMMAND, "run"], cwd=site.root, stdout=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):
            while True:
                shown += screen.read(4096)
    assert process.returncode == 0
    assert b"0/1" in shown
    assert b"[red]x: top reasons" in shown
    assert rb"[/bold]\x1b]0;title\x07" in shown
    assert b"\x07" not in shown
    reason = shown.partition(b"top reasons")[2].splitlines()
    assert max(map(len, reason)) <= 70
    assert any(b"source.thousands" in line for line in reason)


def test_an_ascii_locale(site):
    site.write({"a.csv": "größe\n1\nfünf\n"})
    site.job("source: {files: a.csv}\ncolumns: {größe: integer}\ntarget: {table: t}")
    assert r"f\xfcnf" in site.command("run", env=ASCII, check=True).stdout
    assert '"größe"' in site.command("compile", "--stdout", env=ASCII, check=True, encoding="utf-8").stdout


def test_a_closed_pipe_does_not_stop_a_run(shop):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([COMMAND, "run"], cwd=shop.root, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert shop.rows("big") == [(1,), (3,)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_rolls_back_and_leaves_jobs_to_retry(site, loadstone, number):
    site.job("source: {query: select 1 as n}\ntarget: {table: first, mode: overwrite}", "a")
    query = "select max(i % 7) as n from range({{ var('rows', 1) }}) t(i)"
    site.job(f'source: {{query: "{query}"}}\ntarget: {{table: slow, mode: overwrite}}', "b")
    line = [COMMAND, "run", "--vars", "{rows: 1000000000000}"]
    with subprocess.Popen(line, cwd=site.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"success" in process.stdout.readline()
        process.send_signal(number)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert b"interrupted" in errors
    assert b"Traceback" not in errors
    assert site.types("slow") is None
    assert [result["job"] for result in loadstone("retry --vars '{rows: 3}' --json")["results"]] == ["b"]


MOMENTS = {
    "the first import": "on_import('click')",
    "a command's imports": "on_import('pydantic')",
    "an import during its work": "on_import('jinja2')",
    "a native import": "on_import('_duckdb', lambda: sys.setprofile(in_enum))",
    "a finalizer": "sys.addaudithook(lambda event, args: event == 'os.scandir' and in_jobs(args[0]))",
    "an exit hook": "on_import('click', lambda: atexit.register(send))",
}
SIGNALLING = """
import atexit, os, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def send():
    signal.raise_signal({number})
class Doomed:
    def __del__(self):
        send()
def in_jobs(folder):
    if str(folder).endswith("jobs"):
        Doomed()
        time.sleep(5)
def in_enum(frame, *_):
    if frame.f_code.co_filename.endswith("enum.py") and frame.f_back.f_code.co_name.startswith("_call_with"):
        sys.setprofile(None)
        send()
def on_import(name, act=send):
    def hook(event, args):
        if event == "import" and args[0] == name:
            act()
            time.sleep(0.05)
    sys.addaudithook(hook)
{moment}
from loadstone.cli.main import main
main()
"""


@pytest.mark.parametrize(("moment", "number"), list(zip(MOMENTS, cycle([signal.SIGINT, signal.SIGTERM]))))
def test_a_signal_at_any_moment_exits_1_with_no_traceback(shop, moment, number):
    script = SIGNALLING.format(number=int(number), moment=MOMENTS[moment])
    done = subprocess.run(
        [sys.executable, "-c", script, "run"], cwd=shop.root, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, "error: interrupted\n")
