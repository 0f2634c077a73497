import pytest

from loadstone.core.errors import Origin, ProjectError
from loadstone.model.output import Output
from loadstone.model.user_sql import parse_sql
from loadstone.project.build import build_job
from loadstone.project.parsing import validator


def job(source="files: a.csv", target="", rest=""):
    return f"source: {{{source}}}\ntarget: {{table: t, {target}}}\n{rest}\n"


def reading(options):
    return job(f"files: a, {options}")


def column(keys):
    return job(rest=f"columns:\n  a: {{{keys}}}")


def rules(*each):
    return job(rest="rules:\n" + "".join(f"  - {{{rule}}}\n" for rule in each))


SPLIT = "action: split, column: a, args: ';'"
DELETING = "mode: merge, key: a, on_missing: delete"


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("target: t", 1, "`source` is missing"),
        ("source: {files: a}\ntarget: []", 2, "`target` is missing"),
        ("source: {files: a}\ntargt: {table: t}", 2, "did you mean `target`"),
        ("source: {files: a}\ntarget: {table: a b}", 2, "no table name"),
        (job(rest="mode: merge"), 3, "belongs under `target`"),
        (job(rest="columns: [a, b]"), 3, "must be a mapping"),
        (job(""), 1, "needs `files`, `table` or `query`"),
        (job("file: a"), 1, "did you mean `files`"),
        (reading("delimiter: ';'"), 1, "did you mean `separator`"),
        (job(target="mode: upsert"), 2, "did you mean `merge`"),
        (job(target="schema: s"), 2, "write it in `table`"),
        (column("type: datetime"), 4, "did you mean `timestamp`"),
        (job("files:a"), 1, "space after the colon"),
        (reading("table: b"), 1, "both `files` and `table`"),
        (job("table: b, separator: ';'"), 1, "is for files"),
        (reading("watermark: id"), 1, "for a table or query"),
        (reading("read: all"), 1, "add every file's rows again"),
        (job("files: a, read: all", "mode: overwite"), 2, "did you mean `overwrite`"),
        (job("files: a, read: new", DELETING), 1, "would delete"),
        (job("files: a, partial_load: true", "mode: overwrite"), 1, "would delete"),
        (job("table: a, watermark: id", "mode: overwrite"), 1, "would delete"),
        (job("table: a, watermark: id", DELETING), 1, "would delete"),
        (reading("encoding: klingon"), 1, "unknown encoding"),
        (reading("encoding: base64"), 1, "unknown encoding"),
        (reading("separator: '||'"), 1, "one character"),
        (reading("thousands: ."), 1, "both `.`"),
        (reading("limit: -1"), 1, "greater than or equal to 0"),
        (reading("limit: 1.5"), 1, "whole number"),
        (reading("header: maybe"), 1, "true or false"),
        (job(rest="rejects: {max_percent: 101}"), 3, "less than or equal to 100"),
        (job(rest="rejects: {max_percent: nan}"), 3, "write a number"),
        (job(target="key: a"), 2, "set `mode` to merge or insert_new"),
        (job(target="mode: merge"), 2, "needs a `key`"),
        (job(target="mode: merge, key: [a, A]"), 2, "twice"),
        (job(target="partition_by: a"), 2, "set `mode` to overwrite"),
        (job(target="mode: overwrite, partition_by: "), 2, "has no value"),
        (job(target="mode: overwrite, where: '{{ none }}'"), 2, "has no value"),
        (job(target="on_duplicate: reject"), 2, "does not go with"),
        (job(target="mode: insert_new, key: a, on_missing: delete"), 2, "does not go with"),
        (job(target="mode: overwrite, partition_by: a, where: a"), 2, "keep one"),
        (job(target="mode: merge, key: a, order_by: 'a, b desc'"), 2, "write a list"),
        (job(rest="rejects: {table: MAIN.T}"), 3, "both a target and the reject table"),
        ("source: {files: a}\ntarget:\n- t\n- main.t", 4, "twice"),
        ("source: {files: a}\ntarget:\n- t\n- {table: u, mode: overwrite}", 4, "same `mode`"),
        (
            "source: {files: a}\ntarget:\n- &t {table: t, mode: merge, key: a}\n- {<<: *t, table: u, key: b}",
            4,
            "same `key`",
        ),
        (job(rest="inherit: none"), 3, "there are none"),
        (job(rest="inherit: none\ncolumns: {a: intger}"), 4, "did you mean `integer`"),
        (job(rest="columns:\n  Order Date:\n  order_date:"), 5, "one column"),
        (column("from: b, value: null"), 4, "both `from` and `value`"),
        (column("type: int, format: '%Y'"), 4, "dates and times"),
        (column("format: '%Y %U'"), 4, "`%U`"),
        (column("format: DD/MM/YYYY"), 4, "no strftime pattern"),
        (column("pattern: '[a'"), 4, "no regular expression"),
        (column("accepted: S, XL"), 4, "holds a comma"),
        (column("accepted: []"), 4, "accepts no value"),
        (column("sql: 'b +'"), 4, "does not parse"),
        (column("sql: b as c"), 4, "one SQL expression"),
        (column("sql: 'b) or (c'"), 4, "one SQL expression"),
        (column("check: 'b; drop table t'"), 4, "one SQL expression"),
        (column("sql: {snowflak: b}"), 4, "did you mean `snowflake`"),
        (job(rest="filter:\n  default: a\n  synapse: a +"), 5, "as tsql SQL"),
        (job(rest="filter: ''"), 3, "is empty"),
        pytest.param(job(rest=f"filter: {'(' * 2000}a{')' * 2000}"), 3, "too deeply", id="deep SQL"),
        (job("query: delete from a"), 1, "one SELECT"),
        (job("query: 'select 1; select 2'"), 1, "one SELECT"),
        (job(rest="post_sql:\n- analyze\n- delete frm t where"), 5, "does not parse"),
        (job(rest="flatten: {explode: [p.a, p.b]}"), 3, "sibling"),
        (job(rest="flatten: {explode: 'p..a'}"), 3, "no path"),
        (job(rest="flatten: {sample: 0.1}"), 3, "whole number"),
        (rules("action: keep"), 4, "needs `when`"),
        (rules("action: fail, when: a, args: x"), 4, "takes no `args`"),
        (rules("action: replce, column: a, args: [a, b]"), 4, "did you mean `replace`"),
        (rules("action: replace, args: [a, b]"), 4, "needs `column`"),
        (rules("action: replace, column: a, args: a"), 4, "takes 2 `args`, not 1"),
        (rules("action: regexp_replace, column: a, args: ['(', b]"), 4, "no regular expression"),
        (rules("action: substring, column: a, args: [1, -2]"), 4, "whole start"),
        (rules("action: date_replace, column: a, args: ['%i', '%Q']"), 4, "`%Q`"),
        (rules("action: sql, column: a, args: 'a +'"), 4, "does not parse"),
        (rules(SPLIT, "action: keep, when: a"), 4, "last rule"),
        (rules(SPLIT, SPLIT), 5, "only once"),
        (job(rest="depends_on: [jj]"), 3, "did you mean `j`"),
    ],
)
def test_a_mistake_names_its_line_and_fix(mistake, text, line, says):
    message = mistake(text)
    assert message.startswith(f"jobs/j.yml:{line}: ")
    assert says in message
    assert "fix: " in message


