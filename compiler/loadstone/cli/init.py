"""`loadstone init`."""

import json
import os
import shlex
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import click

from loadstone.cli import terminal
from loadstone.cli.options import FOLDER, Shared, nearest_project, shared_options
from loadstone.core.errors import StartError
from loadstone.core.names import normalize
from loadstone.project.json_schema import job_json_schema
from loadstone.project.parsing.yaml_file import find_yaml

# Each file of a new project, and its template. The project file is last, so a folder that has it is whole.
_EXAMPLE = {"jobs/orders.yml": "orders.yml", "data/orders_2026-01.csv": "orders.csv"}
_TEMPLATES = {".gitignore": "gitignore", "loadstone.yml": "loadstone.yml"}
JOB_SCHEMA = ".loadstone/job.schema.json"
_TEMPLATE_NAME = "my_project"


@click.command("init")
@click.argument("folder", type=FOLDER, default=".", metavar="[DIR]")
@shared_options(project=False)
def command(shared: Shared, folder: Path) -> None:
    """Start a small project in DIR, by default here. No file is overwritten."""
    folder = folder.expanduser()
    if existing := find_yaml(folder, "loadstone"):
        raise StartError(f"{existing} exists, so this is a project already\n  fix: name another folder")
    name, texts = _project_name(folder), project_texts(folder, _EXAMPLE)
    if nearest_project(folder.resolve()):
        from loadstone.cli.overwrite_guard import check_outputs

        new = [folder / path for path in texts if not os.path.lexists(folder / path)]
        check_outputs(shared, "init", new)
    created = [path for path, text in texts.items() if create(folder / path, text)]
    kept = [path for path in texts if path not in created]
    if shared.as_json:
        terminal.print_json({"project": name, "folder": str(folder), "created": created, "kept": kept})
    for path in created:
        shared.tell(f"Created {folder / path}")
    for path in kept:
        advice = f": see that it lists {', '.join(texts[path].split())}" if path == ".gitignore" else ""
        shared.warn(f"{folder / path} exists, and is left as it is{advice}")
    shared.tell("\nNext:" + ("" if folder == Path() else f"\n  cd {shlex.quote(str(folder))}"))
    shared.tell("  loadstone run              loads the orders, and rejects the one bad row")
    shared.tell("  loadstone rejects orders   says why")
    shared.tell("  loadstone compile          writes the SQL, for you to read")


def _project_name(folder: Path) -> str:
    return normalize(folder.resolve().name) or _TEMPLATE_NAME


def project_texts(folder: Path, example: Mapping[str, str]) -> dict[str, str]:
    texts = {JOB_SCHEMA: json.dumps(job_json_schema(), indent=2) + "\n"} | {
        name: (files("loadstone.templates") / "init" / template).read_text(encoding="utf-8")
        for name, template in {**example, **_TEMPLATES}.items()
    }
    texts["loadstone.yml"] = texts["loadstone.yml"].replace(_TEMPLATE_NAME, f'"{_project_name(folder)}"')
    return texts


def create(path: Path, text: str) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() or path.is_symlink():
            return False
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise StartError(f"cannot write {path}: {error.strerror}") from error
    return True
