"""What every reader gives: a file's columns, its records as text, and perhaps a native scan."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from loadstone.core.advice import SourceAdvice, any_setting
from loadstone.core.datatypes import VARIANT, DataType, JsonKind
from loadstone.core.errors import ReadError
from loadstone.model.reading import ReadOptions
from loadstone.readers.streams import Content, Encoding, find_encoding

MAX_RECORD_BYTES = 16 * 1024 * 1024
MAX_COLUMNS = 4000
MAX_NESTING = 100

# DuckDB passes a JSON fraction through a double, but keeps a whole number of over 20 digits as written. So a
# copy made for scanning may have these digits in place of each point, in strings too, which the scan undoes.
# Only their first digit is a 9, so one cannot be found overlapping another.
NUMBER_GUARD = "90123456780123456780"
NUMBER_GUARDS = (("0.", f"{NUMBER_GUARD}0"), (".", f"{NUMBER_GUARD}1"))


@dataclass(frozen=True)
class FileColumn:
    name: str  # as the file spells it; may be empty or repeated
    type: DataType | None = None  # where the file states it: Parquet's types, and `variant` for nested values
    kinds: frozenset[JsonKind] = frozenset()  # the kinds of JSON value seen, where the format has kinds
    scale: int | None = None  # of a decimal that is too wide for any `type`


@dataclass(frozen=True)
class Head:
    columns: tuple[FileColumn, ...]
    warnings: tuple[str, ...] = ()


class Record(NamedTuple):
    """One value for each column, trimmed and with NULLs found; a `variant` value is JSON text.

    A record that could not be split has no values, but its `raw` text and the `problem`.
    """

    line: int
    values: Sequence[str | None]
    raw: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class CsvScan:
    """Options for DuckDB's `read_csv` over UTF-8 text. Files with equal options share one scan."""

    width: int  # fields on each line: more than the columns where every line ends with separators
    separator: str
    quote: str  # empty: fields are never quoted
    skip: int  # physical lines before the first record
    trim: bool
    null_values: tuple[str, ...]


@dataclass(frozen=True)
class ParquetScan:
    """Options for DuckDB's `read_parquet`, which casts every file of a scan to the types of the first."""

    null_values: tuple[str, ...]
    types: tuple[str, ...]  # DuckDB's own, so that only files that need no cast share a scan
    texts: tuple[str, ...]  # the SQL that gives each column as text


@dataclass(frozen=True)
class JsonLinesScan:
    """Options for DuckDB's `read_json`. A row of only NULLs stands for a blank or damaged line."""

    keys: tuple[str, ...]  # of each column, as the scanned file spells it
    nested: tuple[bool, ...]  # for each column, whether its values are JSON text
    guarded: bool  # whether the file has `NUMBER_GUARDS` in it


@dataclass(frozen=True)
class Survey:
    """A file that the engine can scan itself, at one row for each line.

    Where some lines are damaged, `path` is a copy in which each of them is a blank row, and `records` holds
    what Python read from them.
    """

    scan: CsvScan | JsonLinesScan | ParquetScan
    path: Path
    first_line: int
    rows: int  # the scan must yield exactly this many rows, blank ones included
    records: Iterable[Record] = ()
    spaced: frozenset[int] = frozenset()  # the fields of a CSV file, from 0, in which a space occurs


class Extent(NamedTuple):
    """The columns that hold values, as the bounds of a slice."""

    left: int
    right: int

    @property
    def width(self) -> int:
        return self.right - self.left


class ExpectedColumns(NamedTuple):
    """What the job knows of its columns. It settles what a file alone leaves open."""

    headers: frozenset[str] = frozenset()  # in normal form
    listed: int = 0  # without a header: how many columns the job lists
    saved: int = 0  # and how many its schema file or ledger has
    leftmost: Extent | None = None  # among the run's files with no header; of several, the widest
    # Where one element does not show itself to be a list: the keys that lead to each array that the job
    # expects, and whether an earlier run has seen it.
    arrays: Mapping[tuple[str, ...], bool] = MappingProxyType({})

    variants: frozenset[str] = frozenset()  # nested in other files, so a text there is a JSON string
    compares_variants: bool = False  # as text, so each must be spelled as it is written

    @property
    def width(self) -> int:
        return max(self.listed, self.saved)


# Takes the columns of a table that has no header.
Opener = Callable[[Sequence[str]], "Reader"]


