"""The connector's errors: which may pass, and what to tell the user of the others."""

import re

# By name, because the connector is imported only when it is needed.
_TRANSIENT = {
    *("OperationalError", "ConnectionError", "TimeoutError", "RequestTimeoutError", "TooManyRequests"),
    *("InternalServerError", "BadGatewayError", "ServiceUnavailableError", "GatewayTimeoutError"),
    *("OtherHTTPRetryableError", "RequestExceedMaxRetryError"),
}
_NOT_FOUND = (2003, 2043)  # from DESCRIBE and from SHOW. Or not authorized: Snowflake does not say which

_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
_PATH = rf"{_NAME}(?:\.{_NAME})*"
_CREATION = rf"CREATE .*?(TABLE|FUNCTION) (?:IF NOT EXISTS )?({_PATH})\.{_NAME}"
# What a statement needs, by how it starts.
_GRANTS = {
    rf"CREATE SCHEMA IF NOT EXISTS ({_NAME})\.": "CREATE SCHEMA ON DATABASE {0}",
    r"CREATE SCHEMA": "CREATE SCHEMA ON DATABASE {database}",
    rf"CREATE TEMPORARY (?:TABLE|STAGE) ({_PATH})\.{_NAME}": "USAGE ON SCHEMA {0}",
    _CREATION: "USAGE, CREATE {0} ON SCHEMA {1}",
    rf"ALTER TABLE ({_PATH})": "OWNERSHIP ON TABLE {0}",
    rf"(?:INSERT (?:OVERWRITE )?INTO|MERGE INTO|UPDATE|DELETE FROM) ({_PATH})": (
        "SELECT, INSERT, UPDATE, DELETE ON TABLE {0}"
    ),
}
_UNSEEN = {"Database": "USAGE ON DATABASE", "Schema": "USAGE ON SCHEMA"}


def is_transient(error: Exception) -> bool:
    """A refused sign-in is not: trying it again could lock the user out."""
    # From 5.0, only its text tells an unreachable host from a wrong password.
    is_unreachable = "HTTP request failed" in str(error)
    return is_unreachable or any(kind.__name__ in _TRANSIENT for kind in type(error).__mro__)


def is_not_found(error: BaseException | None) -> bool:
    return getattr(error, "errno", None) in _NOT_FOUND


def cause(error: Exception) -> str:
    return " ".join(str(getattr(error, "raw_msg", None) or error).split())


def explain(error: Exception, sql: str, role: str | None, database: str | None) -> str:
    """The cause and, where the role lacks something, the grant that would mend it."""
    text = cause(error)
    needed = _needed(text, sql, database or "<database>")
    if needed is None:
        return text
    advice, grant = needed
    return f"{text.rstrip('.')}. {advice}: GRANT {grant} TO ROLE {role or '<role>'}"


def _needed(text: str, sql: str, database: str) -> tuple[str, str] | None:
    if "No active warehouse" in text:
        return (
            "Set `warehouse` in the profile, and have an administrator run",
            "USAGE ON WAREHOUSE <warehouse>",
        )
    if "does not have a current database" in text:
        return "Set `database` in the profile, and have an administrator run", f"USAGE ON DATABASE {database}"
    if unseen := re.search(r"(Database|Schema|Table|Object) '(.+?)' does not exist or not authorized", text):
        grant = f"{_UNSEEN.get(unseen[1], 'SELECT ON TABLE')} {unseen[2]}"
        return "If it exists, have an administrator run", grant
    denied = re.search(r"Insufficient privileges to operate on (table|view) '(.+?)'", text)
    if denied and sql.startswith(("CREATE TEMPORARY TABLE", "SELECT", "WITH")):
        return "Have an administrator run", f"SELECT ON {denied[1].upper()} {denied[2]}"
    if "Insufficient privileges" in text or "has no privileges on it" in text:
        for start, grant in _GRANTS.items():
            if match := re.match(start, sql):
                return "Have an administrator run", grant.format(*match.groups(), database=database)
    return None
