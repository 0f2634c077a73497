"""One set of changes, in any order and batching, with reruns and replays, gives one table."""

import random
from datetime import datetime
from itertools import groupby, pairwise

import pytest

JOB = """
source: {{files: in/*.csv}}
columns: {{id: integer, at: date, city: text, n: {{type: integer, max: {most}}}}}
rejects: {{max_percent: 100}}
target: {{table: t, key: [id], order_by: at, delete_when: op = 'D', {target}}}
"""


def changes(chance):
    """By file, rows of (op, id, day, city, n). Keys and days are few, so that some share a moment."""

    def row():
        return (
            chance.choice("UUUD"),
            chance.randrange(3),
            chance.randint(1, 7),
            chance.choice(["a", "A", None]),
            chance.randrange(3),
        )

    return {number: [row() for _ in range(chance.randint(1, 6))] for number in range(7, 14)}


def deliver(site, chance, files, target):
    numbers = chance.sample(sorted(files), len(files))
    while numbers:
        site.job(JOB.format(most=chance.choice([1, 2, 2]), target=target))
        for number in (numbers.pop() for _ in range(min(len(numbers), chance.randint(1, 3)))):
            rows = (
                f"{op},{key},2026-01-0{day},{city or ''},{n}\n" for op, key, day, city, n in files[number]
            )
            site.write({f"in/{number}.csv": "op,id,at,city,n\n" + "".join(rows)})
        site.load()
        if chance.random() < 0.3:
            assert site.replay().status != "failed"
        yield
    site.job(JOB.format(most=2, target=target))
    assert site.replay().status != "failed"
    yield
    for path in chance.sample(sorted(site.root.glob("in/*")), 2):  # They are sent again, as they were.
        path.write_text(path.read_text() + "\n")
    site.load()
    assert site.open_rejects() == []
    yield


def events(files):
    """Of each key, by day. The later file and line wins."""
    last = {(key, day): (op, city, n) for rows in files.values() for op, key, day, city, n in rows}
    return {
        key: [(day, *last[key, day]) for _, day in days]
        for key, days in groupby(sorted(last), lambda each: each[0])
    }


def history(files, tracked):
    for key, own in events(files).items():
        stretches = [
            [*alike] for _, alike in groupby(own, lambda event: event[1] == "D" or event[2 : 2 + tracked])
        ]
        for stretch, following in pairwise([*stretches, None]):
            if stretch[0][1] != "D":
                end = following and datetime(2026, 1, following[0][0])
                yield key, datetime(2026, 1, stretch[0][0]), end, *stretch[-1][2:]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("track", ["city, n", "city"])
def test_a_history(site, track, seed):
    chance = random.Random(f"{track}{seed}")
    files = changes(chance)
    for _ in deliver(site, chance, files, f"mode: history, track: [{track}]"):
        rows = site.rows("t", "id", "_valid_from", "_valid_to", "city", "n")
        for (key, start, end, *_), (next_key, next_start, *_) in pairwise(rows):
            assert key != next_key or (end is not None and start < end <= next_start)
    assert rows == [*history(files, len(track.split()))]


@pytest.mark.parametrize("seed", range(4))
def test_soft_deletes(site, seed):
    chance = random.Random(f"soft{seed}")
    files = changes(chance)
    list(deliver(site, chance, files, "mode: merge, provenance: true, soft_delete: true"))
    values = events({number: [row for row in rows if row[0] != "D"] for number, rows in files.items()})
    expected = [(key, *own[-1][2:], events(files)[key][-1][1] != "D") for key, own in values.items()]
    for _ in range(2):
        rows = site.rows("t", "id", "city", "n", "_deleted_at")
        assert [(*row, mark is None) for *row, mark in rows] == expected
        site.load(full_refresh=True, force=True)


@pytest.mark.parametrize("seed", range(4))
def test_a_change_feed(site, seed):
    chance = random.Random(seed)
    files = changes(chance)
    list(deliver(site, chance, files, "mode: merge, provenance: true"))
    last = {key: own[-1] for key, own in events(files).items()}
    assert site.rows("t", "id", "city", "n") == [
        (key, *each[2:]) for key, each in last.items() if each[1] != "D"
    ]
