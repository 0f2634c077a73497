"""A job's open rejects as a source. Each lot of them lands as a file would, with the lines that it had.

There are two ways from a reject back to a row. As a *record*, it has the source's columns, from the
reject table or from its file, and the whole job applies. Where rules or `explode` have made the kept values,
they are *mapped* already, and the job goes on from there.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from loadstone.core.errors import ReadError
from loadstone.model.job import Job
from loadstone.model.reading import ReadOptions
from loadstone.model.saved import SavedColumn
from loadstone.readers.base import FileColumn, Head, Reader, Record
from loadstone.readers.formats import Member
from loadstone.sources.files import FileSource
from loadstone.sql.lots import Lot
from loadstone.state.reject_layout import RejectLayout, rewriting_rules
from loadstone.storage.files import Storage

Values = Sequence[str | None]


class Reject(NamedTuple):
    line: int  # 0 for a table or query
    errors: str
    values: Values  # one for each column of the reject table
    is_mended: bool = False

    @property
    def failures(self) -> Sequence[Mapping[str, str]]:
        return _parsed(self.errors)

    def breaks(self, rule: str) -> bool:
        return any(failure["rule"] == rule for failure in self.failures)


_parsed: Callable[[str], Sequence[Mapping[str, str]]] = lru_cache(maxsize=1024)(json.loads)


@dataclass(frozen=True)
class Rebuilt:
    """Some rejects of one lot, ready to land."""

    lot: Lot
    columns: tuple[FileColumn, ...]
    records: Sequence[Record]
    has_typed_dates: bool
    layout: RejectLayout
    is_mapped: bool = False


def from_values(
    job: Job,
    lot: Lot,
    layout: RejectLayout,
    rejects: Sequence[Reject],
    positions: Mapping[str, int],
    *,
    is_mapped: bool,
) -> Rebuilt:
    """`positions` are those of the reject table's columns."""
    lacked = {name for files, names in layout.lacked if lot.file in files for name in names}
    offered: dict[str, tuple[FileColumn, int]] = {}
    for name, kept in layout.columns.items():
        if (
            name in positions
            and name not in lacked
            and (is_mapped or not (kept.part_as or kept.is_from_path))
        ):
            read = kept.as_read(name if is_mapped else kept.header)
            offered.setdefault(name if is_mapped else kept.source, (read, positions[name]))
    columns, places = (
        tuple(column for column, _ in offered.values()),
        [place for _, place in offered.values()],
    )
    # A rule may have left spaces, or a word for NULL, on purpose.
    plain = [at for at, column in enumerate(columns) if not (is_mapped or column.type or column.kinds)]
    trim, nulls = job.source.trim, frozenset(job.source.null_values or ())
    records = []
    for number, reject in enumerate(rejects, start=1):
        values = [reject.values[place] for place in places]
        for at in plain if trim else ():
            if (text := values[at]) and (text[0] == " " or text[-1] == " "):
                values[at] = text.strip(" ") or None
        if nulls and not is_mapped:
            values = [None if value in nulls else value for value in values]
        records.append(Record(reject.line or number, values))
    return Rebuilt(lot, columns, records, layout.has_typed_dates, layout, is_mapped)


def from_file(
    lot: Lot, layout: RejectLayout, rejects: Sequence[Reject], source: FileSource, name: str
) -> Rebuilt:
    """Leaves out a line that does not start as many records as it has rejects. Raises ReadError."""
    file = next((file for file in source.files if file.name == name), None)
    if file is None:
        raise ReadError(next(iter(source.failures.values()), "it is no longer in its file"))
    wanted = Counter(reject.line for reject in rejects)
    last = max(wanted)
    records = [
        record
        for record in takewhile(lambda record: record.line <= last, file.reader.records())
        if record.line in wanted
    ]
    found = Counter(record.line for record in records)
    records = [record for record in records if found[record.line] == wanted[record.line]]
    return Rebuilt(lot, file.reader.head.columns, records, source.has_typed_dates, layout)


def replayed_job(job: Job, *, is_mapped: bool) -> Job:
    """Reads lots where the job reads files, and lets none of them fail for its share of rejects."""
    around: dict[str, object] = {
        "files": ("rejects",),
        "table": (),
        "query": None,
        "watermark": None,
        "read": None,
        "format": None,
    }
    around |= {"control": None, "archive": None, "freshness": None, "on_change": "fail", "partial_load": True}
    source = job.source.model_copy(update=around | {"header": True, "limit": None})
    rejects = job.rejects.model_copy(update={"max_percent": 100})
    job = job.model_copy(
        update={"source": source, "rejects": rejects, "pre_sql": (), "post_sql": (), "file_options": {}}
    )
    if not is_mapped:
        return job
    applied = rewriting_rules(job)
    left = [
        (path, rule)
        for at, (path, rule) in enumerate(job.all_rules)
        if at >= len(applied) or rule.action == "fail"
    ]
    columns = {word: column.model_copy(update={"sources": None}) for word, column in job.columns.items()}
    own = source.model_copy(update={"rules": tuple(rule for path, rule in left if path[0] == "source")})
    rules = tuple(rule for path, rule in left if path[0] != "source")
    return job.model_copy(update={"source": own, "flatten": None, "columns": columns, "rules": rules})


def as_mapped(known: Sequence[SavedColumn]) -> list[SavedColumn]:
    """The same columns, each read from one of its own name."""
    return [
        replace(column, path=(column.name,), kind=None, is_index=False, seen={})
        for column in known
        if not column.skip
    ]


class _RebuiltReader(Reader):
    def __init__(self, rebuilt: Rebuilt, options: ReadOptions) -> None:
        super().__init__(Path(rebuilt.lot.file), options)
        self._rebuilt = rebuilt

    @property
    def head(self) -> Head:
        return Head(self._rebuilt.columns)

    def records(self) -> Iterator[Record]:
        return iter(self._rebuilt.records)


class _NoFiles(Storage):
    def fetch(self, names: Iterable[str]) -> None:
        """Lots only have their files' names."""


class RejectSource(FileSource):
    def __init__(self, job: Job, lots: Mapping[str, Rebuilt], known: Sequence[SavedColumn]) -> None:
        self._lots = lots
        super().__init__(job, _NoFiles(Path()), [*lots], known)
        self.has_typed_dates = any(each.has_typed_dates for each in lots.values())
        self.warnings = []

    def _members(self, name: str, options: ReadOptions) -> Sequence[Member]:
        return [Member("", lambda _: _RebuiltReader(self._lots[name], options))]

    def _delivered_as(self, name: str) -> str:
        return self._lots[name].lot.file or name
