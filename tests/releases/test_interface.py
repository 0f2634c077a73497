"""Today's product offers all that each release did. It may offer more."""

from pathlib import Path

import pytest

from tests.releases.interface import PACKAGE, offered, subjects, texts_in


@pytest.mark.usefixtures("loadstone")
def test_every_flag_key_and_name_is_still_offered(release):
    today = set(offered())
    today |= subjects(today) | {f"profile {text}" for text in texts_in(PACKAGE.rglob("*.py"))}
    recorded = (release / "interface.txt").read_text("utf-8").splitlines()
    assert [line for line in recorded if line not in today] == []


@pytest.mark.usefixtures("release")
def test_a_profile_and_every_project_key_still_work(loadstone):
    keys = (
        "profile: ours\ndialect: postgres\ntarget_path: out\nsources: {drop: in}\ndefaults: {tags: [all]}\n"
    )
    Path("loadstone.yml").write_text(f"name: shop\nvars: {{after: 0}}\n{keys}")
    outputs = "{dev: {type: duckdb}, prod: {type: duckdb, path: prod.duckdb, schema: raw, threads: 2}}"
    Path("profiles.yml").write_text(f"ours: {{target: prod, outputs: {outputs}}}\n")
    assert loadstone("run --json --select tag:all,log")["results"][0]["loaded"] == 1
    assert loadstone("rejects log --json")["table"] == "raw.log_rejects"
    assert Path("prod.duckdb").exists()
    assert Path("out/run_results.json").exists()
