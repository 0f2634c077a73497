import json
import shutil
from pathlib import Path

import pytest

from loadstone.model.job import JobSettings
from loadstone.project.definition import define, plain, rebuild
from loadstone.project.manifest import manifest
from loadstone.project.options import ProjectOptions
from tests.harness import Site
from tests.releases.stored import RELEASES, restore
from tests.review.reports import changed, counted

ROOT = Path(__file__).parents[2]
SECRET = "hunter2's-pr1vate"


@pytest.mark.parametrize(
    "root", [ROOT / "project_example", *(each / "project" for each in RELEASES)], ids=str
)
def test_each_job_is_rebuilt_as_it_was_resolved(root):
    workspace = ProjectOptions(root).load()
    for name, entry in json.loads(json.dumps(manifest(workspace)))["jobs"].items():
        job, saved = rebuild(name, entry["path"], entry["definition"], workspace.output)
        own = workspace.jobs[name]
        assert (job.rendered(), job.sql_dialect, job.file_options) == (
            own.rendered(),
            own.sql_dialect,
            own.file_options,
        )
        assert saved == workspace.saved.get(name, ())
        assert [set(column.seen) for column in saved] == [set(c.seen) for c in workspace.saved.get(name, ())]
        assert define(job, saved) == entry["definition"]


def test_every_key_whose_being_written_matters_is_kept_even_at_its_default(site, edit):
    site.write({"a.csv": "id,n\n1,x\n"})
    job = "source: {files: a.csv%s}\ncolumns: {id: {%s}}\n"
    job += "rules: [{action: default, column: n, args: [y], when: id = 2%s}]\ntarget: t"
    found = edit(
        job % ("", "", ""), job % (", header_offset: 0", "value: null, validate: true", ", else: null")
    )
    assert set(changed(found)) == {
        "source.header_offset",
        "columns.id.value",
        "columns.id.validate",
        "rules[0].else",
    }
    assert found["rows"]["changed_columns"] == {"id": 1, "n": 1}


def test_short_records_counts_where_it_is_written_out(site, edit):
    site.write({"a.csv": "id,n\n1\n2\n", "b.csv": "id,n\n3,4\n"})
    job = "source: {files: '*.csv'%s}\nrejects: {max_percent: 100}\ntarget: t"
    found = edit(job % ", short_records: reject", job % "")
    assert changed(found) == {"source.short_records": ("reject", None)}
    assert "short_records" in found["failures"][0] and site.command("run").returncode == 1


def test_a_key_that_the_model_gains_is_stored_with_no_new_code():
    class Later(JobSettings):
        retries: int = 0

    job = Later.model_validate({"source": {"files": "a.csv"}, "target": "t", "retries": 3})
    assert plain(job) == {"source": {"files": ["a.csv"]}, "target": [{"table": "t"}], "retries": 3}


