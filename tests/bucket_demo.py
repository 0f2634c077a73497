"""`make demo-bucket`: from a bucket on MinIO to a table on PostgreSQL, both on loopback."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from obstore.store import S3Store

from tests import servers

PROJECT = Path(__file__).parents[1] / "project_example/bucket"
STEPS = (
    ("monday.csv", "loadstone run"),
    ("tuesday.csv", "loadstone run"),
    (None, "loadstone run"),
    (None, "psql -c 'SELECT id, day, amount, _file, _line FROM raw.orders ORDER BY id'"),
    (None, "psql -c 'SELECT _file, _line, amount FROM raw.orders_rejects'"),
)


def main(project=PROJECT):
    with servers.postgres() as output, servers.minio() as connection:
        keys = {key: value for key, value in connection.items() if key != "type"}
        bucket = S3Store("drop", config=keys, client_options={"allow_http": True})
        settings = {"PGHOST": "127.0.0.1", "PGPORT": str(output["port"]), "PGDATABASE": "postgres"}
        settings |= {"PGUSER": output["user"], "PGPASSWORD": output["password"], "PAGER": ""}
        settings |= {
            "S3_ENDPOINT": connection["endpoint"],
            "S3_KEY": servers.KEY,
            "S3_SECRET": servers.SECRET,
        }
        path = os.pathsep.join(map(str, (Path(sys.executable).parent, os.environ["PATH"], servers.PROGRAMS)))
        options = {"cwd": project, "env": os.environ | settings | {"PATH": path}}
        for file, command in STEPS:
            if file:
                bucket.put(f"orders/{file}", project / "drop" / file)
                print(f"\n# The vendor sends s3://drop/orders/{file}", end="")
            print(f"\n$ {command}", flush=True)
            subprocess.run(shlex.split(command), check=True, **options)
        if sys.stdin.isatty():
            print("\n# This shell has the project and both servers. They end, with their data, when it does.")
            subprocess.run([os.environ.get("SHELL", "sh")], **options)


if __name__ == "__main__":
    main()
