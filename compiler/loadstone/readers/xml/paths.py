"""Finds which elements of an XML file are its records, and says what else they could be."""

from collections import Counter
from collections.abc import Callable, Iterator

from loadstone.core.errors import ReadError, closest, listing
from loadstone.readers.base import MAX_NESTING, TooDeepError
from loadstone.readers.xml.stream import ElementPath, Feed, local_name

_ELEMENTS_TO_CHOOSE_BY = 1000
_ELEMENTS_TO_ADVISE_BY = 100_000


class RecordPath:
    def __init__(self, records: str | None, blocks: Callable[[], Iterator[str]]) -> None:
        self._records = records
        self._blocks = blocks
        self._start = self._count_paths(_ELEMENTS_TO_CHOOSE_BY)
        self.path = self._stated(records) if records else self._root_children()

    def ambiguous(self) -> ReadError:
        return ReadError(f"it is not clear which elements are the records; {self.advice()}")

    def check_nothing_is_there(self) -> None:
        """Where no record was found: refuses the path, unless it leads into an empty list."""
        parents = {path[:-1] for path in self._start}
        if not any(path == self.path[: len(path)] and path not in parents for path in self._start):
            raise ReadError(f"there is no element at `{self._records}`; {self.advice()}")

    def advice(self) -> str:
        counts = self._count_paths(_ELEMENTS_TO_ADVISE_BY)
        parents = {path[:-1] for path in counts}
        # Records are most often what repeats and has children.
        ranked = sorted(counts, key=lambda path: (path not in parents, counts[path] == 1, len(path)))
        choices = [spelled(path) for path in ranked]
        near = closest(self._records, choices) if self._records else None
        guess = f"did you mean `{near}`? " if near else ""
        return f"{guess}`records` can be: {listing(choices)}"

    def _stated(self, records: str) -> ElementPath:
        names = records.split("/" if "/" in records else ".")
        steps = tuple(name.strip().rpartition(":")[2] for name in names if name.strip() not in ("", "."))
        (root,) = next(iter(self._start))
        if not all(steps) or any(character in "{}*" for character in records):
            raise ReadError(f"`records: {records}` is no path of element names; {self.advice()}")
        return steps if steps[:1] == (root,) and (root, root) not in self._start else (root, *steps)

    def _root_children(self) -> ElementPath:
        root, *below = self._start
        children = [path for path in below if len(path) == 2]
        if len(children) > 1:
            raise self.ambiguous()
        return children[0] if children else (*root, "record")

    def _count_paths(self, most: int) -> Counter[ElementPath]:
        counts: Counter[ElementPath] = Counter()
        path: ElementPath = ()
        feed = Feed("", events=("start", "end"))
        for _, events in feed.events(self._blocks()):
            for event, element in events:
                if event == "end":
                    path = path[:-1]
                    element.clear()
                    continue
                path = (*path, local_name(element.tag))
                counts[path] += 1
                most -= 1
                if len(path) > 2 * MAX_NESTING:
                    raise TooDeepError(f"the element at line {element.sourceline}")
            if most <= 0:
                break
        return counts


def spelled(path: ElementPath) -> str:
    """The path as `records` takes it: from below the root, whose own name stands for the root."""
    steps = path[1:] or path
    return "/" + "/".join(steps) if any("." in step for step in steps) else ".".join(steps)
