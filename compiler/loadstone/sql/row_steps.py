"""The steps that look inside JSON or multiply rows. Each engine has its own way to write them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from loadstone.plan.model import Explode, Open, Pick, Plan, Split
from loadstone.sql.functions import Functions
from loadstone.sql.generator import Cte
from loadstone.sql.statement import Statement
from loadstone.sql.trees import STAR, Node, select


class RowSteps(ABC):
    """Each method gives CTEs that keep every column of the CTE `source`. The last has the step's name."""

    def __init__(self, functions: Functions) -> None:
        self.functions = functions
        self.sql = functions.sql

    def setup(self, plan: Plan) -> list[Statement]:
        """What must run before a query with this plan's steps."""
        return []

    @abstractmethod
    def open(self, step: Open, source: str) -> list[Cte]: ...

    @abstractmethod
    def pick(self, step: Pick, source: str) -> list[Cte]: ...

    @abstractmethod
    def explode(self, step: Explode, source: str) -> list[Cte]: ...

    @abstractmethod
    def split(self, step: Split, source: str) -> list[Cte]: ...

    def derive(self, name: str, comment: str, source: str, columns: Mapping[str, Node]) -> list[Cte]:
        """An engine may first name the values that these columns read more than once."""
        return [self.adding(name, comment, source, columns.items())]

    def adding(self, name: str, comment: str, source: str, columns: Iterable[tuple[str, Node]]) -> Cte:
        """A CTE with every column of `source`, and these."""
        added = (self.sql.alias(value, column) for column, value in columns)
        return Cte(name, comment, select([STAR, *added], source))
