"""A ledger of an earlier format is brought to today's, on every engine, whatever stops that halfway."""

import shutil
from contextlib import suppress

import pytest

from loadstone import LoadstoneError
from loadstone.sql import ledger
from loadstone.sql.ledger import LEDGER_FORMAT, TABLES, tables_of
from loadstone.sql.trees import number
from loadstone.state.ledger import inspect_ledger
from loadstone.state.upkeep import open_ledger
from tests.faults.injection import failing_statement


def make_first_format(session):
    sql = session.dialect.ledger
    session.execute(sql.tables.create_schema(ledger.ledger_table("format")))
    for name, columns in tables_of(1).items():
        session.execute(sql.tables.create_table(ledger.ledger_table(name), columns))
    session.execute(sql.insert_once("format", {"version": number(1)}, None))


def is_current(session):
    state = inspect_ledger(session)
    wanted = {name: set(columns) for name, columns in TABLES.items()}
    return (state.format, state.columns, state.damage) == (LEDGER_FORMAT, wanted, None)


def test_the_first_format_is_migrated(anywhere, monkeypatch):
    # Other tests share this warehouse's ledger, so this one has a schema of its own.
    monkeypatch.setattr(ledger, "SCHEMA", f"{anywhere.name}_ledger")
    with anywhere.session() as session:
        monkeypatch.setattr(session.dialect.ledger, "_creation", [])
        make_first_format(session)
        for _ in range(2):
            open_ledger(session, mends=False)
            assert is_current(session)


@pytest.mark.parametrize("after_it_ran", [False, True])
def test_a_migration_that_stops_changes_nothing_and_can_be_repeated(site, after_it_ran):
    database = site.root / "warehouse.duckdb"
    with site.session() as session:
        make_first_format(session)
        before = inspect_ledger(session)
    shutil.copy(database, site.root / "before")
    with site.session() as session, failing_statement(-1) as sent:
        open_ledger(session, mends=False)
    for position in range(next(n for n, sql in enumerate(sent) if sql.startswith("BEGIN")), len(sent)):
        shutil.copy(site.root / "before", database)
        with site.session() as session:
            with failing_statement(position, after_it_ran=after_it_ran), suppress(LoadstoneError):
                open_ledger(session, mends=False)
            assert inspect_ledger(session) == before or is_current(session)
            open_ledger(session, mends=False)
            assert is_current(session)
