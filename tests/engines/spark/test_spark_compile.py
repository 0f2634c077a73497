import re

import pytest

from loadstone.core.errors import ProjectError, StartError
from loadstone.engines.spark.connection import table_column
from loadstone.engines.spark.patterns import java_date_pattern, java_regex, java_replacement


def compiled(site, target, output=""):
    site.write(
        {"a.csv": "id,v\n1,a\n", "profiles.yml": f"site: {{outputs: {{dev: {{type: spark, {output}}}}}}}"}
    )
    site.job(f"source: {{files: a.csv}}\ntarget: {{table: t, {target}}}\n")
    return site.compile()


def formats(sql):
    return dict(re.findall(r"CREATE TABLE IF NOT EXISTS \S+\.(\w+) \([^;]+\nUSING (\w+)", sql))


def test_the_profile_sets_the_format_of_every_table_that_names_none(site):
    assert set(formats(compiled(site, "")).values()) == {"DELTA"}
    mixed = formats(compiled(site, "format: delta", "format: Parquet"))
    assert mixed.pop("t") == "DELTA"
    assert mixed.keys() > {"t_rejects", "files"}
    assert set(mixed.values()) == {"PARQUET"}


def test_a_parquet_job_only_appends_and_has_no_transaction(site):
    sql = compiled(site, "mode: overwrite, partition_by: [v]", "format: parquet")
    assert not re.search(r"^(UPDATE|DELETE|MERGE|BEGIN|COMMIT)\b", sql, re.MULTILINE)
    order = ["CREATE VIEW", "'${intent}'", "= DYNAMIC", "PARTITION (v)", "INTO `default`.t_rejects"]
    assert sorted(order, key=sql.index) == order


@pytest.mark.parametrize(
    ("target", "output", "message"),
    [
        ("mode: merge, key: [id], format: parquet", "", "`mode: merge` needs"),
        ("mode: overwrite, where: id > 0", "format: parquet", "`where` needs"),
        ("mode: overwrite, partition_by: [id, v]", "", "by all its columns"),
        ("", "format: parket", "did you mean `parquet`"),
    ],
)
def test_what_a_format_cannot_do_is_refused(site, target, output, message):
    with pytest.raises(ProjectError, match=message):
        compiled(site, target, output)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("remot: x", "did you mean `remote`"),
        ("remote: localhost", "sc://host"),
        ("takeover_seconds: soon", "valid number"),
    ],
)
def test_a_mistake_in_the_profile_stops_the_run_before_it_connects(site, output, message):
    compiled(site, "", output)
    with pytest.raises(StartError, match=message):
        site.run()


def test_jobs_whose_names_shorten_alike_have_their_own_work_tables(site):
    site.write({"a.csv": "id\n1\n"})
    names = ["a-b", "a_b", "a.b"]
    for number, name in enumerate(names):
        site.job(f"source: {{files: a.csv}}\ntarget: t{number}\n", name=name)
    assert len({re.search(r"`a_b\w*_judged\S+`", site.compile("spark", name))[0] for name in names}) == 3


def test_patterns_are_respelled_for_java():
    assert java_regex(r"(?P<a>.)[[:digit:].&&[]\.$") == r"([^\n])[0-9.\&\&\[]\.\z"
    assert java_regex("(?is)é.") == "(?ius)é."
    assert java_replacement(r"$\10\\") == r"\$$1\0\\"
    assert java_date_pattern("%d/%m/%YT%H%M", parses=True) == "d/M/yyyy'T'HHmm"


@pytest.mark.parametrize(
    ("native", "logical", "is_narrower"),
    [
        ("timestamp", "timestamptz", False),
        ("timestamp_ntz", "timestamp", False),
        ("decimal(12,2)", "decimal(12,2)", False),
        ("char(2)", "varchar(2)", False),
        ("tinyint", "smallint", True),
        ("array<decimal(3,1)>", "variant", True),
        ("binary", "text", True),
    ],
)
def test_native_types(native, logical, is_narrower):
    column = table_column("c", native)
    assert (str(column.type), column.is_narrower) == (logical, is_narrower)
