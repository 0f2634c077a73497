"""The shape of a CSV file: its separator, the widths of its records, and the lines that are no records."""

import gzip

import pytest

from loadstone.core.errors import ReadError
from loadstone.model.reading import ReadOptions
from loadstone.readers.csv import lines as csv_lines
from loadstone.readers.csv.records import RecordMaker
from loadstone.readers.formats import open_reader
from loadstone.readers.streams import SAMPLE_BYTES
from tests.harness import counts

BOM = "\ufeff"
FIRST, LAST, PAD = {"unnamed_fields": "first"}, {"unnamed_fields": "last"}, {"short_records": "pad"}


@pytest.fixture
def read(tmp_path):
    def make(data, names=(), **options):
        path = tmp_path / "a.csv"
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return open_reader(path, ReadOptions(**options), names)

    return make


def shown(reader):
    """The header and each record, with `/` between values, `-` for NULL, and `!` for a malformed one."""
    rows = [[column.name for column in reader.head.columns]]
    rows += [["!"] if record.problem else record.values for record in reader.records()]
    return " ".join("/".join("-" if value is None else value for value in row) for row in rows)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,name,amt,tags (a;b)\n1,a,2,x;y\n2,b,3,z;w\n", {}, "id/name/amt/tags (a;b) 1/a/2/x;y 2/b/3/z;w"),
        ("name,tags [a|b]\nAnn,x|y\n", {}, "name/tags [a|b] Ann/x|y"),
        ("name,tags (a;b)\nAnn,x;y\nBob,Lee,z;w\nCy,x;z\n", {}, "name/tags (a;b) Ann/x;y ! Cy/x;z"),
        ("Report\nid,tags (a;b)\n1,x;y\n", {}, "id/tags (a;b) 1/x;y"),
        ("id,name,a;b\n1,Ann,x; y\n", {}, "id/name/a;b 1/Ann/x; y"),
        ("Name;Preis,EUR\nA;1,5\nB;2,5\n", {}, "Name/Preis,EUR A/1,5 B/2,5"),
        ("id;Preis,EUR\n1;1,5\n", {}, "id/Preis,EUR 1/1,5"),
        ("net,EUR;gross,EUR\n1,5;2,5\n", {}, "net,EUR/gross,EUR 1,5/2,5"),
        ("Bonn|50.7,7.1\n", {"header": False}, "column_1/column_2 Bonn/50.7,7.1"),
        ("id;last,first\n", {}, "id/last,first"),
        ('"id","name",a;b\n"x","Ann",x;y\n', {}, "id/name/a;b x/Ann/x;y"),
        ("place;size (w,h)\nOslo;a,b\n", {}, "place/size (w,h) Oslo/a,b"),
        ("id;last,first\n1;Lee,Ann\n", {}, "id/last,first 1/Lee,Ann"),
        ("town;job;last,first\nOslo;cook;Lee,Ann\n", {}, "town/job/last,first Oslo/cook/Lee,Ann"),
        ("net, EUR;gross, EUR\n1,5;2,5\n", {}, "net, EUR/gross, EUR 1,5/2,5"),
        ("net,EUR;gross,EUR\n1,5;2,5\n", {"decimal": ","}, "net,EUR/gross,EUR 1,5/2,5"),
        ("a,b,c\td\n1,2,3\t4\n", {}, "a,b,c/d 1,2,3/4"),
        ("1,5;2,5\n3,5;4,5\n", {"header": False}, "column_1/column_2 1,5/2,5 3,5/4,5"),
        ("p,q,x;y\n", {"header": False, "names": "abc"}, "a/b/c p/q/x;y"),
    ],
)
def test_of_two_separators_that_fit_the_clear_one_is_taken(read, text, options, expected):
    assert shown(read(text, **options)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a,b;c\n1,2;3\n4,5;6\n",
        "a,b|c\nx,y|z\n",
        "a,b,c;d\nw,x,y;z\n",
        "id;size l,w,h\n1;10,20,30\n2;5,6,7\n",
        "name;street,no,zip\nAnn;Main St,5,12345\n",
    ],
)
def test_two_separators_that_fit_alike_fail(read, text):
    with pytest.raises(
        ReadError, match=r'`source.separator: ","` for . columns, or `source.separator: "[;|]"`'
    ):
        shown(read(text))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,name\n1,a,\n2,b, \n", {}, "id/name 1/a 2/b"),
        ('id,name\n1,a,""\n', {}, "id/name 1/a"),
        ("id,name\n1,a,,\n2,,\n3,c,,,\n", {}, "id/name 1/a 2/- 3/c"),
        ("id,name,\n1,a,,\n2,b,,\n", {}, "id/name 1/a 2/b"),
        ("id\n1,\n2,\n", {}, "id 1 2"),
        ("tags\na;\nb;\n", {}, "tags a; b;"),
        ("Report\nid,name\n1,a,\n2,b,\n", {}, "id/name 1/a 2/b"),
        ("id,name\n1,a,\n2,b,c,\n3,c,\n4,d,\nEnd\n", {}, "id/name 1/a ! 3/c 4/d !"),
        ("id,name\n1,a,\nid,name\n2,b,\n", {}, "id/name 1/a ! 2/b"),
        ("id,name\n1,a\n2,b,\n3,c\n", {}, "id/name 1/a ! 3/c"),
        ("id,name\n1,a,x\n", {}, "id/name !"),
        ("id,name\nAnn\n", {}, "id/name !"),
        ("id,name\n1\n2\n", {"short_records": "reject"}, "id/name ! !"),
        ("h,k\nr1,1,a\nr2,2,\nr3,3\n", FIRST, "/h/k r1/1/a r2/2/- !"),
        ("h,k\nr1,1,\n", FIRST, "/h/k r1/1/-"),
        ("h,k\nr,s,1,a\n", FIRST, "//h/k r/s/1/a"),
        ('"x"\n"1";1,5\n"2";2\n', FIRST, "/x 1/1,5 2/2"),
        ("Full name,Home town\nr1,Ann,Oslo\nr2,Bob,5\n", FIRST, "/Full name/Home town r1/Ann/Oslo r2/Bob/5"),
        ("Sales report\nh,k\nr1,1,a\nr2,2,b\n", FIRST, "/h/k r1/1/a r2/2/b"),
        ("Owner,Ann\n\nid,h,k\n1,2,a\n2,3,b\n", FIRST, "id/h/k 1/2/a 2/3/b"),
        ("h,k\n1,a\n2,b,c\n3,d\n", FIRST | PAD, "h/k 1/a ! 3/d"),
        ("h,k\n1,a,x\n2,b,\n3,c,y,z\n", LAST, "h/k/ 1/a/x 2/b/- !"),
        ("h,k\n1,a,x\n2\n3,c,y,z\n", LAST | PAD, "h/k// 1/a/x/- 2/-/-/- 3/c/y/z"),
        ("a,b,c\n1,x\n2\n3,y,z\n4,w,x,y\n", PAD, "a/b/c 1/x/- 2/-/- 3/y/z !"),
        ("a,b,c,d\nx,y,z\nx,y\nw,v\n", PAD, "a/b/c/d x/y/z/- x/y/-/- w/v/-/-"),
        ("a,b,c\n1,\n\t\n", PAD | {"null_values": ()}, "a/b/c 1//-"),
        ('a,b,c\n1,"open\n2,x,\n3,x,\n4,x,y"\n5,x,\n', PAD, 'a/b/c ! 2/x/- 3/x/- 4/x/y" 5/x/-'),
        ("1\n2\n3,c\n", PAD | {"header": False}, "column_1/column_2 1/- 2/- 3/c"),
        ("1,a\n2,b\n", PAD | {"header": False, "names": "xyz"}, "x/y/z 1/a/- 2/b/-"),
        ("r,1,a\n", FIRST | {"header": False, "names": "xy"}, "column_1/x/y r/1/a"),
    ],
)
def test_records_of_another_width_than_the_header(read, text, options, expected):
    assert shown(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("h,k\nr1,1.5,fir\nr2,2.5,oak\n", "unnamed_fields: first"),
        ("name,city\nr1,Ann,Oslo\nr2,Bob,Rome\n", "unnamed_fields: first"),
        ("name,city\nr1,Ann,Oslo\n", "unnamed_fields: first"),
        ('"x"\n"r1",1.5\n"r2",2.5\n', "unnamed_fields: first"),
        ("id,name\n1,a,\n2,b,x\n3,c,\n", "unnamed_fields: last"),
        ("Sales report\nh,k\nr1,1,a\nr2,2,b\n", "unnamed_fields: first"),
        ("h,k\r\r\nr1,1,a\r\r\nr2,2,b\r\r\n", "unnamed_fields: first"),
        ("id,a,b,c\n1,red\n2,blue,x\n", "short_records: pad"),
        ("name,qty,a,b\nred,1\nblue,2\n", "short_records: pad"),
        ("name,city,job\nAnn,Oslo\nBob,Rome\n", "short_records: pad"),
    ],
)
def test_a_header_that_no_record_fits_is_not_called_a_title(read, text, key):
    with pytest.raises(ReadError, match=key) as raised:
        shown(read(text))
    assert "title" not in str(raised.value)


