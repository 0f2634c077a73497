from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from loadstone.core.datatypes import parse_type
from loadstone.engines import base as connecting
from loadstone.engines.tsql import blob_stage
from loadstone.engines.tsql import connection as mssql
from tests.engines.tsql.server import Server, parser_errors
from tests.harness import Site

STAGE = "https://lake.dfs.core.windows.net/staging"
OUTPUT = {"server": "127.0.0.1", "database": "dw", "user": "loader", "password": "a-password-of-ours"}
TOKEN = "sv=2024-01-01&sig=a-signature-of-ours"


class Container(dict):
    """Blobs in memory, with as much of the storage library's API as the stage calls."""

    def upload_blob(self, name, content, **options):
        self[name] = content.read()

    def delete_blob(self, name):
        self.pop(name, None)

    def download(self, address):
        folder = address.partition("/staging/")[2]
        return [content for name, content in self.items() if name.startswith(f"{folder}/")]


class TranslatedSite(Site):
    def insert(self, table, columns, rows):
        """With plain casts: outside a plan a conversion is one long expression, which DuckDB binds slowly."""
        with self.session() as session:
            sql = session.dialect.sql
            target = f"{sql.table(self._name(session, table))} ({', '.join(map(sql.name, columns))})"
            types = [sql.type_name(parse_type(spelling)) for spelling in columns.values()]
            for row in rows:
                texts = ("NULL" if value is None else sql.quote(str(value)) for value in row)
                values = (f"CAST({text} AS {name})" for text, name in zip(texts, types, strict=True))
                session.connection.execute(f"INSERT INTO {target} SELECT {', '.join(values)}")


@pytest.fixture
def translated(tmp_path, monkeypatch, request):
    """Makes a project whose driver is the stand-in, and whose storage is in memory unless one is given.

    The translation takes much that T-SQL does not. So among the engine tests, all that was sent is parsed.
    """
    servers = []

    def make(engine, stage=STAGE, **keys):
        container = Container()
        server = Server(engine == "synapse", container.download)
        servers.append(server)
        monkeypatch.setattr(connecting, "PAUSES", (0, 0, 0))
        monkeypatch.setattr(mssql, "import_driver", lambda module, extra: server)
        if "stage_url" not in keys:
            keys = {"stage_url": f"{stage}/in", "stage_sas_token": f"?{TOKEN}"} | keys
            client = SimpleNamespace(from_container_url=lambda *_, **__: nullcontext(container))
            errors = dict.fromkeys(("AzureError", "ResourceNotFoundError"), LookupError)
            library = SimpleNamespace(ContainerClient=client, **errors)
            monkeypatch.setattr(blob_stage, "import_driver", lambda module, extra: library)
        site = TranslatedSite(tmp_path / engine, {"type": engine} | OUTPUT | keys)
        site.server, site.container = server, container
        return site

    yield make
    if request.node.get_closest_marker("engines"):
        sent = {sql: None for server in servers for sql in server.sent if not sql.startswith("INSERT BULK")}
        assert parser_errors("".join(f"{sql};\nGO\n" for sql in sent)) == ""


@pytest.fixture(params=["synapse", "azuresql"])
def tsql(request, translated):
    return translated(request.param)


@pytest.fixture
def synapse(translated):
    return translated("synapse")
