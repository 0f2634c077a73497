"""All of a workbook but its cells: its zip archive, sheets, number formats and shared strings.

The archive follows the Open Packaging Conventions, ECMA-376 part 2.
"""

import codecs
import io
import posixpath
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, partial
from tempfile import SpooledTemporaryFile
from typing import NamedTuple
from urllib.parse import unquote

from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from loadstone.core.errors import ReadError
from loadstone.readers.archive import ZIP_ERRORS, open_zip
from loadstone.readers.spool import close_with
from loadstone.readers.streams import Content
from loadstone.readers.xlsx.book import Sheet
from loadstone.readers.xlsx.cells import BUILT_IN_FORMATS, PLAIN, STRING, Style, string, style, unescaped
from loadstone.readers.xml.runs import Run, record_pattern
from loadstone.readers.xml.stream import (
    BLOCK,
    Batch,
    Element,
    ElementPath,
    ElementStream,
    PullParser,
    RunPattern,
    local_name,
)

_MOST_HELD_BYTES = 32 << 20  # of a part that is parsed whole
_MOST_RATIO = 200  # a real sheet packs to a fifth or a thirtieth

_STRINGS_IN_MEMORY_BYTES = 8 << 20
_USUAL_STYLES = "/xl/styles.xml"
_SHARED_STRING = record_pattern(f"<si>{STRING}</si>")
_TRUE = ("1", "true")
_RESULT = re.compile(r"[/:]f>\s*<(?:\w+:)?v>(?!0?<)")  # of a formula, other than 0
# The settings of XlsxWriter's three modes. It takes a result for some formulas, and writes 0 for the others.
_XLSXWRITER = (
    {"calcId": "124519", "fullCalcOnLoad": "1"},
    {"calcId": "124519", "calcMode": "autoNoTable", "fullCalcOnLoad": "1"},
    {"calcId": "124519", "calcMode": "manual", "calcOnSave": "0"},
)


class Relationship(NamedTuple):
    kind: str  # the last word of its type, which Strict and Transitional workbooks share
    part: str


class Package:
    """A part's name here starts with a slash, and is spelled as `_part_name` spells it."""

    def __init__(self, path: Content) -> None:
        with _reading_archive():
            self._archive = open_zip(path)
        self._entries = {_part_name(entry.filename): entry for entry in self._archive.infolist()}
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
        if (entry := self._entries[part]).file_size > _MOST_HELD_BYTES:
            limit = _MOST_HELD_BYTES >> 20
            raise ReadError(f"the workbook's {entry.filename} unpacks to more than the limit of {limit} MiB")
        root = None
        with self._text(part) as blocks:
            for _, events in PullParser("", events=("start",)).events(blocks):
                for _, element in events:
                    root = element if root is None else root
        return root

    def elements(self, part: str, path: ElementPath, pattern: RunPattern) -> Iterator[Batch]:
        """A pattern spells tags with no prefix, which count only in a namespace."""
        stream = ElementStream(path, lambda root: pattern(root) if root.nsmap.get(None) else None)
        with self._text(part) as blocks:
            yield from stream.batches(blocks)

    def blocks(self, part: str) -> Iterator[str]:
        with self._text(part) as blocks:
            yield from blocks

    @contextmanager
    def _text(self, part: str) -> Iterator[Iterator[str]]:
        if (entry := self._entries.get(part)) is None:
            raise ReadError(f"the workbook is damaged: it names the part {part}, which is missing")
        with _reading_archive():
            try:
                with self._archive.open(entry) as content:
                    # The conventions allow just these two.
                    is_wide = content.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # type: ignore[attr-defined]
                    text = io.TextIOWrapper(content, "utf-16" if is_wide else "utf-8-sig", newline="")
                    yield iter(partial(text.read, BLOCK), "")
            except (ReadError, UnicodeError, RuntimeError) as error:
                raise ReadError(f"the workbook's {entry.filename} cannot be read: {error}") from error


@contextmanager
def _reading_archive() -> Iterator[None]:
    try:
        yield
    except ZIP_ERRORS as error:
        raise ReadError(f"the workbook's zip archive is damaged or cut short ({error})") from error


def _part_name(reference: str, folder: str = "/") -> str:
    """Letter case and percent-encoding do not tell parts apart. Some Windows writers use backslashes."""
    path = posixpath.join(folder, unquote(reference).replace("\\", "/").lower())
    return "/" + posixpath.normpath(path).lstrip("/")


