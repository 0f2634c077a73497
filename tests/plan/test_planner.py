"""Keys, order, writes and what lands, from files and from tables."""

from dataclasses import replace

import pytest

from loadstone.core.datatypes import DATE, INTEGER, TEXT
from loadstone.core.errors import ProjectError
from loadstone.plan.model import Order, SourceTraits
from loadstone.plan.planner import make_plan
from loadstone.schema.model import SourceColumn, TableColumn
from tests.plan.plans import FILES, TABLE, failures, job_of, mistakes_of, plan_of, schema_of

MERGE = {"mode": "merge", "key": ["id"]}


def in_a_table_of(columns, **settings):
    job = job_of(**settings)
    schema = schema_of(job)
    held = {name: TableColumn(own, TEXT) for name, own in columns.items()}
    return make_plan("p", job, replace(schema, targets=(replace(schema.targets[0], columns=held),)))


def test_files_have_every_trait_but_one_and_a_table_none():
    assert [trait for trait, has in vars(plan_of().source).items() if not has] == ["is_copied"]
    assert plan_of(source=TABLE).source == SourceTraits()


def test_only_the_source_columns_that_are_read_land():
    job = job_of()
    schema = schema_of(job)
    plan = make_plan("p", job, replace(schema, columns=schema.columns[:1]))
    assert plan.landing.texts == {"id": "id__text"}


def test_a_work_column_never_takes_the_name_of_a_users():
    plan = plan_of(has=["id", "_failures"])
    assert "_failures" not in plan.verdict.failures
    assert len(plan.verdict.failures) == 1


@pytest.mark.parametrize("name", ["_errors", "_rank", "id__text"])
def test_a_reserved_name_is_refused(name):
    assert mistakes_of(has=["id", name]) == [(f"the column name `{name}` is reserved", "choose another name")]


@pytest.mark.parametrize(
    ("source", "settings", "last_wins"),
    [
        (FILES, {}, True),
        (FILES, {"on_duplicate": "reject"}, False),
        (TABLE, {}, False),
        (TABLE, {"order_by": ["name"]}, True),
    ],
)
def test_the_last_row_of_a_key_wins_only_where_rows_have_an_order(source, settings, last_wins):
    plan = plan_of(source=source, target=MERGE | settings)
    assert plan.picks_winners is last_wins
    assert ((None, "duplicate_key") in failures(plan)) is not last_wins
    assert plan.is_row_by_row is last_wins


def test_keys_and_order_are_found_in_any_letter_case():
    plan = plan_of(target={"mode": "merge", "key": ["ID"], "order_by": ["Name DESC", "id"]})
    assert plan.key == ("id",)
    assert plan.order_by == (Order("name", descending=True), Order("id", descending=False))


def test_all_mistakes_are_reported_at_once():
    found = mistakes_of(target={"mode": "merge", "key": ["nmae"], "order_by": ["when"]})
    assert [message.split(",")[0] for message, _ in found] == [
        "`key` names `nmae`",
        "`order_by` names `when`",
    ]
    assert "name" in found[0][1]


def test_a_variant_is_no_key():
    found = mistakes_of(target=MERGE, columns={"id": {"type": "variant"}})
    assert found == [("`key` cannot use the variant `id`", "pick a path with `from`")]


def test_each_target_has_its_own_write():
    plan = plan_of(target=[{"mode": "overwrite"}, {"mode": "overwrite", "partition_by": ["Name"]}])
    assert [(str(write.target.table), write.partition_by) for write in plan.writes] == [
        ("main.t0", ()),
        ("main.t1", ("name",)),
    ]


def test_a_write_has_only_the_targets_columns_and_where_takes_their_spelling():
    (write,) = in_a_table_of({"id": "ID"}, target={"mode": "overwrite", "where": "id = 'a'"}).writes
    assert [column.name for column in write.columns] == ["id"]
    assert write.where.names == {"id": "ID"}


@pytest.mark.parametrize(
    ("columns", "target", "message"),
    [({"name": "name"}, MERGE, "has no column `id` to match rows by"), ({}, {}, "has none of this job's")],
)
def test_a_target_must_have_the_columns_that_a_write_needs(columns, target, message):
    with pytest.raises(ProjectError, match=message):
        in_a_table_of(columns, target=target)


@pytest.mark.parametrize(
    ("source", "columns", "lacked_as"),
    [(FILES, {}, "id"), (FILES, {"id": {}}, None), (TABLE, {"id": {}}, "id")],
)
def test_rows_say_what_they_lack_unless_their_file_would_fail_for_it(source, columns, lacked_as):
    plan = plan_of(has=[SourceColumn("id", "id", lacked_by=("a",))], source=source, columns=columns)
    assert plan.columns[0].lacked_as == lacked_as
    assert plan.landing.marks_lacking is bool(lacked_as)


def test_a_watermark_that_the_source_holds_as_text_is_compared_in_its_columns_type():
    has = [SourceColumn("id", "id", INTEGER), SourceColumn("day", "day", TEXT)]
    plan = plan_of(has=has, source=TABLE | {"watermark": "day"}, columns={"day": {"type": "date"}})
    watermark = plan.landing.watermark
    assert (watermark.column, watermark.convert.type, watermark.identity) == ("day", DATE, ("id",))


@pytest.mark.parametrize(
    ("value", "target", "identity"),
    [
        ("upper(a)", {}, ("id", "extra")),
        ("now()", {}, ("id",)),
        ("'a constant'", {}, ("id",)),
        ("row_number() over (order by a)", {}, ("id",)),
        ("row_number() over (order by a)", MERGE, ("id", "extra")),
    ],
)
def test_a_value_that_may_differ_on_each_read_tells_no_rows_apart(value, target, identity):
    source = {"query": f"select id, day, {value} as extra from t", "watermark": "day"}
    watermark = plan_of(has=["id", "day", "extra"], source=source, target=target).landing.watermark
    assert set(watermark.identity) == set(identity)


def test_a_watermark_must_be_in_the_source():
    assert mistakes_of(source=TABLE | {"watermark": "day"})[0][0] == "the source has no column `day`"
