"""What the two kinds of workbook share, and which of a workbook's sheets a job reads."""

import fnmatch
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loadstone.core.errors import ReadError, closest, listing
from loadstone.core.globbing import is_glob
from loadstone.readers.titles import Row, reach
from loadstone.readers.xlsx.layout import Merge


class Sheet(NamedTuple):
    name: str
    part: str  # where its workbook keeps it
    visible: bool


class Book(ABC):
    """Cells are text, with the job's decimal mark in numbers."""

    sheets: Sequence[Sheet]
    lacks_styles = False

    @abstractmethod
    def rows(self, sheet: Sheet, uncalculated: dict[int, str]) -> Iterator[Row]:
        """Notes by row, as it goes, what to say about a formula that has no result."""

    @abstractmethod
    def merges(self, sheet: Sheet) -> Iterator[Merge]: ...

    def named(self, wanted: str) -> Sheet | None:
        alike = (sheet for sheet in self.sheets if _folded(sheet.name) == _folded(wanted))
        return max(alike, key=lambda sheet: sheet.name == wanted, default=None)

    def sheet(self, wanted: str | None) -> Sheet:
        if not self.sheets:
            raise ReadError("the workbook has no worksheet")
        if wanted is None:
            return max(self.sheets, key=lambda sheet: sheet.visible)
        if sheet := self.named(wanted):
            return sheet
        near = closest(wanted, (sheet.name for sheet in self.sheets))
        guess = f"did you mean `{near}`? " if near else ""
        raise ReadError(f"there is no worksheet `{wanted}`; {guess}{self._choices}")

    def chosen(self, entries: Sequence[str]) -> tuple[list[Sheet], list[str]]:
        """The sheets that these names and globs give, in the workbook's order, and warnings."""
        found: set[Sheet] = set()
        unmatched = []
        for entry in entries:
            if self.named(entry) or not is_glob(entry):
                found.add(self.sheet(entry))
            elif matches := [sheet for sheet in self.sheets if self._matches(sheet, entry)]:
                found.update(matches)
            else:
                unmatched.append(f"there is no visible worksheet `{entry}` that has a value")
        if not found:
            raise ReadError(f"{unmatched[0]}; {self._choices}")
        return [sheet for sheet in self.sheets if sheet in found], unmatched

    def _matches(self, sheet: Sheet, glob: str) -> bool:
        is_named = fnmatch.fnmatchcase(_folded(sheet.name), _folded(glob))
        return is_named and sheet.visible and any(map(reach, self.rows(sheet, {})))

    @property
    def _choices(self) -> str:
        return f"`source.worksheet` can be: {listing((sheet.name for sheet in self.sheets), 100)}"


def _folded(name: str) -> str:
    return name.strip().casefold()
