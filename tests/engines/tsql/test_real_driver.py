"""What can be held against Microsoft's driver with no server: its arguments, errors and methods."""

import inspect
import socket

import pytest

from loadstone.core.errors import StartError
from loadstone.engines import base as connecting
from tests.engines.tsql.conftest import OUTPUT
from tests.harness import Site

pytestmark = pytest.mark.engines


@pytest.mark.parametrize("engine_type", ["synapse", "azuresql"])
def test_the_driver_takes_our_arguments_and_its_refusal_is_retried(tmp_path, monkeypatch, engine_type):
    pauses = []
    monkeypatch.setattr(connecting, "PAUSES", (0.001,))
    monkeypatch.setattr(connecting.time, "sleep", pauses.append)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        keys = {
            "type": engine_type,
            "port": silent.getsockname()[1],
            "login_timeout": 1,
            "password": "p;w}d={",
        }
        with pytest.raises(StartError, match=r"cannot connect to 127\.0\.0\.1: .*(TCP Provider|timeout)"):
            Site(tmp_path, OUTPUT | keys).sql("SELECT 1")
    assert pauses == [0.001]


def test_the_driver_has_what_the_stand_in_assumes():
    import mssql_python

    assert {"batch_size", "timeout", "keep_nulls", "table_lock"} <= {
        *inspect.signature(mssql_python.Cursor.bulkcopy).parameters
    }
    assert "token_provider" in inspect.signature(mssql_python.connect).parameters
    assert hasattr(mssql_python.ddbc_bindings.SqlHandle, "_cancel")
