"""All of a workbook but its cells: the list of sheets, the number formats and the shared strings."""

import re
import weakref
from array import array
from datetime import datetime
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from loadstone.core.errors import ReadError
from loadstone.readers.xlsx.cells import PLAIN, Style, string, style
from loadstone.readers.xlsx.package import Package, Relationship
from loadstone.readers.xml.stream import BLOCK, Element, local_name

_STRINGS_IN_MEMORY_BYTES = 8 << 20
_USUAL_STYLES = "/xl/styles.xml"
_TRUE = ("1", "true")
_RESULT = re.compile(r"[/:]f>\s*<(?:\w+:)?v>(?!0?<)")  # of a formula, other than 0
# The settings of XlsxWriter's three modes. It takes a result for some formulas, and writes 0 for the others.
_XLSXWRITER = (
    {"calcId": "124519", "fullCalcOnLoad": "1"},
    {"calcId": "124519", "calcMode": "autoNoTable", "fullCalcOnLoad": "1"},
    {"calcId": "124519", "calcMode": "manual", "calcOnSave": "0"},
)
# Dates and times of East Asian and Thai editions have these ids in every file, and openpyxl lacks them.
_FORMATS = (
    BUILTIN_FORMATS
    | dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 82)], "yyyy-mm-dd")
    | dict.fromkeys([32, 33, 75, 76, 78, 80], "h:mm:ss")
    | {79: "[h]:mm:ss"}
)


class Sheet(NamedTuple):
    name: str
    part: str
    visible: bool


class Workbook:
    def __init__(self, path: Path) -> None:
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
            for batch in package.elements(strings, ("sst", "si")):
                self.strings.extend([string(element) for _, element in batch])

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
        formats = {str(number): code for number, code in _FORMATS.items()}
        for own in sheet.iterfind("{*}numFmts//{*}numFmt"):
            formats[own.get("numFmtId")] = own.get("formatCode", "")
        styles: dict[str | None, Style] = {}
        # An entry may be a choice among several spellings of one style.
        for number, entry in enumerate(sheet.iterfind("{*}cellXfs/*")):
            code = formats.get(next(entry.iter("{*}xf"), entry).get("numFmtId"), "")
            styles[str(number)] = style(code, epoch)
        return styles | {None: styles.get("0", PLAIN)}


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
        weakref.finalize(self, self._rest.close)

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
