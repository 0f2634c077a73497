"""A job's SQL, written as it is sent, so that a run that is killed leaves it too."""

from pathlib import Path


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
