"""What a plan asks of each row. Strings name columns of the work query; dialects do the spelling."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from loadstone.core.datatypes import DataType, JsonKind
from loadstone.core.errors import Place
from loadstone.model.job import Sql


@dataclass(frozen=True)
class UserSql:
    text: Sql
    grammar: str
    place: Place
    names: Mapping[str, str]  # each name as the user wrote it, and the column that it means
    types: Mapping[str, DataType] = field(default_factory=dict)  # by the same names, where they are known
    unsure: tuple[str, ...] = ()  # the row's names that a subquery may take for its own
    tests_divisors: bool = False  # it stands not for its value, but for whether it divides by zero


@dataclass(frozen=True)
class Constant:
    """A value in its canonical spelling, or NULL."""

    text: str | None
    type: DataType


@dataclass(frozen=True)
class Clock:
    """The time of the run in UTC, as ISO text."""

    moment: Literal["today", "yesterday", "now"]


@dataclass(frozen=True)
class Evaluate:
    """A user's expression, as the text that will be converted to `wanted`."""

    sql: UserSql
    wanted: DataType


@dataclass(frozen=True)
class Trim:
    """Text without the spaces around it; NULL if nothing is left."""

    value: str


@dataclass(frozen=True)
class PlainNumber:
    """A number's text without digit groups and with a point. NULL where its marks are misplaced."""

    value: "Operation"
    decimal: str
    thousands: str | None


@dataclass(frozen=True)
class Amount:
    """Money's text as a number's, with its sign first and no symbol. NULL where those are misplaced."""

    value: "Operation"
    currency: str


@dataclass(frozen=True)
class Convert:
    """Text as a value of the type; NULL where that would change the value."""

    value: str
    type: DataType
    formats: tuple[str, ...] = ()
    keeps_digits: bool = False
    stored_as: str | None = None
    place: Place | None = None
    is_json: bool = False  # a hint: the text is a JSON number, boolean or document, whichever the type takes
    refused: str | None = None  # a pattern for texts that give NULL, although they would convert


@dataclass(frozen=True)
class Rewrite:
    """A rule's change to text. `date_replace` gives NULL where the text does not match."""

    value: str
    action: Literal["date_replace", "replace", "regexp_replace", "substring"]
    args: tuple[str, ...]
    place: Place


@dataclass(frozen=True)
class AsText:
    value: str
    type: DataType


@dataclass(frozen=True)
class FirstPresent:
    values: tuple[str, ...]


@dataclass(frozen=True)
class Choose:
    branches: tuple[tuple["Condition", "Operation"], ...]
    otherwise: "Operation | None" = None


@dataclass(frozen=True)
class Copies:
    """How many rows that meet `among` have this row's values."""

    values: Mapping[str, DataType]
    among: "Condition | None"


@dataclass(frozen=True)
class Failure:
    column: str | None
    rule: str
    message: str
    when: "Condition"
    misfit_of: Convert | None = None  # where the message follows from this conversion alone


@dataclass(frozen=True)
class ListFailures:
    """The JSON objects of the failures that hold, joined by commas; NULL where none does."""

    failures: tuple[Failure, ...]
    problem: str | None = None  # a column that says why the record is malformed; then no other failure counts
    reports_problem: bool = False


Operation = (
    str
    | int
    | Constant
    | Clock
    | Evaluate
    | Trim
    | Amount
    | PlainNumber
    | Convert
    | Rewrite
    | AsText
    | FirstPresent
    | Choose
    | Copies
    | ListFailures
)


@dataclass(frozen=True)
class IsNull:
    value: str


@dataclass(frozen=True)
class Holds:
    sql: UserSql


@dataclass(frozen=True)
class Compare:
    value: str
    operator: Literal["<", ">", "="]
    other: Constant | int


@dataclass(frozen=True)
class OneOf:
    value: str
    choices: tuple[Constant, ...]


@dataclass(frozen=True)
class KindIn:
    """`value` is a column of JSON kinds."""

    value: str
    kinds: tuple[JsonKind, ...]


@dataclass(frozen=True)
class Matches:
    """The whole value matches a user's regular expression."""

    value: str
    pattern: str
    place: Place


@dataclass(frozen=True)
class Not:
    condition: "Condition"


@dataclass(frozen=True)
class NotTrue:
    """False or NULL."""

    condition: "Condition"


@dataclass(frozen=True)
class AllOf:
    conditions: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    conditions: tuple["Condition", ...]


Condition = IsNull | Holds | Compare | OneOf | KindIn | Matches | Not | NotTrue | AllOf | AnyOf


def present(value: str) -> Condition:
    return Not(IsNull(value))


def all_of(first: Condition, *others: Condition | None) -> Condition:
    rest = tuple(filter(None, others))
    return AllOf((first, *rest)) if rest else first


def any_of(*conditions: Condition | None) -> Condition | None:
    """None where there is no condition, and so nothing to hold."""
    given: list[Condition] = []
    # Flat and without repeats: in a chain of `sql` columns, the failures of the inputs would multiply.
    for condition in filter(None, conditions):
        given += [
            one
            for one in (condition.conditions if isinstance(condition, AnyOf) else [condition])
            if one not in given
        ]
    return AnyOf(tuple(given)) if len(given) > 1 else next(iter(given), None)


def unless(condition: Condition | None) -> Condition | None:
    """The negation of a condition that is never NULL."""
    if isinstance(condition, Not):
        return condition.condition
    return Not(condition) if condition else None


def flag(condition: Condition) -> Choose:
    return Choose(((condition, 1),), 0)