@pytest.mark.parametrize("last", ["3,Ro", "Total: 2\n"])
def test_one_short_record_may_be_cut_off_or_a_footer(read, last):
    *_, record = read(f"id,city,qty\n1,Oslo,5\n2,Bern,6\n{last}").records()
    assert "may be cut off, or a footer (`source.footer`)" in record.problem


def test_the_first_records_do_not_speak_for_all(read):
    assert shown(read("id,v\n" + "1\n" * 50 + "2,b\n")) == "id/v " + "! " * 50 + "2/b"
    assert shown(read("id,v\n" + "1,a,x\n" * 50 + "2,b\n")) == "id/v " + "! " * 50 + "2/b"
    assert shown(read("id,v\n" + "1,a,\n" * 50 + "2,b\n3,c,x\n4,d,,\n")).endswith(" 1/a 2/b ! !")


@pytest.mark.parametrize(
    "joint",
    [
        "id,city",
        '"id" ,"city"',
        "ID, City",
        "id,city,",
        f"{BOM}id,city",
        f'{BOM}"id","city"',
        "\x1aid,city",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_repeated_header_is_rejected_and_decides_no_type(site, joint, encoding):
    site.write({"a.csv": f"id,city\n1,Oslo\n{joint}\n2,Bern\n".encode(encoding)})
    site.job("source: {files: a.csv}\ntarget: t")
    assert site.load().warnings == []
    assert (site.rows("t"), site.rejects()) == ([(1, "Oslo"), (2, "Bern")], [("a.csv", 3, ":malformed")])
    assert "repeats the header" in next(iter(site.messages()))


@pytest.mark.parametrize(
    ("part", "options", "expected"),
    [
        ("name,city\nAnn,Oslo\n", {}, "name/city Ann/Oslo ! Ann/Oslo"),
        ("sep=;\nid;v\n1;a\n", {}, "id/v 1/a ! ! 1/a"),
        ("Sales report,\nid,v\n1,a\n2,b\n", {}, "id/v 1/a 2/b ! ! 1/a 2/b"),
        ("Report,\nname,city\nAnn,Oslo\n", {"header_offset": 1}, "name/city Ann/Oslo ! ! Ann/Oslo"),
        ("id,len\nno,m\n1,2\n", {"offset": 1}, "id/len 1/2 ! ! 1/2"),
        ("id,v\n1,a\n", {"header": False, "header_offset": 1, "names": "xy"}, "x/y 1/a ! 1/a"),
        ("h,k\nr,1,a\n", FIRST | PAD, "/h/k r/1/a ! r/1/a"),
        ('id,"two\nlines"\n1,a\n', {}, "id/two\nlines 1/a ! 1/a"),
        ("id\n1\n", {}, "id 1 ! 1"),
        ("country,2020,2021\nNO,1,2\n", {}, "country/2020/2021 NO/1/2 ! NO/1/2"),
        (f"{BOM}name\nAnn\n", {}, "name Ann ! Ann"),
        (f"{BOM}1,a\n", {"header": False, "names": "xy"}, "x/y 1/a 1/a"),
        ("id,v\n1,a\n2,b\n", {"offset": 1}, "id/v 2/b ! 1/a 2/b"),
    ],
)
def test_a_file_joined_to_itself(read, part, options, expected):
    assert shown(read(part * 2, **options)) == expected


@pytest.mark.parametrize("text", ["word\nsentence\nword\n", "0,1\n1,1\n0,1\n", "A,B\na,b\nB,A\n"])
def test_a_record_may_equal_the_header(read, text):
    assert shown(read(text)) == " ".join(text.replace(",", "/").split())


def test_a_value_that_may_be_the_header_of_one_column_gets_a_warning(read):
    (warning,) = read("word\nsentence\nword\n").head.warnings
    assert warning.startswith("line 3 equals the header")


@pytest.mark.parametrize("rows", [1, 100])
def test_a_header_in_another_order_fails_the_file(site, rows):
    site.write({"a.csv": "id,qty\n" + "1,5\n" * rows + "qty,id\n6,2\n"})
    site.job("source: {files: a.csv}\ntarget: t")
    assert f"line {rows + 2} has the header's names in another order" in site.run().message


@pytest.mark.parametrize(
    "end",
    [
        "Bern\x1a",
        "Bern\r\n\x1a",
        '"Bern"\x1a\x1a',
        "Bern\r\n\x1a\r\n",
        "Bern\x1a\r\n",
        '"Bern"\x1a\r\n\r\n\x1a',
    ],
)
@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_a_final_ctrl_z_is_no_data(site, end, pack):
    site.write({"a.csv": pack(f"city\r\nOs\x1alo\x1a\r\n{end}")})
    site.job("source: {files: a.csv}\ntarget: t")
    assert counts(site.load()) == {"read": 2, "loaded": 2}
    assert site.rows("t") == [("Bern",), ("Os\x1alo\x1a",)]


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ("id,city\x1a", {}, "id/city"),
        ("id,city~1,Bern\x1a", {"lineterminator": "~"}, "id/city 1/Bern"),
        ("id,city\n1,Genève\x1a".encode("cp1252"), {}, "id/city 1/Genève"),
        *(
            ("id,city\n1,Bern".encode(name) + end, {}, "id/city 1/Bern")
            for name in ("utf-16", "utf-16-le", "utf-16-be")
            for end in (b"\x1a", "\x1a".encode(name)[-2:])
        ),
    ],
)
def test_a_final_ctrl_z_in_any_dialect(read, data, options, expected):
    assert shown(read(data, **options)) == expected


