"""What the values in a run's rejects are, so that a replay can tell whether they are enough."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from loadstone.core.datatypes import VARIANT, JsonKind, parse_type
from loadstone.model.job import Job, Rule
from loadstone.model.reading import ReadOptions
from loadstone.model.saved import SavedColumn
from loadstone.plan.model import Plan
from loadstone.readers.base import FileColumn
from loadstone.schema.matching import is_whole_column, listed_name
from loadstone.schema.model import EffectiveColumn, SourceColumn

_READ_LATER = ("decimal", "thousands", "extract_chunk_size")  # They change no text that lands.


@dataclass(frozen=True)
class Kept:
    """A column of the reject table that holds what was read, and nothing computed."""

    source: str  # the source column's name
    header: str
    type: str | None = None  # the source's own
    kinds: Sequence[str] = ()
    part_as: str | None = None  # for a part of that column's value, such as a leaf: the type it was to have
    is_from_path: bool = False

    @classmethod
    def of(cls, column: EffectiveColumn, read: SourceColumn) -> "Kept":
        if column.field and column.field.is_nested:
            # With both kinds, its text has no marks, and "007" does not pass for a number.
            own, kinds = str(VARIANT) if column.type == VARIANT else None, [JsonKind.NUMBER, JsonKind.TEXT]
            return cls(read.name, read.header, own, kinds, str(column.type))
        own = str(read.type) if read.type else None
        return cls(read.name, read.header, own, sorted(read.kinds), is_from_path=read.is_from_path)

    def as_read(self, name: str) -> FileColumn:
        return FileColumn(
            name, parse_type(self.type) if self.type else None, frozenset(map(JsonKind, self.kinds))
        )


@dataclass(frozen=True)
class RejectLayout:
    columns: Mapping[str, Kept]
    is_raw: bool  # no rule has rewritten a value, and each record gave one row
    mapping: str | None = None  # a digest of what led from a record to these values
    reading: str | None = None  # and of how a file became records
    multiplies: bool = False  # a record's other rows may be loaded
    unread: Sequence[str] = ()  # the source columns that it does not have whole
    lacked: Sequence[tuple[Sequence[str], Sequence[str]]] = ()  # files, and the columns that they lack
    has_typed_dates: bool = False
    members: Sequence[str] = ()  # in the order read, where that is not the order of their names
    partitions: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # by target, those that were replaced

    @property
    def roots(self) -> set[str]:
        """The source columns that were taken apart."""
        return {kept.source for kept in self.columns.values() if kept.part_as}

    def encode(self) -> str:
        def given(items: Sequence[tuple[str, object]]) -> dict[str, object]:
            return {key: value for key, value in items if value or key in ("columns", "is_raw")}

        return json.dumps(asdict(self, dict_factory=given), ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def decode(cls, text: str) -> "RejectLayout":
        values = json.loads(text)
        return cls(**values | {"columns": {name: Kept(**kept) for name, kept in values["columns"].items()}})

    @classmethod
    def of(cls, plan: Plan, carried: Mapping[str, str]) -> "RejectLayout":
        """`carried` has the name that a file's rows carry, by the name that the run knows it by."""
        source, columns, lacked = plan.schema.source, {}, dict[tuple[str, ...], list[str]]()
        for column in plan.schema.columns:
            if column.field:
                columns[column.name] = Kept.of(column, read := source[column.field.column])
                if read.lacked_by:
                    lacked.setdefault(read.lacked_by, []).append(column.name)
        whole = {kept.source for kept in columns.values() if not kept.part_as}
        return cls(
            columns,
            is_raw=not (rewriting_rules(plan.job) or plan.positions),
            mapping=mapping_digest(plan.job),
            reading=reading_digest(plan.job),
            multiplies=bool(plan.positions),
            unread=[name for name, read in source.items() if name not in whole and not read.is_from_path],
            lacked=[([carried.get(name, name) for name in files], names) for files, names in lacked.items()],
            has_typed_dates=plan.schema.has_typed_dates,
        )

    @classmethod
    def assumed(cls, job: Job, known: Sequence[SavedColumn]) -> "RejectLayout":
        """For a run of format 1, which recorded none. Today's job says what it must have been, at best."""

        def kept(column: SavedColumn) -> Kept:
            header, own = str(column.path[0]), str(VARIANT) if column.type == VARIANT else None
            if is_whole_column(column):
                return Kept(column.name, header, own)
            return Kept(listed_name(header), header, own, [JsonKind.NUMBER, JsonKind.TEXT], str(column.type))

        read = {column.name: kept(column) for column in known}
        inherited = (column.name for column in known if not column.skip and job.inherit != "none")
        columns = {name: read[name] for name in inherited}
        for word, column in job.columns.items():
            columns.pop(name := listed_name(word), None)
            is_read = column.sql is None and not column.is_constant
            if is_read and (origin := read.get(listed_name(column.source or word))):
                columns[name] = origin
        is_split = any(rule.action == "split" for _, rule in job.all_rules)
        multiplies = is_split or bool(job.flatten and job.flatten.explode)
        whole = {each.source for each in columns.values() if not each.part_as}
        unread = sorted({each.source for each in read.values()} - whole)
        return cls(columns, not (rewriting_rules(job) or multiplies), multiplies=multiplies, unread=unread)


def rewriting_rules(job: Job) -> list[Rule]:
    """Each rule up to the last that changes a value. Those after it see what the reject table keeps."""
    rules = [rule for _, rule in job.all_rules]
    while rules and rules[-1].acts_on_rows:
        rules.pop()
    return rules


def mapping_digest(job: Job) -> str:
    rules = [rule.model_dump(mode="json", exclude={"name"}) for rule in rewriting_rules(job)]
    origins = {listed_name(word): column.sources for word, column in job.columns.items() if column.sources}
    return _digest([rules, origins, job.flatten and job.flatten.explode])


def reading_digest(job: Job) -> str:
    settings = job.rendered()["source"].items()
    return _digest(
        {key: value for key, value in settings if key in ReadOptions.model_fields and key not in _READ_LATER}
    )


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
