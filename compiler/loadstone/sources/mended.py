"""An export of rejects that someone has mended, and saved from a spreadsheet."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from itertools import groupby
from pathlib import Path

from loadstone.core.errors import ReadError, StartError, listing
from loadstone.model.reading import ReadOptions
from loadstone.plan.model import FILE, LINE, RUN
from loadstone.readers.formats import open_reader
from loadstone.sources.rejects import Reject, Values
from loadstone.sql.lots import Lot
from loadstone.state.reject_layout import RejectLayout

FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")  # An export puts a quote before such a text.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
LONGEST_CELL = 32_767  # in a workbook
_DIGITS_KEPT, _DIGITS_SHOWN = 15, 9  # by a spreadsheet, and at the least in its general format
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MOMENT = re.compile(r"\d+[-/.:]\w+(?:[-/.:T ,]+\w+)*Z?")


class Mended:
    def __init__(self, path: Path, decimal: str) -> None:
        """A number in a workbook's cell gets the job's `decimal` mark."""
        self.name = str(path)
        self._rows: dict[tuple[str, int], list[tuple[Lot, Values]]] = {}  # by file and line
        self._matched = 0
        self._changed: Counter[str] = Counter()  # the cells of each column that had not failed
        self._respelled: dict[str, tuple[str, str]] = {}  # of each column, one cell and the value that stands
        try:
            self._read(
                path, ReadOptions.model_validate({"trim": False, "short_records": "pad", "decimal": decimal})
            )
        except ReadError as error:
            raise StartError(f"cannot replay from {path}: {error}") from error

    def _read(self, path: Path, options: ReadOptions) -> None:
        reader = open_reader(path, options)
        reader.expected = reader.expected._replace(
            headers=frozenset(("run_id", "job", "file", "line", "errors"))
        )
        self._columns = {column.name.strip().lower(): at for at, column in enumerate(reader.head.columns)}
        self.has_typed_dates = reader.has_typed_dates
        if lacked := [name for name in (RUN, FILE, LINE) if name not in self._columns]:
            raise ReadError(
                f"it lacks {listing(lacked)}, by which its rows are known. Start from `rejects --export`"
            )
        for line, values, _, problem in reader.records():
            if problem:
                raise ReadError(f"line {line}: {problem}")
            run_id, file, at = ((values[self._columns[name]] or "").strip() for name in (RUN, FILE, LINE))
            if not (run_id and (number := re.fullmatch(r"([0-9]*)(?:[.,]0+)?", at))):
                raise ReadError(f"line {line} has no {RUN} and {LINE} of a reject. A replay adds no new row")
            lot = Lot(run_id, _unguarded(file))
            self._rows.setdefault((lot.file, int(number[1] or 0)), []).append((lot, values))

    def apply(
        self,
        file: str,
        rejects: Sequence[Reject],
        is_own: Callable[[Lot], bool],
        layout: RejectLayout,
        positions: Mapping[str, int],
    ) -> tuple[list[Reject], int]:
        """The rejects that the sheet has, with its values; and how many it has the wrong number of."""
        found, unequal = [], 0
        shared = {name: (at, self._columns[name]) for name, at in positions.items() if name in self._columns}
        for line, alike in groupby(rejects, lambda reject: reject.line):
            kept, rows = [*alike], [cells for lot, cells in self._rows.get((file, line), ()) if is_own(lot)]
            self._matched += len(rows)
            if len(rows) == len(kept):
                found += [
                    self._mend(*pair, shared, layout, positions) for pair in _paired(kept, rows, shared)
                ]
            elif rows:
                unequal += len(kept)
        return found, unequal

    def _mend(
        self,
        reject: Reject,
        cells: Values,
        shared: Mapping[str, tuple[int, int]],
        layout: RejectLayout,
        positions: Mapping[str, int],
    ) -> Reject:
        values, failed = [*reject.values], {failure["column"] for failure in reject.failures}
        changed = []
        for name, (at, place) in shared.items():
            kept, value = values[at], as_exported(values[at], cells[place])
            if value == kept:
                continue
            if kept and value and name not in failed and is_respelled(kept.strip(), value.strip()):
                self._respelled.setdefault(name, (value, kept))
                continue
            values[at] = value
            changed.append(name)
            self._changed[name] += name not in failed and None not in failed
        # Columns that were read from one source column get what any of them was mended to.
        for name in (name for name in changed if name in layout.columns and layout.is_raw):
            for other, origin in layout.columns.items():
                if origin == layout.columns[name] and not origin.part_as and other not in changed:
                    values[positions[other]] = values[positions[name]]
        return reject._replace(values=values, is_mended=bool(changed))

    def warnings(self) -> Iterator[str]:
        if unmatched := sum(map(len, self._rows.values())) - self._matched:
            yield f"{unmatched:,} of the rows in {self.name} are passed over, as they match no open reject"
        if changed := +self._changed:
            yield f"{self.name} also changes values that had not failed, in {listing(changed, 5)}"
        if self._respelled:
            examples = (f"{name} (`{cell}` for `{kept}`)" for name, (cell, kept) in self._respelled.items())
            yield (
                f"{self.name} only respells values of {listing(examples, 5)}, so those load as "
                "they first came"
            )


def _paired(
    kept: Sequence[Reject], rows: Sequence[Values], shared: Mapping[str, tuple[int, int]]
) -> Iterator[tuple[Reject, Values]]:
    """Nothing tells apart the rejects of one line. So a cell is held against the value most like it."""
    if len(kept) == 1:
        yield kept[0], rows[0]
        return
    errors = json.dumps(
        [failure for text in {reject.errors for reject in kept} for failure in json.loads(text)]
    )
    known = {}
    for at, _ in shared.values():
        texts = {text for reject in kept if (text := reject.values[at])}
        known[at] = {_likeness(text): text for text in sorted(texts)} | {text: text for text in texts}
    # A column that the sheet lacks is known only where all agree.
    common = [
        each[0] if len(set(each)) == 1 else None
        for each in zip(*(reject.values for reject in kept), strict=True)
    ]
    for cells in rows:
        values = [*common]
        for at, place in shared.values():
            cell = cells[place] or ""
            values[at] = known[at].get(cell) or known[at].get(_likeness(cell))
        yield Reject(kept[0].line, errors, values), cells


def _likeness(text: str) -> object:
    if (number := _number(text)) is not None:
        return f"{number:.5e}" if abs(number) >= 10**11 else number
    return tuple(_figures(text)) if _MOMENT.fullmatch(text) else (text.lower(),)


def _unguarded(cell: str) -> str:
    """Without the apostrophe that kept it from running as a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def as_in_workbook(text: str) -> str:
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def as_exported(kept: str | None, cell: str | None) -> str | None:
    """What a cell holds: the kept value, where it is as the export wrote that."""
    if not (kept and cell):
        return _unguarded(cell) if cell else None if kept else kept
    exported = as_in_workbook(kept)[:LONGEST_CELL]
    forms = (form.replace("\r\n", "\n") for form in (kept, exported, f"'{kept}"))
    return kept if cell.replace("\r\n", "\n") in forms else _unguarded(cell)


