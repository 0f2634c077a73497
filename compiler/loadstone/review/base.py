"""Reads the manifest that a project is compared with."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from loadstone.core.errors import ProjectError, StartError
from loadstone.project.manifest import MANIFEST_FILE, MANIFEST_FORMAT

_WRITE_IT = "run `loadstone compile` on the version to compare with, and keep its target/manifest.json"


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)


class BaseJob(_Keys):
    path: str
    description: str
    tags: list[str]
    depends_on: list[str]
    source: dict[str, list[str] | str]
    mode: str
    targets: list[str]
    rejects: str
    definition: dict[str, Any] | None = None  # The first release wrote none.


class BaseOutput(_Keys):
    name: str
    default_schema: str
    database: str | None


class Base(_Keys):
    project: str
    dialect: str
    output: BaseOutput | None = None
    jobs: dict[str, BaseJob]


def read_base(folder: Path) -> Base:
    """Raises StartError."""
    path = folder.expanduser() / MANIFEST_FILE
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise StartError(f"there is no {MANIFEST_FILE} in {folder}\n  fix: {_WRITE_IT}") from None
    except OSError as error:
        raise StartError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise damaged(folder, "it is not JSON") from None
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise damaged(folder, "it has no `version`")
    if version > MANIFEST_FORMAT:
        raise StartError(
            f"{path} has version {version}, and this Loadstone reads up to version {MANIFEST_FORMAT}\n"
            "  fix: upgrade Loadstone, or write the manifest again with this release"
        )
    try:
        return Base.model_validate(document)
    except ValidationError as error:
        raise damaged(folder, cause_of(error)) from None


def damaged(folder: Path, cause: str) -> StartError:
    return StartError(
        f"{folder / MANIFEST_FILE} is damaged, or no manifest of this release: {cause}\n  fix: {_WRITE_IT}"
    )


def cause_of(error: ValueError | ProjectError) -> str:
    """The first, without the value."""
    if isinstance(error, ProjectError):
        return error.diagnostics[0].message
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"`{'.'.join(map(str, first['loc']))}`: {first['msg'].lower()}"
