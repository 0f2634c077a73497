from tests.cli.conftest import loadstone  # noqa: F401 (a fixture)
