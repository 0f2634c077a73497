"""PostgreSQL itself."""

from tests.servers import postgres


def start(folder):
    return postgres()
