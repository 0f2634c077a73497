from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from loadstone.core.datatypes import BIGINT, DATE, TEXT, JsonKind, decimal
from loadstone.core.names import EACH
from loadstone.model.saved import SavedColumn
from loadstone.project.schema_file import read_schemas
from loadstone.project.schema_writer import save_schema

JOB = {"jobs/j.yml": "source: {files: a.csv}\ntarget: t\n"}
NOW = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
ID = SavedColumn("id", BIGINT, ("id",))
PRICE = SavedColumn("price", decimal(8, 2), ("price",))


def test_the_format(load, tmp_path):
    columns = (
        PRICE,
        SavedColumn("no", DATE, ("No.",), formats=("%d/%m/%Y",), skip=True),
        SavedColumn("p_n", decimal(4, 1), ("p", "n"), kind=JsonKind.NUMBER, seen={JsonKind.NUMBER: 3}),
        SavedColumn("p_index", BIGINT, ("p", EACH), is_index=True),
    )
    assert save_schema(tmp_path, "j", columns, NOW, reset=False).read_text().splitlines()[1:] == [
        "version: 1",
        "inferred_at: 2026-01-02T03:04:05Z",
        "columns:",
        "  price: 'decimal(8,2)'",
        """  no: {type: date, from: '"No."', format: ['%d/%m/%Y'], skip: true}""",
        "  p_n: {type: 'decimal(4,1)', from: p.n, kind: number, seen: {number: 3}}",
        "  p_index: {type: bigint, from: 'p[*]', index: true}",
    ]
    saved = load(JOB).saved["j"]
    assert saved == columns
    assert saved[2].seen == {JsonKind.NUMBER: 3}


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=6)
        | st.sampled_from(["null", "a: b", " a", "{{ x }}", "a(", "\n\t\x85"]),
        min_size=1,
        max_size=3,
    )
)
def test_any_source_name_is_read_back(load, tmp_path, steps):
    column = SavedColumn("c", TEXT, tuple(steps))
    save_schema(tmp_path, "j", [column], NOW, reset=True)
    assert load(JOB).saved["j"] == (column,)


def test_inferring_again_keeps_edits_and_comments(load, tmp_path):
    edited = "# é\ncolumns:\n    ID:   # ours\n      type: text  # zeros\n\n# end\ninferred_at: 2020 # when\n"
    edited = edited.replace("\n", "\r\n")
    load(JOB | {"schemas/j.yaml": edited})
    path = save_schema(tmp_path, "j", [ID], NOW, reset=False)
    assert path.read_bytes() == edited.encode()
    save_schema(tmp_path, "j", [PRICE, ID], NOW, reset=False)
    wanted = edited.replace("zeros\r\n", "zeros\r\n    price: 'decimal(8,2)'\r\n").replace(
        "2020", "2026-01-02T03:04:05Z"
    )
    assert path.read_bytes() == wanted.encode()
    save_schema(tmp_path, "j", [ID], NOW, reset=True)
    assert load(JOB).saved["j"] == (ID,)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# none",
        "---\n",
        "version: 1",
        "columns:",
        "columns: {}\nversion: 1",
        "columns: {id: bigint}",
        '{"columns": {"id": "bigint"}}',
        "{}",
        "columns:\n  id: bigint",
        "inferred_at:\ncolumns: # none\n",
    ],
)
def test_columns_are_added_to_any_layout(load, tmp_path, text):
    load(JOB | {"schemas/j.yml": text})
    save_schema(tmp_path, "j", [ID, PRICE], NOW, reset=False)
    assert load(JOB).saved["j"] == (ID, PRICE)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("version: 3\nfuture: x", "upgrade Loadstone"),
        ("columns: {a: intger}", "did you mean `integer`"),
        ("columns: {a: }", "type` is missing"),
        ("columns: {a: {type: text, from: 'p..q'}}", "no path"),
        ("columns: {a: {type: int, index: true}}", "[*]"),
        ("columns: {a: {type: date, format: '%Q'}}", "`%Q`"),
        ("columns: {a b: text, a_b: text}", "one column"),
    ],
)
def test_mistakes(mistake, text, says):
    message = mistake(JOB | {"schemas/j.yml": text})
    assert message.startswith("schemas/j.yml:1: ")
    assert says in message


@pytest.mark.parametrize(
    "text",
    [
        "columns:\n  a: bigint\n  id: unknown\n",
        "guessed:\n  - a  # ours\ncolumns:\n  a: bigint\n  id:\n    type: 'unknown'\n    skip: false\n",
        "inferred_at:\nguessed:\ncolumns: {a: bigint, id: {type: Unknown}}\n",
        "{guessed: [a], columns: {a: bigint, id: unknown}}",
    ],
)
def test_a_guess_replaces_unknown_in_any_layout(tmp_path, text):
    (tmp_path / "schemas").mkdir()
    (tmp_path / "schemas/j.yml").write_text(text)
    (a, untyped), guessed = read_schemas(tmp_path, ["j"], [])["j"], replace(ID, is_guessed=True)
    assert untyped.is_untyped
    save_schema(tmp_path, "j", [guessed], datetime.now(UTC), reset=False)
    assert read_schemas(tmp_path, ["j"], [])["j"] == (a, guessed)


@pytest.mark.parametrize(("text", "version"), [("v\na\n", 1), ("v\n5\n", 2), ("v\n", 2)])
def test_the_version_is_the_lowest_that_can_hold_the_file(site, text, version):
    site.job("source: {files: a.csv}\ntarget: t\n")
    site.write({"a.csv": text})
    site.command("infer", "j")
    assert f"\nversion: {version}\n" in (site.root / "schemas/j.yml").read_text()
