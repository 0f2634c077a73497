"""The URLs that name remote files."""

import re
from typing import NamedTuple

# By scheme, the type of connection that reads it.
SCHEMES = {
    "s3": "s3",
    "az": "azure",
    "abfss": "azure",
    "gs": "gcs",
    "sftp": "sftp",
    "https": "https",
    "http": "https",
}
_ADDRESS = re.compile(r"\s*([A-Za-z][\w+.-]+)://([^/]*)/?(.*)", re.DOTALL)
# Its `?` is a wildcard, and what stands before an `@` is a container or a user.
_WITHOUT_CREDENTIALS = re.compile(
    r"(s3a?|az|abfss|wasbs|gs|sftp)://([\w.-]+@)?[\w.-]+(:\d+)?(/(?!.*\?[^/]*=).*)?", re.I
)


class Address(NamedTuple):
    scheme: str
    authority: str  # a bucket, a container or a host
    key: str

    @property
    def origin(self) -> str:
        """What stands before a key."""
        return f"{self.scheme}://{self.authority}/"

    @property
    def is_from_login(self) -> bool:
        """`~` is the folder in which an SFTP session starts."""
        return self.scheme == "sftp" and self.key.partition("/")[0] == "~"

    def __str__(self) -> str:
        return self.origin + self.key


def address_of(name: str) -> Address | None:
    match = _ADDRESS.fullmatch(name) if "://" in name else None
    return Address(match[1].lower(), match[2], match[3]) if match else None


def is_plain(url: str) -> bool:
    """It holds no credential, although it may look as if it did."""
    return _WITHOUT_CREDENTIALS.fullmatch(url) is not None