def test_two_checkouts_write_the_same_manifest_and_compare_as_equal(tmp_path, monkeypatch):
    texts = []
    for folder, stamp in (("one", 2025), ("other", 2026)):
        site = Site(tmp_path / folder)
        monkeypatch.setenv("HERE", str(site.root))
        site.write({"a.csv": "id\n1\n", "schemas/j.yml": f"inferred_at: {stamp}\ncolumns: {{id: integer}}"})
        site.job("source: {files: \"{{ env_var('HERE') }}/a.csv\"}\ntarget: t")
        site.job("source:\n  query: select * from '{{ env_var(\"HERE\") }}/a.csv'\ntarget: u", "q")
        assert site.command("compile").returncode == 0
        texts.append((site.root / "target/manifest.json").read_text())
    assert texts[0] == texts[1] and str(tmp_path) not in texts[0]
    assert "no change" in site.command("plan", "--state", tmp_path / "one/target").stdout


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("PEPPER", "post_sql: select 1 -- {{ env_var('PEPPER') }}"),
        ("PEPPER", "post_sql: select 1 -- {{ env_var('PEPPER') | upper }}"),
        ("PEPPER", "columns:\n  c:\n    value: x{{ env_var('PEPPER') }}"),
        ("PEPPER", "pre_sql: select {{ env_var('PEPPER') | literal }}"),
        ("API_TOKEN", "pre_sql: select {{ env_var('API_TOKEN') | upper | literal }}"),
        ("API_TOKEN", "pre_sql: select 1 -- {{ env_var('API_TOKEN') }} {{ env_var('API_TOKEN') | upper }}"),
        ("API_TOKEN", "filter: id::text <> {{ hidden() }}"),
        ("API_TOKEN", "description: uses {{ env_var('API_TOKEN') }}"),
    ],
)
def test_a_value_from_the_environment_reaches_neither_manifest_nor_plan(
    site, keep, loadstone, monkeypatch, name, key
):
    monkeypatch.setenv(name, SECRET)
    macro = "{% macro hidden() %}{{ env_var('API_TOKEN') | literal }}{% endmacro %}"
    site.write({"a.csv": "id\n1\n", "macros/m.sql": macro})
    site.job(f"source: {{files: a.csv}}\ntarget: t\n{key}")
    texts = [keep()]
    assert "no change" in loadstone("plan --state base").stdout
    monkeypatch.setenv(name, "another-pr1vate")
    texts.append(loadstone("plan --state base").output)
    assert f"${{{name}, as it was}}" in texts[-1]
    monkeypatch.setenv(name, SECRET)
    site.job("source: {files: a.csv}\ntarget: t")
    texts.append(json.dumps(loadstone("plan --state base --json")))
    assert f"${{{name}" in texts[-1]
    assert not any("pr1vate" in text.lower() for text in texts)


def test_a_password_in_a_query_or_in_vars_is_sealed(site, keep, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "opensesame")
    site.job("source:\n  query: select '{{ env_var('DB_PASSWORD') }}' a, '{{ var('api_key') }}' b\ntarget: t")
    text = keep("compile --vars '{api_key: abracadabra}'")
    assert "opensesame" not in text and "abracadabra" not in text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{{ env_var('PG') }}", "postgres://ann:opensesame@db/shop"),
        ("{{ env_var('PG') }}", "Server=db;Password=opensesame"),
        ("postgres://ann:{{ env_var('PG') }}@db/shop", "opensesame"),
        ("{{ var('db').password }}", ""),
        ("{{ var('logins')[0].token }}", ""),
        ("{{ var('pin_password') }}", ""),
        ("{{ env_var('PG_PWD') }} {{ env_var('PG_PWD') | reverse }}", ""),
    ],
)
def test_a_credential_is_also_known_by_its_place(site, keep, loadstone, monkeypatch, text, value):
    monkeypatch.setenv("PG", value)
    monkeypatch.setenv("PG_PWD", "emasesnepo")
    variables = (
        "db: {host: pluto, password: opensesame}, logins: [{token: opensesame}], pin_password: 73914682"
    )
    site.write({"loadstone.yml": f"name: p\nvars: {{{variables}}}"})
    site.job(f"description: on {{{{ var('db').host }}}}\nsource:\n  query: select '{text}' a\ntarget: t")
    stored = keep()
    assert "opensesame" not in stored and "73914682" not in stored and "on pluto" in stored
    assert "no change" in loadstone("plan --state base").stdout


def test_an_example_shows_no_credential_in_another_case(site, edit, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "OpenSesame")
    site.write({"a.csv": "id\n1\n"})
    job = "source: {files: a.csv}\ncolumns:\n  c:\n    sql: %s('{{ env_var('API_TOKEN') }}')\ntarget: t"
    (example,) = edit(job % "lower", job % "upper")["rows"]["examples"]
    assert (example["old"], example["new"]) == ("${API_TOKEN}", "${API_TOKEN}")


def test_a_job_with_a_sealed_value_is_still_judged(site, edit, monkeypatch):
    monkeypatch.setenv("PEPPER", "peppercorn")
    site.write({"a.csv": "id\n1\n"})
    job = "source: {files: a.csv}\ncolumns:\n  c:\n    value: %s{{ env_var('PEPPER') }}\ntarget: t"
    (example,) = edit(job % "a", job % "b")["rows"]["examples"]
    assert (example["old"], example["new"]) == ("a${PEPPER}", "b${PEPPER}")


