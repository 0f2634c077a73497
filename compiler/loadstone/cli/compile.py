"""`loadstone compile`."""

import difflib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import get_args

import click

from loadstone.cli import terminal
from loadstone.cli.options import FOLDER, Shared, shared_options
from loadstone.cli.outputs import check_outputs
from loadstone.cli.summary import print_warnings
from loadstone.cli.terminal import plural
from loadstone.core.errors import LoadstoneError, StartError
from loadstone.model.job import DialectName
from loadstone.planning.offline import compile_jobs
from loadstone.project.loader import Workspace
from loadstone.runner.artifacts import MANIFEST_FILE, manifest, write_json, write_whole
from loadstone.sql.script import Script, first_words


@click.command("compile")
@click.option(
    "--dialect",
    metavar="NAME",
    help=f"One of {', '.join(get_args(DialectName))}; needs no profile. Default: the output's.",
)
@click.option(
    "--out", type=FOLDER, metavar="DIR", help="Write DIR/<job>.sql, not target/compiled/<dialect>/."
)
@click.option("--stdout", is_flag=True, help="Print the SQL, and write nothing.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 with a diff where the files differ.")
@shared_options(selects=True)
def command(shared: Shared, dialect: str | None, out: Path | None, stdout: bool, check: bool) -> None:
    """Write the SQL that `run` executes, one file a job. This needs no connection."""
    if stdout and (out or check):
        raise click.UsageError("--stdout reads and writes no file, so it cannot go with --out or --check.")
    project_options = shared.project_options()
    workspace = project_options.load(dialect and dialect.lower())
    scripts = compile_jobs(project_options, workspace, shared.selected(workspace))
    for name, script in scripts.items():
        print_warnings(shared, name, script.plan.schema.warnings)
    report = _Report(shared, workspace, scripts)
    folder = out or Path(os.path.relpath(workspace.target_path / "compiled" / workspace.output.type))
    if stdout:
        report.print_sql()
    elif check:
        report.check(folder)
    else:
        if out:
            check_outputs(shared, "--out", [out / f"{name}.sql" for name in scripts], workspace)
        report.write(folder)


class _Report:
    """Each job's text is made when it is needed, and not kept."""

    def __init__(self, shared: Shared, workspace: Workspace, scripts: Mapping[str, Script]) -> None:
        self._shared = shared
        self._workspace = workspace
        self._scripts = scripts
        self._dialect = workspace.output.type

    def print_sql(self) -> None:
        if self._shared.as_json:
            self._print_json({name: {"sql": script.text()} for name, script in self._scripts.items()})
            return
        for position, script in enumerate(self._scripts.values()):
            terminal.print_file(("\n" if position else "") + script.text())

    def write(self, folder: Path) -> None:
        target, files = self._workspace.target_path, {}
        try:
            for name, script in self._scripts.items():
                path, text = folder / f"{name}.sql", script.text()
                if _read(path) != text:
                    write_whole(path, text, folder)
                files[name] = {"file": path.as_posix()}
            stale = list(self._stale(folder))
            for path in stale:
                path.unlink()
                self._shared.tell(f"Removed {path}, whose job is gone.")
            write_json(target / MANIFEST_FILE, manifest(self._workspace), target)
        except OSError as error:
            raise StartError(f"cannot write {error.filename or folder}: {error.strerror}") from error
        self._shared.tell(f"Compiled {plural(len(files), 'job')} for {self._dialect} into {folder}")
        self._print_json(files, stale)

    def check(self, folder: Path) -> None:
        files, stale = {}, list(self._stale(folder))
        for name, script in self._scripts.items():
            path = folder / f"{name}.sql"
            files[name] = {"file": path.as_posix(), "diff": self._diff(path, script.text())}
        for path in stale:
            self._diff(path, "")
        self._print_json(files, stale)
        if differing := len(stale) + sum(bool(file["diff"]) for file in files.values()):
            raise LoadstoneError(
                f"{plural(differing, 'file')} in {folder} {'is' if differing == 1 else 'are'} out of date\n"
                "  fix: run this command without --check"
            )
        self._shared.tell(f"{folder} is up to date: {plural(len(files), 'job')} for {self._dialect}")

    def _diff(self, path: Path, new: str) -> str:
        old = _read(path)
        # Git may have checked the files out with CRLF.
        before, after = (text.replace("\r\n", "\n").split("\n") if text else [] for text in (old, new))
        labels = (path.as_posix() if old else "/dev/null", path.as_posix() if new else "/dev/null")
        diff = "".join(f"{line}\n" for line in difflib.unified_diff(before, after, *labels, lineterm=""))
        if not self._shared.as_json:
            terminal.print_file(diff)
        return diff

    def _stale(self, folder: Path) -> Iterator[Path]:
        """The files of removed jobs. Only one that begins as we would have begun it is ours."""
        if len(self._scripts) < len(self._workspace.jobs):
            return
        for path in sorted(folder.glob("*.sql")):
            heading = f"-- {first_words(path.stem, self._dialect)}"
            if path.stem not in self._scripts and _read(path).startswith(heading):
                yield path

    def _print_json(self, jobs: Mapping[str, Mapping[str, str]], stale: list[Path] | None = None) -> None:
        if self._shared.as_json:
            entries = [
                {"job": name, **keys, "warnings": list(self._scripts[name].plan.schema.warnings)}
                for name, keys in jobs.items()
            ]
            paths = [path.as_posix() for path in stale or ()]
            terminal.print_json({"dialect": self._dialect, "jobs": entries, "stale": paths})


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.is_file() else ""
