"""A database's own type, as metadata spells it, becomes a logical type."""

import re
from functools import lru_cache

from loadstone.core import datatypes
from loadstone.core.datatypes import MAX_PRECISION, DataType, Kind, TypeSpellingError, decimal, varchar
from loadstone.core.errors import closest

_BARE_NUMBER = decimal(MAX_PRECISION, 10)
_SPELLING = re.compile(r"([A-Z][A-Z0-9_ ]*?) ?(?:\(([^()]*)\) ?([A-Z ]*))?")
_LENGTH = re.compile(r"([0-9]{1,9}) ?(CHAR|CHARS|CHARACTERS|BYTE|BYTES|OCTETS)?")
_DIGITS = re.compile(r"([0-9]{1,9}|\*)(?: ?, ?([-+]?[0-9]{1,9}))?")
_DECIMALS = ("NUMBER", "NUMERIC", "DECIMAL", "DEC")
_FIXED_TEXTS = ("CHAR", "CHARACTER", "NCHAR", "NATIONAL CHAR", "NATIONAL CHARACTER")
_VARYING_TEXTS = (
    "VARCHAR2",
    "VARCHAR",
    "NVARCHAR2",
    "NVARCHAR",
    *(f"{name} VARYING" for name in _FIXED_TEXTS),
)
# A size on these, such as a timestamp's digits or a float's bits, does not narrow the type.
_OTHERS: dict[str, DataType] = {
    name: datatype
    for datatype, names in (
        (datatypes.TEXT, "CLOB,NCLOB,LONG,LONG VARCHAR,TEXT,STRING,CHARACTER LARGE OBJECT,CHAR LARGE OBJECT"),
        (datatypes.TEXT, "XMLTYPE,XML,ROWID,UROWID"),
        (datatypes.SMALLINT, "SMALLINT"),
        (datatypes.INTEGER, "INTEGER,INT"),
        (datatypes.BIGINT, "BIGINT"),
        (datatypes.DOUBLE, "FLOAT,REAL,DOUBLE,DOUBLE PRECISION,BINARY_DOUBLE,BINARY_FLOAT"),
        (datatypes.BOOLEAN, "BOOLEAN,BOOL"),
        (datatypes.TIME, "TIME,TIME WITHOUT TIME ZONE"),
        (datatypes.TIMESTAMP, "DATE,DATETIME,TIMESTAMP,TIMESTAMP WITHOUT TIME ZONE"),
        (datatypes.TIMESTAMPTZ, "TIMESTAMP WITH TIME ZONE,TIMESTAMP WITH LOCAL TIME ZONE,TIMESTAMPTZ"),
        (datatypes.VARIANT, "JSON"),
    )
    for name in names.split(",")
}


@lru_cache(maxsize=1024)
def parse_physical_type(spelling: str) -> DataType:
    """Raises TypeSpellingError for a type that is unknown, or that no logical type holds."""
    match = _SPELLING.fullmatch(" ".join(spelling.upper().split()))
    name = f"{match[1]} {match[3] or ''}".strip() if match else spelling.upper()
    size = match[2].strip() if match and match[2] is not None else None
    if name in _DECIMALS:
        return _number(spelling, size)
    if name in _FIXED_TEXTS:
        return _text(spelling, "1" if size is None else size)
    if name in _VARYING_TEXTS:
        return datatypes.TEXT if size in (None, "MAX") else _text(spelling, str(size))
    if name not in _OTHERS:
        similar = closest(name, [*_DECIMALS, *_FIXED_TEXTS, *_VARYING_TEXTS, *_OTHERS])
        fix = "use a type such as NUMBER(8,2), VARCHAR2(40 CHAR), DATE, TIMESTAMP or, for any text, CLOB"
        raise TypeSpellingError(
            f"unknown physical type `{spelling}`",
            f"did you mean {similar}? Otherwise {fix}" if similar else fix,
        )
    if size is not None and not re.fullmatch(r"[0-9]+ ?[KMG]?", size):
        raise TypeSpellingError(f"`{spelling}` takes at most one whole number", f"write {name}")
    return _OTHERS[name]


def _text(spelling: str, size: str) -> DataType:
    match = _LENGTH.fullmatch(size)
    if not match or int(match[1]) < 1:
        raise TypeSpellingError(f"`{spelling}` needs one length above 0", "write it as in VARCHAR2(40 CHAR)")
    return varchar(int(match[1]), in_bytes=match[2] in ("BYTE", "BYTES", "OCTETS"))


def _number(spelling: str, size: str | None) -> DataType:
    if size in (None, "*"):
        return _BARE_NUMBER
    if match := _DIGITS.fullmatch(str(size)):
        precision, scale = MAX_PRECISION if match[1] == "*" else int(match[1]), int(match[2] or 0)
        # Oracle's scale may lie outside the precision: NUMBER(5,-2) has seven digits, and NUMBER(2,5) five.
        digits = max(precision - min(scale, 0), scale)
        if match[1] == "*" and scale < 0:
            digits = MAX_PRECISION
        if precision > 0 and digits <= MAX_PRECISION:
            return decimal(digits, max(scale, 0))
    raise TypeSpellingError(
        f"`{spelling}` needs a precision and a scale that come to 1 to {MAX_PRECISION} digits",
        "write it as in NUMBER(8,2)",
    )


def family_of(datatype: DataType) -> str:
    if datatype.is_number:
        return "number"
    if datatype.is_temporal:
        return "date or time"
    return "boolean" if datatype.kind is Kind.BOOLEAN else "text"
