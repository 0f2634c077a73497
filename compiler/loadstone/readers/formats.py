"""The file formats, and the reader for a file. A new format is one more entry in `FORMATS`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from loadstone.core.errors import ReadError, listing
from loadstone.core.globbing import Search
from loadstone.model.reading import FileFormat, ReadOptions
from loadstone.readers.base import Reader
from loadstone.readers.streams import Content

_UNDECODED = re.compile("[\\udc80-\\udcff]")  # how Python holds the bytes of such a name
_PACKED = re.compile(r"\.(gz|bz2|zst)$", re.IGNORECASE)
_ARCHIVE = "zip"
# What comes with the data in an archive. With `format` set, all its other files are read.
_NO_DATA = {
    *("pdf", "doc", "docx", "rtf", "md", "htm", "html", "png", "jpg", "jpeg", "gif", "xsd"),
    *("md5", "sha1", "sha256", "sha512", "sig", "ctl", "done", "ok"),
}


class Format(NamedTuple):
    reader: str  # by name, so that reading a CSV file does not import openpyxl
    extensions: tuple[str, ...]
    has_nulls: bool = False  # of its own, so an empty text stays one
    has_typed_dates: bool = False  # in cells, which land as ISO text whatever `format` says
    has_lines: bool = True  # or rows, of which the last may be a footer

    @property
    def reader_class(self) -> type[Reader]:
        module, _, name = self.reader.rpartition(".")
        reader: type[Reader] = getattr(import_module(f"loadstone.readers.{module}"), name)
        return reader


FORMATS: dict[FileFormat, Format] = {
    "csv": Format("csv.reader.CsvReader", ("csv", "tsv", "txt")),
    "fixed": Format("fixed.FixedReader", ()),
    "xlsx": Format("xlsx.reader.XlsxReader", ("xlsx", "xlsm"), has_typed_dates=True),
    "xls": Format("xlsx.reader.XlsxReader", ("xls",), has_typed_dates=True),
    "json": Format("json.reader.JsonReader", ("json", "geojson"), has_nulls=True, has_lines=False),
    "jsonl": Format("json.reader.JsonLinesReader", ("jsonl", "ndjson"), has_nulls=True),
    "xml": Format("xml.reader.XmlReader", ("xml",), has_lines=False),
    "parquet": Format("parquet.reader.ParquetReader", ("parquet",), has_nulls=True, has_lines=False),
}
_BY_EXTENSION = {ending: name for name, each in FORMATS.items() for ending in each.extensions}


def format_name(path: Content, options: ReadOptions) -> FileFormat | None:
    return options.format or _BY_EXTENSION.get(extension(path))


def format_of(path: Content, options: ReadOptions) -> Format | None:
    return FORMATS[name] if (name := format_name(path, options)) else None


def has_typed_dates(names: Iterable[str], options: ReadOptions) -> bool:
    """Whether the files that these patterns name do, as far as that shows. An open file's reader knows."""
    paths = [*map(Path, names)]
    if options.worksheet is not None and any(extension(path) == _ARCHIVE for path in paths):
        return True
    return any(each.has_typed_dates for path in paths if (each := format_of(path, options)))


class Member(NamedTuple):
    """One table of a file."""

    name: str  # inside the file, with forward slashes; empty where the file is read as a whole
    open: Callable[[Sequence[str]], Reader]  # takes the columns of a table that has no header


def members_of(path: Path, options: ReadOptions, scratch: Callable[[], Path]) -> list[Member]:
    """One at least, in the order of loading. `scratch` gives a folder that lasts as long as their readers."""
    _check_name(path)
    members = _in_archive(path, options, scratch) if extension(path) == _ARCHIVE else _tables(path, options)
    if repeated := [name for name, count in Counter(member.name for member in members).items() if count > 1]:
        raise ReadError(
            f"it holds the table `{repeated[0]}` twice, and nothing tells which counts; rename one"
        )
    return members


def _in_archive(path: Path, options: ReadOptions, scratch: Callable[[], Path]) -> list[Member]:
    from loadstone.readers.archive import zip_members

    files = zip_members(path, scratch)
    if options.format == "xlsx" and any(file.name == "[Content_Types].xml" for file in files):
        return _tables(path, options)  # A workbook is a zip archive too.
    members = []
    for file in files:
        if not (extension(file) not in _NO_DATA if options.format else is_data_file(file)):
            continue
        try:
            if extension(file) == _ARCHIVE:
                raise ReadError("a zip archive inside another is not read; unpack the outer one first")
            tables = _tables(file, options)
        except ReadError as error:
            tables = [unreadable(error)]
        members += [Member(f"{file.name}/{name}" if name else file.name, opener) for name, opener in tables]
    if not members:
        held = f", only {listing(file.name for file in files)}" if files else ""
        advice = "; to read other extensions, set `source.format`" if files and not options.format else ""
        raise ReadError(f"the zip archive holds no data file{held}{advice}")
    return members


def _tables(content: Content, options: ReadOptions) -> list[Member]:
    return [*starmap(Member, _reader_class(content, options).tables(content, options))]


def unreadable(error: ReadError) -> Member:
    """Stands for a file whose tables cannot be listed."""

    def refuse(_names: Sequence[str]) -> Reader:
        raise error

    return Member("", refuse)


def open_reader(path: Path, options: ReadOptions, names: Sequence[str] = ()) -> Reader:
    """For a file of one table. `names` are its columns, if it has no header."""
    _check_name(path)
    return _reader_class(path, options)(path, options, names)


def _check_name(path: Path) -> None:
    if _UNDECODED.search(str(path)):
        raise ReadError("its name is not valid UTF-8, so no warehouse can record it; rename it")


def _reader_class(content: Content, options: ReadOptions) -> type[Reader]:
    file_format = format_of(content, options)
    if file_format is None:
        raise ReadError(
            f"the file's name does not tell its format; set `source.format` to one of {listing(FORMATS)}"
        )
    if options.footer and not file_format.has_lines:
        raise ReadError(
            f"`source.footer` does not apply to {format_name(content, options)}, "
            "whose records are not lines; remove it"
        )
    return file_format.reader_class


def is_data_file(path: Content) -> bool:
    return (ending := extension(path)) in _BY_EXTENSION or ending == _ARCHIVE


def extension(path: Content) -> str:
    """In lower case, with no dot, and from before any `.gz`, `.bz2` or `.zst`."""
    _, dot, ending = _unpacked_name(path).lower().rpartition(".")
    return ending if dot else ""


def stem(path: Path) -> str:
    return Path(_unpacked_name(path)).stem


def _unpacked_name(path: Content) -> str:
    return _PACKED.sub("", path.name.rpartition("/")[2])


def data_search(root: Path, *, lists_folders: bool = True) -> Search:
    return Search(root, lambda name: is_data_file(Path(name)), lists_folders=lists_folders)
