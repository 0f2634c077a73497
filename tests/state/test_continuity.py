"""The ledger's record and the table must not part in silence."""

import os
import shutil

import pytest

from loadstone import LoadstoneError, Project, ProjectError
from tests.harness import Site, counts

JOB = "source: {files: in/*.csv}\ncolumns: {id: integer}\ntarget: t\n"
MEND = {"full_refresh": True, "force": True}


@pytest.fixture
def loaded(site):
    site.job(JOB)
    site.write({"in/1.csv": "id\n1\n"})
    site.load()
    return site


def rename(site, old, new, text):
    (site.root / f"jobs/{old}.yml").unlink()
    site.job(text, name=new)


def test_a_carried_record_outlasts_previous_names_and_further_renames(loaded):
    rename(loaded, "j", "k", JOB)
    assert "the job j has loaded in/1.csv into main.t" in loaded.run().message
    loaded.job(JOB + "previous_names: j\n", name="k")
    assert loaded.run(dry_run=True).status == "up_to_date"
    assert (loaded.run().status, loaded.run().warnings) == ("up_to_date", [])
    loaded.job(JOB, name="k")
    loaded.write({"in/2.csv": "id\n2\n"})
    assert loaded.load().read == 1
    rename(loaded, "k", "j", JOB)
    assert "the job k has loaded in/2.csv" in loaded.run().message
    loaded.job(JOB + "previous_names: [k]\n")
    assert loaded.run().status == "up_to_date"
    assert loaded.load(full_refresh=True).read == 2
    assert loaded.rows("t") == [(1,), (2,)]


def test_a_renamed_project_keeps_its_record_and_history(loaded):
    loaded.write({"loadstone.yml": "name: other\n"})
    assert "`previous_names: [site]` to loadstone.yml" in loaded.run().message
    loaded.write({"loadstone.yml": "name: other\nprevious_names: [site]\n"})
    assert loaded.run().status == "up_to_date"
    history = loaded.command("history").stdout
    assert [history.count(status) for status in ("success", "failed", "up_to_date")] == [1, 1, 1]


def test_a_renamed_job_keeps_its_watermark_and_its_rejects(site):
    text = "source: {table: src, watermark: day}\ncolumns: {v: integer}\ntarget: t\n"
    site.sql("CREATE TABLE src AS FROM (VALUES (1, '1'), (1, 'x')) v(day, v)")
    site.job(text)
    site.load()
    rename(site, "j", "k", text)
    assert "has loaded the rows up to day = 1" in site.run().message
    site.job(text + "previous_names: j\n", name="k")
    assert site.run().status == "up_to_date"
    site.sql("INSERT INTO src VALUES (1, '2')")
    assert counts(site.load()) == {"read": 1, "loaded": 1}


def test_each_table_of_a_renamed_family_keeps_its_record(site):
    text = 'for_each: {metadata: a.json}\nsource: {files: "{{ table }}.csv"}\ntarget: "{{ table }}"\n'
    site.write({"a.json": '[{"tableName": "t", "columnName": "id", "physicalDataType": "INTEGER"}]'})
    site.write({"t.csv": "id\n1\n"})
    site.job(text)
    site.load()
    rename(site, "j", "k", text + "previous_names: j\n")
    assert site.run().status == "up_to_date"


def test_a_previous_name_that_still_loads_the_table_is_a_mistake(loaded):
    loaded.job(JOB + "previous_names: [j]\n", name="k")
    with pytest.raises(ProjectError, match=r"jobs/k\.yml:4: `j` is no previous name"):
        Project.load(loaded.root)


def test_force_appends_what_a_removed_job_read_differently(loaded):
    rename(loaded, "j", "k", JOB.replace("integer", "{type: integer, sql: 'cast(id as int) + 1'}"))
    assert "--force appends them" in loaded.run().message
    loaded.load(force=True)
    assert (loaded.run().status, loaded.rows("t")) == ("up_to_date", [(1,), (2,)])


def test_a_removed_jobs_other_files_hinder_nothing(loaded):
    loaded.write({"other.csv": "id\n2\n"})
    rename(loaded, "j", "k", JOB.replace("in/*", "other"))
    assert loaded.load().loaded == 1


def test_a_renamed_table_is_not_filled_again(loaded):
    loaded.sql("ALTER TABLE t RENAME TO u")
    loaded.job(JOB.replace("target: t", "target: u"))
    assert "main.t, which is gone, and main.u may be its new name" in loaded.run().message
    loaded.load(**MEND)
    assert (loaded.run().status, loaded.rows("u")) == ("up_to_date", [(1,)])


