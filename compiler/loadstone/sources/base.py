"""A job's source, as planning sees it: its columns, and samples of their values."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Self

from loadstone.core.datatypes import TEXT, VARIANT, DataType
from loadstone.core.errors import JobError
from loadstone.core.names import TableName
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.saved import SavedColumn
from loadstone.schema.guess import Sample
from loadstone.schema.matching import HeaderMatcher
from loadstone.schema.model import SourceColumn, TableColumn
from loadstone.sql.landing import Relation, sample_rows


class SourceFacts(ABC):
    columns: Mapping[str, SourceColumn]
    relations: Sequence[Relation] = ()
    has_typed_dates = False

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = tuple(names)  # of the files
        self.failures: dict[str, str] = {}  # why a file cannot be loaded
        self.warnings: list[str] = []

    def samples(self, names: Sequence[str], late: Collection[str] = ()) -> dict[str, Sample]:
        """Values to guess each column's type from. Those of `late` columns may be anywhere in a file."""
        return {name: Sample() for name in names}

    @abstractmethod
    def documents(self, names: Sequence[str], records: int) -> dict[str, list[str]]:
        """The values of these variant columns in the first records."""

    def all_documents(self, name: str) -> Iterator[str]:
        """Every value of a variant column, where the source can be read through."""
        return iter(())


def stack(parts: Sequence[tuple[str, Sequence[SourceColumn]]]) -> dict[str, SourceColumn]:
    """The columns of several files or tables, each given with its name, matched by column name."""
    stacked: dict[str, SourceColumn] = {}
    # Many files share one header, and so one sequence of columns.
    distinct = {id(columns): columns for _, columns in parts}
    for columns in distinct.values():
        for column in columns:
            first = stacked.setdefault(column.name, column)
            if first is not column:
                kinds = first.kinds | column.kinds
                stacked[column.name] = replace(first, type=_common_type(first.type, column.type), kinds=kinds)
    names = {key: {column.name for column in columns} for key, columns in distinct.items()}
    return {
        name: replace(
            column, lacked_by=tuple(part for part, columns in parts if name not in names[id(columns)])
        )
        for name, column in stacked.items()
    }


def _common_type(one: DataType | None, other: DataType | None) -> DataType | None:
    if one is None or other is None or VARIANT in (one, other):
        return VARIANT if VARIANT in (one, other) else one or other
    return one if one.holds(other) else other if other.holds(one) else TEXT


class TableSource(SourceFacts):
    """Tables, or a query. With no session there is nothing to sample, and the schema file must do."""

    def __init__(
        self,
        job: Job,
        described: Sequence[tuple[TableName | None, Sequence[TableColumn]]],
        known: Sequence[SavedColumn],
        session: Session | None,
    ) -> None:
        super().__init__()
        self._job = job
        self._session = session
        self._has_known_paths = any(len(column.path) > 1 for column in known)
        matcher = HeaderMatcher(known)
        self.relations = self._sampled = [
            Relation(
                table, dict(zip(matcher.match([column.name for column in columns]), columns, strict=True))
            )
            for table, columns in described
        ]
        self.columns = stack(
            [
                (
                    str(relation.table or "the query"),
                    [
                        SourceColumn(name, matcher.header_of(name), column.type)
                        for name, column in relation.columns.items()
                    ],
                )
                for relation in self.relations
            ]
        )

    def moved_to(self, tables: Sequence[TableName]) -> Self:
        """The same source, under these names on another engine. Samples still come from where it is."""
        self.relations = [
            Relation(table, {name: column.on_any_engine() for name, column in relation.columns.items()})
            for table, relation in zip_longest(tables, self._sampled)
        ]
        return self

    def documents(self, names: Sequence[str], records: int) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in names}
        if self._session is None:
            if names and not self._has_known_paths:
                raise unknown_source(self._job, "the paths inside its variant columns")
            return found
        expressions = self._session.dialect.expressions(self._job.place())
        for relation in self._sampled:
            if records > 0 and (present := [name for name in names if name in relation.columns]):
                rows = self._session.read(
                    sample_rows(relation, self._job, present, records, expressions)
                ).rows
                records -= len(rows)
                for row in rows:
                    for name, text in zip(present, row.values(), strict=True):
                        found[name] += [] if text is None else [text]
        return found


def unknown_source(job: Job, what: str) -> JobError:
    return JobError(
        f"compiling needs {what}. Run `loadstone infer {job.name}` where the source is at hand, "
        f"and commit schemas/{job.name}.yml"
    )
