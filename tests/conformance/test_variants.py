import json
from datetime import date
from decimal import Decimal

import pytest

from tests.harness import counts

ORDERS = """\
{"id": 1, "who": {"name": "Ash", "since": "2020-01-02"}, "lines": [{"sku": "a", "lots": [7,8]}, {"sku": "b"}]}
{"id": 2, "who": {"name": null}, "lines": []}
{"id": 3, "who":
{"id": 4}
"""


def test_nested_arrays_chain_and_empty_ones_keep_their_row(anywhere):
    anywhere.write({"e.jsonl": ORDERS})
    anywhere.job("source: {files: e.jsonl}\nflatten: {explode: [lines, lines.lots]}\ntarget: {table: t}\n")
    assert counts(anywhere.load()) == {"read": 6, "loaded": 5, "rejected": 1}
    names = (
        "id",
        "who_name",
        "who_since",
        "lines_index",
        "lines_sku",
        "lines_lots_index",
        "lines_lots_value",
    )
    assert anywhere.rows("t", *names) == [
        (1, "Ash", date(2020, 1, 2), 0, "a", 0, 7),
        (1, "Ash", date(2020, 1, 2), 0, "a", 1, 8),
        (1, "Ash", date(2020, 1, 2), 1, "b", None, None),
        (2, None, None, None, None, None, None),
        (4, None, None, None, None, None, None),
    ]
    assert anywhere.rejects() == [("e.jsonl", 3, ":malformed")]


def test_each_kind_fills_its_own_column_from_a_table(anywhere):
    documents = ['{"v": 5}', '{"v": "5"}', '{"v": true}', '{"v": {"x": "y"}}', '{"v": null}']
    anywhere.create("src", {"id": "integer", "p": "variant"}, list(enumerate(documents)))
    anywhere.job("source: {table: src}\nflatten: {columns: [p]}\ntarget: {table: t, mode: overwrite}\n")
    assert anywhere.load().status == "success"
    assert anywhere.rows("t", "id", "p_v_number", "p_v_text", "p_v_boolean", "p_v_x") == [
        (0, 5, None, None, None),
        (1, None, "5", None, None),
        (2, None, None, True, None),
        (3, None, None, None, "y"),
        (4, None, None, None, None),
    ]


def test_a_value_outside_the_sample_follows_cast(anywhere):
    anywhere.write({"e.jsonl": '{"p": {"n": 1}}\n{"p": {"n": "007"}}\n{"p": {"n": 1.5}}\n{"p": [1]}\n'})
    for cast in ("reject", "try", "strict"):
        flatten = f"flatten: {{sample: 1, cast: {cast}}}"
        anywhere.job(f"source: {{files: e.jsonl}}\n{flatten}\ntarget: {{table: t_{cast}}}\n", name=cast)
    results = anywhere.run_all()
    assert counts(results["reject"]) == {"read": 4, "loaded": 1, "rejected": 3}
    assert counts(results["try"]) == {"read": 4, "loaded": 4, "nulled": 3}
    assert (results["strict"].status, results["strict"].loaded) == ("failed", 0)


def test_paths_keep_digits_and_take_odd_keys(anywhere):
    document = '{"sum": 12345678901234567.89, "a.b": [7, 8], "it\'s \\"é\\"": "x", "Key": 1, "key": 2'
    anywhere.write({"e.jsonl": f'{{"p": {document}, "list": [1.5]}}}}\n'})
    anywhere.job("""
        source: {files: e.jsonl}
        inherit: none
        columns:
          amount: {type: "decimal(20,2)", from: p.sum}
          second: {type: integer, from: 'p."a.b"[1]'}
          odd: {from: 'p."it''s ""é\"\"\"'}
          upper: {type: integer, from: p.Key}
          absent: {from: p.no.such}
          list: {type: variant, from: p.list}
        target: {table: t}
    """)
    anywhere.load()
    assert anywhere.rows("t") == [(Decimal("12345678901234567.89"), 8, "x", 1, None, [Decimal("1.5")])]