def test_a_moved_project_knows_its_files_even_where_they_have_changed(tmp_path):
    (tmp_path / "drop").mkdir()
    (tmp_path / "drop/1.csv").write_text("id\n1\n")
    (tmp_path / "drop/2.csv").write_text("id\n2\n")
    first = Site(tmp_path / "one")
    first.job(JOB.replace("in/*.csv", f"'{tmp_path}/drop/*.csv', on_change: skip"))
    first.load()
    moved = Site(shutil.copytree(first.root, tmp_path / "deeper/two"))
    os.utime(tmp_path / "drop/1.csv", (1, 1))
    (tmp_path / "drop/2.csv").write_text("id\n2\n3\n")
    result = moved.run()
    assert result.status == "up_to_date"
    assert "skipped: ../../drop/2.csv" in result.warnings[0]


def test_a_file_that_was_moved_is_the_same_file_and_a_new_delivery_is_not(loaded):
    (loaded.root / "in/1.csv").rename(loaded.root / "in/done.csv")
    assert loaded.run().warnings == [
        "loaded under another path, and so not read again: in/done.csv (as in/1.csv)"
    ]
    assert (loaded.run().warnings, loaded.load(full_refresh=True).read) == ([], 1)
    (loaded.root / "in/done.csv").unlink()
    loaded.write({"in/2.csv": "id\n1\n"})
    assert loaded.load().loaded == 1


@pytest.mark.parametrize("rejects", ["", "rejects: {table: all_rejects}\n"])
def test_a_lost_ledger_stops_each_job_until_it_is_reloaded(site, rejects):
    site.job(JOB + rejects)
    site.job(JOB.replace("target: t", "target: u") + rejects, name="k")
    site.write({"in/1.csv": "id\n1\n"})
    site.run_all()
    site.sql("DROP SCHEMA _loadstone CASCADE")
    for _ in range(2):
        assert all("has lost its record" in result.message for result in site.run_all().values())
    site.load(select="j", full_refresh=True)
    assert {name: result.status for name, result in site.run_all().items()} == {
        "j": "up_to_date",
        "k": "failed",
    }
    assert site.rows("t") == site.rows("u") == [(1,)]


def test_a_failed_first_load_into_someone_elses_table_may_be_tried_again(site):
    site.sql("CREATE TABLE t AS SELECT 7 AS id")
    site.job(JOB)
    site.write({"in/1.csv": "id\nx\n"})
    assert site.run().rejected == 1
    site.write({"in/1.csv": "id\n1\n"})
    site.load()
    assert site.rows("t") == [(1,), (7,)]


@pytest.mark.parametrize("table", ["format", "targets", "loads", "files", "runs", "boundary", "post_sql"])
def test_a_missing_ledger_table_is_named_and_mended(loaded, table):
    loaded.sql(f"DROP TABLE _loadstone.{table}")
    loaded.write({"in/2.csv": "id\n2\n"})
    for _ in range(2):
        assert f"is damaged: its table `{table}` is missing" in loaded.run().message
    assert loaded.rows("t") == [(1,)]
    loaded.load(**MEND)
    assert (loaded.run().status, loaded.rows("t")) == ("up_to_date", [(1,), (2,)])


@pytest.mark.parametrize("tables", ["format", "targets", "loads", "files", "targets loads", "loads files"])
def test_an_emptied_ledger_table_is_named_and_mended(loaded, tables):
    loaded.write({"in/2.csv": "id\n2\n"})
    loaded.load()
    for table in tables.split():
        loaded.sql(f"DELETE FROM _loadstone.{table}")
    (loaded.root / "in/2.csv").rename(loaded.root / "aside")
    for _ in range(2):
        assert "is damaged" in loaded.run().message
    loaded.load(**MEND)
    (loaded.root / "aside").rename(loaded.root / "in/2.csv")
    assert (loaded.load().read, loaded.run().status, loaded.rows("t")) == (1, "up_to_date", [(1,), (2,)])


def test_damage_that_loses_no_record_needs_no_reload(loaded):
    loaded.sql("DELETE FROM _loadstone.runs")
    assert "`runs` is empty" in loaded.load().warnings[0]
    loaded.sql("DROP TABLE _loadstone.runs")
    assert "is damaged" in loaded.command("history").stderr
    assert "so --force mends it" in loaded.run().message
    assert loaded.run(force=True).status == "up_to_date"


def test_force_alone_does_not_load_over_a_lost_record(loaded):
    loaded.sql("DROP TABLE _loadstone.files")
    assert "is damaged" in loaded.run(force=True).message
    assert loaded.rows("t") == [(1,)]


@pytest.mark.parametrize("size", [0, 10, 4096, 8192])
def test_the_stub_of_a_database_is_named_and_replaced(loaded, size):
    os.truncate(loaded.root / "warehouse.duckdb", size)
    with pytest.raises(LoadstoneError, match=r"warehouse\.duckdb is damaged.* --full-refresh --force"):
        loaded.run()
    assert loaded.load(**MEND).loaded == 1


