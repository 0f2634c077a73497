"""The folder in Blob Storage or ADLS from which Synapse copies a job's parts."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from loadstone.core.errors import WarehouseError
from loadstone.core.secrets import remember_secret
from loadstone.engines.base import import_driver, with_backoff
from loadstone.engines.tsql.profile import TsqlProfile

_EXAMPLE = "https://account.blob.core.windows.net/container/folder"
_TOKEN_ENDPOINT = "https://login.microsoftonline.com/{tenant}/oauth2/token"  # COPY takes only version 1
MANAGED_IDENTITY = {"IDENTITY": "Managed Identity"}
_EMULATORS = ("127.0.0.1", "localhost")  # whose account is the first part of the path
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_REFUSED_STATUSES = (401, 403)
_CONNECTIONS = 4


class BlobStage:
    def __init__(self, profile: TsqlProfile) -> None:
        self._profile = profile
        if not profile.stage_url:
            raise WarehouseError(
                f"Synapse loads files through a storage account: set `stage_url: {_EXAMPLE}`"
            )
        written = re.sub(r"^(?:abfs|wasb)s?://([^@/]+)@([^/]+)", r"https://\2/\1", profile.stage_url)
        address = urlsplit(written)
        host, parts = address.hostname or "", [part for part in address.path.split("/") if part]
        is_emulator = host in _EMULATORS
        if len(parts) <= is_emulator or address.scheme not in ("https", "http" if is_emulator else "https"):
            raise WarehouseError(f"`stage_url` must name a container, as in {_EXAMPLE}")
        self._account = parts[0] if is_emulator else host.partition(".")[0]
        self._url = f"{address.scheme}://{address.netloc}/{'/'.join(parts)}"
        self._folders = [unquote(part) for part in parts[is_emulator + 1 :]]
        # ADLS takes the Blob API too, at its other name.
        container = "/".join(parts[: is_emulator + 1])
        self._container_url = _at_endpoint(f"{address.scheme}://{address.netloc}/{container}", "blob")
        self._token = (profile.stage_sas_token or address.query).removeprefix("?")
        self._key = profile.stage_account_key
        remember_secret(self._token)
        if not (self._token or self._key or profile.reaches_storage):
            raise WarehouseError(
                "this way of signing in cannot upload to `stage_url`: set `stage_sas_token` or "
                "`stage_account_key`, or sign in with ServicePrincipal, CLI, auto, environment or MSI"
            )

    @property
    def copy_credential(self) -> dict[str, str]:
        """How the pool reads the parts. With none, it reads them as the signed-in Entra user."""
        if self._profile.stage_managed_identity:
            return MANAGED_IDENTITY
        if self._token:
            return {"IDENTITY": "Shared Access Signature", "SECRET": self._token}
        if self._key:
            return {"IDENTITY": "Storage Account Key", "SECRET": self._key}
        if principal := self._profile.service_principal:
            remember_secret(principal.secret)
            endpoint = _TOKEN_ENDPOINT.format(tenant=principal.tenant_id)
            return {"IDENTITY": f"{principal.client_id}@{endpoint}", "SECRET": principal.secret}
        return {}

    @property
    def _copy_url(self) -> str:
        """For Parquet, the pool takes a managed identity only at `dfs`, and a SAS token only at `blob`."""
        if self._profile.stage_managed_identity:
            return _at_endpoint(self._url, "dfs")
        return _at_endpoint(self._url, "blob") if self._token else self._url

    @contextmanager
    def holding(self, parts: Sequence[Path], name: str, between: Callable[[], None]) -> Iterator[str]:
        """Uploads the parts to a folder of this name and gives its address. They are always removed."""
        folder, sent = "/".join([*self._folders, name]), list[str]()
        with self._container() as container:
            try:
                for part in parts:
                    between()
                    sent.append(f"{folder}/{part.name}")
                    self._attempt("upload to", partial(_upload, container, part, sent[-1]))
                yield f"{self._copy_url}/{name}"
            except BaseException:
                with suppress(WarehouseError):  # The first error is the one to report.
                    self._remove(container, sent, folder)
                raise
            self._remove(container, sent, folder)

    def _container(self) -> Any:
        blob = import_driver("azure.storage.blob", "synapse")
        key = {"account_name": self._account, "account_key": self._key} if self._key else None
        credential = self._token or key or self._profile.credential
        try:
            return blob.ContainerClient.from_container_url(self._container_url, credential, retry_total=0)
        except ValueError as error:
            raise WarehouseError(f"cannot use {self._url}: {error}") from None

    def _remove(self, container: Any, blobs: Sequence[str], folder: str) -> None:
        # On ADLS the folder is a blob of its own.
        for blob in (*blobs, folder):
            self._attempt("remove the staged parts from", partial(_delete, container, blob))

    def _attempt(self, what: str, action: Callable[[], None]) -> None:
        errors = import_driver("azure.core.exceptions", "synapse")

        def is_transient(error: Exception) -> bool:
            is_network = isinstance(error, errors.ServiceRequestError | errors.ServiceResponseError)
            return is_network or getattr(error, "status_code", None) in _TRANSIENT_STATUSES

        try:
            with_backoff(action, is_transient)
        except (errors.AzureError, ValueError) as error:
            message = f"cannot {what} {self._url}: {str(error).partition(chr(10))[0].rstrip('.')}"
            if getattr(error, "status_code", None) in _REFUSED_STATUSES:
                message += f". {self._what_to_grant()}"
            raise WarehouseError(message) from None

    def _what_to_grant(self) -> str:
        if self._token:
            return "The SAS token must be current, and allow read, list, create, write and delete"
        if self._key:
            return "Check `stage_account_key`, and that the account allows shared keys"
        return "Give this identity the role Storage Blob Data Contributor on the container"


def _at_endpoint(url: str, endpoint: str) -> str:
    return re.sub(r"^(https://[^/]+?)\.(?:blob|dfs)\.", rf"\1.{endpoint}.", url)


def _upload(container: Any, part: Path, blob: str) -> None:
    with part.open("rb") as content:
        container.upload_blob(blob, content, overwrite=True, max_concurrency=_CONNECTIONS)


def _delete(container: Any, blob: str) -> None:
    with suppress(import_driver("azure.core.exceptions", "synapse").ResourceNotFoundError):
        container.delete_blob(blob)
