"""Chooses the reader for a file."""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from loadstone.core.errors import ReadError, listing
from loadstone.core.globbing import Search
from loadstone.model.job import FileFormat, ReadOptions
from loadstone.readers.base import Reader

_UNDECODED = re.compile("[\\udc80-\\udcff]")  # how Python holds the bytes of such a name
_FORMATS: dict[str, FileFormat] = {
    "csv": "csv",
    "tsv": "csv",
    "txt": "csv",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
    "json": "json",
    "geojson": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "xml": "xml",
    "parquet": "parquet",
}
# By name, so that reading a CSV file does not import openpyxl.
_READERS: dict[FileFormat, tuple[str, str]] = {
    "csv": ("csv.reader", "CsvReader"),
    "xlsx": ("xlsx.reader", "XlsxReader"),
    "json": ("json.document", "JsonReader"),
    "jsonl": ("json.lines", "JsonLinesReader"),
    "xml": ("xml.reader", "XmlReader"),
    "parquet": ("parquet.reader", "ParquetReader"),
}


def open_reader(path: Path, options: ReadOptions, names: Sequence[str] = ()) -> Reader:
    """`names` are the columns of a file that has no header."""
    if _UNDECODED.search(str(path)):
        raise ReadError("its name is not valid UTF-8, so no warehouse can record it; rename it")
    file_format = options.format or _FORMATS.get(extension(path))
    if file_format is None:
        raise ReadError(
            f"the file's name does not tell its format; set `source.format` to one of {listing(_READERS)}"
        )
    module, name = _READERS[file_format]
    reader: type[Reader] = getattr(import_module(f"loadstone.readers.{module}"), name)
    return reader(path, options, names)


def is_data_file(path: Path) -> bool:
    return extension(path) in _FORMATS


def extension(path: Path) -> str:
    """In lower case, with no dot, and from before any `.gz`."""
    _, dot, ending = path.name.lower().removesuffix(".gz").rpartition(".")
    return ending if dot else ""


def data_search(root: Path, *, lists_folders: bool = True) -> Search:
    return Search(root, lambda name: is_data_file(Path(name)), lists_folders=lists_folders)
