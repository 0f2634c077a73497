"""Files on a web server. It lists no folder, so each has its own URL."""

import base64
import hashlib
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

from pydantic import Field

from loadstone.core.secrets import is_secret_setting, remember_secret
from loadstone.engines.base import Text
from loadstone.storage.base import (
    BLOCK,
    SECONDS_OF_SILENCE,
    ChangedError,
    Descends,
    Entry,
    HeaderText,
    HostPart,
    Store,
    StoreError,
    StoreProfile,
)

_SHORTEST_TOKEN = 12  # Masking a shorter header, such as a version, would garble counts and dates.
_ABSENT = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_OF_CONTENT = "sha256_"  # starts the tag of a file whose server gives none


class WebProfile(StoreProfile):
    host: Text | None = None  # the only one that is sent the credentials
    user: Text | None = None
    password: Text | None = None
    token: HeaderText | None = None
    headers: Mapping[HostPart, HeaderText] = Field(default_factory=dict)
    query: HeaderText | None = None  # what follows the `?`
    ca_path: Text | None = None


class Web(Store):
    profile_type = WebProfile
    profile: WebProfile
    can_list = False

    @contextmanager
    def _reply(self, key: str) -> Iterator[HTTPResponse | None]:
        """None where there is no such file. Not by HEAD, which a signed URL refuses."""
        profile = self.profile
        if profile.host and profile.host.lower() != urlsplit(self.address.origin).hostname:
            raise StoreError(f"it is for the host {profile.host}")
        remember_secret(query := (profile.query or "").removeprefix("?").replace(" ", "%20"))
        try:
            request = Request(
                self.address.origin + quote(key, safe="/%:@!$&'()*+,;=") + (query and f"?{query}")
            )
            for name, value in self._headers().items():
                if is_secret_setting(name) or len(value) >= _SHORTEST_TOKEN:
                    remember_secret(value)
                request.add_unredirected_header(name, value)  # A redirect may lead to another host.
            authority = profile.ca_path and self.root / Path(profile.ca_path).expanduser()
            context = ssl.create_default_context(cafile=authority) if authority else None
            with urlopen(request, timeout=SECONDS_OF_SILENCE, context=context) as reply:
                if reply.status != HTTPStatus.OK:
                    raise StoreError(f"the server answers {reply.status} {reply.reason}")
                yield reply
        except HTTPError as error:
            error.close()
            if error.code not in _ABSENT:
                is_busy = error.code >= 500 or error.code == HTTPStatus.TOO_MANY_REQUESTS
                raise StoreError(
                    f"the server answers {error.code} {error.reason}", is_transient=is_busy
                ) from None
            yield None
        except (OSError, HTTPException, ValueError) as error:
            cause = error.reason if isinstance(error, URLError) else error
            is_final = isinstance(cause, ValueError | FileNotFoundError)  # as a certificate's fault is
            raise StoreError(str(cause) or "the connection broke", is_transient=not is_final) from None

    def _headers(self) -> dict[str, str]:
        profile, headers = self.profile, dict(self.profile.headers)
        if profile.token:
            headers["Authorization"] = f"Bearer {profile.token}"
        elif profile.user:
            login = f"{profile.user}:{profile.password or ''}"
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        return headers

    def stat(self, key: str) -> Entry | None:
        with self._reply(key) as reply:
            if reply is None:
                return None
            if (entry := _entry(reply)).tag or entry.modified:
                return entry
            digest = hashlib.sha256()  # Only its content tells whether it has changed.
            for block in _blocks(reply):
                digest.update(block)
            return entry._replace(tag=_OF_CONTENT + digest.hexdigest()[:32])

    def read(self, key: str, entry: Entry, start: int = 0) -> Iterator[bytes]:
        digest, is_by_content = hashlib.sha256(), entry.tag.startswith(_OF_CONTENT)
        with self._reply(key) as reply:
            # A server that makes the file anew for each request gives it a new time too.
            if reply is None or (not is_by_content and _entry(reply)[::2] != entry[::2]):
                raise ChangedError
            for block in _blocks(reply):
                digest.update(block)
                yield block[start:]
                start = max(0, start - len(block))
        if is_by_content and _OF_CONTENT + digest.hexdigest()[:32] != entry.tag:
            raise ChangedError

    def list(self, folder: str, descends: Descends | None) -> dict[str, Entry]:
        raise StoreError("a web server lists no folder, so name each file")

    def move(self, key: str, destination: str) -> None:
        raise StoreError("a web server moves no file")

    def delete(self, key: str) -> None:
        raise StoreError("a web server deletes no file")


def _blocks(reply: HTTPResponse) -> Iterator[bytes]:
    while block := reply.read(BLOCK):
        yield block
    if reply.length:
        raise StoreError("the connection broke", is_transient=True)


def _entry(reply: HTTPResponse) -> Entry:
    size, modified = reply.headers.get("Content-Length"), reply.headers.get("Last-Modified")
    seconds = int(parsedate_to_datetime(modified).timestamp()) if modified else 0
    return Entry(None if size is None else int(size), seconds, reply.headers.get("ETag", "")[:200])
