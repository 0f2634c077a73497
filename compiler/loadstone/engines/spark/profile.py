"""A Spark profile, and the session that it opens: over Spark Connect, or in a JVM of this process."""

import os
import re
import secrets
import sys
import uuid
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from loadstone.core.errors import StartError, suggest
from loadstone.engines.base import Profile, Text, import_driver

# The compiled SQL means what it says only under these, whatever the cluster's defaults are.
_FIXED = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.storeAssignmentPolicy": "ANSI",
    "spark.sql.caseSensitive": "false",
    "spark.sql.variable.substitute": "false",  # or ${...} in a user's text would be filled in
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.variant.allowDuplicateKeys": "true",
}
_LOCAL = {
    "spark.master": "local[*]",
    "spark.app.name": "loadstone",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.catalogImplementation": "hive",  # the other catalog forgets its tables with the process
}
_RETRIES = {"max_retries": 4, "max_backoff": 3_000}  # the client's own would try for ten minutes


class SparkProfile(Profile):
    remote: Text = ""
    token: Text = ""
    path: Text = "spark-warehouse"
    config: dict[str, Any] = Field(default_factory=dict)
    staging: Text = ""
    staging_on_cluster: Text = ""
    takeover_seconds: float = Field(60, ge=1)

    @classmethod
    def given(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        keys = ("type", "schema", "threads", "format", *cls.model_fields)
        for key in settings:
            if key not in keys:
                raise StartError(f"a spark output has no key `{key}`; {suggest(key, keys)}")
        if not isinstance(settings.get("config") or {}, dict):
            raise StartError("`config` must map Spark's settings to their values")
        return {key: value for key, value in settings.items() if value or value == 0}


def new_session(profile: SparkProfile, root: Path) -> tuple[Any, str]:
    """A session with settings of its own, and its id on a Spark Connect server."""
    # pyspark warns of its own imports, and of each setting that is on its way out.
    warnings.filterwarnings("ignore", module=r"pyspark\.")
    config = {name: _spell(value) for name, value in profile.config.items()}
    if profile.remote:
        session_id = str(uuid.uuid4())
        session = connect(profile, session_id)
    else:
        session, session_id = _local(profile, root, config).newSession(), ""
        config = {name: value for name, value in config.items() if session.conf.isModifiable(name)}
    # A write commits every finished task that it finds under its attempt's number, a crashed job's too.
    attempt = {"mapreduce.job.application.attempt.id": str(secrets.randbelow(1 << 30))}
    try:
        for name, value in (config | _FIXED | attempt).items():
            session.conf.set(name, value)
    except BaseException:
        if session_id:
            disconnect(session)
        raise
    return session, session_id


def connect(profile: SparkProfile, session_id: str) -> Any:
    address = profile.remote
    if not address.startswith("sc://") or "session_id=" in address:
        raise StartError("`remote` must be a Spark Connect address with no session_id, as in sc://host:15002")
    token = f";token={profile.token}" if profile.token else ""
    base = address if re.match(r"sc://[^/]*/", address) else f"{address}/"
    connect_api = import_driver("pyspark.sql.connect.session", "spark")
    session = connect_api.SparkSession(f"{base.rstrip(';')}{token};session_id={session_id}")
    policies = import_driver("pyspark.sql.connect.client.retries", "spark")
    session.client.set_retry_policies([policies.DefaultPolicy(**_RETRIES)])
    return session


def disconnect(session: Any) -> None:
    """A client that is left open hangs the interpreter as it exits."""
    with suppress(Exception):  # The server may be gone, and `stop` would log that.
        session.client.release_session()
    session.client.close()


def _local(profile: SparkProfile, root: Path, config: Mapping[str, str]) -> Any:
    folder = root / Path(profile.path).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    stored = {
        "spark.sql.warehouse.dir": str(folder / "tables"),
        "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:{folder / 'metastore'};create=true",
        "spark.driver.defaultJavaOptions": f'-Dderby.stream.error.file="{folder / "derby.log"}"',
    }
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    builder = import_driver("pyspark.sql", "spark").SparkSession.builder
    session = builder.config(map={**_LOCAL, **stored, **config}).getOrCreate()
    wanted = config.get("spark.sql.warehouse.dir", stored["spark.sql.warehouse.dir"])
    if not session.conf.get("spark.sql.warehouse.dir").endswith(wanted):
        raise StartError(
            "this process already runs a local Spark with other tables, and can run only one: "
            "use another process, or `remote`"
        )
    return session


def _spell(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
