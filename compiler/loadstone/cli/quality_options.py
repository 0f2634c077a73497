"""What `profile` and `validate` share: their flags, their progress bar, and where their results go."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from loadstone.cli import terminal
from loadstone.cli.options import Shared
from loadstone.cli.reading import job_from_flags, with_source_options
from loadstone.core.errors import StartError
from loadstone.engines.registry import DEFAULT_ENGINE, get_engine
from loadstone.model.job import ReadOptions
from loadstone.quality.intake import Intake
from loadstone.quality.saving import Saved
from loadstone.runner.artifacts import write_whole

PAGE = click.Path(dir_okay=False, path_type=Path)
MOST_FILES = 15  # in a summary
_MOST_WARNINGS = 5

paths_argument = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
html_option = click.option("--html", type=PAGE, metavar="FILE", help="Also write a self-contained page.")
with_reading_options = with_source_options(ReadOptions.model_fields)


def intake_of(paths: Sequence[str], reading: Mapping[str, Any]) -> Intake:
    source = {**reading, "files": list(paths)}
    sections = {"source": source, "target": {"table": "files"}}
    return Intake(Path.cwd(), job_from_flags(sections, get_engine(DEFAULT_ENGINE).output("files")))


@contextmanager
def counting_files(shared: Shared, total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each finished file. The bar shows only on a terminal."""
    if shared.quiet or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield lambda: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(bar_width=20), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(
        progress.SpinnerColumn("line"), *columns, console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


def print_warnings(shared: Shared, warnings: Sequence[str]) -> None:
    for warning in warnings[:_MOST_WARNINGS]:
        shared.warn(warning)
    if rest := len(warnings[_MOST_WARNINGS:]):
        shared.warn(f"and {rest:,} more, which --json and --html list")


def write_page(shared: Shared, path: Path, page: str) -> None:
    try:
        write_whole(path, page, path.parent)
    except OSError as error:
        raise StartError(f"cannot write {path}: {error.strerror}") from error
    shared.tell(f"Wrote {path}")


def tell_saved(shared: Shared, saved: Saved) -> None:
    shared.tell(f"Saved {terminal.plural(saved.rows, 'row')} in {saved.table}, with run_id {saved.run_id}")