@pytest.mark.parametrize(
    ("text", "is_record"),
    [
        ("Elm,12.5,2026-03-04\nAsh,7.25,2026-03-05\n", True),
        ("Elm,,n/a,2026-03-04\nAsh,7,8,2026-03-05\n", True),
        ("Elm,5\nAsh,NA\nOak,6\n", True),
        ("Elm,2019\nAsh,2020\n", True),
        ("Elm,12.5\n", True),
        ("Ann,ann@a.example\nBob,bob@b.example\n", True),
        ("Ann,true\nBob,false\n", True),
        ("lamp,SKU-1\ndesk,SKU-22\n", True),
        ("Ann,Oslo\nBob,Oslo\nCy,Oslo\n", True),
        ("country,2023,2024\nNO,1,2\n", False),
        ("id,2024-01,2024-02\n7,1,2\n", False),
        ("name,q1,line2\nAnn,a1,Flat 2\n", False),
        ("name,kind\nname,text\nage,number\n", False),
        ("name,2024\n", False),
    ],
)
def test_any_cell_may_show_that_the_first_line_is_a_record(read, text, is_record):
    assert ["`source.header: false`" in warning for warning in read(text).head.warnings] == [True] * is_record
    assert read(text, header=True).head.warnings == ()


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        ('"a","b"\n"r1",1,\n"r2",2,\n', True),
        ('"a","b"\n"1",5,\n"2",7,\n', True),
        ('"a","b"\n"Ann",1,\n"Bob",2,\n', False),
        ('"a","b"\n"1","5",\n"2","7",\n', False),
        ('"a","b"\n1,"x",\n2,"y",\n', False),
        ('"a","b"\n"r1",1\n"r2",2\n', False),
    ],
)
def test_row_names_before_an_empty_last_column_get_a_warning(read, text, warns):
    assert ["unnamed_fields: first" in warning for warning in read(text).head.warnings] == [True] * warns
    assert read(text, **FIRST).head.warnings == ()


