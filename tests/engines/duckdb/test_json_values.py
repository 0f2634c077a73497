"""What flattening makes of odd JSON and XML, on DuckDB."""

import csv
import io
from datetime import date

import pytest

from tests.harness import counts


def documents(*texts):
    content = io.StringIO()
    csv.writer(content).writerows([("id", "p"), *enumerate(texts)])
    return {"a.csv": content.getvalue()}


@pytest.mark.parametrize("flatten", ["", "flatten: {}", "flatten: {keep: false}"])
def test_what_only_duckdb_takes_for_json_is_one_reject(site, flatten):
    good = ['{"a": "x,] nan \\" Inf,}", "inf": null}', '{"a": "\\\\", "b": [true]}']
    bad = ['{"a": "x",}', '{"b": [1, ]}', '{"a": NaN}', "-Infinity", '{"a": "\\\\", "n": inf}']
    site.write(documents(*good, *bad))
    site.job(f"source: {{files: a.csv}}\ncolumns: {{p: variant}}\n{flatten}\ntarget: {{table: t}}\n")
    site.load()
    assert site.rows("t", "id") == [(0,), (1,)]
    assert site.rejects() == [("a.csv", line, "p:type") for line in range(4, 9)]


@pytest.mark.parametrize(
    "number", ["1.50", "-0", "1e2", "1.5E-7", "0.0000001", "10.00", "0.1234567890123456789"]
)
def test_a_number_keeps_its_spelling(site, number):
    site.write(documents(f'\n {{"n": {number}, "s": "a-1 \\"2.50", "list": [{number}, "{number}", false]}}'))
    site.job("""
        source: {files: a.csv, trim: false}
        inherit: none
        columns: {n: {from: p.n}, s: {from: p.s}, list: {from: p.list, type: variant}}
        target: {table: t}
    """)
    site.load()
    assert site.sql("FROM t") == [(number, 'a-1 "2.50', f'[{number},"{number}",false]')]


def test_an_empty_string_at_a_date_path_is_null(site):
    site.write(documents('{"on": "2020-01-02"}', '{"on": ""}', '{"on": " "}'))
    site.job("source: {files: a.csv}\nflatten: {columns: [p]}\ntarget: {table: t}\n")
    assert site.load().status == "success"
    assert site.rows("t", "p_on") == [(date(2020, 1, 2),), (None,), (None,)]


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("column_type", ["variant", "text"])
def test_invalid_json_follows_cast_and_is_reported_once(site, keep, column_type):
    site.write(documents('{"a": 1, "b": "x"}', "{oops"))
    for cast in ("reject", "try", "strict"):
        flatten = f"flatten: {{columns: [p], cast: {cast}, keep: {keep}}}"
        listed = f"columns: {{p: {column_type}}}" if keep else ""
        site.job(f"source: {{files: a.csv}}\n{listed}\n{flatten}\ntarget: {{table: t_{cast}}}\n", name=cast)
    results = site.run_all()
    assert site.rejects("t_reject_rejects") == [("a.csv", 3, "p:type")]
    assert not keep or site.rows("t_reject_rejects", "p") == [("{oops",)]
    assert counts(results["try"]) == {"read": 2, "loaded": 2, "nulled": 1}
    assert results["strict"].status == "failed"
    assert "p: not valid JSON" in results["strict"].message


def test_a_text_column_of_a_table_is_flattened_and_stays_text(site):
    site.create("src", {"p": "text"}, [('{"a": 1}',), (' {"a": 2} ',), ("",), ("  ",), ("null",), (None,)])
    site.job("source: {table: src}\nflatten: {columns: [p]}\ntarget: {table: t, mode: overwrite}\n")
    assert counts(site.load()) == {"read": 6, "loaded": 6}
    assert site.types("t") == {"p": "text", "p_a": "bigint"}
    assert site.rows("t", "p_a")[:3] == [(1,), (2,), (None,)]


def test_of_a_repeated_key_the_first_counts_and_the_variant_keeps_both(site):
    site.write({"a.jsonl": '{"p": {"a":1,"a":"x"}}\n'})
    site.job("source: {files: a.jsonl}\nflatten: {}\ntarget: {table: t}\n")
    site.load()
    assert site.sql("FROM t") == [('{"a":1,"a":"x"}', 1)]


def test_a_document_nested_past_the_limit(site):
    deep = '{"a": 2, "b": ' + "[" * 20_000 + "]" * 20_000 + "}"
    site.write(documents('{"a": 1}', deep))
    job = "source: {{files: a.csv}}\nflatten: {{columns: [p], sample: {}}}\ntarget: {{table: t}}\n"
    site.job(job.format(2))
    assert "100 levels" in site.run().message
    site.job(job.format(1) + "columns: {inner: {from: 'p.b[0]'}}\n")
    site.load()
    assert site.sql('SELECT p_a, length("inner") FROM t ORDER BY 1') == [(1, None), (2, 39_998)]


