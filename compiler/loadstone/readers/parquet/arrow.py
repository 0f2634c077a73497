"""Parquet columns that DuckDB would change or cannot decode, read by pyarrow and spelled as DuckDB spells."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from loadstone.core.errors import ReadError
from loadstone.readers.parquet.schema import Column, Leaf, Unreadable, refusal

Texts = list[str | None]

_BUFFER_BYTES = 1 << 16  # for each column: with none, a whole row group is held
_SECOND = 10**9
_DAY = 86_400 * _SECOND
_NANOSECONDS = {"s": _SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH, _LAST_DAY = date(1970, 1, 1).toordinal(), date.max.toordinal()
_ESCAPES = {byte: f"\\x{byte:02X}" for byte in range(256) if not 32 <= byte < 127 or chr(byte) in "\\'\""}
_quote = json.JSONEncoder(ensure_ascii=False).encode


@contextmanager
def open_columns(path: Path, columns: Sequence[Column], batch: int) -> Iterator[list[Iterator[str | None]]]:
    """Each column's texts, read `batch` rows at a time. A value that has no text is an `Unreadable`."""
    with ExitStack() as stack:

        def reader(int96_unit: str) -> Any:
            try:
                file = pq.ParquetFile(
                    stack.enter_context(pa.OSFile(str(path))),
                    buffer_size=_BUFFER_BYTES,
                    pre_buffer=False,
                    coerce_int96_timestamp_unit=int96_unit,
                    page_checksum_verification=True,
                )
            except (pa.ArrowException, OSError) as error:  # The format sets no limit to a decimal's digits.
                names = [column.name for column in columns]
                raise refusal(error, names, is_valid="precision" in str(error).lower()) from error
            return file.reader

        # INT96 has a wider range than 64 bits of nanoseconds, so it is read in two units.
        coarse = reader("ms")
        fine = reader("ns") if any(Leaf.INT96 in column.leaves for column in columns) else None
        yield [_column_texts(column, coarse, fine, batch) for column in columns]


def footer_refusal(path: Path, reason: str) -> ReadError:
    """For a footer that DuckDB refuses, and names no column for. It is valid if pyarrow reads it."""
    try:
        with pa.OSFile(str(path)) as file:
            leaves = list(pq.read_metadata(file).schema)
    except (pa.ArrowException, OSError, UnicodeError):
        return refusal(reason)
    if not leaves:
        return ReadError("the Parquet file has no columns")
    names = [leaf.path for leaf in leaves if leaf.logical_type.type == "BSON"]
    # A map may have keys and no values.
    maps = [
        leaf.path.removesuffix(".key_value.key") for leaf in leaves if leaf.path.endswith(".key_value.key")
    ]
    names += [
        name for name in maps if not any(leaf.path.startswith(f"{name}.key_value.value") for leaf in leaves)
    ]
    return refusal(reason, names, is_valid=True)


def _column_texts(column: Column, coarse: Any, fine: Any, batch: int) -> Iterator[str | None]:
    def arrays(reader: Any) -> Iterator[Any]:
        leaves = list(range(column.first_leaf, column.first_leaf + len(column.leaves)))
        groups = range(reader.num_row_groups)
        return (part.column(0) for part in reader.iter_batches(batch, groups, leaves, use_threads=False))

    try:
        finer = arrays(fine) if Leaf.INT96 in column.leaves else None
        for array in arrays(coarse):
            yield from _texts(array, next(finer) if finer else array, iter(column.leaves), column.is_nested)
    except (pa.ArrowException, OSError) as error:
        raise refusal(error, [column.name]) from error


def _texts(array: Any, fine: Any, leaves: Iterator[Leaf], as_json: bool) -> Texts:
    """`fine` is `array` with its INT96 values in nanoseconds."""
    array, fine = _plain(array), _plain(fine)
    if not pa.types.is_nested(array.type):
        return _leaf_texts(array, fine, next(leaves), as_json)
    if pa.types.is_struct(array.type):
        keys = [_quote(field.name) for field in array.type]
        rows = zip(array.is_valid().to_pylist(), *_fields(array, fine, leaves), strict=True)
        return [_object(keys, values) if is_valid else None for is_valid, *values in rows]
    if pa.types.is_map(array.type):
        entries = pa.list_(pa.struct([array.type.key_field, array.type.item_field]))
        fine_entries = pa.list_(pa.struct([fine.type.key_field, fine.type.item_field]))
        array, fine = array.cast(entries), fine.cast(fine_entries)
        names, values = map(iter, _fields(array.flatten(), fine.flatten(), leaves))
        return _each(array, lambda size: _object([*map(_key, islice(names, size))], [*islice(values, size)]))
    items = iter(_texts(array.flatten(), fine.flatten(), leaves, True))
    return _each(array, lambda size: _array([*islice(items, size)]))


def _plain(array: Any) -> Any:
    """Without what a writer's own Arrow schema adds to Parquet's types."""
    if isinstance(array, pa.ExtensionArray):
        return _plain(array.storage)
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _fields(struct: Any, fine: Any, leaves: Iterator[Leaf]) -> list[Texts]:
    return [_texts(*pair, leaves, True) for pair in zip(struct.flatten(), fine.flatten(), strict=True)]