@pytest.mark.parametrize(
    "text",
    [
        job("files: a, read: new", "mode: overwrite"),
        job("table: [a, b], decimal: ',', extract_chunk_size: 5, infer: false"),
        job("query: 'from a;'"),
        job("query: '(select 1) union all (select 2)'"),
        job(target="mode: merge, key: a, order_by: [Order Date DESC, b, Price (EUR)]"),
        reading("quotechar: null, thousands: ' ', encoding: Latin-1"),
        column(r"pattern: '\p{Lu}[[:alpha:]]+\z'"),
        column("sql: (select max(b) from c)"),
        job(rest="flatten: {explode: ['P.a[*].b', p.a]}"),
        job(rest="pre_sql: ['create schema s; set threads = 1; -- done', checkpoint, install json]"),
    ],
)
def test_what_is_allowed(load, text):
    assert list(load(text).jobs) == ["j"]


@pytest.mark.parametrize("name", ["comment", "show", "update", "load"])
def test_an_expression_may_start_with_a_statement_word(name):
    assert parse_sql(f"{name} IS NULL", "snowflake").sql() == f"{name} IS NULL"


def test_all_mistakes_of_all_files_come_at_once(mistakes):
    files = {
        "loadstone.yml": "name: p\ndialet: x\n",
        "profiles.yml": "p: {outputs: {dev: {type: ducdb}}}",
        "jobs/a.yml": job(
            rest="columns:\n  a: intger\n  b: {sql: 'a +'}\n  c: {value: '{{ x }}'}\ndepends_on: z"
        ),
        "jobs/b.yml": "{",
        "jobs/c.yml": job("table: \"{{ ref('b') }}\"", "mode: merge"),
        "macros/m.sql": "\n{% macro m( %}",
        "schemas/a.yml": "columns: {a: txt}",
    }
    assert [text.split(": ")[0] for text in mistakes(files)] == [
        *(f"jobs/a.yml:{line}" for line in (4, 5, 6, 7)),
        "jobs/b.yml:1",
        "jobs/c.yml:2",
        "loadstone.yml:2",
        "macros/m.sql:2",
        "profiles.yml:1",
        "schemas/a.yml:1",
    ]


