"""S3, Azure's Blob Storage and Google's Cloud Storage, through obstore."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from loadstone.engines.base import Flag, Text, import_driver
from loadstone.storage.base import (
    BLOCK,
    SECONDS_OF_SILENCE,
    ChangedError,
    Descends,
    Endpoint,
    Entry,
    HeaderText,
    HostPart,
    Store,
    StoreError,
    StoreProfile,
)

_CLIENT = {
    "timeout": timedelta(days=1),  # It covers the whole of a body.
    "read_timeout": timedelta(seconds=SECONDS_OF_SILENCE),
    "connect_timeout": timedelta(seconds=10),
}
_RETRIES = {"max_retries": 4, "retry_timeout": timedelta(seconds=SECONDS_OF_SILENCE)}
_KEYS_A_PAGE = 1_000


class BucketProfile(StoreProfile):
    endpoint: Endpoint | None = None
    anonymous: Flag = False
    ambient_identity: Flag = False  # the machine's, for which the client asks a metadata address


class Bucket(Store):
    profile: BucketProfile
    needs: str  # the keys that sign in, in words

    @abstractmethod
    def _credentials(self) -> Mapping[str, str]:
        """For obstore. Empty unless they are whole: with less, it would look for the machine's identity."""

    @abstractmethod
    def _open(self, stores: Any, config: dict[str, Any], **options: Any) -> Any: ...

    @cached_property
    def _driver(self) -> Any:
        return import_driver("obstore", "cloud")

    @cached_property
    def _store(self) -> Any:
        profile, config = self.profile, dict[str, Any](self._credentials())
        if not re.fullmatch(r"([\w.-]+@)?[\w.-]+", self.address.authority, re.ASCII):
            raise StoreError(f"no bucket can have the name `{self.address.authority}`")
        if not (config or profile.anonymous or profile.ambient_identity):
            raise StoreError(
                f"it has no credentials. Give it {self.needs}; or `anonymous: true` for a public bucket; or "
                "`ambient_identity: true` for the identity of this machine"
            )
        config["skip_signature"] = profile.anonymous
        client = _CLIENT | {"allow_http": (profile.endpoint or "").startswith("http://")}
        return self._open(self._driver.store, config, client_options=client, retry_config=_RETRIES)

    @contextmanager
    def _translated(self, *, is_transient: bool = False) -> Iterator[None]:
        """The client has tried a request again by itself, but not a body that broke off."""
        try:
            yield
        except (self._driver.exceptions.BaseError, OSError, ValueError) as error:
            raise StoreError(_cause(error), is_transient=is_transient) from None

    def stat(self, key: str) -> Entry | None:
        with self._translated():
            try:
                return _entry(self._driver.head(self._store, key))
            except (FileNotFoundError, self._driver.exceptions.NotFoundError):
                return None

    def list(self, folder: str, descends: Descends | None) -> dict[str, Entry]:
        with self._translated():
            if descends:
                pages = self._driver.list(self._store, folder or None, chunk_size=_KEYS_A_PAGE)
                found = {meta["path"]: _entry(meta) for page in pages for meta in page}
            else:
                level = self._driver.list_with_delimiter(self._store, folder or None)
                found = {meta["path"]: _entry(meta) for meta in level["objects"]}
        # A folder that a console has made is listed as an empty file.
        folders = {folder} | {key[: slash.start()] for key in found for slash in re.finditer("/", key)}
        return {key: entry for key, entry in found.items() if entry.size or key not in folders}

    def read(self, key: str, entry: Entry, start: int = 0) -> Iterator[bytes]:
        errors = self._driver.exceptions
        options = {"if_match": entry.tag or None} | ({"range": {"offset": start}} if start else {})
        with self._translated():
            try:
                reply = self._driver.get(self._store, key, options=options)
            except (FileNotFoundError, errors.NotFoundError, errors.PreconditionError):
                raise ChangedError from None
        with self._translated(is_transient=True):
            yield from reply.stream(min_chunk_size=BLOCK)

    def move(self, key: str, destination: str) -> None:
        with self._translated():
            self._driver.copy(self._store, key, destination)
        # Azure may answer before its copy is whole.
        copy, original = self.stat(destination), self.stat(key)
        if original and (copy is None or copy.size != original.size):
            raise StoreError("its copy is not whole yet")
        self.delete(key)

    def delete(self, key: str) -> None:
        with self._translated():
            self._driver.delete(self._store, key)


