import pytest

from tests.cli.conftest import loadstone  # noqa: F401 (a fixture)
from tests.releases.stored import RELEASES, restore


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    """A release's folder. Its project and warehouse are restored in the working directory."""
    restore(request.param, tmp_path)
    return request.param
