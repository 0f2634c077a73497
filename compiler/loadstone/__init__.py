"""Loadstone compiles YAML load jobs into SQL, and runs it."""

# The command imports this file before it can handle Ctrl-C, so even `typing` waits.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from loadstone.api import Project
    from loadstone.core.errors import LoadstoneError, ProjectError

__all__ = ["LoadstoneError", "Project", "ProjectError"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `loadstone --help` does not load the compiler.
    if name == "Project":
        from loadstone.api import Project

        return Project
    if name in (*__all__, "errors"):
        from importlib import import_module

        errors = import_module("loadstone.core.errors")
        return getattr(errors, name, errors)
    raise AttributeError(f"module 'loadstone' has no attribute {name!r}")
