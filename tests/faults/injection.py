from contextlib import contextmanager
from unittest.mock import patch

from loadstone.core.errors import WarehouseError
from loadstone.engines.duckdb.connection import DuckDbConnection


@contextmanager
def failing_statement(number, *, after_it_ran=False, stays_dead=False, has_no_server=False):
    """Makes one statement of a run fail, counting from 0, and yields the list of those that were sent.

    A connection that `stays_dead` fails every later statement. With `has_no_server`, so does each new one.
    """
    execute, sent = DuckDbConnection.execute, []

    def flaky(warehouse, sql, *about):
        if has_no_server and len(sent) > number:
            raise WarehouseError("there is no server")
        if sql.startswith("SET "):
            return execute(warehouse, sql, *about)
        sent.append(sql)
        if len(sent) - 1 != number:
            return execute(warehouse, sql, *about)
        if after_it_ran:
            execute(warehouse, sql, *about)
        if stays_dead or has_no_server:
            warehouse._connection.close()
        raise WarehouseError("the connection broke")

    with patch.object(DuckDbConnection, "execute", flaky):
        yield sent


@contextmanager
def altered_reply(words, alter):
    """Passes the reply of each statement that holds these words through `alter`."""
    execute = DuckDbConnection.execute

    def altered(warehouse, sql, *about):
        reply = execute(warehouse, sql, *about)
        return alter(reply) if words in sql else reply

    with patch.object(DuckDbConnection, "execute", altered):
        yield
