"""Lays out the job graph: each job stands to the right of those that it depends on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

_NARROWEST, _HEIGHT, _LETTER, _PADDING = 196, 48, 8, 12  # The labels' letters are all as wide.
_GAP, _DOWN, _MARGIN = 44, _HEIGHT + 14, 18
_ROW = 1_200  # the room for jobs with no link, which fill rows below the others


@dataclass(frozen=True)
class Drawing:
    corners: Mapping[str, tuple[int, int]]
    edges: Sequence[str]  # SVG paths
    width: int
    height: int
    box: tuple[int, int]


def draw(parents: Mapping[str, Sequence[str]], longest_label: int = 0) -> Drawing:
    """`parents` is in dependency order."""
    width = max(_NARROWEST, longest_label * _LETTER + 2 * _PADDING)
    places = _places(parents, max(_ROW // (width + _GAP), 1))
    corners = {name: (_MARGIN + x * (width + _GAP), _MARGIN + y * _DOWN) for name, (x, y) in places.items()}
    return Drawing(
        corners,
        [_arrow(corners[parent], corners[name], width) for name in parents for parent in parents[name]],
        width=max((x for x, _ in corners.values()), default=0) + width + _MARGIN,
        height=max((y for _, y in corners.values()), default=0) + _HEIGHT + _MARGIN,
        box=(width, _HEIGHT),
    )


def _places(parents: Mapping[str, Sequence[str]], fewest_columns: int) -> dict[str, tuple[int, int]]:
    """Each job's column and row."""
    has_children = {parent for names in parents.values() for parent in names}
    depths: dict[str, int] = {}
    columns: dict[int, list[str]] = defaultdict(list)
    for name, above in parents.items():
        if above or name in has_children:
            depths[name] = max((depths[parent] + 1 for parent in above), default=0)
            columns[depths[name]].append(name)
    places: dict[str, tuple[int, int]] = {}
    for depth in sorted(columns):
        # Level with its parents where there is room, so that few edges cross.
        wanted = {name: fmean([places[each][1] for each in parents[name]] or [0]) for name in columns[depth]}
        row = -1
        for name in sorted(wanted, key=wanted.__getitem__):
            row = max(row + 1, int(wanted[name]))
            places[name] = depth, row
    first_row = max((row + 1 for _, row in places.values()), default=0)
    across = max(len(columns), fewest_columns)
    alone = [name for name in parents if name not in places]
    return places | {name: (at % across, first_row + at // across) for at, name in enumerate(alone)}


def _arrow(parent: tuple[int, int], child: tuple[int, int], width: int) -> str:
    """An edge that passes other columns runs in the gap between two rows, so it crosses no job."""
    x, y = parent[0] + width, parent[1] + _HEIGHT // 2
    end_x, end_y = child[0], child[1] + _HEIGHT // 2

    def bend(start_x: int, start_y: int, to_y: int) -> str:
        middle = start_x + _GAP // 2
        return f"C{middle} {start_y} {middle} {to_y} {start_x + _GAP} {to_y}"

    if end_x - x == _GAP:
        route = bend(x, y, end_y)
    else:
        lane = y + _DOWN // 2 * (1 if end_y >= y else -1)
        route = f"{bend(x, y, lane)}H{end_x - _GAP}{bend(end_x - _GAP, lane, end_y)}"
    return f"M{x} {y}{route}m-6 -4l6 4l-6 4"
