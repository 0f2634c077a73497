"""What the driver's errors mean. It gives no error numbers, so they are told by their words."""

import re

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
_GRANTS_BY_START = {
    "COPY INTO": "ADMINISTER DATABASE BULK OPERATIONS",
    "IF SCHEMA_ID": "CREATE SCHEMA",
    "IF OBJECT_ID": "CREATE TABLE, and ALTER on the table's schema,",
}
_CREATES_IF_ABSENT = re.compile(r"IF (SCHEMA|OBJECT)_ID\(N'.*'\) IS NULL\s+(EXEC\(N')?CREATE ")


def cause(error: Exception) -> str:
    text = str(getattr(error, "ddbc_error", "") or getattr(error, "driver_error", "") or error)
    return re.sub(r"^(\[[^\]]*\])+", "", text).strip()


def is_transient(error: Exception) -> bool:
    return bool(_TRANSIENT.search(str(error))) and "certificate" not in str(error)


def lost_a_race_to_create(sql: str, error: Exception) -> bool:
    """Another run created the schema or table between the test and the CREATE, which is as good."""
    return bool(_CREATES_IF_ABSENT.match(sql)) and "already an object named" in str(error)


def explain(sql: str, error: Exception) -> str:
    text = cause(error)
    grants = [match.expand(grant) for words, grant in _GRANTS.items() if (match := re.search(words, text))]
    if "not have permission" in text:
        grants += [grant for start, grant in _GRANTS_BY_START.items() if sql.startswith(start)]
    return f"{text.rstrip('.')}. Ask an administrator to GRANT {grants[0]} TO this user" if grants else text
