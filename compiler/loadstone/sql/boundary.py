"""The rows that tie with a watermark. A run reads them again, and passes over those that were read before.

The ledger keeps a fingerprint of each such row, with its number of copies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loadstone.core.datatypes import TEXT
from loadstone.plan.model import LACKS, WATERMARK
from loadstone.sql.generator import Cte, indent
from loadstone.sql.landing import LandingSql, Relation
from loadstone.sql.ledger import LedgerSql, Owner, ledger_table
from loadstone.sql.statement import RUN_ID, Statement
from loadstone.sql.trees import STAR, Node, all_of, any_of, binary, call, is_null, number, over, select

_FINGERPRINT, _COPY = "_fingerprint", "_copy"


@dataclass(frozen=True)
class BoundaryScript:
    land: Statement  # makes `landed` from `arrived`
    count: Statement  # the `ties` that arrived, those of them that are `unread`, and those `remembered`
    sample: Statement  # one `fingerprint` of the ties, which is the same for as long as they are
    record: list[Statement]


class BoundarySql:
    def __init__(self, landing: LandingSql, ledger: LedgerSql, relations: Sequence[Relation]) -> None:
        plan = landing.plan
        assert plan.landing.watermark is not None
        self._watermark = plan.landing.watermark
        self._landing = landing
        self._ledger = ledger
        self._relations = relations
        self._owner = Owner(plan.project, plan.job.name, plan.job.target.table)
        self._last = landing.watermark(relations[0])[1]
        self.sql, self.functions = landing.sql, landing.functions
        self._is_tie = binary(self.sql.column(WATERMARK), "=", self._last)

    def script(self) -> BoundaryScript:
        forget = self._ledger.forget_boundary(self._owner)
        return BoundaryScript(
            self._land(), self._count(), self._sample(), [self._record(), *filter(None, [forget])]
        )

    def _land(self) -> Statement:
        sql, landing, arrived = self.sql, self._landing.plan.landing, self._landing.arrived
        names = [
            *landing.texts.values(),
            *landing.typed.values(),
            *[LACKS] * landing.marks_lacking,
            WATERMARK,
        ]
        columns, fingerprint = [*map(sql.column, names)], sql.column(_FINGERPRINT)
        marked = sql.alias(self._fingerprint(self._watermark.last_identity), _FINGERPRINT)
        copy = sql.alias(over(call("ROW_NUMBER"), [fingerprint], [fingerprint]), _COPY)
        ctes = [
            Cte(
                "ties", "The rows at the last run's watermark.", select([STAR, marked], arrived, self._is_tie)
            ),
            Cte("copies", "Equal rows are told apart by number.", select([STAR, copy], "ties")),
            Cte("remembered", "The last run read these.", self._remembered()),
        ]
        is_first = is_null(sql.placeholder("watermark"))
        newer = select(columns, arrived, any_of(is_first, binary(sql.column(WATERMARK), ">", self._last)))
        is_same = self.functions.same(fingerprint, sql.column("fingerprint", "remembered"), TEXT)
        # Where the last run's rows are not known, an append takes none for new: it would rather not double.
        read_before = call("COALESCE", sql.column("copies", "remembered"), number(0))
        is_unread = all_of(
            binary(sql.column(_COPY), ">", read_before), binary(sql.placeholder("reads_ties"), "=", number(1))
        )
        late = select(columns, f"copies\nLEFT JOIN remembered ON {indent(sql.print(is_same))}", is_unread)
        query = sql.query(ctes, sql.union([newer, late]))
        return self._landing.create(self._landing.landed, query, "Pass over the rows that were read before.")

    def _count(self) -> Statement:
        sql, count = self.sql, self.functions.count(STAR)
        remembered = _nested(sql.print(self._remembered()), "remembered")
        queries = {
            "ties": select([count], self._landing.arrived, self._is_tie),
            "unread": select([count], self._landing.landed, self._is_tie),
            "remembered": select([call("SUM", sql.column("copies"))], remembered),
        }
        if self._watermark.convert:
            queries["unplaced"] = select([count], self._landing.arrived, is_null(sql.column(WATERMARK)))
        columns = (sql.alias(sql.phrase("({})", query), name) for name, query in queries.items())
        return sql.selection(select(columns), "A run warns where rows at the watermark have changed.")

    def _sample(self) -> Statement:
        lowest = self.sql.alias(call("MIN", self._fingerprint(self._watermark.last_identity)), "fingerprint")
        comment = "No row at the watermark is as it was. Does each reading give other values?"
        return self.sql.selection(select([lowest], self._landing.arrived, self._is_tie), comment)

    def _remembered(self, version: str = "last_version") -> Node:
        sql, fingerprint = self.sql, self.sql.column("fingerprint")
        is_last = binary(sql.column("version"), "=", sql.placeholder(version))
        # MAX, as a row may be recorded both as it is today and as it was remembered.
        copies = sql.alias(call("MAX", sql.column("copies")), "copies")
        where = all_of(self._ledger.is_of(self._owner), is_last)
        return select([fingerprint, copies], sql.table(ledger_table("boundary")), where, [fingerprint])

    def _record(self) -> Statement:
        sql, arrived, fingerprint = self.sql, self._landing.arrived, self.sql.column(_FINGERPRINT)
        highest = sql.phrase("({})", select([call("MAX", sql.column(WATERMARK))], arrived))
        marked = sql.alias(self._fingerprint(self._watermark.identity), _FINGERPRINT)
        ties = select([marked], arrived, binary(sql.column(WATERMARK), "=", highest))
        constants, copies = (
            [*self._ledger.owned(self._owner).values(), sql.text(RUN_ID)],
            self.functions.count(STAR),
        )
        today = select(
            [*constants, fingerprint, copies], _nested(sql.print(ties), "ties"), None, [fingerprint]
        )
        remembered = _nested(sql.print(self._remembered("kept_version")), "remembered")
        kept = select([*constants, sql.column("fingerprint"), sql.column("copies")], remembered)
        comment = "Remember the rows at the new watermark. Where it has not moved, an append forgets none."
        return self._ledger.insert_query("boundary", sql.union([today, kept]), comment)

    def _fingerprint(self, names: Sequence[str]) -> Node:
        digest, null = self.functions.digest, self.sql.text("null")
        parts = [call("COALESCE", digest(self._text(name)), null) for name in names]
        return digest(self.functions.join_present(parts or [null]))

    def _text(self, name: str) -> Node:
        landing = self._landing.plan.landing
        if name in landing.texts:
            return self.sql.column(landing.texts[name])
        column = next(relation.columns[name] for relation in self._relations if name in relation.columns)
        return self.functions.column_text(replace(column, name=landing.typed[name]))


def _nested(query: str, alias: str) -> str:
    return f"(\n  {indent(query)}\n) AS {alias}"
