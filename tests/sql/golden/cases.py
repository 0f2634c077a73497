"""Compiles the golden cases and the example for any dialect, whether or not that SQL is committed."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from loadstone import Project
from tests.harness import Site

GOLDEN = Path(__file__).parent
EXAMPLE = GOLDEN.parents[2] / "project_example"
CASES = sorted(path.parent.name for path in GOLDEN.glob("*/job.yml"))
SCRIPTS = [*CASES, *(f"example/{path.stem}" for path in sorted(EXAMPLE.glob("compiled/duckdb/*.sql")))]


def compiled(name, dialect):
    """One of SCRIPTS."""
    return _case(name, dialect) if name in CASES else _example(dialect)[name.removeprefix("example/")]


@cache
def _case(name, dialect):
    with TemporaryDirectory() as folder:
        site, case = Site(Path(folder)), GOLDEN / name
        site.job((case / "job.yml").read_text(), name=name)
        site.write(
            {path.name: path.read_bytes() for path in case.iterdir() if path.suffix in (".csv", ".jsonl")}
        )
        return site.compile(dialect, name=name)


@cache
def _example(dialect):
    with TemporaryDirectory() as folder:
        left_out = shutil.ignore_patterns("target", "compiled", "*.duckdb*")
        shutil.copytree(EXAMPLE, folder, ignore=left_out, dirs_exist_ok=True)
        return Project.load(folder).compile(dialect=dialect)