def test_invalid_json_in_a_variant_column_is_one_reject(anywhere):
    anywhere.write({"a.csv": 'id,p\n1,"{""a"": 1}"\n2,{oops\n3,null\n4,\n'})
    anywhere.job("source: {files: a.csv}\ncolumns: {p: variant}\nflatten: {}\ntarget: {table: t}\n")
    anywhere.load()
    assert anywhere.rows("t") == [(1, {"a": 1}, 1), (3, None, None), (4, None, None)]
    assert anywhere.rejects() == [("a.csv", 3, "p:type")]


def test_a_rule_reads_a_leaf_that_is_no_column(site):
    site.write({"a.jsonl": '{"v": "x", "c": {"n": "low"}}\n'})
    site.job("""
        source: {files: a.jsonl}
        flatten: {}
        inherit: none
        columns: {v: text}
        rules: [{column: v, action: sql, args: ["upper(c_n)"]}]
        target: t
    """)
    site.load()
    assert site.rows("t") == [("LOW",)]


WORDS = ["123", "true", "null", "hello"]
NESTED = {"jsonl": '{"id": 0, "a": {"b": "1"}}', "xml": "<r><row><id>0</id><a><b>1</b></a></row></r>"}


def only_texts(ending, copies):
    pairs = [*enumerate(WORDS * copies, 1)]
    if ending == "xml":
        return "<r>" + "".join(f"<row><id>{n}</id><a>{word}</a></row>" for n, word in pairs) + "</r>"
    return "".join(json.dumps({"id": n, "a": word}) + "\n" for n, word in pairs)


@pytest.mark.parametrize(("ending", "copies"), [("jsonl", 1), ("jsonl", 2000), ("xml", 1)])
@pytest.mark.parametrize("is_one_run", [True, False])
def test_a_string_stays_one_in_a_file_with_nothing_nested(site, ending, copies, is_one_run):
    site.job("source: {files: in}\ntarget: t")
    site.write({f"in/1.{ending}": NESTED[ending]})
    if not is_one_run:
        site.load()
    site.write({f"in/2.{ending}": only_texts(ending, copies)})
    assert site.load().rejected == 0
    site.write({f"in/3.{ending}": only_texts(ending, 1)})
    site.load()
    texts = site.sql("SELECT DISTINCT id, CAST(a AS VARCHAR) FROM t WHERE id BETWEEN 1 AND 4 ORDER BY id")
    assert [json.loads(text) for _, text in texts] == WORDS


def test_json_inside_a_string_is_parsed_where_the_job_says_so(site):
    site.job("source: {files: in}\ncolumns: {a: variant}\ntarget: t")
    for number in (1, 2):
        site.write({f"in/{number}.jsonl": json.dumps({"a": json.dumps({"n": number})})})
        site.load()
    assert site.sql("SELECT a->>'n' FROM t ORDER BY 1") == [("1",), ("2",)]


def test_the_last_of_two_documents_on_a_line_wins(site):
    site.write({"a.json": '{"id": 1, "v": "old"}{"id": 1, "v": "new"}'})
    site.job("source: {files: a.json}\ntarget: {table: t, mode: merge, key: id}")
    site.load()
    assert site.rows("t") == [(1, "new")]


def test_a_text_in_place_of_a_page_of_records_is_rejected(site):
    site.write({"a.json": '{"pages": [{"items": [{"id": 1}]}, {"items": "timeout"}, {"items": null}]}'})
    site.job("source: {files: a.json, records: pages.items}\ntarget: t")
    assert counts(site.load()) == {"read": 2, "loaded": 1, "rejected": 1}


def test_a_sentence_with_markup_keeps_its_spaces(site):
    site.write({"a.xml": "<r><row><p><b>Hello</b> <i>world</i>!</p></row></r>"})
    site.job("source: {files: a.xml}\ntarget: t")
    site.load()
    assert site.sql("SELECT p->>'value' FROM t") == [("Hello world!",)]


@pytest.mark.parametrize("ending", NESTED)
@pytest.mark.parametrize("listed", ["", "columns: {a: text}"])
def test_one_nested_value_changes_no_later_text(site, ending, listed):
    site.job(f"source: {{files: in}}\ntarget: t\n{listed}")
    for number, text in enumerate([only_texts(ending, 1), NESTED[ending], only_texts(ending, 1)]):
        site.write({f"in/{number}.{ending}": text})
        site.load()
    assert site.sql("SELECT DISTINCT id, a FROM t WHERE id > 0 ORDER BY id") == [*enumerate(WORDS, 1)]
