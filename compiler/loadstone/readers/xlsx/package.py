"""A workbook's zip archive, opened within limits, and its parts as its relationships name them.

The rules are those of the Open Packaging Conventions, ECMA-376 part 2.
"""

import codecs
import io
import posixpath
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

from loadstone.core.errors import ReadError
from loadstone.readers.streams import open_bytes
from loadstone.readers.xml.stream import BLOCK, Element, ElementPath, ElementStream, Feed

_OLE_MAGIC = b"\xd0\xcf\x11\xe0"
_MOST_HELD_BYTES = 32 << 20  # of a part that is parsed whole
_MOST_RATIO = 200  # a real sheet packs to a fifth or a thirtieth


class Relationship(NamedTuple):
    kind: str  # the last word of its type, which Strict and Transitional workbooks share
    part: str


class Package:
    """A part's name here starts with a slash, and is spelled as `_part_name` spells it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as archive:
            self._entries = {_part_name(entry.filename): entry for entry in archive.infolist()}
        for entry in self._entries.values():
            if entry.file_size > max(_MOST_HELD_BYTES, _MOST_RATIO * entry.compress_size):
                raise ReadError(
                    f"the workbook unpacks to {entry.file_size >> 20:,} MiB, more than the limit "
                    f"of {_MOST_RATIO} times its packed size"
                )

    def __contains__(self, part: str) -> bool:
        return part in self._entries

    def relationships(self, source: str = "/") -> dict[str, Relationship]:
        """By id, those from one part, or from the package itself."""
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.get("Id"): Relationship(
                link.get("Type", "").rpartition("/")[2].lower(), _part_name(link.get("Target", ""), folder)
            )
            for link in (self.tree(listing) if listing in self else ())
            if link.get("TargetMode") != "External"
        }

    def find(self, links: dict[str, Relationship], kind: str, content_type: str) -> str | None:
        """The part of this kind. Some writers leave out its relationship, and state only its content type."""
        related = (link.part for link in links.values() if link.kind == kind and link.part in self)
        return next(related, None) or next(
            (part for part, stated in self._content_types.items() if stated.endswith(content_type)), None
        )

    @cached_property
    def _content_types(self) -> dict[str, str]:
        listing = "/[content_types].xml"
        types = {
            _part_name(entry.get("PartName", "")): entry.get("ContentType", "")
            for entry in (self.tree(listing) if listing in self else ())
        }
        return {part: stated for part, stated in types.items() if part in self}

    def tree(self, part: str) -> Element:
        """The root of a small part."""
        if self._entries[part].file_size > _MOST_HELD_BYTES:
            raise ReadError(
                f"the workbook's {self._spelled(part)} unpacks to more than the limit of "
                f"{_MOST_HELD_BYTES >> 20} MiB"
            )
        root = None
        with self._text(part) as blocks:
            for _, events in Feed("", events=("start",)).events(blocks):
                for _, element in events:
                    root = element if root is None else root
        return root

    def elements(self, part: str, path: ElementPath) -> Iterator[list[tuple[int, Element]]]:
        with self._text(part) as blocks:
            yield from ElementStream(path).batches(blocks)

    def blocks(self, part: str) -> Iterator[str]:
        with self._text(part) as blocks:
            yield from blocks

    @contextmanager
    def _text(self, part: str) -> Iterator[Iterator[str]]:
        if part not in self:
            raise ReadError(f"the workbook is damaged: it names the part {part}, which is missing")
        with self._open() as archive:
            try:
                with archive.open(self._entries[part]) as content:
                    # The conventions allow just these two.
                    is_wide = content.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # type: ignore[attr-defined]
                    text = io.TextIOWrapper(content, "utf-16" if is_wide else "utf-8-sig", newline="")
                    yield iter(partial(text.read, BLOCK), "")
            except (ReadError, UnicodeError, RuntimeError) as error:
                raise ReadError(f"the workbook's {self._spelled(part)} cannot be read: {error}") from error

    def _spelled(self, part: str) -> str:
        return self._entries[part].filename

    @contextmanager
    def _open(self) -> Iterator[ZipFile]:
        with open_bytes(self._path) as stream:
            start = stream.read(len(_OLE_MAGIC))
            if start == _OLE_MAGIC:
                raise ReadError(
                    "the file is an old .xls workbook or has a password; save it as a plain .xlsx"
                )
            if not start.startswith(b"PK"):
                raise ReadError(
                    "the file is no .xlsx workbook, as it is not a zip archive; check `source.format`"
                )
            try:
                with ZipFile(stream) as archive:
                    yield archive
            except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
                raise ReadError(f"the workbook's zip archive is damaged or cut short ({error})") from error


def _part_name(reference: str, folder: str = "/") -> str:
    """Letter case and percent-encoding do not tell parts apart. Some Windows writers use backslashes."""
    path = posixpath.join(folder, unquote(reference).replace("\\", "/").lower())
    return "/" + posixpath.normpath(path).lstrip("/")
