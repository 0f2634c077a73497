import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from loadstone.core.errors import ProjectError
from loadstone.project.parsing.variables import parse_vars

JOB = "source: {files: a.csv}\ntarget: {table: t}\n"


@pytest.mark.parametrize("word", ["no", "on", "007", "1.50", "2024-01-01", "09:30", "1e3", "0x1F", "True"])
def test_names_and_constants_keep_their_spelling(load, word):
    columns = f"columns:\n  {word}:\n    value: {word}\n    min: {word}\n    accepted:\n      - {word}\n"
    column = load(JOB + columns).jobs["j"].columns[word]
    assert (column.value, column.min, column.accepted) == (word, word, (word,))


@pytest.mark.parametrize(
    ("typed", "texts"), [("[NULL, null, ~, '']", ("NULL", "null", "~", "")), ("NULL", ("NULL",))]
)
def test_null_values_are_texts(load, typed, texts):
    job = load(f"source: {{files: a, null_values: {typed}}}\ntarget: t").jobs["j"]
    assert job.source.null_values == texts


def test_shorthands(load):
    job = load(
        "source: {files: a.csv, header: no}\ntags: x\nflatten:\ninherit: NONE\nfilter: true\n"
        "columns:\n  a: VarChar(4)\n  b:\n  c: {value: null}\n  d: {sql: NULL}\n  e: {sql: {default: 1}}\n"
        "target: {table: t, mode: Merge, key: a}\n"
    ).jobs["j"]
    assert job.rendered() == {
        "tags": ["x"],
        "source": {"files": ["a.csv"], "header": False},
        "inherit": "none",
        "flatten": {},
        "filter": "true",
        "columns": {
            "a": {"type": "varchar(4)"},
            "b": {},
            "c": {"value": None},
            "d": {"sql": "NULL"},
            "e": {"sql": {"default": "1"}},
        },
        "target": [{"table": "main.t", "mode": "merge", "key": ["a"]}],
    }
    assert job.columns["c"].is_constant


@pytest.mark.parametrize("typed", ['"\\t"', "'\\t'", "\\t", "tab", "TAB", '"\t"'])
def test_a_tab_separator(load, typed):
    assert load(f"source:\n  files: a\n  separator: {typed}\ntarget: t").jobs["j"].source.separator == "\t"


def test_a_file_saved_on_windows(load):
    text = ("\ufeff---\n" + JOB + "description: é\n").replace("\n", "\r\n")
    job = load({"jobs/deep/j.YAML": text, "jobs/.#j.yml": "{", "jobs/notes.txt": "{"}).jobs["j"]
    assert job.description == "é"
    assert (str(job.place("target")), job.place("target").excerpt) == (
        "jobs/deep/j.YAML:3",
        "target: {table: t}",
    )


def test_merge_keys(load):
    columns = "columns:\n  a: &n {type: int, min: 1}\n  b: {min: 2, <<: *n}\n  c: {<<: [*n], min: 3}\n"
    job = load(JOB + columns).jobs["j"]
    assert [(str(each.type), each.min) for each in job.columns.values()] == [
        ("integer", str(n)) for n in (1, 2, 3)
    ]