def test_a_small_file_that_is_no_database_is_never_replaced(loaded):
    loaded.write({"warehouse.duckdb": "notes that someone kept\n"})
    with pytest.raises(LoadstoneError, match="cannot open"):
        loaded.run(**MEND)
    assert (loaded.root / "warehouse.duckdb").read_text() == "notes that someone kept\n"


@pytest.mark.parametrize("target", ["t", "{table: t, mode: overwrite}", "{table: t, mode: merge, key: id}"])
def test_an_emptied_target_gets_a_warning_that_works(site, target):
    site.job(JOB.replace("target: t", f"target: {target}"))
    site.write({"in/1.csv": "id\n1\n"})
    site.load()
    site.sql("DELETE FROM t")
    (warning,) = site.run().warnings
    assert "main.t is empty" in warning
    assert (site.load(full_refresh=True).warnings, site.rows("t")) == ([], [(1,)])


def test_a_target_that_is_rightly_empty_gets_none(site):
    site.job(JOB.replace("target: t", "target: {table: t, mode: overwrite, allow_empty: true}"))
    for text in ("id\n1\n", "id\n"):
        site.write({"in/1.csv": text})
        site.load()
    assert site.run().warnings == []


def test_a_staging_table_that_its_hook_empties_gets_no_warning_and_keeps_its_guard(site):
    text = JOB + "post_sql: delete from t\n"
    site.job(text)
    site.write({"in/1.csv": "id\n1\n"})
    site.load()
    assert site.run().warnings == []
    rename(site, "j", "k", text)
    assert "previous_names: [j]" in site.run().message


def test_a_rename_of_the_project_that_is_undone_doubles_nothing(loaded):
    loaded.write({"loadstone.yml": "name: other\nprevious_names: [site]\n", "in/2.csv": "id\n2\n"})
    loaded.load()
    loaded.write({"loadstone.yml": "name: site\n"})
    assert "`previous_names: [other]` to loadstone.yml" in loaded.run().message


def test_a_file_that_was_loaded_by_hand_is_not_appended_again(loaded):
    loaded.write({"in/2.csv": "id\n2\n"})
    loaded.command("load", "in/2.csv", "--into", "t")
    assert "of the project loadstone load has loaded in/2.csv" in loaded.run().message


def test_another_projects_own_file_of_the_same_name_loads(loaded, tmp_path_factory):
    other = Site(
        tmp_path_factory.mktemp("other"), {"type": "duckdb", "path": str(loaded.root / "warehouse.duckdb")}
    )
    other.job(JOB.replace("target: t", "target: main.t"))
    other.write({"in/1.csv": "id\n2\n"})
    other.load()
    assert loaded.rows("t") == [(1,), (2,)]


def test_a_dropped_schema_of_another_output_is_no_rename(site):
    site.sql("CREATE TABLE t AS SELECT 7 AS id")
    site.job(JOB.replace("target: t", "target: dev.t"))
    site.write({"in/1.csv": "id\n1\n"})
    site.load()
    site.sql("DROP SCHEMA dev CASCADE")
    site.job(JOB)
    assert site.load().loaded == 1


def test_rotated_files_keep_their_records(site):
    site.job(JOB.replace("in/*.csv", "in/*.csv, on_change: append"))
    for day in range(3):
        for number in reversed(range(day)):
            (site.root / f"in/{number}.csv").rename(site.root / f"in/{number + 1}.csv")
        site.write({"in/0.csv": f"id\n{day}\n"})
        assert site.load().read == 1
    assert (site.run().warnings, site.rows("t")) == ([], [(0,), (1,), (2,)])


def test_a_moved_files_earlier_version_still_needs_force(site):
    site.job(JOB.replace("in/*.csv", "in/*.csv, on_change: append"))
    for text in ("id\n1\n", "id\n2\n"):
        site.write({"in/1.csv": text})
        site.load()
    (site.root / "in/1.csv").rename(site.root / "in/done.csv")
    site.load()
    assert "earlier versions of in/done.csv" in site.run(full_refresh=True).message


def test_a_record_with_no_totals_still_counts_someone_elses_rows(loaded):
    loaded.sql("UPDATE _loadstone.loads SET total_rows = NULL")
    assert loaded.run(full_refresh=True).status == "success"
    loaded.sql("UPDATE _loadstone.loads SET total_rows = NULL; INSERT INTO t VALUES (7)")
    assert "did not load (1)" in loaded.run(full_refresh=True).message


def test_no_export_replaces_a_file_that_was_loaded(loaded):
    loaded.job(JOB.replace("in/*", "in/2"))
    assert loaded.command("rejects", "j", "--export", "in/1.csv").returncode == 2
    assert (loaded.root / "in/1.csv").read_text() == "id\n1\n"
