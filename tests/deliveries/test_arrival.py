"""Paths, control files, the archive, snapshots and freshness."""

import os
import shutil
import time
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

import pytest

from loadstone import ProjectError
from tests.harness import counts

SIDECAR = r"control: {suffix: .ctl, pattern: 'count=(?P<rows>\d+)'}"
FRESH = "freshness: {warn_after: {count: 1, period: day}, error_after: {count: 5, period: day}}"


def job(source, target="t", files="'in/**/*'", rest=""):
    return f"source: {{files: {files}, {source}}}\ntarget: {target}\n{rest}"


def left(site):
    return sorted(path.name for path in site.root.glob("in/*"))


@pytest.mark.parametrize(
    ("source", "target", "words"),
    [
        ("on_change: replace", "t", "provenance: true"),
        ("on_change: replace", "{table: t, mode: merge, key: [id], provenance: true}", "is for append"),
        ("path_pattern: '(?P<a'", "t", "no regular expression"),
        ("control: {suffix: .ctl}", "t", "both `suffix` and `pattern`"),
        ("control: {trailer: T}, limit: 5", "t", "about the whole"),
        ("archive: .", "t", "a folder of its own"),
        ("freshness: {}", "t", "needs `warn_after`"),
    ],
)
def test_mistakes(site, source, target, words):
    site.job(job(source, target))
    with pytest.raises(ProjectError, match=words):
        site.run()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "id\n{}\n"),
        ("a.jsonl", '{{"id": {}}}'),
        ("a.xml", "<r><i><id>{}</id></i><i><id>9</id></i></r>"),
    ],
)
def test_partition_folders_give_typed_columns_that_partition_the_target(site, name, text):
    site.job(job("hive_partitions: true, read: new", "{table: t, mode: overwrite, partition_by: [day]}"))
    site.write({f"in/day=2026-01-30/at=a%2Fb/{name}": text.format(1)})
    site.write({f"in/day=2026-01-31/at=__HIVE_DEFAULT_PARTITION__/{name}": text.format(2)})
    site.load()
    assert site.rows("t")[:2] == [(1, date(2026, 1, 30), "a/b"), (2, date(2026, 1, 31), None)]


def test_partition_folders_warn_until_the_job_says_what_they_are(site):
    site.write({"in/day=1/a.csv": "id\n1\n"})
    site.job(job(""))
    assert "day=1/ give no column" in site.load(dry_run=True).warnings[0]
    site.job(job("hive_partitions: false"))
    assert (site.load().warnings, site.rows("t")) == ([], [(1,)])


def test_a_column_of_the_path_is_no_field_of_a_file_with_no_header(site):
    source = r"header: false, path_pattern: '(?P<store>\w+)\.csv'"
    site.job(job(source, rest="inherit: none\ncolumns: {store: text, id: integer}"))
    assert "'${store_in_path}' AS store__text" in site.compile()
    site.write({"in/leeds.csv": "1\n2\n"})
    site.load()
    assert site.rows("t") == [("leeds", 1), ("leeds", 2)]


def test_a_trailer_is_read_with_the_marks_of_the_file_and_may_precede_a_footer(site):
    source = r"""footer: 2, decimal: ',', thousands: '.', control: {trailer: '^Summe;(?P<betrag>.+)'}"""
    site.job(job(source))
    site.write({"in/a.csv": "id;Betrag\n1;-1.000,5\n2;\n3;-2\nSumme;1.002,50-\nGedruckt\n"})
    assert counts(site.load()) == {"read": 3, "loaded": 3}


def test_a_control_group_must_name_a_column(site):
    site.job(job(r"control: {trailer: 'T,(?P<amuont>\d+)'}"))
    site.write({"in/a.csv": "id,amount\n1,2\nT,2\n"})
    assert "`amuont` of `control` is neither `rows` nor a column" in site.run().message


def test_a_file_with_no_record_is_held_to_its_control_file(site):
    site.job(job(SIDECAR))
    site.write({"in/a.csv": "id\n", "in/a.csv.CTL": "sent=today\r\ncount=2\r\n"})
    assert site.run().message == "in/a.csv: in/a.csv.CTL gives 2 rows, but the file has 0"