def _entry(meta: Mapping[str, Any]) -> Entry:
    return Entry(meta["size"], int(meta["last_modified"].timestamp()), meta["e_tag"] or "")


def _cause(error: Exception) -> str:
    """The service's own words, without the request, whose address may hold a signature."""
    text = str(error)
    said = [found[1] for tag in ("Code", "Message") if (found := re.search(rf"<{tag}>([^<\n\\]*)", text))]
    causes = re.findall(r'(?:message: |ConnectError\(\s*)"([^"]+)"', text)
    first = re.sub(r"Error performing \w+ \S+ in \S+|https?://\S+", "", text.partition("\n\n")[0])
    return ": ".join(said) or " ".join(" ".join([first, *causes[-1:]]).split()).rstrip(":")


def _given(**values: str | None) -> dict[str, str]:
    return {key: value for key, value in values.items() if value}


class S3Profile(BucketProfile):
    region: HostPart | None = None
    access_key_id: HeaderText | None = None
    secret_access_key: HeaderText | None = None
    session_token: HeaderText | None = None


class S3(Bucket):
    profile_type = S3Profile
    profile: S3Profile
    needs = "`access_key_id` and `secret_access_key`"

    def _credentials(self) -> Mapping[str, str]:
        keys = self.profile.model_dump(include={"access_key_id", "secret_access_key"})
        return _given(**keys, session_token=self.profile.session_token) if all(keys.values()) else {}

    def _open(self, stores: Any, config: dict[str, Any], **options: Any) -> Any:
        config |= _given(region=self.profile.region, endpoint=self.profile.endpoint)
        return stores.S3Store(self.address.authority, config=config, **options)


class AzureProfile(BucketProfile):
    account_name: HostPart | None = None
    account_key: HeaderText | None = None
    sas_token: HeaderText | None = None
    tenant_id: HostPart | None = None
    client_id: HeaderText | None = None
    client_secret: HeaderText | None = None


class Azure(Bucket):
    profile_type = AzureProfile
    profile: AzureProfile
    needs = "`account_key`, `sas_token`, or `tenant_id`, `client_id` and `client_secret`"

    def _credentials(self) -> Mapping[str, str]:
        profile = self.profile
        principal = profile.model_dump(include={"tenant_id", "client_id", "client_secret"})
        signed = _given(account_key=profile.account_key, sas_key=profile.sas_token)
        return signed or (principal if all(principal.values()) else {})

    def _open(self, stores: Any, config: dict[str, Any], **options: Any) -> Any:
        container, _, host = self.address.authority.partition("@")
        if not (account := self.profile.account_name or host.partition(".")[0]):
            raise StoreError("it needs `account_name`")
        config |= _given(
            account_name=account, endpoint=self.profile.endpoint, client_id=self.profile.client_id
        )
        return stores.AzureStore(container, config=config, **options)


class GoogleProfile(BucketProfile):
    keyfile_path: Text | None = None  # of a service account
    service_account_key: Text | None = None  # that file's text
    token: HeaderText | None = None


class Google(Bucket):
    profile_type = GoogleProfile
    profile: GoogleProfile
    needs = "`keyfile_path`, `service_account_key` or `token`"

    def _credentials(self) -> Mapping[str, str]:
        profile = self.profile
        path = profile.keyfile_path and str(self.root / Path(profile.keyfile_path).expanduser())
        return _given(
            service_account=path, service_account_key=profile.service_account_key, bearer_token=profile.token
        )

    def _open(self, stores: Any, config: dict[str, Any], **options: Any) -> Any:
        config |= _given(base_url=self.profile.endpoint)
        return stores.GCSStore(self.address.authority, config=config, **options)
