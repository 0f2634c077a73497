"""Reads the constants of `accepted`, `min` and `max` as values of their column's type."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal, InvalidOperation

from loadstone.core.datatypes import FALSE_WORDS, MAX_PRECISION, TRUE_WORDS, DataType, Kind
from loadstone.core.errors import Diagnostic
from loadstone.model.job import Job
from loadstone.plan.operations import Constant


def constant_mistakes(job: Job, name: str, datatype: DataType) -> Iterator[Diagnostic]:
    """The constants of a listed column that are no values of this type."""
    column = job.columns[name]
    texts = [
        ("min", column.min),
        ("max", column.max),
        *(("accepted", text) for text in column.accepted or ()),
    ]
    if datatype.kind is not Kind.VARIANT and not job.rules:
        texts.append(("value", column.value or None))
    for key, text in texts:
        try:
            if text is not None:
                typed_constant(text, datatype, column.format)
        except ValueError:
            message = f"`{text}` is no {datatype}, the type of `{name}`"
            yield Diagnostic(
                message, job.place("columns", name, key), "mend the value, or list another `type`"
            )


def typed_constant(text: str, datatype: DataType, formats: Sequence[str] = ()) -> Constant:
    """Raises ValueError where the text is no such value."""
    if datatype.is_text:
        return Constant(text, datatype)
    text = text.strip()
    if datatype.is_number:
        return Constant(_number(text, datatype), datatype)
    if datatype.is_temporal:
        return Constant(_moment(text, datatype.kind, formats), datatype)
    if datatype.kind is Kind.BOOLEAN and text.lower() in (*TRUE_WORDS, *FALSE_WORDS):
        return Constant("true" if text.lower() in TRUE_WORDS else "false", datatype)
    raise ValueError(text)


def _number(text: str, datatype: DataType) -> str:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError(text) from None
    if number.is_finite() and abs(number.adjusted()) < MAX_PRECISION:
        return f"{number:f}"
    if datatype.kind is Kind.DOUBLE and abs(float(number)) < float("inf"):
        return repr(float(number))
    raise ValueError(text)


def _moment(text: str, kind: Kind, formats: Sequence[str]) -> str:
    moment = _parse(text, kind, formats)
    if kind is Kind.TIMESTAMPTZ:
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).isoformat(" ")
    if moment.tzinfo or (kind is Kind.DATE and moment.time() != time()):
        raise ValueError(text)
    if kind is Kind.TIMESTAMP:
        return moment.isoformat(" ")
    return (moment.date() if kind is Kind.DATE else moment.time()).isoformat()


def _parse(text: str, kind: Kind, formats: Sequence[str]) -> datetime:
    for pattern in formats:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
    return datetime.fromisoformat(f"2000-01-01T{text}" if kind is Kind.TIME else text)
