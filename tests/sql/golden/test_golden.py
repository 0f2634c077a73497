"""Compiled SQL, held in files so that a change shows in review. `--refresh-golden` rewrites them."""

from pathlib import Path
from typing import get_args

import pytest

from loadstone.model.job import DialectName

CASES = sorted(path.parent for path in Path(__file__).parent.glob("*/job.yml"))


@pytest.mark.parametrize("dialect", get_args(DialectName))
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_golden(site, case, dialect, request):
    site.job((case / "job.yml").read_text(), name=case.name)
    site.write({path.name: path.read_bytes() for path in case.iterdir() if path.suffix in (".csv", ".jsonl")})
    compiled, golden = site.compile(dialect, name=case.name), case / f"{dialect}.sql"
    if request.config.getoption("--refresh-golden"):
        golden.write_bytes(compiled.encode())
    assert compiled == golden.read_text("utf-8")
