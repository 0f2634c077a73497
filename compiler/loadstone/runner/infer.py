"""Finds what a job inherits, and saves it as the job's schema file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from loadstone.core.datatypes import VARIANT
from loadstone.core.names import normalize
from loadstone.engines.local import local_engine
from loadstone.engines.registry import get_dialect
from loadstone.engines.session import Session
from loadstone.model.job import Flatten, Job
from loadstone.model.saved import SavedColumn
from loadstone.planning.catalog import LiveCatalog
from loadstone.planning.planner import plan_job
from loadstone.planning.read_only import read_only_session, source_warnings
from loadstone.project.loader import Workspace
from loadstone.project.schema_writer import save_schema, unsaved
from loadstone.schema.paths import PathNode, find_paths
from loadstone.sources.base import PriorSchema
from loadstone.sources.feeds import open_feed
from loadstone.state.records import read_records, remembered_columns


@dataclass(frozen=True)
class Inference:
    file: Path
    kept: Sequence[SavedColumn]  # as the file had them
    added: Sequence[SavedColumn]  # or given their type
    trees: Mapping[str, PathNode]
    warnings: Sequence[str]


@contextmanager
def inferring(workspace: Workspace, jobs: Sequence[Job]) -> Iterator[Session]:
    """Connects to a remote warehouse only if a job takes its columns from there."""
    is_local = get_dialect(workspace.output.type).capabilities.is_local
    if is_local or any(
        open_feed(workspace, job).is_in_warehouse or job.inherits_from == "target" for job in jobs
    ):
        with read_only_session(workspace) as session:
            yield session
    else:
        with local_engine(root=workspace.root) as engine:
            yield Session(engine)


def infer(workspace: Workspace, job: Job, session: Session, *, reset: bool) -> Inference:
    kept = () if reset else workspace.saved.get(job.name, ())
    prior = PriorSchema(
        kept,
        remembered_columns(read_records(session, workspace.name, job, whole=False)),
        takes_new_paths=True,
    )
    feed = open_feed(workspace, job)
    feed.choose_present()
    planned = plan_job(workspace.name, feed, LiveCatalog(session), prior)
    source, resolved = planned.source, planned.resolved
    # The paths of a variant that is not flattened are still worth seeing, to write `from` with.
    others = [name for name, column in source.columns.items() if column.type == VARIANT]
    others = [name for name in others if name not in resolved.trees]
    documents = source.documents(others, (job.flatten or Flatten.model_construct()).sample)
    trees = {**resolved.trees, **{name: find_paths(name, documents[name]) for name in others}}
    inherited = resolved.schema.inherited
    file = save_schema(workspace.root, job.name, inherited, datetime.now(UTC), reset=reset)
    added = unsaved(inherited, kept)
    names = {normalize(column.name) for column in added}
    kept = tuple(column for column in kept if normalize(column.name) not in names)
    return Inference(file, kept, added, trees, [*source_warnings(source), *resolved.schema.warnings])