def is_respelled(kept: str, cell: str) -> bool:
    """Whether a spreadsheet may have saved a value so, though nobody touched it: 007 as 7, for one."""
    if kept.lower() == cell.lower() in ("true", "false"):
        return True
    if (exact := _number(kept)) is not None and (shown := _number(cell)) is not None:
        _, digits, exponent = shown.as_tuple()
        is_cut = "e" in cell.lower() or _DIGITS_SHOWN <= len(digits) < len(exact.as_tuple().digits)
        step = max(
            Decimal(1).scaleb(int(exponent)) if is_cut else Decimal(0),
            Decimal(1).scaleb(exact.adjusted() + 1 - _DIGITS_KEPT),
        )
        return abs(exact - shown) < step
    if not (_MOMENT.fullmatch(kept) and _MOMENT.fullmatch(cell)) or re.sub(r"\d", "0", kept) == re.sub(
        r"\d", "0", cell
    ):
        return False
    one, other = Counter(_figures(kept)), Counter(_figures(cell))
    return one <= other or other <= one


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text.replace(",", "."))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 400 else None


def _figures(moment: str) -> list[int]:
    """Of a date or time, in any order, with the century and each zero left out."""
    words = re.findall(r"[0-9]{1,12}|[a-z]{3,}", moment.lower())
    numbers = [
        int(word) if word.isdigit() else _MONTHS.index(word[:3]) + 1 if word[:3] in _MONTHS else 0
        for word in words
    ]
    return sorted(number % 100 if number > 1900 else number for number in numbers if number)
