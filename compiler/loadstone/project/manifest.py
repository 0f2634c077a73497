"""`manifest.json`: each job as a later `plan` or `--state` compares it."""

from typing import Any

from loadstone.model.job import Job
from loadstone.project.definition import define
from loadstone.project.loader import Workspace
from loadstone.project.sealing import Seal

MANIFEST_FORMAT = 1
MANIFEST_FILE = "manifest.json"


def manifest(workspace: Workspace) -> dict[str, Any]:
    """The same for two checkouts of one commit."""
    output = workspace.output
    return {
        "version": MANIFEST_FORMAT,
        "project": workspace.name,
        "dialect": output.type,
        "output": {"name": output.name, "default_schema": output.schema, "database": output.database},
        "jobs": {name: _entry(workspace, job) for name, job in workspace.jobs.items()},
    }


def _entry(workspace: Workspace, job: Job) -> dict[str, Any]:
    seal, definition = Seal(workspace, job.name), define(job, workspace.saved.get(job.name, ()))
    return seal.close_listing(describe_job(job)) | {"definition": seal.close(definition)}


def describe_job(job: Job) -> dict[str, Any]:
    source = job.source
    given = {"files": list(source.files), "table": [*map(str, source.table)], "query": source.query}
    given["connection"] = source.connection
    return {
        "name": job.name,
        "path": job.origin.file,
        "description": job.description,
        "tags": list(job.tags),
        "depends_on": list(job.depends_on),
        "source": {key: value for key, value in given.items() if value},
        "mode": job.target.mode,
        "targets": [str(target.table) for target in job.targets],
        "rejects": str(job.reject_table),
    }
