"""Flattening random documents, against a plain Python model that walks them."""

import json
from collections import Counter
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from loadstone.core.names import EACH
from loadstone.project.options import ProjectOptions
from loadstone.state.records import read_records
from tests.harness import Site

keys = st.sampled_from(["a", "A", "b.c", 'q"', "ключ", "x y", "*", "0", "~/"])
scalars = st.sampled_from(
    [None, True, 0, -7, 10**25, Decimal("1.5"), Decimal("12345678901234567.89"), "", "é\n", "12", "null"]
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
documents = st.fixed_dictionaries({"items": st.lists(values, max_size=3)}, optional={"other": values})


def dump(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(dump, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def leaves(value, path):
    if isinstance(value, dict):
        return [leaf for key, item in value.items() for leaf in leaves(item, (*path, key))]
    return [] if value is None else [(path, comparable(value))]


def comparable(value):
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return Decimal(str(value)) if is_number else dump(value)


@settings(max_examples=20)
@given(st.lists(documents, min_size=1, max_size=6))
def test_every_leaf_reaches_exactly_one_column(tmp_path_factory, documents):
    site = Site(tmp_path_factory.mktemp("site"))
    site.write(
        {"e.jsonl": "".join(f'{{"n": {n}, "p": {dump(document)}}}\n' for n, document in enumerate(documents))}
    )
    site.job("source: {files: e.jsonl}\nflatten: {explode: [p.items], keep: false}\ntarget: {table: t}\n")
    assert site.load().status == "success"

    expected = Counter()
    for n, document in enumerate(documents):
        for index, item in list(enumerate(document["items"])) or [(None, None)]:
            found = leaves(document.get("other"), ("p", "other")) + leaves(item, ("p", "items", EACH))
            expected[n, index, frozenset(found)] += 1
    workspace = ProjectOptions(site.root).load()
    with site.session() as session:
        columns = read_records(session, workspace.name, workspace.jobs["j"])[0].columns
    paths = {column.name: column.path for column in columns if len(column.path) > 1 and not column.is_index}
    loaded = Counter(
        (
            n,
            index,
            frozenset(
                (path, comparable(v)) for path, v in zip(paths.values(), row, strict=True) if v is not None
            ),
        )
        for n, index, *row in site.rows("t", "n", "p_items_index", *paths)
    )
    assert loaded == expected