def test_known_names_decide_between_two_separators(site):
    site.write({"in/1.csv": "id,a;b\n1,x; y\n"})
    site.job("source: {files: in/*.csv}\ntarget: t")
    site.load()
    site.write({"in/2.csv": "id,a;b\n", "in/3.csv": "id,a;b\n2,3;4\n"})
    site.load()
    assert site.rows("t") == [(1, "x; y"), (2, "3;4")]


@pytest.mark.parametrize("blank", ["\n", "\r\n", "\r", " , \n", ",,,\r\n", '"",""\n'])
def test_a_run_of_blank_lines_is_counted_but_not_parsed(read, monkeypatch, blank):
    judged, record = [], RecordMaker.record
    monkeypatch.setattr(RecordMaker, "record", lambda *arguments: judged.append(1) or record(*arguments))
    reader = read("\n" * 50_000 + "id,v\n1,a\n" + blank * 50_000 + "2,b\n" + blank * 50_000)
    assert [record.line for record in reader.records()] == [50_002, 100_003]
    assert len(judged) < 200


@pytest.mark.parametrize("size", range(2, 9))
def test_lines_do_not_depend_on_where_blocks_end(read, monkeypatch, size):
    monkeypatch.setattr(csv_lines, "_BLOCK_CHARACTERS", size)
    reader = read('id,v\r\n\r\n\r\r\n1,"a\r\n\r\n,\n"\r\r2,b\r3,c\n,\n\r\n4,d\x1a\x1a\r\n\r\n\x1a')
    expected = [(5, "a\r\n\r\n,\n"), (10, "b"), (11, "c"), (14, "d")]
    assert [(record.line, record.values[1]) for record in reader.records()] == expected


def test_a_character_that_the_sample_cuts_in_half_is_still_utf_8(read):
    *_, last = read("v\n" + "x" * (SAMPLE_BYTES - 4) + "\né\n").records()
    assert last.values == ["é"]
