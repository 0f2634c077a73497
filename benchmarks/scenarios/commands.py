"""Commands that load nothing."""

from itertools import islice
from pathlib import Path

from benchmarks import orders
from benchmarks.cache import generated, scaled
from benchmarks.contender import Contender, expect, has_rows, prints
from benchmarks.projects import RUN, dbt_model, dbt_project, loadstone_project

JOBS, ROWS_A_FILE = 500, 100
TESTS, TESTS_A_JOB = 100, 10


def compile_jobs(scale: float) -> list[Contender]:
    count = scaled(JOBS, scale)
    data = generated(_own_files, count)
    jobs, models = {}, {}
    for number in range(count):
        name, file, types = f"orders_{number}", f"data/orders_{number}.csv", _own_types(number)
        jobs[name] = {"source": {"files": file}, "columns": types, "target": name}
        models[name] = dbt_model(file, types)

    def check(folder: Path) -> None:
        expect("compiled files", len(list(folder.glob("target/compiled/**/orders_*.sql"))), count)

    target = "0.25x; aim 0.15x"
    return [
        Contender("dbt", ("dbt", "compile"), check, data, dbt_project(models), "dbt-duckdb"),
        Contender("Loadstone", ("loadstone", "compile"), check, data, loadstone_project(jobs), target=target),
    ]


def show_help(scale: float) -> list[Contender]:
    return [
        Contender("dbt", ("dbt", "--help"), prints("compile"), peer="dbt-duckdb"),
        Contender("Loadstone", ("loadstone", "--help"), prints("compile"), target="0.1x"),
    ]


def job_tests(scale: float) -> list[Contender]:
    """A run of each test's file would take a hundred times the baseline, so 10x is a tenth of that."""
    count = scaled(TESTS, scale)
    job = {
        "source": {"files": "stock.csv"},
        "columns": {"id": "integer", "qty": {"type": "integer", "min": 1}, "day": "date"},
    }

    def given(number: int) -> str:
        return f"id,qty,day\n{number},5,2026-01-31\n{number + 1},0,2026-01-31\n"

    def target(number: int) -> dict[str, object]:
        return {"target": {"table": f"stock_{number}", "mode": "merge", "key": ["id"]}}

    jobs = {}
    for first in range(0, count, TESTS_A_JOB):
        tests = {
            f"test_{number}": {
                "given": given(number),
                "expect": [{"id": number, "qty": 5}],
                "rejected": [{"line": 3, "column": "qty"}],
            }
            for number in range(first, min(first + TESTS_A_JOB, count))
        }
        jobs[f"stock_{first}"] = job | target(first) | {"tests": tests}

    def one_job(folder: Path) -> None:
        loadstone_project({"stock": job | target(0)})(folder)
        (folder / "stock.csv").write_text(given(0))

    passed, project = prints(f"{count} passed"), loadstone_project(jobs)
    return [
        Contender("One run", RUN, has_rows({"stock_0": 1, "stock_0_rejects": 1}), prepare=one_job),
        Contender(f"{count} tests", ("loadstone", "test"), passed, prepare=project, target="10x"),
    ]


def _own_types(number: int) -> dict[str, str]:
    return {f"{name}_{number}": kind for name, kind in orders.TYPES.items()}


def _own_files(folder: Path, count: int) -> None:
    with (generated(orders.one_file, count * ROWS_A_FILE) / "orders.csv").open("rb") as lines:
        next(lines)
        for number in range(count):
            header = ",".join(_own_types(number)).encode() + b"\n"
            (folder / f"orders_{number}.csv").write_bytes(header + b"".join(islice(lines, ROWS_A_FILE)))
