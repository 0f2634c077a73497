"""Real servers on loopback, for tests, benchmarks and the demo. Each raises if it does not start."""

import asyncio
import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

PROGRAMS = (Path(__file__).parents[1] / ".engines/servers/bin").resolve()
KEY, SECRET, PASSWORD = "dummykey", "dummysecret", "dummy-password"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def _serving(command, is_ready, stop=signal.SIGTERM, **options):
    assert command[0].exists(), "run tests/engines/install/servers.sh first"
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log, **options) as server,
    ):
        try:
            deadline = time.monotonic() + 60
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0].name} did not start: {log.read()}")
                time.sleep(0.1)
            yield
        finally:
            server.send_signal(stop)


@contextmanager
def postgres(*, is_durable=False):
    """Yields an output of a profile. The database sorts text as most do, and not by code point."""
    with tempfile.TemporaryDirectory() as folder:
        options, port = {"cwd": folder}, str(free_port())
        if os.getuid() == 0:
            shutil.chown(folder, "nobody")
            options |= {"user": "nobody", "group": 65534, "extra_groups": []}
        Path(folder, "password").write_text(PASSWORD)
        setup = "-D data -U loader -A scram-sha-256 --pwfile password -E UTF8 --no-sync --locale=C"
        setup += " --locale-provider=icu --icu-locale=en-US"
        subprocess.run(
            [PROGRAMS / "initdb", *setup.split()], check=True, stdout=subprocess.DEVNULL, **options
        )
        address = ["-h", "127.0.0.1", "-p", port]
        command = [PROGRAMS / "postgres", "-D", "data", *address, "-k", "", *([] if is_durable else ["-F"])]
        probe = [PROGRAMS / "pg_isready", "--quiet", *address]
        with _serving(command, lambda: subprocess.run(probe).returncode == 0, signal.SIGQUIT, **options):
            login = {"user": "loader", "password": PASSWORD, "dbname": "postgres"}
            yield {"type": "postgres", "host": "127.0.0.1", "port": int(port), **login}


@contextmanager
def minio(bucket="drop"):
    """Yields a connection of a profile. The server has this one empty bucket."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, bucket).mkdir()
        address = f"127.0.0.1:{free_port()}"
        settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
        environment = os.environ | {f"MINIO_{name}": value for name, value in settings.items()}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def is_ready():
            try:
                return direct.open(f"http://{address}/minio/health/cluster", timeout=5).status == 200
            except OSError:
                return False

        command = [PROGRAMS / "minio", "server", folder, "--address", address, "--quiet"]
        with _serving(command, is_ready, signal.SIGKILL, env=environment):
            keys = {"access_key_id": KEY, "secret_access_key": SECRET}
            yield {"type": "s3", "endpoint": f"http://{address}", "region": "us-east-1", **keys}


@contextmanager
def sftp(folder, client_key=None):
    """Serves a folder. Yields a connection of a profile."""
    import asyncssh

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, user, password):
            return (user, password) == ("loader", PASSWORD)

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Server,
            server_host_keys=keys,
            authorized_client_keys=client_key and asyncssh.import_authorized_keys(client_key),
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(folder)),
        )

    keys = [asyncssh.generate_private_key(kind) for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256")]
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(listen(), loop).result()
    try:
        address = {"host": "127.0.0.1", "port": server.get_port()}
        key = keys[1].export_public_key().decode().strip()
        yield {"type": "sftp", **address, "user": "loader", "password": PASSWORD, "host_key": key}
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)


class Relay(socketserver.ThreadingTCPServer):
    """Stands before a port on loopback. It keeps what clients send, and cuts a connection where a test says.

    `cuts(sent, received)` is asked before each reply is passed on, with the client's last message and
    the count of bytes that its connection will then have had.
    """

    daemon_threads = True

    def __init__(self, port):
        self.behind, self.sent, self.received, self.cuts = port, [], 0, lambda sent, received: False
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, client, address):
        last, received = b"", 0
        with socket.create_connection(("127.0.0.1", self.behind)) as server, suppress(OSError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([client, server], [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    if end is client:
                        self.sent.append(last := data)
                    else:
                        received, self.received = received + len(data), self.received + len(data)
                        if self.cuts(last, received):
                            return
                    (server if end is client else client).sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
