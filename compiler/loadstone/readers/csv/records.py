"""Judges a record's text: values, a blank row, or malformed, with the cause and a remedy."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from loadstone.core.errors import ReadError
from loadstone.model.reading import ReadOptions
from loadstone.readers.base import Record
from loadstone.readers.csv.layout import SEPARATORS, Layout
from loadstone.readers.csv.lines import CTRL_Z, JOINTS, Piece, without_joint
from loadstone.readers.csv.syntax import Ending, Syntax, mark_setting
from loadstone.readers.rows import SAMPLE_ROWS, cell_cleaner, is_blank, usual_width
from loadstone.readers.streams import UNDECODED, printable
from loadstone.readers.titles import Row, may_be_header

_PADDING_ADVICE = "if the last fields are left out, set `source.short_records: pad`"
# Padding would load a line that is cut off, or a footer, as if it were whole.
_SHORT_RECORD_ADVICE = (
    "it may be cut off, or a footer (`source.footer`); only if the sender leaves out empty last fields, "
    "set `source.short_records: pad`"
)
_QUOTING_ADVICE = "a value that holds the separator needs quotes"
_BACKSLASH = mark_setting("escapechar", "\\")

_INVISIBLE = " \t\r\n" + CTRL_Z


class RecordMaker:
    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self._layout = layout
        self._columns = len(layout.header.head.columns)
        self._widths = range(self._columns, layout.header.width + 1)
        self._pads = options.short_records == "pad"
        self._clean = cell_cleaner(options)
        self._repeats = layout.repeats

    def record(self, piece: Piece) -> Record | None:
        """None for a blank row."""
        line, _, text, cells = piece
        if starts_a_file := text.startswith(JOINTS):
            cells = self._layout.syntax.split(without_joint(text))
        if cells is not None:
            first = cells[0].strip(" ")
            if not first and is_blank(cells):
                return None
            if first.lower() in self._repeats.starts and (
                problem := self._repeats.problem(line, cells, starts_a_file=starts_a_file)
            ):
                return Record(line, (), printable(text), problem)
        if UNDECODED in text:
            problem = self._layout.encoding.problem
        elif "\0" in text:
            problem = "the record holds a NUL byte; the file is damaged, or needs another `source.encoding`"
        elif cells is None:
            problem = _quote_problem(self._layout.syntax, text, self._widths)
        elif len(cells) == self._columns:
            return Record(line, self._clean(cells))
        elif len(cells) in self._widths:
            if is_blank(cells[self._columns :]):
                return Record(line, self._clean(cells[: self._columns]))
            problem = (
                f"the record has a value after column {self._columns}, where the names end; "
                "to load it, set `source.unnamed_fields: last`"
            )
        elif not text.strip(_INVISIBLE):
            return None
        elif self._pads and len(cells) < self._columns:
            return Record(line, [*self._clean(cells), *[None] * (self._columns - len(cells))])
        else:
            remedy = self.remedy(text, len(cells), _SHORT_RECORD_ADVICE)
            problem = f"the record has {_count_fields(len(cells))}, not {self._columns}; {remedy}"
        return Record(line, (), printable(text), problem)

    def remedy(self, text: str, count: int, if_short: str) -> str:
        """For a record with the wrong number of fields."""
        layout = self._layout
        has_header = bool(layout.header.line)
        if setting := _fitting_setting(layout.syntax, text, self._widths, has_header=has_header):
            return f"it would fit with {setting}"
        if count < self._columns:
            return _other_separator(layout.syntax, text, self._widths) or if_short
        return layout.surplus_advice or _QUOTING_ADVICE


def check_some_record_fits(pieces: Iterable[Piece], layout: Layout, options: ReadOptions) -> None:
    """Raises where every record has another width than the header: then the file has another shape."""
    maker, given = RecordMaker(layout, options), options.model_fields_set
    judged = ((piece, record) for piece in pieces if (record := maker.record(piece)))
    misfits: list[tuple[Piece, list[str]]] = []
    is_header_in_doubt = False
    for piece, record in islice(judged, options.limit):
        if record.problem is None:
            return
        if piece.cells and len(piece.cells) not in layout.widths and len(misfits) < SAMPLE_ROWS:
            if not misfits and options.header and "header_offset" not in given:
                is_header_in_doubt = may_be_header(Row(piece.line, piece.cells))
            misfits.append((piece, piece.cells))
        # A late record that fits, such as a footer, does not settle which line is the header.
        if is_header_in_doubt and len(misfits) == SAMPLE_ROWS:
            break
    width, columns = usual_width(len(cells) for _, cells in misfits), len(layout.header.head.columns)
    # A single record may just be damaged.
    if len(misfits) < (1 if is_header_in_doubt and width > columns else 2):
        return
    if width < columns and "short_records" in given and not is_header_in_doubt:
        return
    example = next(piece for piece, cells in misfits if len(cells) == width)
    names = f"the header on line {layout.header.line} has" if options.header else "the list of `columns` has"
    message = (
        f"{names} {_count_fields(columns)}, but no record does "
        f"(line {example.line} has {width}); " + maker.remedy(example.text, width, _PADDING_ADVICE)
    )
    if is_header_in_doubt:
        first = misfits[0][0].line
        message += f"; if line {first} is the header, set `source.header_offset: {first - 1}`"
    raise ReadError(message)


def _count_fields(count: int) -> str:
    return "1 field" if count == 1 else f"{count} fields"


def _fitting_setting(syntax: Syntax, text: str, widths: Container[int], *, has_header: bool) -> str:
    """The setting of another dialect, in which this record has one of these widths. Empty if none does."""
    for setting, other in _other_dialects(syntax, text, has_header):
        marks = [mark for mark in (other.separator, other.quote, other.escape) if mark]
        if len(set(marks)) == len(marks) and len(other.split(text) or ()) in widths:
            return setting
    return ""


def _other_separator(syntax: Syntax, text: str, widths: Container[int]) -> str:
    """Padding would put a whole record with another separator into the first column."""
    if syntax.separator not in text:
        for mark in SEPARATORS:
            if mark in text and text.count(mark) + 1 in widths:
                return f"its separator is {mark!r}, but the header's is {syntax.separator!r}"
    return ""


def _quote_problem(syntax: Syntax, text: str, widths: Container[int]) -> str:
    ending = syntax.ending(text)
    if ending is Ending.ESCAPED:
        return "the record ends with the escape character"
    fault = "a quote is never closed" if ending is Ending.IN_QUOTES else "text follows a closing quote"
    if not syntax.escape and f"\\{syntax.quote}" in text:
        return f"{fault}; if a backslash escapes quotes, set {_BACKSLASH}"
    if not syntax.doublequote and syntax.quote * 2 in text:
        return f"{fault}; if two quotes stand for one, set `source.doublequote: true`"
    if text.count(syntax.separator) + 1 in widths:
        return f"{fault}; if quotes are plain text in this file, set {mark_setting('quotechar', '')}"
    return f"{fault}; a quote inside a quoted value is written twice"


def _other_dialects(syntax: Syntax, text: str, has_header: bool) -> Iterator[tuple[str, Syntax]]:
    # Another separator would not split the header.
    if not has_header and syntax.separator not in text:
        yield from (
            (mark_setting("separator", m), replace(syntax, separator=m)) for m in SEPARATORS if m in text
        )
    if syntax.quote and f" {syntax.quote}" in text:
        yield "`source.skipinitialspace: true`", replace(syntax, skip_spaces=True)
    if "\\" in text:
        yield _BACKSLASH, replace(syntax, escape="\\")
    if f"{syntax.separator}'" in syntax.separator + text:
        yield mark_setting("quotechar", "'"), replace(syntax, quote="'")
