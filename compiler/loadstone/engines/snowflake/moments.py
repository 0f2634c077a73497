"""strftime patterns as Snowflake's date and time format models."""

from collections.abc import Iterable
from itertools import groupby

from loadstone.sql import formats
from loadstone.sql.generator import UnsupportedError

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
# A model reads one spelling of an offset, and %z takes three.
OFFSETS = {"TZH:TZM": "[+-][0-9]{2}:[0-9]{2}", "TZHTZM": "[+-][0-9]{4}", "TZH": "[+-][0-9]{2}"}

PRINTED = {
    "%Y": "YYYY",
    "%y": "YY",  # the session signs in with 1969 as the first year that two digits mean
    "%m": "MM",
    "%b": "MON",
    "%B": "MMMM",
    "%d": "DD",
    "%a": "DY",
    "%H": "HH24",
    "%I": "HH12",
    "%M": "MI",
    "%S": "SS",
    "%f": "FF6",
    "%p": "AM",
}
_UNQUOTED = set("-/:.,; ")


def output_model(tokens: Iterable[str]) -> str:
    return _model(tokens, PRINTED)


def input_model(tokens: list[str], offset: str = "") -> str:
    if "%j" in tokens:
        raise UnsupportedError("snowflake cannot read a day of the year, `%j`", "compute the date in `sql`")
    hour = "HH12" if "%p" in tokens else "HH24"
    return _model(tokens, PRINTED | {"%H": hour, "%I": hour, "%f": "FF", "%z": offset})


def late_day_shape(tokens: list[str]) -> str:
    """Texts whose day is one that some months lack, and that could roll over to the 1st, 2nd or 3rd."""
    up_to_day = "".join("%%" if token == "%" else token for token in tokens[: tokens.index("%d") + 1])
    return formats.shape(up_to_day).rpartition("[0-9]")[0] + "(29|30|31).*"


def _model(tokens: Iterable[str], elements: dict[str, str]) -> str:
    model = ""
    for is_directive, run in groupby(tokens, formats.is_directive):
        if is_directive:
            model += "".join(elements[token] for token in run)
        else:
            text = "".join(run)
            model += text if set(text) <= _UNQUOTED else '"' + text.replace('"', '""') + '"'
    return model
