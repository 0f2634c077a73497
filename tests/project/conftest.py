import pytest

from loadstone.core import secrets as masking
from loadstone.core.errors import ProjectError
from loadstone.project.loader import load_project


@pytest.fixture(autouse=True)
def no_secrets_remembered(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", set())


@pytest.fixture
def load(tmp_path):
    """Writes the files and loads them. A text stands for `jobs/j.yml`."""

    def load(files, **options):
        files = {"jobs/j.yml": files} if isinstance(files, str | bytes) else files
        for name, content in {"loadstone.yml": "name: p\n", **files}.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_project(tmp_path, **options)

    return load


@pytest.fixture
def mistakes(load):
    """The texts of the diagnostics that loading gives."""

    def mistakes(files, **options):
        with pytest.raises(ProjectError) as caught:
            load(files, **options)
        return [str(diagnostic) for diagnostic in caught.value.diagnostics]

    return mistakes


@pytest.fixture
def mistake(mistakes):
    """The only diagnostic: one mistake must not raise a second alarm."""

    def mistake(files, **options):
        (only,) = mistakes(files, **options)
        return only

    return mistake