class Reader(ABC):
    """Reads one file. Each method raises `ReadError` where the file as a whole cannot be read."""

    has_typed_dates = False  # in cells, which land as ISO text whatever `format` says

    def __init__(self, path: Content, options: ReadOptions, names: Sequence[str] = ()) -> None:
        """`names` are the columns of a file that has no header."""
        self.path = path
        self.options = options
        self.names = tuple(names)
        self.expected = ExpectedColumns(listed=len(names))  # may be replaced before the head is read

    @classmethod
    def tables(cls, path: Content, options: ReadOptions) -> list[tuple[str, Opener]]:
        """Those to read, each with its name in the file. That is empty where the file is read as a whole."""
        return [("", partial(cls, path, options))]

    @cached_property
    def encoding(self) -> Encoding:
        """For a format that is text."""
        return find_encoding(self.path, self.options.encoding)

    @cached_property
    def footer(self) -> Sequence[str]:
        """The text of each of the lines that the `footer` key leaves out, in the file's order."""
        return ()

    @property
    def head_limit(self) -> int | None:
        """For a format whose records show its columns: even a limit of 0 needs one of them."""
        return None if self.options.limit is None else self.options.limit or 1

    @property
    def extent(self) -> Extent | None:
        """For a table with no header, whose columns go by position."""
        return None

    @property
    @abstractmethod
    def head(self) -> Head: ...

    @staticmethod
    def allows_scan(options: ReadOptions) -> bool:
        """As far as a job's keys tell. The file itself may still rule one out."""
        return options.limit is None

    @abstractmethod
    def records(self) -> Iterator[Record]:
        """Streams every record from the start, up to `limit`. Blank rows are not records."""

    @property
    def has_scan(self) -> bool:
        """Whether the engine may read this format itself."""
        return type(self).survey is not Reader.survey

    def survey(self, scratch: Path) -> Survey | None:
        """How to scan the file natively, or None where only `records` is right. May write below `scratch`."""
        return None

    def survey_closely(self, scratch: Path) -> Survey | None:
        """A slower survey, for a file whose scan has failed."""
        return None


class DocumentReader(Reader):
    """For a format in which a column may be nested in one file, and only text in another."""

    @property
    @abstractmethod
    def _own_head(self) -> Head:
        """What this file alone shows."""

    @property
    def head(self) -> Head:
        head, variants = self._own_head, self._variants
        columns = (replace(each, type=VARIANT) if each.name in variants else each for each in head.columns)
        return replace(head, columns=tuple(columns)) if variants else head

    @property
    def _variants(self) -> frozenset[str]:
        """Beyond those that the file itself shows."""
        texts = (each.name for each in self._own_head.columns if not each.type and self._has_text(each))
        return self.expected.variants and self.expected.variants.intersection(texts)

    def _has_text(self, column: FileColumn) -> bool:
        return True


@dataclass(frozen=True)
class DataFile:
    """One of a run's files."""

    number: int
    name: str
    reader: Reader
    columns: Mapping[str, FileColumn]  # by source column name, in the file's order
    from_path: Mapping[str, str | None] = field(
        default_factory=dict
    )  # further source columns, with their value
    delivered_as: str | None = None  # the name that its rows carry, where it has moved since


class TooLongError(ReadError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} is too long; the limit is {MAX_RECORD_BYTES >> 20} MiB a record")


class TooDeepError(ReadError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} is nested too deeply; the limit is {MAX_NESTING} levels of nesting")


def is_too_long(text: str) -> bool:
    # UTF-8 takes at most four bytes a character, so shorter texts need no measuring.
    return len(text) > MAX_RECORD_BYTES // 4 and len(text.encode(errors="replace")) > MAX_RECORD_BYTES


def check_column_count(count: int) -> None:
    if count > MAX_COLUMNS:
        raise ReadError(f"the file has {count:,} columns; the limit is {MAX_COLUMNS:,} columns")


def one_record_warnings(whole: str, holder: str, paths: Sequence[str]) -> tuple[str, ...]:
    """For a file that is one record, but holds what could be records at these paths."""
    advice = f"for a row for each element of {holder}, set {any_setting('source.records', paths)}"
    warning = SourceAdvice(f"the {whole} is read as one record; {advice}")
    return (warning.naming("records", paths[0], confirms=False),) if paths else ()
