import os

import pytest

from loadstone.core.errors import JobError
from loadstone.model.job import SourceConfig
from loadstone.storage.discover import Found, find_files
from loadstone.storage.files import Storage
from tests.permissions import close_folder

FILES = "day9.csv day10.CSV .hidden.csv ~$lock.csv notes.md a[1].csv a1.csv in[x]/b.csv in[x]/deep/c.json.gz"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "project [*]"
    for name in (*FILES.split(), "../outside.csv"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("patterns", "files"),
    [
        (["*.csv"], "a1.csv a[1].csv day9.csv day10.CSV"),
        (["a[1].csv"], "a[1].csv"),
        (["a[0-9].csv"], "a1.csv"),
        (["day*", "./day9.csv"], "day9.csv day10.CSV"),
        (["in[x]/*.csv"], "in[x]/b.csv"),
        (["**/*.json.gz"], "in[x]/deep/c.json.gz"),
        (["in[x]"], "in[x]/b.csv in[x]/deep/c.json.gz"),
        (["../*/day9.csv"], "day9.csv"),
        (["*/deep/../*.csv"], "in[x]/b.csv"),
        (["../*.csv"], "../outside.csv"),
        (["notes.md", ".hidden.csv"], ".hidden.csv notes.md"),
    ],
)
def test_paths_folders_and_globs(root, patterns, files):
    assert find_files(root, patterns) == Found(tuple(files.split()), (), ())


def test_an_absolute_glob_gives_relative_paths(root):
    assert find_files(root, [f"{root}/day9*"]).files == ("day9.csv",)


def test_an_empty_glob_differs_from_a_missing_file(root):
    assert find_files(root, ["no/*.csv", "gone.csv"]) == Found((), ("no/*.csv",), ("gone.csv",))


def link(root, **links):
    for name, target in links.items():
        (root / name.replace("__", "/").replace("_", ".")).symlink_to(target)


@pytest.fixture
def drop(tmp_path):
    for name in ("data/2026/a.csv", "data/b.csv", "store/c.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize("patterns", [["data"], ["data/**/*.csv"], ["data/**"], ["data/0/a.csv", "data"]])
def test_a_file_has_one_name_which_has_no_link_if_it_can(drop, patterns):
    link(drop, data__0="2026", data__loop=".", data__2026__up="..", data__a_csv="b.csv", data__far="../store")
    (drop / "data/hard.csv").hardlink_to(drop / "data/b.csv")
    assert find_files(drop, patterns) == Found(("data/2026/a.csv", "data/b.csv", "data/far/c.csv"), (), ())


def test_folders_that_all_link_to_each_other_are_searched_once(tmp_path):
    for number in range(20):
        (tmp_path / str(number)).mkdir()
        (tmp_path / f"{number}/a.csv").touch()
        link(tmp_path / str(number), **{f"to{other}": f"../{other}" for other in range(20)})
    assert find_files(tmp_path, ["**/**/*.csv"]).files == tuple(f"{number}/a.csv" for number in range(20))


def test_two_dots_after_a_link_lead_where_the_system_goes(drop):
    link(drop, year="data/2026")
    assert find_files(drop, ["year/../*.csv"]).files == ("data/b.csv",)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("data/x.csv", "data"),
        ("data/x.csv", "data/*.csv"),
        ("data/x.csv", "data/x.csv"),
        ("data/old", "data"),
        ("data/old", "data/*/a.csv"),
        ("data/old", "data/**/*.csv"),
        ("data/old", "data/old/deep/*.csv"),
        ("data/old", "*/old/a.csv"),
    ],
)
@pytest.mark.parametrize("is_loop", [False, True])
def test_a_broken_link_that_could_match_fails(drop, name, pattern, is_loop):
    (drop / name).symlink_to(drop / name if is_loop else "gone")
    with pytest.raises(JobError, match=rf"cannot read {name} \(a link to [^,]*, which [^,]*\)\. "):
        find_files(drop, [pattern])


def test_a_broken_link_that_could_not_match_is_passed_over(drop):
    link(drop, data__old="gone", data__x_json="gone", data___x_csv="gone")
    assert find_files(drop, ["data/*.csv", "data/20*/*.csv"]).files == ("data/2026/a.csv", "data/b.csv")


@pytest.mark.parametrize("pattern", ["data", "data/*/*.csv", "data/2026/*.csv", "**/a.csv"])
@pytest.mark.parametrize("keeps", ["", "r", "x"])
def test_a_closed_folder_fails(drop, monkeypatch, pattern, keeps):
    close_folder(monkeypatch, drop / "data/2026", keeps)
    with pytest.raises(JobError, match=r"cannot read data/2026 \(Permission denied\)\. "):
        find_files(drop, [pattern])


def test_a_closed_folder_matters_only_on_the_way(drop, monkeypatch):
    close_folder(monkeypatch, drop / "data", "")
    assert find_files(drop, ["store", "s*/*.csv"]).files == ("store/c.csv",)
    for pattern in ("data/b.csv", "data/2026/*.csv"):
        with pytest.raises(JobError, match=r"cannot read data \("):
            find_files(drop, [pattern])


@pytest.mark.parametrize("pattern", ["data", "data/*.csv", "data/pipe.csv"])
def test_a_pipe_is_neither_opened_nor_passed_over(drop, pattern):
    os.mkfifo(drop / "data/pipe.csv")
    with pytest.raises(JobError, match=r"data/pipe\.csv \(a pipe"):
        find_files(drop, [pattern])


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://bucket/*.csv", "s3://bucket/*.csv"),
        ("sftp://me:hunter2@localhost/a.csv", "sftp://*****@localhost/a.csv"),
        ("sftp://me:p@s/hunter2@localhost/a.csv", "sftp://*****@localhost/a.csv"),
        ("https://localhost/a.csv?sig=hunter2", "https://localhost/a.csv?*****"),
        ("https://localhost/a.csv?user=a@b&sig=hunter2", "https://*****"),
        ("https://me:hunter2?@localhost/a.csv", "https://*****"),
    ],
)
def test_a_url_fails_without_its_credentials(drop, url, shown):
    with pytest.raises(JobError) as caught:
        Storage(drop).find(["data", *SourceConfig(files=[url]).files])
    assert str(caught.value).startswith(f"{shown} is a URL")


def test_a_run_s_own_output_is_found_only_by_name(drop):
    (drop / "target").mkdir()
    for name in ("target/run_results.json", "target/mine.json"):
        (drop / name).touch()
    assert find_files(drop, ["**/*.json"]).files == ("target/mine.json",)
    assert find_files(drop, ["target/run*.json"]).files == ("target/run_results.json",)
