"""Describes each column of each file: how full it is, its type, its range, and what is common in it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from loadstone.core.datatypes import TEXT, VARIANT, DataType, JsonKind, Kind
from loadstone.core.errors import JobError, StartError, listing
from loadstone.core.names import natural_order
from loadstone.engines.local import BINS, TypedColumn
from loadstone.quality.batches import Intake, LandedBatch, Row, examine
from loadstone.schema.guess import TypeCounts, guess_type
from loadstone.schema.model import SourceColumn


@dataclass(frozen=True, slots=True)
class Frequency:
    value: str
    count: int


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    name: str
    rows: int
    nulls: int
    distinct: int = 0
    completeness: float = 0.0
    uniqueness: float = 0.0
    dominant_type: str | None = None
    min: str | float | None = None
    max: str | float | None = None
    shortest: int | None = None
    longest: int | None = None
    formats: tuple[Frequency, ...] = ()
    values: tuple[Frequency, ...] = ()
    histogram: tuple[int, ...] = ()  # rows in equal steps from min to max


@dataclass
class FileProfile:
    file: str
    rows: int = 0
    malformed: int = 0  # rows that could not be split, and so are in no column
    error: str | None = None  # why the file could not be read
    warnings: list[str] = field(default_factory=list)
    columns: list[ColumnProfile] = field(default_factory=list)

    @property
    def completeness(self) -> float:
        return completeness([self])

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def percent(part: int, whole: int) -> float:
    """To two places, but 0 only for none and 100 only for all."""
    if part in (0, whole):
        return 100.0 if part else 0.0
    return min(max(round(100 * part / whole, 2), 0.01), 99.99)


def completeness(files: Sequence[FileProfile]) -> float:
    """The percent of all their cells that hold a value."""
    columns = [column for file in files for column in file.columns]
    cells = sum(column.rows for column in columns)
    return percent(cells - sum(column.nulls for column in columns), cells)


def least_complete_first(files: Sequence[FileProfile]) -> list[FileProfile]:
    return sorted(files, key=lambda file: (file.error is None, -file.malformed, file.completeness))


class Profiling:
    """Making one finds the files, or raises StartError."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self.files = intake.tables(intake.find())
        if not self.files:
            raise StartError(f"no data file matches {listing(intake.job.source.files)}")

    def run(self, advance: Callable[[], None] = lambda: None) -> list[FileProfile]:
        """By name. `advance` is called for each file."""
        results: list[FileProfile] = []
        for name, found in examine(self._intake, self.files, dict.fromkeys(self.files, ()), _profile):
            results.append(FileProfile(name, error=str(found)) if isinstance(found, JobError) else found)
            advance()
        return sorted(results, key=lambda result: natural_order(result.file))


def _profile(batch: LandedBatch) -> dict[int, FileProfile]:
    records = batch.read(batch.sql.records(), "file")
    batch.session.execute(batch.sql.count_values())
    measures = batch.read(batch.sql.measures(), "id")
    columns = {
        batch.column_id(number, position): column
        for number, file in batch.files.items()
        for position, column in enumerate(file.columns.values())
    }
    unmarked = [key for key in columns if not columns[key].has_marks]
    type_counts = batch.read(batch.sql.type_counts(unmarked), "name")
    types = {
        key: _dominant_type(column, type_counts.get(key), measures[key]["filled"])
        for key, column in columns.items()
        if key in measures
    }
    fractional = [key for key, datatype in types.items() if datatype.is_number and not datatype.is_integer]
    if guessed := [key for key in fractional if _is_untyped_text(columns[key])]:
        types |= dict.fromkeys(batch.read(batch.sql.twins(guessed, unmarked), "id"), TEXT)
    by_type: dict[DataType, dict[int, TypedColumn]] = defaultdict(dict)
    for key, datatype in types.items():
        ordered_as = TEXT if datatype == VARIANT else datatype
        by_type[ordered_as][key] = TypedColumn(ordered_as, columns[key].has_marks)
    for datatype, alike in by_type.items():
        for key, row in batch.read(batch.sql.ranges(datatype, alike), "id").items():
            measures[key] |= row

    profiles = {}
    for number, file in batch.files.items():
        profile = profiles[number] = FileProfile(file.name, warnings=list(file.warnings))
        if counted := records.get(number):
            profile.rows, profile.malformed = counted["records"], counted["count"]
            if profile.malformed:
                profile.warnings.append(
                    f"first malformed row, line {counted['lines'][0]}: {counted['problem']}"
                )
        rows = profile.rows - profile.malformed
        for position, column in enumerate(file.columns.values()):
            key = batch.column_id(number, position)
            profile.columns.append(
                _column_profile(column.header, rows, types[key], measures[key])
                if key in types
                else ColumnProfile(column.header, rows, nulls=rows)
            )
    return profiles


def _is_untyped_text(column: SourceColumn) -> bool:
    return (column.type is None or column.type.is_text) and column.kinds != {JsonKind.NUMBER}


def _dominant_type(column: SourceColumn, row: Row | None, filled: int) -> DataType:
    """The file's own type, or the one that a load would guess from the values of the commonest family."""
    if column.type and not column.type.is_text:
        return column.type
    counts = TypeCounts(*list(row.values())[1:]) if row else TypeCounts()
    families = (counts.boolean_words, counts.doubles, counts.timestamptzs)
    commonest = max(families)
    if commonest <= filled - sum(families):
        return TEXT
    words, numbers, moments = (count if count == commonest else 0 for count in families)
    if not moments:
        counts = replace(counts, dates=0, timestamps=0, timestamptzs=0)
    return guess_type(replace(counts, values=commonest, boolean_words=words, doubles=numbers), column.kinds)


def _column_profile(name: str, rows: int, datatype: DataType, measures: Row) -> ColumnProfile:
    def frequencies(key: str) -> tuple[Frequency, ...]:
        return tuple(Frequency(entry["text"], -entry["fewer"]) for entry in measures[key])

    def bound(text: str | None) -> str | float | None:
        """A decimal stays text, as JSON readers would round it."""
        if text is None or not (datatype.is_integer or datatype.kind is Kind.DOUBLE):
            return text
        return int(text) if datatype.is_integer else float(text)

    bins = dict(measures["bins"] or ())
    return ColumnProfile(
        name=name,
        rows=rows,
        nulls=rows - measures["filled"],
        distinct=measures["distinct"],
        completeness=percent(measures["filled"], rows),
        uniqueness=percent(measures["distinct"], rows),
        dominant_type=str(datatype),
        min=bound(measures["min"]),
        max=bound(measures["max"]),
        shortest=measures["shortest"],
        longest=measures["longest"],
        formats=frequencies("formats"),
        values=frequencies("values"),
        histogram=tuple(bins.get(at, 0) for at in range(BINS)) if bins else (),
    )
