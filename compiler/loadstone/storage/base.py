"""What a bucket or a server must do for its files to be read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

from pydantic import AfterValidator, PositiveInt

from loadstone.core.addresses import Address
from loadstone.engines.base import Profile, Text

BLOCK = 1 << 20
SECONDS_OF_SILENCE = 60

Descends = Callable[[Sequence[str]], bool]  # whether a folder, by its steps from the listed one, may matter


class Entry(NamedTuple):
    size: int | None  # a web server may not tell
    modified: int  # in whole seconds, as not every reply has more
    tag: str = ""  # changes with the content, where the store has one

    @property
    def stamp(self) -> str:
        """In the form of a local file's, with the tag for its change time."""
        return f"{self.size}:{self.modified * 10**9}:{self.tag.strip(chr(34)).replace(':', '_')}"


class StoreError(Exception):
    def __init__(self, cause: str, *, is_transient: bool = False) -> None:
        super().__init__(cause)
        self.is_transient = is_transient


class ChangedError(Exception):
    """The file is no longer as it was listed."""


def _shaped(pattern: str, wanted: str) -> AfterValidator:
    """A client that is given anything else quotes it in its error, or panics."""

    def checked(value: str) -> str:
        if not re.fullmatch(pattern, value := value.strip(), re.ASCII):
            raise ValueError(f"it must be {wanted}")
        return value

    return AfterValidator(checked)


HeaderText = Annotated[Text, _shaped(r"[ -~]*", "one line of ASCII characters")]
HostPart = Annotated[Text, _shaped(r"[\w.-]*", "letters, digits, dots and hyphens")]
Endpoint = Annotated[
    Text,
    _shaped(r"https?://([\w.-]+|\[[\w:]+\])(:\d+)?(/[\w./~%-]*)?", "an address such as https://host:9000"),
]


class StoreProfile(Profile):
    """The keys of a connection."""

    downloads: PositiveInt = 8  # at once
    max_download_mb: PositiveInt | None = None  # in one run. By default half of the free space


class Store(ABC):
    """One bucket or host. Several threads use it at once. Its methods raise StoreError."""

    profile_type: ClassVar[type[StoreProfile]]
    can_list: ClassVar[bool] = True
    renames: ClassVar[bool] = False  # and so a file keeps its time under a new name

    def __init__(self, address: Address, profile: StoreProfile, root: Path) -> None:
        """`root` is the project's folder, where a relative path in the profile starts."""
        self.address, self.profile, self.root = address, profile, root

    @abstractmethod
    def stat(self, key: str) -> Entry | None:
        """None unless it is a file."""

    @abstractmethod
    def list(self, folder: str, descends: Descends | None) -> dict[str, Entry]:
        """All files in a folder, or raises. With `descends`, also those below it that matter."""

    @abstractmethod
    def read(self, key: str, entry: Entry, start: int = 0) -> Iterator[bytes]:
        """Raises ChangedError, perhaps only at the end, unless they are the bytes of this entry."""

    @abstractmethod
    def move(self, key: str, destination: str) -> None:
        """At any moment one of the two is whole."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    def close(self) -> None:  # noqa: B027
        pass