def test_misfits_say_what_was_expected(site):
    site.write(documents('{"n": 1, "s": "x", "o": {"k": 1}}', '{"n": "1", "s": [], "o": 5}'))
    site.job("source: {files: a.csv}\nflatten: {columns: [p], sample: 1}\ntarget: {table: t}\n")
    site.load()
    assert sorted(message.partition(";")[0] for message in site.messages()) == [
        "p.n is not a number",
        "p.o is not an object",
        "p.s is an object or array, where a single value was expected",
    ]


EXPLODE = "source: {files: '*.jsonl'}\nflatten: {explode: [items], sample: 1}\n"


@pytest.mark.parametrize("first", ['{"id": 1, "items": null}', '{"id": 1}', '{"id": 1, "items": []}'])
def test_an_array_that_the_sample_lacks_is_exploded(site, first):
    site.write({"a.jsonl": first + '\n{"id": 2, "items": [{"a": 1}, {"a": 2}]}\n'})
    site.job(EXPLODE + "target: {table: t}\n")
    site.load()
    assert site.rows("t", "id", "items_index") == [(1, None), (2, 0), (2, 1)]


@pytest.mark.parametrize("later", ['{"id": 2, "items": null}', '{"id": 2}'])
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_day_with_no_array_at_all_loads(site, later, is_saved):
    site.write({"1.jsonl": '{"id": 1, "items": [{"a": 7, "b": "x"}]}\n'})
    site.job(EXPLODE + "columns: {items_a: integer}\ntarget: {table: t}\n")
    assert not is_saved or site.command("infer", "j").returncode == 0
    site.load()
    site.write({"2.jsonl": later + "\n"})
    site.load()
    site.write({"3.jsonl": '{"id": 3, "items": [{"a": 8, "b": "y"}]}\n'})
    site.load()
    assert site.rows("t", "id", "items_index", "items_a", "items_b") == [
        (1, 0, 7, "x"),
        (2, None, None, None),
        (3, 0, 8, "y"),
    ]


@pytest.mark.parametrize("path", ["p.itms", "itms", "p.n"])
def test_a_wrong_explode_path_lists_the_arrays(site, path):
    site.write({"a.jsonl": '{"p": {"n": 1, "items": [{"lots": [1]}]}}\n'})
    site.job(f"source: {{files: a.jsonl}}\nflatten: {{explode: [{path}]}}\ntarget: {{table: t}}\n")
    assert "Arrays: p.items, p.items[*].lots" in site.run().message


def test_every_row_of_a_record_has_its_line(site):
    lines = [
        '{"items": [1, 2, 3]}',
        "",
        '{"items": [4, "x", 5]}',
        "{",
        '{"items": []}',
        '{"items": [6, "y"]}',
    ]
    site.write({"a.jsonl": "\n".join(lines) + "\n" + '{"items": [7, 8]}\n' * 9000 + lines[-1]})
    site.job(EXPLODE + "target: {table: t}\n")
    assert counts(site.load()) == {"read": 18_012, "loaded": 18_008, "rejected": 4}
    assert [line for _, line, _ in site.rejects()] == [3, 4, 6, 9007]


def test_an_index_is_checked_and_can_be_a_key(site):
    site.write({"a.jsonl": '{"id": 1, "items": [5, 6]}\n{"id": 2}\n'})
    target = "target: {table: t, mode: merge, key: [id, items_index]}"
    site.job(EXPLODE + f"columns: {{items_index: {{max: 0}}}}\n{target}\n")
    site.load()
    assert site.rows("t", "id", "items_index", "items_value") == [(1, 0, 5)]
    assert site.rejects() == [("a.jsonl", 1, "items_index:range"), ("a.jsonl", 2, "items_index:required")]
    assert site.rows("t_rejects", "items_index") == [("1",), (None,)]


def orders(*skus_by_order):
    def order(skus):
        lines = "".join(f"<line><sku>{sku}</sku></line>" for sku in skus)
        return f"<order><id>{skus}</id><lines>{lines}</lines></order>"

    return f"<orders>{''.join(map(order, skus_by_order))}</orders>"


@pytest.mark.parametrize("days", [[("a", "bc"), ("d", "e")], [("a", "d", "e"), ("bc",)]])
def test_one_xml_child_is_exploded_like_several(site, days):
    site.job("source: {files: '*.xml'}\nflatten: {explode: [lines.line]}\ntarget: {table: t}\n")
    for day, skus in enumerate(days):
        site.write({f"{day}.xml": orders(*skus)})
        assert site.load().status == "success"
    assert site.rows("t", "lines_line_sku", "lines_line_index") == [
        ("a", 0),
        ("b", 0),
        ("c", 1),
        ("d", 0),
        ("e", 0),
    ]


def test_exploding_an_xml_wrapper_names_its_list(site):
    site.write({"a.xml": orders("a", "bc")})
    site.job("source: {files: a.xml}\nflatten: {explode: [lines]}\ntarget: {table: t}\n")
    assert "Arrays: lines.line" in site.run().message


def test_a_tables_variant_keeps_its_digits(site):
    site.job("""
        source:
          query: |
            select {'a': 12345678901234567.89}::variant as v, 'text'::variant as w
        target: t
    """)
    site.load()
    assert site.sql("SELECT v::VARCHAR AS v, w::VARCHAR AS w FROM t") == [
        ('{"a":12345678901234567.89}', '"text"')
    ]
