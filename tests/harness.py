"""A throwaway project on any engine, and ways to look at what it loaded."""

import json
import subprocess
import sys
import textwrap
import traceback
import uuid
from collections import Counter
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from pathlib import Path

import yaml

from loadstone import Project
from loadstone.core.datatypes import TEXT, Kind, parse_type
from loadstone.core.names import TableName
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.registry import open_connection
from loadstone.engines.session import Session
from loadstone.plan.operations import Constant, Convert
from loadstone.project.options import ProjectOptions
from loadstone.runner.replay import replay
from loadstone.runner.run import run_jobs
from loadstone.runner.scheduler import Progress
from loadstone.runner.scope import RunOptions, Task
from loadstone.runner.undo import Undoing, undo
from loadstone.sources.mended import Mended
from loadstone.sql.trees import select
from loadstone.state.records import read_records

COMMAND = Path(sys.executable).with_name("loadstone")
OUTCOMES = ("loaded", "rejected", "filtered", "superseded", "withheld")
PARSERS = {
    Kind.SMALLINT: int,
    Kind.INTEGER: int,
    Kind.BIGINT: int,
    Kind.DECIMAL: Decimal,
    Kind.DOUBLE: float,
    Kind.BOOLEAN: {"true": True, "false": False}.__getitem__,
    Kind.DATE: date.fromisoformat,
    Kind.TIME: time.fromisoformat,
    Kind.TIMESTAMP: datetime.fromisoformat,
    Kind.TIMESTAMPTZ: datetime.fromisoformat,
    Kind.VARIANT: lambda text: json.loads(text, parse_float=Decimal),
}


def typed(text, datatype):
    return None if text is None else PARSERS.get(datatype.kind, str)(text)


def in_order(rows):
    return sorted(rows, key=lambda row: [(value is None, _sortable(value)) for value in row])


def _sortable(value):
    return str(value) if value is None or isinstance(value, dict | list) else value


