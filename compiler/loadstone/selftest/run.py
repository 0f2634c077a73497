"""Proves the conversions, write modes and table of expressions on a warehouse, in a scratch schema."""

import json
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from loadstone.core.datatypes import DataType, Kind, parse_type
from loadstone.core.errors import Origin, ProjectError, WarehouseError, listing
from loadstone.core.names import TableName
from loadstone.engines.base import ConnectionOptions
from loadstone.engines.registry import open_connection
from loadstone.engines.session import Session
from loadstone.model.job import Job
from loadstone.plan.model import ERRORS
from loadstone.planning.offline import OfflinePlanner
from loadstone.project.build import build_job
from loadstone.project.loader import Workspace
from loadstone.project.options import ProjectOptions
from loadstone.runner.one_off import one_off_workspace
from loadstone.runner.run import run_jobs
from loadstone.runner.scheduler import Progress
from loadstone.runner.scope import RunOptions
from loadstone.schema.model import TableColumn
from loadstone.selftest.cases import Case, cases
from loadstone.selftest.expressions import ExpressionSql, faults_in
from loadstone.sql.dialect import Dialect
from loadstone.sql.ledger import SCHEMA, TABLES, ledger_table
from loadstone.sql.portable.table import INPUTS
from loadstone.sql.statement import Statement
from loadstone.sql.trees import STAR, Node, is_in, negate, select


def read_texts(dialect: Dialect, table: TableName, columns: Sequence[TableColumn]) -> Statement:
    sql = dialect.sql
    texts = (sql.alias(dialect.functions.column_text(column), column.name.lower()) for column in columns)
    return sql.selection(select(texts, sql.table(table)))


class LedgerRows:
    """The rows that one project, alone in writing these tables, has in the ledger."""

    def __init__(self, dialect: Dialect, project: str, tables: Sequence[TableName]) -> None:
        self._dialect = dialect
        sql = dialect.sql
        of_project = is_in(sql.column("project"), [sql.text(project)])
        self._conditions: dict[str, Node] = {name: of_project for name in TABLES if "project" in TABLES[name]}
        of_tables = is_in(sql.column("table_name"), [sql.text(each.key) for each in tables])
        self._conditions |= dict.fromkeys(("targets", *dialect.ledger.own_tables), of_tables)

    def delete(self) -> list[Statement]:
        sql = self._dialect.sql
        return [
            sql.statement("delete", table=sql.table(ledger_table(name)), where=sql.print(condition))
            for name, condition in self._conditions.items()
        ]

    def count_others(self) -> list[Statement]:
        sql = self._dialect.sql
        count = sql.alias(self._dialect.functions.count(STAR), "rows")
        return [
            sql.selection(select([count], sql.table(ledger_table(name)), negate(condition)))
            for name, condition in self._conditions.items()
        ]


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["passed", "failed", "refused"]  # `compile` refuses what an engine cannot do
    message: str | None = None


