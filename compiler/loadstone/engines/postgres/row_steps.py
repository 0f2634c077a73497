"""Paths into JSONB, and lateral joins."""

from collections.abc import Mapping

from loadstone.core.names import SourcePath
from loadstone.plan.model import Explode, Open, Pick, Split
from loadstone.sql.calls import Function
from loadstone.sql.generator import Cte
from loadstone.sql.row_steps import RowSteps, leaf_columns
from loadstone.sql.trees import Node, call, number, raw, select


class PostgresRowSteps(RowSteps):
    def derive(self, name: str, comment: str, source: str, columns: Mapping[str, Node]) -> list[Cte]:
        return [*map(self._once, super().derive(name, comment, source, columns))]

    def open(self, step: Open, source: str) -> list[Cte]:
        return [*map(self._once, super().open(step, source))]

    def _once(self, cte: Cte) -> Cte:
        """Else the planner would work a value out again wherever a later step reads it."""
        return Cte(cte.name, cte.comment, self.sql.phrase("{} OFFSET 0", cte.query))

    def document(self, value: Node) -> Node:
        return self.sql.phrase("CAST(CASE WHEN PG_INPUT_IS_VALID({0}, 'JSONB') THEN {0} END AS JSONB)", value)

    def pick(self, step: Pick, source: str) -> list[Cte]:
        comment, phrase = "A job's word for a kind of JSON value. JSON null has none.", self.sql.phrase
        kind = Function(
            "json_kind", comment, lambda word: phrase("REPLACE(NULLIF({}, 'null'), 'string', 'text')", word)
        )
        columns = []
        for leaf in step.leaves:
            piece = self._at(step.document, leaf.steps)
            text, json = phrase("{} #>> '{{}}'", piece), phrase("NULLIF(CAST({} AS TEXT), 'null')", piece)
            columns += leaf_columns(leaf, text, json, self.calls(kind, call("JSONB_TYPEOF", piece)))
        return [self._once(self.adding(step.name, step.comment, source, columns))]

    def explode(self, step: Explode, source: str) -> list[Cte]:
        items = call("JSONB_ARRAY_ELEMENTS", self._array(self._at(step.document, step.steps)))
        return self._unnest(step, source, items, self.sql.alias(raw("element.value"), step.element))

    def split(self, step: Split, source: str) -> list[Cte]:
        pieces = call("STRING_TO_TABLE", self.sql.column(step.value), self.sql.text(step.separator))
        kept = "BTRIM(piece)" if step.trim else "piece"
        filled = f"UNNEST(ARRAY(SELECT {kept} FROM {{}} AS pieces(piece) WHERE BTRIM(piece) <> ''))"
        piece = self.sql.alias(raw("element.value"), step.piece)
        return self._unnest(step, source, self.sql.phrase(filled, pieces), piece)

    def _unnest(self, step: Explode | Split, source: str, items: Node, item: Node) -> list[Cte]:
        joined = (
            f"{source} AS parent\nLEFT JOIN LATERAL {self.sql.print(items)}\n"
            "  WITH ORDINALITY AS element(value, place) ON TRUE"
        )
        position = self.sql.alias(raw("element.place - 1"), step.position)
        return [Cte(step.name, step.comment, select([raw("parent.*"), item, position], joined))]

    def _at(self, document: str, steps: SourcePath) -> Node:
        piece = self.sql.column(document)
        for step in steps:
            if isinstance(step, int):  # `-> 0` would take a scalar for an array of one.
                piece = self.sql.phrase("{} -> {}", self._array(piece), number(step))
            else:
                piece = self.sql.phrase("{} -> {}", piece, self.sql.text(step))
        return piece

    def _array(self, piece: Node) -> Node:
        return self.sql.phrase("CASE WHEN JSONB_TYPEOF({0}) = 'array' THEN {0} END", piece)
