"""The statements with which a self-test reads its tables, and removes what it made."""

from collections.abc import Sequence

from loadstone.core.names import TableName
from loadstone.schema.model import TableColumn
from loadstone.sql.dialect import Dialect
from loadstone.sql.ledger import TABLES, ledger_table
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
        self._conditions["targets"] = is_in(sql.column("table_name"), [sql.text(each.key) for each in tables])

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
