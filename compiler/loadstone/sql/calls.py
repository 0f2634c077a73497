"""Named functions, which keep a job's SQL short. A script either calls them, or has each call expanded."""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from loadstone.core.datatypes import TEXT, DataType
from loadstone.sql.generator import SqlGenerator, command
from loadstone.sql.ledger import ledger_table
from loadstone.sql.statement import Statement, StatementKind
from loadstone.sql.tables import bracketed, in_rows
from loadstone.sql.trees import Node, raw


@dataclass(frozen=True)
class Function:
    """On one dialect, a name always stands for the same body, so that all jobs can share its definition."""

    name: str
    comment: str
    body: Callable[..., Node]  # given a node for each parameter
    returns: DataType = TEXT
    parameters: Sequence[str] = ("value",)  # all of them text


class Definitions:
    """How an engine defines a function, and whether a run does."""

    why_expanded = ""  # the reason that a run defines none
    needs_schema = False  # else a function belongs to the session
    has_table_functions = False  # of the kind that takes a table's name
    batch_end = ""  # what stands around a definition that must be alone in its batch

    def __init__(self, sql: SqlGenerator) -> None:
        self.sql = sql
        self._defined: dict[str, Statement] = {}

    def qualified(self, name: str) -> str:
        # The schema, or the underscore, keeps it from hiding a function of the user's.
        return self.sql.table(ledger_table(name)) if self.needs_schema else f"_{name}"

    def define(self, function: Function) -> Statement:
        if function.name not in self._defined:
            parts = {
                "function": self.qualified(function.name),
                "parameters": function.parameters,
                "returns": self.sql.type_name(TEXT if function.returns.is_text else function.returns),
                **self.body(function),
            }
            self._defined[function.name] = self.sql.statement("create_function", function.comment, **parts)
        return self._defined[function.name]

    def define_table(
        self, name: str, comment: str, build: Callable[..., Node], parameters: Sequence[str]
    ) -> Statement:
        if name not in self._defined:
            body = self.sql.print(build(**{parameter: parameter for parameter in parameters}))
            self._defined[name] = self.sql.statement(
                "create_table_function",
                comment,
                function=self.qualified(name),
                parameters=parameters,
                body=body,
            )
        return self._defined[name]

    def body(self, function: Function) -> Mapping[str, object]:
        """For the template."""
        return {"body": self.sql.print(function.body(*map(raw, function.parameters)))}

    def call(self, name: str, arguments: Sequence[Node]) -> Node:
        return raw(f"{name}({', '.join(map(self.sql.print, arguments))})")

    def expand(self, function: Function, arguments: Sequence[Node]) -> Node:
        if len(arguments) > 1:
            return function.body(*arguments)
        return self.sql.stenciled(function.name, function.body, arguments[0])


class Calls:
    """Collects the definitions that one script needs."""

    def __init__(self, definitions: Definitions, called: Collection[str] | None = ()) -> None:
        """Only the functions in `called` are called, and the others are expanded. None calls them all."""
        self.definitions = definitions
        self.sql = definitions.sql
        self.used: dict[str, Statement] = {}
        self._called = called

    def is_called(self, name: str) -> bool:
        return self._called is None or name in self._called

    def __call__(self, function: Function, *arguments: Node) -> Node:
        if not self.is_called(function.name):
            return self.definitions.expand(function, arguments)
        self.used[function.name] = self.definitions.define(function)
        return self.definitions.call(self.definitions.qualified(function.name), arguments)

    def require(self, name: str, definition: Statement) -> None:
        """A function that is never expanded."""
        self.used[name] = definition

    def table(self, name: str, comment: str, build: Callable[..., Node], **arguments: str) -> str:
        """What to select from: a table function, or the query that it stands for."""
        if not self.is_called(name):
            return self.sql.subquery(build(**arguments))
        function = self.definitions.qualified(name)
        self.used[name] = self.definitions.define_table(name, comment, build, [*arguments])
        first, *others = arguments.items()
        given = in_rows([first[1], *(f"{parameter} := {value}" for parameter, value in others)])
        return function + (bracketed(given) if others else f"({given[0]})")

    def query(self, name: str, comment: str, build: Callable[[str], Node], table: str) -> Statement:
        """A query of one work table that is the same in every job: a shared step, or a table function."""
        if not (self.definitions.has_table_functions and self.is_called(name)):
            return replace(self.sql.selection(build(table), comment), shared=name)
        rows = self.table(
            name, comment, lambda work_table: build(f"query_table({work_table})"), work_table=table
        )
        return command(StatementKind.QUERY, f"FROM {rows}")


def fingerprint(*parts: object) -> str:
    """Ends a name whose words do not tell all that its body depends on."""
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:6]


def remark(sql: SqlGenerator, value: Node, text: str) -> Node:
    """The value, with a user's text in a comment after it."""
    return sql.phrase("{} /* {} */", value, raw(re.sub(r"\s+|(?<=\*)(?=/)|(?<=/)(?=\*)", " ", text)))
