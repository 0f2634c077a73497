"""The connector's errors: which may pass, and what to tell the user of the others."""

import re

from loadstone.sql.statement import StatementKind

# By name, because the connector is imported only when it is needed.
_TRANSIENT = {
    *("OperationalError", "ConnectionError", "TimeoutError", "RequestTimeoutError", "TooManyRequests"),
    *("InternalServerError", "BadGatewayError", "ServiceUnavailableError", "GatewayTimeoutError"),
    *("OtherHTTPRetryableError", "RequestExceedMaxRetryError"),
}
_NOT_FOUND = (2003, 2043)  # from DESCRIBE and from SHOW. Or not authorized: Snowflake does not say which

_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
# What each kind of statement needs, on its subject or on the schema that holds that.
_GRANTS = {
    StatementKind.CREATE_WORK_TABLE: "USAGE ON SCHEMA {parent}",
    StatementKind.CREATE_STAGE: "USAGE ON SCHEMA {parent}",
    StatementKind.CREATE_TABLE: "USAGE, CREATE TABLE ON SCHEMA {parent}",
    StatementKind.ENSURE_TABLE: "USAGE, CREATE TABLE ON SCHEMA {parent}",
    StatementKind.CREATE_FUNCTION: "USAGE, CREATE FUNCTION ON SCHEMA {parent}",
    StatementKind.ALTER_TABLE: "OWNERSHIP ON TABLE {subject}",
    StatementKind.WRITE: "SELECT, INSERT, UPDATE, DELETE ON TABLE {subject}",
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


def parent_of(name: str) -> str:
    """A qualified name less its last part; nothing for a bare one."""
    return ".".join(re.findall(_NAME, name)[:-1])


def explain(
    error: Exception, kind: StatementKind, subject: str, role: str | None, database: str | None
) -> str:
    """The cause and, where the role lacks something, the grant that would mend it."""
    text = cause(error)
    needed = _needed(text, kind, subject, database or "<database>")
    if needed is None:
        return text
    advice, grant = needed
    return f"{text.rstrip('.')}. {advice}: GRANT {grant} TO ROLE {role or '<role>'}"


def _needed(text: str, kind: StatementKind, subject: str, database: str) -> tuple[str, str] | None:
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
    if denied and kind in (StatementKind.CREATE_WORK_TABLE, StatementKind.QUERY):
        return "Have an administrator run", f"SELECT ON {denied[1].upper()} {denied[2]}"
    if "Insufficient privileges" not in text and "has no privileges on it" not in text:
        return None
    parent = parent_of(subject)
    if kind in (StatementKind.CREATE_SCHEMA, StatementKind.ENSURE_SCHEMA):
        return "Have an administrator run", f"CREATE SCHEMA ON DATABASE {parent or database}"
    grant = _GRANTS.get(kind, "")
    is_known = parent if "{parent}" in grant else grant and subject
    return ("Have an administrator run", grant.format(subject=subject, parent=parent)) if is_known else None
