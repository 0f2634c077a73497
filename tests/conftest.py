import os
import signal
from importlib import import_module
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

from tests.engines.gaps import gap_of
from tests.harness import Site

os.environ["DBT_ENGINE_PROFILES_DIR"] = os.devnull  # So that no test finds the profiles in ~/.dbt.
os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
# A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are imported, so a seed would not fix the examples.
providers._get_local_constants = lambda: providers._local_constants

# Each has a module in tests/engines/stand_ins whose `start(folder)` yields a profile's output.
STAND_INS = ("fakesnow", "spark", "sail", "postgres")


def pytest_addoption(parser):
    parser.addoption(
        "--refresh-golden", action="store_true", help="rewrite tests/sql/golden from today's compiler"
    )
    parser.addoption(
        "--output", type=Path, help="a YAML file with one output of a profile: run conformance there"
    )


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        engines = ["duckdb", *(pytest.param(name, marks=pytest.mark.engines) for name in STAND_INS)]
        given = metafunc.config.getoption("--output")
        metafunc.parametrize("engine", ["given"] if given else engines, indirect=True, scope="session")


def pytest_collection_modifyitems(items):
    # Dropped here rather than left out of the parameters, so that each engine still starts only once.
    items[:] = filter(_is_for_its_engine, items)
    for item in items:
        if (engine := _engine_of(item)) and (reason := gap_of(engine, item.name)):
            item.add_marker(pytest.mark.skip(reason=f"{engine}: {reason}"))


def _engine_of(item):
    return getattr(item, "callspec", None) and item.callspec.params.get("engine")


def _is_for_its_engine(item):
    only = item.get_closest_marker("only_on")
    return only is None or _engine_of(item) in only.args


@pytest.fixture(scope="session")
def engine(request, tmp_path_factory):
    if request.param == "duckdb":
        yield None
    elif request.param == "given":
        yield yaml.safe_load(request.config.getoption("--output").read_text())
    else:
        with import_module(f"tests.engines.stand_ins.{request.param}").start(
            tmp_path_factory.mktemp(request.param)
        ) as output:
            yield output


@pytest.fixture
def site(tmp_path):
    """A project on DuckDB."""
    return Site(tmp_path)


@pytest.fixture
def anywhere(engine, tmp_path):
    """A project on each engine that is at hand."""
    return Site(tmp_path, engine)
