"""A profile's keys, as dbt-synapse and dbt-sqlserver spell them, become the driver's arguments."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from loadstone.core.errors import StartError, suggest
from loadstone.engines.base import import_driver

_ALIASES = {
    "host": "server",
    "uid": "user",
    "username": "user",
    "pwd": "password",
    "pass": "password",
    "auth": "authentication",
    "app_id": "client_id",
    "app_secret": "client_secret",
    "trustservercertificate": "trust_cert",
    "trusted_connection": "windows_login",
}
# Each way to sign in, and the keys that it needs.
_NEEDS = {
    "sql": ("user", "password"),
    "serviceprincipal": ("tenant_id", "client_id", "client_secret"),
    "password": ("user", "password"),
    "accesstoken": ("access_token",),
    "cli": (),
    "auto": (),
    "environment": (),
    "msi": (),
    "interactive": (),
    "devicecode": (),
    "integrated": (),
}
_CREDENTIALS = {
    "cli": "AzureCliCredential",
    "auto": "DefaultAzureCredential",
    "environment": "EnvironmentCredential",
}
_BY_THE_DRIVER = ("password", "interactive", "devicecode", "integrated")
_LOGIN_SECONDS = 30
_TOKEN_SECONDS = 3600


class _Token(NamedTuple):
    token: str
    expires_on: int


@dataclass(frozen=True)
class _GivenToken:
    token: str = field(repr=False)

    def get_token(self, *scopes: str, **options: Any) -> _Token:
        return _Token(self.token, int(time.time()) + _TOKEN_SECONDS)


class Login:
    def __init__(self, engine: str, settings: Mapping[str, Any]) -> None:
        self.engine = engine
        given = ((key.lower(), value) for key, value in settings.items() if value not in (None, ""))
        self.settings = {_ALIASES.get(key, key): value for key, value in given}
        self.method = self._method()
        needs = ("server", "database", *(() if self.settings.get("windows_login") else _NEEDS[self.method]))
        if lacking := [f"`{key}`" for key in needs if key not in self.settings]:
            raise StartError(f"this {engine} output needs {' and '.join(lacking)} in profiles.yml")
        self.credential = self._credential()

    @property
    def server(self) -> str:
        return str(self.settings["server"])

    @property
    def reaches_storage(self) -> bool:
        """Whether `credential` can also get a token for a storage account."""
        return self.credential is not None and self.method != "accesstoken"

    def seconds(self, key: str) -> int:
        value = self.settings.get(key, 0)
        if not str(value).isdecimal():
            raise StartError(f"`{key}` in profiles.yml must be a whole number of seconds")
        return int(value)

    def arguments(self) -> dict[str, Any]:
        settings = self.settings
        has_port = "," in self.server or "\\" in self.server
        arguments: dict[str, Any] = {
            "Server": self.server if has_port else f"{self.server},{settings.get('port', 1433)}",
            "Database": settings["database"],
            "Encrypt": _word(settings.get("encrypt", True)),
            "TrustServerCertificate": _word(settings.get("trust_cert", False)),
            "ConnectRetryCount": 0,  # A session that came back unnoticed would have lost its work tables.
            "timeout": self.seconds("login_timeout") or _LOGIN_SECONDS,
        }
        if self.credential is not None:
            return arguments | {"token_provider": self.credential}
        if settings.get("windows_login"):
            return arguments | {"Trusted_Connection": "yes"}
        if self.method in _BY_THE_DRIVER:
            arguments["Authentication"] = f"ActiveDirectory{self.method.title()}"
        keys = {"UID": "user", "PWD": "password"}
        return arguments | {name: settings[key] for name, key in keys.items() if key in settings}

    def _method(self) -> str:
        default = "serviceprincipal" if "client_secret" in self.settings else "sql"
        given = str(self.settings.get("authentication", default))
        word = re.sub("[_ -]", "", given.lower()).removeprefix("activedirectory")
        method = {"default": "auto", "sqlpassword": "sql", "managedidentity": "msi"}.get(word, word)
        if method not in _NEEDS:
            raise StartError(f"unknown `authentication: {given}` in profiles.yml; {suggest(word, _NEEDS)}")
        return method

    def _credential(self) -> Any:
        """None where the driver signs in by itself. Making one calls no address."""
        if self.method == "accesstoken":
            return _GivenToken(str(self.settings["access_token"]))
        if self.method == "sql" or self.method in _BY_THE_DRIVER:
            return None
        identity = import_driver("azure.identity", self.engine)
        try:
            if self.method == "serviceprincipal":
                return identity.ClientSecretCredential(
                    *(str(self.settings[key]) for key in _NEEDS[self.method])
                )
            if self.method == "msi":
                return identity.ManagedIdentityCredential(client_id=self.settings.get("client_id"))
            return getattr(identity, _CREDENTIALS[self.method])()
        except ValueError as error:
            raise StartError(f"cannot sign in as profiles.yml says: {error}") from None


def _word(value: object) -> str:
    return "yes" if value is True else "no" if value is False else str(value)
