"""Starts Azurite, Microsoft's emulator of Blob Storage, on loopback, with an account of its own."""

import base64
import os
import re
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

COMMAND = Path(__file__).parents[3] / ".engines/azurite/node_modules/.bin/azurite-blob"
ACCOUNT = "emulated"


@contextmanager
def start(folder):
    """Yields the account's address and its key."""
    assert COMMAND.exists(), "run tests/engines/install/tsql.sh first"
    key = base64.b64encode(secrets.token_bytes(32)).decode()
    options = ["--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent"]
    with subprocess.Popen(
        [COMMAND, "--blobHost", "127.0.0.1", "--blobPort", "0", *options],
        cwd=folder,
        env=os.environ | {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{key}"},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            addresses = (re.search(r"listens on (http://127\.0\.0\.1:\d+)", line) for line in server.stdout)
            yield f"{next(filter(None, addresses))[1]}/{ACCOUNT}", key
        finally:
            server.kill()
