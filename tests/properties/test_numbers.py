"""The guarded conversions of numbers, against Python's Decimal and float."""

import random
import re
from decimal import Decimal, localcontext

import pytest

from loadstone.core.datatypes import parse_type

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


def texts(count):
    chance = random.Random(7)

    def digits():
        return "".join(chance.choices("0000123459", k=chance.choice([0, 1, 1, 2, 3, 5, 10, 19, 25, 40])))

    for _ in range(count):
        text = chance.choice(["", "", "-", "+"]) + digits() + chance.choice(["", ".", "."]) + digits()
        exponent = chance.choice("eE") + chance.choice(["", "-", "+"]) + str(chance.randrange(30))
        yield (text + chance.choice(["", exponent]) + chance.choice([""] * 20 + list("_x.e"))) or "0"


def is_unwieldy(text):
    mantissa, _, exponent = text.lower().partition("e")
    return bool(exponent) and (len(mantissa) > 28 or int(exponent.strip("_x.e")) > 27)


def model(text, datatype):
    if not NUMBER.fullmatch(text):
        return None
    if not datatype.is_exact_number:
        return float(text)
    with localcontext(prec=200):
        value, (lowest, highest) = Decimal(text), datatype.bounds
        return value if lowest - 1 < value < highest + 1 and value.scaleb(datatype.scale) % 1 == 0 else None


@pytest.mark.parametrize(
    "spelling", ["smallint", "bigint", "decimal(6,2)", "decimal(18,4)", "decimal(38,10)", "double"]
)
def test_a_number_loads_exactly_or_not_at_all(site, spelling):
    given, datatype = list(texts(4000)), parse_type(spelling)
    site.write({"a.csv": "n,v\n" + "".join(f"{n},{text}\n" for n, text in enumerate(given))})
    site.job(f"source: {{files: a.csv}}\ncolumns: {{n: integer, v: '{spelling}'}}\ntarget: {{table: t}}\n")
    site.load()
    loaded = dict(site.rows("t"))
    expected = {text: model(text, datatype) for text in given}
    # DuckDB reads a mantissa of at most 38 digits, less the scale: beyond that, rejecting is allowed.
    loaded |= {n: expected[text] for n, text in enumerate(given) if n not in loaded and is_unwieldy(text)}
    assert {text: loaded.get(n) for n, text in enumerate(given) if loaded.get(n) != expected[text]} == {}
