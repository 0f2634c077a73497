"""What to say where a Parquet value, column or file cannot be read."""

import re
from collections.abc import Sequence
from typing import Self

from loadstone.errors import ReadError, listing

DECRYPT = "export it without encryption"
# Neither library has an error class for a feature that it lacks.
_UNSUPPORTED = re.compile(r"support|implement|not built|unknown (encoding|compression)", re.IGNORECASE)


class Unreadable(str):
    """Stands for a value that has no text of its own, and makes its row `malformed`."""

    cause: str

    def __new__(cls, shown: str, cause: str) -> Self:
        value = super().__new__(cls, shown)
        value.cause = cause
        return value


def refusal(error: Exception | str, columns: Sequence[str] = (), *, is_valid: bool = False) -> ReadError:
    reason = str(error).strip().partition("\n")[0]
    names = listing(f"`{column}`" for column in columns)
    subject = f"column{'s' * (len(columns) > 1)} {names}" if columns else "the Parquet file"
    if re.search("(en|de)crypt", reason, re.IGNORECASE):
        return ReadError(f"{subject} cannot be read, as the file is encrypted; {DECRYPT}")
    if is_valid or isinstance(error, NotImplementedError) or _UNSUPPORTED.search(reason):
        return ReadError(
            f"{subject} cannot be read exactly, as the file uses a part of Parquet that is not supported "
            f"({reason}); export it with another type, encoding or compression"
        )
    where = f" in {subject}" if columns else ""
    return ReadError(f"the Parquet file is damaged{where} ({reason}); fetch it again")
