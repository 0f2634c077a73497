"""Runs the `tests` of jobs on the local engine: each job's own SQL, less the ledger and the hooks."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loadstone.authoring.written_rows import as_version, by_name, canonical, guessed_types, text_of, words_of
from loadstone.core.datatypes import TEXT, DataType
from loadstone.core.errors import JobError, LoadstoneError
from loadstone.core.names import TableName
from loadstone.engines.local import local_engine
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.model.saved import SavedColumn
from loadstone.model.testing import Given, JobTest, Rejection
from loadstone.plan.model import ERRORS, LINE
from loadstone.plan.operations import Constant, Convert
from loadstone.planning.catalog import LiveCatalog
from loadstone.planning.offline import saved_target
from loadstone.planning.planner import PlannedJob, plan_job, prior_schema
from loadstone.project.loader import Workspace
from loadstone.readers.formats import extension, is_data_file
from loadstone.runner.verdicts import judge_counts
from loadstone.schema.matching import find_name, listed_name
from loadstone.schema.model import Schema
from loadstone.schema.targets import system_types
from loadstone.sources.feeds import open_feed
from loadstone.sql.script import Script
from loadstone.sql.steps import Role
from loadstone.sql.trees import select

Row = tuple[str | None, ...]

_OF_EARLIER_RUNS = (Role.CLOSE_REJECTS, Role.REPLACE, Role.BEGIN, Role.COMMIT)
# A test has one delivery, which comes from no store.
_WITHOUT = dict.fromkeys(("connection", "stage", "archive", "freshness", "watermark", "query", "read"))


@dataclass
class Outcome:
    job: str
    test: str
    error: str | None = None  # why the job could not run
    missing: list[dict[str, str | None]] = field(default_factory=list)  # rows of `expect`
    unexpected: list[dict[str, str | None]] = field(default_factory=list)  # rows of the target
    not_rejected: list[dict[str, Any]] = field(default_factory=list)  # entries of `rejected`
    also_rejected: list[dict[str, Any]] = field(default_factory=list)

    @property
    def has_passed(self) -> bool:
        return not (self.error or self.missing or self.unexpected or self.not_rejected or self.also_rejected)


def run_tests(workspace: Workspace, jobs: Sequence[Job]) -> Iterator[Outcome]:
    with (
        TemporaryDirectory(prefix="loadstone-") as scratch,
        local_engine(Path(scratch), "test", workspace.root) as engine,
    ):
        for job in jobs:
            for name, test in job.tests.items():
                outcome = Outcome(job.name, name)
                with TemporaryDirectory(dir=scratch) as folder:
                    trial = _Trial(workspace, job, test, Session(engine), Path(folder))
                    try:
                        trial.run(outcome)
                    except LoadstoneError as error:
                        outcome.error = str(error)
                    finally:
                        trial.tidy()
                yield outcome


class _Trial:
    def __init__(self, workspace: Workspace, job: Job, test: JobTest, session: Session, folder: Path) -> None:
        self._workspace, self._job, self._test, self._session, self._folder = (
            workspace,
            job,
            test,
            session,
            folder,
        )
        self._sql, self._tables = session.dialect.sql, session.dialect.ledger.tables
        self._made = [job.target.table, job.reject_table, *filter(None, [job.target.change_log])]
        self._script: Script | None = None

    def run(self, outcome: Outcome) -> None:
        test, table = self._test, self._job.target.table
        for name, rows in test.tables.items():
            self._made.append(other := self._workspace.output.qualify(_table_name(name)))
            self._create(other, guessed_types(rows) | self._referenced_types(other), rows)
        job, workspace = self._on_given(test.given)
        prior = prior_schema(self._workspace, job, ())
        for each in self._made:
            self._attach(each)

        def plan() -> PlannedJob:
            feed = open_feed(workspace, job)
            feed.choose_among(job.source.files)
            return plan_job(workspace.name, feed, LiveCatalog(self._session), prior)

        existing = [as_version(job, row) for row in test.existing]
        if job.inherits_from == "target":
            types = {column.name: column.type for column in saved_target(job, prior)}
            self._create(table, guessed_types(existing) | types | system_types(job.target, types), existing)
        elif existing:
            prior = replace(prior, remembered=self._load_existing(plan().schema, existing))
        self._load(plan())
        if test.expect is not None:
            outcome.missing, outcome.unexpected = self._differences(test.expect)
        if test.rejected is not None:
            outcome.not_rejected, outcome.also_rejected = _unmatched(test.rejected, self._failures())

    def _load_existing(self, schema: Schema, rows: Sequence[Mapping[str, Any]]) -> list[SavedColumn]:
        """Leaves the table that loading these rows would, and gives the guesses that the ledger would keep.

        `schema` is that of `given`. A column that only that has is new to the table.
        """
        types = {name: column.type for name, column in schema.targets[0].columns.items()}
        own = {find_name(word, types) or word: each for word, each in guessed_types(rows).items()}
        filled = {find_name(word, types) for row in rows for word, value in row.items() if value is not None}
        guessed = []
        for column in schema.columns:
            is_leaf = column.field and column.field.is_nested
            if column.name not in own and not (column.listed_as or column.origin == "schema file"):
                del types[column.name]
            elif column.origin == "guess" and column.name in filled and not is_leaf:
                types[column.name] = own[column.name]
                guessed.append(column.name)
        self._create(self._job.target.table, own | types, rows)
        return [
            replace(each, type=types[each.name], is_guessed=True, is_untyped=False, untyped_in=())
            for each in schema.inherited
            if each.name in guessed
        ]

    def _referenced_types(self, table: TableName) -> dict[str, DataType]:
        """A parent's column has the listed type of the column that references it."""
        return {
            listed_name(column.references.column or word): column.type
            for word, column in self._job.columns.items()
            if column.type and column.references and column.references.table.key == table.key
        }

    def _on_given(self, given: Given) -> tuple[Job, Workspace]:
        """The job as it reads that one file, and a workspace in which it is found."""
        job, root, text, name = self._job, self._workspace.root, given.text, given.file
        if name is None and text and "\n" not in text and is_data_file(Path(text)):
            text, name = None, text
        if text is not None:
            pattern = Path(next(iter(job.source.files), "").lower().removesuffix(".zip"))
            name = name or f"given.{extension(pattern) if is_data_file(pattern) else 'csv'}"
            root, name = self._folder, "/".join(part for part in Path(name).parts if part not in ("..", "/"))
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, "utf-8", newline="")
        elif not (root / (name or "")).is_file():
            raise JobError(f"`given` names {name}, which is no file. Paths start at the project's folder")
        keys = _WITHOUT | {"files": (name,), "table": (), "partial_load": False, "on_change": "fail"}
        keys |= {"encoding": "utf-8"} if text is not None else {}
        keys |= {"control": None} if job.source.control and job.source.control.suffix else {}
        # With rows to lose, the guard against emptying a table is part of what is tested.
        allow_empty = job.target.allow_empty or not self._test.existing
        changes = {
            "source": job.source.model_copy(update=keys),
            "targets": (job.target.model_copy(update={"create": True, "allow_empty": allow_empty}),),
            "rejects": job.rejects.model_copy(update={"create": True, "max_percent": 100}),
            "pre_sql": (),
            "post_sql": (),
            "file_options": {},
        }
        return job.model_copy(update=changes), replace(self._workspace, root=root)

    def _load(self, planned: PlannedJob) -> None:
        session, source = self._session, planned.source
        script = self._script = planned.script()
        records = source.land(session, script, self._folder).records
        rows = session.execute(script.statements(Role.COUNT_VERDICTS)[0]).rows
        if failure := judge_counts(
            script.plan, rows, records, source, lambda _: {}, is_resumed=False
        ).failure:
            raise JobError(failure)
        session.values |= {
            "loaded_at": str(datetime.now(UTC).replace(tzinfo=None)),
            "file_order": "",
            "failed_files": "",
        }
        steps = (
            step for step in script.commit if not step.statement.shared and step.role not in _OF_EARLIER_RUNS
        )
        session.execute_all(step.statement for step in steps)

    def _attach(self, table: TableName) -> None:
        if table.database:
            self._session.connection.execute(
                f"ATTACH IF NOT EXISTS ':memory:' AS {self._sql.name(table.database)}"
            )

    def _create(
        self, table: TableName, types: Mapping[str, DataType], rows: Sequence[Mapping[str, Any]]
    ) -> None:
        if not types:
            raise JobError(f"nothing tells the columns of {table}. Give it a row, or the job a schema file")
        self._attach(table)
        self._session.execute_all(
            [self._tables.create_schema(table), self._tables.create_table(table, types)]
        )
        names, texts = self._converted([row or {next(iter(types)): None} for row in rows], types, table)
        if texts:
            constants = ([*map(self._sql.constant, map(Constant, row, [TEXT] * len(row)))] for row in texts)
            query = "\nUNION ALL\n".join(self._sql.print(select(row)) for row in constants)
            columns = [*map(self._sql.name, names)]
            self._session.execute(
                self._sql.statement("insert", table=self._sql.table(table), columns=columns, query=query)
            )

    def _converted(
        self, rows: Sequence[Mapping[str, Any]], types: Mapping[str, DataType], table: TableName
    ) -> tuple[list[str], list[Row]]:
        """The columns that these rows name, and each row's values as the engine prints them."""
        sql, dialect = self._sql, self._session.dialect
        rows = [by_name(row, types, table) for row in rows]
        if not (names := words_of(rows)):
            return [], [()] * len(rows)
        given = [[text_of(row.get(name), types[name]) for name in names] for row in rows]
        listed = ", ".join(
            f"({', '.join(sql.print(sql.constant(Constant(t, TEXT))) for t in row)})" for row in given
        )
        values = (
            dialect.functions.as_text(
                dialect.conversions.convert(sql.column(n), Convert(n, types[n])), types[n]
            )
            for n in names
        )
        source = f"(VALUES {listed}) AS given({', '.join(map(sql.name, names))})"
        query = select(map(sql.alias, values, names), source)
        found = [tuple(row.values()) for row in self._session.read(sql.selection(query)).rows]
        for texts, row in zip(given, found, strict=True):
            for name, text, value in zip(names, texts, row, strict=True):
                if text is not None and value is None:
                    raise JobError(f"the test's `{text}` is no {types[name]}, which `{name}` is")
        return names, found

    def _differences(self, expected: Sequence[Mapping[str, Any]]) -> tuple[list[Any], list[Any]]:
        sql, table = self._sql, self._job.target.table
        columns = {column.name.lower(): column for column in self._session.connection.describe(table) or ()}
        types = {name: column.type for name, column in columns.items()}
        names, wanted = self._converted(expected, types, table)
        if not names:  # Then only their number counts, and all of a row is shown.
            names, wanted = [*types], [(None,) * len(types)] * len(wanted)
        texts = (
            sql.alias(self._session.dialect.functions.column_text(columns[name]), name) for name in names
        )
        held = [
            tuple(row.values())
            for row in self._session.read(sql.selection(select(texts, sql.table(table)))).rows
        ]

        def counted(rows: Sequence[Row]) -> Counter[Row]:
            kinds = [types[name] for name in names]
            return Counter(tuple(map(canonical, row, kinds)) for row in rows)

        mine, theirs = counted(wanted), counted(held)
        missing, unexpected = (
            [dict(zip(names, row, strict=True)) for row in each.elements()]
            for each in (mine - theirs, theirs - mine)
        )
        return missing, unexpected

    def _failures(self) -> list[dict[str, Any]]:
        sql = self._sql
        rows = self._session.read(
            sql.selection(select(map(sql.column, (LINE, ERRORS)), sql.table(self._job.reject_table)))
        ).rows
        failures = ({"line": row[LINE], **failure} for row in rows for failure in json.loads(row[ERRORS]))
        return sorted(failures, key=lambda failure: failure["line"])

    def tidy(self) -> None:
        self._session.tidy(
            [*(self._script.clean if self._script else ()), *map(self._tables.drop_table, self._made)]
        )


