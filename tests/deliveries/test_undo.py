import json

import pytest

from loadstone import LoadstoneError
from loadstone.project.options import ProjectOptions
from loadstone.report.overview import gather


def job(source="", target="provenance: true"):
    return (
        f"source: {{files: in/*.csv, {source}}}\ncolumns: {{id: integer}}\ntarget: {{table: t, {target}}}\n"
    )


def load(site, name, *ids):
    site.write({f"in/{name}.csv": "".join(f"{each}\n" for each in ("id", *ids))})
    site.load()
    return site.last_run_id()


def ids(site, table="t"):
    return [key for (key,) in site.rows(table, "id")]


def test_it_shows_the_files_and_asks(site):
    site.job(job())
    load(site, "a", 1)
    site.write({"in/c.csv": "id\n"})
    run_id = load(site, "b", 2, 3)
    for answer in ("n\n", ""):
        done = site.command("undo", "j", input=answer)
        assert (done.returncode, ids(site)) == (2, [1, 2, 3])
    assert done.stdout.split()[-4:] == ["in/b.csv", "2", "in/c.csv", "0"]
    assert site.command("undo", "j", input="y\n").returncode == 0
    assert ids(site) == [1]
    last, *_ = json.loads(site.command("history", "--json").stdout)["runs"]
    assert (last["command"], last["message"]) == ("undo", f"took back run {run_id}, and deleted 2 rows")
    assert json.loads(site.command("undo", "j", "--yes", "--json").stdout)["files"] == [
        {"file": "in/a.csv", "deleted": 1}
    ]
    assert site.load().warnings == []
    assert ids(site) == [1, 2, 3]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("provenance: true, mode: merge, key: [id]", "it overwrote rows of main.t"),
        ("provenance: true, mode: overwrite", "it overwrote or deleted rows"),
        ("mode: append", "without `provenance`"),
    ],
)
def test_it_says_why_it_cannot(site, target, words):
    site.job(job(target=target))
    load(site, "a", 1)
    done = site.command("undo", "j", "--yes")
    assert (done.returncode, ids(site)) == (1, [1])
    assert words in done.stderr


def test_a_run_is_undone_once(site):
    site.job(job())
    first = load(site, "a", 1)
    undone = json.loads(site.command("undo", "j", "--yes", "--json").stdout)
    for run_id, words in (
        (undone["run_id"], "is an undo"),
        (first, "undone already"),
        ("x", "no load of run x"),
    ):
        with pytest.raises(LoadstoneError, match=words):
            site.undo(run_id)


def test_the_version_before_an_appended_change_counts_again(site):
    site.job(job("on_change: append"))
    load(site, "a", 1, "x")
    load(site, "a", 2)
    site.undo()
    assert (ids(site), site.open_rejects()) == ([1], [("in/a.csv", 3)])
    site.write({"in/a.csv": "id\n1\nx\n"})
    assert site.run().status == "up_to_date"


def test_a_renamed_file_is_forgotten_under_its_new_name_and_in_every_target(site):
    site.job(
        "source: {files: in/*.csv}\ntarget: [{table: t, provenance: true}, {table: u, provenance: true}]"
    )
    first = load(site, "a", 1)
    (site.root / "in/a.csv").rename(site.root / "in/z.csv")
    load(site, "b", 2)
    site.undo(first)
    assert ids(site) == ids(site, "u") == [2]
    site.load()
    assert ids(site) == ids(site, "u") == [1, 2]


def test_one_of_two_deliveries_of_a_name_is_undone_and_leaves_the_archive(site):
    site.job(job("archive: done"))
    first = load(site, "feed", 1)
    load(site, "feed", 2)
    site.undo(first)
    site.load(full_refresh=True)
    assert ids(site) == [2]
    assert (site.root / f"done/j/undone/{first}/in/feed.csv").read_text() == "id\n1\n"


def test_a_rotated_file_keeps_its_rows_when_its_name_is_taken(site):
    site.job(job("on_change: replace"))
    load(site, "log", 1)
    (site.root / "in/log.csv").rename(site.root / "in/log.1.csv")
    load(site, "log", 2)
    load(site, "log", 3)
    assert ids(site) == [1, 3]
    load(site, "log.1", 4)
    assert ids(site) == [3, 4]


def test_a_query_can_be_undone(site):
    site.job("source: {query: select 1 as id}\ntarget: {table: t, provenance: true}")
    site.load()
    assert (site.undo().deleted, ids(site)) == (1, [])


def test_it_leaves_retry_and_the_report_the_last_load(site):
    site.job(job())
    site.job("source: {files: absent.csv}\ntarget: u", "broken")
    site.write({"in/a.csv": "id\n1\n"})
    site.run_all()
    site.command("undo", "j", "--yes")
    assert "broken failed" in site.command("retry").stderr
    assert gather(ProjectOptions(site.root).load(), ["j"]).jobs["j"].last_load.read == 1


def test_retry_takes_no_replay_for_a_run(site):
    site.job(job())
    load(site, "a", 1, "x")
    site.job(job() + "filter: no_such_column > 1")
    assert site.replay().status == "failed"
    assert "fix: loadstone replay j" in site.command("retry").stderr


def test_retry_does_not_call_a_run_sound_that_a_replay_followed(site):
    site.job(job())
    load(site, "a", 1, "x")
    site.command("replay", "j")
    said = site.command("retry")
    assert "a replay came last" in said.stdout + said.stderr
