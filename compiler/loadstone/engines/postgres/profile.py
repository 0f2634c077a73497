"""The keys of a PostgreSQL output, which are dbt-postgres's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from loadstone.engines.base import Profile, Text

_ALIASES = {"database": "dbname", "pass": "password"}
_FILES = ("sslcert", "sslkey", "sslrootcert")
_PASSED_ON = {"host", "port", "user", "password", "dbname", "connect_timeout", "sslmode", "application_name"}


class PostgresProfile(Profile):
    """What is left out is libpq's to find, as in PGHOST or ~/.pgpass. dbt's other keys have no effect."""

    host: Text | None = None
    port: Text | None = None
    user: Text | None = None
    password: Text | None = None
    dbname: Text | None = None
    role: Text | None = None
    search_path: Text | None = None
    connect_timeout: NonNegativeInt = 10
    keepalives_idle: NonNegativeInt = 0  # the system's own
    retries: NonNegativeInt = 1
    sslmode: Text | None = None
    sslcert: Text | None = None
    sslkey: Text | None = None
    sslrootcert: Text | None = None
    application_name: Text = "loadstone"
    lock_timeout: NonNegativeInt = 600  # in seconds. dbt has no such key

    @classmethod
    def given(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {_ALIASES.get(key, key): value for key, value in super().given(settings).items()}

    def arguments(self, root: Path) -> dict[str, Any]:
        """For the driver's `connect`."""
        arguments = self.model_dump(include=_PASSED_ON, exclude_none=True)
        for key in _FILES:
            if path := getattr(self, key):
                arguments[key] = path if path == "system" else str(root / Path(path).expanduser())
        return arguments | ({"keepalives_idle": self.keepalives_idle} if self.keepalives_idle else {})
