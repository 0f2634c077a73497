from decimal import Decimal
from unittest.mock import patch

import pytest

from loadstone.core.errors import JobError
from loadstone.engines.commit import Committer
from tests.harness import counts

RENAMED = """
    source: {files: in/*.csv}
    columns:
      id: integer
      name: {type: varchar(%d), from: [Customer, Cust Name]}
    target: t
"""


def test_from_takes_the_first_name_that_each_file_has(anywhere):
    anywhere.write(
        {
            "in/1.csv": "id,cust_name\n1,Alder\n",
            "in/2.csv": "Customer,id\nBirch,2\n",
            "in/3.csv": "id,Cust Name,Customer\n3,old,Cedar\n4,old,\n",
        }
    )
    anywhere.job(RENAMED % 9)
    result = anywhere.load()
    assert counts(result) == {"read": 4, "loaded": 4}
    assert not result.warnings
    anywhere.write({"in/4.csv": "id,Cust Name\n5,Elm\n"})
    assert not anywhere.load().warnings
    assert anywhere.rows("t") == [(1, "Alder"), (2, "Birch"), (3, "Cedar"), (4, None), (5, "Elm")]


def test_a_file_with_none_of_the_names_fails(anywhere):
    anywhere.write({"in/1.csv": "id,Customer\n1,Alder\n", "in/2.csv": "id,Client\n2,Birch\n"})
    anywhere.job(RENAMED % 9)
    result = anywhere.run()
    assert result.status == "failed"
    assert "in/2.csv" in result.message
    assert "`Customer` or `Cust Name` is missing" in result.message


def test_changing_a_length_replays_the_rejects_of_each_name_without_their_files(anywhere):
    files = {
        "in/1.csv": "id,Cust Name\n1,A\n2,Alder\n",
        "in/2.csv": "id,Cust Name,Customer\n3,x,B\n4,x,Birch\n",
    }
    anywhere.write(files)
    anywhere.job(RENAMED.replace("type: varchar(%d)", "accepted: [A, B]"))
    assert anywhere.load().rejected == 2
    for name in files:
        (anywhere.root / name).unlink()
    anywhere.job(RENAMED % 9)
    assert counts(anywhere.replay()) == {"read": 2, "loaded": 2}
    assert anywhere.rows("t") == [(1, "A"), (2, "Alder"), (3, "B"), (4, "Birch")]


def test_stacked_tables_each_give_their_own_name(anywhere):
    anywhere.create("a", {"id": "integer", "cust_name": "text"}, [(1, "Alder")])
    anywhere.create("b", {"id": "integer", "customer": "text", "cust_name": "text"}, [(2, "Birch", "old")])
    anywhere.job(RENAMED.replace("files: in/*.csv", "table: [a, b]") % 9)
    anywhere.load()
    assert anywhere.rows("t") == [(1, "Alder"), (2, "Birch")]


TYPED = 'source: {files: in/*.csv}\ncolumns: {id: %s, amount: "%s"}\ntarget: {table: t%s}\n'


def first_load(site, settings=""):
    site.write({"in/1.csv": "id,amount\n1,2.50\n"})
    site.job(TYPED % ("smallint", "decimal(5,2)", settings))
    site.load()


def test_a_wider_type_widens_its_column(anywhere):
    first_load(anywhere)
    anywhere.write({"in/2.csv": "id,amount\n5000000000,123456.78\n"})
    anywhere.job(TYPED % ("bigint", "decimal(12,2)", ""))
    if anywhere.engine == "spark":
        assert "cannot be widened" in anywhere.run().message
    anywhere.load(full_refresh=anywhere.engine == "spark")
    assert anywhere.types("t") == {"id": "bigint", "amount": "decimal(12,2)"}
    assert anywhere.rows("t") == [(1, Decimal("2.50")), (5000000000, Decimal("123456.78"))]


def test_more_decimals_widen_or_say_what_to_run(anywhere):
    first_load(anywhere)
    anywhere.write({"in/2.csv": "id,amount\n2,1234.567\n"})
    anywhere.job(TYPED % ("smallint", "decimal(12,3)", ""))
    if anywhere.engine in ("snowflake", "spark"):
        message = anywhere.run().message
        assert "--full-refresh" in message
        assert anywhere.engine == "spark" or "RENAME COLUMN" in message
    anywhere.load(full_refresh=anywhere.engine in ("snowflake", "spark"))
    assert anywhere.rows("t", "id", "amount") == [(1, Decimal("2.5")), (2, Decimal("1234.567"))]


@pytest.mark.parametrize(
    ("types", "settings"),
    [
        (("bigint", "decimal(5,2)"), ", on_type_change: fail"),
        (("text", "decimal(5,2)"), ""),
        (("smallint", "decimal(5,3)"), ""),
        (("double", "decimal(5,2)"), ""),
    ],
)
def test_another_change_takes_a_full_refresh(anywhere, types, settings):
    first_load(anywhere)
    before = anywhere.types("t")
    anywhere.write({"in/2.csv": "id,amount\n2,1\n"})
    anywhere.job(TYPED % (*types, settings))
    assert "--full-refresh" in anywhere.run().message
    assert (anywhere.types("t"), anywhere.rows("t")) == (before, [(1, Decimal("2.5"))])
    assert anywhere.load(full_refresh=True).loaded == 2
    assert anywhere.types("t") == dict(zip(("id", "amount"), types, strict=True))
    assert [(float(id), amount) for id, amount in anywhere.rows("t", "id", "amount")] == [(1, 2.5), (2, 1)]


@pytest.mark.only_on("fakesnow")
def test_a_table_that_was_emptied_for_another_type_is_loaded_again(anywhere):
    first_load(anywhere)
    anywhere.job(TYPED % ("text", "decimal(5,2)", ""))
    with patch.object(Committer, "run_row", side_effect=JobError("it stops here")):
        assert anywhere.run(full_refresh=True).message == "it stops here"
    assert anywhere.rows("t") == []
    assert anywhere.load().loaded == 1


def test_a_full_refresh_whose_rows_fail_changes_no_type(anywhere):
    first_load(anywhere)
    anywhere.job(TYPED % ("date", "decimal(5,2)", ""))
    assert anywhere.run(full_refresh=True).status == "failed"
    assert anywhere.rows("t") == [(1, Decimal("2.5"))]


def test_a_longer_varchar_takes_longer_values(anywhere):
    anywhere.write({"in/1.csv": "id,Customer\n1,Al\n"})
    anywhere.job(RENAMED % 2)
    anywhere.load()
    anywhere.write({"in/2.csv": "id,Customer\n2,Birch\n"})
    anywhere.job(RENAMED % 5)
    anywhere.load(full_refresh=anywhere.engine == "spark")  # It widens no column.
    assert anywhere.rows("t") == [(1, "Al"), (2, "Birch")]
