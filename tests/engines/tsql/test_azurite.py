"""The upload, through Microsoft's storage library, to its emulator. The pool is the stand-in."""

import socket
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from tests.engines.stand_ins import azurite
from tests.engines.tsql.server import Fault

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    with azurite.start(tmp_path_factory.mktemp("azurite")) as started:
        yield started


@pytest.fixture
def container(account):
    from azure.storage.blob import ContainerClient

    address, key = account
    credential = {"account_name": azurite.ACCOUNT, "account_key": key}
    with ContainerClient(address, uuid.uuid4().hex, credential) as client:
        client.create_container()
        yield client


def token(container, permission="rcwdl"):
    from azure.storage.blob import generate_container_sas

    expiry, key = datetime.now(UTC) + timedelta(hours=1), container.credential.account_key
    return generate_container_sas(
        azurite.ACCOUNT, container.container_name, key, permission=permission, expiry=expiry
    )


def project(translated, container, **keys):
    site = translated("synapse", **{"stage_url": f"{container.url}/in"} | keys)
    site.copied = []

    def download(address):
        site.copied += container.list_blob_names(name_starts_with=address.removeprefix(f"{container.url}/"))
        return [container.download_blob(name).readall() for name in site.copied]

    site.server.download = download
    site.write({"a.csv": "name\na\nb\né😀\n"})
    site.job("source: {files: a.csv}\nload_batch_size: 2\ntarget: {table: t}\n")
    return site


@pytest.mark.parametrize("identity", ["Storage Account Key", "Shared Access Signature"])
def test_parts_are_uploaded_copied_and_removed(translated, container, identity):
    secret = container.credential.account_key if "Key" in identity else token(container)
    site = project(
        translated, container, **{"stage_account_key" if "Key" in identity else "stage_sas_token": secret}
    )
    container.upload_blob("in/not_ours.parquet", b"")
    assert site.load().loaded == 3
    assert site.rows("t") == [("a",), ("b",), ("é😀",)]
    assert len(site.copied) == 2
    assert [*container.list_blob_names()] == ["in/not_ours.parquet"]
    assert site.server.starting("COPY")[0].endswith(
        f"CREDENTIAL = (IDENTITY = '{identity}', SECRET = '{secret}'))"
    )


def test_parts_are_removed_when_the_copy_fails(translated, container):
    site = project(translated, container, stage_sas_token=token(container))
    site.server.faults.append(Fault("COPY", "The pool is being scaled."))
    assert "being scaled" in site.run().message
    assert not [*container.list_blob_names()]


@pytest.mark.parametrize(("permission", "what"), [("rl", "cannot upload"), ("rcwl", "cannot remove")])
def test_a_token_that_allows_too_little_is_explained_and_not_shown(translated, container, permission, what):
    secret = token(container, permission)
    result = project(translated, container, stage_sas_token=secret).run()
    assert (result.status, result.loaded) == ("failed", 0)
    assert what in result.message
    assert "create, write and delete" in result.message
    assert secret.partition("sig=")[2] not in result.message


def test_an_upload_that_breaks_off_is_sent_again_whole(translated, container, monkeypatch):
    from azure.core.exceptions import ServiceResponseError

    upload, breaks = type(container).upload_blob, [ServiceResponseError("reset")] * 2

    def faltering(self, name, content, **options):
        if breaks:
            content.read(10)
            raise breaks.pop()
        return upload(self, name, content, **options)

    monkeypatch.setattr(type(container), "upload_blob", faltering)
    assert project(translated, container, stage_sas_token=token(container)).load().loaded == 3
    assert not breaks


def test_storage_that_does_not_answer_fails_the_job(translated, container):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/{azurite.ACCOUNT}/c"
        result = project(translated, container, stage_url=address, stage_sas_token=token(container)).run()
    assert result.message.startswith(f"cannot upload to {address}")
