"""The ledger as a whole: its format, and whether it is sound."""

from dataclasses import dataclass

from loadstone.core.errors import JobError, WarehouseError, listing
from loadstone.core.names import TableName
from loadstone.engines.commit import ledger_format
from loadstone.engines.session import Session
from loadstone.sql.ledger import SCHEMA, TABLES, ledger_table, tables_of


class DamagedLedgerError(JobError):
    def __init__(self, damage: str, *, is_harmless: bool = False) -> None:
        way_on = (
            "No record of a load is lost, so --force mends it"
            if is_harmless
            else "So there is no telling what is loaded. Restore it, or reload with --full-refresh --force"
        )
        super().__init__(f"the ledger in {SCHEMA} is damaged: {damage}. {way_on}")


@dataclass(frozen=True)
class LedgerState:
    format: int  # 0 where there is no ledger
    columns: dict[str, set[str]]  # of each table that exists
    damage: DamagedLedgerError | None = None
    warning: str | None = None  # of damage that no load depends on


def inspect_ledger(session: Session) -> LedgerState:
    version = ledger_format(session)
    described = {name: session.connection.describe(ledger_table(name)) for name in TABLES}
    columns = {name: {column.name.lower() for column in found} for name, found in described.items() if found}
    if not version:
        # The format's row comes last, so a ledger that is still being made lacks it, and has no other rows.
        if not any(has_rows(session, ledger_table(name)) for name in columns):
            return LedgerState(0, columns)
        if ledger_format(session):
            return inspect_ledger(session)
    faults = {} if version else {"format": f"`format` is {'empty' if 'format' in columns else 'missing'}"}
    for name, wanted in tables_of(version or 1).items():
        if name not in columns:
            faults[name] = f"`{name}` is missing"
        elif lacked := [column for column in wanted if column not in columns[name]]:
            faults[name] = f"`{name}` lacks {listing(lacked)}"
    if not faults:
        # With no transactions, a run is listed after its commit.
        is_lost = session.dialect.capabilities.transactions and not has_rows(session, ledger_table("runs"))
        if is_lost and has_rows(session, ledger_table("loads")):
            warning = f"the ledger in {SCHEMA} is damaged: `runs` is empty. Only the history is lost"
            return LedgerState(version, columns, warning=warning)
        return LedgerState(version, columns)
    is_harmless = faults.keys() <= {"format", "runs"}
    damage = DamagedLedgerError(f"its table {listing(faults.values())}", is_harmless=is_harmless)
    return LedgerState(version, columns, damage)


def explained(session: Session, error: WarehouseError) -> JobError:
    """The cause of a failure to read the ledger."""
    try:
        return inspect_ledger(session).damage or error
    except WarehouseError:
        return error


def has_rows(session: Session, table: TableName) -> bool:
    sql = session.dialect.sql
    first = sql.statement("first_rows", ctes="", columns=["1 AS present"], source=sql.table(table), rows=1)
    return bool(session.read(first).rows)
