"""Variant columns are opened once, exploded and picked."""

import pytest

from loadstone.core.datatypes import BIGINT, TEXT, VARIANT, JsonKind
from loadstone.core.names import EACH
from loadstone.plan.model import FATAL, NULLED, Derive, Explode, Open, Pick
from loadstone.plan.operations import KindIn, Not
from loadstone.schema.model import Field, SourceColumn
from tests.plan.plans import derived, failures, mistakes_of, plan_of

HAS = ["id", SourceColumn("doc", "doc", VARIANT)]
ITEMS = ("doc", "items", EACH)
SIZE = Field("size", ("doc", "box", "size"), BIGINT, seen={JsonKind.NUMBER: 9}, is_flattened=True)
SKU = Field("sku", (*ITEMS, "sku"), TEXT, is_flattened=True)
INDEX = Field("index", ITEMS, BIGINT, is_index=True, is_flattened=True)


def flattened(*leaves, flatten=None, **settings):
    return plan_of(has=HAS, leaves=leaves, flatten=flatten or {}, **settings)


def row_steps(plan):
    return [step for step in plan.steps if not isinstance(step, Derive)]


def test_a_variant_that_nobody_looks_into_is_not_opened():
    assert row_steps(plan_of(has=HAS)) == []


def test_a_document_is_opened_once_and_elements_are_picked_after_the_explosion():
    plan = flattened(SIZE, SKU, INDEX, explodes=[ITEMS])
    opened, picked, exploded, each = steps = row_steps(plan)
    assert [*map(type, steps)] == [Open, Pick, Explode, Pick]
    assert picked.document == exploded.document == opened.document
    assert (exploded.steps, each.document) == (("items",), exploded.element)
    assert [leaf.steps for leaf in picked.leaves if leaf.text] == [("box", "size")]
    assert [leaf.steps for leaf in each.leaves if leaf.text] == [("sku",)]
    assert plan.positions == (exploded.position,)
    assert derived(plan)["index"] == exploded.position


def test_a_string_does_not_slip_into_a_column_of_numbers_unless_the_job_types_it():
    def kinds(**settings):
        ((fits, _),) = derived(flattened(SIZE, **settings))["size__picked"].branches
        return fits.kinds

    assert kinds() == (JsonKind.NUMBER,)
    assert JsonKind.TEXT in kinds(columns={"size": {"type": "bigint"}})


def test_a_value_where_an_object_or_array_should_be_is_a_misfit():
    found = failures(flattened(SIZE, SKU, explodes=[ITEMS]))
    assert found["doc_box", "type"].when == Not(KindIn("doc_box__kind", (JsonKind.OBJECT,)))
    listed = derived(flattened(SKU, explodes=[ITEMS]))["_failures"].failures
    assert Not(KindIn("doc_items__kind", (JsonKind.ARRAY,))) in [each.when for each in listed]


def test_each_kind_fills_only_its_own_column():
    kinds = {"code_number": JsonKind.NUMBER, "code_text": JsonKind.TEXT}
    leaves = [Field(name, ("doc", "code"), kind=kind, is_flattened=True) for name, kind in kinds.items()]
    columns = derived(flattened(*leaves))
    for name, kind in kinds.items():
        assert columns[f"{name}__picked"].branches == ((KindIn("doc_code__kind", (kind,)), "doc_code__leaf"),)


@pytest.mark.parametrize(
    ("cast", "rejects", "flags"),
    [("reject", True, ()), ("try", False, (NULLED,)), ("strict", True, (FATAL,))],
)
def test_cast_decides_what_a_misfit_does(cast, rejects, flags):
    plan = flattened(SIZE, flatten={"cast": cast})
    assert (("size", "type") in failures(plan), plan.verdict.flags) == (rejects, flags)


def test_invalid_json_is_reported_for_the_column_that_keeps_the_document():
    listed = derived(flattened(SIZE))["_failures"].failures
    opened = [
        each for each in listed if each.message == "not valid JSON" and "doc__document" in repr(each.when)
    ]
    assert [each.column for each in opened] == ["doc"]


def test_the_key_of_exploded_rows_must_tell_the_elements_apart():
    settings = {"has": HAS, "leaves": [SIZE, SKU, INDEX], "explodes": [ITEMS], "flatten": {}}
    assert len(mistakes_of(target={"mode": "merge", "key": ["id", "size"]}, **settings)) == 1
    for key in ("sku", "index"):
        assert plan_of(target={"mode": "merge", "key": ["id", key]}, **settings).key == ("id", key)