def _unmatched(expected: Sequence[Rejection], found: list[dict[str, Any]]) -> tuple[list[Any], list[Any]]:
    """The entries and the failures that are left over, once as many as can be are paired."""
    entries = [each.model_dump(exclude_none=True) for each in expected]
    keys = [each | ({"column": listed_name(each["column"])} if "column" in each else {}) for each in entries]
    owners: dict[int, int] = {}  # of each failure that is paired, its entry

    def pair(entry: int, tried: set[int]) -> bool:
        """An earlier entry gives its failure up, if another fits it."""
        fitting = [at for at, failure in enumerate(found) if keys[entry].items() <= failure.items()]
        for at in sorted(fitting, key=lambda at: at in owners):
            if at not in tried:
                tried.add(at)
                if at not in owners or pair(owners[at], tried):
                    owners[at] = entry
                    return True
        return False

    # Those that say most pick first, so that a vague one is reported.
    order = sorted(range(len(entries)), key=lambda entry: -len(entries[entry]))
    lacking = [entries[entry] for entry in order if not pair(entry, set())]
    return lacking, [failure for at, failure in enumerate(found) if at not in owners]


def _table_name(text: str) -> TableName:
    try:
        return TableName.parse(text)
    except ValueError as error:
        raise JobError(f"`tables` has `{text}`, which names no table") from error
