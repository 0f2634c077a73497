"""Keys become flags, and users' own words do not."""

import ast
import re
import shlex

import pytest

from loadstone.cli.flags import SOURCE_KEYS, naming_flags
from tests.cli.advice.following import pasted
from tests.quality.delivery import metadata
from tests.releases.interface import PACKAGE

A_READING_KEY = re.compile(rf"`(source\.)?({'|'.join(SOURCE_KEYS)})(: [^`]+)?`|source\.\w+")


def messages_in(folder, filling):
    """Each text in the code, with this in place of whatever it formats between backticks."""
    for path in (PACKAGE / folder).rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        inner = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        inner |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                text = "".join(part.value if isinstance(part, ast.Constant) else "\0" for part in node.values)
                yield (
                    text.replace("`\0`", f"`{filling}`")
                    .replace("source.\0", "source.separator")
                    .replace("\0", "1")
                )
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in inner:
                yield node.value


def test_no_reader_names_a_key_that_stays_a_key():
    messages = [text for text in messages_in("readers", "name") if "`" in text and A_READING_KEY.search(text)]
    assert len(messages) > 30
    assert [text for text in map(naming_flags, messages) if A_READING_KEY.search(text)] == []


@pytest.mark.parametrize("name", ["header", "source.records", "limit: 5"])
def test_no_name_in_a_message_is_taken_for_a_key(name):
    folders = ("readers", "quality", "facts", "schema") if name == "header" else ("readers", "quality")
    messages = [text for folder in folders for text in messages_in(folder, name) if f"`{name}`" in text]
    messages = [text for text in messages if name == "header" or not text.startswith("`")]
    assert len(messages) > 10
    assert [text for text in messages if f"`{name}`" not in naming_flags(text)] == []


@pytest.mark.parametrize("name", ["source.header.csv", "set source.limit.csv", "header_offset.csv"])
def test_files_columns_and_values_keep_their_names(site, loadstone, name):
    site.write({name: 'format,records\n31/01/2026,"1,234.5"\n'})
    warnings = loadstone(f"load '{name}' --into t").stderr
    assert "`format` is loaded as text" in warnings
    assert "`records` is loaded as text" in warnings
    site.write({name: "format,records,n\na,b,set source.limit or `header: false`\n"})
    site.create("u", {"n": "integer"})
    failure = loadstone(f"load '{name}' --into u", exits=1).stderr
    assert f"{name}: n: not a whole number" in failure
    assert '"set source.limit or `header: false`"' in failure


def test_the_pages_name_flags(site, loadstone):
    site.write({"a.csv": "a,1\nb,2\n"} | metadata("a", {"k": "TEXT"}))
    loadstone("profile a.csv --html profile.html")
    loadstone("validate a.csv --metadata meta --html validate.html", exits=1)
    for page in ("profile.html", "validate.html"):
        assert "set --no-header" in (site.root / page).read_text()


@pytest.mark.parametrize("given", ['["", "nan"]', "[nan, '']", " [ '', nan ] "])
def test_a_pasted_list_gives_its_texts(site, loadstone, given):
    site.write({"a.csv": "n,v\n1,nan\n2,\n3,x\n"})
    loadstone(f"load a.csv --into t --null-values {shlex.quote(given)}")
    assert site.rows("t") == [(1, None), (2, None), (3, "x")]


@pytest.mark.parametrize(
    "command", ["load a.csv --into t", "profile a.csv", "validate a.csv --metadata meta"]
)
def test_a_list_that_the_shell_took_apart_is_refused(site, loadstone, command):
    site.write({"a.csv": "n\nnan\n"})
    assert "Repeat the flag" in loadstone(f'{command} --null-values ["", "nan"]', exits=2).stderr


@pytest.mark.parametrize(("given", "texts"), [("[null]", ["null"]), ("NA,-", ["NA", "-"])])
def test_what_may_be_a_list_is_one_text_with_a_warning(site, loadstone, given, texts):
    site.write({"a.csv": f"n|v\n1|{given}\n2|x\n"})
    warning = loadstone(f"load a.csv --into t --null-values {given}").stderr
    assert site.rows("t") == [(1, None), (2, "x")]
    assert pasted(warning.partition(";")[2])[1::2] == texts
    assert loadstone(f"profile a.csv --quiet --null-values {given}").stderr == ""


@pytest.mark.parametrize("flags", ["--thousands .", "--separator ab", "--decimal 1", "--mode merge"])
def test_the_fix_for_a_wrong_flag_can_be_pasted(site, loadstone, flags):
    site.write({"a.csv": "id\n1\n"})
    fix = loadstone(f"load a.csv --into t {flags}", exits=2).stderr.partition("fix:")[2]
    loadstone(f"load a.csv --into t {flags} {shlex.join(pasted(fix))}")
    assert site.rows("t") == [(1,)]


def test_a_mistake_that_only_the_file_shows_names_its_flag(site, loadstone):
    site.write({"a.csv": "id\n1\n"})
    failure = loadstone("load a.csv --into t --mode merge --key nope", exits=1).stderr
    assert "--key names `nope`" in failure
    assert "target.key" not in failure


def test_a_table_of_the_ledger_is_no_key(site, loadstone):
    site.write({"a.csv": "id\n1\n"})
    loadstone("load a.csv --into t")
    site.sql("DELETE FROM _loadstone.format")
    assert "`format` is empty" in loadstone("load a.csv --into t", exits=None).stderr
