"""The remote files of one job: listed once, and downloaded to scratch when they are first read."""

import filecmp
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from typing import TypeVar

from loadstone.core.addresses import SCHEMES, Address, address_of
from loadstone.core.errors import CHANGED, JobError, ReadError, suggest
from loadstone.core.globbing import KeyPattern
from loadstone.core.secrets import MASK, mask
from loadstone.engines.base import PAUSES
from loadstone.model.output import Output
from loadstone.readers.formats import is_data_file
from loadstone.storage.base import ChangedError, Entry, Store, StoreError
from loadstone.storage.discover import UnreachableError

_STORES = {
    "s3": "buckets:S3",
    "azure": "buckets:Azure",
    "gcs": "buckets:Google",
    "sftp": "sftp:Sftp",
    "https": "web:Web",
}
_MB = 1_000_000
_DOWNLOADER = "download"  # starts its threads' names

_Result = TypeVar("_Result")


class RemoteFiles:
    """Names are URLs. Where a store fails, a method raises UnreachableError: that is never absence."""

    def __init__(
        self,
        root: Path,
        connection: Callable[[], Output] | None,
        scratch: Path | None,
        report: Callable[[str], None],
    ) -> None:
        self._root, self._connection, self._scratch, self._report = root, connection, scratch, report
        self._stores: dict[str, Store] = {}  # by origin
        self._entries: dict[str, Entry | None] = {}
        self._found: dict[str, list[str] | None] = {}  # by pattern
        self._listed: set[str] = set()  # the folders whose files are all among the entries
        self._copies: dict[str, Path | None] = {}  # None where it changed on the way
        self._released: set[str] = set()
        self._numbers = count()
        self._is_over = threading.Event()
        self._bytes = 0  # in scratch

    def find(self, pattern: str) -> list[str] | None:
        """None for a plain path that is not there."""
        if pattern not in self._found:
            self._found[pattern] = self._search(_address(pattern))
        found = self._found[pattern]
        return found and [name for name in found if self._entries[name]]

    def _search(self, address: Address) -> list[str] | None:
        store, glob = self._store(address), KeyPattern(address.key, lambda name: is_data_file(Path(name)))
        if glob.is_glob and not store.can_list:
            raise JobError(f"{address} is a glob, and a web server lists no folder. Name each file")
        may_be_a_file = not glob.is_glob and address.key[-1:] not in ("", "/")
        if may_be_a_file:
            if (entry := self.entry(str(address))) and entry.size != 0:
                return [str(address)]
            if not store.can_list or (entry and is_data_file(Path(address.key))):
                return [str(address)] if entry else None
        listed = self._list(address._replace(key=glob.folder), glob)
        keys = [address.key] if address.key in listed else [*filter(glob.matches, listed)]
        return None if may_be_a_file and not listed else [address.origin + key for key in keys]

    def _list(self, folder: Address, glob: KeyPattern | None = None) -> list[str]:
        descends = glob.may_lie_below if glob and glob.is_deep else None
        listed = self._call("list", folder, lambda store: store.list(folder.key, descends))
        for key, entry in listed.items():
            self._entries.setdefault(folder.origin + key, entry)
            self._listed.add((folder.origin + key).rpartition("/")[0])
        return [*listed]

    def below(self, folder: str) -> list[str]:
        address = _address(folder)
        return [address.origin + key for key in self._list(address, KeyPattern(f"{address.key}/", bool))]

    def entry(self, name: str) -> Entry | None:
        """As it was first seen."""
        if name not in self._entries and name.rpartition("/")[0] not in self._listed:
            self._entries[name] = self.entry_now(name)
        return self._entries.get(name)

    def entry_now(self, name: str) -> Entry | None:
        address = _address(name)
        return self._call("read", address, lambda store: store.stat(address.key))

    def room(self, name: str) -> int:
        """The bytes that a run may download."""
        limit = self._store(_address(name)).profile.max_download_mb
        return limit * _MB if limit else (shutil.disk_usage(self._folder).free + self._bytes) // 2

    def room_left(self, names: Sequence[str]) -> int:
        """For these, of which some may be here already."""
        here = filter(self._copies.get, self._released.union(names))
        return self.room(names[0]) - self._bytes + sum(map(self.size, here))

    def release(self, names: Iterable[str]) -> None:
        self._released.update(filter(self._copies.get, names))

    def is_elsewhere(self, old: str, name: str) -> bool:
        """Whether two names that have had the same content and time may yet be two deliveries."""
        was, now = _address(old), _address(name)
        if was.key == now.key or was.is_from_login != now.is_from_login:  # perhaps spelled another way
            return False
        return not self._store(now).renames or (was.origin == now.origin and self.entry(old) is not None)

    def size(self, name: str) -> int:
        entry = self.entry(name)
        return (entry and entry.size) or 0

    def path(self, name: str) -> Path:
        """Its copy. Raises ReadError where there is none."""
        self.fetch([name])
        if (copy := self._copies[name]) is None:
            raise ReadError(CHANGED)
        return copy

    def fetch(self, names: Iterable[str]) -> None:
        self._released.difference_update(wanted := dict.fromkeys(names))
        if not (names := [name for name in wanted if name not in self._copies]):
            return
        total, room = sum(map(self.size, names)), self.room(names[0])
        while self._released and self._bytes + total > room:
            if copy := self._copies.pop(self._released.pop()):
                self._bytes -= copy.stat().st_size
                copy.unlink()
        if (before := self._bytes) + total > room:
            raise _no_room(before + total, room)
        self.each(
            partial(self._download, room=room),
            names,
            lambda: f", {(self._bytes - before) / _MB:,.0f} of {total / _MB:,.0f} MB",
        )

    def each(
        self, action: Callable[[str], _Result], names: Sequence[str], more: Callable[[], str] = str
    ) -> list[_Result]:
        """Several files at once. `more` ends the line of progress."""
        if not names:
            return []
        self._is_over.clear()
        with ThreadPoolExecutor(self._store(_address(names[0])).profile.downloads, _DOWNLOADER) as pool:
            try:
                waiting = set(results := [pool.submit(action, name) for name in names])
                while waiting:  # A stop reaches this thread only between waits.
                    done, waiting = wait(waiting, 0.2, FIRST_EXCEPTION)
                    for result in done:
                        result.result()
                    self._report(f"downloading {len(names) - len(waiting):,} of {len(names):,} files{more()}")
            finally:
                self._is_over.set()
                pool.shutdown(cancel_futures=True)
        return [result.result() for result in results]

    def changed(self, pattern: str, names: Sequence[str]) -> list[str]:
        """Those that a new listing shows otherwise."""
        later = RemoteFiles(self._root, self._connection, self._scratch, self._report)
        later._stores = self._stores
        later.find(pattern)
        return [name for name in names if later.entry(name) != self.entry(name)]

    def _download(self, name: str, room: int) -> None:
        address, entry = _address(name), self.entry(name)
        copy = self.new_path(name)

        def write(store: Store) -> None:
            if entry is None:
                raise ChangedError
            with copy.open("ab") as file:  # Another try goes on from where the last broke off.
                start = file.tell() - bool(file.tell() and file.tell() == entry.size)
                file.truncate(start)
                for block in store.read(address.key, entry, start):
                    self._bytes += file.write(block)
                    if self._is_over.is_set() or self._bytes > room:
                        raise _no_room(self._bytes, room)
            if entry.size not in (None, copy.stat().st_size):
                raise ChangedError

        try:
            self._call("read", address, write)
            self._copies[name] = copy
        except ChangedError:
            self._copies[name] = None

    def new_path(self, name: str) -> Path:
        """In scratch. Only the end of the name is kept, which tells the format."""
        ending = re.sub(r"[^\w.-]", "_", name.rpartition("/")[2], flags=re.ASCII)[-100:]
        return self._folder / f"{next(self._numbers)}_{ending}"

    def tail(self, name: str, size: int) -> bytes:
        """The file's last bytes. Raises ReadError where it has changed."""
        address, entry = _address(name), self.entry(name) or Entry(0, 0)
        start = max(0, self.size(name) - size)
        try:
            return self._call("read", address, lambda store: b"".join(store.read(address.key, entry, start)))
        except ChangedError:
            raise ReadError(CHANGED) from None

    def move(self, name: str, place: str) -> None:
        """Never over another file, and only as it was listed. Raises OSError."""
        source, destination = _address(name), _address(place)
        try:
            entry, now = self.entry(name), self.entry_now(name)
            if not (entry and now and entry.stamp == now.stamp):
                raise OSError(None, "it has changed since it was listed")
            self._entries[place] = self.entry_now(place)
            if not self._entries[place]:
                self._call("move", source, lambda store: store.move(source.key, destination.key), tries=1)
            elif filecmp.cmp(self.path(name), self.path(place), shallow=False):
                self._call("delete", source, lambda store: store.delete(source.key))
            else:
                raise OSError(None, "another file is there")
        except JobError as error:
            raise OSError(None, str(error.__cause__ or error)) from error
        self._entries[name] = None
        self._entries.pop(place)
        self._listed.discard(place.rpartition("/")[0])

    def _call(
        self, verb: str, address: Address, action: Callable[[Store], _Result], tries: int = len(PAUSES) + 1
    ) -> _Result:
        store, pauses = self._store(address), iter(PAUSES[: tries - 1])
        while True:
            try:
                return action(store)
            except StoreError as error:
                pause = next(pauses, None) if error.is_transient else None
                if pause is None or not self._pause(pause):
                    through = f" through the connection `{self._output.name}`" if self._connection else ""
                    raise UnreachableError(f"cannot {verb} {address}{through}: {mask(str(error))}") from error

    def _pause(self, seconds: float) -> bool:
        """False if the downloads are called off meanwhile."""
        is_download = threading.current_thread().name.startswith(_DOWNLOADER)
        event = self._is_over if is_download else threading.Event()
        return not any(event.wait(seconds / 20) for _ in range(20))

    @cached_property
    def _output(self) -> Output:
        return self._connection() if self._connection else Output("", SCHEMES["https"], "")

    def _store(self, address: Address) -> Store:
        if address.origin not in self._stores:
            self._stores[address.origin] = self._open(address)
        return self._stores[address.origin]

    def _open(self, address: Address) -> Store:
        if (kind := SCHEMES.get(address.scheme)) is None:
            raise JobError(
                f"{address} is a URL of a kind that is not read: {suggest(address.scheme, SCHEMES)}"
            )
        if self._output.type != kind and not self._connection:
            raise JobError(
                f"{address} is a URL that needs a connection. Add one with `type: {kind}` under "
                "`connections` in "
                "profiles.yml, and name it in source.connection"
            )
        if self._output.type != kind:
            name, own = self._output.name, self._output.type
            raise JobError(
                f"{address} needs a connection with `type: {kind}`, and `{name}` has `type: {own}`"
            )
        store: type[Store] = resolve_name(f"{__package__}.{_STORES[kind]}")
        settings, keys = self._output.settings(), store.profile_type.model_fields
        for key in settings.keys() - {*keys, "type"}:
            raise JobError(f"the connection `{self._output.name}` has no key `{key}`; {suggest(key, keys)}")
        return store(address, store.profile_type.read(settings), self._root)

    @cached_property
    def _folder(self) -> Path:
        scratch = self._scratch if self._scratch and self._scratch.is_dir() else None  # A dry run makes none.
        folder = tempfile.mkdtemp(prefix="loadstone-", dir=scratch)
        self._remove_folder = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def close(self) -> None:
        for store in self._stores.values():
            store.close()
        if "_folder" in vars(self):
            self._remove_folder()


def _address(name: str) -> Address:
    address = address_of(name)
    assert address is not None
    if MASK in name:
        raise JobError(
            f"{name} is a URL with a user, password or query. Put those in a connection, under "
            "`connections` in "
            "profiles.yml, and name it in source.connection"
        )
    if {".", ".."}.intersection(address.key.split("/")):
        raise JobError(f"{name} has `.` or `..` for a folder. Write its path from the top")
    return address


def _no_room(needed: int, room: int) -> JobError:
    return JobError(
        f"this needs {needed / _MB:,.1f} MB of downloads at once, and may have {room / _MB:,.1f} MB. "
        "That is the "
        "connection's `max_download_mb`, or else half of the free space"
    )
