"""Every write mode has its writes on every engine."""

from typing import get_args

import pytest

from loadstone.engines.registry import get_dialect
from loadstone.model import modes
from loadstone.model.job import DialectName
from loadstone.sql.modes import WRITES, target_writes
from tests.plan.plans import plan_of

TARGETS = {
    modes.Append: {},
    modes.Overwrite: {"mode": "overwrite"},
    modes.OverwritePartitions: {"mode": "overwrite", "partition_by": ["name"]},
    modes.OverwriteWhere: {"mode": "overwrite", "where": "name = 'a'"},
    modes.Merge: {"mode": "merge", "key": ["id"]},
    modes.MergeAndDelete: {"mode": "merge", "key": ["id"], "on_missing": "delete"},
    modes.MergeChanges: {"mode": "merge", "key": ["id"], "delete_when": "name = 'a'"},
    modes.MergeChangesAndDelete: {
        "mode": "merge",
        "key": ["id"],
        "on_missing": "delete",
        "soft_delete": True,
    },
    modes.History: {"mode": "history", "key": ["id"]},
    modes.HistoryAndDelete: {"mode": "history", "key": ["id"], "on_missing": "delete"},
    modes.InsertNew: {"mode": "insert_new", "key": ["id"]},
}
on_every_engine = pytest.mark.parametrize("name", get_args(DialectName))


def below(mode):
    return [each for child in mode.__subclasses__() for each in (child, *below(child))]


def writes_of(name, mode, **settings):
    plan, dialect = plan_of(target=TARGETS[mode], **settings), get_dialect(name)
    assert type(plan.job.target.write_mode) is mode
    expressions = dialect.expressions(plan.job.place())
    judge, landing = dialect.judge(plan, expressions, dialect.row_steps), dialect.landing(plan, expressions)
    return target_writes(dialect.writes(judge, landing, dialect.ledger.tables), plan.writes[0])


def changes(writes):
    return tuple(statement.sql for statement in (*writes.stage, *writes.clear, *writes.write))


@on_every_engine
def test_every_mode_has_writes_of_its_own(name):
    found = {mode: writes_of(name, mode) for mode in below(modes.WriteMode)}
    for mode, writes in found.items():
        assert writes.write, mode
        assert (writes.count is not None) == mode.matches_keys, mode
        assert (writes.audit is None) == get_dialect(name).capabilities.transactions, mode
    assert len(set(map(changes, found.values()))) == len(found)


@on_every_engine
def test_a_full_refresh_writes_as_an_overwrite_does(name):
    refreshed = writes_of(name, modes.Append, full_refresh=True)
    assert changes(refreshed) == changes(writes_of(name, modes.Overwrite))


def test_a_mode_with_no_writes_does_not_take_those_of_its_parent(monkeypatch):
    monkeypatch.delitem(WRITES, modes.MergeAndDelete)
    with pytest.raises(KeyError):
        writes_of("duckdb", modes.MergeAndDelete)
