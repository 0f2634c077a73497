"""Each piece of the CSV reader's advice, taken from the message itself, loads the file."""

import re

import pytest

TABLE = [(1, "a"), (2, "b")]
COMMAS = [(1, "a,b"), (2, "c,d")]
NAMED = "columns: {id: integer, v: text}"


def advice_in(result):
    """Each choice that the run offers, as keys for `source`."""
    texts = [result.message or "", *result.warnings, *(reason.message for reason in result.reasons)]
    choices = re.findall(r"`source\.\w+: [^`]+`(?: and `source\.\w+: [^`]+`)*", "\n".join(texts))
    return [", ".join(re.findall(r"`source\.([^`]+)`", choice)) for choice in choices]


@pytest.mark.parametrize(
    ("text", "source", "job", "key", "rows"),
    [
        ("a,b;c\n1,2;3\n", "", "", 'separator: ","', [(1, "2;3")]),
        ("a,b|c\nx,y|z\n", "", "", 'separator: "|"', [("x,y", "z")]),
        ("id:v\n1:a\n2:b\n", "", "", "separator", TABLE),
        ("id\x01v\n1\x01a\n2\x01b\n", "", "", "separator", TABLE),
        ("id\tv\n1\ta\n2\tb\n", "separator: ';'", "", "separator", TABLE),
        ("id;v\n1;a,b\n2;c,d\n", "separator: ','", "", "separator", COMMAS),
        ("1;a\n2;b\n", "header: false, separator: ','", NAMED, "separator", TABLE),
        ("size\n1,5 m\n2,5 m\n", "", "", "separator", [("1,5 m",), ("2,5 m",)]),
        ("v\n1,a\n2,b\n", "", "", "unnamed_fields: first", TABLE),
        ('"v"\n"1";"a"\n"2";"b"\n', "", "", "unnamed_fields: first", TABLE),
        ("h,k\nr1,1,a\n", "", "", "unnamed_fields: first", [("r1", 1, "a")]),
        ("id,v\n1,a,x\n2,b,y\n", "", "", "unnamed_fields: last", [(1, "a", "x"), (2, "b", "y")]),
        ("id,v\n1,a,x\n2,b,y,z\n", "", "", "unnamed_fields: last", [(1, "a", "x", None), (2, "b", "y", "z")]),
        (
            "id,v\n1,a,\n2,b,\n3,c\n",
            "",
            "",
            "unnamed_fields: last",
            [(n, v, None) for n, v in enumerate("abc", 1)],
        ),
        ("id,v,\n1,a,\n2,b,x\n", "", "", "unnamed_fields: last", [(1, "a", None), (2, "b", "x")]),
        ("id,v,w\n1,a\n2,b\n", "", "", "short_records", [(1, "a", None), (2, "b", None)]),
        ("id,v\n1,a\n2\n", "", "", "short_records", [(1, "a"), (2, None)]),
        ("1\n2\n", "header: false", NAMED, "short_records", [(1, None), (2, None)]),
        ("Shop,Main\nname,city,job\nAnn,Oslo,cook\n", "", "", "header_offset: 1", [("Ann", "Oslo", "cook")]),
        ("Report\nid,v\n1,a\n2,b\n", "", "", "header_offset: 1", TABLE),
        ("Report\nname,city\nAnn,Oslo\n", "", "", "header_offset: 1", [("Ann", "Oslo")]),
        ("name\nAnn,Oslo\nBob,Rome\n", "", "", "header_offset: 0", [("Ann", "Oslo"), ("Bob", "Rome")]),
        ("id,len\nno,m\n1,2\n2,3\n", "", "", "offset: 1", [(1, 2), (2, 3)]),
        ("a,1\nb,2\n", "", "", "header: false", [("a", 1), ("b", 2)]),
        ('id,v\n1, "a,b"\n2, "c,d"\n', "", "", "skipinitialspace", COMMAS),
        ('id,v\n1, "a"\n2, "b"\n', "", "", "skipinitialspace", TABLE),
        ("id,v\n1,'a,b'\n2,'c,d'\n", "", "", "quotechar", COMMAS),
        ("'id','v'\n'1','a'\n'2','b'\n", "", "", "quotechar", TABLE),
        ('id,v\n1,"a\n2,b\n', "", "", "quotechar", [(1, '"a'), (2, "b")]),
        ("id,v\n1,a\\,b\n2,c\\,d\n", "", "", "escapechar", COMMAS),
        ('id,v\n1,"a\\"b"\n', "", "", "escapechar", [(1, 'a"b')]),
        ('id,v\n1,"a""b"\n', "doublequote: false", "", "doublequote", [(1, 'a"b')]),
        ("id,v\n1,é\n".encode("cp1252"), "", "", "encoding", [(1, "é")]),
        ("id,v\n1,é\n".encode("cp1252"), "encoding: utf-8", "", "encoding", [(1, "é")]),
    ],
)
def test_following_the_advice_loads_the_file(site, text, source, job, key, rows):
    site.write({"a.csv": text})
    site.job(f"source: {{files: a.csv, {source}}}\n{job}\ntarget: before")
    advice = next(choice for choice in advice_in(site.run()) if choice.startswith(key))

    kept = [setting for setting in source.split(", ") if setting and setting.split(":")[0] not in advice]
    (site.root / "jobs/j.yml").unlink()
    site.job(f"source: {{{', '.join(['files: a.csv', *kept, advice])}}}\n{job}\ntarget: t", "after")
    result = site.load()
    assert (site.rows("t"), result.rejected, result.warnings) == (rows, 0, [])
