"""What a run leaves in `target/`: its scratch folder, and each job's SQL."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from loadstone.core.errors import StartError


class Transcript:
    def __init__(self, path: Path | None) -> None:
        """An earlier run's file stays until this one sends a statement."""
        self._path = path
        self._statements: list[str] = []
        self.problem: str | None = None

    def add(self, statement: str) -> None:
        """Raises nothing: a full disk must not keep a ROLLBACK from being sent."""
        text = f"\n{statement}" if self._statements else statement
        try:
            if self._path and not self.problem:
                if not self._statements:
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                    self._path.unlink(missing_ok=True)  # It may be a link to something else.
                with self._path.open("ab") as file:
                    file.write(text.encode(errors="backslashreplace"))
        except OSError as error:
            self.problem = f"cannot write {self._path}: {error.strerror}"
        self._statements.append(text)

    def __str__(self) -> str:
        return "".join(self._statements)


_LOCK = "lock"
_RUN_IDS = f"{'[0-9]' * 8}_{'[0-9]' * 6}_*"


@contextmanager
def scratch_folder(parent: Path, run_id: str) -> Iterator[Path]:
    """Also removes what killed runs left in `parent`."""
    folder = parent / run_id
    try:
        for other in parent.glob(_RUN_IDS):
            with suppress(sqlite3.OperationalError), _lock(other):
                shutil.rmtree(other, ignore_errors=True)
        folder.mkdir(parents=True)
        lock = _lock(folder)
    except (OSError, sqlite3.OperationalError) as error:
        raise StartError(f"cannot write in {parent}: {error}") from error
    try:
        with lock:
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            parent.rmdir()


def _lock(folder: Path) -> closing[sqlite3.Connection]:
    # The standard library's one file lock for every system. It ends with the process, however that dies.
    connection = sqlite3.connect(folder / _LOCK, timeout=0, isolation_level=None)
    connection.execute("BEGIN EXCLUSIVE")
    return closing(connection)
