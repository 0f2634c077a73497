"""The conformance suite, on a translation of the T-SQL to DuckDB. No T-SQL engine runs here."""

from importlib import import_module

import pytest

pytestmark = pytest.mark.engines

AREAS = (
    "checks",
    "conversions",
    "deliveries",
    "evolving",
    "guesses",
    "keywords",
    "money",
    "references",
    "rules",
    "variants",
    "writes",
)
REFUSED = {"test_regexp_replace_changes_every_occurrence"}

for area in AREAS:
    members = vars(import_module(f"tests.conformance.test_{area}"))
    globals().update(
        {name: test for name, test in members.items() if name.startswith("test_") and name not in REFUSED}
    )


@pytest.fixture
def anywhere(tsql):
    return tsql
