"""The keys of a source that say how a file becomes records."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, PlainSerializer, PlainValidator, WithJsonSchema

from loadstone.model.fields import (
    BROKEN,
    SCALAR,
    Choice,
    Count,
    Flag,
    Many,
    Model,
    Positive,
    ShapeError,
    Text,
    as_list,
    as_text,
    option,
)

FileFormat = Literal["csv", "fixed", "xlsx", "xls", "json", "jsonl", "xml", "parquet"]
OptionalMark = Annotated[Text | None, AfterValidator(lambda mark: mark or None)]


def _separator(text: str) -> str:
    """A tab is hard to type, and a shell or single quotes leave it escaped."""
    return "\t" if text.lower() in ("tab", "\\t") else text


def _line_end(text: str) -> str:
    return text.replace("\\r", "\r").replace("\\n", "\n")


def _entry(value: Any) -> str:
    """A mistake inside a list is reported where it arose, so any valid entry can stand for it."""
    return "1" if value is BROKEN else as_text(value)


def _worksheets(value: Any) -> str | tuple[str, ...]:
    """A list of one is that one, so both spellings are the same job."""
    names = tuple(dict.fromkeys(map(_entry, as_list(value))))
    if not names:
        raise ShapeError("is an empty list", 'name the sheets, or write "*" for all')
    return names if names[1:] else names[0]


def _widths(value: Any) -> tuple[int | tuple[str, int], ...]:
    """Named ones become pairs, as their order counts and a mapping's is lost in comparing and storing."""
    fix = "write it as in `widths: {id: 3, name: 20}`, or with no names as in `widths: [3, 20]`"
    entries = [*value.items()] if isinstance(value, Mapping) else as_list(value)
    is_named = all(isinstance(entry, list | tuple) and len(entry) == 2 for entry in entries)
    pairs = entries if is_named else [("", entry) for entry in entries]
    if not pairs or any(isinstance(width, Mapping | list | tuple | None) for _, width in pairs):
        raise ShapeError("must give a width for each field", fix)
    fields = [(as_text(name).strip(), _entry(width).strip()) for name, width in pairs]
    for name, width in fields:
        if not re.fullmatch("0*[1-9][0-9]{0,6}", width):
            raise ShapeError(f"has `{width}`, but a width is a number of characters, from 1", fix)
        if is_named and not name:
            raise ShapeError("has a field with no name among those with one", fix)
    return tuple((name, int(width)) if is_named else int(width) for name, width in fields)


_Worksheets = Annotated[
    str | tuple[str, ...],
    PlainValidator(_worksheets),
    PlainSerializer(lambda value: value),
    WithJsonSchema({"anyOf": [SCALAR, {"type": "array", "items": SCALAR}]}),
]
_WIDTH = {"type": ["integer", "string"]}
_Widths = Annotated[
    tuple[int | tuple[str, int], ...],
    PlainValidator(_widths),
    PlainSerializer(lambda value: value),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "object", "additionalProperties": _WIDTH},
                {"type": "array", "items": _WIDTH},
                _WIDTH,
            ]
        }
    ),
]


class ReadOptions(Model):
    """How a file becomes records."""

    format: Choice[FileFormat] | None = option(
        None, "The file format. By default it comes from the extension."
    )
    encoding: Text | None = option(
        None, "The text encoding. By default it is detected among the UTF forms and Windows-1252."
    )
    separator: Annotated[Text, AfterValidator(_separator)] | None = option(
        None, "One character between fields, or `tab`. By default it is detected from the header."
    )
    quotechar: OptionalMark = option('"', "The character that quotes a field, or null for none.")
    escapechar: OptionalMark = option(None, "The character that escapes the next one.")
    doublequote: Flag = option(True, "Whether two quotes inside a quoted field stand for one.")
    skipinitialspace: Flag = option(False, "Whether spaces after a separator are ignored.")
    lineterminator: Annotated[Text, AfterValidator(_line_end)] | None = option(
        None, "What ends a record. By default LF, CRLF and CR all do."
    )
    widths: _Widths | None = option(
        None, "The fields of fixed-width text, in order, each with its number of characters."
    )
    header: Flag = option(True, "Whether a line holds the column names.")
    header_offset: Count = option(0, "Lines before the header.")
    offset: Count = option(0, "Lines between the header and the data.")
    footer: Count = option(0, "Lines at the end that are not records. Blank ones do not count.")
    limit: Count | None = option(None, "The most records to read from a file.")
    unnamed_fields: Choice[Literal["first", "last"]] | None = option(
        None, "Where the fields are that a CSV header does not name: `first` or `last`."
    )
    short_records: Choice[Literal["reject", "pad"]] = option(
        "reject", "`pad` fills the missing last fields of a line with NULL. Default: `reject`."
    )
    worksheet: _Worksheets | None = option(None, "The sheets to read, by name or glob. By default the first.")
    merged_cells: Choice[Literal["keep", "fill"]] | None = option(
        None, "`fill` repeats a merged cell's value in all its cells; `keep` leaves them empty."
    )
    records: Text | None = option(
        None, "The dotted path to the JSON array or XML element that holds the records."
    )
    trim: Flag = option(True, "Whether spaces around each field are dropped.")
    null_values: Many[Text] | None = option(None, "Texts that mean NULL. By default only the empty text.")
    decimal: Text = option(".", "The decimal mark in numbers.")
    thousands: OptionalMark = option(None, "The mark between groups of digits in numbers.")
    extract_chunk_size: Positive | None = option(None, "The most records held at once. It changes no result.")

    @property
    def named_widths(self) -> list[tuple[str, int]]:
        """Each of `widths` with its name, which is empty in a plain list."""
        return [("", each) if isinstance(each, int) else each for each in self.widths or ()]
