"""A dedicated SQL pool, which takes files only through a storage account."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from loadstone.engines.base import Reply
from loadstone.engines.tsql.blob_stage import BlobStage
from loadstone.engines.tsql.connection import TsqlConnection
from loadstone.sql.statement import StatementKind, Value


class SynapseConnection(TsqlConnection):
    is_distributed = True
    _stage: BlobStage | None = None

    @contextmanager
    def staged(self, parts: Sequence[Path], name: str) -> Iterator[Mapping[str, Value]]:
        stage, folder = BlobStage(self.login), f"loadstone_{self.access.run_id}_{name}"
        with stage.holding(parts, folder, self.check_not_interrupted) as address:
            self._stage = stage
            try:
                yield {"staged_folder": address}
            finally:
                self._stage = None

    def execute(self, sql: str, kind: StatementKind = StatementKind.OTHER, subject: str = "") -> Reply:
        # The secret joins the statement here, past everything that is shown or saved.
        if self._stage and kind is StatementKind.LOAD_PARTS and (credential := self._stage.copy_credential):
            quote = self.dialect.sql.quote
            listed = ", ".join(
                f"{key} = {quote(value).removeprefix('N')}" for key, value in credential.items()
            )
            sql = f"{sql.removesuffix(')')}, CREDENTIAL = ({listed}))"
        return super().execute(sql, kind)


WAREHOUSE = SynapseConnection
