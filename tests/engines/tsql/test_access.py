"""Each way to sign in can load files, and the documented grants can be run. Nothing here signs in."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from loadstone.engines.tsql import connection, profile
from tests.engines.tsql.server import WITHOUT_BULK_COPY, Fault, parser_errors
from tests.engines.tsql.test_compiled import DIALECTS

SECRET = "a~client-secret-of-ours"
PRINCIPAL = {"tenant_id": "tenant", "client_id": "app", "client_secret": SECRET}
TEXTS = ["it's", 'a "b"\\\nc', "ж😀", "x" * 5000, None]


@pytest.fixture(autouse=True)
def no_identity_library(monkeypatch):
    names = ("ClientSecret", "Environment", "DefaultAzure", "ManagedIdentity")
    library = SimpleNamespace(**{f"{name}Credential": lambda *_, **__: object() for name in names})
    monkeypatch.setattr(profile, "import_driver", lambda module, extra: library)


def loading(site):
    quoted = ('"' + (text or "").replace('"', '""') + '"' if text else "" for text in TEXTS)
    site.write({"a.csv": "n,v\n" + "".join(f"{n},{text}\n" for n, text in enumerate(quoted))})
    site.job("source: {files: a.csv}\ntarget: t")
    return site


@pytest.mark.parametrize("method", WITHOUT_BULK_COPY)
def test_files_load_where_the_driver_has_no_bulk_copy(translated, monkeypatch, method):
    monkeypatch.setattr(connection, "_CHARACTERS_A_STATEMENT", 10)
    site = loading(translated("azuresql", authentication=method))
    assert site.load().loaded == len(TEXTS)
    assert site.rows("t") == list(enumerate(TEXTS))
    assert sum("OPENJSON(N'[[" in sql for sql in site.server.sent) == 3


@pytest.mark.engines
def test_microsofts_grammar_takes_the_insert_of_json(translated):
    site = loading(translated("azuresql", authentication="ActiveDirectoryPassword"))
    site.load()
    (insert,) = (sql for sql in site.server.sent if "OPENJSON(N'[[" in sql)
    assert parser_errors(insert) == ""


@pytest.mark.parametrize("method", ["ServicePrincipal", "environment", "auto"])
def test_a_service_principal_gives_copy_its_credential(translated, monkeypatch, method):
    keys = PRINCIPAL if method == "ServicePrincipal" else {}
    for key in PRINCIPAL.keys() - keys.keys():
        monkeypatch.setenv(f"AZURE_{key.upper()}", PRINCIPAL[key])
    site = loading(translated("synapse", authentication=method, stage_sas_token=None, **keys))
    site.server.faults.append(Fault("COPY", "Incorrect syntax in {sql}"))
    assert "SECRET = '*****'" in site.run().message
    site.load()
    identity = "app@https://login.microsoftonline.com/tenant/oauth2/token"
    assert site.server.starting("COPY")[1].endswith(f"(IDENTITY = '{identity}', SECRET = '{SECRET}'))")
    saved = "".join(path.read_text() for path in (site.root / "target").rglob("*.*") if path.is_file())
    assert SECRET not in saved + str(site.sql("SELECT [message] FROM [_loadstone].[runs]"))


def test_a_copy_that_fails_with_no_credential_says_how_to_give_one(translated):
    site = loading(translated("synapse", authentication="MSI", stage_sas_token=None))
    site.server.faults.append(Fault("COPY", "Not able to validate external location."))
    assert "location. COPY had no credential" in site.run().message


def grants(dialect):
    return re.search(
        r"## Grants.*?```sql\n(.*?)```",
        (Path(__file__).parents[3] / f"docs/engines/{dialect}.md").read_text(),
        re.DOTALL,
    )[1]


def granted_before_they_exist(sql):
    return [
        m[1] for m in re.finditer(r"SCHEMA::(\w+)", sql) if f"CREATE SCHEMA {m[1]}'" not in sql[: m.start()]
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_docs_create_a_schema_before_they_grant_on_it(dialect):
    assert "SCHEMA::_loadstone" in grants(dialect)
    assert granted_before_they_exist(grants(dialect)) == []
    assert granted_before_they_exist("GRANT ALTER ON SCHEMA::a TO b; EXEC('CREATE SCHEMA a')") == ["a"]


@pytest.mark.engines
@pytest.mark.parametrize("dialect", DIALECTS)
def test_microsofts_grammar_takes_the_grants(dialect):
    assert parser_errors(grants(dialect)) == ""