class SelfTest:
    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace = workspace
        self._progress = progress
        self.schema = f"loadstone_selftest_{secrets.token_hex(4)}"  # also its project's name in the ledger
        self.leftovers: list[str] = []  # what could not be removed, and why
        self._cases = {f"check_{number:02}": case for number, case in enumerate(cases(), start=1)}
        self._inputs = TableName((self.schema, INPUTS))
        self._settled: dict[str, Check] = {}

    def run(self) -> list[Check]:
        with self._tidied(), TemporaryDirectory(prefix="loadstone_") as folder:
            for turn in range(max(len(case.loads) for case in self._cases.values())):
                jobs = [self._job(name, turn, Path(folder)) for name in self._open_cases(turn)]
                self._run_jobs(jobs)
            self._run_jobs(jobs, is_rerun=True)
            with self._session() as session:
                self._settled |= {name: self._verify(session, name) for name in self._open_cases(0)}
                meanings = self._try_expressions(session)
        return [*(self._settled[name] for name in self._cases), *meanings]

    def _try_expressions(self, session: Session) -> list[Check]:
        """One check for each section of the table of expressions."""
        sql = ExpressionSql(session.dialect, self._inputs)
        try:
            session.execute_all(sql.fill())
        except WarehouseError as error:
            return [Check("SQL", "failed", f"its inputs cannot be stored: {error}")]
        checks = []
        for section, rows in groupby(sql.rows(), lambda row: row.section):
            faults = list(faults_in(session, sql, list(rows)))
            checks.append(
                Check(f"SQL {section}", "failed" if faults else "passed", listing(faults, 5) or None)
            )
        return checks

    def _open_cases(self, turn: int) -> list[str]:
        return [name for name, case in self._cases.items() if name not in self._settled and case.loads[turn:]]

    def _job(self, name: str, turn: int, folder: Path) -> Job:
        case, file = self._cases[name], folder / f"{name}_{turn}.csv"
        file.write_bytes(case.loads[turn].text.encode())
        data = {
            "source": {"files": str(file), "encoding": "utf-8"},
            "columns": {"n": "integer", "v": dict(case.column)},
            "target": {"table": name, **case.loads[turn].target},
        }
        output = replace(self._workspace.output, schema=self.schema)
        return build_job(name, data, Origin(case.name), output=output)

    def _run_jobs(self, jobs: Sequence[Job], *, is_rerun: bool = False) -> None:
        root = self._workspace.root
        with one_off_workspace(self.schema, root, self._workspace.output, jobs) as workspace:
            with OfflinePlanner(workspace, lambda: None) as planner:
                for job in jobs:
                    try:
                        planner.script(job)
                    except ProjectError as error:
                        self._settle(job.name, "refused", error.diagnostics[0].message)
            if not (names := [job.name for job in jobs if job.name not in self._settled]):
                return
            run, _ = run_jobs(workspace, names, RunOptions(), self._progress, ProjectOptions(root))
        for result in run.results:
            if result.status == "skipped":  # Only Ctrl-C skips a job that depends on none.
                raise KeyboardInterrupt
            if result.status == "failed" or (result.status == "up_to_date") != is_rerun:
                self._settle(result.job, "failed", result.message or f"a run ended as {result.status}")

    def _settle(self, name: str, status: Literal["failed", "refused"], message: str) -> None:
        self._settled[name] = Check(self._cases[name].name, status, message)

    def _verify(self, session: Session, name: str) -> Check:
        case, table = self._cases[name], TableName((self.schema, name))
        try:
            rows = [(int(row["n"]), row["v"]) for row in _read(session, table)]
            rejects = [
                (int(row["n"]), error["rule"])
                for row in _read(session, table.with_suffix("_rejects"))
                for error in json.loads(row[ERRORS])
            ]
        except WarehouseError as error:
            return Check(case.name, "failed", str(error))
        got, wanted = _outcomes(case, rows, rejects), _outcomes(case, case.rows, case.rejects)
        faults = [
            f"{label} gave {_spell(got[n])}, not {_spell(wanted[n])}"
            for n, label in case.labels.items()
            if got[n] != wanted[n]
        ]
        return Check(case.name, "failed", listing(faults, 5)) if faults else Check(case.name, "passed")

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with open_connection(
            ConnectionOptions(self._workspace.output, self._workspace.root, "selftest")
        ) as connection:
            yield Session(connection)

    @contextmanager
    def _tidied(self) -> Iterator[None]:
        path, marker = self._workspace.output.path, ledger_table("format")
        new_file = Path(path) if path and not Path(path).exists() else None
        with self._session() as session:
            had_ledger = session.connection.describe(marker) is not None
            had_schema = had_ledger or session.connection.has_schema(marker)
        try:
            yield
        finally:
            with self._session() as session:
                self._tidy(session, had_ledger=had_ledger, had_schema=had_schema)
                is_unused = session.connection.describe(marker) is None
            if new_file and is_unused:
                new_file.unlink(missing_ok=True)

    def _tidy(self, session: Session, *, had_ledger: bool, had_schema: bool) -> None:
        ddl, describe = session.dialect.ledger.tables, session.connection.describe
        targets = [TableName((self.schema, name)) for name in self._cases]
        tables = [
            table
            for each in targets
            for table in (each, *map(each.with_suffix, ("_rejects", "__changes")))
            if describe(table)
        ]
        tables += [self._inputs] if describe(self._inputs) else []
        if tables or session.connection.has_schema(targets[0]):
            drops = [*(ddl.drop_table(table) for table in tables), ddl.drop_schema(self.schema)]
            self._remove(session, drops, f"the schema {self.schema}")
        if describe(ledger_table("format")) is None:
            return
        rows = LedgerRows(session.dialect, self.schema, targets)
        if had_ledger or any(int(session.read(count).rows[0]["rows"]) for count in rows.count_others()):
            self._remove(session, rows.delete(), f"the rows of the project {self.schema} in {SCHEMA}")
            return
        names = (*reversed(TABLES), *session.dialect.ledger.own_tables)
        self._remove(session, [ddl.drop_table(ledger_table(name)) for name in names], SCHEMA)
        if not had_schema:
            with suppress(WarehouseError):  # It holds something else, such as saved profiles.
                session.execute(ddl.drop_schema(SCHEMA))

    def _remove(self, session: Session, statements: Iterable[Statement], what: str) -> None:
        try:
            session.execute_all(statements)
        except WarehouseError as error:
            self.leftovers.append(f"cannot remove {what}: {error}")


def _read(session: Session, table: TableName) -> list[dict[str, str]]:
    if (columns := session.connection.describe(table)) is None:
        raise WarehouseError(f"{table} was not created")
    return session.read(read_texts(session.dialect, table, columns)).rows


def _outcomes(
    case: Case, rows: Iterable[tuple[int, str | None]], rejects: Iterable[tuple[int, str]]
) -> dict[int, Counter[object]]:
    datatype = parse_type(case.column["type"])
    outcomes: dict[int, Counter[object]] = {n: Counter() for n in case.labels}
    for n, text in rows:
        outcomes[n][None if text is None else _value(text, datatype)] += 1
    for n, rule in rejects:
        outcomes[n][f"a reject ({rule})"] += 1
    return outcomes


def _value(text: str, datatype: DataType) -> object:
    """Engines spell one value in several ways."""
    with suppress(ValueError, ArithmeticError):
        if datatype.kind is Kind.TIME:
            return time.fromisoformat(text)
        if datatype.kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
            return datetime.fromisoformat(text)
        if datatype.is_exact_number:
            return Decimal(text)
        if datatype.kind is Kind.DOUBLE:
            return float(text)
    return text


def _spell(outcomes: Counter[object]) -> str:
    return " and ".join("NULL" if each is None else str(each) for each in outcomes.elements()) or "no row"
