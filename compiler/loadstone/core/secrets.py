"""Keeps credentials out of every message, log and file."""

import re
from typing import Any

MASK = "*****"

_URL = re.compile(r"\s*[A-Za-z][\w+.-]+://")
_AFTER_SCHEME = re.compile(r"(?<=\w\w://)\S+")
_CREDENTIAL = r"pass(word|phrase|code|wd)|pwd|token|secret|credentials?|(api|access|private|secret)_?key"
_CREDENTIAL += r"|(^|_|\.)(pass|sas|salt)"

_SECRET_SETTING = re.compile(
    r"(pass(word|phrase|code|wd)?|pwd|token|secret|credentials?|key|sas|connection_?string|authorization"
    r"|cookie|signature)($|_)"
)
_ABOUT_A_SECRET = re.compile(r"_(path|file|url|uri|name|type|expiry|timeout|seconds|cache|enabled)$")
_SECRET_IN_TEXT = re.compile(
    r"(?:password|pwd|token|sig|key|secret)\s*=\s*(?:'((?:\\.|[^'\\])+)'|\{(.+?)\}|([^;&\s]+))"
    r"|://[^/:@\s]+:([^/@\s]+)@",
    re.I,
)

# Narrower than a profile's, as a variable may hold SQL, such as `order_key = 5`.
_IN_AN_ADDRESS = re.compile(
    r"(?:\b(?:sig|key)|(?:account|app|auth|client|encryption|license|master|signing|subscription)_?key)="
    r"|://[^/:@\s]+:[^/@\s]+@",
    re.I,
)

_secrets: set[str] = set()


def remember_secret(secret: str) -> None:
    """From now on, `mask` hides this text."""
    if secret.strip():
        _secrets.add(secret)


def is_secret_setting(key: str) -> bool:
    """Of a key in a profile, or a web request's header."""
    word = key.lower().replace("-", "_")
    return bool(_SECRET_SETTING.search(word) and not _ABOUT_A_SECRET.search(word))


def remember_secrets_in(text: str) -> None:
    """Those of a URL or a connection string."""
    for match in _SECRET_IN_TEXT.finditer(text):
        remember_secret(next(filter(None, match.groups())))


def mask(text: str) -> str:
    # Longest first, so that a secret inside another one leaves no remainder.
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def mask_all(data: Any) -> Any:
    """Masks the texts in plain data. Once they are JSON, an escape could hide a secret from `mask`."""
    if isinstance(data, dict):
        return {key: mask_all(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [mask_all(value) for value in data]
    return mask(data) if isinstance(data, str) else data


def names_credential(name: str, *, is_environment: bool = False) -> bool:
    """A variable's name may be a path into a mapping, as in `db.password`."""
    if is_environment:
        return bool(re.search(rf"({_CREDENTIAL}|key|dsn|connection_?string)($|_)", name, re.I))
    return bool(re.search(rf"({_CREDENTIAL})($|\.)", name, re.I))


def holds_credential(text: str) -> bool:
    """Whether a mapping as it was typed, even wrongly, has a credential: by its key, or in a URL."""
    keys = re.findall(r"(?<![\w.])([\w.]+)[\"']?\s*[:=](?!\s*(?:true|false)\b)", text, re.I)
    return any(map(names_credential, keys)) or bool(_IN_AN_ADDRESS.search(text))


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def mask_urls(text: str) -> str:
    """Hides the user, password and query of each URL, which is where credentials go."""
    return _AFTER_SCHEME.sub(lambda match: _without_credentials(match[0]), text)


def _without_credentials(address: str) -> str:
    # A password may hold `/` or `?`, and a query `@`. Where those overlap, nothing is left to show.
    start = address.rfind("@") + 1
    query = re.search("[?#;]", address)
    if query and query.start() < start:
        return MASK
    shown = address[start : query.end()] + MASK if query else address[start:]
    return f"{MASK}@{shown}" if start else shown
