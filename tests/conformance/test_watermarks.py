"""A watermark neither loses nor doubles a row, whatever its column holds."""

import pytest

from loadstone import ProjectError

TEXTS = {"id": "integer", "wm": "text"}


def job(site, rest="", source="table: s"):
    site.job(f"source: {{{source}, watermark: wm}}\ntarget: t\n{rest}")


def ids(site):
    return [key for (key,) in site.rows("t", "id")]


@pytest.mark.parametrize("own", ["integer", "bigint"])
def test_tables_are_compared_in_a_type_that_holds_them_all(anywhere, own):
    whole = {"id": "integer", "wm": own}
    anywhere.create("a", whole, [(1, 1)])
    anywhere.create("b", {"id": "integer", "wm": "decimal(18,1)"}, [(2, 2.5)])
    job(anywhere, source="table: [a, b]")
    anywhere.load()
    assert anywhere.run().status == "up_to_date"
    anywhere.insert("a", whole, [(3, 3)])
    anywhere.load()
    assert ids(anywhere) == [1, 2, 3]


def test_types_that_have_only_text_in_common_must_be_given_one(site):
    site.create("a", {"id": "integer", "wm": "integer"}, [(1, 9)])
    site.create("b", TEXTS, [(2, "10")])
    job(site, source="table: [a, b]")
    assert "several types" in site.run().message
    job(site, "columns: {wm: integer}", "table: [a, b]")
    site.load()
    site.insert("b", TEXTS, [(3, "11")])
    site.load()
    assert ids(site) == [1, 2, 3]


def test_a_table_that_lacks_it_is_named(site):
    site.create("a", TEXTS)
    site.create("b", {"id": "integer"})
    job(site, source="table: [a, b]")
    with pytest.raises(ProjectError, match="b has no column `wm`"):
        site.compile()


@pytest.mark.parametrize(
    ("value", "rest"),
    [
        (None, ""),
        (
            "01/02/2026",
            "columns: {wm: date}\nrules: [{column: wm, action: date_replace, args: ['%d/%m/%Y', "
            "'%Y-%m-%d']}]",
        ),
    ],
)
def test_an_append_that_could_record_no_mark_loads_nothing(site, value, rest):
    site.create("s", TEXTS, [(1, value)])
    job(site, rest)
    result = site.run()
    assert (result.status, result.loaded) == ("failed", 0)
    assert "each run would append them all again" in result.message


@pytest.mark.parametrize(
    ("column", "first", "later"),
    [
        ("{type: 'decimal(9,1)', decimal: ',', thousands: .}", ["1,5", "999"], "1.000"),
        ("integer", ["9", "10"], "11"),
    ],
)
def test_a_text_is_compared_as_the_number_that_it_becomes(site, column, first, later):
    site.create("s", TEXTS, [*enumerate(first)])
    job(site, f"columns: {{wm: {column}}}")
    site.load()
    site.insert("s", TEXTS, [(2, later)])
    site.load()
    assert ids(site) == [0, 1, 2]


def test_a_text_that_only_sql_converts_stays_text_and_a_first_run_says_so(site):
    site.create("s", TEXTS, [(1, "A-001")])
    job(site, "columns: {wm: {type: bigint, sql: 'cast(substr(wm, 3) as bigint)'}}")
    assert "compared as text" in site.load().warnings[0]
    site.insert("s", TEXTS, [(2, "A-002")])
    assert (site.load().warnings, ids(site)) == ([], [1, 2])


def test_a_later_value_that_does_not_convert_is_told_of(anywhere):
    anywhere.create("s", TEXTS, [(1, "2026-01-01"), (2, None)])
    job(anywhere, "columns: {wm: date}")
    anywhere.load()
    assert anywhere.run().warnings == []
    anywhere.insert("s", TEXTS, [(3, "02/01/2026")])
    (warning,) = anywhere.run().warnings
    assert "`wm` does not convert in 1 row" in warning
    assert ids(anywhere) == [1, 2]