def test_a_job_that_deletes_waits_for_every_control_file(site):
    site.job(job(SIDECAR, "{table: t, mode: overwrite}"))
    site.write({"in/a.csv": "id\n1\n", "in/a.ctl": "count=1", "in/b.csv": "id\n2\n"})
    result = site.run()
    assert (result.status, result.warnings) == (
        "up_to_date",
        ["in/b.csv waits for its control file, in/b.ctl"],
    )
    assert "needs every file" in site.run(full_refresh=True).message


def test_only_loaded_files_are_archived_each_with_its_control_file(site):
    site.job(job(f"{SIDECAR}, archive: in/done, partial_load: true"))
    site.write(
        {f"in/{name}.csv": "id\n1\n" for name in "abc"} | {"in/a.ctl": "count=1", "in/b.ctl": "count=2"}
    )
    site.load(dry_run=True)
    assert len(left(site)) == 5
    site.load()
    assert left(site) == ["b.csv", "b.ctl", "c.csv", "done"]
    assert sorted(path.name for path in site.root.glob(f"in/done/j/{site.last_run_id()}/in/*")) == [
        "a.csv",
        "a.ctl",
    ]
    site.load()
    assert site.rows("t") == [(1,)]


def test_the_same_content_again_is_a_new_delivery_and_an_empty_folder_is_no_news(site):
    site.job(job("archive: done", files="in/feed.csv"))
    for _ in range(2):
        site.write({"in/feed.csv": "id\n1\n"})
        result = site.load()
    assert "the same content" in result.warnings[0]
    assert (site.rows("t"), site.run().warnings) == ([(1,), (1,)], [])
    assert "id__text" in site.compile()


def test_files_that_were_loaded_before_there_was_an_archive_move_there(site):
    site.job(job(""))
    site.write({"in/feed.csv": "id\n1\n"})
    site.load()
    site.job(job("archive: done"))
    assert (site.run().warnings, left(site)) == ([], [])
    site.write({"in/feed.csv": "id\n2\n"})
    site.load()
    site.load(full_refresh=True)
    assert site.rows("t") == [(1,), (2,)]


def copy_and_die(source, destination):
    destination.parent.mkdir(parents=True)
    shutil.copy2(source, destination)
    raise OSError(5, "killed")


def test_a_copy_that_was_cut_off_before_its_original_went_is_finished(site):
    site.job(job("archive: done"))
    site.write({"elsewhere.csv": "id\n1\n"})
    (site.root / "in").mkdir()
    (site.root / "in/a.csv").symlink_to("../elsewhere.csv")
    with patch("loadstone.storage.files._move", copy_and_die):
        assert "cannot be moved" in "".join(site.load().warnings)
    assert (site.run().status, left(site)) == ("up_to_date", [])
    assert [path.read_text() for path in site.root.glob("done/**/*.csv")] == ["id\n1\n"]


@pytest.mark.parametrize(
    ("target", "rows"),
    [
        ("mode: merge, key: [id]", [(1, "second"), (2, "first")]),
        ("mode: overwrite", [(1, "second")]),
        ("mode: merge, key: [id], on_missing: delete", [(1, "second")]),
    ],
)
def test_a_full_refresh_from_the_archive_gives_what_the_runs_gave(site, target, rows):
    site.job(job("archive: ../done", f"{{table: t, {target}}}").replace("../done", str(site.root / "out")))
    for name, text in (("z", "1,first\n2,first\n"), ("a", "1,second\n")):
        site.write({f"in/{name}.csv": f"id,v\n{text}"})
        site.load()
    assert site.rows("t") == rows
    site.load(full_refresh=True)
    assert site.rows("t") == rows
    site.drop("t")
    site.load(full_refresh=True)
    assert site.rows("t") == rows


def test_a_full_refresh_misses_a_file_that_has_left_the_archive(site):
    site.job(job("archive: done"))
    site.write({"in/a.csv": "id\n1\n"})
    site.load()
    next(site.root.glob("done/**/a.csv")).unlink()
    assert "would lose the rows of files that are gone" in site.run(full_refresh=True).message


def test_no_job_archives_the_files_of_another(site):
    site.job(job("archive: done"))
    site.job(job("", "u"), name="k")
    site.write({"in/a.csv": "id\n1\n"})
    assert "the job k reads in/a.csv too" in site.run_all()["j"].message


