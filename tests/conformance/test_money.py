"""A column's own marks and currency."""

from decimal import Decimal

import pytest

from loadstone.core.errors import ProjectError

GOOD = {
    **dict.fromkeys(("kr.1 234,50", "1\u00a0234,5 kr.", "+1234,50", " kr. +1 234,50"), "1234.50"),
    **dict.fromkeys(
        ("(kr.9,90)", "kr. (9,9)", "9,90-", "-kr.9,9", "kr.-9,9", "9,9 kr.-", "( 9,9 kr. )"), "-9.90"
    ),
    "9": "9",
}
BAD = (
    "$9",
    "9kr.9",
    "kr.9kr.",
    "-(9)",
    "(9",
    "-9-",
    "9-9",
    "kr.",
    "~9",
    "KR.9",
    "9.90",
    "1 23",
    "9,999",
    "1e-1",
    "kr.1e2",
    "(2E3)",
)


def test_the_symbol_and_the_sign_may_stand_on_either_side(anywhere):
    lines = (f"{at};{text};1,234.5" for at, text in enumerate([*GOOD, *BAD]))
    anywhere.write({"a.csv": "\n".join(["id;amount;other", *lines])})
    anywhere.job("""
        source: {files: a.csv, thousands: ","}
        columns:
          amount: {type: "decimal(10,2)", decimal: ",", thousands: " ", currency: kr.}
          other: "decimal(10,2)"
        target: t
    """)
    anywhere.load()
    expected = [(at, Decimal(value), Decimal("1234.5")) for at, value in enumerate(GOOD.values())]
    assert anywhere.rows("t") == expected
    cause = "not a number that fits decimal(10,2) without rounding, in kr. or with no symbol"
    assert anywhere.messages() == {f"{cause}, where numbers look like 1 234,5": len(BAD)}


def test_a_control_total_sums_money(site):
    site.write({"a.csv": "amount\n£5\n(£2)\nTOTAL 3\n"})
    site.job("""
        source: {files: a.csv, control: {trailer: 'TOTAL (?P<amount>.+)'}}
        columns: {amount: {type: integer, currency: £}}
        target: t
    """)
    assert site.load().loaded == 2


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("currency: £", "reads none"),
        ("type: integer, sql: '1', thousands: ','", "reads none"),
        ("type: integer, thousands: '.'", "the same mark"),
        ("type: integer, decimal: ',,'", "one mark"),
        ("type: integer, currency: '-'", "no symbol"),
    ],
)
def test_keys_that_make_no_sense_are_mistakes(site, keys, says):
    site.job(f"source: {{files: a.csv}}\ncolumns: {{a: {{{keys}}}}}\ntarget: t")
    with pytest.raises(ProjectError, match=says):
        site.compile()
