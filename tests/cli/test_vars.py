import pytest

from loadstone import Project

PROJECT = """
name: p
vars:
  note: x
  deep: {list: [y]}
  outer: "{{ 1 + 1 }}{{ var('note') }}"
"""
JOB = """
source: {files: "{{ var('file', 'a.csv') }}"}
columns:
  plain: {value: "{{ var('note') }}"}
  quoted: {sql: "{{ var('note') | literal }}"}
  nested: {value: "{{ var('deep').list[0] }}"}
  passed_on: {value: "{{ var('outer') }}"}
target: t
"""


@pytest.fixture
def notes(site):
    site.write({"loadstone.yml": PROJECT})
    site.job(JOB)
    return site


@pytest.mark.parametrize("note", ["{{7*7}}", "a {% if %} {# b"])
def test_a_given_value_is_text_in_a_run_and_its_retry(notes, loadstone, note):
    loadstone(f"""run --vars '{{note: "{note}", deep: {{list: ["{note}"]}}}}'""", exits=1)
    notes.write({"a.csv": "id\n1\n"})
    loadstone("retry")
    assert notes.rows("t") == [(1, note, note, note, f"2{note}")]


def test_a_value_from_python_is_text_in_jobs_and_profiles(notes):
    profile = "p:\n  outputs:\n    dev: {type: duckdb, path: \"{{ var('note') }}.duckdb\"}"
    notes.write({"a.csv": "id\n1\n", "profiles.yml": profile})
    project = Project.load(notes.root, vars={"note": "{{7*7}}", "deep": {"list": ["{{ x }}"]}})
    assert "'{{ x }}'" in "".join(project.compile().values())
    assert project.run().results[0].status == "success"
    assert (notes.root / "{{7*7}}.duckdb").is_file()


@pytest.mark.parametrize(
    ("note", "is_kept"),
    [
        ("order_key = 5", True),
        ("monkey=1 and sig = 2", True),
        ("host=h password=hunter2", False),
        ("AccountName=a;AccountKey=hunter2", False),
        ("https://h/a.csv?sv=1&sig=hunter2", False),
        ("sig=hunter2&sv=1", False),
        ("x-api-key=hunter2", False),
        ("host=h;encryption_key=hunter2", False),
        ("postgres://me:hunter2@h/db", False),
    ],
)
def test_only_vars_with_a_credential_are_withheld_from_retry(notes, loadstone, note, is_kept):
    loadstone(f"""run --vars '{{note: "{note}", deep: {{list: [a]}}}}'""", exits=1)
    assert (note in (notes.root / "target/run_results.json").read_text()) == is_kept
    notes.write({"a.csv": "id\n1\n"})
    loadstone("retry", exits=0 if is_kept else 2)
