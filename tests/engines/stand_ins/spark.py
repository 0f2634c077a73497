"""Real Spark, as a small Spark Connect server on loopback. It has no Delta jars, so tables are Parquet."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
SMALL = {
    "spark.master": "local[1]",
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": JVM_OPTIONS,
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    # With no native library, Hadoop starts a `chmod` for each file: so write no checksums and no markers.
    "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    "spark.sql.artifact.isolation.enabled": "false",
}
_SECONDS_TO_START = 240


@contextmanager
def start(folder):
    def command(port):
        settings = SMALL | {
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": port,
            "spark.sql.warehouse.dir": folder / "tables",
            "spark.local.dir": folder / "local",
            "spark.log.level": "ERROR",
        }
        options = [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
        server = "org.apache.spark.sql.connect.service.SparkConnectServer"
        return [Path(sys.executable).with_name("spark-submit"), "--class", server, *options]

    with connect_server(command, folder, PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1") as output:
        yield output | {"format": "parquet"}


@contextmanager
def connect_server(command, folder, **environment):
    """Runs `command(port)` until the block ends, and gives the output that connects to it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = folder / "server.log"
    with log.open("wb") as written:
        server = subprocess.Popen(
            ["nice", *command(port)],
            cwd=folder,
            env=os.environ | environment,
            stdout=written,
            stderr=written,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _SECONDS_TO_START
        while not _listens(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield {"type": "spark", "remote": f"sc://127.0.0.1:{port}", "staging": str(folder / "staging")}
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
