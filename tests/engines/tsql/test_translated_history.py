"""History, change feeds and money, on a translation of the T-SQL to DuckDB."""

import pytest

from tests.conformance import test_history, test_money

pytestmark = pytest.mark.engines

globals().update({name: test for name, test in vars(test_history).items() if name.startswith("test_")})
test_money_is_read = test_money.test_the_symbol_and_the_sign_may_stand_on_either_side


@pytest.fixture
def anywhere(tsql):
    return tsql
