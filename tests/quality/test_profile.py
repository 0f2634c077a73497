import duckdb

from loadstone.core.errors import WarehouseError
from loadstone.engines.duckdb.connection import DuckDbConnection
from loadstone.quality.profile import percent
from tests.quality.delivery import invoke, profiled


def column_of(site, values, *flags):
    site.write({"f.csv": "n,v\n" + "".join(f'1,"{value}"\n' for value in values)})
    return profiled(site, "f.csv", *flags)[0]["columns"][1]


def test_every_attribute(site):
    assert column_of(site, ["Zoë 12", "ab", "", "ab"]) == {
        "name": "v",
        "rows": 4,
        "nulls": 1,
        "distinct": 2,
        "completeness": 75,
        "uniqueness": 50,
        "dominant_type": "text",
        "min": "Zoë 12",
        "max": "ab",
        "shortest": 2,
        "longest": 6,
        "formats": [{"value": "a", "count": 2}, {"value": "Aa 99", "count": 1}],
        "values": [{"value": "ab", "count": 2}, {"value": "Zoë 12", "count": 1}],
        "histogram": [],
    }


def test_the_dominant_type_orders_min_and_max(site):
    long = "12345678901234567.891"
    cases = {
        "9 10 -1 n/a": ("bigint", -1, 10),
        "9007199254740993 9007199254740992": ("bigint", 9007199254740992, 9007199254740993),
        "9 10.5 1e-3": ("double", 0.001, 10.5),
        "1.7e308 -1.7e308": ("double", -1.7e308, 1.7e308),
        f"2 {long}": ("decimal(38,3)", "2.000", long),
        "02134 90210": ("text", "02134", "90210"),
        "abc def ghi 123": ("text", "123", "ghi"),
        "TRUE false false 2024-01-01": ("boolean", "false", "true"),
        "2024-02-29 2023-02-29 2020-01-01 7": ("date", "2020-01-01", "2024-02-29"),
        "2024-01-01 2024-01-01T10:00": ("timestamp", "2024-01-01 00:00:00", "2024-01-01 10:00:00"),
        "": (None, None, None),
    }
    for number, values in enumerate(cases):
        site.write({f"data/{number}.csv": "n,v\n" + "".join(f"1,{value}\n" for value in values.split(" "))})
    columns = [file["columns"][1] for file in profiled(site, "data")]
    assert [(each["dominant_type"], each["min"], each["max"]) for each in columns] == list(cases.values())


def test_marks_apply_and_the_histogram_counts_rows(site):
    column = column_of(site, ["0", "0", "500,5", "1.000"], "--decimal", ",", "--thousands", ".")
    assert (column["dominant_type"], column["max"]) == ("double", 1000)
    assert column["histogram"] == [2, *[0] * 9, 1, *[0] * 8, 1]


def test_types_that_a_file_states_are_kept(site):
    site.write({"data/a.json": '[{"n": 1.5, "s": "12", "o": {"k": 1}}, {"n": 20}]'})
    values = "1.50::DECIMAL(4,2) AS d, TIME '10:00' AS t, 'nan'::DOUBLE AS f, [1] AS l, '7' AS s"
    duckdb.execute(f"COPY (SELECT {values}) TO '{site.root}/data/b.parquet'")
    records, table = ([(c["dominant_type"], c["max"]) for c in f["columns"]] for f in profiled(site, "data"))
    assert records == [("double", 20), ("text", "12"), ("variant", '{"k": 1}')]
    assert table == [
        ("decimal(4,2)", "1.50"),
        ("time", "10:00:00"),
        ("double", None),
        ("variant", "[1]"),
        ("bigint", 7),
    ]


def test_bad_rows_and_files_are_reported_and_stop_nothing(site):
    site.write({"data/a.csv": "", "data/b.csv": "x,X\n1,2\n3\n", "data/c.csv": "x\n", "data/d.json": "[]"})
    empty, ragged, header, no_records = profiled(site, "data")
    assert "empty" in empty["error"]
    assert (ragged["rows"], ragged["malformed"]) == (2, 1)
    assert [(column["name"], column["rows"]) for column in ragged["columns"]] == [("x", 1), ("X", 1)]
    assert (header["rows"], header["columns"][0]["completeness"]) == (0, 0)
    assert (no_records["error"], no_records["columns"]) == (None, [])
    done = invoke(site, "profile", "data")
    assert done.exit_code == 1
    assert "data/b.csv (2 rows, 1 malformed)" in done.stdout
    assert "data/a.csv: the file is empty" in done.stderr


def test_a_file_that_the_engine_refuses_stops_no_other_of_its_batch(site, monkeypatch):
    execute = DuckDbConnection.execute

    def refusing(warehouse, sql, *about):
        if "data/b.csv" in sql:
            raise WarehouseError("out of memory")
        return execute(warehouse, sql, *about)

    monkeypatch.setattr(DuckDbConnection, "execute", refusing)
    site.write({f"data/{name}.csv": "x\n1\n" for name in "abc"})
    outcomes = [(file["rows"], file["error"]) for file in profiled(site, "data")]
    assert outcomes == [(1, None), (0, "out of memory"), (1, None)]


def test_many_files_are_listed_the_emptiest_first(site):
    site.write({f"data/{number}.csv": "a,b\n1,1\n" + "1,\n" * number for number in range(20)})
    lines = invoke(site, "profile", "data").stdout.splitlines()
    assert lines[1].split() == ["data/19.csv", "20", "0", "2", "52.5"]
    assert "... and 5 more" in lines


def test_no_file_is_a_mistake(site):
    done = invoke(site, "profile", "*.csv")
    assert (done.exit_code, done.stderr) == (2, "error: no data file matches *.csv\n")


def test_only_all_is_100_percent_and_only_none_is_0():
    assert [percent(part, 10**6) for part in (0, 1, 10**6 - 1, 10**6)] == [0, 0.01, 99.99, 100]