def test_plain_data_builds_a_job_with_qualified_tables():
    data = {
        "source": {"table": ["a", "x.b"]},
        "target": {"table": "t"},
        "rejects": {"table": "r"},
        "columns": {"n": {"value": 5, "min": True}},
    }
    built = build_job("j", data, Origin("flags"), output=Output("dev", "duckdb", "s"))
    assert list(map(str, (*built.source.table, built.target.table, built.reject_table))) == [
        "s.a",
        "x.b",
        "s.t",
        "s.r",
    ]
    assert (built.columns["n"].value, built.columns["n"].min) == ("5", "true")
    with pytest.raises(ProjectError, match=r"flags: `target\.table` holds a NUL"):
        build_job("j", data | {"target": "t\0"}, Origin("flags"), output=Output("dev", "duckdb", "s"))


def test_a_file_that_is_all_mistakes_is_cut_short(mistakes):
    found = mistakes(job(rest="".join(f"k{number}: 1\n" for number in range(1000))))
    assert len(found) == 201
    assert "not checked" in found[-1]


def test_mistakes_on_one_line_come_as_written_and_the_rest_is_still_checked(mistakes):
    found = mistakes(reading("limit: Many, nope: 1, format: Excel, encoding: klingon"))
    expected = ["cannot be `Many`", "unknown key `nope`", "cannot be `Excel`", "unknown encoding"]
    for text, says in zip(found, expected, strict=True):
        assert says in text


def test_a_wrong_dialect_is_reported_beside_its_broken_jinja(mistakes):
    found = mistakes(job(rest="filter: {duck: '{{ nope }}'}"))
    assert len(found) == 2
    assert "`duck` in `filter` is no dialect" in found[1]


def test_a_target_is_not_the_reject_table_of_another_job(mistake, load):
    appending = load({"jobs/a.yml": job(), "jobs/b.yml": "source: {files: b}\ntarget: t_rejects"})
    assert "holds the rejects of a" in appending.jobs["b"].warnings[0]
    found = mistake({"jobs/b.yml": "source: {files: b}\ntarget: {table: T_Rejects, mode: overwrite}"})
    assert found.startswith("jobs/b.yml:2: ")
    assert "is a target of b, and holds the rejects of a" in found


@pytest.mark.parametrize("age", ["{count: 1, period: days}", "{count: 1}", "{count: 0, period: day}"])
def test_a_mistake_in_a_required_key_is_reported_once(mistake, age):
    assert "warn_after" in mistake(reading(f"freshness: {{warn_after: {age}}}"))


def test_a_required_key_with_no_stand_in_ends_the_check(mistake, monkeypatch):
    monkeypatch.delitem(validator._STAND_INS, "period")
    assert "period` is missing" in mistake(reading("freshness: {warn_after: {count: 1}}"))


def test_a_schema_file_has_the_same_rules_for_a_format(mistake):
    saved = "columns: {ts: {type: timestamp, format: '%d/%M/%Y'}}"
    assert "has %M but no %H" in mistake({"jobs/j.yml": job(), "schemas/j.yml": saved})


@pytest.mark.parametrize(
    ("defaults", "text"),
    [
        ("source: {separator: ;}", reading("format: fixed, widths: {a: 1}")),
        ("source: {on_change: replace}", job(target="mode: merge, key: a")),
        ("target: {key: a}", job(target="on_duplicate: reject")),
    ],
)
def test_a_default_applies_only_where_it_fits(load, defaults, text):
    found = load({"loadstone.yml": f"name: p\ndefaults: {{{defaults}}}", "jobs/j.yml": text}).jobs["j"]
    assert (found.source.separator, found.source.on_change) == (None, "fail")
    assert found.target.key == (("a",) if "widths" not in text else ())
