"""Files in MinIO, in Azurite and on an SFTP server load as local ones do."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from unittest.mock import patch

import pytest

from loadstone.storage.remote import RemoteFiles
from tests import servers
from tests.harness import Site

pytestmark = pytest.mark.engines

TREE = [
    "a.csv",
    "B.CSV",
    "note.md",
    ".hidden.csv",
    "a b+%20é#[1].csv",
    "x/c.csv",
    "x/y/d.csv",
    "x/.git/e.csv",
    "z/f.csv",
]
LARGE = "id,pad\n" + "".join(f"{n},{random.Random(n).getrandbits(400):x}\n" for n in range(100_000))


def test_each_file_loads_once_and_a_reject_has_its_url_and_line(drop):
    drop.put({"day_1.csv": "id\n1\nx\n2\n", "other.csv": "id\n9\n"})
    drop.job("day_?.csv")
    assert drop.site.load().loaded == 2
    assert drop.site.load().status == "up_to_date"
    drop.put({"day_2.csv": "id\n3\n"})
    assert drop.site.load().loaded == 1
    assert drop.site.rejects() == [(f"{drop.url}/day_1.csv", 3, "id:type")]
    assert not [path for path in drop.site.root.glob("target/tmp/**/*") if path.is_file()]
    kept = (path for path in drop.site.root.rglob("*") if path.is_file() and path.name != "profiles.yml")
    assert not [path for path in kept if b"dummy" in path.read_bytes()]


def test_globs_and_folders_find_what_they_find_on_disk(drop, tmp_path):
    from loadstone.project.options import ProjectOptions
    from loadstone.storage.files import Storage

    drop.put(files := dict.fromkeys(TREE, "id\n1\n"))
    Site(tmp_path / "local").write({f"in/{name}": text for name, text in files.items()})
    storage = Storage(tmp_path / "local/in", lambda: ProjectOptions(drop.site.root).connection("vendor"))
    for pattern in (
        "*.csv",
        "**/*.csv",
        "*/*.csv",
        "x",
        "x/",
        "x/**",
        "**/y/*",
        "?/y/d.csv",
        "[ab].csv",
        TREE[4],
        "q/*",
        "q",
    ):
        here, there = storage.find([pattern]), storage.find([f"{drop.url}/{pattern}"])
        assert [name.removeprefix(f"{drop.url}/") for name in there.files] == [*here.files], pattern
        assert (len(there.missing), len(there.unmatched)) == (len(here.missing), len(here.unmatched)), pattern
    assert storage.path(f"{drop.url}/{TREE[4]}").read_text() == "id\n1\n"
    storage.close()


def test_a_file_that_is_sent_again_is_judged_by_its_content(drop):
    drop.put({"a.csv": "id\n1\n"})
    drop.job("*.csv")
    drop.site.load()
    time.sleep(1.1)
    drop.put({"a.csv": "id\n1\n"})
    assert drop.site.load().status == "up_to_date"
    drop.put({"a.csv": "id\n2\n"})
    if drop.origin.startswith("sftp"):  # It has only whole seconds to tell by.
        drop.put({"a.csv": "id\n22\n"})
    assert "changed after it was loaded" in drop.site.run().message


def test_control_files_paths_archive_refresh_replay_and_undo(drop):
    source = (
        f"archive: {drop.folder}/done, hive_partitions: true, control: "
        f"{{suffix: .ctl, pattern: '(?P<rows>.+)'}}"
    )
    rest = "columns: {id: {type: integer, max: %d}}\ntarget: {table: t, provenance: true}"
    drop.job("in/**/*", source, rest % 5)
    drop.put({"in/day=mon/a.csv": "id\n1\n7\n"})
    assert "waits for its control file" in drop.site.load().warnings[0]
    drop.put({"in/day=mon/a.ctl": "2"})
    assert drop.site.load().warnings == []
    kept = f"done/j/{drop.site.last_run_id()}/{drop.folder}/in/day=mon"
    assert drop.names() == [f"{kept}/a.csv", f"{kept}/a.ctl"]
    drop.job("in/**/*", source, rest % 9)
    assert drop.site.replay().loaded == 1
    assert drop.site.load(full_refresh=True).loaded == 2
    drop.put({"in/day=mon/a.csv": "id\n3\n", "in/day=mon/a.ctl": "1"})
    drop.site.load()
    assert drop.site.rows("t", "id", "day", "_file") == [
        (n, "mon", f"{drop.url}/in/day=mon/a.csv") for n in (1, 3, 7)
    ]
    assert drop.site.undo().deleted == 1
    assert len([name for name in drop.names() if name.startswith("done/j/undone/")]) == 2


def test_a_move_that_was_cut_off_is_finished_and_loads_nothing_twice(drop):
    drop.put({"in/a.csv": "id\n1\n"})
    drop.job("in", f"archive: '{drop.url}/done'")
    with patch.object(RemoteFiles, "move", side_effect=OSError(None, "it broke")):
        assert "cannot be moved" in drop.site.load().warnings[0]
    assert "finished moving" in drop.site.load().warnings[0]
    assert (drop.site.rows("t"), [name[:5] for name in drop.names()]) == ([(1,)], ["done/"])


def test_a_file_that_changes_after_it_was_listed_fails(drop):
    drop.put({"a.csv": "id\n1\n"})
    drop.job("*.csv")
    download = RemoteFiles._download

    def late(*arguments, **more):
        drop.put({"a.csv": "id\n22\n"})
        download(*arguments, **more)

    with patch.object(RemoteFiles, "_download", late):
        assert "changed while it was being read" in drop.site.run().message
    drop.site.load()
    assert drop.site.rows("t") == [(22,)]


def test_a_download_goes_on_after_its_connection_breaks(drop):
    drop.put({"a.csv": LARGE})
    drop.job("a.csv")
    cuts = []
    drop.relay.cuts = lambda sent, received: received > 9_000_000 and not cuts and not cuts.append(1)
    assert drop.site.load().loaded == 100_000
    assert cuts
    assert [row[0] for row in drop.site.rows("t", "id")] == [*range(100_000)]


def test_a_download_that_never_ends_loads_nothing_and_loses_nothing(drop):
    drop.put({"a.csv": "id\n1\n", "b.csv": LARGE})
    drop.job("*.csv", "partial_load: true")
    drop.relay.cuts = lambda sent, received: received > 20_000
    assert f"cannot read {drop.url}/" in drop.site.run().message
    assert drop.site.types("t") is None
    drop.relay.cuts = lambda sent, received: False
    assert drop.site.load().loaded == 100_001


def test_a_refused_listing_fails_without_the_secret(drop):
    drop.job("*.csv")
    key = {"s3": "secret_access_key", "az": "account_key", "sf": "password"}[drop.origin[:2]]
    drop.connect(**{key: "bWlzdGFrZW4td29yZA=="})
    message = drop.site.run().message
    assert f"cannot list {drop.url} through the connection `vendor`" in message
    assert "bWlzdGFr" not in message


def test_a_long_listing_is_paged_and_whole_and_a_rerun_downloads_nothing(s3):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(s3.put, ({f"{n}.csv": f"id\n{n}\n"} for n in range(1_100))))
    s3.job("*.csv", rest="columns: {id: integer}\ntarget: {table: t, mode: overwrite}")
    assert s3.site.load().loaded == 1_100
    s3.relay.sent.clear()
    assert s3.site.load().status == "up_to_date"
    assert (len(s3.relay.sent), s3.downloads()) == (2, [])
    s3.relay.cuts = lambda sent, received: b"continuation-token" in sent
    assert "cannot list" in s3.site.run().message
    assert len(s3.site.rows("t")) == 1_100


def test_downloads_keep_within_their_room(s3):
    s3.put({f"{n}.csv": LARGE[:600_000].rpartition("\n")[0] for n in range(3)})
    s3.connect(max_download_mb=1)
    s3.job("*.csv", rest="target: {table: t, mode: overwrite}")
    assert "needs 1.8 MB of downloads at once, and may have 1.0 MB" in s3.site.run().message
    assert s3.downloads() == []
    s3.job("*.csv")
    results = [s3.site.load() for _ in range(4)]
    assert [len(result.files) for result in results] == [1, 1, 1, 0]
    assert "must wait for the next run" in results[0].warnings[0]


def test_compile_needs_no_connection_once_there_is_a_schema_file(s3):
    s3.put({"a.csv": "id,name\n1,Al\n"})
    s3.job("*.csv")
    before = s3.site.compile()
    assert s3.site.command("infer", "j").returncode == 0
    s3.site.connect()
    assert s3.site.compile() == before


def test_load_profile_and_validate_take_a_url(s3):
    s3.put({"people.csv": "id\n1\nx\n"})
    s3.site.write({"people.json": '[{"tableName": "people", "columnName": "id", "physicalDataType": "INT"}]'})
    url, flags = f"{s3.url}/*.csv", ("--connection", "vendor", "--json")
    loaded = json.loads(s3.site.command("load", url, "--into", "p", *flags).stdout)
    assert loaded["results"][0]["loaded"] == 2
    assert f"{s3.url}/people.csv" in s3.site.command("profile", url, *flags).stdout
    done = s3.site.command("validate", url, "--metadata", "people.json", *flags)
    assert (done.returncode, f"{s3.url}/people.csv" in done.stdout) == (1, True), done.stderr


def test_a_folder_that_a_console_made_is_no_file(s3):
    s3.put({"in/a.csv": "id\n1\n"})
    s3.job("**")
    listed = import_module("obstore").list

    def with_markers(*arguments, **options):
        """As the client shows the key `in/`, which it cannot write."""
        for page in listed(*arguments, **options):
            yield [*page, page[0] | {"path": f"{s3.folder}/in", "size": 0}]

    with patch("obstore.list", with_markers):
        assert [file.file for file in s3.site.load().files] == [f"{s3.url}/in/a.csv"]


def test_abfss_names_the_same_container(bucket_on, site):
    drop = bucket_on("azure", site)
    drop.put({"a.csv": "id\n1\n"})
    drop.url = f"abfss://drop@emulated.dfs.core.windows.net/{drop.folder}"
    drop.job("*.csv")
    assert site.load().files[0].file == f"{drop.url}/a.csv"


def test_a_host_key_must_be_known(bucket_on, site, sftp_server):
    import asyncssh

    drop, real = bucket_on("sftp", site), sftp_server[0]["host_key"]
    other = asyncssh.generate_private_key("ecdsa-sha2-nistp256").export_public_key().decode()
    drop.put({"a.csv": "id\n1\n"})
    drop.job("a.csv")
    drop.connect(host_key=other)
    assert "It may be another server" in site.run().message
    drop.connect(host_key=None, known_hosts_path="hosts")
    shown = site.run().message.partition("is not known. It shows ")[2].partition(": ")[0]
    for key, status in ((other, "failed"), (real, "success")):
        site.write({"hosts": f"[127.0.0.1]:{drop.relay.port} {key}\n"})
        assert site.run().status == status
    drop.connect(host_key=shown)
    assert site.run().status == "up_to_date"


def test_sftp_signs_in_with_a_key(site, tmp_path_factory):
    import asyncssh

    key, folder = asyncssh.generate_private_key("ssh-ed25519"), tmp_path_factory.mktemp("keyed")
    (folder / "a.csv").write_text("id\n1\n")
    site.write({"id": key.export_private_key()})
    with servers.sftp(folder, key.export_public_key().decode()) as connection:
        site.connect(vendor=connection | {"password": None, "private_key_path": "id"})
        site.job("source: {connection: vendor, files: 'sftp://host/~/*.csv'}\ntarget: t")
        assert site.load().loaded == 1


@pytest.mark.parametrize(
    ("url", "keys"),
    [
        ("s3://b/a.csv", {"type": "s3", "access_key_id": "only-half"}),
        ("az://b/a.csv", {"type": "azure", "account_name": "a", "client_id": "only-half"}),
        ("gs://b/a.csv", {"type": "gcs"}),
    ],
)
def test_no_client_is_built_without_credentials(site, url, keys):
    site.connect(vendor=keys)
    site.job(f"source: {{connection: vendor, files: '{url}'}}\ntarget: t")
    with patch("obstore.store", None):  # Whatever the product does, it can reach nothing.
        assert "it has no credentials" in site.run().message


def test_files_that_are_sent_again_need_not_fit_together(s3):
    files = {f"{n}.csv": LARGE[:600_000].rpartition("\n")[0] for n in range(3)}
    s3.connect(max_download_mb=1)
    s3.job("*.csv")
    for name, text in files.items():
        s3.put({name: text})
        s3.site.load()
    time.sleep(1)  # A store's times are in seconds.
    s3.put(files | {"3.csv": files["0.csv"]})
    assert len(s3.site.load().files) == 1
    assert s3.site.load().status == "up_to_date"


def test_a_twin_under_another_name_is_a_delivery(drop):
    drop.put({"a.csv": "id\n1\n", "b.csv": "id\n1\n"})
    for name in ("a.csv", "b.csv"):
        drop.job(name)
        assert drop.site.load().loaded == 1


def test_a_file_that_a_server_renames_is_not_loaded_again(bucket_on, site, sftp_server):
    (drop := bucket_on("sftp", site)).put({"a.csv": "id\n1\n"})
    drop.job("*.csv")
    site.load()
    sftp_server[2].rename(f"{drop.folder}/a.csv", f"{drop.folder}/b.csv")
    assert site.load().loaded == 0


def test_a_glob_from_the_login_folder_leaves_its_archive_alone(bucket_on, site):
    (drop := bucket_on("sftp", site)).put({"a.csv": "id\n1\n"})
    drop.url = f"{drop.origin}~/{drop.folder}"
    drop.job("**/*.csv", f"archive: {drop.folder}/done")
    assert [site.load().loaded for _ in range(2)] == [1, 0]
    drop.job("**/*.csv", f"archive: '{drop.origin}done'")
    assert "must all start at `~`" in site.command("run").stderr


def test_a_dry_run_needs_no_scratch_folder(s3):
    s3.put({"a.csv": "id\n1\n"})
    s3.job("*.csv")
    assert s3.site.command("run", "--dry-run").returncode == 0


def test_debug_tries_the_connections(s3):
    s3.job("*.csv")
    assert "passed   connection vendor" in s3.site.command("debug").stdout
    s3.connect(secret_access_key="another")
    assert "connection vendor: cannot list" in s3.site.command("debug").stderr


@pytest.mark.parametrize(
    ("keys", "files", "says"),
    [
        (
            {"endpoint": "127.0.0.1:9"},
            "a.csv",
            "`endpoint` in profiles.yml cannot be used: it must be an address",
        ),
        ({"access_key_id": "a\nb"}, "a.csv", "it must be one line"),
        ({"region": "eu west"}, "a.csv", "`region`"),
        ({}, "../a.csv", "has `.` or `..` for a folder"),
    ],
)
def test_what_no_request_can_hold_is_refused(s3, keys, files, says):
    s3.connect(**keys)
    s3.job(files)
    assert says in s3.site.run().message
    assert s3.relay.sent == []


def test_new_takes_urls(s3):
    s3.put({"day_2026-01.csv": "day\n31.01.2026\n"})
    assert s3.site.command("new", "j", f"{s3.url}/day_2026-01.csv", "--connection", "vendor").returncode == 0
    assert len(s3.downloads()) == 1
    s3.put({"day_2026-02.csv": "day\n01.02.2026\n"})
    s3.site.load()
    assert [day.month for (day,) in s3.site.rows("j")] == [1, 2]
