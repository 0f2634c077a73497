import pytest

from loadstone.core.errors import StartError
from loadstone.model.graph import Graph, Node

GRAPH = Graph(
    {
        "report": Node(("orders",), ("daily",), "jobs/marts/report.yml"),
        "orders": Node(("raw",), ("daily", "sales"), "jobs/sales/orders.yml"),
        "raw": Node(file="jobs/sales/in/raw.yml"),
        "all.b": Node(file="jobs/all.yml", family="all"),
        "all.a": Node(file="jobs/all.yml", family="all"),
    }
)


@pytest.mark.parametrize(
    ("select", "exclude", "names"),
    [
        ([], [], "all.a all.b raw orders report"),
        (["report", "raw"], [], "raw report"),
        (["report raw"], [], "raw report"),
        (["r*"], [], "raw report"),
        (["+report"], [], "raw orders report"),
        (["1+report"], [], "orders report"),
        (["raw+1"], [], "raw orders"),
        (["+orders+"], ["tag:sales", "unknown"], "raw report"),
        (["tag:daily,+orders"], [], "orders"),
        (["+tag:sales"], [], "raw orders"),
        (["path:jobs/sales"], [], "raw orders"),
        (["./jobs/sales/in/"], [], "raw"),
        (["path:marts", "raw.yml"], [], "raw report"),
        (["all"], ["all.b"], "all.a"),
    ],
)
def test_selectors(select, exclude, names):
    assert GRAPH.select(select, exclude) == names.split()


@pytest.mark.parametrize(
    ("select", "exclude", "says"),
    [
        (["raw", "ordrs+"], [], "did you mean `orders`"),
        (["tag:dayly"], [], "did you mean `daily`"),
        (["tags:daily"], [], "did you mean `tag`"),
        (["raw,orders"], [], "no job"),
        ([""], [], "no job"),
        ([], ["*"], "no job"),
    ],
)
def test_an_empty_selection(select, exclude, says):
    with pytest.raises(StartError, match=says):
        GRAPH.select(select, exclude)


def test_relatives():
    assert GRAPH.parents("report") == ["orders"]
    assert GRAPH.descendants("raw") == ["orders", "report"]


def test_a_cycle_names_its_jobs_and_no_other(mistake):
    message = mistake(
        {
            "jobs/a.yml": "source: {files: x}\ntarget: a\ndepends_on: b",
            "jobs/b.yml": "target: b\nsource: {table: \"{{ ref('c') }}\"}",
            "jobs/c.yml": "source: {files: x}\ntarget: \"{{ ref('b') }}_copy\"",
        }
    )
    assert message.startswith("jobs/b.yml:2: ")
    assert "cycle: b -> c -> b" in message


def test_two_files_with_one_name(mistake):
    text = "source: {files: x}\ntarget: a"
    assert "also defined by jobs/a/j.yml" in mistake({"jobs/a/j.yml": text, "jobs/b/J.yaml": text})