def test_a_short_value_from_the_environment_is_kept(site, keep, plan, monkeypatch):
    site.write({"a.csv": "n\n1\n20\n30\n"})
    site.job(
        "source: {files: a.csv}\ncolumns: {n: {type: integer, min: \"{{ env_var('FLOOR') }}\"}}\ntarget: t"
    )
    monkeypatch.setenv("FLOOR", "0")
    keep()
    monkeypatch.setenv("FLOOR", "10")
    assert (changed(plan()["j"]), counted(plan()["j"])) == (
        {"columns.n.min": ("0", "10")},
        {"newly_rejected": 1},
    )


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_manifest_with_no_definitions_tells_only_what_it_holds(release, site, loadstone, plan):
    restore(release, site.root)
    shutil.copytree(site.root / "target", site.root / "base")
    site.write({"loadstone.yml": "name: shop\nvars: {after: 1}"})  # As its last run had them.
    assert {job["status"] for job in plan().values()} == {"unknown"}
    assert "no change" not in loadstone("plan --state base").stdout
    site.job("source: {files: in/log.csv}\ntarget: {table: log, mode: overwrite}", "log")
    site.job("source: {files: in/log.csv}\ntarget: more", "more")
    (site.root / "jobs/visits.yml").unlink()
    jobs = plan()
    assert {name: job["status"] for name, job in jobs.items() if job["status"] != "unknown"} == {
        "log": "changed",
        "more": "added",
        "visits": "removed",
    }
    assert changed(jobs["log"]) == {"target.mode": ("append", "overwrite")} and jobs["log"]["rows"] is None
    listed = loadstone("ls -s state:modified --state base")
    assert listed.stdout == loadstone("ls").stdout and "an earlier release" in listed.stderr


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_another_schema_or_checkout_in_such_a_manifest_is_taken_for_no_edit(release, site, plan):
    restore(release, site.root)
    site.write(
        {
            "base/manifest.json": (site.root / "target/manifest.json")
            .read_text()
            .replace("main.", "prod.")
            .replace('"in/', '"/ci/in/')
        }
    )
    assert {job["status"] for job in plan().values()} == {"unknown"}


def _with(key, value):
    def damage(text):
        document = json.loads(text)
        document["jobs"]["orders"]["definition"][key] = value
        return json.dumps(document)

    return damage


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:-20], "it is not JSON"),
        (lambda text: "[]", "it has no `version`"),
        (lambda text: '{"metadata": {"dbt_version": "1.9"}}', "it has no `version`"),
        (lambda text: '{"version": 1}', "`project`: field required"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade Loadstone"),
        (lambda text: text.replace('"tags": []', '"tags": 3'), "tags`"),
        (_with("retries", 3), "in the job orders, unknown key `retries`"),
        (_with("columns", [1]), "in the job orders, `columns`"),
        (_with("target", []), "in the job orders"),
        (_with("schema_file", {"id": {"type": "nope"}}), "unknown type `nope`"),
        (_with("sql_dialect", "nope"), "in the job orders"),
        (_with("schema_file", [1]), "in the job orders"),
        (_with("filter", "id >"), "in the job orders, `filter`"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused(shop, keep, loadstone, damage, words):
    shop.write({"base/manifest.json": damage(keep())})
    for line in ("plan --state base", "run -s state:modified --state base"):
        assert words in loadstone(line, exits=2).stderr
    assert not (shop.root / "warehouse.duckdb").exists()


def test_a_missing_manifest_or_flag_is_named(shop, loadstone):
    assert "there is no manifest.json in nowhere" in loadstone("plan --state nowhere", exits=2).stderr
    assert "--state DIR is required" in loadstone("plan", exits=2).stderr
    assert "pass --state DIR" in loadstone("ls -s state:modified", exits=2).stderr
    assert "did you mean `modified`" in loadstone("ls -s state:modifed", exits=2).stderr