@pytest.mark.parametrize("source", ["read: latest", "read: latest, archive: done"])
@pytest.mark.parametrize(("mode", "rows"), [("overwrite", [(11,)]), ("append", [(10,), (11,)])])
def test_an_older_snapshot_is_not_loaded_even_once_the_newer_is_gone(site, source, mode, rows):
    site.job(job(source, f"{{table: t, mode: {mode}}}"))
    site.write({"in/s8.csv": "id\n8\n", "in/s10.csv": "id\n10\n"})
    site.load()
    (site.root / "in/s10.csv").unlink(missing_ok=True)
    site.write({"in/s9.csv": "id\n9\n"})
    assert site.run().status == "up_to_date"
    site.write({"in/s11.csv": "id\n11\n"})
    site.load()
    assert site.rows("t") == rows
    assert site.run(full_refresh=True).status == (
        "failed" if (mode, source) == ("append", "read: latest") else "success"
    )
    assert site.rows("t") == rows


def test_a_stale_delivery_loads_and_fails_and_counts_from_the_archive(site):
    site.job(job(f"{FRESH}, archive: done"))
    assert site.run().message == "nothing has ever come, and freshness.error_after is 5 days"
    for days, status in ((9, "failed"), (2, "success")):
        site.write({"in/a.csv": f"id\n{days}\n"})
        os.utime(site.root / "in/a.csv", (time.time() - days * 86_400,) * 2)
        assert site.run().status == status
    assert site.rows("t") == [(2,), (9,)]
    assert site.sql("SELECT status FROM _loadstone.runs WHERE loaded = 1 ORDER BY started_at") == [
        ("failed",),
        ("success",),
    ]
    assert "freshness.warn_after is 1 day" in site.run().warnings[0]
    assert [site.command("run", *flags).returncode for flags in ([], ["--warn-error"])] == [0, 1]


def test_the_freshness_of_a_table_is_that_of_its_watermark(site):
    site.create("s", {"at": "timestamptz"}, [(datetime.now(UTC) - timedelta(days=2),)])
    site.job(f"source: {{table: s, watermark: at, {FRESH}}}\ntarget: t")
    assert ["warn_after" in site.load().warnings[0] for _ in range(2)] == [True, True]
    site.insert("s", {"at": "timestamptz"}, [(datetime.now(UTC),)])
    assert site.load().warnings == []


def test_a_new_target_is_told_of_the_archive_in_which_no_stray_file_is_read(site):
    site.write({"in/a.csv": "id\n1\n"})
    site.job(job("archive: done"))
    assert site.load().warnings == []
    (kept,) = site.root.glob("done/**/a.csv")
    shutil.copy(kept, kept.with_name(".a.csv"))
    kept.with_name(".DS_Store").write_bytes(b"\0")
    site.write({"in/b.csv": "id\n2\n"})
    site.job(job("archive: done", "[t, u]"))
    assert "main.u has no record of the 1 file in done" in site.load().warnings[0]
    site.load(full_refresh=True)
    assert site.rows("t") == site.rows("u") == [(1,), (2,)]


def test_a_file_that_cannot_be_read_does_not_hide_that_a_feed_is_late(site):
    site.write({"in/a.csv": b"\0\0\1"})
    os.utime(site.root / "in/a.csv", (time.time() - 9 * 86400,) * 2)
    site.job(job(f"{FRESH}, partial_load: true"))
    assert site.run().status == "failed"


def test_a_full_refresh_with_no_file_says_that_the_rows_stay(site):
    site.write({"in/a.csv": "id\n1\n"})
    site.job(job(""))
    site.load()
    (site.root / "in/a.csv").unlink()
    assert "every row stays as it was" in site.load(full_refresh=True, force=True).warnings[-1]


def test_a_table_with_only_one_column_of_provenance_gets_the_others(site):
    site.create("t", {"id": "integer", "_file": "text"}, [(1, "old.csv")])
    site.job("source: {files: a.csv}\ntarget: {table: t, mode: merge, key: id, provenance: true}")
    site.write({"a.csv": "id\n2\n"})
    site.load()
    assert site.rows("t", "id", "_file", "_line") == [(1, "old.csv", None), (2, "a.csv", 2)]