class Workbook:
    def __init__(self, path: Content) -> None:
        self.package = package = Package(path)
        part = package.find(package.relationships(), "officedocument", ".main+xml")
        if part and part.endswith(".bin"):
            raise ReadError("the file is a binary .xlsb workbook; save it as a plain .xlsx")
        if part is None or local_name((book := package.tree(part)).tag) != "workbook":
            raise ReadError("the file is no .xlsx workbook, as its zip archive holds none; save it as .xlsx")
        links = package.relationships(part)
        self.sheets = [
            Sheet(sheet.get("name", ""), link.part, sheet.get("state", "visible") == "visible")
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            if (link := _link_of(sheet, links)).kind == "worksheet"
        ]
        self._calculation = _attributes(book, "calcPr")

        styles = package.find(links, "styles", ".styles+xml") or _USUAL_STYLES
        self.lacks_styles = styles not in package and any(link.kind == "styles" for link in links.values())
        epoch = MAC_EPOCH if _attributes(book, "workbookPr").get("date1904") in _TRUE else WINDOWS_EPOCH
        self.styles = self._read_styles(styles, epoch) if styles in package else {}

        self.strings = SharedStrings()
        if strings := package.find(links, "sharedstrings", ".sharedStrings+xml"):
            for batch in package.elements(strings, ("sst", "si"), lambda _: _SHARED_STRING):
                self.strings.extend([text for _, entry in batch for text in _shared_strings(entry)])

    def has_placeholders(self, sheet: Sheet) -> bool:
        """Whether a formula's 0 stands for no result, as in the files of libraries that cannot calculate.

        They ask for a calculation on opening. So do some that have calculated, but those show other results.
        """
        if self._calculation in _XLSXWRITER:
            return True
        asks = self._calculation.get("fullCalcOnLoad") in _TRUE
        return asks and not any(map(_RESULT.search, self.package.blocks(sheet.part)))

    def _read_styles(self, part: str, epoch: datetime) -> dict[str | None, Style]:
        """By a cell's `s` attribute."""
        sheet = self.package.tree(part)
        formats = {str(number): code for number, code in BUILT_IN_FORMATS.items()}
        for own in sheet.iterfind("{*}numFmts//{*}numFmt"):
            formats[own.get("numFmtId")] = own.get("formatCode", "")
        styles: dict[str | None, Style] = {}
        # An entry may be a choice among several spellings of one style.
        for number, entry in enumerate(sheet.iterfind("{*}cellXfs/*")):
            code = formats.get(next(entry.iter("{*}xf"), entry).get("numFmtId"), "")
            styles[str(number)] = style(code, epoch)
        return styles | {None: styles.get("0", PLAIN)}


def _shared_strings(entry: Element | Run) -> list[str]:
    return [unescaped(text or "") for text in entry.groups] if type(entry) is Run else [string(entry)]


def _attributes(book: Element, name: str) -> dict[str, str]:
    element = book.find(f"{{*}}{name}")
    return {} if element is None else dict(element.attrib)


def _link_of(sheet: Element, links: dict[str, Relationship]) -> Relationship:
    key = next((value for name, value in sheet.items() if name.endswith("}id")), "")
    if key and key not in links:
        raise ReadError(f"the workbook is damaged: nothing says where the sheet `{sheet.get('name')}` is")
    return links.get(key, Relationship("", ""))  # An old macro module is listed with no id.


class SharedStrings:
    """The texts that cells name by number. All but the first go to a temporary file, to keep memory flat."""

    def __init__(self) -> None:
        self._first: list[str] = []
        self._room = _STRINGS_IN_MEMORY_BYTES
        self._ends = array("Q", [0])
        self._rest = SpooledTemporaryFile(BLOCK)  # noqa: SIM115
        close_with(self, self._rest)

    def extend(self, texts: list[str]) -> None:
        if self._room > 0:
            self._first += texts
            self._room -= sum(map(str.__sizeof__, texts))
        else:
            for text in texts:
                self._ends.append(self._ends[-1] + self._rest.write(text.encode()))

    def text(self, stored: str) -> str:
        number = int(stored)
        if number < len(self._first):
            return self._first[number]
        number -= len(self._first)
        start = self._rest.seek(self._ends[number])
        return self._rest.read(self._ends[number + 1] - start).decode()
