"""The `loadstone` command: finds a subcommand, and turns what it raises into a message and an exit code."""

from importlib import import_module
from typing import Any

import click

from loadstone.cli import signals, terminal
from loadstone.cli.options import DEBUG, spread_selectors
from loadstone.core.errors import LoadstoneError, ProjectError, suggest

# The summaries are here so that --help imports no command.
COMMANDS = {
    "init": "Start a small project that runs.",
    "new": "Write a job that loads these files, or a table.",
    "test": "Run the tests in job files, with no data or warehouse.",
    "compile": "Write each job's SQL, with no connection.",
    "plan": "Say what a change does to jobs, rows and tables.",
    "run": "Run jobs in dependency order.",
    "retry": "Run the failed and skipped jobs of the last run.",
    "replay": "Judge a job's open rejects again, and load those that pass.",
    "undo": "Take back the rows that one run added.",
    "load": "Load files into a DuckDB table, with no project.",
    "infer": "Save a job's inherited columns and variant paths.",
    "show": "Preview a job's schema and judged rows.",
    "ls": "List jobs.",
    "history": "List past runs.",
    "rejects": "Explain or export the rows that a job rejected.",
    "profile": "Describe the columns of data files.",
    "validate": "Check data files against their metadata.",
    "report": "Write an HTML page of jobs, runs and rejects.",
    "dbt-sources": "Describe the targets as sources for dbt.",
    "debug": "Check the project and its connection.",
}
# Any other is the `command` of the module of its name.
_SHARING_A_MODULE = {"profile": "quality", "validate": "quality"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"There is no command `{terminal.printable(cmd_name)}`: {suggest(cmd_name, COMMANDS)}")
        module = import_module(f"loadstone.cli.{_SHARING_A_MODULE.get(cmd_name, cmd_name.replace('-', '_'))}")
        command: click.Command = getattr(module, cmd_name if cmd_name in _SHARING_A_MODULE else "command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.NoSuchOption as error:
            if name := next((word for word in args if word in COMMANDS), None):
                ctx.fail(f"Flags come after the command: loadstone {name} {error.option_name}")
            raise

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        _, command, rest = super().resolve_command(ctx, args)
        return args[0], command, spread_selectors(rest)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (Exception, KeyboardInterrupt) as error:
            signals.end_work()
            if ctx.meta.get(DEBUG):
                terminal.print_traceback(error)
            terminal.error(_explain(error))
            ctx.exit(error.exit_code if isinstance(error, LoadstoneError) else 1)
        finally:
            signals.end_work()


def _explain(error: BaseException) -> str:
    if isinstance(error, ProjectError) and len(error.diagnostics) > 1:
        return f"{len(error.diagnostics)} mistakes\n\n{error}"
    if isinstance(error, LoadstoneError):
        return str(error)
    # DuckDB during a query, or a library while it is imported, turns a Ctrl-C into another error.
    if isinstance(error, KeyboardInterrupt) or signals.was_interrupted():
        return "interrupted"
    if isinstance(error, OSError) and error.strerror:
        return f"cannot use {error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"an unexpected {type(error).__name__}: {error}. --debug shows where it arose"


@click.group(
    "loadstone",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit codes: 0 done, with or without rejects; 1 a job or check failed; 2 could not start.",
)
@click.version_option(package_name="loadstone", message="%(prog)s %(version)s")
def cli() -> None:
    """Compiles YAML load jobs into SQL that you can review, and runs it without losing a row."""
    # The subcommand is imported by now, and about to start.
    signals.begin_work()