def test_places(load):
    job = load(
        "source:\n  files: a\n  rules:\n    - {action: keep, when: a}\n    - action: skip\n      when: b\n"
        "columns:\n  a:\n    min: 1\n  b: int\ntarget:\n  table: t\n  mode: merge\n  key: a\n"
    ).jobs["j"]
    lines = {
        ("source", "rules", 1, "when"): 6,
        ("source", "rules", 7): 3,
        ("columns", "a", "min"): 9,
        ("columns", "b", "type"): 10,
        ("target", 0, "key"): 14,
        ("target", 0, "where"): 11,
        ("filter",): 1,
    }
    assert {keys: job.place(*keys).line for keys in lines} == lines


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (JOB + "tags: a\ntags: b\n", ["j.yml:4", "repeated", "line 3"]),
        (
            JOB + "columns:\n  a: {type: decimal(12,2), min: 1}\n",
            ["j.yml:4", 'quote it: type: "decimal(12,2)"'],
        ),
        (JOB + "columns: {a: decimal(12, 2), b: int}\n", ['quote it: a: "decimal(12,2)"']),
        (JOB + "columns: {a: {sql: coalesce(b, c, 0)}}\n", ['sql: "coalesce(b,c,0)"']),
        (JOB + "description: {{ var('x') }}\n", ["j.yml:3", "quote a value that holds Jinja"]),
        (JOB + "description: {{ var('x') }}_y\n", ["j.yml:3", "quote a value that holds Jinja"]),
        (JOB + "columns:\n\ta: int\n", ["j.yml:4", "tab"]),
        (JOB + 'columns: {a: {pattern: "\\d"}}\n', ["single quotes"]),
        ("source: {files: a\ntarget: t\n\n\n", ["j.yml:1", "not valid YAML"]),
        ("source:\n  files: *.csv\n", ["j.yml:2", "quote"]),
        ("source: {files: a, thousands: ,}\ntarget: t", ['thousands: ","']),
        (JOB + "filter: !x\n  a\n", ["tag", "quote"]),
        (JOB + "---\n" + JOB, ["j.yml:4", "second"]),
        (JOB + "description: a\0\n", ["j.yml:3", "NUL"]),
        (JOB + 'description: "a\\0"\n', ["j.yml:3", "NUL"]),
        (JOB.encode() + b"description: \xe9\n", ["j.yml:3", "UTF-8"]),
        ("# nothing\n", ["empty"]),
        ("- a\n", ["mapping"]),
        ("a: &a [*a]", ["no anchor"]),
        pytest.param(BOMB, ["1 MiB"], id="bomb"),
        pytest.param("#" * (2**20 + 1), ["1 MiB"], id="large"),
        pytest.param("[" * 100_000, ["100 levels"], id="deep"),
        pytest.param(DEEP_ALIASES, ["100 levels"], id="deep aliases"),
    ],
)
def test_yaml_mistakes(mistake, text, says):
    message = mistake(text)
    assert [each for each in says if each not in message] == []


def test_vars_compute_and_print_as_typed():
    found = parse_vars("{n: 2, price: 1.50, zip: 007, day: 2024-01-01, flag: false, country: NO, text: '5'}")
    assert found == {
        "n": 2,
        "price": 1.5,
        "zip": "007",
        "day": "2024-01-01",
        "flag": False,
        "country": "NO",
        "text": "5",
    }
    assert str(found["price"]) == "1.50"
    assert not found["country"]
    assert parse_vars("") == {}


@pytest.mark.parametrize("text", ["a=1", "{a:1}", "{a: 1", "[a]", "{a: 1, a: 2}", "a: \udcff"])
def test_bad_vars(text):
    with pytest.raises(ProjectError, match="--vars"):
        parse_vars(text)


KEYS = "files table query mode key columns type sql rules action args explode"
WORDS = [
    "a",
    "",
    "~",
    "1",
    "int",
    "merge",
    "split",
    "'{{ x }}'",
    "\"{{ ref('j') }}\"",
    "'{{ [1, {}] }}'",
    "{{ x }}",
]
VALUES = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from([*KEYS.split(), "metadata", "<<"]), inner, max_size=3).map(
            lambda entries: "{" + ", ".join(f"{key}: {value}" for key, value in entries.items()) + "}"
        )
    ),
    max_leaves=6,
)
SECTIONS = st.dictionaries(
    st.sampled_from(["source", "target", "columns", "rules", "flatten", "depends_on", "rejects", "for_each"]),
    VALUES,
)


@settings(derandomize=True, max_examples=100, deadline=None, suppress_health_check=list(HealthCheck))
@given(own=SECTIONS, defaults=SECTIONS)
def test_any_shape_loads_or_is_explained(load, own, defaults):
    job = {"source": "{files: a}", "target": "t", **own}
    files = {
        "loadstone.yml": "name: p\ndefaults:\n"
        + "".join(f"  {key}: {value}\n" for key, value in defaults.items()),
        "jobs/j.yml": "".join(f"{key}: {value}\n" for key, value in job.items()),
        "jobs/k.yml": "source: {table: \"{{ ref('j') }}\"}\ntarget: k\n",
    }
    try:
        assert list(load(files).jobs) == ["j", "k"]
    except ProjectError as error:
        assert error.diagnostics
        assert all(each.place and each.place.line for each in error.diagnostics)
