"""A profile's keys, as dbt-synapse and dbt-sqlserver spell them, become the driver's arguments."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

from pydantic import ValidationInfo, field_validator, model_validator

from loadstone.core.errors import StartError, suggest
from loadstone.engines.base import Flag, Profile, Text, import_driver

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
# The bulk copy signs in apart from the session, and the driver gets no token for it in these ways.
_WITHOUT_BULK_COPY = ("password", "integrated")
_PRINCIPAL_VARIABLES = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")
_LOGIN_SECONDS = 30
_TOKEN_SECONDS = 3600


class _Token(NamedTuple):
    token: str
    expires_on: int


@dataclass(frozen=True)
class ServicePrincipal:
    tenant_id: str
    client_id: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class _GivenToken:
    token: str = field(repr=False)

    def get_token(self, *scopes: str, **options: Any) -> _Token:
        return _Token(self.token, int(time.time()) + _TOKEN_SECONDS)


class TsqlProfile(Profile):
    type: str
    server: Text = ""
    port: Text = "1433"
    database: Text = ""
    authentication: str  # a key of _NEEDS
    user: Text = ""
    password: Text = ""
    tenant_id: Text = ""
    client_id: Text = ""
    client_secret: Text = ""
    access_token: Text = ""
    windows_login: Flag = False
    encrypt: str = "yes"
    trust_cert: str = "no"
    login_timeout: int = 0
    query_timeout: int = 0
    stage_url: Text = ""
    stage_sas_token: Text = ""
    stage_account_key: Text = ""
    stage_managed_identity: Flag = False

    @classmethod
    def given(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        given = {
            _ALIASES.get(key.lower(), key.lower()): each for key, each in super().given(settings).items()
        }
        return {"authentication": "serviceprincipal" if "client_secret" in given else "sql"} | given

    @field_validator("authentication", mode="before")
    @classmethod
    def _method(cls, given: object) -> str:
        word = re.sub("[_ -]", "", str(given).lower()).removeprefix("activedirectory")
        method = {"default": "auto", "sqlpassword": "sql", "managedidentity": "msi"}.get(word, word)
        if method not in _NEEDS:
            raise StartError(f"unknown `authentication: {given}` in profiles.yml; {suggest(word, _NEEDS)}")
        return method

    @field_validator("encrypt", "trust_cert", mode="before")
    @classmethod
    def _word(cls, value: object) -> str:
        return "yes" if value is True else "no" if value is False else str(value)

    @field_validator("login_timeout", "query_timeout", mode="before")
    @classmethod
    def _seconds(cls, value: Any, info: ValidationInfo) -> int:
        if not str(value).isdecimal():
            raise StartError(f"`{info.field_name}` in profiles.yml must be a whole number of seconds")
        return int(value)

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        needs = ("server", "database", *(() if self.windows_login else _NEEDS[self.authentication]))
        if lacking := [f"`{key}`" for key in needs if not getattr(self, key)]:
            raise StartError(f"this {self.type} output needs {' and '.join(lacking)} in profiles.yml")
        return self

    @property
    def reaches_storage(self) -> bool:
        """Whether `credential` can also get a token for a storage account."""
        return self.credential is not None and self.authentication != "accesstoken"

    @property
    def has_bulk_copy(self) -> bool:
        return self.windows_login or self.authentication not in _WITHOUT_BULK_COPY

    @property
    def service_principal(self) -> ServicePrincipal | None:
        """Where that is who signs in, with a secret. `auto` tries the environment first."""
        if self.authentication == "serviceprincipal":
            return ServicePrincipal(self.tenant_id, self.client_id, self.client_secret)
        given = [os.environ.get(name, "") for name in _PRINCIPAL_VARIABLES]
        return (
            ServicePrincipal(*given)
            if self.authentication in ("environment", "auto") and all(given)
            else None
        )

    def arguments(self) -> dict[str, Any]:
        has_port = "," in self.server or "\\" in self.server
        arguments: dict[str, Any] = {
            "Server": self.server if has_port else f"{self.server},{self.port}",
            "Database": self.database,
            "Encrypt": self.encrypt,
            "TrustServerCertificate": self.trust_cert,
            "ConnectRetryCount": 0,  # A session that came back unnoticed would have lost its work tables.
            "timeout": self.login_timeout or _LOGIN_SECONDS,
        }
        if self.credential is not None:
            return arguments | {"token_provider": self.credential}
        if self.windows_login:
            return arguments | {"Trusted_Connection": "yes"}
        if self.authentication in _BY_THE_DRIVER:
            arguments["Authentication"] = f"ActiveDirectory{self.authentication.title()}"
        return arguments | {name: text for name, text in (("UID", self.user), ("PWD", self.password)) if text}

    @cached_property
    def credential(self) -> Any:
        """None where the driver signs in by itself. Making one calls no address."""
        method = self.authentication
        if method == "accesstoken":
            return _GivenToken(self.access_token)
        if method == "sql" or method in _BY_THE_DRIVER:
            return None
        identity = import_driver("azure.identity", self.type)
        try:
            if method == "serviceprincipal":
                return identity.ClientSecretCredential(self.tenant_id, self.client_id, self.client_secret)
            if method == "msi":
                return identity.ManagedIdentityCredential(client_id=self.client_id or None)
            return getattr(identity, _CREDENTIALS[method])()
        except ValueError as error:
            raise StartError(f"cannot sign in as profiles.yml says: {error}") from None
