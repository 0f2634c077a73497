"""A folder of its own for each test, in MinIO, in Azurite or on an SFTP server, behind a relay."""

import uuid
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from loadstone.storage import remote
from tests import servers
from tests.engines.stand_ins import azurite


class Bucket:
    def __init__(self, site, stack, connection, origin, store):
        """`store` is the test's own way in."""
        self.site, self._store, self.folder = site, store, f"t{uuid.uuid4().hex[:8]}"
        self.origin, self.url = origin, origin + self.folder
        port = connection.get("port") or urlsplit(connection["endpoint"]).port
        self.relay = stack.enter_context(servers.Relay(port))
        if "port" in connection:
            self._connection = connection | {"port": self.relay.port}
        else:
            endpoint = connection["endpoint"].replace(str(port), str(self.relay.port))
            self._connection = connection | {"endpoint": endpoint}
        self.connect()

    def connect(self, **keys):
        self.site.connect(vendor=self._connection | keys)

    def job(self, files, source="", rest="columns: {id: integer}\ntarget: t"):
        self.site.job(f"source: {{connection: vendor, files: '{self.url}/{files}', {source}}}\n{rest}")

    def put(self, files):
        for name, content in files.items():
            self._store.put(
                f"{self.folder}/{name}", content if isinstance(content, bytes) else content.encode()
            )

    def names(self):
        keys = (meta["path"] for page in self._store.list(self.folder) for meta in page)
        return sorted(key.removeprefix(f"{self.folder}/") for key in keys)

    def downloads(self):
        return [sent for sent in self.relay.sent if sent.startswith(b"GET") and b"?" not in sent.split()[1]]


@pytest.fixture(scope="session")
def s3_server():
    from obstore.store import S3Store

    with servers.minio() as connection:
        keys = {key: value for key, value in connection.items() if key != "type"}
        yield connection, "s3://drop/", S3Store("drop", config=keys, client_options={"allow_http": True})


@pytest.fixture(scope="session")
def azure_server(tmp_path_factory):
    from azure.storage.blob import BlobServiceClient
    from obstore.store import AzureStore

    with azurite.start(tmp_path_factory.mktemp("azurite")) as (address, key):
        keys = {"account_name": azurite.ACCOUNT, "account_key": key}
        BlobServiceClient(address, keys).create_container("drop")
        keys["endpoint"] = address
        store = AzureStore("drop", config=keys, client_options={"allow_http": True})
        yield {"type": "azure", **keys}, "az://drop/", store


@pytest.fixture(scope="session")
def sftp_server(tmp_path_factory):
    from obstore.store import LocalStore

    with servers.sftp(folder := tmp_path_factory.mktemp("served")) as connection:
        yield connection, "sftp://vendor.example/", LocalStore(folder)


@pytest.fixture
def bucket_on(request, monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0.01, 0.01, 0.01))
    with ExitStack() as stack:
        yield lambda kind, site: Bucket(site, stack, *request.getfixturevalue(f"{kind}_server"))


@pytest.fixture(params=["s3", "azure", "sftp"])
def drop(request, bucket_on, site):
    return bucket_on(request.param, site)


@pytest.fixture
def s3(bucket_on, site):
    return bucket_on("s3", site)
