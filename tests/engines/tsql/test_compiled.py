"""Each compiled statement, against Microsoft's parser and our lists of what the engines lack."""

import re

import pytest

from loadstone.engines.registry import get_dialect
from tests.conformance.test_keywords import keywords
from tests.engines.tsql.server import parser_errors
from tests.engines.tsql.translation import TOKEN
from tests.sql.golden.cases import SCRIPTS, compiled, files

DIALECTS = ("synapse", "azuresql")
# Words that stand before a bracket and call nothing.
SYNTAX = """
    AND APPLY AS BINARY DATETIME2 DATETIMEOFFSET DECIMAL ELSE EXISTS FROM HASH IN INDEX INSERT JOIN NOT
    NUMERIC NVARCHAR ON OR OVER SELECT THEN TIME USING VALUES VARBINARY VARCHAR WHEN WHERE WITH
"""
# Each ban, on SQL with its literals and names emptied, and a statement that breaks it.
BANS = {
    r"(TABLE|SCHEMA) IF (NOT )?EXISTS": "DROP TABLE IF EXISTS [t]",
    r"IS (NOT )?DISTINCT FROM": "SELECT 1 WHERE [a] IS DISTINCT FROM [b]",
    r"\b(TRUE|FALSE|ILIKE|LIMIT|NULLS)\b|\|\|": "SELECT [a] || [b]",
    r"\(\s*WITH\b": "SELECT * FROM (WITH q AS (SELECT 1 AS a) SELECT a FROM q) AS x",
    r"(DELETE FROM|UPDATE) \S+ AS\b": "DELETE FROM [t] AS target",
    r"COLLATE \w+\s+COLLATE": "SELECT [a] COLLATE DATABASE_DEFAULT COLLATE Latin1_General_100_BIN2",
    r"AS N?VARCHAR\)": "SELECT CAST([a] AS NVARCHAR)",
    r"(?<!COPY INTO \[\]\nFROM )(?<!FILE_TYPE = )(?<!COMPRESSION = )(?<![N'])''": "SELECT 'é'",
    r"\b(SECRET|CREDENTIAL)\b": "COPY INTO [t] FROM N'x' WITH (CREDENTIAL = (SECRET = N'x'))",
    r"BEGIN TRANSACTION((?!COMMIT).)*\b(CREATE|ALTER|DROP|TRUNCATE)\b": "BEGIN TRANSACTION; DROP [t]",
    # A pool refuses one on a distribution column, and anywhere it keeps its column from being dropped.
    r"\bDEFAULT\b": "CREATE TABLE [t] ([k] NVARCHAR(9) NULL CONSTRAINT [c] DEFAULT NULL)",
}
OWN_BANS = {
    "synapse": {
        r"VALUES\s*\([^;]*\),\s*\(": "INSERT INTO [t] VALUES (1), (2)",
        r"\b(OFFSET|OUTPUT|ESCAPE|FOR JSON|FOR XML|NOCOUNT|ROWCOUNT)\b": "DELETE FROM [t] OUTPUT deleted.*",
        r"(^|;)\s*WITH\b[^;]*\b(INSERT|UPDATE|DELETE|MERGE)\b": "WITH q AS (SELECT 1 AS a) DELETE FROM [t]",
        r"\b(UPDLOCK|HOLDLOCK)\b|,\s*INDEX\b": "CREATE TABLE [t] ([a] INT, INDEX i CLUSTERED ([a]))",
        r"CREATE TABLE(?![^;]*DISTRIBUTION)": "CREATE TABLE [t] AS SELECT 1 AS a",
        r"\(MAX\)[^;]*COLUMNSTORE": "CREATE TABLE [t] ([a] NVARCHAR(MAX)) WITH (CLUSTERED COLUMNSTORE INDEX)",
    },
    "azuresql": {
        r"\b(DISTRIBUTION|COPY INTO)\b": "COPY INTO [t] FROM N'x'",
        r"INSERT INTO[^;]*\nSELECT[^;\n]*\nWHERE NOT EXISTS(?![^;]*UPDLOCK, HOLDLOCK)": (
            "INSERT INTO [t]\nSELECT 1\nWHERE NOT EXISTS (SELECT 1 FROM [t])"
        ),
        r"CREATE TABLE \S+\s+AS\b": "CREATE TABLE [t] AS SELECT 1 AS a",
    },
}


def emptied(sql):
    def empty(match):
        token = match[0]
        if token.startswith("--"):
            return ""
        return "[]" if token[0] == "[" else f"{token.partition(chr(39))[0]}''" if token[-1] == "'" else token

    return TOKEN.sub(empty, sql)


def broken_bans(sql, dialect):
    return [ban for ban in BANS | OWN_BANS[dialect] if re.search(ban, emptied(sql), re.DOTALL)]


def unknown_functions(sql, dialect):
    called = {word.upper() for word in re.findall(r"\b(\w+)\(", emptied(sql))}
    return called - get_dialect(dialect).transpiler.known_functions - set(SYNTAX.split())


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", SCRIPTS)
def test_only_what_the_engine_has_is_used(name, dialect):
    sql = compiled(name, dialect)
    assert broken_bans(sql, dialect) == []
    assert unknown_functions(sql, dialect) == set()


@pytest.mark.engines
@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", SCRIPTS)
def test_microsofts_grammar_takes_it(name, dialect):
    assert parser_errors(compiled(name, dialect)) == ""


@pytest.mark.engines
@pytest.mark.parametrize("dialect", DIALECTS)
def test_microsofts_grammar_takes_the_files_for_review(dialect):
    for project in ("append", "rules", "example"):
        assert parser_errors("GO\n".join(files(project, dialect).values())) == ""
    assert parser_errors(compiled("append", dialect, expand=False)) == ""


@pytest.mark.engines
def test_microsofts_grammar_takes_each_keyword_as_we_spell_it():
    names = [*map(get_dialect("synapse").sql.name, keywords())]
    statements = (f"CREATE TABLE {n}.{n} ({n} INT); SELECT {n}, {n} + 1 AS {n} FROM {n}.{n};" for n in names)
    assert parser_errors("\n".join(statements)) == ""


@pytest.mark.parametrize("dialect", OWN_BANS)
def test_each_ban_catches_its_bad_statement(dialect):
    for ban, statement in (BANS | OWN_BANS[dialect]).items():
        assert ban in broken_bans(statement, dialect)


def test_a_function_that_the_engine_lacks_is_caught():
    statement = "SELECT TRANSLATE([a], N'a', N'b'), LENGTH([a]), N'nothing(here)'"
    assert unknown_functions(statement, "synapse") == {"TRANSLATE", "LENGTH"}
    assert unknown_functions(statement, "azuresql") == {"LENGTH"}


@pytest.mark.engines
@pytest.mark.parametrize(
    "statement",
    [
        "SELECT [a] > 1 AS [b] FROM [t];",
        "SELECT 1 FROM [t] WHERE [a];",
        "CREATE TABLE IF NOT EXISTS [t] ([a] INT);",
        "MERGE INTO [t] USING [s] ON [t].[a] = [s].[a] WHEN MATCHED THEN DELETE",
    ],
)
def test_the_grammar_refuses_a_bad_statement(statement):
    assert "could not be parsed" in parser_errors(statement)
