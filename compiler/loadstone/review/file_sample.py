"""Picks the records of a job's files that the old job and the new are both to judge."""

import math
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile
from random import Random

from loadstone.core.errors import ReadError
from loadstone.readers.base import DataFile, Head, Reader, Record
from loadstone.readers.streams import size_of
from loadstone.review.judging import MOST_CELLS, RECORDS_A_LINE
from loadstone.sources.base import Source

_MOST_FILES = 200
READ_FOR_EACH_SAMPLED = 10  # so many records are read, at most, for each that is judged
_FEWEST_FROM_A_FILE = 20
_MOST_CHARACTERS = 50_000_000


def spread(names: Sequence[str], rows: int | None = None) -> list[str]:
    """Files at even steps from the first to the last, few enough to give each its share of so many rows."""
    most = _MOST_FILES if rows is None else max(2, min(_MOST_FILES, rows // _FEWEST_FROM_A_FILE))
    if len(names) <= most:
        return list(names)
    return [names[step * (len(names) - 1) // (most - 1)] for step in range(most)]


def fair_shares(sizes: Sequence[int], total: int) -> list[int]:
    """Equal parts, and what a small one cannot use goes to the others. Each that has any gets one."""
    shares = [0] * len(sizes)
    for left, position in zip(
        range(len(sizes), 0, -1), sorted(range(len(sizes)), key=sizes.__getitem__), strict=True
    ):
        shares[position] = min(sizes[position], max(1, total // left))
        total -= shares[position]
    return shares


class FileSample:
    """A record is known by its line, so it is the same one under other reading options."""

    def __init__(self, sources: Sequence[Source], rows: int) -> None:
        by_name: dict[str, list[DataFile]] = {}
        for file in (file for source in sources for file in source.files):
            readings = by_name.setdefault(file.name, [])
            if not any(_reads_alike(file.reader, other.reader) for other in readings):
                readings.append(file)
        self._sources, self._readings = sources, by_name
        widest = max((len(file.columns) for source in sources for file in source.files), default=1)
        self.most = max(1, min(rows, MOST_CELLS // max(1, widest)))
        self._cut: set[str] = set()  # the files that are not read to their end
        self._characters = self._measured = 0
        self._records: dict[str, Sequence[int]] = {}
        left = self.most * READ_FOR_EACH_SAMPLED
        # The smallest first, so that what they leave is for the larger ones.
        for done, name in enumerate(sorted(by_name, key=lambda name: _size(by_name[name][0]))):
            self._records[name] = self._survey(by_name[name], max(1, left // (len(by_name) - done)))
            left -= len(self._records[name])
        self.is_cut = bool(self._cut)
        self.records = sum(map(len, self._records.values()))
        self.most = max(1, min(self.most, _MOST_CHARACTERS * self._measured // max(1, self._characters)))

    def _survey(self, readings: Sequence[DataFile], most: int) -> Sequence[int]:
        found: set[int] = set()
        for file in readings:
            room = _MOST_CHARACTERS * READ_FOR_EACH_SAMPLED
            with suppress(ReadError):  # Landing it gives the cause.
                for count, (number, record) in enumerate(islice(_numbered(file.reader), most + 1)):
                    found.add(number)
                    if count % 64 == 0:
                        size = sum(map(len, filter(None, (*record.values, record.raw))))
                        self._characters, self._measured = self._characters + size, self._measured + 1
                        if (room := room - size * min(64, count)) < 0:
                            most = min(most, count)
                            break
        if len(found) > most:
            self._cut.add(readings[0].name)
        return array("q", sorted(found)[:most])

    def narrowed(self, rows: int) -> list[Source]:
        """Each source with so many records: picked at random, but the same each time."""
        shares = fair_shares([*map(len, self._records.values())], rows)
        readers: dict[str, list[_SampledReader]] = {}
        for (name, records), share in zip(self._records.items(), shares, strict=True):
            picked = frozenset(Random(0).sample(records, share))
            readers[name] = [
                _SampledReader(file.reader, picked, reads_on=name not in self._cut)
                for file in self._readings[name]
            ]

        def sampled(file: DataFile) -> DataFile:
            reader = next(each for each in readers[file.name] if _reads_alike(file.reader, each))
            return replace(file, reader=reader)

        narrow = [*map(copy, self._sources)]
        partial = {
            name for (name, own), share in zip(self._records.items(), shares, strict=True) if share < len(own)
        }
        for source in narrow:
            source.sampled = partial | self._cut
            source.failures, source.files = dict(source.failures), [*map(sampled, source.files)]
        return narrow


class _SampledReader(Reader):
    """Keeps its records, as both jobs mostly read a file alike."""

    def __init__(self, whole: Reader, picked: frozenset[int], *, reads_on: bool) -> None:
        """`reads_on` goes to the file's end, where it may turn out to be broken."""
        super().__init__(whole.path, whole.options, whole.names)
        self.expected, self.has_typed_dates = whole.expected, whole.has_typed_dates
        self._whole = whole
        self._picked = picked
        self._last = math.inf if reads_on else max(picked, default=0)

    @property
    def head(self) -> Head:
        return self._whole.head

    @cached_property
    def footer(self) -> Sequence[str]:
        return self._whole.footer

    def records(self) -> Iterator[Record]:
        return iter(self._kept)

    @cached_property
    def _kept(self) -> list[Record]:
        numbered = takewhile(lambda pair: pair[0] <= self._last, _numbered(self._whole))
        return [record._replace(line=number) for number, record in numbered if number in self._picked]


def _numbered(reader: Reader) -> Iterator[tuple[int, Record]]:
    """Each with a number of its own, which holds its line."""
    number = 0
    for record in reader.records():
        number = max(number + 1, record.line * RECORDS_A_LINE)
        yield number, record


def _reads_alike(one: Reader, other: Reader) -> bool:
    return (one.options, one.names, one.expected) == (other.options, other.names, other.expected)


def _size(file: DataFile) -> int:
    return size_of(file.reader.path)
