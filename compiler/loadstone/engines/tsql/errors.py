"""What the driver's errors mean. It gives no error numbers, so they are told by their words."""

import re

from loadstone.sql.statement import StatementKind

_TRANSIENT = re.compile(
    "not currently available|currently busy|timeout expired|TCP Provider|communication link|"
    "error processing your request|not enough resources|too many operations",
    re.IGNORECASE,
)
_GRANTS = {
    r"The (\w+) permission was denied on the (?:column '.*?' of the )?object '(.*?)', database '.*?', "
    r"schema '(.*?)'": r"\1 ON [\3].[\2]",
    r"(CREATE \w+) permission denied": r"\1",
    r'schema name "(.*?)" either does not exist or you do not have permission': r"ALTER ON SCHEMA::[\1]",
    r'Cannot find the object "(.*?)" because it does not exist or you do not have permission': r"ALTER ON \1",
}
# Synapse often says only that a permission is missing. Then the statement tells which.
_GRANTS_BY_KIND = {
    StatementKind.LOAD_PARTS: "ADMINISTER DATABASE BULK OPERATIONS",
    StatementKind.COPY: "ADMINISTER DATABASE BULK OPERATIONS",
    StatementKind.ENSURE_SCHEMA: "CREATE SCHEMA",
    StatementKind.ENSURE_TABLE: "CREATE TABLE, and ALTER on the table's schema,",
}
_CREATES_IF_ABSENT = (StatementKind.ENSURE_SCHEMA, StatementKind.ENSURE_TABLE)


def cause(error: Exception) -> str:
    text = str(getattr(error, "ddbc_error", "") or getattr(error, "driver_error", "") or error)
    return re.sub(r"^(\[[^\]]*\])+", "", text).strip()


def is_transient(error: Exception) -> bool:
    return bool(_TRANSIENT.search(str(error))) and "certificate" not in str(error)


def lost_a_race_to_create(kind: StatementKind, error: Exception) -> bool:
    """Another run created the schema or table between the test and the CREATE, which is as good."""
    return kind in _CREATES_IF_ABSENT and "already an object named" in str(error)


def explain(kind: StatementKind, error: Exception) -> str:
    text = cause(error)
    grants = [match.expand(grant) for words, grant in _GRANTS.items() if (match := re.search(words, text))]
    if "not have permission" in text and kind in _GRANTS_BY_KIND:
        grants.append(_GRANTS_BY_KIND[kind])
    return f"{text.rstrip('.')}. Ask an administrator to GRANT {grants[0]} TO this user" if grants else text
