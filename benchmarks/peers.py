"""Installs each peer from PyPI in its own environment, on first use."""

import functools
import subprocess
import sys
from pathlib import Path

from benchmarks.contender import WORK, Failure

REQUIREMENTS = {
    # A dependency of later dbt-core releases downloads a binary from outside PyPI while it installs.
    "dbt-duckdb": ["dbt-duckdb>=1.11,<2", "dbt-core>=1.11,<1.12"],
    "dlt": ["dlt[duckdb,parquet,sql-database]>=1.31,<2", "psycopg[binary]>=3.2,<4", "numpy"],
    "floe-python": ["floe-python>=0.7,<0.8"],
    "frictionless": ["frictionless>=5.21,<6"],
}

OFFLINE = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_VERSION_CHECK": "false",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
}


@functools.cache
def install(peer: str) -> Path:
    """Returns the folder of the peer's programs."""
    home = WORK / "peers" / peer
    stamp, wanted = home / "requirements.txt", "\n".join(REQUIREMENTS[peer])
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing {peer}", file=sys.stderr)
        _call(sys.executable, "-m", "venv", "--clear", home)
        _call(home / "bin/pip", "install", "--disable-pip-version-check", "--no-compile", *REQUIREMENTS[peer])
        stamp.write_text(wanted)
    return home / "bin"


def version(peer: str) -> str:
    code = f"from importlib.metadata import version; print(version({peer!r}))"
    return _call(install(peer) / "python", "-c", code).strip()


def _call(*command: str | Path) -> str:
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise Failure("not installed: " + " ".join(process.stderr.split())[-200:])
    return process.stdout
