"""Any sequence of deliveries, resends, replays, undos and kills leaves what a plain model does."""

import random
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from unittest.mock import patch

import pytest

from loadstone import LoadstoneError
from loadstone.storage import files as storage
from tests.faults.injection import failing_statement

JOB = """
source: {{files: in/*.csv, {source}}}
columns: {{id: integer, n: {{type: integer, max: {most}}}}}
rejects: {{max_percent: 100}}
target: {{table: t, provenance: true, {target}}}
"""


@dataclass(eq=False)
class Delivery:
    name: str
    rows: list  # of (id, n, line)
    run: int = 0
    loaded: dict = field(default_factory=dict)  # each row that is in the table, with the run that wrote it

    @property
    def open(self):
        return [row for row in self.rows if row not in self.loaded]


class Model:
    def __init__(self, archives):
        self.archives, self.most = archives, 3
        self.arrived, self.loaded, self.runs = {}, [], []  # a run is (number, kind)
        self.count = 0

    def _commit(self, kind):
        self.count += 1
        self.runs.append((self.count, kind))

    def _judge(self, delivery):
        delivery.loaded |= {row: self.count for row in delivery.open if row[1] <= self.most}

    def run(self):
        held = {} if self.archives else {each.name: each for each in self.loaded}
        new = [name for name, rows in self.arrived.items() if name not in held or held[name].rows != rows]
        if new:
            self._commit("replace" if held.keys() & set(new) else "load")
        for name in new:
            self.loaded = [each for each in self.loaded if each is not held.get(name)]
            self.loaded.append(Delivery(name, self.arrived[name], self.count))
            self._judge(self.loaded[-1])
        if self.archives:
            self.arrived = {}

    def replay(self):
        if any(each.open for each in self.loaded):
            self._commit("replay")
            for each in self.loaded:
                self._judge(each)

    def undo(self):
        number, _ = self.runs.pop()
        self.loaded = [each for each in self.loaded if each.run != number]
        for each in self.loaded:
            each.loaded = {row: run for row, run in each.loaded.items() if run != number}

    def state(self):
        rows = sorted((*row[:2], each.name, row[2]) for each in self.loaded for row in each.loaded)
        return rows, sorted((each.name, row[2]) for each in self.loaded for row in each.open)


@contextmanager
def killed_at_move(number):
    moved, move = [], storage._move

    def dying(*paths):
        if len(moved) >= number >= 0:
            raise OSError(5, "killed")
        moved.append(move(*paths))

    with patch.object(storage, "_move", dying):
        yield


def state(site):
    if not site.types("t"):
        return [], []
    return site.rows("t", "id", "n", "_file", "_line"), site.open_rejects()


def version(site):
    with suppress(LoadstoneError):
        return site.sql("SELECT max(version) FROM _loadstone.targets")
    return [(None,)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("source", ["on_change: replace", "archive: done"])
def test_any_history_of_an_append(site, source, seed):
    chance, model = random.Random(f"{source}{seed}"), Model("archive" in source)
    for step in range(30):
        site.job(JOB.format(source=source, most=model.most, target=""))
        action = (
            chance.choice(["deliver", "deliver", "run", "run", "replay", "undo", "mend"])
            if step
            else "deliver"
        )
        if action == "mend":
            model.most = chance.randrange(2, 9)
            continue
        if action == "deliver":
            name = f"in/day{chance.randrange(8, 11)}.csv"
            rows = [(step * 10 + line, chance.randrange(9), line) for line in range(2, chance.randint(3, 5))]
            model.arrived[name] = rows
            site.write({name: "id,n\n" + "".join(f"{key},{n}\n" for key, n, _ in rows)})
            continue
        if action == "undo" and (not model.runs or model.runs[-1][1] == "replace"):
            with pytest.raises(LoadstoneError, match=r"no load|deleted rows"):
                site.undo()
            continue
        before, fault = version(site), chance.randrange(45) if chance.random() < 0.4 else -1
        with (
            failing_statement(
                fault, after_it_ran=chance.random() < 0.5, has_no_server=chance.random() < 0.5 and fault >= 0
            ),
            killed_at_move(chance.choice([-1, 0, 1]) if action == "run" else -1),
            suppress(LoadstoneError),
        ):
            result = getattr(site, action)()
            assert fault >= 0 or result.status != "failed", result.message
        if fault < 0 or version(site) != before:
            getattr(model, action)()
            if action == "run" and model.archives:  # It finishes the moves, and loads nothing twice.
                assert site.run().status == "up_to_date"
                assert not [*site.root.glob("in/*")]
        assert state(site) == model.state(), (step, action)
    site.job(JOB.format(source=source, most=model.most, target=""))
    site.load()
    model.run()
    assert state(site) == model.state()
    if model.loaded:
        site.load(full_refresh=True)
        for each in model.loaded:
            each.loaded = {row: 0 for row in each.rows if row[1] <= model.most}
        assert state(site) == model.state()


@pytest.mark.parametrize("seed", range(4))
def test_a_merge_with_provenance_ends_the_same_in_any_order_of_arrival(site, seed):
    chance, target = random.Random(seed), "mode: merge, key: [id]"
    source = "archive: done" if seed % 2 else ""
    days = {day: [(chance.randrange(5), chance.randrange(9)) for _ in range(4)] for day in range(7, 13)}
    for day in chance.sample(sorted(days), len(days)):
        site.write({f"in/day{day}.csv": "id,n\n" + "".join(f"{key},{n}\n" for key, n in days[day])})
        site.job(JOB.format(source=source, most=chance.randrange(9), target=target))
        for act in (site.load, site.replay):
            assert chance.random() < 0.3 or act().status != "failed"
    site.job(JOB.format(source=source, most=9, target=target))
    site.load()
    site.replay()
    assert site.rows("t", "id", "n") == sorted({key: n for rows in days.values() for key, n in rows}.items())
    assert site.open_rejects() == []
