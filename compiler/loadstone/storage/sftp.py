"""An SFTP server, through paramiko. Its host key must be known."""

import base64
import getpass
import hashlib
import logging
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import PositiveInt

from loadstone.engines.base import Flag, Text, import_driver
from loadstone.storage.base import (
    BLOCK,
    SECONDS_OF_SILENCE,
    ChangedError,
    Descends,
    Entry,
    Store,
    StoreError,
    StoreProfile,
)

# It logs a traceback for each broken connection, and with no handler that reaches the terminal.
logging.getLogger("paramiko").addHandler(logging.NullHandler())

_READ_AHEAD = 8 * BLOCK
_DEEPEST = 32  # Links may lead in a circle.


class SftpProfile(StoreProfile):
    downloads: PositiveInt = 4  # Servers allow few sessions.
    host: Text | None = None
    port: PositiveInt | None = None
    user: Text | None = None
    password: Text | None = None
    private_key_path: Text | None = None
    private_key_passphrase: Text | None = None
    use_agent: Flag = False
    host_key: Text | None = None  # as a line of known_hosts has it, or its SHA256 fingerprint
    known_hosts_path: Text = "~/.ssh/known_hosts"


class Sftp(Store):
    profile_type = SftpProfile
    profile: SftpProfile
    renames = True

    @cached_property
    def _driver(self) -> Any:
        return import_driver("paramiko", "sftp")

    @cached_property
    def _idle(self) -> list[tuple[Any, Any]]:
        """Each session serves one thread at a time."""
        return []

    @contextmanager
    def _session(self) -> Iterator[Any]:
        client = None
        try:
            try:
                client, sftp = self._idle.pop()
            except IndexError:
                client = self._driver.SSHClient()
                sftp = self._sign_in(client)
            yield sftp
            self._idle.append((client, sftp))
            client = None
        except (
            self._driver.AuthenticationException,
            PermissionError,
            FileNotFoundError,
            ValueError,
        ) as error:
            raise StoreError(_cause(error)) from None
        except (self._driver.SSHException, self._driver.SFTPError, OSError, EOFError) as error:
            raise StoreError(_cause(error) or "the connection broke", is_transient=True) from None
        finally:
            if client:
                client.close()

    def _sign_in(self, client: Any) -> Any:
        profile, url = self.profile, urlsplit(self.address.origin)
        known = self._local(profile.known_hosts_path)
        if not profile.host_key and known.exists():
            client.load_system_host_keys(str(known))
        client.set_missing_host_key_policy(self)
        if not (profile.password or profile.private_key_path or profile.use_agent):
            raise StoreError(
                "it has no credentials. Give it `password`, `private_key_path` or `use_agent: true`"
            )
        key = None
        if profile.private_key_path:
            phrase = profile.private_key_passphrase and profile.private_key_passphrase.encode()
            try:
                key = self._driver.PKey.from_path(self._local(profile.private_key_path), phrase)
            except (TypeError, ValueError, OSError, self._driver.SSHException) as error:
                raise StoreError(f"`private_key_path` cannot be read: {_cause(error)}") from None
        try:
            client.connect(
                profile.host or url.hostname,
                profile.port or url.port or 22,
                profile.user or url.username or getpass.getuser(),
                profile.password,
                pkey=key,
                allow_agent=profile.use_agent,
                look_for_keys=False,
                timeout=10,
                disabled_algorithms=self._other_key_types(),
            )
        except self._driver.BadHostKeyException as error:
            raise _wrong_key(error.key, f"{known} has another") from None
        sftp = client.open_sftp()
        sftp.get_channel().settimeout(SECONDS_OF_SILENCE)
        return sftp

    def _other_key_types(self) -> dict[str, list[str]]:
        """A server has several keys, and must show the one that the profile has."""
        kinds = {"ssh-ed25519": ["ssh-ed25519"], "ssh-rsa": ["rsa-sha2-512", "rsa-sha2-256"]}
        kinds |= {(name := f"ecdsa-sha2-nistp{bits}"): [name] for bits in (256, 384, 521)}
        named = kinds.keys() & set((self.profile.host_key or "").split())
        return {"keys": [name for kind in kinds.keys() - named for name in kinds[kind]]} if named else {}

    def missing_host_key(self, client: Any, host: str, key: Any) -> None:
        """Paramiko asks this of a key that no file of known hosts has, before it sends any credential."""
        if not self.profile.host_key:
            raise StoreError(
                f"the host key of {host} is not known. It shows {_fingerprint(key)}: have the server's owner "
                "confirm that, and set it as `host_key`"
            )
        if {key.get_base64(), _fingerprint(key)}.isdisjoint(self.profile.host_key.split()):
            raise _wrong_key(key, "`host_key` is another")

    def _local(self, path: str) -> Path:
        return self.root / Path(path).expanduser()

    def stat(self, key: str) -> Entry | None:
        with self._session() as sftp, suppress(FileNotFoundError):
            status = sftp.stat(_path(key))
            return _entry(status) if stat.S_ISREG(status.st_mode) else None
        return None

    def list(self, folder: str, descends: Descends | None) -> dict[str, Entry]:
        found, waiting = {}, [tuple[str, ...]()]
        with self._session() as sftp:
            while waiting:
                if len(steps := waiting.pop()) > _DEEPEST:
                    raise StoreError(f"its folders lie more than {_DEEPEST} deep, as where a link leads back")
                for key, status in _children(sftp, posixpath.join(folder, *steps)):
                    below = (*steps, posixpath.basename(key))
                    if stat.S_ISREG(status.st_mode):
                        found[key] = _entry(status)
                    elif stat.S_ISDIR(status.st_mode) and descends and descends(below):
                        waiting.append(below)
        return found

    def read(self, key: str, entry: Entry, start: int = 0) -> Iterator[bytes]:
        size = entry.size or 0
        with self._session() as sftp:
            try:
                with sftp.open(_path(key), "rb") as file:
                    for at in range(start, size, _READ_AHEAD):  # Else each 32 KiB would wait for its reply.
                        yield from file.readv([(at, min(_READ_AHEAD, size - at))])
                if _entry(sftp.stat(_path(key))) != entry:
                    raise ChangedError
            except FileNotFoundError:
                raise ChangedError from None

    def move(self, key: str, destination: str) -> None:
        with self._session() as sftp:
            steps = destination.split("/")[:-1]
            for depth in range(len(steps)):
                with suppress(OSError):  # It is there, or the rename will say why not.
                    sftp.mkdir(_path("/".join(steps[: depth + 1])))
            sftp.rename(_path(key), _path(destination))

    def delete(self, key: str) -> None:
        with self._session() as sftp:
            sftp.remove(_path(key))

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()


def _children(sftp: Any, folder: str) -> Iterator[tuple[str, Any]]:
    try:
        listed = sftp.listdir_attr(_path(folder))
    except FileNotFoundError:
        return
    except UnicodeError:
        raise StoreError(f"{_path(folder)} holds a name that is not UTF-8. Rename that file") from None
    except PermissionError as error:
        raise StoreError(f"{_path(folder)}: {_cause(error)}") from None
    for status in listed:
        key = posixpath.join(folder, status.filename)
        if stat.S_ISLNK(status.st_mode):
            with suppress(FileNotFoundError):
                status = sftp.stat(_path(key))
        yield key, status


def _path(key: str) -> str:
    """`~` is the folder in which a session starts."""
    first, _, rest = key.partition("/")
    return (rest or ".") if first == "~" else f"/{key}"


def _entry(status: Any) -> Entry:
    return Entry(status.st_size, int(status.st_mtime or 0))


def _fingerprint(key: Any) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(key.asbytes()).digest()).decode().rstrip("=")


def _wrong_key(key: Any, but: str) -> StoreError:
    return StoreError(
        f"the server shows the host key {_fingerprint(key)}, and {but}. It may be another server"
    )


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".")
