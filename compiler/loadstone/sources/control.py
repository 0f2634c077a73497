"""Control totals: what a trailer, or a file beside the data, says that a delivery holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal
from pathlib import Path, PurePosixPath

from loadstone.core.errors import ReadError
from loadstone.core.secrets import mask
from loadstone.model.job import CONTROL_ROWS, Control, SourceConfig
from loadstone.readers.formats import stem
from loadstone.readers.streams import find_encoding, open_text
from loadstone.storage.files import Storage

_LONGEST_CONTROL_FILE = 1 << 20  # characters
_LONGEST_SHOWN = 80
_EXACT = Context(prec=MAX_PREC)
_FIGURE = re.compile(r"([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)(-?)")


@dataclass(frozen=True)
class Stated:
    by: str  # as a message calls it
    figures: Mapping[str, Decimal]  # by group
    covers: Sequence[str]  # a file, or all members of one

    def differences(self, found: Mapping[str, Mapping[str, Decimal]]) -> Iterator[str]:
        """`found` has the figures of each file that has records."""
        for group, stated in self.figures.items():
            total = Decimal(0)
            for name in self.covers:
                total = _EXACT.add(total, found.get(name, {}).get(group, 0))
            if total != stated:
                # With as many decimals as were stated, or as it takes.
                shown = _EXACT.add(total.normalize(_EXACT), _EXACT.multiply(stated, 0))
                if group == CONTROL_ROWS:
                    yield f"{self.by} gives {stated:f} rows, but the file has {total}"
                else:
                    yield f"{self.by} gives {stated:f} for {group}, but its values add up to {shown:f}"


def control_names(control: Control, name: str) -> list[str]:
    """What a file's control file may be called: `a.ctl` or `a.csv.ctl`."""
    path, suffix = PurePosixPath(name), control.suffix or ""
    folder = name.removesuffix(path.name)
    stems = [stem(Path(name)), path.stem, path.name]
    endings = [suffix] if not suffix[:1].isalnum() else [f".{suffix}"]
    endings += [endings[0].lower(), endings[0].upper()]
    return list(dict.fromkeys(folder + start + ending for start in stems for ending in endings))


def is_control_file(control: Control | None, name: str) -> bool:
    suffix = control and control.suffix
    return bool(suffix and name.lower().endswith((f".{suffix}" if suffix[0].isalnum() else suffix).lower()))


def beside(name: str, other: str) -> str:
    """The name that `other` has in the folder of `name`."""
    return name.removesuffix(PurePosixPath(name).name) + PurePosixPath(other).name


def find_control_file(control: Control, storage: Storage, name: str) -> str | None:
    return next((each for each in control_names(control, name) if storage.exists(each)), None)


def from_trailer(source: SourceConfig, footer: Sequence[str], name: str) -> Stated:
    """Raises ReadError where no line of the footer is one."""
    assert source.control is not None
    pattern = re.compile(source.control.regex)
    for line in reversed(footer):
        if match := pattern.search(line.strip()):
            return Stated("its trailer", _figures(match, source, "its trailer"), [name])
    last = mask(footer[-1])[:_LONGEST_SHOWN]
    raise ReadError(
        f"it has no trailer, so it may be cut short: its last line, `{last}`, does not match "
        f"`{pattern.pattern}`"
    )


def from_control_file(source: SourceConfig, storage: Storage, name: str, members: Sequence[str]) -> Stated:
    assert source.control is not None
    if (found := find_control_file(source.control, storage, name)) is None:
        raise ReadError(f"its control file, {control_names(source.control, name)[0]}, is missing")
    text = ""
    try:
        if (path := storage.path(found)).stat().st_size:  # An empty one may only say that the data is whole.
            with open_text(path, find_encoding(path, source.encoding)) as file:
                text = file.read(_LONGEST_CONTROL_FILE).replace("\r\n", "\n")
    except (ReadError, OSError) as error:
        raise ReadError(f"its control file {found} cannot be read: {error}") from error
    if not (match := re.search(source.control.regex, text, re.MULTILINE)):
        raise ReadError(f"nothing in its control file {found} matches `{source.control.regex}`")
    return Stated(found, _figures(match, source, found), members)


def _figures(match: re.Match[str], source: SourceConfig, where: str) -> dict[str, Decimal]:
    figures = {}
    for group, text in match.groupdict().items():
        plain = (text or "").strip().replace(source.thousands or "", "").replace(source.decimal, ".")
        if not (figure := _FIGURE.fullmatch(plain)):
            raise ReadError(
                f"{where} gives `{(text or '')[:_LONGEST_SHOWN]}` for {group}, which is no number"
            )
        figures[group] = Decimal((figure[1] or figure[3]) + figure[2])
    return figures
