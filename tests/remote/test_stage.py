"""Parquet that the warehouse reads in place. MinIO lists it, and the engine has a copy in a folder."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal
from unittest.mock import patch

import pyarrow as pa
import pytest
from pyarrow import parquet

from loadstone.storage.remote import RemoteFiles
from tests.engines.tsql.conftest import translated  # noqa: F401

pytestmark = pytest.mark.engines

REST = "columns: {id: {type: integer, max: 5}}\ntarget: t"
VALUES = {
    "price": Decimal("12345678901234567890.12"),
    "ratio": 0.30000000000000004,
    "note": " é ",
    "day": date(2026, 1, 31),
    "at": datetime(2026, 1, 31, 10, 0, 0, 123456),
    "zoned": datetime(2026, 1, 31, 10, tzinfo=UTC),
    "is_paid": True,
}


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


class Lake:
    def __init__(self, bucket, folder, stage):
        self.bucket, self.site, self.folder, self.stage = bucket, bucket.site, folder, stage

    def put(self, files):
        self.bucket.put({f"in/{name}": content for name, content in files.items()})
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)

    def job(self, rest=REST, source=""):
        self.bucket.job("in/**/*.parquet", f"stage: '{self.stage}', {source}", rest)


@pytest.fixture
def lake(anywhere, bucket_on, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    # The emulator of Snowflake takes a stage's path for a local one.
    stage = str(folder) if anywhere.engine == "spark" else f"raw.lake{folder}"
    with patch.object(RemoteFiles, "fetch", side_effect=AssertionError("a file was downloaded")):
        yield Lake(bucket_on("s3", anywhere), folder, stage)


@pytest.mark.only_on("spark", "fakesnow")
def test_each_file_is_read_once_where_it_is(lake):
    rows = {name: [value, None] for name, value in VALUES.items()}
    files = {
        "shop=a/part 1+,{x}.parquet": as_parquet(id=[1, 9], **rows),
        "shop=b/part 1+%20é.parquet": as_parquet(id=[2, 3], **rows),
        "shop=e/part 1+%20é.parquet": as_parquet(id=[8, 0], **rows),
        "shop=c/more/0.parquet": as_parquet(note=["other"], ID=["4"]),
    }
    lake.put(files)
    lake.job(source="hive_partitions: true")
    lake.site.load()
    assert lake.site.rows("t", "id", "shop", "note") == [
        (0, "e", None),
        (1, "a", " é "),
        (2, "b", " é "),
        (3, "b", None),
        (4, "c", "other"),
    ]
    assert lake.site.rows("t", "id", *VALUES)[1] == (1, *VALUES.values())
    assert lake.site.rejects() == [
        (f"{lake.bucket.url}/in/{[*files][at]}", row, "id:range") for at, row in ((0, 2), (2, 1))
    ]
    lake.put({"shop=d/0.parquet": as_parquet(id=[5])})
    assert lake.site.load().loaded == 1
    assert lake.site.load().status == "up_to_date"
    assert len([*lake.folder.rglob("*.parquet")]) == len(lake.bucket.names()) == 5


@pytest.mark.only_on("spark", "fakesnow")
def test_nested_values_and_a_stage_that_holds_other_files(lake):
    lake.put({"a.parquet": as_parquet(id=[1, 9], doc=[{"a": [1, None], "b": None, "c d": "x"}, {"b": True}])})
    lake.job()
    lake.site.load()
    assert lake.site.rows("t", "doc") == [({"a": [1, None], "b": None, "c d": "x"},)]
    lake.put({"b.parquet": as_parquet(id=[2])})
    (lake.folder / "b.parquet").write_bytes(as_parquet(id=[2, 3]))
    assert "the files hold 1 rows, but the warehouse read 2" in lake.site.run().message


@pytest.mark.only_on("fakesnow")
@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"id\n1\n", "no whole Parquet file"),
        (as_parquet(id=[1], at=pa.array([1], pa.timestamp("ns"))), "column `at` is of a type"),
        (as_parquet(id=[1], doc=[{"ratio": 0.1}]), "column `doc` is of a type"),
    ],
    ids=["csv", "nanoseconds", "nested double"],
)
def test_what_cannot_be_read_exactly_fails(lake, content, says):
    lake.put({"a.parquet": content})
    lake.job()
    assert says in lake.site.run().message


def test_synapse_copies_each_file_and_gives_no_row_number(translated, bucket_on, tmp_path):  # noqa: F811
    site = translated("synapse")
    lake = Lake(
        bucket_on("s3", site), tmp_path / "lake", f"https://lake.blob.core.windows.net{tmp_path}/lake"
    )
    lake.put(
        {"a.parquet": as_parquet(id=[1, 9], note=["a", "b"]), "b.parquet": as_parquet(note=["c"], id=[2])}
    )
    lake.job()
    site.load()
    assert site.rows("t", "id", "note") == [(1, "a"), (2, "c")]
    assert site.rejects() == [(f"{lake.bucket.url}/in/a.parquet", None, "id:range")]
    assert not any("CREDENTIAL" in sql for sql in site.server.sent)
    lake.job(REST.replace("5", "9"))
    assert "no line" in " ".join(site.replay().warnings)
    assert len(site.rows("t")) == 2


def test_an_engine_with_no_stages_downloads_the_files(s3):
    s3.put({"a.parquet": as_parquet(id=[1])})
    s3.job("*.parquet", "stage: raw.lake")
    assert s3.site.load().loaded == 1
