"""One column across files: which of them have it otherwise than most."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from loadstone.core.names import normalize
from loadstone.quality.profile import ColumnProfile, FileProfile

_NUMBERS = ("smallint", "integer", "bigint", "double", "decimal")


@dataclass(frozen=True)
class Look:
    """What a column is like in one file."""

    type: str
    format: str | None = None  # where most values have one
    filled: str = ""


@dataclass(frozen=True)
class SharedColumn:
    name: str
    files: Sequence[tuple[Look, Sequence[str]]]  # the commonest look first

    @property
    def odd_files(self) -> list[str]:
        return [file for _, files in self.files[1:] for file in files]


def across_files(files: Sequence[FileProfile]) -> list[SharedColumn]:
    """The columns that several files have or might have, those with odd files first."""
    readable = [file for file in files if file.columns]
    found: dict[str, dict[str, ColumnProfile]] = defaultdict(dict)
    for file in readable:
        for column in file.columns:
            found[normalize(column.name)].setdefault(file.file, column)
    shared = []
    usual = [by_file for by_file in found.values() if len(by_file) > len(readable) / 2]
    # What such a file has besides may be a usual column under another name.
    kin = {file.file for file in readable if 2 * sum(file.file in each for each in usual) >= len(usual) > 0}
    for by_file in found.values():
        is_among_kin = len(kin) > 1 and kin >= by_file.keys()
        if len(by_file) == 1 and not is_among_kin:
            continue
        # Free text has no format, although a short file's may seem to.
        has_format = 2 * sum(bool(_format(column)) for column in by_file.values()) > len(by_file)
        groups: dict[Look, list[str]] = defaultdict(list)
        for name, column in by_file.items():
            groups[_look(column, has_format=has_format)].append(name)
        if is_among_kin and (
            lacking := [file.file for file in readable if file.file in kin and file.file not in by_file]
        ):
            groups[Look("absent")] = lacking
        ((name, _),) = Counter(column.name for column in by_file.values()).most_common(1)
        shared.append(SharedColumn(name, sorted(groups.items(), key=lambda group: -len(group[1]))))
    return sorted(shared, key=lambda column: not column.odd_files)


def _look(column: ColumnProfile, *, has_format: bool) -> Look:
    if column.dominant_type is None:
        return Look("empty")
    filled = "half or more" if column.completeness >= 50 else "under half"
    kind = "number" if column.dominant_type.startswith(_NUMBERS) else column.dominant_type
    return Look(kind, (_format(column) or "mixed") if has_format and kind != "number" else None, filled)


def _format(column: ColumnProfile) -> str | None:
    """That of a number only tells its size."""
    if not column.formats or (column.dominant_type or "").startswith(_NUMBERS):
        return None
    commonest = column.formats[0]
    return commonest.value if commonest.count >= 0.9 * (column.rows - column.nulls) else None
