"""Starts fakesnow, a Snowflake emulator, on loopback. Tests reach it through the real connector."""

import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[3]
PYTHON = ROOT / ".engines/fakesnow/bin/python"


@contextmanager
def start(folder):
    assert PYTHON.exists(), "run tests/engines/install/snowflake.sh first"
    environment = os.environ | {"TMPDIR": str(folder), "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}
    with socket.create_server(("127.0.0.1", 0)) as listener, (folder / "server.log").open("w") as log:
        server = subprocess.Popen(
            [PYTHON, "-m", "tests.engines.stand_ins.fakesnow_server", str(listener.fileno())],
            cwd=ROOT,
            env=environment,
            pass_fds=[listener.fileno()],
            stdout=subprocess.PIPE,
            stderr=log,
        )
        port = listener.getsockname()[1]
    with server:
        try:
            assert server.stdout.readline(), (folder / "server.log").read_text()
            yield {
                "type": "snowflake",
                "account": "emulated",
                "user": "loader",
                "password": "emulated-password",
                "database": "db",
                "protocol": "http",
                "host": "127.0.0.1",
                "port": port,
            }
        finally:
            server.kill()
