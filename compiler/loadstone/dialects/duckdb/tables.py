"""What DuckDB cannot alter."""

from loadstone.dialects.tables import Obstacle, TableSql
from loadstone.project.job import Target
from loadstone.schema.model import TargetLayout


class DuckDbTables(TableSql):
    def retype_obstacle(self, target: Target, layout: TargetLayout) -> Obstacle:
        quote, table = self.sql.quote, target.table
        query = self.sql.statement(
            "indexes",
            database=quote(table.database) if table.database else "CURRENT_DATABASE()",
            schema=quote(table.parts[-2]),
            table=quote(table.name),
            columns=[quote(layout.columns[name].name) for name in layout.retyped],
        )
        return Obstacle(query, "DuckDB changes no type under an index or a constraint")
