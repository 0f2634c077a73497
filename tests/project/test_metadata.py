"""Reading column metadata."""

import json

import pytest

from loadstone.core.datatypes import TypeSpellingError
from loadstone.core.errors import ProjectError
from loadstone.project.metadata import read_metadata
from loadstone.project.physical_types import parse_physical_type


def entry(column="id", physical="NUMBER(4)", table="t", **more):
    return {"tableName": table, "columnName": column, "physicalDataType": physical, **more}


def lines(*entries):
    return "[" + ",\n".join(map(json.dumps, entries)) + "]"


@pytest.fixture
def read(tmp_path):
    def read(files):
        for name, text in ({"m.json": files} if isinstance(files, str) else files).items():
            (tmp_path / "meta" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "meta" / name).write_text(text, "utf-8")
        return read_metadata([tmp_path / "meta"], tmp_path)

    return read


@pytest.fixture
def refusals(read):
    def refusals(files):
        with pytest.raises(ProjectError) as caught:
            read(files)
        return [f"{each.place}: {each.message}" for each in caught.value.diagnostics]

    return refusals


@pytest.mark.parametrize(
    ("physical", "logical"),
    [
        ("NUMBER(10)", "decimal(10,0)"),
        (" number ( 8 , 2 ) ", "decimal(8,2)"),
        ("NUMBER", "decimal(38,10)"),
        ("NUMBER(*)", "decimal(38,10)"),
        ("NUMBER(*,2)", "decimal(38,2)"),
        ("NUMBER(5,-2)", "decimal(7,0)"),
        ("NUMBER(2,5)", "decimal(5,5)"),
        ("NUMERIC(6,1)", "decimal(6,1)"),
        ("VARCHAR2(150 CHAR)", "varchar(150)"),
        ("varchar2(8byte)", "varchar(8 byte)"),
        ("NVARCHAR2(20)", "varchar(20)"),
        ("CHARACTER  VARYING(7)", "varchar(7)"),
        ("VARCHAR(MAX)", "text"),
        ("CHAR", "varchar(1)"),
        ("CHAR(2 BYTE)", "varchar(2 byte)"),
        ("CLOB", "text"),
        ("INTEGER", "integer"),
        ("FLOAT(126)", "double"),
        ("BINARY_DOUBLE", "double"),
        ("DATE", "timestamp"),
        ("TIMESTAMP(6)", "timestamp"),
        ("TIMESTAMP(6) WITH TIME ZONE", "timestamptz"),
        ("timestamp (3)with local time zone", "timestamptz"),
    ],
)
def test_physical_types(physical, logical):
    assert str(parse_physical_type(physical)) == logical


@pytest.mark.parametrize(
    "physical",
    ["BLOB", "NUMBER(0)", "NUMBER(39)", "NUMBER(a)", "NUMBER(4", "CHAR(0)", "CHAR(2,1)", "INT(1,2)"],
)
def test_types_that_are_refused(physical):
    with pytest.raises(TypeSpellingError):
        parse_physical_type(physical)


@pytest.mark.parametrize(
    "text",
    [
        lines(entry(isPK=True)),
        "\ufeff" + lines(entry(isPK="Y")),
        lines(entry(isPK="true"), entry(isPK=1)),
        json.dumps(entry(isPK=1, dataType="NUMBER", comment="any other key"), indent=2),
        lines({"TABLE_NAME": "t", "columnname": " id ", "PhysicalDataType": "NUMBER(4)", "is_pk": "yes"}),
    ],
)
def test_metadata_as_people_write_it(read, text):
    (table,) = read(text).values()
    assert (table.name, table.file, table.key) == ("t", "meta/m.json", ("id",))
    assert [(column.name, str(column.type)) for column in table.columns] == [("id", "decimal(4,0)")]


def test_a_folder_is_read_whole_and_a_table_keeps_its_first_spelling(read):
    first = lines(entry(table="One"), entry(table="two"), entry("b", table="ONE", isPK=None))
    tables = read(
        {"a.json": first, "deep/b.JSON": lines(entry(table="TWO")), ".hidden/c.json": "{", "x.txt": ""}
    )
    assert {name: len(table.columns) for name, table in tables.items()} == {"One": 2, "two": 1}


@pytest.mark.parametrize(
    ("second", "says"),
    [
        (entry("b", "NUMBR(3)"), "entry 2 (`t.b`): unknown physical type `NUMBR(3)`"),
        ({"tableName": "t", "columnName": "b"}, "entry 2 (`t.b`): no `physicalDataType`"),
        (entry("ID", "DATE"), "`t.ID` is listed twice, as NUMBER(4) and as DATE"),
        (entry(isPK=True), "`t.id` is listed twice, once in the key and once not"),
        (entry("id#"), "`t.id#` is listed twice, as `id` and as `id#`"),
        (entry("b", "CHAR(2)", dataType="NUMBER"), "entry 2 (`t.b`): `dataType` is NUMBER, but"),
        (entry("b", isPK="maybe"), "entry 2 (`t.b`): `isPK` cannot be `maybe`"),
        (entry("b", isPK=[True]), "entry 2 (`t.b`): `isPK` cannot be"),
        ("id", "entry 2 is no JSON object"),
    ],
)
def test_a_mistake_names_its_file_line_and_entry(refusals, second, says):
    (only,) = refusals(lines(entry(), second))
    assert only.startswith(f"meta/m.json:2: {says}")


def test_all_mistakes_show_at_once(refusals):
    found = refusals(
        {
            "a.json": lines(entry()),
            "b.json": "\n" + lines(entry("other", table="T")),
            "c.json": '[\n{"tableName": "u" "columnName": "x"}]',
            "d.json": json.dumps([entry(table="v"), entry("b", "RAW", table="v")], indent=1),
            "e.json": "",
            "f.json": '{"tableName": "w", "columnName": "x", "physicalDataType": "DATE",\n"columnName": "y"}',
            "g.json": "[" * 100_000,
        }
    )
    assert found == [
        "meta/b.json:2: table `T` is also in meta/a.json, and differs in `id`, `other`",
        "meta/c.json:2: not valid JSON at line 2, column 19: expecting ',' delimiter",
        "meta/d.json:10: entry 2 (`v.b`): unknown physical type `RAW`",
        "meta/e.json:1: the file is empty",
        "meta/f.json:2: the key `columnName` is repeated",
        "meta/g.json:1: the JSON is nested too deeply",
    ]


def test_a_path_with_no_metadata(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(ProjectError, match=r"(?s)absent.json: cannot be read.*holds no .json file"):
        read_metadata([tmp_path / "absent.json", tmp_path / "empty"], tmp_path)
