"""The order of jobs, and dbt's selectors."""

import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from loadstone.core.errors import StartError, suggest

_METHODS = ("tag", "path", "state")
_STATES = ("modified", "new")


@dataclass(frozen=True)
class Node:
    parents: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    file: str = ""
    family: str | None = None  # The name of the `for_each` job that this job comes from.


class Graph:
    def __init__(
        self, nodes: Mapping[str, Node], states: Mapping[str, Collection[str]] | None = None
    ) -> None:
        self._nodes = nodes
        self._states = states
        self._parents = {
            name: [each for each in node.parents if each in nodes] for name, node in nodes.items()
        }
        self._children: dict[str, list[str]] = {name: [] for name in nodes}
        for name, parents in self._parents.items():
            for parent in parents:
                self._children[parent].append(name)
        self.order = self._sort()

    def in_state(
        self, states: Mapping[str, Collection[str]], more: Mapping[str, Node] | None = None
    ) -> "Graph":
        """The graph, with `more` jobs, in which `state:` selects each job by these words."""
        return Graph({**self._nodes, **(more or {})}, states)

    def _sort(self) -> list[str]:
        """Parents first, otherwise by name. Jobs in or below a cycle are left out."""
        waiting = {name: len(parents) for name, parents in self._parents.items()}
        ready = sorted(name for name, count in waiting.items() if not count)
        order = []
        while ready:
            order.append(name := heapq.heappop(ready))
            for child in self._children[name]:
                waiting[child] -= 1
                if not waiting[child]:
                    heapq.heappush(ready, child)
        return order

    def cycles(self) -> list[list[str]]:
        """Each cycle as jobs that depend on the next one, the last on the first."""
        stuck = self._nodes.keys() - set(self.order)
        visited: set[str] = set()
        cycles = []
        for name in sorted(stuck):
            trail = []
            while name not in visited:
                visited.add(name)
                trail.append(name)
                name = min(parent for parent in self._parents[name] if parent in stuck)
            if name in trail:
                cycles.append(trail[trail.index(name) :])
        return cycles

    def parents(self, name: str) -> list[str]:
        return list(self._parents[name])

    def ancestors(self, name: str) -> set[str]:
        return _reach({name}, self._parents) - {name}

    def descendants(self, name: str) -> list[str]:
        """Every job below this one, in dependency order."""
        return self._in_order(_reach({name}, self._children) - {name})

    def select(self, select: Sequence[str], exclude: Sequence[str]) -> list[str]:
        """The selected jobs in dependency order; all of them where `select` is empty.

        Only a selection by state may hold no job: that nothing has changed is no mistake.
        """
        if not self._nodes:
            raise StartError("the project has no jobs\n  fix: add one as jobs/<name>.yml")
        chosen = set() if select else set(self._nodes)
        for term in " ".join(select).split():
            # One misspelt name among several would otherwise leave its job out unnoticed.
            for atom in self.unmatched([term]):
                raise StartError(f"no job matches `{atom}`\n  fix: {self._suggestion(atom)}")
            chosen |= self._intersect(term)
        for term in " ".join(exclude).split():
            chosen -= self._intersect(term)
        atoms = " ".join([*select, *exclude]).replace(",", " ").split()
        if not chosen and not any(map(self._is_by_state, atoms)):
            raise StartError("the selection holds no job\n  fix: widen --select or narrow --exclude")
        return self._in_order(chosen)

    def unmatched(self, selectors: Sequence[str]) -> list[str]:
        atoms = " ".join(selectors).replace(",", " ").split()
        return [atom for atom in atoms if not self._match(atom) and not self._is_by_state(atom)]

    def _is_by_state(self, atom: str) -> bool:
        return self._parse(atom)[1] == "state"

    def _in_order(self, names: set[str]) -> list[str]:
        return [name for name in self.order if name in names]

    def _intersect(self, term: str) -> set[str]:
        return set.intersection(*map(self._match, term.split(",")))

    def _match(self, atom: str) -> set[str]:
        up, method, value, down = self._parse(atom)
        found = {name for name in self._nodes if _fits(value, self._labels(name, method))}
        return _reach(found, self._parents, up) | _reach(found, self._children, down)

    def _parse(self, atom: str) -> tuple[int | None, str, str, int | None]:
        """Levels of parents, method, value and levels of children. None is every level."""
        up: int | None = 0
        down: int | None = 0
        before, plus, rest = atom.partition("+")
        if plus and rest and (not before or before.isdecimal()):
            up, atom = int(before) if before else None, rest
        rest, plus, after = atom.rpartition("+")
        if plus and (not after or after.isdecimal()):
            down, atom = int(after) if after else None, rest
        method, colon, value = atom.partition(":")
        if not colon:
            is_path = "/" in atom or atom.endswith((".yml", ".yaml", ".json"))
            method, value = "path" if is_path and atom not in self._nodes else "name", atom
        elif method not in _METHODS:
            raise StartError(f"unknown selector `{method}:`\n  fix: {suggest(method, _METHODS)}")
        elif method == "state" and value not in _STATES:
            raise StartError(f"unknown selector `state:{value}`\n  fix: {suggest(value, _STATES)}")
        return up, method, PurePosixPath(value).as_posix() if method == "path" else value, down

    def _labels(self, name: str, method: str) -> Iterable[str]:
        node = self._nodes[name]
        if method == "state":
            if self._states is None:
                fix = "pass --state DIR, the folder of an earlier manifest.json"
                raise StartError(f"`state:` has nothing to compare the jobs with\n  fix: {fix}")
            return self._states[name]
        if method == "tag":
            return node.tags
        if method == "name":
            return (name, node.family or name)
        file = PurePosixPath(node.file)
        paths = [path.as_posix() for path in (file, *file.parents)]
        return [*paths, *(path.removeprefix("jobs/") for path in paths), file.name]

    def _suggestion(self, atom: str) -> str:
        _, method, value, _ = self._parse(atom)
        labels = sorted({label for name in self._nodes for label in self._labels(name, method)})
        return suggest(value, labels) or f"no job has a {method}"


def _fits(pattern: str, labels: Iterable[str]) -> bool:
    return any(label == pattern or fnmatchcase(label.lower(), pattern.lower()) for label in labels)


def _reach(start: set[str], edges: Mapping[str, list[str]], levels: int | None = None) -> set[str]:
    reached, frontier = set(start), start
    for _ in range(len(edges) if levels is None else levels):
        frontier = {neighbour for name in frontier for neighbour in edges[name]} - reached
        if not frontier:
            break
        reached |= frontier
    return reached
