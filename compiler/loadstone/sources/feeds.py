"""The feed for a job. It imports no planner, which a run with nothing new never needs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from loadstone.engines.registry import dialect_of
from loadstone.model.job import Job
from loadstone.project.loader import Workspace
from loadstone.sources.base import Feed
from loadstone.storage.files import Storage


def open_feed(
    workspace: Workspace,
    job: Job,
    *,
    full_refresh: bool = False,
    in_place: bool = False,
    scratch: Path | None = None,
    report: Callable[[str], None] = lambda step: None,
    storage: Storage | None = None,
) -> Feed:
    """Downloads go to `scratch`, and `report` is told of them, unless a `storage` is open already.

    `in_place` heeds the job's `stage`.
    """
    feed: type[Feed]
    if job.source.is_elsewhere:
        from loadstone.sources.databases import DatabaseFeed as feed
    elif not job.source.files:
        from loadstone.sources.tables import TableFeed as feed
    elif job.source.stage and in_place and dialect_of(workspace.output).landing.reads_stages:
        from loadstone.sources.staged import StagedFeed as feed
    elif job.source.archive:
        from loadstone.sources.archive import ArchivingFeed as feed
    else:
        from loadstone.sources.file_feed import FileFeed as feed
    connection = partial(workspace.connection, name) if (name := job.source.connection) else None
    storage = storage or feed.storage_type(workspace.root, connection, scratch, report)
    return feed(job, storage, workspace.saved.get(job.name, ()), full_refresh=full_refresh)
