import json
import shlex

import pytest
from click.testing import CliRunner

from loadstone.cli.group import cli
from loadstone.core import secrets as masking


@pytest.fixture
def loadstone(tmp_path, monkeypatch):
    """Runs a command line in the project's folder, and holds it to an exit code unless that is None."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(masking, "_secrets", set())

    def run(line, exits=0):
        result = CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)
        assert exits in (None, result.exit_code), result.output
        assert "--debug" in line or "Traceback" not in result.output
        return json.loads(result.stdout) if "--json" in line else result

    return run


@pytest.fixture
def shop(site):
    """Three jobs: `big` reads `orders`, which has a bad row, and `apart` stands alone."""
    site.write({"in/a.csv": "id,qty\n1,5\n2,many\n3,7\n"})
    site.job(
        "source: {files: in/*.csv}\ncolumns: {id: integer, qty: integer}\ntarget: {table: orders}", "orders"
    )
    site.job(
        """
        source: {query: "select id from {{ ref('orders') }} where qty > {{ var('floor', 0) }}"}
        target: {table: big, mode: overwrite}
        """,
        "big",
    )
    site.job("source: {query: select 1 as n}\ntags: [side]\ntarget: {table: apart, mode: overwrite}", "apart")
    return site