def _each(lists: Any, spell: Callable[[int], str]) -> Texts:
    return [None if size is None else spell(size) for size in pc.list_value_length(lists).to_pylist()]


def _key(text: str | None) -> str:
    return text if text and text.startswith('"') else _like([text], _quote(text))


def _object(keys: Sequence[str], values: Sequence[str | None]) -> str:
    members = ",".join(f"{key}:{value or 'null'}" for key, value in zip(keys, values, strict=True))
    return _like([*keys, *values], f"{{{members}}}")


def _array(items: Sequence[str | None]) -> str:
    return _like(items, f"[{','.join(item or 'null' for item in items)}]")


def _like(parts: Sequence[str | None], whole: str) -> str:
    """`whole`, which is unreadable if one of its parts is."""
    for part in parts:
        if isinstance(part, Unreadable):
            return Unreadable(whole, part.cause)
    return whole


def _leaf_texts(array: Any, fine: Any, leaf: Leaf, as_json: bool) -> Texts:
    kind = array.type
    if pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
        texts, is_string = _moments(array, fine, leaf), True
    elif pa.types.is_floating(kind):
        texts, is_string = _floats(array, as_json), False
    elif pa.types.is_decimal(kind):
        texts, is_string = (
            _spelled(array, _wide_decimal if leaf is Leaf.WIDE_DECIMAL else "{:f}".format),
            False,
        )
    elif pa.types.is_primitive(kind) or pa.types.is_null(kind):
        texts, is_string = array.cast(pa.string()).to_pylist(), False
    else:
        spell = _nested_json if as_json and leaf is Leaf.JSON else _BYTES.get(leaf, _binary)
        texts, is_string = _spelled(array.cast(pa.large_binary()), spell), leaf is not Leaf.JSON
    if as_json and is_string:
        return [None if text is None else _like([text], _quote(text)) for text in texts]
    return texts


def _spelled(array: Any, spell: Callable[[Any], str]) -> Texts:
    return [None if value is None else spell(value) for value in array.to_pylist()]


def _floats(array: Any, as_json: bool) -> Texts:
    if pa.types.is_float32(array.type) and not as_json:
        pairs = zip(array.to_pylist(), array.cast(pa.string()).to_pylist(), strict=True)
        return [
            short and repr(exact if 1e7 <= abs(exact) <= 1e16 else float(short)) for exact, short in pairs
        ]
    return _spelled(array.cast(pa.float64()), _quote if as_json else repr)


def _wide_decimal(value: Decimal) -> str:
    """Its scale is far more than its values need: BigQuery's is 38."""
    text = f"{value:f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _binary(value: bytes) -> str:
    return value.decode("latin-1").translate(_ESCAPES)


def _utf8(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return Unreadable(value.decode(errors="backslashreplace"), "text that is not valid UTF-8")


def _nested_json(value: bytes) -> str:
    text = _utf8(value)
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return Unreadable(_quote(text), "JSON that is not valid")
    return text


_BYTES: dict[Leaf, Callable[[bytes], str]] = {
    Leaf.TEXT: _utf8,
    Leaf.JSON: _utf8,
    Leaf.UUID: lambda value: str(UUID(bytes=value)),
}


def _moments(array: Any, fine: Any, leaf: Leaf) -> Texts:
    """From the stored numbers, as Python's own types stop at microseconds."""
    kind = array.type
    if pa.types.is_date(kind):
        return _spelled(array.cast(pa.date32()).view(pa.int32()), _date)
    counts = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    if leaf is Leaf.INT96:
        pairs = zip(counts.to_pylist(), fine.view(pa.int64()).to_pylist(), strict=True)
        # The nanoseconds may have wrapped around, but they still tell what the milliseconds lack.
        return [
            None if ms is None else _timestamp(ms * 10**6 + (ns - ms * 10**6) % 2**64) for ms, ns in pairs
        ]
    zone = "+00" if leaf is Leaf.IN_UTC else ""
    spell, unit = partial(_time if pa.types.is_time(kind) else _timestamp, zone=zone), _NANOSECONDS[kind.unit]
    return _spelled(counts, lambda count: spell(count * unit))


def _date(days: int) -> str:
    if not 1 <= _EPOCH + days <= _LAST_DAY:
        return Unreadable(f"{days} days from 1970-01-01", "a date outside the years 1 to 9999")
    return date.fromordinal(_EPOCH + days).isoformat()


def _time(nanoseconds: int, zone: str = "") -> str:
    if not 0 <= nanoseconds <= _DAY:
        return Unreadable(f"{nanoseconds} ns from midnight", "a time that is not within a day")
    seconds, fraction = divmod(nanoseconds, _SECOND)
    decimals = f".{fraction:09}".rstrip("0") if fraction else ""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimals}{zone}"


def _timestamp(nanoseconds: int, zone: str = "") -> str:
    days, rest = divmod(nanoseconds, _DAY)
    day = _date(days)
    return _like([day], f"{day} {_time(rest, zone)}")