class Site:
    """With an `output`, the project gets a schema and a name of its own in that shared warehouse."""

    def __init__(self, root, output=None):
        self.root = root
        self.name = "site" if output is None else f"site_{uuid.uuid4().hex[:10]}"
        self.engine = "duckdb" if output is None else output["type"]
        self.write({"loadstone.yml": f"name: {self.name}\n"})
        if output is not None:
            profile = {"target": "test", "outputs": {"test": {**output, "schema": self.name}}}
            self.write({"profiles.yml": yaml.safe_dump({self.name: profile})})

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def connect(self, **connections):
        """Adds them to its profile."""
        path = self.root / "profiles.yml"
        profile = {"outputs": {"dev": {"type": "duckdb"}}}
        profile = yaml.safe_load(path.read_text())[self.name] if path.exists() else profile
        path.write_text(yaml.safe_dump({self.name: profile | {"connections": connections}}))

    def job(self, text, name="j"):
        self.write({f"jobs/{name}.yml": textwrap.dedent(text)})

    def run_all(self, **options):
        results = {result.job: result for result in Project.load(self.root).run(**options).results}
        for result in results.values():
            assert result.read == sum(getattr(result, outcome) for outcome in OUTCOMES)
        return results

    def run(self, **options):
        (result,) = self.run_all(**options).values()
        return result

    def load(self, **options):
        """Runs the one job, which must not fail."""
        result = self.run(**options)
        assert result.status != "failed", result.message
        return result

    def replay(self, mended=None, name="j"):
        decimal = ProjectOptions(self.root).load().jobs[name].source.decimal
        result = self._do(
            name, Task("replay", partial(replay, mended=mended and Mended(self.root / mended, decimal)))
        )
        assert result.read == sum(getattr(result, outcome) for outcome in OUTCOMES)
        return result

    def undo(self, run_id=None, name="j"):
        workspace = ProjectOptions(self.root).load()
        job = workspace.jobs[name]
        with self.session() as session:
            shown = Undoing(session, self.name, job, read_records(session, self.name, job), run_id)
        return self._do(name, Task("undo", partial(undo, shown=shown), loads=False))

    def _do(self, name, task):
        options = ProjectOptions(self.root)
        run, faults = run_jobs(options.load(), [name], RunOptions(), Progress(), options, task=task)
        assert not faults, traceback.format_exception(faults[0])
        return run.results[0]

    def last_run_id(self):
        return json.loads((self.root / "target/run_results.json").read_text())["run_id"]

    def open_rejects(self, table="t_rejects"):
        return [
            (file, line)
            for file, line, by in self.rows(table, "_file", "_line", "_resolved_by")
            if by is None
        ]

    def compile(self, dialect=None, name="j", expand=False):
        return Project.load(self.root).compile(dialect=dialect, expand=expand)[name]

    def command(self, *args, **options):
        done = subprocess.run(
            [COMMAND, *map(str, args)], cwd=self.root, capture_output=True, text=True, **options
        )
        assert "Traceback" not in done.stderr or "--debug" in args, done.stderr
        return done

    @contextmanager
    def session(self):
        with open_connection(
            ConnectionOptions(ProjectOptions(self.root).load().output, self.root, "test")
        ) as warehouse:
            yield Session(warehouse)

    def sql(self, statement):
        """The engine's own SQL."""
        with self.session() as session:
            return [tuple(row.values()) for row in session.connection.execute(statement).rows]

    def create(self, table, columns, rows=()):
        """`columns` maps names to logical types; values are given as they would be in a file."""
        types = {name: parse_type(spelling) for name, spelling in columns.items()}
        with self.session() as session:
            name, dialect = self._name(session, table), session.dialect
            sql, tables = dialect.sql, dialect.ledger.tables
            if notes := tables.note_types(name, types):
                session.execute_all([*dialect.ledger.create(), *notes])
            session.execute_all([tables.create_schema(name), tables.create_table(name, types)])
        self.insert(table, columns, rows)
        return sql.table(name)

    def insert(self, table, columns, rows):
        with self.session() as session:
            dialect, sql = session.dialect, session.dialect.sql
            for row in rows:
                texts = [Constant(None if value is None else str(value), TEXT) for value in row]
                inner = select(
                    sql.alias(sql.constant(text), name) for name, text in zip(columns, texts, strict=True)
                )
                values = (
                    dialect.conversions.convert(sql.column(n), Convert(n, parse_type(t)))
                    for n, t in columns.items()
                )
                query = sql.print(select(values, f"({sql.print(inner)}) AS given"))
                target = sql.table(self._name(session, table))
                session.execute(
                    sql.statement("insert", table=target, columns=[*map(sql.name, columns)], query=query)
                )

    def name_of(self, table):
        """As a job's own SQL spells it."""
        return table if self.engine == "duckdb" else f"{self.name}.{table}"

    def drop(self, table):
        with self.session() as session:
            session.connection.execute(f"DROP TABLE {session.dialect.sql.table(self._name(session, table))}")

    def types(self, table):
        """Each column's logical type, by lower-case name; None where there is no such table."""
        with self.session() as session:
            columns = session.connection.describe(self._name(session, table))
        return columns and {column.name.lower(): str(column.type) for column in columns}

    def rows(self, table, *names):
        """Sorted, with NULLs last, as Python values."""
        with self.session() as session:
            name, dialect = self._name(session, table), session.dialect
            described = {column.name.lower(): column for column in session.connection.describe(name)}
            columns = [described[name] for name in names or described]
            texts = (
                dialect.sql.alias(dialect.functions.column_text(c), f"c{n}") for n, c in enumerate(columns)
            )
            rows = session.read(dialect.sql.selection(select(texts, dialect.sql.table(name)))).rows
        return in_order(tuple(map(typed, row.values(), (column.type for column in columns))) for row in rows)

    def rejects(self, table="t_rejects"):
        """(file, line, "column:rule ...") for each row."""
        return in_order(
            (file, line, " ".join(sorted(f"{e['column'] or ''}:{e['rule']}" for e in json.loads(errors))))
            for file, line, errors in self.rows(table, "_file", "_line", "_errors")
        )

    def messages(self, table="t_rejects"):
        return Counter(e["message"] for (errors,) in self.rows(table, "_errors") for e in json.loads(errors))

    @staticmethod
    def _name(session, table):
        return TableName.parse(table).in_schema(session.connection.options.output.schema)


def counts(result):
    """The counts that are not zero."""
    return {name: count for name, count in result.counts().items() if count}
