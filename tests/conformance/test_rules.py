from datetime import UTC, datetime

from tests.harness import counts


def test_rules_rewrite_text_in_order(anywhere):
    anywhere.write({"a.csv": "id,at,code,size\n1,25/12/2026 08:05:09,ab-cd-12,\n2,soon,x,L\n3,,zz-9,M\n"})
    anywhere.job("""
        source:
          files: a.csv
          rules:
            - {column: at, action: date_replace, args: ["%d/%m/%Y %H:%i:%s", "%Y-%m-%d %H:%M:%S"]}
        columns: {id: integer, at: timestamp, head: {from: code}, tail: {from: code}}
        rules:
          - {column: code, action: replace, args: ["-", ""]}
          - {column: head, action: substring, args: [1, 3]}
          - {column: tail, action: substring, args: [-2]}
          - {column: size, action: default, args: [none], when: size is null, else: some}
        target: {table: t}
    """)
    anywhere.load()
    assert anywhere.rows("t") == [
        (1, datetime(2026, 12, 25, 8, 5, 9), "abcd12", "none", "b-c", "12"),
        (3, None, "zz9", "some", "z-9", "-9"),
    ]
    assert anywhere.rejects() == [("a.csv", 3, "at:rule")]
    assert anywhere.rows("t_rejects", "at") == [("soon",)]


def test_regexp_replace_changes_every_occurrence(anywhere):
    anywhere.write({"a.csv": "v\na1b22$\n"})
    anywhere.job(r"""
        source: {files: a.csv}
        rules: [{column: v, action: regexp_replace, args: ['(\d+)', '<$\1>']}]
        target: {table: t}
    """)
    anywhere.load()
    assert anywhere.rows("t") == [("a<$1>b<$22>$",)]


def test_keep_skip_and_split(anywhere):
    anywhere.write({"a.csv": "id,tags\n1,a| b||\n2,\n3,skip\n4,c\n"})
    anywhere.job("""
        source: {files: a.csv}
        rules:
          - {action: skip, when: "tags = 'skip'"}
          - {action: keep, when: "id <> '4'"}
          - {column: tags, action: split, args: ["|"]}
        target: {table: t}
    """)
    assert counts(anywhere.load()) == {"read": 5, "loaded": 3, "filtered": 2}
    assert anywhere.rows("t") == [(1, "a"), (1, "b"), (2, None)]


def test_the_fail_rule_fails_the_job_and_today_is_in_utc(anywhere):
    anywhere.write({"a.csv": "id,day\n1,\n2,stop\n"})
    anywhere.job("""
        source: {files: a.csv}
        columns: {day: date}
        rules:
          - {action: fail, when: "day = 'stop'", name: halt}
          - {column: day, action: default, args: [$today]}
        target: {table: t}
    """)
    result = anywhere.run()
    assert result.status == "failed"
    assert "a.csv: line 3" in result.message
    assert "halt" in result.message
    anywhere.write({"a.csv": "id,day\n1,\n"})
    before = datetime.now(UTC).date()
    anywhere.load()
    assert anywhere.rows("t", "day")[0][0] in (before, datetime.now(UTC).date())


def test_else_may_empty_a_date_that_is_not_rewritten(site):
    site.write({"a.csv": "id,d\n1,n/a\n2,soon\n"})
    site.job("""
        source: {files: a.csv}
        rules:
          - {column: d, action: date_replace, args: ["%d/%m/%Y", "%Y-%m-%d"], when: d <> 'n/a', else: null}
        target: t
    """)
    site.load()
    assert (site.rows("t"), site.rejects()) == ([(1, None)], [("a.csv", 3, "d:rule")])


def test_a_failure_names_no_line_of_another_rule(site):
    site.write({"a.csv": "id\n1\n2\n"})
    rules = "[{action: fail, name: zed, when: id = '1'}, {action: fail, name: ay, when: id = '2'}]"
    site.job(f"source: {{files: a.csv}}\nrules: {rules}\ntarget: t")
    assert site.run().message == "a.csv: a row matches rule `ay`, whose action is `fail`"


def test_a_subquery_finds_a_table_that_is_named_like_a_step(site):
    site.create("converted", {"id": "integer"}, [(1,)])
    site.write({"a.csv": "id\n1\n2\n"})
    site.job("source: {files: a.csv}\nchecks: {known: id in (select c.id from converted c)}\ntarget: t")
    site.load()
    assert site.rows("t") == [(1,)]


def test_a_constant_that_hides_a_source_column_by_its_underscore_is_warned_of(site):
    site.write({"a.csv": "id,source\n1,web\n"})
    site.job("source: {files: a.csv}\ncolumns: {_source: {value: shop}}\ntarget: t")
    assert "takes the place of the source's `source`" in site.load().warnings[0]
