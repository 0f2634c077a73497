"""A ledger that is only ever appended to, as a Parquet table can do nothing else."""

from loadstone.dialects.ledger import LEDGER_FORMAT, LedgerSql, Owner
from loadstone.dialects.statement import Statement
from loadstone.dialects.trees import NULL, Node, all_of, binary, call, is_null, is_present, number, select
from loadstone.names import TableName


class SparkLedger(LedgerSql):
    def register(self, table: TableName) -> None:
        """A target with no row has version 0."""

    def raise_format(self) -> Statement:
        version = number(LEDGER_FORMAT)
        return self.insert_once(
            "format", {"version": version}, binary(self.sql.column("version"), ">=", version)
        )

    def mend(self, table: TableName) -> None:
        """The row that clears the record gives the version."""

    def clear(self, table: TableName, comment: str) -> Statement:
        version = self.sql.placeholder("version")
        return self._add_target(table, version, version, comment)

    def claim(self, table: TableName) -> Statement:
        comment = "Raise the target's version. A run that began before this will not write."
        return self._add_target(table, self.sql.placeholder("new_version"), number(0), comment)

    def forget_files(self, owner: Owner) -> Statement:
        nothing = dict.fromkeys(("path", "content_hash", "stamp", "location"), NULL)
        comment = "This run has read every file anew. A row with no path voids the job's earlier rows."
        return self.insert_rows("files", self.owned(owner) | nothing, comment)

    def forget_boundary(self, owner: Owner) -> None:
        """Only the last version's rows are ever read."""

    def _are_files_of(self, owner: Owner) -> Node:
        path, version = self.sql.column("path"), self.sql.column("version")
        last = call("COALESCE", call("MAX", version), number(0))
        voided = select([last], self._table("files"), all_of(self.is_of(owner), is_null(path)))
        is_current = binary(version, ">=", self.sql.phrase("({})", voided))
        return all_of(self.is_of(owner), is_present(path), is_current)

    def _add_target(self, table: TableName, version: Node, cleared: Node, comment: str) -> Statement:
        values = {"table_name": self.sql.text(table.key), "version": version, "cleared_version": cleared}
        return self.insert_rows("targets", values, comment)
