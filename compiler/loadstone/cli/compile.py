"""`loadstone compile`."""

import difflib
import gc
import os
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import get_args

import click

from loadstone.cli import terminal
from loadstone.cli.options import FOLDER, Shared, shared_options
from loadstone.cli.overwrite_guard import check_outputs
from loadstone.cli.summary import print_warnings
from loadstone.core.errors import LoadstoneError, StartError, plural
from loadstone.core.writing import write_json, write_whole
from loadstone.engines.registry import dialect_of
from loadstone.model.job import DialectName
from loadstone.planning.texts import Texts, compile_texts
from loadstone.project.loader import Workspace
from loadstone.project.manifest import MANIFEST_FILE, manifest
from loadstone.sql.printing import SHARED, first_words
from loadstone.sql.script import Form


@click.command("compile")
@click.option(
    "--dialect",
    metavar="NAME",
    help=f"One of {', '.join(get_args(DialectName))}; needs no profile. Default: the output's.",
)
@click.option(
    "--out", type=FOLDER, metavar="DIR", help="Write DIR/<job>.sql, not target/compiled/<dialect>/."
)
@click.option("--stdout", is_flag=True, help="Print each job's SQL whole, and write nothing.")
@click.option("--expand", is_flag=True, help="Spell out the named functions and shared steps in each job.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 with a diff where the files differ.")
@shared_options(selects=True)
def command(
    shared: Shared, dialect: str | None, out: Path | None, stdout: bool, expand: bool, check: bool
) -> None:
    """Write the SQL that `run` executes, a file a job and one that they share. This needs no connection."""
    if stdout and (out or check):
        raise click.UsageError("--stdout reads and writes no file, so it cannot go with --out or --check.")
    project_options = shared.project_options()
    workspace = project_options.load(dialect and dialect.lower())
    gc.freeze()  # What is loaded so far stays, so no collection need walk it.
    whole = Form.EXPANDED if expand else Form.CALLED if stdout else None
    texts = compile_texts(project_options, workspace, shared.selected(workspace), whole)
    for name, warnings in texts.warnings.items():
        print_warnings(shared, name, warnings)
    report = _Report(shared, workspace, texts, is_short=whole is None)
    folder = out or Path(os.path.relpath(workspace.target_path / "compiled" / workspace.output.type))
    if stdout:
        report.print_sql()
    elif check:
        report.check(folder)
    else:
        if out:
            check_outputs(shared, "--out", [out / f"{name}.sql" for name in (*texts.sql, SHARED)], workspace)
        report.write(folder)


class _Report:
    def __init__(self, shared: Shared, workspace: Workspace, texts: Texts, *, is_short: bool) -> None:
        self._is_short = is_short
        self._shared = shared
        self._workspace = workspace
        self._compiled = texts
        self._jobs = texts.sql
        self._dialect = workspace.output.type

    def print_sql(self) -> None:
        if self._shared.as_json:
            self._print_json({name: {"sql": text} for name, text in self._jobs.items()})
            return
        for position, text in enumerate(self._jobs.values()):
            terminal.print_file(("\n" if position else "") + text)

    def _texts(self, folder: Path) -> dict[str, str]:
        """By each file's name, less `.sql`."""
        if not (self._is_short and self._jobs):
            return self._jobs
        if SHARED in map(str.lower, self._jobs):
            raise StartError(
                f"{SHARED}.sql holds what the jobs share\n  fix: rename the job {SHARED}, or use --expand"
            )
        shared, earlier = self._compiled.shared, _read(folder / f"{SHARED}.sql")
        if earlier.startswith(first_words(SHARED, self._dialect)) and not self._is_whole_project:
            shared.keep(earlier)
        return self._jobs | {SHARED: shared.text(dialect_of(self._workspace.output))}

    @property
    def _is_whole_project(self) -> bool:
        return len(self._jobs) == len(self._workspace.jobs)

    def write(self, folder: Path) -> None:
        target, files = self._workspace.target_path, {}
        try:
            for name, text in self._texts(folder).items():
                path = folder / f"{name}.sql"
                if _read(path) != text:
                    write_whole(path, text, folder)
                files[name] = {"file": path.as_posix()}
            stale = list(self._stale(folder, files))
            for path in stale:
                path.unlink()
                self._shared.tell(
                    f"Removed {path}, {'which no job reads' if path.stem == SHARED else 'whose job is gone'}."
                )
            write_json(target / MANIFEST_FILE, manifest(self._workspace), target)
        except OSError as error:
            raise StartError(f"cannot write {error.filename or folder}: {error.strerror}") from error
        self._shared.tell(f"Compiled {plural(len(self._jobs), 'job')} for {self._dialect} into {folder}")
        self._print_json(files, stale)

    def check(self, folder: Path) -> None:
        files = {}
        for name, text in self._texts(folder).items():
            path = folder / f"{name}.sql"
            files[name] = {"file": path.as_posix(), "diff": self._diff(path, text)}
        stale = list(self._stale(folder, files))
        for path in stale:
            self._diff(path, "")
        self._print_json(files, stale)
        if differing := len(stale) + sum(bool(file["diff"]) for file in files.values()):
            raise LoadstoneError(
                f"{plural(differing, 'file')} in {folder} {'is' if differing == 1 else 'are'} out of date\n"
                "  fix: run this command without --check"
            )
        self._shared.tell(f"{folder} is up to date: {plural(len(self._jobs), 'job')} for {self._dialect}")

    def _diff(self, path: Path, new: str) -> str:
        old = _read(path)
        # Git may have checked the files out with CRLF.
        before, after = (text.replace("\r\n", "\n").split("\n") if text else [] for text in (old, new))
        labels = (path.as_posix() if old else "/dev/null", path.as_posix() if new else "/dev/null")
        diff = "".join(f"{line}\n" for line in difflib.unified_diff(before, after, *labels, lineterm=""))
        if not self._shared.as_json:
            terminal.print_file(diff)
        return diff

    def _stale(self, folder: Path, current: Container[str]) -> Iterator[Path]:
        """The files of removed jobs. Only one that begins as we would have begun it is ours."""
        for path in sorted(folder.glob("*.sql")) if self._is_whole_project else ():
            if path.stem not in current and _read(path).startswith(first_words(path.stem, self._dialect)):
                yield path

    def _print_json(self, jobs: Mapping[str, Mapping[str, str]], stale: list[Path] | None = None) -> None:
        if self._shared.as_json:
            entries = [
                {"job": name, **keys, "warnings": self._compiled.warnings[name]}
                for name, keys in jobs.items()
                if name in self._jobs
            ]
            paths = [path.as_posix() for path in stale or ()]
            shared = None if SHARED in self._jobs else jobs.get(SHARED)
            terminal.print_json({"dialect": self._dialect, "jobs": entries, "shared": shared, "stale": paths})


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.is_file() else ""
