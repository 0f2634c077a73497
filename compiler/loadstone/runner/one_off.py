"""A workspace for jobs that no project holds."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from loadstone.model.graph import Graph, Node
from loadstone.model.job import Job
from loadstone.model.output import Output
from loadstone.project.loader import Workspace

# The ledger records the loads of `loadstone load` under this project name.
ONE_OFF_PROJECT = "loadstone load"


@contextmanager
def one_off_workspace(name: str, root: Path, output: Output, jobs: Iterable[Job]) -> Iterator[Workspace]:
    """What a run would leave in target/ goes to a temporary folder."""
    by_name = {job.name: job for job in jobs}
    with TemporaryDirectory(prefix="loadstone_") as target:
        yield Workspace(root, name, Path(target), output, by_name, {}, Graph(dict.fromkeys(by_name, Node())))
