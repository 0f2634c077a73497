"""Files on a web server, and mistakes in connections. These need no extra."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loadstone.core.errors import ProjectError
from loadstone.storage import remote


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append((self.path, self.headers["Authorization"]))
        status, headers, body = server.replies.pop(0) if server.replies[1:] else server.replies[0]
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def web(site, monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}/rates.csv"
        site.job(f"source: {{files: '{server.url}', on_change: append}}\ncolumns: {{id: integer}}\ntarget: t")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("is_tagged", [True, False])
def test_a_file_loads_once_and_again_when_it_changes(site, web, is_tagged):
    for number, loaded in ((1, 1), (1, 0), (2, 1)):
        web.replies = [(200, {"ETag": f'"{number}"'} if is_tagged else {}, b"id\n%d\n" % number)]
        assert site.load().loaded == loaded
    assert site.rows("t") == [(1,), (2,)]


def test_a_busy_server_and_a_body_cut_short_are_tried_again(site, web):
    whole = (200, {"ETag": "a"}, b"id\n1\n22\n")
    web.replies = [(503, {}, b""), whole, (200, {"ETag": "a", "Content-Length": 8}, b"id\n1\n2"), whole]
    site.load()
    assert site.rows("t") == [(1,), (22,)]


@pytest.mark.parametrize(
    ("replies", "says"),
    [
        ([(404, {}, b"")], "no such file"),
        ([(403, {}, b"")], "the server answers 403"),
        ([(200, {"ETag": "a"}, b"id\n1\n"), (200, {"ETag": "b"}, b"id\n2\n")], "changed while"),
        ([(200, {}, b"id\n1\n"), (200, {}, b"id\n2\n")], "changed while"),
        ([(200, {"ETag": "a", "Content-Length": 9}, b"id\n1\n")], "the connection broke"),
    ],
)
def test_a_failure_loads_nothing(site, web, replies, says):
    web.replies = [*replies]
    assert says in site.run().message
    assert site.types("t") is None


@pytest.mark.parametrize(
    ("kind", "module", "extra"), [("s3", "obstore", "cloud"), ("sftp", "paramiko", "sftp")]
)
def test_a_missing_extra_is_named(site, monkeypatch, kind, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    site.connect(vendor={"type": kind})
    site.job(f"source: {{connection: vendor, files: '{kind}://127.0.0.1/a.csv'}}\ntarget: t")
    assert f"pip install '.[{extra}]'" in site.run().message


def test_credentials_follow_no_redirect_and_reach_no_file(site, web):
    site.connect(api={"type": "https", "token": "a-token-of-ours", "query": "sig=a-signature"})
    site.job(f"source: {{connection: api, files: '{web.url}'}}\ntarget: t")
    web.replies = [(302, {"Location": "/moved.csv"}, b""), (200, {"ETag": "a"}, b"id\n1\n")]
    site.load()
    assert web.asked[:2] == [("/rates.csv?sig=a-signature", "Bearer a-token-of-ours"), ("/moved.csv", None)]
    kept = (
        path.read_bytes() for path in site.root.rglob("*") if path.is_file() and path.name != "profiles.yml"
    )
    assert not any(b"a-token" in each or b"a-signature" in each for each in kept)


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("files: 's3://b/a.csv'", "needs a connection"),
        ("files: 'ftp://localhost/a.csv'", "did you mean `sftp`"),
        ("files: 'http://127.0.0.1/*.csv'", "lists no folder"),
        ("connection: ap, files: 's3://b/a.csv'", "did you mean `api`"),
        ("connection: api, files: 's3://b/a.csv'", "`api` has `type: https`"),
        ("connection: api, files: 'http://127.0.0.1/a.csv'", "it is for the host localhost"),
        ("connection: typo, files: 'http://127.0.0.1/a.csv'", "no key `tokn`; did you mean `token`"),
        ("connection: api, table: orders", "has files and no tables"),
    ],
)
def test_a_wrong_connection_is_named(site, source, says):
    site.connect(api={"type": "https", "host": "localhost"}, typo={"type": "https", "tokn": "x"})
    site.job(f"source: {{{source}}}\ntarget: t")
    assert says in site.run().message


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("files: 'https://localhost/a.csv', archive: done", "moves no file"),
        ("files: 's3://b/a.csv', archive: 's3://c/done'", "within one disk, bucket or server"),
        ("files: a.csv, archive: 's3://c/done'", "within one disk, bucket or server"),
        ("files: 's3://b/a.csv', archive: 's3://b/'", "names no folder"),
        ("files: a.parquet, stage: raw.s", "one URL in a bucket"),
        ("files: 's3://b/*.parquet', stage: raw.s, archive: done", "does not go with `archive`"),
    ],
)
def test_keys_that_do_not_go_together(site, source, says):
    site.job(f"source: {{{source}}}\ntarget: t")
    with pytest.raises(ProjectError, match=says):
        site.compile()


@pytest.mark.parametrize("token", ["dummy-token\n", "dummy-token\nmore"])
def test_a_line_break_in_a_token_shows_it_nowhere(site, web, token):
    web.replies = [(200, {"ETag": "a"}, b"id\n1\n")]
    site.connect(web={"type": "https", "token": token})
    site.job(f"source: {{connection: web, files: '{web.url}'}}\ntarget: t")
    result = site.run()
    if token.endswith("\n"):
        assert (result.loaded, web.asked[0][1]) == (1, "Bearer dummy-token")
    else:
        assert (
            result.message
            == "`token` in profiles.yml cannot be used: it must be one line of ASCII characters"
        )


def test_a_short_header_that_is_no_secret_garbles_no_count(site, web):
    site.connect(api={"type": "https", "headers": {"X-Version": "1", "X-Api-Key": "rates"}})
    site.job(f"source: {{files: '{web.url}', connection: api}}\ntarget: t")
    web.replies = [(200, {}, b"id\n7\n")]
    assert site.command("run").stdout.splitlines()[-1].split()[:5] == ["j", "success", "1", "1", "0"]
    web.replies = [(404, {}, b"")]
    assert site.command("run").stderr.strip().endswith("/*****.csv")
