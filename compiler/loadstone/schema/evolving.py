"""When a table's column takes another type, as it cannot hold the one that a job writes."""

from collections.abc import Mapping
from dataclasses import replace

from loadstone.core.datatypes import TEXT, DataType
from loadstone.schema.model import HOLDS_ANY_NUMBER, TableColumn, TargetLayout


def holds(column: TableColumn, datatype: DataType) -> bool:
    if column.is_narrower:
        return column.narrows(datatype)  # Each value is tried against the native type.
    if HOLDS_ANY_NUMBER in column.traits and datatype.is_exact_number:
        return True
    return column.type.holds(datatype) or column.type == TEXT


def is_widening(column: TableColumn, datatype: DataType) -> bool:
    """Whether each value stays the same number or text in this type."""
    are_numbers = column.type.is_exact_number and datatype.is_exact_number
    # A narrower native text has its own padding or character set, which ours would not keep.
    are_texts = column.type.is_text and datatype.is_text and not column.is_narrower
    return (are_numbers or are_texts) and datatype != column.type and datatype.holds(column.type)


def as_own(held: TableColumn | None, name: str, datatype: DataType) -> TableColumn:
    """A column that Loadstone makes. It keeps its length, which some engines forget."""
    if held is None:
        return TableColumn(name, datatype)
    return replace(held, type=datatype) if held.type == TEXT and datatype.is_text else held


def with_types(layout: TargetLayout, wanted: Mapping[str, DataType], *, is_refreshed: bool) -> TargetLayout:
    """The layout in which each column that cannot hold its wanted type gets it.

    The caller refuses a change that is no widening, unless the table's rows are all replaced.
    """
    changed = {
        name: TableColumn(column.name, wanted[name], is_partition=column.is_partition, traits=column.traits)
        for name, column in layout.columns.items()
        if name in wanted and not holds(column, wanted[name])
    }
    for name, column in changed.items():
        if is_widening(before := layout.columns[name], column.type):
            changed[name] = replace(column, default=before.default)
    columns = {**layout.columns, **changed}
    return replace(layout, columns=columns, changed=tuple(changed), is_refreshed=is_refreshed)
